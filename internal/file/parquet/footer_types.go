package parquet

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// The members of the LogicalType union. The others leave a column its physical type.
const (
	annotatedString    = 1
	annotatedMap       = 2
	annotatedList      = 3
	annotatedEnum      = 4
	annotatedDecimal   = 5
	annotatedDate      = 6
	annotatedTime      = 7
	annotatedTimestamp = 8
	annotatedInterval  = 9
	annotatedInteger   = 10
	annotatedNull      = 11
	annotatedJSON      = 12
	annotatedUUID      = 14
	annotatedFloat16   = 15
	annotatedVariant   = 16
	annotatedGeometry  = 17
	annotatedGeography = 18
)

// annotation is a logical type, or the converted type that stands for one.
type annotation struct {
	kind             int
	precision, scale int
	bits             int
	unsigned, utc    bool
	unit             arrow.TimeUnit // numbered as the members of Parquet's TimeUnit are
	crs              string
	edges            int
}

// marks returns the field metadata that tells an element's type from that of its storage.
func (e *footerElement) marks() arrow.Metadata {
	var t schema.Type
	switch a := e.logical; {
	case a.kind == annotatedVariant && e.children > 0:
		return schema.StoredVariant
	case a.kind == annotatedUUID && e.physical == format.FixedLenByteArray && e.length == 16:
		t = schema.Of(schema.UUID)
	case a.kind == annotatedGeometry:
		t = schema.GeometryOf(a.crs)
	case a.kind == annotatedGeography && uint(a.edges) < uint(len(schema.EdgeAlgorithms)):
		t = schema.GeographyOf(a.crs, schema.EdgeAlgorithms[a.edges])
	default:
		return arrow.Metadata{}
	}
	return schema.Field{Type: t}.Arrow().Metadata
}

func parseAnnotation(c *thriftCursor) (a annotation) {
	for kind := range c.fields() {
		a.kind = kind
		timed := kind == annotatedTime || kind == annotatedTimestamp
		for id := range c.fields() {
			switch {
			case kind == annotatedDecimal && id == 1:
				a.scale = c.int()
			case kind == annotatedDecimal && id == 2:
				a.precision = c.int()
			case kind == annotatedInteger && id == 1:
				a.bits = c.int()
			case kind == annotatedInteger && id == 2:
				a.unsigned = !c.bool()
			case (kind == annotatedGeometry || kind == annotatedGeography) && id == 1:
				a.crs = string(c.bytes())
			case kind == annotatedGeography && id == 2:
				a.edges = c.int()
			case timed && id == 1:
				a.utc = c.bool()
			case timed && id == 2:
				a.unit = arrow.TimeUnit(unionMember(c))
			}
		}
	}
	return a
}

func convertedAnnotation(converted deprecated.ConvertedType, precision, scale int) annotation {
	switch converted {
	case deprecated.UTF8, deprecated.Enum, deprecated.Json:
		return annotation{kind: annotatedString}
	case deprecated.Map, deprecated.MapKeyValue:
		return annotation{kind: annotatedMap}
	case deprecated.List:
		return annotation{kind: annotatedList}
	case deprecated.Decimal:
		return annotation{kind: annotatedDecimal, precision: precision, scale: scale}
	case deprecated.Date:
		return annotation{kind: annotatedDate}
	case deprecated.TimeMillis:
		return annotation{kind: annotatedTime, unit: arrow.Millisecond}
	case deprecated.TimeMicros:
		return annotation{kind: annotatedTime, unit: arrow.Microsecond}
	case deprecated.TimestampMillis:
		return annotation{kind: annotatedTimestamp, unit: arrow.Millisecond, utc: true}
	case deprecated.TimestampMicros:
		return annotation{kind: annotatedTimestamp, unit: arrow.Microsecond, utc: true}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return annotation{kind: annotatedInteger, bits: 8 << (converted - deprecated.Uint8), unsigned: true}
	case deprecated.Int8, deprecated.Int16, deprecated.Int32, deprecated.Int64:
		return annotation{kind: annotatedInteger, bits: 8 << (converted - deprecated.Int8)}
	case deprecated.Interval:
		return annotation{kind: annotatedInterval}
	default:
		return annotation{}
	}
}

// valueType says how a leaf's plain values become Arrow's.
type valueType struct {
	arrow arrow.DataType
	// storedWidth and width are the bytes of a value before and after convert.
	// Both are 0 for byte strings. A boolean takes a byte until its array is built.
	storedWidth, width int
	convert            converter // nil where the two forms are the same
	unreadable         bool
}

