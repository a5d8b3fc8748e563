package encode

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

var le = binary.LittleEndian

// lengthBytes is the size of the length before a plain byte array.
const lengthBytes = 4

// physical is how the values of a type are stored.
type physical struct {
	kind format.Type
	// width is the bytes in a plain value, or zero if they vary. A boolean has a
	// whole byte until its page is finished.
	width int
	// appendPlain appends the plain encoding of the selected values.
	appendPlain func(dst *buffer, data arrow.ArrayData, picked selection, width int) error
	// bounds finds Min, Max and NaNs of one or more plain values.
	bounds func(plain []byte, width int) schema.Stats
}

func physicalOf(t schema.Type) (physical, bool) {
	switch t.Kind {
	case schema.Boolean:
		return physical{format.Boolean, 1, appendBooleans, integerBounds[int8]}, true
	case schema.Byte:
		return physical{format.Int32, 4, appendWidened[int8], integerBounds[int32]}, true
	case schema.Short:
		return physical{format.Int32, 4, appendWidened[int16], integerBounds[int32]}, true
	case schema.Int, schema.Date, schema.Void:
		return physical{format.Int32, 4, appendWords[int32], integerBounds[int32]}, true
	case schema.Long, schema.Time, schema.Timestamp, schema.TimestampTZ, schema.TimestampNs, schema.TimestampTZNs:
		return physical{format.Int64, 8, appendWords[int64], integerBounds[int64]}, true
	case schema.Float:
		return physical{format.Float, 4, appendWords[int32], floatBounds[float32, int32]}, true
	case schema.Double:
		return physical{format.Double, 8, appendWords[int64], floatBounds[float64, int64]}, true
	case schema.Decimal:
		return physicalDecimal(t.Precision), t.Precision > 0 && t.Precision <= schema.MaxPrecision
	case schema.String, schema.Binary:
		return physical{format.ByteArray, 0, appendByteArrays, byteArrayBounds}, true
	case schema.Geometry, schema.Geography:
		return physical{format.ByteArray, 0, appendByteArrays, noBounds}, true
	case schema.Fixed:
		return physical{format.FixedLenByteArray, t.Length, appendFixed, fixedBounds}, t.Length > 0
	case schema.UUID:
		return physical{format.FixedLenByteArray, 16, appendFixed, fixedBounds}, true
	default:
		return physical{}, false
	}
}

// noBounds is for shapes, whose bytes have no order.
func noBounds([]byte, int) schema.Stats { return schema.Stats{} }

func physicalDecimal(precision int) physical {
	switch {
	case precision <= 9:
		return physical{format.Int32, 4, appendShortDecimals[int32], shortDecimalBounds[int32]}
	case precision <= 18:
		return physical{format.Int64, 8, appendShortDecimals[int64], shortDecimalBounds[int64]}
	default:
		width := int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
		return physical{format.FixedLenByteArray, width, appendLongDecimals, longDecimalBounds}
	}
}

// word is a plain value of four or eight bytes, whatever they mean.
type word interface{ int32 | int64 }

func appendBooleans(dst *buffer, data arrow.ArrayData, picked selection, _ int) error {
	spreadBits(dst.extend(picked.n), bufferOf(data, 1), picked)
	return nil
}

func appendWidened[T int8 | int16](dst *buffer, data arrow.ArrayData, picked selection, width int) error {
	values, out := valuesOf[T](data), view[int32](dst.extend(picked.n*width))
	for i := range out {
		out[i] = int32(values[picked.position(i)])
	}
	return nil
}

func appendWords[T word](dst *buffer, data arrow.ArrayData, picked selection, width int) error {
	gather(view[T](dst.extend(picked.n*width)), valuesOf[T](data), picked)
	return nil
}

func gather[T any](dst, values []T, picked selection) {
	values = values[picked.base:]
	if picked.at == nil {
		copy(dst, values[:len(dst)])
		return
	}
	for i, at := range picked.at[:len(dst)] {
		dst[i] = values[at]
	}
}

// int128 is an Arrow decimal.
type int128 struct{ lo, hi int64 }

var errDecimalOverflow = errors.New("a decimal has more digits than its type allows; raise the column's precision")

func appendShortDecimals[T word](dst *buffer, data arrow.ArrayData, picked selection, width int) error {
	values, out := valuesOf[int128](data)[picked.base:], view[T](dst.extend(picked.n*width))
	var lost int64
	if picked.at == nil {
		for i, v := range values[:len(out)] {
			out[i] = T(v.lo)
			lost |= (v.hi ^ v.lo>>63) | (v.lo ^ int64(T(v.lo)))
		}
	} else {
		for i, at := range picked.at[:len(out)] {
			v := values[at]
			out[i] = T(v.lo)
			lost |= (v.hi ^ v.lo>>63) | (v.lo ^ int64(T(v.lo)))
		}
	}
	if lost != 0 {
		return errDecimalOverflow
	}
	return nil
}

// appendLongDecimals writes big-endian numbers of 9 to 16 bytes.
func appendLongDecimals(dst *buffer, data arrow.ArrayData, picked selection, width int) error {
	values, out := valuesOf[int128](data), dst.extend(picked.n*width)
	unused := 8 * (16 - width)
	for i := range picked.n {
		v := values[picked.position(i)]
		if v.hi<<unused>>unused != v.hi {
			return errDecimalOverflow
		}
		binary.BigEndian.PutUint64(out[i*width:], uint64(v.hi<<unused))
		binary.BigEndian.PutUint64(out[(i+1)*width-8:], uint64(v.lo))
	}
	return nil
}

func appendFixed(dst *buffer, data arrow.ArrayData, picked selection, width int) error {
	values, out := bufferOf(data, 1), dst.extend(picked.n*width)
	if picked.at == nil {
		copy(out, values[picked.base*width:][:len(out)])
		return nil
	}
	for i := range picked.n {
		copy(out[i*width:], values[picked.position(i)*width:][:width])
	}
	return nil
}

func appendByteArrays(dst *buffer, data arrow.ArrayData, picked selection, _ int) error {
	offsets, content := valuesOf[int32](data), bufferOf(data, 2)
	out := dst.extend(lengthBytes*picked.n + totalLength(offsets, picked))
	written := uint(0)
	for i := range picked.n {
		at := picked.position(i)
		start, length := uint(uint32(offsets[at])), uint(uint32(offsets[at+1]-offsets[at]))
		le.PutUint32(out[written:written+lengthBytes], uint32(length))
		written += lengthBytes
		// Moving a fixed amount into the slack beats a call that branches on the length.
		if length <= slack && start+slack <= uint(len(content)) {
			from, to := unchecked[[slack / 16][16]byte](content, start), unchecked[[slack / 16][16]byte](out, written)
			to[0] = from[0]
			to[1] = from[1]
			to[2] = from[2]
			to[3] = from[3]
		} else {
			copy(out[written:], content[start:start+length])
		}
		written += length
	}
	return nil
}

func totalLength(offsets []int32, picked selection) int {
	offsets = offsets[picked.base:]
	if picked.at == nil {
		return int(offsets[picked.n] - offsets[0])
	}
	total := 0
	for _, at := range picked.at {
		total += int(offsets[at+1] - offsets[at])
	}
	return total
}
