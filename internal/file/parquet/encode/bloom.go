package encode

import (
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/bloom/xxhash"
	"github.com/parquet-go/parquet-go/format"
)

// leastBitsPerValue lets one in 200 other values pass a filter. Its size is rounded up to
// a power of two, which some readers require, so that it is mostly one in 1,000 or fewer.
const leastBitsPerValue = 12

// filter makes the bloom filter of a chunk. It keeps the values' hashes until their
// number, and so its size, is known.
type filter struct {
	wanted bool
	hashes buffer
	// header and bits are what the file holds. They are empty until finishFilter, and if it is not worth having.
	header []byte
	bits   buffer
}

// wantFilters marks the top-level columns at some positions, if their type suits a filter.
// Floats do not, since equal ones may differ in their bits.
func (t *tree) wantFilters(positions []int) {
	for _, root := range t.roots {
		if c := root.column; c != nil && slices.Contains(positions, root.position) {
			c.filter.wanted = c.kind != format.Boolean && !c.field.Type.IsFloating()
		}
	}
}

// addToFilter takes so many plain values, of a page or of the dictionary.
func (c *column) addToFilter(plain []byte, count int) {
	f := &c.filter
	if !f.wanted {
		return
	}
	start := len(f.hashes)
	hashes := view[uint64](f.hashes.extend(8 * count))
	switch c.width {
	case 0:
		for i := range hashes {
			end := lengthBytes + le.Uint32(plain)
			hashes[i], plain = xxhash.Sum64(plain[lengthBytes:end]), plain[end:]
		}
	case 4:
		xxhash.MultiSum64Uint32(hashes, view[uint32](plain))
	case 8:
		xxhash.MultiSum64Uint64(hashes, view[uint64](plain))
	default:
		for i := range hashes {
			hashes[i] = xxhash.Sum64(plain[i*c.width:][:c.width])
		}
	}
	f.hashes = f.hashes[:start+8*len(slices.Compact(hashes))]
}

// filterBytes returns the size that the open chunk's filter would have with some more values. It is 0 for
// numbers that fill half the range between their bounds, as a counter's do: of those the bounds say enough.
func (c *column) filterBytes(more int) int {
	count, stats := len(c.filter.hashes)/8, &c.chunk.stats
	isNumber := c.kind == format.Int32 || c.kind == format.Int64
	if !c.filter.wanted || count+more == 0 || isNumber && uint64(stats.Max.Int()-stats.Min.Int()) < 2*uint64(count) {
		return 0
	}
	return bloom.BlockSize << bits.Len(uint(bloom.NumSplitBlocksOf(int64(count+more), leastBitsPerValue)-1))
}

// finishFilter follows the chunk's last page.
func (c *column) finishFilter() {
	f, size := &c.filter, c.filterBytes(0)
	if size > 0 {
		f.bits.zeroed(size)
		bloom.MakeSplitBlockFilter(f.bits).InsertBulk(view[uint64](f.hashes))
		f.header = filterHeader(size)
	}
	f.hashes.free()
}

func filterHeader(size int) []byte {
	var t thrift
	t.i32(1, size)
	// Split blocks, xxHash and no compression are each the first member of a union.
	for field := 2; field <= 4; field++ {
		t.begin(field)
		t.empty(1)
		t.end()
	}
	t.stop()
	return t.out
}

func (f *filter) size() int { return len(f.header) + len(f.bits) }

func (f *filter) held() int { return cap(f.hashes) + cap(f.bits) }

// Parquet gives a filter no checksum, and one damaged bit would hide a row from an upsert.
// So each of ours is followed by FilterSumsMark, and then the little-endian CRC-32 of every
// FilterPart bytes of its header and bits. Other readers never look there.
const (
	FilterSumsMark = "LWF1"
	FilterPart     = 4 << 10
)

// FilterSumsBytes returns how many bytes follow a filter of some size.
func FilterSumsBytes(size int) int {
	return len(FilterSumsMark) + crc32.Size*((size+FilterPart-1)/FilterPart)
}

// storedSize returns how much drain writes.
func (f *filter) storedSize() int {
	if f.size() == 0 {
		return 0
	}
	return f.size() + FilterSumsBytes(f.size())
}

// drain writes the finished filter, if there is one.
func (f *filter) drain(out *output) {
	defer f.free()
	if f.size() == 0 {
		return
	}
	var whole buffer
	defer whole.free()
	whole.reserve(f.storedSize())
	whole.add(f.header)
	whole.add(f.bits)
	whole.add([]byte(FilterSumsMark))
	for part := range slices.Chunk(whole[:f.size()], FilterPart) {
		le.PutUint32(whole.extend(crc32.Size), crc32.ChecksumIEEE(part))
	}
	out.write(whole)
}

func (f *filter) free() {
	f.hashes.free()
	f.bits.free()
	f.header = nil
}
