package keyed

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/engine/extsort"
	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// folded is the rows that a patcher has written.
type folded struct {
	Files []format.DataFile
	// Deletes and Updated are those of an update.Edit.
	Deletes, Updated update.Rows
	// Superseded counts the incoming rows that were late, or went into a later one.
	Superseded int64
}

// The rows that are sorted have the table's columns, the stagedColumns, and then these.
var (
	// taskColumn is the index of the row's task, or inTable or inTombstones. A stored row's rank is its origin.
	taskColumn = schema.Field{Name: "_lakeweir_task", Type: schema.Of(schema.Long)}
	// rowIDColumn is the id of a stored row, where rows have one.
	rowIDColumn = schema.Field{Name: "_lakeweir_row_id", Type: schema.Of(schema.Long)}
)

type patcher struct {
	Question
	folded
	env     table.Env
	files   []format.LiveFile // of the stored rows
	columns schema.Schema     // of the rows that are sorted
	sorter  *extsort.Sorter
	feeder  *extsort.Feeder
	mu      sync.Mutex // guards Updated
}

func newPatcher(env table.Env, q Question, files []format.LiveFile) *patcher {
	p := &patcher{Question: q, folded: folded{Deletes: update.Rows{}, Updated: update.Rows{}}, env: env, files: files}
	p.columns = append(staging(q.Layout).Schema, taskColumn, rowIDColumn)
	// The job that writes the rows needs its share of the budget too.
	p.sorter = extsort.New(p.columns.Arrow(), env.Budget, 2)
	p.feeder = p.sorter.NewFeeder()
	p.feeder.Keys.FoldZero = true
	return p
}

func (p *patcher) close() {
	p.feeder.Close()
	p.sorter.Close()
}

func (p *patcher) run(ctx context.Context, stored update.Rows, tombstones []format.LiveFile, job pipeline.Job) error {
	if err := p.add(ctx, p.tombstoneLayout(), tombstones, inTombstones, scan.Options{}); err != nil {
		return err
	}
	if err := p.addStored(ctx, stored); err != nil {
		return err
	}
	for number, task := range p.Tasks {
		if err := p.addTask(ctx, number, task); err != nil {
			return err
		}
	}
	if err := p.feeder.Flush(); err != nil {
		return err
	}
	ranges, err := p.sorter.Finish(ctx, math.MaxInt64)
	if err != nil {
		return err
	}
	err = p.write(ctx, ranges, job)
	if bad, isRow := errors.AsType[*source.RowError](err); isRow {
		return fmt.Errorf("the row with %s, column %q: %w", bad.Raw, bad.Column, bad.Err)
	}
	return err
}

// addStored reads only the columns that some incoming row leaves out.
func (p *patcher) addStored(ctx context.Context, rows update.Rows) error {
	ids := slices.Clone(p.Rules.columns())
	for _, task := range p.Tasks {
		ids = append(ids, task.Omits...)
	}
	slices.Sort(ids)
	return p.add(ctx, p.Layout, p.files, inTable, scan.Options{Columns: slices.Compact(ids), Only: rows, Lineage: true, Origin: true})
}

// addTask also takes the whole rows of files that an engine has written by itself.
func (p *patcher) addTask(ctx context.Context, number int, task Task) error {
	var whole, staged []format.LiveFile
	for _, described := range task.Files {
		file, err := update.Without(update.Pending(described), p.Deleted[described.Path])
		if err != nil {
			return err
		}
		whole = append(whole, file)
	}
	for _, file := range task.KeyFiles {
		staged = append(staged, update.Pending(file))
	}
	if err := p.add(ctx, p.Layout, whole, number, scan.Options{Origin: true}); err != nil {
		return err
	}
	return p.add(ctx, staging(p.Layout), staged, number, scan.Options{})
}

