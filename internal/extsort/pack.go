package extsort

import (
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/batch"
	"github.com/lakeweir/lakeweir/internal/budget"
)

// packer makes one column small while its rows wait. No table type is unsigned,
// so a piece's Arrow type tells its form:
//
//	uint8, uint16   codes in the column's one dictionary
//	uint32, uint64  the low bits of wider integers or decimals
//	anything else   the values as they came
type packer struct {
	plain      arrow.DataType
	encoded    arrow.DataType
	dictionary dictionary
	ownLimit   int // the most memory for a coding's own dictionary
}

func newPackers(s *arrow.Schema, b *budget.Budget, threads int) []*packer {
	const maxOwnLimit = 256 << 10
	room := new(atomic.Int64)
	room.Store(b.Limit() / 24)
	packers := make([]*packer, s.NumFields())
	for i := range packers {
		t := s.Field(i).Type
		packers[i] = &packer{plain: t, encoded: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: t}}
		packers[i].dictionary.valueType, packers[i].dictionary.room = t, room
		packers[i].ownLimit = int(min(room.Load()/int64(threads*len(packers)), maxOwnLimit))
	}
	return packers
}

// pack returns data in its smallest form. The coding remembers the last dictionary.
func (p *packer) pack(data arrow.ArrayData, c *coding) arrow.ArrayData {
	if id := data.DataType().ID(); (id == arrow.STRING || id == arrow.BINARY) && !c.varied {
		if packed := p.packStrings(data, c); packed != nil {
			return packed
		}
		c.own, c.varied = batch.Interner{}, true
	}
	if data.DataType().ID() == arrow.DICTIONARY && c.follow(data.Dictionary(), &p.dictionary) {
		if c.narrow {
			return recode[uint8](arrow.PrimitiveTypes.Uint8, data, c.codes)
		}
		return recode[uint16](arrow.PrimitiveTypes.Uint16, data, c.codes)
	}
	plain := batch.Expand(data)
	if narrowed := narrow(plain); narrowed != nil {
		plain.Release()
		return narrowed
	}
	return plain
}

// packStrings returns nil if the strings are too varied for a dictionary.
func (p *packer) packStrings(data arrow.ArrayData, c *coding) arrow.ArrayData {
	buffer, indices := batch.Allocate[int32](data.Len())
	if !c.own.NumberStrings(data, indices, p.ownLimit) || !c.follow(c.own.Values(p.plain), &p.dictionary) {
		buffer.Release()
		return nil
	}
	encoded := withValues(p.encoded, data, buffer)
	defer encoded.Release()
	encoded.SetDictionary(c.own.Values(p.plain))
	return p.pack(encoded, c)
}

// withValues returns a column that is null where like is.
func withValues(t arrow.DataType, like arrow.ArrayData, values *memory.Buffer) *array.Data {
	valid := batch.SpliceValidity([]arrow.ArrayData{like}, []batch.Span{{End: int32(like.Len())}}, like.Len())
	return batch.Assemble(t, like.Len(), []*memory.Buffer{valid, values})
}

// recode masks each index, which spares a bounds check and makes the arbitrary
// ones under nulls harmless. The length of codes is a power of two.
func recode[T uint8 | uint16](t arrow.DataType, data arrow.ArrayData, codes []uint16) arrow.ArrayData {
	from := batch.Values[uint32](data)
	buffer, to := batch.Allocate[T](len(from))
	mask := uint(len(codes) - 1)
	_ = codes[mask]
	i := 0
	for ; i+4 <= len(from); i += 4 {
		f, t := (*[4]uint32)(from[i:i+4]), (*[4]T)(to[i:i+4])
		t[0], t[1] = T(codes[uint(f[0])&mask]), T(codes[uint(f[1])&mask])
		t[2], t[3] = T(codes[uint(f[2])&mask]), T(codes[uint(f[3])&mask])
	}
	for ; i < len(from); i++ {
		to[i] = T(codes[uint(from[i])&mask])
	}
	return withValues(t, data, buffer)
}

// narrow returns nil unless every value fits fewer bits.
func narrow(data arrow.ArrayData) arrow.ArrayData {
	switch data.DataType().ID() {
	case arrow.INT64:
		return narrowLongs(data)
	case arrow.DECIMAL128:
		if narrowed := narrowDecimals[int32](arrow.PrimitiveTypes.Uint32, data); narrowed != nil {
			return narrowed
		}
		return narrowDecimals[int64](arrow.PrimitiveTypes.Uint64, data)
	default:
		return nil
	}
}

func narrowLongs(data arrow.ArrayData) arrow.ArrayData {
	from := batch.Values[int64](data)
	buffer, to := batch.Allocate[int32](len(from))
	to = to[:len(from)]
	for i, n := range from {
		if to[i] = int32(n); int64(int32(n)) != n {
			buffer.Release()
			return nil
		}
	}
	return withValues(arrow.PrimitiveTypes.Uint32, data, buffer)
}

