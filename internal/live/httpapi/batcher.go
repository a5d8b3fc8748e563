package httpapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/file/json"
	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// A request up to about this size is applied whole or not at all. A larger one goes
// to the stream in parts, so that its size does not matter. Events then wait under a
// private name until their transaction or their request ends: not even a crash
// leaves a transaction with only some of a request's events.
const (
	partBytes  = 4 << 20
	partEvents = 64 << 10
)

var opsByName = map[string]stream.Op{
	"insert": stream.Insert, "upsert": stream.Upsert, "patch": stream.Upsert, "delete": stream.Delete,
	"truncate": stream.Truncate, "commit": stream.Commit, "abort": stream.Abort,
}

// batcher gathers the events of one request, with their rows in one batch.
type batcher struct {
	env     table.Env
	stream  *stream.Stream
	layout  *format.Layout
	columns schema.Schema
	rows    *json.Rows
	// ops and lines have an entry for each row.
	ops     []stream.Op
	lines   []int64
	pending []pendingEvent

	// unnamed is set while events without a name await their end.
	unnamed bool
	// named is set once there is an event with a name, which a repeat could double.
	named bool
	// waiting has the transactions with events under a private name, which is their
	// own after prefix.
	waiting map[string]bool
	prefix  string
	skipped int
}

// pendingEvent is an event whose rows are those from first up to end.
type pendingEvent struct {
	stream.Event
	line       int64
	first, end int
}

func newBatcher(env table.Env, s *stream.Stream) *batcher {
	b := &batcher{env: env, stream: s, waiting: map[string]bool{}, prefix: s.Private()}
	b.startRows()
	return b
}

func (b *batcher) startRows() {
	b.layout = b.stream.Layout()
	b.columns = eventColumns(b.layout)
	b.rows = json.NewPartialRows(b.columns)
	for i, column := range b.columns {
		if fault := stream.WhyNeeded(b.layout, column.ID); fault != nil {
			b.rows.Require(i, fault)
		}
	}
}

// eventColumns are the table's, less those that it computes. All are optional, since
// a delete has only the key; the stream checks what is required.
func eventColumns(layout *format.Layout) schema.Schema {
	columns := slices.DeleteFunc(slices.Clone(layout.Schema), func(f schema.Field) bool { return layout.Rows.Generated[f.ID] != "" })
	for i := range columns {
		columns[i].Required = false
	}
	return project.WithDefaults(project.TakingOnlyNulls(columns), layout.Rows)
}

func (b *batcher) close() { b.rows.Finish().Release() }

func (b *batcher) add(ctx context.Context, e event, line int64) error {
	op, err := checked(e)
	if err != nil {
		return atLine(line, Invalid(err))
	}
	if object := append(e.Row, e.Key...); object == nil {
		b.pending = append(b.pending, pendingEvent{Event: stream.Event{Op: op, Txn: e.Txn, LSN: e.LSN}, line: line})
	} else if err := b.addRow(ctx, op, e, object, line); err != nil {
		return err
	}
	b.named = b.named || e.Txn != ""
	if e.Txn == "" {
		b.unnamed = !ends(op)
	}
	if b.rows.Size() < partBytes && len(b.pending)+len(b.ops) < partEvents {
		return nil
	}
	return b.send(ctx, false)
}

func ends(op stream.Op) bool { return op == stream.Commit || op == stream.Abort }

