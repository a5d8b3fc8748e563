package changes

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/cast"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// Rows returns the changes. Where rows have both gone and come, they are sorted by what
// identifies a row: the table's key, else its row ids, else all of its values. Two that
// are equal then cancel out, and two of one key or id are an update.
func (d *Difference) Rows() (source.Source, error) {
	bothWays := len(d.gone.files) > 0 && len(d.came.files) > 0
	byID := bothWays && len(d.layout.Key) == 0 && d.haveIDs()
	gone, columns, err := d.read(d.gone, update.Deleted, byID)
	if err != nil {
		return nil, err
	}
	came, _, err := d.read(d.came, update.Inserted, byID)
	if err != nil {
		return nil, err
	}
	if !bothWays {
		return source.Concat(gone, came), nil
	}
	p := &pairing{Difference: d, unsorted: []source.Source{gone, came}, columns: columns}
	for i, column := range d.layout.Schema {
		p.values = append(p.values, i)
		if slices.Contains(d.layout.Key, column.ID) {
			p.identity = append(p.identity, i)
		}
	}
	if byID {
		p.identity = []int{len(d.layout.Schema)}
	}
	return source.Of(p.Describe(), -1, p), nil
}

// haveIDs reports whether all rows of both sides have row ids.
func (d *Difference) haveIDs() bool {
	lacksIDs := func(f format.LiveFile) bool { return f.FirstRowID == schema.Unknown }
	return d.layout.Lineage != nil && d.gone.layout == d.layout && d.came.layout == d.layout &&
		!slices.ContainsFunc(d.gone.files, lacksIDs) && !slices.ContainsFunc(d.came.files, lacksIDs)
}

// read returns the rows of a side, with any lineage and then their type.
func (d *Difference) read(side rowsOf, kind string, lineage bool) (source.Source, schema.Schema, error) {
	options := scan.Options{Only: side.rows, Lineage: lineage, Dictionaries: true, Budget: d.env.Budget}
	scanner, err := scan.New(d.env.Store, side.layout, options)
	if err != nil {
		return nil, nil, err
	}
	rows, columns := scanner.Source(side.files), append(slices.Clone(scanner.Schema()), update.ChangeType)
	if side.layout != d.layout {
		rows, columns = source.Map(rows, d.convert(side.layout)), d.Columns()
	}
	like := columns.Arrow()
	return source.Map(rows, func(b source.Batch, emit func(source.Batch) error) error {
		typed := batch.Extend(like, b.Rows, batch.Repeat(update.ChangeType, schema.BytesValue(kind), int(b.Rows.NumRows())))
		defer typed.Release()
		return b.EmitAs(batch.Plain(like, typed), emit)
	}), columns, nil
}

// convert gives the rows of an earlier layout the columns of the same names, exactly.
func (d *Difference) convert(was *format.Layout) source.Step {
	like := d.layout.Schema.Arrow()
	return func(b source.Batch, emit func(source.Batch) error) (err error) {
		columns, count := make([]arrow.Array, len(d.layout.Schema)), int(b.Rows.NumRows())
		for i, field := range d.layout.Schema {
			if j := positionIn(was, field); j < 0 {
				columns[i] = batch.Repeat(field, field.Initial, count)
			} else if columns[i], err = cast.Array(b.Rows.Column(j), field, cast.Options{Metadata: b.Rows.Schema().Field(j).Metadata}); err != nil {
				return fmt.Errorf("%w: column %q has been made anew, and cannot hold what it did: %w", ErrIncomparable, field.Name, err)
			}
		}
		return b.EmitAs(batch.New(like, columns, count), emit)
	}
}
