package scan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const deleteFilesAtOnce = 8

// countBetween counts the positions from start up to end.
func countBetween(positions *dv.Set, start, end int64) int64 {
	count := positions.Rank(uint64(end - 1))
	if start > 0 {
		count -= positions.Rank(uint64(start - 1))
	}
	return int64(count)
}

// Deleted returns the positions that vectors and position deletes remove from a
// file, whatever the options say. The set is the caller's.
func (s *Scanner) Deleted(ctx context.Context, file format.LiveFile) (*dv.Set, error) {
	return s.readPositions(ctx, file.Recorded, file.Deletes)
}

// loadEach loads several delete files at a time.
func loadEach[T any](deletes []format.DeleteFile, load func(*format.DeleteFile) (T, error)) ([]T, error) {
	loaded := make([]T, len(deletes))
	return loaded, parallel.All(deleteFilesAtOnce, lists.Positions(len(deletes)), func(i int) (err error) {
		loaded[i], err = load(&deletes[i])
		return err
	})
}

func (s *Scanner) readPositions(ctx context.Context, recorded string, deletes []format.DeleteFile) (*dv.Set, error) {
	sets, err := loadEach(deletes, func(d *format.DeleteFile) (*dv.Set, error) {
		switch d.Kind {
		case format.Vector:
			set, err := d.ReadVector(ctx, s.store)
			if err != nil {
				return nil, fmt.Errorf("read the deleted rows of %s: %w", recorded, err)
			}
			return set, nil
		case format.Positions:
			byFile, err := cached(s.cache, d.Path, func() (positionDeletes, error) { return s.readPositionFile(ctx, d) })
			return byFile[recorded], err
		case format.Equality:
			return nil, nil
		default:
			return nil, fmt.Errorf("%s: deletes of kind %q are not supported", d.Path, d.Kind)
		}
	})
	if err != nil {
		return nil, err
	}
	all := dv.Of()
	for _, set := range sets {
		if set != nil {
			all.Or(set)
		}
	}
	return all, nil
}

// positionDeletes is a file of position deletes, by the recorded path of the data file.
type positionDeletes map[string]*dv.Set

func (p positionDeletes) size() (bytes int64) {
	const perSet = 300
	for path, set := range p {
		bytes += perSet + int64(len(path)) + int64(set.GetSizeInBytes())
	}
	return bytes
}

func (s *Scanner) readPositionFile(ctx context.Context, d *format.DeleteFile) (positionDeletes, error) {
	byFile := positionDeletes{}
	columns := schema.Schema{
		{ID: 2147483546, Name: "file_path", Type: schema.Of(schema.String), Required: true},
		{ID: 2147483545, Name: "pos", Type: schema.Of(schema.Long), Required: true},
	}
	resolve := func(stored *parquet.File) ([]mapping, error) {
		return resolver{byID: true}.resolve(columns, stored.Arrow().Fields(), nil)
	}
	err := s.readDeleteFile(ctx, d, resolve, func(stored *storedColumns, mappings []mapping) error {
		built, err := stored.build(mappings)
		if err != nil {
			return err
		}
		defer batch.Release(built)
		byFile.add(built)
		return nil
	})
	return byFile, err
}

func (p positionDeletes) add(columns []arrow.Array) {
	paths := columns[0].(*array.String)
	var set *dv.Set
	for i, position := range columns[1].(*array.Int64).Int64Values() {
		if path := paths.Value(i); i == 0 || path != paths.Value(i-1) {
			set = p[path]
			if set == nil {
				set = dv.Of()
				p[strings.Clone(path)] = set
			}
		}
		set.Add(uint64(position))
	}
}

// readDeleteFile calls use for each batch of a Parquet file of deletes, all of
// whose resolved columns must be there.
func (s *Scanner) readDeleteFile(ctx context.Context, d *format.DeleteFile,
	resolve func(*parquet.File) ([]mapping, error), use func(*storedColumns, []mapping) error,
) error {
	handle, file, err := s.openParquet(ctx, d.Path, d.Size > 0 && d.Size <= smallFileBytes)
	if err != nil {
		return err
	}
	defer handle.Close()
	mappings, err := resolve(file)
	if err != nil {
		return fmt.Errorf("%s: %w", d.Path, err)
	}
	if i := slices.IndexFunc(mappings, mapping.lacksField); i >= 0 {
		return fmt.Errorf("%s: the file of deletes lacks column %q", d.Path, mappings[i].field.Name)
	}
	stored := newStoredColumns(file, d.Path)
	defer stored.close()
	stored.want(mappings)
	options := s.readOptions()
	options.Dictionaries = false
	for group := range file.RowGroups() {
		if err := stored.read(ctx, group, nil, options, func() error { return use(stored, mappings) }); err != nil {
			return err
		}
	}
	return nil
}

func (m mapping) lacksField() bool {
	return m.from == missing || slices.ContainsFunc(m.children, mapping.lacksField)
}
