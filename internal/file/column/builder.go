// Package column builds Arrow columns from text, in pooled buffers.
//
// Values in their plainest spelling take loops that are specialised by type.
// Every other value goes through AppendText, which defines what text means; the
// loops only ever agree with it or decline. A Builder is not safe for concurrent use.
package column

import (
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/variant"
)

// Form groups the types that are built alike.
type Form byte

// The forms.
const (
	Other Form = iota // has no loop of its own
	Bool
	Int32
	Int64
	Float64
	Decimal
	Date
	Timestamp
	String
	Variant
	Struct
	List
	Map
)

func formOf(t schema.Type) Form {
	switch t.Kind {
	case schema.Boolean:
		return Bool
	case schema.Int:
		return Int32
	case schema.Long:
		return Int64
	case schema.Double:
		return Float64
	case schema.Decimal:
		return Decimal
	case schema.Date:
		return Date
	case schema.Timestamp, schema.TimestampTZ:
		return Timestamp
	case schema.String:
		return String
	case schema.Variant:
		return Variant
	case schema.Struct:
		return Struct
	case schema.List:
		return List
	case schema.Map:
		return Map
	default:
		return Other
	}
}

// Spec describes a column to build.
type Spec struct {
	Field schema.Field
	// Evidence says how the values are written. It may be nil.
	Evidence *guess.Column
	// Given is the notation where there is no Evidence.
	Given *guess.Notation
	// Guessed makes a value that would have led to another type a guess.Doubt.
	Guessed bool
	// GuessedFields does the same for the fields of a struct that it names.
	GuessedFields map[string]bool
	// Omissions makes the fields of a struct note the rows that leave them out.
	Omissions bool
}

// Builder builds one column.
type Builder struct {
	Form     Form
	plain    bool // whether the loops may be used
	defaults bool // whether the field has a default
	offsets  bool // whether values holds offsets, the first of which is zero

	length, capacity int
	values           []byte // booleans take a byte each
	text             []byte
	validity         []byte // ones beyond length
	width            int    // of an entry in values
	expected         int

	// Omitted holds the positions of the values that AppendDefault has appended, if
	// the parent's Spec asks for them.
	Omitted        []int32
	notesOmissions bool

	Children []*Builder
	Spec
	notation *guess.Notation
	scratch  []byte
	variants *variant.Builder
}

// New returns an empty builder.
func New(spec Spec) *Builder {
	t := spec.Field.Type
	b := &Builder{Spec: spec, Form: formOf(t), defaults: !spec.Field.Default.IsNull() && !t.Nested(), notation: spec.Given}
	if spec.Evidence != nil {
		b.notation = &spec.Evidence.Notation
	}
	b.Guessed = spec.Guessed && spec.Evidence != nil
	if b.Form == String && b.Guessed && !spec.Evidence.Blank() {
		b.Guessed = false // text holds anything
	}
	b.plain = !b.nullsLookPlain() && (b.Form != String || !b.Guessed)
	switch {
	case b.Form == Bool:
		b.width = 1
	case b.Form == String || b.Form == List || b.Form == Map || t.Kind == schema.Binary || t.Opaque():
		b.width, b.offsets = arrow.Int32SizeBytes, true
	case b.Form != Struct && t.Kind != schema.Void:
		b.width = t.Arrow().(arrow.FixedWidthDataType).Bytes()
	}
	if b.Form == Variant {
		b.variants = new(variant.Builder)
	}
	for _, field := range t.Fields {
		child := Spec{Field: field, Evidence: spec.Evidence.Element(), Given: spec.Given, Guessed: spec.Guessed}
		if b.Form != List {
			child.Evidence = nil
		}
		if b.Form == Struct {
			child.Evidence = spec.Evidence.Find(field.Name)
			child.Guessed = child.Guessed || spec.GuessedFields[field.Name]
		}
		built := New(child)
		built.notesOmissions = spec.Omissions
		b.Children = append(b.Children, built)
	}
	return b
}

// nullsLookPlain reports whether a loop could take a declared null for a value.
func (b *Builder) nullsLookPlain() bool {
	return slices.ContainsFunc(b.notation.Nulls, func(null string) bool {
		return null != "" && (b.Form == String || b.Form == Bool || null[len(null)-1]-'0' <= 9)
	})
}

