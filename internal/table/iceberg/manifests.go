package iceberg

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/manifest"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
	"github.com/lakeweir/lakeweir/internal/value/partition"
)

const (
	// concurrency is the number of requests for metadata that are open at once.
	concurrency = 16
	// cacheBytes is roughly the memory that a table's decoded manifests may take.
	cacheBytes = 32 << 20
)

// inParallel calls do for each number below n, and returns the first error.
func inParallel(ctx context.Context, n int, do func(i int) error) error {
	if n == 1 {
		return do(0)
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for i := 0; i < n && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// manifestCache holds the current snapshot's manifest list, and those of its
// manifests that have been read. The files never change.
type manifestCache struct {
	mu       sync.Mutex
	listPath string
	list     []manifest.File
	listed   map[manifestKey]bool
	entries  map[manifestKey]cachedEntries
	bytes    int
}

// manifestKey includes what entries inherit and a later list may assign.
type manifestKey struct {
	path     string
	numbered bool
}

type cachedEntries struct {
	entries []manifest.Entry
	metrics bool
	bytes   int
}

func keyFor(file *manifest.File) manifestKey { return manifestKey{file.Path, file.FirstRowID != nil} }

func (c *manifestCache) getList(path string) ([]manifest.File, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.list, path != "" && path == c.listPath
}

func (c *manifestCache) putList(path string, list []manifest.File) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listPath, c.list, c.listed = path, list, make(map[manifestKey]bool, len(list))
	for i := range list {
		c.listed[keyFor(&list[i])] = true
	}
	maps.DeleteFunc(c.entries, func(key manifestKey, cached cachedEntries) bool {
		if !c.listed[key] {
			c.bytes -= cached.bytes
		}
		return !c.listed[key]
	})
}

func (c *manifestCache) get(file *manifest.File, metrics bool) ([]manifest.Entry, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cached, found := c.entries[keyFor(file)]
	return cached.entries, found && (cached.metrics || !metrics)
}

func (c *manifestCache) put(file *manifest.File, entries []manifest.Entry, metrics bool) {
	const entryBytes, columnBytes = 600, 160
	cached := cachedEntries{entries: entries, metrics: metrics}
	for i := range entries {
		cached.bytes += entryBytes + columnBytes*len(entries[i].Values)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := keyFor(file)
	if total := c.bytes - c.entries[key].bytes + cached.bytes; c.listed[key] && total <= cacheBytes {
		if c.entries == nil {
			c.entries = map[manifestKey]cachedEntries{}
		}
		c.entries[key], c.bytes = cached, total
	}
}

// manifests returns the snapshot's manifests, newest first.
func (s *snapshot) manifests(ctx context.Context) ([]manifest.File, error) {
	if s.head == nil {
		return nil, nil
	}
	if list, found := s.table.manifests.getList(s.head.ManifestList); found {
		return list, nil
	}
	list, err := s.readList(ctx, s.head)
	if err == nil && s.readOnly == nil {
		s.table.manifests.putList(s.head.ManifestList, list)
	}
	return list, err
}

// ReadAhead fetches a snapshot's list of manifests in the background, for a commit that is to come.
func ReadAhead(ctx context.Context, of format.Snapshot) {
	if s, isIceberg := of.(*snapshot); isIceberg {
		go func() { _, _ = s.manifests(ctx) }() // The commit reads it again if this fails.
	}
}

// readList reads the manifest list of any snapshot, and makes sure that it is whole.
func (s *snapshot) readList(ctx context.Context, of *metadata.Snapshot) ([]manifest.File, error) {
	list, err := s.readListUnchecked(ctx, of)
	if err != nil {
		return nil, err
	}
	if err := checkWhole(of, list); err != nil {
		return nil, fmt.Errorf("manifest list %s: %w", s.paths.resolve(of.ManifestList), err)
	}
	return list, nil
}

func (s *snapshot) readListUnchecked(ctx context.Context, of *metadata.Snapshot) ([]manifest.File, error) {
	var list []manifest.File
	if of.ManifestList != "" {
		location := s.paths.resolve(of.ManifestList)
		encoded, err := s.table.Store().ReadAll(ctx, location)
		if err == nil {
			list, err = manifest.ReadList(encoded)
		}
		if err != nil {
			return nil, fmt.Errorf("manifest list %s: %w", location, err)
		}
	}
	for _, path := range of.Manifests {
		list = append(list, manifest.File{Path: path, Snapshot: int64(of.ID), SpecID: -1, Uncounted: true})
	}
	var uncounted []*manifest.File
	for i := range list {
		if list[i].Uncounted {
			uncounted = append(uncounted, &list[i])
		}
	}
	return list, inParallel(ctx, len(uncounted), func(i int) error { return s.complete(ctx, uncounted[i]) })
}

// complete fills in what version 1 did not have to record of a manifest.
func (s *snapshot) complete(ctx context.Context, file *manifest.File) error {
	location := s.paths.resolve(file.Path)
	encoded, err := s.table.Store().ReadAll(ctx, location)
	if err == nil && file.SpecID < 0 {
		file.SpecID, err = manifest.SpecOf(encoded)
	}
	var entries []manifest.Entry
	if err == nil {
		entries, err = s.decode(encoded, file, false)
	}
	if err != nil {
		return fmt.Errorf("manifest %s: %w", location, err)
	}
	file.Length, file.Counts, file.Uncounted = int64(len(encoded)), manifest.Count(entries), false
	return nil
}

// checkWhole finds a list that was cut at the end of a block, which Avro cannot
// tell, by comparing it with the snapshot's summary.
func checkWhole(of *metadata.Snapshot, list []manifest.File) error {
	listed := totalsOf(list)
	lacks := func(key string) bool {
		recorded, _ := of.Count(key)
		return listed[key] < recorded
	}
	_, countsRows := of.Count(totalRecords)
	created, _ := of.Count(manifestsCreated)
	kept, _ := of.Count(manifestsKept)
	added, _ := of.Count(addedDataFiles)
	// Some writers get one total wrong. A lost manifest shows in both.
	if lacks(totalDataFiles) && (lacks(totalRecords) || !countsRows) || lacks(totalDeleteFiles) ||
		listed[totalDataFiles] < added || of.Summary[summaryID] != "" && int64(len(list)) < created+kept {
		return fmt.Errorf("%w: its %d manifests hold fewer files than snapshot %d has", manifest.ErrTruncated, len(list), of.ID)
	}
	return nil
}

func (s *snapshot) spec(id int) (partition.Spec, error) {
	spec := s.layout.SpecByID(id)
	if spec.ID != id {
		return spec, fmt.Errorf("the table has no partition spec %d", id)
	}
	return spec, nil
}

func (s *snapshot) decode(encoded []byte, file *manifest.File, metrics bool) ([]manifest.Entry, error) {
	spec, err := s.spec(file.SpecID)
	if err != nil {
		return nil, err
	}
	return manifest.Read(encoded, file, spec, metrics)
}

// readManifest always reads the metrics of delete files, whose bounds say what they apply to.
func (s *snapshot) readManifest(ctx context.Context, file *manifest.File, metrics bool) ([]manifest.Entry, error) {
	location := s.paths.resolve(file.Path)
	encoded, err := s.table.Store().ReadAll(ctx, location)
	var entries []manifest.Entry
	if err == nil {
		entries, err = s.decode(encoded, file, metrics || file.Content != manifest.Data)
	}
	if err != nil {
		return nil, fmt.Errorf("manifest %s: %w", location, err)
	}
	return entries, nil
}

// entries is readManifest through the cache. The caller does not modify the result.
func (s *snapshot) entries(ctx context.Context, file *manifest.File, metrics bool) ([]manifest.Entry, error) {
	metrics = metrics || file.Content != manifest.Data
	if entries, found := s.table.manifests.get(file, metrics); found {
		return entries, nil
	}
	entries, err := s.readManifest(ctx, file, metrics)
	if err == nil {
		s.table.manifests.put(file, entries, metrics)
	}
	return entries, err
}

// allEntries returns the entries of each of some manifests.
func (s *snapshot) allEntries(ctx context.Context, files []manifest.File, metrics bool) ([][]manifest.Entry, error) {
	all := make([][]manifest.Entry, len(files))
	return all, inParallel(ctx, len(files), func(i int) (err error) {
		all[i], err = s.entries(ctx, &files[i], metrics)
		return err
	})
}
