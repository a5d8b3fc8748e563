package schema

import (
	"fmt"
	"strconv"
	"strings"
)

// MaxDepth is how deeply types may be nested.
const MaxDepth = 64

// kindOfName holds each kind's own name, and what SQL, Spark and Arrow call it.
var kindOfName = map[string]Kind{
	"boolean": Boolean, "bool": Boolean,
	"byte": Byte, "tinyint": Byte, "short": Short, "smallint": Short, "int16": Short,
	"int": Int, "integer": Int, "int32": Int, "long": Long, "bigint": Long, "int64": Long,
	"float": Float, "real": Float, "float32": Float, "double": Double, "float64": Double,
	"decimal": Decimal, "numeric": Decimal, "date": Date, "time": Time,
	"timestamp": Timestamp, "timestamp_ntz": Timestamp, "timestamptz": TimestampTZ,
	"timestamp_ns": TimestampNs, "timestamptz_ns": TimestampTZNs,
	"string": String, "text": String, "varchar": String,
	"binary": Binary, "blob": Binary, "bytea": Binary, "fixed": Fixed, "uuid": UUID,
	"variant": Variant, "geometry": Geometry, "geography": Geography,
	"struct": Struct, "list": List, "array": List, "map": Map,
}

// Parse reads columns such as `id long not null, tags list<string>, "unit price" decimal(10,2)`.
func Parse(text string) (Schema, error) {
	p := &parser{text: text}
	fields := p.fields()
	return fields, p.finish()
}

// ParseType reads one type.
func ParseType(text string) (Type, error) {
	p := &parser{text: text}
	t := p.dataType()
	return t, p.finish()
}

// parser keeps its first error, after which it accepts nothing.
type parser struct {
	text  string
	at    int
	depth int
	err   error
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("schema %q, at character %d: %s", p.text, p.at+1, fmt.Sprintf(format, args...))
	}
}

func (p *parser) finish() error {
	if p.rest() != "" {
		p.fail("expected a comma or the end")
	}
	return p.err
}

// rest skips spaces and returns the unread text.
func (p *parser) rest() string {
	if p.err != nil {
		return ""
	}
	rest := strings.TrimLeft(p.text[p.at:], " \t\r\n")
	p.at = len(p.text) - len(rest)
	return rest
}

func (p *parser) accept(symbol string) bool {
	found := strings.HasPrefix(p.rest(), symbol)
	if found {
		p.at += len(symbol)
	}
	return found
}

func (p *parser) expect(symbol string) {
	if !p.accept(symbol) {
		p.fail("expected %q", symbol)
	}
}

func (p *parser) peekWord() string {
	rest := p.rest()
	return rest[:len(rest)-len(strings.TrimLeftFunc(rest, isNameRune))]
}

func (p *parser) acceptWord(word string) bool {
	next := p.peekWord()
	return strings.EqualFold(next, word) && p.accept(next)
}

func (p *parser) name() string {
	rest := p.rest()
	if !strings.HasPrefix(rest, `"`) {
		word := p.peekWord()
		if word == "" {
			p.fail("expected a column name")
		}
		p.at += len(word)
		return word
	}
	for end := 1; end < len(rest); end++ {
		if strings.HasPrefix(rest[end:], `""`) {
			end++
		} else if rest[end] == '"' {
			p.at += end + 1
			return unquote(rest[:end+1])
		}
	}
	p.fail("the quoted name does not end")
	return ""
}

func (p *parser) number(low, high int) int {
	word := p.peekWord()
	n, err := strconv.Atoi(word)
	if err != nil || n < low || n > high {
		p.fail("expected a number from %d to %d", low, high)
	}
	p.at += len(word)
	return n
}

func (p *parser) fields() []Field {
	var fields []Field
	seen := map[string]bool{}
	for more := true; more; more = p.accept(",") {
		name := p.name()
		if seen[name] {
			p.fail("%q is named twice", name)
		}
		seen[name] = true
		p.accept(":")
		field := p.unnamedField()
		field.Name = name
		fields = append(fields, field)
	}
	return fields
}

func (p *parser) unnamedField() Field {
	field := Field{Type: p.dataType()}
	field.Required = p.notNull()
	if p.acceptWord("generated") {
		field.Identity = p.identity()
		field.Required = p.notNull() || field.Required
	}
	return field
}

func (p *parser) notNull() bool {
	required := p.acceptWord("not")
	if !p.acceptWord("null") && required {
		p.fail(`expected "null"`)
	}
	return required
}

func (p *parser) dataType() Type {
	word := p.peekWord()
	kind, known := kindOfName[strings.ToLower(word)]
	if !known {
		p.fail("expected a type: boolean, int, long, float, double, decimal(p,s), date, time, timestamp, " +
			"timestamptz, string, binary, uuid, fixed(n), variant, geometry, geography, list<t>, map<k,v> or struct<name t, ...>")
		return Type{}
	}
	p.at += len(word)
	t := Of(kind)
	switch {
	case kind == Decimal:
		p.expect("(")
		t.Precision = p.number(1, MaxPrecision)
		if p.accept(",") {
			t.Scale = p.number(0, t.Precision)
		}
		p.expect(")")
	case kind == Fixed:
		p.expect("(")
		t.Length = p.number(1, 1<<20)
		p.expect(")")
	case t.IsSpatial():
		return p.spatialType(kind)
	case t.Nested():
		return p.nestedType(kind)
	}
	return t
}

func (p *parser) nestedType(kind Kind) Type {
	p.depth++
	if p.depth > MaxDepth {
		p.fail("types are nested more than %d deep", MaxDepth)
	}
	defer func() { p.depth-- }()
	p.expect("<")
	defer p.expect(">")
	switch kind {
	case List:
		return ListOf(p.unnamedField())
	case Map:
		key := p.unnamedField()
		p.expect(",")
		return MapOf(key, p.unnamedField())
	default:
		return StructOf(p.fields()...)
	}
}
