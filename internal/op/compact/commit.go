package compact

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Committed is one commit of results.
type Committed struct {
	commit.Result
	BytesRemoved int64
	// RowsCarried counts the deletes that landed on the inputs meanwhile, and were
	// carried over to the outputs.
	RowsCarried int64
	// Unused lists the outputs that the last change left out. An earlier commit of
	// the same results may have taken them.
	Unused []string
}

// Commit replaces the results' inputs by their outputs, in one version. It is safe
// to repeat, and to give two runs of one group: a result none of whose inputs is
// live any more is left out. It removes no output.
func Commit(ctx context.Context, opened table.Opened, results []*Result) (Committed, error) {
	return commitAs(ctx, opened, results, nil)
}

// commitAs makes a compaction, unless it is given a purge.
func commitAs(ctx context.Context, opened table.Opened, results []*Result, purge *Purge) (Committed, error) {
	request, err := commit.NewRequest(ctx, opened.Snapshot, format.Compact, nil)
	if err != nil {
		return Committed{}, err
	}
	if purge != nil {
		request.Operation = format.Erase
	}
	c := &committer{env: opened.Env, purge: purge, editor: update.NewEditor(opened.Env, update.Options{FilePrefix: request.ID, SameData: true})}
	for _, result := range results {
		follower := &carrier{Result: result, env: opened.Env, known: map[int]inputState{}}
		defer follower.close()
		c.carriers = append(c.carriers, follower)
	}
	c.done.Result, err = commit.Run(ctx, opened, request, c.prepare)
	c.editor.Finish(ctx, c.done.Result, err)
	if err != nil {
		return Committed{}, err
	}
	if c.done.UpkeepErr != nil {
		opened.Env.Log.Warn("the commit stands, but the upkeep after it failed", "error", c.done.UpkeepErr)
	}
	for _, result := range results {
		opened.Env.Discard(ctx, result.Moves.paths()...)
	}
	return c.done, nil
}

type committer struct {
	env      table.Env
	editor   *update.Editor
	carriers []*carrier
	purge    *Purge
	// present is set once the outputs are known not to have been vacuumed.
	present bool
	// done describes the latest change.
	done Committed
}

func (c *committer) prepare(ctx context.Context, attempt commit.Attempt) (*format.Change, error) {
	c.done = Committed{}
	edit, err := c.edit(ctx, attempt.Snapshot)
	if err != nil || len(edit.Remove) == 0 && c.purge == nil {
		return nil, err
	}
	if c.purge != nil {
		if edit.Tokens, err = c.purge.Tokens(ctx, attempt.Snapshot, c.editor); err != nil {
			return nil, err
		}
	}
	if !c.present {
		if err := c.env.CheckPresent(ctx, edit.Add); err != nil {
			return nil, err
		}
		c.present = true
	}
	for _, rows := range edit.Deletes {
		c.done.RowsCarried += int64(rows.GetCardinality())
	}
	for i := range edit.Remove {
		c.done.BytesRemoved += edit.Remove[i].Size
	}
	change, err := c.editor.Change(ctx, attempt, edit)
	c.done.Unused = append(c.done.Unused, c.editor.Unused()...)
	if c.purge != nil && err == nil {
		change.RowsDeleted, err = c.purge.liveRows(ctx, c.env, attempt.Snapshot.Layout(), change.Remove)
	}
	return change, err
}

func (c *committer) edit(ctx context.Context, snapshot format.Snapshot) (update.Edit, error) {
	edit := update.Edit{Deletes: update.Rows{}}
	files, err := snapshot.Files(ctx, format.FileQuery{})
	if err != nil {
		return edit, err
	}
	live := lists.By(files, func(f format.LiveFile) string { return f.Path })
	reader, err := update.NewGoneReader(c.env, snapshot.Layout())
	if err != nil {
		return edit, err
	}
	for _, follower := range c.carriers {
		rebased, err := rebase(follower.Layout, snapshot)
		if err != nil {
			return edit, err
		}
		carried, err := follower.carry(ctx, reader, live)
		if err != nil {
			return edit, err
		}
		if carried.stale || follower.isIn(live) {
			c.done.Unused = append(c.done.Unused, follower.outputPaths()...)
			continue
		}
		edit.Add = append(edit.Add, rebased.Files(follower.Outputs)...)
		edit.Remove = append(edit.Remove, carried.remove...)
		edit.Deletes.Merge(carried.deletes)
		// For any other result that has read them, these rows have now moved.
		for _, file := range carried.remove {
			delete(live, file.Path)
		}
	}
	return edit, nil
}

func (r *Result) isIn(live map[string]format.LiveFile) bool {
	return slices.ContainsFunc(r.Outputs, func(output format.DataFile) bool {
		_, isLive := live[output.Path]
		return isLive
	})
}

func rebase(planned *format.Layout, snapshot format.Snapshot) (*commit.Rebased, error) {
	rebased, err := commit.Target{Layout: planned}.Rebase(snapshot)
	if err == nil && !reflect.DeepEqual(planned.Lineage, rebased.Layout.Lineage) {
		err = fmt.Errorf("%w: its rows now have ids; compact again", commit.ErrLayoutChanged)
	}
	return rebased, err
}
