package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// millis returns when a commit was made. What it says of itself comes before the
// time of its file, which a copy of the table changes.
func (e *entry) millis() int64 {
	return cmp.Or(e.info.InCommitTimestamp, e.info.Timestamp, e.Modified.UnixMilli())
}

// History implements format.Snapshot.
func (s *snapshot) History(ctx context.Context) ([]format.Commit, error) {
	if !s.exists() {
		return nil, nil
	}
	if s.tag != nil {
		return []format.Commit{{Ref: s.Ref(), Time: s.tag.Time, DataChange: true, First: s.version == 0}}, nil
	}
	log, err := s.table.list(ctx, 0)
	if err != nil {
		return nil, err
	}
	commits, err := s.describeAll(ctx, log.runTo(s.version))
	for i := 0; err == nil && i < len(commits); i++ {
		if commits[i].Operation == format.Restore {
			commits[i].Restores, err = s.restoredBy(ctx, commits[i].Version)
		}
	}
	if s.table.overtaken(ctx, log.files, err) {
		return s.History(ctx)
	}
	return commits, err
}

// AsOf implements format.Table.
func (t *Table) AsOf(ctx context.Context, moment time.Time) (format.Snapshot, error) {
	latest, err := t.latest(ctx)
	if err != nil {
		return nil, err
	}
	history, err := latest.History(ctx)
	if err != nil {
		return nil, err
	}
	for _, commit := range slices.Backward(history) {
		if !commit.Time.After(moment) {
			return t.At(ctx, commit.Version)
		}
	}
	return nil, format.ErrHistoryGone
}

// runTo returns the unbroken run of commits that ends at a version.
func (l *listing) runTo(version int64) []logFile {
	var files []logFile
	for f, ok := l.commits[version]; ok; f, ok = l.commits[f.version-1] {
		files = append(files, f)
	}
	slices.Reverse(files)
	return files
}

// Recall implements format.Snapshot. A restore is one more commit, and takes none back.
func (s *snapshot) Recall(string) (format.Commit, bool) { return format.Commit{}, false }

// Since implements format.Snapshot.
func (s *snapshot) Since(ctx context.Context, base format.Ref) ([]format.Commit, error) {
	if base.Version > s.version || base.TableID != "" && base.TableID != s.Ref().TableID {
		return nil, fmt.Errorf("the table at %s was made anew: %w", s.table.location, format.ErrHistoryGone)
	}
	var files []logFile
	for _, e := range s.tail {
		if e.kind == commitFile && e.version > base.Version {
			files = append(files, e.logFile)
		}
	}
	var err error
	if int64(len(files)) < s.version-base.Version {
		files, err = s.listSince(ctx, base.Version)
	}
	var commits []format.Commit
	if err == nil {
		commits, err = s.describeAll(ctx, files)
	}
	if errors.Is(err, errMissing) {
		return nil, fmt.Errorf("version %d: %w: %w", base.Version, format.ErrHistoryGone, err)
	}
	return commits, err
}

func (s *snapshot) listSince(ctx context.Context, base int64) ([]logFile, error) {
	log, err := s.table.list(ctx, max(base, 0))
	if err != nil {
		return nil, err
	}
	// A commit with nothing before it, and no checkpoint beside it, was made by a
	// stale writer after clean-up had removed the real one.
	if base >= 0 && log.anchorOf(base).Location == "" && !log.hasCheckpointAt(base+1) {
		return nil, fmt.Errorf("%s %w", s.table.commitPath(base), errMissing)
	}
	clear(log.compacted)
	return s.table.cover(ctx, log, base+1, s.version)
}

// describeAll describes a run of commits. As in Spark, each is taken to be later
// than the one before, so that a time leads to one version.
func (s *snapshot) describeAll(ctx context.Context, files []logFile) ([]format.Commit, error) {
	commits := make([]format.Commit, len(files))
	err := parallel.Times(ctx, fetchers, len(files), func(ctx context.Context, i int) error {
		e, err := s.entryOf(ctx, files[i])
		if err == nil {
			commits[i], err = e.describe(s.metadata.ID)
			commits[i].Tokens, commits[i].First = e.tokens(), e.version == 0
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for i := 1; i < len(commits); i++ {
		if previous := commits[i-1].Time; !commits[i].Time.After(previous) {
			commits[i].Time = previous.Add(time.Millisecond)
		}
	}
	return commits, nil
}

func (e *entry) describe(tableID string) (format.Commit, error) {
	ref := format.Ref{TableID: tableID, Version: e.version}
	if e.info.Own != nil {
		return e.info.describe(ref), nil
	}
	commit := format.Commit{
		Ref: ref, Time: time.UnixMilli(e.millis()).UTC(),
		Operation: format.Operation(strings.ToLower(e.info.Operation)), Engine: e.info.EngineInfo, Label: e.info.UserMetadata,
		Note: format.Note{Message: e.info.UserMetadata},
	}
	actions, err := e.files()
	if err != nil {
		return commit, err
	}
	newRows, removesRows := countFiles(&commit, actions)
	if !commit.DataChange {
		return commit, nil
	}
	updated, _ := e.info.metric("numUpdatedRows", "numTargetRowsUpdated", "num_updated_rows", "num_target_rows_updated")
	deleted, _ := e.info.metric("numDeletedRows", "numTargetRowsDeleted", "num_deleted_rows", "num_target_rows_deleted")
	added, counted := e.info.metric("numTargetRowsInserted", "num_target_rows_inserted")
	if !counted {
		added, counted = e.info.metric("numOutputRows", "num_added_rows")
	}
	if !counted && !removesRows {
		added = newRows
	}
	commit.RowsAdded, commit.RowsDeleted = added+updated, deleted+updated
	return commit, nil
}

// countFiles fills in what another writer's file actions show. A file that only
// gets a new deletion vector counts as neither added nor removed.
func countFiles(commit *format.Commit, actions []action) (newRows int64, removesRows bool) {
	removed := map[string]bool{}
	for _, a := range actions {
		if a.Remove != nil {
			removed[a.Remove.Path] = true
			removesRows = removesRows || a.Remove.DataChange
		}
	}
	commit.DataChange = removesRows
	for _, a := range actions {
		if a.Add == nil {
			continue
		}
		commit.DataChange = commit.DataChange || a.Add.DataChange
		if removed[a.Add.Path] {
			delete(removed, a.Add.Path)
			continue
		}
		commit.FilesAdded++
		commit.BytesAdded += a.Add.Size
		newRows += max(numRecords(a.Add.Stats), 0)
	}
	commit.FilesRemoved = int64(len(removed))
	return newRows, removesRows
}
