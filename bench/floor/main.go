// Command floor does the least that rewriting a snappy Parquet file can take: it
// decompresses each page and compresses it again, and looks at no value.
//
//	floor INPUT OUTPUT
package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: floor INPUT OUTPUT")
		os.Exit(2)
	}
	if err := rewrite(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "floor:", err)
		os.Exit(1)
	}
}

const magic = "PAR1"

var compact thrift.CompactProtocol

func rewrite(from, to string) error {
	input, err := os.Open(from)
	if err != nil {
		return err
	}
	defer input.Close()
	footer, err := readFooter(input)
	if err != nil {
		return err
	}
	output, err := os.Create(to)
	if err != nil {
		return err
	}
	defer output.Close()

	var next, end atomic.Int64
	var workers sync.WaitGroup
	end.Store(int64(len(magic)))
	failures := make([]error, runtime.GOMAXPROCS(0))
	for i := range failures {
		workers.Go(func() {
			w := worker{input: input, output: output, end: &end}
			for group := next.Add(1) - 1; group < int64(len(footer.RowGroups)) && failures[i] == nil; group = next.Add(1) - 1 {
				failures[i] = w.rewriteGroup(&footer.RowGroups[group])
			}
		})
	}
	workers.Wait()
	if err := errors.Join(failures...); err != nil {
		return err
	}
	return frame(output, footer, end.Load())
}

func readFooter(input *os.File) (*format.FileMetaData, error) {
	end, err := input.Seek(-8, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	var size uint32
	if err := binary.Read(input, binary.LittleEndian, &size); err != nil {
		return nil, err
	}
	encoded, err := io.ReadAll(io.NewSectionReader(input, end-int64(size), int64(size)))
	if err != nil {
		return nil, err
	}
	footer := &format.FileMetaData{}
	return footer, thrift.Unmarshal(&compact, encoded, footer)
}

// frame writes what stands before and after the pages.
func frame(output *os.File, footer *format.FileMetaData, end int64) error {
	tail, err := thrift.Marshal(&compact, footer)
	if err != nil {
		return err
	}
	tail = binary.LittleEndian.AppendUint32(tail, uint32(len(tail)))
	_, headErr := output.WriteAt([]byte(magic), 0)
	_, tailErr := output.WriteAt(append(tail, magic...), end)
	return errors.Join(headErr, tailErr)
}

type worker struct {
	input, output                *os.File
	end                          *atomic.Int64
	chunk, plain, packed, result []byte
}

// rewriteGroup appends a row group to the output and points its description there.
func (w *worker) rewriteGroup(group *format.RowGroup) error {
	w.result = w.result[:0]
	for i := range group.Columns {
		if err := w.rewriteChunk(&group.Columns[i].MetaData); err != nil {
			return err
		}
	}
	group.TotalCompressedSize = int64(len(w.result))
	group.FileOffset = w.end.Add(group.TotalCompressedSize) - group.TotalCompressedSize
	for i := range group.Columns {
		column := group.Columns[i].MetaData
		column.DataPageOffset += group.FileOffset
		if column.DictionaryPageOffset != 0 {
			column.DictionaryPageOffset += group.FileOffset - 1
		}
		group.Columns[i] = format.ColumnChunk{MetaData: column}
	}
	_, err := w.output.WriteAt(w.result, group.FileOffset)
	return err
}

// rewriteChunk leaves offsets that count from the row group's start: the
// dictionary's from 1, because 0 means that there is none.
func (w *worker) rewriteChunk(column *format.ColumnMetaData) error {
	offset, start := column.DataPageOffset, int64(len(w.result))
	if column.DictionaryPageOffset != 0 {
		offset, column.DictionaryPageOffset = column.DictionaryPageOffset, start+1
	}
	if int64(cap(w.chunk)) < column.TotalCompressedSize {
		w.chunk = make([]byte, column.TotalCompressedSize)
	}
	chunk := w.chunk[:column.TotalCompressedSize]
	if _, err := w.input.ReadAt(chunk, offset); err != nil {
		return err
	}
	column.DataPageOffset, column.BloomFilterOffset = start, 0
	for pages := bytes.NewBuffer(chunk); pages.Len() > 0; {
		kind, err := w.rewritePage(pages)
		if err != nil {
			return err
		}
		if kind == format.DictionaryPage {
			column.DataPageOffset = int64(len(w.result))
		}
	}
	column.TotalCompressedSize = int64(len(w.result)) - start
	return nil
}

func (w *worker) rewritePage(pages *bytes.Buffer) (format.PageType, error) {
	var header format.PageHeader
	err := thrift.NewDecoder(compact.NewReader(pages)).Decode(&header)
	if err != nil {
		return 0, err
	}
	if w.plain, err = s2.Decode(w.plain[:cap(w.plain)], pages.Next(int(header.CompressedPageSize))); err != nil {
		return 0, err
	}
	w.packed = s2.EncodeSnappy(w.packed[:cap(w.packed)], w.plain)
	header.CompressedPageSize, header.CRC = int32(len(w.packed)), 0
	encoded, err := thrift.Marshal(&compact, &header)
	w.result = append(append(w.result, encoded...), w.packed...)
	return header.Type, err
}
