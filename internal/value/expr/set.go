package expr

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// set is some of a type's values, never null.
type set interface {
	holds(v schema.Value) bool
	// within judges the values from low to high. A null bound is no bound.
	within(low, high schema.Value) verdict
}

var negativeZero = schema.FloatValue(math.Copysign(0, -1))

// canonical returns the one Value for all that are equal in SQL.
func canonical(v schema.Value) schema.Value {
	if v == negativeZero {
		return schema.FloatValue(0)
	}
	return v
}

func compareValues(a, b schema.Value) int { return canonical(a).Compare(canonical(b)) }

// below is the values that are less than a limit, or also equal to it.
type below struct {
	limit     schema.Value
	inclusive bool
}

func (b below) holds(v schema.Value) bool {
	order := compareValues(v, b.limit)
	return order < 0 || (order == 0 && b.inclusive)
}

func (b below) within(low, high schema.Value) verdict {
	return verdict{may: low.IsNull() || b.holds(low), must: !high.IsNull() && b.holds(high)}
}

// list is values that are named one by one.
type list struct {
	sorted []schema.Value
	// The hash table, the bitmap, the sketch and the buckets are made when first needed.
	once    sync.Once
	table   any
	dense   sync.Once
	bits    []uint64
	outline sync.Once
	sketch  sketch
	buckets sync.Map // from their number to a *list
}

func newList(values []schema.Value) *list {
	sorted := make([]schema.Value, 0, len(values))
	for _, v := range values {
		if !v.IsNull() {
			sorted = append(sorted, canonical(v))
		}
	}
	slices.SortFunc(sorted, schema.Value.Compare)
	return &list{sorted: slices.Compact(sorted)}
}

func (l *list) search(v schema.Value) (int, bool) {
	return slices.BinarySearchFunc(l.sorted, canonical(v), schema.Value.Compare)
}

func (l *list) holds(v schema.Value) bool {
	_, found := l.search(v)
	return found
}

func (l *list) within(low, high schema.Value) verdict {
	first, found := l.search(low)
	return verdict{
		may:  first < len(l.sorted) && (high.IsNull() || compareValues(l.sorted[first], high) <= 0),
		must: found && compareValues(low, high) == 0,
	}
}

// between returns the values from low to high. A null bound is no bound.
func (l *list) between(low, high schema.Value) []schema.Value {
	first, _ := l.search(low)
	if high.IsNull() {
		return l.sorted[first:]
	}
	end, found := l.search(high)
	return l.sorted[first:max(first, end+int(bit(found)))]
}

// bitmap returns a list of integers as a bit for each from its lowest on, or nil if that
// would take much more room than a hash table.
func (l *list) bitmap() []uint64 {
	const wordsPerValue = 16
	l.dense.Do(func() {
		lowest := l.sorted[0].Int()
		words := uint64(l.sorted[len(l.sorted)-1].Int()-lowest)/64 + 1
		if words > wordsPerValue*uint64(len(l.sorted)) {
			return
		}
		l.bits = make([]uint64, words)
		for _, v := range l.sorted {
			n := uint64(v.Int() - lowest)
			l.bits[n/64] |= 1 << (n % 64)
		}
	})
	return l.bits
}

// hashed returns the list as a hash table. A list serves one column, so K is always the same.
func hashed[K comparable](l *list, key func(schema.Value) K) map[K]bool {
	l.once.Do(func() {
		table := lists.Set(l.sorted, key)
		l.table = table
	})
	return l.table.(map[K]bool)
}

// sketch has a bit set for each value of a list. It turns most other values away
// several times as fast as the hash table does.
type sketch struct {
	bits  []uint64
	shift int
}

// sketched returns the list's sketch. digest is the same in every call, and need not tell all values apart.
func (l *list) sketched(digest func(schema.Value) uint64) sketch {
	const bitsPerValue = 64
	l.outline.Do(func() {
		width := bits.Len(uint(bitsPerValue * len(l.sorted)))
		l.sketch = sketch{bits: make([]uint64, 1<<width/64), shift: 64 - width}
		for _, v := range l.sorted {
			n := l.sketch.place(digest(v))
			l.sketch.bits[n/64] |= 1 << (n % 64)
		}
	})
	return l.sketch
}

func (s sketch) place(digest uint64) uint64 { return digest * goldenRatio >> (s.shift & 63) }

// goldenRatio spreads the bits of a number over the top of their product.
const goldenRatio = 0x9E3779B97F4A7C15

func (s sketch) mayHold(digest uint64) bool {
	n := s.place(digest)
	return s.bits[n/64]>>(n%64)&1 != 0
}

// digestOf goes by the two ends of a text, where keys differ.
func digestOf(text string) uint64 {
	if len(text) >= 8 {
		return wordOf(text)*goldenRatio + bits.RotateLeft64(wordOf(text[len(text)-8:]), 32)
	}
	var digest uint64
	for i := range len(text) {
		digest = digest<<8 | uint64(text[i])
	}
	return digest
}

func wordOf(text string) uint64 { return binary.LittleEndian.Uint64([]byte(text[:8])) }
