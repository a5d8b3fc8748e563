package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/op/remote"
	"github.com/lakeweir/lakeweir/internal/table"
)

const heartbeatEvery = 2 * time.Second

// WorkerOptions describes a worker.
type WorkerOptions struct {
	// Options holds the memory and threads that its tasks share, and its clouds.
	lakeweir.Options
	// TaskQueue is "lakeweir" by default.
	TaskQueue string
	// Tasks is how many it runs at once. The default is 1.
	Tasks int
	// Catalog, if set, gives the credentials for the tables that jobs name in it.
	Catalog Catalog
}

// Catalog is a catalog of package catalog.
type Catalog interface {
	Namespace(name string) lakeweir.Namespace
}

// RunWorker runs tasks until ctx ends. Those that it cuts short go to other workers.
func RunWorker(ctx context.Context, c client.Client, options WorkerOptions) error {
	w := worker.New(c, cmp.Or(options.TaskQueue, defaultQueue), worker.Options{
		MaxConcurrentActivityExecutionSize: cmp.Or(options.Tasks, 1),
		MaxHeartbeatThrottleInterval:       heartbeatEvery,
		// The worker that runs the workflow must not take more than its share of tasks.
		DisableEagerActivities:    true,
		BackgroundActivityContext: ctx,
		WorkerStopTimeout:         cancelWithin,
	})
	register(w, table.NewEnv(table.Options(options.Options)), options.Catalog)
	stop := make(chan any)
	defer context.AfterFunc(ctx, func() { close(stop) })()
	return w.Run(stop)
}

func register(r worker.Registry, env table.Env, catalog Catalog) {
	r.RegisterWorkflowWithOptions(runJob, workflow.RegisterOptions{Name: workflowName})
	r.RegisterActivityWithOptions(func(ctx context.Context, job remote.Job, n int) (int64, error) {
		if catalog == nil {
			return runTask(ctx, env, job, n)
		}
		entered, err := job.Enter(ctx, env, catalog.Namespace)
		if err != nil {
			return 0, err
		}
		return runTask(ctx, entered, job, n)
	}, activity.RegisterOptions{Name: activityName})
}

func runTask(ctx context.Context, env table.Env, job remote.Job, n int) (int64, error) {
	log := env.Log.With("job", job.Folder, "task", n, "attempt", activity.GetInfo(ctx).Attempt)
	log.Info("task started")
	var rows atomic.Int64
	finished := make(chan error, 1)
	go func() { finished <- remote.Execute(ctx, env, job, n, rows.Store) }()
	for ticks := time.Tick(heartbeatEvery); ; {
		select {
		case <-ticks:
			activity.RecordHeartbeat(ctx, rows.Load())
		case err := <-finished:
			if err == nil {
				log.Info("task finished", "rows", rows.Load())
				return rows.Load(), nil
			}
			log.Warn("task failed", "error", err)
			return 0, forHistory(ctx, env, job, n, err)
		}
	}
}

// forHistory returns what Temporal may keep of a task's error, which can quote rows.
func forHistory(ctx context.Context, env table.Env, job remote.Job, n int, err error) error {
	switch {
	case errors.Is(err, remote.ErrTaskFailed):
		return sdk.NewNonRetryableApplicationError(fmt.Sprintf("task %d cannot succeed; its outcome in %s says why", n, job.Folder), "BadInput", nil)
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return errors.New(job.Note(ctx, env, n, err))
}
