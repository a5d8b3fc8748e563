package extsort

import (
	"math"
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
	codes    map[string]uint16
	raw      []byte
	offsets  []int32
	full     bool
	snapshot arrow.ArrayData
}

const (
	maxEntries    = 1 << 15
	maxEntrySize  = 1 << 10
	entryOverhead = 48
)

// coding translates the indices of one incoming dictionary into codes.
type coding struct {
	from   arrow.ArrayData
	codes  []uint16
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
	if d.codes == nil {
		d.codes, d.offsets = map[string]uint16{}, []int32{0}
	}
	c.codes = c.codes[:0]
	for i := 0; i < from.Len() && !d.full; i++ {
		code, known := d.codes[string(entry(i))]
		if !known {
			code = d.add(entry(i))
		}
		c.codes = append(c.codes, code)
	}
	c.narrow = len(d.codes) <= math.MaxUint8+1
	return !d.full
}

func (d *dictionary) add(value []byte) uint16 {
	code := len(d.codes)
	if code == maxEntries || len(value) > maxEntrySize || d.room.Add(-int64(3*len(value)+entryOverhead)) < 0 {
		d.full, d.codes = true, map[string]uint16{}
		return 0
	}
	d.codes[string(value)] = uint16(code)
	d.raw = append(d.raw, value...)
	d.offsets, d.snapshot = append(d.offsets, int32(len(d.raw))), nil
	return uint16(code)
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
		d.snapshot = batch.Assemble(d.valueType, len(d.offsets)-1, buffers)
	}
	return d.snapshot
}
