// Package variant reads and builds values of the variant type, in Parquet's encoding.
//
// A cell is one value: its metadata, which holds the names of its objects' members,
// and then its bytes. A cell from outside passes Check once, when it is cast, and
// everything else relies on that.
//
// Values are built by Arrow's library. They are read here, because its reader refuses
// an object whose names are in the order that Java gives them.
package variant

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	encoding "github.com/apache/arrow-go/v18/parquet/variant"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// maxDepth is how deeply Spark lets JSON be nested.
const maxDepth = 1000

// Null is the cell of JSON's null, which is a value like any other.
const Null = "\x01\x00\x00\x00"

var (
	errDamaged = errors.New("the bytes are not a variant in Parquet's encoding; give JSON as text, or correct the input")
	errTooDeep = fmt.Errorf("the value is nested more than %d deep, which is the limit; use a string column", maxDepth)
)

// Value is a cell, or a part of one. It refers to the cell's memory.
type Value struct {
	names names
	// data starts with the value, and may go on after it.
	data []byte
}

// names is a cell's metadata.
type names struct {
	count, width  int
	offsets, text []byte
}

// unsigned reads the i'th of some little-endian numbers.
func unsigned(numbers []byte, i, width int) (n int) {
	for at, b := range numbers[i*width:][:width] {
		n |= int(b) << (8 * at)
	}
	return n
}

// readNames returns the length of the metadata that starts a cell, or 0 if none does.
func readNames(cell []byte) (n names, length int) {
	const version, versionBits = 1, 0x0F
	if len(cell) == 0 || cell[0]&versionBits != version {
		return n, 0
	}
	n.width = int(cell[0]>>6) + 1
	if len(cell) < 1+n.width {
		return n, 0
	}
	n.count = unsigned(cell[1:], 0, n.width)
	start := 1 + (n.count+2)*n.width
	if start > len(cell) {
		return n, 0
	}
	n.offsets = cell[1+n.width : start]
	length = start + unsigned(n.offsets, n.count, n.width)
	if length > len(cell) {
		return n, 0
	}
	n.text = cell[start:length]
	return n, length
}

func (n names) at(id int) string {
	return lend(n.text[unsigned(n.offsets, id, n.width):unsigned(n.offsets, id+1, n.width)])
}

func lend(bytes []byte) string { return unsafe.String(unsafe.SliceData(bytes), len(bytes)) }

// Open returns the value of a cell.
func Open(cell []byte) Value {
	n, length := readNames(cell)
	return Value{n, cell[length:]}
}

// Parts returns a cell's metadata and value, which a file stores apart.
func Parts(cell []byte) (metadata, value []byte) {
	_, length := readNames(cell)
	return cell[:length], cell[length:]
}

func (v Value) basic() encoding.BasicType { return encoding.BasicType(v.data[0] & 3) }

func (v Value) header() int { return int(v.data[0] >> 2) }

// IsObject reports whether v has named members.
func (v Value) IsObject() bool { return v.basic() == encoding.BasicObject }

// IsArray reports whether v has elements.
func (v Value) IsArray() bool { return v.basic() == encoding.BasicArray }

// Members is the members of an object, or the elements of an array.
type Members struct {
	Len int

	of                             Value
	idWidth, offsetWidth           int
	idsAt, offsetsAt, firstValueAt int
}

// Members is for an object or an array.
func (v Value) Members() Members {
	m := Members{of: v, offsetWidth: v.header()&3 + 1}
	large := v.header() >> 2 & 1
	if v.IsObject() {
		m.idWidth, large = v.header()>>2&3+1, v.header()>>4&1
	}
	m.idsAt = 2 + 3*large
	if m.idsAt <= len(v.data) {
		m.Len = unsigned(v.data[1:], 0, m.idsAt-1)
	}
	m.offsetsAt = m.idsAt + m.Len*m.idWidth
	m.firstValueAt = m.offsetsAt + (m.Len+1)*m.offsetWidth
	return m
}

func (m *Members) id(i int) int { return unsigned(m.of.data[m.idsAt:], i, m.idWidth) }

func (m *Members) start(i int) int {
	return m.firstValueAt + unsigned(m.of.data[m.offsetsAt:], i, m.offsetWidth)
}

// Name is for the members of an object.
func (m *Members) Name(i int) string { return m.of.names.at(m.id(i)) }

// At returns a member's value.
func (m *Members) At(i int) Value { return Value{m.of.names, m.of.data[m.start(i):]} }