// Len returns the number of values.
func (b *Builder) Len() int { return b.length }

// Size returns the bytes that the values take.
func (b *Builder) Size() int {
	return b.length*b.width + len(b.text) + lists.Sum(b.Children, (*Builder).Size)
}

// Leaves returns the number of columns at any depth that have no children.
func (b *Builder) Leaves() int {
	return max(lists.Sum(b.Children, (*Builder).Leaves), 1)
}

// Expect says how many values are likely to come, so that buffers need not be moved.
func (b *Builder) Expect(values int) {
	b.expected = values
	for _, child := range b.Children {
		child.Expect(values)
	}
}

func (b *Builder) reserve(more int) {
	if b.length+more > b.capacity {
		b.grow(more)
	}
}

func (b *Builder) grow(more int) {
	const least = 64
	b.capacity = max(b.length+more, 2*b.capacity, b.expected, least)
	first, known := b.values == nil, len(b.validity)
	b.values = regrow(b.values, (b.capacity+1)*b.width)
	b.validity = regrow(b.validity, b.capacity/8+1)
	memory.Set(b.validity[known:], 0xFF)
	if first {
		clear(b.values[:b.width])
	}
}

func regrow(old []byte, size int) []byte {
	grown := budget.Bytes(size)
	copy(grown, old)
	budget.Free(old)
	return grown
}

// growText makes room for more bytes, and for as many as the expected values
// will need if they are like the first done.
func (b *Builder) growText(more, done int) {
	const least, trusted = 1 << 10, 16
	used := len(b.text)
	size := max(used+more, 2*used, least)
	if done >= trusted && done < b.expected {
		size = max(used+more, used+used/4, min(used/done*b.expected*9/8+b.expected, 64*used))
	}
	grown := regrow(b.text, size)
	b.text = grown[:used]
}

// slots views the values as Ts. An offset is at the index after its value's.
func slots[T any](b *Builder) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b.values))), b.capacity+1)
}

func push[T any](b *Builder, value T) {
	b.reserve(1)
	slots[T](b)[b.length] = value
	b.length++
}

func (b *Builder) markNull(i int) { b.validity[i>>3] &^= 1 << (i & 7) }

// AppendNull appends a null, and returns how many values that took.
func (b *Builder) AppendNull() int {
	b.reserve(1)
	b.markNull(b.length)
	count := 1
	switch {
	case b.offsets:
		ends := slots[int32](b)
		ends[b.length+1] = ends[b.length]
	case b.Form == Struct:
		for _, child := range b.Children {
			count += child.AppendNull()
		}
	case b.width == arrow.Int64SizeBytes:
		slots[int64](b)[b.length] = 0
	default:
		clear(b.values[b.length*b.width:][:b.width])
	}
	b.length++
	return count
}

// CloseNested appends a struct, a list or a map of what has been appended to the
// children since the last one.
func (b *Builder) CloseNested() {
	b.reserve(1)
	b.length++
	if b.offsets {
		slots[int32](b)[b.length] = int32(b.Children[0].length)
	}
}

func (b *Builder) appendBytes(value []byte) {
	const block = 16
	used := len(b.text)
	if used+len(value)+block > cap(b.text) {
		b.growText(len(value)+block, b.length)
	}
	if len(value) <= block && cap(value) >= block {
		*(*[block]byte)(b.text[used : used+block]) = [block]byte(value[:block])
	} else {
		copy(b.text[used:cap(b.text)], value)
	}
	b.text = b.text[:used+len(value)]
	b.reserve(1)
	b.length++
	slots[int32](b)[b.length] = int32(len(b.text))
}

// Truncate keeps the first n values, and drops any nested value that is half built.
func (b *Builder) Truncate(n int) {
	for len(b.Omitted) > 0 && int(b.Omitted[len(b.Omitted)-1]) >= n {
		b.Omitted = b.Omitted[:len(b.Omitted)-1]
	}
	for ; b.length > n; b.length-- {
		bitutil.SetBit(b.validity, b.length-1)
	}
	if b.offsets && n > 0 {
		n = int(slots[int32](b)[n])
	}
	if b.offsets && len(b.Children) == 0 {
		b.text = b.text[:n]
	}
	for _, child := range b.Children {
		child.Truncate(n)
	}
}
