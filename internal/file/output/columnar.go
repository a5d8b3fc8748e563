package output

import (
	"bufio"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/variant"
)

const (
	rowGroupRows  = 1 << 20
	rowGroupBytes = 32 << 20
)

type parquetFile struct{ *parquet.Writer }

func newParquet(w io.Writer, s schema.Schema) (Writer, error) {
	underOwnNames := s.Rewrite(func(f *schema.Field) { f.Stored = "" })
	file, err := parquet.NewWriter(w, underOwnNames, parquet.WriterOptions{Compression: "zstd"})
	if err != nil {
		return nil, err
	}
	return parquetFile{file}, nil
}

func (f parquetFile) Write(rows arrow.RecordBatch) error {
	if err := f.Writer.Write(rows); err != nil {
		return err
	}
	if f.PendingRows() >= rowGroupRows || f.Buffered() >= rowGroupBytes {
		return f.FlushRowGroup()
	}
	return nil
}

func (f parquetFile) Close() error {
	_, err := f.Writer.Close()
	return err
}

// arrowIPC writes plain columns, since a column's type cannot change between batches.
// It gives variants as JSON, which every reader of Arrow can open.
type arrowIPC struct {
	columns  schema.Schema
	schema   *arrow.Schema
	buffered *bufio.Writer
	ipc      Writer
}

func newArrow(w io.Writer, s schema.Schema, stream bool) (_ Writer, err error) {
	a := &arrowIPC{columns: s, schema: variant.AsJSON.Schema(s).Arrow(), buffered: bufio.NewWriter(w)}
	if stream {
		a.ipc = ipc.NewWriter(a.buffered, ipc.WithSchema(a.schema))
	} else if a.ipc, err = ipc.NewFileWriter(a.buffered, ipc.WithSchema(a.schema)); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *arrowIPC) Write(rows arrow.RecordBatch) error {
	rows = variant.AsJSON.Batch(a.columns, rows)
	defer rows.Release()
	plain := batch.Plain(a.schema, rows)
	defer plain.Release()
	return a.ipc.Write(plain)
}

func (a *arrowIPC) Close() error {
	if err := a.ipc.Close(); err != nil {
		return err
	}
	return a.buffered.Flush()
}
