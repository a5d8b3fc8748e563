package keyed

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/engine/write"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// Carried is the last column of the rows that an Intake passes on. It holds their
// order in the input, which partitioning and sorting lose.
var Carried = schema.Schema{{Name: "_lakeweir_rank", Type: schema.Of(schema.Long), Required: true}}

// Written is what a task adds to its data files, for the Resolver.
type Written struct {
	// KeyFiles hold the keys that the task deletes, and its patches. They never enter the table.
	KeyFiles []format.DataFile `json:"key_files,omitempty"`
	// Unique says that no key is twice among the rows of both kinds of file, apart
	// from Superseded. Otherwise rows count as later in the order of their files.
	Unique     bool        `json:"unique,omitempty"`
	Superseded update.Rows `json:"superseded,omitempty"`
	// Patches counts the rows of KeyFiles that are no deletes.
	Patches int64 `json:"patches,omitempty"`
	// Lacks lists the columns that no row of the task names, and Omits those that some
	// patch does not.
	Lacks []int `json:"lacks,omitempty"`
	Omits []int `json:"omits,omitempty"`
}

// Intake stands before one task's writer. Rows go through Upsert, and the writer
// reports where it put them to Observe. It must end with Finish or Abort, and is
// safe for concurrent use until then.
type Intake struct {
	rules     Rules
	job       pipeline.Job
	positions []int // of Rules.columns among the table's
	prints    *fingerprints
	ranks     rankLog
	// keyWriter starts at the first delete or patch.
	keyWriter func() (*pipeline.Running, error)
	running   *pipeline.Running

	mu sync.Mutex
	// named and omitted say of each of the table's columns whether some row has done so.
	named, omitted []bool
	patches        atomic.Int64
}

// NewIntake returns the intake of a job, which lasts as long as ctx does. The job
// that is run must have Carried and Observe set.
func NewIntake(ctx context.Context, rules Rules, job pipeline.Job) *Intake {
	in := &Intake{
		rules: rules, job: job,
		prints: newFingerprints(job.Budget, job.Threads), ranks: rankLog{budget: job.Budget, byPath: map[string][]rankChunk{}},
	}
	in.positions = rules.positions(job.Layout)
	in.named, in.omitted = make([]bool, len(job.Layout.Schema)), make([]bool, len(job.Layout.Schema))
	in.keyWriter = sync.OnceValues(func() (*pipeline.Running, error) { return in.startKeyWriter(ctx) })
	return in
}

func (in *Intake) startKeyWriter(ctx context.Context) (running *pipeline.Running, err error) {
	job := in.job
	job.Layout, job.Threads = in.rules.keyFiles(job.Layout), 1
	job.Carried, job.Observe = Carried, in.observer(lists.Positions(len(in.positions)))
	job.Numbering = project.Numbering{}
	if in.rules.Patch {
		job.Carried, job.Observe, job.Numbering = nil, in.countPatches, in.job.Numbering
	}
	if !in.rules.Patch && in.rules.Order != 0 {
		// Such a delete would lose to every row, and so do nothing.
		job.Layout.Schema[len(in.rules.Key)].Required = true
	}
	in.running, err = pipeline.Start(ctx, job)
	return in.running, err
}

// Observe is a write.Observer for rows of the table, followed by Carried.
func (in *Intake) Observe(path string, first int64, rows arrow.RecordBatch) error {
	return in.observer(in.positions)(path, first, rows)
}

func (in *Intake) observer(positions []int) write.Observer {
	return func(path string, first int64, rows arrow.RecordBatch) error {
		if rows.NumRows() == 0 {
			return nil
		}
		ranks := batch.Expand(rows.Column(int(rows.NumCols()) - 1).Data())
		defer ranks.Release()
		if err := in.ranks.add(path, first, batch.Values[int64](ranks)); err != nil {
			return err
		}
		r := reducers.Get().(*reducer)
		defer reducers.Put(r)
		r.reduce(Rules{Key: in.rules.Key}, rows, positions)
		return in.prints.add(&r.entries)
	}
}

// Source returns the rows of from that are to be written. If deletes is set there
// are none: each row is the key of a delete.
func (in *Intake) Source(from source.Source, deletes bool) source.Source {
	return &rankedSource{Source: from, intake: in, deletes: deletes}
}

type rankedSource struct {
	source.Source
	intake  *Intake
	deletes bool
	splits  int64
}

// rowsPerSplit is the room that each split has for its ranks.
const rowsPerSplit = 1 << 32

// Size is that of a source.Sized.
func (s *rankedSource) Size() int64 {
	if sized, ok := s.Source.(source.Sized); ok {
		return sized.Size()
	}
	return -1
}

func (s *rankedSource) Next(ctx context.Context) (source.Split, error) {
	split, err := s.Source.Next(ctx)
	if err != nil {
		return nil, err
	}
	rank := s.splits * rowsPerSplit
	s.splits++
	end := s.splits * rowsPerSplit
	return source.MapSplit(split, func(b source.Batch, emit func(source.Batch) error) error {
		first := rank
		rank += b.Rows.NumRows()
		switch {
		case rank > end:
			return fmt.Errorf("a piece of the input has more than %d rows; load it in several parts", int64(rowsPerSplit))
		case s.deletes:
			return s.intake.Delete(b, first)
		default:
			return s.intake.Upsert(b, first, emit)
		}
	}), nil
}

