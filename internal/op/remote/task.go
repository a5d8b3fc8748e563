package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/envelope"
	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/file/input"
	"github.com/lakeweir/lakeweir/internal/op/compact"
	"github.com/lakeweir/lakeweir/internal/op/load"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// ErrTaskFailed means that another attempt at a task would fail in the same way.
var ErrTaskFailed = errors.New("the task cannot succeed")

const (
	taskKind    = "task"
	outcomeKind = "outcome"
)

// task is a Part or a Group.
type task struct {
	Part  *load.Part     `json:"part,omitempty"`
	Group *compact.Group `json:"group,omitempty"`
	// Storage is how the table's catalog wants files stored.
	Storage map[string]string `json:"storage,omitempty"`
}

// outcome is what the first attempt to finish has made of a task.
type outcome struct {
	// Attempt tells two outcomes apart that are otherwise equal.
	Attempt   string          `json:"attempt"`
	Written   *load.Written   `json:"written,omitempty"`
	Compacted *compact.Result `json:"compacted,omitempty"`
	Failure   *failure        `json:"failure,omitempty"`
}

func (o *outcome) discard(ctx context.Context, env table.Env) {
	if o.Written != nil {
		o.Written.Discard(ctx, env)
	}
	if o.Compacted != nil {
		o.Compacted.Discard(ctx, env)
	}
}

// failure carries those errors between processes that the input is to blame for.
type failure struct {
	Text         string        `json:"text"`
	GuessedWrong bool          `json:"guessed_wrong,omitempty"`
	Row          *source.Place `json:"row,omitempty"`
	Column       string        `json:"column,omitempty"`
	Misfit       *guess.Misfit `json:"misfit,omitempty"`
}

func failureOf(err error) *failure {
	if errors.Is(err, input.ErrGuessedWrong) {
		return &failure{Text: err.Error(), GuessedWrong: true}
	}
	if bad, isRow := errors.AsType[*source.RowError](err); isRow {
		place := source.Place{File: bad.File, Row: bad.Row, Line: bad.Line}
		misfit, _ := errors.AsType[*guess.Misfit](bad)
		return &failure{Text: bad.Err.Error(), Row: &place, Column: bad.Column, Misfit: misfit}
	}
	if errors.Is(err, format.ErrUnsupported) {
		return &failure{Text: err.Error()}
	}
	return nil
}

func (f *failure) err() error {
	switch {
	case f.GuessedWrong:
		return fmt.Errorf("%w: %s", input.ErrGuessedWrong, f.Text)
	case f.Row != nil && f.Misfit != nil:
		return &source.RowError{Place: *f.Row, Column: f.Column, Err: f.Misfit.Refusal()}
	case f.Row != nil:
		return &source.RowError{Place: *f.Row, Column: f.Column, Err: errors.New(f.Text)}
	default:
		return errors.New(f.Text)
	}
}

// Execute makes one attempt at a task, and tells progress of its rows so far.
func Execute(ctx context.Context, env table.Env, job Job, n int, progress func(rows int64)) error {
	done, err := job.outcome(ctx, env, n)
	if errors.Is(err, fs.ErrNotExist) {
		done, err = job.execute(ctx, env, n, progress)
	}
	if err == nil && done.Failure != nil {
		return fmt.Errorf("%w: %w", ErrTaskFailed, done.Failure.err())
	}
	return err
}

func (j Job) task(ctx context.Context, env table.Env, n int) (work task, err error) {
	body, err := env.Store.ReadAll(ctx, j.file(taskKind, n))
	if err != nil {
		return work, fmt.Errorf("%w; a worker must reach the table at the same location as the job", err)
	}
	err = envelope.Open(taskKind, body, &work)
	return work, err
}

func (j Job) execute(ctx context.Context, env table.Env, n int, progress func(int64)) (*outcome, error) {
	work, err := j.task(ctx, env, n)
	if err != nil {
		return nil, err
	}
	if !j.entered {
		env = env.Following(j.Folder, work.Storage)
	}
	done, err := work.attempt(ctx, env, progress)
	if err != nil {
		return nil, err
	}
	// Files that are written must be made known, or nobody would remove them.
	return done, j.publish(context.WithoutCancel(ctx), env, n, done)
}

func (work task) attempt(ctx context.Context, env table.Env, progress func(int64)) (*outcome, error) {
	var err error
	var rows atomic.Int64
	done := &outcome{Attempt: uuid.NewString()}
	switch {
	case work.Part != nil:
		done.Written, err = work.Part.Run(ctx, env, progress)
	case work.Group != nil:
		done.Compacted, err = work.Group.Run(ctx, env, func(more int64) { progress(rows.Add(more)) })
	default:
		err = errors.New("the task is of a kind that this release does not know; upgrade the worker")
	}
	done.Failure = failureOf(err)
	if done.Failure != nil {
		return done, nil
	}
	return done, err
}

// publish keeps an attempt's files unless another attempt has surely come first.
func (j Job) publish(ctx context.Context, env table.Env, n int, done *outcome) error {
	// An attempt that was given up on may outlast its job.
	if _, err := env.Store.Stat(ctx, j.file(taskKind, n)); err != nil {
		done.discard(ctx, env)
		return err
	}
	body, err := envelope.Seal(outcomeKind, done)
	if err == nil {
		err = env.Store.PutIfAbsent(ctx, j.file(outcomeKind, n), body)
	}
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	first, err := env.Store.ReadAll(ctx, j.file(outcomeKind, n))
	if err == nil && !bytes.Equal(first, body) {
		done.discard(ctx, env)
	}
	return err
}
