package lake

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/lakeweir/lakeweir"
)

// Parquet stores a file that Arrow's own writer has made, and returns its location.
func (l *Lake) Parquet(location string, rowGroups ...arrow.RecordBatch) string {
	l.Helper()
	var file bytes.Buffer
	writer, err := pqarrow.NewFileWriter(rowGroups[0].Schema(), &file, nil, pqarrow.DefaultWriterProps())
	l.Check(err)
	for _, rows := range rowGroups {
		l.Check(writer.Write(rows))
	}
	l.Check(writer.Close())
	l.Check(l.Store.Put(l.Context(), location, file.Bytes()))
	return location
}

// TryWrite writes batches through the Go API, making the table if need be.
func (l *Lake) TryWrite(options lakeweir.WriteOptions, batches ...arrow.RecordBatch) (lakeweir.Result, error) {
	l.Helper()
	reader, err := array.NewRecordReader(batches[0].Schema(), batches)
	l.Check(err)
	defer reader.Release()
	options.Definition = l.Define("", options.Definition)
	return l.Open().Write(l.Context(), reader, options)
}

// Write is TryWrite that must succeed.
func (l *Lake) Write(options lakeweir.WriteOptions, batches ...arrow.RecordBatch) lakeweir.Result {
	l.Helper()
	result, err := l.TryWrite(options, batches...)
	l.Check(err)
	return result
}
