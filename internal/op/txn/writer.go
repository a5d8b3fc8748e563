package txn

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/engine/write"
	"github.com/lakeweir/lakeweir/internal/op/keyed"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// batches is the part of a writer that takes a program's calls, in their order.
type batches struct {
	state *State
	// intake is nil unless the transaction replaces rows by key.
	intake *keyed.Intake
	rows   atomic.Int64
}

func (b *batches) number(rows arrow.RecordBatch) (source.Batch, int64) {
	first := b.rows.Add(rows.NumRows()) - rows.NumRows()
	return source.Numbered(rows, first), first
}

func (b *batches) insert(rows arrow.RecordBatch, emit func(source.Batch) error) error {
	numbered, first := b.number(rows)
	if err := b.state.checkColumns(numbered); err != nil {
		return err
	}
	if b.intake == nil {
		return emit(numbered)
	}
	return b.intake.Upsert(numbered, first, emit)
}

func (b *batches) delete(keys arrow.RecordBatch) error {
	if err := b.state.checkReplaces(); err != nil || b.intake == nil {
		return err
	}
	return b.intake.Delete(b.number(keys))
}

// Writer is an attempt at a task whose rows a program hands over in batches.
type Writer struct {
	batches
	env     table.Env
	message *Message
	// running is nil in a replay, which writes nothing.
	running *pipeline.Running
	// stop fails the attempt, whose context keeps the first error.
	stop    context.CancelCauseFunc
	attempt context.Context //nolint:containedctx // the attempt outlives each call

	counters project.Counters
	// calls is held for writing by the call that ends the attempt.
	calls sync.RWMutex
	ended bool
}

// NewWriter starts an attempt at a task, which lasts as long as ctx does.
func (s *State) NewWriter(ctx context.Context, env table.Env, task int) (*Writer, error) {
	message, err := s.NewMessage(task)
	w := &Writer{batches: batches{state: s}, env: env, message: message}
	if err != nil || s.Request.Replay() {
		return w, err
	}
	w.attempt, w.stop = context.WithCancelCause(ctx)
	job := s.job(env, Task{Number: task, CheckUTF8: true})
	w.counters = job.Numbering.Counters
	w.intake = s.attachIntake(w.attempt, &job)
	if w.running, err = pipeline.Start(w.attempt, job); err != nil {
		w.stop(err)
	}
	return w, err
}

// Insert checks and writes rows. After an error the task cannot finish.
func (w *Writer) Insert(ctx context.Context, rows arrow.RecordBatch) error {
	return w.call(ctx, func() error { return w.insert(rows, w.running.Write) })
}

// Upsert is Insert, for a transaction that must replace rows by key.
func (w *Writer) Upsert(ctx context.Context, rows arrow.RecordBatch) error {
	if err := w.state.checkReplaces(); err != nil {
		return w.call(ctx, func() error { return err })
	}
	return w.Insert(ctx, rows)
}

// Delete deletes the rows that have the given keys.
func (w *Writer) Delete(ctx context.Context, keys arrow.RecordBatch) error {
	return w.call(ctx, func() error { return w.delete(keys) })
}

func (w *Writer) call(ctx context.Context, do func() error) error {
	if w.running == nil {
		return nil
	}
	defer context.AfterFunc(ctx, w.Abort)()
	w.calls.RLock()
	defer w.calls.RUnlock()
	if w.ended {
		return cmp.Or(ctx.Err(), write.ErrEnded)
	}
	err := context.Cause(w.attempt)
	if err == nil {
		err = do()
	}
	err = cmp.Or(ctx.Err(), err)
	if err != nil {
		w.stop(err)
	}
	return err
}

// Finish makes the files durable. If it fails it removes them.
func (w *Writer) Finish(ctx context.Context) (*Message, error) {
	if w.running == nil {
		return w.message, nil
	}
	defer context.AfterFunc(ctx, w.Abort)()
	w.calls.Lock()
	defer w.calls.Unlock()
	if w.ended {
		return nil, write.ErrEnded
	}
	w.ended = true
	defer w.stop(write.ErrEnded)
	written, err := w.running.Finish()
	w.message.Files, w.message.Stages = written.Files, written.Stages
	w.message.Numbered, w.message.OwnNumbers = w.counters.Use()
	return w.message.finish(w.attempt, w.env, w.intake, w.rows.Load(), cmp.Or(context.Cause(w.attempt), err))
}

// Abort removes the files, unless the task has finished.
func (w *Writer) Abort() {
	if w.running == nil {
		return
	}
	w.stop(write.ErrEnded)
	w.calls.Lock()
	defer w.calls.Unlock()
	if w.ended {
		return
	}
	w.ended = true
	w.running.Abort()
	if w.intake != nil {
		w.intake.Abort()
	}
}
