package output

import (
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/variant"
)

// speller appends the text of a row.
type speller func(dst []byte, row int) []byte

// spellerOf spells the values of a column as Type.Format does, without its
// allocations, and nested ones as JSON. Nulls are the caller's to write.
func spellerOf(t schema.Type, column arrow.Array) speller {
	switch c := column.(type) {
	case *array.Dictionary:
		spell, indices := spellerOf(t, c.Dictionary()), batch.Values[int32](c.Data())
		return func(dst []byte, row int) []byte { return spell(dst, int(indices[row])) }
	case *array.Boolean:
		return func(dst []byte, row int) []byte { return strconv.AppendBool(dst, c.Value(row)) }
	case *array.Int8:
		return spellIntegers(c.Int8Values())
	case *array.Int16:
		return spellIntegers(c.Int16Values())
	case *array.Int32:
		return spellIntegers(c.Int32Values())
	case *array.Int64:
		return spellIntegers(c.Int64Values())
	case *array.Float32:
		return func(dst []byte, row int) []byte { return appendFloat(dst, t, float64(c.Value(row)), 32) }
	case *array.Float64:
		return func(dst []byte, row int) []byte { return appendFloat(dst, t, c.Value(row), 64) }
	case *array.Decimal128:
		return func(dst []byte, row int) []byte { return appendDecimal(dst, t, c.Value(row)) }
	case *array.Date32:
		return func(dst []byte, row int) []byte { return appendMoment(dst, t, int64(c.Value(row))) }
	case *array.Timestamp:
		return func(dst []byte, row int) []byte { return appendMoment(dst, t, int64(c.Value(row))) }
	case *array.Time64:
		return func(dst []byte, row int) []byte { return appendClock(dst, time.UnixMicro(int64(c.Value(row))).UTC()) }
	case *array.String:
		return func(dst []byte, row int) []byte { return append(dst, c.Value(row)...) }
	case interface{ Value(int) []byte }:
		if t.Kind == schema.UUID {
			return func(dst []byte, row int) []byte { return appendUUID(dst, c.Value(row)) }
		}
		if t.Kind == schema.Variant {
			return func(dst []byte, row int) []byte { return variant.Open(c.Value(row)).AppendJSON(dst, appendJSONString) }
		}
		return func(dst []byte, row int) []byte { return hex.AppendEncode(dst, c.Value(row)) }
	default:
		return jsonOf(t, column)
	}
}

// nullsOf tells a column's nulls. Arrow's IsNull denies those of a void column.
func nullsOf(column arrow.Array) func(row int) bool {
	switch column.NullN() {
	case 0:
		return func(int) bool { return false }
	case column.Len():
		return func(int) bool { return true }
	default:
		return column.IsNull
	}
}

func spellIntegers[T int8 | int16 | int32 | int64](values []T) speller {
	return func(dst []byte, row int) []byte { return strconv.AppendInt(dst, int64(values[row]), 10) }
}

func appendFloat(dst []byte, t schema.Type, f float64, bits int) []byte {
	if size := math.Abs(f); size != 0 && !(size >= 1e-6 && size < 1e21) {
		return append(dst, t.Format(schema.FloatValue(f))...)
	}
	dst = strconv.AppendFloat(dst, f, 'f', -1, bits)
	if f == math.Trunc(f) {
		return append(dst, ".0"...)
	}
	return dst
}

func appendDecimal(dst []byte, t schema.Type, n decimal128.Num) []byte {
	size := n.Abs()
	if size.HighBits() != 0 {
		return append(dst, t.Format(schema.DecimalValue(n))...)
	}
	if n.Sign() < 0 {
		dst = append(dst, '-')
	}
	var room [20]byte
	digits := strconv.AppendUint(room[:0], size.LowBits(), 10)
	whole := len(digits) - t.Scale
	switch {
	case t.Scale == 0:
		return append(dst, digits...)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	}
	for dst = append(dst, "0."...); whole < 0; whole++ {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

func appendMoment(dst []byte, t schema.Type, ticks int64) []byte {
	moment := t.Time(schema.IntValue(ticks))
	year, month, day := moment.Date()
	if year < 0 || year > 9999 {
		return append(dst, t.Format(schema.IntValue(ticks))...)
	}
	dst = appendPair(appendPair(dst, year/100), year%100)
	dst = appendPair(append(appendPair(append(dst, '-'), int(month)), '-'), day)
	if t.Kind == schema.Date {
		return dst
	}
	dst = appendClock(append(dst, 'T'), moment)
	if t.IsInstant() {
		return append(dst, 'Z')
	}
	return dst
}

func appendClock(dst []byte, moment time.Time) []byte {
	hour, minute, second := moment.Clock()
	dst = appendPair(append(appendPair(append(appendPair(dst, hour), ':'), minute), ':'), second)
	nanos := moment.Nanosecond()
	if nanos > 0 {
		dst = append(dst, '.')
	}
	for ; nanos > 0; nanos = nanos % 1e8 * 10 {
		dst = append(dst, byte('0'+nanos/1e8))
	}
	return dst
}

func appendPair(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

func appendUUID(dst, id []byte) []byte {
	for _, length := range [...]int{4, 2, 2, 2} {
		dst, id = append(hex.AppendEncode(dst, id[:length]), '-'), id[length:]
	}
	return hex.AppendEncode(dst, id)
}

// endsInDigit tells a finite number's text from NaN and the infinities.
func endsInDigit(text []byte) bool { return text[len(text)-1]-'0' <= 9 }
