package column

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeweir/lakeweir/internal/schema"
)

// Padding is how many bytes must be readable after the end of Cells.Data.
const Padding = 64

// Cells is one column of some rows of delimited text.
type Cells struct {
	Data []byte
	// Cell i lies between the bytes at Bounds[i*Stride] and Bounds[i*Stride+1].
	Bounds []int32
	Stride int
	Count  int
	// Quote is the byte that quotes a cell, or -1.
	Quote int
	// PlainQuotes promises that a quoted cell has quotes at its two ends only.
	PlainQuotes bool
}

// cursor walks cells without checking bounds.
type cursor struct {
	data, bounds unsafe.Pointer
	step         int
}

func (c *Cells) cursor(from int) cursor {
	_ = c.Bounds[(c.Count-1)*c.Stride+1]
	_ = c.Data[:len(c.Data)+Padding]
	return cursor{unsafe.Pointer(unsafe.SliceData(c.Data)), unsafe.Pointer(&c.Bounds[from*c.Stride]), c.Stride * 4}
}

func (c cursor) at(i int) (text unsafe.Pointer, length int) {
	pair := (*[2]int32)(unsafe.Add(c.bounds, i*c.step))
	return unsafe.Add(c.data, pair[0]+1), int(pair[1] - pair[0] - 1)
}

func (c cursor) from(i int) cursor {
	c.bounds = unsafe.Add(c.bounds, i*c.step)
	return c
}

func load(p unsafe.Pointer) uint64 { return binary.LittleEndian.Uint64((*[8]byte)(p)[:]) }

// AppendPlain appends the cells from the one at from for as long as they are
// empty, which is null, or plainly spelled. It returns the index of the first that
// it left.
func (b *Builder) AppendPlain(cells *Cells, from int) int {
	if !b.plain {
		return from
	}
	b.reserve(cells.Count - from)
	// A vector kernel takes what it can, and a loop the cells that stop it. The loop
	// goes on for longer each time that the kernel has been of no use.
	for stretch := 4; from < cells.Count; {
		done, empties := b.appendVectors(cells.cursor(from), cells.Count-from)
		if empties {
			b.markEmpties(cells.cursor(from), done)
		}
		b.length, from = b.length+done, from+done
		if done == 0 {
			stretch *= 32
		}
		count := min(stretch, cells.Count-from)
		if count == 0 {
			break
		}
		done = b.appendLoop(cells, from, count)
		if b.length, from = b.length+done, from+done; done < count {
			break
		}
	}
	return from
}

// markEmpties marks the values from the next one on as null where cells are empty.
func (b *Builder) markEmpties(c cursor, count int) {
	for i := range count {
		_, length := c.at(i)
		at := b.length + i
		b.validity[at>>3] &^= byte(uint(length-1)>>(bits.UintSize-1)) << (at & 7)
	}
}

// appendLoop stores the values of up to count cells, and returns how many.
func (b *Builder) appendLoop(cells *Cells, from, count int) int {
	switch c := cells.cursor(from); b.Form {
	case Int64:
		return appendIntegers(b, c, slots[int64](b)[b.length:][:count], math.MaxInt64)
	case Int32:
		return appendIntegers(b, c, slots[int32](b)[b.length:][:count], math.MaxInt32)
	case Float64:
		return b.appendFloats(c, slots[float64](b)[b.length:][:count])
	case Decimal:
		return b.appendDecimals(c, slots[decimal128.Num](b)[b.length:][:count])
	case Date:
		return b.appendDates(c, slots[int32](b)[b.length:][:count])
	case Timestamp:
		return b.appendTimestamps(c, slots[int64](b)[b.length:][:count])
	case Bool:
		return b.appendBools(c, slots[bool](b)[b.length:][:count])
	case String:
		return b.appendStrings(c, slots[int32](b)[b.length+1:][:count], cells.Quote, cells.PlainQuotes)
	default:
		return 0
	}
}

// shortDigits reads 1 to 8 digits from a word of text.
func shortDigits(word uint64, length int) (n, bad uint64) {
	word = (word ^ zeroes) << (uint(64-8*length) & 63)
	return eightDigits(word), nonDigits(word)
}

// longDigits reads 1 to MaxPlainDigits digits.
func longDigits(p unsafe.Pointer, length int) (n, bad uint64) {
	head := (length-1)&7 + 1
	n, bad = shortDigits(load(p), head)
	for ; head < length; head += 8 {
		word := load(unsafe.Add(p, head)) ^ zeroes
		n, bad = n*1e8+eightDigits(word), bad|nonDigits(word)
	}
	return n, bad
}

// startsWith returns 1 or 0. The compiler would make a branch of a comparison.
func startsWith(p unsafe.Pointer, c int) int {
	return int((uint64(uint16(int(*(*byte)(p))^c)) - 1) >> 63)
}

// cutMinus steps over a minus sign. The sign is 0 or 1.
func cutMinus(p unsafe.Pointer, length int) (_ unsafe.Pointer, _, sign int) {
	sign = startsWith(p, '-')
	return unsafe.Add(p, sign), length - sign, sign
}

func appendIntegers[T int32 | int64](b *Builder, c cursor, out []T, limit uint64) int {
	for i := range out {
		p, length := c.at(i)
		if length == 0 {
			out[i] = 0
			b.markNull(b.length + i)
			continue
		}
		p, length, sign := cutMinus(p, length)
		var n, bad uint64
		switch {
		case uint(length-1) < 8:
			n, bad = shortDigits(load(p), length)
		case uint(length-1) < MaxPlainDigits:
			n, bad = longDigits(p, length)
		default:
			return i
		}
		if bad != 0 || n > limit || n < leastOfLength[length] {
			return i
		}
		out[i] = (T(n) ^ -T(sign)) + T(sign)
	}
	return len(out)
}

