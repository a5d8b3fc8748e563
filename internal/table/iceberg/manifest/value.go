package manifest

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const (
	decimalBytes = 16
	uuidBytes    = 16
	microsPerDay = 24 * 60 * 60 * 1_000_000
)

// EncodeBound returns the binary form of a value that is not null.
func EncodeBound(t schema.Type, v schema.Value) []byte {
	switch t.Kind {
	case schema.Boolean:
		return []byte{byte(v.Int())}
	case schema.Int, schema.Date:
		return binary.LittleEndian.AppendUint32(nil, uint32(v.Int()))
	case schema.Float:
		return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(v.Float())))
	case schema.Double:
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(v.Float()))
	case schema.Decimal:
		digits := bigEndian(v.Decimal())
		for len(digits) > 1 && digits[0] == signOf(digits[1]) {
			digits = digits[1:]
		}
		return digits
	case schema.String, schema.Binary, schema.Fixed, schema.UUID:
		return append([]byte{}, v.Bytes()...)
	default:
		return binary.LittleEndian.AppendUint64(nil, uint64(v.Int()))
	}
}

// DecodeBound undoes EncodeBound, also for a bound from before the column was
// widened. What is no value of the type gives null, which is an unknown bound.
func DecodeBound(t schema.Type, bound []byte) schema.Value {
	switch {
	case t.Opaque(): // Its bounds are a box, or those of paths within it.
	case t.Kind == schema.String || t.Kind == schema.Binary || t.Kind == schema.Fixed:
		return schema.BytesValue(string(bound))
	case t.Kind == schema.UUID:
		if len(bound) == uuidBytes {
			return schema.BytesValue(string(bound))
		}
	case t.Kind == schema.Decimal:
		return decodeDecimal(bound)
	case t.Kind == schema.Boolean:
		if len(bound) == 1 {
			return schema.BoolValue(bound[0] != 0)
		}
	case len(bound) == 4:
		return decodeNarrow(t, binary.LittleEndian.Uint32(bound))
	case len(bound) == 8 && t.IsFloating():
		return schema.FloatValue(math.Float64frombits(binary.LittleEndian.Uint64(bound)))
	case len(bound) == 8 && t.Kind != schema.Void:
		return schema.IntValue(int64(binary.LittleEndian.Uint64(bound)))
	}
	return schema.Value{}
}

func decodeNarrow(t schema.Type, bits uint32) schema.Value {
	n, unit := int64(int32(bits)), int64(1)
	switch t.Kind {
	case schema.Float, schema.Double:
		return schema.FloatValue(float64(math.Float32frombits(bits)))
	case schema.Int, schema.Long, schema.Date:
	case schema.Timestamp:
		unit = microsPerDay
	case schema.TimestampNs:
		unit = microsPerDay * 1000
	default:
		return schema.Value{}
	}
	if n*unit/unit != n {
		return schema.Value{}
	}
	return schema.IntValue(n * unit)
}

func bigEndian(n decimal128.Num) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(n.HighBits())), n.LowBits())
}

// signOf returns the byte that extends a two's complement number to the left.
func signOf(first byte) byte { return byte(int8(first) >> 7) }

func decodeDecimal(digits []byte) schema.Value {
	if len(digits) == 0 || len(digits) > decimalBytes {
		return schema.Value{}
	}
	var wide [decimalBytes]byte
	for i := range wide {
		wide[i] = signOf(digits[0])
	}
	copy(wide[decimalBytes-len(digits):], digits)
	return schema.DecimalValue(decimal128.New(int64(binary.BigEndian.Uint64(wide[:])), binary.BigEndian.Uint64(wide[8:])))
}

// decimalSize returns the fewest bytes that hold a number of digits and a sign.
func decimalSize(precision int) int {
	return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
}

// fromAvro returns a partition value, whose type may have been widened since it was written.
func fromAvro(t schema.Type, raw any) (schema.Value, error) {
	var value schema.Value
	switch raw := raw.(type) {
	case bool:
		if t.Kind == schema.Boolean {
			value = schema.BoolValue(raw)
		}
	case int32:
		value = decodeNarrow(t, uint32(raw))
	case int64:
		if t.IsInteger() || t.IsTimestamp() || t.Kind == schema.Time || t.Kind == schema.Date {
			value = schema.IntValue(raw)
		}
	case float64:
		if t.IsFloating() {
			value = schema.FloatValue(raw)
		}
	case []byte:
		value = DecodeBound(t, raw)
	case string:
		if id, err := uuid.Parse(raw); t.Kind == schema.UUID && err == nil {
			return schema.BytesValue(string(id[:])), nil
		}
		value = DecodeBound(t, []byte(raw))
	}
	if value.IsNull() {
		return value, fmt.Errorf("the partition value %v is no %s", raw, t)
	}
	return value, nil
}
