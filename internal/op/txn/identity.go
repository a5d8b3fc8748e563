package txn

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Tasks number their rows from the high-water marks at which the transaction began. If
// another writer has moved those by the commit, the same values may be in its rows.

// numbering returns that of an attempt at a task. Tasks that share a process share their
// counters, and so leave no gaps.
func (s *State) numbering(task Task) project.Numbering {
	counters := s.counters
	if counters == nil {
		counters = project.NewCounters(s.Target.Layout, project.Share{Task: task.Number, Tasks: s.Tasks, Shared: true})
	}
	return project.Numbering{Counters: counters, Fresh: !task.Updates}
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
	if mixed || len(c.positions) > 0 || c.state.replaces() && !c.numbersKey() {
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
	spent := format.Paths(edit.Add)
	edit.Add, err = update.Make(c.editor, attempt.Snapshot.Ref(), layout, spent, func() ([]format.DataFile, []format.DataFile, error) {
		reading, closeFiles := context.WithCancel(ctx)
		defer closeFiles()
		job := c.editor.Job(layout, scanner.Source(lists.Map(edit.Add, update.Pending)))
		job.Numbering.Counters = project.NewCounters(layout, project.Share{})
		written, err := pipeline.Run(reading, job)
		return written.Files, written.Files, err
	})
	if err != nil {
		return fmt.Errorf("number the rows again, after another writer's: %w", err)
	}
	c.settled.Spent = spent
	return nil
}
