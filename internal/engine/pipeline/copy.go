package pipeline

import (
	"context"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/engine/extsort"
	"github.com/lakeweir/lakeweir/internal/engine/write"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Copying returns the row groups that the job would copy from its source, or nil if none.
func (j *Job) Copying() *parquet.Copying {
	return j.copying(len(j.Layout.Spec.Fields) == 0)
}

// CopyingFrom is Copying for a source that is files of one of the table's partitions.
func (j *Job) CopyingFrom(files ...format.LiveFile) *parquet.Copying {
	c := j.copying(len(j.Layout.Spec.Fields) == 0 || files[0].SpecID == j.Layout.Spec.ID)
	if c != nil {
		c.Trusts = true
	}
	return c
}

func (j *Job) copying(onePartition bool) *parquet.Copying {
	if j.sorts() || j.NewFile != nil {
		return nil
	}
	c := write.Copying(j.FileLayout(), j.Budget, j.threads())
	if c != nil && !onePartition {
		// Each may start a file, and so must have the bytes for one.
		c.LeastRows, c.Together = math.MaxInt64, j.inOnePartition
	}
	return c
}

// inOnePartition goes by bounds that may be wrong, and so only saves work.
func (j *Job) inOnePartition(statsOf func(id int) (schema.Stats, bool)) bool {
	fields := j.Layout.Spec.Fields
	if j.Layout.Declared != nil {
		fields = j.Layout.Declared
	}
	for _, field := range fields {
		stats, stored := statsOf(field.Source)
		if !stored && j.Layout.Rows.Fills(field.Source) {
			return false
		}
		if !stored || field.Transform.Function == partition.Void || stats.Values > 0 && stats.Nulls == stats.Values {
			continue
		}
		if stats.Nulls > 0 || stats.Min.IsNull() || stats.Max.IsNull() {
			return false
		}
		_, source := j.Layout.Schema.Find(field.Source)
		first, firstErr := field.Transform.Apply(source.Type, stats.Min)
		last, lastErr := field.Transform.Apply(source.Type, stats.Max)
		if firstErr != nil || lastErr != nil || first != last || field.Transform.Function == partition.Bucket && stats.Min != stats.Max {
			return false
		}
	}
	return true
}

// CopyThreads returns how many of some threads are worth a file each, for so many bytes of
// one partition that are mostly copied.
func CopyThreads(bytes int64, threads int) int {
	return int(max(min(bytes/(worthAFile/2), int64(threads)), 1))
}

// writeAtOnce spares rows the wait in the sorter, unless they are of several partitions.
func (w *worker) writeAtOnce(ctx context.Context, rows arrow.RecordBatch, at extsort.Placement) error {
	var number int32
	if at.Groups != nil {
		number = at.Groups[0]
	}
	several := slices.ContainsFunc(at.Groups, func(other int32) bool { return other != number })
	if w.Sorted && (several || number != 0) {
		return ErrUnsorted
	}
	if several || w.sorts() {
		return w.distribute(ctx, rows, at)
	}
	lane := slices.IndexFunc(w.taken, func(a takeover) bool { return a.partition == number })
	if lane >= 0 {
		w.taken[lane].idle = false
	} else if err := w.takeNow(ctx, number); err != nil {
		return err
	}
	return w.emitTo(ctx, w.task, w.meter)(number, rows)
}

func (w *worker) takeNow(ctx context.Context, number int32) error {
	if err := w.feeder.Flush(); err != nil {
		return err
	}
	if len(w.taken) == w.files.MaxOpenFiles {
		if err := w.abandon(ctx, w.taken[0].partition); err != nil {
			return err
		}
		w.taken = slices.Delete(w.taken, 0, 1)
	}
	w.taken = append(w.taken, takeover{partition: number})
	return w.sorter.Drain(ctx, number, w.emitTo(ctx, w.task, w.meter))
}
