// Package cast turns Arrow arrays of any type into the one Arrow form of a field.
//
// A cast is judged value by value: it keeps the value, or it is refused. So 2.0
// becomes the integer 2 and 2.9 does not, and a column of nulls becomes any
// type. Values that no row shows, such as those below a null struct or outside
// a slice, are never refused. Nothing is copied where nothing changes.
//
// The caller keeps its input and releases the result.
package cast

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Options adjust the cast of one column.
type Options struct {
	// KeepDictionary lets a dictionary of primitives stay one, with int32 indices.
	KeepDictionary bool
	// CheckUTF8 checks Arrow strings, which are otherwise trusted.
	CheckUTF8 bool
	// Metadata is that of the input's field. It tells a UUID, a variant or a shape from other bytes.
	Metadata arrow.Metadata
	// Memo, if set, spares casting a dictionary again for each batch.
	Memo *Memo
}

// Error reports a value that its field cannot hold.
type Error struct {
	Row  int    // position in the array, from 0
	Path string // the column's name, then those of the nested fields, joined by dots
	Err  error  // what is wrong, then the remedy
}

func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string {
	return fmt.Sprintf("row %d, column %q: %v", e.Row+1, e.Path, e.Err)
}

// ErrRequired is the fault of a null in a required field.
var ErrRequired = errors.New("the value is null, but the column is required; give it a value")

// Array casts a to the field. The error for a bad value is an *Error.
func Array(a arrow.Array, to schema.Field, o Options) (arrow.Array, error) {
	out, bad, err := Sift(a, to, o)
	if len(bad) > 0 {
		out.Release()
		return nil, &bad[0]
	}
	return out, err
}

// Sift is Array that goes on past bad values. It returns one Error for each bad
// row, in order; the result holds something arbitrary in those rows. An error
// means that the column as a whole does not fit.
func Sift(a arrow.Array, to schema.Field, o Options) (out arrow.Array, bad []Error, err error) {
	c := caster{Options: o, to: to.Type, path: to.Name}
	if out, err = c.field(batch.Decoded(a), to.Required); err != nil {
		return nil, nil, err
	}
	return out, c.bad, nil
}

// caster casts one array, and collects its bad rows.
type caster struct {
	Options
	to   schema.Type
	path string
	bad  []Error
}

func (c *caster) refuse(row int, err error) {
	c.bad = append(c.bad, Error{Row: row, Path: c.path, Err: err})
}

func (c *caster) field(a arrow.Array, required bool) (arrow.Array, error) {
	out, err := c.values(a)
	if err != nil {
		return nil, err
	}
	if required && out.NullN() > 0 {
		for row := range out.Len() {
			if out.IsNull(row) {
				c.refuse(row, ErrRequired)
			}
		}
	}
	slices.SortStableFunc(c.bad, func(a, b Error) int { return cmp.Compare(a.Row, b.Row) })
	c.bad = slices.CompactFunc(c.bad, func(a, b Error) bool { return a.Row == b.Row })
	return out, nil
}

func (c *caster) values(a arrow.Array) (arrow.Array, error) {
	// A struct takes the parts in which a variant is stored.
	fromVariant := c.to.Kind != schema.Variant && c.to.Kind != schema.Struct && c.marked(a).Kind == schema.Variant
	if !fromVariant && !c.inspects(c.to) && arrow.TypeEqual(a.DataType(), c.to.Arrow()) {
		return retained(a), nil
	}
	switch a := a.(type) {
	case *array.Null:
		return c.nulls(a.Len()), nil
	case array.ExtensionArray:
		c.Metadata = schema.ExtensionMetadata(a.ExtensionType())
		return c.values(a.Storage())
	case *array.Dictionary:
		return c.dictionary(a)
	case *array.RunEndEncoded:
		return c.runs(a)
	}
	switch {
	case fromVariant:
		return c.fromVariant(a)
	case c.to.Kind == schema.Variant:
		return c.toVariant(a)
	}
	switch a := a.(type) {
	case *array.Struct:
		if c.to.Kind == schema.Struct {
			return c.structs(a)
		}
	case array.ListLike:
		if _, isMap := a.(*array.Map); (isMap && c.to.Kind == schema.Map) || (!isMap && c.to.Kind == schema.List) {
			return c.lists(a)
		}
	default:
		if !c.to.Nested() && c.to.Kind != schema.Void {
			return c.primitives(a)
		}
	}
	return c.mismatch(a), nil
}

// inspects reports whether an array that has t's Arrow form may still be wrong.
func (c *caster) inspects(t schema.Type) bool {
	return t.Kind == schema.Decimal || t.Kind == schema.Time || t.Opaque() || (t.Kind == schema.String && c.CheckUTF8) ||
		slices.ContainsFunc(t.Fields, func(f schema.Field) bool { return f.Required || c.inspects(f.Type) })
}

func (c *caster) primitives(a arrow.Array) (arrow.Array, error) {
	if value := bytesOf(a); value != nil {
		return c.fromBytes(a, value)
	}
	var out arrow.Array
	id := a.DataType().ID()
	switch {
	case c.to.Kind == schema.String:
		return c.toText(a)
	case c.to.Kind == schema.Boolean && arrow.IsInteger(id):
		out = c.parse(a, spelling(a))
	case arrow.IsInteger(id):
		out = c.fromIntegers(a)
	case arrow.IsFloating(id) || id == arrow.FLOAT16:
		out = c.fromFloats(a)
	case arrow.IsDecimal(id):
		out = c.fromDecimals(a)
	default:
		out = c.fromTimes(a)
	}
	if out == nil {
		out = c.mismatch(a)
	}
	return out, nil
}

// mismatch is the cast between types that share no value but null.
func (c *caster) mismatch(a arrow.Array) arrow.Array {
	name := a.DataType().String()
	if natural, err := schema.FieldFromArrow(arrow.Field{Type: a.DataType()}); err == nil {
		name = natural.Type.String()
	}
	spell := spelling(a)
	for row := range a.Len() {
		if a.IsValid(row) {
			c.refuse(row, fmt.Errorf("%s is of type %s, which cannot become %s; convert the column first",
				shorten(spell(row)), name, c.to))
		}
	}
	return c.nulls(a.Len())
}

func (c *caster) nulls(n int) arrow.Array {
	return batch.Repeat(schema.Field{Type: c.to}, schema.Value{}, n)
}
