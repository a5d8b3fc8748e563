package update

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// StoredError means that a column cannot take a new type, because of a value that it holds.
type StoredError struct{ Row *source.RowError }

func (e *StoredError) Error() string {
	if misfit, found := errors.AsType[*guess.Misfit](e.Row); found {
		return fmt.Sprintf("column %q holds %s, which %s would not keep as it is; make the column %s, or change such values first",
			e.Row.Column, misfit.Value, misfit.Has, misfit.Needs)
	}
	return fmt.Sprintf("column %q holds a value that the new type does not: %v", e.Row.Column, e.Row.Err)
}

// ProposeTypes is Snapshot.Propose for a definition that may change types in any way.
// It sets Rewritten where the format cannot read the table's files in the new types,
// or, with keepProtocol, only by a feature that would shut out some readers.
func ProposeTypes(snapshot format.Snapshot, definition *format.Definition, keepProtocol bool) (*format.Layout, error) {
	before := snapshot.Layout()
	after, err := snapshot.Propose(*definition)
	inPlace := err == nil && (!keepProtocol || after.Protocol == before.Protocol)
	if inPlace || len(format.Evolution(before.Schema, definition.Schema).Retyped) == 0 {
		return after, err
	}
	if refusal := commit.AllowRemoval(before); refusal != nil && err != nil {
		return nil, fmt.Errorf("the new type needs the table's files rewritten, which is %w", refusal)
	} else if refusal != nil {
		return after, nil
	}
	definition.Rewritten = true
	return snapshot.Propose(*definition)
}

// retyped is a snapshot as it would be with its files in new types.
type retyped struct {
	format.Snapshot
	layout *format.Layout
	files  []format.LiveFile
	// originals are the files that are rewritten, and copies is what takes their place.
	originals []format.LiveFile
	copies    []format.DataFile
}

func (r *retyped) Layout() *format.Layout { return r.layout }

func (r *retyped) Files(context.Context, format.FileQuery) ([]format.LiveFile, error) {
	return r.files, nil
}

// Retype rewrites the table's files for a definition that is Rewritten, and returns the
// attempt as if that were committed. The change that is made for it includes the rewrite.
// The files are read in the layout from, whose names are those of the layout to.
func (e *Editor) Retype(ctx context.Context, attempt commit.Attempt, from, to *format.Layout) (commit.Attempt, error) {
	e.made.begin(attempt.Snapshot.Ref())
	live, err := attempt.Snapshot.Files(ctx, format.FileQuery{Stats: true})
	if err != nil {
		return attempt, err
	}
	jobs := e.jobsFor(len(live))
	copies, err := parallel.Map(ctx, jobs, live, func(ctx context.Context, file format.LiveFile) (*product, error) {
		stays, err := readsAsNull(ctx, e.env, file, from, to)
		if err != nil || stays {
			return nil, err
		}
		file.Stats = ""
		return e.made.obtain(to, []any{from, file}, func(p *product) (err error) {
			p.files, err = e.castRows(ctx, file, from, to, e.env.Threads/jobs)
			return err
		})
	})
	if err != nil {
		return attempt, err
	}
	view := &retyped{Snapshot: attempt.Snapshot, layout: to}
	for i, copied := range copies {
		if copied == nil {
			view.files = append(view.files, live[i])
			continue
		}
		view.originals, view.copies = append(view.originals, live[i]), append(view.copies, copied.files...)
		for _, file := range copied.files {
			view.files = append(view.files, Pending(file))
		}
	}
	attempt.Snapshot = view
	return attempt, nil
}

// readsAsNull reports whether a file may stay: it has no value in a retyped column,
// and the format has made each of those a new one, which the file lacks.
func readsAsNull(ctx context.Context, env table.Env, file format.LiveFile, from, to *format.Layout) (bool, error) {
	for _, old := range from.Schema {
		now := to.Schema[to.Schema.Index(old.Name)]
		if now.Type.Equal(old.Type) {
			continue
		}
		if now.ID == old.ID || !to.Files.FieldIDs || old.Guess != schema.Blank {
			return false, nil
		}
		if blank, err := OnlyNulls(ctx, env, from, []format.LiveFile{file}, old.ID); !blank {
			return false, err
		}
	}
	return true, nil
}

