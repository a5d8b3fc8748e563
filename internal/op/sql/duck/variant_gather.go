//go:build cgo

package duck

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/variant"
)

var errNotForVariant = errors.New("a table's variant cannot hold an interval, bits, a shape, or such a time or number; cast that part to VARCHAR")

// variantReader makes cells of rows in variantLayout.
type variantReader struct {
	variant.Builder
	keys                 *array.String
	childKeys, childAt   []int32
	tags                 []int8
	starts               []int32
	data                 []byte
	key0, child0, value0 int // where the row's lists start
}

func (s *shape) gatherVariants(runs []run) (arrow.ArrayData, *badValue) {
	data, bad := s.children[0].gather(runs)
	if bad != nil {
		return nil, bad
	}
	rows := batch.Array(data).(*array.Struct)
	defer rows.Release()
	list := func(field int) *array.List { return rows.Field(field).(*array.List) }
	children, values := list(1).ListValues().Data().Children(), list(2).ListValues().Data().Children()
	r := variantReader{
		keys: list(0).ListValues().(*array.String), childKeys: batch.Values[int32](children[0]), childAt: batch.Values[int32](children[1]),
		tags: batch.Values[int8](values[0]), starts: batch.Values[int32](values[1]),
	}
	cells := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	defer cells.Release()
	var cell []byte
	for row := range rows.Len() {
		if rows.IsNull(row) {
			cells.AppendNull()
			continue
		}
		r.key0, r.child0, r.value0 = int(list(0).Offsets()[row]), int(list(1).Offsets()[row]), int(list(2).Offsets()[row])
		r.data = rows.Field(3).(*array.Binary).Value(row)
		var err error
		if cell, err = r.Append(cell[:0], func() error { return r.add(0) }); err != nil {
			return nil, &badValue{row, err}
		}
		cells.Append(cell)
	}
	built := cells.NewArray()
	defer built.Release()
	built.Data().Retain()
	return built.Data(), nil
}

func (r *variantReader) add(value int) error {
	tag, data := int(r.tags[r.value0+value]), r.data[r.starts[r.value0+value]:]
	if tag != tagObject && tag != tagArray {
		t, v, err := scalarOf(tag, data)
		if err != nil {
			return err
		}
		return r.Scalar(t, v)
	}
	count, width := binary.Uvarint(data)
	first, _ := binary.Uvarint(data[width:])
	nest := r.Begin()
	for i := range int(count) {
		child := r.child0 + int(first) + i
		if tag == tagObject {
			r.Member(nest, r.keys.Value(r.key0+int(r.childKeys[child])))
		} else {
			r.Element(nest)
		}
		if err := r.add(int(r.childAt[child])); err != nil {
			return err
		}
	}
	if tag == tagObject {
		return r.EndObject(nest)
	}
	return r.EndArray(nest)
}

// numberOf widens a little-endian number.
func numberOf(data []byte, width int, signed bool) decimal128.Num {
	var wide [16]byte
	if signed && data[width-1] >= 0x80 {
		memory.Set(wide[:], 0xFF)
	}
	copy(wide[:], data[:width])
	return decimal128.New(int64(le.Uint64(wide[8:])), le.Uint64(wide[:]))
}

func scalarOf(tag int, data []byte) (t schema.Type, v schema.Value, err error) {
	switch tag {
	case tagNull:
	case tagTrue, tagFalse:
		t, v = schema.Of(schema.Boolean), schema.BoolValue(tag == tagTrue)
	case tagInt8, tagInt16, tagInt32, tagInt64, tagInt128:
		return wholeNumber(numberOf(data, 1<<(tag-tagInt8), true), true)
	case tagUint8, tagUint16, tagUint32, tagUint64, tagUint128:
		return wholeNumber(numberOf(data, 1<<(tag-tagUint8), false), false)
	case tagFloat:
		t, v = schema.Of(schema.Float), schema.FloatValue(float64(math.Float32frombits(le.Uint32(data))))
	case tagDouble:
		t, v = schema.Of(schema.Double), schema.FloatValue(math.Float64frombits(le.Uint64(data)))
	case tagDecimal:
		t = schema.DecimalOf(int(data[0]), int(data[1]))
		v = schema.DecimalValue(numberOf(data[2:], decimalWidth(t.Precision), true))
	case tagString, tagBlob:
		length, width := binary.Uvarint(data)
		t, v = schema.Of(schema.String), schema.BytesValue(string(data[width:][:length]))
		if tag == tagBlob {
			t = schema.Of(schema.Binary)
		}
	case tagUUID:
		id := uuidBytes(huge{le.Uint64(data), int64(le.Uint64(data[8:]))})
		t, v = schema.Of(schema.UUID), schema.BytesValue(string(id[:]))
	case tagSeconds:
		return moment(schema.Timestamp, data, 1e6)
	case tagMillis:
		return moment(schema.Timestamp, data, 1e3)
	default:
		for kind, count := range counts {
			if count.tag == tag {
				return moment(kind, data, 1)
			}
		}
		err = errNotForVariant
	}
	return t, v, err
}

func wholeNumber(n decimal128.Num, signed bool) (schema.Type, schema.Value, error) {
	limit := decimal128.GetScaleMultiplier(schema.MaxPrecision)
	switch small := int64(n.LowBits()); {
	case !n.Less(limit) || !limit.Negate().Less(n) || !signed && n.Sign() < 0:
		return schema.Type{}, schema.Value{}, errTooLong
	case n == decimal128.FromI64(small):
		return schema.Of(schema.Long), schema.IntValue(small), nil
	default:
		return schema.DecimalOf(schema.MaxPrecision, 0), schema.DecimalValue(n), nil
	}
}

func moment(kind schema.Kind, data []byte, scale int64) (schema.Type, schema.Value, error) {
	width := counts[kind].width
	n, limit := int64(numberOf(data, width, true).LowBits()), (int64(1)<<(8*width-1)-1)/scale
	if n >= limit || n <= -limit {
		return schema.Type{}, schema.Value{}, errInfinite
	}
	return schema.Of(kind), schema.IntValue(n * scale), nil
}
