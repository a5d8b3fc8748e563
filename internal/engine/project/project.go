// Package project is the stage that turns input rows into rows of a table.
//
// It matches columns by name, casts them, fills in those that the input omits,
// and applies the table's rules. A row passes whole and unchanged in value, or
// is refused once, with its place in the input.
package project

import (
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/cast"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// Options adjust a Projector.
type Options struct {
	// Reject decides the fate of bad rows. Without it the first one is an error.
	Reject source.Reject
	// Extra are trailing columns that pass through. They are matched by name too.
	Extra schema.Schema
	// CheckUTF8 is for input whose strings nobody has checked.
	CheckUTF8 bool
	Numbering Numbering
}

// Projector is safe for concurrent use.
type Projector struct {
	options Options
	columns schema.Schema // the table's, then the extra ones
	arrow   *arrow.Schema
	rules   rules
	// numbered holds the identity columns that Numbering applies to, by their positions.
	numbered map[int]schema.Identity
	memos    []cast.Memo
	recent   atomic.Pointer[[]*mapping]
}

// New returns a projector onto a table, or an error that matches
// format.ErrUnsupported if the table has a rule that we cannot evaluate.
func New(layout *format.Layout, o Options) (*Projector, error) {
	tableRules, err := parseRules(layout)
	if err != nil {
		return nil, err
	}
	columns := slices.Concat(layout.Schema, o.Extra)
	p := &Projector{
		options: o, columns: columns, arrow: columns.Arrow(), rules: tableRules, memos: make([]cast.Memo, len(columns)),
		numbered: map[int]schema.Identity{},
	}
	for i, column := range layout.Schema {
		if o.Numbering.numbers(layout.Rows, column.ID) {
			p.numbered[i], columns[i].Required = layout.Rows.Identity[column.ID], false
		}
	}
	return p, nil
}

// Close frees the dictionaries that p remembers.
func (p *Projector) Close() {
	for i := range p.memos {
		p.memos[i].Release()
	}
}

// Apply returns the good rows of b, with the table's columns and then the extra
// ones. The error for a bad row is a *source.RowError. The caller releases the result.
func (p *Projector) Apply(b source.Batch) (arrow.RecordBatch, error) {
	rows, _, err := p.Select(b)
	return rows, err
}

// Select is Apply that also returns the positions in b of the rows that it
// kept. They are nil if it kept all.
func (p *Projector) Select(b source.Batch) (rows arrow.RecordBatch, kept []int32, err error) {
	w := work{Projector: p, input: b.Rows, rows: int(b.Rows.NumRows()), arrays: make([]arrow.Array, len(p.columns))}
	if rows, err = w.run(); err != nil {
		return nil, nil, b.Fault(err)
	}
	if w.faults == nil {
		return rows, nil, nil
	}
	defer rows.Release()
	kept = make([]int32, 0, w.rows)
	for row, bad := range w.faults {
		if bad == nil {
			kept = append(kept, int32(row))
			continue
		}
		if b.Locate != nil {
			bad.Place = b.Locate(row)
		}
		if bad.Row == 0 && bad.Line == 0 {
			bad.Row = int64(row) + 1
		}
		if err := p.options.Reject.Row(bad); err != nil {
			return nil, nil, err
		}
	}
	return batch.Take(rows, kept), kept, nil
}

// work is the projection of one batch.
type work struct {
	*Projector
	input  arrow.RecordBatch
	rows   int
	arrays []arrow.Array
	faults []*source.RowError // each row's first; nil while there is none
}

func (w *work) refuse(row int, column string, err error) {
	if w.faults == nil {
		w.faults = make([]*source.RowError, w.rows)
	}
	if w.faults[row] == nil {
		w.faults[row] = &source.RowError{Column: column, Err: err}
	}
}

func (w *work) run() (arrow.RecordBatch, error) {
	defer func() {
		for _, a := range w.arrays {
			if a != nil {
				a.Release()
			}
		}
	}()
	m, err := w.mappingFor(w.input.Schema())
	if err != nil {
		return nil, err
	}
	for i, position := range m.sources {
		if position >= 0 {
			err = w.take(i, position)
		} else {
			w.arrays[i] = batch.Repeat(w.columns[i], w.columns[i].Default, w.rows)
		}
		if err != nil {
			return nil, err
		}
	}
	for i, identity := range w.numbered {
		if err := w.number(i, identity); err != nil {
			return nil, err
		}
	}
	if err := w.computeOmitted(m); err != nil {
		return nil, err
	}
	rows := w.batch()
	if err := w.check(rows, m); err != nil {
		rows.Release()
		return nil, err
	}
	return rows, nil
}

// take casts the input's column at position to column i.
func (w *work) take(i, position int) error {
	given := w.input.Column(position)
	if batch.DeferredFor(w.columns[i], given) != nil {
		given.Retain()
		w.arrays[i] = given
		return nil
	}
	if given.Len() > w.rows {
		given = array.NewSlice(given, 0, int64(w.rows))
		defer given.Release()
	}
	return w.set(i, given, cast.Options{
		KeepDictionary: true, CheckUTF8: w.options.CheckUTF8, Memo: &w.memos[i],
		Metadata: w.input.Schema().Field(position).Metadata,
	})
}

func (w *work) set(i int, a arrow.Array, o cast.Options) error {
	a = batch.Decoded(a)
	out, bad, err := cast.Sift(a, w.columns[i], o)
	if err != nil {
		return err
	}
	if column := w.columns[i]; column.Guess != schema.Declared && column.Type.Kind != schema.String {
		w.refuseMisfits(column, a, bad)
	}
	for _, fault := range bad {
		w.refuse(fault.Row, fault.Path, fault.Err)
	}
	if w.arrays[i] != nil {
		w.arrays[i].Release()
	}
	w.arrays[i] = out
	return nil
}

// batch returns the columns as they stand.
func (w *work) batch() arrow.RecordBatch {
	for _, a := range w.arrays {
		a.Retain()
	}
	return batch.New(w.arrow, slices.Clone(w.arrays), w.rows)
}