// leastOfLength is the least number of each length that no zero pads.
var leastOfLength = [...]uint64{0, 0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17}

// decimalMark returns the mark that plain numbers have, which may be one that no
// text has.
func (b *Builder) decimalMark() byte {
	switch n := b.notation; {
	case n.Decimal != 0:
		return n.Decimal
	case n.PointLikely:
		return '.'
	default:
		return 0xFF
	}
}

// shortNumber reads digits, perhaps with a mark among them, from 1 to 8 bytes.
func shortNumber(word uint64, length int, mark byte) (digits uint64, scale int, ok bool) {
	padded := word&0xF0FF == 0x3030 && length > 1
	word = (word ^ zeroes) << (uint(64-8*length) & 63)
	if stop := nonDigits(word); stop != 0 {
		at := uint(bits.TrailingZeros64(stop)) & 56
		if byte(word>>at) != mark^'0' || at == 56 {
			return 0, 0, false
		}
		before := uint64(1)<<at - 1
		word, scale = word&before<<8|word&^(before<<8|0xFF), int(7-at/8)
	}
	return eightDigits(word), scale, nonDigits(word) == 0 && !padded
}

// longNumber is shortNumber for any length.
func longNumber(p unsafe.Pointer, length int, mark byte) (digits uint64, scale int, ok bool) {
	const longest = MaxPlainDigits + len("0.000")
	if length < 1 || length > longest {
		return 0, 0, false
	}
	whole := 0
	for run := 8; run == 8 && whole < length; whole += run {
		run = bits.TrailingZeros64(nonDigits(load(unsafe.Add(p, whole))^zeroes)) / 8
	}
	if whole = min(whole, length); whole == 0 || whole > MaxPlainDigits {
		return 0, 0, false
	}
	digits, _ = longDigits(p, whole)
	if whole == length || digits < leastOfLength[whole] {
		return digits, 0, digits >= leastOfLength[whole]
	}
	scale = length - whole - 1
	if *(*byte)(unsafe.Add(p, whole)) != mark || scale == 0 {
		return 0, 0, false
	}
	p, length = unsafe.Add(p, whole+1), scale
	for digits == 0 && length > MaxPlainDigits && *(*byte)(p) == '0' {
		p, length = unsafe.Add(p, 1), length-1
	}
	if length > MaxPlainDigits || digits >= powersOfTen[MaxPlainDigits-length] {
		return 0, 0, false
	}
	fraction, bad := longDigits(p, length)
	return digits*powersOfTen[length] + fraction, scale, bad == 0
}

func (b *Builder) appendFloats(c cursor, out []float64) int {
	mark := b.decimalMark()
	for i := range out {
		p, length := c.at(i)
		if length == 0 {
			out[i] = 0
			b.markNull(b.length + i)
			continue
		}
		p, length, sign := cutMinus(p, length)
		var f float64
		if uint(length-1) < 8 {
			digits, scale, ok := shortNumber(load(p), length, mark)
			if !ok {
				return i
			}
			f = float64(int64(digits)) / floatPowers[scale&7]
		} else {
			digits, scale, ok := longNumber(p, length, mark)
			if ok {
				f, ok = PlainNumber{Digits: digits, Scale: scale}.float()
			}
			if !ok {
				return i
			}
		}
		out[i] = math.Float64frombits(math.Float64bits(f) | uint64(sign)<<63)
	}
	return len(out)
}

func (b *Builder) appendDecimals(c cursor, out []decimal128.Num) int {
	mark, precision, scale := b.decimalMark(), b.Field.Type.Precision, b.Field.Type.Scale
	for i := range out {
		p, length := c.at(i)
		if length == 0 {
			out[i] = decimal128.Num{}
			b.markNull(b.length + i)
			continue
		}
		p, length, sign := cutMinus(p, length)
		n := PlainNumber{Negative: sign != 0}
		var ok bool
		if uint(length-1) < 8 {
			n.Digits, n.Scale, ok = shortNumber(load(p), length, mark)
		} else {
			n.Digits, n.Scale, ok = longNumber(p, length, mark)
		}
		if ok {
			out[i], ok = n.decimal(precision, scale)
		}
		if !ok {
			return i
		}
	}
	return len(out)
}

func (b *Builder) appendDates(c cursor, out []int32) int {
	for i := range out {
		p, length := c.at(i)
		days, ok := plainDate((*[dateLength]byte)(p)[:])
		if length == 0 {
			days = 0
			b.markNull(b.length + i)
		} else if !ok || length != dateLength {
			return i
		}
		out[i] = days
	}
	return len(out)
}

func (b *Builder) appendTimestamps(c cursor, out []int64) int {
	zoned := b.Field.Type.Kind == schema.TimestampTZ
	for i := range out {
		p, length := c.at(i)
		micros, ok := plainTimestamp(unsafe.Slice((*byte)(p), length), zoned)
		if length == 0 {
			b.markNull(b.length + i)
		} else if !ok {
			return i
		}
		out[i] = micros
	}
	return len(out)
}

func (b *Builder) appendBools(c cursor, out []bool) int {
	const lower, spelledTrue, spelledFalse = 0x2020202020, 0x65757274, 0x65736C6166
	for i := range out {
		p, length := c.at(i)
		word := load(p) | lower
		out[i] = length == len("true")
		switch {
		case length == 0:
			b.markNull(b.length + i)
		case length == len("true") && uint32(word) == spelledTrue:
		case length == len("false") && word&(1<<40-1) == spelledFalse:
		default:
			return i
		}
	}
	return len(out)
}
