package iceberg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// OnBranch implements format.Table.
func (t *Table) OnBranch(name string) (format.Table, error) {
	trunk := t.main()
	if name == metadata.MainBranch {
		return trunk, nil
	}
	view, _ := trunk.branches.LoadOrStore(name, &Table{pointer: t.pointer, name: t.name, folder: t.folder, trunk: trunk, branch: name})
	return view.(*Table), nil
}

func (t *Table) main() *Table {
	if t.trunk != nil {
		return t.trunk
	}
	return t
}

// headIn returns the latest snapshot of the table's branch.
func (t *Table) headIn(state *State) (metadata.SnapshotID, error) {
	switch ref, found := state.Refs[t.branch]; {
	case t.branch == "":
		return state.Current, nil
	case !found || !state.HasSnapshot(ref.Snapshot):
		return 0, fmt.Errorf("%w: %s has no branch %q; make it with `lakeweir branch`", format.ErrNoRef, t.name, t.branch)
	case ref.Type != metadata.Branch:
		return 0, fmt.Errorf("%w: %q is a tag, which names one version for good; make a branch there with `lakeweir branch`", format.ErrNoRef, t.branch)
	default:
		return ref.Snapshot, nil
	}
}

// Refs implements format.Table.
func (t *Table) Refs(ctx context.Context) (refs []format.NamedRef, err error) {
	latest, err := t.main().existing(ctx)
	if err != nil {
		return nil, err
	}
	state := latest.state
	for _, name := range slices.Sorted(maps.Keys(state.Refs)) {
		head, err := state.Snapshot(state.Refs[name].Snapshot)
		if err != nil {
			return nil, state.damaged(err)
		}
		if head != nil && name != metadata.MainBranch && name != thinTag {
			refs = append(refs, format.NamedRef{
				Name: name, Kind: format.RefKind(state.Refs[name].Type), Ref: refOf(state.UUID, head), Time: time.UnixMilli(head.Time).UTC(),
			})
		}
	}
	return refs, nil
}

// SetRef implements format.Table.
func (t *Table) SetRef(ctx context.Context, ref format.NamedRef) error {
	base, err := t.main().writable(ctx)
	if err != nil {
		return err
	}
	named, err := base.find(ctx, ref.Ref)
	if err != nil {
		return err
	}
	if taken, found := base.state.Refs[ref.Name]; found {
		at, err := base.state.Snapshot(taken.Snapshot)
		if err != nil || at != nil && taken.Type == string(ref.Kind) && (at.ID == named.ID || isCopyOf(at, named)) {
			return errors.Join(err, t.pointer.Confirm(ctx, base.state))
		}
		return fmt.Errorf("%w: %q is a %s of another version", format.ErrRefTaken, ref.Name, taken.Type)
	}
	update := &metadata.Update{Time: nowAfter(base.state.Table)}
	if !base.state.HasSnapshot(named.ID) {
		// It has been thinned. Under its own id it would cut the line that runs through the gap.
		update.Revived = revived(*named, base.state.Table, update.Time)
		update.Revived.ID = freeID(base.state.Table)
		named = update.Revived
	}
	update.SetRefs = map[string]metadata.Ref{ref.Name: {Snapshot: named.ID, Type: string(ref.Kind)}}
	return t.main().swapRefs(ctx, base, update)
}

func isCopyOf(s, original *metadata.Snapshot) bool {
	return s.Parent == nil && s.ManifestList != "" && s.ManifestList == original.ManifestList
}

// DropRef implements format.Table.
func (t *Table) DropRef(ctx context.Context, name string, kind format.RefKind) error {
	base, err := t.main().writable(ctx)
	if err != nil {
		return err
	}
	if base.state.Refs[name].Type != string(kind) || name == metadata.MainBranch || name == thinTag {
		return format.ErrNoRef
	}
	return t.main().swapRefs(ctx, base, &metadata.Update{Time: nowAfter(base.state.Table), RemoveRefs: []string{name}})
}

func (t *Table) writable(ctx context.Context) (*snapshot, error) {
	base, err := t.existing(ctx)
	if err != nil {
		return nil, err
	}
	if err := base.Writable(); err != nil {
		return nil, err
	}
	return base, t.checkNotTakenOver(ctx)
}

func (t *Table) swapRefs(ctx context.Context, base *snapshot, update *metadata.Update) error {
	state, err := t.swap(ctx, base.state, update)
	if err != nil {
		return err
	}
	// The name stands whatever becomes of the upkeep.
	_, _ = t.remember(state)
	_ = t.pointer.Tidy(ctx, state, state.Trims())
	return nil
}

