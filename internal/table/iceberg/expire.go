package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

const maxExpiryAttempts = 20

// Expire implements format.Table.
func (t *Table) Expire(ctx context.Context, options format.ExpireOptions) (*format.Expiry, error) {
	if t.trunk != nil {
		return t.trunk.Expire(ctx, options)
	}
	base, err := t.existing(ctx)
	if err != nil {
		return nil, err
	}
	if err := base.collectable(ctx); err != nil {
		return nil, err
	}
	update, err := planExpiry(base.state.Table, options.Cutoff)
	if err != nil {
		return nil, base.state.damaged(err)
	}
	// What is kept is read first, so that a damaged table does not lose its history too.
	kept, needed, released, err := base.reachAround(ctx, update)
	if err != nil {
		return nil, err
	}
	after := base
	if !options.DryRun {
		if after, err = t.publishExpiry(ctx, base, update); err != nil {
			return nil, err
		}
		// Others may have committed meanwhile.
		if err := needed.addTable(ctx, after, after.state.Table); err != nil {
			return nil, err
		}
	}
	if err := needed.addThinned(ctx, base.in(kept), options.Cutoff); err != nil {
		return nil, err
	}
	if err := needed.addMetadataFiles(after); err != nil {
		return nil, err
	}
	maps.DeleteFunc(released.files, func(file string, _ bool) bool { return needed.files[file] })
	return &format.Expiry{
		Versions: len(update.RemoveSnapshots), Needed: needed.files,
		Released: slices.Sorted(maps.Keys(released.files)), Leftover: isLeftover,
	}, nil
}

// reachAround returns the table after an expiry, the files that it then needs, and those that it did before.
func (s *snapshot) reachAround(ctx context.Context, expiry *metadata.Update) (kept *metadata.Table, needed, released *reach, err error) {
	needed, released = newReach(), newReach()
	if kept, err = expiry.Apply(s.state.Table, ""); err != nil {
		return nil, nil, nil, s.state.damaged(err)
	}
	if err := needed.addTable(ctx, s, kept); err != nil {
		return nil, nil, nil, err
	}
	released.seen, released.lenient = maps.Clone(needed.seen), true
	return kept, needed, released, released.addTable(ctx, s, s.state.Table)
}

// collectable returns nil, or why none of the table's files may be deleted.
func (s *snapshot) collectable(ctx context.Context) error {
	if err := s.Writable(); err != nil {
		return err
	}
	if properties(s.state.Properties).disables("gc.enabled") {
		return errors.New("the table's property gc.enabled is false, so its files may belong to another table too; " +
			"set it to true if they do not")
	}
	folder, byPath := s.table.pointer.(*folderPointer)
	if !byPath {
		return nil
	}
	// A catalog that has taken the table over has versions that the folder does not know.
	_, others, err := folder.list(ctx)
	if len(others) > 0 {
		return takenOver(others[0])
	}
	return err
}

// publishExpiry applies a plan to the table as it is now. Working the plan out
// takes long, and beside a busy writer it would otherwise never be in time.
func (t *Table) publishExpiry(ctx context.Context, planned *snapshot, update *metadata.Update) (*snapshot, error) {
	if len(update.RemoveSnapshots)+len(update.RemoveRefs) == 0 {
		if err := t.pointer.Confirm(ctx, planned.state); err != nil {
			return nil, err
		}
		return planned, t.pointer.Tidy(ctx, planned.state, true)
	}
	for range maxExpiryAttempts {
		base, err := t.existing(ctx)
		if err != nil {
			return nil, err
		}
		if !base.onlyAdvances(ctx, planned, update) {
			break
		}
		update.Time = nowAfter(base.state.Table)
		state, err := t.swapExpiry(ctx, base.state, update)
		if errors.Is(err, format.ErrLostRace) {
			continue
		} else if err != nil {
			return nil, err
		}
		after, err := t.remember(state)
		if err != nil {
			return nil, err
		}
		return after, t.pointer.Tidy(ctx, state, true)
	}
	return nil, format.ErrLostRace
}

// onlyAdvances reports whether all that has happened since a plan was made is
// new commits on its branches.
func (s *snapshot) onlyAdvances(ctx context.Context, planned *snapshot, update *metadata.Update) bool {
	refsOf := func(state *State) map[string]metadata.Ref {
		refs := map[string]metadata.Ref{}
		maps.Copy(refs, state.Refs)
		refs[metadata.MainBranch] = state.Main(metadata.NoSnapshot)
		for name, ref := range refs {
			if ref.Type == metadata.Branch && !slices.Contains(update.RemoveRefs, name) {
				refs[name] = state.Moved(name, metadata.NoSnapshot)
			}
		}
		return refs
	}
	if !maps.Equal(refsOf(s.state), refsOf(planned.state)) || !maps.Equal(s.layout.Properties, planned.layout.Properties) {
		return false
	}
	for name, ref := range s.state.Refs {
		if name != metadata.MainBranch && !s.follows(ctx, ref.Snapshot, planned.state.Refs[name].Snapshot, update) {
			return false
		}
	}
	return s.follows(ctx, s.headID(), planned.headID(), update)
}

