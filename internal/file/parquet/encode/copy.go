package encode

import (
	"bytes"
	"hash/crc32"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Copy is a top-level column of one row group, made of pages that another file holds.
// They keep their bodies, which must outlive it. Their headers and statistics are ours.
type Copy struct {
	Leaves []*Chunk
	// Nulls counts the rows in which the column is null. Its maker sets it.
	Nulls int64
}

// Chunk is a leaf of a Copy.
type Chunk struct {
	c *column
	// used marks the dictionary's entries that a page refers to, until all are.
	used   buffer
	filter []byte // that came with a seal
}

// Leaf is how the values of a leaf are stored.
type Leaf struct {
	Physical format.Type
	Width    int // of a fixed value
	Def, Rep byte
	Codec    format.CompressionCodec
}

// Page is a page of version 1, with its levels in the RLE encoding.
type Page struct {
	Body     []byte
	Checksum uint32 // of the body
	// Size is that of the body once it is decompressed.
	Size, Rows, Slots int
	Indexed           bool
	head              []byte // goes before the body
}

// Copied is what a batch.Deferred is encoded as, if a Writer can take it as it is.
type Copied interface{ Copy() *Copy }

// NewCopy returns a column without pages. With isKey it gets a bloom filter.
func NewCopy(field schema.Field, compression string, isKey bool) (*Copy, error) {
	pageCodec, err := codecOf(compression, 0)
	if err != nil {
		return nil, err
	}
	t, err := newTree(schema.Schema{field}, pageCodec)
	if err != nil {
		return nil, err
	}
	if isKey {
		t.wantFilters([]int{0})
	}
	var made Copy
	for _, c := range t.columns {
		made.Leaves = append(made.Leaves, &Chunk{c: c})
	}
	return &made, nil
}

// Free follows the last Write.
func (c *Copy) Free() {
	for _, leaf := range c.Leaves {
		leaf.Reset()
	}
}

// Reset drops the pages.
func (k *Chunk) Reset() {
	k.c.free()
	k.c.filter.free()
	k.used.free()
	k.filter = nil
}

// Leaf returns what the pages must be like.
func (k *Chunk) Leaf() Leaf { return k.c.leaf() }

func (c *column) leaf() Leaf {
	return Leaf{Physical: c.kind, Width: c.width, Def: c.maxDef, Rep: c.maxRep, Codec: c.codec.id}
}

// Stats describes the values that the chunk was shown.
func (k *Chunk) Stats() (schema.Type, schema.Stats) { return k.c.field.Type, k.c.chunk.stats }

// AddDictionary comes before any other page. Its plain entries are whole, or nil if the chunk is sealed.
func (k *Chunk) AddDictionary(p Page, entries []byte) {
	c, d := k.c, &k.c.dictionary
	header := c.copyHeader(pageHeader{kind: format.DictionaryPage, values: p.Slots, encoding: format.Plain}, p)
	c.chunk.dictionaryPage.add(header)
	c.chunk.dictionaryPage.add(p.Body)
	if entries == nil {
		return
	}
	d.count = p.Slots
	d.plain.add(entries)
	if c.width == 0 {
		starts := view[uint32](d.starts.extend(4 * (d.count + 1)))
		starts[0] = 0
		for i := range d.count {
			starts[i+1] = starts[i] + lengthBytes + le.Uint32(entries[starts[i]:])
		}
	}
	k.used.zeroed(d.count)
	c.addToFilter(d.plain, d.count)
}

// AddPage adds a page with so many values that are not null. Those are plain, with a byte
// for a boolean, or uint32 numbers of the dictionary. Slack must follow them.
func (k *Chunk) AddPage(p Page, present int, values []byte) {
	c := k.c
	s := borrowScratch()
	defer s.giveBack()
	if p.Indexed {
		k.markUsed(view[uint32](values))
	} else {
		c.addToFilter(values, present)
	}
	c.indexing, c.page = p.Indexed, page{slots: p.Slots, present: present, values: values}
	stats := c.pageStats(s)
	c.page = page{}
	k.addPage(p, stats)
}

// AddLevels turns a page of a required top-level column into one of an optional column, if it can.
func (k *Chunk) AddLevels(p *Page) (ok bool) {
	var levels buffer
	defer levels.free()
	appendLevels(&levels, nil, p.Slots, 1)
	p.head, p.Body, ok = k.c.codec.prepend(bytes.Clone(levels), p.Body, p.Size)
	p.Size, p.Checksum = p.Size+len(levels), crc32.Update(crc32.ChecksumIEEE(p.head), crc32.IEEETable, p.Body)
	return ok
}

// AddSealedPage adds a page whose values Unseal will speak for.
func (k *Chunk) AddSealedPage(p Page) { k.addPage(p, schema.Stats{}) }

func (k *Chunk) addPage(p Page, stats schema.Stats) {
	c, h := k.c, pageHeader{kind: format.DataPage, values: p.Slots, encoding: format.Plain}
	if p.Indexed {
		h.encoding = format.RLEDictionary
		c.chunk.indexedPages++
	}
	header := c.copyHeader(h, p)
	c.chunk.lent = append(c.chunk.lent, header, p.head, p.Body)
	c.countPage(len(header)+len(p.head)+len(p.Body), p.Rows, stats)
}

func (c *column) copyHeader(h pageHeader, p Page) []byte {
	t := thrift{out: make([]byte, 0, largestHeader)}
	h.encode(&t, p.Size, len(p.head)+len(p.Body), p.Checksum)
	c.chunk.count(h.kind, t.out, p.Size, len(p.head)+len(p.Body))
	return t.out
}

func (k *Chunk) markUsed(numbers []uint32) {
	for step := 256; len(numbers) > 0 && k.HasUnusedEntries(); step *= 2 {
		step = min(step, len(numbers))
		for _, number := range numbers[:step] {
			k.used[number] = 1
		}
		numbers = numbers[step:]
	}
}

// HasUnusedEntries reports whether the dictionary has values that no row has.
func (k *Chunk) HasUnusedEntries() bool { return bytes.IndexByte(k.used, 0) >= 0 }

// Finish follows the last AddPage, and frees what that needed.
func (k *Chunk) Finish() {
	c := k.c
	c.chunk.expands = c.dictionary.longest()
	c.dictionary.free()
	k.used.free()
	c.finishFilter()
	k.filter = slices.Concat(c.filter.header, c.filter.bits)
	c.filter.free()
}

// copyOf returns what a column of a batch is made of, if the root can take that as it is.
func (n *node) copyOf(column arrow.Array) *Copy {
	deferred := batch.DeferredFor(*n.field, column)
	if deferred == nil {
		return nil
	}
	copied, ok := deferred.Encoded.(Copied)
	if !ok || !slices.EqualFunc(n.leaves, copied.Copy().Leaves, takes) {
		return nil
	}
	return copied.Copy()
}

func takes(c *column, k *Chunk) bool {
	return c.leaf() == k.Leaf() && c.codec.level == 0 && (k.c.filter.wanted || !c.filter.wanted)
}

// adopt makes a copy the root's chunks in a row group that has no rows yet.
func (n *node) adopt(copied *Copy) {
	n.nulls += copied.Nulls
	for i, c := range n.leaves {
		k := copied.Leaves[i]
		c.chunk = k.c.chunk
		c.chunk.dictionaryPage = nil
		c.chunk.dictionaryPage.add(k.c.chunk.dictionaryPage)
		if c.filter.wanted {
			c.filter.header = k.filter
		}
	}
}
