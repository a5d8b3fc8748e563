//go:build cgo

package duck

import (
	"errors"
	"math"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

var (
	errInfinite = errors.New("the date or time is infinite, or out of range; use a null or a real one")
	errTooFine  = errors.New("the time has nanoseconds, and tables keep microseconds; cast it to TIME")
	errTooLong  = errors.New("the number has more than 38 digits; cast it to DOUBLE or VARCHAR")
	errTooLarge = errors.New("the values of a few thousand rows exceed 2 GiB; write fewer rows at a time")
)

// badValue is a value that Arrow's form of its type cannot hold.
type badValue struct {
	row int
	err error
}

// gathering copies runs of one type into one Arrow array. What lies under a null is
// arbitrary in DuckDB, and must not be looked at.
type gathering struct {
	*shape
	runs []run
	rows int
	// valid is nil if no row is null.
	valid []byte
	bad   *badValue
}

func (s *shape) gather(runs []run) (arrow.ArrayData, *badValue) {
	if s.Kind == schema.Variant {
		return s.gatherVariants(runs)
	}
	g := &gathering{shape: s, runs: runs}
	for _, r := range runs {
		g.rows += r.count
	}
	if s.Kind == schema.Void {
		return array.NewData(arrow.Null, g.rows, []*memory.Buffer{nil}, nil, g.rows, 0), nil
	}
	buffers := []*memory.Buffer{g.validity()}
	var children []arrow.ArrayData
	switch s.Kind {
	case schema.Struct:
		children = g.fields()
	case schema.List, schema.Map:
		offsets, elements := g.lists()
		buffers, children = append(buffers, offsets), []arrow.ArrayData{elements}
	case schema.String, schema.Binary:
		buffers = append(buffers, g.strings()...)
	default:
		buffers = append(buffers, g.fixed())
	}
	if g.bad != nil {
		return nil, g.bad
	}
	return batch.Assemble(s.Arrow(), g.rows, buffers, children...), nil
}

func (g *gathering) isValid(row int) bool { return g.valid == nil || bitutil.BitIsSet(g.valid, row) }

func (g *gathering) refuse(row int, err error) {
	if g.bad == nil {
		g.bad = &badValue{row, err}
	}
}

func (g *gathering) validity() (buffer *memory.Buffer) {
	row := 0
	for _, r := range g.runs {
		if mask := r.validity(); mask != nil && bitutil.CountSetBits(mask, r.start, r.count) < r.count {
			if buffer == nil {
				buffer, g.valid = batch.Allocate[byte]((g.rows + 7) / 8)
				memory.Set(g.valid, 0xFF)
			}
			bitutil.CopyBitmap(mask, r.start, r.count, g.valid, row)
		}
		row += r.count
	}
	return buffer
}

// transfer fills a buffer run by run, and zeroes the nulls.
func transfer[From, To any](g *gathering, move func(to []To, from []From)) (*memory.Buffer, []To) {
	buffer, values := batch.Allocate[To](g.rows)
	row := 0
	for _, r := range g.runs {
		move(values[row:row+r.count], valuesOf[From](r))
		row += r.count
	}
	if g.valid != nil {
		var zero To
		for row := range values {
			if !bitutil.BitIsSet(g.valid, row) {
				values[row] = zero
			}
		}
	}
	return buffer, values
}

func same[T any](to, from []T) { copy(to, from) }

type integer interface {
	int16 | int32 | int64 | uint8 | uint16 | uint32
}

func resize[From, To integer](to []To, from []From) {
	for i, v := range from {
		to[i] = To(v)
	}
}

func extend[From integer](to []huge, from []From) {
	for i, v := range from {
		to[i] = huge{low: uint64(int64(v)), high: int64(v) >> 63}
	}
}

func each[From, To any](convert func(From) To) func([]To, []From) {
	return func(to []To, from []From) {
		for i, v := range from {
			to[i] = convert(v)
		}
	}
}

func first[T any](buffer *memory.Buffer, _ []T) *memory.Buffer { return buffer }

func (g *gathering) fixed() *memory.Buffer {
	switch {
	case g.Kind == schema.Decimal:
		return g.decimals()
	case g.Kind == schema.Date:
		return finite[int32](g, math.MaxInt32, 1)
	case g.stored == duckdb.TypeTimestampS:
		return finite[int64](g, math.MaxInt64, 1e6)
	case g.stored == duckdb.TypeTimestampMS:
		return finite[int64](g, math.MaxInt64, 1e3)
	case g.IsTimestamp():
		return finite[int64](g, math.MaxInt64, 1)
	}
	switch g.stored {
	case duckdb.TypeBoolean:
		return g.booleans()
	case duckdb.TypeTimeNS:
		return g.nanoTimes()
	case duckdb.TypeUUID:
		return first(transfer(g, each(uuidBytes)))
	case duckdb.TypeUTinyInt:
		return first(transfer(g, resize[uint8, int16]))
	case duckdb.TypeUSmallInt:
		return first(transfer(g, resize[uint16, int32]))
	case duckdb.TypeUInteger:
		return first(transfer(g, resize[uint32, int64]))
	case duckdb.TypeTinyInt:
		return first(transfer(g, same[int8]))
	case duckdb.TypeSmallInt:
		return first(transfer(g, same[int16]))
	case duckdb.TypeInteger, duckdb.TypeFloat:
		return first(transfer(g, same[int32]))
	default:
		return first(transfer(g, same[int64]))
	}
}

// finite multiplies counts of time by scale. DuckDB's infinities are ±largest.
func finite[T int32 | int64](g *gathering, largest, scale T) *memory.Buffer {
	buffer, values := transfer(g, same[T])
	limit := largest / scale
	for row, v := range values {
		if v >= limit || v <= -limit {
			g.refuse(row, errInfinite)
		}
		values[row] = v * scale
	}
	return buffer
}

func (g *gathering) nanoTimes() *memory.Buffer {
	buffer, values := transfer(g, same[int64])
	for row, v := range values {
		values[row] = v / 1000
		if v%1000 != 0 {
			g.refuse(row, errTooFine)
		}
	}
	return buffer
}

func (g *gathering) booleans() *memory.Buffer {
	unpacked, values := transfer(g, same[byte])
	defer unpacked.Release()
	buffer, bits := batch.Allocate[byte]((g.rows + 7) / 8)
	clear(bits)
	for row, v := range values {
		bits[row/8] |= min(v, 1) << (row % 8)
	}
	return buffer
}

func (g *gathering) decimals() *memory.Buffer {
	switch g.stored {
	case duckdb.TypeSmallInt:
		return first(transfer(g, extend[int16]))
	case duckdb.TypeInteger:
		return first(transfer(g, extend[int32]))
	case duckdb.TypeBigInt:
		return first(transfer(g, extend[int64]))
	case duckdb.TypeUBigInt:
		return first(transfer(g, each(func(v uint64) huge { return huge{low: v} })))
	}
	buffer, values := transfer(g, same[huge])
	limit := decimal128.GetScaleMultiplier(schema.MaxPrecision)
	for row, v := range values {
		n := decimal128.New(v.high, v.low)
		if !n.Less(limit) || !limit.Negate().Less(n) || g.stored == duckdb.TypeUHugeInt && v.high < 0 {
			g.refuse(row, errTooLong)
		}
	}
	return buffer
}

func (g *gathering) strings() []*memory.Buffer {
	if g.stored != duckdb.TypeVarchar && g.Kind != schema.Binary {
		return g.enums()
	}
	offsetBuffer, offsets := batch.Allocate[int32](g.rows + 1)
	offsets[0] = 0
	row, size := 0, 0
	for _, r := range g.runs {
		for _, t := range valuesOf[text](r) {
			if g.isValid(row) {
				size += int(t.length)
			}
			row++
			offsets[row] = int32(size)
		}
	}
	if size > math.MaxInt32 {
		g.refuse(0, errTooLarge)
		return nil
	}
	// The spare bytes let a short string be copied whole, whatever its length.
	data := budget.Bytes(size + inlineBytes)
	row = 0
	for _, r := range g.runs {
		texts := valuesOf[text](r)
		for i := range texts {
			if start, end := offsets[row], offsets[row+1]; end-start <= inlineBytes {
				*(*[inlineBytes]byte)(unsafe.Pointer(&data[start])) = texts[i].inline
			} else {
				copy(data[start:end], texts[i].bytes())
			}
			row++
		}
	}
	return []*memory.Buffer{offsetBuffer, budget.Adopt(data[:size])}
}

func (g *gathering) enums() []*memory.Buffer {
	var buffer *memory.Buffer
	var codes []int64
	switch g.stored {
	case duckdb.TypeUTinyInt:
		buffer, codes = transfer(g, resize[uint8, int64])
	case duckdb.TypeUSmallInt:
		buffer, codes = transfer(g, resize[uint16, int64])
	default:
		buffer, codes = transfer(g, resize[uint32, int64])
	}
	defer buffer.Release()
	offsetBuffer, offsets := batch.Allocate[int32](g.rows + 1)
	offsets[0] = 0
	var data []byte
	for row, code := range codes {
		if g.isValid(row) {
			data = append(data, g.labels[code]...)
		}
		offsets[row+1] = int32(len(data))
		if len(data) > math.MaxInt32 {
			g.refuse(row, errTooLarge)
			break
		}
	}
	return []*memory.Buffer{offsetBuffer, memory.NewBufferBytes(data)}
}

func (g *gathering) fields() []arrow.ArrayData {
	fields := make([]arrow.ArrayData, len(g.children))
	runs := slices.Clone(g.runs)
	for i, child := range g.children {
		for j, r := range g.runs {
			runs[j].vector = duckdb.StructVectorGetChild(r.vector, duckdb.IdxT(i))
		}
		if fields[i], g.bad = child.gather(runs); g.bad != nil {
			break
		}
	}
	return fields
}

// lists follows each entry, because DuckDB's may overlap or come in any order.
func (g *gathering) lists() (*memory.Buffer, arrow.ArrayData) {
	buffer, offsets := batch.Allocate[int32](g.rows + 1)
	offsets[0] = 0
	var inner []run
	row, size := 0, 0
	for _, r := range g.runs {
		child, entries := g.entries(r)
		for _, entry := range entries {
			if g.isValid(row) && entry.length > 0 {
				inner = appendRun(inner, run{child, int(entry.offset), int(entry.length)})
				size += int(entry.length)
			}
			row++
			offsets[row] = int32(size)
		}
	}
	if size > math.MaxInt32 {
		g.refuse(0, errTooLarge)
		return nil, nil
	}
	elements, bad := g.children[0].gather(inner)
	if bad != nil {
		after, _ := slices.BinarySearch(offsets, int32(bad.row)+1)
		g.refuse(after-1, bad.err)
	}
	return buffer, elements
}

func (g *gathering) entries(r run) (duckdb.Vector, []listEntry) {
	if g.stored != duckdb.TypeArray {
		return duckdb.ListVectorGetChild(r.vector), valuesOf[listEntry](r)
	}
	entries := make([]listEntry, r.count)
	for i := range entries {
		entries[i] = listEntry{offset: uint64((r.start + i) * g.length), length: uint64(g.length)}
	}
	return duckdb.ArrayVectorGetChild(r.vector), entries
}

func appendRun(runs []run, next run) []run {
	if n := len(runs) - 1; n >= 0 && runs[n].vector == next.vector && runs[n].start+runs[n].count == next.start {
		runs[n].count += next.count
		return runs
	}
	return append(runs, next)
}
