package column

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// MaxPlainDigits is the most digits that a PlainNumber has.
const MaxPlainDigits = 18

// PlainNumber is a number without an exponent or zeros that pad it.
type PlainNumber struct {
	Digits   uint64
	Scale    int // how many of them follow the point
	Negative bool
}

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// floatPowers are the powers of ten that a double holds exactly.
var floatPowers = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

// AppendPlainNumber appends n if that is quickly done, and reports whether it did.
func (b *Builder) AppendPlainNumber(n PlainNumber) (ok bool) {
	if !b.plain {
		return false
	}
	b.reserve(1)
	switch b.Form {
	case Int64:
		slots[int64](b)[b.length], ok = n.signed(), n.Scale == 0
	case Int32:
		slots[int32](b)[b.length], ok = int32(n.signed()), n.Scale == 0 && n.Digits <= math.MaxInt32
	case Float64:
		slots[float64](b)[b.length], ok = n.float()
	case Decimal:
		slots[decimal128.Num](b)[b.length], ok = n.decimal(b.Field.Type.Precision, b.Field.Type.Scale)
	}
	if ok {
		b.length++
	}
	return ok
}

// AppendPlainBool appends value if b holds booleans, and reports whether it did.
func (b *Builder) AppendPlainBool(value bool) bool {
	if b.Form != Bool || !b.plain {
		return false
	}
	push(b, value)
	return true
}

func (n PlainNumber) signed() int64 {
	if n.Negative {
		return -int64(n.Digits)
	}
	return int64(n.Digits)
}

func (n PlainNumber) decimal(precision, scale int) (decimal128.Num, bool) {
	zeros, room := scale-n.Scale, min(precision, MaxPlainDigits)
	if zeros < 0 || zeros > room || n.Digits >= powersOfTen[room-zeros] {
		return decimal128.Num{}, false
	}
	return decimal128.FromI64(n.signed() * int64(powersOfTen[zeros])), true
}

// float returns the nearest double, if that holds all of n's digits.
func (n PlainNumber) float() (float64, bool) {
	if n.Scale >= len(floatPowers) {
		return 0, false
	}
	// With both operands exact, the division rounds correctly.
	f, ok := float64(int64(n.Digits))/floatPowers[n.Scale], true
	if n.Digits >= 1e15 {
		f, ok = refine(f, int64(n.Digits), floatPowers[n.Scale])
	}
	if n.Negative {
		f = -f
	}
	return f, ok
}

// refine corrects f, an estimate of digits/power, by its remainder. The new
// remainder then proves that f is the nearest double and prints as digits.
func refine(f float64, digits int64, power float64) (float64, bool) {
	remainder := func(f float64) float64 {
		product := float64(f * power)
		whole := int64(product)
		return float64(digits-whole) - (product - float64(whole)) - math.FMA(f, power, -product)
	}
	f += remainder(f) / power
	const margin = 0.499999
	gap := f - math.Float64frombits(math.Float64bits(f)-1)
	return f, math.Abs(remainder(f)) < margin*min(1, gap*power)
}

const (
	dateLength = len("2006-01-02")
	zeroes     = 0x3030303030303030
	highBits   = 0x8080808080808080
)

// nonDigits has a bit set if some byte of word, less '0' each, is above 9.
func nonDigits(word uint64) uint64 { return (word + 0x7676767676767676 | word) & highBits }

// eightDigits returns the number in eight bytes from 0 to 9, the first lowest.
func eightDigits(word uint64) uint64 {
	word = (word * (10<<8 + 1) >> 8) & 0x00FF00FF00FF00FF
	word = (word * (100<<16 + 1) >> 16) & 0x0000FFFF0000FFFF
	return word * (10000<<32 + 1) >> 32
}

// AppendDigits puts the digits of text from i on behind those of n, and returns where they end.
// Eight are taken at once, since a loop over each would mostly guess their end wrong.
func AppendDigits(n uint64, text []byte, i int) (_ uint64, end int) {
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i:]) ^ zeroes
		if stops := nonDigits(word); stops != 0 {
			count := bits.TrailingZeros64(stops) / 8 & 7
			return n*powersOfTen[count] + eightDigits(word<<8<<(56-8*count)), i + count
		}
		n = n*1e8 + eightDigits(word)
	}
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		n = n*10 + uint64(text[i]-'0')
	}
	return n, i
}

