// Package batch rearranges the rows of Arrow record batches.
//
// Its kernels take the one Arrow form of each type, sliced or not, and
// dictionaries with int32 indices. They leave their arguments as they are.
// Results lie in pooled buffers, and the caller releases them. Arrow counts the
// bytes of a string column in 32 bits, so callers keep each result under 2 GiB.
package batch

import (
	"math"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/base/budget"
)

// New returns a batch of columns, which it takes over from the caller. The
// fields are those of like, but for types that differ by dictionary encoding.
func New(like *arrow.Schema, columns []arrow.Array, rows int) arrow.RecordBatch {
	var fields []arrow.Field
	for i, column := range columns {
		if column.DataType().ID() != like.Field(i).Type.ID() {
			if fields == nil {
				fields = like.Fields()
			}
			fields[i].Type = column.DataType()
		}
	}
	if fields != nil {
		like = arrow.NewSchema(fields, nil)
	}
	result := array.NewRecordBatch(like, columns, int64(rows))
	Release(columns)
	return result
}

// Extend returns rows with further columns, which it takes over from the caller.
// like has the fields of all.
func Extend(like *arrow.Schema, rows arrow.RecordBatch, more ...arrow.Array) arrow.RecordBatch {
	for _, column := range rows.Columns() {
		column.Retain()
	}
	return New(like, slices.Concat(rows.Columns(), more), int(rows.NumRows()))
}

// Select returns the columns at the given positions, without copying them.
func Select(rows arrow.RecordBatch, positions []int) arrow.RecordBatch {
	fields, columns := make([]arrow.Field, len(positions)), make([]arrow.Array, len(positions))
	for i, position := range positions {
		fields[i], columns[i] = rows.Schema().Field(position), rows.Column(position)
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, rows.NumRows())
}

// Field returns the column, or the field within structs, that path leads to. It
// is null wherever a struct above it is.
func Field(rows arrow.RecordBatch, path []int) arrow.Array {
	column := Decoded(rows.Column(path[0]))
	column.Retain()
	for _, position := range path[1:] {
		parent := column
		column = child(parent.(*array.Struct), position)
		parent.Release()
	}
	return column
}

func child(parent *array.Struct, position int) arrow.Array {
	field := parent.Field(position)
	if parent.NullN() == 0 || field.DataType().ID() == arrow.NULL {
		field.Retain()
		return field
	}
	data := field.Data()
	valid := zeroed(bitmapBytes(data.Offset() + data.Len()))
	defer valid.Release()
	for i := range data.Len() {
		if parent.IsValid(i) && field.IsValid(i) {
			bitutil.SetBit(valid.Bytes(), data.Offset()+i)
		}
	}
	buffers := append([]*memory.Buffer{valid}, data.Buffers()[1:]...)
	return Array(array.NewData(data.DataType(), data.Len(), buffers, data.Children(), array.UnknownNullCount, data.Offset()))
}

// Array turns data, which it takes over from the caller, into an array.
func Array(data arrow.ArrayData) arrow.Array {
	defer data.Release()
	return array.MakeFromData(data)
}

// Assemble returns array data made of buffers and children, which it takes over
// from the caller. The first buffer is the validity bitmap, or nil.
func Assemble(t arrow.DataType, rows int, buffers []*memory.Buffer, children ...arrow.ArrayData) *array.Data {
	nulls := 0
	switch {
	case t.ID() == arrow.NULL:
		nulls = rows
	case buffers[0] != nil:
		nulls = rows - bitutil.CountSetBits(buffers[0].Bytes(), 0, rows)
	}
	data := array.NewData(t, rows, buffers, children, nulls, 0)
	for _, buffer := range buffers {
		if buffer != nil {
			buffer.Release()
		}
	}
	Release(children)
	return data
}

// WithValues returns a column of fixed-width values, which it takes over, that
// is null where like is.
func WithValues(t arrow.DataType, like arrow.ArrayData, values *memory.Buffer) *array.Data {
	var valid *memory.Buffer
	if bits := Validity(like); bits != nil {
		valid = zeroed(bitmapBytes(like.Len()))
		bitutil.CopyBitmap(bits, like.Offset(), like.Len(), valid.Bytes(), 0)
	}
	return Assemble(t, like.Len(), []*memory.Buffer{valid, values})
}

// Values returns the fixed-width values of data, or a dictionary's indices.
func Values[T any](data arrow.ArrayData) []T {
	if data.Len() == 0 {
		return nil
	}
	return View[T](data.Buffers()[1].Bytes())[data.Offset() : data.Offset()+data.Len()]
}

// View returns raw as values of a type that holds no pointers.
func View[T any](raw []byte) []T {
	var value T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(raw))), len(raw)/int(unsafe.Sizeof(value)))
}

// Allocate returns a pooled buffer of n arbitrary values.
func Allocate[T any](n int) (*memory.Buffer, []T) {
	var value T
	buffer := budget.Buffer(n * int(unsafe.Sizeof(value)))
	return buffer, View[T](buffer.Bytes())
}

// Sequence returns n longs that count up from first.
func Sequence(first int64, n int) arrow.Array {
	buffer, values := Allocate[int64](n)
	for i := range values {
		values[i] = first + int64(i)
	}
	return Array(Assemble(arrow.PrimitiveTypes.Int64, n, []*memory.Buffer{nil, buffer}))
}

// Offsets returns one offset for each string or list in data, and one more.
func Offsets(data arrow.ArrayData) []int32 {
	if data.Len() == 0 {
		return []int32{0}
	}
	return View[int32](data.Buffers()[1].Bytes())[data.Offset() : data.Offset()+data.Len()+1]
}

// Bytes returns one of data's buffers, from its start.
func Bytes(data arrow.ArrayData, buffer int) []byte {
	if b := data.Buffers()[buffer]; b != nil {
		return b.Bytes()
	}
	return nil
}

// Validity returns data's validity bitmap, in which its first row is at
// data.Offset(), or nil if no row is null. A void column has none.
func Validity(data arrow.ArrayData) []byte {
	if data.NullN() == 0 || len(data.Buffers()) == 0 {
		return nil
	}
	return Bytes(data, 0)
}

// Width returns the bytes in a value of a fixed-width type, and 0 for a boolean.
func Width(t arrow.DataType) int { return t.(arrow.FixedWidthDataType).BitWidth() / 8 }

func bitmapBytes(bits int) int { return (bits + 7) / 8 }

func zeroed(n int) *memory.Buffer {
	buffer := budget.Buffer(n)
	clear(buffer.Bytes())
	return buffer
}

func checkOffset(total int) {
	if total > math.MaxInt32 {
		panic("batch: a column would hold more than 2 GiB")
	}
}

// Release releases each of several arrays, buffers or batches.
func Release[T interface{ Release() }](items []T) {
	for _, item := range items {
		item.Release()
	}
}

// PackBits turns bytes that are 0 or 1 into bits, in place.
func PackBits(flags []byte) []byte {
	for i, flag := range flags {
		if i&7 == 0 {
			flags[i>>3] = flag
		} else {
			flags[i>>3] |= flag << (i & 7)
		}
	}
	return flags[:bitmapBytes(len(flags))]
}
