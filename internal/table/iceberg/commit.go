package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// Commit implements format.Table.
func (t *Table) Commit(ctx context.Context, base format.Snapshot, change *format.Change) (format.Commit, error) {
	a, err := t.begin(ctx, base, change)
	if err != nil {
		return format.Commit{}, err
	}
	var beside errgroup.Group
	if a.base != nil {
		beside.Go(func() error { return t.checkNotTakenOver(ctx) })
	}
	list, err := a.writeSnapshot(ctx)
	if err = cmp.Or(err, beside.Wait(), ctx.Err()); err != nil {
		a.files.discard(ctx)
		return format.Commit{}, err
	}
	a.update.Snapshot, a.update.Branch, a.update.Time = a.snapshot, t.branch, a.snapshot.Time
	var before *State
	if a.base != nil {
		before = a.base.state
	}
	state, err := t.swap(ctx, before, a.update)
	if err != nil {
		return format.Commit{}, a.fail(ctx, err)
	}
	// The commit stands even if its state cannot be kept. The next Latest says why.
	_, _ = t.remember(state)
	t.manifests.putList(a.snapshot.ManifestList, list)
	return commitOf(state.UUID, a.snapshot), nil
}

// fail removes the attempt's files, unless the table may have them.
func (a *attempt) fail(ctx context.Context, err error) error {
	lost := errors.Is(err, format.ErrLostRace)
	if errors.Is(err, format.ErrUnknownOutcome) || lost && !a.isBeaten(ctx) {
		return err
	}
	a.files.discard(ctx)
	if lost {
		// The winner may have been another branch, which leaves no sign in this one's history.
		return fmt.Errorf("%w: %w", format.ErrBeaten, err)
	}
	return err
}

// attempt is one try at a commit.
type attempt struct {
	table  *Table
	change *format.Change
	// base is nil for a new table, and parent before the table's first snapshot.
	base   *snapshot
	parent *metadata.Snapshot
	// start is the table at parent: base, unless the change takes another version's files.
	start  *snapshot
	update *metadata.Update
	paths  paths
	// next and layout describe the table as the change defines it.
	next     *metadata.Table
	layout   *format.Layout
	snapshot *metadata.Snapshot

	// manifestFolder is set where manifests do not go beside the metadata.
	manifestFolder string

	files *newFiles
	tally tally
}

func (t *Table) begin(ctx context.Context, base format.Snapshot, change *format.Change) (*attempt, error) {
	if err := base.Writable(); err != nil {
		return nil, err
	}
	a := &attempt{table: t, change: change, files: newFilesIn(t.Store()), tally: newTally()}
	if existing, found := base.(*snapshot); found {
		a.base, a.start, a.parent = existing, existing, existing.head
	}
	if err := a.define(ctx); err != nil {
		return nil, err
	}
	if err := a.checkBranches(); err != nil {
		return nil, err
	}
	if len(change.Feed) > 0 || len(change.Deletes) > 0 && !a.layout.PositionDeletes {
		return nil, fmt.Errorf("a change feed, and deletes by position in format version 1 or under copy-on-write, are %w", format.ErrUnsupported)
	}
	if err := a.layout.Files.Obstacle.Err(); err != nil && change.TouchesFiles() {
		return nil, err
	}
	if len(a.layout.Key) == 0 {
		// Without its key the table would take a second row for a key that it has.
		if _, err := format.KeyOf(a.layout.Schema, a.layout.Properties); err != nil {
			return nil, fmt.Errorf("%w; set the key again with `lakeweir alter`", err)
		}
	}
	a.snapshot = a.newSnapshot()
	if err := a.moveBranch(); err != nil {
		return nil, err
	}
	if change.Adopted {
		return a, a.mapNames()
	}
	return a, nil
}

func (a *attempt) define(ctx context.Context) (err error) {
	var before *metadata.Table
	switch definition := a.change.Define; {
	case a.base == nil && definition == nil:
		return fmt.Errorf("there is no table at %s", a.table.name)
	case a.base == nil:
		a.update, a.paths, err = a.table.draft(ctx, *definition)
	case a.change.Takes != nil:
		return a.take(ctx)
	case definition == nil:
		a.update = &metadata.Update{SetProperties: map[string]string{}}
		a.paths, a.next, a.layout = a.base.paths, a.base.state.Table, a.base.layout
		return nil
	default:
		a.paths, before = a.base.paths, a.base.state.Table
		a.update, err = define(before, a.base.layout, *definition)
	}
	if err == nil {
		a.next, a.layout, err = preview(before, a.update, a.paths)
	}
	return err
}

// mapNames lets readers find the columns of files that have no field ids.
func (a *attempt) mapNames() error {
	mapping, err := metadata.ParseMapping(a.next.Properties)
	if err != nil {
		return err
	}
	// A table that we made has no files without ids until it has a mapping. Another's may have,
	// and one of both formats takes only files with the names that its columns had at first.
	_, ours := a.next.Properties[format.GuessedProperty]
	if mapping == nil && (!ours || a.layout.Format == format.Both) {
		mapping, _ = a.next.ImpliedMapping()
		a.update.SetProperties[metadata.MappingProperty] = string(metadata.Marshal(mapping))
	}
	if taken := extendMapping(a.update.SetProperties, mapping, a.layout.Schema); len(taken) > 0 {
		return fmt.Errorf("adding these files as they are is %w: in earlier files, %q is another column; load them instead",
			format.ErrUnsupported, taken[0])
	}
	return nil
}

func (a *attempt) newSnapshot() *metadata.Snapshot {
	s := &metadata.Snapshot{ID: freeID(a.next), Time: nowAfter(a.next), SchemaID: new(a.next.SchemaID)}
	if a.parent != nil {
		s.Parent = new(a.parent.ID)
	}
	if a.next.FormatVersion >= 2 {
		s.Sequence = a.next.LastSequence + 1
	}
	return s
}

func freeID(table *metadata.Table) (id metadata.SnapshotID) {
	for id == 0 || table.HasSnapshot(id) {
		id = metadata.SnapshotID(rand.Int64N(math.MaxInt64))
	}
	return id
}

// nowAfter keeps a table's times in order when the writers' clocks differ.
func nowAfter(table *metadata.Table) int64 { return max(time.Now().UnixMilli(), table.LastUpdated) }

// isBeaten reports whether an attempt that lost a race is sure to have lost it to
// another writer, and not to a repeat of its own request.
func (a *attempt) isBeaten(ctx context.Context) bool {
	latest, err := a.table.latest(ctx)
	if err != nil || latest == nil || latest.state.HasSnapshot(a.snapshot.ID) {
		return false
	}
	if a.base == nil && latest.state.UUID != a.update.UUID {
		return true
	}
	base := format.NoTable
	if a.base != nil {
		base = a.base.Ref()
	}
	since, err := latest.Since(ctx, base)
	// The oldest commit that is left shows who followed the base.
	return err == nil && (len(since) > 0 || a.base == nil || latest.state.File != a.base.state.File)
}
