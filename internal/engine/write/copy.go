package write

import (
	"cmp"
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/partition"
)

// A row group with so many rows or bytes reads about as fast as one of the usual size.
const (
	LeastCopiedRows  = 100_000
	LeastCopiedBytes = 2 << 20
)

// Copying returns which row groups the files of a layout take as they are, while so many
// threads each hold one. It is nil if the table asks for what no footer shows.
func Copying(layout *format.Layout, b *budget.Budget, threads int) *parquet.Copying {
	rules, share := layout.Files, b.Reservable()/int64(threads)
	if rules.CompressionLevel != 0 {
		return nil
	}
	c := &parquet.Copying{
		Compression: cmp.Or(rules.Compression, "snappy"), Keys: layout.Key,
		LeastRows: LeastCopiedRows, LeastBytes: LeastCopiedBytes,
		MostBytes:   min(cmp.Or(rules.TargetSize, DefaultTargetSize)/2, maxRowGroupSize, share/2),
		MostDecoded: share, RowBytes: 4 * int64(len(layout.Schema)+4),
	}
	if wanted := rules.RowGroupSize; wanted > 0 {
		c.LeastRows, c.LeastBytes, c.MostBytes = maxRowGroupRows, wanted/2, min(c.MostBytes, wanted+wanted/4)
	}
	return c
}

// writeGroup keeps a batch with deferred columns whole, so that it is copied.
func (t *Task) writeGroup(ctx context.Context, values partition.Tuple, rows arrow.RecordBatch) error {
	target := t.options.TargetSize
	if i := t.find(values.Key()); i >= 0 && t.open[i].Size()+batch.DeferredSize(rows) > target+target/16 && t.close(i) != nil {
		return t.err
	}
	file, err := t.fileFor(ctx, values)
	if err == nil {
		err = file.Write(rows)
	}
	if err == nil && file.Size() >= target-target/64 {
		err = t.close(len(t.open) - 1)
	}
	return t.fail(err)
}

// Write encodes a row group that it could copy, if that spares the few rows before it one of their own.
func (f *parquetFile) Write(rows arrow.RecordBatch) error {
	const fewShare = 4
	pending := f.encoder.PendingRows()
	few := pending > 0 && pending < LeastCopiedRows/fewShare
	if few && batch.DeferredSize(rows) > 0 && f.encoder.Size()-f.flushed < LeastCopiedBytes/fewShare {
		rows = array.NewRecordBatch(rows.Schema(), lists.Map(rows.Columns(), batch.Decoded), rows.NumRows())
		defer rows.Release()
	}
	return f.write(rows)
}
