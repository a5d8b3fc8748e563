package batch

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// KeyColumn is one level of a key. Values is of a primitive type.
type KeyColumn struct {
	Values     arrow.Array
	Descending bool
	NullsLast  bool
}

// Equality returns a test of whether two rows would have the same key. For most types it
// makes none. The column has no dictionary.
func (c KeyColumn) Equality() func(a, b int) bool {
	data, id := c.Values.Data(), c.Values.DataType().ID()
	var at func(row int) []byte
	switch {
	case c.Values.NullN() == 0 && isText(data):
		offsets, text := Offsets(data), Bytes(data, 2)
		at = func(row int) []byte { return text[offsets[row]:offsets[row+1]] }
	case c.Values.NullN() == 0 && id != arrow.BOOL && id != arrow.NULL && !arrow.IsFloating(id):
		width := Width(data.DataType())
		values := Bytes(data, 1)[data.Offset()*width:]
		at = func(row int) []byte { return values[row*width:][:width] }
	default:
		keys := new(Keys)
		keys.Append(c)
		at = keys.At
	}
	return func(a, b int) bool { return bytes.Equal(at(a), at(b)) }
}

// Keys holds a byte string for each row, such that the strings compare as the
// rows do. Null equals only null, every NaN is equal and above all numbers, and
// no key is a prefix of another. Keys made of the same types can be compared,
// whatever batch they came from. The zero value is empty and ready for use.
type Keys struct {
	// FoldZero makes -0 equal to +0, instead of less.
	FoldZero bool

	data    []byte
	offsets []int32
	cursors []int32 // where each row's next column goes
}

// Each column starts with one of these.
const (
	nullFirst = 0
	present   = 1
	nullLast  = 2
)

// A zero byte within a string is followed by escapedZero. Two zeros end it.
const escapedZero = 0xFF

// Len returns the number of keys.
func (k *Keys) Len() int { return max(len(k.offsets)-1, 0) }

// Size returns the bytes of all keys.
func (k *Keys) Size() int { return len(k.data) }

// At returns row i's key, which is valid until the next Reset.
func (k *Keys) At(i int) []byte { return k.data[k.offsets[i]:k.offsets[i+1]] }

// All returns the bytes of all keys, and where each starts and the last ends.
func (k *Keys) All() (data []byte, offsets []int32) { return k.data, k.offsets }

// Reset empties k and keeps its memory.
func (k *Keys) Reset() { k.data, k.offsets = k.data[:0], k.offsets[:0] }

// Add adds a key that is already encoded.
func (k *Keys) Add(key []byte) {
	if len(k.offsets) == 0 {
		k.offsets = append(k.offsets, 0)
	}
	k.data = append(k.data, key...)
	checkOffset(len(k.data))
	k.offsets = append(k.offsets, int32(len(k.data)))
}

// AppendColumns is Append for the columns of rows at positions, ascending.
func (k *Keys) AppendColumns(rows arrow.RecordBatch, positions ...int) {
	columns := make([]KeyColumn, len(positions))
	for i, position := range positions {
		columns[i].Values = Decoded(rows.Column(position))
	}
	k.Append(columns...)
}

// Append adds a key for each row of one or more columns of equal length.
func (k *Keys) Append(columns ...KeyColumn) {
	plain := make([]arrow.ArrayData, len(columns))
	for i, column := range columns {
		plain[i] = Expand(column.Values.Data())
		defer plain[i].Release()
	}
	k.layOut(plain)
	var starts []int32
	for i, column := range columns {
		if column.Descending {
			starts = append(starts[:0], k.cursors...)
		}
		marker := byte(nullFirst)
		if column.NullsLast {
			marker = nullLast
		}
		if isText(plain[i]) {
			k.putStrings(plain[i], marker)
		} else {
			k.putFixed(plain[i], marker)
		}
		if column.Descending {
			k.invert(starts)
		}
	}
}

func isText(data arrow.ArrayData) bool {
	return data.DataType().ID() == arrow.STRING || data.DataType().ID() == arrow.BINARY
}

func keyWidth(t arrow.DataType) int {
	if t.ID() == arrow.NULL {
		return 0
	}
	return max(Width(t), 1)
}

// layOut makes room for the keys, and points the cursors at their starts.
func (k *Keys) layOut(columns []arrow.ArrayData) {
	n := columns[0].Len()
	k.cursors = slices.Grow(k.cursors[:0], n)[:n]
	clear(k.cursors)
	fixed := len(columns)
	for _, data := range columns {
		if isText(data) {
			addTextLengths(k.cursors, data)
		} else {
			fixed += keyWidth(data.DataType())
		}
	}
	if len(k.offsets) == 0 {
		k.offsets = append(k.offsets, 0)
	}
	first, end := len(k.offsets), len(k.data)
	k.offsets = slices.Grow(k.offsets, n)[:first+n]
	for i, length := range k.cursors {
		k.cursors[i] = int32(end)
		end += fixed + int(length)
		k.offsets[first+i] = int32(end)
	}
	checkOffset(end)
	k.data = slices.Grow(k.data, end-len(k.data))[:end]
}

func hasZeroByte(data arrow.ArrayData) bool {
	offsets := Offsets(data)
	return bytes.IndexByte(Bytes(data, 2)[offsets[0]:offsets[data.Len()]], 0) >= 0
}