func narrowDecimals[T int32 | int64](t arrow.DataType, data arrow.ArrayData) arrow.ArrayData {
	from := batch.Values[[2]int64](data)
	buffer, to := batch.Allocate[T](len(from))
	to = to[:len(from)]
	for i := range from {
		low, high := from[i][0], from[i][1]
		if to[i] = T(low); int64(T(low)) != low || high != low>>63 {
			buffer.Release()
			return nil
		}
	}
	return withValues(t, data, buffer)
}

// concat joins packed pieces into one.
func (p *packer) concat(pieces []arrow.ArrayData, c *coding) arrow.ArrayData {
	if !mixesForms(pieces) {
		return batch.ConcatData(pieces)
	}
	spans := make([]batch.Span, len(pieces))
	for i, piece := range pieces {
		spans[i] = batch.Span{Source: int32(i), End: int32(piece.Len())}
	}
	joined := p.unpack(pieces, spans)
	defer joined.Release()
	return p.pack(joined, c)
}

func formOf(data arrow.ArrayData) arrow.Type { return data.DataType().ID() }

func mixesForms(pieces []arrow.ArrayData) bool {
	first := formOf(pieces[0])
	return slices.ContainsFunc(pieces, func(piece arrow.ArrayData) bool { return formOf(piece) != first })
}

// unpack copies spans of packed pieces into a plain or dictionary-encoded column.
func (p *packer) unpack(pieces []arrow.ArrayData, spans []batch.Span) arrow.ArrayData {
	if mixesForms(pieces) {
		return p.unpackMixed(pieces, spans)
	}
	packed := batch.Splice(pieces, spans)
	defer packed.Release()
	switch form := formOf(packed); {
	case form == arrow.UINT8:
		return p.encode(packed, widen[uint8, int32](packed))
	case form == arrow.UINT16:
		return p.encode(packed, widen[uint16, int32](packed))
	case form == arrow.UINT32 && p.plain.ID() == arrow.INT64:
		return withValues(p.plain, packed, widen[int32, int64](packed))
	case form == arrow.UINT32:
		return withValues(p.plain, packed, widenDecimals[int32](packed))
	case form == arrow.UINT64:
		return withValues(p.plain, packed, widenDecimals[int64](packed))
	default:
		packed.Retain()
		return packed
	}
}

func (p *packer) encode(packed arrow.ArrayData, indices *memory.Buffer) arrow.ArrayData {
	encoded := withValues(p.encoded, packed, indices)
	encoded.SetDictionary(p.dictionary.values())
	return encoded
}

// unpackMixed unpacks the spans of each form by themselves, then interleaves them.
func (p *packer) unpackMixed(pieces []arrow.ArrayData, spans []batch.Span) arrow.ArrayData {
	type part struct {
		pieces []arrow.ArrayData
		spans  []batch.Span
		rows   int32
	}
	var parts []part
	partOf, within := make([]int32, len(pieces)), make([]int32, len(pieces))
	for i, piece := range pieces {
		n := slices.IndexFunc(parts, func(p part) bool { return formOf(p.pieces[0]) == formOf(piece) })
		if n < 0 {
			n, parts = len(parts), append(parts, part{})
		}
		partOf[i], within[i] = int32(n), int32(len(parts[n].pieces))
		parts[n].pieces = append(parts[n].pieces, piece)
	}
	var interleaved []batch.Span
	for _, span := range spans {
		to := &parts[partOf[span.Source]]
		interleaved = batch.AppendSpan(interleaved, batch.Span{Source: partOf[span.Source], Start: to.rows, End: to.rows + int32(span.Len())})
		to.spans = append(to.spans, batch.Span{Source: within[span.Source], Start: span.Start, End: span.End})
		to.rows += int32(span.Len())
	}
	unpacked := make([]arrow.ArrayData, len(parts))
	defer releaseAll(unpacked)
	for i, part := range parts {
		unpacked[i] = p.unpack(part.pieces, part.spans)
	}
	return batch.Splice(unpacked, interleaved)
}

func widen[From uint8 | uint16 | int32, To int32 | int64](narrow arrow.ArrayData) *memory.Buffer {
	from := batch.Values[From](narrow)
	buffer, to := batch.Allocate[To](len(from))
	i := 0
	for ; i+8 <= len(from); i += 8 {
		f, t := (*[8]From)(from[i:i+8]), (*[8]To)(to[i:i+8])
		t[0], t[1], t[2], t[3] = To(f[0]), To(f[1]), To(f[2]), To(f[3])
		t[4], t[5], t[6], t[7] = To(f[4]), To(f[5]), To(f[6]), To(f[7])
	}
	for ; i < len(from); i++ {
		to[i] = To(from[i])
	}
	return buffer
}

func widenDecimals[From int32 | int64](narrow arrow.ArrayData) *memory.Buffer {
	from := batch.Values[From](narrow)
	buffer, to := batch.Allocate[[2]int64](len(from))
	to = to[:len(from)]
	for i, n := range from {
		to[i][0], to[i][1] = int64(n), int64(n)>>63
	}
	return buffer
}
