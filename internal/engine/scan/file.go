package scan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// A file in an object store is fetched in one request if it is tiny, or if it is
// small and most of it is wanted.
const (
	tinyFileBytes  = 512 << 10
	smallFileBytes = 4 << 20
)

// openFile is a data file whose footer is read and whose columns are resolved.
// Its row groups may be read at the same time.
type openFile struct {
	*Scanner
	file    *format.LiveFile
	number  int // among the files of the scan
	handle  store.File
	parquet *parquet.File
	users   atomic.Int32

	resolver                resolver
	output, tested, lineage []mapping
	// loadDeletes gives the deletes by position. It is left to the first reader, as
	// no row group may need it.
	loadDeletes func() (*dv.Set, error)
	// askAllFilters gives mayHoldMatch of every row group. It is for a file in an object store.
	askAllFilters func() ([]bool, error)
}

// open returns a file that has one user.
func (s *Scanner) open(ctx context.Context, file *format.LiveFile, number int) (*openFile, error) {
	whole := file.Size <= tinyFileBytes || file.Size <= smallFileBytes && 2*len(s.columns) > len(s.layout.Schema)
	handle, footer, err := s.openParquet(ctx, file.Path, whole && file.Size > 0)
	if err != nil {
		return nil, err
	}
	f := &openFile{Scanner: s, file: file, number: number, handle: handle, parquet: footer, resolver: newResolver(s.layout, &file.DataFile)}
	f.users.Store(1)
	f.loadDeletes = sync.OnceValues(func() (*dv.Set, error) { return s.readPositions(ctx, file.Recorded, s.deletesOf(file)) })
	f.askAllFilters = sync.OnceValues(f.mayHoldMatches)
	if err := f.resolveColumns(); err != nil {
		f.release()
		return nil, fmt.Errorf("%s: %w", file.Path, err)
	}
	return f, nil
}

// openParquet goes by the file's real size, since recorded ones can be wrong.
func (s *Scanner) openParquet(ctx context.Context, path string, whole bool) (store.File, *parquet.File, error) {
	var handle store.File
	var err error
	if whole && isRemote(path) {
		var content []byte
		content, err = s.store.ReadAll(ctx, path)
		handle = fetchedFile{bytes.NewReader(content)}
	} else {
		handle, err = s.store.Open(ctx, path)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("read a file of the table: %w", err)
	}
	footer, err := parquet.Open(handle, path)
	if err != nil {
		_ = handle.Close()
		return nil, nil, err
	}
	if !s.layout.Files.ReadAsSpark {
		footer.IgnoreCalendar()
	}
	return handle, footer, nil
}

type fetchedFile struct{ *bytes.Reader }

func (fetchedFile) Close() error { return nil }

func isRemote(location string) bool { return store.Scheme(location) != "" }

// retain adds a user, unless the file has been closed.
func (f *openFile) retain() bool {
	for users := f.users.Load(); users > 0; users = f.users.Load() {
		if f.users.CompareAndSwap(users, users+1) {
			return true
		}
	}
	return false
}

func (f *openFile) release() {
	if f.users.Add(-1) == 0 {
		_ = f.handle.Close() // it was only read
	}
}

func (f *openFile) resolveColumns() error {
	if recorded, rows := f.file.Rows, f.parquet.Rows(); recorded != schema.Unknown && recorded != rows {
		return fmt.Errorf("the file has %d rows, but the table recorded %d; it was replaced or damaged", rows, recorded)
	}
	stored := f.parquet.Arrow().Fields()
	if err := f.resolver.checkNotRenamed(f.layout, stored); err != nil {
		return err
	}
	mappings, err := f.resolver.resolve(f.layout.Schema, stored, append(append([]int{}, f.columns...), f.filtered...))
	if err != nil {
		return err
	}
	f.output, f.tested = mappings[:len(f.columns)], mappings[len(f.columns):]
	if f.options.Lineage {
		fields := schema.Schema{f.layout.Lineage.RowID, f.layout.Lineage.Version}
		f.lineage, err = f.resolver.resolve(fields.Rewrite(func(field *schema.Field) { field.Required = false }), stored, nil)
	}
	return err
}

// groupScan is a row group that may hold matching rows.
type groupScan struct {
	index      int
	everyMatch bool
}

