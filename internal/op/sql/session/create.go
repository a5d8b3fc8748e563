//go:build cgo

package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/cast"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func (w *write) create(ctx context.Context) error {
	if w.target.Exists() && !w.Replace {
		return fmt.Errorf("%w at %s", txn.ErrExists, w.target.Name)
	}
	if err := w.define(ctx); err != nil {
		return err
	}
	w.options.Mode, w.options.Evolve, w.options.AllowEmpty = format.Create, false, false
	w.options.DeleteColumn, w.options.DeleteValue = "", ""
	if w.target.Exists() {
		w.redefine()
	}
	if w.Query != nil || w.Values != nil {
		return w.fill(ctx)
	}
	if err := w.start(ctx); err != nil {
		return err
	}
	return w.finish(ctx, nil)
}

// foundExisting ends a round that was to create a table, and found one before it or at its commit.
func (r *round) foundExisting(ctx context.Context, exists error) (Result, error) {
	first := r.step.firstWrite()
	switch {
	case first.Replace:
		return Result{}, fmt.Errorf("%w: another writer has made the table meanwhile; run the statement again to replace it", commit.ErrConflict)
	case !first.IfNotExists:
		cause := at(0, exists).Err
		return Result{}, syntax.Errorf(first.Table.At, "%w; write IF NOT EXISTS or OR REPLACE, or INSERT INTO it", cause)
	case !r.step.Commits():
		return Result{Plan: []pipeline.Stage{{Name: "Commit", Detail: "nothing, because the table exists"}}}, nil
	}
	latest, err := r.step.target.Latest(ctx)
	if err != nil {
		return Result{}, err
	}
	done := commit.Result{Commit: format.Commit{Ref: latest.Snapshot.Ref()}, Outcome: commit.Unneeded}
	return Result{Write: &txn.Result{Result: done}}, nil
}

// redefine makes the write replace all of a table but its history and its properties.
func (w *write) redefine() {
	d, old := &w.options.Definition, w.target.layout.Definition()
	w.options.Mode, w.options.Redefine = format.Overwrite, true
	properties := map[string]string{}
	maps.Copy(properties, old.Properties)
	if w.startsOver() {
		d.PartitionBy, d.SortBy = cmp.Or(d.PartitionBy, old.PartitionBy), cmp.Or(d.SortBy, old.SortBy)
	}
	if w.startsOver() && d.Key == nil {
		d.Key = old.Key
	} else {
		// These go with the key.
		delete(properties, format.OrderProperty)
		delete(properties, format.MissingProperty)
	}
	maps.Copy(properties, d.Properties)
	d.Properties = properties
	w.keepFields(d.Schema)
}

// startsOver reports whether the table is replaced in order to take a source's changes afresh.
// The writes that follow count on the clauses that it has, so those stay unless stated.
func (w *write) startsOver() bool { return len(w.taken) > 0 }

// keepFields lets each column whose name and type stay be the same column, so that
// readers of the table's history can follow it.
func (w *write) keepFields(columns schema.Schema) {
	old := w.target.layout.DeclaredSchema()
	for i, column := range columns {
		j := old.Index(column.Name)
		if j < 0 || column.Required && !old[j].Required {
			continue
		}
		kept := old[j]
		if w.startsOver() && slices.Contains(w.target.layout.Key, kept.ID) {
			column.Required = kept.Required
		}
		kept.Required, kept.Doc, kept.Default, kept.Guess = column.Required, column.Doc, column.Default, column.Guess
		if txn.StoredAs(column, kept) {
			columns[i] = kept
		}
	}
}

// defineFromQuery completes the definition of a table whose columns are its query's.
func (w *write) defineFromQuery() {
	requireKey(w.options.Columns, w.Definition.Key)
	w.rememberGuesses()
	d := &w.options.Definition
	if w.options.Redefine && d.Schema == nil {
		d.Schema = slices.Clone(w.options.Columns)
		w.keepFields(d.Schema)
	}
}

