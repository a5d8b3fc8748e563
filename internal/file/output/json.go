package output

import (
	"fmt"
	"io"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

type jsonLines struct {
	lines
	schema schema.Schema
}

func newJSONLines(w io.Writer, s schema.Schema) Writer { return &jsonLines{lines{to: w}, s} }

func (w *jsonLines) Write(rows arrow.RecordBatch) error {
	spell := objectOf(w.schema, rows.Column)
	for row := range int(rows.NumRows()) {
		w.text = spell(w.text, row)
		if err := w.endLine(); err != nil {
			return err
		}
	}
	return nil
}

// jsonOf spells each row of a column as JSON, nulls too.
func jsonOf(t schema.Type, column arrow.Array) speller {
	if column.NullN() == column.Len() {
		return func(dst []byte, _ int) []byte { return append(dst, "null"...) }
	}
	spell := jsonValueOf(t, column)
	if column.NullN() == 0 {
		return spell
	}
	return func(dst []byte, row int) []byte {
		if column.IsNull(row) {
			return append(dst, "null"...)
		}
		return spell(dst, row)
	}
}

func jsonValueOf(t schema.Type, column arrow.Array) speller {
	switch c := column.(type) {
	case *array.Struct:
		return objectOf(t.Fields, c.Field)
	case *array.Map:
		return mapOf(t, c)
	case *array.List:
		return sequenceOf(c, '[', jsonOf(t.Fields[0].Type, c.ListValues()), ']')
	}
	spell := spellerOf(t, column)
	switch {
	case t.IsFloating():
		return func(dst []byte, row int) []byte {
			start := len(dst)
			dst = spell(dst, row)
			if endsInDigit(dst) {
				return dst
			}
			return append(slices.Insert(dst, start, '"'), '"')
		}
	case t.IsNumber() || t.Kind == schema.Boolean || t.Kind == schema.Variant:
		return spell
	default:
		return stringOf(spell)
	}
}

func stringOf(spell speller) speller {
	var text []byte
	return func(dst []byte, row int) []byte {
		text = spell(text[:0], row)
		return appendJSONString(dst, text)
	}
}

// objectOf leaves out a variant that has no value, since null is one of its values.
func objectOf(fields []schema.Field, column func(int) arrow.Array) speller {
	names, values := make([][]byte, len(fields)), make([]speller, len(fields))
	for i, f := range fields {
		names[i], values[i] = append(appendJSONString(nil, []byte(f.Name)), ':'), jsonOf(f.Type, column(i))
	}
	return func(dst []byte, row int) []byte {
		dst = append(dst, '{')
		start := len(dst)
		for i, value := range values {
			if fields[i].Type.Kind == schema.Variant && column(i).IsNull(row) {
				continue
			}
			if len(dst) > start {
				dst = append(dst, ',')
			}
			dst = value(append(dst, names[i]...), row)
		}
		return append(dst, '}')
	}
}

// mapOf spells a map as an object, in which a key that is not text becomes text.
func mapOf(t schema.Type, column *array.Map) speller {
	key, value := stringOf(spellerOf(t.Fields[0].Type, column.Keys())), jsonOf(t.Fields[1].Type, column.Items())
	return sequenceOf(column, '{', func(dst []byte, i int) []byte { return value(append(key(dst, i), ':'), i) }, '}')
}

func sequenceOf(column array.ListLike, opening byte, element speller, closing byte) speller {
	return func(dst []byte, row int) []byte {
		dst = append(dst, opening)
		start, end := column.ValueOffsets(row)
		for i := start; i < end; i++ {
			if i > start {
				dst = append(dst, ',')
			}
			dst = element(dst, int(i))
		}
		return append(dst, closing)
	}
}

// appendJSONString escapes every control character, which JSON allows and a
// terminal needs.
func appendJSONString(dst, text []byte) []byte {
	dst = append(dst, '"')
	plain := 0
	for i := 0; i < len(text); {
		if c := text[i]; c >= ' ' && c < 0x7F && c != '"' && c != '\\' {
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		switch {
		case r == '"' || r == '\\':
			dst = append(append(dst, text[plain:i]...), '\\', byte(r))
			plain = i + size
		case isControl(r) || r == utf8.RuneError:
			dst = appendEscape(append(dst, text[plain:i]...), r)
			plain = i + size
		}
		i += size
	}
	return append(append(dst, text[plain:]...), '"')
}

// isControl reports whether r moves a terminal's cursor or reorders its text.
func isControl(r rune) bool {
	return unicode.IsControl(r) || r >= 0x2028 && r <= 0x202E || r >= 0x2066 && r <= 0x2069
}

func appendEscape(dst []byte, r rune) []byte {
	switch r {
	case '\n':
		return append(dst, `\n`...)
	case '\r':
		return append(dst, `\r`...)
	case '\t':
		return append(dst, `\t`...)
	default:
		return fmt.Appendf(dst, `\u%04x`, r)
	}
}

// appendPrintable appends text with its control characters escaped.
func appendPrintable(dst, text []byte) []byte {
	for _, r := range string(text) {
		if isControl(r) {
			dst = appendEscape(dst, r)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}
