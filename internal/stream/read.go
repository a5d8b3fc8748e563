package stream

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/batch"
	"github.com/lakeweir/lakeweir/internal/expr"
	"github.com/lakeweir/lakeweir/internal/format"
	"github.com/lakeweir/lakeweir/internal/scan"
	"github.com/lakeweir/lakeweir/internal/schema"
	"github.com/lakeweir/lakeweir/internal/source"
	"github.com/lakeweir/lakeweir/internal/table"
)

// ReadOptions selects rows and columns.
type ReadOptions struct {
	// MinLSN is a position to wait for.
	MinLSN int64
	// Columns are all by default.
	Columns []string
	Where   string
}

// Reader returns a table's rows as they are at one position. It must be closed.
type Reader struct {
	*scan.Reader
	view   *view
	schema schema.Schema
}

// Schema returns the columns of the batches.
func (r *Reader) Schema() schema.Schema { return r.schema }

// LSN returns the position that the rows are at.
func (r *Reader) LSN() int64 { return r.view.lsn }

// Close stops reading, and frees the buffered rows that only this reader kept.
func (r *Reader) Close() {
	r.Reader.Close()
	r.view.release()
}

// Read returns the rows as of the latest commit, once that is at or after MinLSN.
func (s *Stream) Read(ctx context.Context, o ReadOptions) (*Reader, error) {
	if err := s.Wait(ctx, o.MinLSN); err != nil {
		return nil, err
	}
	v, err := s.view(ctx)
	if errors.Is(err, errNeedsFlush) {
		if err = s.Flush(ctx); err == nil {
			v, err = s.viewTable(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	rows, columns, err := v.source(ctx, o)
	if err != nil {
		v.release()
		return nil, err
	}
	return &Reader{Reader: scan.NewReader(ctx, rows, s.env.Threads), view: v, schema: columns}, nil
}

// errNeedsFlush means that only a flush can work out what the buffer does to the table.
var errNeedsFlush = errors.New("the buffer cannot be read before it is flushed")

// view is a version of the table, and the layers of the buffer that it lacks.
type view struct {
	table.Opened
	shelf  *shelf
	shape  *shape
	layers []*layer
	lsn    int64
}

func (v *view) release() {
	for _, l := range v.layers {
		l.generation.release(v.shelf)
	}
	v.layers = nil
}

func (s *Stream) viewTable(ctx context.Context) (*view, error) {
	opened, at, err := s.look(ctx)
	if err != nil {
		return nil, err
	}
	sh, err := s.shapeOf(opened.Snapshot)
	return &view{Opened: opened, shelf: s.shelf, shape: sh, lsn: at.lsn}, err
}

// view takes the buffer first and the table second, so a flush between the two
// leaves no gap.
func (s *Stream) view(ctx context.Context) (*view, error) {
	taken := &view{shelf: s.shelf}
	defer taken.release()
	s.mu.Lock()
	flushed, accepted, err := s.flushed, s.accepted, s.refusal()
	for _, g := range s.generations() {
		g.readers.Add(1)
		taken.layers = append(taken.layers, &layer{generation: g, chunks: slices.Clone(g.chunks), count: g.count, end: g.end})
	}
	s.mu.Unlock()
	if err == nil {
		err = s.sync(accepted.lsn)
	}
	if err != nil {
		return nil, err
	}
	v, err := s.viewTable(ctx)
	if err != nil {
		return nil, err
	}
	inTable := 0
	for ; inTable < len(taken.layers) && taken.layers[inTable].end.lsn <= v.lsn; inTable++ {
		flushed = taken.layers[inTable].end
	}
	if v.lsn < accepted.lsn && v.lsn != flushed.lsn {
		return nil, s.fail(movedError(flushed, position{lsn: v.lsn}))
	}
	v.layers, taken.layers, v.lsn = taken.layers[inTable:], taken.layers[:inTable], max(v.lsn, accepted.lsn)
	if err := v.indexLayers(); err != nil {
		v.release()
		return nil, err
	}
	return v, nil
}

func (v *view) indexLayers() (err error) {
	keyed := v.shape.keyed()
	for _, l := range v.layers {
		if slices.ContainsFunc(l.chunks, func(c *chunk) bool { return c.keeps || c.deletes && !keyed }) {
			return errNeedsFlush
		}
		if !keyed {
			continue
		}
		if l.history, err = l.generation.latest.extend(l.chunks, l.count, v.shape, v.shelf.budget); err != nil {
			return err
		}
		if l.history == nil {
			return errNeedsFlush
		}
	}
	return nil
}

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
		if buffered = slices.Insert(buffered, 0, rows); truncated {
			return source.Concat(buffered...), columns, nil
		}
	}
	stored, err := q.tableSource(ctx)
	return source.Concat(slices.Insert(buffered, 0, stored)...), columns, err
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
	ids, returned := make([]int, len(scanned)), make([]int, len(scanned))
	for i, position := range scanned {
		ids[i], returned[i] = layout.Schema[position].ID, i
	}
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
	return source.Map(scanner.Source(files), q.hide(q.layers, key, returned[:len(q.columns)])), err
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
	rows = &splitList{splits: splits}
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
		visible := make([]int32, keys.Len())
		for row := range visible {
			visible[row] = int32(row)
		}
		for _, l := range layers {
			visible = l.untouched(&keys, visible)
		}
		return emitSubset(selected, visible, emit)
	}
}
