package follow

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/table"
)

// Slot holds a table's stream while it has one. It outlives connections.
type Slot struct {
	// Name is the source's for the table, and Log says it.
	Name string
	Log  *slog.Logger

	stream atomic.Pointer[stream.Stream]
	// rejected is guarded by the lock of the Rejects.
	rejected int64
}

// Load returns nil while the table has no stream.
func (s *Slot) Load() *stream.Stream { return s.stream.Load() }

// Open starts the stream. It keeps no log, since the source is one.
func (s *Slot) Open(ctx context.Context, handle *table.Handle, o stream.Options) error {
	o.NoLog = true
	opened, err := stream.Open(ctx, handle, o)
	if err == nil {
		s.stream.Store(opened)
	}
	return err
}

// Close flushes the stream, if there is one.
func (s *Slot) Close(ctx context.Context) error {
	closing := s.stream.Swap(nil)
	if closing == nil {
		return nil
	}
	if err := closing.Close(ctx); err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	return nil
}

// Abandon closes a stream whose changes will be replaced, or sent again.
func (s *Slot) Abandon(ctx context.Context) {
	if err := s.Close(context.WithoutCancel(ctx)); err != nil {
		s.Log.Debug("changes were not flushed", "error", err)
	}
}

// Check returns why the stream has stopped, if it has. With ask it also finds out whether
// the table has gone back, which an idle stream never would.
func (s *Slot) Check(ctx context.Context, ask bool) error {
	if err := s.Load().Status().Err; err != nil || !ask {
		return err
	}
	brief, cancel := context.WithTimeout(ctx, LookEvery)
	defer cancel()
	// Any other failure is for a flush to report.
	if err := s.Load().CheckPosition(brief); errors.Is(err, stream.ErrWentBack) {
		return err
	}
	return nil
}

// Explain names the table in an error of its stream. If it has gone back, the stream is
// abandoned and the error is ErrRestart.
func (s *Slot) Explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, stream.ErrWentBack):
		s.Log.Warn("the table has gone back to an earlier version")
		s.Abandon(context.Background())
		return ErrRestart
	default:
		return fmt.Errorf("%s: %w", s.Name, err)
	}
}

// Tables is a follower's, by the names of their folders. It is an httpapi.Tables, and
// safe for concurrent use.
type Tables struct {
	*Health
	log *slog.Logger

	mu    sync.Mutex
	slots map[string]*Slot
}

// NewTables returns none.
func NewTables(log *slog.Logger) *Tables {
	return &Tables{Health: newHealth(), log: log, slots: map[string]*Slot{}}
}

// Add returns the slot of a table that the source knows by a name.
func (t *Tables) Add(folder, name string) *Slot {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.slots[folder] = &Slot{Name: name, Log: t.log.With("table", name)}
	return t.slots[folder]
}

// Find returns an error that matches table.ErrNoTable for a table that is not followed.
func (t *Tables) Find(folder string) (*Slot, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.slots[folder] != nil:
		return t.slots[folder], nil
	case len(t.slots) == 0:
		return nil, fmt.Errorf("the follower is starting, and has no %s yet; try again later", folder)
	default:
		return nil, fmt.Errorf("%w named %q", table.ErrNoTable, folder)
	}
}

// Stream returns that of a table, while it is followed.
func (t *Tables) Stream(_ context.Context, folder string) (*stream.Stream, error) {
	slot, err := t.Find(folder)
	if err != nil {
		return nil, err
	}
	s := slot.Load()
	if err := t.absence(folder); err != nil {
		return nil, fmt.Errorf("%s %w", slot.Name, err)
	}
	if s == nil {
		return nil, stream.ErrClosed
	}
	return s, nil
}

// Open returns the streams that are open.
func (t *Tables) Open() map[string]*stream.Stream {
	t.mu.Lock()
	defer t.mu.Unlock()
	open := map[string]*stream.Stream{}
	for folder, slot := range t.slots {
		if s := slot.Load(); s != nil {
			open[folder] = s
		}
	}
	return open
}

// Close flushes every stream, even if ctx has ended.
func (t *Tables) Close(ctx context.Context) error {
	t.mu.Lock()
	slots := slices.Collect(maps.Values(t.slots))
	t.mu.Unlock()
	return Each(slots, func(s *Slot) error { return s.Close(context.WithoutCancel(ctx)) })
}
