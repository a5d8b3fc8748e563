// Package batchtest draws random schemas and batches for property tests, in
// every form that a batch may take between stages.
package batchtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"pgregory.net/rapid"

	"github.com/lakeweir/lakeweir/internal/batch"
	"github.com/lakeweir/lakeweir/internal/schema"
)

var primitives = []schema.Type{
	schema.Of(schema.Int), schema.Of(schema.String), schema.Of(schema.Long), schema.Of(schema.Boolean),
	schema.Of(schema.Byte), schema.Of(schema.Short), schema.Of(schema.Float), schema.Of(schema.Double),
	schema.Of(schema.Date), schema.Of(schema.Timestamp), schema.Of(schema.TimestampTZNs), schema.Of(schema.Binary),
	schema.Of(schema.UUID), schema.FixedOf(3), schema.DecimalOf(18, 2), schema.DecimalOf(38, 4),
}

// Primitive draws a primitive type.
func Primitive(t *rapid.T) schema.Type { return rapid.SampledFrom(primitives).Draw(t, "type") }

// Schema draws a numbered schema whose first columns, as many as flat, are primitive.
func Schema(t *rapid.T, flat int) schema.Schema {
	s := make(schema.Schema, flat+rapid.IntRange(1, 3).Draw(t, "columns"))
	for i := range s {
		depth := 2
		if i < flat {
			depth = 0
		}
		s[i] = schema.Field{Name: fmt.Sprint("c", i), Type: drawType(t, depth)}
	}
	s, _ = s.Numbered(0)
	return s
}

func drawType(t *rapid.T, depth int) schema.Type {
	if depth == 0 {
		return Primitive(t)
	}
	child := func(name string) schema.Field { return schema.Field{Name: name, Type: drawType(t, depth-1)} }
	switch rapid.IntRange(0, 5).Draw(t, "shape") {
	case 3:
		return schema.StructOf(child("a"), child("b"))
	case 4:
		return schema.ListOf(child(""))
	case 5:
		return schema.MapOf(schema.Field{Type: Primitive(t)}, child(""))
	default:
		return Primitive(t)
	}
}

// Rows draws a batch of n rows. Columns may be sliced or dictionary-encoded.
func Rows(t *rapid.T, s schema.Schema, n int) arrow.RecordBatch {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	columns := make([]arrow.Array, len(s))
	for i, field := range s {
		m := maker{Rand: random, nulls: random.IntN(2) == 0, distinct: []int{2, 12, 1000}[random.IntN(3)]}
		skip := random.IntN(2) * random.IntN(11)
		var whole arrow.Array
		if !field.Type.Nested() && random.IntN(2) == 0 {
			whole = m.encoded(field, skip+n)
		} else {
			whole = m.plain(field, skip+n)
		}
		columns[i] = array.NewSlice(whole, int64(skip), int64(skip+n))
	}
	return batch.New(s.Arrow(), columns, n)
}

type maker struct {
	*rand.Rand
	nulls    bool
	distinct int
}

func (m maker) isNull(field schema.Field) bool { return m.nulls && !field.Required && m.IntN(4) == 0 }

func (m maker) plain(field schema.Field, n int) arrow.Array {
	builder := array.NewBuilder(memory.DefaultAllocator, field.Type.Arrow())
	for range n {
		m.appendTo(builder, field)
	}
	return builder.NewArray()
}

// encoded leaves indices that are out of range under the nulls.
func (m maker) encoded(field schema.Field, n int) arrow.Array {
	entries := m.plain(schema.Field{Type: field.Type, Required: true}, 1+m.IntN(min(m.distinct, 300)))
	indices, valid := make([]int32, n), make([]bool, n)
	for i := range n {
		if indices[i], valid[i] = int32(m.IntN(entries.Len())), !m.isNull(field); !valid[i] {
			indices[i] = math.MinInt32
		}
	}
	builder := array.NewInt32Builder(memory.DefaultAllocator)
	builder.AppendValues(indices, valid)
	t := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: entries.DataType()}
	return array.NewDictionaryArray(t, builder.NewArray(), entries)
}

func (m maker) appendTo(builder array.Builder, field schema.Field) {
	if m.isNull(field) {
		builder.AppendNull()
		return
	}
	switch b := builder.(type) {
	case *array.StructBuilder:
		b.Append(true)
		for i, child := range field.Type.Fields {
			m.appendTo(b.FieldBuilder(i), child)
		}
	case *array.MapBuilder:
		b.Append(true)
		for range m.IntN(3) {
			m.appendTo(b.KeyBuilder(), field.Type.Fields[0])
			m.appendTo(b.ItemBuilder(), field.Type.Fields[1])
		}
	case *array.ListBuilder:
		b.Append(true)
		for range m.IntN(4) {
			m.appendTo(b.ValueBuilder(), field.Type.Fields[0])
		}
	default:
		schema.AppendValue(builder, nthValue(field.Type, m.IntN(m.distinct)))
	}
}

var (
	edgeFloats = []float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1)}
	edgeTexts  = []string{"", "\x00", "a", "a\x00", "a\x00b", "ñ", strings.Repeat("long ", 12), strings.Repeat("long ", 13)}
)

// nthValue puts the awkward values first.
func nthValue(t schema.Type, n int) schema.Value {
	mixed := int64(uint64(n) * 0x9E3779B97F4A7C15)
	switch {
	case t.Kind == schema.Boolean:
		return schema.BoolValue(n%2 == 1)
	case t.IsFloating() && n < len(edgeFloats):
		return schema.FloatValue(edgeFloats[n])
	case t.IsFloating():
		return schema.FloatValue(float64(mixed>>44) / 8)
	case t.Kind == schema.Decimal && t.Precision > 18:
		return schema.DecimalValue(decimal128.New(mixed>>50, uint64(mixed)))
	case t.Kind == schema.Decimal:
		return schema.DecimalValue(decimal128.FromI64(mixed >> 8))
	case t.Kind == schema.UUID:
		return schema.BytesValue(fmt.Sprintf("%016x", uint64(mixed)))
	case t.Kind == schema.Fixed:
		return schema.BytesValue(string([]byte{byte(mixed), byte(mixed >> 20), byte(n)}))
	case t.Kind == schema.String || t.Kind == schema.Binary:
		return schema.BytesValue(edgeTexts[n%len(edgeTexts)] + strings.Repeat(fmt.Sprint(n/len(edgeTexts)), min(n/len(edgeTexts), 1)))
	case t.Kind == schema.Date:
		return schema.IntValue(mixed >> 48)
	default:
		return schema.IntValue(mixed >> max(64-t.Arrow().(arrow.FixedWidthDataType).BitWidth(), 10))
	}
}

// Texts spells each row in a way that does not depend on its encoding.
func Texts(rows arrow.RecordBatch) []string {
	texts := make([]string, rows.NumRows())
	for i := range texts {
		for _, column := range rows.Columns() {
			texts[i] += text(column, i) + " "
		}
	}
	return texts
}

func text(column arrow.Array, i int) string {
	if column.IsNull(i) {
		return "null"
	}
	var parts []string
	switch c := column.(type) {
	case *array.Struct:
		for f := range c.NumField() {
			parts = append(parts, text(c.Field(f), i))
		}
	case array.ListLike:
		for j, end := c.ValueOffsets(i); j < end; j++ {
			parts = append(parts, text(c.ListValues(), int(j)))
		}
	default:
		spelled, _ := schema.ValueAt(column, i).MarshalText()
		return string(spelled)
	}
	return "[" + strings.Join(parts, ",") + "]"
}
