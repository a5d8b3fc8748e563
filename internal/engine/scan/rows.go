package scan

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// groupReader turns the stored batches of one row group into the scan's.
type groupReader struct {
	*openFile
	stored  *storedColumns
	deleted *dv.Set // nil unless all rows of the group are read
	filter  bool

	kept []int32 // the rows of the batch that remain, unless all do
	all  bool
}

func (g *groupReader) emitRows(emit func(source.Batch) error) error {
	if err := g.selectRows(); err != nil || !g.all && len(g.kept) == 0 {
		return err
	}
	columns, err := g.buildColumns()
	if err != nil {
		return err
	}
	count := g.stored.len()
	if !g.all {
		count = len(g.kept)
		for i, whole := range columns {
			columns[i] = batch.TakeArray(whole, g.kept)
			whole.Release()
		}
	}
	rows := batch.New(g.arrow, columns, count)
	defer rows.Release()
	return emit(source.Batch{Rows: rows, Locate: g.locate})
}

func (g *groupReader) locate(row int) source.Place {
	if !g.all {
		row = int(g.kept[row])
	}
	return source.Place{File: g.file.Path, Row: g.stored.position(row) + 1}
}

func (g *groupReader) selectRows() error {
	g.all = true
	if g.filter {
		if err := g.applyFilter(); err != nil {
			return err
		}
	}
	g.dropDeleted()
	g.all = g.all || len(g.kept) == g.stored.len()
	return nil
}

func (g *groupReader) applyFilter() error {
	columns, err := g.stored.build(g.tested)
	if err != nil {
		return err
	}
	rows := batch.New(g.filterArrow, columns, g.stored.len())
	defer rows.Release()
	if g.kept, err = g.options.Filter.Eval(rows, g.filterSchema); err != nil {
		return fmt.Errorf("%s: %w", g.file.Path, err)
	}
	g.all = false
	return nil
}

func (g *groupReader) dropDeleted() {
	first, rows := g.stored.first, g.stored.len()
	if g.deleted == nil || countBetween(g.deleted, first, first+int64(rows)) == 0 {
		return
	}
	deleted := make([]bool, rows)
	positions := g.deleted.Iterator()
	for positions.AdvanceIfNeeded(uint64(first)); positions.HasNext(); {
		row := positions.Next() - uint64(first)
		if row >= uint64(rows) {
			break
		}
		deleted[row] = true
	}
	if g.all {
		g.all, g.kept = false, slices.Grow(g.kept[:0], rows)
		for row := range int32(rows) {
			g.kept = append(g.kept, row)
		}
	}
	g.kept = slices.DeleteFunc(g.kept, func(row int32) bool { return deleted[row] })
}

func (g *groupReader) buildColumns() ([]arrow.Array, error) {
	columns, err := g.stored.build(g.output)
	if err != nil {
		return nil, err
	}
	lineage, err := g.buildLineage()
	if err != nil {
		batch.Release(columns)
		return nil, err
	}
	columns = append(columns, lineage...)
	if g.options.Origin {
		columns = append(columns, g.stored.positions(int64(OriginOf(g.number, 0))))
	}
	return columns, nil
}

func (g *groupReader) buildLineage() ([]arrow.Array, error) {
	stored, err := g.stored.build(g.lineage)
	if len(stored) == 0 || g.file.FirstRowID == schema.Unknown {
		return stored, err
	}
	defer batch.Release(stored)
	versions := batch.Sequence(0, g.stored.len())
	for row, values := 0, batch.Values[int64](versions.Data()); row < len(values); row++ {
		values[row] = g.file.RowVersion
	}
	return []arrow.Array{overridden(g.stored.positions(g.file.FirstRowID), stored[0]), overridden(versions, stored[1])}, nil
}

// overridden changes new longs where overrides has a value, and returns them.
func overridden(longs, overrides arrow.Array) arrow.Array {
	if overrides.NullN() == overrides.Len() {
		return longs
	}
	expanded := batch.Expand(overrides.Data())
	defer expanded.Release()
	values := batch.Values[int64](longs.Data())
	for row, v := range batch.Values[int64](expanded) {
		if overrides.IsValid(row) {
			values[row] = v
		}
	}
	return longs
}
