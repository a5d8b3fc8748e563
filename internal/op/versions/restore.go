// Package versions names a table's versions, goes back to one, and publishes a branch.
//
// None of it copies a data file. A version is named or brought back only if its files are there.
package versions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/alter"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Restore commits a version with the rows, the positions and the definition of another.
// What others commit meanwhile is undone with the rest.
func Restore(ctx context.Context, opened table.Opened, target format.Snapshot, dryRun bool) (commit.Result, error) {
	if err := checkSameTable(opened, target); err != nil {
		return commit.Result{}, err
	}
	request, err := commit.NewRequest(ctx, opened.Snapshot, format.Restore, nil)
	if err != nil {
		return commit.Result{}, err
	}
	r := &restoration{presence: newPresence(opened), target: target}
	if dryRun {
		return commit.Rehearse(ctx, opened, request, r.prepare)
	}
	done, err := commit.Run(ctx, opened, request, r.prepare)
	if err != nil || done.Outcome == commit.Unneeded {
		return done, err
	}
	err = r.confirm(ctx, target)
	if errors.Is(err, format.ErrHistoryGone) {
		return retract(ctx, opened, done, err)
	}
	done.UpkeepErr = errors.Join(done.UpkeepErr, err)
	return done, nil
}

// retract undoes a Delta restore whose files a vacuum removed just before its commit. It does
// not if rows have been committed on top, whose writer has been told that they are safe.
func retract(ctx context.Context, opened table.Opened, restore commit.Result, cause error) (commit.Result, error) {
	ctx = context.WithoutCancel(ctx)
	opened.Terms = table.Terms{Message: "a vacuum overtook the restore"}
	replaced := restore.Version - 1
	if err := goBack(ctx, opened, restore.Ref, replaced); err != nil {
		return restore, fmt.Errorf("%w: the restore is committed, but a vacuum ran beside it, and the table cannot be read until you restore version %d (%s): %w",
			commit.ErrPartlyDone, replaced, err.Error(), cause)
	}
	return commit.Result{}, fmt.Errorf("a vacuum overtook the restore, so the table is again as in version %d: %w", replaced, cause)
}

func goBack(ctx context.Context, opened table.Opened, from format.Ref, version int64) error {
	target, err := opened.Table.At(ctx, version)
	if err != nil {
		return err
	}
	request, err := commit.NewRequest(ctx, opened.Snapshot, format.Restore, nil)
	if err != nil {
		return err
	}
	request.Base = from
	r := &restoration{presence: newPresence(opened), target: target}
	_, err = commit.Run(ctx, opened, request, func(ctx context.Context, attempt commit.Attempt) (*format.Change, error) {
		if len(attempt.Since) > 0 {
			return nil, fmt.Errorf("which also undoes version %d, of another writer", attempt.Since[0].Version)
		}
		return r.prepare(ctx, attempt)
	})
	if err != nil {
		return err
	}
	return r.confirm(ctx, target)
}

func checkSameTable(opened table.Opened, version format.Snapshot) error {
	if version.Ref().TableID != opened.Snapshot.Ref().TableID || version.Layout().Location != opened.Snapshot.Layout().Location {
		return fmt.Errorf("version %d is of another table than the one at %s", version.Ref().Version, opened.Name)
	}
	return nil
}

type restoration struct {
	*presence
	target format.Snapshot
	// vetted is set once the target's rows are known to obey rules that it may not have had.
	vetted bool
}

