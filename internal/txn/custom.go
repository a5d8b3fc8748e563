package txn

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/adopt"
	"github.com/lakeweir/lakeweir/internal/format"
	"github.com/lakeweir/lakeweir/internal/partition"
	"github.com/lakeweir/lakeweir/internal/project"
	"github.com/lakeweir/lakeweir/internal/source"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/write"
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
	message   *Message
	projector *project.Projector
	task      *write.Task
	rows      int64
	err       error
}

// NewTaskWriter assembles a task writer from the engine's parts and ours.
func (s *State) NewTaskWriter(env table.Env, task int, parts Parts) (*TaskWriter, error) {
	message, err := s.NewMessage(task)
	if err != nil {
		return nil, err
	}
	w := &TaskWriter{message: message}
	job := s.job(env, Task{})
	layout := job.FileLayout()
	options := write.Options{
		Store: env.Store, Partitioner: parts.Partitioner, TargetSize: layout.Files.TargetSize, MaxOpenFiles: parts.MaxOpenFiles,
	}
	if parts.NewFile != nil {
		options.NewFile = w.engineFiles(s, env, parts)
	} else if options.NewFile, err = s.ownFiles(env, layout, parts); err != nil {
		return nil, err
	}
	if parts.Partitioner == nil && len(layout.Spec.Fields) > 0 {
		if options.Partitioner, err = partition.NewPartitioner(layout.Schema, layout.Spec); err != nil {
			return nil, err
		}
	}
	w.task = write.NewTask(options)
	w.projector, err = project.New(layout, project.Options{CheckUTF8: true})
	return w, err
}

// Insert checks and writes rows. After an error the task cannot finish.
func (w *TaskWriter) Insert(ctx context.Context, rows arrow.RecordBatch) error {
	if w.err != nil {
		return w.err
	}
	var checked arrow.RecordBatch
	if checked, w.err = w.projector.Apply(source.Numbered(rows, w.rows)); w.err != nil {
		return w.err
	}
	defer checked.Release()
	w.rows += rows.NumRows()
	w.err = w.task.Write(ctx, checked)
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
	return w.message, err
}

// Abort removes the files, unless the task has finished.
func (w *TaskWriter) Abort(ctx context.Context) error {
	w.projector.Close()
	w.err = write.ErrEnded
	return write.Abort(ctx, w.task)
}

// ownFiles returns our Parquet writer, behind a check of the engine's partitioner.
func (s *State) ownFiles(env table.Env, layout *format.Layout, parts Parts) (write.Factory, error) {
	newFile, err := write.Parquet(write.ParquetOptions{
		Store: env.Store, Budget: env.Budget, Layout: layout, Prefix: s.Request.ID, OpenFiles: parts.MaxOpenFiles,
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

func (w *TaskWriter) engineFiles(s *State, env table.Env, parts Parts) write.Factory {
	return func(ctx context.Context, values partition.Tuple) (write.File, error) {
		f := &engineFile{partition: s.Partition(values), message: w.message}
		path := f.partition.NewPath()
		// The file outlives the call that opened it.
		ctx = context.WithoutCancel(ctx)
		f.describe = func() (adopt.File, error) { return f.partition.Describe(ctx, env.Store, path) }
		f.remove = func() { discard(ctx, env, []string{path}) }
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
	describe  func() (adopt.File, error)
	remove    func()
	rows      int64
}

func (f *engineFile) Write(rows arrow.RecordBatch) error {
	physical, err := f.partition.stored(rows)
	if err != nil {
		return err
	}
	defer physical.Release()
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