func checked(e event) (stream.Op, error) {
	op, known := opsByName[e.Op]
	hasRow := op == stream.Insert || op == stream.Upsert
	switch {
	case !known:
		return op, fmt.Errorf("unknown op %q; use insert, upsert, patch, delete, truncate, commit, abort or load", e.Op)
	case hasRow != (e.Row != nil):
		return op, errors.New(`an insert, an upsert or a patch has a "row", and nothing else has`)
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

func (b *batcher) addRow(ctx context.Context, op stream.Op, e event, object []byte, line int64) error {
	if err := b.fitRow(ctx, op, object); err != nil {
		return atLine(line, err)
	}
	row := len(b.ops)
	b.ops, b.lines = append(b.ops, op), append(b.lines, line)
	if last := len(b.pending) - 1; last < 0 || b.pending[last].Op != stream.Mixed || b.pending[last].Txn != e.Txn {
		b.pending = append(b.pending, pendingEvent{stream.Event{Op: stream.Mixed, Txn: e.Txn}, line, row, row})
	}
	p := &b.pending[len(b.pending)-1]
	p.end++
	if e.Op == "patch" {
		p.Kept = append(p.Kept, stream.Kept{Row: row - p.first, Columns: b.rows.Omitted(), OrNew: true})
	}
	return nil
}

// fitRow appends a row. One that does not fit may do so once the table's columns are
// seen as someone else has left them, or have evolved.
func (b *batcher) fitRow(ctx context.Context, op stream.Op, object []byte) error {
	for {
		fault := b.appendRow(op, object)
		if fault == nil {
			return nil
		}
		given := object
		layout, err := b.stream.Refresh(ctx)
		if err == nil {
			err = b.fillBlanks(ctx, object)
		}
		if err == nil && evolves(layout) && op != stream.Delete && !b.isStale() {
			object, err = evolveFor(ctx, b.env, b.stream, object, fault)
		}
		switch {
		case err != nil:
			return err
		case b.isStale():
			if err := b.send(ctx, false); err != nil {
				return err
			}
			b.startRows()
		case bytes.Equal(object, given):
			return fault
		}
	}
}

func (b *batcher) isStale() bool { return !eventColumns(b.stream.Layout()).Equal(b.columns) }

// appendRow asks for the columns without a usable default only of an event that may add a row.
func (b *batcher) appendRow(op stream.Op, object []byte) error {
	for i := range b.columns {
		switch fault := b.columns[i].IfOmitted; {
		case fault == nil || stream.WhyNeeded(b.layout, b.columns[i].ID) != nil:
		case op != stream.Delete:
			b.rows.Require(i, fault)
		default:
			b.rows.Require(i, nil)
		}
	}
	return b.rows.Append(object)
}

// send applies the pending events. last says that the request has no more.
func (b *batcher) send(ctx context.Context, last bool) error {
	pending, waiting := b.route(last)
	if len(pending) == 0 {
		return nil
	}
	rows := b.rows.Finish()
	defer rows.Release()
	events := make([]stream.Event, len(pending))
	for i, p := range pending {
		events[i] = b.withRows(p, rows)
		if events[i].Rows != nil {
			defer events[i].Rows.Release()
		}
	}
	done, err := b.stream.Apply(ctx, events...)
	if bad, ok := errors.AsType[*stream.EventError](err); ok {
		return atLine(pending[bad.Index].line, err)
	}
	if err != nil {
		return err
	}
	b.skipped += done.Skipped
	b.pending, b.ops, b.lines, b.waiting = b.pending[:0], nil, nil, waiting
	return nil
}

// route gives private names to the events that must wait, and joins those that have
// waited long enough to their transactions. It also returns what waits afterwards.
func (b *batcher) route(last bool) (routed []pendingEvent, waiting map[string]bool) {
	waiting = maps.Clone(b.waiting)
	join := func(name string) {
		routed = append(routed, pendingEvent{Event: stream.Event{Op: stream.Join, Txn: name, From: b.prefix + name}})
		delete(waiting, name)
	}
	ended := map[string]int{}
	for i, p := range b.pending {
		if ends(p.Op) {
			ended[p.Txn] = i + 1
		}
	}
	for i, p := range b.pending {
		if !last && i >= ended[p.Txn] {
			waiting[p.Txn] = true
			p.Txn = b.prefix + p.Txn
		} else if waiting[p.Txn] {
			join(p.Txn)
		}
		routed = append(routed, p)
	}
	if last {
		for name := range waiting {
			join(name)
		}
	}
	return routed, waiting
}

func (b *batcher) withRows(p pendingEvent, rows arrow.RecordBatch) stream.Event {
	if p.Op == stream.Mixed {
		lines := b.lines[p.first:p.end]
		p.Rows, p.Ops = rows.NewSlice(int64(p.first), int64(p.end)), b.ops[p.first:p.end]
		p.Locate = func(row int) source.Place { return source.Place{Row: lines[row], Line: lines[row]} }
	}
	return p.Event
}

// undo drops the waiting events of a failed request.
func (b *batcher) undo(ctx context.Context) {
	var aborts []stream.Event
	for name := range b.waiting {
		aborts = append(aborts, stream.Event{Op: stream.Abort, Txn: b.prefix + name})
	}
	if len(aborts) > 0 {
		_, _ = b.stream.Apply(ctx, aborts...) // If the stream has stopped, its restart drops them.
	}
}
