package parquet

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/bloom/xxhash"
	"github.com/parquet-go/parquet-go/format"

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
	field := f.fields[column]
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

// openBloom returns a filter's bits, or nil if there is none that we can use. They stay
// in the file if it is cheaper to read each probe's block from there.
func (f *File) openBloom(place extent, probes int) (*io.SectionReader, error) {
	if !f.remote || place.size == 0 {
		place.size = bloomHeaderGuess
	}
	start, err := f.readExtent(place)
	if err != nil || start == nil {
		return nil, err
	}
	size, rest := parseBloomHeader(start)
	bits := extent{place.offset + int64(len(start)-len(rest)), size}
	switch {
	case size <= 0 || size%bloom.BlockSize != 0 || size > min(f.size-bits.offset, maxIndexBytes):
		return nil, nil
	case int64(len(rest)) >= size:
	case !f.remote && int64(probes)*bytesPerRead < size:
		return io.NewSectionReader(f.from, bits.offset, size), nil
	default:
		rest, err = f.readExtent(bits)
	}
	return io.NewSectionReader(bytes.NewReader(rest), 0, size), err
}

// parseBloomHeader returns no size unless the filter has split blocks, xxHash and no
// compression, each of which is the first member of its union.
func parseBloomHeader(encoded []byte) (size int64, rest []byte) {
	c, known := newThriftCursor(encoded), 0
	for id := range c.fields() {
		if id == 1 {
			size = c.int64()
		} else if id <= 4 && unionMember(c) == 1 {
			known++
		}
	}
	if c.err != nil || known != 3 {
		return 0, nil
	}
	return size, c.rest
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
