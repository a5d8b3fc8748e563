package encode

import (
	"errors"
	"maps"
	"math"
	"slices"
	"unsafe"
)

// createdBy has the shape that parquet-java must parse before it trusts the
// statistics of strings. The version is that of the encoder.
const createdBy = "lakeweir version 1.0.0"

// footer holds what the finished row groups add to the end of the file, already
// encoded but for the offsets of the page indexes.
type footer struct {
	groups                                 []rowGroup
	metadata, columnIndexes, offsetIndexes []byte
	seals, indexSums                       []byte
	severalPages                           bool // in some chunk
	chunks                                 int
	sorting                                []sortingColumn
}

type rowGroup struct {
	rows, offset, compressed, uncompressed int64
	chunks                                 []chunkPlace
}

// chunkPlace holds the length of a chunk's part in each of the footer's slices.
type chunkPlace struct{ metadata, columnIndex, offsetIndex int }

func (f *footer) size() int {
	const perChunk = 20
	return len(f.metadata) + len(f.columnIndexes) + len(f.offsetIndexes) + 2*len(f.seals) + 2*len(f.indexSums) + perChunk*f.chunks
}

func (f *footer) held() int {
	return cap(f.metadata) + cap(f.columnIndexes) + cap(f.offsetIndexes) + f.chunks*int(unsafe.Sizeof(chunkPlace{}))
}

func (f *footer) free() { *f = footer{} }

// addChunk records c's finished chunk, which starts at offset, and its filter.
func (f *footer) addChunk(group *rowGroup, c *column, offset, filterAt int64) {
	c.describe()
	var t thrift
	offsetIndexAt := len(f.offsetIndexes)
	appendTo := func(part *[]byte, encode func()) (length int) {
		t.out = *part
		encode()
		length, *part = len(t.out)-len(*part), t.out
		return length
	}
	group.chunks = append(group.chunks, chunkPlace{
		metadata:    appendTo(&f.metadata, func() { c.encodeMetadata(&t, offset, filterAt) }),
		columnIndex: appendTo(&f.columnIndexes, func() { t.out = append(t.out, c.chunk.columnIndex...) }),
		offsetIndex: appendTo(&f.offsetIndexes, func() { c.encodeOffsetIndex(&t, offset) }),
	})
	f.indexSums = le.AppendUint32(f.indexSums, IndexSum(c.chunk.columnIndex, f.offsetIndexes[offsetIndexAt:]))
	f.severalPages = f.severalPages || len(c.chunk.pages) > 1
	group.uncompressed += c.chunk.uncompressed
	f.chunks++
}

// writeFooter writes the page indexes and the FileMetaData.
func (w *Writer) writeFooter() error {
	t := thrift{out: make([]byte, 0, w.schemaBytes+w.footer.size())}
	t.i32(1, 1)
	w.encodeSchema(&t, w.options.FieldIDs)
	t.i64(3, w.rows)
	w.footer.encodeRowGroups(&t, w.out.offset)
	metadata := map[string]string{}
	maps.Copy(metadata, w.options.Metadata)
	if len(w.footer.seals) > 0 {
		metadata[SealsKey] = formatSums(w.footer.seals)
	}
	if w.footer.severalPages {
		metadata[IndexSumsKey] = formatSums(w.footer.indexSums)
	}
	if len(metadata) > 0 {
		t.list(5, thriftStruct, len(metadata))
		for _, key := range slices.Sorted(maps.Keys(metadata)) {
			t.element()
			t.binary(1, key)
			t.binary(2, metadata[key])
			t.end()
		}
	}
	t.binary(6, createdBy)
	t.list(7, thriftStruct, len(w.columns))
	for range w.columns {
		t.element()
		t.empty(1) // the order that the type defines
		t.end()
	}
	t.stop()
	if len(t.out) > math.MaxInt32 {
		return errors.New("the Parquet footer is over 2 GiB; write smaller files")
	}
	w.out.write(w.footer.columnIndexes)
	w.out.write(w.footer.offsetIndexes)
	w.out.write(append(le.AppendUint32(t.out, uint32(len(t.out))), magic...))
	return w.out.flush()
}

// encodeRowGroups takes the page indexes to be written from indexesAt on.
func (f *footer) encodeRowGroups(t *thrift, indexesAt int64) {
	metadata, columnIndexAt, offsetIndexAt := f.metadata, indexesAt, indexesAt+int64(len(f.columnIndexes))
	t.list(4, thriftStruct, len(f.groups))
	for _, group := range f.groups {
		t.element()
		t.list(1, thriftStruct, len(group.chunks))
		for _, place := range group.chunks {
			t.element()
			t.i64(2, 0) // deprecated, but required
			t.field(3, thriftStruct)
			t.out, metadata = append(t.out, metadata[:place.metadata]...), metadata[place.metadata:]
			t.i64(4, offsetIndexAt)
			t.i32(5, place.offsetIndex)
			if place.columnIndex > 0 {
				t.i64(6, columnIndexAt)
				t.i32(7, place.columnIndex)
			}
			t.end()
			columnIndexAt += int64(place.columnIndex)
			offsetIndexAt += int64(place.offsetIndex)
		}
		t.i64(2, group.uncompressed)
		t.i64(3, group.rows)
		f.encodeSorting(t)
		t.i64(5, group.offset)
		t.i64(6, group.compressed)
		t.end()
	}
}

func (f *footer) encodeSorting(t *thrift) {
	if len(f.sorting) == 0 {
		return
	}
	t.list(4, thriftStruct, len(f.sorting))
	for _, key := range f.sorting {
		t.element()
		t.i32(1, key.leaf)
		t.bool(2, key.Descending)
		t.bool(3, key.NullsFirst)
		t.end()
	}
}
