package iceberg

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"strconv"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// Each commit writes every snapshot again, so a stream's would make its flushes slower
// and slower. They are thinned: moved from the metadata to an archive, with their files
// left as they are.
//
// A run is a line of a stream's flushes, and compactions among them, whose sequence
// numbers follow each other. Its first and last snapshots are never thinned, so the
// numbers alone show what lies on either side of a gap.
const (
	// summaryRun holds the sequence number at which a snapshot's run began.
	summaryRun = "lakeweir.run"
	// The latest keptFlushes all stay, and before them the last of each hour.
	keptFlushes = 360
	thinEvery   = 64
	// runsFolder keeps the many manifests of runs out of the metadata folder, which each commit lists.
	runsFolder = "flushes"
	// thinTag exists while there are gaps. In a table with no reference but main, Iceberg's
	// Java library before 1.10 takes a snapshot beyond a gap for one that was rolled
	// back, and deletes the data files that it added when it expires it.
	thinTag = "lakeweir.thinned"
)

// runOf returns 0 for a snapshot that is in no run.
func runOf(s *metadata.Snapshot) int64 {
	if s == nil {
		return 0
	}
	run, _ := s.Count(summaryRun)
	return run
}

// run returns that of the new snapshot.
func (a *attempt) run() int64 {
	continues := runOf(a.parent) > 0 && a.parent.Sequence+1 == a.snapshot.Sequence
	switch {
	case a.table.branch != "":
		return 0
	case continues && (a.change.Fleeting || a.change.Operation == format.Compact):
		return runOf(a.parent)
	case a.change.Fleeting:
		return a.snapshot.Sequence
	default:
		return 0
	}
}

// markRun leaves out a snapshot that does not know every position, for which a gap would lose some.
func (a *attempt) markRun() {
	if summary := a.snapshot.Summary; a.run() > 0 && summary[summaryCarried] != "" {
		summary[summaryRun] = strconv.FormatInt(a.run(), 10)
	}
}

// folder returns where the new manifests go. A commit through a catalog lists nothing, and
// some catalogs' buckets take no subfolder there.
func (a *attempt) folder() string {
	if a.run() > 0 && a.table.folder != "" {
		return store.Join(a.next.Folder(), runsFolder)
	}
	return cmp.Or(a.manifestFolder, a.next.Folder())
}

// lineage yields a snapshot and those before it that the table has, across gaps and restores.
func lineage(table *metadata.Table, id metadata.SnapshotID) iter.Seq2[*metadata.Snapshot, error] {
	return func(yield func(*metadata.Snapshot, error) bool) {
		for seen := map[metadata.SnapshotID]bool{}; table.HasSnapshot(id) && !seen[id]; {
			seen[id] = true
			s, err := table.Snapshot(id)
			if !yield(s, err) || err != nil {
				return
			}
			id = predecessor(s)
			if table.HasSnapshot(id) || runOf(s) == 0 {
				continue
			}
			if before, _ := around(table, s.Sequence-1, s.Sequence); runOf(before) == runOf(s) {
				id = before.ID
			}
		}
	}
}

// around returns the table's last snapshot up to one sequence number, and its first from another.
func around(table *metadata.Table, upTo, from int64) (before, after *metadata.Snapshot) {
	all, _ := table.Snapshots() // whoever reads a damaged one is told
	for _, s := range all {
		if s.Sequence <= upTo && (before == nil || s.Sequence > before.Sequence) {
			before = s
		}
		if s.Sequence >= from && (after == nil || s.Sequence < after.Sequence) {
			after = s
		}
	}
	return before, after
}

// thin does nothing unless it is due.
func (s *snapshot) thin(ctx context.Context, commit format.Ref) error {
	settings := properties(s.state.Properties)
	isDue := commit.Version%thinEvery == 0 && runOf(s.head) > 0 && s.table.branch == ""
	if !isDue || settings.disables(format.ThinProperty) || settings.disables("gc.enabled") {
		return nil
	}
	chosen, err := planThinning(s.state.Table)
	if err != nil || len(chosen) == 0 {
		return err
	}
	if err := s.archive(ctx, chosen); err != nil {
		return err
	}
	update := &metadata.Update{SetRefs: map[string]metadata.Ref{thinTag: {Snapshot: s.head.ID, Type: metadata.Tag}}}
	for _, thinned := range chosen {
		update.RemoveSnapshots = append(update.RemoveSnapshots, thinned.ID)
	}
	if _, err := s.table.publishExpiry(ctx, s, update); !errors.Is(err, format.ErrLostRace) {
		return err
	}
	return nil // someone has set a tag, say, and the next plan will know of it
}

// planThinning returns the snapshots of the main branch that can go, latest first.
func planThinning(table *metadata.Table) (chosen []*metadata.Snapshot, err error) {
	pinned, err := pinnedSnapshots(table)
	if err != nil {
		return nil, err
	}
	least := max(keptFlushes, table.Refs[metadata.MainBranch].MinSnapshots,
		properties(table.Properties).number("history.expire.min-snapshots-to-keep", 1))
	var flushes, hour, laterRun int64
	for s, err := range lineage(table, table.Current) {
		if err != nil {
			return nil, err
		}
		run, needed := runOf(s), flushes < least || pinned[s.ID]
		if run > 0 && s.Summary[summaryKind] != kindReplace {
			needed = needed || s.Time/time.Hour.Milliseconds() != hour
			flushes, hour = flushes+1, s.Time/time.Hour.Milliseconds()
		}
		if !needed && run > 0 && run == laterRun && run < s.Sequence {
			chosen = append(chosen, s)
		}
		laterRun = run
	}
	return chosen, nil
}

// pinnedSnapshots returns those that a reference names, or that another line starts from.
func pinnedSnapshots(table *metadata.Table) (map[metadata.SnapshotID]bool, error) {
	pinned := map[metadata.SnapshotID]bool{}
	for name, ref := range table.Refs {
		if name != thinTag {
			pinned[ref.Snapshot] = true
		}
	}
	all, err := table.Snapshots()
	for _, s := range all {
		if run := runOf(s); run == 0 || run == s.Sequence {
			pinned[s.ParentID()], pinned[predecessor(s)] = true, true
		}
	}
	return pinned, err
}
