package expr

import (
	"math"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// mark sets hits, which are all false, where a's values are in s. What it says of nulls is arbitrary.
func mark(s set, a arrow.Array, hits []bool) {
	if l, ok := s.(*list); (ok && len(l.sorted) == 0) || a.NullN() == a.Len() {
		return
	}
	switch a := a.(type) {
	case *array.Int8:
		markIntegers(s, a.Values(), hits)
	case *array.Int16:
		markIntegers(s, a.Values(), hits)
	case *array.Int32:
		markIntegers(s, a.Values(), hits)
	case *array.Int64:
		markIntegers(s, a.Values(), hits)
	case *array.Date32:
		markIntegers(s, a.Values(), hits)
	case *array.Time64:
		markIntegers(s, a.Values(), hits)
	case *array.Timestamp:
		markIntegers(s, a.Values(), hits)
	case *array.Float32:
		markFloats(s, a.Values(), hits)
	case *array.Float64:
		markFloats(s, a.Values(), hits)
	case *array.Decimal128:
		markDecimals(s, a.Values(), hits)
	case *array.String, *array.Binary:
		markStrings(s, texts{content: textOf(batch.Bytes(a.Data(), 2)), offsets: batch.Offsets(a.Data())}, hits)
	case *array.FixedSizeBinary:
		width := batch.Width(a.DataType())
		markStrings(s, texts{content: textOf(batch.Bytes(a.Data(), 1)[a.Data().Offset()*width:]), width: width}, hits)
	case *array.Boolean:
		ifFalse, ifTrue := s.holds(schema.BoolValue(false)), s.holds(schema.BoolValue(true))
		for row := range hits {
			value := a.Value(row)
			hits[row] = (value && ifTrue) || (!value && ifFalse)
		}
	case *array.Dictionary:
		markDictionary(s, a, hits)
	}
}

func markDictionary(s set, a *array.Dictionary, hits []bool) {
	if a.Dictionary().Len() > a.Len() {
		values := batch.Array(batch.Expand(a.Data()))
		defer values.Release()
		mark(s, values, hits)
		return
	}
	entries := make([]bool, a.Dictionary().Len())
	mark(s, a.Dictionary(), entries)
	for row, index := range a.Indices().(*array.Int32).Values() {
		hits[row] = uint(index) < uint(len(entries)) && entries[index]
	}
}

// markBelow compares in the limit's type, which may be wider than the values'.
func markBelow[T ~int8 | ~int16 | ~int32 | ~int64 | ~float32 | ~float64, L int64 | float64](
	values []T, limit L, inclusive bool, hits []bool,
) {
	if inclusive {
		for row, v := range values {
			hits[row] = L(v) <= limit
		}
		return
	}
	for row, v := range values {
		hits[row] = L(v) < limit
	}
}

func markIntegers[T ~int8 | ~int16 | ~int32 | ~int64](s set, values []T, hits []bool) {
	switch s := s.(type) {
	case below:
		markBelow(values, s.limit.Int(), s.inclusive, hits)
	case *list:
		lowest := s.sorted[0].Int()
		if bits := s.bitmap(); bits != nil {
			for row, v := range values {
				n := uint64(int64(v) - lowest)
				hits[row] = n/64 < uint64(len(bits)) && bits[n/64]>>(n%64)&1 != 0
			}
			return
		}
		table, sketch := hashed(s, schema.Value.Int), s.sketched(func(v schema.Value) uint64 { return uint64(v.Int()) })
		for row, v := range values {
			hits[row] = sketch.mayHold(uint64(v)) && table[int64(v)]
		}
	}
}

func markFloats[T float32 | float64](s set, values []T, hits []bool) {
	switch s := s.(type) {
	case below:
		if !s.limit.IsNaN() {
			markBelow(values, s.limit.Float(), s.inclusive, hits)
			return
		}
		for row, v := range values {
			hits[row] = s.inclusive || !math.IsNaN(float64(v))
		}
	case *list:
		table, hasNaN := hashed(s, schema.Value.Float), s.sorted[len(s.sorted)-1].IsNaN()
		for row, v := range values {
			hits[row] = table[float64(v)] || (hasNaN && math.IsNaN(float64(v)))
		}
	}
}

func markDecimals(s set, values []decimal128.Num, hits []bool) {
	switch s := s.(type) {
	case below:
		limit := s.limit.Decimal()
		for row, v := range values {
			hits[row] = v.Less(limit) || (s.inclusive && v == limit)
		}
	case *list:
		table := hashed(s, schema.Value.Decimal)
		for row, v := range values {
			hits[row] = table[v]
		}
	}
}

// texts is byte strings that lie between offsets, or else all have one width.
type texts struct {
	content string
	offsets []int32
	width   int
}

func textOf(content []byte) string { return unsafe.String(unsafe.SliceData(content), len(content)) }

func (t *texts) at(row int) string {
	if t.width > 0 {
		return t.content[row*t.width:][:t.width]
	}
	return t.content[t.offsets[row]:t.offsets[row+1]]
}

func markStrings(s set, values texts, hits []bool) {
	switch s := s.(type) {
	case below:
		limit := s.limit.Bytes()
		for row := range hits {
			order := strings.Compare(values.at(row), limit)
			hits[row] = order < 0 || (s.inclusive && order == 0)
		}
	case *list:
		table, sketch := hashed(s, schema.Value.Bytes), s.sketched(func(v schema.Value) uint64 { return digestOf(v.Bytes()) })
		for row := range hits {
			text := values.at(row)
			hits[row] = sketch.mayHold(digestOf(text)) && table[text]
		}
	case pattern:
		for row := range hits {
			hits[row] = s.matches(values.at(row))
		}
	}
}
