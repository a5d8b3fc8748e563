package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/bloom/xxhash"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeweir/lakeweir/internal/file/parquet/encode"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const (
	// bloomHeaderGuess is about twice the length of a filter's header.
	bloomHeaderGuess = 32
	// A read from a disk costs as much as so many more bytes of another.
	bytesPerRead = 8 << 10
	// Among more values, some are all but sure to pass a filter by chance.
	maxProbedValues = 2048
)

// MayHold is false only if a top-level column's bloom filter shows that a row group has
// none of the values, which are in the terms of Stats.
func (f *File) MayHold(rowGroup, column int, values []schema.Value) (bool, error) {
	may, err := f.mayHold(rowGroup, f.fields[column], values)
	if errors.Is(err, errFilterDamaged) {
		return true, nil // the pages will tell
	}
	return may, err
}

func (f *File) mayHold(rowGroup int, field *fileField, values []schema.Value) (bool, error) {
	if len(field.children) > 0 || len(values) > maxProbedValues {
		return true, nil
	}
	filter, err := f.openBloom(f.footer.groups[rowGroup].chunks[field.firstLeaf].bloom, len(values))
	if err != nil || filter == nil {
		return true, err
	}
	leaf := &f.leaves[field.firstLeaf]
	for _, v := range values {
		if may, err := leaf.mayBeIn(filter, v); may || err != nil {
			return true, err
		}
	}
	// The least number is one of the chunk's. A filter that lacks it was made in some other way.
	least := f.chunkStats(rowGroup, field.firstLeaf).Min
	if least.IsNull() || leaf.physical != format.Int32 && leaf.physical != format.Int64 {
		return false, nil
	}
	sound, err := leaf.mayBeIn(filter, least)
	return !sound, err
}

func (f *File) checkFilter(place extent) error {
	filter, err := f.openBloom(place, math.MaxInt32)
	if filter != nil {
		_, err = io.Copy(io.Discard, filter)
	}
	return err
}

// openBloom returns a filter's bits, or nil if there is none that we can use.
func (f *File) openBloom(place extent, probes int) (*io.SectionReader, error) {
	if place.size == 0 { // older writers do not give it
		start, err := f.readExtent(extent{place.offset, bloomHeaderGuess})
		if err != nil {
			return nil, err
		}
		bits := parseBloomHeader(start)
		place.size = bits.offset + bits.size
	}
	stored, err := f.storedFilter(place, probes)
	if err != nil || stored == nil {
		return nil, err
	}
	start := make([]byte, bloomHeaderGuess)
	if err := readFullAt(stored, start, 0); err != nil {
		return nil, err
	}
	bits := parseBloomHeader(start)
	if bits.size <= 0 || bits.size%bloom.BlockSize != 0 || bits.offset+bits.size != place.size {
		return nil, nil
	}
	return io.NewSectionReader(stored, bits.offset, bits.size), nil
}

// storedFilter returns a filter's header and bits. They stay in the file if it is cheaper
// to read each probe's block from there.
func (f *File) storedFilter(place extent, probes int) (io.ReaderAt, error) {
	isOurs, size := strings.HasPrefix(f.footer.createdBy, "lakeweir "), place.size
	if isOurs && f.holds(place) {
		place.size += int64(encode.FilterSumsBytes(int(size)))
	}
	if size < bloomHeaderGuess || !f.holds(place) {
		return nil, nil
	}
	var stored io.ReaderAt = io.NewSectionReader(f.from, place.offset, place.size)
	if f.remote || int64(probes)*bytesPerRead > size {
		content, err := f.readExtent(place)
		if err != nil {
			return nil, err
		}
		stored = bytes.NewReader(content)
	}
	if !isOurs {
		return stored, nil
	}
	ending := make([]byte, place.size-size)
	err := readFullAt(stored, ending, size)
	if sums, known := bytes.CutPrefix(ending, []byte(encode.FilterSumsMark)); known && err == nil {
		return &checkedFilter{stored: stored, size: size, sums: sums}, nil
	}
	return nil, err
}

var errFilterDamaged = damaged("a bloom filter does not match its checksum")

// checkedFilter reads a filter of ours in whole parts, each of which has a checksum.
type checkedFilter struct {
	stored io.ReaderAt
	size   int64
	sums   []byte
	part   [encode.FilterPart]byte
}

func (c *checkedFilter) ReadAt(p []byte, offset int64) (n int, _ error) {
	for n < len(p) && offset+int64(n) < c.size {
		number := (offset + int64(n)) / encode.FilterPart
		start := number * encode.FilterPart
		part := c.part[:min(encode.FilterPart, c.size-start)]
		if err := readFullAt(c.stored, part, start); err != nil {
			return n, err
		}
		if crc32.ChecksumIEEE(part) != binary.LittleEndian.Uint32(c.sums[crc32.Size*number:]) {
			return n, errFilterDamaged
		}
		n += copy(p[n:], part[offset+int64(n)-start:])
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// parseBloomHeader returns where a filter's bits are in it. It gives no size unless they are
// split blocks, with xxHash and no compression, each of which is the first member of its union.
func parseBloomHeader(encoded []byte) (bits extent) {
	c, known := newThriftCursor(encoded), 0
	for id := range c.fields() {
		if id == 1 {
			bits.size = int64(c.int())
		} else if id <= 4 && unionMember(c) == 1 {
			known++
		}
	}
	if c.err != nil || known != 3 {
		return extent{}
	}
	return extent{int64(len(encoded) - len(c.rest)), bits.size}
}

func (l *fileLeaf) mayBeIn(filter *io.SectionReader, v schema.Value) (bool, error) {
	// A column whose values are changed as they are read, as milliseconds are, fails the second test.
	plain := l.plainOf(v)
	if plain == nil || l.bound(plain) != v {
		return true, nil
	}
	return bloom.CheckSplitBlock(filter, filter.Size(), xxhash.Sum64(plain))
}

// plainOf returns the bytes that are hashed for a value, or nil if equal values may differ in them.
func (l *fileLeaf) plainOf(v schema.Value) []byte {
	isDecimal, number := l.arrow.ID() == arrow.DECIMAL128, uint64(v.Int())
	if isDecimal {
		number = v.Decimal().LowBits()
	}
	switch {
	case l.physical == format.Int32 || l.physical == format.Int64:
		return binary.LittleEndian.AppendUint64(nil, number)[:l.storedWidth]
	case l.physical == format.FixedLenByteArray && isDecimal && l.storedWidth <= decimalWidth:
		wide := binary.BigEndian.AppendUint64(nil, uint64(v.Decimal().HighBits()))
		return binary.BigEndian.AppendUint64(wide, number)[decimalWidth-l.storedWidth:]
	case arrow.IsBaseBinary(l.arrow.ID()) || l.arrow.ID() == arrow.FIXED_SIZE_BINARY:
		return append([]byte{}, v.Bytes()...)
	default:
		return nil
	}
}
