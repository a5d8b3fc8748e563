package stream

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/live/keyindex"
	"github.com/lakeweir/lakeweir/internal/op/keyed"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// flush is one try at making a commit of some chunks. Their changes are numbered
// from 0, in order.
type flush struct {
	table.Opened
	index *keyindex.Index
	shape *shape
	// chunks are those after the last truncation.
	chunks    []*chunk
	truncates bool

	// sorted has the identity of each change, unless no change can meet another row.
	sorted   *keyindex.Sorter
	searches bool
	partials partials
	// deleteCount is how many of the sorted changes delete.
	deleteCount int64
	// outcome is for the latest version that was looked at.
	outcome *outcome
	written []format.DataFile
	// counters have numbered the written rows.
	counters project.Counters
	// spent lists the files that the latest change has written again, to keep the ids of rows.
	spent []string
}

func newFlush(opened table.Opened, index *keyindex.Index, sh *shape, chunks []*chunk) *flush {
	f := &flush{Opened: opened, index: index, shape: sh, sorted: keyindex.NewSorter(opened.Env.Budget)}
	f.chunks, f.truncates = afterTruncation(chunks)
	f.searches = sh.keyed() || slices.ContainsFunc(f.chunks, func(c *chunk) bool { return c.deletes })
	return f
}

// prepare works out which rows survive.
func (f *flush) prepare(ctx context.Context) error {
	if err := f.sortKeys(ctx); err != nil {
		return err
	}
	return f.resolve(ctx, f.Snapshot)
}

func (f *flush) run(ctx context.Context, token *format.Token) (commit.Result, error) {
	operation := format.Append
	if f.searches || f.truncates {
		operation = format.Upsert
	}
	request, err := commit.NewRequest(ctx, f.Snapshot, operation, token)
	if err != nil {
		return commit.Result{}, err
	}
	request.Label = "stream"
	if err := f.prepare(ctx); err != nil {
		return commit.Result{}, err
	}
	if err := f.write(ctx, request.ID); err != nil {
		return commit.Result{}, err
	}
	editor := update.NewEditor(f.Env, update.Options{FilePrefix: request.ID})
	result, err := commit.Run(ctx, f.Opened, request, func(ctx context.Context, attempt commit.Attempt) (*format.Change, error) {
		return f.change(ctx, attempt, editor)
	})
	editor.Finish(ctx, result, err)
	f.Env.Discard(ctx, commit.Judge(result, err).Removable(f.written, slices.Concat(editor.Unused(), f.spent))...)
	return result, err
}

// write makes data files of the rows that survive.
func (f *flush) write(ctx context.Context, prefix string) error {
	rows, release, err := f.survivors(ctx)
	if err != nil {
		return err
	}
	defer release()
	if f.counters, err = f.newCounters(); err != nil {
		return err
	}
	written, err := pipeline.Run(ctx, pipeline.Job{
		Source: rows, Layout: f.shape.layout, Store: f.Env.Store, Budget: f.Env.Budget, Threads: f.Env.Threads,
		// Rows that were completed with old values have not been checked as they are now.
		Projected: len(f.partials.rows) == 0 && len(f.counters) == 0, Numbering: project.Numbering{Counters: f.counters},
		FilePrefix: prefix,
	})
	if _, isRow := errors.AsType[*source.RowError](err); isRow {
		return unfit("%v", err)
	}
	f.written = written.Files
	return err
}

func (f *flush) change(ctx context.Context, attempt commit.Attempt, editor *update.Editor) (*format.Change, error) {
	rebased, err := commit.Target{Layout: f.shape.layout}.Rebase(attempt.Snapshot)
	if err != nil {
		return nil, err
	}
	if text, err := textOf(rebased.Layout); err != nil || !bytes.Equal(text, f.shape.text) {
		return nil, errors.Join(commit.ErrLayoutChanged, err)
	}
	// Old values that were copied into the new rows may be old no longer, and the
	// rows that the order column has let through may be others.
	changesKeys := func(c format.Commit) bool { return c.DataChange || keyed.Buries(c) }
	if (len(f.partials.rows) > 0 || f.shape.ordered()) && slices.ContainsFunc(attempt.Since, changesKeys) {
		return nil, errRedo
	}
	if numbered, _ := f.counters.Use(); numbered && !maps.Equal(f.Snapshot.Layout().Marks, rebased.Layout.Marks) {
		return nil, errRedo
	}
	if attempt.Snapshot.Ref() != f.outcome.version {
		if err := f.resolve(ctx, attempt.Snapshot); err != nil {
			return nil, err
		}
	}
	edit, withoutIDs := f.edit()
	edit.Add = rebased.Files(edit.Add)
	edit.Layout = rebased.Layout
	settled, err := keyed.AsUpdates(ctx, f.Env, attempt.Snapshot, edit, editor)
	if err != nil {
		return nil, err
	}
	f.spent = settled.Spent
	if settled.Tokens, err = f.bury(ctx, attempt.Snapshot, rebased.Layout, editor); err != nil {
		return nil, err
	}
	change, err := editor.Change(ctx, attempt, settled.Edit)
	if err == nil {
		change.Adopted, change.Fleeting = withoutIDs, true
	}
	return change, err
}

// edit also reports whether a loaded file lacks the table's field ids.
func (f *flush) edit() (edit update.Edit, withoutIDs bool) {
	edit = update.Edit{Add: slices.Clone(f.written), Live: f.outcome.live, Deletes: f.outcome.deletes}
	if f.truncates {
		edit.Remove = f.outcome.live
	}
	for first, c := range numbered(f.chunks) {
		if c.file == nil {
			continue
		}
		edit.Add, withoutIDs = append(edit.Add, c.file.DataFile), withoutIDs || !c.file.HasIDs
		dead := f.outcome.dead.Iterator()
		for dead.AdvanceIfNeeded(first); dead.HasNext() && dead.PeekNext() < first+uint64(c.count); {
			edit.Deletes.Of(c.file.Path).Add(dead.Next() - first)
		}
	}
	return edit, withoutIDs
}
