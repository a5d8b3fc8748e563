// Command floor does the least that loading a Parquet file can take if its values are to
// be checked: it decompresses each page and writes the file as it was, and looks at no value.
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
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeweir/lakeweir/internal/file/parquet/unsnappy"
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

	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0))
	if err != nil {
		return err
	}
	defer decoder.Close()

	var next atomic.Int64
	var workers sync.WaitGroup
	failures := make([]error, runtime.GOMAXPROCS(0))
	for i := range failures {
		workers.Go(func() {
			w := worker{input: input, output: output, zstd: decoder}
			for group := next.Add(1) - 1; group < int64(len(footer.RowGroups)) && failures[i] == nil; group = next.Add(1) - 1 {
				failures[i] = w.copyGroup(&footer.RowGroups[group])
			}
		})
	}
	workers.Wait()
	if err := errors.Join(failures...); err != nil {
		return err
	}
	return frame(output, footer)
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
func frame(output *os.File, footer *format.FileMetaData) error {
	end, err := output.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	tail, err := thrift.Marshal(&compact, footer)
	if err != nil {
		return err
	}
	tail = binary.LittleEndian.AppendUint32(tail, uint32(len(tail)))
	_, headErr := output.WriteAt([]byte(magic), 0)
	_, tailErr := output.WriteAt(append(tail, magic...), end)
	return errors.Join(headErr, tailErr, output.Sync())
}

type worker struct {
	input, output *os.File
	zstd          *zstd.Decoder
	chunk, plain  []byte
}

func (w *worker) copyGroup(group *format.RowGroup) error {
	for i := range group.Columns {
		if err := w.copyChunk(&group.Columns[i].MetaData); err != nil {
			return err
		}
		group.Columns[i] = format.ColumnChunk{MetaData: group.Columns[i].MetaData}
	}
	return nil
}

func (w *worker) copyChunk(column *format.ColumnMetaData) error {
	offset, size := column.DataPageOffset, int(column.TotalCompressedSize)
	if column.DictionaryPageOffset != 0 {
		offset = column.DictionaryPageOffset
	}
	column.BloomFilterOffset, w.chunk = 0, slices.Grow(w.chunk[:0], size)[:size]
	if _, err := w.input.ReadAt(w.chunk, offset); err != nil {
		return err
	}
	for pages := bytes.NewBuffer(w.chunk); pages.Len() > 0; {
		if err := w.decompress(column.Codec, pages); err != nil {
			return err
		}
	}
	_, err := w.output.WriteAt(w.chunk, offset)
	return err
}

func (w *worker) decompress(codec format.CompressionCodec, pages *bytes.Buffer) error {
	var header format.PageHeader
	err := thrift.NewDecoder(compact.NewReader(pages)).Decode(&header)
	if err != nil {
		return err
	}
	page, size := pages.Next(int(header.CompressedPageSize)), int(header.UncompressedPageSize)
	w.plain = slices.Grow(w.plain[:0], size+64)
	if codec == format.Snappy {
		return unsnappy.Decode(w.plain[:size], page)
	}
	_, err = w.zstd.DecodeAll(page, w.plain)
	return err
}
