package keyindex

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"slices"
	"unsafe"

	"github.com/lakeweir/lakeweir/internal/batch"
	"github.com/lakeweir/lakeweir/internal/budget"
)

// Sorter orders keys, each with a number, in bounded memory. Unlike the rows of
// an external sort they can be read many times, and take a few bytes each.
type Sorter struct {
	budget  *budget.Budget
	entries []entry
	// tails holds what the keys have beyond their heads.
	tails []byte

	runs    []*run
	spill   *budget.SpillFile
	spilled int64
}

// entry holds the head of its key, padded with zeros, so that most comparisons
// touch nothing else.
type entry struct {
	high, low    uint64
	value        uint64
	tail, length uint32
}

const (
	headSize     = 16
	maxSortBytes = 32 << 20
)

// NewSorter returns an empty sorter, which must be closed.
func NewSorter(b *budget.Budget) *Sorter { return &Sorter{budget: b} }

// AddAll copies keys, whose values count up from first. It cannot follow Each.
func (s *Sorter) AddAll(keys *batch.Keys, first uint64) error {
	for i := range keys.Len() {
		if err := s.Add(keys.At(i), first+uint64(i)); err != nil {
			return err
		}
	}
	return nil
}

// Add copies a key. It cannot follow Each.
func (s *Sorter) Add(key []byte, value uint64) error {
	var head [headSize]byte
	n := copy(head[:], key)
	s.entries = append(s.entries, entry{
		high: binary.BigEndian.Uint64(head[:]), low: binary.BigEndian.Uint64(head[8:]),
		value: value, tail: uint32(len(s.tails)), length: uint32(len(key)),
	})
	s.tails = append(s.tails, key[n:]...)
	if int64(len(s.entries)*int(unsafe.Sizeof(entry{}))+len(s.tails)) < min(s.budget.Limit()/32, maxSortBytes) {
		return nil
	}
	return s.spillRun()
}

func (s *Sorter) tailOf(e *entry) []byte { return s.tails[e.tail:][:max(e.length, headSize)-headSize] }

func (s *Sorter) compare(a, b entry) int {
	switch {
	case a.high != b.high:
		return cmp.Compare(a.high, b.high)
	case a.low != b.low:
		return cmp.Compare(a.low, b.low)
	}
	return cmp.Or(bytes.Compare(s.tailOf(&a), s.tailOf(&b)), cmp.Compare(a.length, b.length), cmp.Compare(a.value, b.value))
}

func (s *Sorter) writeRun(out io.Writer) (blocks, error) {
	slices.SortFunc(s.entries, s.compare)
	w := newRunWriter(out)
	var key []byte
	for i := range s.entries {
		e := &s.entries[i]
		key = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(key[:0], e.high), e.low)
		key = append(key, s.tailOf(e)...)
		w.add(key[:e.length], e.value)
	}
	s.entries, s.tails = s.entries[:0], s.tails[:0]
	return w.finish()
}

func (s *Sorter) spillRun() (err error) {
	if s.spill == nil {
		if s.spill, err = s.budget.Spill(); err != nil {
			return err
		}
	}
	written, err := s.writeRun(s.spill)
	s.runs = append(s.runs, &run{written, io.NewSectionReader(s.spill, s.spilled, written.size())})
	s.spilled += written.size()
	return err
}

// Each lends visit every key, in order, and equal keys in the order of their values.
func (s *Sorter) Each(visit func(key []byte, value uint64) error) error {
	if len(s.entries) > 0 {
		var last bytes.Buffer
		written, _ := s.writeRun(&last) // a buffer takes everything
		s.runs = append(s.runs, &run{written, bytes.NewReader(last.Bytes())})
	}
	s.entries, s.tails = nil, nil
	_, err := merge(s.runs, func(_ int, key []byte, value uint64) error { return visit(key, value) })
	return err
}

// Close frees the sorter.
func (s *Sorter) Close() {
	if s.spill != nil {
		_ = s.spill.Close() // nothing in it is needed
	}
	*s = Sorter{}
}