// groups prunes the row groups by their statistics.
func (f *openFile) groups() []groupScan {
	var groups []groupScan
	everyMatch, filter := f.mustMatch(f.file), f.options.Filter
	spec, partitions := f.layout.SpecByID(f.file.SpecID), f.file.PartitionStats()
	for i, group := range f.parquet.RowGroups() {
		switch {
		case group.Rows == 0:
		case everyMatch:
			groups = append(groups, groupScan{i, true})
		default:
			if stats := f.groupStats(i); filter.MayMatch(spec, partitions, stats) {
				groups = append(groups, groupScan{i, filter.MustMatch(spec, partitions, stats)})
			}
		}
	}
	return groups
}

func (f *openFile) groupStats(group int) map[int]schema.Stats {
	stats := map[int]schema.Stats{}
	for i := range f.tested {
		m := &f.tested[i]
		if m.from == missing {
			stats[m.field.ID] = schema.StatsOf(m.constant, f.parquet.RowGroups()[group].Rows)
		}
		f.addStoredStats(stats, group, m, nil)
	}
	return stats
}

func (f *openFile) addStoredStats(stats map[int]schema.Stats, group int, m *mapping, parent schema.Path) {
	path := append(slices.Clip(parent), m.from)
	switch {
	case m.from == missing:
	case m.field.Type.Kind == schema.Struct:
		for i := range m.children {
			f.addStoredStats(stats, group, &m.children[i], path)
		}
	case !m.field.Type.Nested():
		s := f.parquet.Stats(group, path)
		if !m.keepsBounds() {
			s.Min, s.Max = schema.Value{}, schema.Value{}
		}
		stats[m.field.ID] = s
	}
}

func (f *openFile) readAll(ctx context.Context, emit func(source.Batch) error) error {
	for _, group := range f.groups() {
		if err := f.read(ctx, group, emit); err != nil {
			return err
		}
	}
	return nil
}

func (f *openFile) read(ctx context.Context, group groupScan, emit func(source.Batch) error) error {
	rows, deleted, err := f.wanted(ctx, group)
	if err != nil || rows != nil && rows.Len() == 0 {
		return err
	}
	g := groupReader{openFile: f, stored: newStoredColumns(f.parquet, f.file.Path)}
	defer g.stored.close()
	g.stored.want(f.output, f.lineage)
	if !group.everyMatch && !f.options.PruneOnly {
		matches, err := g.scout(ctx, group.index, rows)
		switch {
		case errors.Is(err, errMany):
			g.filter = true
			g.stored.want(f.tested)
		case err != nil:
			return err
		default:
			rows = matches
		}
	}
	// To leave a few rows out of many is faster once they are decoded.
	if rows == nil {
		g.deleted = deleted
	} else if deleted != nil {
		rows.Subtract(rowSetOf(deleted, f.parquet.RowGroups()[group.index]))
	}
	o, extent := f.readOptions(), f.parquet.RowGroups()[group.index]
	if f.options.Copy != nil && rows == nil && !g.filter && countBetween(deleted, extent.FirstRow, extent.FirstRow+extent.Rows) == 0 {
		o.Copy, o.Targets = f.options.Copy, g.stored.targets(f.output)
	}
	return g.stored.read(ctx, group.index, rows, o, func() error { return g.emitRows(emit) })
}

// wanted returns the rows of a row group that are to be read, or nil for all, and any to leave out of those.
func (f *openFile) wanted(ctx context.Context, group groupScan) (rows parquet.RowSet, deleted *dv.Set, err error) {
	extent := f.parquet.RowGroups()[group.index]
	if f.options.Only != nil {
		return rowSetOf(f.options.Only[f.file.Path], extent), nil, nil
	}
	if !group.everyMatch {
		rows, err = f.candidates(group.index)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", f.file.Path, err)
		}
		if rows != nil && rows.Len() == 0 {
			return rows, nil, nil
		}
	}
	deleted, err = f.loadDeletes()
	if err == nil {
		deleted, err = f.withEqualRows(ctx, group.index, deleted)
	}
	if err == nil && countBetween(deleted, extent.FirstRow, extent.FirstRow+extent.Rows) == extent.Rows {
		rows = parquet.RowSet{}
	}
	return rows, deleted, err
}
