package syntax

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lakeweir/lakeweir/internal/base/option"
)

type tokenKind int

const (
	end tokenKind = iota
	word
	quotedName
	// plainString is in single quotes, and has no escapes but doubled quotes.
	plainString
	otherString
	number
	// parameter is $name.
	parameter
	symbol
)

type token struct {
	kind tokenKind
	text string
	// at and end are offsets in the script.
	at, end int
	// sql, if set, is what DuckDB is given in the token's place.
	sql string
}

// is reports whether t is one of some keywords or symbols.
func (t token) is(spellings ...string) bool {
	if t.kind != word && t.kind != symbol {
		return false
	}
	return slices.ContainsFunc(spellings, func(spelling string) bool {
		return len(t.text) == len(spelling) && strings.EqualFold(t.text, spelling)
	})
}

func (t token) isName() bool { return t.kind == word || t.kind == quotedName }

// value returns a name or a plain string without its quotes.
func (t token) value() string {
	if t.kind != quotedName && t.kind != plainString {
		return t.text
	}
	quote := t.text[:1]
	return strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote)
}

// nesting is 1 for an opening bracket and -1 for a closing one.
func (t token) nesting() int {
	switch {
	case t.is("(", "[", "{"):
		return 1
	case t.is(")", "]", "}"):
		return -1
	default:
		return 0
	}
}

const byteOrderMark = "\uFEFF"

// tokenize cuts a script where DuckDB would, and leaves out spaces and comments.
func tokenize(script string) ([]token, error) {
	if at := strings.IndexByte(script, 0); at >= 0 {
		return nil, Errorf(at, "the text has a zero byte; write chr(0) for one, or save the file as UTF-8")
	}
	dollarQuote := regexp.MustCompile(`^\$([\pL_][\pL\d_]*)?\$`)
	var tokens []token
	for at := len(script) - len(strings.TrimPrefix(script, byteOrderMark)); at < len(script); {
		rest := script[at:]
		kind, length := end, 1
		c := rest[0]
		switch {
		case strings.IndexByte(" \t\r\n\f", c) >= 0:
		case strings.HasPrefix(rest, "--"):
			length = lengthWhile(rest, func(c byte) bool { return c != '\n' && c != '\r' })
		case strings.HasPrefix(rest, "/*"):
			length = commentLength(rest)
		case c == '"' || c == '`':
			kind, length = quotedName, quotedLength(rest, 0)
		case c == '\'':
			kind, length = plainString, quotedLength(rest, 0)
		case c|0x20 == 'e' && strings.HasPrefix(rest[1:], "'"):
			kind, length = otherString, quotedLength(rest, 1)
		case c == '$' && dollarQuote.MatchString(rest):
			kind, length = otherString, enclosedLength(rest, dollarQuote.FindString(rest))
		case c == '$' && len(rest) > 1 && isLetter(rest[1]):
			kind, length = parameter, 1+lengthWhile(rest[1:], func(c byte) bool { return isLetter(c) || isDigit(c) })
		case isDigit(c) || c == '.' && len(rest) > 1 && isDigit(rest[1]):
			kind, length = number, numberLength(rest)
		case isLetter(c):
			kind, length = word, lengthWhile(rest, func(c byte) bool { return isLetter(c) || isDigit(c) || c == '$' })
		default:
			kind = symbol
		}
		if length < 0 {
			return nil, Errorf(at, "the quote or comment that starts here is not closed")
		}
		if kind != end {
			tokens = append(tokens, token{kind: kind, text: rest[:length], at: at, end: at + length})
		}
		at += length
	}
	return tokens, nil
}

// respell makes each parameter a string that holds its value, and gives names in
// Spark's backquotes DuckDB's quotes.
func respell(tokens []token, parameters map[string]string) error {
	for i := range tokens {
		t := &tokens[i]
		switch {
		case t.kind == quotedName && t.text[0] == '`':
			t.sql = QuoteName(t.value()).String()
		case t.kind == parameter:
			value, given := parameters[t.text[1:]]
			if !given {
				return &Error{At: t.at, Err: option.Errorf("%s has no value; give it one with {param %s=VALUE}", t.text, t.text[1:])}
			}
			if strings.ContainsRune(value, 0) || !utf8.ValidString(value) {
				return Errorf(t.at, "the value of %s is not UTF-8 text; convert it", t.text)
			}
			t.kind, t.text = plainString, QuoteString(value).String()
			// The spaces keep it from becoming a part of its neighbours.
			t.sql = " " + t.text + " "
		}
	}
	return nil
}

func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= 0x80 }

func lengthWhile(text string, takes func(byte) bool) int {
	for i := range len(text) {
		if !takes(text[i]) {
			return i
		}
	}
	return len(text)
}

func numberLength(text string) int {
	n := lengthWhile(text, func(c byte) bool { return isDigit(c) || c == '.' || c == '_' })
	if n == len(text) || text[n]|0x20 != 'e' {
		return n
	}
	exponent := n + 1
	if exponent < len(text) && (text[exponent] == '+' || text[exponent] == '-') {
		exponent++
	}
	if digits := lengthWhile(text[exponent:], isDigit); digits > 0 {
		return exponent + digits
	}
	return n
}

// quotedLength returns -1 if the quote is not closed. After a prefix, which is E,
// a backslash escapes the next character.
func quotedLength(text string, prefix int) int {
	quote := text[prefix]
	for i := prefix + 1; i < len(text); i++ {
		switch {
		case prefix > 0 && text[i] == '\\', text[i] == quote && i+1 < len(text) && text[i+1] == quote:
			i++
		case text[i] == quote:
			return i + 1
		}
	}
	return -1
}

func enclosedLength(text, mark string) int {
	if inside := strings.Index(text[len(mark):], mark); inside >= 0 {
		return inside + 2*len(mark)
	}
	return -1
}

func commentLength(text string) int {
	depth := 0
	for i := 0; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			i++
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}
