package variant

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal"
	encoding "github.com/apache/arrow-go/v18/parquet/variant"
	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Builder makes cells, one at a time. Its zero value is ready for use.
type Builder struct {
	// The library's own list of names is not used: it cannot be emptied for the next cell.
	values encoding.Builder
	ids    map[string]uint32
	names  []string
	// members and elements are stacks, for the objects and arrays that are open.
	members  []encoding.FieldEntry
	elements []int
}

// Append appends the cell of the one value that build adds.
func (b *Builder) Append(dst []byte, build func() error) ([]byte, error) {
	b.values.Reset()
	clear(b.ids)
	b.names, b.members, b.elements = b.names[:0], b.members[:0], b.elements[:0]
	if err := build(); err != nil {
		return dst, err
	}
	return append(b.appendNames(dst), b.values.BuildWithoutMeta()...), nil
}

func (b *Builder) appendNames(dst []byte) []byte {
	const version = 1
	total := 0
	for _, name := range b.names {
		total += len(name)
	}
	width := (bits.Len(uint(max(total, len(b.names), 1))) + 7) / 8
	number := func(n int) { dst = binary.LittleEndian.AppendUint32(dst, uint32(n))[:len(dst)+width] }
	dst = append(dst, byte(version|(width-1)<<6))
	number(len(b.names))
	end := 0
	number(end)
	for _, name := range b.names {
		end += len(name)
		number(end)
	}
	for _, name := range b.names {
		dst = append(dst, name...)
	}
	return dst
}

// Nest is an object or an array that is being built.
type Nest struct{ start, members, elements int }

// Begin starts an object or an array.
func (b *Builder) Begin() Nest { return Nest{b.values.Offset(), len(b.members), len(b.elements)} }

// Member says that the next value is a member of an object. The name must last until the cell is done.
func (b *Builder) Member(object Nest, name string) {
	id, known := b.ids[name]
	if !known {
		if b.ids == nil {
			b.ids = map[string]uint32{}
		}
		id = uint32(len(b.names))
		b.ids[name], b.names = id, append(b.names, name)
	}
	b.members = append(b.members, encoding.FieldEntry{Key: name, ID: id, Offset: b.values.NextElement(object.start)})
}

// EndObject refuses an object that has a name twice.
func (b *Builder) EndObject(object Nest) error {
	members := b.members[object.members:]
	b.members = b.members[:object.members]
	err := b.values.FinishObject(object.start, members)
	for i := 1; err != nil && i < len(members); i++ { // They are sorted by now.
		if members[i].ID == members[i-1].ID {
			return fmt.Errorf("an object has the name %.60q twice; keep one", members[i].Key)
		}
	}
	return err
}

// Element says that the next value is an element of an array.
func (b *Builder) Element(array Nest) {
	b.elements = append(b.elements, b.values.NextElement(array.start))
}

// EndArray ends an array.
func (b *Builder) EndArray(array Nest) error {
	elements := b.elements[array.elements:]
	b.elements = b.elements[:array.elements]
	return b.values.FinishArray(array.start, elements)
}

// Scalar adds a value of a primitive type, or null.
func (b *Builder) Scalar(t schema.Type, v schema.Value) error {
	switch {
	case v.IsNull():
		return b.values.AppendNull()
	case t.IsInteger():
		return b.values.AppendInt(v.Int())
	case t.IsTimestamp():
		return b.values.AppendTimestamp(arrow.Timestamp(v.Int()), !t.InNanos(), t.IsInstant())
	}
	switch t.Kind {
	case schema.Boolean:
		return b.values.AppendBool(v.Bool())
	case schema.Float:
		return b.values.AppendFloat32(float32(v.Float()))
	case schema.Double:
		return b.values.AppendFloat64(v.Float())
	case schema.Decimal:
		return b.decimal(v.Decimal(), t.Scale)
	case schema.Date:
		return b.values.AppendDate(arrow.Date32(v.Int()))
	case schema.Time:
		return b.values.AppendTimeMicro(arrow.Time64(v.Int()))
	case schema.String:
		return b.values.AppendString(v.Bytes())
	case schema.UUID:
		return b.values.AppendUUID(uuid.UUID([]byte(v.Bytes())))
	case schema.Variant:
		return b.copy(Open([]byte(v.Bytes())))
	default:
		return b.values.AppendBinary([]byte(v.Bytes()))
	}
}

func (b *Builder) decimal(n decimal.Decimal128, scale int) error {
	const digitsIn4Bytes, digitsIn8Bytes = 9, 18
	switch precision := precisionOf(n, scale); {
	case precision <= digitsIn4Bytes:
		return b.values.AppendDecimal4(uint8(scale), decimal.Decimal32(n.LowBits()))
	case precision <= digitsIn8Bytes:
		return b.values.AppendDecimal8(uint8(scale), decimal.Decimal64(n.LowBits()))
	default:
		return b.values.AppendDecimal16(uint8(scale), n)
	}
}

// copy adds a part of another cell.
func (b *Builder) copy(v Value) error {
	if !v.IsObject() && !v.IsArray() {
		_, _, end := v.content()
		return b.values.UnsafeAppendEncoded(v.data[:end])
	}
	nest, m := b.Begin(), v.Members()
	for i := range m.Len {
		if v.IsObject() {
			b.Member(nest, m.Name(i))
		} else {
			b.Element(nest)
		}
		if err := b.copy(m.At(i)); err != nil {
			return err
		}
	}
	if v.IsObject() {
		return b.EndObject(nest)
	}
	return b.EndArray(nest)
}
