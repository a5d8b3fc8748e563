package remote

import (
	"context"
	"strings"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Named is a table of a catalog.
type Named struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Format    string `json:"format"`
	// Reservation is set if the job makes the table.
	Reservation *format.Reservation `json:"reservation,omitempty"`
}

// jobAt returns a new job without tasks, for the table that has a name or a location.
func jobAt(name string, target commit.Target) Job {
	job := Job{Folder: store.Join(target.Layout.Location, table.JobsFolder, uuid.NewString())}
	if dot := strings.LastIndexByte(name, '.'); dot > 0 && !strings.Contains(name, "/") {
		job.Table = &Named{Namespace: name[:dot], Name: name[dot+1:], Format: target.Layout.Format}
		if target.Define != nil {
			job.Table.Reservation = target.Define.Reservation
		}
	}
	return job
}

// Enter returns an Env with the credentials that a catalog hands out for the job's table.
func (j *Job) Enter(ctx context.Context, env table.Env, namespace func(name string) table.Namespace) (table.Env, error) {
	if j.Table == nil {
		return env, nil
	}
	handle, err := namespace(j.Table.Namespace).Table(j.Table.Name, env)
	if err != nil {
		return env, err
	}
	opened, err := handle.LatestOrNew(ctx, j.Table.Format)
	if err != nil {
		return env, err
	}
	if err := opened.Reenter(ctx, j.Table.Reservation); err != nil {
		return env, err
	}
	// A catalog that has only staged the table knows nothing of it, and the task tells the rules.
	j.entered = opened.Env.Store.Grant(ctx, j.Folder) != nil
	return opened.Env, nil
}
