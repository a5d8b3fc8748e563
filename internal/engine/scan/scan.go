// Package scan reads the live rows of a table's data files, in the table's
// present schema, whichever format listed the files.
//
// A Scanner is safe for concurrent use. It holds no open file between reads, and
// needs no closing. Batches are lent, as package source describes.
package scan

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

const defaultMemory = 1 << 30

// Options says what a scan returns.
type Options struct {
	// Columns lists ids of top-level columns. Nil means all; an empty list, none.
	Columns []int
	// Filter, if set, keeps the rows for which it is true. It may use any column.
	Filter *expr.Predicate
	// PruneOnly makes Filter skip files, row groups and pages, and test no row.
	PruneOnly bool
	// Lineage adds the row id and the version after those columns, if the layout has them.
	Lineage bool
	// Origin adds a last column, of each row's Origin.
	Origin bool
	// KeepDeleted ignores all deletes.
	KeepDeleted bool
	// Only, if set, has the rows to read of each file, by its path. They must be live.
	Only map[string]*dv.Set
	// Dictionaries lets columns stay dictionary-encoded.
	Dictionaries bool
	// Copy, if set, leaves deferred what the writer of the rows can copy.
	Copy *parquet.Copying
	// Budget sizes batches, caches and requests. It may be nil.
	Budget *budget.Budget
}

// Scanner reads data files of one layout.
type Scanner struct {
	store   store.Store
	layout  *format.Layout
	options Options
	memory  int64

	columns []int // positions in the layout's schema
	schema  schema.Schema
	arrow   *arrow.Schema

	// The same three, of the columns that the filter uses.
	filtered     []int
	filterSchema schema.Schema
	filterArrow  *arrow.Schema

	cache *cache
	// keyMemory bounds the equality deletes that are in use, which the cache may have forgotten.
	keyMemory *semaphore.Weighted
}

// New returns a scanner. It does no I/O.
func New(st store.Store, layout *format.Layout, o Options) (*Scanner, error) {
	o.Lineage = o.Lineage && layout.Lineage != nil
	s := &Scanner{store: st, layout: layout, options: o, memory: defaultMemory}
	if o.Budget != nil {
		s.memory = o.Budget.Limit()
	}
	s.cache = newCache(s.memory / 8)
	s.keyMemory = semaphore.NewWeighted(s.cache.limit)
	var err error
	if s.columns, err = positionsOf(layout.Schema, o.Columns); err != nil {
		return nil, err
	}
	if o.Filter != nil {
		if s.filtered, err = positionsOf(layout.Schema, append([]int{}, o.Filter.Columns()...)); err != nil {
			return nil, err
		}
		s.filterSchema = lists.Pick(layout.Schema, s.filtered)
		s.filterArrow = s.filterSchema.Arrow()
	}
	s.schema = lists.Pick(layout.Schema, s.columns)
	if o.Lineage {
		s.schema = append(s.schema, layout.Lineage.RowID, layout.Lineage.Version)
	}
	if o.Origin {
		s.schema = append(s.schema, s.OriginColumn()...)
	}
	s.arrow = s.schema.Arrow()
	return s, nil
}

func positionsOf(columns schema.Schema, ids []int) ([]int, error) {
	var positions []int
	byID := make(map[int]int, len(columns))
	for i, f := range columns {
		byID[f.ID] = i
		if ids == nil {
			positions = append(positions, i)
		}
	}
	for _, id := range ids {
		position, ok := byID[id]
		if !ok {
			return nil, fmt.Errorf("the table has no top-level column with id %d", id)
		}
		positions = append(positions, position)
	}
	return positions, nil
}

// Schema returns the columns of the batches.
func (s *Scanner) Schema() schema.Schema { return s.schema }

// ReadFile lends the rows of one file to emit, in order. No batch is empty.
func (s *Scanner) ReadFile(ctx context.Context, file format.LiveFile, emit func(arrow.RecordBatch) error) error {
	return s.readFile(ctx, &file, 0, func(b source.Batch) error { return emit(b.Rows) })
}

