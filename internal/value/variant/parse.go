package variant

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// AppendParsed appends the cell for one JSON value. It keeps every digit, or fails:
// the library's parser would round a long number, and overlook text after the value.
func (b *Builder) AppendParsed(dst, text []byte) ([]byte, error) {
	if !json.Valid(text) || !utf8.Valid(text) {
		return dst, fmt.Errorf("%s is not JSON, which a variant column takes; correct it, and put a plain text in double quotes",
			literal.Quote(text))
	}
	p := parser{b, text}
	return b.Append(dst, func() error { return p.value(0) })
}

// parser walks JSON that is known to be valid.
type parser struct {
	*Builder
	rest []byte
}

// next skips to the next value, name or closing bracket, and returns its first byte.
func (p *parser) next() byte {
	for c := p.rest[0]; c <= ' ' || c == ',' || c == ':'; c = p.rest[0] {
		p.rest = p.rest[1:]
	}
	return p.rest[0]
}

func (p *parser) take(length int) []byte {
	taken := p.rest[:length]
	p.rest = p.rest[length:]
	return taken
}

func (p *parser) value(depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	switch p.next() {
	case '{':
		return p.object(depth)
	case '[':
		return p.array(depth)
	case '"':
		text, err := p.text()
		return errors.Join(err, p.values.AppendString(text))
	case 'n':
		p.take(len("null"))
		return p.values.AppendNull()
	case 't':
		p.take(len("true"))
		return p.values.AppendBool(true)
	case 'f':
		p.take(len("false"))
		return p.values.AppendBool(false)
	default:
		return p.number(p.take(len(p.rest) - len(bytes.TrimLeft(p.rest, "0123456789+-.eE"))))
	}
}

func (p *parser) object(depth int) error {
	object := p.Begin()
	for p.take(1); p.next() != '}'; {
		name, err := p.text()
		if err != nil {
			return err
		}
		p.Member(object, name)
		if err := p.value(depth + 1); err != nil {
			return err
		}
	}
	p.take(1)
	return p.EndObject(object)
}

func (p *parser) array(depth int) error {
	array := p.Begin()
	for p.take(1); p.next() != ']'; {
		p.Element(array)
		if err := p.value(depth + 1); err != nil {
			return err
		}
	}
	p.take(1)
	return p.EndArray(array)
}

func (p *parser) text() (text string, err error) {
	end, escaped := 1, false
	for ; p.rest[end] != '"'; end++ {
		if p.rest[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	quoted := p.take(end + 1)
	if !escaped {
		return lend(quoted[1:end]), nil
	}
	if hasLoneSurrogate(quoted) {
		return "", fmt.Errorf("%s has half of a surrogate pair, which is no character; correct it", literal.Quote(quoted))
	}
	err = json.Unmarshal(quoted, &text)
	return text, err
}

func hasLoneSurrogate(quoted []byte) bool {
	const escape = len(`\u0000`)
	unit := func(at int) rune {
		if !bytes.HasPrefix(quoted[at:], []byte(`\u`)) {
			return 0
		}
		n, _ := strconv.ParseUint(string(quoted[at+2:at+escape]), 16, 16)
		return rune(n)
	}
	for at := 0; at < len(quoted); at++ {
		switch {
		case quoted[at] != '\\':
		case !utf16.IsSurrogate(unit(at)):
			at++
		case utf16.DecodeRune(unit(at), unit(at+escape)) == utf8.RuneError:
			return true
		default:
			at += escape + 1
		}
	}
	return false
}

// number adds an integer or a decimal for plain digits, and a double for a number with an
// exponent, as Spark does. Where that would change the number it takes the other.
func (p *parser) number(text []byte) error {
	n, _ := literal.ScanNumber(text)
	digits, more, power := n.Significant()
	negativeZero := n.Negative && len(digits)+len(more) == 0
	if !bytes.ContainsAny(text, "eE") && !negativeZero {
		if whole, err := literal.Int(text); err == nil && !n.HasPoint {
			return p.values.AppendInt(whole)
		}
		if p.tryDecimal(text, len(n.Fraction)) {
			return nil
		}
	}
	if f, err := literal.Float(text, 64); err == nil && (f == 0 || spells(n, f)) {
		return p.values.AppendFloat64(f)
	}
	if p.tryDecimal(text, max(-power, 0)) {
		return nil
	}
	return fmt.Errorf("%s would lose digits in a variant, whose numbers have at most %d or are doubles; put it in quotes",
		literal.Quote(text), schema.MaxPrecision)
}

func (p *parser) tryDecimal(text []byte, scale int) bool {
	if scale > schema.MaxPrecision {
		return false
	}
	n, err := literal.Decimal(text, schema.MaxPrecision, scale)
	return err == nil && p.decimal(n, scale) == nil
}

// spells reports whether a double is printed as the number that it was read from.
func spells(n literal.Number, f float64) bool {
	printed, _ := literal.ScanNumber(strconv.AppendFloat(nil, f, 'e', -1, 64))
	head, tail, power := n.Significant()
	printedHead, printedTail, printedPower := printed.Significant()
	return power == printedPower && string(head)+string(tail) == string(printedHead)+string(printedTail)
}
