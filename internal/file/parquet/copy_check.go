package parquet

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"
	"github.com/segmentio/asm/utf8"

	"github.com/lakeweir/lakeweir/internal/file/parquet/encode"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// check puts the column's pages into its copy, and reports whether all are sound and usual.
func (s *storedColumn) check(ctx context.Context, look *survey, trusts bool) bool {
	f, field := s.file, s.file.fields[s.position]
	for i, to := range s.copied.Leaves {
		look.chunkToCopy = chunkToCopy{
			fileLeaf: &f.leaves[field.firstLeaf+i], described: &s.described()[i], content: s.chunks[i], to: to,
			rows: f.groups[s.group].Rows, elementDefs: elementDefs(field, field.firstLeaf+i),
		}
		if trusts && len(field.children) == 0 && f.unseal(look, s.group, field.firstLeaf) {
			_, stats := to.Stats()
			s.copied.Nulls = stats.Nulls
			return true
		}
		to.Reset()
		if !look.values() {
			return false
		}
		if i == 0 && field.arrow.Nullable {
			s.copied.Nulls = look.nullRows
		}
	}
	// Only putting the leaves together shows that they agree.
	o := s.readOptions()
	o.BatchBytes = 0
	return len(field.children) == 0 || f.Read(ctx, s.group, o, func(arrow.RecordBatch) error { return nil }) == nil
}

// elementDefs returns, for each repetition level of a leaf, the definition level from which that list has an element.
func elementDefs(field *fileField, leaf int) []uint8 {
	defs := []uint8{0}
	for len(field.children) > 0 {
		if field.arrow.Type.ID() != arrow.STRUCT {
			defs = append(defs, field.repeated().def)
		}
		field = field.children[slices.IndexFunc(field.children, func(child *fileField) bool { return leaf < child.endLeaf })]
	}
	return defs
}

// chunkToCopy is the chunk that a survey is at.
type chunkToCopy struct {
	*fileLeaf
	described   *footerChunk
	content     []byte
	rows        int64
	to          *encode.Chunk
	elementDefs []uint8

	entries  int   // of the dictionary
	nullRows int64 // whose top-level column is null, if it may be
}

// survey looks at the pages of one row group.
type survey struct {
	chunkToCopy
	body, reps, defs, numbers pooled
	scratch                   [2048]int32
	// rowBytes bounds the bytes that one row has in the chunks so far.
	rowBytes int
}

func (s *survey) free() {
	s.body.free()
	s.reps.free()
	s.defs.free()
	s.numbers.free()
}

// eachPage reports whether the chunk is a dictionary and its pages, and then plain pages, that
// visit takes and that add up. visit may correct a page's rows.
func (s *survey) eachPage(visit func(header storedPage, page *encode.Page) bool) bool {
	var rows, slots int64
	indexing, largest := false, 0
	for rest := s.content; len(rest) > 0; {
		c, first := newThriftCursor(rest), len(rest) == len(s.content)
		h := parseStoredPage(c)
		if c.err != nil || h.values <= 0 || h.storedSize <= 0 || h.storedSize > len(c.rest) || h.size <= 0 || h.size > mostCopiedRowBytes {
			return false
		}
		page := encode.Page{Body: c.rest[:h.storedSize], Size: h.size, Slots: h.values, Rows: h.values}
		page.Checksum = crc32.ChecksumIEEE(page.Body)
		page.Indexed = h.encoding == format.RLEDictionary || h.encoding == oldDictionaryEncoding
		switch {
		case h.checksummed && h.checksum != page.Checksum, h.repBytes != 0, h.defBytes != 0, h.uncompressed:
			return false
		case h.kind == format.DictionaryPage && first && s.physical != format.Boolean && (h.encoding == format.Plain || h.encoding == oldDictionaryEncoding):
			indexing = true
		case h.kind != format.DataPage, s.def > 0 && h.defEncoding != format.RLE, s.rep > 0 && h.repEncoding != format.RLE:
			return false
		case !indexing && page.Indexed, !page.Indexed && h.encoding != format.Plain, int64(h.values) > s.described.values-slots:
			return false
		default:
			indexing, slots = page.Indexed, slots+int64(h.values)
		}
		if !visit(h, &page) {
			return false
		}
		if h.kind == format.DataPage {
			rows += int64(page.Rows)
		}
		rest, largest = c.rest[h.storedSize:], max(largest, h.size)
	}
	if s.width == 0 || s.rep > 0 {
		s.rowBytes += largest
	}
	return rows == s.rows && slots == s.described.values
}

// unseal copies a chunk on the word of its footer, if we wrote both.
func (f *File) unseal(s *survey, group, leaf int) bool {
	if len(f.footer.seals) != len(f.groups)*len(f.leaves) || s.def != s.to.Leaf().Def {
		return false
	}
	sealed := encode.Sealed{Seal: f.footer.seals[group*len(f.leaves)+leaf], Statistics: s.described.statistics, Stats: f.chunkStats(group, leaf)}
	indexes, err := f.sealedIndexes()
	if err != nil {
		return false
	}
	sealed.ColumnIndex = indexes(s.described.columnIndex)
	if sealed.Filter, err = f.readExtent(s.described.bloom); err != nil {
		return false
	}
	return s.eachPage(func(h storedPage, page *encode.Page) bool {
		if h.kind == format.DictionaryPage {
			s.to.AddDictionary(*page, nil)
		} else {
			s.to.AddSealedPage(*page)
		}
		return true
	}) && s.to.Unseal(sealed)
}

