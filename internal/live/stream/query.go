package stream

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// query is a read of a view.
type query struct {
	*view
	// columns holds the positions of those that are returned.
	columns []int
	filter  *expr.Predicate
}

func (v *view) source(ctx context.Context, o ReadOptions) (source.Source, schema.Schema, error) {
	q, all := &query{view: v}, v.shape.layout.Schema
	ids, err := scan.ColumnIDs(all, o.Columns)
	if err == nil && o.Where != "" {
		q.filter, err = expr.ParsePredicate(o.Where, all)
	}
	if err != nil {
		return nil, nil, invalid(err)
	}
	var columns schema.Schema
	for _, id := range ids {
		path, field := all.Find(id)
		q.columns, columns = append(q.columns, path[0]), append(columns, field)
	}
	if ids == nil {
		columns = all
		for i := range all {
			q.columns = append(q.columns, i)
		}
	}
	var buffered []source.Source
	for i, l := range slices.Backward(v.layers) {
		rows, truncated := q.layerSource(l, v.layers[i+1:])
		buffered = slices.Insert(buffered, 0, rows)
		if truncated {
			return source.Concat(buffered...), columns, nil
		}
	}
	if q.asksForBufferedKey() {
		return source.Concat(buffered...), columns, nil
	}
	stored, err := q.tableSource(ctx)
	return source.Concat(slices.Insert(buffered, 0, stored)...), columns, err
}

// asksForBufferedKey is true if the filter names one key, whose latest change is in
// the buffer. Reading a write back then costs no scan of the table.
func (q *query) asksForBufferedKey() bool {
	if q.filter == nil || !q.shape.keyed() {
		return false
	}
	var columns []arrow.Array
	for _, field := range q.shape.identity.Columns {
		value, pinned := q.filter.Pinned(field.ID)
		if !pinned {
			return false
		}
		columns = append(columns, batch.Repeat(field, value, 1))
	}
	var key batch.Keys
	q.shape.identity.Encode(&key, columns)
	return slices.ContainsFunc(q.layers, func(l *layer) bool { return len(l.untouched(&key, []int32{0})) == 0 })
}

func (q *query) tableSource(ctx context.Context) (source.Source, error) {
	layout, scanned := q.shape.layout, slices.Clone(q.columns)
	var key []int
	for _, position := range q.shape.identity.Positions {
		if len(q.layers) == 0 || !q.shape.keyed() {
			break
		}
		if !slices.Contains(scanned, position) {
			scanned = append(scanned, position)
		}
		key = append(key, slices.Index(scanned, position))
	}
	ids := lists.Map(scanned, func(position int) int { return layout.Schema[position].ID })
	scanner, err := scan.New(q.Env.Store, layout, scan.Options{Columns: ids, Filter: q.filter, Budget: q.Env.Budget})
	if err != nil {
		return nil, err
	}
	var wanted format.FileQuery
	if q.filter != nil {
		wanted = format.FileQuery{Filter: q.filter, Stats: true}
	}
	files, err := q.Snapshot.Files(ctx, wanted)
	if key == nil {
		return scanner.Source(files), err
	}
	return source.Map(scanner.Source(files), q.hide(q.layers, key, lists.Positions(len(q.columns)))), err
}

// layerSource also reports whether the layer hides all that is below it.
func (q *query) layerSource(l *layer, above []*layer) (rows source.Source, truncated bool) {
	var splits []source.Split
	for first, c := range numbered(l.chunks) {
		if c.truncates {
			splits, truncated = nil, true
		} else {
			splits = append(splits, chunkSplit(c, q.shape, first, l.replaced))
		}
	}
	rows = source.Of(bufferName, -1, splits...)
	if q.filter != nil {
		rows = source.Map(rows, q.applyFilter)
	}
	if !q.shape.keyed() {
		above = nil
	}
	return source.Map(rows, q.hide(above, q.shape.identity.Positions, q.columns)), truncated
}

func (q *query) applyFilter(b source.Batch, emit func(source.Batch) error) error {
	matching, err := q.filter.Eval(b.Rows, q.shape.layout.Schema)
	if err != nil {
		return err
	}
	return emitSubset(b.Rows, matching, emit)
}

func emitSubset(rows arrow.RecordBatch, indices []int32, emit func(source.Batch) error) error {
	if len(indices) == 0 {
		return nil
	}
	subset := batch.Subset(rows, indices)
	defer subset.Release()
	return emit(source.Batch{Rows: subset})
}

// hide returns a step that selects columns of the rows whose key no layer touches.
func (q *query) hide(layers []*layer, key, columns []int) source.Step {
	return func(b source.Batch, emit func(source.Batch) error) error {
		selected := batch.Select(b.Rows, columns)
		defer selected.Release()
		if len(layers) == 0 {
			return emit(source.Batch{Rows: selected})
		}
		var keys batch.Keys
		q.shape.identity.Encode(&keys, columnsAt(b.Rows, key))
		visible := lists.Positions(int32(keys.Len()))
		for _, l := range layers {
			visible = l.untouched(&keys, visible)
		}
		return emitSubset(selected, visible, emit)
	}
}
