package literal

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// maxExponent stands for any larger exponent. No type comes near it.
const maxExponent = 1 << 30

// Number is a number in decimal notation, taken apart. It refers to its text.
type Number struct {
	Negative    bool
	Whole       []byte // the digits before the point
	Fraction    []byte // the digits after it
	Exponent    int
	HasPoint    bool
	HasExponent bool
}

// ScanNumber takes apart text such as -12, .5 or 1.50e3.
func ScanNumber(text []byte) (n Number, ok bool) {
	n.Negative, text = cutSign(text)
	n.Whole, text = cutDigits(text)
	if len(text) > 0 && text[0] == '.' {
		n.HasPoint = true
		n.Fraction, text = cutDigits(text[1:])
	}
	if len(text) > 1 && text[0]|0x20 == 'e' {
		negative, rest := cutSign(text[1:])
		var digits []byte
		digits, text = cutDigits(rest)
		if len(digits) == 0 {
			return n, false
		}
		var exponent int64
		for _, c := range digits {
			exponent = min(exponent*10+int64(c-'0'), maxExponent)
		}
		if negative {
			exponent = -exponent
		}
		n.Exponent, n.HasExponent = int(exponent), true
	}
	return n, len(text) == 0 && len(n.Whole)+len(n.Fraction) > 0
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

// CountDigits returns how many digits text starts with.
func CountDigits(text []byte) int {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return i
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := CountDigits(text)
	return text[:n], text[n:]
}

// Significant returns the digits without the zeros at either end, in two runs,
// and the power of ten of the last of them. Zero has no digits.
func (n Number) Significant() (head, tail []byte, power int) {
	head, tail = withoutLeadingZeros(n.Whole), withoutTrailingZeros(n.Fraction)
	power = n.Exponent - len(tail)
	switch {
	case len(tail) == 0:
		trimmed := withoutTrailingZeros(head)
		return trimmed, nil, power + len(head) - len(trimmed)
	case len(head) == 0:
		return nil, withoutLeadingZeros(tail), power
	default:
		return head, tail, power
	}
}

func withoutLeadingZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	return digits
}

func withoutTrailingZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	return digits
}

// Int reads an integer. Spellings such as 12.0 and 1e3 are whole numbers too.
func Int(text []byte) (int64, error) {
	const safeDigits = 18
	if negative, digits := cutSign(text); len(digits) > 0 && len(digits) <= safeDigits {
		var n int64
		plain := true
		for _, c := range digits {
			plain = plain && c-'0' <= 9
			n = n*10 + int64(c-'0')
		}
		if plain && negative {
			return -n, nil
		} else if plain {
			return n, nil
		}
	}
	wide, err := Decimal(text, schema.MaxPrecision, 0)
	if n := int64(wide.LowBits()); err != nil || wide.HighBits() == n>>63 {
		return n, err
	}
	return 0, ErrRange
}

// Decimal reads the unscaled digits of a decimal(precision, scale).
func Decimal(text []byte, precision, scale int) (decimal128.Num, error) {
	n, ok := ScanNumber(text)
	if !ok {
		return decimal128.Num{}, ErrSyntax
	}
	head, tail, power := n.Significant()
	digits, zeros := len(head)+len(tail), power+scale
	switch {
	case digits == 0:
		return decimal128.Num{}, nil
	case digits+zeros > precision:
		return decimal128.Num{}, ErrRange
	case zeros < 0:
		return decimal128.Num{}, ErrInexact
	}
	var hi, lo uint64
	for _, c := range head {
		hi, lo = appendDigit(hi, lo, c-'0')
	}
	for _, c := range tail {
		hi, lo = appendDigit(hi, lo, c-'0')
	}
	for range zeros {
		hi, lo = appendDigit(hi, lo, 0)
	}
	if n.Negative {
		return decimal128.New(int64(hi), lo).Negate(), nil
	}
	return decimal128.New(int64(hi), lo), nil
}

func appendDigit(hi, lo uint64, digit byte) (uint64, uint64) {
	over, lo := bits.Mul64(lo, 10)
	lo, carry := bits.Add64(lo, uint64(digit), 0)
	return hi*10 + over + carry, lo
}

// Float reads the nearest float of 32 or 64 bits, or NaN, Inf or Infinity. A
// number that would become zero or infinite does not fit.
func Float(text []byte, size int) (float64, error) {
	n, ok := ScanNumber(text)
	if !ok {
		return nonFinite(text)
	}
	f, err := strconv.ParseFloat(unsafe.String(unsafe.SliceData(text), len(text)), size)
	if f == 0 {
		if head, tail, _ := n.Significant(); len(head)+len(tail) > 0 {
			return 0, ErrRange
		}
	}
	if err != nil {
		return 0, ErrRange
	}
	return f, nil
}

func nonFinite(text []byte) (float64, error) {
	negative, word := cutSign(text)
	switch {
	case bytes.EqualFold(word, []byte("nan")):
		return math.NaN(), nil
	case !bytes.EqualFold(word, []byte("inf")) && !bytes.EqualFold(word, []byte("infinity")):
		return 0, ErrSyntax
	case negative:
		return math.Inf(-1), nil
	default:
		return math.Inf(1), nil
	}
}
