package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// readSchema finds the columns of a Parquet or an Arrow file.
func (in *Input) readSchema(ctx context.Context, f *file) error {
	how := seeking
	if f.format == formatArrowStream {
		how = peeking
	}
	o, err := in.open(ctx, f, how, nil)
	if err != nil {
		return err
	}
	defer o.leave()
	fields, err := o.arrowSchema(f)
	if err != nil {
		return err
	}
	columns, err := schema.FromArrow(fields)
	if err != nil {
		return err
	}
	if at := rowNumbersAt(fields); at >= 0 {
		columns = slices.Delete(columns, at, at+1)
	}
	f.typed = in.asInstants(loosened(columns))
	if o.ranges != nil {
		f.size = o.ranges.Size()
	}
	return columns.CheckLimits()
}

func (o *opened) arrowSchema(f *file) (*arrow.Schema, error) {
	switch f.format {
	case formatParquet:
		reader, err := o.parquet(f)
		if err != nil {
			return nil, err
		}
		f.pages = samplePagesOf(reader)
		return parquetSchema(reader)
	case formatArrow:
		reader, err := o.arrowFile()
		if err != nil {
			return nil, err
		}
		return reader.Schema(), nil
	default:
		reader, err := ipc.NewReader(o.stream)
		if err != nil {
			return nil, arrowFault(err)
		}
		defer reader.Release()
		return reader.Schema(), nil
	}
}

// sharedFile is a store.File that somebody else closes.
type sharedFile struct{ *io.SectionReader }

func (sharedFile) Close() error { return nil }

func (o *opened) parquet(f *file) (*parquet.File, error) {
	return parquet.Open(sharedFile{o.ranges}, f.name)
}

func (o *opened) arrowFile() (*ipc.FileReader, error) {
	reader, err := ipc.NewFileReader(o.ranges)
	if err != nil {
		return nil, arrowFault(err)
	}
	o.closers = append(o.closers, reader)
	return reader, nil
}

// arrowFault does not wrap, since the library's io.EOF would pass for the end of the input.
func arrowFault(err error) error {
	return errors.New("the Arrow data is damaged or cut short: " + err.Error())
}

// numbered lends rows, the first of which comes after as many as before returns.
func numbered(f *file, rows arrow.RecordBatch, before func() int64) source.Batch {
	return source.Batch{Rows: rows, Locate: func(row int) source.Place {
		return source.Place{File: f.name, Row: before() + int64(row) + 1}
	}}
}

// share returns the part of size that falls to piece i of count.
func share(size int64, i, count int) int64 {
	if i > 0 {
		return size / int64(count)
	}
	return size/int64(count) + size%int64(count)
}

func (r *reading) splitParquet(ctx context.Context, f *file) (splitter, error) {
	o, err := r.in.open(ctx, f, seeking, r.Progress)
	if err != nil {
		return nil, err
	}
	reader, err := o.parquet(f)
	if err != nil {
		return nil, err
	}
	int96, err := reader.ReadInt96Exactly(r.wantsNanos)
	if err != nil {
		return nil, err
	}
	groups, started, skipped := reader.RowGroups(), 0, 0
	if e := f.extent; e != nil {
		groups, skipped = groups[e.From:e.To], int(e.From)
	}
	options := parquet.ReadOptions{
		Dictionaries: true, BatchBytes: 2 * int64(r.in.mostBytes), WindowBytes: 4 * int64(r.in.mostBytes), Room: r.Room,
	}
	if r.Copy != nil {
		options.Copy, options.Targets = r.Copy, r.targetsOf(reader.Arrow())
	}
	if r.Only != nil && len(int96) == 0 {
		options.Columns = []int{}
		for position, field := range reader.Arrow().Fields() {
			if r.Only.Index(field.Name) >= 0 {
				options.Columns = append(options.Columns, position)
			}
		}
	}
	return o.splitter(func() (source.SplitFunc, error) {
		i := started
		started++
		if i == len(groups) {
			return nil, io.EOF
		}
		return func(ctx context.Context, emit func(source.Batch) error) error {
			defer o.advance(share(f.size, i, len(groups)))
			r.Tally.Read.Add(groups[i].Rows)
			done := groups[i].FirstRow
			return reader.Read(ctx, skipped+i, options, func(rows arrow.RecordBatch) error {
				before := done
				done += rows.NumRows()
				return r.emitExact(numbered(f, rows, func() int64 { return before }), int96, emit)
			})
		}, nil
	}), nil
}

