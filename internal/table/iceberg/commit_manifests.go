package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/manifest"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// slot is a place in the new manifest list.
type slot struct {
	manifest.File
	// sources lists the parent's manifests from which a new one is to be made,
	// newest first. A slot without sources holds a manifest that is ready.
	sources []manifest.File
	// unnumbered counts the rows that will inherit ids from the manifest.
	unnumbered int64
}

// writeSnapshot writes and syncs all files of the new snapshot, completes its
// description, and returns its manifests.
func (a *attempt) writeSnapshot(ctx context.Context) ([]manifest.File, error) {
	deletes, err := a.writeDeletes(ctx)
	if err != nil {
		return nil, err
	}
	added, err := a.writeAdded(ctx, append(a.dataEntries(), deletes...))
	if err != nil {
		return nil, err
	}
	carried, err := a.carryOver(ctx, len(added))
	if err != nil {
		return nil, err
	}
	list := a.numberRows(append(added, carried...))
	created := 0
	for i := range list {
		if list[i].Snapshot == int64(a.snapshot.ID) {
			created++
		}
	}
	a.snapshot.Summary = a.tally.summarize(a.change, a.parent, list)
	a.snapshot.Summary[manifestsCreated], a.snapshot.Summary[manifestsKept] = strconv.Itoa(created), strconv.Itoa(len(list)-created)
	if err := a.recordPositions(ctx); err != nil {
		return nil, err
	}
	a.recordWayBack()
	a.markRun()
	a.snapshot.ManifestList = store.Join(a.folder(), fmt.Sprintf("snap-%d-1-%s.avro", a.snapshot.ID, a.files.id))
	a.files.put(ctx, a.paths.resolve(a.snapshot.ManifestList), manifest.WriteList(a.next.FormatVersion, a.snapshot, list))
	return list, a.files.sync(ctx)
}

func (a *attempt) newEntry(of *format.DataFile, description manifest.Description) manifest.Entry {
	return manifest.Entry{
		Status: manifest.Added, Snapshot: int64(a.snapshot.ID), Sequence: a.snapshot.Sequence,
		SpecID: of.SpecID, Partition: of.Partition, Description: description,
	}
}

func (a *attempt) dataEntries() []manifest.Entry {
	entries := make([]manifest.Entry, len(a.change.Add))
	for i := range a.change.Add {
		file := &a.change.Add[i]
		entries[i] = a.newEntry(file, manifest.Description{
			Path: a.paths.record(file.Path), Format: manifest.Parquet, Rows: file.Rows, Size: file.Size,
		})
		if slices.IsSorted(file.RowGroups) && len(file.RowGroups) > 0 {
			entries[i].RowGroups = file.RowGroups
		}
		if a.next.Order(file.OrderID) != nil {
			entries[i].OrderID = file.OrderID
		}
	}
	return entries
}

// withMetrics returns a copy of entries with the statistics of the data files, by path.
func (a *attempt) withMetrics(entries []manifest.Entry, stats map[string]schema.PackedStats) []manifest.Entry {
	columns := properties(a.next.Properties).metrics(a.layout)
	entries = slices.Clone(entries)
	for i := 0; i < len(entries) && entries[i].Content == manifest.Data; i++ {
		byID := stats[entries[i].Path].Map()
		entries[i].Grow(min(len(columns), len(byID)))
		for _, column := range columns {
			if known, found := byID[column.ID]; found {
				entries[i].Add(column.ID, column.Type, column.shorten(known))
			}
		}
	}
	return entries
}

// manifestGroup is what the entries of one manifest have in common.
type manifestGroup struct {
	deletes bool
	spec    int
}

func (a *attempt) targetManifestSize() int64 {
	return max(1, properties(a.next.Properties).number("commit.manifest.target-size-bytes", 8<<20))
}

