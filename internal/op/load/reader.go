package load

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/file/input"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/file/reject"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// reader keeps the input open from one attempt to the next.
type reader struct {
	Reading
	env   table.Env
	input *input.Input
	// guessed holds the columns whose type in the table comes from the input.
	guessed  map[string]bool
	surveyed bool
	// earlier is set if the files continue a table's, and has its columns.
	earlier schema.Schema
	// deliver takes an attempt's rejected rows. Without it a bad row is an error.
	deliver          func(*reject.Log, *txn.Message) error
	rejectsDelivered bool
}

func newReader(reading Reading, env table.Env) *reader {
	r := &reader{Reading: reading, env: env}
	if reading.Rejects != nil {
		r.deliver = func(rejects *reject.Log, message *txn.Message) error {
			if err := reading.checkRejects(rejects.First(), message); err != nil {
				return err
			}
			r.rejectsDelivered = true
			return rejects.Deliver(reading.Rejects)
		}
	}
	return r
}

func (r *reader) open(ctx context.Context) (err error) {
	if r.input == nil {
		r.Options.Budget, r.Options.Threads = r.env.Budget, r.env.Threads
		r.Options.PlainHTTP, r.Options.Log = r.env.PlainHTTP, r.env.Log
		r.input, err = input.Open(ctx, r.env.Inputs(), r.Names, r.Options)
	}
	return err
}

func (r *reader) close() {
	if r.input != nil {
		_ = r.input.Close() // Only files that were read, and copies of them, are left.
	}
}

// write makes one attempt at a task. A bad value in a column that may widen fails
// it instead of being rejected.
func (r *reader) write(ctx context.Context, state *txn.State, env table.Env, number int, held map[string]bool) (*txn.Message, error) {
	if err := r.checkFiles(state); err != nil {
		return nil, err
	}
	rejects := reject.NewLog(env.Budget, r.MaxRejects)
	defer rejects.Close()
	task := txn.Task{Number: number, NeedsKey: true, Tally: new(source.Tally)}
	if r.deliver != nil {
		task.Reject = func(bad *source.RowError) error {
			if mayWiden(held, bad) {
				return bad
			}
			return rejects.Add(bad)
		}
	}
	options := input.SourceOptions{Reject: task.Reject, Tally: task.Tally, Guessed: r.guessed, Room: env.Budget.NewRoom()}
	options.Copy, env.Threads = r.copying(state, env)
	task.Progress, options.Progress = r.meter()
	task.Source = r.source(state, options)
	message, err := state.Write(ctx, env, task)
	if err != nil {
		return nil, err
	}
	r.warn(env)
	message.AddInputs(r.input.Names()...)
	err = r.input.CheckUnchanged(ctx)
	if err == nil && message.Rejected > 0 {
		err = r.deliver(rejects, message)
	}
	if err != nil {
		message.Discard(ctx, env)
		return nil, err
	}
	return message, nil
}

// copying returns the row groups that the load copies, and the threads that it then has.
// Each thread that copies starts a file, so a small input is left to one, or not copied.
func (r *reader) copying(state *txn.State, env table.Env) (*parquet.Copying, int) {
	copying, size := state.Copying(env), r.input.Size()
	threads := pipeline.CopyThreads(size, env.Threads)
	switch {
	case size <= 0 || r.input.Copyable(copying) <= size/2:
		return nil, env.Threads
	case len(state.Target.Layout.Spec.Fields) == 0:
		return copying, threads
	case threads == 1 && env.Threads > 1:
		return nil, env.Threads
	default:
		return copying, env.Threads
	}
}

// checkFiles refuses a file that does not belong with the others.
func (r *reader) checkFiles(state *txn.State) error {
	if err := r.input.CheckRelated(state.InputColumns(), r.earlier); err != nil {
		return err
	}
	return r.input.CheckEach(state.CheckColumns)
}

// source reads the input for a transaction. Beside the keys of a delete there may
// be any columns, which are read as they were guessed, and then ignored.
func (r *reader) source(state *txn.State, options input.SourceOptions) source.Source {
	columns := project.WithDefaults(state.InputColumns(), state.Target.Layout.Rows)
	options.Omissions = state.Keys != nil && state.Keys.Patch
	if state.Request.Operation == format.Delete {
		return r.keySource(columns, options)
	}
	return r.input.Source(columns, options)
}

func (r *reader) warn(env table.Env) {
	for _, warning := range r.input.Warnings() {
		env.Log.Warn(warning)
	}
}

func (r *reader) meter() (addRows, addBytes func(int64)) {
	var rows, bytes atomic.Int64
	addRows = func(n int64) {
		fraction := 0.0
		if size := r.input.Size(); size > 0 {
			fraction = float64(bytes.Load()) / float64(size)
		}
		if r.Progress != nil {
			r.Progress(rows.Add(n), min(fraction, 1))
		}
	}
	return addRows, func(n int64) { bytes.Add(n) }
}

// surveyAfter settles the input's guesses, if a wrong one caused the error.
func (r *reader) surveyAfter(ctx context.Context, err error) (again bool, _ error) {
	if r.surveyed || !errors.Is(err, input.ErrGuessedWrong) {
		return false, err
	}
	r.surveyed = true
	err = r.input.Survey(ctx)
	return err == nil, err
}
