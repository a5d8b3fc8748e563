package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/manifest"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

func (s *snapshot) History(context.Context) (commits []format.Commit, err error) {
	for ancestor, err := range lineage(s.state.Table, s.headID()) {
		if err != nil {
			return nil, s.state.damaged(err)
		}
		commits = append(commits, commitOf(s.state.UUID, ancestor))
	}
	slices.Reverse(commits)
	return commits, nil
}

// commitsAfter returns the known commits after a snapshot, thinned or not and oldest
// first, and whether they reach back to it.
func (s *snapshot) commitsAfter(ctx context.Context, base metadata.SnapshotID) (commits []format.Commit, reached bool, err error) {
	reached = s.headID() == base
	seen := map[metadata.SnapshotID]bool{}
	for next := s.head; next != nil && !reached && !seen[next.ID]; {
		commits, reached, seen[next.ID] = append(commits, commitOf(s.state.UUID, next)), predecessor(next) == base, true
		if reached {
			break
		}
		if next, err = s.snapshotOf(ctx, predecessor(next), next.Sequence-1); err != nil {
			return nil, false, err
		}
	}
	slices.Reverse(commits)
	return commits, reached, nil
}

func (s *snapshot) Since(ctx context.Context, base format.Ref) ([]format.Commit, error) {
	if base.TableID != "" && base.TableID != s.state.UUID {
		return nil, fmt.Errorf("the table has been replaced by another: %w", format.ErrHistoryGone)
	}
	id := cmp.Or(metadata.SnapshotID(base.SnapshotID), metadata.NoSnapshot)
	commits, reached, err := s.commitsAfter(ctx, id)
	if err != nil {
		return nil, err
	}
	// Some writers erase the link to an expired parent, so that a snapshot looks like the first.
	if !reached || id == metadata.NoSnapshot && len(commits) > 0 && commits[0].Version > max(base.Version, 0)+1 {
		return nil, fmt.Errorf("version %d has expired or been rolled back: %w", max(base.Version, 0), format.ErrHistoryGone)
	}
	return commits, nil
}

func (s *snapshot) Recall(id string) (format.Commit, bool) {
	if found := s.state.SnapshotWith(summaryID, id); found != nil {
		return commitOf(s.state.UUID, found), true
	}
	return format.Commit{}, false
}

func (s *snapshot) Touched(ctx context.Context, commit format.Ref) ([]format.DataFile, error) {
	of, err := s.snapshotOf(ctx, metadata.SnapshotID(commit.SnapshotID), commit.Version)
	if err != nil {
		return nil, err
	}
	if of == nil {
		return nil, fmt.Errorf("version %d: %w", commit.Version, format.ErrHistoryGone)
	}
	list, err := s.readList(ctx, of)
	if err != nil {
		return nil, err
	}
	changed, err := s.changedEntries(ctx, of, list)
	if err != nil {
		return nil, err
	}
	var touched []*manifest.Entry
	var shared []manifest.Entry
	for i := range changed {
		switch e := &changed[i]; {
		case e.Content == manifest.Data:
			touched = append(touched, e)
		case !e.Live() && of.Summary[summaryReplaced] == "":
		case e.Target() != "":
			touched = append(touched, &manifest.Entry{SpecID: e.SpecID, Partition: e.Partition, Description: manifest.Description{Path: e.Target()}})
		default:
			shared = append(shared, *e)
		}
	}
	reached, err := s.reachedBy(ctx, shared, list)
	if err != nil {
		return nil, err
	}
	var files []format.DataFile
	seen := map[string]bool{}
	for _, e := range slices.Concat(touched, reached) {
		if !seen[e.Path] {
			seen[e.Path], files = true, append(files, s.dataFile(e))
		}
	}
	return files, nil
}

