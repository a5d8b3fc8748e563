package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// tidyPatience bounds how long a writer spends on a backlog of old log files.
const tidyPatience = 5 * time.Second

// Tidy implements format.Table.
func (t *Table) Tidy(ctx context.Context, commit format.Ref, force bool) (format.Upkeep, error) {
	var upkeep format.Upkeep
	// The base of the commit is as good a guide to the interval, and costs no request.
	s := t.newest.Load()
	if s != nil && s.exists() && s.version >= commit.Version-1 && !force && !s.checkpointDue(commit.Version) {
		return upkeep, nil
	}
	s, err := t.latest(ctx)
	if err != nil || !s.exists() {
		return upkeep, err
	}
	// An erasure writes its own, without the tombstones that would give its values away.
	erases := func(e *entry) bool { return e.version == commit.Version && e.erases() }
	upkeep.CheckpointDue = s.checkpointDue(commit.Version) && !slices.ContainsFunc(s.tail, erases)
	if !upkeep.CheckpointDue && !force {
		return upkeep, nil
	}
	if err := s.protocol.writable(); err != nil {
		return upkeep, err
	}
	// Where others have committed since, the newest version makes the better checkpoint.
	if !s.checkpoint.after(commit.Version - 1) {
		// A checkpoint must not be ahead of the log's own commits.
		if err := t.publishRatified(ctx); err != nil {
			return upkeep, err
		}
		if err := s.writeCheckpoint(ctx, nil); err != nil {
			return upkeep, fmt.Errorf("checkpoint of version %d: %w", s.version, err)
		}
		upkeep.CheckpointWritten = true
		t.noteCheckpoint(ctx, s)
	}
	expired, err := s.expiredLog(ctx, time.Now())
	if err != nil || len(expired) == 0 {
		return upkeep, err
	}
	if err := s.removeFromLog(ctx, expired, tidyPatience); err != nil || !s.protocol.supports(v2Checkpoint) {
		return upkeep, err
	}
	return upkeep, t.removeUnusedSidecars(ctx)
}

func (s *snapshot) checkpointDue(version int64) bool {
	interval := int64(defaultCheckpointInterval)
	if s.streaming() && s.checkpoint != nil && s.checkpoint.parts[0].Size > largeCheckpoint {
		interval = streamCheckpointInterval
	}
	interval = max(s.shape.properties.number(propCheckpointInterval, interval), 1)
	return version > 0 && version%interval == 0
}

// expiredLog returns the files of the log that no version needs which is within
// the log's retention, or was current at the cutoff: those before the last
// checkpoint that is older than both.
func (s *snapshot) expiredLog(ctx context.Context, cutoff time.Time) ([]logFile, error) {
	configuration := s.shape.properties
	if m := s.table.managed(); configuration.off(propLogCleanup) || m != nil && !m.Permits.LogCleanup {
		return nil, nil
	}
	if retained := time.Now().Add(-configuration.retention(propLogRetention, defaultLogRetention)); retained.Before(cutoff) {
		cutoff = retained
	}
	var old []logFile
	lastOld := int64(-1)
	for f, err := range s.table.logFiles(ctx, 0) {
		if err != nil {
			return nil, err
		}
		if f.version > s.version || f.kind == commitFile && f.Modified.After(cutoff) {
			break
		}
		old = append(old, f)
		if f.kind == commitFile {
			lastOld = f.version
		}
	}
	boundary := s.table.listingOf(old).checkpointFor(lastOld)
	if boundary == nil || boundary.version < s.protectedBefore() {
		return nil, nil
	}
	old = slices.DeleteFunc(old, func(f logFile) bool {
		return f.version > boundary.version || f.version == boundary.version && f.kind != compactedFile
	})
	if len(old) == 0 {
		return nil, nil
	}
	// The checkpoint is about to be the only copy of what these files say.
	err := boundary.streamed(ctx, func(fileState) error { return nil })
	if s.table.overtaken(ctx, boundary.parts, err) {
		return nil, nil
	}
	return old, err
}

// protectedBefore returns the version before which the log goes whole or not at all.
func (s *snapshot) protectedBefore() int64 {
	if !s.protocol.supports(checkpointProtection) {
		return 0
	}
	return s.shape.properties.number(propProtectedBefore, 0)
}

// removeFromLog removes files oldest first, on which Commit depends. A version's
// checkpoint goes before its commit, unless it is protected: then it goes last.
// What is left when patience runs out waits for the next time.
func (s *snapshot) removeFromLog(ctx context.Context, files []logFile, patience time.Duration) error {
	protectedBefore, start := s.protectedBefore(), time.Now()
	stage := func(f logFile) int {
		if f.kind == checkpointFile && f.version < protectedBefore {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(files, func(a, b logFile) int { return cmp.Compare(stage(a), stage(b)) })
	for _, f := range files {
		if time.Since(start) > patience && files[0].version >= protectedBefore {
			break
		}
		if err := s.table.store.Delete(ctx, f.Location); err != nil {
			return err
		}
	}
	return nil
}

// sidecarsOf returns the locations of the sidecars that some checkpoints name. One that
// has been removed since it was listed needs none.
func sidecarsOf(ctx context.Context, checkpoints []*checkpoint) (map[string]bool, error) {
	each, err := parallel.Map(ctx, fetchers, checkpoints, func(ctx context.Context, c *checkpoint) ([]logFile, error) {
		files, err := c.sidecars(ctx)
		if errors.Is(err, errMissing) {
			return nil, nil
		}
		return files, err
	})
	return lists.Set(slices.Concat(each...), func(f logFile) string { return f.Location }), err
}

// removeUnusedSidecars spares the young ones, whose checkpoint may be on its way.
func (t *Table) removeUnusedSidecars(ctx context.Context) error {
	var old []string
	for f, err := range t.store.List(ctx, t.inLog(sidecarFolder), store.ListOptions{}) {
		if err != nil {
			return err
		}
		if time.Since(f.Modified) > 2*day && isSidecarName(store.Base(f.Location)) {
			old = append(old, f.Location)
		}
	}
	if len(old) == 0 {
		return nil
	}
	log, err := t.list(ctx, 0)
	if err != nil {
		return err
	}
	used, err := sidecarsOf(ctx, log.checkpoints)
	if err != nil {
		return err
	}
	old = slices.DeleteFunc(old, func(location string) bool { return used[location] })
	return parallel.Each(ctx, fetchers, old, t.store.Delete)
}
