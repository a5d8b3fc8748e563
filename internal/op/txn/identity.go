package txn

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Tasks number their rows from the high-water marks at which the transaction began. If
// another writer has moved those by the commit, the same values may be in its rows.

// numbering returns that of an attempt at a task. Tasks that share a process share their
// counters, and so leave no gaps.
func (s *State) numbering(task Task) project.Numbering {
	counters := s.counters
	if counters == nil {
		counters = countersAfter(s.Target.Layout, s.Furthest, project.Share{Task: task.Number, Tasks: s.Tasks, Shared: true})
	}
	return project.Numbering{Counters: counters, Fresh: !task.Updates}
}

func countersAfter(layout *format.Layout, furthest format.Marks, share project.Share) project.Counters {
	raised := *layout
	raised.Marks = format.Marks{}
	maps.Copy(raised.Marks, layout.Marks)
	maps.Copy(raised.Marks, furthest)
	return project.NewCounters(&raised, share)
}

// furthestKeys finds the values in a key's identity columns that lie beyond their marks,
// where Spark leaves those that rows bring. A new row with such a value would replace the old.
func (s *State) furthestKeys(ctx context.Context, env table.Env, snapshot format.Snapshot) (format.Marks, error) {
	layout, furthest := snapshot.Layout(), format.Marks{}
	if s.Keys == nil || layout == nil {
		return furthest, nil
	}
	for _, id := range s.Keys.Key {
		identity := layout.Rows.Identity[id]
		if !identity.ByDefault {
			continue
		}
		from, beyond := identity.Start, expr.GreaterOrEqual
		if layout.Marks.Has(id) {
			from = layout.Marks[id]
		}
		if identity.Step < 0 {
			beyond = expr.LessOrEqual
		}
		filter := expr.Compare(layout.Schema, id, beyond, schema.IntValue(from))
		files, err := snapshot.Files(ctx, format.FileQuery{Filter: filter, Stats: true})
		if err != nil {
			return nil, err
		}
		scanner, err := scan.New(env.Store, layout, scan.Options{Columns: []int{id}, Filter: filter, Budget: env.Budget})
		if err != nil {
			return nil, err
		}
		err = scan.Ordered(ctx, scanner.Source(files), env.Threads, func(rows arrow.RecordBatch) error {
			for _, value := range batch.Values[int64](rows.Column(0).Data()) {
				furthest.Raise(id, identity, value)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return furthest, nil
}

// keepsNumbers reports whether an upsert must give a row the values of the one that it replaces.
func keepsNumbers(layout *format.Layout, key []int) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(layout.Rows.Identity)), func(id int) bool { return !slices.Contains(key, id) })
}

// mustRenumber returns commit.ErrNumbersTaken where only the rows' source could tell
// which values are to be new.
func (c *committer) mustRenumber(rebased *commit.Rebased) (bool, error) {
	if !rebased.MarksMoved() || !slices.ContainsFunc(c.messages, func(m *Message) bool { return m.Numbered }) {
		return false, nil
	}
	mixed := slices.ContainsFunc(c.messages, func(m *Message) bool { return m.OwnNumbers || len(m.KeyFiles) > 0 })
	// A later statement of a transaction may have copied the values of an earlier one.
	mayHaveCopied := c.require != nil && len(c.messages) > 1
	if mixed || mayHaveCopied || len(c.positions) > 0 || c.state.replaces() && !c.numbersKey() {
		return false, commit.ErrNumbersTaken
	}
	return true, nil
}

func (c *committer) numbersKey() bool {
	return c.state.Keys != nil && c.state.Target.Layout.Rows.NumbersKey(c.state.Keys.Key)
}

// renumber writes the edit's new files again, with the values that now come next.
func (c *committer) renumber(ctx context.Context, attempt commit.Attempt, edit *update.Edit) error {
	layout, env := edit.Layout, c.opened.Env
	others := []int{}
	for _, column := range layout.Schema {
		if !layout.Rows.Fills(column.ID) {
			others = append(others, column.ID)
		}
	}
	scanner, err := scan.New(env.Store, layout, scan.Options{Columns: others, Dictionaries: true, Budget: env.Budget})
	if err != nil {
		return err
	}
	furthest, err := c.state.furthestKeys(ctx, env, attempt.Snapshot)
	if err != nil {
		return err
	}
	spent := format.Paths(edit.Add)
	edit.Add, err = update.Make(c.editor, attempt.Snapshot.Ref(), layout, []any{spent, furthest}, func() ([]format.DataFile, []format.DataFile, error) {
		reading, closeFiles := context.WithCancel(ctx)
		defer closeFiles()
		job := c.editor.Job(layout, scanner.Source(lists.Map(edit.Add, update.Pending)))
		job.Numbering.Counters = countersAfter(layout, furthest, project.Share{})
		written, err := pipeline.Run(reading, job)
		return written.Files, written.Files, err
	})
	if err != nil {
		return fmt.Errorf("number the rows again, after another writer's: %w", err)
	}
	c.settled.Spent = spent
	return nil
}
