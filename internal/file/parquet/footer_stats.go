package parquet

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// WholeFile is the row group that stands for all of them in Stats.
const WholeFile = -1

// The members of the ColumnOrder union.
const (
	orderOfType    = 1
	orderOfIEEE754 = 2
)

// Stats returns what the footer says, and can be trusted to say, of a primitive
// field. The path and the values are those of schema.FromArrow(f.Arrow()).
func (f *File) Stats(rowGroup int, path schema.Path) schema.Stats {
	field := &fileField{children: f.fields}
	for _, i := range path {
		field = field.children[i]
	}
	if len(path) == 0 || len(field.children) > 0 {
		return schema.NoStats()
	}
	if rowGroup != WholeFile {
		return f.chunkStats(rowGroup, field.firstLeaf)
	}
	var total schema.Stats
	bounded := false
	for group := range f.groups {
		s := f.chunkStats(group, field.firstLeaf)
		total.Values, total.Bytes = addCounts(total.Values, s.Values), addCounts(total.Bytes, s.Bytes)
		total.Nulls, total.NaNs = addCounts(total.Nulls, s.Nulls), addCounts(total.NaNs, s.NaNs)
		if max(s.Nulls, 0)+max(s.NaNs, 0) == s.Values {
			continue
		}
		// An unknown bound is null, which is least.
		if !bounded || s.Min.Compare(total.Min) < 0 {
			total.Min = s.Min
		}
		if !bounded || s.Max.IsNull() || !total.Max.IsNull() && s.Max.Compare(total.Max) > 0 {
			total.Max = s.Max
		}
		bounded = true
	}
	return total
}

func addCounts(a, b int64) int64 {
	if a < 0 || b < 0 || a+b < 0 {
		return schema.Unknown
	}
	return a + b
}

func (f *File) chunkStats(group, leafIndex int) schema.Stats {
	chunk := &f.footer.groups[group].chunks[leafIndex]
	if f.groups[group].Rows == 0 {
		return schema.Stats{}
	}
	s := f.trustedStats(leafIndex, parseStatistics(chunk.statistics), chunk.values)
	s.Bytes = chunk.size
	return s
}

// trustedStats takes what is recorded of so many values of a leaf.
func (f *File) trustedStats(leafIndex int, recorded footerStatistics, values int64) schema.Stats {
	leaf := &f.leaves[leafIndex]
	s := schema.Stats{Values: values, Nulls: countWithin(recorded.nulls, values)}
	switch {
	case leaf.rep > 0: // writers differ on whether an empty list is a null
		s.Nulls = schema.Unknown
	case leaf.arrow.ID() == arrow.NULL:
		s.Nulls = s.Values
	case leaf.def == 0:
		s.Nulls = 0
	}
	low, high := f.trustedBounds(leafIndex, recorded)
	s.Min, s.Max = leaf.bound(low), leaf.bound(high)
	if s.Min.IsNaN() || s.Max.IsNaN() { // a NaN upsets the comparisons that find both
		s.Min, s.Max = schema.Value{}, schema.Value{}
	}
	if arrow.IsFloating(leaf.arrow.ID()) {
		s.NaNs = countWithin(recorded.nans, values)
		s.Min, s.Max = signedZero(s.Min, -1), signedZero(s.Max, +1)
	}
	if !s.Max.IsNull() && s.Min.Compare(s.Max) > 0 {
		s.Min, s.Max = schema.Value{}, schema.Value{}
	}
	return s
}

func countWithin(count, values int64) int64 {
	if count < 0 || count > values {
		return schema.Unknown
	}
	return count
}

func signedZero(v schema.Value, sign float64) schema.Value {
	if !v.IsNull() && v.Float() == 0 {
		return schema.FloatValue(math.Copysign(0, sign))
	}
	return v
}

// trustedBounds returns the recorded bounds that were found in the right order.
func (f *File) trustedBounds(leafIndex int, s footerStatistics) (low, high []byte) {
	leaf := &f.leaves[leafIndex]
	order := absent
	if len(f.footer.orders) == len(f.leaves) {
		order = f.footer.orders[leafIndex]
	}
	inBytes := leaf.physical == format.ByteArray || leaf.physical == format.FixedLenByteArray
	signed := !inBytes && !leaf.unsigned
	ordered := order == orderOfType || order == orderOfIEEE754 && arrow.IsFloating(leaf.arrow.ID()) ||
		order == absent && signed
	switch {
	case leaf.physical == format.Int96 || leaf.unreadable:
		return nil, nil
	case inBytes && leaf.arrow.ID() == arrow.DECIMAL128 && misordersDecimals(f.footer.createdBy):
		return nil, nil
	case ordered && (s.min != nil || s.max != nil):
		return s.min, s.max
	case signed:
		return s.signedMin, s.signedMax
	default:
		return nil, nil
	}
}

// misordersDecimals reports whether a writer is Arrow C++ before 4.0, which
// compared every byte of a decimal as signed (PARQUET-1655).
func misordersDecimals(createdBy string) bool {
	version, ok := strings.CutPrefix(createdBy, "parquet-cpp-arrow version ")
	return ok && len(version) > 1 && version[0] < '4' && version[1] == '.' ||
		strings.HasPrefix(createdBy, "parquet-cpp version ")
}

// bound decodes a plain value. It gives null for one that the type cannot hold.
func (l *fileLeaf) bound(plain []byte) schema.Value {
	if l.asStored != nil {
		return l.modernBound(plain)
	}
	if plain == nil || l.arrow.ID() == arrow.STRING && !utf8.Valid(plain) {
		return schema.Value{}
	}
	if l.width == 0 {
		return schema.BytesValue(string(plain))
	}
	if l.physical == format.ByteArray {
		plain, _ = appendWideDecimal(nil, plain)
	}
	if len(plain) != l.storedWidth {
		return schema.Value{}
	}
	value := make([]byte, max(l.width, decimalWidth))[:l.width]
	if l.convert == nil {
		copy(value, plain)
	} else if l.convert(value, append(make([]byte, 0, len(plain)+pagePadding), plain...)) != nil {
		return schema.Value{}
	}
	return scalarOf(l.arrow, value)
}

func scalarOf(dt arrow.DataType, value []byte) schema.Value {
	switch dt.ID() {
	case arrow.BOOL:
		return schema.BoolValue(value[0]&1 != 0)
	case arrow.INT8:
		return schema.IntValue(int64(int8(value[0])))
	case arrow.INT16:
		return schema.IntValue(int64(viewAs[int16](value)[0]))
	case arrow.INT32, arrow.DATE32:
		return schema.IntValue(int64(viewAs[int32](value)[0]))
	case arrow.INT64, arrow.TIMESTAMP:
		return schema.IntValue(viewAs[int64](value)[0])
	case arrow.TIME64:
		if dt.(*arrow.Time64Type).Unit == arrow.Microsecond {
			return schema.IntValue(viewAs[int64](value)[0])
		}
	case arrow.FLOAT32:
		return schema.FloatValue(float64(viewAs[float32](value)[0]))
	case arrow.FLOAT64:
		return schema.FloatValue(viewAs[float64](value)[0])
	case arrow.DECIMAL128:
		return schema.DecimalValue(viewAs[decimal128.Num](value)[0])
	case arrow.FIXED_SIZE_BINARY:
		return schema.BytesValue(string(value))
	}
	return schema.Value{}
}