// readColumnIndexes reads all that our writer has put side by side, and returns a way to each.
func (f *File) readColumnIndexes() (func(extent) []byte, error) {
	start, end := int64(math.MaxInt64), int64(0)
	for _, group := range f.footer.groups {
		for _, chunk := range group.chunks {
			if e := chunk.columnIndex; e.size > 0 {
				start, end = min(start, e.offset), max(end, e.offset+e.size)
			}
		}
	}
	all, err := f.readExtent(extent{start, end - start})
	return func(e extent) []byte {
		if e.size <= 0 || all == nil || e.size > end-e.offset {
			return nil
		}
		return all[e.offset-start:][:e.size]
	}, err
}

// values copies a chunk with the statistics of its values.
func (s *survey) values() bool {
	// Readers differ on what a page of gzip may be like.
	if s.described.codec == format.Gzip || !s.eachPage(s.pageValues) {
		return false
	}
	// An entry that no row has may be a value that was deleted.
	if s.entries > 0 && s.to.HasUnusedEntries() {
		return false
	}
	s.to.Finish()
	return !s.to.ExpandsTooFar() && inRange(s.to.Stats())
}

// inRange reports whether a type holds the numbers that its physical type has.
func inRange(t schema.Type, stats schema.Stats) bool {
	within := func(least, most int64) bool { return stats.Min.Int() >= least && stats.Max.Int() <= most }
	switch {
	case stats.Min.IsNull():
		return true
	case t.Kind == schema.Byte:
		return within(math.MinInt8, math.MaxInt8)
	case t.Kind == schema.Short:
		return within(math.MinInt16, math.MaxInt16)
	case t.Kind == schema.Time:
		return within(0, microsPerDay-1)
	case t.Kind == schema.Decimal:
		return stats.Min.Decimal().FitsInPrecision(int32(t.Precision)) && stats.Max.Decimal().FitsInPrecision(int32(t.Precision))
	default:
		return true
	}
}

func (s *survey) pageValues(h storedPage, page *encode.Page) bool {
	s.body = s.body[:0]
	body := s.body.extend(h.size)
	if decompress(s.described.codec, body, page.Body) != nil {
		return false
	}
	if h.kind == format.DictionaryPage {
		if !s.arePlain(body, h.values) {
			return false
		}
		s.entries = h.values
		s.to.AddDictionary(*page, body)
		return true
	}
	present, ok := h.values, true
	if s.rep > 0 {
		page.Rows, body, ok = s.countLevels(&s.reps, body, h.values, s.rep, 0)
	}
	if ok && s.def > 0 {
		present, body, ok = s.countLevels(&s.defs, body, h.values, s.def, s.def)
	}
	if !ok || s.rep > 0 && !s.holdsWholeRows() {
		return false
	}
	if present < h.values {
		s.nullRows += int64(bytes.Count(s.defs, []byte{0}))
	}
	values, ok := s.decodeValues(body, present, page.Indexed)
	if ok && s.def < s.to.Leaf().Def {
		ok = s.to.AddLevels(page)
	}
	if ok {
		s.to.AddPage(*page, present, values)
	}
	return ok
}

// holdsWholeRows reports whether a page starts with a row, and continues only lists that have an element.
func (s *survey) holdsWholeRows() bool {
	for i, rep := range s.reps[1:] {
		if min(s.defs[i], s.defs[i+1]) < s.elementDefs[rep] {
			return false
		}
	}
	return s.reps[0] == 0
}

// countLevels decodes the levels that body starts with, and counts those that are wanted.
func (s *survey) countLevels(into *pooled, body []byte, slots int, highest, wanted uint8) (count int, rest []byte, ok bool) {
	runs, rest, err := version1Levels(body, format.RLE, highest, slots)
	if err != nil || slots > mostCopiedRowBytes {
		return 0, nil, false
	}
	*into = (*into)[:0]
	count, err = runs.levels(into.extend(slots), highest, wanted, s.scratch[:])
	return count, rest, err == nil && !runs.cutShort
}

// decodeValues returns values in the form that AddPage takes.
func (s *survey) decodeValues(body []byte, count int, indexed bool) (values []byte, ok bool) {
	s.numbers = s.numbers[:0]
	switch {
	case indexed:
		if len(body) == 0 || body[0] > 32 || count > mostCopiedRowBytes/4 {
			return nil, false
		}
		runs, numbers := newRunDecoder(body[1:], int(body[0])), s.numbers.extend(4*count)
		return numbers, count == 0 || runs.int32s(viewAs[int32](numbers)) == nil && !runs.cutShort && indicesBelow(numbers, s.entries)
	case s.physical == format.Boolean:
		if len(body) != (count+7)/8 {
			return nil, false
		}
		spreadBits(s.numbers.extend(8*len(body)), body)
		return s.numbers[:count], true
	default:
		return body, s.arePlain(body, count)
	}
}

// arePlain reports whether body is just so many values.
func (s *survey) arePlain(body []byte, count int) bool {
	if s.storedWidth > 0 {
		return len(body) == count*s.storedWidth
	}
	const ascii = 0x7F
	at, lengths := 0, 0
	for ; count > 0 && at+4 <= len(body); count-- {
		length := int(binary.LittleEndian.Uint32(body[at:]))
		at, lengths = at+4+length, lengths|length
	}
	if count > 0 || at != len(body) {
		return false
	}
	// Short lengths are characters themselves, and so keep the values apart.
	if s.arrow.ID() != arrow.STRING || lengths <= ascii {
		return s.arrow.ID() != arrow.STRING || utf8.Valid(body)
	}
	for len(body) > 0 {
		value, rest, _ := cutSized(body)
		if !utf8.Valid(value) {
			return false
		}
		body = rest
	}
	return true
}
