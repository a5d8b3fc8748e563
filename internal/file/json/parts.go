package json

import (
	"fmt"
	"unicode/utf8"

	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/value/literal"
)

// Members lends visit each name of an object, and its value as it is written, until that
// returns false. The text is checked as far as it is read.
func Members(object []byte, visit func(name, value []byte) bool) error {
	s := scanner{data: object}
	c, i := s.peek(0)
	if c != '{' {
		return fmt.Errorf("%s is not a JSON object", literal.Quote(object))
	}
	i, more := s.first(i, '}')
	for more {
		name, at := s.key(i)
		if at == failed {
			return s.err
		}
		s.scratch = nil // which may hold the name
		_, at = s.peek(at)
		if i = s.observe(at, 1, nil); i != failed && !visit(name, object[at:i]) {
			return nil
		}
		i, more = s.following(i, '}')
	}
	return s.end(i)
}

// Elements is Members for an array.
func Elements(array []byte, visit func(value []byte) bool) error {
	s := scanner{data: array}
	c, i := s.peek(0)
	if c != '[' {
		return fmt.Errorf("%s is not a JSON array", literal.Quote(array))
	}
	i, more := s.first(i, ']')
	for more {
		at := i
		if i = s.observe(at, 1, nil); i != failed && !visit(array[at:i]) {
			return nil
		}
		i, more = s.following(i, ']')
	}
	return s.end(i)
}

// Text returns the content of a value that is a string, and maybe shares its memory.
func Text(value []byte) (text []byte, isString bool) {
	if len(value) == 0 || value[0] != '"' {
		return nil, false
	}
	s := scanner{data: value}
	text, next := s.str(0)
	return text, next == len(value)
}

// AppendQuoted appends a string. Bytes that are not UTF-8 stay as they are.
func AppendQuoted[T string | []byte](to []byte, text T) []byte {
	to = append(to, '"')
	for i := range len(text) {
		switch c := text[i]; {
		case c < ' ':
			to = fmt.Appendf(to, `\u%04x`, c)
		case c == '"' || c == '\\':
			to = append(to, '\\', c)
		default:
			to = append(to, c)
		}
	}
	return append(to, '"')
}

// AppendName begins a member of the object that to leaves open.
func AppendName[T string | []byte](to []byte, name T) []byte {
	return append(AppendQuoted(AppendComma(to), name), ':')
}

// AppendComma appends one unless an object or an array has only just been opened.
func AppendComma(to []byte) []byte {
	if last := to[len(to)-1]; last == '{' || last == '[' {
		return to
	}
	return append(to, ',')
}

// ObserveRow gathers evidence from one row, unless it is bad.
func ObserveRow(object []byte, row *guess.Column) {
	s := scanner{data: object}
	if c, at := s.peek(0); c == '{' && utf8.Valid(object) && s.end(s.observe(at, 0, nil)) == nil {
		s.observeMembers(at, 0, row)
	}
}

// Expect says how many rows are likely to come.
func (r *Rows) Expect(rows int) { r.decoder.root.Expect(rows) }
