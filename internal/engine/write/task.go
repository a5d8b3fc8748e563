// Package write turns one thread's rows into data files.
//
// A Task splits rows by partition, then by size, and hands them to Files that a
// Factory makes. It commits nothing: finishing returns descriptions of durable
// files. A task that fails or is aborted deletes every file that it made.
//
// A Task is not safe for concurrent use. A Factory is.
package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/partition"
)

// DefaultTargetSize is the size of a full file where nobody asks for another.
const DefaultTargetSize = 256 << 20

const defaultMaxOpenFiles = 64

// File writes the rows of one data file.
type File interface {
	// Write is lent rows.
	Write(rows arrow.RecordBatch) error
	// Size estimates the file's bytes if it were closed now.
	Size() int64
	// Close ends the file. It may return before the store has all of it.
	Close() (format.DataFile, error)
	// Wait follows a Close that succeeded, once. It returns when the file is
	// complete, though not yet durable.
	Wait() error
	// Abort discards a file that has not been closed, or whose Close or Wait failed.
	Abort()
}

// Factory starts a file for rows of one partition.
type Factory func(ctx context.Context, values partition.Tuple) (File, error)

// Partitioner says which partition each row belongs to.
type Partitioner interface {
	// Assign returns a small number, from 0 up, for each row. Rows with the same
	// number are in the same partition.
	Assign(rows arrow.RecordBatch) ([]int32, error)
	// Tuple returns the values for a number from the latest Assign.
	Tuple(number int32) partition.Tuple
}

// Options sets up a Task.
type Options struct {
	// Store holds the files that NewFile makes.
	Store   store.Store
	NewFile Factory
	// Partitioner is nil for a table without partitions.
	Partitioner Partitioner
	// TargetSize is the size at which a file is closed, or 0 for the default.
	TargetSize int64
	// MaxOpenFiles is 1 for input that is clustered by partition, or 0 for the
	// default. Beyond it, the file that has waited longest for rows is closed.
	MaxOpenFiles int
}

// Task writes files. After an error, only Abort is of use.
type Task struct {
	options Options
	open    []*openFile // the least recently written first
	closed  []format.DataFile
	storing []File // closed, and not yet waited for
	parts   batch.Parts
	err     error
}

type openFile struct {
	File
	key string
}

// ErrEnded is returned by a task that has finished or was aborted.
var ErrEnded = errors.New("the writer has already finished or was aborted")

// NewTask returns a task that has no files yet.
func NewTask(o Options) *Task {
	o.TargetSize = cmp.Or(o.TargetSize, DefaultTargetSize)
	o.MaxOpenFiles = cmp.Or(o.MaxOpenFiles, defaultMaxOpenFiles)
	return &Task{options: o}
}

