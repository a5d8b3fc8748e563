package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/manifest"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func (s *snapshot) Files(ctx context.Context, query format.FileQuery) ([]format.LiveFile, error) {
	list, err := s.manifests(ctx)
	if err != nil {
		return nil, err
	}
	list = slices.DeleteFunc(slices.Clone(list), func(file manifest.File) bool { return !s.mayMatch(&file, query.Filter) })
	slices.Reverse(list)
	// Each manifest is filtered as it arrives, so that only what matches is held.
	types := scalarTypes(s.layout.Schema)
	deleteEntries, matches := make([][]manifest.Entry, len(list)), make([][]format.LiveFile, len(list))
	err = inParallel(ctx, len(list), func(i int) error {
		entries, err := s.entries(ctx, &list[i], query.Stats || query.Filter != nil)
		if err != nil || list[i].Content != manifest.Data {
			deleteEntries[i] = entries
			return err
		}
		matches[i], err = s.matching(entries, query, types)
		return err
	})
	if err != nil {
		return nil, err
	}
	files := slices.Concat(matches...)
	slices.SortStableFunc(files, func(a, b format.LiveFile) int { return cmp.Compare(a.Sequence, b.Sequence) })
	if err := s.attachDeletes(files, indexDeletes(s.layout, deleteEntries...)); err != nil {
		return nil, err
	}
	return files, nil
}

func (s *snapshot) mayMatch(file *manifest.File, filter format.Filter) bool {
	spec, err := s.spec(file.SpecID)
	if filter == nil || err != nil || unpartitioned(spec) {
		return true
	}
	return filter.MayMatch(spec, file.PartitionStats(spec), nil)
}

func (s *snapshot) matching(entries []manifest.Entry, query format.FileQuery, types map[int]schema.Type) ([]format.LiveFile, error) {
	var files []format.LiveFile
	for i := range entries {
		e := &entries[i]
		if !e.Live() {
			continue
		}
		file := s.liveFile(e)
		var stats map[int]schema.Stats
		if query.Stats || query.Filter != nil {
			stats = trustedStats(e, types)
		}
		if query.Filter != nil && !query.Filter.MayMatch(s.layout.SpecByID(e.SpecID), file.PartitionStats(), stats) {
			continue
		}
		if err := readable(e); err != nil {
			return nil, err
		}
		if query.Stats {
			file.Stats = schema.Pack(stats)
		}
		files = append(files, file)
	}
	return files, nil
}

// trustedStats leaves out what Iceberg's Java library is known to record wrongly.
func trustedStats(e *manifest.Entry, types map[int]schema.Type) map[int]schema.Stats {
	all := e.Stats(types)
	for id, stats := range all {
		// Version 1.10 does not count a nested float where its struct is null.
		miscounted := stats.Values != e.Rows && stats.Values != schema.Unknown
		// The bounds of row groups are in one order, and are merged in another.
		misordered := len(e.RowGroups) > 1 && types[id].Kind == schema.UUID
		if miscounted {
			stats.Values, stats.Nulls, stats.NaNs = schema.Unknown, schema.Unknown, schema.Unknown
		}
		if misordered {
			stats.Min, stats.Max = schema.Value{}, schema.Value{}
		}
		if miscounted || misordered {
			all[id] = stats
		}
	}
	return all
}

func readable(e *manifest.Entry) error {
	if !strings.EqualFold(e.Format, manifest.Parquet) && !e.IsVector() {
		return fmt.Errorf("%s: the file format %s is %w; only Parquet is read", e.Path, e.Format, format.ErrUnsupported)
	}
	return nil
}

func (s *snapshot) dataFile(e *manifest.Entry) format.DataFile {
	return format.DataFile{
		Path: s.paths.resolve(e.Path), Size: e.Size, Rows: e.Rows,
		SpecID: e.SpecID, Partition: e.Partition, OrderID: e.OrderID, RowGroups: e.RowGroups,
	}
}

func (s *snapshot) liveFile(e *manifest.Entry) format.LiveFile {
	file := format.LiveFile{DataFile: s.dataFile(e), Recorded: e.Path, Sequence: e.Sequence, FirstRowID: schema.Unknown}
	if e.FirstRowID != nil {
		file.FirstRowID, file.RowVersion = *e.FirstRowID, e.Sequence
	}
	return file
}

func (s *snapshot) attachDeletes(files []format.LiveFile, index *deleteIndex) error {
	const advice = "the table is damaged, and `lakeweir verify` lists its faults"
	seen := make(map[string]bool, len(files))
	for i := range files {
		file := &files[i]
		if seen[file.Path] {
			return fmt.Errorf("%s is in the table twice; %s", file.Path, advice)
		}
		seen[file.Path] = true
		deletes := index.applying(&manifest.Entry{
			Sequence: file.Sequence, SpecID: file.SpecID, Partition: file.Partition,
			Description: manifest.Description{Path: file.Recorded},
		})
		if vectors := countVectors(deletes); vectors > 1 {
			return fmt.Errorf("%s has %d deletion vectors; %s", file.Path, vectors, advice)
		}
		for _, e := range deletes {
			if err := readable(e); err != nil {
				return err
			}
			file.Deletes = append(file.Deletes, s.deleteFile(e))
		}
	}
	return nil
}

func (s *snapshot) deleteFile(e *manifest.Entry) format.DeleteFile {
	file := format.DeleteFile{
		Kind: format.Positions, Path: s.paths.resolve(e.Path), Size: e.Size,
		Rows: e.Rows, Shared: e.Target() == "", Sequence: e.Sequence,
	}
	switch {
	case e.IsVector():
		file.Kind, file.Offset, file.Length = format.Vector, e.Offset, e.Length
	case e.Content == manifest.EqualityDeletes:
		file.Kind, file.Columns = format.Equality, e.EqualityIDs
	}
	return file
}
