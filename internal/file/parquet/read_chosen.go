package parquet

import (
	"encoding/binary"

	"github.com/parquet-go/parquet-go/format"
)

// choice is the state of a leaf that reads only some rows. It passes over the pages that
// have none of them, and cuts each other page down to theirs before any value is decoded.
type choice struct {
	rows RowSet
	end  int // the row after the last of them
	// passed counts the rows that begin in the pages so far.
	passed int
	// These hold what is left of the open page, with a byte for a level and four for an index.
	defs, reps, indices pooled
}

func (c *choice) free() {
	c.defs.free()
	c.reps.free()
	c.indices.free()
}

// wants is false for a page without a chosen row, which comes after so many more values.
// Within a list, a header does not tell the rows.
func (r *leafReader) wants(page storedPage, after int) bool {
	c := r.choice
	return c == nil || !page.holdsRows() || r.rep > 0 || c.rows.Count(c.passed+after, c.passed+after+page.values) > 0
}

// passOver skips the body of a page that is not wanted.
func (r *leafReader) passOver(page storedPage) bool {
	if r.wants(page, 0) || int64(page.values) > r.unread {
		return false
	}
	r.pages.offset += int64(page.storedSize)
	r.unread -= int64(page.values)
	r.choice.passed += page.values
	return true
}

// thin leaves only the chosen rows in a page that has just been opened.
func (r *leafReader) thin() (err error) {
	c, entries, scratch := r.choice, r.page.entries, r.pages.scratch
	switch first := c.passed; {
	case r.rep == 0 && c.rows.Count(first, first+entries) == entries:
		c.passed += entries
	case r.rep == 0 && r.isFull():
		scratch.chosen = c.rows.AppendNext(scratch.chosen[:0], first, c.rows.Count(first, first+entries))
		c.passed, r.page.entries = first+entries, len(scratch.chosen)
		err = r.thinValues(scratch.chosen)
	default:
		if err = r.thinLevels(); err == nil {
			err = r.thinValues(scratch.chosen)
		}
	}
	r.unread -= int64(entries - r.page.entries)
	// A list may go on in the next page, so only the start of another row ends it.
	if err == nil && (c.passed > c.end || c.passed == c.end && r.rep == 0) {
		err = r.pages.countRest(r.unread - int64(r.page.entries))
		r.unread = int64(r.page.entries)
	}
	return err
}

// countRest checks that the pages to come have so many values. A header has no checksum,
// and a wrong count in one would give the chosen rows the values of their neighbours.
func (s *pageStream) countRest(values int64) error {
	for values > 0 && s.offset < s.end {
		page, err := s.checkedHeader()
		if err != nil {
			return err
		}
		if page.holdsRows() {
			values -= int64(page.values)
		}
		s.offset, s.ahead.ready = s.offset+int64(page.storedSize), false
	}
	if values != 0 {
		return damaged("the pages do not hold as many values as the footer says")
	}
	return nil
}

// isFull reports whether the levels plainly say that each entry of the page has a value.
func (r *leafReader) isFull() bool {
	defs := r.page.defs
	return r.def == 0 || defs.startRun() == nil && defs.repeats >= r.page.entries && defs.value == int32(r.def)
}

// thinLevels keeps the entries of the chosen rows, and notes which of the page's values are theirs.
func (r *leafReader) thinLevels() error {
	c, p, scratch := r.choice, &r.page, r.pages.scratch
	c.defs, c.reps, scratch.chosen = c.defs[:0], c.reps[:0], scratch.chosen[:0]
	var defs, reps [len(scratch.indices)]uint8
	var value int32
	for left := p.entries; left > 0; left -= len(defs) {
		n := min(left, len(defs))
		_, err := p.defs.levels(defs[:n], r.def, 0, scratch.indices[:])
		if err == nil && r.rep > 0 {
			_, err = p.reps.levels(reps[:n], r.rep, 0, scratch.indices[:])
		}
		switch {
		case err != nil:
			return err
		case c.passed == 0 && reps[0] != 0:
			return errMidRow
		case len(c.defs) > maxPageBytes/4:
			return errPageTooLarge
		}
		c.defs.reserve(n)
		c.reps.reserve(n)
		for i, def := range defs[:n] {
			if reps[i] == 0 {
				c.passed++
			}
			if c.rows.Has(c.passed - 1) {
				c.defs, c.reps = append(c.defs, def), append(c.reps, reps[i])
				if def == r.def {
					scratch.chosen = append(scratch.chosen, value)
				}
			}
			if def == r.def {
				value++
			}
		}
	}
	p.entries = len(c.defs)
	p.defs = runDecoder{src: c.defs, width: 8, packed: p.entries}
	p.reps = runDecoder{src: c.reps, width: 8, packed: p.entries}
	return nil
}

// thinValues keeps the values at some ascending places in the page.
func (r *leafReader) thinValues(at []int32) (err error) {
	c, p := r.choice, &r.page
	switch {
	case p.indexed || r.physical == format.Boolean:
		c.indices = c.indices[:0]
		err = p.runs.pick(viewAs[int32](c.indices.extend(4*len(at))), at)
		p.runs = runDecoder{src: c.indices, width: 32, packed: len(at)}
	case r.width == 0:
		p.plain, err = pickStrings(p.plain, at)
	default:
		p.plain, err = pickFixed(p.plain, at, r.storedWidth)
	}
	return err
}

// pick decodes only the values at some ascending places. It uses up a decoder that is new.
func (d *runDecoder) pick(dst, at []int32) error {
	mask := uint64(1)<<d.width - 1
	for i, start := 0, 0; i < len(at); {
		if err := d.startRun(); err != nil {
			return err
		}
		end := start + d.repeats + d.packed
		for ; i < len(at) && int(at[i]) < end; i++ {
			dst[i] = d.value
			if d.packed > 0 {
				bit := uint(int(at[i])-start) * d.width
				dst[i] = int32(binary.LittleEndian.Uint64(d.src[bit/8:bit/8+8]) >> (bit % 8) & mask)
			}
		}
		d.src = d.src[(d.packed*int(d.width)+7)/8:]
		d.repeats, d.packed, start = 0, 0, end
	}
	return nil
}

// pickFixed moves some plain values to the front, and returns those.
func pickFixed(plain []byte, at []int32, width int) ([]byte, error) {
	switch {
	case len(at) == 0:
	case int(at[len(at)-1]) >= len(plain)/width:
		return nil, errFewValues
	case width == 4:
		gatherEntries[uint32](plain, plain, at)
	case width == 8:
		gatherEntries[uint64](plain, plain, at)
	default:
		for i, place := range at {
			copy(plain[i*width:][:width], plain[int(place)*width:])
		}
	}
	return plain[:len(at)*width], nil
}

// pickStrings is pickFixed for values that follow their lengths.
func pickStrings(plain []byte, at []int32) ([]byte, error) {
	var kept, start, end int
	var next int32
	for _, place := range at {
		for ; next <= place; next++ {
			if end+4 > len(plain) {
				return nil, errFewValues
			}
			start, end = end, end+4+int(binary.LittleEndian.Uint32(plain[end:end+4]))
		}
		if end > len(plain) {
			return nil, errFewValues
		}
		kept += copy(plain[kept:], plain[start:end])
	}
	return plain[:kept], nil
}
