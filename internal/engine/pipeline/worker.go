package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/extsort"
	"github.com/lakeweir/lakeweir/internal/engine/write"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// worker is one thread of a job, while the input lasts.
type worker struct {
	*execution
	meter  *meter
	placer *placer
	feeder *extsort.Feeder
	task   *write.Task // writes the taken partitions

	taken []takeover
	lanes []int32 // of each row: 0 for the sorter, or 1 + its place in taken
	parts batch.Parts

	split uint32
}

func (e *execution) newWorker() (*worker, error) {
	var order format.Order
	if e.sorts() {
		order = e.order()
	}
	placer, err := newPlacer(e.Layout, order, &e.partitions)
	if err != nil {
		return nil, err
	}
	w := &worker{execution: e, placer: placer, feeder: e.sorter.NewFeeder(), task: write.NewTask(e.files)}
	e.tasks = append(e.tasks, w.task)
	return w, nil
}

// consume takes splits until there are none, and then helps the other workers.
func (w *worker) consume(ctx context.Context, m *meter) error {
	w.meter = m
	defer w.placer.close()
	defer w.feeder.Close()
	err := w.readSplits(ctx)
	m.enter(w.waitingStage())
	if err == nil {
		err = w.feeder.Flush() // now, while others are still reading
	}
	m.enter(idle)
	err = w.relay.help(ctx, err, func(rows arrow.RecordBatch) error {
		left := m.enter(w.waitingStage())
		defer m.enter(left)
		at, err := w.placer.place(rows)
		if err != nil {
			return err
		}
		return w.distribute(ctx, rows, at)
	})
	if err != nil {
		return err
	}
	m.enter(w.waitingStage())
	return w.feeder.Flush()
}

func (w *worker) readSplits(ctx context.Context) error {
	w.meter.enter(inputStage)
	for {
		split, number, err := w.nextSplit(ctx)
		if source.Ended(err) {
			return nil
		}
		if err != nil {
			return err
		}
		w.split = number
		if err := split.Read(ctx, func(b source.Batch) error { return w.accept(ctx, b) }); err != nil {
			return err
		}
	}
}

func (w *worker) accept(ctx context.Context, b source.Batch) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	left := w.meter.enter(projectStage)
	defer w.meter.enter(left)
	w.meter.rows[inputStage] += b.Rows.NumRows()
	if w.Progress != nil {
		defer w.Progress(b.Rows.NumRows())
	}
	rows, kept, err := w.project(b)
	if err != nil {
		return err
	}
	defer func() { rows.Release() }()
	for rows.NumRows() > 0 {
		at, err := w.placer.place(rows)
		var bad *partition.RowError
		if !errors.As(err, &bad) {
			if err != nil {
				return err
			}
			return w.route(ctx, rows, at)
		}
		if rows, kept, err = w.reject(b, rows, kept, bad); err != nil {
			return err
		}
	}
	return nil
}

// project also returns the input row that each row came from, or nil if all were kept.
func (w *worker) project(b source.Batch) (rows arrow.RecordBatch, kept []int32, err error) {
	if w.projector == nil {
		b.Rows.Retain()
		return b.Rows, nil, nil
	}
	return w.projector.Select(b)
}

// reject takes over rows, and returns them without one that has no partition or key.
func (w *worker) reject(b source.Batch, rows arrow.RecordBatch, kept []int32, bad *partition.RowError) (arrow.RecordBatch, []int32, error) {
	indices := lists.Positions(int32(rows.NumRows()))
	if kept == nil {
		kept = indices
	}
	place := source.Place{Row: int64(kept[bad.Row]) + 1}
	if b.Locate != nil {
		place = b.Locate(int(kept[bad.Row]))
	}
	if err := w.Reject.Row(&source.RowError{Place: place, Column: bad.Column, Err: bad.Err}); err != nil {
		return rows, kept, err
	}
	defer rows.Release()
	kept = slices.Concat(kept[:bad.Row], kept[bad.Row+1:])
	return batch.Take(rows, slices.Delete(indices, bad.Row, bad.Row+1)), kept, nil
}

// route takes rows that are ready for the table.
func (w *worker) route(ctx context.Context, rows arrow.RecordBatch, at extsort.Placement) error {
	w.meter.rows[projectStage] += rows.NumRows()
	w.meter.enter(w.waitingStage())
	if w.zorder != nil {
		w.zorder.sample(rows)
	}
	if w.Sorted || batch.DeferredSize(rows) > 0 {
		return w.writeAtOnce(ctx, rows, at)
	}
	// Rows may change hands only in a job that has given up their order.
	if len(w.taken) > 0 && w.relay.offer(rows) {
		return nil
	}
	return w.distribute(ctx, rows, at)
}

// distribute sends each row to the sorter, or to the file of its taken partition.
func (w *worker) distribute(ctx context.Context, rows arrow.RecordBatch, at extsort.Placement) (err error) {
	at.Sequence = w.split
	if len(w.taken) == 0 {
		err = w.feeder.Add(rows, at)
	} else {
		err = w.divide(ctx, rows, at)
	}
	if err != nil || w.sorts() {
		return err
	}
	return w.takeDominant(ctx)
}
