package encode

import (
	"bytes"
	"hash/maphash"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
)

// shortValue is the most bytes that are hashed and compared as three words.
const shortValue = 24

// keepBytes has shortValue ones and then as many zeros, so that some part of it
// keeps any number of leading bytes.
var keepBytes = [2 * shortValue / 8]uint64{math.MaxUint64, math.MaxUint64, math.MaxUint64}

var hashSeed = maphash.MakeSeed()

func hashShort(a, b, c uint64) uint64 {
	const oddB, oddC = 0xC2B2AE3D27D4EB4F, 0xFF51AFD7ED558CCD
	hi, lo := bits.Mul64(a+bits.RotateLeft64(b*oddB, 29)+bits.RotateLeft64(c*oddC, 43), goldenRatio)
	return hi ^ lo>>32
}

func hashBytes(value []byte) uint64 {
	if len(value) > shortValue {
		return maphash.Bytes(hashSeed, value)
	}
	var padded [shortValue]byte
	copy(padded[:], value)
	return hashShort(le.Uint64(padded[:]), le.Uint64(padded[8:]), le.Uint64(padded[16:]))
}

// entry returns the plain encoding of an entry, with its length if that varies.
func (d *dictionary) entry(number uint32) []byte {
	if d.width > 0 {
		return d.plain[int(number)*d.width:][:d.width]
	}
	starts := view[uint32](d.starts)
	return d.plain[starts[number]:starts[number+1]]
}

func (d *dictionary) content(number uint32) []byte {
	if d.width > 0 {
		return d.entry(number)
	}
	return d.entry(number)[lengthBytes:]
}

// longest returns the bytes of the longest entry.
func (d *dictionary) longest() int {
	most, starts := uint32(d.width), view[uint32](d.starts)
	for i := 1; i < len(starts) && d.width == 0; i++ {
		most = max(most, starts[i]-starts[i-1])
	}
	return int(most)
}

func (d *dictionary) prepareForBytes(coming int) {
	if d.table == nil {
		d.starts.zeroed(4)
		d.growHashTable(coming)
	}
}

// indexByteArrays is index for strings and binaries, read where they lie.
func (d *dictionary) indexByteArrays(s *scratch, numbers []uint32, data arrow.ArrayData, picked selection) {
	d.prepareForBytes(len(numbers))
	offsets, content := valuesOf[int32](data)[picked.base:], bufferOf(data, 2)
	starts, ends := offsets, offsets[1:]
	if picked.at != nil {
		starts, ends, picked.base = take[int32](s, picked.n), take[int32](s, picked.n), 0
		gather(starts, offsets, picked)
		gather(ends, offsets[1:], picked)
	}
	for i := 0; i < len(numbers); i++ {
		i = d.lookUpShort(numbers, starts, ends, content, i)
		if i < len(numbers) {
			numbers[i] = d.numberOf(content[starts[i]:ends[i]])
		}
	}
}

// lookUpShort goes on from the i-th value for as long as values are short and in
// the slot that they hash to. It does not branch on their lengths.
func (d *dictionary) lookUpShort(numbers []uint32, starts, ends []int32, content []byte, i int) int {
	table := view[uint32](d.table)
	entryStarts, entries := view[uint32](d.starts), d.plain[:cap(d.plain)]
	masks := bytesOf(keepBytes[:])
	starts, ends = starts[:len(numbers)], ends[:len(numbers)]
	for ; uint(i) < uint(len(numbers)); i++ {
		start, length := uint(uint32(starts[i])), uint(uint32(ends[i]-starts[i]))
		if length > shortValue || start+shortValue > uint(len(content)) {
			break
		}
		value, keep := unchecked[[3]uint64](content, start), unchecked[[3]uint64](masks, shortValue-length)
		a, b, c := value[0]&keep[0], value[1]&keep[1], value[2]&keep[2]
		found := table[hashShort(a, b, c)&uint64(len(table)-1)]
		if found == 0 {
			break
		}
		entryStart := uint(entryStarts[found-1])
		entry := unchecked[[3]uint64](entries, entryStart+lengthBytes)
		if uint64(*unchecked[uint32](entries, entryStart)^uint32(length))|(entry[0]&keep[0]^a)|(entry[1]&keep[1]^b)|(entry[2]&keep[2]^c) != 0 {
			break
		}
		numbers[i] = found - 1
	}
	return i
}

// numberOf adds value if it is new.
func (d *dictionary) numberOf(value []byte) uint32 {
	table := view[uint32](d.table)
	mask := uint64(len(table) - 1)
	slot := hashBytes(value) & mask
	for ; table[slot] != 0; slot = (slot + 1) & mask {
		if bytes.Equal(d.content(table[slot]-1), value) {
			return table[slot] - 1
		}
	}
	if d.width == 0 {
		le.PutUint32(d.plain.extend(lengthBytes), uint32(len(value)))
		le.PutUint32(d.starts.extend(4), uint32(len(d.plain)+len(value)))
	}
	d.plain.add(value)
	d.count++
	table[slot] = uint32(d.count)
	if d.crowded() {
		table, mask = d.growHashTable(0)
		for i := range d.count {
			place(table, hashBytes(d.content(uint32(i))), mask, i)
		}
	}
	return uint32(d.count - 1)
}
