package pipeline

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/lakeweir/lakeweir/internal/engine/extsort"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/engine/write"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

const (
	// worthAFile is how many bytes of a partition's rows earn it one more writer.
	worthAFile = 16 << 20
	// An open file needs memoryPerFile for row groups of a useful size.
	memoryPerFile     = 16 << 20
	maxFilesPerThread = 8
	maxOpenFiles      = 96
)

// Run writes the job's rows.
func Run(ctx context.Context, job Job) (Result, error) {
	e, err := prepare(&job)
	if err != nil {
		return Result{}, err
	}
	return e.run(ctx)
}

// execution is what the threads of one job share.
type execution struct {
	*Job
	schema     *arrow.Schema
	projector  *project.Projector // nil if there is nothing to project
	sorter     *extsort.Sorter
	zorder     *zorder // nil without ZOrder
	partitions partitions
	workers    []*worker
	relay      *relay
	files      write.Options
	worthAFile int64

	splitsMu  sync.Mutex
	splits    uint32
	exhausted bool

	mu     sync.Mutex
	tasks  []*write.Task
	stages [stageCount]Stage
}

// prepare refuses a job that cannot be run.
func prepare(job *Job) (e *execution, err error) {
	layout, threads := job.FileLayout(), job.threads()
	e = &execution{Job: job, schema: job.columns().Arrow(), stages: describe(job), relay: newRelay(threads)}
	e.worthAFile = min(worthAFile, layout.Files.TargetSize)
	e.files = write.Options{Store: job.Store, NewFile: job.NewFile, TargetSize: layout.Files.TargetSize, MaxOpenFiles: 1}
	if len(layout.Spec.Fields) > 0 && !job.sorts() {
		affordable := min(job.Budget.Reservable()/2/memoryPerFile, maxOpenFiles) / int64(threads)
		e.files.MaxOpenFiles = int(min(max(affordable, 1), maxFilesPerThread))
	}
	if job.NewFile == nil {
		e.files.NewFile, err = write.Parquet(write.ParquetOptions{
			Store: job.Store, Budget: job.Budget, Layout: layout, Extra: job.Extra, Order: job.order(),
			Prefix: job.FilePrefix, OpenFiles: threads * e.files.MaxOpenFiles, Observe: job.Observe,
		})
		if err != nil {
			return nil, err
		}
	}
	if e.zorder, err = newZOrder(layout.Schema, job.ZOrder); err != nil {
		return nil, err
	}
	e.sorter = extsort.New(e.schema, job.Budget, threads)
	for range threads {
		w, err := e.newWorker()
		if err != nil {
			return nil, err
		}
		e.workers = append(e.workers, w)
	}
	e.takeKnownInput()
	if !job.Projected {
		e.projector, err = project.New(job.Layout, project.Options{
			Reject: job.Reject, CheckUTF8: job.CheckUTF8, Numbering: job.Numbering, Extra: slices.Concat(job.Extra, job.Carried),
		})
	}
	return e, err
}

func (e *execution) run(ctx context.Context) (Result, error) {
	// Files outlive the phase that opened them, so all phases share one context.
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	err := e.writeFiles(running, stop)
	e.close()
	if err != nil {
		return Result{}, errors.Join(err, write.Abort(ctx, e.tasks...))
	}
	clock := startMeter(writeStage)
	files, err := write.Finish(ctx, e.tasks...)
	if err != nil {
		return Result{}, err
	}
	clock.addTo(&e.stages)
	rows := e.stages[writeStage].Rows
	e.stages[repartitionStage].Rows, e.stages[sortStage].Rows = rows, rows
	return Result{Files: files, Rows: rows, Stages: e.stages[:]}, nil
}

