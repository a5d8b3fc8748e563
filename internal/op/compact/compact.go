package compact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

const (
	// A part bounds what a failure wastes, and the size of one commit.
	defaultPartBytes = 16 << 30
	maxPartFiles     = 20_000
	// Files shrink when they are merged, so one round may leave some that are small.
	maxRounds = 4
)

// Job is a whole compaction.
type Job struct {
	Options
	// PartBytes is how much input is committed at a time.
	PartBytes int64
	// Progress is given the rows so far, and the share of the plan that they are.
	Progress func(rows int64, fraction float64)
	// RunGroups, if set, runs groups somewhere else than in this process. It tells
	// progress of further rows, and removes its files if it fails.
	RunGroups func(ctx context.Context, groups []*Group, progress func(rows int64)) ([]*Result, error)
}

// Summary adds up a job's commits.
type Summary struct {
	// Ref is the last commit, or the version that needed none.
	format.Ref
	Commits                               int
	FilesAdded, FilesRemoved              int64
	BytesAdded, BytesRemoved, RowsCarried int64
}

// Add counts a commit.
func (s *Summary) Add(done Committed) {
	if done.Outcome == commit.Unneeded {
		return
	}
	s.Ref = done.Ref
	s.Commits++
	s.FilesAdded += done.FilesAdded
	s.FilesRemoved += done.FilesRemoved
	s.BytesAdded += done.BytesAdded
	s.BytesRemoved += done.BytesRemoved
	s.RowsCarried += done.RowsCarried
}

// Table plans, runs and commits a compaction. It leaves alone whatever others add meanwhile.
func Table(ctx context.Context, opened table.Opened, job Job) (Summary, error) {
	if err := opened.Snapshot.Writable(); err != nil {
		return Summary{}, err
	}
	c := &compaction{Job: job, opened: opened, summary: Summary{Ref: opened.Snapshot.Ref()}, made: map[string]bool{}}
	if c.RunGroups == nil {
		c.RunGroups = c.runHere
	}
	err := c.run(ctx)
	if err != nil && c.summary.Commits > 0 {
		err = fmt.Errorf("%w, up to version %d: %w", commit.ErrPartlyDone, c.summary.Version, err)
	}
	return c.summary, err
}

type compaction struct {
	Job
	opened  table.Opened
	summary Summary
	// made holds the job's own outputs.
	made              map[string]bool
	rows, plannedRows atomic.Int64
}

func (c *compaction) run(ctx context.Context) error {
	original, options := map[string]bool{}, c.Options
	options.only = func(file *format.LiveFile) bool {
		original[file.Path] = true
		return true
	}
	settling := false
	for round := 1; ; round++ {
		groups, err := Plan(ctx, c.opened.Snapshot, options)
		if settling {
			groups = slices.DeleteFunc(groups, c.leavesNoFewerFiles)
		}
		if err != nil || len(groups) == 0 {
			return err
		}
		err = c.runParts(ctx, groups)
		if round == maxRounds || err != nil && !errors.Is(err, commit.ErrLayoutChanged) {
			return err
		}
		if err == nil {
			settling, options.All = true, false
			options.only = func(file *format.LiveFile) bool { return original[file.Path] || c.made[file.Path] }
		}
		if c.opened, err = c.latest(ctx); err != nil {
			return err
		}
	}
}

// leavesNoFewerFiles is true of a group that is there only because of others'
// later deletes, which a job would chase for ever.
func (c *compaction) leavesNoFewerFiles(group *Group) bool {
	return len(group.Files) == 1 || !slices.ContainsFunc(group.Files, func(f format.LiveFile) bool { return c.made[f.Path] })
}

func (c *compaction) runParts(ctx context.Context, groups []*Group) error {
	for _, group := range groups {
		for i := range group.Files {
			c.plannedRows.Add(max(group.Files[i].Rows, 0))
		}
	}
	for len(groups) > 0 {
		count, files, bytes := 0, 0, int64(0)
		for ; count < len(groups) && files < maxPartFiles && bytes < cmp.Or(c.PartBytes, defaultPartBytes); count++ {
			files, bytes = files+len(groups[count].Files), bytes+groups[count].Bytes()
		}
		if err := c.runPart(ctx, groups[:count]); err != nil {
			return err
		}
		groups = groups[count:]
	}
	return nil
}

func (c *compaction) runPart(ctx context.Context, groups []*Group) error {
	results, err := c.RunGroups(ctx, groups, c.count)
	if err != nil {
		return err
	}
	done, err := c.commitPart(ctx, results, nil)
	if err != nil {
		return err
	}
	c.summary.Add(done)
	for _, result := range results {
		for _, path := range result.outputPaths() {
			c.made[path] = true
		}
	}
	return nil
}

// commitPart removes the outputs that the table does not take.
func (c *compaction) commitPart(ctx context.Context, results []*Result, purge *Purge) (done Committed, err error) {
	// The run may have been long, and the commit needs no history from before it.
	opened, err := c.latest(ctx)
	if err == nil {
		done, err = commitAs(ctx, opened, results, purge)
	}
	switch commit.Judge(done.Result, err) {
	case commit.KeepNone:
		for _, result := range results {
			result.Discard(ctx, opened.Env)
		}
	case commit.KeepLast:
		opened.Env.Discard(ctx, done.Unused...)
	case commit.KeepAll:
	}
	return done, err
}

func (c *compaction) latest(ctx context.Context) (opened table.Opened, err error) {
	opened = c.opened
	opened.Snapshot, err = opened.Table.Latest(ctx)
	if err == nil && !opened.Exists() {
		err = fmt.Errorf("%w: the table was removed meanwhile", commit.ErrConflict)
	}
	return opened, err
}

func (c *compaction) count(more int64) {
	if rows := c.rows.Add(more); c.Progress != nil {
		c.Progress(rows, min(float64(rows)/float64(max(c.plannedRows.Load(), 1)), 1))
	}
}

// runHere shares the threads out among the groups.
func (c *compaction) runHere(ctx context.Context, groups []*Group, progress func(int64)) ([]*Result, error) {
	const memoryEach = 96 << 20
	env := c.opened.Env
	atOnce := max(min(len(groups), env.Threads, int(env.Budget.Limit()/memoryEach)), 1)
	env.Threads = (env.Threads + atOnce - 1) / atOnce
	results, err := parallel.Map(ctx, atOnce, groups, func(ctx context.Context, group *Group) (*Result, error) {
		return group.Run(ctx, env, progress)
	})
	for _, result := range results {
		if err != nil && result != nil {
			result.Discard(ctx, env)
		}
	}
	return results, err
}
