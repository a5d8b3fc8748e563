package stream

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/budget"
)

// buffer is all that the stream has taken and the table has not. Only the holder of
// the journal's lock changes open transactions or the active generation.
type buffer struct {
	table   string
	options Options
	shelf   *shelf
	// wake tells the flusher that something may be due. done is closed when err is set.
	wake, done chan struct{}

	mu   sync.Mutex
	open map[string]*transaction
	// active takes commits. frozen, if set, is being flushed and comes before it.
	active, frozen *generation
	// flushed is in the table, committed in the log, and accepted maybe only here.
	flushed, accepted position
	committed         int64
	keys              keyMemory
	// undone is the highest position that the table has gone back from. None up to it is assigned
	// again: if the table came forward, it would seem to have those commits.
	undone int64
	// litter is the size of what was dropped since the log was last trimmed.
	litter int64
	// exclusive holds events back while a load or an alteration takes its place among them.
	exclusive, closed bool
	skipped, flushes  int64
	flushErr, err     error
	// changed is closed and replaced whenever something happens that may be waited for.
	changed chan struct{}
}

func newBuffer(table string, memory *budget.Budget, o Options) *buffer {
	return &buffer{
		table: table, options: o, shelf: &shelf{budget: memory}, open: map[string]*transaction{}, active: &generation{},
		wake: make(chan struct{}, 1), done: make(chan struct{}), changed: make(chan struct{}),
	}
}

// update runs change under the lock, and wakes those who wait.
func (b *buffer) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	close(b.changed)
	b.changed = make(chan struct{})
}

// inspect runs look under the lock, and says why the stream takes no more calls, if it does not.
func (b *buffer) inspect(look func()) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	look()
	if b.err == nil && b.closed {
		return ErrClosed
	}
	return b.err
}

// await waits until ready, which runs under the lock, returns true.
func (b *buffer) await(ctx context.Context, ready func() bool) error {
	for {
		var isReady bool
		var changed chan struct{}
		if err := b.inspect(func() { isReady, changed = ready(), b.changed }); err != nil || isReady {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// fail stops the stream, and returns the error that it has stopped with.
func (b *buffer) fail(cause error) (err error) {
	b.update(func() { err = b.breakOff(cause) })
	return err
}

func (b *buffer) breakOff(cause error) error {
	return b.end(fmt.Errorf("%s: %w: %w", b.table, ErrBroken, cause))
}

func (b *buffer) end(err error) error {
	if b.err == nil {
		b.err = err
		close(b.done)
	}
	return b.err
}

// take applies the steps of one call, which the log has in a segment.
func (b *buffer) take(steps []*step, segment uint64, skipped int) (err error) {
	b.update(func() {
		wasEmpty := b.active.empty()
		for _, next := range steps {
			if err = b.apply(next, segment); err != nil {
				// No reader may see the steps before this one without the rest.
				err = b.breakOff(err)
				return
			}
		}
		b.skipped += int64(skipped)
		if wasEmpty && !b.active.empty() || b.due() {
			nudge(b.wake)
		}
	})
	return err
}

// apply takes over the step's chunk. segment is where the log has the step.
func (b *buffer) apply(s *step, segment uint64) error {
	t := b.open[s.Txn]
	if t == nil {
		t = &transaction{segment: segment}
		b.open[s.Txn] = t
	}
	switch s.Action {
	case writeAction:
		t.add(b.shelf, s.chunk)
		s.chunk = nil
	case truncateAction:
		t.add(b.shelf, truncation())
	case joinAction:
		// The log may have been trimmed of it, if the table has its changes.
		if from := b.open[s.From]; from != nil {
			t.take(b.shelf, from)
			delete(b.open, s.From)
		}
	case abortAction:
		b.drop(s.Txn)
	case commitAction:
		b.commit(s, t)
	default:
		return errMalformed
	}
	return nil
}

func (b *buffer) drop(name string) {
	b.shelf.free(b.open[name].chunks...)
	b.litter += b.open[name].size
	delete(b.open, name)
}

func (b *buffer) commit(s *step, t *transaction) {
	if len(s.Key) > 0 {
		b.keys.remember(s.Key, s.LSN)
	}
	// The log may hold commits that the table has too.
	if s.LSN <= b.accepted.lsn {
		b.drop(s.Txn)
		return
	}
	g := b.active
	if g.empty() {
		g.oldest, g.segment = time.Now(), t.segment
	}
	g.take(b.shelf, t)
	delete(b.open, s.Txn)
	b.accepted = s.position()
	g.end = b.accepted
}

// generations returns those that hold commits, oldest first.
func (b *buffer) generations() []*generation {
	return slices.DeleteFunc([]*generation{b.frozen, b.active}, func(g *generation) bool { return g == nil || g.empty() })
}

func (b *buffer) full() bool { return b.active.size >= b.options.FlushBytes }

// due reports whether a flush should not wait for its time. Dropped transactions are
// worth a trim of the log of their own, unless there are commits whose flush brings one.
func (b *buffer) due() bool {
	littered := !b.options.NoLog && b.litter > b.options.FlushBytes/8 && len(b.generations()) == 0
	return b.flushErr != nil || b.full() || littered
}

// advance notes, under the lock, a position that the table has taken.
func (b *buffer) advance(to position) {
	b.flushed, b.committed = to, max(b.committed, to.lsn)
	b.flushes++
}

// wasFlushed reports whether an event repeats a commit that went into the table.
func (b *buffer) wasFlushed(e Event) bool {
	if e.Op == Commit && e.Assign {
		e.LSN = b.keys.find(digest(e.Key))
	}
	return e.Op == Commit && e.LSN > 0 && e.LSN <= b.flushed.lsn
}

func (b *buffer) hasOpen() (has bool) {
	_ = b.inspect(func() { has = len(b.open) > 0 })
	return has
}

func (b *buffer) remembered(key string) (lsn int64, found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	lsn = b.keys.find(digest(key))
	return lsn, lsn > 0 && lsn <= b.committed
}

func (b *buffer) status() (status Status) {
	err := b.inspect(func() {
		status = Status{
			Committed: b.committed, Flushed: b.flushed.lsn, FlushedPayload: b.flushed.payload, Open: map[string]int64{},
			Skipped: b.skipped, Flushes: b.flushes, FlushErr: b.flushErr,
		}
		for _, g := range b.generations() {
			status.BufferedRows += g.count
			status.BufferedBytes += g.size
			status.Oldest = cmp.Or(status.Oldest, g.oldest)
		}
		for name, t := range b.open {
			if !strings.HasPrefix(name, privateMark) {
				status.Open[name] = t.count
			}
		}
	})
	status.Err = err
	return status
}

// clear ends the stream, and frees all that the buffer holds.
func (b *buffer) clear() {
	b.update(func() {
		_ = b.end(ErrClosed)
		for name := range b.open {
			b.drop(name)
		}
		for _, g := range b.generations() {
			g.release(b.shelf)
		}
		b.frozen, b.active = nil, &generation{}
	})
}

// nudge signals on a channel of capacity 1, unless a signal is waiting there.
func nudge(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
