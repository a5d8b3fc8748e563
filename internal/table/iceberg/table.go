// Package iceberg puts Apache Iceberg tables, versions 1 to 3, behind the seam.
//
// A table is found through a Pointer to its current metadata file: a folder of
// numbered files, or an entry in a Catalog. A commit writes manifests and a
// manifest list under fresh names, syncs them, and then asks the pointer to move.
// Every commit adds a snapshot, even one that only alters the table, so that its
// id can be found afterwards.
package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// Table implements format.Table.
type Table struct {
	pointer Pointer
	// name stands for the location until there is one.
	name string
	// folder is where a table that was opened by path is, wherever it once was.
	folder string
	// branch and trunk are set in a table that OnBranch made, and branches holds those by name.
	branch   string
	trunk    *Table
	branches sync.Map

	recent    atomic.Pointer[snapshot]
	manifests manifestCache
	// archived is the file of thinned snapshots that was read last.
	archived atomic.Pointer[archiveFile]
}

// Open returns the table in a folder, or at one metadata file for reading.
func Open(st store.Store, location string) *Table {
	if !IsMetadataFile(location) {
		return &Table{pointer: &folderPointer{store: st, folder: store.Join(location, metadataFolder)}, name: location, folder: location}
	}
	t := &Table{pointer: &filePointer{store: st, file: location}, name: location}
	if parent := store.Dir(location); store.Base(parent) == metadataFolder {
		t.folder = store.Dir(parent)
	}
	return t
}

// OpenEntry returns the table that a catalog knows, or will know, by a name.
func OpenEntry(name string, entry Pointer) *Table { return &Table{pointer: entry, name: name} }

// Exists reports whether Open would find a table.
func Exists(ctx context.Context, st store.Store, location string) (bool, error) {
	if IsMetadataFile(location) {
		return exists(ctx, st, location)
	}
	for info, err := range st.List(ctx, store.Join(location, metadataFolder), store.ListOptions{}) {
		if err != nil || IsMetadataFile(info.Location) {
			return err == nil, err
		}
	}
	return false, nil
}

// IsMetadataFile reports whether a location is named as a table's metadata file is.
func IsMetadataFile(location string) bool {
	return strings.HasSuffix(strings.TrimSuffix(location, ".gz"), metadataSuffix) && !strings.HasPrefix(store.Base(location), ".")
}

// Location implements format.Table. In a catalog it is the table's name until
// the table has been read.
func (t *Table) Location() string {
	if recent := t.recent.Load(); recent != nil {
		return recent.paths.folder
	}
	return cmp.Or(t.folder, t.name)
}

// Store implements format.Table.
func (t *Table) Store() store.Store { return t.pointer.Store() }

// Latest implements format.Table.
func (t *Table) Latest(ctx context.Context) (format.Snapshot, error) {
	latest, err := t.latest(ctx)
	switch {
	case err != nil:
		return nil, err
	case latest == nil:
		return &vacancy{table: t, ctx: context.WithoutCancel(ctx)}, nil
	}
	return latest, nil
}

// latest returns nil where there is no table.
func (t *Table) latest(ctx context.Context) (*snapshot, error) {
	var known *State
	recent := t.recent.Load()
	if recent != nil {
		known = recent.state
	}
	switch state, err := t.pointer.Load(ctx, known); {
	case err != nil:
		return nil, err
	case state == nil:
		t.recent.Store(nil)
		return nil, nil
	case state == known:
		return recent, nil
	default:
		return t.remember(state)
	}
}

func (t *Table) remember(state *State) (*snapshot, error) {
	head, err := t.headIn(state)
	if err != nil {
		return nil, err
	}
	s, err := t.snapshotAt(state, head, state.SchemaID)
	if err == nil {
		t.recent.Store(s)
	}
	return s, err
}

// existing is latest for a table that has to be there.
func (t *Table) existing(ctx context.Context) (*snapshot, error) {
	latest, err := t.latest(ctx)
	if err == nil && latest == nil {
		err = fmt.Errorf("there is no table at %s", t.name)
	}
	return latest, err
}

// At implements format.Table. It also takes a snapshot's id, which is the only
// way to a snapshot of format version 1, where every sequence number is 0.
func (t *Table) At(ctx context.Context, version int64) (format.Snapshot, error) {
	latest, err := t.existing(ctx)
	if err != nil {
		return nil, err
	}
	if latest.head == nil && version == latest.Ref().Version {
		return latest, nil
	}
	found, err := findSnapshot(latest.state, version)
	if err != nil {
		var archiveErr error
		if found, archiveErr = latest.thinnedVersion(ctx, version); found != nil || archiveErr != nil {
			err = archiveErr
		}
	}
	if err != nil {
		return nil, err
	}
	return orNone(t.earlier(latest, found))
}