// Upsert lends emit the rows to write, with Carried, and takes those that are
// marked as deletes. first is the place of the first row in the task's order.
func (in *Intake) Upsert(b source.Batch, first int64, emit func(source.Batch) error) error {
	b, err := in.ranked(b, first)
	if err != nil {
		return err
	}
	defer b.Rows.Release()
	if in.rules.Patch {
		emit = in.stage
	}
	noted := func(b source.Batch) error {
		in.noteNames(b.Rows)
		return emit(b)
	}
	if in.rules.Marker == "" {
		return noted(b)
	}
	return in.divide(b, noted)
}

func (in *Intake) noteNames(rows arrow.RecordBatch) {
	given := positionsIn(in.job.Layout.Schema, namesOf(rows))
	in.mu.Lock()
	defer in.mu.Unlock()
	for i, position := range given {
		in.named[i] = in.named[i] || position >= 0
	}
}

// Delete takes rows of which only the key, and any ordering column, are read.
func (in *Intake) Delete(b source.Batch, first int64) error {
	b, err := in.ranked(b, first)
	if err != nil {
		return err
	}
	defer b.Rows.Release()
	return in.writeKeys(b, nil)
}

func (in *Intake) ranked(b source.Batch, first int64) (source.Batch, error) {
	if err := in.rules.CheckInput(in.job.Layout, namesOf(b.Rows)); err != nil {
		return b, b.Fault(err)
	}
	b.Rows = extended(b.Rows, Carried[0], batch.Sequence(first, int(b.Rows.NumRows())))
	return b, nil
}

// writeKeys writes the given rows of a ranked batch, or all if indices is nil.
func (in *Intake) writeKeys(b source.Batch, indices []int32) error {
	layout := in.job.Layout
	given := positionsIn(layout.Schema, namesOf(b.Rows))
	var positions []int
	for _, i := range in.positions {
		if given[i] < 0 {
			return b.Fault(fmt.Errorf("the input has no column %q, which a delete needs; add it to the input", layout.Schema[i].Name))
		}
		positions = append(positions, given[i])
	}
	keys := part(b, append(positions, int(b.Rows.NumCols())-1), indices)
	defer keys.Rows.Release()
	if in.rules.Patch {
		return in.stageDeletes(keys)
	}
	return in.writeAside(keys)
}

// writeAside writes to the key files.
func (in *Intake) writeAside(b source.Batch) error {
	writer, err := in.keyWriter()
	if err != nil {
		return err
	}
	return writer.Write(b)
}

// Finish is given the writer's files. Even with an error it returns any key files,
// which are the caller's to remove.
func (in *Intake) Finish(ctx context.Context, files []format.DataFile) (Written, error) {
	defer in.Abort()
	written := Written{Unique: true, Superseded: update.Rows{}}
	if in.running != nil {
		keys, err := in.running.Finish()
		if err != nil {
			return Written{}, err
		}
		written.KeyFiles = keys.Files
	}
	layout := in.job.Layout
	for i, column := range layout.Schema {
		if in.rules.Guard && !in.named[i] && !layout.Rows.Fills(column.ID) {
			written.Lacks = append(written.Lacks, column.ID)
		}
		if in.omitted[i] {
			written.Omits = append(written.Omits, column.ID)
		}
	}
	if in.rules.Patch {
		written.Unique, written.Patches = false, in.patches.Load()
		return written, nil
	}
	return written, in.supersede(ctx, Task{files, written})
}

// supersede reads the task's keys back, unless their hashes prove them unique.
func (in *Intake) supersede(ctx context.Context, task Task) error {
	err := in.prints.findRepeats(ctx)
	in.prints.close()
	many := errors.Is(err, errManyRepeats)
	if !many && (err != nil || len(in.prints.repeated) == 0) {
		return err
	}
	env := table.Env{Store: in.job.Store, Budget: in.job.Budget, Threads: in.job.Threads}
	rows, err := newIncoming(reader{env: env, layout: in.job.Layout, rules: in.rules}, []Task{task}, nil)
	if err != nil {
		return err
	}
	rows.ranks = &in.ranks
	if many {
		err = rows.settle(ctx)
	} else {
		err = rows.settleRepeats(ctx, in.prints)
	}
	byPath(rows.losers, rows.path, task.Superseded)
	return err
}

// Abort removes the key files, unless Finish has returned them. It follows the
// last call of any other method.
func (in *Intake) Abort() {
	if in.running != nil {
		in.running.Abort()
	}
	in.prints.close()
	in.ranks.close()
}

func namesOf(rows arrow.RecordBatch) []string {
	return lists.Map(rows.Schema().Fields(), func(f arrow.Field) string { return f.Name })
}