func addTextLengths(lengths []int32, data arrow.ArrayData) {
	offsets, text, valid, escapes := Offsets(data), Bytes(data, 2), Validity(data), hasZeroByte(data)
	for i := range lengths {
		if valid != nil && bitutil.BitIsNotSet(valid, data.Offset()+i) {
			continue
		}
		lengths[i] += offsets[i+1] - offsets[i] + 2
		if escapes {
			lengths[i] += int32(bytes.Count(text[offsets[i]:offsets[i+1]], []byte{0}))
		}
	}
}

func (k *Keys) putStrings(data arrow.ArrayData, nullMarker byte) {
	offsets, text, valid, escapes := Offsets(data), Bytes(data, 2), Validity(data), hasZeroByte(data)
	for i, at := range k.cursors {
		key := k.data[:at]
		value := text[offsets[i]:offsets[i+1]]
		switch {
		case valid != nil && bitutil.BitIsNotSet(valid, data.Offset()+i):
			key = append(key, nullMarker)
		case escapes:
			key = append(key, present)
			for _, b := range value {
				key = append(key, b)
				if b == 0 {
					key = append(key, escapedZero)
				}
			}
			key = append(key, 0, 0)
		default:
			key = append(append(append(key, present), value...), 0, 0)
		}
		k.cursors[i] = int32(len(key))
	}
}

func (k *Keys) putFixed(data arrow.ArrayData, nullMarker byte) {
	width := int32(keyWidth(data.DataType()))
	k.putValues(data)
	valid := Validity(data)
	for i, at := range k.cursors {
		k.data[at] = present
		if valid != nil && bitutil.BitIsNotSet(valid, data.Offset()+i) {
			k.data[at] = nullMarker
			clear(k.data[at+1 : at+1+width])
		}
		k.cursors[i] = at + 1 + width
	}
}

// putValues writes each value after its marker, most significant byte first
// and with negative numbers below the others.
func (k *Keys) putValues(data arrow.ArrayData) {
	out, at := k.data, k.cursors
	id, width := data.DataType().ID(), keyWidth(data.DataType())
	switch {
	case id == arrow.NULL:
	case id == arrow.BOOL:
		values := Bytes(data, 1)
		for i := range at {
			bit := data.Offset() + i
			out[at[i]+1] = values[bit>>3] >> (bit & 7) & 1
		}
	case id == arrow.FIXED_SIZE_BINARY:
		for i := range at {
			copy(out[at[i]+1:][:width], Bytes(data, 1)[(data.Offset()+i)*width:])
		}
	case id == arrow.FLOAT32:
		for i, v := range Values[float32](data) {
			binary.BigEndian.PutUint32(out[at[i]+1:], orderFloat(math.Float32bits(v), float64(v), k.FoldZero))
		}
	case id == arrow.FLOAT64:
		for i, v := range Values[float64](data) {
			binary.BigEndian.PutUint64(out[at[i]+1:], orderFloat(math.Float64bits(v), v, k.FoldZero))
		}
	default:
		putIntegers(out, at, data, width)
	}
}

func putIntegers(out []byte, at []int32, data arrow.ArrayData, width int) {
	switch width {
	case 1:
		for i, v := range Values[uint8](data) {
			out[at[i]+1] = v ^ 1<<7
		}
	case 2:
		for i, v := range Values[uint16](data) {
			binary.BigEndian.PutUint16(out[at[i]+1:], v^1<<15)
		}
	case 4:
		for i, v := range Values[uint32](data) {
			binary.BigEndian.PutUint32(out[at[i]+1:], v^1<<31)
		}
	case 8:
		for i, v := range Values[uint64](data) {
			binary.BigEndian.PutUint64(out[at[i]+1:], v^1<<63)
		}
	default:
		for i, v := range Values[[2]uint64](data) {
			binary.BigEndian.PutUint64(out[at[i]+1:], v[1]^1<<63)
			binary.BigEndian.PutUint64(out[at[i]+9:], v[0])
		}
	}
}

// orderFloat maps the bits of value to an unsigned number that sorts as it does.
func orderFloat[T uint32 | uint64](raw T, value float64, foldZero bool) T {
	sign := ^(^T(0) >> 1)
	switch {
	case math.IsNaN(value):
		return ^T(0)
	case foldZero && value == 0:
		return sign
	case raw&sign != 0:
		return ^raw
	default:
		return raw | sign
	}
}

// invert reverses the order of the column that was just written at starts.
func (k *Keys) invert(starts []int32) {
	for i, start := range starts {
		value := k.data[start+1 : k.cursors[i]]
		for j := range value {
			value[j] ^= 0xFF
		}
	}
}

// Touch brings the keys of some rows into the cache, faster than using them one
// by one would. Its result means nothing.
//
//go:noinline
func (k *Keys) Touch(rows []int32) (sum byte) {
	for _, row := range rows {
		sum += k.data[k.offsets[row]] + k.data[k.offsets[row+1]-1]
	}
	return sum
}

// Word returns the 8 bytes of row i's key from depth on as a number, padded
// with zeros, and whether the key goes on after them.
func (k *Keys) Word(i int32, depth int) (word uint64, more bool) {
	start := int(k.offsets[i]) + depth
	left := int(k.offsets[i+1]) - start
	if left > 0 && start+8 <= len(k.data) {
		word = binary.BigEndian.Uint64(k.data[start:])
		return word &^ (math.MaxUint64 >> (8 * uint(left))), left > 8
	}
	for j := range left {
		word |= uint64(k.data[start+j]) << (56 - 8*j)
	}
	return word, false
}