func (e *execution) writeFiles(ctx context.Context, stop context.CancelCauseFunc) error {
	err := e.parallel(stop, len(e.workers), func(i int, m *meter) error { return e.workers[i].consume(ctx, m) })
	if err != nil {
		return err
	}
	err = e.parallel(stop, len(e.workers), func(i int, m *meter) error { return e.workers[i].closeTaken(ctx, m) })
	if err == nil && e.zorder != nil {
		err = e.cluster(ctx, stop)
	}
	if err != nil {
		return err
	}
	ranges, err := e.finishSort(ctx)
	if err != nil {
		return err
	}
	clustered := e.files
	clustered.MaxOpenFiles = 1
	first := len(e.tasks)
	for range ranges {
		e.tasks = append(e.tasks, write.NewTask(clustered))
	}
	return e.parallel(stop, len(ranges), func(i int, m *meter) error {
		task := e.tasks[first+i]
		if err := e.sorter.Read(ctx, ranges[i], e.emitTo(ctx, task, m)); err != nil {
			return err
		}
		m.enter(writeStage)
		return task.CloseFiles()
	})
}

func (e *execution) finishSort(ctx context.Context) ([]extsort.Range, error) {
	defer startMeter(e.waitingStage()).addTo(&e.stages)
	return e.sorter.Finish(ctx, e.worthAFile)
}

// waitingStage is the stage on whose behalf rows wait in the sorter.
func (e *execution) waitingStage() int {
	if e.sorts() {
		return sortStage
	}
	return repartitionStage
}

// parallel calls work for 0 to n-1, in that order, on the job's threads. The
// first error stops the job.
func (e *execution) parallel(stop context.CancelCauseFunc, n int, work func(i int, m *meter) error) error {
	var group errgroup.Group
	group.SetLimit(len(e.workers))
	var first error
	for i := range n {
		group.Go(func() error {
			m := startMeter(e.waitingStage())
			err := work(i, m)
			e.mu.Lock()
			defer e.mu.Unlock()
			m.addTo(&e.stages)
			if err != nil && first == nil {
				first = err
				stop(err)
			}
			return nil
		})
	}
	_ = group.Wait() // a thread that was merely stopped must not report ahead of the cause
	return first
}

// emitTo returns a function that writes rows of one partition.
func (e *execution) emitTo(ctx context.Context, task *write.Task, m *meter) extsort.Emit {
	return func(number int32, rows arrow.RecordBatch) error {
		left := m.enter(writeStage)
		defer m.enter(left)
		m.rows[writeStage] += rows.NumRows()
		return task.WritePartition(ctx, e.partitions.tuple(number), rows)
	}
}

// nextSplit returns the next split with its number, or io.EOF.
func (e *execution) nextSplit(ctx context.Context) (source.Split, uint32, error) {
	e.splitsMu.Lock()
	defer e.splitsMu.Unlock()
	switch {
	case ctx.Err() != nil:
		return nil, 0, ctx.Err()
	case e.exhausted:
		return nil, 0, io.EOF
	case e.splits == math.MaxInt32:
		return nil, 0, errTooLarge
	}
	split, err := e.Source.Next(ctx)
	e.splits, e.exhausted = e.splits+1, err != nil
	return split, e.splits - 1, err
}

var errTooLarge = errors.New("the input has too many pieces for one job; load it in several parts")

func (e *execution) close() {
	e.relay.close()
	e.closeSorter()
	if e.projector != nil {
		e.projector.Close()
	}
}

func (e *execution) closeSorter() {
	e.stages[e.waitingStage()].Spilled += e.sorter.Spilled()
	e.sorter.Close()
}

// partitions numbers the job's partitions for all threads.
type partitions struct {
	mu      sync.RWMutex
	numbers map[string]int32
	tuples  []partition.Tuple
}

func (p *partitions) number(values partition.Tuple) int32 {
	key := values.Key()
	p.mu.Lock()
	defer p.mu.Unlock()
	number, known := p.numbers[key]
	if !known {
		if p.numbers == nil {
			p.numbers = map[string]int32{}
		}
		number = int32(len(p.tuples))
		p.numbers[key], p.tuples = number, append(p.tuples, values)
	}
	return number
}

func (p *partitions) tuple(number int32) partition.Tuple {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if len(p.tuples) == 0 {
		return nil
	}
	return p.tuples[number]
}
