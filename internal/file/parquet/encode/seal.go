package encode

import (
	"encoding/hex"
	"hash/crc32"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// A seal shows that what a footer says of a chunk is what we computed from its values. It is a
// CRC-32 of the data pages' headers, the dictionary's header, the Statistics, the ColumnIndex and
// the bloom filter, in that order. Each header has the CRC of its page. The footer has, under
// SealsKey, a version and then each chunk's seal as four little-endian bytes in hexadecimal.
const (
	SealsKey    = "lakeweir.seals"
	sumsVersion = "1:"
)

// mostExpanded is the most bytes that a copied chunk may come to once it is decoded.
const mostExpanded = 1 << 30

// count adds a page to the chunk's sizes and seal.
func (k *chunk) count(kind format.PageType, header []byte, size, stored int) {
	k.uncompressed += int64(len(header) + size)
	k.stats.Bytes += int64(len(header) + stored)
	if kind == format.DictionaryPage {
		k.dictionaryHeader = len(header)
	} else {
		k.headerSum = crc32.Update(k.headerSum, crc32.IEEETable, header)
	}
}

func (k *chunk) seal(filter ...[]byte) uint32 {
	sum := k.headerSum
	for _, part := range append([][]byte{k.dictionaryPage[:k.dictionaryHeader], k.statistics, k.columnIndex}, filter...) {
		sum = crc32.Update(sum, crc32.IEEETable, part)
	}
	return sum
}

// expandsTooFar reports whether long entries of the dictionary may come to more than an array holds.
func (k *chunk) expandsTooFar() bool {
	return int64(k.expands)*k.stats.Values+k.uncompressed > mostExpanded
}

// ExpandsTooFar follows Finish.
func (k *Chunk) ExpandsTooFar() bool { return k.c.chunk.expandsTooFar() }

// addSeal gives a wrong one to a chunk that must not be copied unseen.
func (f *footer) addSeal(c *column) {
	seal := c.chunk.seal(c.filter.header, c.filter.bits)
	if c.chunk.expandsTooFar() {
		seal = ^seal
	}
	f.seals = le.AppendUint32(f.seals, seal)
}

// IndexSumsKey has each chunk's IndexSum, in the form of the seals, if some chunk has several pages.
// Parquet gives the page index no checksum, and one damaged bit would hide a row from an upsert.
const IndexSumsKey = "lakeweir.index-sums"

// IndexSum is the CRC-32 of a chunk's ColumnIndex and then its OffsetIndex.
func IndexSum(columnIndex, offsetIndex []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(columnIndex), crc32.IEEETable, offsetIndex)
}

func formatSums(sums []byte) string { return sumsVersion + hex.EncodeToString(sums) }

// ParseSums reads seals or sums of indexes. It returns none for a version that it does not know.
func ParseSums(text string) (sums []uint32) {
	digits, known := strings.CutPrefix(text, sumsVersion)
	raw, err := hex.DecodeString(digits)
	for ; known && err == nil && len(raw) >= crc32.Size; raw = raw[crc32.Size:] {
		sums = append(sums, le.Uint32(raw))
	}
	return sums
}

// Sealed is what a footer says of a chunk.
type Sealed struct {
	Seal                            uint32
	Statistics, ColumnIndex, Filter []byte
	// Stats is Statistics, decoded.
	Stats schema.Stats
}

// Unseal follows the last AddSealedPage. It reports whether all is as we wrote it, and
// enough to say of the chunk what its values would.
func (k *Chunk) Unseal(s Sealed) bool {
	c, stats := k.c, s.Stats
	c.chunk.statistics, c.chunk.columnIndex, k.filter = s.Statistics, s.ColumnIndex, s.Filter
	stats.Bytes = c.chunk.stats.Bytes
	c.chunk.stats = stats
	// A footer has no exact bounds for these.
	vague := c.field.Type.Kind == schema.UUID || stats.Min.IsNull() || stats.Max.IsNull() ||
		c.field.Type.IsFloating() && (stats.Min.Float() == 0 || stats.Max.Float() == 0)
	if vague && stats.Nulls != stats.Values || c.filter.wanted && len(s.Filter) == 0 {
		return false
	}
	return c.chunk.seal(s.Filter) == s.Seal
}
