package batch

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/lists"
)

// Span is the rows from Start up to End of one of several sources.
type Span struct{ Source, Start, End int32 }

// Len returns the number of rows.
func (s Span) Len() int { return int(s.End - s.Start) }

// AppendSpan appends next, or lengthens the last span if next continues it.
func AppendSpan(spans []Span, next Span) []Span {
	if next.Len() == 0 {
		return spans
	}
	if n := len(spans); n > 0 && spans[n-1].Source == next.Source && spans[n-1].End == next.Start {
		spans[n-1].End = next.End
		return spans
	}
	return append(spans, next)
}

// Raw borrows the buffers of a column. Unlike Arrow's own structures, it costs
// no allocation, and can be read without following pointers.
type Raw struct {
	// Offset is the position of the first row in the buffers and in a struct's fields.
	Offset int
	// Valid is nil if no row is null. Values holds offsets where there is Text
	// or a list's Children.
	Valid, Values, Text []byte
	Children            []Raw
}

// RawOf borrows data's buffers. Those of a dictionary are its indices.
func RawOf(data arrow.ArrayData) Raw {
	raw := Raw{Offset: data.Offset(), Valid: Validity(data)}
	if len(data.Buffers()) > 1 {
		raw.Values = Bytes(data, 1)
	}
	if isText(data) {
		raw.Text = Bytes(data, 2)
	}
	for _, child := range data.Children() {
		raw.Children = append(raw.Children, RawOf(child))
	}
	return raw
}

// Concat joins one or more batches of the same columns. A column stays
// dictionary-encoded if all the batches share its dictionary.
func Concat(batches []arrow.RecordBatch) arrow.RecordBatch {
	rows := lists.Sum(batches, func(b arrow.RecordBatch) int { return int(b.NumRows()) })
	columns := make([]arrow.Array, batches[0].NumCols())
	parts := make([]arrow.ArrayData, len(batches))
	for i := range columns {
		for j, b := range batches {
			parts[j] = b.Column(i).Data()
		}
		columns[i] = Array(ConcatData(parts))
	}
	return New(batches[0].Schema(), columns, rows)
}

// ConcatData is Concat for one column. It always copies.
func ConcatData(parts []arrow.ArrayData) arrow.ArrayData {
	dictionary := parts[0].Dictionary()
	if slices.ContainsFunc(parts, func(part arrow.ArrayData) bool { return part.Dictionary() != dictionary }) {
		expanded := make([]arrow.ArrayData, len(parts))
		for i, part := range parts {
			expanded[i] = Expand(part)
			defer expanded[i].Release()
		}
		return ConcatData(expanded)
	}
	sources, spans := make([]Raw, len(parts)), make([]Span, 0, len(parts))
	for i, part := range parts {
		sources[i], spans = RawOf(part), AppendSpan(spans, Span{Source: int32(i), End: int32(part.Len())})
	}
	joined := Splice(parts[0].DataType(), sources, spans)
	if joined.DataType().ID() == arrow.DICTIONARY {
		joined.SetDictionary(dictionary)
	}
	return joined
}

// Splice copies spans of sources of type t into one column. No span is empty.
func Splice(t arrow.DataType, sources []Raw, spans []Span) *array.Data {
	n := rowsIn(spans)
	var valid *memory.Buffer
	if slices.ContainsFunc(sources, func(source Raw) bool { return source.Valid != nil }) {
		valid = spliceBits(sources, spans, n, func(source *Raw) []byte { return source.Valid })
	}
	switch t := t.(type) {
	case *arrow.NullType:
		return Assemble(t, n, []*memory.Buffer{nil})
	case *arrow.BooleanType:
		values := spliceBits(sources, spans, n, func(source *Raw) []byte { return source.Values })
		return Assemble(t, n, []*memory.Buffer{valid, values})
	case *arrow.StringType, *arrow.BinaryType:
		offsets, inner := spliceOffsets(sources, spans, n)
		return Assemble(t, n, []*memory.Buffer{valid, offsets, spliceText(sources, inner)})
	case arrow.ListLikeType:
		offsets, inner := spliceOffsets(sources, spans, n)
		return Assemble(t, n, []*memory.Buffer{valid, offsets}, Splice(t.Elem(), childrenAt(sources, 0, false), inner))
	case *arrow.StructType:
		fields := make([]arrow.ArrayData, t.NumFields())
		for i := range fields {
			fields[i] = Splice(t.Field(i).Type, childrenAt(sources, i, true), spans)
		}
		return Assemble(t, n, []*memory.Buffer{valid}, fields...)
	default:
		return Assemble(t, n, []*memory.Buffer{valid, spliceFixed(sources, spans, n, Width(t))})
	}
}

