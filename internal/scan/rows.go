package scan

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/batch"
	"github.com/lakeweir/lakeweir/internal/schema"
	"github.com/lakeweir/lakeweir/internal/source"
)

// groupReader turns the stored batches of one row group into the scan's.
type groupReader struct {
	*openFile
	stored  *storedColumns
	deletes *fileDeletes
	filter  bool

	kept []int32 // the rows of the batch that remain, unless all do
	all  bool
	keys batch.Keys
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
	g.dropPositions()
	for i := range g.deletes.equalities {
		if err := g.dropEqual(&g.deletes.equalities[i]); err != nil {
			return err
		}
	}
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

// drop calls deleted for the remaining rows, in order.
func (g *groupReader) drop(deleted func(row int32) bool) {
	if g.all {
		g.all, g.kept = false, slices.Grow(g.kept[:0], g.stored.len())
		for row := range int32(g.stored.len()) {
			g.kept = append(g.kept, row)
		}
	}
	g.kept = slices.DeleteFunc(g.kept, deleted)
}

func (g *groupReader) dropPositions() {
	first := g.stored.first
	if g.deletes.countBetween(first, first+int64(g.stored.len())) == 0 {
		return
	}
	deleted := make([]bool, g.stored.len())
	positions := g.deletes.positions.Iterator()
	for positions.AdvanceIfNeeded(uint64(first)); positions.HasNext(); {
		row := positions.Next() - uint64(first)
		if row >= uint64(len(deleted)) {
			break
		}
		deleted[row] = true
	}
	g.drop(func(row int32) bool { return deleted[row] })
}

func (g *groupReader) dropEqual(rule *equality) error {
	if err := buildKeys(&g.keys, g.stored, rule.columns); err != nil {
		return err
	}
	g.drop(func(row int32) bool { return rule.deletes(g.keys.At(int(row))) })
	return nil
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
