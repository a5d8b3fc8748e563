package plan

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/batch"
	"github.com/lakeweir/lakeweir/internal/extsort"
	"github.com/lakeweir/lakeweir/internal/source"
)

// adoption is a partition whose rows a worker writes as they come.
//
// A worker adopts a partition when enough of its rows wait in the sorter, and
// starts its file with those. So no file is tiny, and a partition gains writers
// in step with its size, up to one on each thread.
type adoption struct {
	partition int32
	// idle is set if no row has come since the worker last made a run.
	idle bool
}

// adoptKnownInput spares the rows of an unpartitioned table the wait, if the
// source says that there are enough of them for a file on every thread.
func (e *execution) adoptKnownInput() {
	sized, ok := e.Source.(source.Sized)
	if !ok || e.sorts() || len(e.Layout.Spec.Fields) > 0 || sized.Size()/e.worthAFile < int64(len(e.workers)) {
		return
	}
	for _, w := range e.workers {
		w.adopted = []adoption{{}}
	}
}

func (w *worker) adoptDominant(ctx context.Context) error {
	dominant, madeRun := w.feeder.Dominant()
	if !madeRun {
		return nil
	}
	if err := w.abandonIdle(ctx); err != nil {
		return err
	}
	for _, number := range dominant {
		adopted := slices.ContainsFunc(w.adopted, func(a adoption) bool { return a.partition == number })
		if adopted || len(w.adopted) == w.files.MaxOpenFiles || w.sorter.Size(number) < w.worthAFile {
			continue
		}
		w.adopted = append(w.adopted, adoption{partition: number})
		if err := w.sorter.Drain(ctx, number, w.emitTo(ctx, w.task, w.meter)); err != nil {
			return err
		}
	}
	return nil
}

// abandonIdle closes the files of partitions that clustered input has moved past.
func (w *worker) abandonIdle(ctx context.Context) error {
	for i, a := range slices.Backward(w.adopted) {
		if w.adopted[i].idle = true; !a.idle {
			continue
		}
		w.adopted = slices.Delete(w.adopted, i, i+1)
		if err := w.abandon(ctx, a.partition); err != nil {
			return err
		}
	}
	return nil
}

// abandon ends a partition's file with the rows that other workers have left waiting.
func (w *worker) abandon(ctx context.Context, number int32) error {
	if err := w.sorter.Drain(ctx, number, w.emitTo(ctx, w.task, w.meter)); err != nil {
		return err
	}
	defer w.meter.enter(w.meter.enter(writeStage))
	return w.task.ClosePartition(w.partitions.tuple(number))
}

func (w *worker) closeAdopted(ctx context.Context, m *meter) error {
	w.meter = m
	for _, a := range w.adopted {
		if err := w.abandon(ctx, a.partition); err != nil {
			return err
		}
	}
	return nil
}

// divide writes the rows of adopted partitions, and feeds the rest to the sorter.
func (w *worker) divide(ctx context.Context, rows arrow.RecordBatch, at extsort.Placement) error {
	emit := w.emitTo(ctx, w.task, w.meter)
	if at.Groups == nil {
		return emit(0, rows)
	}
	w.lanes = batch.Resize(w.lanes, len(at.Groups))
	clear(w.lanes)
	for lane, a := range w.adopted {
		for i, number := range at.Groups {
			if number == a.partition {
				w.lanes[i] = int32(lane) + 1
			}
		}
	}
	for lane, indices := range w.parts.Split(w.lanes) {
		var err error
		part := batch.Subset(rows, indices)
		if lane > 0 {
			w.adopted[lane-1].idle = false
			err = emit(w.adopted[lane-1].partition, part)
		} else {
			for i, index := range indices {
				at.Groups[i] = at.Groups[index]
			}
			err = w.feeder.Add(part, at)
		}
		if part.Release(); err != nil {
			return err
		}
	}
	return nil
}
