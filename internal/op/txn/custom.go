package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/engine/write"
	"github.com/lakeweir/lakeweir/internal/op/addfiles"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// FileWriter is an engine's own Parquet writer, for one file.
type FileWriter interface {
	Write(rows arrow.RecordBatch) error
	Size() int64
	Close() error
	Abort()
}

// Parts are what an engine may replace in a task writer. Each may be nil or 0.
type Parts struct {
	Partitioner  write.Partitioner
	NewFile      func(ctx context.Context, path string, physical *arrow.Schema) (FileWriter, error)
	MaxOpenFiles int
}

// TaskWriter writes batches as they come, on the caller's thread, and unsorted.
type TaskWriter struct {
	batches
	env       table.Env
	message   *Message
	projector *project.Projector
	counters  project.Counters
	task      *write.Task
	err       error
}

// NewTaskWriter assembles a task writer from the engine's parts and ours.
func (s *State) NewTaskWriter(env table.Env, task int, parts Parts) (*TaskWriter, error) {
	message, err := s.NewMessage(task)
	if err != nil {
		return nil, err
	}
	w := &TaskWriter{batches: batches{state: s}, env: env, message: message}
	job := s.job(env, Task{Number: task, CheckUTF8: true})
	// The writer outlives each call, and ends with Finish or Abort.
	w.intake = s.attachIntake(context.Background(), &job)
	layout := job.FileLayout()
	options := write.Options{
		Store: env.Store, Partitioner: parts.Partitioner, TargetSize: layout.Files.TargetSize, MaxOpenFiles: parts.MaxOpenFiles,
	}
	if parts.NewFile != nil {
		options.NewFile = w.engineFiles(job.Observe, parts)
	} else {
		options.NewFile, err = s.ownFiles(&job, parts)
		if err != nil {
			return nil, err
		}
	}
	if parts.Partitioner != nil {
		options.Partitioner = tableColumnsOnly{parts.Partitioner, len(layout.Schema)}
	} else if len(layout.Spec.Fields) > 0 {
		if options.Partitioner, err = partition.NewPartitioner(layout.Schema, layout.Spec); err != nil {
			return nil, err
		}
	}
	w.task = write.NewTask(options)
	w.counters = job.Numbering.Counters
	w.projector, err = project.New(layout, project.Options{CheckUTF8: true, Numbering: job.Numbering, Extra: job.Carried})
	return w, err
}

// tableColumnsOnly hides carried columns from an engine's partitioner.
type tableColumnsOnly struct {
	write.Partitioner
	columns int
}

func (p tableColumnsOnly) Assign(rows arrow.RecordBatch) ([]int32, error) {
	fields := rows.Schema().Fields()[:p.columns]
	own := array.NewRecordBatch(arrow.NewSchema(fields, nil), rows.Columns()[:p.columns], rows.NumRows())
	defer own.Release()
	return p.Partitioner.Assign(own)
}

// Insert checks and writes rows. After an error the task cannot finish.
func (w *TaskWriter) Insert(ctx context.Context, rows arrow.RecordBatch) error {
	if w.err == nil && !w.state.Request.Replay() {
		w.err = w.insert(rows, func(b source.Batch) error {
			checked, err := w.projector.Apply(b)
			if err != nil {
				return err
			}
			defer checked.Release()
			return w.task.Write(ctx, checked)
		})
	}
	return w.err
}

// Upsert is Insert, for a transaction that must replace rows by key.
func (w *TaskWriter) Upsert(ctx context.Context, rows arrow.RecordBatch) error {
	w.err = cmp.Or(w.err, w.state.checkReplaces())
	return w.Insert(ctx, rows)
}

// Delete deletes the rows that have the given keys.
func (w *TaskWriter) Delete(ctx context.Context, keys arrow.RecordBatch) error {
	w.err = cmp.Or(w.err, ctx.Err())
	if w.err == nil {
		w.err = w.delete(keys)
	}
	return w.err
}

