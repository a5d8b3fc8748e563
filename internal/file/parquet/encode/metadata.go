package encode

import (
	"encoding/binary"
	"math"

	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// footerStats shortens bounds, or drops them, and gives zeros the signs that
// Parquet asks for. To Spark NaN is the greatest number, and bounds would rule it out.
func (c *column) footerStats(stats schema.Stats) schema.Stats {
	stats = stats.Truncated(c.field.Type, footerBoundWidth).InBothOrders(c.field.Type)
	switch {
	case stats.Max.IsNull() || stats.NaNs > 0 || c.width > summaryBoundWidth:
		stats.Min, stats.Max = schema.Value{}, schema.Value{}
	case c.field.Type.IsFloating():
		if stats.Min.Float() == 0 {
			stats.Min = schema.FloatValue(math.Copysign(0, -1))
		}
		if stats.Max.Float() == 0 {
			stats.Max = schema.FloatValue(0)
		}
	}
	return stats
}

// appendBound appends a bound as a Thrift binary, which is empty for a null.
func (c *column) appendBound(t *thrift, v schema.Value) {
	var raw [16]byte
	number := uint64(v.Int())
	switch {
	case v.IsNull() || c.kind == format.ByteArray:
		t.rawBinary(v.Bytes())
		return
	case c.kind == format.Float:
		number = uint64(math.Float32bits(float32(v.Float())))
	case c.kind == format.Double:
		number = math.Float64bits(v.Float())
	case c.field.Type.Kind == schema.Decimal && c.kind == format.FixedLenByteArray:
		binary.BigEndian.PutUint64(raw[:], uint64(v.Decimal().HighBits()))
		binary.BigEndian.PutUint64(raw[8:], v.Decimal().LowBits())
		t.rawBinary(string(raw[len(raw)-c.width:]))
		return
	case c.field.Type.Kind == schema.Decimal:
		number = v.Decimal().LowBits()
	case c.kind == format.FixedLenByteArray:
		t.rawBinary(v.Bytes())
		return
	}
	le.PutUint64(raw[:], number)
	t.rawBinary(string(raw[:c.width]))
}

// encodeMetadata appends the ColumnMetaData of a finished chunk that starts at offset.
func (c *column) encodeMetadata(t *thrift, offset, filterAt int64) {
	indexed := c.chunk.indexedPages > 0
	t.i32(1, int(c.kind))
	encodings := []format.Encoding{format.Plain, format.RLE, format.RLEDictionary}
	if !indexed {
		encodings = encodings[:2]
	}
	t.list(2, thriftI32, len(encodings))
	for _, encoding := range encodings {
		t.rawInt(int64(encoding))
	}
	path := c.appendPath(nil)
	t.list(3, thriftBinary, len(path))
	for _, name := range path {
		t.rawBinary(name)
	}
	t.i32(4, int(c.codec.id))
	t.i64(5, c.chunk.stats.Values)
	t.i64(6, c.chunk.uncompressed)
	t.i64(7, c.chunk.stats.Bytes)
	t.i64(9, offset+int64(len(c.chunk.dictionaryPage)))
	if indexed {
		t.i64(11, offset)
	}
	t.field(12, thriftStruct)
	t.out = append(t.out, c.chunk.statistics...)
	c.encodePageCounts(t)
	if size := c.filter.size(); size > 0 {
		t.i64(14, filterAt)
		t.i32(15, size)
	}
	t.stop()
}

// describe encodes what the footer says of a finished chunk's values.
func (c *column) describe() {
	if c.chunk.statistics != nil {
		return
	}
	var statistics, index thrift
	c.encodeStatistics(&statistics)
	c.encodeColumnIndex(&index)
	c.chunk.statistics, c.chunk.columnIndex = statistics.out, index.out
}

func (c *column) encodeStatistics(t *thrift) {
	exact := c.chunk.stats
	stats := c.footerStats(exact)
	t.i64(3, stats.Nulls)
	if !stats.Min.IsNull() {
		t.field(5, thriftBinary)
		c.appendBound(t, stats.Max)
		t.field(6, thriftBinary)
		c.appendBound(t, stats.Min)
		t.bool(7, stats.Max == exact.Max)
		t.bool(8, stats.Min == exact.Min)
	}
	if c.field.Type.IsFloating() {
		t.i64(9, stats.NaNs)
	}
	t.stop()
}

// encodePageCounts tells readers whether the dictionary holds every value.
func (c *column) encodePageCounts(t *thrift) {
	indexed := c.chunk.indexedPages
	plain := len(c.chunk.pages) - indexed
	count := func(kind format.PageType, encoding format.Encoding, pages int) {
		if pages > 0 {
			t.element()
			t.i32(1, int(kind))
			t.i32(2, int(encoding))
			t.i32(3, pages)
			t.end()
		}
	}
	t.list(13, thriftStruct, 2*min(indexed, 1)+min(plain, 1))
	count(format.DictionaryPage, format.Plain, min(indexed, 1))
	count(format.DataPage, format.RLEDictionary, indexed)
	count(format.DataPage, format.Plain, plain)
}

// encodeColumnIndex appends nothing if a page has values but no bounds.
func (c *column) encodeColumnIndex(t *thrift) {
	pages := c.chunk.pages
	for i := range pages {
		if stats := &pages[i].stats; stats.Min.IsNull() && stats.Nulls < stats.Values {
			return
		}
	}
	each := func(number int, code byte, element func(*schema.Stats)) {
		t.list(number, code, len(pages))
		for i := range pages {
			element(&pages[i].stats)
		}
	}
	each(1, thriftTrue, func(s *schema.Stats) { t.rawBool(s.Min.IsNull()) })
	each(2, thriftBinary, func(s *schema.Stats) { c.appendBound(t, s.Min) })
	each(3, thriftBinary, func(s *schema.Stats) { c.appendBound(t, s.Max) })
	t.i32(4, int(boundaryOrder(pages)))
	each(5, thriftI64, func(s *schema.Stats) { t.rawInt(s.Nulls) })
	if c.field.Type.IsFloating() {
		each(8, thriftI64, func(s *schema.Stats) { t.rawInt(s.NaNs) })
	}
	t.stop()
}

func boundaryOrder(pages []pageSummary) format.BoundaryOrder {
	var rises, falls bool
	var previous *schema.Stats
	for i := range pages {
		stats := &pages[i].stats
		if stats.Min.IsNull() {
			continue
		}
		if previous != nil {
			low, high := stats.Min.Compare(previous.Min), stats.Max.Compare(previous.Max)
			rises, falls = rises || low > 0 || high > 0, falls || low < 0 || high < 0
		}
		previous = stats
	}
	switch {
	case !falls:
		return format.Ascending
	case !rises:
		return format.Descending
	default:
		return format.Unordered
	}
}

func (c *column) encodeOffsetIndex(t *thrift, offset int64) {
	offset += int64(len(c.chunk.dictionaryPage))
	t.list(1, thriftStruct, len(c.chunk.pages))
	for i := range c.chunk.pages {
		p := &c.chunk.pages[i]
		t.element()
		t.i64(1, offset)
		t.i32(2, p.size)
		t.i64(3, p.firstRow)
		t.end()
		offset += int64(p.size)
	}
	t.stop()
}
