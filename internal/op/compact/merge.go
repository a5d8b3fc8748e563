package compact

import (
	"bytes"
	"container/heap"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// way is how the rows of a group's files get into the table's order. Each file is only
// expected to have that order. A row that does not ends the run with pipeline.ErrUnsorted.
type way int

const (
	unordered   way = iota // by a sort, if there is an order
	consecutive            // file after file
	interleaved            // by a merge
)

// wayToMerge also returns the files in the order in which they are read.
func (g *Group) wayToMerge(env table.Env) (way, []format.LiveFile) {
	// An open file holds a page and a dictionary of each column, and a batch.
	const mostOpen, heldPerColumn, expansion = 96, 1 << 20, 6
	keys := g.Layout.Order.Keys
	if len(keys) == 0 || g.Order != nil || g.Mark != "" || len(g.ZOrder) > 0 || g.Files[0].SpecID != g.Layout.Spec.ID {
		return unordered, nil
	}
	if files := inSequence(g.Files, keys[0]); files != nil {
		return consecutive, files
	}
	held := lists.Sum(g.Files, func(f format.LiveFile) int64 {
		pages := min(expansion*f.Size, heldPerColumn*int64(len(g.Layout.Schema)))
		if store.Scheme(f.Path) != "" {
			return pages + f.Size // which may be requested ahead
		}
		return pages
	})
	if len(g.Files) > mostOpen || held > env.Budget.Reservable()-env.Budget.Used() {
		return unordered, nil
	}
	return interleaved, g.Files
}

// inSequence puts files in the order of a key, or returns nil if their bounds overlap.
func inSequence(files []format.LiveFile, key format.SortKey) []format.LiveFile {
	if len(files) == 1 {
		return files
	}
	bounds := make(map[string]schema.Stats, len(files))
	for _, f := range files {
		bounds[f.Path], _ = f.Stats.Of(key.Source)
	}
	unbounded := func(f format.LiveFile) bool {
		stats := bounds[f.Path]
		return stats.Min.IsNull() || stats.Max.IsNull() || stats.Nulls > 0 || stats.NaNs > 0
	}
	if key.Transform.Function == partition.Bucket || slices.ContainsFunc(files, unbounded) {
		return nil
	}
	files = slices.Clone(files)
	slices.SortStableFunc(files, func(a, b format.LiveFile) int { return bounds[a.Path].Min.Compare(bounds[b.Path].Min) })
	for i := 1; i < len(files); i++ {
		if bounds[files[i-1].Path].Max.Compare(bounds[files[i].Path].Min) > 0 {
			return nil
		}
	}
	if key.Descending {
		slices.Reverse(files)
	}
	return files
}

// sortKeys holds the keys of one batch after another.
type sortKeys struct {
	batch.Keys
	order   []format.SortKey
	columns []*partition.Column
	last    []byte
}

func newSortKeys(layout *format.Layout) (*sortKeys, error) {
	columns, err := lists.TryMap(layout.Order.Keys, func(key format.SortKey) (*partition.Column, error) {
		return partition.NewColumn(layout.Schema, key.Source, key.Transform)
	})
	return &sortKeys{order: layout.Order.Keys, columns: columns}, err
}

// next moves on to more rows, which must continue the order.
func (k *sortKeys) next(rows arrow.RecordBatch) error {
	var columns []batch.KeyColumn
	for i, column := range k.columns {
		values, err := column.Values(rows)
		if err != nil {
			return err
		}
		defer values.Release()
		columns = append(columns, batch.KeyColumn{Values: values, Descending: k.order[i].Descending, NullsLast: k.order[i].NullsLast})
	}
	k.Reset()
	k.Append(columns...)
	previous := k.last
	for row := range k.Len() {
		key := k.At(row)
		if bytes.Compare(previous, key) > 0 {
			return pipeline.ErrUnsorted
		}
		previous = key
	}
	k.last = append(k.last[:0], previous...)
	return nil
}

func (k *sortKeys) close() { batch.Release(k.columns) }

// merged is the rows of sorted files in their common order, as one split.
type merged struct {
	scanner *scan.Scanner
	layout  *format.Layout
	files   []format.LiveFile
}

func (m *merged) Read(ctx context.Context, emit func(source.Batch) error) error {
	const batchRows = 8192
	var open cursors
	out := gathering{schema: m.scanner.Schema().Arrow()}
	defer out.reset()
	for number := range m.files {
		c, err := m.open(ctx, number)
		if err != nil {
			return err
		}
		defer c.close()
		open = append(open, c)
	}
	const openedAtOnce = 16
	err := parallel.Each(ctx, openedAtOnce, open, func(_ context.Context, c *cursor) error {
		_, err := c.advance()
		return err
	})
	if err != nil {
		return err
	}
	open = slices.DeleteFunc(open, func(c *cursor) bool { return c.rows == nil })
	heap.Init(&open)
	for len(open) > 0 {
		c := open[0]
		out.add(c)
		more, err := c.advance()
		if err != nil {
			return err
		}
		if more {
			heap.Fix(&open, 0)
		} else {
			heap.Pop(&open)
		}
		if len(open) == 0 || out.rows >= batchRows || out.bytes >= maxGathered {
			if err := out.flush(emit); err != nil {
				return err
			}
		}
	}
	return nil
}

// cursor is at one row of a file.
type cursor struct {
	key      []byte
	number   int
	keys     *sortKeys
	pull     func() (arrow.RecordBatch, error, bool)
	stop     func()
	rows     arrow.RecordBatch // lent by the file's reader
	row      int
	rowBytes int64
	source   int32 // the number of rows among the gathered batches, plus one
}

func (m *merged) open(ctx context.Context, number int) (*cursor, error) {
	keys, err := newSortKeys(m.layout)
	if err != nil {
		return nil, err
	}
	c := &cursor{number: number, keys: keys}
	c.pull, c.stop = iter.Pull2(func(yield func(arrow.RecordBatch, error) bool) {
		err := m.scanner.ReadAmong(ctx, m.files, number, func(b source.Batch) error {
			if !yield(b.Rows, nil) {
				return scan.ErrStop
			}
			return nil
		})
		if err != nil && !errors.Is(err, scan.ErrStop) {
			yield(nil, err)
		}
	})
	return c, nil
}

func (c *cursor) advance() (more bool, err error) {
	c.row++
	if c.row >= c.keys.Len() {
		c.rows, err, more = c.pull()
		if more && err == nil {
			err = c.keys.next(c.rows)
		}
		if !more || err != nil {
			return false, err
		}
		c.row, c.source, c.rowBytes = 0, 0, batch.Size(c.rows)/c.rows.NumRows()
	}
	c.key = c.keys.At(c.row)
	return true, nil
}

func (c *cursor) close() {
	c.stop()
	c.keys.close()
}

// cursors is a heap. Of rows that tie, those of the earlier file come first.
type cursors []*cursor

func (h *cursors) Len() int      { return len(*h) }
func (h *cursors) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *cursors) Push(c any)    { *h = append(*h, c.(*cursor)) }