// Finish makes the files durable. If it fails it removes them.
func (w *TaskWriter) Finish(ctx context.Context) (*Message, error) {
	if w.err != nil {
		return nil, errors.Join(w.err, w.Abort(ctx))
	}
	w.projector.Close()
	w.err = write.ErrEnded
	var err error
	w.message.Files, err = write.Finish(ctx, w.task)
	w.message.Numbered, w.message.OwnNumbers = w.counters.Use()
	return w.message.finish(ctx, w.env, w.intake, w.rows.Load(), err)
}

// Abort removes the files, unless the task has finished.
func (w *TaskWriter) Abort(ctx context.Context) error {
	w.projector.Close()
	w.err = write.ErrEnded
	if w.intake != nil {
		w.intake.Abort()
	}
	return write.Abort(ctx, w.task)
}

// ownFiles returns our Parquet writer, behind a check of the engine's partitioner.
func (s *State) ownFiles(job *pipeline.Job, parts Parts) (write.Factory, error) {
	newFile, err := write.Parquet(write.ParquetOptions{
		Store: job.Store, Budget: job.Budget, Layout: job.FileLayout(), Prefix: s.Request.ID, OpenFiles: parts.MaxOpenFiles,
		Observe: job.Observe,
	})
	if err != nil || parts.Partitioner == nil {
		return newFile, err
	}
	return func(ctx context.Context, values partition.Tuple) (write.File, error) {
		file, err := newFile(ctx, values)
		return checkedFile{file, s.Partition(values)}, err
	}, nil
}

type checkedFile struct {
	write.File
	partition *Partition
}

func (f checkedFile) Write(rows arrow.RecordBatch) error {
	if err := f.partition.checkMembers(rows); err != nil {
		return err
	}
	return f.File.Write(rows)
}

func (w *TaskWriter) engineFiles(observe write.Observer, parts Parts) write.Factory {
	s, env := w.state, w.env
	return func(ctx context.Context, values partition.Tuple) (write.File, error) {
		f := &engineFile{partition: s.Partition(values), message: w.message}
		path := f.partition.NewPath()
		// The file outlives the call that opened it.
		ctx = context.WithoutCancel(ctx)
		f.describe = func() (addfiles.File, error) { return f.partition.Describe(ctx, env.Store, path) }
		f.remove = func() { env.Discard(ctx, path) }
		if observe != nil {
			f.observe = func(rows arrow.RecordBatch) error { return observe(path, f.rows, rows) }
		}
		var err error
		f.FileWriter, err = parts.NewFile(ctx, path, f.partition.Schema)
		return f, err
	}
}

// engineFile is an engine's writer as a write.File, made of a Partition's steps.
type engineFile struct {
	FileWriter
	partition *Partition
	message   *Message
	describe  func() (addfiles.File, error)
	remove    func()
	observe   func(arrow.RecordBatch) error // may be nil
	rows      int64
}

func (f *engineFile) Write(rows arrow.RecordBatch) error {
	physical, err := f.partition.stored(rows)
	if err != nil {
		return err
	}
	defer physical.Release()
	if f.observe != nil {
		if err := f.observe(rows); err != nil {
			return err
		}
	}
	f.rows += rows.NumRows()
	return f.FileWriter.Write(physical)
}

func (f *engineFile) Close() (format.DataFile, error) {
	if err := f.FileWriter.Close(); err != nil {
		return format.DataFile{}, err
	}
	file, err := f.describe()
	if err == nil && file.Rows != f.rows {
		err = fmt.Errorf("%s holds %d rows, but its writer was given %d", file.Path, file.Rows, f.rows)
	}
	f.message.WithoutIDs = f.message.WithoutIDs || !file.HasIDs
	return file.DataFile, err
}

func (f *engineFile) Wait() error { return nil }

func (f *engineFile) Abort() {
	f.FileWriter.Abort()
	f.remove()
}
