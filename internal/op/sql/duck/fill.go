//go:build cgo

package duck

import (
	"errors"
	"unicode/utf8"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// The most digits that DuckDB keeps in a decimal of each size.
const (
	digitsIn16Bits = 4
	digitsIn32Bits = 9
	digitsIn64Bits = 18
)

// filling copies rows of an Arrow array, from start on, to the front of a vector.
type filling struct {
	to    run
	data  arrow.ArrayData
	start int
}

// fill takes the validity of the enclosing struct, if any: DuckDB wants the fields of
// a null struct to be null.
func (f filling) fill(t schema.Type, outer []byte) error {
	if f.to.count == 0 {
		return nil
	}
	valid := f.validity(t, outer)
	switch t.Kind {
	case schema.Void:
	case schema.Struct:
		return f.fields(t, valid)
	case schema.List:
		return f.lists(t.Fields[0].Type)
	case schema.Map:
		return f.lists(schema.StructOf(t.Fields...))
	case schema.Variant:
		return f.variants()
	case schema.String, schema.Binary, schema.Geometry, schema.Geography:
		return f.strings(batch.Offsets(f.data)[f.start:][:f.to.count+1], batch.Bytes(f.data, 2), t.Kind == schema.String)
	case schema.Fixed:
		offsets := make([]int32, f.to.count+1)
		for i := range offsets {
			offsets[i] = int32((f.data.Offset() + f.start + i) * t.Length)
		}
		return f.strings(offsets, batch.Bytes(f.data, 1), false)
	case schema.Boolean:
		values, bits := valuesOf[bool](f.to), batch.Bytes(f.data, 1)
		for i := range values {
			values[i] = bitutil.BitIsSet(bits, f.data.Offset()+f.start+i)
		}
	case schema.UUID:
		put(f, each(uuidNumber))
	case schema.Decimal:
		f.decimals(t.Precision)
	default:
		width := batch.Width(f.data.DataType())
		copy(valuesOf[byte](run{vector: f.to.vector, count: f.to.count * width}),
			batch.Bytes(f.data, 1)[(f.data.Offset()+f.start)*width:])
	}
	return nil
}

func (f filling) validity(t schema.Type, outer []byte) []byte {
	own := batch.Validity(f.data)
	if own == nil && outer == nil && t.Kind != schema.Void {
		return nil
	}
	duckdb.VectorEnsureValidityWritable(f.to.vector)
	valid := f.to.validity()
	switch {
	case t.Kind == schema.Void:
		clear(valid)
	case own != nil:
		bitutil.CopyBitmap(own, f.data.Offset()+f.start, f.to.count, valid, 0)
	default:
		memory.Set(valid, 0xFF)
	}
	for i := range outer {
		valid[i] &= outer[i]
	}
	return valid
}

func put[From, To any](f filling, move func([]To, []From)) {
	move(valuesOf[To](f.to), batch.Values[From](f.data)[f.start:][:f.to.count])
}

func narrow[To integer](to []To, from []huge) {
	for i, v := range from {
		to[i] = To(v.low)
	}
}

func (f filling) decimals(precision int) {
	switch {
	case precision <= digitsIn16Bits:
		put(f, narrow[int16])
	case precision <= digitsIn32Bits:
		put(f, narrow[int32])
	case precision <= digitsIn64Bits:
		put(f, narrow[int64])
	default:
		put(f, same[huge])
	}
}

// strings hands DuckDB all the bytes as one string, and then points into its copy,
// which spares a call for each value.
func (f filling) strings(offsets []int32, data []byte, unicode bool) error {
	base := offsets[0]
	data = data[base:offsets[len(offsets)-1]]
	if unicode && !utf8.Valid(data) {
		return errors.New("a string is not UTF-8; read it with lakeweir scan")
	}
	texts := valuesOf[text](f.to)
	var copied unsafe.Pointer
	for i := range texts {
		value := data[offsets[i]-base : offsets[i+1]-base]
		if len(value) > inlineBytes && copied == nil {
			duckdb.UnsafeVectorAssignStringElementLen(f.to.vector, duckdb.IdxT(i), data)
			copied = *texts[i].pointer()
		}
		texts[i] = text{length: uint32(len(value))}
		if len(value) <= inlineBytes {
			copy(texts[i].inline[:], value)
			continue
		}
		*(*[prefixBytes]byte)(texts[i].inline[:]) = [prefixBytes]byte(value)
		*texts[i].pointer() = unsafe.Add(copied, offsets[i]-base)
	}
	return nil
}

func (f filling) fields(t schema.Type, valid []byte) error {
	for i, field := range t.Fields {
		child := filling{
			to:   run{vector: duckdb.StructVectorGetChild(f.to.vector, duckdb.IdxT(i)), count: f.to.count},
			data: f.data.Children()[i], start: f.data.Offset() + f.start,
		}
		if err := child.fill(field.Type, valid); err != nil {
			return err
		}
	}
	return nil
}

func (f filling) lists(element schema.Type) error {
	offsets := batch.Offsets(f.data)[f.start:]
	entries := valuesOf[listEntry](f.to)
	for i := range entries {
		entries[i] = listEntry{offset: uint64(offsets[i] - offsets[0]), length: uint64(offsets[i+1] - offsets[i])}
	}
	size := int(offsets[len(entries)] - offsets[0])
	if duckdb.ListVectorReserve(f.to.vector, duckdb.IdxT(size)) != duckdb.StateSuccess ||
		duckdb.ListVectorSetSize(f.to.vector, duckdb.IdxT(size)) != duckdb.StateSuccess {
		return option.Errorf("DuckDB has no room for the lists; raise {memory}")
	}
	child := filling{
		to:   run{vector: duckdb.ListVectorGetChild(f.to.vector), count: size},
		data: f.data.Children()[0], start: int(offsets[0]),
	}
	return child.fill(element, nil)
}
