package scan

import (
	"context"
	"errors"
	"math"

	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// This file finds the rows of a row group that are worth decoding. A nil set is all of them.

// rowSetOf returns those of a file's rows that lie in a row group.
func rowSetOf(positions *dv.Set, group parquet.RowGroup) parquet.RowSet {
	rows := parquet.NewRowSet(group.Rows)
	within := dv.Of()
	within.AddRange(uint64(group.FirstRow), uint64(group.FirstRow+group.Rows))
	within.And(positions)
	var buffer [512]uint64
	for all, n := within.ManyIterator(), 1; n > 0; {
		n = all.NextMany(buffer[:])
		for _, position := range buffer[:n] {
			rows.Add(int(position - uint64(group.FirstRow)))
		}
	}
	return rows
}

// indexed returns the columns of the filter whose bloom filters and page indexes are in the table's terms.
func (f *openFile) indexed() map[int]int {
	columns := map[int]int{}
	for i := range f.tested {
		if m := &f.tested[i]; m.from != missing && !m.field.Type.Nested() && m.keepsBounds() {
			columns[m.field.ID] = m.from
		}
	}
	return columns
}

// mayHoldMatch asks the bloom filters for the values that the filter lists.
func (f *openFile) mayHoldMatch(group int) (may bool, failure error) {
	columns := f.indexed()
	may = f.options.Filter.MayMatchAmong(f.groupStats(group), func(id int, values []schema.Value) bool {
		column, isIndexed := columns[id]
		if !isIndexed {
			return true
		}
		holds, err := f.parquet.MayHold(group, column, values)
		failure = errors.Join(failure, err)
		return holds
	})
	return may, failure
}

// matchingPages returns the rows of the pages whose bounds allow a match.
func (f *openFile) matchingPages(group int) (parquet.RowSet, error) {
	ahead := map[int][]parquet.Page{}
	for id, column := range f.indexed() {
		pages, err := f.parquet.Pages(group, column)
		if err != nil {
			return nil, err
		}
		if pages != nil {
			ahead[id] = pages
		}
	}
	if len(ahead) == 0 {
		return nil, nil
	}
	total, stats := f.parquet.RowGroups()[group].Rows, f.groupStats(group)
	rows := parquet.NewRowSet(total)
	// The pages of different columns end at different rows. A step goes to the nearest end.
	for start := 0; start < int(total); {
		end := math.MaxInt
		for id, pages := range ahead {
			if pages[0].End == start {
				ahead[id] = pages[1:]
			}
			stats[id], end = ahead[id][0].Stats, min(end, ahead[id][0].End)
		}
		if f.options.Filter.MayMatch(partition.Spec{}, nil, stats) {
			rows.AddRange(start, end)
		}
		start = end
	}
	if rows.Len() == int(total) {
		return nil, nil
	}
	return rows, nil
}

// mayHoldMatches asks about several row groups at once, which hides the latency of an object store.
func (f *openFile) mayHoldMatches() ([]bool, error) {
	const groupsAtOnce = 16
	may := make([]bool, len(f.parquet.RowGroups()))
	return may, parallel.All(groupsAtOnce, f.groups(), func(group groupScan) (err error) {
		may[group.index], err = f.mayHoldMatch(group.index)
		return err
	})
}

// candidates returns the rows that the file's indexes do not rule out.
func (f *openFile) candidates(group int) (parquet.RowSet, error) {
	// From an object store all pages are requested anyway, and their index would take more requests.
	if isRemote(f.file.Path) {
		may, err := f.askAllFilters()
		if err != nil || !may[group] {
			return parquet.RowSet{}, err
		}
		return nil, nil
	}
	may, err := f.mayHoldMatch(group)
	if err != nil || !may {
		return parquet.RowSet{}, err
	}
	return f.matchingPages(group)
}

// errMany ends a search for matches that are too many to be worth reading one by one.
var errMany = errors.New("many rows match")

// scout reads the filter's columns alone, and returns the matches among some rows, or
// errMany. From an object store the further request would cost more than it saves.
func (g *groupReader) scout(ctx context.Context, group int, among parquet.RowSet) (parquet.RowSet, error) {
	const largestShare = 8
	scout := groupReader{openFile: g.openFile, stored: newStoredColumns(g.parquet, g.file.Path)}
	defer scout.stored.close()
	scout.stored.want(g.tested)
	if isRemote(g.file.Path) || len(g.stored.columns) <= 2*len(scout.stored.columns) {
		return nil, errMany
	}
	extent := g.parquet.RowGroups()[group]
	found, count := parquet.NewRowSet(extent.Rows), int64(0)
	err := scout.stored.read(ctx, group, among, g.readOptions(), func() error {
		if err := scout.applyFilter(); err != nil {
			return err
		}
		for _, row := range scout.kept {
			found.Add(int(scout.stored.position(int(row)) - extent.FirstRow))
		}
		count += int64(len(scout.kept))
		if count > extent.Rows/largestShare {
			return errMany
		}
		return nil
	})
	return found, err
}
