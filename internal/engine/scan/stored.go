package scan

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/cast"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// storedColumns reads the columns that some mappings need, each once, and builds
// the table's columns from the current batch.
type storedColumns struct {
	file    *parquet.File
	path    string
	columns []int       // positions in the file
	slots   map[int]int // the reverse
	memos   map[*mapping]*cast.Memo

	rows arrow.RecordBatch
	// The batch's rows are in the file from first on. steps has the distance of each from there,
	// unless all rows are read.
	first int64
	steps []int32
}

func newStoredColumns(file *parquet.File, path string) *storedColumns {
	return &storedColumns{file: file, path: path, columns: []int{}, slots: map[int]int{}, memos: map[*mapping]*cast.Memo{}}
}

func (c *storedColumns) want(lists ...[]mapping) {
	for _, mappings := range lists {
		for i := range mappings {
			m := &mappings[i]
			c.memos[m] = new(cast.Memo)
			if _, known := c.slots[m.from]; !known && m.from != missing {
				c.slots[m.from], c.columns = len(c.columns), append(c.columns, m.from)
			}
		}
	}
}

// targets returns the field that each stored column becomes, or nil where its fields move.
func (c *storedColumns) targets(mappings []mapping) []*schema.Field {
	targets := make([]*schema.Field, len(c.columns))
	for i := range mappings {
		if m := &mappings[i]; m.from != missing && m.keepsPositions() {
			targets[c.slots[m.from]] = &m.field
		}
	}
	return targets
}

func (m *mapping) keepsPositions() bool {
	for i := range m.children {
		if child := &m.children[i]; child.from != i || !child.keepsPositions() {
			return false
		}
	}
	return true
}

// read calls use for each batch of some rows of a row group, or of all if rows is nil.
func (c *storedColumns) read(ctx context.Context, group int, rows parquet.RowSet, o parquet.ReadOptions, use func() error) error {
	o.Columns, o.Rows, c.steps = c.columns, rows, nil
	next := 0
	return c.file.Read(ctx, group, o, func(read arrow.RecordBatch) error {
		c.rows, c.first = read, c.file.RowGroups()[group].FirstRow+int64(next)
		if rows != nil {
			c.steps = rows.AppendNext(c.steps[:0], next, c.len())
		}
		next += int(c.position(c.len()-1)-c.first) + 1
		return use()
	})
}

// position returns where a row of the batch is in the file.
func (c *storedColumns) position(row int) int64 {
	if c.steps != nil {
		row = int(c.steps[row])
	}
	return c.first + int64(row)
}

// positions returns a column of base plus each row's position.
func (c *storedColumns) positions(base int64) arrow.Array {
	column := batch.Sequence(base+c.first, c.len())
	values := batch.Values[int64](column.Data())
	for row, step := range c.steps {
		values[row] = base + c.first + int64(step)
	}
	return column
}

func (c *storedColumns) len() int { return int(c.rows.NumRows()) }

// build returns a column for each mapping, which the caller releases.
func (c *storedColumns) build(mappings []mapping) ([]arrow.Array, error) {
	columns := make([]arrow.Array, 0, len(mappings))
	for i := range mappings {
		m := &mappings[i]
		var stored arrow.ArrayData
		if m.from != missing {
			read := c.rows.Column(c.slots[m.from])
			if batch.DeferredFor(m.field, read) != nil {
				read.Retain()
				columns = append(columns, read)
				continue
			}
			stored = read.Data()
		}
		column, err := m.column(stored, c.len(), c.memos[m])
		if err != nil {
			batch.Release(columns)
			return nil, c.fault(m.field, err)
		}
		columns = append(columns, column)
	}
	return columns, nil
}

func (c *storedColumns) fault(field schema.Field, err error) error {
	if bad, ok := errors.AsType[*cast.Error](err); ok {
		place := source.Place{File: c.path, Row: c.position(bad.Row) + 1}
		return &source.RowError{Place: place, Column: bad.Path, Err: bad.Err}
	}
	return fmt.Errorf("%s: column %q: %w", c.path, field.Name, err)
}

func (c *storedColumns) close() {
	for _, memo := range c.memos {
		memo.Release()
	}
}