// add sorts the rows of a scan. The columns that it lacks are null.
func (p *patcher) add(ctx context.Context, layout *format.Layout, files []format.LiveFile, task int, o scan.Options) error {
	o.Budget = p.env.Budget
	scanner, err := scan.New(p.env.Store, layout, o)
	if err != nil {
		return err
	}
	read := scanner.Schema()
	sources := make([]int, len(p.columns))
	for i, column := range p.columns {
		sources[i] = slices.IndexFunc(read, func(f schema.Field) bool { return f.Name == column.Name })
	}
	rankAt, taskAt := len(p.Layout.Schema), len(p.columns)-2
	if o.Origin {
		sources[rankAt] = len(read) - 1
	}
	if o.Lineage && layout.Lineage != nil {
		sources[taskAt+1] = len(o.Columns)
	}
	sortBy := append(p.Rules.positions(p.Layout)[:len(p.Rules.Key)], taskAt, rankAt)
	sorted := p.columns.Arrow()
	return scan.Ordered(ctx, scanner.Source(files), p.env.Threads, func(given arrow.RecordBatch) error {
		n := int(given.NumRows())
		columns := make([]arrow.Array, len(sources))
		for i, position := range sources {
			switch {
			case i == taskAt:
				columns[i] = batch.Repeat(taskColumn, schema.IntValue(int64(task)), n)
			case position < 0:
				columns[i] = batch.Repeat(p.columns[i], schema.Value{}, n)
			default:
				columns[i] = given.Column(position)
				columns[i].Retain()
			}
		}
		rows := batch.New(sorted, columns, n)
		defer rows.Release()
		var at extsort.Placement
		for _, i := range sortBy {
			at.Keys = append(at.Keys, batch.KeyColumn{Values: rows.Column(i)})
		}
		return p.feeder.Add(rows, at)
	})
}

// write folds the sorted rows, and puts the results through all of the table's rules.
func (p *patcher) write(ctx context.Context, ranges []extsort.Range, job pipeline.Job) error {
	job.Carried, job.Observe = schema.Schema{taskColumn}, p.noteUpdates
	if p.Rules.Patch {
		job.Numbering.Counters = p.counters()
	}
	if p.Layout.Lineage != nil {
		job.Extra = schema.Schema{p.Layout.Lineage.RowID}
	}
	running, err := pipeline.Start(ctx, job)
	if err != nil {
		return err
	}
	defer running.Abort()
	f := newFolder(p, running.Write)
	defer f.close()
	for _, r := range ranges {
		if err := p.sorter.Read(ctx, r, func(_ int32, rows arrow.RecordBatch) error { return f.take(rows) }); err != nil {
			return err
		}
	}
	if err := f.finish(); err != nil {
		return err
	}
	written, err := running.Finish()
	p.Files = written.Files
	return err
}

// counters start beyond the values that the tasks' rows have brought.
func (p *patcher) counters() project.Counters {
	counters := project.NewCounters(p.Layout, project.Share{})
	for _, task := range p.Tasks {
		for _, file := range slices.Concat(task.Files, task.KeyFiles) {
			counters.Pass(file.Stats.Map())
		}
	}
	return counters
}

// noteUpdates is given rows that end in the task of the first row of their key.
func (p *patcher) noteUpdates(path string, first int64, rows arrow.RecordBatch) error {
	if p.Layout.ChangeFeed == "" {
		return nil
	}
	tasks := batch.Expand(rows.Column(int(rows.NumCols()) - 1).Data())
	defer tasks.Release()
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, task := range batch.Values[int64](tasks) {
		if task == inTable {
			p.Updated.Of(path).Add(uint64(first) + uint64(i))
		}
	}
	return nil
}

// replace notes that a stored row goes, and whether another takes its place.
func (p *patcher) replace(stored scan.Origin, updated bool) {
	path, position := p.files[stored.File()].Path, uint64(stored.Position())
	p.Deletes.Of(path).Add(position)
	if updated && p.Layout.ChangeFeed != "" {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.Updated.Of(path).Add(position)
	}
}
