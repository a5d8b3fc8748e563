package versions

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/op/changes"
	"github.com/lakeweir/lakeweir/internal/op/keyed"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
)

// replay makes on main the changes that a branch has made since their fork. A write that
// loses a race can look at the table again. These are past that, so where it would, they conflict.
type replay struct {
	env          table.Env
	table        format.Table
	fork         format.Snapshot
	main, branch side
}

func conflict(why string, args ...any) error {
	return fmt.Errorf("%w: %s", commit.ErrConflict, fmt.Sprintf(why, args...))
}

func (r *replay) change(ctx context.Context, editor *update.Editor, attempt commit.Attempt) (*format.Change, error) {
	for _, check := range []func(context.Context) error{r.checkHistories, r.checkColumns, r.checkConstraints, r.checkScopes, r.checkTombstones} {
		if err := check(ctx); err != nil {
			return nil, err
		}
	}
	edit, err := r.edit(ctx)
	if err != nil {
		return nil, err
	}
	if edit.Tokens, err = r.tokens(ctx); err != nil {
		return nil, err
	}
	change, err := editor.Change(ctx, attempt, edit)
	if errors.Is(err, commit.ErrConflict) {
		return nil, conflict("main has changed rows that it changes too")
	}
	if err != nil {
		return nil, err
	}
	return change, r.checkKeys(ctx, edit)
}

func (r *replay) checkHistories(context.Context) error {
	included := map[string]bool{}
	for _, c := range r.main.commits {
		for _, identity := range c.Includes {
			included[identity] = true
		}
	}
	for _, c := range r.branch.commits {
		if included[c.Identity()] {
			return conflict("main has its version %d already, through another branch", c.Version)
		}
		if c.Restores != nil && *c.Restores < r.fork.Ref().Version {
			return conflict("its version %d goes back to before it began, and main has moved on", c.Version)
		}
	}
	return nil
}

// checkColumns refuses rows that would lose their values in a column, as after a restore of main.
func (r *replay) checkColumns(ctx context.Context) error {
	for _, c := range r.branch.commits {
		if !c.DataChange || c.FilesAdded == 0 {
			continue
		}
		then, err := r.table.At(ctx, c.Number())
		if err != nil {
			return err
		}
		if dropped := format.Evolution(then.Layout().Schema, r.main.Layout().Schema).Dropped; len(dropped) > 0 {
			return conflict("the table has lost the column %q since its version %d", dropped[0].Name, c.Version)
		}
	}
	return nil
}

func (r *replay) checkConstraints(ctx context.Context) error {
	order := r.main.Layout().OrderColumn
	if len(r.main.Layout().Rows.Checks) == 0 && order == 0 {
		return nil
	}
	then, err := r.main.Revert(ctx, r.fork.Ref())
	if err != nil {
		return err
	}
	if order != 0 && order != then.OrderColumn && sum(r.branch.commits).RowsAdded > 0 {
		return conflict("the table has a new order column, by which its rows may be late")
	}
	for _, check := range r.main.Layout().Rows.Checks {
		if !slices.Contains(then.Rows.Checks, check) {
			return conflict("the table has a new constraint, %s", check.Name)
		}
	}
	return nil
}

// isBlind reports whether a commit would have been the same whatever rows the table had.
func isBlind(c format.Commit) bool {
	return !c.DataChange || c.Operation == format.Append && c.Label != "MERGE" && c.Label != "TRANSACTION"
}

// checkScopes refuses to replace rows unseen. Without a key to tell, it also refuses two
// writes to one partition that each went by its rows: both may have added the same.
func (r *replay) checkScopes(ctx context.Context) error {
	keyless := len(r.main.Layout().Key) == 0
	for _, ours := range r.branch.commits {
		rivals := slices.DeleteFunc(slices.Clone(r.main.commits), func(theirs format.Commit) bool {
			replaces := ours.Operation == format.Overwrite || ours.Operation == format.ReplacePartitions
			bothLooked := keyless && !isBlind(ours) && !isBlind(theirs) && ours.RowsAdded+theirs.RowsAdded > 0
			return !theirs.DataChange || !replaces && !bothLooked
		})
		if len(rivals) == 0 {
			continue
		}
		touched, err := r.branch.Touched(ctx, ours.Ref)
		if err != nil {
			return err
		}
		partitions := lists.Set(touched, func(f format.DataFile) string { return f.Partition.Key() })
		specs := lists.Set(touched, func(f format.DataFile) int { return f.SpecID })
		inScope := func(f format.DataFile) bool {
			return ours.Operation == format.Overwrite || len(specs) > 1 || !specs[f.SpecID] || partitions[f.Partition.Key()]
		}
		for _, theirs := range rivals {
			files, err := r.main.Touched(ctx, theirs.Ref)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(files, inScope) {
				return conflict("its version %d (%s) did not see main's version %d (%s)", ours.Version, ours.Operation, theirs.Version, theirs.Operation)
			}
		}
	}
	return nil
}

