package both

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
)

// Expire implements format.Table. A file stays while a version of either side needs it.
func (t *Table) Expire(ctx context.Context, options format.ExpireOptions) (*format.Expiry, error) {
	latest, err := t.Latest(ctx)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !options.DryRun {
		if err := errors.Join(t.show(ctx, latest), t.writeSymlinks(ctx, latest)); err != nil {
			return nil, err
		}
	}
	expiry, err := t.Table.Expire(ctx, options)
	side := t.sideOf(latest.Layout())
	if err != nil || side == nil {
		return expiry, err
	}
	derived, err := side.Expire(ctx, options)
	if err != nil {
		return nil, err
	}
	return union(expiry, derived), nil
}

func union(lead, derived *format.Expiry) *format.Expiry {
	all := &format.Expiry{
		Versions: lead.Versions, Needed: lead.Needed, Released: slices.Concat(lead.Released, derived.Released),
		Leftover: func(path string) bool { return lead.Leftover(path) || derived.Leftover(path) },
	}
	maps.Copy(all.Needed, derived.Needed)
	slices.Sort(all.Released)
	all.Released = slices.DeleteFunc(slices.Compact(all.Released), func(path string) bool { return all.Needed[path] })
	return all
}

// IsDerived reports whether a path, relative to a table's folder, is where derived files
// go that neither format would take for its metadata.
func IsDerived(relative string) bool {
	return iceberg.IsOfDerivedSide(relative) || delta.IsOfDerivedSide(relative) || strings.HasPrefix(relative, symlinkFolder+"/")
}

// Forget leaves nothing derived that speaks of any file but the live ones, as an erasure needs.
func (t *Table) Forget(ctx context.Context) error {
	latest, err := t.Latest(ctx)
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	side := t.sideOf(latest.Layout())
	if err := errors.Join(t.show(ctx, latest), t.writeSymlinks(ctx, latest)); err != nil || side == nil {
		return err
	}
	return side.Forget(ctx, func() error { return t.publishAfresh(ctx) })
}

func (t *Table) publishAfresh(ctx context.Context) error {
	return persist(ctx, func() error {
		view, err := t.derived.Look(ctx)
		if err != nil {
			return err
		}
		latest, err := t.Latest(ctx)
		if err != nil {
			return err
		}
		return t.publish(ctx, view, latest, true)
	})
}

var errDamaged = errors.New("the derived side is damaged")

// mend derives a damaged side again.
func (t *Table) mend(ctx context.Context) error {
	latest, err := t.Latest(ctx)
	if err != nil {
		return err
	}
	if err := t.Check(ctx, latest); !errors.Is(err, errDamaged) {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.publishAfresh(ctx)
}

// Check returns an error if a snapshot is the latest, and the derived side has other rows.
func (t *Table) Check(ctx context.Context, snapshot format.Snapshot) error {
	latest, err := t.Latest(ctx)
	if err != nil || latest.Ref() != snapshot.Ref() || !t.Derives(latest.Layout()) {
		return err
	}
	if err := t.CatchUp(ctx, latest); err != nil {
		return fmt.Errorf("%w: %w", format.ErrBehind, err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	view, err := t.derived.Look(ctx)
	if err != nil || view.Shown() != format.ShownOf(latest) {
		return err
	}
	difference := &format.Publication{Lead: latest}
	err = t.compare(ctx, view, trail{}, difference)
	if errors.Is(err, format.ErrLostRace) {
		return nil // The snapshot is no longer the latest.
	}
	if err == nil && difference.TouchesFiles() {
		err = errors.New("it has other files or deletes than the leading side")
	}
	if err != nil && (difference.TouchesFiles() || errors.Is(err, fs.ErrNotExist)) {
		return fmt.Errorf("%w: %w; `lakeweir checkpoint` derives it again", errDamaged, err)
	}
	return err
}
