package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/live/keyindex"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// flusher commits generations to the table, one at a time.
type flusher struct {
	*parts
	// flushes tells the upkeep of each commit.
	flushes chan struct{}

	// turn is a lock that can be waited for with a context.
	turn    chan struct{}
	claims  claims
	index   *keyindex.Index
	indexed bool
}

// inTurn runs work once it has the turn, unless the stream has stopped by then.
func (f *flusher) inTurn(ctx context.Context, work func() error) error {
	select {
	case f.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer f.endTurn()
	if err := f.buffer.status().Err; err != nil {
		return err
	}
	return work()
}

func (f *flusher) endTurn() { <-f.turn }

func (f *flusher) flush(ctx context.Context) error {
	return f.inTurn(ctx, func() error { return f.drain(ctx) })
}

// exclusively runs work when the table has every commit, and lets none in meanwhile.
func (f *flusher) exclusively(ctx context.Context, work func() error) error {
	return f.inTurn(ctx, func() error {
		f.journal.between(func() { f.buffer.exclusive = true })
		defer f.journal.between(func() { f.buffer.exclusive = false })
		if err := f.journal.rouse(ctx); err != nil {
			return err
		}
		if err := f.drain(ctx); err != nil {
			return err
		}
		return work()
	})
}

// finish makes the last flush of a stream that is closing.
func (f *flusher) finish(ctx context.Context) error {
	if err := f.journal.sync(0); err != nil {
		return err
	}
	if err := f.drain(ctx); err != nil || f.buffer.hasOpen() {
		return err
	}
	return f.claims.yield(ctx)
}

// drain flushes what has been accepted so far, and trims the log.
func (f *flusher) drain(ctx context.Context) error {
	var generations int
	if err := f.buffer.inspect(func() { generations = len(f.buffer.generations()) }); errors.Is(err, ErrBroken) {
		return err
	}
	for range generations {
		if err := f.flushOldest(ctx); err != nil {
			return err
		}
	}
	err := f.journal.trim(ctx)
	if err != nil && !errors.Is(err, ErrBroken) {
		f.target.warn("the stream's log could not be trimmed", err)
		return nil
	}
	return err
}

func (f *flusher) flushOldest(ctx context.Context) error {
	b := f.buffer
	g, err := f.journal.freeze()
	if err != nil {
		return err
	}
	flush, err := f.publish(ctx, g, nil)
	switch {
	case errors.Is(err, errUnfit), errors.Is(err, ErrFenced), errors.Is(err, ErrWentBack), errors.Is(err, format.ErrUnsupported):
		return b.fail(err)
	case err != nil:
		b.update(func() { b.flushErr = err })
		nudge(b.wake)
		return err
	}
	b.update(func() {
		b.frozen, b.flushErr = nil, nil
		b.advance(g.end)
	})
	g.release(b.shelf)
	f.report(flush)
	return nil
}

func (f *flusher) report(flush Flush) {
	nudge(f.flushes)
	nudge(f.buffer.wake)
	if f.options.OnFlush != nil {
		f.options.OnFlush(flush)
	}
}

// run flushes whenever that is due, until the stream stops.
func (f *flusher) run(ctx context.Context) {
	var pauses retry.Pauses
	for f.awaitDue(ctx) {
		err := f.flush(ctx)
		if err == nil {
			pauses.Reset()
			continue
		}
		if ctx.Err() != nil || errors.Is(err, ErrClosed) || errors.Is(err, ErrBroken) {
			return
		}
		f.target.warn("a flush failed, and will be tried again", err)
		pauses.Wait(ctx, err)
	}
}

// awaitDue returns false once there will be no more to flush.
func (f *flusher) awaitDue(ctx context.Context) bool {
	for warmed, rested := false, false; ctx.Err() == nil; {
		var due bool
		var oldest time.Time
		if err := f.buffer.inspect(func() { due, oldest = f.buffer.due(), f.buffer.active.oldest }); err != nil || due {
			return err == nil
		}
		var timer, idle <-chan time.Time
		if oldest.IsZero() && !rested {
			idle = time.After(restAfter)
		}
		if !oldest.IsZero() && f.options.FlushEvery > 0 {
			if !warmed {
				// The flush meets any error again, and reports it.
				_ = f.inTurn(ctx, func() error { return f.warmIndex(ctx) })
				warmed = true
			}
			wait := time.Until(oldest.Add(f.options.FlushEvery))
			if wait <= 0 {
				return true
			}
			timer = time.After(wait)
		}
		select {
		case <-timer:
		case <-idle:
			rested = true
			_ = f.inTurn(ctx, f.rest) // a failure stops the stream
		case <-f.buffer.wake:
			rested = false
		case <-f.buffer.done:
		case <-ctx.Done():
		}
	}
	return false
}

// restAfter is how long a stream with nothing to flush keeps its files open.
const restAfter = time.Second

func (f *flusher) rest() error {
	f.index.Close()
	if !f.options.Rests || f.options.NoLog {
		return nil
	}
	return f.journal.rest()
}

// warmIndex builds the index of a table with a key while the first flush is not yet due.
func (f *flusher) warmIndex(ctx context.Context) error {
	if f.indexed || !f.target.lastShape().keyed() {
		return nil
	}
	done, err := f.target.Budget.Turn(ctx)
	if err != nil {
		return err
	}
	defer done()
	now, err := f.target.look(ctx)
	if err != nil {
		return err
	}
	live, err := now.Snapshot.Files(ctx, format.FileQuery{})
	if err != nil {
		return err
	}
	err = f.index.Search(ctx, now.shape.layout, live, func(*keyindex.Finder) error { return nil })
	f.indexed = err == nil
	return err
}

// errRedo means that a flush has to start again from the table as it is now.
var errRedo = fmt.Errorf("%w: the table changed under a flush", commit.ErrConflict)

const maxRedos = 5

// publish commits a generation to the table, with its position. If fixed is set the
// generation has files, which were made for that shape and can have no other.
func (f *flusher) publish(ctx context.Context, g *generation, fixed *shape) (Flush, error) {
	started := time.Now()
	if !f.indexed || g.size > f.buffer.shelf.chunkSize() {
		done, err := f.target.Budget.Turn(ctx)
		if err != nil {
			return Flush{}, err
		}
		defer done()
	}
	for redos := 0; ; redos++ {
		landed, err := f.tryPublish(ctx, g, fixed)
		again := errors.Is(err, commit.ErrConflict) && (fixed == nil || !errors.Is(err, commit.ErrLayoutChanged))
		if !again || redos == maxRedos {
			f.indexed = f.indexed || err == nil
			return Flush{LSN: g.end.lsn, Commit: landed, Took: time.Since(started)}, err
		}
	}
}

func (f *flusher) tryPublish(ctx context.Context, g *generation, fixed *shape) (format.Commit, error) {
	now, err := f.target.look(ctx)
	if err == nil {
		err = f.claims.check(ctx)
	}
	switch {
	case err != nil:
		return format.Commit{}, err
	case g.inDoubt && now.at == g.end:
		return format.Commit{Ref: now.Snapshot.Ref()}, now.Table.Confirm(ctx, now.Snapshot.Ref())
	case now.at != f.buffer.flushed: // only the holder of the turn changes it
		return format.Commit{}, f.target.moved(ctx, f.buffer.flushed, now)
	}
	if err := now.shape.layout.CheckOrder(); err != nil {
		return format.Commit{}, marked{err, errUnfit}
	}
	try := newFlush(now.Opened, f.index, cmp.Or(fixed, now.shape), g.chunks)
	defer try.sorted.Close()
	result, err := try.run(ctx, f.target.token(g.end))
	g.inDoubt = g.inDoubt || errors.Is(err, format.ErrUnknownOutcome) || err == nil && result.Outcome == commit.Repeated
	if err == nil && result.AlreadyCommitted() {
		err = errRedo // the next look shows whose commit it was
	}
	if result.UpkeepErr != nil {
		f.target.warn("the flush stands, but the upkeep after it failed", result.UpkeepErr)
	}
	return result.Commit, err
}
