package delta

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Expire implements format.Table. As after Spark's VACUUM, the log may go on
// listing a version whose files are released, until its own retention ends.
func (t *Table) Expire(ctx context.Context, options format.ExpireOptions) (*format.Expiry, error) {
	s, err := t.latest(ctx)
	if err != nil {
		return nil, err
	}
	if !s.exists() {
		return nil, fmt.Errorf("there is no Delta table at %s", t.location)
	}
	// An unknown feature may need files of which we know nothing.
	if err := cmp.Or(s.protocol.writable(), s.shape.layout.NoVacuum); err != nil {
		return nil, err
	}
	log, err := t.list(ctx, 0)
	if err != nil {
		return nil, err
	}
	expiry, err := s.expire(ctx, log, options)
	if t.overtaken(ctx, log.files, err) || s.outlived(ctx, err) {
		return t.Expire(ctx, options)
	}
	return expiry, err
}

func (s *snapshot) expire(ctx context.Context, log *listing, options format.ExpireOptions) (*format.Expiry, error) {
	t := s.table
	u := &usage{table: t, needed: map[string]bool{t.inLog(hintName): true}, released: map[string]bool{}, positions: map[int64]bool{}}
	if err := u.addData(ctx, s, log, options.Cutoff); err != nil {
		return nil, err
	}
	if err := u.addTags(ctx, s); err != nil {
		return nil, err
	}
	expired, err := s.expiredLog(ctx, options.Cutoff)
	if err != nil {
		return nil, err
	}
	versions, err := u.addLog(ctx, log, expired)
	if err == nil && !options.DryRun {
		err = s.removeFromLog(ctx, expired, forever)
	}
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(u.released, func(location string, _ bool) bool { return u.needed[location] })
	oldest := s.version + 1 - int64(len(log.runTo(s.version))-versions)
	leftover := func(relative string) bool { return isLeftover(relative) || t.isSpentStaging(relative, oldest) }
	return &format.Expiry{
		Versions: versions, Needed: u.needed, Released: slices.Sorted(maps.Keys(u.released)), Leftover: leftover,
	}, nil
}

// usage sorts the files that the log names into those that a kept version needs
// and those that another needed.
type usage struct {
	table            *Table
	needed, released map[string]bool
	// positions holds the ids of the position files that are needed.
	positions map[int64]bool
}

func (u *usage) mark(location string, needed bool) {
	if needed {
		u.needed[location] = true
	} else {
		u.released[location] = true
	}
}

func (u *usage) markFile(f fileState, needed bool) error {
	u.mark(f.location, needed)
	container, err := f.vector().location(u.table.location)
	if container != "" {
		u.mark(container, needed)
	}
	return err
}

// addData marks data files, deletion vectors and change files. A kept version
// needs what is live now, and what any commit since the cutoff has touched.
func (u *usage) addData(ctx context.Context, s *snapshot, log *listing, cutoff time.Time) error {
	run := log.runTo(s.version)
	commits, err := s.describeAll(ctx, run)
	if err != nil {
		return err
	}
	// The first kept version is the one that was current at the cutoff.
	firstKept := slices.IndexFunc(commits, func(c format.Commit) bool { return c.Time.After(cutoff) }) - 1
	if firstKept < -1 {
		firstKept = len(commits) - 1
	}
	for start := 0; start < len(run); start += fetchers {
		entries, err := u.table.readEntries(ctx, run[start:min(start+fetchers, len(run))])
		for i := 0; err == nil && i < len(entries); i++ {
			err = u.addCommit(ctx, entries[i], start+i-firstKept)
		}
		if err != nil {
			return err
		}
	}
	oldest := s.version - int64(len(run)-1-max(firstKept, 0))
	if err := u.addPositions(ctx, s, min(oldest, s.version)); err != nil {
		return err
	}
	// Where the commits do not reach back to the cutoff, tombstones must tell.
	return s.reconcile(ctx, (*checkpoint).streamed, func(f fileState) error {
		return u.markFile(f, f.add != nil || firstKept < 0 && f.remove.DeletionTimestamp > cutoff.UnixMilli())
	})
}

// addCommit marks the files of a commit that is some versions after the first kept one.
func (u *usage) addCommit(ctx context.Context, e *entry, after int) error {
	states, err := u.table.statesOf(ctx, e)
	if err != nil {
		return err
	}
	for _, f := range states {
		if err := u.markFile(f, after > 0 || after == 0 && f.add != nil); err != nil {
			return err
		}
	}
	for i := 0; after >= 0 && i < len(e.others); i++ {
		u.notePositions(e.others[i].Txn)
	}
	actions, err := e.files()
	if err != nil {
		return err
	}
	for _, a := range actions {
		if a.Feed == nil {
			continue
		}
		location, err := resolvePath(u.table.location, a.Feed.Path)
		if err != nil {
			return damaged(e.Location, err)
		}
		u.mark(location, after >= 0)
	}
	return nil
}

// addLog marks the log's own files, and counts the commits among the expired.
func (u *usage) addLog(ctx context.Context, log *listing, expired []logFile) (versions int, err error) {
	gone := map[string]bool{}
	for _, f := range expired {
		gone[f.Location] = true
		if f.kind == commitFile {
			versions++
		}
	}
	for _, f := range log.files {
		if !gone[f.Location] {
			u.mark(f.Location, true)
		}
	}
	for _, kept := range []bool{true, false} {
		checkpoints := slices.DeleteFunc(slices.Clone(log.checkpoints), func(c *checkpoint) bool {
			return gone[c.parts[0].Location] == kept
		})
		sidecars, err := sidecarsOf(ctx, checkpoints)
		if err != nil {
			return 0, err
		}
		for location := range sidecars {
			u.mark(location, kept)
		}
	}
	return versions, nil
}

// isLeftover knows the names of deletion vectors, change files, sidecars and the
// temporary files of commits. A commit or a checkpoint is never one.
func isLeftover(relative string) bool {
	folder, name := path.Split(relative)
	switch {
	case folder == logFolder+"/":
		return strings.HasSuffix(name, ".tmp") && (name[0] == '.' || strings.HasPrefix(name, "_commit_"))
	case folder == logFolder+"/"+sidecarFolder+"/":
		return isSidecarName(name)
	case strings.HasPrefix(folder, feedFolder+"/"):
		return strings.HasSuffix(name, ".parquet") && (strings.HasPrefix(name, "cdc-") || strings.HasPrefix(name, "part-"))
	default:
		id, isContainer := strings.CutPrefix(name, containerPrefix)
		return isContainer && strings.HasSuffix(id, containerSuffix) && uuid.Validate(strings.TrimSuffix(id, containerSuffix)) == nil
	}
}

func isSidecarName(name string) bool {
	stem, isParquet := strings.CutSuffix(name, ".parquet")
	return isParquet && uuid.Validate(stem[strings.LastIndexByte(stem, '.')+1:]) == nil
}
