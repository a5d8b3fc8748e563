package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

var errOtherTable = errors.New("the base of the commit is a snapshot of another table")

// Commit implements format.Table.
//
// Clean-up frees the names of old versions, so a writer with an old base could
// create one again. Clean-up goes oldest first: as long as the base's own file
// is there, the name after it has never been freed. That is checked before the
// commit is written, and again after.
func (t *Table) Commit(ctx context.Context, base format.Snapshot, change *format.Change) (format.Commit, error) {
	s, ours := base.(*snapshot)
	if !ours || s.table.location != t.location {
		return format.Commit{}, errOtherTable
	}
	d, err := s.draft(ctx, change)
	if err != nil {
		return format.Commit{}, err
	}
	if err := d.checkZoneOfRules(ctx); err != nil {
		return format.Commit{}, err
	}
	body, err := d.encode()
	if err != nil {
		return format.Commit{}, err
	}
	if t.managed() != nil && s.exists() {
		err = t.ratify(ctx, d, body)
	} else {
		err = t.appendToLog(ctx, d, body)
	}
	if err != nil {
		return format.Commit{}, err
	}
	return d.info.describe(format.Ref{TableID: d.shape.metadata.ID, Version: d.version}), nil
}

func (t *Table) appendToLog(ctx context.Context, d *draft, body []byte) error {
	stands, err := d.base.stands(ctx)
	if err != nil {
		return err
	}
	if !stands {
		return fmt.Errorf("version %d: %w", d.version, format.ErrLostRace)
	}
	err = t.publish(ctx, d, body)
	mayHaveLanded := err == nil || errors.Is(err, format.ErrUnknownOutcome)
	if mayHaveLanded && d.shape != d.base.shape && t.record.Load() != nil && t.managed() == nil {
		t.undescribed.CompareAndSwap(nil, d.base.description())
	}
	if err != nil {
		return err
	}
	return t.checkNotRevived(ctx, d)
}

// stands reports whether the log still holds the snapshot's version as it was seen.
func (s *snapshot) stands(ctx context.Context) (bool, error) {
	if !s.exists() {
		exists, err := Exists(ctx, s.table.store, s.table.location)
		return !exists, err
	}
	now, err := s.table.store.Stat(ctx, s.anchor.Location)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return sameFile(now, s.anchor), err
}

// putBeside writes the files that a commit names: deletion vectors and positions.
func (t *Table) putBeside(ctx context.Context, d *draft) error {
	if d.vectors.body != nil {
		d.beside[containerPath(store.Join(t.location, d.vectors.folder), d.vectors.id)] = d.vectors.body
	}
	for location, content := range d.beside {
		if err := t.store.Put(ctx, location, content); err != nil {
			t.discardBeside(ctx, d)
			return err
		}
	}
	return nil
}

func (t *Table) discardBeside(ctx context.Context, d *draft) {
	for location := range d.beside {
		// What cannot be removed now is an orphan for vacuum.
		_ = t.store.Delete(context.WithoutCancel(ctx), location)
	}
}

func (t *Table) publish(ctx context.Context, d *draft, body []byte) error {
	if err := t.putBeside(ctx, d); err != nil {
		return err
	}
	location := t.commitPath(d.version)
	err := t.store.PutIfAbsent(ctx, location, body)
	if errors.Is(err, fs.ErrExist) {
		// The winner may be this very request, repeated, which needs its files.
		if len(d.beside) > 0 {
			if winner, err := t.store.ReadAll(ctx, location); err == nil && string(winner) != string(body) {
				t.discardBeside(ctx, d)
			}
		}
		return fmt.Errorf("version %d: %w", d.version, format.ErrLostRace)
	}
	if errors.Is(err, store.ErrNoConditionalWrite) {
		t.discardBeside(ctx, d)
		return err
	}
	if err != nil {
		return fmt.Errorf("%w: %w", format.ErrUnknownOutcome, err)
	}
	return nil
}

// checkNotRevived makes sure that a commit just written did not take a name that
// clean-up had freed.
func (t *Table) checkNotRevived(ctx context.Context, d *draft) error {
	unknown := func(err error) error { return fmt.Errorf("%w: %w", format.ErrUnknownOutcome, err) }
	// The commit is most likely there, and its caller is owed that answer.
	ctx = context.WithoutCancel(ctx)
	if d.base.exists() {
		if stands, err := d.base.stands(ctx); stands && err == nil {
			return nil
		}
	}
	log, err := t.list(ctx, d.version)
	if err != nil {
		return unknown(err)
	}
	if !log.checkpointFor(log.newest).after(d.version) {
		return nil
	}
	if !d.base.exists() {
		latest, err := t.load(ctx, log, log.newest)
		if err != nil {
			return unknown(err)
		}
		if latest.metadata.ID == d.shape.metadata.ID {
			return nil
		}
	} else if stands, err := d.base.stands(ctx); err != nil {
		return unknown(err)
	} else if stands || log.hasCheckpointAt(d.version) {
		return nil
	}
	// Whether or not it once counted, the file now lies before all that the log keeps.
	_ = t.store.Delete(ctx, t.commitPath(d.version))
	if !d.base.exists() {
		return fmt.Errorf("version %d: %w", d.version, format.ErrLostRace)
	}
	return unknown(fmt.Errorf("the log was cleaned past version %d while it was being written", d.version))
}
