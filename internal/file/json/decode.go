package json

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/column"
	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// maxFilled bounds what takes a row much memory for little text: the elements of its
// lists, and the nulls for the fields that it leaves out.
const maxFilled = 1 << 22

// ErrUnknownField is the fault of a row with a field that the columns lack.
var ErrUnknownField = option.Errorf("the table has no such field; pass {evolve} to add it")

var (
	errTwice   = errors.New("the object has this name twice; keep one")
	errTooMany = option.Errorf("the row has more than %d elements of lists and fields left out, which is the limit; "+
		"split the row, or make the column a string with {column-type}", maxFilled)
)

// node is a builder, with what speeds the search for a struct's fields.
type node struct {
	*column.Builder
	children []node
	// spelling is the node's name as it was last written, from quote to colon.
	spelling spelling
	// successor is the sibling that followed it then, and leader the first child.
	successor, leader int
	byName            map[string]int
	// ifOmitted, if set, is the fault of an object without this field.
	ifOmitted error
}

// spelling is text that is quick to look for.
type spelling struct {
	head, mask [2]uint64 // of its first 16 bytes
	text       string
}

func spell(text []byte) (s spelling) {
	s.text = string(text)
	for i, c := range text[:min(len(text), 16)] {
		s.head[i/8] |= uint64(c) << (i % 8 * 8)
		s.mask[i/8] |= 0xFF << (i % 8 * 8)
	}
	return s
}

// starts reports whether data starts with s, which is not empty.
func (s *spelling) starts(data []byte) bool {
	if uint(len(s.text)-1) >= uint(len(data)) {
		return false
	}
	if len(s.text) > 16 || cap(data) < 16 {
		return string(data[:len(s.text)]) == s.text
	}
	data = data[:16]
	return (binary.LittleEndian.Uint64(data)^s.head[0])&s.mask[0]|(binary.LittleEndian.Uint64(data[8:])^s.head[1])&s.mask[1] == 0
}

func newNode(b *column.Builder) node {
	return node{Builder: b, children: lists.Map(b.Children, newNode), ifOmitted: b.Field.IfOmitted}
}

func (n *node) find(name []byte) int {
	if n.byName == nil {
		n.byName = make(map[string]int, len(n.children))
		for i, f := range n.Field.Type.Fields {
			n.byName[f.Name] = i
		}
	}
	i, known := n.byName[string(name)]
	if !known {
		i = schema.Schema(n.Field.Type.Fields).Index(string(name))
		if i >= 0 {
			n.byName[string(name)] = i
		}
	}
	return i
}

// Decoder appends JSON values to a column. It is not safe for concurrent use.
type Decoder struct {
	scanner
	root   node
	filled int      // elements of the last value, and nulls for fields left out
	path   []string // from where it failed, outwards
}

// NewDecoder returns a decoder that appends to b.
func NewDecoder(b *column.Builder) *Decoder { return &Decoder{root: newNode(b)} }

// AppendJSON appends a value, whose text must be valid UTF-8. After an error the
// column is unchanged.
func (d *Decoder) AppendJSON(text []byte) error {
	field, err := d.append(text)
	if field != "" {
		return fmt.Errorf("field %q: %w", field, err)
	}
	return err
}

func (d *Decoder) append(text []byte) (field string, err error) {
	d.data, d.filled, d.path = text, 0, d.path[:0]
	length := d.root.Len()
	if err = d.end(d.value(&d.root, 0)); err == nil {
		return "", nil
	}
	d.root.Truncate(length)
	// A value that does not fit may be only a sign of damage further on.
	if malformed := d.end(d.observe(0, 0, nil)); malformed != nil {
		err = malformed
	}
	for _, name := range d.path {
		field = strings.TrimSuffix(name+"."+field, ".")
	}
	return field, err
}

func (d *Decoder) check(err error, next int) int {
	if err != nil {
		return d.fail(err)
	}
	return next
}

