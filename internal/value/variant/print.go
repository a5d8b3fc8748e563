package variant

import (
	"encoding/json"
	"math"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Quoter appends a JSON string.
type Quoter func(dst, text []byte) []byte

// AppendJSON spells v. What JSON has no form for, such as a date, is a string that is
// spelled as it is in a column of that type.
func (v Value) AppendJSON(dst []byte, quote Quoter) []byte {
	if !v.IsObject() && !v.IsArray() {
		return v.appendScalar(dst, quote)
	}
	brackets, m := "[]", v.Members()
	if v.IsObject() {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i := range m.Len {
		if i > 0 {
			dst = append(dst, ',')
		}
		if v.IsObject() {
			dst = append(quote(dst, []byte(m.Name(i))), ':')
		}
		dst = m.At(i).AppendJSON(dst, quote)
	}
	return append(dst, brackets[1])
}

func (v Value) appendScalar(dst []byte, quote Quoter) []byte {
	t, scalar := v.Scalar()
	finite := !t.IsFloating() || !scalar.IsNaN() && !math.IsInf(scalar.Float(), 0)
	if scalar.IsNull() || t.Kind == schema.Boolean || t.IsNumber() && finite {
		return append(dst, t.Format(scalar)...)
	}
	return quote(dst, []byte(t.Format(scalar)))
}

// Quote is a Quoter that escapes only what JSON needs escaped.
func Quote(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, c := range text {
		if c < ' ' || c == '"' || c == '\\' {
			escaped, _ := json.Marshal(string(rune(c)))
			dst = append(dst, escaped[1:len(escaped)-1]...)
		} else {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

// Text returns what a column of text gets for the same JSON: a string without its quotes,
// and anything else as it is spelled. It is false for null.
func (v Value) Text() (string, bool) {
	if v.IsObject() || v.IsArray() {
		return string(v.AppendJSON(nil, Quote)), true
	}
	t, scalar := v.Scalar()
	return t.Format(scalar), !scalar.IsNull()
}
