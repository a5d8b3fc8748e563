package encode

import (
	"errors"
	"hash/crc32"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// page is the rows of a column that are not yet compressed.
type page struct {
	rows, slots, present int
	rep                  buffer
	def                  buffer // empty while every slot has a value
	values               buffer // plain, or uint32 indices
}

// pageSummary is what the page indexes say of a finished page.
type pageSummary struct {
	size     int
	firstRow int64
	stats    schema.Stats // truncated
}

func (p *page) held() int { return cap(p.rep) + cap(p.def) + cap(p.values) }

func (p *page) reset() { *p = page{rep: p.rep[:0], def: p.def[:0], values: p.values[:0]} }

func (p *page) free() {
	p.rep.free()
	p.def.free()
	p.values.free()
	*p = page{}
}

func (p *page) addLevels(run slots, maxDef byte) {
	if run.rep != nil {
		p.rep.add(run.rep)
	}
	if run.n < run.count {
		memory.Set(p.def.extend(p.slots-len(p.def)), maxDef)
		levels := p.def.extend(run.count)
		for i, level := range run.def[:len(levels)] {
			levels[i] = byte(min(uint(level), uint(maxDef)))
		}
	} else if len(p.def) > 0 {
		memory.Set(p.def.extend(run.count), maxDef)
	}
	p.rows, p.slots, p.present = p.rows+run.rows, p.slots+run.count, p.present+run.n
}

// appendLevels takes empty levels to be all at the highest.
func appendLevels(dst *buffer, levels []byte, count int, highest byte) {
	if highest == 0 {
		return
	}
	dst.extend(lengthBytes)
	start, width := len(*dst), bits.Len8(highest)
	if len(levels) == 0 {
		appendRun(dst, uint32(highest), count, width)
	} else {
		appendHybrid(dst, levels, width, packLevels)
	}
	le.PutUint32((*dst)[start-lengthBytes:], uint32(len(*dst)-start))
}

// pageBody returns the open page's content before compression.
func (c *column) pageBody(s *scratch) []byte {
	p := &c.page
	s.body = s.body[:0]
	appendLevels(&s.body, p.rep, p.slots, c.maxRep)
	appendLevels(&s.body, p.def, p.slots, c.maxDef)
	switch {
	case c.indexing:
		width := c.dictionary.bitWidth()
		s.body.extend(1)[0] = byte(width)
		appendHybrid(&s.body, view[uint32](p.values), width, packIndices)
	case c.kind == format.Boolean:
		packLevels(&s.body, p.values, 1)
	case len(s.body) == 0:
		return p.values
	default:
		s.body.add(p.values)
	}
	return s.body
}

func (c *column) pageStats(s *scratch) schema.Stats {
	var stats schema.Stats
	boundsOf := func(numbers []uint32) schema.Stats {
		s.values = s.values[:0]
		c.dictionary.appendEntries(&s.values, numbers)
		return c.bounds(s.values, c.width)
	}
	switch numbers := view[uint32](c.page.values); {
	case c.page.present == 0:
	case !c.indexing:
		stats = c.bounds(c.page.values, c.width)
	default:
		stats = boundsOf(c.dictionary.distinct(s, numbers))
		if stats.NaNs > 0 {
			stats = boundsOf(numbers)
		}
	}
	stats.Values, stats.Nulls = int64(c.page.slots), int64(c.page.slots-c.page.present)
	return stats
}

func (c *column) finishPage(s *scratch) error {
	if c.page.slots == 0 {
		return nil
	}
	header := pageHeader{kind: format.DataPage, values: c.page.slots, encoding: format.Plain, content: c.pageShape()}
	if c.indexing {
		header.encoding = format.RLEDictionary
		c.chunk.indexedPages++
	} else {
		c.addToFilter(c.page.values, c.page.present)
	}
	stats := c.pageStats(s)
	encoded, err := c.pack(s, header, c.pageBody(s))
	if err != nil {
		return err
	}
	c.chunk.data.add(encoded)
	c.countPage(len(encoded), c.page.rows, stats)
	c.pageRatio.learn(c.rawPageSize(), len(encoded))
	c.page.reset()
	c.longPages = !c.filter.wanted && c.codec.advice != nil && c.codec.advice.wantsLongPages()
	return nil
}

func (c *column) countPage(size, rows int, stats schema.Stats) {
	c.chunk.pages = append(c.chunk.pages, pageSummary{size, c.chunk.rows, c.footerStats(stats)})
	c.chunk.rows += int64(rows)
	merge(&c.chunk.stats, stats)
}

func (c *column) finishDictionaryPage(s *scratch) error {
	header := pageHeader{kind: format.DictionaryPage, values: c.dictionary.count, encoding: format.Plain}
	header.content = c.shapeOf(c.dictionary.plain, c.dictionary.count)
	c.chunk.expands = c.dictionary.longest()
	c.addToFilter(c.dictionary.plain, c.dictionary.count)
	encoded, err := c.pack(s, header, c.dictionary.plain)
	c.chunk.dictionaryPage.add(encoded)
	c.dictionaryRatio.learn(len(c.dictionary.plain), len(encoded))
	return err
}

func (c *column) pageShape() shape {
	if c.indexing {
		return shape{}
	}
	content := c.shapeOf(c.page.values, c.page.present)
	content.plain = true
	return content
}

func (c *column) shapeOf(plain []byte, count int) shape {
	switch c.kind {
	case format.Int64:
		return shape{longs: count}
	case format.ByteArray:
		return shape{texts: count, textBytes: len(plain)}
	default:
		return shape{}
	}
}

type pageHeader struct {
	kind     format.PageType
	values   int
	encoding format.Encoding
	content  shape
}

// largestHeader is the room left for a header before a compressed page.
const largestHeader = 48

// largestPage leaves room for a codec to expand a page within a 32-bit size.
const largestPage = math.MaxInt32 - 1<<24

var errPageTooLarge = errors.New("one row's values come to 2 GiB, which is more than a Parquet page holds; split the row")

// pack returns a page as the file holds it, in scratch space, and counts it in the chunk.
func (c *column) pack(s *scratch, h pageHeader, body []byte) ([]byte, error) {
	if len(body) > largestPage || h.values > largestPage {
		return nil, errPageTooLarge
	}
	s.packed = s.packed[:0]
	s.packed.extend(largestHeader)
	if err := c.codec.compress(&s.packed, body, h.content); err != nil {
		return nil, err
	}
	compressed := s.packed[largestHeader:]
	if len(compressed) > math.MaxInt32-largestHeader {
		return nil, errPageTooLarge
	}
	t := thrift{out: s.packed[:0:largestHeader]}
	h.encode(&t, len(body), len(compressed), crc32.ChecksumIEEE(compressed))
	encoded := s.packed[largestHeader-len(t.out):]
	c.chunk.count(h.kind, t.out, len(body), len(compressed))
	copy(encoded, t.out)
	return encoded, nil
}

func (h pageHeader) encode(t *thrift, uncompressed, compressed int, checksum uint32) {
	t.i32(1, int(h.kind))
	t.i32(2, uncompressed)
	t.i32(3, compressed)
	t.i32(4, int(int32(checksum)))
	if h.kind == format.DictionaryPage {
		t.begin(7)
		t.i32(1, h.values)
		t.i32(2, int(h.encoding))
	} else {
		t.begin(5)
		t.i32(1, h.values)
		t.i32(2, int(h.encoding))
		t.i32(3, int(format.RLE))
		t.i32(4, int(format.RLE))
	}
	t.end()
	t.stop()
}
