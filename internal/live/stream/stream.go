// Package stream applies a sequence of transactions to a table, each exactly once.
//
// Positions obey: flushed ≤ committed ≤ accepted. An open transaction waits in a
// buffer of its own. Its commit moves it, unread, to the active generation, and is
// acknowledged once the log has it. A flush freezes that generation, works out
// which rows survive and which rows of the table they replace, and commits the
// result with the generation's last position as a token. A read lays the
// generations over the table's current version. Nothing else is known about the
// table between flushes, so other writers cannot make it stale.
//
// Each part has one job and one lock, and locks are taken in this order:
//
//	flusher  commits generations to the table; its lock is the turn to do so
//	journal  logs events, and gives them to the buffer in the log's order
//	buffer   holds what the table lacks, and the positions
//	target   knows the table, and the shape that it last had
//
// Reads and the upkeep have no state to lock. A Stream is safe for concurrent use.
package stream

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lakeweir/lakeweir/internal/op/alter"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Options is lakeweir.StreamOptions, and what only this module's own programs need.
type Options struct {
	StateDir   string
	FlushEvery time.Duration
	FlushBytes int64
	NoLog      bool
	TakeOver   bool
	NoUpkeep   bool
	// Rests lets an idle stream close its log and give up its lock. It stops with
	// ErrFenced if another has been opened meanwhile.
	Rests bool
	// Mirrors is for the source of a mirror, which takes no other stream.
	Mirrors bool
	// App, if set, has the position in place of TokenApp, with a payload. It needs NoLog.
	// Streams of different applications can write one table at once.
	App string
	// Behind, if set, reports whether the source has a backlog, which the upkeep gives way to for a while.
	Behind func() bool
	// OnFlush is called after each flush and each load. It must not block.
	OnFlush func(Flush)
}

// Flush describes a commit that has moved the table's position.
type Flush struct {
	LSN    int64
	Commit format.Commit
	Took   time.Duration
}

// Stream is the one writer of a table's position.
type Stream struct {
	*parts
	flusher *flusher
	// private starts the names of transactions that end with this process.
	private string

	stop       context.CancelFunc
	background sync.WaitGroup
	closing    sync.Once
	// guesses keeps a new guessed column from arriving while refit rewrites their list.
	guesses sync.RWMutex
}

// parts is what events, flushes and reads all work on.
type parts struct {
	options Options
	target  *target
	journal *journal
	buffer  *buffer
}

// Wait returns once a position is committed.
func (s *Stream) Wait(ctx context.Context, lsn int64) error {
	return s.buffer.await(ctx, func() bool { return s.buffer.committed >= lsn })
}

// Done is closed once the stream is broken or closed.
func (s *Stream) Done() <-chan struct{} { return s.buffer.done }

// Status is a stream at one moment.
type Status struct {
	// Committed and Flushed are 0 until the first commit and the first flush.
	Committed, Flushed int64
	// FlushedPayload came with the position Flushed.
	FlushedPayload string
	// These three describe what is committed and not flushed.
	BufferedRows, BufferedBytes int64
	Oldest                      time.Time
	// Open holds the number of changes in each open transaction.
	Open map[string]int64
	// Skipped and Flushes count from Open.
	Skipped, Flushes int64
	// FlushErr is why the latest flush failed, if it did. It is tried again.
	FlushErr error
	// Err is set once the stream is broken or closed.
	Err error
}

// Status does no I/O.
func (s *Stream) Status() Status { return s.buffer.status() }

// Remembered returns the position of the commit that had an idempotency key.
func (s *Stream) Remembered(key string) (lsn int64, found bool) { return s.buffer.remembered(key) }

// Layout returns the table's layout as it was last seen.
func (s *Stream) Layout() *format.Layout { return s.target.lastShape().layout }

// Freshen comes before rows are read for the stream. After an alteration they would otherwise
// go to the columns that had their names before, or take those columns' types.
func (s *Stream) Freshen(ctx context.Context) { s.target.freshen(ctx) }

// Refresh returns the table's layout, which someone else may have altered.
func (s *Stream) Refresh(ctx context.Context) (*format.Layout, error) {
	now, err := s.target.look(ctx)
	if err != nil {
		return nil, err
	}
	return now.shape.layout, nil
}

// CheckPosition stops the stream, with ErrWentBack, if the table no longer has what was flushed.
func (s *Stream) CheckPosition(ctx context.Context) error {
	var flushed position
	if err := s.buffer.inspect(func() { flushed = s.buffer.flushed }); err != nil {
		return err
	}
	now, err := s.target.look(ctx)
	if err == nil && now.at.lsn < flushed.lsn {
		err = s.target.moved(ctx, flushed, now)
	}
	if errors.Is(err, ErrWentBack) {
		return s.buffer.fail(err)
	}
	return err
}

// Flush returns once the table has all that was committed before the call.
func (s *Stream) Flush(ctx context.Context) error { return s.flusher.flush(ctx) }

// Alter changes the table's definition, after all that is committed. The rows of
// open transactions follow their columns.
func (s *Stream) Alter(ctx context.Context, edits alter.Edits) error {
	return s.flusher.exclusively(ctx, func() error {
		if edits.Key != nil && s.buffer.hasOpen() {
			return invalid(errors.New("the key cannot change while a transaction is open; end it first"))
		}
		now, err := s.target.look(ctx)
		if err != nil {
			return err
		}
		if _, err := edits.Apply(now.Snapshot.Layout()); err != nil {
			return invalid(err)
		}
		if _, err := alter.Table(ctx, now.Opened, edits); err != nil {
			return err
		}
		_, err = s.target.look(ctx)
		return err
	})
}

// Close flushes, and frees the stream whether or not that works. Open transactions
// stay in the log. Later calls do nothing.
func (s *Stream) Close(ctx context.Context) (err error) {
	s.closing.Do(func() {
		s.journal.between(func() { s.buffer.closed = true })
		// A flush that is under way may finish, unless the caller cannot wait.
		defer context.AfterFunc(ctx, s.stop)()
		s.flusher.turn <- struct{}{}
		defer s.flusher.endTurn()
		s.stop()
		s.background.Wait()
		err = errors.Join(s.flusher.finish(ctx), s.free())
	})
	return err
}

func (s *Stream) free() error {
	s.buffer.clear()
	s.flusher.index.Close()
	defer s.journal.release()
	return s.journal.close()
}