// AsOf implements format.Table. It goes by the snapshot log, since after a rollback
// the current snapshot's ancestors do not show what was current.
func (t *Table) AsOf(ctx context.Context, moment time.Time) (format.Snapshot, error) {
	latest, err := t.existing(ctx)
	if err != nil {
		return nil, err
	}
	id, err := latest.headAt(moment)
	if err != nil {
		return nil, latest.state.damaged(err)
	}
	found, err := latest.state.Snapshot(id)
	if err != nil {
		return nil, latest.state.damaged(err)
	}
	if found == nil {
		found, err = latest.thinnedAsOf(ctx, moment)
	}
	if found == nil {
		return nil, cmp.Or(err, format.ErrHistoryGone)
	}
	return orNone(t.earlier(latest, found))
}

// orNone keeps a nil pointer out of the interface.
func orNone(s *snapshot, err error) (format.Snapshot, error) {
	if err != nil {
		return nil, err
	}
	return s, nil
}

// headAt returns NoSnapshot if the table does not know. Only main has a log of its heads.
func (s *snapshot) headAt(moment time.Time) (metadata.SnapshotID, error) {
	if s.table.branch == "" {
		return s.state.CurrentAt(moment.UnixMilli())
	}
	for found, err := range lineage(s.state.Table, s.headID()) {
		if err != nil {
			return metadata.NoSnapshot, err
		}
		if found.Time > moment.UnixMilli() {
			continue
		}
		if s.inGap(found.Sequence + 1) {
			break // a thinned one may be later
		}
		return found.ID, nil
	}
	return metadata.NoSnapshot, nil
}

// earlier returns the table at a snapshot, with the columns that it had then.
func (t *Table) earlier(latest *snapshot, found *metadata.Snapshot) (*snapshot, error) {
	schemaID := latest.state.SchemaID
	if found.SchemaID != nil && latest.state.Schema(*found.SchemaID) != nil {
		schemaID = *found.SchemaID
	}
	if !latest.state.HasSnapshot(found.ID) {
		latest = latest.in(latest.state.With(found))
	}
	s, err := t.snapshotAt(latest.state, found.ID, schemaID)
	if err != nil {
		return nil, err
	}
	s.readOnly = errors.New("only the latest version of a table can be written to")
	return s, nil
}

func findSnapshot(state *State, version int64) (*metadata.Snapshot, error) {
	all, err := state.Snapshots()
	if err != nil {
		return nil, state.damaged(err)
	}
	matches := slices.DeleteFunc(all, func(s *metadata.Snapshot) bool { return s.Sequence != version })
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case state.HasSnapshot(metadata.SnapshotID(version)):
		return state.Snapshot(metadata.SnapshotID(version))
	case len(matches) > 1:
		return nil, fmt.Errorf("%d snapshots have the sequence number %d; name one by its snapshot id", len(matches), version)
	case version > 0 && version <= state.LastSequence:
		return nil, fmt.Errorf("version %d: %w", version, format.ErrHistoryGone)
	}
	return nil, fmt.Errorf("the table has no version or snapshot %d; its latest version is %d", version, state.LastSequence)
}

// Confirm implements format.Table.
func (t *Table) Confirm(ctx context.Context, commit format.Ref) error {
	latest, err := t.including(ctx, commit)
	if err != nil {
		return err
	}
	return t.pointer.Confirm(ctx, latest.state)
}

// Tidy implements format.Table. Iceberg has no checkpoints, but thins a stream's snapshots.
func (t *Table) Tidy(ctx context.Context, commit format.Ref, _ bool) (format.Upkeep, error) {
	latest, err := t.including(ctx, commit)
	if err == nil {
		err = latest.Writable()
	}
	if err != nil {
		return format.Upkeep{}, err
	}
	if err := t.pointer.Tidy(ctx, latest.state, latest.state.Trims()); err != nil {
		return format.Upkeep{}, err
	}
	return format.Upkeep{}, latest.thin(ctx, commit)
}

// including returns a state of the table that has a commit in it.
func (t *Table) including(ctx context.Context, commit format.Ref) (*snapshot, error) {
	if recent := t.recent.Load(); recent != nil && recent.state.HasSnapshot(metadata.SnapshotID(commit.SnapshotID)) {
		return recent, nil
	}
	return t.existing(ctx)
}
