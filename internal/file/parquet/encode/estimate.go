package encode

import "math/bits"

// ratio is how well the latest bytes of some kind compressed.
type ratio struct{ raw, stored int }

// learn lets a small sample move the ratio only a little.
func (r *ratio) learn(raw, stored int) {
	if raw >= r.raw/2 {
		*r = ratio{}
	}
	r.raw, r.stored = r.raw+raw, r.stored+stored
}

// apply returns the likely stored size of raw bytes, and how many of them the
// ratio cannot speak for.
func (r ratio) apply(raw int) (likely, doubt int) {
	if r.raw == 0 {
		return raw / 2, raw
	}
	return int(float64(raw) * float64(r.stored) / float64(r.raw)), max(raw-r.raw-r.raw/8, 0)
}

// rawPageSize returns the open page's size if it had no runs and no compression.
func (c *column) rawPageSize() int {
	p := &c.page
	levelBits := len(p.rep)*bits.Len8(c.maxRep) + len(p.def)*bits.Len8(c.maxDef)
	if c.indexing {
		return (levelBits + p.present*c.dictionary.bitWidth()) / 8
	}
	return levelBits/8 + len(p.values)
}

// estimate returns what the open chunk will likely add to the file, and how
// many raw bytes in it are of unknown compressibility.
func (c *column) estimate() (likely, doubt int) {
	const perChunk, perPage = 80, 32 // in the footer and the page indexes
	page, pageDoubt := c.pageRatio.apply(c.rawPageSize())
	entries, entryDoubt := c.dictionaryRatio.apply(len(c.dictionary.plain))
	likely = c.chunk.data.size + page + entries + perChunk + perPage*(len(c.chunk.pages)+1)
	unhashed := c.dictionary.count
	if !c.indexing {
		unhashed += c.page.present
	}
	return likely + c.filterBytes(unhashed), pageDoubt + entryDoubt
}

// measure removes the doubt from estimate, by compressing what is open.
func (c *column) measure(s *scratch) {
	try := func(r *ratio, raw int, content shape, body func() []byte) {
		s.packed = s.packed[:0]
		if _, doubt := r.apply(raw); doubt > 0 && raw <= largestPage && c.codec.compress(&s.packed, body(), content) == nil {
			r.learn(raw, len(s.packed))
		}
	}
	try(&c.pageRatio, c.rawPageSize(), c.pageShape(), func() []byte { return c.pageBody(s) })
	try(&c.dictionaryRatio, len(c.dictionary.plain), shape{}, func() []byte { return c.dictionary.plain })
}