// checkTombstones refuses rows of one side that a delete of the other may have made late.
func (r *replay) checkTombstones(ctx context.Context) error {
	if r.main.Layout().OrderColumn == 0 {
		return nil
	}
	for _, sides := range [][2]side{{r.main, r.branch}, {r.branch, r.main}} {
		moved, err := r.moved(ctx, sides[0], keyed.TombstoneApp)
		if err != nil {
			return err
		}
		if moved && sum(sides[1].commits).RowsAdded > 0 {
			return conflict("one of it and main has deleted keys by the order column, and the other has written rows")
		}
	}
	return nil
}

// moved reports whether an application has another position than at the fork.
func (r *replay) moved(ctx context.Context, on side, app string) (bool, error) {
	then, err := r.fork.Position(ctx, app)
	if err != nil {
		return false, err
	}
	now, err := on.Position(ctx, app)
	return !reflect.DeepEqual(then.Token, now.Token), err
}

// tokens returns those that the branch has committed. One application writes in order, so to one side only.
func (r *replay) tokens(ctx context.Context) (tokens []format.Token, _ error) {
	for _, app := range r.branch.Apps() {
		ours, err := r.moved(ctx, r.branch, app)
		if err != nil {
			return nil, err
		}
		theirs, err := r.moved(ctx, r.main, app)
		if err != nil {
			return nil, err
		}
		if !ours || app == commit.TurnApp {
			continue
		}
		if theirs {
			return nil, conflict("both it and main have moved the token %s, and may hold the same rows", app)
		}
		position, err := format.PositionOf(ctx, r.branch, app)
		if err != nil {
			return nil, err
		}
		for _, c := range r.branch.commits {
			tokens = append(tokens, slices.DeleteFunc(slices.Clone(c.Tokens), func(t format.Token) bool { return t.App != app || t.N >= position.N })...)
		}
		tokens = append(tokens, position.Token)
	}
	return tokens, nil
}

// edit adds the branch's new files, and deletes the rows that it has.
func (r *replay) edit(ctx context.Context) (edit update.Edit, err error) {
	edit = update.Edit{Deletes: update.Rows{}, Exclusive: true}
	if edit.Live, err = r.main.Files(ctx, format.FileQuery{}); err != nil {
		return edit, err
	}
	differing, err := differences(ctx, r.fork, r.branch, format.FileQuery{Stats: true})
	if err != nil {
		return edit, err
	}
	reader, err := update.NewGoneReader(r.env, r.main.Layout())
	if err != nil {
		return edit, err
	}
	lost, err := parallel.Map(ctx, filesAtOnce, differing, func(ctx context.Context, d difference) (*dv.Set, error) { return lostRows(ctx, reader, d) })
	if err != nil {
		return edit, err
	}
	onMain := lists.Set(edit.Live, func(f format.LiveFile) string { return f.Path })
	moved := update.Rows{}
	for i, d := range differing {
		deletes := edit.Deletes
		switch {
		case d.before == nil && onMain[d.path()]:
			return edit, conflict("main has %s already", d.path())
		case d.before == nil:
			edit.Add = append(edit.Add, d.after.DataFile)
		case !onMain[d.path()]:
			deletes = moved
		}
		deletes.Merge(update.Rows{d.path(): lost[i]})
	}
	if len(moved) == 0 {
		return edit, nil
	}
	places, err := r.follow(ctx, moved)
	edit.Deletes.Merge(places)
	return edit, err
}

// follow finds on main the rows of files that it has rewritten, as by a compaction.
func (r *replay) follow(ctx context.Context, rows update.Rows) (update.Rows, error) {
	difference, err := changes.Between(ctx, r.fork, table.Opened{Env: r.env, Snapshot: r.main.Snapshot})
	if err != nil {
		return nil, err
	}
	places, err := difference.Follow(ctx, rows)
	if errors.Is(err, changes.ErrNotMoved) {
		return nil, conflict("main has rewritten or removed files that it changes too, and their %s", err)
	}
	return places, err
}

// lostRows returns the rows of a file that are deleted after, and were not before.
func lostRows(ctx context.Context, reader *update.GoneReader, d difference) (*dv.Set, error) {
	before := update.Gone{All: dv.Of()}
	var err error
	if d.before != nil {
		if before, err = reader.Read(ctx, *d.before); err != nil {
			return nil, err
		}
	}
	lost := dv.Of()
	if d.after == nil {
		lost.AddRange(0, uint64(before.Rows))
	} else {
		after, err := reader.Read(ctx, *d.after)
		if err != nil {
			return nil, err
		}
		lost.Or(after.All)
	}
	if lost.AndCardinality(before.All) < before.All.GetCardinality() {
		return nil, conflict("it brings back rows of %s", d.path())
	}
	lost.AndNot(before.All)
	return lost, nil
}

func (r *replay) checkKeys(ctx context.Context, edit update.Edit) error {
	layout := r.main.Layout()
	if len(layout.Key) == 0 {
		return nil
	}
	resolver := keyed.NewResolver(r.env)
	defer resolver.Close()
	_, err := resolver.Resolve(ctx, keyed.Question{
		Layout: layout, Rules: keyed.Rules{Key: layout.Key}, Tasks: []keyed.Task{{Files: edit.Add}},
		Snapshot: r.main.Snapshot, Deleted: edit.Deletes, Refuse: true,
	})
	if errors.Is(err, keyed.ErrDuplicate) {
		cause, _, _ := strings.Cut(err.Error(), "; ")
		return conflict("%s", cause)
	}
	return err
}
