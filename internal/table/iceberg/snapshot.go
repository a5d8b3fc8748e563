package iceberg

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/manifest"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// snapshot implements format.Snapshot for a table that exists.
type snapshot struct {
	table *Table
	state *State
	// head is nil in a table that has had no commit with a snapshot.
	head     *metadata.Snapshot
	paths    paths
	layout   *format.Layout
	readOnly error
	traced   atomic.Pointer[positions]
}

func (t *Table) snapshotAt(state *State, id metadata.SnapshotID, schemaID int) (*snapshot, error) {
	s := &snapshot{table: t, state: state}
	var err error
	if s.head, err = state.Snapshot(id); err != nil {
		return nil, state.damaged(err)
	}
	if s.paths, err = newPaths(state.Location, t.folder); err != nil {
		return nil, err
	}
	if s.layout, err = layoutOf(state.Table, schemaID, s.paths); err != nil {
		return nil, state.damaged(err)
	}
	return s, nil
}

// in returns the snapshot as it is in metadata that has more snapshots, or fewer.
func (s *snapshot) in(table *metadata.Table) *snapshot {
	state := *s.state
	state.Table = table
	return &snapshot{table: s.table, state: &state, head: s.head, paths: s.paths, layout: s.layout}
}

func (s *snapshot) Layout() *format.Layout { return s.layout }

func (s *snapshot) Ref() format.Ref {
	if s.head == nil {
		return format.Ref{TableID: s.state.UUID, Version: s.state.LastSequence}
	}
	return refOf(s.state.UUID, s.head)
}

func refOf(tableID string, head *metadata.Snapshot) format.Ref {
	return format.Ref{TableID: tableID, Version: head.Sequence, SnapshotID: int64(head.ID)}
}

func (s *snapshot) headID() metadata.SnapshotID {
	if s.head == nil {
		return metadata.NoSnapshot
	}
	return s.head.ID
}

func (s *snapshot) Writable() error {
	switch {
	case s.readOnly != nil:
		return s.readOnly
	case IsDerived(s):
		return s.derivedErr()
	case s.paths.moved():
		return s.errMoved()
	case s.state.readOnly != nil:
		return s.state.readOnly
	}
	return manifest.Writable(s.layout.Spec)
}

func (s *snapshot) Propose(definition format.Definition) (*format.Layout, error) {
	update, err := define(s.state.Table, s.layout, definition)
	if err != nil {
		return nil, err
	}
	_, layout, err := preview(s.state.Table, update, s.paths)
	return layout, err
}

// preview returns the table as an update would leave it.
func preview(base *metadata.Table, update *metadata.Update, p paths) (*metadata.Table, *format.Layout, error) {
	next, err := update.Apply(base, "")
	if err != nil {
		return nil, nil, err
	}
	layout, err := layoutOf(next, next.SchemaID, p)
	return next, layout, err
}

// vacancy implements format.Snapshot where there is no table yet.
type vacancy struct {
	table *Table
	// ctx is for Propose, which may have to ask a catalog where the table would go.
	ctx context.Context
}

func (v *vacancy) Propose(definition format.Definition) (*format.Layout, error) {
	update, p, err := v.table.draft(v.ctx, definition)
	if err != nil {
		return nil, err
	}
	_, layout, err := preview(nil, update, p)
	return layout, err
}

func (v *vacancy) Revert(context.Context, format.Ref) (*format.Layout, error) {
	return nil, format.ErrHistoryGone
}

func (v *vacancy) Ref() format.Ref                                                { return format.NoTable }
func (v *vacancy) Layout() *format.Layout                                         { return nil }
func (v *vacancy) Writable() error                                                { return nil }
func (v *vacancy) Apps() []string                                                 { return nil }
func (v *vacancy) History(context.Context) ([]format.Commit, error)               { return nil, nil }
func (v *vacancy) Touched(context.Context, format.Ref) ([]format.DataFile, error) { return nil, nil }
func (v *vacancy) Recall(string) (format.Commit, bool)                            { return format.Commit{}, false }
func (v *vacancy) Check(context.Context) ([]string, error)                        { return nil, nil }

func (v *vacancy) Position(_ context.Context, app string) (format.Position, error) {
	return format.NoPosition(app), nil
}

func (v *vacancy) Files(context.Context, format.FileQuery) ([]format.LiveFile, error) {
	return nil, nil
}

func (v *vacancy) Since(_ context.Context, base format.Ref) ([]format.Commit, error) {
	if base != format.NoTable {
		return nil, fmt.Errorf("the table has been removed: %w", format.ErrHistoryGone)
	}
	return nil, nil
}

func (s *snapshot) errMoved() error {
	return fmt.Errorf("writing to a copied or moved Iceberg table is %w: it is at %s, but its metadata names its files under %s; "+
		"move it back, or make it writable here with `lakeweir relocate %[2]s`", format.ErrUnsupported, s.paths.folder, s.paths.recorded)
}
