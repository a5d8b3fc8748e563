package schema

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
)

// PackedStats holds statistics by field id in an eighth of a map's memory, which counts
// where a job holds those of 100,000 files. Only its text is stored.
type PackedStats string

// usualPacked is about the bytes that a field takes.
const usualPacked = 32

// Pack packs statistics in the order of their ids.
func Pack(byID map[int]Stats) PackedStats {
	packed := make([]byte, 0, 2*usualPacked*len(byID))
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		s := byID[id]
		for _, n := range [...]int64{int64(id), s.Values, s.Nulls, s.NaNs, s.Bytes} {
			packed = binary.AppendVarint(packed, n)
		}
		for _, bound := range [...]Value{s.Min, s.Max} {
			for _, n := range [...]int64{int64(bound.class), bound.lo, bound.hi, int64(len(bound.bytes))} {
				packed = binary.AppendVarint(packed, n)
			}
			packed = append(packed, bound.bytes...)
		}
	}
	return PackedStats(packed)
}

// PackOnly packs the statistics of some fields.
func PackOnly(byID map[int]Stats, ids []int) PackedStats {
	some := make(map[int]Stats, len(ids))
	for _, id := range ids {
		if stats, known := byID[id]; known {
			some[id] = stats
		}
	}
	return Pack(some)
}

// All yields each field's id and statistics.
func (p PackedStats) All() iter.Seq2[int, Stats] {
	return func(yield func(int, Stats) bool) {
		for rest := p; rest != ""; {
			id := int(rest.number())
			s := Stats{Values: rest.number(), Nulls: rest.number(), NaNs: rest.number(), Bytes: rest.number(), Min: rest.value(), Max: rest.value()}
			if !yield(id, s) {
				return
			}
		}
	}
}

// Map unpacks the statistics.
func (p PackedStats) Map() map[int]Stats {
	byID := make(map[int]Stats, len(p)/usualPacked)
	maps.Insert(byID, p.All())
	return byID
}

// Of returns one field's statistics, which are zero unless they are known.
func (p PackedStats) Of(field int) (_ Stats, known bool) {
	for id, s := range p.All() {
		if id == field {
			return s, true
		}
	}
	return Stats{}, false
}

func (p *PackedStats) number() int64 {
	n, size := binary.Varint([]byte((*p)[:min(len(*p), binary.MaxVarintLen64)]))
	*p = (*p)[size:]
	return n
}

func (p *PackedStats) value() Value {
	v := Value{class: class(p.number()), lo: p.number(), hi: p.number()}
	length := p.number()
	v.bytes, *p = string((*p)[:length]), (*p)[length:]
	return v
}

// MarshalText spells "id,values,nulls,nans,bytes,min,max;" for each field. Statistics are
// most of a commit message, and JSON objects are slow to decode.
func (p PackedStats) MarshalText() ([]byte, error) {
	var text []byte
	for id, s := range p.All() {
		for _, n := range [...]int64{int64(id), s.Values, s.Nulls, s.NaNs, s.Bytes} {
			text = append(strconv.AppendInt(text, n, 10), ',')
		}
		for i, bound := range [...]Value{s.Min, s.Max} {
			spelled, err := bound.MarshalText()
			if err != nil {
				return nil, err
			}
			text = append(append(text, spelled...), ",;"[i])
		}
	}
	return text, nil
}

// UnmarshalText undoes MarshalText.
func (p *PackedStats) UnmarshalText(text []byte) error {
	byID := make(map[int]Stats, bytes.Count(text, []byte(";")))
	for len(text) > 0 {
		var field []byte
		field, text, _ = bytes.Cut(text, []byte(";"))
		id, stats, err := parseStats(field)
		if err != nil {
			return fmt.Errorf("the statistics %.80q: %w", field, err)
		}
		byID[int(id)] = stats
	}
	*p = Pack(byID)
	return nil
}

func parseStats(text []byte) (id int64, s Stats, err error) {
	var part []byte
	for _, n := range [...]*int64{&id, &s.Values, &s.Nulls, &s.NaNs, &s.Bytes} {
		part, text, _ = bytes.Cut(text, []byte(","))
		if *n, err = strconv.ParseInt(string(part), 10, 64); err != nil {
			return 0, s, err
		}
	}
	part, text, _ = bytes.Cut(text, []byte(","))
	if err = s.Min.UnmarshalText(part); err == nil {
		err = s.Max.UnmarshalText(text)
	}
	return id, s, err
}
