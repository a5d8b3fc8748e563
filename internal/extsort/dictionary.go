package extsort

import (
	"bytes"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/batch"
)

// dictionary unites the dictionaries in which one column arrives, so that rows
// from anywhere in the input can be mixed and stay encoded. It only grows. Once
// it is full, it takes no more dictionaries.
type dictionary struct {
	valueType arrow.DataType
	room      *atomic.Int64 // bytes, shared by all columns

	mu       sync.Mutex
	seed     maphash.Seed
	slots    []uint16 // an open-addressing table of codes plus one
	raw      []byte
	offsets  []int32
	full     bool
	snapshot arrow.ArrayData
}

const (
	maxEntries    = 1 << 15
	maxEntrySize  = 1 << 10
	entryOverhead = 16
)

// coding translates the indices of one incoming dictionary into codes.
type coding struct {
	from   arrow.ArrayData
	codes  []uint16 // padded to a power of two
	usable bool
	narrow bool // all codes fit a byte
}

// follow reports whether from's indices can be translated into codes of to.
func (c *coding) follow(from arrow.ArrayData, to *dictionary) bool {
	if from != c.from {
		c.forget()
		from.Retain()
		c.from = from
		c.usable = to.learn(from, c)
	}
	return c.usable
}

func (c *coding) forget() {
	if c.from != nil {
		c.from.Release()
		c.from = nil
	}
}

func (d *dictionary) learn(from arrow.ArrayData, c *coding) bool {
	entry := entriesOf(from)
	if entry == nil || from.Len() > maxEntries {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.slots == nil {
		d.seed, d.slots, d.offsets = maphash.MakeSeed(), make([]uint16, 16), []int32{0}
	}
	c.codes = batch.Resize(c.codes, 1<<bits.Len(uint(from.Len())))
	clear(c.codes)
	for i := 0; i < from.Len() && !d.full; i++ {
		c.codes[i] = d.code(entry(i))
	}
	c.narrow = d.len() <= math.MaxUint8+1
	return !d.full
}

func (d *dictionary) len() int { return len(d.offsets) - 1 }

func (d *dictionary) entry(code uint16) []byte { return d.raw[d.offsets[code]:d.offsets[code+1]] }

// slot returns the slot that holds value, or the empty one that it belongs in.
func (d *dictionary) slot(value []byte) *uint16 {
	for at := maphash.Bytes(d.seed, value); ; at++ {
		if slot := &d.slots[at&uint64(len(d.slots)-1)]; *slot == 0 || bytes.Equal(d.entry(*slot-1), value) {
			return slot
		}
	}
}

// code adds value if it is new, or else marks the dictionary as full.
func (d *dictionary) code(value []byte) uint16 {
	slot := d.slot(value)
	if *slot != 0 {
		return *slot - 1
	}
	if d.len() == maxEntries || len(value) > maxEntrySize || d.room.Add(-int64(2*len(value)+entryOverhead)) < 0 {
		d.full = true
		return 0
	}
	d.raw = append(d.raw, value...)
	d.offsets, d.snapshot = append(d.offsets, int32(len(d.raw))), nil
	if *slot = uint16(d.len()); 3*d.len() > len(d.slots) {
		d.slots = make([]uint16, 2*len(d.slots))
		for code := range uint16(d.len()) {
			*d.slot(d.entry(code)) = code + 1
		}
	}
	return uint16(d.len() - 1)
}

// entriesOf returns a function from an index to the bytes of its entry, or nil
// for a type that has nothing to gain from codes.
func entriesOf(data arrow.ArrayData) func(int) []byte {
	switch data.DataType().ID() {
	case arrow.NULL, arrow.BOOL:
		return nil
	case arrow.STRING, arrow.BINARY:
		offsets, text := batch.Offsets(data), batch.Bytes(data, 2)
		return func(i int) []byte { return text[offsets[i]:offsets[i+1]] }
	default:
		width, raw, first := batch.Width(data.DataType()), batch.Bytes(data, 1), data.Offset()
		return func(i int) []byte { return raw[(first+i)*width:][:width] }
	}
}

// values returns the entries so far. It is the same array until one is added.
func (d *dictionary) values() arrow.ArrayData {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.snapshot == nil {
		buffers := []*memory.Buffer{nil, memory.NewBufferBytes(slices.Clip(d.raw))}
		if _, fixed := d.valueType.(arrow.FixedWidthDataType); !fixed {
			buffers = slices.Insert(buffers, 1, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(slices.Clip(d.offsets))))
		}
		d.snapshot = batch.Assemble(d.valueType, d.len(), buffers)
	}
	return d.snapshot
}
