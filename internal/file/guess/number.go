package guess

import (
	"bytes"
	"math"
	"strconv"

	"golang.org/x/text/width"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// longestNumber is the most bytes that are guessed to be a number.
const longestNumber = 400

var usualThousands = []string{",", ".", " ", "'", "’", "\u00a0", "\u202f"}

// ungroup appends text as literal reads numbers, given its decimal mark. It checks
// only the sign and the groups of digits, and reports whether those are written as
// they might also be in a code, a footnote or a telephone number.
func (n *Notation) ungroup(dst, text []byte, decimal byte) (plain []byte, odd, ok bool) {
	const typeset, fullWidth = "\u2212", 0xEF
	if bytes.IndexByte(text, fullWidth) >= 0 {
		text = []byte(width.Narrow.String(string(text)))
	}
	switch last := len(text) - 1; {
	case last < 1:
	case text[0] == '-' || text[0] == '+':
		dst, text = append(dst, text[0]), text[1:]
	case hasPrefix(text, typeset):
		dst, text = append(dst, '-'), text[len(typeset):]
	case text[0] == '(' && text[last] == ')':
		dst, text, odd = append(dst, '-'), text[1:last], true
	case text[last] == '-':
		dst, text, odd = append(dst, '-'), text[:last], true
	}
	group := ""
	lead := literal.CountDigits(text)
	groupable := lead >= 1 && lead <= 3 && text[0] != '0'
	dst, text = append(dst, text[:lead]...), text[lead:]
	if groupable && len(text) > 0 && text[0] != decimal {
		group = n.groupAt(text)
	}
	for group != "" && hasPrefix(text, group) {
		text = text[len(group):]
		if literal.CountDigits(text) != 3 {
			return nil, false, false
		}
		dst, text = append(dst, text[:3]...), text[3:]
	}
	if len(text) > 0 && text[0] == decimal {
		dst, text = append(dst, '.'), text[1:]
	}
	return append(dst, text...), odd || group == " " && n.Thousands == nil, bytes.IndexByte(text, '.') < 0
}

func (n *Notation) groupAt(text []byte) string {
	marks := n.Thousands
	if marks == nil {
		marks = usualThousands
	}
	for _, mark := range marks {
		if hasPrefix(text, mark) {
			return mark
		}
	}
	return ""
}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

// plainNumber is ungroup for text that must be a number.
func (n *Notation) plainNumber(dst, text []byte, decimal byte) ([]byte, bool) {
	plain, _, ok := n.ungroup(dst, text, decimal)
	if ok {
		_, ok = literal.ScanNumber(plain)
	}
	return plain, ok
}

// Number rewrites a cell as literal reads numbers, in scratch if need be. What is
// no number in any notation comes back as it is.
func (n *Notation) Number(scratch, text []byte) ([]byte, error) {
	mine, other := byte('.'), byte(',')
	if n.Decimal == ',' {
		mine, other = other, mine
	}
	plain, ok := n.plainNumber(scratch[:0], text, mine)
	if ok && (n.Decimal != 0 || n.PointLikely && bytes.IndexByte(text, ',') < 0) {
		return plain, nil
	}
	otherwise, alsoOK := n.plainNumber(nil, text, other)
	switch {
	case ok && alsoOK && !bytes.Equal(plain, otherwise):
		return nil, &Doubt{Ambiguous: true, Err: option.Errorf(
			"%s may be %s or %s; pass {decimal .} or {decimal ,}", literal.Quote(text), plain, otherwise)}
	case ok:
		return plain, nil
	case alsoOK:
		return nil, &Doubt{Err: option.Errorf(
			"%s is not a number with %q as the decimal mark; correct it, or pass {decimal %c}", literal.Quote(text), mine, other)}
	default:
		return text, nil
	}
}

// trait is something that at least one of a column's numbers has.
type trait = int64

const (
	fractional   trait = 1 << iota // a point, or an exponent that no code would have
	codeLike                       // 12E3
	unusual                        // 555 123 456, (1) or 12-
	beyondLong                     // an integer that a long does not hold
	beyondDouble                   // more digits than a double holds
	nonFinite
	address  // 192.168.100.200
	unlisted // 0,5 or -1,25, which no list of numbers would be
)

// numbers describes a column's values that are numbers under one decimal mark.
type numbers struct {
	count        int64
	whole, scale int64 // the most digits before and after the point
	traits       trait
}

func (s *numbers) merge(other numbers) {
	s.count += other.count
	s.whole, s.scale = max(s.whole, other.whole), max(s.scale, other.scale)
	s.traits |= other.traits
}

// describe returns the description of one plain number, whose count is zero if
// it is no number or is written as only a code would be.
func describe(plain []byte, token Token) numbers {
	const longDigits, phoneDigits = 18, 7
	n, ok := literal.ScanNumber(plain)
	if len(plain) > longestNumber {
		return numbers{}
	} else if !ok {
		if _, err := literal.Float(plain, 64); err == nil {
			return numbers{count: 1, traits: nonFinite | fractional}
		}
		return numbers{}
	}
	if len(n.Whole) > 1 && n.Whole[0] == '0' || plain[0] == '+' && !n.HasPoint && len(n.Whole) >= phoneDigits {
		return numbers{}
	}
	head, tail, power := n.Significant()
	digits := len(head) + len(tail)
	s := numbers{count: 1}
	if digits > 0 {
		s.whole, s.scale = int64(max(digits+power, 0)), int64(max(-power, 0))
	}
	switch {
	case n.HasExponent && !n.HasPoint && token == Cell && !bytes.ContainsAny(plain, "+-"):
		s.traits = codeLike
	case n.HasPoint || n.HasExponent:
		s.traits = fractional
	case digits+power > longDigits:
		if _, err := literal.Int(plain); err != nil {
			s.traits = beyondLong
		}
	}
	if digits > 0 && !doubleHolds(plain, head, tail, power, !n.HasPoint && !n.HasExponent) {
		s.traits |= beyondDouble
	}
	return s
}

// doubleHolds reports whether the nearest double, printed with as many digits as
// the number has, gives the number back. An integer must be held exactly.
func doubleHolds(plain, head, tail []byte, power int, integer bool) bool {
	const alwaysHeld, safePower = 15, 290
	digits := len(head) + len(tail)
	if integer {
		digits += power
	}
	if digits <= alwaysHeld && power > -safePower && power < safePower {
		return true
	}
	f, err := literal.Float(plain, 64)
	if err != nil {
		return false
	}
	printsBack := func(precision int) bool {
		var scratch, want, got [32]byte
		printed, _ := literal.ScanNumber(strconv.AppendFloat(scratch[:0], math.Abs(f), 'e', precision, 64))
		printedHead, printedTail, printedPower := printed.Significant()
		return printedPower == power &&
			bytes.Equal(append(append(want[:0], head...), tail...), append(append(got[:0], printedHead...), printedTail...))
	}
	return !integer && printsBack(-1) || printsBack(digits-1)
}

// narrowest returns the type that holds all the numbers, which may be text.
func (s numbers) narrowest() schema.Type {
	has := func(t trait) bool { return s.traits&t != 0 }
	switch {
	case has(codeLike|unusual) && !has(fractional):
		return schema.Of(schema.String)
	case !has(fractional | beyondLong):
		return schema.Of(schema.Long)
	case has(fractional) && !has(beyondDouble):
		return schema.Of(schema.Double)
	case !has(nonFinite) && s.whole <= schema.MaxPrecision-s.scale:
		return schema.DecimalOf(schema.MaxPrecision, int(s.scale))
	default:
		return schema.Of(schema.String)
	}
}