// writeAdded writes the manifests of new files, and returns them newest first.
func (a *attempt) writeAdded(ctx context.Context, entries []manifest.Entry) ([]slot, error) {
	const entryBytes, columnBytes = 100, 25
	stats := make(map[string]schema.PackedStats, len(a.change.Add))
	for i := range a.change.Add {
		stats[a.paths.record(a.change.Add[i].Path)] = a.change.Add[i].Stats
	}
	groups := map[manifestGroup][]manifest.Entry{}
	for i := range entries {
		if entries[i].Rows < 0 {
			return nil, fmt.Errorf("%s: Iceberg needs to know how many rows a file has", entries[i].Path)
		}
		a.tally.note(&entries[i])
		group := manifestGroup{entries[i].Content != manifest.Data, entries[i].SpecID}
		groups[group] = append(groups[group], entries[i])
	}
	var chunks [][]manifest.Entry
	for group := range maps.Values(groups) {
		perManifest := a.targetManifestSize() / int64(entryBytes+columnBytes*len(a.withMetrics(group[:1], stats)[0].Values))
		chunks = slices.AppendSeq(chunks, slices.Chunk(group, int(max(1, min(perManifest, int64(len(group)))))))
	}
	slices.SortStableFunc(chunks, func(x, y []manifest.Entry) int {
		return cmp.Or(y[0].Content-x[0].Content, x[0].SpecID-y[0].SpecID)
	})
	slices.Reverse(chunks)
	slots := make([]slot, len(chunks))
	// Metrics take five times the memory of their manifest, so few have them at a time.
	const atOnce = 2
	return slots, parallel.Times(ctx, atOnce, len(chunks), func(_ context.Context, i int) (err error) {
		slots[i], err = a.writeManifest(ctx, i, a.withMetrics(chunks[i], stats))
		return err
	})
}

func (a *attempt) writeManifest(ctx context.Context, number int, entries []manifest.Entry) (slot, error) {
	spec := a.layout.SpecByID(entries[0].SpecID)
	if spec.ID != entries[0].SpecID {
		return slot{}, fmt.Errorf("%s: the table has no partition spec %d", entries[0].Path, entries[0].SpecID)
	}
	encoded, file, err := manifest.Write(a.next, a.snapshot, spec, entries)
	if err != nil {
		return slot{}, err
	}
	written := slot{File: file}
	written.Path = store.Join(a.folder(), fmt.Sprintf("%s-m%d.avro", a.files.id, number))
	for i := range entries {
		if entries[i].Live() && entries[i].FirstRowID == nil {
			written.unnumbered += entries[i].Rows
		}
	}
	a.files.put(ctx, a.paths.resolve(written.Path), encoded)
	return written, nil
}

// carryOver returns the parent's manifests without the files that the change
// removes, and with small ones merged. New ones are numbered from first.
func (a *attempt) carryOver(ctx context.Context, first int) ([]slot, error) {
	var list []manifest.File
	if a.base != nil {
		var err error
		if list, err = a.start.manifests(ctx); err != nil {
			return nil, err
		}
	}
	list = slices.DeleteFunc(slices.Clone(list), func(f manifest.File) bool { return f.LiveFiles() == 0 })
	removal, err := a.planRemoval(ctx, list)
	if err != nil {
		return nil, err
	}
	slots := make([]slot, len(list))
	for i, file := range list {
		slots[i] = slot{File: file, unnumbered: file.LiveRows()}
		if removal.manifests[file.Path] || a.change.Operation == format.Erase && file.DeletedFiles > 0 {
			slots[i].sources = list[i : i+1]
		}
	}
	slots = a.merge(slots)
	return slots, inParallel(ctx, len(slots), func(i int) (err error) {
		if len(slots[i].sources) > 0 {
			slots[i], err = a.rewrite(ctx, first+i, slots[i].sources, removal)
		}
		return err
	})
}

// rewrite makes one manifest of the live entries of others, oldest first.
func (a *attempt) rewrite(ctx context.Context, number int, sources []manifest.File, removal *removal) (slot, error) {
	all, err := a.base.allEntries(ctx, sources, true)
	if err != nil {
		return slot{}, err
	}
	slices.Reverse(all)
	entries := slices.DeleteFunc(slices.Concat(all...), func(e manifest.Entry) bool { return !e.Live() })
	if len(entries) == 0 {
		return slot{}, fmt.Errorf("manifest %s has no live files, though its manifest list says so", sources[0].Path)
	}
	for i := range entries {
		entries[i].Status = manifest.Existing
		if removal.files[identityOf(&entries[i])] {
			entries[i].Status, entries[i].Snapshot = manifest.Deleted, int64(a.snapshot.ID)
		}
		if !entries[i].Live() && a.change.Operation == format.Erase {
			entries[i].Metrics = manifest.Metrics{}
		}
	}
	return a.writeManifest(ctx, number, entries)
}

// numberRows gives row ids to the data manifests that have none.
func (a *attempt) numberRows(slots []slot) []manifest.File {
	list, next := make([]manifest.File, len(slots)), a.next.NextRowID
	for i := range slots {
		list[i] = slots[i].File
		if a.next.FormatVersion >= 3 && list[i].Content == manifest.Data && list[i].FirstRowID == nil {
			list[i].FirstRowID = new(next)
			next += slots[i].unnumbered
		}
	}
	if a.next.FormatVersion >= 3 {
		a.snapshot.FirstRowID, a.snapshot.AddedRows = new(a.next.NextRowID), new(next-a.next.NextRowID)
	}
	return list
}
