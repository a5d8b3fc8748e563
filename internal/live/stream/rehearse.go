package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// A patch may make a row that the table refuses: a new one that lacks a required column,
// or one that breaks a constraint. Once acknowledged it would stop the stream, so its
// flush is rehearsed first.

// committedBy returns the chunks that steps would add to the active generation. The
// caller has the journal's lock.
func (b *buffer) committedBy(steps []*step) (committed []*chunk) {
	touched := map[string][]*chunk{}
	chunksOf := func(name string) []*chunk {
		if chunks, found := touched[name]; found || b.open[name] == nil {
			return chunks
		}
		return slices.Clip(b.open[name].chunks)
	}
	for _, s := range steps {
		switch s.Action {
		case writeAction:
			touched[s.Txn] = append(chunksOf(s.Txn), s.chunk)
		case truncateAction:
			touched[s.Txn] = append(chunksOf(s.Txn), truncation())
		case joinAction:
			touched[s.Txn], touched[s.From] = append(chunksOf(s.Txn), chunksOf(s.From)...), nil
		case commitAction:
			committed, touched[s.Txn] = append(committed, chunksOf(s.Txn)...), nil
		case abortAction:
			touched[s.Txn] = nil
		}
	}
	return committed
}

// makeRoom leaves a buffer that has only an active generation, and room in that.
func (f *flusher) makeRoom(ctx context.Context) error {
	var crowded bool
	if err := f.buffer.inspect(func() { crowded = f.buffer.frozen != nil || f.buffer.full() }); err != nil || !crowded {
		return err
	}
	return f.drain(ctx)
}

// rehearse checks the rows that a flush would write, were some chunks to follow the
// active generation's. The caller has the turn and the journal's lock.
func (f *flusher) rehearse(ctx context.Context, next []*chunk) error {
	now, err := f.target.look(ctx)
	if err != nil {
		return err
	}
	try := newFlush(now.Opened, f.index, now.shape, slices.Concat(f.buffer.active.chunks, next))
	defer try.sorted.Close()
	defer nudge(f.buffer.wake) // the index is to rest again
	if err := try.prepare(ctx); err != nil {
		return err
	}
	rows, release, err := try.survivors(ctx)
	if err != nil {
		return err
	}
	defer release()
	counters, err := try.newCounters()
	if err != nil {
		return err
	}
	projector, err := project.New(now.shape.layout, project.Options{Numbering: project.Numbering{Counters: counters}})
	if err != nil {
		return err
	}
	defer projector.Close()
	return source.Each(ctx, rows, func(b source.Batch) error {
		checked, err := projector.Apply(b)
		if bad, isRow := errors.AsType[*source.RowError](err); isRow {
			return invalid(fmt.Errorf("a row that is given in part would not fit the table: %s", describeFault(bad)))
		}
		if err == nil {
			checked.Release()
		}
		return err
	})
}

// describeFault leaves out the row's place, which is one in the buffer.
func describeFault(bad *source.RowError) string {
	if bad.Column == "" {
		return bad.Err.Error()
	}
	return fmt.Sprintf("column %q: %v", bad.Column, bad.Err)
}
