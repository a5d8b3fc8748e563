package parquet

import (
	"errors"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeweir/lakeweir/internal/base/budget"
)

// A page header is usually far shorter than the guess, but may hold long bounds.
const (
	pageHeaderGuess    = 256
	maxPageHeaderBytes = 16 << 20
)

var errPageTooLarge = overLimit("a page's size in bytes", maxPageBytes)

// storedPage is the header of a page of any kind.
type storedPage struct {
	kind                     format.PageType
	size, storedSize         int
	checksum                 uint32
	checksummed              bool
	values                   int
	encoding                 format.Encoding
	defEncoding, repEncoding format.Encoding // in version 1
	defBytes, repBytes       int             // in version 2
	uncompressed             bool            // in version 2
}

func (p storedPage) holdsRows() bool { return p.kind == format.DataPage || p.kind == format.DataPageV2 }

func parseStoredPage(c *thriftCursor) (p storedPage) {
	for id := range c.fields() {
		switch id {
		case 1:
			p.kind = format.PageType(c.int())
		case 2:
			p.size = c.int()
		case 3:
			p.storedSize = c.int()
		case 4:
			p.checksum, p.checksummed = uint32(c.int64()), true
		case 5, 7:
			p.parseVersion1(c)
		case 8:
			p.parseVersion2(c)
		}
	}
	return p
}

// parseVersion1 also reads a dictionary's header, which starts in the same way.
func (p *storedPage) parseVersion1(c *thriftCursor) {
	for id := range c.fields() {
		switch id {
		case 1:
			p.values = c.int()
		case 2:
			p.encoding = format.Encoding(c.int())
		case 3:
			p.defEncoding = format.Encoding(c.int())
		case 4:
			p.repEncoding = format.Encoding(c.int())
		}
	}
}

func (p *storedPage) parseVersion2(c *thriftCursor) {
	for id := range c.fields() {
		switch id {
		case 1:
			p.values = c.int()
		case 4:
			p.encoding = format.Encoding(c.int())
		case 5:
			p.defBytes = c.int()
		case 6:
			p.repBytes = c.int()
		case 7:
			p.uncompressed = !c.bool()
		}
	}
}

// readScratch is memory that the columns of one Read share.
type readScratch struct {
	stored, storedAhead pooled
	indices             [2048]int32
	chosen              []int32 // the values of a page that are kept
	held                int64   // bytes of current pages and dictionaries
	largestStored       int
	occupant            *budget.Occupant
}

func (s *readScratch) hold(n int) error {
	s.held += int64(n)
	if s.held > maxHeldBytes {
		return overLimit("the size in bytes of the pages that hold one row", maxHeldBytes)
	}
	s.occupant.Hold(s.held + int64(s.largestStored))
	return nil
}

// pageStream reads the pages of a column chunk in order.
type pageStream struct {
	from        io.ReaderAt
	offset, end int64
	codec       format.CompressionCodec
	scratch     *readScratch
	body        pooled // of the current page, decompressed
	ahead       pageAhead
}

func (s *pageStream) checkedHeader() (storedPage, error) {
	if s.ahead.ready {
		s.offset = s.ahead.offset
		return s.ahead.page, nil
	}
	page, err := s.readHeader()
	switch levels := page.repBytes + page.defBytes; {
	case err != nil:
		return page, err
	case min(page.size, page.storedSize, page.values, page.repBytes, page.defBytes) < 0,
		int64(page.storedSize) > s.end-s.offset, levels > min(page.size, page.storedSize):
		return page, damaged("a page header before byte %d gives impossible sizes", s.offset)
	case max(page.size, page.storedSize) > maxPageBytes:
		return page, errPageTooLarge
	}
	return page, nil
}

func (s *pageStream) readHeader() (storedPage, error) {
	for guess := int64(pageHeaderGuess); ; guess *= 16 {
		encoded, err := s.read(&s.scratch.stored, int(min(guess, s.end-s.offset)))
		if err != nil {
			return storedPage{}, err
		}
		c := newThriftCursor(encoded)
		page := parseStoredPage(c)
		if c.err == nil {
			s.offset += int64(len(encoded) - len(c.rest))
			return page, nil
		}
		if !errors.Is(c.err, errThriftShort) || guess >= min(maxPageHeaderBytes, s.end-s.offset) {
			return page, damaged("the page header at byte %d cannot be read: %w", s.offset, c.err)
		}
	}
}

func (s *pageStream) read(into *pooled, n int) ([]byte, error) {
	*into = (*into)[:0]
	b := into.extend(n)
	if n == 0 {
		return b, nil
	}
	return b, readFullAt(s.from, b, s.offset)
}

func (s *pageStream) readBody(page storedPage) error {
	packed, err := s.readStored(page, &s.scratch.stored, &s.body)
	if err != nil || packed.dst == nil {
		return err
	}
	if page.storedSize > mostHeldAhead {
		defer s.scratch.stored.free()
	}
	return packed.explain(decompress(s.codec, packed.dst, packed.src))
}

// packedPage is the values of a page that are yet to be decompressed.
type packedPage struct {
	dst, src []byte
	offset   int64
}

func (p packedPage) explain(err error) error {
	if err != nil {
		return damaged("the page at byte %d cannot be decompressed: %w", p.offset, err)
	}
	return nil
}

// readStored reads and checks a page, and fills body with all of it that is not compressed.
func (s *pageStream) readStored(page storedPage, scratch, body *pooled) (packed packedPage, _ error) {
	levels := page.repBytes + page.defBytes // never compressed
	compressed := s.codec != format.Uncompressed && !page.uncompressed && page.storedSize > levels
	into, size := body, page.storedSize
	if compressed {
		into, size = scratch, page.size
		s.scratch.largestStored = max(s.scratch.largestStored, page.storedSize)
	}
	if err := s.scratch.hold(size - len(*body)); err != nil {
		return packed, err
	}
	stored, err := s.read(into, page.storedSize)
	if err != nil {
		return packed, err
	}
	if page.checksummed && crc32.ChecksumIEEE(stored) != page.checksum {
		return packed, damaged("the page at byte %d does not match its checksum", s.offset)
	}
	if compressed {
		*body = (*body)[:0]
		copy(body.extend(size), stored[:levels])
		if size > levels {
			packed = packedPage{dst: (*body)[levels:], src: stored[levels:], offset: s.offset}
		}
	}
	s.offset += int64(len(stored))
	return packed, nil
}
