//go:build cgo

package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// valuesAtOnce keeps DuckDB's cost of a query, and of a wide one, both small.
const valuesAtOnce = 256

// expression returns what DuckDB evaluates for a value of a column. A number for a
// numeric column stays text, so that it is read once, into that column's type, as a
// load would read it: DuckDB would make 0.1 a decimal, and round 1e30 to a double.
func expression(v syntax.Value, t schema.Type) syntax.Text {
	if v.Number != "" && t.IsNumber() {
		return syntax.QuoteString(v.Number)
	}
	return syntax.Fill("(?)", v.Text)
}

// evaluate returns one row, with a column for each expression. The caller releases it.
func (w *write) evaluate(ctx context.Context, expressions []syntax.Text) (arrow.RecordBatch, error) {
	text := syntax.Fill("? SELECT ?", w.With, syntax.List(expressions))
	query, err := w.db.Prepare(ctx, text.String())
	if err != nil {
		return nil, w.within(text, err)
	}
	defer query.Close()
	if len(query.Columns) != len(expressions) {
		return nil, errors.New("a value must be one value, not several columns")
	}
	if err := checkStorable(query); err != nil {
		return nil, err
	}
	row, err := query.OnlyRow(ctx)
	if bad, found := errors.AsType[*source.RowError](err); found {
		return nil, fmt.Errorf("%s: %w", bad.Column, bad.Err)
	}
	return row, w.within(text, err)
}

func (w *write) fillFromValues(ctx context.Context) error {
	if w.options.Evolve {
		return option.Errorf("the rows of VALUES have no one type for {evolve} to go by; use INSERT … SELECT")
	}
	rows, err := w.startValues(ctx)
	if err != nil {
		return err
	}
	// To an upsert, a column that a row lacks is one to keep, which DEFAULT does not mean.
	if w.options.Mode == format.Upsert && slices.ContainsFunc(slices.Concat(w.Values...), func(v syntax.Value) bool { return v.Default }) {
		return rows.locate(rows.withDefaults(func(whole source.Source) error { return w.finish(ctx, whole) }))
	}
	return rows.locate(w.finish(ctx, rows))
}

func (w *write) startValues(ctx context.Context) (*values, error) {
	first := w.Values[0]
	names, err := w.columnNames(len(first), first[0].At)
	if err != nil {
		return nil, err
	}
	for _, row := range w.Values {
		if len(row) != len(first) {
			return nil, syntax.Errorf(row[0].At, "the number of values is %d here, and %d in the first row", len(row), len(first))
		}
	}
	for i, name := range names {
		column := schema.Field{Name: name, Type: schema.Of(schema.Void)}
		if w.isBlank(name) {
			column.Type = w.typeOfValues(ctx, i)
		}
		w.options.Columns = append(w.options.Columns, column)
	}
	if err := w.start(ctx); err != nil {
		return nil, err
	}
	if err := w.checkColumns(names); err != nil {
		return nil, err
	}
	rows := &values{write: w}
	for _, name := range names {
		columns := w.txn.State().InputColumns()
		rows.columns = append(rows.columns, columns[columns.Index(name)])
	}
	return rows, nil
}

// values is a VALUES list as a source. Each value reaches the table's cast in its own
// type. DuckDB would first force a column's values into one, which may round them.
type values struct {
	*write
	columns schema.Schema
	handed  bool
}

// withDefaults lends use the rows in the table's types, and with a value for each DEFAULT.
func (v *values) withDefaults(use func(source.Source) error) error {
	rules := v.txn.State().Target.Layout.Rows
	given := &format.Layout{Schema: v.columns, Rows: format.RowRules{Defaults: rules.Defaults, Identity: rules.Identity}}
	projector, err := project.New(given, project.Options{Numbering: project.Numbering{Fresh: true}})
	if err != nil {
		return err
	}
	defer projector.Close()
	return use(source.Map(v, func(b source.Batch, emit func(source.Batch) error) (err error) {
		if b.Rows, err = projector.Apply(b); err != nil {
			return err
		}
		defer b.Rows.Release()
		return emit(b)
	}))
}

// locate gives the error of a row the place of its value.
func (v *values) locate(err error) error {
	if bad, found := errors.AsType[*source.RowError](err); found && bad.Row >= 1 && bad.Row <= int64(len(v.Values)) {
		return &syntax.Error{At: v.Values[bad.Row-1][max(v.columns.Index(bad.Column), 0)].At, Err: err}
	}
	return err
}

func (v *values) Describe() string { return fmt.Sprintf("VALUES (%d rows)", len(v.Values)) }

// Next gives one split, so that a short list makes one file.
func (v *values) Next(context.Context) (source.Split, error) {
	if v.handed {
		return nil, io.EOF
	}
	v.handed = true
	return source.SplitFunc(func(ctx context.Context, emit func(source.Batch) error) error {
		step := max(valuesAtOnce/len(v.columns), 1)
		for first := 0; first < len(v.Values); first += step {
			if err := v.read(ctx, first, min(first+step, len(v.Values)), emit); err != nil {
				return err
			}
		}
		return nil
	}), nil
}

func (v *values) read(ctx context.Context, first, end int, emit func(source.Batch) error) error {
	var expressions []syntax.Text
	for _, row := range v.Values[first:end] {
		for i, value := range row {
			if value.Default {
				value.Text = syntax.Plain("NULL")
			}
			expressions = append(expressions, expression(value, v.columns[i].Type))
		}
	}
	cells, err := v.evaluate(ctx, expressions)
	if err != nil {
		return err
	}
	defer cells.Release()
	for n, row := range v.Values[first:end] {
		var fields []arrow.Field
		var columns []arrow.Array
		for i, value := range row {
			// A column that a batch lacks gets its default.
			if !value.Default {
				cell := n*len(row) + i
				field := cells.Schema().Field(cell)
				field.Name = v.columns[i].Name
				fields, columns = append(fields, field), append(columns, cells.Column(cell))
			}
		}
		rows := array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, 1)
		err := emit(source.Numbered(rows, int64(first+n)))
		rows.Release()
		if err != nil {
			return err
		}
	}
	return nil
}