var (
	monthLengths = [16]uint8{0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}
	// sinceMarch is the days from the 1st of March to the start of each month.
	sinceMarch = [16]uint16{0, 306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275}
)

// plainDate reads the 2006-01-02 at the start of text.
func plainDate(text []byte) (int32, bool) {
	if len(text) < dateLength {
		return 0, false
	}
	const pattern, dashes = 0x2D30302D30303030, 0xFF0000FF00000000 // 0000-00-
	head := binary.LittleEndian.Uint64(text) ^ pattern
	tail := uint64(binary.LittleEndian.Uint16(text[8:])) ^ 0x3030
	pairs := head*10 + head>>8
	year, month := uint32(pairs&0xFF*100+pairs>>16&0xFF), uint32(pairs>>40&0xFF)
	day := uint32(tail&0xFF*10 + tail>>8)
	if nonDigits(head)|nonDigits(tail)|head&dashes != 0 || month > 12 {
		return 0, false
	}
	if day-1 >= uint32(monthLengths[month&15]) {
		days, ok := literal.Days(int(year), int(month), int(day))
		return int32(days), ok
	}
	const daysPerEra, epoch = 146_097, 719_468
	year += 400 - (month-3)>>31
	century := year / 100
	return int32(year*365+year/4-century+century/4+uint32(sinceMarch[month&15])+day) - 1 - daysPerEra - epoch, true
}

// orderedDate reads 31.01.2024 or 1/31/2024 in the given order, and 2024/01/31.
func orderedDate(text []byte, order guess.DateOrder) (int32, bool) {
	var values, digits [3]int
	var marks [2]byte
	part := 0
	for _, c := range text {
		switch {
		case c-'0' <= 9 && digits[part] < 4:
			values[part], digits[part] = values[part]*10+int(c-'0'), digits[part]+1
		case part < len(marks) && (c == '/' || c == '.' || c == '-'):
			marks[part] = c
			part++
		default:
			return 0, false
		}
	}
	year, month, day := 2, 1, 0
	switch {
	case digits[0] == 4:
		year, day = day, year
	case order == guess.MonthFirst && marks[0] != '.':
		month, day = day, month
	case order != guess.DayFirst:
		return 0, false
	}
	days, ok := literal.Days(values[year], values[month], values[day])
	return int32(days), ok && marks[0] == marks[1] && digits[year] == 4 && digits[month] <= 2 && digits[day] <= 2
}

// plainTimestamp reads 2006-01-02T15:04:05.999999, followed by Z or +07:00 if zoned.
func plainTimestamp(text []byte, zoned bool) (int64, bool) {
	const length = len("2006-01-02T15:04:05")
	days, ok := plainDate(text)
	if !ok || len(text) < length || text[dateLength] != 'T' && text[dateLength] != ' ' {
		return 0, false
	}
	const pattern, colons = 0x30303A30303A3030, 0x0000FF0000FF0000 // 00:00:00
	clock := binary.LittleEndian.Uint64(text[dateLength+1:]) ^ pattern
	pairs := clock*10 + clock>>8
	hour, minute, second := int64(pairs&0xFF), int64(pairs>>24&0xFF), int64(pairs>>48&0xFF)
	if nonDigits(clock)|clock&colons != 0 || hour > 23 || minute > 59 || second > 59 {
		return 0, false
	}
	micros := (((int64(days)*24+hour)*60+minute)*60 + second) * 1e6
	rest := text[length:]
	if len(rest) > 1 && rest[0] == '.' && rest[1]-'0' <= 9 {
		rest = rest[1:]
		for unit := 5; unit >= 0 && len(rest) > 0 && rest[0]-'0' <= 9; unit-- {
			micros, rest = micros+int64(rest[0]-'0')*int64(powersOfTen[unit]), rest[1:]
		}
	}
	if !zoned {
		return micros, len(rest) == 0
	}
	switch string(rest) {
	case "Z", "+00", "+00:00":
		return micros, true
	default:
		moment, err := literal.ParseMoment(text)
		micros, rangeErr := moment.As(schema.Of(schema.TimestampTZ))
		return micros, err == nil && rangeErr == nil && moment.HasZone
	}
}
