// Package remote runs the tasks of a load or a compaction in other processes.
//
// A scheduler carries only a folder and task numbers. The tasks themselves, and
// what becomes of them, are files in that folder, which lies within the table's. A
// task may run any number of times, also at once: the first to finish counts.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/lakeweir/lakeweir/internal/base/envelope"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/op/compact"
	"github.com/lakeweir/lakeweir/internal/op/load"
	"github.com/lakeweir/lakeweir/internal/table"
)

const requestsAtOnce = 32

// Job is tasks 0 up to Tasks, in a folder.
type Job struct {
	Folder string `json:"folder"`
	Tasks  int    `json:"tasks"`
	// Table is set for a worker that has the table's catalog.
	Table *Named `json:"table,omitempty"`
	// entered says that the worker's store is the catalog's.
	entered bool
}

// Scheduler has Execute called for each task of a job until it succeeds, and gives
// up after an error that matches ErrTaskFailed. It reports the rows done so far.
type Scheduler func(ctx context.Context, job Job, log *slog.Logger, progress func(rows int64)) error

// Cluster is where tasks run. The zero Cluster is none.
type Cluster struct {
	schedule  Scheduler
	taskBytes int64
}

// NewCluster returns a cluster on which a load's tasks have about taskBytes of input.
func NewCluster(schedule Scheduler, taskBytes int64) Cluster { return Cluster{schedule, taskBytes} }

// ForLoad makes a load run on the cluster, if there is one.
func ForLoad(c Cluster, o *load.Options) {
	if c.schedule == nil {
		return
	}
	o.PartBytes = c.taskBytes
	o.RunParts = func(ctx context.Context, env table.Env, parts []*load.Part, progress func(int64)) ([]*load.Written, error) {
		return fanOut(ctx, c, env, jobAt(parts[0].State.Table, parts[0].State.Target), parts, progress,
			func(part *load.Part) task { return task{Part: part} },
			func(o *outcome) *load.Written { return o.Written })
	}
}

// ForCompaction makes a compaction run on the cluster, if there is one.
func ForCompaction(c Cluster, opened table.Opened, job *compact.Job) {
	if c.schedule == nil {
		return
	}
	job.RunGroups = func(ctx context.Context, groups []*compact.Group, progress func(int64)) ([]*compact.Result, error) {
		return fanOut(ctx, c, opened.Env, jobAt(opened.Name, commit.Target{Layout: groups[0].Layout}), groups, progress,
			func(group *compact.Group) task { return task{Group: group} },
			func(o *outcome) *compact.Result { return o.Compacted })
	}
}

// fanOut runs a task for each piece of work. If any fails, it removes the files of all.
func fanOut[W, R any](
	ctx context.Context, c Cluster, env table.Env, job Job, work []W, progress func(more int64),
	taskOf func(W) task, resultOf func(*outcome) R,
) ([]R, error) {
	job.Tasks = len(work)
	defer job.clear(ctx, env)
	err := job.each(func(n int) error {
		task := taskOf(work[n])
		task.Storage = env.Rules(ctx, job.Folder)
		body, err := envelope.Seal(taskKind, task)
		if err != nil {
			return err
		}
		return env.Store.Put(ctx, job.file(taskKind, n), body)
	})
	if err == nil {
		var reported int64
		err = c.schedule(ctx, job, env.Log, func(rows int64) { progress(rows - reported); reported = rows })
	}
	outcomes, err := job.collect(context.WithoutCancel(ctx), env, err)
	results := make([]R, len(outcomes))
	for n, done := range outcomes {
		if done != nil && err != nil {
			done.discard(ctx, env)
		} else if done != nil {
			results[n] = resultOf(done)
		}
	}
	return results, err
}

func (j Job) file(kind string, n int) string {
	return store.Join(j.Folder, fmt.Sprintf("%s-%d", kind, n))
}

func (j Job) each(do func(n int) error) error {
	return parallel.All(requestsAtOnce, lists.Positions(j.Tasks), do)
}

// collect reads the outcomes that there are. A task's own failure says more than
// the scheduler's error, and takes its place.
func (j Job) collect(ctx context.Context, env table.Env, scheduled error) ([]*outcome, error) {
	outcomes := make([]*outcome, j.Tasks)
	err := j.each(func(n int) (err error) {
		if outcomes[n], err = j.outcome(ctx, env, n); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("task %d left no outcome in %s; the workers must reach the table at the same location", n, j.Folder)
		}
		return err
	})
	for _, done := range outcomes {
		if done != nil && done.Failure != nil {
			return outcomes, done.Failure.err()
		}
	}
	if scheduled != nil && !errors.Is(scheduled, context.Canceled) {
		return outcomes, cmp.Or(j.noted(ctx, env, scheduled), scheduled)
	}
	return outcomes, cmp.Or(scheduled, err)
}

func (j Job) outcome(ctx context.Context, env table.Env, n int) (*outcome, error) {
	body, err := env.Store.ReadAll(ctx, j.file(outcomeKind, n))
	if err != nil {
		return nil, err
	}
	done := new(outcome)
	if err := envelope.Open(outcomeKind, body, done); err != nil {
		return nil, fmt.Errorf("%s: %w", j.file(outcomeKind, n), err)
	}
	return done, nil
}

func (j Job) clear(ctx context.Context, env table.Env) {
	ctx = context.WithoutCancel(ctx)
	var paths []string
	for file, err := range env.Store.List(ctx, j.Folder, store.ListOptions{}) {
		if err == nil {
			paths = append(paths, file.Location)
		}
	}
	env.Discard(ctx, paths...)
}
