package parquet

import (
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeweir/lakeweir/internal/file/parquet/unsnappy"
)

// pageAhead is a page that was decompressed together with the one before, which for Snappy
// takes a quarter less time. Any fault in it waits for its turn.
type pageAhead struct {
	ready  bool
	page   storedPage
	offset int64 // after its header
	body   pooled
	err    error
}

// No page is read ahead once those of all columns hold so many bytes.
const mostHeldAhead = 8 << 20

// readBodies is readBody that may also read the next page, if that is wanted.
func (s *pageStream) readBodies(page storedPage, isWanted func(next storedPage) bool) error {
	a := &s.ahead
	if a.ready {
		a.ready, s.body, a.body = false, a.body, s.body
		s.offset += int64(page.storedSize)
		return a.err
	}
	if !s.pairsWell(page) || s.offset+int64(page.storedSize) == s.end {
		return s.readBody(page)
	}
	first, err := s.readStored(page, &s.scratch.storedAhead, &s.body)
	if err != nil || first.dst == nil {
		return err
	}
	start := s.offset
	defer func() { s.offset = start }()
	var second packedPage
	if a.page, err = s.checkedHeader(); err == nil && s.pairsWell(a.page) && isWanted(a.page) {
		a.ready, a.offset = true, s.offset
		second, a.err = s.readStored(a.page, &s.scratch.stored, &a.body)
	}
	if second.dst == nil {
		return first.explain(decompress(s.codec, first.dst, first.src))
	}
	err, errAhead := unsnappy.DecodeBoth(unsnappy.Block{Dst: first.dst, Src: first.src}, unsnappy.Block{Dst: second.dst, Src: second.src})
	a.err = second.explain(errAhead)
	return first.explain(err)
}

// pairsWell is false for a page that is mostly literals, which are only copied.
func (s *pageStream) pairsWell(page storedPage) bool {
	return s.codec == format.Snappy && page.holdsRows() && page.storedSize < page.size-page.size/8 &&
		s.scratch.held+int64(page.size) < mostHeldAhead
}
