package txn

import (
	"context"
	"fmt"

	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/op/keyed"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// Task is one part of a transaction's rows.
type Task struct {
	// Number is the same in every attempt at the task.
	Number int
	Source source.Source
	Reject source.Reject
	// Tally is set if the source counts what it reads, skips and rejects. Otherwise it
	// has read the rows that it gives.
	Tally *source.Tally
	// NeedsKey makes a row bad if the write matches rows by a key, and all of its own is null.
	NeedsKey bool
	// CheckUTF8 is for a source whose strings nobody has checked.
	CheckUTF8 bool
	// Updates says that rows may be new versions of the table's, with their values in identity columns.
	Updates bool
	// Pairs, if set, follows the rows of an append that replace others.
	Pairs *update.Pairs
	// Progress is told of each further number of rows, maybe concurrently.
	Progress func(rows int64)
}

func (s *State) job(env table.Env, task Task) pipeline.Job {
	return pipeline.Job{
		Source: task.Source, Layout: s.Target.Layout, Store: env.Store, Budget: env.Budget, Threads: env.Threads,
		Reject: task.Reject, CheckUTF8: task.CheckUTF8, Numbering: s.numbering(task), Progress: task.Progress,
		Compression: s.Compression, TargetSize: s.TargetSize, FilePrefix: s.Request.ID,
	}
}

// Copying returns the row groups that a task would copy from its source, or nil if none.
func (s *State) Copying(env table.Env) *parquet.Copying {
	if s.Request.Operation == format.Delete || s.Keys != nil && (s.Keys.Patch || s.Keys.Marker != "") {
		return nil
	}
	job := s.job(env, Task{})
	return job.Copying()
}

// Write makes one attempt at a task. Its files are durable when it returns, and
// removed if it fails. In a replay it reads and writes nothing.
func (s *State) Write(ctx context.Context, env table.Env, task Task) (*Message, error) {
	message, err := s.NewMessage(task.Number)
	if err != nil || s.Request.Replay() {
		return message, err
	}
	task = s.watched(task)
	job := s.job(env, task)
	if task.Pairs != nil {
		task.Pairs.Attach(&job)
	}
	intake := s.attachIntake(ctx, &job)
	if intake != nil {
		job.Source = intake.Source(task.Source, s.Request.Operation == format.Delete)
	}
	written, err := pipeline.Run(ctx, job)
	message.Files, message.Stages = written.Files, written.Stages
	message.Numbered, message.OwnNumbers = job.Numbering.Counters.Use()
	message.Rejected, message.Skipped = task.Tally.Rejected.Load(), task.Tally.Skipped.Load()
	return message.finish(ctx, env, intake, task.Tally.Read.Load(), err)
}

// watched returns a task whose rows are all counted, and whose columns are checked.
func (s *State) watched(task Task) Task {
	countsItself := task.Tally != nil
	if !countsItself {
		task.Tally = new(source.Tally)
	}
	task.Reject = task.Tally.Counting(task.Reject)
	task.Source = source.Watch(task.Source, func(b source.Batch) error {
		if !countsItself {
			task.Tally.Read.Add(b.Rows.NumRows())
		}
		return s.checkColumns(b)
	})
	if task.NeedsKey && s.Keys != nil && s.Request.Operation != format.Delete {
		task.Source = source.Map(task.Source, s.Keys.RequireKey(s.Target.Layout, task.Reject))
	}
	return task
}

// attachIntake returns nil unless the transaction replaces rows by key.
func (s *State) attachIntake(ctx context.Context, job *pipeline.Job) *keyed.Intake {
	if !s.replaces() {
		return nil
	}
	// A patch is numbered once it is known to replace no row, unless that is how it is told from others.
	if s.Keys.Patch {
		job.Numbering.Counters = job.Numbering.Counters.Only(s.Keys.Key)
	}
	intake := keyed.NewIntake(ctx, *s.Keys, *job)
	job.Carried, job.Observe = keyed.Carried, intake.Observe
	// A delete writes no rows, so it needs none of the table's rules for them.
	job.Projected = s.Request.Operation == format.Delete
	return intake
}

// finish ends an attempt that has read some rows and whose writer returned err, and
// its intake, which may be nil. If either has failed it removes the attempt's files.
func (m *Message) finish(ctx context.Context, env table.Env, intake *keyed.Intake, read int64, err error) (*Message, error) {
	switch {
	case intake == nil:
	case err != nil:
		intake.Abort()
	default:
		m.Written, err = intake.Finish(ctx, m.Files)
	}
	if err == nil {
		err = m.checkAccount(read)
	}
	if err != nil {
		m.Discard(ctx, env)
		return nil, err
	}
	return m, nil
}

// NewMessage returns the message of a task that has written nothing.
func (s *State) NewMessage(task int) (*Message, error) {
	if task < 0 {
		return nil, fmt.Errorf("the task number %d is negative", task)
	}
	if s.Tasks > 0 && task >= s.Tasks {
		return nil, fmt.Errorf("there is no task %d; the transaction's are 0 to %d", task, s.Tasks-1)
	}
	return &Message{Txn: s.Request.ID, Task: task}, nil
}

// WriteAndCommit runs a transaction that has a single task.
func (t *Txn) WriteAndCommit(ctx context.Context, task Task) (Result, error) {
	message, err := t.state.Write(ctx, t.opened.Env, task)
	if err != nil {
		return Result{}, err
	}
	return t.Commit(ctx, message)
}

// Discard removes the files of an attempt whose message will not be committed.
func (m *Message) Discard(ctx context.Context, env table.Env) { env.Discard(ctx, m.paths()...) }

// Describe returns the stages that a task would go through, and then the commit.
func (s *State) Describe(env table.Env, task Task) []pipeline.Stage {
	layout := s.Target.Layout
	detail := fmt.Sprintf("%s to %s table %s", s.Request.Operation, layout.Format, s.Table) + s.describeKey()
	switch {
	case s.Request.Replay():
		return []pipeline.Stage{{Name: "Commit", Detail: "nothing, because the token is already committed"}}
	case s.Target.Define != nil && s.Target.Before == nil:
		detail += ", creating it"
	case s.Target.Define != nil && s.Target.Define.Rewritten:
		detail += ", changing its schema and rewriting its files as that needs"
	case s.Target.Define != nil && !s.Target.Layout.Schema.Equal(s.Target.Before):
		detail += ", changing its schema"
	}
	return append(pipeline.Describe(s.job(env, task)), pipeline.Stage{Name: "Commit", Detail: detail})
}
