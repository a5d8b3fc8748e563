package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/format"
	"github.com/lakeweir/lakeweir/internal/input/json"
	"github.com/lakeweir/lakeweir/internal/schema"
	"github.com/lakeweir/lakeweir/internal/source"
	"github.com/lakeweir/lakeweir/internal/stream"
)

// A request up to about this size is applied whole or not at all. A larger one goes
// to the stream in parts, so that its size does not matter.
const (
	partBytes  = 4 << 20
	partEvents = 64 << 10
)

var opsByName = map[string]stream.Op{
	"insert": stream.Insert, "upsert": stream.Upsert, "delete": stream.Delete,
	"truncate": stream.Truncate, "commit": stream.Commit, "abort": stream.Abort,
}

// batcher gathers the events of one request, with their rows in one batch.
type batcher struct {
	stream  *stream.Stream
	columns schema.Schema
	rows    *json.Rows
	// ops and lines have an entry for each row.
	ops     []stream.Op
	lines   []int64
	pending []pendingEvent

	// unnamed is set while events without a name await their end. private is the
	// name that they have been given, if they span parts.
	unnamed bool
	private string
	// before holds the changes that each open transaction had before this request.
	before  map[string]int64
	skipped int
}

// pendingEvent is an event whose rows are those from first up to end.
type pendingEvent struct {
	stream.Event
	line       int64
	first, end int
}

func newBatcher(s *stream.Stream) *batcher {
	columns := eventColumns(s.Layout())
	return &batcher{stream: s, columns: columns, rows: json.NewRows(columns), before: map[string]int64{}}
}

// eventColumns are the table's, less those that it computes. All are optional, since
// a delete has only the key; the stream checks what is required.
func eventColumns(layout *format.Layout) schema.Schema {
	columns := slices.DeleteFunc(slices.Clone(layout.Schema), func(f schema.Field) bool { return layout.Rows.Generated[f.ID] != "" })
	for i := range columns {
		columns[i].Required = false
	}
	return columns
}

func (b *batcher) close() { b.rows.Finish().Release() }

func (b *batcher) add(ctx context.Context, e event, line int64) error {
	op, err := checked(e)
	if err != nil {
		return atLine(line, Invalid(err))
	}
	name := cmp.Or(e.Txn, b.private)
	if object := append(e.Row, e.Key...); object == nil {
		b.pending = append(b.pending, pendingEvent{Event: stream.Event{Op: op, Txn: name, LSN: e.LSN}, line: line})
	} else if err := b.addRow(ctx, op, e.Txn, object, line); err != nil {
		return err
	}
	if e.Txn == "" {
		if b.unnamed = op != stream.Commit && op != stream.Abort; !b.unnamed {
			b.private = ""
		}
	}
	if b.rows.Size() < partBytes && len(b.pending)+len(b.ops) < partEvents {
		return nil
	}
	return b.send(ctx)
}

func checked(e event) (stream.Op, error) {
	op, known := opsByName[e.Op]
	hasRow := op == stream.Insert || op == stream.Upsert
	switch {
	case !known:
		return op, fmt.Errorf("unknown op %q; use insert, upsert, delete, truncate, commit, abort or load", e.Op)
	case hasRow != (e.Row != nil):
		return op, errors.New(`an insert or an upsert has a "row", and nothing else has`)
	case (op == stream.Delete) != (e.Key != nil):
		return op, errors.New(`a delete has a "key", and nothing else has`)
	case (op == stream.Commit) != (e.LSN != 0) || e.LSN < 0:
		return op, errors.New(`a commit or a load has an "lsn" of 1 or more, and nothing else has`)
	case e.Files != nil:
		return op, errors.New(`only a load has "files"`)
	default:
		return op, nil
	}
}

func (b *batcher) addRow(ctx context.Context, op stream.Op, txn string, object []byte, line int64) error {
	err := b.rows.Append(object)
	if err != nil && b.followAlteration(ctx) {
		if err := b.send(ctx); err != nil {
			return err
		}
		b.columns = eventColumns(b.stream.Layout())
		b.rows = json.NewRows(b.columns)
		err = b.rows.Append(object)
	}
	if err != nil {
		return atLine(line, err)
	}
	name, row := cmp.Or(txn, b.private), len(b.ops)
	b.ops, b.lines = append(b.ops, op), append(b.lines, line)
	if last := len(b.pending) - 1; last >= 0 && b.pending[last].Op == stream.Mixed && b.pending[last].Txn == name {
		b.pending[last].end++
	} else {
		b.pending = append(b.pending, pendingEvent{stream.Event{Op: stream.Mixed, Txn: name}, line, row, row + 1})
	}
	return nil
}

// followAlteration reports whether the table's columns have changed, which may be
// why a row did not fit.
func (b *batcher) followAlteration(ctx context.Context) bool {
	layout, err := b.stream.Refresh(ctx)
	return err == nil && !eventColumns(layout).Equal(b.columns)
}

// send applies the pending events.
func (b *batcher) send(ctx context.Context) error {
	if len(b.pending) == 0 {
		return nil
	}
	b.nameOpenEvents()
	rows := b.rows.Finish()
	defer rows.Release()
	events, open := make([]stream.Event, len(b.pending)), b.stream.Status().Open
	for i, p := range b.pending {
		if events[i] = b.withRows(p, rows); events[i].Rows != nil {
			defer events[i].Rows.Release()
		}
	}
	done, err := b.stream.Apply(ctx, events...)
	if bad, ok := errors.AsType[*stream.EventError](err); ok {
		return atLine(b.pending[bad.Index].line, err)
	}
	if err != nil {
		return err
	}
	for _, e := range events {
		if _, noted := b.before[e.Txn]; e.Op == stream.Commit || e.Op == stream.Abort {
			delete(b.before, e.Txn)
			delete(open, e.Txn)
		} else if !noted && e.Txn != "" {
			b.before[e.Txn] = open[e.Txn]
		}
	}
	b.skipped += done.Skipped
	b.pending, b.ops, b.lines = b.pending[:0], nil, nil
	return nil
}

// nameOpenEvents names the events of the unnamed transaction that has not ended.
func (b *batcher) nameOpenEvents() {
	if !b.unnamed || b.private != "" {
		return
	}
	b.private = b.stream.Private()
	for i, p := range slices.Backward(b.pending) {
		if p.Txn == "" && (p.Op == stream.Commit || p.Op == stream.Abort) {
			break
		}
		b.pending[i].Txn = cmp.Or(p.Txn, b.private)
	}
}

func (b *batcher) withRows(p pendingEvent, rows arrow.RecordBatch) stream.Event {
	if p.Op == stream.Mixed {
		lines := b.lines[p.first:p.end]
		p.Rows, p.Ops = rows.NewSlice(int64(p.first), int64(p.end)), b.ops[p.first:p.end]
		p.Locate = func(row int) source.Place { return source.Place{Row: lines[row], Line: lines[row]} }
	}
	return p.Event
}

// undo takes the parts of a failed request out of the transactions that are still
// open, so that the sender can repeat the request.
func (b *batcher) undo(ctx context.Context) {
	for name, changes := range b.before {
		event := stream.Event{Op: stream.Rollback, Txn: name, To: changes}
		if changes == 0 {
			event = stream.Event{Op: stream.Abort, Txn: name}
		}
		_, _ = b.stream.Apply(ctx, event) // This fails only for a stream that takes no events at all.
	}
}
