package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"
)

// oldDictionaryEncoding is deprecated, and still written. It stands for plain in a
// dictionary, and for indices in a data page.
const oldDictionaryEncoding format.Encoding = 2

// leafRows holds decoded entries of a leaf. An entry is a value, a null or an
// empty list. Levels that are always 0 are not kept.
type leafRows struct {
	entries    int
	defs, reps pooled
	values     denseValues
	indexed    bool // values are indices into the chunk's dictionary
}

func (r *leafRows) size() int {
	return len(r.defs) + len(r.reps) + len(r.values.fixed) + len(r.values.data)
}

func (r *leafRows) free() {
	r.defs.free()
	r.reps.free()
	r.values.free()
}

// leafReader decodes one column chunk, a page at a time. It decodes ahead in
// fill, so that all leaves can agree on the rows of a batch before take.
type leafReader struct {
	*fileLeaf
	pages       pageStream
	unread      int64 // entries of the chunk that are not yet decoded
	keepIndices bool
	// longestKept is the longest entry of a dictionary that a batch may refer to.
	// Later stages expand batches, and must not meet far more than they asked for.
	longestKept int
	byteLimit   int // at which fill stops early
	lastData    int // bytes of the strings in the last batch

	dictionary      *denseValues
	dictionaryArray arrow.ArrayData

	choice    *choice // nil if all rows are read
	page      openPage
	ahead     leafRows
	rowStarts int // in ahead
}

// openPage is what is left of the current data page.
type openPage struct {
	entries    int
	entryBytes int // what an entry is expected to take once decoded
	defs, reps runDecoder
	indexed    bool
	runs       runDecoder // dictionary indices or booleans
	plain      []byte
	rewritten  int // bytes that toPlain allocated
}

// fill decodes until rows whole rows are ready, and returns how many are. They
// are fewer, but at least one, at the byte limit or where a dictionary ends.
func (r *leafReader) fill(rows int) (int, error) {
	for {
		ready := r.rowStarts
		if r.rep > 0 && r.unread > 0 {
			ready = max(0, ready-1) // the last may go on
		}
		switch {
		case ready >= rows, ready > 0 && r.ahead.size() >= r.byteLimit:
			return min(ready, rows), nil
		case r.unread == 0:
			return 0, damaged("the column has fewer rows than its row group")
		case r.ahead.size() > maxRowBytes:
			return 0, overLimit("a row's size in bytes", maxRowBytes)
		case r.page.entries == 0:
			if err := r.openPage(); err != nil {
				return 0, err
			}
			continue
		}
		indexed := r.keepIndices && r.page.indexed && r.dictionary.count > 0 && r.dictionary.longest <= r.longestKept
		if indexed != r.ahead.indexed && ready > 0 {
			return ready, nil
		}
		r.ahead.indexed = indexed
		if err := r.decode(r.step(rows - ready)); err != nil {
			return 0, err
		}
	}
}

// step returns how many entries to decode next on the way to so many more rows.
func (r *leafReader) step(rows int) int {
	if r.rep > 0 {
		rows = max(rows, 256)
	}
	if r.width == 0 && !r.ahead.indexed || r.rep > 0 {
		room := max(r.byteLimit-r.ahead.size(), r.byteLimit/8)
		rows = min(rows, 1+room/r.page.entryBytes)
	}
	if r.ahead.values.count == 0 {
		r.ahead.values.fixed.reserve(rows*max(r.valueWidth(), 4) + 4)
		if r.valueWidth() == 0 {
			r.ahead.values.data.reserve(min(r.byteLimit, r.lastData+r.lastData/8))
		}
	}
	return min(rows, r.page.entries)
}

func (r *leafReader) valueWidth() int {
	if r.ahead.indexed {
		return 4
	}
	return r.width
}

