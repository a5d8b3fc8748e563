// Package follow is what every live source shares: where its tables are, their streams,
// how far each is behind, its bad rows, its jobs, and trying again.
//
// A source gives a table's stream its changes in order, each commit with a position. The
// table then holds exactly the changes up to the position that it stores, and an attempt
// that fails at any point is followed by one that begins there.
package follow

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/base/retry"
)

const (
	// LookEvery is how soon a change in the source that brings no rows is noticed.
	LookEvery = 2 * time.Second
	// Steady is how long an attempt must last for its failure to count as a first one.
	Steady = 30 * time.Second
)

var (
	// ErrRestart ends an attempt so that the next begins at once, where the tables then stand.
	ErrRestart = errors.New("the source must be read again")
	// ErrLostPosition means that the source no longer has what follows a table's position.
	ErrLostPosition = errors.New("the tables cannot be brought up to date")
)

// Attempts is a source's work, of which each attempt lasts as long as its connections do.
type Attempts struct {
	Try func(context.Context) error
	// Passing reports whether a new connection may fare better.
	Passing func(error) bool
	// Connected reports whether the source has ever accepted us. Until then a failure
	// may be a mistyped address, and nothing is tried again.
	Connected func() bool
	// Once gives up soon, and makes it an error that the context ends.
	Once   bool
	Health *Health
	Log    *slog.Logger
}

// Run returns when an attempt succeeds, or fails for good. stopped is set if ctx ended it.
func (a Attempts) Run(ctx context.Context) (stopped bool, err error) {
	err = a.persist(ctx)
	stopped = ctx.Err() != nil && errors.Is(err, ctx.Err())
	if stopped && !a.Once {
		err = nil
	}
	return stopped, err
}

func (a Attempts) persist(ctx context.Context) error {
	var pauses retry.Pauses
	for ctx.Err() == nil {
		began := time.Now()
		err := a.Try(ctx)
		if time.Since(began) > Steady {
			pauses.Reset()
		}
		switch {
		case err == nil:
			return nil
		case errors.Is(err, ErrRestart):
			pauses.Reset()
		case ctx.Err() != nil && a.Passing(err):
		case !a.Connected() || !a.Passing(err) || a.Once && pauses.Elapsed() > retry.Brief:
			return err
		default:
			a.Health.CutOff()
			a.Log.Warn("the connection failed, and will be made again", "error", err)
			pauses.Wait(ctx, err)
		}
	}
	return ctx.Err()
}

// Each works on several tables at once, since most of the time goes in waiting for a store.
func Each[T any](tables []T, work func(T) error) error { return parallel.All(8, tables, work) }