// ReadAmong is ReadFile for one of the files that Origin tells apart.
func (s *Scanner) ReadAmong(ctx context.Context, files []format.LiveFile, number int, emit func(source.Batch) error) error {
	return s.readFile(ctx, &files[number], number, emit)
}

func (s *Scanner) readFile(ctx context.Context, file *format.LiveFile, number int, emit func(source.Batch) error) error {
	if !s.mayMatch(file) {
		return nil
	}
	open, err := s.open(ctx, file, number)
	if err != nil {
		return err
	}
	defer open.release()
	return open.readAll(ctx, emit)
}

func (s *Scanner) mayMatch(file *format.LiveFile) bool {
	if s.options.Only != nil && s.options.Only[file.Path] == nil {
		return false
	}
	filter := s.options.Filter
	return filter == nil || filter.MayMatch(s.layout.SpecByID(file.SpecID), file.PartitionStats(), file.Stats.Map())
}

func (s *Scanner) mustMatch(file *format.LiveFile) bool {
	filter := s.options.Filter
	return filter == nil || filter.MustMatch(s.layout.SpecByID(file.SpecID), file.PartitionStats(), file.Stats.Map())
}

// Count returns the number of rows that a scan of files gives. It reads only the
// columns that the filter and equality deletes need, and no data file whose
// metadata settles the matter.
func (s *Scanner) Count(ctx context.Context, files []format.LiveFile, threads int) (int64, error) {
	counter := *s
	counter.columns, counter.schema, counter.arrow = nil, nil, arrow.NewSchema(nil, nil)
	counter.options.Origin, counter.options.Lineage, counter.options.Dictionaries = false, false, true

	var total int64
	var unsettled []format.LiveFile
	for i := range files {
		if rows, ok := s.recordedCount(&files[i]); ok {
			total += rows
		} else {
			unsettled = append(unsettled, files[i])
		}
	}
	var read atomic.Int64
	err := Unordered(ctx, counter.Source(unsettled), threads, func(b source.Batch) error {
		read.Add(b.Rows.NumRows())
		return nil
	})
	return total + read.Load(), err
}

func (s *Scanner) recordedCount(file *format.LiveFile) (int64, bool) {
	deletes := s.deletesOf(file)
	switch {
	case file.Rows == schema.Unknown || !s.mustMatch(file):
		return 0, false
	case len(deletes) == 0:
		return file.Rows, true
	case len(deletes) == 1 && deletes[0].Kind == format.Vector && deletes[0].Rows > 0:
		return file.Rows - deletes[0].Rows, true
	default: // position deletes may repeat each other
		return 0, false
	}
}

func (s *Scanner) deletesOf(file *format.LiveFile) []format.DeleteFile {
	if s.options.KeepDeleted {
		return nil
	}
	return file.Deletes
}

// Unordered reads a source with emit called from several goroutines.
func Unordered(ctx context.Context, from source.Source, threads int, emit func(source.Batch) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(threads, 1) + 1)
	group.Go(func() error {
		return eachSplit(ctx, from, func(split source.Split) {
			group.Go(func() error { return split.Read(ctx, emit) })
		})
	})
	return group.Wait()
}

func (s *Scanner) readOptions() parquet.ReadOptions {
	return parquet.ReadOptions{
		BatchBytes:   min(max(s.memory/128, 256<<10), 8<<20),
		WindowBytes:  min(max(s.memory/32, 1<<20), 32<<20),
		Dictionaries: s.options.Dictionaries,
	}
}

// ColumnIDs looks up the names of top-level columns, for Options.Columns.
func ColumnIDs(columns schema.Schema, names []string) ([]int, error) {
	var ids []int
	for _, name := range names {
		path, field, err := columns.Resolve(name)
		switch {
		case err != nil:
			return nil, err
		case len(path) > 1:
			return nil, fmt.Errorf("%s is a nested field; select its whole column, %s", name, columns[path[0]].Name)
		case slices.Contains(ids, field.ID):
			return nil, fmt.Errorf("column %q is selected twice", name)
		}
		ids = append(ids, field.ID)
	}
	return ids, nil
}
