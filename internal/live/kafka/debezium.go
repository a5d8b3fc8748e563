package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/message"
	"github.com/lakeweir/lakeweir/internal/live/follow"
	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

func (r *reader) readEvent(ctx context.Context, c *change, value message.Value) error {
	event, err := message.ParseEvent(value)
	if err != nil || event.Op == message.Note {
		return err
	}
	if undone, err := r.wasTruncated(c, event); undone || err != nil {
		return err
	}
	if event.Op == message.Truncate {
		c.op, c.more = stream.Truncate, &particulars{mark: event.Mark()}
		return nil
	}
	rows, err := r.envelope.Rows(event, r.assumed)
	if err != nil {
		return err
	}
	c.of = event.After.Type
	if len(r.key) == 0 {
		return r.readKeyless(ctx, c, event.Op, rows)
	}
	if event.Op == message.Delete {
		c.op, c.of = stream.Delete, event.Before.Type
		c.row, err = r.identity(ctx, c, rows.Before)
		return cmp.Or(err, event.CheckBefore(r.key, r.order))
	}
	c.op, c.more = stream.Insert, &particulars{kept: rows.Unavailable}
	if c.row, err = r.complete(ctx, c, rows.After); err != nil {
		return err
	}
	if rows.MovesKey(r.key) {
		c.more.replaced, err = r.identity(ctx, c, rows.Before)
	} else if event.Op == message.Create && len(rows.Unavailable) > 0 {
		err = &source.RowError{Column: rows.Unavailable[0], Err: message.ErrNewRowLacksValue}
	}
	return err
}

var errDeleteCompacted = option.Errorf("compaction has removed the delete before this tombstone, which alone had the table's key or order column; " +
	"read the topic anew with {copy-again}, or to keep the row run once with {skip-lost}")

// needsDeleteEvent reports whether a tombstone lacks columns that the delete before it has.
func (r *reader) needsDeleteEvent(ctx context.Context, c *change) bool {
	if r.order != "" && !r.isRecordColumn(r.order) {
		return true
	}
	names, err := r.keyColumns(ctx, c.record)
	return err == nil && !allAmong(slices.DeleteFunc(slices.Clone(r.key), r.isRecordColumn), names)
}

// readKeyless takes the change of a table in which only the whole row tells one from another.
func (r *reader) readKeyless(ctx context.Context, c *change, op message.Op, rows message.Rows) (err error) {
	removes := op == message.Update || op == message.Delete
	if key, err := r.keyColumns(ctx, c.record); err != nil || len(key) > 0 {
		return cmp.Or(err, option.Errorf("the record has a key, and the table has none; give it that with alter {key %s}", strings.Join(key, ",")))
	}
	switch {
	case len(rows.Unavailable) > 0 || removes && (rows.Before == nil || rows.BeforeInPart):
		return errors.New("the table has no key, and the event lacks values of the row; " +
			"give the source a primary key, or in PostgreSQL REPLICA IDENTITY FULL")
	case removes && len(r.at.Columns) > 0:
		return option.Errorf("a table without a key cannot find a row that has {record-columns}; follow it into another place without them")
	case op == message.Delete:
		c.op, c.row = stream.DeleteRow, rows.Before
		return nil
	case removes:
		c.more = &particulars{replaced: rows.Before}
	}
	c.op = stream.Insert
	c.row, err = r.complete(ctx, c, rows.After)
	return err
}

// joinMove makes one change of the last ones, if they are a delete, maybe its tombstone, and the
// row under its new key. That row can then keep the values which Debezium has not sent.
func joinMove(changes []change) {
	created := &changes[len(changes)-1]
	if !errors.Is(created.fault, message.ErrNewRowLacksValue) || header(created.record, "__debezium.oldkey") == nil {
		return
	}
	first := len(changes) - 2
	if first > 0 && changes[first].record.Value == nil && bytes.Equal(changes[first].record.Key, changes[first-1].record.Key) {
		first--
	}
	if first < 0 || changes[first].op != stream.Delete || changes[first].fault != nil ||
		!bytes.Equal(header(changes[first].record, "__debezium.newkey"), created.record.Key) {
		return
	}
	created.more.replaced, created.fault = changes[first].row, nil
	for i := first; i < len(changes)-1; i++ {
		changes[i].op = 0
	}
}

// A truncation has no key, so it is in one partition while its table's changes are in all.
// Those that the database made later may have been read already, and earlier ones may be yet
// to come. So the table is emptied, the other partitions are read again from a little before,
// and an event that is that close is placed by its position in the database's log.
const closeToTruncation = 10 * time.Minute

// wasTruncated reports whether the table's latest truncation comes after an event.
func (r *reader) wasTruncated(c *change, event message.Event) (bool, error) {
	latest := r.at.Truncated
	if latest == nil || c.record.Timestamp.After(time.UnixMilli(latest.Millis).Add(closeToTruncation)) {
		return false, nil
	}
	order := event.Mark().Compare(latest.Mark)
	if order == 0 && event.Op != message.Truncate {
		return false, errors.New("nothing in the event says whether it came before or after a truncation in another partition; " +
			"have the connector send its source and times, or use a topic of one partition")
	}
	return order <= 0, nil
}

// truncateAcross applies a truncation of the runs in place of all of them, if they have one
// and the topic has other partitions. It then returns ErrRestart.
func (t *topic) truncateAcross(ctx context.Context, brokers *cluster, runs []*run) error {
	if t.envelope == nil || len(t.sight.partitions) == 1 {
		return nil
	}
	for _, r := range runs {
		i := slices.IndexFunc(r.changes, func(c change) bool { return c.op == stream.Truncate })
		if i < 0 {
			continue
		}
		record, next := r.changes[i].record, t.at.clone()
		before, err := brokers.offsetsAt(ctx, t.name, t.sight, record.Timestamp.Add(-closeToTruncation))
		if err != nil {
			return err
		}
		for partition, offset := range before {
			next.seek(int32(partition), min(offset, next.Next[int32(partition)]))
		}
		next.seek(record.Partition, record.Offset+1)
		next.Truncated = &truncation{Mark: r.changes[i].more.mark, Millis: record.Timestamp.UnixMilli()}
		t.result.Records++
		t.result.Changes++
		return cmp.Or(t.advance(ctx, next, stream.Event{Op: stream.Truncate, Txn: openTxn}), follow.ErrRestart)
	}
	return nil
}
