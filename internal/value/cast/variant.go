package cast

import (
	"fmt"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/variant"
)

// toVariant takes text as JSON, bytes as cells, a struct that is a stored
// variant as that, and any other value as itself.
func (c *caster) toVariant(a arrow.Array) (arrow.Array, error) {
	var builder variant.Builder
	value := bytesOf(a)
	switch {
	case isText(a.DataType()):
		return c.cells(a, func(dst []byte, row int) ([]byte, error) { return builder.AppendParsed(dst, borrow(value(row))) })
	case value != nil && a.DataType().ID() != arrow.FIXED_SIZE_BINARY:
		c.checkEach(a, value, variant.Check)
		return c.variableWidth(a, value)
	}
	from := arrow.Field{Name: c.path, Type: a.DataType(), Nullable: true, Metadata: c.Metadata}
	stored := c.marked(a).Kind == schema.Variant
	if stored {
		from.Metadata = arrow.Metadata{}
	}
	natural, err := schema.FieldFromArrow(from)
	if err != nil {
		return nil, err
	}
	plain, bad, err := Sift(a, natural, Options{CheckUTF8: true, Metadata: from.Metadata})
	if err != nil {
		return nil, err
	}
	defer plain.Release()
	c.bad = append(c.bad, bad...)
	if stored || variant.LooksStored(natural.Type) {
		assembler, err := variant.NewAssembler(natural.Type, plain.(*array.Struct))
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", c.path, err)
		}
		return c.cells(a, assembler.Append)
	}
	add := variant.RowsOf(natural.Type, plain)
	return c.cells(a, func(dst []byte, row int) ([]byte, error) {
		return builder.Append(dst, func() error { return add(&builder, row) })
	})
}

// marked returns the type that an array has by its field's metadata, or none.
func (c *caster) marked(a arrow.Array) schema.Type {
	if c.Metadata.Len() == 0 {
		return schema.Type{}
	}
	field, _ := schema.FieldFromArrow(arrow.Field{Type: a.DataType(), Metadata: c.Metadata})
	return field.Type
}

func borrow(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

func (c *caster) checkEach(a arrow.Array, value func(int) string, check func([]byte) error) {
	for row := range a.Len() {
		if a.IsNull(row) {
			continue
		}
		if err := check(borrow(value(row))); err != nil {
			c.refuse(row, err)
		}
	}
}

// cells packs what build appends for each row of like that is not null.
func (c *caster) cells(like arrow.Array, build func(dst []byte, row int) ([]byte, error)) (arrow.Array, error) {
	var cell []byte
	return c.pack(like, func(row int) string {
		var err error
		if cell, err = build(cell[:0], row); err != nil {
			c.refuse(row, err)
			return variant.Null
		}
		return unsafe.String(unsafe.SliceData(cell), len(cell))
	})
}

// fromVariant casts variants as the same JSON would be read into the column.
func (c *caster) fromVariant(a arrow.Array) (arrow.Array, error) {
	cells, bad, err := Sift(a, schema.Field{Name: c.path, Type: schema.Of(schema.Variant)}, Options{Metadata: c.Metadata})
	if err != nil {
		return nil, err
	}
	defer cells.Release()
	c.bad = append(c.bad, bad...)
	texts := array.NewStringBuilder(memory.DefaultAllocator)
	defer texts.Release()
	for row := range cells.Len() {
		text, present := "", cells.IsValid(row)
		if len(bad) > 0 && bad[0].Row == row {
			bad, present = bad[1:], false
		}
		if present {
			text, present = variant.Open(cells.(*array.Binary).Value(row)).Text()
		}
		texts.AppendValues([]string{text}, []bool{present})
	}
	spelled := texts.NewArray()
	defer spelled.Release()
	c.Metadata = arrow.Metadata{}
	if c.to.Kind == schema.Binary {
		return c.parse(spelled, bytesOf(spelled)), nil
	}
	return c.values(spelled)
}

// toSpatial takes WKB, or text that spells it in hexadecimal.
func (c *caster) toSpatial(a arrow.Array, value func(int) string) (arrow.Array, error) {
	from := c.marked(a)
	switch {
	case isText(a.DataType()):
		return c.parse(a, value), nil
	case from.IsSpatial() && !from.SameSpace(c.to):
		return nil, fmt.Errorf("column %q is %.200s in the input, but %s in the table, and shapes are not converted; convert them first",
			c.path, from, c.to)
	case c.CheckUTF8 || !from.IsSpatial():
		c.checkEach(a, value, literal.CheckWKB)
	}
	return c.variableWidth(a, value)
}