func (e *Editor) castRows(ctx context.Context, file format.LiveFile, from, to *format.Layout, threads int) ([]format.DataFile, error) {
	// A number that is declared reads "007" as 7. Here that would change a stored value.
	strict := *to
	strict.Schema = to.Schema.RewriteLeaves(func(_ string, f *schema.Field) {
		if f.Type.IsNumber() {
			f.Guess = schema.Guessed
		}
	})
	ctx, closeFile := context.WithCancel(ctx)
	defer closeFile()
	job := e.Job(&strict, nil)
	if err := readForRewrite(&job, from, file, threads); err != nil {
		return nil, err
	}
	job.Source = source.Map(job.Source, nullWords(from, to))
	written, err := pipeline.Run(ctx, job)
	if bad, isRow := errors.AsType[*source.RowError](err); isRow {
		err = &StoredError{bad}
	}
	return written.Files, err
}

// nullWords returns a step that makes nulls of NA and its kin, in the columns that get
// their first type.
func nullWords(from, to *format.Layout) source.Step {
	return func(b source.Batch, emit func(source.Batch) error) error {
		columns := slices.Clone(b.Rows.Columns())
		fields := b.Rows.Schema().Fields()
		for i, old := range from.Schema {
			if project.HoldsNullWords(from, old.ID) && to.Schema[to.Schema.Index(old.Name)].Type.Kind != schema.String {
				columns[i] = project.WithoutNullWords(columns[i])
				fields[i].Type = columns[i].DataType()
			}
		}
		return b.EmitAs(array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, b.Rows.NumRows()), emit)
	}
}

// include turns a change to the view into one to the table. It returns the copies
// that the change has itself replaced.
func (r *retyped) include(change *format.Change) (spent []string) {
	removed, isCopy := map[string]bool{}, map[string]bool{}
	for i := range change.Remove {
		removed[change.Remove[i].Path] = true
	}
	for _, file := range r.copies {
		isCopy[file.Path] = true
		if removed[file.Path] {
			spent = append(spent, file.Path)
		} else {
			change.Add = append(change.Add, file)
		}
	}
	change.Remove = slices.DeleteFunc(change.Remove, func(f format.LiveFile) bool { return isCopy[f.Path] })
	change.Remove = append(change.Remove, r.originals...)
	for i := range change.Deletes {
		if file := &change.Deletes[i].File; isCopy[file.Path] {
			*file = format.LiveFile{DataFile: file.DataFile}
		}
	}
	return spent
}

var errHasValue = errors.New("the field has a value")

// OnlyNulls reports whether a field is null, or an undecided NA, in each live row of the
// files. It reads those whose statistics do not say so.
func OnlyNulls(ctx context.Context, env table.Env, layout *format.Layout, files []format.LiveFile, id int) (bool, error) {
	path, _ := layout.Schema.Find(id)
	files = slices.DeleteFunc(slices.Clone(files), func(f format.LiveFile) bool {
		stats, known := f.Stats.Of(id)
		return known && f.Rows >= 0 && stats.Nulls == f.Rows && len(path) == 1
	})
	scanner, err := scan.New(env.Store, layout, scan.Options{Columns: []int{layout.Schema[path[0]].ID}, Budget: env.Budget})
	if err != nil {
		return false, err
	}
	err = scan.Unordered(ctx, scanner.Source(files), env.Threads, func(b source.Batch) error {
		data := b.Rows.Column(0).Data()
		if project.HoldsNullWords(layout, id) {
			data = project.WithoutNullWords(b.Rows.Column(0)).Data()
		}
		for _, child := range path[1:] {
			if data.DataType().ID() == arrow.MAP {
				data = data.Children()[0]
			}
			data = data.Children()[child]
		}
		if data.NullN() != data.Len() {
			return errHasValue
		}
		return nil
	})
	if errors.Is(err, errHasValue) {
		return false, nil
	}
	return err == nil, err
}