// changedEntries returns the files that a snapshot added, and those that it
// removed with the status Deleted.
func (s *snapshot) changedEntries(ctx context.Context, of *metadata.Snapshot, list []manifest.File) ([]manifest.Entry, error) {
	parent, err := s.state.Snapshot(predecessor(of))
	if err != nil {
		return nil, s.state.damaged(err)
	}
	if _, restores := of.Count(summaryReplaced); restores && parent == nil {
		return nil, fmt.Errorf("the snapshot that %d replaced: %w", of.ID, format.ErrHistoryGone)
	} else if restores {
		return s.compareWith(ctx, parent, list)
	}
	// Not every writer leaves an entry for a removed file, or gets its snapshot's id right.
	if of.Summary[summaryID] == "" && (parent != nil || of.Parent == nil) {
		return s.compareWith(ctx, parent, list)
	}
	written := slices.DeleteFunc(slices.Clone(list), func(f manifest.File) bool {
		return f.Snapshot != int64(of.ID) || f.AddedFiles+f.DeletedFiles == 0
	})
	all, err := s.allEntries(ctx, written, false)
	changed := slices.DeleteFunc(slices.Concat(all...), func(e manifest.Entry) bool {
		return e.Status == manifest.Existing || e.Snapshot != int64(of.ID)
	})
	if err == nil && of.Summary[summaryID] == "" && !isComplete(of, changed) {
		err = fmt.Errorf("the parent of snapshot %d, which would show what it changed: %w", of.ID, format.ErrHistoryGone)
	}
	return changed, err
}

// isComplete reports whether entries account for all that a summary counts.
func isComplete(of *metadata.Snapshot, changed []manifest.Entry) bool {
	t := newTally()
	for i := range changed {
		t.note(&changed[i])
	}
	return !slices.ContainsFunc([]string{addedDataFiles, deletedDataFiles, addedDeleteFiles}, func(key string) bool {
		recorded, _ := of.Count(key)
		return t.counts[key] < recorded
	})
}

// compareWith returns the files that are live in only one of a list and its parent, which may be nil.
func (s *snapshot) compareWith(ctx context.Context, parent *metadata.Snapshot, list []manifest.File) ([]manifest.Entry, error) {
	var before []manifest.File
	if parent != nil {
		var err error
		if before, err = s.readList(ctx, parent); err != nil {
			return nil, err
		}
	}
	had, err := s.liveEntries(ctx, notIn(before, list))
	if err != nil {
		return nil, err
	}
	has, err := s.liveEntries(ctx, notIn(list, before))
	balance := map[fileIdentity]int{}
	for i := range had {
		had[i].Status = manifest.Deleted
		balance[identityOf(&had[i])]--
	}
	for i := range has {
		balance[identityOf(&has[i])]++
	}
	return slices.DeleteFunc(append(had, has...), func(e manifest.Entry) bool { return balance[identityOf(&e)] == 0 }), err
}

func notIn(list, other []manifest.File) []manifest.File {
	listed := lists.Set(other, func(f manifest.File) string { return f.Path })
	return slices.DeleteFunc(slices.Clone(list), func(f manifest.File) bool { return listed[f.Path] })
}

func (s *snapshot) liveEntries(ctx context.Context, list []manifest.File) ([]manifest.Entry, error) {
	all, err := s.allEntries(ctx, list, false)
	return slices.DeleteFunc(slices.Concat(all...), func(e manifest.Entry) bool { return !e.Live() }), err
}

// reachedBy returns the data files of a list to which some of the deletes apply.
func (s *snapshot) reachedBy(ctx context.Context, deletes []manifest.Entry, list []manifest.File) ([]*manifest.Entry, error) {
	if len(deletes) == 0 {
		return nil, nil
	}
	live, err := s.liveEntries(ctx, list)
	index := indexDeletes(s.layout, deletes)
	var reached []*manifest.Entry
	for i := range live {
		if live[i].Content == manifest.Data && len(index.applying(&live[i])) > 0 {
			reached = append(reached, &live[i])
		}
	}
	return reached, err
}