// valueTypeOf gives each column the Arrow form of the narrowest table type that
// holds it, so that most need no cast. Times in nanoseconds, intervals and
// decimals above 38 digits have no such type, and get Arrow's own.
func valueTypeOf(e *footerElement) (valueType, error) {
	t, err := physicalValueType(e)
	if err != nil {
		return t, err
	}
	a, fits := e.logical, true
	switch a.kind {
	case annotatedString, annotatedEnum, annotatedJSON:
		if e.physical == format.ByteArray {
			t.arrow = arrow.BinaryTypes.String
		}
	case annotatedNull:
		t.arrow = arrow.Null
	case annotatedDate:
		t.arrow, fits = arrow.FixedWidthTypes.Date32, e.physical == format.Int32
	case annotatedFloat16:
		fits = t.storedWidth == 2
		t.become(arrow.PrimitiveTypes.Float32, convertFloat16)
	case annotatedInterval:
		t.arrow, t.unreadable = arrow.FixedWidthTypes.MonthDayNanoInterval, true
	case annotatedInteger:
		fits = t.annotateInteger(e.physical, a)
	case annotatedDecimal:
		fits = t.annotateDecimal(e.physical, a)
	case annotatedTime:
		fits = t.annotateTime(e.physical, a)
	case annotatedTimestamp:
		fits = e.physical == format.Int96 || t.annotateTimestamp(e.physical, a)
	}
	if !fits {
		return t, damaged("column %q has a logical type that does not suit %s", e.name, e.physical)
	}
	return t, nil
}

func physicalValueType(e *footerElement) (valueType, error) {
	same := func(dt arrow.DataType, width int) (valueType, error) {
		return valueType{arrow: dt, storedWidth: width, width: width}, nil
	}
	switch e.physical {
	case format.Boolean:
		return same(arrow.FixedWidthTypes.Boolean, 1)
	case format.Int32:
		return same(arrow.PrimitiveTypes.Int32, 4)
	case format.Int64:
		return same(arrow.PrimitiveTypes.Int64, 8)
	case format.Float:
		return same(arrow.PrimitiveTypes.Float32, 4)
	case format.Double:
		return same(arrow.PrimitiveTypes.Float64, 8)
	case format.ByteArray:
		return same(arrow.BinaryTypes.Binary, 0)
	case format.Int96:
		if e.exactly != nil {
			return valueType{arrow: e.exactly.Arrow(), storedWidth: 12, width: 8, convert: exactInt96(*e.exactly)}, nil
		}
		return valueType{arrow: schema.Of(schema.TimestampTZ).Arrow(), storedWidth: 12, width: 8, convert: convertInt96}, nil
	case format.FixedLenByteArray:
		if e.length > 0 && e.length <= maxPageBytes {
			return same(&arrow.FixedSizeBinaryType{ByteWidth: e.length}, e.length)
		}
	}
	return valueType{}, damaged("column %q has no valid type", e.name)
}

func (t *valueType) become(dt arrow.DataType, convert converter) {
	t.arrow, t.width, t.convert = dt, dt.(arrow.FixedWidthDataType).Bytes(), convert
}

func (t *valueType) annotateInteger(physical format.Type, a annotation) bool {
	switch {
	case physical == format.Int64 && a.unsigned:
		t.become(schema.DecimalOf(20, 0).Arrow(), convertUint64)
	case physical != format.Int32:
		return physical == format.Int64
	case a.bits == 8 && !a.unsigned:
		t.become(arrow.PrimitiveTypes.Int8, convertInteger[int32, int8])
	case a.bits == 8, a.bits == 16 && !a.unsigned:
		t.become(arrow.PrimitiveTypes.Int16, convertInteger[int32, int16])
	case a.bits != 16 && a.unsigned:
		t.become(arrow.PrimitiveTypes.Int64, convertInteger[uint32, int64])
	}
	return true
}

func (t *valueType) annotateDecimal(physical format.Type, a annotation) bool {
	if a.precision < 1 || a.scale < 0 || a.scale > a.precision {
		return false
	}
	if a.precision > schema.MaxPrecision {
		t.arrow, t.unreadable = &arrow.Decimal256Type{Precision: int32(a.precision), Scale: int32(a.scale)}, true
		return true
	}
	decimal := schema.DecimalOf(a.precision, a.scale)
	switch physical {
	case format.Int32:
		t.become(decimal.Arrow(), integerDecimals[int32](decimal))
	case format.Int64:
		t.become(decimal.Arrow(), integerDecimals[int64](decimal))
	case format.ByteArray:
		t.storedWidth = decimalWidth // after widenDecimals
		fallthrough
	case format.FixedLenByteArray:
		t.become(decimal.Arrow(), bigEndianDecimals(decimal, t.storedWidth))
	default:
		return false
	}
	return true
}

func (t *valueType) annotateTime(physical format.Type, a annotation) bool {
	switch a.unit {
	case arrow.Millisecond:
		t.become(arrow.FixedWidthTypes.Time64us, convertMillis[int32])
		return physical == format.Int32
	case arrow.Microsecond, arrow.Nanosecond:
		t.arrow = &arrow.Time64Type{Unit: a.unit}
		return physical == format.Int64
	default:
		return false
	}
}

func (t *valueType) annotateTimestamp(physical format.Type, a annotation) bool {
	t.arrow = schema.TimestampOf(a.utc, a.unit == arrow.Nanosecond).Arrow()
	if a.unit == arrow.Millisecond {
		t.convert = convertMillis[int64]
	}
	return physical == format.Int64 && a.unit >= arrow.Millisecond && a.unit <= arrow.Nanosecond
}