func (r *leafReader) decode(entries int) (err error) {
	scratch := r.pages.scratch.indices[:]
	starts, present := entries, entries
	if r.rep > 0 {
		if starts, err = r.page.reps.levels(r.ahead.reps.extend(entries), r.rep, 0, scratch); err != nil {
			return err
		}
	}
	if r.def > 0 {
		if present, err = r.page.defs.levels(r.ahead.defs.extend(entries), r.def, r.def, scratch); err != nil {
			return err
		}
	}
	r.rowStarts += starts
	r.ahead.entries += entries
	r.page.entries -= entries
	r.unread -= int64(entries)
	return r.decodeValues(present, scratch)
}

func (r *leafReader) decodeValues(n int, scratch []int32) (err error) {
	values := &r.ahead.values
	switch {
	case n == 0:
	case r.ahead.indexed:
		values.count += n
		return r.decodeIndices(viewAs[int32](values.fixed.extend(4 * n)))
	case r.page.indexed:
		for ; n > 0; n -= len(scratch) {
			indices := scratch[:min(n, len(scratch))]
			if err := r.decodeIndices(indices); err != nil {
				return err
			}
			values.appendEntries(r.dictionary, r.width, indices)
		}
	case r.physical == format.Boolean:
		values.count += n
		_, err = r.page.runs.levels(values.fixed.extend(n), 1, 1, scratch)
	default:
		r.page.plain, err = values.appendPlain(&r.valueType, r.page.plain, n)
	}
	return err
}

func (r *leafReader) decodeIndices(dst []int32) error {
	if err := r.page.runs.int32s(dst); err != nil {
		return err
	}
	if !indicesBelow(arrow.GetBytes(dst), r.dictionary.count) {
		return damaged("a page refers to an entry that its dictionary lacks")
	}
	return nil
}

// take gives away the first rows of those that fill made ready.
func (r *leafReader) take(rows int) leafRows {
	head := leafRows{entries: rows, indexed: r.ahead.indexed}
	if r.rep > 0 {
		head.entries = rowStart(r.ahead.reps, rows)
		head.reps = r.ahead.reps.cut(head.entries)
	}
	present := r.ahead.values.count
	r.ahead.entries -= head.entries
	if r.def > 0 {
		head.defs = r.ahead.defs.cut(head.entries)
		present -= bytes.Count(r.ahead.defs, []byte{r.def})
	} else {
		present = head.entries
	}
	head.values = r.ahead.values.cut(present, r.valueWidth())
	r.rowStarts, r.lastData = r.rowStarts-rows, len(head.values.data)
	return head
}

// rowStart returns the entry at which a row starts, or the end of reps.
func rowStart(reps []uint8, row int) int {
	for i, rep := range reps {
		if rep == 0 {
			row--
			if row < 0 {
				return i
			}
		}
	}
	return len(reps)
}

// openPage reads a page of any kind. Only a data page leaves entries to decode.
func (r *leafReader) openPage() error {
	r.pages.scratch.held -= int64(r.page.rewritten)
	r.page = openPage{}
	page, err := r.pages.checkedHeader()
	if err != nil || r.passOver(page) {
		return err
	}
	if err := r.pages.readBodies(page, func(next storedPage) bool { return r.wants(next, page.values) }); err != nil {
		return err
	}
	body := []byte(r.pages.body)
	switch page.kind {
	case format.DictionaryPage:
		return r.loadDictionary(page, body)
	case format.DataPage:
		if r.page.reps, body, err = version1Levels(body, page.repEncoding, r.rep, page.values); err != nil {
			return err
		}
		if r.page.defs, body, err = version1Levels(body, page.defEncoding, r.def, page.values); err != nil {
			return err
		}
	case format.DataPageV2:
		r.page.reps = newRunDecoder(body[:page.repBytes], levelWidth(r.rep))
		r.page.defs = newRunDecoder(body[page.repBytes:][:page.defBytes], levelWidth(r.def))
		body = body[page.repBytes+page.defBytes:]
	default:
		return nil
	}
	if int64(page.values) > r.unread {
		return damaged("the pages hold more values than the footer says")
	}
	r.page.entries = page.values
	if err := r.openValues(page.encoding, body); err != nil || r.choice == nil {
		return err
	}
	return r.thin()
}

