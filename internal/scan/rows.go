package scan

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/batch"
	"github.com/lakeweir/lakeweir/internal/dv"
	"github.com/lakeweir/lakeweir/internal/schema"
	"github.com/lakeweir/lakeweir/internal/source"
)

// groupReader turns the stored batches of one row group into the scan's.
type groupReader struct {
	*openFile
	stored  *storedColumns
	deleted *dv.Set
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
	return source.Place{File: g.file.Path, Row: g.stored.first + int64(row) + 1}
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
	if countBetween(g.deleted, first, first+int64(rows)) == 0 {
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
	if g.options.Position {
		columns = append(columns, sequence(g.stored.first, 1, g.stored.len(), nil))
	}
	lineage, err := g.stored.build(g.lineage)
	if err != nil {
		releaseAll(columns)
		return nil, err
	}
	if len(lineage) == 0 || g.file.FirstRowID == schema.Unknown {
		return append(columns, lineage...), nil
	}
	defer releaseAll(lineage)
	return append(columns,
		sequence(g.file.FirstRowID+g.stored.first, 1, g.stored.len(), lineage[0]),
		sequence(g.file.RowVersion, 0, g.stored.len(), lineage[1])), nil
}

// sequence returns longs that count from first, except where overrides has a value.
func sequence(first, step int64, rows int, overrides arrow.Array) arrow.Array {
	buffer, values := batch.Allocate[int64](rows)
	for i := range values {
		values[i] = first + step*int64(i)
	}
	if overrides != nil && overrides.NullN() < rows {
		expanded := batch.Expand(overrides.Data())
		defer expanded.Release()
		for i, v := range batch.Values[int64](expanded) {
			if overrides.IsValid(i) {
				values[i] = v
			}
		}
	}
	return batch.Array(batch.Assemble(arrow.PrimitiveTypes.Int64, rows, []*memory.Buffer{nil, buffer}))
}
