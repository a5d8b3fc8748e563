// Package literal reads scalar values from text.
//
// It reads whatever schema.Type.Format writes, and the usual ISO spellings. It
// never drops a digit of an integer, a decimal or a time; a float becomes the
// nearest one. Nothing depends on the machine's zone or locale, and surrounding
// space is the caller's to trim.
//
// The typed parsers do not allocate and return bare sentinel errors, which
// Explain turns into a message.
package literal

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// The reasons for which text is refused.
var (
	ErrSyntax  = errors.New("is not a valid")
	ErrRange   = errors.New("does not fit")
	ErrInexact = errors.New("would lose digits as")
	ErrZone    = errors.New("would lose its time zone as")
)

// Explain turns a typed parser's error into a message such as
// `"1.5" would lose digits as long`.
func Explain(t schema.Type, text []byte, reason error) error {
	if errors.Is(reason, errWKB) {
		return reason
	}
	return fmt.Errorf("%s %w %s", Quote(text), reason, t)
}

// Quote quotes the start of text for a message.
func Quote(text []byte) string {
	const shown = 60
	if len(text) <= shown {
		return strconv.Quote(string(text))
	}
	end := shown
	for end > shown-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return strconv.Quote(string(text[:end])) + "..."
}

// Parse reads a value of the primitive type t. No text means null.
func Parse(t schema.Type, text string) (schema.Value, error) {
	value, err := parse(t, []byte(text))
	if err != nil {
		return schema.Value{}, Explain(t, []byte(text), err)
	}
	return value, nil
}

func parse(t schema.Type, text []byte) (schema.Value, error) {
	switch t.Kind {
	case schema.Boolean:
		b, err := Bool(text)
		return schema.BoolValue(b), err
	case schema.Float:
		f, err := Float(text, 32)
		return schema.FloatValue(f), err
	case schema.Double:
		f, err := Float(text, 64)
		return schema.FloatValue(f), err
	case schema.Decimal:
		n, err := Decimal(text, t.Precision, t.Scale)
		return schema.DecimalValue(n), err
	case schema.String:
		if !utf8.Valid(text) {
			return schema.Value{}, ErrSyntax
		}
		return schema.BytesValue(string(text)), nil
	case schema.Binary, schema.Fixed, schema.UUID, schema.Geometry, schema.Geography:
		raw, err := AppendBytes(nil, t, text)
		return schema.BytesValue(string(raw)), err
	default:
		n, err := Count(t, text)
		return schema.IntValue(n), err
	}
}

// Count reads a type that is held as an integer: an integer, a date, a time or
// a timestamp. A timestamp without a zone that goes into an instant is in UTC.
func Count(t schema.Type, text []byte) (int64, error) {
	switch {
	case t.IsInteger():
		n, err := Int(text)
		if limit := intLimit(t.Kind); err == nil && (n > limit || n < -limit-1) {
			return 0, ErrRange
		}
		return n, err
	case t.Kind == schema.Time:
		return Time(text)
	case t.Kind == schema.Date || t.IsTimestamp():
		moment, err := ParseMoment(text)
		if err != nil {
			return 0, err
		}
		return moment.As(t)
	default:
		return 0, ErrSyntax
	}
}

func intLimit(kind schema.Kind) int64 {
	switch kind {
	case schema.Byte:
		return math.MaxInt8
	case schema.Short:
		return math.MaxInt16
	case schema.Int:
		return math.MaxInt32
	default:
		return math.MaxInt64
	}
}

// Bool reads true, false, t, f, yes, no, y, n, on, off, 1 or 0, in any letter case.
func Bool(text []byte) (bool, error) {
	var lower [len("false")]byte
	if len(text) > len(lower) {
		return false, ErrSyntax
	}
	for i, c := range text {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		lower[i] = c
	}
	switch string(lower[:len(text)]) {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "false", "f", "no", "n", "off", "0":
		return false, nil
	default:
		return false, ErrSyntax
	}
}

// AppendBytes appends a binary, a fixed or a shape that is spelled in hexadecimal, with
// or without \x or 0x before it, or a UUID.
func AppendBytes(dst []byte, t schema.Type, text []byte) ([]byte, error) {
	if t.Kind == schema.UUID {
		id, err := uuid.ParseBytes(text)
		// The library does not look at what stands in place of the braces.
		if err != nil || len(text) == 38 && (text[0] != '{' || text[37] != '}') {
			return dst, ErrSyntax
		}
		return append(dst, id[:]...), nil
	}
	if len(text) >= 2 && text[1] == 'x' && strings.IndexByte(`\0`, text[0]) >= 0 {
		text = text[2:]
	}
	grown, err := hex.AppendDecode(dst, text)
	if t.IsSpatial() && (err != nil || CheckWKB(grown[len(dst):]) != nil) {
		return dst, errWKB
	}
	if err != nil {
		return dst, ErrSyntax
	}
	if t.Kind == schema.Fixed && len(grown)-len(dst) != t.Length {
		return dst, ErrRange
	}
	return grown, nil
}