// version1Levels splits the levels from the start of a page.
func version1Levels(body []byte, encoding format.Encoding, highest uint8, count int) (runDecoder, []byte, error) {
	width := levelWidth(highest)
	switch {
	case highest == 0:
		return runDecoder{}, body, nil
	case encoding == format.BitPacked && (count*width+7)/8 <= len(body):
		size := (count*width + 7) / 8
		return runDecoder{src: repackLevels(body[:size], width, count), width: uint(width), packed: count}, body[size:], nil
	case encoding == format.RLE:
		levels, rest, err := cutSized(body)
		return newRunDecoder(levels, width), rest, err
	default:
		return runDecoder{}, nil, damaged("a page's levels cannot be read")
	}
}

// cutSized splits off a run of bytes that its length precedes.
func cutSized(b []byte) (sized, rest []byte, err error) {
	if len(b) < 4 || int(binary.LittleEndian.Uint32(b)) > len(b)-4 {
		return nil, nil, errFewValues
	}
	end := 4 + int(binary.LittleEndian.Uint32(b))
	return b[4:end], b[end:], nil
}

func (r *leafReader) openValues(encoding format.Encoding, body []byte) (err error) {
	p := &r.page
	p.entryBytes = 2 + max(r.width, 4)
	switch {
	case len(body) == 0: // only nulls, or else decoding fails
	case encoding == format.RLEDictionary || encoding == oldDictionaryEncoding:
		if r.dictionary == nil || body[0] > 32 {
			return damaged("a page refers to a dictionary that is not there")
		}
		p.indexed, p.runs = true, newRunDecoder(body[1:], int(body[0]))
		p.entryBytes += r.dictionary.longest
	case r.physical == format.Boolean && encoding == format.Plain:
		p.runs = packedBits(body)
	case r.physical == format.Boolean && encoding == format.RLE:
		body, _, err = cutSized(body)
		p.runs = newRunDecoder(body, 1)
	case r.physical == format.Boolean:
		return errors.New("the booleans have an unknown encoding; rewrite the file with a usual one")
	default:
		p.plain, err = r.toPlain(encoding, body, p.entries)
		if err == nil && encoding != format.Plain {
			p.rewritten = len(p.plain)
			err = r.pages.scratch.hold(p.rewritten)
		}
		p.entryBytes += len(p.plain) / max(1, p.entries)
	}
	return err
}

func (r *leafReader) loadDictionary(page storedPage, body []byte) error {
	if r.dictionary != nil || r.physical == format.Boolean ||
		page.encoding != format.Plain && page.encoding != oldDictionaryEncoding {
		return damaged("the column has a dictionary that it cannot have")
	}
	plain, err := r.toPlain(format.Plain, body, page.values)
	if err != nil {
		return err
	}
	r.dictionary = &denseValues{}
	if r.width == 0 {
		r.dictionary.data.reserve(len(plain))
	}
	if _, err := r.dictionary.appendPlain(&r.valueType, plain, page.values); err != nil {
		return err
	}
	if r.width == 0 {
		offsets := viewAs[int32](r.dictionary.fixed)
		for i, end := range offsets[1:] {
			r.dictionary.longest = max(r.dictionary.longest, int(end-offsets[i]))
		}
	}
	// Arrow owns the memory from here on, since batches may outlive the reader.
	owned := *r.dictionary
	r.dictionaryArray = primitiveData(r.arrow, owned.count, nil, 0, &owned)
	return r.pages.scratch.hold(len(r.dictionary.fixed) + len(r.dictionary.data))
}

func (r *leafReader) close() {
	r.ahead.free()
	r.pages.body.free()
	r.pages.ahead.body.free()
	if r.choice != nil {
		r.choice.free()
	}
	if r.dictionaryArray != nil {
		r.dictionaryArray.Release()
	}
}
