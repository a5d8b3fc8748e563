package cast

import (
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	fastutf8 "github.com/segmentio/asm/utf8"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// bytesOf returns a function that lends the rows of an array of strings or
// bytes, or nil for an array of another type.
func bytesOf(a arrow.Array) func(row int) string {
	switch a := a.(type) {
	case interface{ Value(int) string }:
		return a.Value
	case interface{ Value(int) []byte }:
		return func(row int) string {
			value := a.Value(row)
			return unsafe.String(unsafe.SliceData(value), len(value))
		}
	default:
		return nil
	}
}

func isText(t arrow.DataType) bool {
	return t.ID() == arrow.STRING || t.ID() == arrow.LARGE_STRING || t.ID() == arrow.STRING_VIEW
}

func (c *caster) fromBytes(a arrow.Array, value func(int) string) (arrow.Array, error) {
	natural, _ := schema.FieldFromArrow(arrow.Field{Type: a.DataType(), Metadata: c.Metadata})
	kind, text := c.to.Kind, isText(a.DataType())
	switch {
	case c.to.IsSpatial():
		return c.toSpatial(a, value)
	case kind == schema.String && (natural.Type.Kind == schema.UUID || natural.Type.IsSpatial()):
		return c.pack(a, func(row int) string { return natural.Type.Format(schema.BytesValue(value(row))) })
	case kind == schema.String || kind == schema.Binary:
		out, err := c.variableWidth(a, value)
		if err == nil && kind == schema.String && (c.CheckUTF8 || !text) {
			c.checkUTF8(out.(*array.String))
		}
		return out, err
	case text:
		return c.parse(a, value), nil
	case kind == schema.Fixed || kind == schema.UUID:
		return c.fixedWidth(a, value), nil
	default:
		return c.mismatch(a), nil
	}
}

func (c *caster) variableWidth(a arrow.Array, value func(int) string) (arrow.Array, error) {
	if id := a.DataType().ID(); id == arrow.STRING || id == arrow.BINARY {
		return relabel(a, c.to.Arrow()), nil
	}
	if wide, ok := a.(wideOffsets); ok && a.Len() > 0 && a.NullN() == 0 {
		return c.narrow(wide)
	}
	return c.pack(a, value)
}

// wideOffsets is an array of large strings or binaries.
type wideOffsets interface {
	arrow.Array
	ValueOffsets() []int64
	ValueBytes() []byte
}

// narrow copies all values at once. Bytes under a null would come along, so there must be none.
func (c *caster) narrow(a wideOffsets) (arrow.Array, error) {
	wide, values := a.ValueOffsets(), a.ValueBytes()
	if len(values) > math.MaxInt32 {
		return nil, c.tooLarge()
	}
	offsetBuffer, offsets := batch.Allocate[int32](len(wide))
	for i, offset := range wide {
		offsets[i] = int32(offset - wide[0])
	}
	packed := budget.Buffer(len(values))
	copy(packed.Bytes(), values)
	return assemble(c.to.Arrow(), a, nil, offsetBuffer, packed), nil
}

func (c *caster) tooLarge() error {
	return fmt.Errorf("column %q holds more than 2 GiB in one batch; pass smaller batches", c.path)
}

// pack copies values into an array of strings or binaries, with the nulls of like.
func (c *caster) pack(like arrow.Array, value func(int) string) (arrow.Array, error) {
	const expectedWidth = 16
	offsetBuffer, offsets := batch.Allocate[int32](like.Len() + 1)
	packed := budget.Bytes(like.Len() * expectedWidth)[:0]
	hasNulls := like.NullN() > 0
	offsets[0] = 0
	for row := range like.Len() {
		if !hasNulls || like.IsValid(row) {
			text := value(row)
			size := len(packed) + len(text)
			if size > math.MaxInt32 {
				return nil, c.tooLarge()
			}
			if size > cap(packed) {
				grown := append(budget.Bytes(2 * size)[:0], packed...)
				budget.Free(packed)
				packed = grown
			}
			packed = append(packed, text...)
		}
		offsets[row+1] = int32(len(packed))
	}
	return assemble(c.to.Arrow(), like, nil, offsetBuffer, budget.Adopt(packed)), nil
}

func (c *caster) fixedWidth(a arrow.Array, value func(int) string) arrow.Array {
	to := c.to.Arrow().(*arrow.FixedSizeBinaryType)
	buffer := budget.Buffer(a.Len() * to.ByteWidth)
	clear(buffer.Bytes())
	for row := range a.Len() {
		if a.IsNull(row) {
			continue
		}
		if bytes := value(row); len(bytes) == to.ByteWidth {
			copy(buffer.Bytes()[row*to.ByteWidth:], bytes)
		} else {
			c.refuse(row, fmt.Errorf("the value has %d bytes, but %s has %d; correct it, or use a binary column",
				len(bytes), c.to, to.ByteWidth))
		}
	}
	return assemble(to, a, nil, buffer)
}

func (c *caster) checkUTF8(a *array.String) {
	if a.Len() == 0 || allUTF8(a) {
		return
	}
	for row := range a.Len() {
		if a.IsValid(row) && !utf8.ValidString(a.Value(row)) {
			c.refuse(row, fmt.Errorf("%s is not valid UTF-8; convert the text, or use a binary column",
				strconv.Quote(shorten(a.Value(row)))))
		}
	}
}

// allUTF8 checks the rows in one pass: their bytes are valid together, and no
// row starts within a character.
func allUTF8(a *array.String) bool {
	bytes, offsets := a.ValueBytes(), a.ValueOffsets()
	for _, offset := range offsets {
		if at := int(offset - offsets[0]); at < len(bytes) && !utf8.RuneStart(bytes[at]) {
			return false
		}
	}
	return fastutf8.Valid(bytes)
}

func (c *caster) parse(a arrow.Array, text func(int) string) arrow.Array {
	builder := array.NewBuilder(memory.DefaultAllocator, c.to.Arrow())
	defer builder.Release()
	builder.Reserve(a.Len())
	for row := range a.Len() {
		var value schema.Value
		if a.IsValid(row) {
			var err error
			if value, err = literal.Parse(c.to, text(row)); err != nil {
				c.refuse(row, fmt.Errorf("%w; correct the value, or give the column a type that holds it", err))
			}
		}
		schema.AppendValue(builder, value)
	}
	return builder.NewArray()
}