// rememberGuesses lets a table that is made of a whole file know which types were guessed,
// as one that a load makes does.
func (w *write) rememberGuesses() {
	for _, relation := range w.relations {
		if f, are := relation.(*files); are && w.OnlyFile {
			for i, column := range f.columns {
				w.options.Columns[i].Type, w.options.Columns[i].Guess = column.Type, column.Guess
			}
		}
	}
}

// define lays the statement's clauses over the options.
func (w *write) define(ctx context.Context) error {
	d, stated := &w.options.Definition, w.Definition
	d.PartitionBy, d.SortBy = cmp.Or(stated.PartitionBy, d.PartitionBy), cmp.Or(stated.SortBy, d.SortBy)
	if stated.Key != nil {
		d.Key = nil
		for _, name := range stated.Key {
			d.Key = append(d.Key, schema.QuoteName(name))
		}
	}
	if stated.Properties != nil {
		merged := map[string]string{}
		maps.Copy(merged, d.Properties)
		maps.Copy(merged, stated.Properties)
		d.Properties = merged
	}
	if w.Definitions != nil {
		d.Schema = nil
	}
	for _, column := range w.Definitions {
		field, err := w.field(ctx, column)
		if err != nil {
			return err
		}
		d.Schema = append(d.Schema, field)
	}
	d.Schema = slices.Clone(d.Schema)
	requireKey(d.Schema, stated.Key)
	return nil
}

// requireKey forbids nulls in the columns of a primary key, as SQL does.
func requireKey(columns schema.Schema, key []string) {
	for _, name := range key {
		if i := columns.Index(name); i >= 0 {
			columns[i].Required = true
		}
	}
}

func (w *write) field(ctx context.Context, column syntax.Column) (field schema.Field, err error) {
	field = schema.Field{Name: column.String(), Required: column.Required, Doc: column.Comment}
	if field.Type, err = w.resolveType(ctx, column.Type); err != nil {
		return field, &syntax.Error{At: column.Type.Origin(0), Err: err}
	}
	if column.Identity != nil {
		if field.Identity, err = schema.ParseIdentity(column.Identity.String()); err != nil {
			return field, &syntax.Error{At: column.Identity.Origin(0), Err: err}
		}
	}
	if column.Default != nil {
		if field.Default, err = w.constant(ctx, *column.Default, field); err != nil {
			return field, &syntax.Error{At: column.Default.At, Err: err}
		}
	}
	return field, nil
}

// resolveType takes DuckDB's spellings, and then those of --schema.
func (w *write) resolveType(ctx context.Context, text syntax.Text) (schema.Type, error) {
	// Queries see a shape as its bytes.
	if spatial, err := schema.ParseType(text.String()); err == nil && spatial.IsSpatial() {
		return spatial, nil
	}
	query, err := w.db.Prepare(ctx, syntax.Fill("SELECT CAST(NULL AS ?)", text).String())
	if err != nil {
		return schema.ParseType(text.String())
	}
	defer query.Close()
	if query.Foreign[0] != nil {
		return schema.Type{}, fmt.Errorf("no table type holds %s; use another, such as VARCHAR", text)
	}
	return query.Columns[0].Type, nil
}

func (w *write) constant(ctx context.Context, value syntax.Value, field schema.Field) (schema.Value, error) {
	if !field.Type.Comparable() {
		return schema.Value{}, fmt.Errorf("a %s column cannot have a default", field.Type.Kind)
	}
	row, err := w.evaluate(ctx, []syntax.Text{expression(value, field.Type)})
	if err != nil {
		return schema.Value{}, err
	}
	defer row.Release()
	column, err := cast.Array(row.Column(0), field, cast.Options{Metadata: row.Schema().Field(0).Metadata})
	if bad, found := errors.AsType[*cast.Error](err); found {
		return schema.Value{}, bad.Err
	}
	if err != nil {
		return schema.Value{}, err
	}
	defer column.Release()
	return schema.ValueAt(column, 0), nil
}
