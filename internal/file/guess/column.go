package guess

import (
	"cmp"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// MaxFields is the most fields that a guessed struct has. An object with more
// names than this is keyed by data, and is kept as text.
const MaxFields = 1000

// Column is the evidence about a column, about a field within one, or about the
// whole row, which is an object.
type Column struct {
	Name string
	// Notation is what the user declared until Settle completes it.
	Notation Notation
	Fields   []*Column

	scalars         tally
	firstText       string // quoted
	objects, arrays int64
	overgrown       bool
	byName          map[string]*Column
	byLowerName     map[string]*Column // nil where several fields share one
	element         *Column
}

// NewRow returns empty evidence about rows.
func NewRow(given Notation) *Column { return &Column{Notation: given} }

// Observe counts a scalar that is not null.
func (c *Column) Observe(token Token, text []byte) {
	if c.scalars.observe(token, text, &c.Notation) && c.firstText == "" {
		c.firstText = literal.Quote(text)
	}
}

// HasText reports whether a value has been seen that can only be text.
func (c *Column) HasText() bool { return c.scalars.texts > 0 }

// PlainlyText reports whether more values could teach nothing.
func (c *Column) PlainlyText() bool {
	const enough = 100
	return c.scalars.texts >= enough && c.scalars.texts == c.scalars.values
}

// ObserveObject counts an object, and reports whether its fields still matter.
func (c *Column) ObserveObject() bool {
	c.objects++
	c.prune()
	return !c.overgrown
}

func (c *Column) prune() {
	c.overgrown = c.overgrown || len(c.Fields) > MaxFields
	if c.overgrown {
		c.Fields, c.byName, c.byLowerName = nil, nil, nil
	}
}

// ObserveArray counts an array, and returns the evidence about its elements.
func (c *Column) ObserveArray() *Column {
	c.arrays++
	if c.element == nil {
		c.element = &Column{Notation: c.Notation}
	}
	return c.element
}

// Element returns the evidence about an array's elements, or nil.
func (c *Column) Element() *Column {
	if c == nil {
		return nil
	}
	return c.element
}

// Field returns the evidence about a field, which it adds if need be.
func (c *Column) Field(name []byte) *Column {
	field := c.byName[string(name)]
	if field == nil {
		if c.byName == nil {
			c.byName, c.byLowerName = map[string]*Column{}, map[string]*Column{}
		}
		field = &Column{Name: string(name), Notation: c.Notation}
		c.byName[field.Name], c.Fields = field, append(c.Fields, field)
		lower := strings.ToLower(field.Name)
		if _, taken := c.byLowerName[lower]; taken {
			c.byLowerName[lower] = nil
		} else {
			c.byLowerName[lower] = field
		}
	}
	return field
}

// Find returns the evidence about a field, or nil. Names match as in a schema.
func (c *Column) Find(name string) *Column {
	if c == nil {
		return nil
	}
	if field := c.byName[name]; field != nil {
		return field
	}
	return c.byLowerName[strings.ToLower(name)]
}

// MergeFile is Merge for the rows of another file, whose columns may be named in
// another letter case.
func (c *Column) MergeFile(row *Column) {
	for _, field := range row.Fields {
		known := c.Find(field.Name)
		if known == nil || row.Find(known.Name) != field {
			known = c.Field([]byte(field.Name))
		}
		known.Merge(field)
	}
}

// Merge adds the evidence of other. New fields come after those that c has.
func (c *Column) Merge(other *Column) {
	c.scalars.merge(&other.scalars)
	c.firstText = cmp.Or(c.firstText, other.firstText)
	c.objects += other.objects
	if other.element != nil {
		c.ObserveArray().Merge(other.element)
	}
	c.overgrown = c.overgrown || other.overgrown
	for _, field := range other.Fields {
		c.Field([]byte(field.Name)).Merge(field)
	}
	if c.objects > 0 {
		c.prune()
	}
}

// Width returns the number of fields at all depths.
func (c *Column) Width() int {
	if c == nil {
		return 0
	}
	return len(c.Fields) + c.element.Width() + lists.Sum(c.Fields, (*Column).Width)
}

// Blank reports whether no value has been seen.
func (c *Column) Blank() bool { return c.scalars.values+c.objects+c.arrays == 0 }

// Type returns the narrowest type for the values. Values of different shapes, and
// objects without fields, are text.
func (c *Column) Type() schema.Type {
	switch {
	case c.objects+c.arrays == 0:
		return c.scalars.narrowest(&c.Notation)
	case c.scalars.values == 0 && c.objects == 0:
		return schema.ListOf(c.element.field())
	case c.scalars.values == 0 && c.arrays == 0 && len(c.Fields) > 0 && len(c.Fields) <= MaxFields:
		return schema.StructOf(c.Schema()...)
	default:
		return schema.Of(schema.String)
	}
}

// Schema returns the fields of an object.
func (c *Column) Schema() schema.Schema { return lists.Map(c.Fields, (*Column).field) }

func (c *Column) field() schema.Field {
	f := schema.Field{Name: c.Name, Type: c.Type()}
	if c.Blank() {
		f.Guess = schema.Blank
	} else if !f.Type.Nested() {
		f.Guess = schema.Guessed
	}
	return f
}

// Admits reports whether seeing one more scalar would leave the type as it is.
func (c *Column) Admits(token Token, text []byte) bool {
	with := c.scalars
	with.observe(token, text, &c.Notation)
	return with.narrowest(&c.Notation).Equal(c.scalars.narrowest(&c.Notation))
}