func (r *restoration) prepare(ctx context.Context, attempt commit.Attempt) (*format.Change, error) {
	now := attempt.Snapshot
	if now.Ref() == r.target.Ref() {
		return nil, nil
	}
	layout, err := now.Revert(ctx, r.target.Ref())
	if err != nil {
		return nil, err
	}
	differing, err := differences(ctx, now, r.target, format.FileQuery{})
	if err != nil {
		return nil, err
	}
	if err := r.check(ctx, r.target, differing); err != nil {
		return nil, err
	}
	counts, err := countDifferences(ctx, r.opened.Env, now.Layout(), layout, differing)
	if err != nil {
		return nil, err
	}
	if counts.RowsDeleted+counts.FilesRemoved > 0 {
		if err := commit.AllowRemoval(now.Layout()); err != nil {
			return nil, err
		}
	}
	if err := r.vet(ctx, layout); err != nil {
		return nil, err
	}
	// The counts are only told, so a history that cannot be read leaves them as they are.
	if undone, err := now.Since(ctx, r.target.Ref()); err == nil {
		counts = withoutMoved(counts, undone)
	}
	return &format.Change{Takes: &format.Taken{Ref: r.target.Ref(), Counts: counts}}, nil
}

// vet refuses to leave a table with a key or a constraint that its rows break.
func (r *restoration) vet(ctx context.Context, layout *format.Layout) error {
	if !layout.Assumed || r.vetted {
		return nil
	}
	err := errors.Join(layout.CheckOrder(), alter.CheckRows(ctx, r.opened.Env, r.target, layout))
	if err == nil && len(layout.Key) == 0 {
		_, err = format.KeyOf(layout.Schema, layout.Properties)
	}
	if err != nil {
		return fmt.Errorf("version %d does not say what key and constraints it had, and does not fit the table's; remove them with `lakeweir alter`, "+
			"and restore again: %w", r.target.Ref().Version, err)
	}
	r.vetted = true
	return nil
}

// countDifferences counts a row that has only moved to another file as deleted and as added.
func countDifferences(ctx context.Context, env table.Env, before, after *format.Layout, differing []difference) (format.Counts, error) {
	var counts format.Counts
	had := liveRows(ctx, env, before, sideOf(differing, func(d difference) *format.LiveFile { return d.before }))
	has := liveRows(ctx, env, after, sideOf(differing, func(d difference) *format.LiveFile { return d.after }))
	for _, d := range differing {
		counts.RowsAdded += max(has[d.path()]-had[d.path()], 0)
		counts.RowsDeleted += max(had[d.path()]-has[d.path()], 0)
		switch {
		case d.before == nil:
			counts.FilesAdded++
			counts.BytesAdded += d.after.Size
		case d.after == nil:
			counts.FilesRemoved++
		}
	}
	return counts, ctx.Err()
}

// withoutMoved takes out the rows that have only moved, as in a compaction: no more can come
// back than the undone commits deleted. It trusts their counts only if those add up.
func withoutMoved(counts format.Counts, undone []format.Commit) format.Counts {
	undone = slices.DeleteFunc(slices.Clone(undone), func(c format.Commit) bool { return !c.DataChange })
	isUncounted := func(c format.Commit) bool {
		return c.RowsAdded+c.RowsDeleted == 0 && (c.ID == "" || c.FilesAdded+c.FilesRemoved > 0)
	}
	total := sum(undone)
	moved := counts.RowsAdded - total.RowsDeleted
	if moved > 0 && moved == counts.RowsDeleted-total.RowsAdded && !slices.ContainsFunc(undone, isUncounted) {
		counts.RowsAdded, counts.RowsDeleted = total.RowsDeleted, total.RowsAdded
	}
	return counts
}

// liveRows does without the deletes if any cannot be read. A restore is how such a table is mended.
func liveRows(ctx context.Context, env table.Env, layout *format.Layout, files []format.LiveFile) map[string]int64 {
	counts, err := scan.CountEach(ctx, env.Store, layout, files)
	if err != nil {
		counts = lists.Map(files, func(f format.LiveFile) scan.RowCounts { return scan.RowCounts{Rows: max(f.Rows, 0)} })
	}
	live := make(map[string]int64, len(files))
	for i, count := range counts {
		live[files[i].Path] = count.Rows - count.Deleted
	}
	return live
}
