//go:build cgo

package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/sql/duck"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// targetView is the table that a statement changes, with rowIDColumn. It is its key too.
const targetView = "lakeweir target"

// viewTarget makes targetView stand for a snapshot of its own, which a query's filters
// narrow apart from other readings of the table.
func (w *write) viewTarget(ctx context.Context) (*snapshot, error) {
	v := w.target.again()
	v.rowIDs = true
	w.relations[targetView] = v
	w.views = slices.DeleteFunc(w.views, func(v view) bool { return v.key == targetView })
	return v, w.createView(ctx, []string{targetView}, targetView)
}

// targetColumn spells a column of the statement's target.
func (w *write) targetColumn(name string) syntax.Text { return qualified(w.Alias, name) }

func qualified(alias, name string) syntax.Text {
	return syntax.Fill("?.?", syntax.QuoteName(alias), syntax.QuoteName(name))
}

// change runs DELETE and UPDATE. One query gives the id of each row that goes and,
// for an update, the row that takes its place.
func (w *write) change(ctx context.Context) error {
	if err := commit.AllowRemoval(w.target.layout); err != nil {
		return err
	}
	if err := w.startAppending(ctx, w.keepsKey(w.Assignments)); err != nil {
		return err
	}
	read, err := w.viewTarget(ctx)
	if err != nil {
		return err
	}
	query, err := w.prepareChange(ctx)
	if err != nil {
		return err
	}
	defer query.Close()
	if w.Kind == syntax.Delete {
		return w.delete(ctx, query, read)
	}
	var marking sync.Mutex
	w.updates = true
	replace := w.replacing(read, len(query.Columns))
	return w.finish(ctx, source.Map(query, func(b source.Batch, emit func(source.Batch) error) error {
		marking.Lock()
		repeated := w.mark(read, b.Rows)
		marking.Unlock()
		if repeated {
			return errors.New("a row of the table matches several rows of FROM, so its new value is not one; narrow the join")
		}
		return replace(b, emit)
	}))
}

func (w *write) prepareChange(ctx context.Context) (*duck.Query, error) {
	var row newRow
	if w.Kind == syntax.Update {
		var err error
		if row, err = w.newRow(w.Assignments, true); err != nil {
			return nil, err
		}
		w.keepID(&row)
	}
	row.add(rowIDColumn, w.targetColumn(rowIDColumn))
	text := syntax.Fill("SELECT ? FROM ? AS ?", syntax.List(row.values), syntax.QuoteName(targetView), syntax.QuoteName(w.Alias))
	if w.From != nil {
		text = syntax.Fill("?, ?", text, w.From)
	}
	if w.Where != nil {
		text = syntax.Fill("? WHERE (?)", text, w.Where)
	}
	query, err := w.prepareRows(ctx, text)
	if err != nil {
		return nil, err
	}
	if err := row.name(query); err != nil {
		query.Close()
		return nil, err
	}
	return query, nil
}

// newRow is the outputs of a query that makes rows of the target. They are named only
// afterwards, which keeps the query's expressions from seeing a new value for an old one.
type newRow struct {
	names  []string
	values []syntax.Text
	// keeps is set if a value is just the old row's.
	keeps bool
}

func (r *newRow) add(name string, value syntax.Text) {
	r.names, r.values = append(r.names, name), append(r.values, value)
}

func (r *newRow) name(query *duck.Query) error {
	if len(query.Columns) != len(r.values) {
		return errors.New("a column takes one value, not several")
	}
	for i, name := range r.names {
		query.Columns[i].Name = name
	}
	return checkStorable(query)
}

// newRow leaves out the columns that get their default, or are generated anew. In an
// update the others keep their values.
func (w *write) newRow(assignments []syntax.Assignment, updates bool) (row newRow, _ error) {
	layout, assigned := w.target.layout, map[int]bool{}
	for _, a := range assignments {
		position, err := claimColumn(layout.Schema, a.Column.String(), assigned)
		if err != nil {
			return row, at(a.Column.At, err)
		}
		column := layout.Schema[position]
		if identity, numbered := layout.Rows.Identity[column.ID]; numbered && !identity.ByDefault && !a.Value.Default {
			return row, at(a.Column.At, fmt.Errorf("column %q: %w", column.Name, project.ErrAlwaysGenerated))
		}
		if !a.Value.Default {
			row.add(column.Name, expression(a.Value, column.Type))
		}
	}
	for position, column := range layout.Schema {
		if updates && !assigned[position] && layout.Rows.Generated[column.ID] == "" {
			row.add(column.Name, w.targetColumn(column.Name))
			row.keeps = true
		}
	}
	return row, nil
}

func (w *write) delete(ctx context.Context, query *duck.Query, read *snapshot) error {
	w.stages = []pipeline.Stage{{Name: "Input", Detail: query.Describe() + w.describeReads()}, w.describeChange()}
	if w.Explain && !w.Analyze {
		return nil
	}
	started := time.Now()
	err := scan.Ordered(ctx, query, w.env.Threads, func(rows arrow.RecordBatch) error {
		w.stages[0].Rows += rows.NumRows()
		w.mark(read, rows)
		return nil
	})
	w.stages[0].Time = time.Since(started)
	return err
}

func (w *write) describeChange() pipeline.Stage {
	layout, how := w.target.layout, "marking the old rows"
	if !layout.PositionDeletes {
		how = "rewriting the files of the old rows"
	}
	return pipeline.Stage{
		Name: "Commit", Detail: fmt.Sprintf("%s in %s table %s, %s", strings.ToLower(labels[w.Kind]), layout.Format, w.target.Name, how),
	}
}

// mark removes the rows whose ids are in the last column, and reports whether one came before.
func (w *write) mark(read *snapshot, rows arrow.RecordBatch) (repeated bool) {
	origins, release := scan.Origins(rows)
	defer release()
	return w.removed.Add(read.files, origins)
}