func (r *reading) splitArrowFile(ctx context.Context, f *file) (splitter, error) {
	o, err := r.in.open(ctx, f, seeking, r.Progress)
	if err != nil {
		return nil, err
	}
	reader, err := o.arrowFile()
	if err != nil {
		return nil, err
	}
	count, started := reader.NumRecords(), 0
	rowsBefore := countRows(reader)
	return o.splitter(func() (source.SplitFunc, error) {
		i := started
		started++
		if i == count {
			return nil, io.EOF
		}
		return func(_ context.Context, emit func(source.Batch) error) error {
			defer o.advance(share(f.size, i, count))
			rows, err := reader.RecordBatchAt(i)
			if err != nil {
				return f.fault(arrowFault(err))
			}
			r.Tally.Read.Add(rows.NumRows())
			return emitChecked(f, rows, func() int64 { return rowsBefore(i) }, emit)
		}, nil
	}), nil
}

// countRows returns a function that counts the rows before a batch. The footer does
// not have that number, so it is worked out only when it is asked for.
func countRows(reader *ipc.FileReader) func(batch int) int64 {
	var mu sync.Mutex
	before := []int64{0}
	return func(batch int) int64 {
		mu.Lock()
		defer mu.Unlock()
		for len(before) <= batch {
			total := before[len(before)-1]
			if rows, err := reader.RecordBatchAt(len(before) - 1); err == nil { // else its own split fails
				total += rows.NumRows()
				rows.Release()
			}
			before = append(before, total)
		}
		return before[batch]
	}
}

func (r *reading) splitArrowStream(ctx context.Context, f *file) (splitter, error) {
	how := streaming
	if r.in.settled {
		how = finishing
	}
	o, err := r.in.open(ctx, f, how, r.Progress)
	if err != nil {
		return nil, err
	}
	stream := &arrowStream{Reader: o.stream}
	reader, err := ipc.NewReader(stream)
	if err != nil {
		return nil, arrowFault(err)
	}
	var done int64
	return o.splitter(func() (source.SplitFunc, error) {
		for !reader.Next() {
			if reader, err = r.in.nextStream(f, reader, stream); err != nil {
				return nil, err
			}
		}
		rows, before := reader.RecordBatch(), done
		rows.Retain()
		done += rows.NumRows()
		r.Tally.Read.Add(rows.NumRows())
		return func(_ context.Context, emit func(source.Batch) error) error {
			return emitChecked(f, rows, func() int64 { return before }, emit)
		}, nil
	}), nil
}

// nextStream returns the Arrow stream that follows one which has ended, or io.EOF. As
// files may, it may have other columns or types.
func (in *Input) nextStream(f *file, ended *ipc.Reader, rest *arrowStream) (*ipc.Reader, error) {
	defer ended.Release()
	if err := ended.Err(); err != nil {
		return nil, f.fault(arrowFault(err))
	}
	if err := in.checkEndMarker(f, rest); err != nil {
		return nil, err
	}
	more, _, err := peek(rest, 1)
	if err != nil {
		return nil, f.fault(err)
	}
	if len(more) == 0 {
		return nil, io.EOF
	}
	next, err := ipc.NewReader(io.MultiReader(bytes.NewReader(more), rest))
	if err != nil {
		return nil, f.fault(arrowFault(err))
	}
	return next, nil
}

// emitChecked emits and releases rows, whose offsets the library takes on trust.
func emitChecked(f *file, rows arrow.RecordBatch, before func() int64, emit func(source.Batch) error) error {
	defer rows.Release()
	for i, values := range rows.Columns() {
		checkable := withNullBuffers(values.Data())
		checked := array.MakeFromData(checkable)
		err := array.ValidateFull(checked)
		checked.Release()
		checkable.Release()
		if err != nil {
			return f.fault(arrowFault(fmt.Errorf("column %q: %w", rows.ColumnName(i), err)))
		}
	}
	return emit(numbered(f, rows, before))
}

// withNullBuffers gives arrays of the null type the empty buffer that the library's
// check expects and its reader leaves out. The caller releases the result.
func withNullBuffers(data arrow.ArrayData) arrow.ArrayData {
	if data.DataType().ID() == arrow.NULL {
		return array.NewData(arrow.Null, data.Len(), make([]*memory.Buffer, 1), nil, data.Len(), 0)
	}
	if len(data.Children()) == 0 {
		data.Retain()
		return data
	}
	children := make([]arrow.ArrayData, len(data.Children()))
	for i, child := range data.Children() {
		children[i] = withNullBuffers(child)
		defer children[i].Release()
	}
	return array.NewData(data.DataType(), data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
}
