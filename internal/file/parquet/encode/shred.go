package encode

import (
	"bytes"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// selection picks n elements of an array's buffers: those at base+at[i], or if
// at is nil those from base on.
type selection struct {
	base, n int
	at      []int32
}

func (s selection) position(i int) int {
	if s.at == nil {
		return s.base + i
	}
	return s.base + int(s.at[i])
}

// within accounts for the offset of a sliced array.
func (s selection) within(data arrow.ArrayData) selection {
	s.base += data.Offset()
	return s
}

// live is the definition level of a slot that no null or empty list has ended yet.
const live = 0xFF

// slots is some rows on their way down to a leaf. Each slot becomes one pair of
// levels, and each live slot has a selected element.
type slots struct {
	rows      int
	firstRow  int64 // in the file
	batchRows int   // in the batch that these rows are part of
	count     int
	def       []byte // nil if every slot is live
	rep       []byte // nil outside lists
	selection
}

// write passes a top-level column to its leaves, a page's worth at a time.
func (n *node) write(s *scratch, data arrow.ArrayData, rows int, firstRow int64) error {
	for done := 0; done < rows; {
		step := rows - done
		for _, c := range n.leaves {
			step = min(step, c.room(rows))
		}
		for step > 1 && n.weight(data, done, step) > n.leaves[0].codec.pageBytes {
			step /= 2
		}
		s.used = 0
		run := slots{rows: step, firstRow: firstRow + int64(done), batchRows: rows, count: step}
		run.selection = selection{base: done, n: step}
		if err := n.shred(s, data, run); err != nil {
			return err
		}
		done += step
	}
	return nil
}

// weight returns about how many plain bytes some elements add to the page of
// the leaf that gets the most.
func (n *node) weight(data arrow.ArrayData, from, count int) int {
	from += data.Offset()
	switch {
	case count == 0:
		return 0
	case n.column != nil:
		return n.column.weight(data, from, count)
	case n.field.Type.Kind != schema.Struct:
		offsets := valuesOf[int32](data)
		from, count = int(offsets[from]), int(offsets[from+count]-offsets[from])
	}
	arrays, shift := n.childArrays(data)
	heaviest := count
	for _, child := range n.children {
		heaviest = max(heaviest, child.weight(arrays[child.position], from+shift, count))
	}
	return heaviest
}

// childArrays looks through the struct that Arrow puts around a map's entries.
func (n *node) childArrays(data arrow.ArrayData) (arrays []arrow.ArrayData, shift int) {
	if n.field.Type.Kind == schema.Map {
		entries := data.Children()[0]
		return entries.Children(), entries.Offset()
	}
	return data.Children(), 0
}

// valuesOf returns an array's values, offsets or indices, without regard to slicing.
func valuesOf[T any](data arrow.ArrayData) []T { return view[T](bufferOf(data, 1)) }

func bufferOf(data arrow.ArrayData, i int) []byte {
	if buffers := data.Buffers(); i < len(buffers) && buffers[i] != nil {
		return buffers[i].Bytes()
	}
	return nil
}

func (n *node) shred(s *scratch, data arrow.ArrayData, run slots) error {
	run.selection = run.within(data)
	if valid := validity(s, data, run.selection); valid != nil {
		present := run.withoutNulls(s, valid, max(n.maxDef, 1)-1)
		if n.field.Required && present.n < run.n {
			return fmt.Errorf("row %d of the data file: column %q is required but null; give it a value or make it optional",
				run.firstChangedRow(present), n.name())
		}
		n.nulls += int64(run.n - present.n)
		run = present
	}
	if n.column != nil {
		if err := n.column.add(s, data, run); err != nil {
			return fmt.Errorf("column %q: %w", n.name(), err)
		}
		return nil
	}
	if n.field.Type.Kind != schema.Struct {
		run = run.elements(s, valuesOf[int32](data), n.maxDef, n.maxRep+1)
	}
	arrays, shift := n.childArrays(data)
	run.base += shift
	used := s.used
	for _, child := range n.children {
		if err := child.shred(s, arrays[child.position], run); err != nil {
			return err
		}
		s.used = used
	}
	return nil
}

// validity returns a byte for each selected element, 1 if it is valid and 0 if
// it is null, or nil if it is plain that none is null.
func validity(s *scratch, data arrow.ArrayData, picked selection) []byte {
	if data.DataType().ID() == arrow.NULL {
		valid := take[byte](s, picked.n)
		clear(valid)
		return valid
	}
	bitmap := bufferOf(data, 0)
	if len(bitmap) == 0 || data.NullN() == 0 || picked.n == 0 {
		return nil
	}
	first := picked.position(0)
	if span := picked.position(picked.n-1) + 1 - first; bitutil.CountSetBits(bitmap, first, span) == span {
		return nil
	}
	valid := take[byte](s, picked.n)
	spreadBits(valid, bitmap, picked)
	return valid
}

// spreadBits gives each selected bit a byte of its own.
func spreadBits(dst, bitmap []byte, picked selection) {
	const ones, diagonal = 0x0101010101010101, 0x8040201008040201
	i := 0
	if picked.at == nil {
		for ; i+16 <= len(dst); i += 8 {
			at := uint(picked.base + i)
			eight := uint64(byte(le.Uint16(bitmap[at/8:]) >> (at % 8)))
			le.PutUint64(dst[i:], (eight*ones&diagonal+0x7F*ones)>>7&ones)
		}
	}
	for ; i < len(dst); i++ {
		at := uint(picked.position(i))
		dst[i] = bitmap[at/8] >> (at % 8) & 1
	}
}

// withoutNulls ends at the given level each live slot whose element is not valid.
// Its loops do not branch on validity, which is unpredictable.
func (run slots) withoutNulls(s *scratch, valid []byte, level byte) slots {
	def, at, kept := take[byte](s, run.count), take[int32](s, run.n), 0
	if run.at == nil {
		for i, v := range valid {
			at[kept] = int32(i)
			kept += int(v)
		}
	} else {
		for i, v := range valid {
			at[kept] = run.at[i]
			kept += int(v)
		}
	}
	if run.def == nil {
		for i, v := range valid {
			def[i] = level | -v
		}
	} else {
		next := 0
		for i, d := range run.def {
			if d == live {
				d = level | -valid[next]
				next++
			}
			def[i] = d
		}
	}
	run.def, run.at, run.n = def, at[:kept], kept
	return run
}

// firstChangedRow returns the row, counted from 1, of the first slot that is
// live in run and not in after.
func (run slots) firstChangedRow(after slots) int64 {
	slot := 0
	for after.def[slot] == live || run.def != nil && run.def[slot] != live {
		slot++
	}
	if run.rep == nil {
		return run.firstRow + int64(slot) + 1
	}
	return run.firstRow + int64(bytes.Count(run.rep[:slot+1], []byte{0}))
}

// elements replaces each live slot, which is a list, with a slot for each of
// its elements. An empty list ends at emptyLevel.
func (run slots) elements(s *scratch, offsets []int32, emptyLevel, repLevel byte) slots {
	inner := run
	inner.selection, inner.count = run.selectElements(s, offsets)
	inner.count += run.count - run.n
	inner.rep = take[byte](s, inner.count)
	memory.Set(inner.rep, repLevel)
	if inner.count > inner.n {
		inner.def = take[byte](s, inner.count)
		memory.Set(inner.def, live)
	} else {
		inner.def = nil
	}
	slot, list := 0, 0
	for i := range run.count {
		inner.rep[slot] = 0
		if run.rep != nil {
			inner.rep[slot] = run.rep[i]
		}
		length := 1
		if run.def != nil && run.def[i] != live {
			inner.def[slot] = run.def[i]
		} else {
			at := run.position(list)
			list++
			length = int(offsets[at+1] - offsets[at])
			if length == 0 {
				inner.def[slot], length = emptyLevel, 1
			}
		}
		slot += length
	}
	return inner
}

// selectElements returns the elements of the selected lists, and how many slots
// those lists take.
func (s selection) selectElements(space *scratch, offsets []int32) (elements selection, slotCount int) {
	if s.n == 0 {
		return selection{}, 0
	}
	for i := range s.n {
		at := s.position(i)
		length := int(offsets[at+1] - offsets[at])
		elements.n += length
		slotCount += max(length, 1)
	}
	first, end := offsets[s.position(0)], offsets[s.position(s.n-1)+1]
	if int(end-first) == elements.n {
		elements.base = int(first)
		return elements, slotCount
	}
	// A null list, or one under a null, hides some elements.
	elements.at = take[int32](space, elements.n)[:0]
	for i := range s.n {
		at := s.position(i)
		for element := offsets[at]; element < offsets[at+1]; element++ {
			elements.at = append(elements.at, element)
		}
	}
	return elements, slotCount
}
