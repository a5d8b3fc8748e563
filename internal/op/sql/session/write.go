//go:build cgo

package session

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/op/sql/duck"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// write is one run of a statement that adds to its round's commit.
type write struct {
	*statement
	options txn.Options
	// target has no layout if there is no table yet.
	target *snapshot
	// text is the query that gives the rows, if there is one.
	text syntax.Text
	// removed is set by a statement that deletes rows by position.
	removed update.Rows
	// updates is set if some of the new rows replace those.
	updates bool
}

func (s *statement) write(ctx context.Context) error {
	if err := s.declare(ctx); err != nil {
		return err
	}
	target, err := s.snapshotOf(s.step.target)
	mayCreate := s.Kind == syntax.Create || s.Kind == syntax.Insert && s.Conflict == nil && s.Txn.Definition.Schema != nil
	if err != nil && (target == nil || !mayCreate) {
		return at(s.Table.At, err)
	}
	w := &write{statement: s, options: s.Txn, target: target}
	switch s.Kind {
	case syntax.Insert:
		err = w.insert(ctx)
	case syntax.Create:
		err = w.create(ctx)
	case syntax.Merge:
		err = w.merge(ctx)
	default:
		err = w.change(ctx)
	}
	// Only now may the next statement see them gone.
	s.deleted.Merge(w.removed)
	return w.within(w.text, err)
}

func (w *write) inTransaction() bool { return w.step.Kind == syntax.Transaction }

// start begins the round's transaction with the statement's options.
func (w *write) start(ctx context.Context) error {
	err := w.begin(ctx, w.options)
	if err != nil && w.options.Redefine {
		return fmt.Errorf("the table cannot be replaced in place: %w; make a new table for this definition", err)
	}
	if err != nil || w.removed == nil {
		return err
	}
	return w.followUpdates()
}

// startAppending is start for a statement that says itself which rows go. If each new row
// has the key of one of those, no key can be doubled, and none is looked for.
func (w *write) startAppending(ctx context.Context, keepsKeys bool) error {
	given := w.options
	w.options = txn.Options{Mode: format.Append, Engine: given.Engine, Compression: given.Compression, TargetSize: given.TargetSize}
	// Where no statement makes use of a definition, the table must at least agree with it.
	if !w.adds || w.Kind == syntax.Insert {
		w.options.Definition = given.Definition
	}
	w.options.KeysUnique = keepsKeys && !w.inTransaction()
	w.removed = update.Rows{}
	return w.start(ctx)
}

// keepsKey reports whether an update leaves the columns of the table's key as they are.
func (w *write) keepsKey(assignments []syntax.Assignment) bool {
	layout := w.target.layout
	assigned := func(a syntax.Assignment) bool {
		i := layout.Schema.Index(a.Column.String())
		return i < 0 || slices.Contains(layout.Key, layout.Schema[i].ID)
	}
	generated := func(id int) bool { return layout.Rows.Generated[id] != "" }
	return !slices.ContainsFunc(assignments, assigned) && !slices.ContainsFunc(layout.Key, generated)
}

// finish writes the rows, if there are any, unless the statement is only explained.
func (w *write) finish(ctx context.Context, rows source.Source) error {
	state, env := w.txn.State(), w.txn.Env()
	task := txn.Task{Number: len(w.messages), Source: refuseUntyped(state.Target.Layout.Schema, rows), Progress: w.meter(), Updates: w.updates}
	if w.updates {
		task.Pairs = w.pairs
	}
	stages := state.Describe(env, task)
	last := stages[len(stages)-1]
	if w.removed != nil {
		last = w.describeChange()
	}
	w.stages = []pipeline.Stage{last}
	if rows == nil {
		return nil
	}
	stages = stages[:len(stages)-1]
	input := stages[0].Detail + w.describeReads()
	if !w.Explain || w.Analyze {
		message, err := state.Write(ctx, env, task)
		if err != nil {
			return err
		}
		w.messages, stages = append(w.messages, message), message.Stages
	}
	w.stages = slices.Concat(stages, w.stages)
	w.stages[0].Detail = input
	return nil
}

func (w *write) meter() func(int64) {
	if w.Progress == nil {
		return nil
	}
	var total atomic.Int64
	return func(rows int64) { w.Progress(total.Add(rows)) }
}

// with lets a query use the statement's WITH clause.
func (w *write) with(text syntax.Text) syntax.Text {
	if w.With == nil {
		return text
	}
	return syntax.Fill("? FROM (?)", w.With, text)
}

// prepareRows binds the query that gives the write its rows.
func (w *write) prepareRows(ctx context.Context, text syntax.Text) (*duck.Query, error) {
	w.text = w.with(text)
	return w.prepare(ctx, w.text)
}

