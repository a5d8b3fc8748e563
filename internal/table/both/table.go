// Package both keeps what is derived from a table current: its other format, and its
// symlink manifests.
//
// The leading side alone takes commits. A derived side records which version it shows,
// and is brought from there to the latest by the difference between the two, whoever made
// it and however. So it always shows a whole version, and whoever finds it behind can
// bring it up.
package both

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
)

// upkeepTimeout bounds what is owed to a commit after its caller has cancelled.
const upkeepTimeout = 5 * time.Minute

// Table is the leading side, with whatever is derived from it. For most tables that is nothing.
type Table struct {
	format.Table

	// mu keeps the jobs of one process from racing each other to publish.
	mu sync.Mutex
	// found is set if the folder was seen to have a derived side. That is then kept
	// current even if another engine has replaced the table's properties.
	found bool
	// plain is set if the table was last seen to have nothing derived, which spares its commits a request.
	plain bool
	// derived is the side of the table at location.
	derived  format.Derived
	location string
	// shown is what derived was last seen to show.
	shown format.Shown
	// landed is our last commit, which is durable.
	landed format.Ref
	// written describes the files of our commits that are not shown yet, by their paths.
	written map[string]format.DataFile
}

// Wrap returns a table that is led by another.
func Wrap(lead format.Table, hasDerived bool) *Table {
	return &Table{Table: lead, found: hasDerived, written: map[string]format.DataFile{}}
}

// Derives reports whether the table has its other format too.
func (t *Table) Derives(layout *format.Layout) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sideOf(layout) != nil
}

// sideOf returns nil if the table has one format.
func (t *Table) sideOf(layout *format.Layout) format.Derived {
	if layout == nil || layout.Format != format.Both && !delta.IsUniForm(layout) && !t.found {
		return nil
	}
	if t.location == layout.Location {
		return t.derived
	}
	t.location = layout.Location
	if layout.Lead() == format.Delta {
		t.derived = iceberg.OpenDerived(t.Store(), layout.Location, delta.IsUniForm(layout))
	} else {
		t.derived = delta.OpenDerived(t.Store(), layout.Location)
	}
	return t.derived
}

func (t *Table) note(layout *format.Layout) {
	t.plain = t.sideOf(layout) == nil && !hasSymlinks(layout)
}

// CatchUp brings the derived side up to a snapshot from Latest, or beyond. It costs
// nothing if that has been done before.
func (t *Table) CatchUp(ctx context.Context, latest format.Snapshot) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.note(latest.Layout())
	// UniForm's metadata is another engine's to keep, until we write.
	if t.sideOf(latest.Layout()) == nil || delta.IsUniForm(latest.Layout()) || t.shown == format.ShownOf(latest) {
		return nil
	}
	return t.show(ctx, latest)
}

// Commit implements format.Table. It refuses a change that could not be shown, which Tidy then does.
func (t *Table) Commit(ctx context.Context, base format.Snapshot, change *format.Change) (format.Commit, error) {
	if err := t.admit(ctx, base, change); err != nil {
		return format.Commit{}, err
	}
	commit, err := t.Table.Commit(ctx, base, change)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.landed = commit.Ref
	side := t.sideOf(base.Layout())
	if err == nil && side != nil && endsBoth(change) && !delta.IsUniForm(base.Layout()) {
		// What cannot be removed is found when the table is next opened, and kept current.
		t.found = side.Remove(ctx) != nil
	}
	return commit, err
}

func endsBoth(change *format.Change) bool {
	return change.Define != nil && change.Define.Format != "" && change.Define.Format != format.Both
}

// Confirm implements format.Table. It returns ErrBehind if it cannot show the commit.
func (t *Table) Confirm(ctx context.Context, commit format.Ref) error {
	if err := t.Table.Confirm(ctx, commit); err != nil {
		return err
	}
	return t.update(ctx)
}

// Tidy implements format.Table. It returns ErrBehind if it cannot show the commit.
func (t *Table) Tidy(ctx context.Context, commit format.Ref, force bool) (format.Upkeep, error) {
	behind := t.update(ctx)
	if behind == nil && force {
		behind = t.mend(ctx)
	}
	upkeep, err := t.Table.Tidy(ctx, commit, force)
	return upkeep, errors.Join(behind, err)
}

// update brings all that is derived up to the latest version.
func (t *Table) update(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.plain {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), upkeepTimeout)
	defer cancel()
	err := retry.Do(ctx, retry.Brief, retry.IsPassing, func() error {
		latest, err := t.Latest(ctx)
		if err != nil {
			return err
		}
		return errors.Join(t.show(ctx, latest), t.writeSymlinks(ctx, latest))
	})
	if err != nil {
		return fmt.Errorf("%w: %w", format.ErrBehind, err)
	}
	return nil
}
