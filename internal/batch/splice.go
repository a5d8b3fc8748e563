package batch

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/budget"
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

// Concat joins one or more batches of the same columns. A column stays
// dictionary-encoded if all the batches share its dictionary.
func Concat(batches []arrow.RecordBatch) arrow.RecordBatch {
	rows := 0
	for _, b := range batches {
		rows += int(b.NumRows())
	}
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
	spans := make([]Span, len(parts))
	for i, part := range parts {
		spans[i] = Span{Source: int32(i), End: int32(part.Len())}
	}
	return Splice(parts, spans)
}

// Splice copies spans of one or more sources of the same type into one column,
// which starts at offset 0 and refers to no other rows.
func Splice(sources []arrow.ArrayData, spans []Span) arrow.ArrayData {
	if mixesDictionaries(sources) {
		return spliceExpanded(sources, spans)
	}
	t, n := sources[0].DataType(), 0
	for _, span := range spans {
		n += span.Len()
	}
	valid := SpliceValidity(sources, spans, n)
	switch t.ID() {
	case arrow.NULL:
		return Assemble(t, n, []*memory.Buffer{nil})
	case arrow.BOOL:
		values := spliceBits(sources, spans, n, func(data arrow.ArrayData) []byte { return Bytes(data, 1) })
		return Assemble(t, n, []*memory.Buffer{valid, values})
	case arrow.STRING, arrow.BINARY:
		offsets, inner := spliceOffsets(sources, spans, n)
		return Assemble(t, n, []*memory.Buffer{valid, offsets, spliceText(sources, inner)})
	case arrow.LIST, arrow.MAP:
		offsets, inner := spliceOffsets(sources, spans, n)
		return Assemble(t, n, []*memory.Buffer{valid, offsets}, Splice(childrenAt(sources, 0), inner))
	case arrow.STRUCT:
		return Assemble(t, n, []*memory.Buffer{valid}, spliceFields(sources, spans)...)
	case arrow.DICTIONARY:
		spliced := Assemble(t, n, []*memory.Buffer{valid, spliceFixed(sources, spans, n)})
		spliced.SetDictionary(sources[0].Dictionary())
		return spliced
	default:
		return Assemble(t, n, []*memory.Buffer{valid, spliceFixed(sources, spans, n)})
	}
}

func mixesDictionaries(sources []arrow.ArrayData) bool {
	return slices.ContainsFunc(sources[1:], func(data arrow.ArrayData) bool {
		return data.Dictionary() != sources[0].Dictionary()
	})
}

func spliceExpanded(sources []arrow.ArrayData, spans []Span) arrow.ArrayData {
	expanded := make([]arrow.ArrayData, len(sources))
	for i, data := range sources {
		expanded[i] = Expand(data)
		defer expanded[i].Release()
	}
	return Splice(expanded, spans)
}

// SpliceValidity returns the validity bitmap of the n rows in spans, or nil if
// no source has a null.
func SpliceValidity(sources []arrow.ArrayData, spans []Span, n int) *memory.Buffer {
	if !slices.ContainsFunc(sources, func(data arrow.ArrayData) bool { return Validity(data) != nil }) {
		return nil
	}
	return spliceBits(sources, spans, n, Validity)
}

// spliceBits takes a missing bitmap as all ones.
func spliceBits(sources []arrow.ArrayData, spans []Span, n int, bitmap func(arrow.ArrayData) []byte) *memory.Buffer {
	const worthACall = 32
	bitmaps, offsets := make([][]byte, len(sources)), make([]int, len(sources))
	for i, data := range sources {
		bitmaps[i], offsets[i] = bitmap(data), data.Offset()
	}
	buffer := zeroed(bitmapBytes(n))
	to, at := buffer.Bytes(), 0
	for _, span := range spans {
		from, start := bitmaps[span.Source], offsets[span.Source]+int(span.Start)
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

// spliceFixed copies values of one width, or a dictionary's indices.
func spliceFixed(sources []arrow.ArrayData, spans []Span, n int) *memory.Buffer {
	width := Width(sources[0].DataType())
	values := make([][]byte, len(sources))
	for i, data := range sources {
		if data.Len() > 0 {
			values[i] = Bytes(data, 1)[data.Offset()*width:]
		}
	}
	buffer := budget.Buffer(n * width)
	switch mostlySingle := 2*n < 3*len(spans); {
	case mostlySingle && width == 1:
		copyRows[uint8](buffer.Bytes(), values, spans)
	case mostlySingle && width == 2:
		copyRows[uint16](buffer.Bytes(), values, spans)
	case mostlySingle && width == 4:
		copyRows[uint32](buffer.Bytes(), values, spans)
	case mostlySingle && width == 8:
		copyRows[uint64](buffer.Bytes(), values, spans)
	default:
		copySpans(buffer.Bytes(), values, spans, width)
	}
	return buffer
}

func copyRows[T any](raw []byte, sources [][]byte, spans []Span) {
	values := make([][]T, len(sources))
	for i, source := range sources {
		values[i] = View[T](source)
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

func copySpans(to []byte, sources [][]byte, spans []Span, width int) {
	at := 0
	for _, span := range spans {
		from, start, n := sources[span.Source], int(span.Start)*width, span.Len()*width
		if n <= shortCopy && at+shortCopy <= len(to) && start+shortCopy <= len(from) {
			copyShort(&to[at], &from[start])
		} else {
			copy(to[at:], from[start:start+n])
		}
		at += n
	}
}

// spliceOffsets also returns the spans of the bytes or elements within.
func spliceOffsets(sources []arrow.ArrayData, spans []Span, n int) (*memory.Buffer, []Span) {
	offsets := make([][]int32, len(sources))
	for i, data := range sources {
		offsets[i] = Offsets(data)
	}
	buffer, to := Allocate[int32](n + 1)
	inner, total := make([]Span, len(spans)), 0
	for i, span := range spans {
		from := offsets[span.Source][span.Start : span.End+1]
		shift := int32(total) - from[0]
		for j, offset := range from {
			to[j] = offset + shift
		}
		inner[i] = Span{Source: span.Source, Start: from[0], End: from[span.Len()]}
		to, total = to[span.Len():], total+inner[i].Len()
	}
	checkOffset(total)
	to[0] = int32(total)
	return buffer, inner
}

func spliceText(sources []arrow.ArrayData, spans []Span) *memory.Buffer {
	texts, total := make([][]byte, len(sources)), 0
	for i, data := range sources {
		texts[i] = Bytes(data, 2)
	}
	for _, span := range spans {
		total += span.Len()
	}
	buffer := budget.Buffer(total)
	copySpans(buffer.Bytes(), texts, spans, 1)
	return buffer
}

func childrenAt(sources []arrow.ArrayData, position int) []arrow.ArrayData {
	children := make([]arrow.ArrayData, len(sources))
	for i, data := range sources {
		children[i] = data.Children()[position]
	}
	return children
}

func spliceFields(sources []arrow.ArrayData, spans []Span) []arrow.ArrayData {
	shifted := make([]Span, len(spans))
	for i, span := range spans {
		offset := int32(sources[span.Source].Offset())
		shifted[i] = Span{Source: span.Source, Start: span.Start + offset, End: span.End + offset}
	}
	fields := make([]arrow.ArrayData, len(sources[0].Children()))
	for i := range fields {
		fields[i] = Splice(childrenAt(sources, i), shifted)
	}
	return fields
}
