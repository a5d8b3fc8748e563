//go:build cgo

package session

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/op/sql/duck"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// numberedView is the source of a merge that is read where it is. It is its key too.
const numberedView = "lakeweir numbered"

// readInPlace spares a large source its copy, if that is a table or typed files. They give
// the same rows in the same order at each reading, and a reading costs only its columns.
func (m *merging) readInPlace(ctx context.Context) (can bool, _ error) {
	i := slices.IndexFunc(m.Sources, func(s syntax.Source) bool { return s.At == m.join.PlainAt && s.Point == nil })
	if i < 0 || m.With != nil {
		return false, nil
	}
	key, _ := m.resolve(ctx, m.Sources[i])
	var rows duck.Table
	switch relation := m.relations[key].(type) {
	case *snapshot:
		rows = relation.again()
	case *files:
		if !relation.input.IsText() {
			rows = relation
		}
	}
	if rows == nil {
		return false, nil
	}
	estimate, err := rows.EstimateRows()
	if err != nil || estimate <= listedKeys {
		return false, err
	}
	source := &numbered{Table: rows}
	m.relations[numberedView] = source
	if err := m.createView(ctx, []string{numberedView}, numberedView); err != nil {
		return false, err
	}
	m.columns, m.identified = rows.Columns(), syntax.QuoteName(numberedView)
	m.rows, err = m.count(ctx, m.identified)
	source.rows = m.rows
	return true, err
}

// numbered adds sourceIDColumn to a relation, which counts its rows.
type numbered struct {
	duck.Table
	rows int64
}

var sourceIDField = schema.Field{Name: sourceIDColumn, Type: schema.Of(schema.Long)}

func (n *numbered) Columns() schema.Schema {
	return append(slices.Clone(n.Table.Columns()), sourceIDField)
}
func (n *numbered) EstimateRows() (int64, error) { return n.rows, nil }

func (n *numbered) Read(positions []int) (duck.Batches, error) {
	columns := n.Columns()
	place := slices.Index(positions, len(columns)-1)
	if place < 0 {
		return n.Table.Read(positions)
	}
	wanted := schema.Schema(lists.Pick(columns, positions))
	batches, err := n.Table.Read(slices.Delete(slices.Clone(positions), place, place+1))
	return &numbering{Batches: batches, like: wanted.Arrow(), place: place}, err
}

type numbering struct {
	duck.Batches
	like    *arrow.Schema
	place   int
	earlier int64
	lent    arrow.RecordBatch
}

func (n *numbering) Next() (arrow.RecordBatch, error) {
	n.takeBack()
	rows, err := n.Batches.Next()
	if err != nil {
		return nil, err
	}
	columns, count := slices.Clone(rows.Columns()), int(rows.NumRows())
	for _, column := range columns {
		column.Retain()
	}
	n.lent = batch.New(n.like, slices.Insert(columns, n.place, batch.Sequence(n.earlier, count)), count)
	n.earlier += int64(count)
	return n.lent, nil
}

func (n *numbering) takeBack() {
	if n.lent != nil {
		n.lent.Release()
		n.lent = nil
	}
}

func (n *numbering) Close() {
	n.takeBack()
	n.Batches.Close()
}
