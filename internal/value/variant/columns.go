package variant

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Row adds the value of a row to a builder.
type Row func(b *Builder, row int) error

// RowsOf returns the rows of a column of any type, in its Arrow form. A struct and a map
// become objects.
func RowsOf(t schema.Type, column arrow.Array) Row {
	add := func(b *Builder, row int) error { return b.Scalar(t, schema.ValueAt(column, row)) }
	switch c := column.(type) {
	case *array.Struct:
		add = structRows(t, c)
	case *array.Map:
		add = mapRows(t, c)
	case *array.List:
		add = listRows(c, RowsOf(t.Fields[0].Type, c.ListValues()))
	}
	return func(b *Builder, row int) error {
		if column.IsNull(row) {
			return b.values.AppendNull()
		}
		return add(b, row)
	}
}

func structRows(t schema.Type, column *array.Struct) Row {
	fields := make([]Row, len(t.Fields))
	for i, f := range t.Fields {
		fields[i] = RowsOf(f.Type, column.Field(i))
	}
	return func(b *Builder, row int) error {
		object := b.Begin()
		for i, add := range fields {
			b.Member(object, t.Fields[i].Name)
			if err := add(b, row); err != nil {
				return err
			}
		}
		return b.EndObject(object)
	}
}

func mapRows(t schema.Type, column *array.Map) Row {
	key, add := t.Fields[0].Type, RowsOf(t.Fields[1].Type, column.Items())
	return func(b *Builder, row int) error {
		if !key.Comparable() {
			return errors.New("the keys of the map cannot be the names in an object; convert the column first")
		}
		object := b.Begin()
		start, end := column.ValueOffsets(row)
		for i := int(start); i < int(end); i++ {
			b.Member(object, key.Format(schema.ValueAt(column.Keys(), i)))
			if err := add(b, i); err != nil {
				return err
			}
		}
		return b.EndObject(object)
	}
}

func listRows(column *array.List, add Row) Row {
	return func(b *Builder, row int) error {
		elements := b.Begin()
		start, end := column.ValueOffsets(row)
		for i := int(start); i < int(end); i++ {
			b.Element(elements)
			if err := add(b, i); err != nil {
				return err
			}
		}
		return b.EndArray(elements)
	}
}

// Holds reports whether t is a variant, or has one within it.
func Holds(t schema.Type) bool {
	return t.Kind == schema.Variant || slices.ContainsFunc(t.Fields, func(f schema.Field) bool { return Holds(f.Type) })
}

// Form is another type as which variants are handed on. Values converts a column of cells.
type Form struct {
	Field  func(*schema.Field)
	Values func(cells *array.Binary) arrow.ArrayData
}

// Schema returns columns with each variant, at any depth, in this form.
func (f Form) Schema(columns schema.Schema) schema.Schema {
	return columns.Rewrite(func(field *schema.Field) {
		if field.Type.Kind == schema.Variant {
			f.Field(field)
		}
	})
}

// Batch returns rows of the columns as Schema describes them. The caller releases them.
func (f Form) Batch(columns schema.Schema, rows arrow.RecordBatch) arrow.RecordBatch {
	if !Holds(schema.StructOf(columns...)) {
		rows.Retain()
		return rows
	}
	as := f.Schema(columns).Arrow()
	converted := make([]arrow.Array, len(columns))
	for i, column := range columns {
		converted[i] = rows.Column(i)
		if Holds(column.Type) {
			converted[i] = batch.Array(f.convert(column.Type, rows.Column(i).Data(), as.Field(i).Type))
		} else {
			converted[i].Retain()
		}
	}
	return batch.New(as, converted, int(rows.NumRows()))
}

func (f Form) convert(t schema.Type, data arrow.ArrayData, as arrow.DataType) arrow.ArrayData {
	if !Holds(t) {
		data.Retain()
		return data
	}
	if t.Kind == schema.Variant {
		cells := batch.Array(batch.Expand(data))
		defer cells.Release()
		return f.Values(cells.(*array.Binary))
	}
	fields := t.Fields
	if t.Kind == schema.Map {
		fields = []schema.Field{{Type: schema.StructOf(fields...)}}
	}
	children := make([]arrow.ArrayData, len(fields))
	for i, field := range fields {
		children[i] = f.convert(field.Type, data.Children()[i], as.(arrow.NestedType).Fields()[i].Type)
	}
	defer batch.Release(children)
	return array.NewData(as, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
}

// AsJSON is variants as text.
var AsJSON = Form{
	Field: func(f *schema.Field) { f.Type = schema.Of(schema.String) },
	Values: func(cells *array.Binary) arrow.ArrayData {
		var text []byte
		return mapped(cells, arrow.BinaryTypes.String, func(cell []byte) []byte {
			text = Open(cell).AppendJSON(text[:0], Quote)
			return text
		})
	},
}

// Stored is the group in which a file holds a variant that is not shredded.
var Stored = schema.StructOf(
	schema.Field{Name: metadataName, Type: schema.Of(schema.Binary), Required: true},
	schema.Field{Name: valueName, Type: schema.Of(schema.Binary), Required: true},
)

// AsStored is variants as Stored.
var AsStored = Form{
	Field: func(f *schema.Field) { f.Type = Stored },
	Values: func(cells *array.Binary) arrow.ArrayData {
		metadata := mapped(cells, arrow.BinaryTypes.Binary, func(cell []byte) []byte {
			part, _ := Parts(cell)
			return part
		})
		values := mapped(cells, arrow.BinaryTypes.Binary, func(cell []byte) []byte { return Open(cell).data })
		parts := []arrow.ArrayData{metadata, values}
		defer batch.Release(parts)
		return array.NewData(Stored.Arrow(), cells.Len(), values.Buffers()[:1], parts, cells.NullN(), 0)
	},
}

func mapped(cells *array.Binary, as arrow.BinaryDataType, convert func(cell []byte) []byte) arrow.ArrayData {
	out := array.NewBinaryBuilder(memory.DefaultAllocator, as)
	defer out.Release()
	out.Reserve(cells.Len())
	for row := range cells.Len() {
		if cells.IsNull(row) {
			out.AppendNull()
		} else {
			out.Append(convert(cells.Value(row)))
		}
	}
	built := out.NewBinaryArray()
	defer built.Release()
	built.Data().Retain()
	return built.Data()
}