// follows reports whether a head has come from an earlier one by commits that an expiry leaves alone.
func (s *snapshot) follows(ctx context.Context, head, earlier metadata.SnapshotID, expiry *metadata.Update) bool {
	if head == earlier {
		return true
	}
	line, err := s.table.snapshotAt(s.state, head, s.state.SchemaID)
	if err != nil {
		return false
	}
	since, err := line.Since(ctx, format.Ref{Version: s.state.LastSequence, SnapshotID: int64(earlier)})
	return err == nil && !slices.ContainsFunc(since, func(c format.Commit) bool {
		// What a restore brings back may be on its way out.
		return c.Restores != nil || slices.Contains(expiry.RemoveSnapshots, metadata.SnapshotID(c.SnapshotID))
	})
}

// reach collects the files that snapshots lead to.
type reach struct {
	// lenient passes over metadata that is missing or damaged.
	lenient bool

	mu    sync.Mutex
	files map[string]bool
	// seen holds the manifests and lists that need no more reading.
	seen map[string]bool
}

func newReach() *reach { return &reach{files: map[string]bool{}, seen: map[string]bool{}} }

func (r *reach) add(location string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files[location] = true
}

// visit adds a file, and reports whether it has yet to be read.
func (r *reach) visit(location string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	first := !r.seen[location]
	r.files[location], r.seen[location] = true, true
	return first
}

func (r *reach) addTable(ctx context.Context, s *snapshot, table *metadata.Table) error {
	statistics, err := table.StatisticsFiles()
	if err != nil {
		return s.state.damaged(err)
	}
	for files := range maps.Values(statistics) {
		for _, file := range files {
			r.add(s.paths.resolve(file))
		}
	}
	if err := r.addPositions(s, table.Properties); err != nil {
		return err
	}
	all, err := table.Snapshots()
	if err != nil {
		return s.state.damaged(err)
	}
	return inParallel(ctx, len(all), func(i int) error {
		err := r.addSnapshot(ctx, s, all[i])
		switch {
		case r.lenient && isFault(err):
			return nil
		case errors.Is(err, fs.ErrNotExist) && s.isSuperseded(ctx, all[i].ID):
			return format.ErrLostRace
		}
		return err
	})
}

// isSuperseded reports whether another process has expired a snapshot meanwhile.
func (s *snapshot) isSuperseded(ctx context.Context, id metadata.SnapshotID) bool {
	latest, err := s.table.existing(ctx)
	return err == nil && !latest.state.HasSnapshot(id)
}

func (r *reach) addSnapshot(ctx context.Context, s *snapshot, of *metadata.Snapshot) error {
	if of.ManifestList != "" && !r.visit(s.paths.resolve(of.ManifestList)) {
		return nil
	}
	if err := r.addPositions(s, of.Summary); err != nil {
		return err
	}
	list, err := s.readList(ctx, of)
	if err != nil {
		return err
	}
	unread := list[:0]
	for _, file := range list {
		if r.visit(s.paths.resolve(file.Path)) {
			unread = append(unread, file)
		}
	}
	return inParallel(ctx, len(unread), func(i int) error {
		entries, err := s.entries(ctx, &unread[i], false)
		for e := range entries {
			if entries[e].Live() {
				r.add(s.paths.resolve(entries[e].Path))
			}
		}
		return err
	})
}

func (r *reach) addMetadataFiles(s *snapshot) error {
	previous, err := s.state.PreviousFiles()
	if err != nil {
		return s.state.damaged(err)
	}
	for _, file := range append(previous, s.state.File, store.Join(s.paths.recorded, metadataFolder, hintName)) {
		r.add(s.paths.resolve(file))
	}
	return nil
}

// isLeftover never takes vN.metadata.json, which only trimming may delete.
func isLeftover(relative string) bool {
	folder, name := path.Split(relative)
	if !containsUUID(name) {
		return false
	}
	inMetadata := folder == metadataFolder+"/" || folder == metadataFolder+"/"+runsFolder+"/"
	if inMetadata && (IsMetadataFile(name) || isPartitionStatistics(name) || slices.Contains([]string{".avro", ".stats", ".puffin"}, path.Ext(name))) {
		return true
	}
	return strings.HasSuffix(name, "-deletes.parquet") || strings.HasSuffix(name, "-deletes.puffin")
}

const partitionStatisticsPrefix = "partition-stats-"

func isPartitionStatistics(location string) bool {
	return strings.HasPrefix(path.Base(location), partitionStatisticsPrefix)
}

func containsUUID(name string) bool {
	const length = 36
	for start := 0; start+length <= len(name); start++ {
		if uuid.Validate(name[start:start+length]) == nil {
			return true
		}
	}
	return false
}