// checkStorable is called once the query's columns have the table's names.
func checkStorable(query *duck.Query) error {
	for i, column := range query.Columns {
		if err := query.Foreign[i]; err != nil {
			return fmt.Errorf("column %q: %w", column.Name, err)
		}
	}
	return nil
}

func (w *write) insert(ctx context.Context) error {
	given := w.options.Mode
	switch {
	case w.Conflict != nil:
		return w.insertOnConflict(ctx, *w.Conflict)
	case w.Mode == format.Overwrite && given == format.ReplacePartitions:
	case w.Mode != "" && given != "" && w.Mode != given:
		return option.Errorf("the statement's mode is %s, not %s; leave {mode} out", w.Mode, given)
	default:
		w.options.Mode = cmp.Or(w.Mode, given, format.Append)
	}
	// It is meant for the script's overwrites.
	w.options.AllowEmpty = w.options.AllowEmpty && w.options.Mode == format.Overwrite
	if w.inTransaction() {
		return w.insertInTransaction(ctx)
	}
	// As in DuckDB, a row that is replaced keeps the columns that the statement does not name.
	if w.options.Mode == format.Upsert && w.target.Exists() {
		w.options.MissingColumns = cmp.Or(w.options.MissingColumns, format.KeepMissing)
	}
	w.options.Uniform = true
	return w.fill(ctx)
}

// fill writes the rows of an INSERT, or of CREATE TABLE AS.
func (w *write) fill(ctx context.Context) error {
	if w.Values != nil {
		return w.fillFromValues(ctx)
	}
	query, err := w.prepareRows(ctx, w.Query)
	if err != nil {
		return err
	}
	defer query.Close()
	if err := w.nameColumns(query); err != nil {
		return err
	}
	w.options.Columns = slices.Clone(query.Columns)
	for i, column := range query.Columns {
		if w.isBlank(column.Name) {
			w.options.Columns[i].Type = roomy(column.Type)
		}
	}
	if w.Kind == syntax.Create {
		w.defineFromQuery()
	}
	if err := w.start(ctx); err != nil {
		return err
	}
	if err := w.checkColumns(query.Columns.Names()); err != nil {
		return err
	}
	return w.finish(ctx, query)
}

// nameColumns gives the columns of the statement's query the names of those that they go into.
func (w *write) nameColumns(query *duck.Query) error {
	if !w.ByName {
		names, err := w.columnNames(len(query.Columns), w.Query.Origin(0))
		if err != nil {
			return err
		}
		for i, name := range names {
			query.Columns[i].Name = name
		}
	}
	return checkStorable(query)
}

// columnNames returns the columns that a row of so many values goes into.
func (w *write) columnNames(count, at int) ([]string, error) {
	var names []string
	switch {
	case w.Columns != nil:
		for _, column := range w.Columns {
			names = append(names, column.String())
		}
	case w.target.layout != nil && w.Kind != syntax.Create:
		layout := w.target.layout
		for _, column := range layout.Schema {
			if !layout.Rows.Fills(column.ID) || count == len(layout.Schema) {
				names = append(names, column.Name)
			}
		}
	default:
		names = w.options.Definition.Schema.Names()
	}
	if len(names) != count {
		return nil, syntax.Errorf(at, "the number of values is %d, and that of columns is %d (%s); "+
			"list the columns that they go into, or write BY NAME", count, len(names), strings.Join(names, ", "))
	}
	return names, nil
}

// checkColumns finds a wrong name even where the query gives no row.
func (w *write) checkColumns(names []string) error {
	columns, taken := w.txn.State().InputColumns(), map[int]bool{}
	for i, name := range names {
		offset := w.At
		if i < len(w.Columns) {
			offset = w.Columns[i].At
		}
		position, err := claimColumn(columns, name, taken)
		switch {
		case err == nil:
		case position >= 0:
			return at(offset, err)
		case w.Values == nil && w.removed == nil && !w.inTransaction():
			return at(offset, option.Errorf("%w; add it with {evolve}, or leave it out", err))
		default:
			return at(offset, fmt.Errorf("%w; add it with lakeweir alter, or leave it out", err))
		}
	}
	return nil
}

// claimColumn returns the position of a column, and notes that it has its value.
func claimColumn(columns schema.Schema, name string, taken map[int]bool) (int, error) {
	position := columns.Index(name)
	switch {
	case position < 0:
		return position, fmt.Errorf("the table has no column %q", name)
	case taken[position]:
		return position, fmt.Errorf("column %q is given twice", name)
	}
	taken[position] = true
	return position, nil
}
