// Package json reads rows that are JSON objects: one to a line, one after another,
// or in an array.
//
// Values go straight into columns of the types asked for. A field that the
// columns lack, or one that an object has twice, makes its row bad. Besides
// standard JSON it reads the NaN and Infinity that Python writes.
package json

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/lakeweir/lakeweir/internal/file/chunk"
	"github.com/lakeweir/lakeweir/internal/file/column"
	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// failed is the position that a scanner's method returns once it has set err.
const failed = -1

var errTooDeep = fmt.Errorf("values are nested more than %d deep, which is the limit", schema.MaxDepth)

// scanner reads the tokens of one text. Its methods take the position of a token
// and return the position after it.
type scanner struct {
	data    []byte
	err     error
	scratch []byte
}

func (s *scanner) fail(err error) int {
	s.err = err
	return failed
}

func (s *scanner) expected(what string, i int) int {
	if i >= len(s.data) {
		return s.fail(fmt.Errorf("the JSON ends where %s should follow; the row is cut short", what))
	}
	return s.fail(unexpected(s.data, i, what))
}

// unexpected names the liberties that JavaScript allows and JSON does not.
func unexpected(data []byte, i int, wanted string) error {
	found := data[i:min(i+20, len(data))]
	switch {
	case bytes.HasPrefix(found, []byte("//")) || bytes.HasPrefix(found, []byte("/*")):
		return fmt.Errorf("%s is a comment, which JSON does not allow; remove it", literal.Quote(found))
	case (found[0] == '}' || found[0] == ']') && bytes.HasSuffix(bytes.TrimRight(data[:i], space), []byte(",")):
		return fmt.Errorf("the JSON has a comma before %c; remove it", found[0])
	default:
		return fmt.Errorf("the JSON has %s where %s should be", literal.Quote(found), wanted)
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// peek returns the first byte from i on that is not space, or zero at the end.
func (s *scanner) peek(i int) (c byte, at int) {
	for ; uint(i) < uint(len(s.data)); i++ {
		c = s.data[i]
		if c > ' ' || !isSpace(c) {
			return c, i
		}
	}
	return 0, i
}

// end checks that only space follows the value that ended at i.
func (s *scanner) end(i int) error {
	if i != failed {
		_, i = s.peek(i)
		if i == len(s.data) {
			return nil
		}
		s.expected("the end of the row", i)
	}
	return s.err
}

// first steps into the object or array at i, which closer ends.
func (s *scanner) first(i int, closer byte) (next int, more bool) {
	c, i := s.peek(i + 1)
	if c == closer {
		return i + 1, false
	}
	return i, true
}

// following steps from the end of one member or element to the next.
func (s *scanner) following(i int, closer byte) (next int, more bool) {
	if i == failed {
		return failed, false
	}
	switch c, i := s.peek(i); c {
	case ',':
		_, i = s.peek(i + 1)
		return i, true
	case closer:
		return i + 1, false
	default:
		return s.expected("a comma or "+string(closer), i), false
	}
}

// key reads a member's name and its colon.
func (s *scanner) key(i int) (name []byte, next int) {
	if i >= len(s.data) || s.data[i] != '"' {
		return nil, s.expected("a name in double quotes", i)
	}
	if name, i = s.str(i); i == failed {
		return nil, failed
	}
	c, i := s.peek(i)
	if c != ':' {
		return nil, s.expected("a colon", i)
	}
	return name, i + 1
}

// plainRun returns the position of the first quote, backslash or control character
// from i on.
func plainRun(data []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(data); i += 8 {
		word := binary.LittleEndian.Uint64(data[i:])
		// Flipping one bit turns the quote into the byte just above the control characters.
		low, slash := word^(ones*2), word^(ones*'\\')
		if found := ((low-ones*0x21)&^low | (slash-ones)&^slash) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(data) && data[i] != '"' && data[i] != '\\' && data[i] >= ' ' {
		i++
	}
	return i
}

// str reads a string, whose text is valid until the next one is read.
func (s *scanner) str(i int) (text []byte, next int) {
	data, start := s.data, i+1
	i = plainRun(data, start)
	if i < len(data) && data[i] == '"' {
		return data[start:i], i + 1
	}
	s.scratch = s.scratch[:0]
	for {
		s.scratch = append(s.scratch, data[start:i]...)
		switch {
		case i < len(data) && data[i] == '"':
			return s.scratch, i + 1
		case i+1 >= len(data) || data[i] != '\\':
			return nil, s.expected("a closing quote", i)
		}
		if start = s.escape(i); start == failed {
			return nil, failed
		}
		i = plainRun(data, start)
	}
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

func (s *scanner) escape(i int) int {
	if c := unescaped[s.data[i+1]]; c != 0 {
		s.scratch = append(s.scratch, c)
		return i + 2
	}
	const length = len(`\u0000`)
	r, ok := codeUnit(s.data[i:])
	if !ok {
		return s.expected("an escape", i)
	}
	if utf16.IsSurrogate(r) {
		low, _ := codeUnit(s.data[i+length:])
		r = utf16.DecodeRune(r, low)
		if r == utf8.RuneError {
			return s.fail(errors.New(string(s.data[i:i+length]) + " is half of a character, which no table can hold"))
		}
		i += length
	}
	s.scratch = utf8.AppendRune(s.scratch, r)
	return i + length
}

func codeUnit(text []byte) (rune, bool) {
	if len(text) < len(`\u0000`) || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(unit), err == nil
}

func (s *scanner) has(i int, word string) bool {
	return len(s.data)-i >= len(word) && string(s.data[i:i+len(word)]) == word
}

// number reads a number, and gives its value if it is plain.
func (s *scanner) number(i int) (n column.PlainNumber, plain bool, next int) {
	data := s.data
	n.Negative = i < len(data) && data[i] == '-'
	if n.Negative {
		i++
	}
	start := i
	n.Digits, i = column.AppendDigits(0, data, i)
	digits := i - start
	if digits == 0 || digits > 1 && data[start] == '0' {
		for _, word := range [...]string{"NaN", "Infinity"} {
			if s.has(start, word) {
				return n, false, start + len(word)
			}
		}
		return n, false, s.expected("a value", start)
	}
	if i < len(data) && data[i] == '.' {
		start = i + 1
		i = start
		if n.Digits == 0 {
			for digits = 0; i < len(data) && data[i] == '0'; i++ {
				digits--
			}
		}
		n.Digits, i = column.AppendDigits(n.Digits, data, i)
		if i == start {
			return n, false, s.expected("a digit", i)
		}
		n.Scale = i - start
	}
	if i < len(data) && data[i]|0x20 == 'e' {
		start = i + 1
		if start < len(data) && (data[start] == '+' || data[start] == '-') {
			start++
		}
		_, i = column.AppendDigits(0, data, start)
		if i == start {
			return n, false, s.expected("a digit", i)
		}
		return n, false, i
	}
	return n, digits+n.Scale <= column.MaxPlainDigits, i
}

// scalar reads a value that starts with c and is no object or array. The text of
// null is nil.
func (s *scanner) scalar(c byte, i int) (token guess.Token, text []byte, next int) {
	switch {
	case c == '"':
		text, next = s.str(i)
		return guess.String, text, next
	case s.has(i, "null"):
		return guess.String, nil, i + len("null")
	case s.has(i, "true"):
		token, next = guess.Boolean, i+len("true")
	case s.has(i, "false"):
		token, next = guess.Boolean, i+len("false")
	default:
		if _, _, next = s.number(i); next == failed {
			return guess.Number, nil, failed
		}
		token = guess.Number
	}
	return token, s.data[i:next], next
}

// observe reads any value, and adds it to the evidence unless that is nil.
func (s *scanner) observe(i, depth int, evidence *guess.Column) int {
	if depth > schema.MaxDepth {
		return s.fail(errTooDeep)
	}
	var more bool
	switch c, at := s.peek(i); c {
	case '{':
		if evidence != nil && !evidence.ObserveObject() {
			evidence = nil
		}
		return s.observeMembers(at, depth, evidence)
	case '[':
		if evidence != nil {
			evidence = evidence.ObserveArray()
		}
		i, more = s.first(at, ']')
		for count := 0; more; count++ {
			if count == maxFilled { // No more can be loaded as a list.
				evidence = nil
			}
			i, more = s.following(s.observe(i, depth+1, evidence), ']')
		}
		return i
	default:
		token, text, next := s.scalar(c, at)
		if text != nil && evidence != nil && !evidence.PlainlyText() {
			evidence.Observe(token, text)
		}
		return next
	}
}

func (s *scanner) observeMembers(i, depth int, evidence *guess.Column) int {
	i, more := s.first(i, '}')
	for more {
		name, at := s.key(i)
		if at == failed {
			return failed
		}
		var field *guess.Column
		if evidence != nil && len(evidence.Fields) <= chunk.MaxColumns {
			field = evidence.Field(name)
		}
		i, more = s.following(s.observe(at, depth+1, field), '}')
	}
	return i
}
