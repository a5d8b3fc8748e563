package update

import (
	"context"
	"maps"
	"reflect"
	"sync"

	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// DeleteWhere commits the deletion of the rows for which a predicate is true.
func DeleteWhere(ctx context.Context, opened table.Opened, request commit.Request, where string) (commit.Result, error) {
	d := &deletion{env: opened.Env, where: where, editor: NewEditor(opened.Env, Options{FilePrefix: request.ID})}
	result, err := commit.Run(ctx, opened, request, d.prepare)
	d.editor.Finish(ctx, result, err)
	return result, err
}

type deletion struct {
	env    table.Env
	where  string
	editor *Editor

	// columns are those that predicate and seen are for.
	columns   schema.Schema
	predicate *expr.Predicate
	// seen holds the matching rows of each file that was read, deleted or not.
	// Files never change, so a later attempt reads only new ones.
	seen Rows
}

func (d *deletion) prepare(ctx context.Context, attempt commit.Attempt) (*format.Change, error) {
	layout := attempt.Snapshot.Layout()
	if err := commit.AllowRemoval(layout); err != nil {
		return nil, err
	}
	if !reflect.DeepEqual(layout.Schema, d.columns) {
		predicate, err := expr.ParsePredicate(d.where, layout.Schema)
		if err != nil {
			return nil, err
		}
		d.columns, d.predicate, d.seen = layout.Schema, predicate, Rows{}
	}
	edit, err := d.edit(ctx, attempt.Snapshot)
	if err != nil {
		return nil, err
	}
	change, err := d.editor.Change(ctx, attempt, edit)
	if err != nil || IsEmpty(change) {
		return nil, err
	}
	return change, nil
}

func (d *deletion) edit(ctx context.Context, snapshot format.Snapshot) (Edit, error) {
	layout, edit := snapshot.Layout(), Edit{Deletes: Rows{}}
	files, err := snapshot.Files(ctx, format.FileQuery{Filter: d.predicate, Stats: true})
	if err != nil {
		return edit, err
	}
	var unseen []format.LiveFile
	for _, file := range files {
		if d.predicate.MustMatch(layout.SpecByID(file.SpecID), file.PartitionStats(), file.Stats.Map()) {
			edit.Remove = append(edit.Remove, file)
			continue
		}
		edit.Live = append(edit.Live, file)
		if d.seen[file.Path] == nil {
			unseen = append(unseen, file)
		}
	}
	if err := d.search(ctx, layout, unseen); err != nil {
		return edit, err
	}
	for i := range edit.Live {
		path := edit.Live[i].Path
		edit.Deletes.Merge(Rows{path: d.seen[path]})
	}
	return edit, nil
}

func (d *deletion) search(ctx context.Context, layout *format.Layout, files []format.LiveFile) error {
	scanner, err := scan.New(d.env.Store, layout, scan.Options{
		Columns: []int{}, Filter: d.predicate, Origin: true, KeepDeleted: true, Dictionaries: true, Budget: d.env.Budget,
	})
	if err != nil {
		return err
	}
	found := make(Rows, len(files))
	for i := range files {
		found[files[i].Path] = dv.Of()
	}
	var mu sync.Mutex
	err = scan.Unordered(ctx, scanner.Source(files), d.env.Threads, func(b source.Batch) error {
		origins, release := scan.Origins(b.Rows)
		defer release()
		mu.Lock()
		defer mu.Unlock()
		found.Add(files, origins)
		return nil
	})
	if err == nil {
		maps.Copy(d.seen, found)
	}
	return err
}
