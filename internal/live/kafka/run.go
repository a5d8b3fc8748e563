package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeweir/lakeweir/internal/file/json"
	"github.com/lakeweir/lakeweir/internal/live/kafka/registry"
	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// run is consecutive records of one partition, on their way to being events.
type run struct {
	records []*kgo.Record
	// first is the offset that the first record has if none is gone before it.
	first int64
	// refused has the faults, by offset, that only the table could find.
	refused map[int64]error
	changes []change

	events []stream.Event
	// origins has, for each row of the last event, its place among the changes.
	origins []int32
}

// read leaves out the marks that end transactions.
func (r *run) read(ctx context.Context, from *reader) error {
	r.changes = r.changes[:0]
	next := r.first
	for _, record := range r.records {
		afterGap := record.Offset > next
		next = record.Offset + 1
		if record.Attrs.IsControl() {
			continue
		}
		r.changes = append(r.changes, change{record: record, afterGap: afterGap})
		c := &r.changes[len(r.changes)-1]
		if c.fault = from.read(ctx, c); c.fault == nil {
			continue
		}
		if errors.Is(c.fault, registry.ErrUnavailable) || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), rootOf(c.fault))
		}
		joinMove(r.changes)
	}
	return nil
}

// rootOf takes the column off a fault.
func rootOf(fault error) error {
	if bad, isRow := errors.AsType[*source.RowError](fault); isRow {
		return bad.Err
	}
	return fault
}

// builder is the one event of a run that has rows. What comes before a truncation needs none.
type builder struct {
	*run
	columns schema.Schema
	rows    *json.Rows
	ops     []stream.Op
	kept    []stream.Kept
	// mixed is set once a row is removed.
	mixed bool
}

// build parses the rows of the changes that have no fault, and gives one to those that do not fit.
func (r *run) build(columns schema.Schema, keyed, orNew bool) {
	r.release()
	b := &builder{run: r, columns: columns, rows: json.NewRows(columns), ops: make([]stream.Op, 0, len(r.changes))}
	b.rows.Expect(len(r.changes))
	for i := range r.changes {
		c := &r.changes[i]
		if c.fault == nil && r.refused != nil {
			c.fault = r.refused[c.record.Offset]
		}
		if c.op == stream.Truncate {
			b.rows.Truncate(0)
			r.events, r.origins = []stream.Event{{Op: stream.Truncate, Txn: openTxn}}, r.origins[:0]
			b.ops, b.kept = b.ops[:0], nil
		} else if c.op != 0 {
			b.add(i, keyed, orNew)
		}
	}
	rows := b.rows.Finish()
	if rows.NumRows() == 0 {
		rows.Release()
		return
	}
	event := stream.Event{Op: stream.Insert, Txn: openTxn, Rows: rows, Kept: b.kept}
	event.Locate = func(row int) source.Place { return source.Place{Row: int64(row) + 1} }
	if b.mixed {
		event.Op, event.Ops = stream.Mixed, b.ops
	}
	r.events = append(r.events, event)
}

// add removes a row that is replaced even if its successor is bad, since the source no longer has it.
func (b *builder) add(i int, keyed, orNew bool) {
	c := &b.changes[i]
	if c.more == nil {
		if c.fault == nil {
			c.fault = b.append(i, c.op, c.row)
		}
		return
	}
	moved := c.more.replaced != nil
	if moved {
		removal := stream.DeleteRow
		if keyed {
			removal = stream.Delete
		}
		c.fault = cmp.Or(c.fault, b.append(i, removal, c.more.replaced))
	}
	for _, name := range c.more.kept {
		if c.fault == nil && b.columns.Index(name) < 0 {
			c.fault = &source.RowError{Column: name, Err: json.ErrUnknownField}
		}
	}
	if c.fault == nil {
		c.fault = b.append(i, c.op, c.row)
	}
	if c.fault == nil && len(c.more.kept) > 0 {
		b.kept = append(b.kept, stream.Kept{Row: len(b.ops) - 1, Columns: c.more.kept, Moved: moved, OrNew: orNew})
	}
}

func (b *builder) append(i int, op stream.Op, row []byte) error {
	if err := b.rows.Append(row); err != nil {
		return err
	}
	b.ops, b.origins, b.mixed = append(b.ops, op), append(b.origins, int32(i)), b.mixed || op != stream.Insert
	return nil
}

// refuse gives a change a fault that lasts when the run is read again.
func (r *run) refuse(c *change, fault error) {
	if r.refused == nil {
		r.refused = map[int64]error{}
	}
	r.refused[c.record.Offset], c.fault = lasting{fault}, lasting{fault}
}

// lasting is a fault that no change of the table is to mend.
type lasting struct{ error }

func (l lasting) Unwrap() error { return l.error }

func (r *run) release() {
	for _, e := range r.events {
		if e.Rows != nil {
			e.Rows.Release()
		}
	}
	r.events, r.origins = nil, r.origins[:0]
}

// cut divides the records of some partitions into runs for the threads, in the topic's own memory.
func (t *topic) cut(partitions [][]*kgo.Record) []*run {
	const mostRecords, mostBytes = 8192, 2 << 20
	count := 0
	for _, records := range partitions {
		// The position may have passed some by itself, while they were on their way.
		from := t.at.Next[records[0].Partition]
		first, _ := slices.BinarySearchFunc(records, from, func(r *kgo.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
		records = records[first:]
		for len(records) > 0 {
			n := 0
			for size := 0; n < min(len(records), mostRecords) && size < mostBytes; n++ {
				size += len(records[n].Value)
			}
			if count == len(t.runs) {
				t.runs = append(t.runs, &run{})
			}
			t.runs[count].records, t.runs[count].first, t.runs[count].refused = records[:n], from, nil
			count, from, records = count+1, records[n-1].Offset+1, records[n:]
		}
	}
	return t.runs[:count]
}

// end lets go of the records.
func (r *run) end() {
	r.release()
	clear(r.changes)
	r.records = nil
}