// Write sends each row to a file of its partition.
func (t *Task) Write(ctx context.Context, rows arrow.RecordBatch) error {
	if t.err != nil || t.options.Partitioner == nil {
		return t.WritePartition(ctx, nil, rows)
	}
	numbers, err := t.options.Partitioner.Assign(rows)
	if err != nil {
		return t.fail(err)
	}
	for number, indices := range t.parts.Split(numbers) {
		part := batch.Subset(rows, indices)
		err := t.WritePartition(ctx, t.options.Partitioner.Tuple(number), part)
		part.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// WritePartition writes rows that are known to be of one partition. It gives a
// file no more at a time than it has room for, so that it ends near the target.
func (t *Task) WritePartition(ctx context.Context, values partition.Tuple, rows arrow.RecordBatch) error {
	if t.fail(ctx.Err()) != nil {
		return t.err
	}
	if batch.DeferredSize(rows) > 0 {
		return t.writeGroup(ctx, values, rows)
	}
	target := t.options.TargetSize
	for start := 0; start < int(rows.NumRows()); {
		file, err := t.fileFor(ctx, values)
		if err != nil {
			return t.fail(err)
		}
		end := start + batch.Fit(rows, start, min(max((target-file.Size())/2, target/32), maxWrite))
		if err := writeSlice(file, rows, start, end); err != nil {
			return t.fail(err)
		}
		if file.Size() >= target-target/64 && t.close(len(t.open)-1) != nil {
			return t.err
		}
		start = end
	}
	return nil
}

// maxWrite lets a file see to its memory between the parts of a huge batch.
const maxWrite = 16 << 20

func writeSlice(file File, rows arrow.RecordBatch, start, end int) error {
	if end-start == int(rows.NumRows()) {
		return file.Write(rows)
	}
	slice := rows.NewSlice(int64(start), int64(end))
	defer slice.Release()
	return file.Write(slice)
}

// fileFor returns the partition's open file, having put it last in t.open.
func (t *Task) fileFor(ctx context.Context, values partition.Tuple) (File, error) {
	key := values.Key()
	if i := t.find(key); i >= 0 {
		file := t.open[i]
		t.open = append(slices.Delete(t.open, i, i+1), file)
		return file, nil
	}
	if len(t.open) >= t.options.MaxOpenFiles && t.close(0) != nil {
		return nil, t.err
	}
	file, err := t.options.NewFile(ctx, values)
	if err == nil {
		t.open = append(t.open, &openFile{File: file, key: key})
	}
	return file, err
}

func (t *Task) find(key string) int {
	return slices.IndexFunc(t.open, func(f *openFile) bool { return f.key == key })
}

func (t *Task) close(i int) error {
	file := t.open[i].File
	described, err := file.Close()
	if err != nil {
		return t.fail(err)
	}
	t.open, t.closed = slices.Delete(t.open, i, i+1), append(t.closed, described)
	t.storing = append(t.storing, file)
	return t.awaitStored(maxStoring)
}

// awaitStored waits for the oldest closed files, until no more than keep are left.
func (t *Task) awaitStored(keep int) error {
	for len(t.storing) > keep {
		if err := t.storing[0].Wait(); err != nil {
			t.storing[0].Abort()
			_ = t.fail(err) // returned below
		}
		t.storing = slices.Delete(t.storing, 0, 1)
	}
	return t.err
}

// ClosePartition closes the partition's open file, if it has one.
func (t *Task) ClosePartition(values partition.Tuple) error {
	if i := t.find(values.Key()); i >= 0 && t.err == nil {
		return t.close(i)
	}
	return t.err
}

// CloseFiles closes every open file, and leaves the wait for the store to Finish.
// Further rows go to new files.
func (t *Task) CloseFiles() error {
	for len(t.open) > 0 && t.err == nil {
		_ = t.close(0) // kept in t.err
	}
	return t.err
}

// fail records the task's first error, and returns it.
func (t *Task) fail(err error) error {
	if t.err == nil {
		t.err = err
	}
	return t.err
}

// Finish closes the files of tasks that share a store, makes them durable all
// at once, and returns them in order. If it fails, it aborts the tasks.
func Finish(ctx context.Context, tasks ...*Task) ([]format.DataFile, error) {
	var files []format.DataFile
	for _, t := range tasks {
		_ = t.CloseFiles() // kept in t.err
	}
	for _, t := range tasks {
		if err := t.awaitStored(0); err != nil {
			return nil, errors.Join(err, Abort(ctx, tasks...))
		}
		files = append(files, t.closed...)
	}
	err := ctx.Err()
	if err == nil && len(files) > 0 {
		err = tasks[0].options.Store.Sync(ctx, format.Paths(files)...)
	}
	if err != nil {
		return nil, errors.Join(err, Abort(ctx, tasks...))
	}
	for _, t := range tasks {
		t.closed, t.err = nil, ErrEnded
	}
	return files, nil
}

// Abort deletes the files of unfinished tasks that share a store, even if ctx has ended.
func Abort(ctx context.Context, tasks ...*Task) error {
	const concurrentDeletes = 16
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	var paths []string
	for _, t := range tasks {
		_ = t.awaitStored(0) // a file that is still on its way could outlive its deletion
		for _, file := range t.open {
			file.Abort()
		}
		paths = append(paths, format.Paths(t.closed)...)
		t.open, t.closed, t.err = nil, nil, ErrEnded
	}
	err := parallel.All(concurrentDeletes, paths, func(path string) error { return tasks[0].options.Store.Delete(ctx, path) })
	if err != nil {
		return fmt.Errorf("remove unfinished files, which a vacuum will find later: %w", err)
	}
	return nil
}

// cleanupContext outlives ctx, but does not wait for ever on a store that is gone.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
}