// swap knows a lost race where a REST catalog calls the update invalid: no requirement
// covers a sequence number that another branch has taken, or a snapshot that has expired.
func (t *Table) swap(ctx context.Context, base *State, update *metadata.Update) (*State, error) {
	state, err := t.pointer.Swap(ctx, base, update)
	if err == nil || base == nil || errors.Is(err, format.ErrLostRace) || errors.Is(err, format.ErrUnknownOutcome) {
		return state, err
	}
	now, loadErr := t.pointer.Load(ctx, base)
	if loadErr != nil || now == nil || now.UUID != base.UUID || update.Snapshot != nil && now.HasSnapshot(update.Snapshot.ID) {
		return nil, err
	}
	expired := slices.ContainsFunc(update.Needs, func(id metadata.SnapshotID) bool { return !now.HasSnapshot(id) })
	if expired || now.LastSequence > base.LastSequence {
		return nil, format.ErrLostRace
	}
	return nil, err
}

// find returns the snapshot of a version, thinned or not.
func (s *snapshot) find(ctx context.Context, version format.Ref) (*metadata.Snapshot, error) {
	if version.SnapshotID == 0 {
		return nil, errors.New("the table has no snapshot yet; write to it first")
	}
	found, err := s.snapshotOf(ctx, metadata.SnapshotID(version.SnapshotID), version.Version)
	if found == nil && err == nil {
		err = fmt.Errorf("version %d: %w", version.Version, format.ErrHistoryGone)
	}
	return found, err
}

// otherBranch names a branch but main, or is "".
func otherBranch(table *metadata.Table) string {
	for _, name := range slices.Sorted(maps.Keys(table.Refs)) {
		if name != metadata.MainBranch && table.Refs[name].Type == metadata.Branch {
			return name
		}
	}
	return ""
}

// checkBranches keeps one branch from changing what another reads, since all have the same columns.
func (a *attempt) checkBranches() error {
	if a.base == nil {
		return nil
	}
	u, was := a.update, a.base.layout
	if a.table.branch != "" {
		if u.Schema != nil || u.Spec != nil || u.Order != nil || u.FormatVersion != 0 || !sameRules(was, a.layout) {
			return fmt.Errorf("changing columns, partitioning, order or key on a branch is %w, since main shares them; alter the table first",
				format.ErrUnsupported)
		}
		return nil
	}
	rewritten := a.change.Define != nil && a.change.Define.Rewritten || a.change.Operation == format.Restore
	if branch := otherBranch(a.next); branch != "" && rewritten && retypes(was, a.layout) {
		return fmt.Errorf("a column's new type is %w while the table has the branch %q, whose files would be misread; "+
			"publish it if its rows are wanted, and delete it with `lakeweir branch`", format.ErrUnsupported, branch)
	}
	return nil
}

func sameRules(a, b *format.Layout) bool {
	return slices.Equal(a.Key, b.Key) && a.OrderColumn == b.OrderColumn && slices.Equal(a.Rows.Checks, b.Rows.Checks)
}

// retypes reports whether a field has another type or another id under its name.
func retypes(before, after *format.Layout) bool {
	for _, field := range after.Schema.All() {
		_, old, err := before.Schema.Resolve(after.Schema.QuotedNameOf(field.ID))
		if err == nil && old.ID != field.ID {
			return true
		}
	}
	return len(format.Evolution(before.Schema, after.Schema).Retyped) > 0
}

// moveBranch takes a published branch along to the new snapshot.
//
// Commits of the branch that were replayed are forgotten at once. Iceberg's Java library would
// take them for abandoned when they expire, and delete their files, which main now has.
func (a *attempt) moveBranch() error {
	published := a.change.Publishes
	if published == nil {
		return nil
	}
	table := a.base.state.Table
	head := table.Refs[published.Name].Snapshot
	if int64(head) != published.SnapshotID {
		return format.ErrBeaten
	}
	a.update.SetRefs = map[string]metadata.Ref{published.Name: table.Moved(published.Name, a.snapshot.ID)}
	if a.change.Takes != nil {
		return nil
	}
	others := maps.Clone(table.Refs)
	delete(others, published.Name)
	others[metadata.MainBranch] = table.Main(table.Current)
	wanted := map[metadata.SnapshotID]bool{}
	for _, ref := range others {
		for s, err := range lineage(table, ref.Snapshot) {
			if err != nil {
				return a.base.state.damaged(err)
			}
			wanted[s.ID] = true
		}
	}
	for s, err := range lineage(table, head) {
		if err != nil || wanted[s.ID] {
			return err
		}
		a.update.RemoveSnapshots = append(a.update.RemoveSnapshots, s.ID)
	}
	return nil
}