func (d *Decoder) value(n *node, i int) int {
	c, i := d.peek(i)
	switch {
	case n.Form == column.Variant:
		return d.asVariant(n, i)
	case c == '"':
		text, next := d.str(i)
		if next == failed {
			return failed
		}
		return d.check(n.AppendString(text), next)
	case c-'0' <= 9 || c == '-':
		number, plain, next := d.number(i)
		if next == failed || plain && n.AppendPlainNumber(number) {
			return next
		}
		return d.check(n.AppendText(guess.Number, d.data[i:next]), next)
	case c == '{' && n.Form == column.Struct:
		return d.object(n, i)
	case c == '[' && n.Form == column.List:
		return d.list(n, i)
	case c == '{' && n.Form == column.Map:
		return d.entries(n, i)
	case c == '{' || c == '[':
		return d.asText(n, i)
	}
	token, text, next := d.scalar(c, i)
	switch {
	case next == failed:
	case text == nil:
		return d.fill(n.AppendNull()-1, next)
	case token != guess.Boolean || !n.AppendPlainBool(c == 't'):
		return d.check(n.AppendText(token, text), next)
	}
	return next
}

func (d *Decoder) fill(values, next int) int {
	d.filled += values
	if d.filled > maxFilled {
		return d.fail(errTooMany)
	}
	return next
}

// asVariant appends any value, and null too, which a variant tells from none.
func (d *Decoder) asVariant(n *node, i int) int {
	next := d.observe(i, 0, nil)
	if next == failed {
		return failed
	}
	return d.check(n.AppendJSON(d.data[i:next]), next)
}

// asText appends an object or an array to a column of text, as it is written.
func (d *Decoder) asText(n *node, i int) int {
	next := d.observe(i, 0, nil)
	switch {
	case next == failed:
		return failed
	case n.Form != column.String || n.Guessed:
		return d.fail(n.Refusal(d.data[i:next], literal.ErrSyntax))
	default:
		return d.check(n.AppendText(guess.String, d.data[i:next]), next)
	}
}

func (d *Decoder) object(n *node, i int) int {
	row, members, expected := n.Len(), 0, &n.leader
	i, more := d.first(i, '}')
	for ; more; members++ {
		// Objects mostly repeat the names of the one before, in the same order.
		if *expected < len(n.children) && n.children[*expected].spelling.starts(d.data[i:]) {
			i += len(n.children[*expected].spelling.text)
		} else if i = d.member(n, i, expected); i == failed {
			return failed
		}
		child := &n.children[*expected]
		if child.Len() > row {
			i = d.fail(errTwice)
		} else {
			i = d.value(child, i)
		}
		if i == failed {
			d.path = append(d.path, child.Field.Name)
			return failed
		}
		expected = &child.successor
		if i+1 < len(d.data) && d.data[i] == ',' && d.data[i+1] == '"' {
			i++
		} else {
			i, more = d.following(i, '}')
		}
	}
	if i == failed {
		return failed
	}
	nulls := 0
	if members < len(n.children) {
		for c := range n.children {
			switch child := &n.children[c]; {
			case child.Len() > row:
			case child.ifOmitted != nil:
				d.path = append(d.path, child.Field.Name)
				return d.fail(child.ifOmitted)
			default:
				nulls += child.AppendDefault()
			}
		}
	}
	n.CloseNested()
	return d.fill(nulls, i)
}

// member reads a name and sets *index to its field.
func (d *Decoder) member(n *node, i int, index *int) int {
	name, next := d.key(i)
	if next == failed {
		return failed
	}
	found := n.find(name)
	if found < 0 {
		d.path = append(d.path, string(name))
		if n.Evidence.Find(string(name)) == nil {
			return d.fail(&guess.Doubt{Err: ErrUnknownField})
		}
		return d.fail(ErrUnknownField)
	}
	if child := &n.children[found]; child.spelling.text != string(d.data[i:next]) {
		child.spelling = spell(d.data[i:next])
	}
	*index = found
	return next
}

func (d *Decoder) list(n *node, i int) int {
	i, more := d.first(i, ']')
	for more {
		i, more = d.following(d.fill(1, d.value(&n.children[0], i)), ']')
	}
	if i != failed {
		n.CloseNested()
	}
	return i
}

func (d *Decoder) entries(n *node, i int) int {
	keys, seen := &n.children[0], map[string]bool{}
	i, more := d.first(i, '}')
	for more {
		name, next := d.key(i)
		switch {
		case next == failed:
			return failed
		case seen[string(name)]:
			return d.fail(fmt.Errorf("the map has the key %s twice; keep one", strconv.Quote(string(name))))
		}
		seen[string(name)] = true
		if err := keys.AppendText(guess.String, name); err != nil {
			return d.fail(err)
		}
		i, more = d.following(d.value(&n.children[1], next), '}')
	}
	if i != failed {
		n.CloseNested()
	}
	return i
}