// primitives gives the kind of each of the encoding's primitive types, and its bytes
// after the header. For a string or a binary they are those of its length.
var primitives = [...]struct {
	kind  schema.Kind
	width int
}{
	encoding.PrimitiveNull: {schema.Void, 0}, encoding.PrimitiveBoolTrue: {schema.Boolean, 0}, encoding.PrimitiveBoolFalse: {schema.Boolean, 0},
	encoding.PrimitiveInt8: {schema.Byte, 1}, encoding.PrimitiveInt16: {schema.Short, 2},
	encoding.PrimitiveInt32: {schema.Int, 4}, encoding.PrimitiveInt64: {schema.Long, 8},
	encoding.PrimitiveFloat: {schema.Float, 4}, encoding.PrimitiveDouble: {schema.Double, 8},
	encoding.PrimitiveDecimal4: {schema.Decimal, 5}, encoding.PrimitiveDecimal8: {schema.Decimal, 9}, encoding.PrimitiveDecimal16: {schema.Decimal, 17},
	encoding.PrimitiveDate: {schema.Date, 4}, encoding.PrimitiveTimeMicrosNTZ: {schema.Time, 8},
	encoding.PrimitiveTimestampMicros: {schema.TimestampTZ, 8}, encoding.PrimitiveTimestampMicrosNTZ: {schema.Timestamp, 8},
	encoding.PrimitiveTimestampNanos: {schema.TimestampTZNs, 8}, encoding.PrimitiveTimestampNanosNTZ: {schema.TimestampNs, 8},
	encoding.PrimitiveBinary: {schema.Binary, 4}, encoding.PrimitiveString: {schema.String, 4}, encoding.PrimitiveUUID: {schema.UUID, 16},
}

// content returns a scalar's kind, and where its bytes lie. They may lie beyond an unchecked one.
func (v Value) content() (kind schema.Kind, start, end int) {
	if v.basic() == encoding.BasicShortString {
		return schema.String, 1, 1 + v.header()
	}
	p := primitives[v.header()]
	end = 1 + p.width
	if (p.kind == schema.String || p.kind == schema.Binary) && end <= len(v.data) {
		return p.kind, end, end + unsigned(v.data[1:], 0, p.width)
	}
	return p.kind, 1, end
}

// Scalar is for a value that is neither an object nor an array. The type of null is void.
func (v Value) Scalar() (schema.Type, schema.Value) {
	kind, start, end := v.content()
	t, bytes := schema.Of(kind), v.data[start:end]
	switch kind {
	case schema.Void:
		return t, schema.Value{}
	case schema.Boolean:
		return t, schema.BoolValue(v.header() == int(encoding.PrimitiveBoolTrue))
	case schema.Float:
		return t, schema.FloatValue(float64(math.Float32frombits(binary.LittleEndian.Uint32(bytes))))
	case schema.Double:
		return t, schema.FloatValue(math.Float64frombits(binary.LittleEndian.Uint64(bytes)))
	case schema.Decimal:
		return decimalOf(int(bytes[0]), bytes[1:])
	case schema.String, schema.Binary, schema.UUID:
		return t, schema.BytesValue(lend(bytes))
	default:
		return t, schema.IntValue(signed(bytes))
	}
}

func signed(bytes []byte) int64 {
	unused := 64 - 8*len(bytes)
	return int64(unsigned(bytes, 0, len(bytes))) << unused >> unused
}

func decimalOf(scale int, bytes []byte) (schema.Type, schema.Value) {
	n := decimal128.FromI64(signed(bytes[:min(len(bytes), 8)]))
	if len(bytes) > 8 {
		n = decimal128.New(signed(bytes[8:]), n.LowBits())
	}
	return schema.DecimalOf(precisionOf(n, scale), scale), schema.DecimalValue(n)
}

// precisionOf returns the least precision of a decimal type that holds n.
func precisionOf(n decimal128.Num, scale int) int {
	precision := max(scale, 1)
	for precision < schema.MaxPrecision && !n.FitsInPrecision(int32(precision)) {
		precision++
	}
	return precision
}

// Check returns an error unless all of a cell can be read.
func Check(cell []byte) error {
	metadata, value := Parts(cell)
	_, err := checked(metadata, value)
	return err
}

func checked(metadata, value []byte) (Value, error) {
	n, length := readNames(metadata)
	if length == 0 {
		return Value{}, errDamaged
	}
	for id := range n.count {
		start, end := unsigned(n.offsets, id, n.width), unsigned(n.offsets, id+1, n.width)
		if start > end || end > len(n.text) || !utf8.Valid(n.text[start:end]) {
			return Value{}, errDamaged
		}
	}
	v, unclaimed := Value{n, value}, len(value)
	return v, v.check(&unclaimed, 0)
}

// check lets each part claim its bytes, so that parts which overlap cannot make a small
// cell a huge value.
func (v Value) check(unclaimed *int, depth int) error {
	switch {
	case len(v.data) == 0 || *unclaimed <= 0:
		return errDamaged
	case depth > maxDepth:
		return errTooDeep
	case !v.IsObject() && !v.IsArray():
		return v.checkScalar(unclaimed)
	}
	m := v.Members()
	*unclaimed -= m.firstValueAt
	if m.firstValueAt > len(v.data) {
		return errDamaged
	}
	for i := range m.Len {
		if m.start(i) > len(v.data) || v.IsObject() && m.id(i) >= v.names.count {
			return errDamaged
		}
		if err := m.At(i).check(unclaimed, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (v Value) checkScalar(unclaimed *int) error {
	if v.basic() == encoding.BasicPrimitive && v.header() >= len(primitives) {
		return fmt.Errorf("the variant has a value of type number %d, which this release does not know", v.header())
	}
	kind, start, end := v.content()
	*unclaimed -= end
	if end > len(v.data) || kind == schema.String && !utf8.Valid(v.data[start:end]) ||
		kind == schema.Decimal && v.data[start] > schema.MaxPrecision {
		return errDamaged
	}
	return nil
}
