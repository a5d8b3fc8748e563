package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/live/keyindex"
	"github.com/lakeweir/lakeweir/internal/table"
)

const (
	defaultFlushEvery = 10 * time.Second
	maxFlushBytes     = 128 << 20
)

// Open starts the stream of a table that exists, where the last one stopped.
func Open(ctx context.Context, handle *table.Handle, o Options) (*Stream, error) {
	if err := handle.Terms().RefuseAny("a stream"); err != nil {
		return nil, err
	}
	opened, err := handle.Latest(ctx)
	if err != nil {
		return nil, err
	}
	if err := opened.Snapshot.Writable(); err != nil {
		return nil, err
	}
	layout := opened.Snapshot.Layout()
	if err := commit.RefuseMirror(layout); err != nil && !o.Mirrors {
		return nil, invalid(err)
	}
	if o.StateDir, err = stateFolder(o.StateDir, layout.Location); err != nil {
		return nil, err
	}
	if o.FlushBytes < 0 {
		return nil, errors.New("the size at which to flush is negative")
	}
	env := opened.Env
	o.FlushEvery = cmp.Or(o.FlushEvery, defaultFlushEvery)
	o.FlushBytes = cmp.Or(o.FlushBytes, min(env.Budget.Limit()/8, maxFlushBytes))
	disk, b := handle.Env().Store, newBuffer(handle.Name(), env.Budget, o)
	p := &parts{
		options: o, buffer: b,
		target:  &target{Env: env, handle: handle, app: o.App, id: opened.Snapshot.Ref().TableID, freshening: make(chan struct{}, 1)},
		journal: &journal{disk: disk, folder: o.StateDir, buffer: b},
	}
	s := &Stream{parts: p, private: privateMark + uuid.NewString(), flusher: &flusher{
		parts: p, turn: make(chan struct{}, 1), flushes: make(chan struct{}, 1),
		claims: claims{store: env.Store, folder: store.Join(layout.Location, table.ClaimsFolder)},
		index:  keyindex.New(env, disk, store.Join(o.StateDir, "index")),
	}}
	if o.App != "" || o.Mirrors && handle.Name() != layout.Location {
		// There is no log to strand, and some catalogs' buckets take only Iceberg's own files.
		s.flusher.claims = claims{store: disk, folder: store.Join(o.StateDir, "claims")}
	}
	if err := s.journal.lock(); err != nil {
		return nil, err
	}
	if err := s.resume(ctx); err != nil {
		return nil, errors.Join(err, s.free())
	}
	if err := s.flusher.rest(); err != nil {
		return nil, errors.Join(err, s.free())
	}
	ctx, s.stop = context.WithCancel(context.Background())
	s.background.Go(func() { s.flusher.run(ctx) })
	if !o.NoUpkeep {
		s.background.Go(func() { s.keepUp(ctx, s.flusher.flushes) })
	}
	return s, nil
}

func stateFolder(given, location string) (string, error) {
	folder, err := store.Canonical(cmp.Or(given, store.Join(location, table.StreamFolder)))
	if err == nil && store.Scheme(folder) != "" {
		err = fmt.Errorf("a stream keeps its state on local disk, and %s is not there; give it a state folder", folder)
	}
	return folder, err
}

// resume reads the state folder and claims the table.
func (s *Stream) resume(ctx context.Context) error {
	if err := s.journal.loadState(ctx, s.target.id); err != nil {
		return err
	}
	previous, err := s.flusher.claims.latest(ctx)
	if err != nil {
		return err
	}
	ours := claim{State: s.journal.state.ID, Folder: s.options.StateDir, Yields: s.options.NoLog}
	followsOther := previous.State != "" && previous.State != ours.State
	if followsOther && !previous.Yields && !s.options.TakeOver {
		return fmt.Errorf("%s: %w: its state is in %s on %s, and may hold events that the table lacks; "+
			"close it cleanly, or take over and lose those", s.target.handle.Name(), ErrFenced, previous.Folder, previous.Host)
	}
	now, err := s.target.look(ctx)
	if err == nil && now.at.lsn > 0 {
		// The last stream may have died between publishing a flush and syncing it.
		err = now.Table.Confirm(ctx, now.Snapshot.Ref())
	}
	if err != nil {
		return err
	}
	if err := s.recover(ctx, now, followsOther); err != nil {
		return err
	}
	return s.flusher.claims.take(ctx, previous, ours)
}

// recover replays the log, unless the table has taken another course since it was written.
func (s *Stream) recover(ctx context.Context, now sight, followsOther bool) error {
	b, saved := s.buffer, &s.journal.state
	var diverged string
	switch {
	case saved.TableID != s.target.id:
		diverged = "the table was made anew"
	case followsOther:
		diverged = "another stream has had the table"
	}
	// Of what was once flushed the log may hold only parts, so none of it is replayed.
	b.flushed, b.accepted = now.at, position{lsn: max(now.at.lsn, saved.Flushed), assigned: now.at.assigned}
	counted, err := now.Snapshot.Position(ctx, cmp.Or(s.options.App, assignedApp))
	if err != nil {
		return err
	}
	b.undone = counted.Undone
	used, err := s.journal.open(ctx, now.shape)
	pending := b.hasOpen() || !b.active.empty()
	wentBack := now.at.lsn < saved.Flushed
	switch {
	case err != nil:
		return err
	case used && diverged != "":
		return fmt.Errorf("%s holds events for %s, but %s since; remove the folder to go on without them",
			s.options.StateDir, now.Name, diverged)
	case s.options.NoLog && pending:
		return fmt.Errorf("%s holds events that %s lacks; run a stream with a log first, to flush them", s.options.StateDir, now.Name)
	case wentBack && pending && !b.active.end.assigned:
		// A flush of these would claim the positions between.
		return option.Errorf("%s: %w from position %d to %d, and %s holds later events; bring the table forward again, "+
			"or remove that folder, start with {take-over} and send again what follows %[4]d", now.Name, ErrWentBack, saved.Flushed, now.at.lsn, s.options.StateDir)
	case saved.TableID != s.target.id:
		saved.TableID, b.keys = s.target.id, keyMemory{}
	case wentBack:
		s.target.Log.Warn("the table has gone back, and its stream with it", "from", saved.Flushed, "to", now.at.lsn)
		b.keys.forget(now.at.lsn, saved.Flushed)
		b.undone = max(b.undone, saved.Flushed)
	}
	if b.active.empty() {
		b.accepted = now.at
	}
	b.committed = b.accepted.lsn
	if wentBack && pending {
		return nil // until the next flush, the state must go on saying what not to replay
	}
	if err := s.journal.trim(ctx); err != nil || !s.options.NoLog {
		return err
	}
	err = s.journal.close()
	s.journal.log = nil
	return err
}
