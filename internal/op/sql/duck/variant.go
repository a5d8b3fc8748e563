//go:build cgo

package duck

import (
	"context"
	"encoding/binary"
	"math"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/variant"
)

// variantLayout is how a vector holds a VARIANT. Each of a row's values has a tag, and its
// bytes in data; the first is the whole. Those of an object or an array lead to a run of
// children. DuckDB's own conversions are not used: they take JSON's null for no value.
var variantLayout, _ = schema.ParseType(
	"struct<keys list<string>, children list<struct<key int, value int>>, values list<struct<tag byte, at int>>, data binary>")

// The tags.
const (
	tagNull = iota
	tagTrue
	tagFalse
	tagInt8
	tagInt16
	tagInt32
	tagInt64
	tagInt128
	tagUint8
	tagUint16
	tagUint32
	tagUint64
	tagUint128
	tagFloat
	tagDouble
	tagDecimal
	tagString
	tagBlob
	tagUUID
	tagDate
	tagTime
	_ // a time in nanoseconds
	tagSeconds
	tagMillis
	tagTimestamp
	tagTimestampNs
	_ // a time with a zone
	tagTimestampTZ
	_ // an interval
	tagObject
	tagArray
	_ // a number of any length
	_ // bits
	_ // a geometry
	tagTimestampTZNs
)

// counts are the tags of signed numbers, by their kind.
var counts = map[schema.Kind]struct{ tag, width int }{
	schema.Byte: {tagInt8, 1}, schema.Short: {tagInt16, 2}, schema.Int: {tagInt32, 4}, schema.Long: {tagInt64, 8},
	schema.Date: {tagDate, 4}, schema.Time: {tagTime, 8}, schema.Timestamp: {tagTimestamp, 8}, schema.TimestampNs: {tagTimestampNs, 8},
	schema.TimestampTZ: {tagTimestampTZ, 8}, schema.TimestampTZNs: {tagTimestampTZNs, 8},
}

var le = binary.LittleEndian

// variantList is the type VARIANT[], which gives out copies of its element's. DuckDB's
// interface makes VARIANT itself without its layout, so a query has to.
var variantList struct {
	duckdb.LogicalType
	sync.Mutex
}

func (db *DB) learnVariant(ctx context.Context) error {
	variantList.Lock()
	defer variantList.Unlock()
	if variantList.Ptr != nil {
		return nil
	}
	q, err := db.Prepare(ctx, "SELECT NULL::VARIANT[]")
	if err != nil {
		return err
	}
	defer q.Close()
	variantList.LogicalType = duckdb.PreparedStatementColumnLogicalType(q.prepared, 0)
	return nil
}

// variantShape is variantLayout, to be gathered.
func variantShape() *shape {
	s, _ := shapeOf(logicalType(variantLayout))
	return s
}

func (f filling) variants() error {
	cells := batch.Array(array.NewSliceData(f.data, int64(f.start), int64(f.start+f.to.count))).(*array.Binary)
	defer cells.Release()
	rows := array.NewStructBuilder(memory.DefaultAllocator, variantLayout.Arrow().(*arrow.StructType))
	defer rows.Release()
	var row variantRow
	for i := range cells.Len() {
		if cells.IsNull(i) {
			rows.AppendNull()
			continue
		}
		row = variantRow{row.keys[:0], row.children[:0], row.values[:0], row.data[:0]}
		row.add(variant.Open(cells.Value(i)))
		row.appendTo(rows)
	}
	built := rows.NewArray()
	defer built.Release()
	return filling{to: f.to, data: built.Data()}.fields(variantLayout, f.to.validity())
}

// variantRow is one row of variantLayout. An element has the key -1.
type variantRow struct {
	keys     []string
	children []struct{ key, value int }
	values   []struct{ tag, at int }
	data     []byte
}

func (r *variantRow) add(v variant.Value) {
	own := len(r.values)
	r.values = append(r.values, struct{ tag, at int }{tagArray, len(r.data)})
	if v.IsObject() {
		r.values[own].tag = tagObject
	} else if !v.IsArray() {
		r.values[own].tag = r.addScalar(v.Scalar())
		return
	}
	members, first := v.Members(), len(r.children)
	r.data = binary.AppendUvarint(r.data, uint64(members.Len))
	if members.Len > 0 {
		r.data = binary.AppendUvarint(r.data, uint64(first))
	}
	r.children = append(r.children, make([]struct{ key, value int }, members.Len)...)
	for i := range members.Len {
		child := &r.children[first+i]
		child.key, child.value = -1, len(r.values)
		if v.IsObject() {
			child.key, r.keys = len(r.keys), append(r.keys, members.Name(i))
		}
		r.add(members.At(i))
	}
}

func (r *variantRow) addScalar(t schema.Type, v schema.Value) (tag int) {
	switch t.Kind {
	case schema.Void:
		return tagNull
	case schema.Boolean:
		return tagFalse - int(v.Int())
	case schema.Float:
		r.data = le.AppendUint32(r.data, math.Float32bits(float32(v.Float())))
		return tagFloat
	case schema.Double:
		r.data = le.AppendUint64(r.data, math.Float64bits(v.Float()))
		return tagDouble
	case schema.Decimal:
		r.data = append(r.data, byte(t.Precision), byte(t.Scale))
		r.addNumber(huge{v.Decimal().LowBits(), v.Decimal().HighBits()}, decimalWidth(t.Precision))
		return tagDecimal
	case schema.UUID:
		r.addNumber(uuidNumber([16]byte([]byte(v.Bytes()))), 16)
		return tagUUID
	case schema.String, schema.Binary:
		r.data = append(binary.AppendUvarint(r.data, uint64(len(v.Bytes()))), v.Bytes()...)
		if t.Kind == schema.Binary {
			return tagBlob
		}
		return tagString
	default:
		r.addNumber(huge{low: uint64(v.Int())}, counts[t.Kind].width)
		return counts[t.Kind].tag
	}
}

func (r *variantRow) addNumber(n huge, width int) {
	r.data = le.AppendUint64(le.AppendUint64(r.data, n.low), uint64(n.high))[:len(r.data)+width]
}

func decimalWidth(precision int) int {
	switch {
	case precision <= digitsIn16Bits:
		return 2
	case precision <= digitsIn32Bits:
		return 4
	case precision <= digitsIn64Bits:
		return 8
	default:
		return 16
	}
}

func (r *variantRow) appendTo(rows *array.StructBuilder) {
	rows.Append(true)
	list := func(field int) array.Builder {
		lists := rows.FieldBuilder(field).(*array.ListBuilder)
		lists.Append(true)
		return lists.ValueBuilder()
	}
	list(0).(*array.StringBuilder).AppendValues(r.keys, nil)
	children, values := list(1).(*array.StructBuilder), list(2).(*array.StructBuilder)
	for _, child := range r.children {
		children.Append(true)
		if keys := children.FieldBuilder(0).(*array.Int32Builder); child.key < 0 {
			keys.AppendNull()
		} else {
			keys.Append(int32(child.key))
		}
		children.FieldBuilder(1).(*array.Int32Builder).Append(int32(child.value))
	}
	for _, value := range r.values {
		values.Append(true)
		values.FieldBuilder(0).(*array.Int8Builder).Append(int8(value.tag))
		values.FieldBuilder(1).(*array.Int32Builder).Append(int32(value.at))
	}
	rows.FieldBuilder(3).(*array.BinaryBuilder).Append(r.data)
}