func (h *cursors) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	order := bytes.Compare(a.key, b.key)
	return order < 0 || order == 0 && a.number < b.number
}

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

const maxGathered = 8 << 20

// gathering notes where the rows of the next batch are.
type gathering struct {
	schema  *arrow.Schema
	lenders []*cursor
	batches []arrow.RecordBatch
	spans   []batch.Span
	rows    int
	bytes   int64
}

func (g *gathering) add(c *cursor) {
	if c.source == 0 {
		c.rows.Retain()
		g.lenders, g.batches = append(g.lenders, c), append(g.batches, c.rows)
		c.source = int32(len(g.batches))
	}
	g.spans = batch.AppendSpan(g.spans, batch.Span{Source: c.source - 1, Start: int32(c.row), End: int32(c.row) + 1})
	g.rows, g.bytes = g.rows+1, g.bytes+c.rowBytes
}

func (g *gathering) flush(emit func(source.Batch) error) error {
	defer g.reset()
	columns, raws := make([]arrow.Array, g.schema.NumFields()), make([]batch.Raw, len(g.batches))
	for i := range columns {
		for j, from := range g.batches {
			plain := batch.Expand(from.Column(i).Data())
			defer plain.Release()
			raws[j] = batch.RawOf(plain)
		}
		columns[i] = batch.Array(batch.Splice(g.schema.Field(i).Type, raws, g.spans))
	}
	rows := batch.New(g.schema, columns, g.rows)
	defer rows.Release()
	return emit(source.Batch{Rows: rows})
}

func (g *gathering) reset() {
	for _, c := range g.lenders {
		c.source = 0
	}
	batch.Release(g.batches)
	*g = gathering{schema: g.schema, lenders: g.lenders[:0], batches: g.batches[:0], spans: g.spans[:0]}
}