func rowsIn(spans []Span) (n int) {
	for _, span := range spans {
		n += span.Len()
	}
	return n
}

func childrenAt(sources []Raw, position int, sharingOffset bool) []Raw {
	children := make([]Raw, len(sources))
	for i := range sources {
		children[i] = sources[i].Children[position]
		if sharingOffset {
			children[i].Offset += sources[i].Offset
		}
	}
	return children
}

// spliceBits takes a missing bitmap as all ones.
func spliceBits(sources []Raw, spans []Span, n int, bitmap func(*Raw) []byte) *memory.Buffer {
	const worthACall = 32
	buffer := zeroed(bitmapBytes(n))
	to, at := buffer.Bytes(), 0
	for _, span := range spans {
		from, start := bitmap(&sources[span.Source]), sources[span.Source].Offset+int(span.Start)
		switch {
		case from == nil:
			bitutil.SetBitsTo(to, int64(at), int64(span.Len()), true)
		case span.Len() >= worthACall:
			bitutil.CopyBitmap(from, start, span.Len(), to, at)
		default:
			for i := range span.Len() {
				to[(at+i)>>3] |= (from[(start+i)>>3] >> ((start + i) & 7) & 1) << ((at + i) & 7)
			}
		}
		at += span.Len()
	}
	return buffer
}

func spliceFixed(sources []Raw, spans []Span, n, width int) *memory.Buffer {
	buffer := budget.Buffer(n * width)
	mostlySingle := 2*n < 3*len(spans)
	switch {
	case mostlySingle && width == 1:
		copyRows[uint8](buffer.Bytes(), sources, spans)
	case mostlySingle && width == 2:
		copyRows[uint16](buffer.Bytes(), sources, spans)
	case mostlySingle && width == 4:
		copyRows[uint32](buffer.Bytes(), sources, spans)
	case mostlySingle && width == 8:
		copyRows[uint64](buffer.Bytes(), sources, spans)
	default:
		to, at := buffer.Bytes(), 0
		for _, span := range spans {
			source := &sources[span.Source]
			at += copySpan(to[at:], source.Values[(source.Offset+int(span.Start))*width:], span.Len()*width)
		}
	}
	return buffer
}

func copyRows[T any](raw []byte, sources []Raw, spans []Span) {
	values := make([][]T, len(sources))
	for i := range sources {
		if all := View[T](sources[i].Values); len(all) > sources[i].Offset {
			values[i] = all[sources[i].Offset:]
		}
	}
	to, at := View[T](raw), 0
	for _, span := range spans {
		from := values[span.Source]
		for row := span.Start; row < span.End; row++ {
			to[at] = from[row]
			at++
		}
	}
}

// spliceOffsets also returns the spans of the bytes or elements within.
func spliceOffsets(sources []Raw, spans []Span, n int) (*memory.Buffer, []Span) {
	buffer, to := Allocate[int32](n + 1)
	inner, total := make([]Span, 0, len(spans)), 0
	for _, span := range spans {
		source := &sources[span.Source]
		from := View[int32](source.Values)[source.Offset:][span.Start : span.End+1]
		shift := int32(total) - from[0]
		for j, offset := range from {
			to[j] = offset + shift
		}
		if within := (Span{Source: span.Source, Start: from[0], End: from[span.Len()]}); within.Len() > 0 {
			inner, total = append(inner, within), total+within.Len()
		}
		to = to[span.Len():]
	}
	checkOffset(total)
	to[0] = int32(total)
	return buffer, inner
}

func spliceText(sources []Raw, spans []Span) *memory.Buffer {
	buffer := budget.Buffer(rowsIn(spans))
	to, at := buffer.Bytes(), 0
	for _, span := range spans {
		at += copySpan(to[at:], sources[span.Source].Text[span.Start:], span.Len())
	}
	return buffer
}
