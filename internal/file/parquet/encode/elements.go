package encode

import (
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// encodeSchema appends the file's list of SchemaElements, each parent before its children.
func (t *tree) encodeSchema(out *thrift, fieldIDs bool) {
	out.list(2, thriftStruct, 1+countElements(t.roots))
	out.element()
	out.binary(4, "schema")
	out.i32(5, len(t.roots))
	out.end()
	for _, root := range t.roots {
		root.encodeElements(out, fieldIDs)
	}
}

func countElements(nodes []*node) int {
	count := len(nodes)
	for _, n := range nodes {
		count += countElements(n.children)
		if n.repeatedGroup() != "" {
			count++
		}
	}
	return count
}

func (n *node) encodeElements(t *thrift, fieldIDs bool) {
	n.encodeElement(t, fieldIDs)
	if group := n.repeatedGroup(); group != "" {
		t.element()
		t.i32(3, int(format.Repeated))
		t.binary(4, group)
		t.i32(5, len(n.children))
		t.end()
	}
	for _, child := range n.children {
		child.encodeElements(t, fieldIDs)
	}
}

func (n *node) encodeElement(t *thrift, fieldIDs bool) {
	fieldType := n.field.Type
	t.element()
	if c := n.column; c != nil {
		t.i32(1, int(c.kind))
		if c.kind == format.FixedLenByteArray {
			t.i32(2, c.width)
		}
	}
	repetition := format.Optional
	if n.field.Required {
		repetition = format.Required
	}
	t.i32(3, int(repetition))
	t.binary(4, n.field.StoredName())
	if fieldType.Kind == schema.Struct {
		t.i32(5, len(n.children))
	} else if fieldType.Nested() {
		t.i32(5, 1)
	}
	logical, converted := annotations(fieldType.Kind)
	if n.isVariant {
		logical = logicalVariant
	}
	if converted != noConvertedType {
		t.i32(6, int(converted))
	}
	if fieldType.Kind == schema.Decimal {
		t.i32(7, fieldType.Scale)
		t.i32(8, fieldType.Precision)
	}
	if fieldIDs && n.field.ID != 0 {
		t.i32(9, n.field.ID)
	}
	if logical != noLogicalType {
		encodeLogicalType(t, logical, fieldType)
	}
	t.end()
}

// The members of the LogicalType union.
const (
	noLogicalType    = 0
	logicalString    = 1
	logicalMap       = 2
	logicalList      = 3
	logicalDecimal   = 5
	logicalDate      = 6
	logicalTime      = 7
	logicalTimestamp = 8
	logicalInteger   = 10
	logicalUnknown   = 11
	logicalUUID      = 14
	logicalVariant   = 16
	logicalGeometry  = 17
	logicalGeography = 18
)

const noConvertedType deprecated.ConvertedType = -1

func annotations(kind schema.Kind) (logical int, converted deprecated.ConvertedType) {
	switch kind {
	case schema.Byte:
		return logicalInteger, deprecated.Int8
	case schema.Short:
		return logicalInteger, deprecated.Int16
	case schema.Decimal:
		return logicalDecimal, deprecated.Decimal
	case schema.Date:
		return logicalDate, deprecated.Date
	case schema.Time:
		return logicalTime, deprecated.TimeMicros
	case schema.Timestamp, schema.TimestampTZ:
		return logicalTimestamp, deprecated.TimestampMicros
	case schema.TimestampNs, schema.TimestampTZNs:
		return logicalTimestamp, noConvertedType
	case schema.String:
		return logicalString, deprecated.UTF8
	case schema.UUID:
		return logicalUUID, noConvertedType
	case schema.Geometry:
		return logicalGeometry, noConvertedType
	case schema.Geography:
		return logicalGeography, noConvertedType
	case schema.List:
		return logicalList, deprecated.List
	case schema.Map:
		return logicalMap, deprecated.Map
	case schema.Void:
		return logicalUnknown, noConvertedType
	default:
		return noLogicalType, noConvertedType
	}
}

func encodeLogicalType(t *thrift, logical int, fieldType schema.Type) {
	const micros, nanos = 2, 3
	t.begin(10)
	t.begin(logical)
	switch logical {
	case logicalDecimal:
		t.i32(1, fieldType.Scale)
		t.i32(2, fieldType.Precision)
	case logicalInteger:
		if fieldType.Kind == schema.Byte {
			t.i8(1, 8)
		} else {
			t.i8(1, 16)
		}
		t.bool(2, true)
	case logicalVariant:
		t.i8(1, 1) // the version of the encoding
	case logicalGeometry, logicalGeography:
		if fieldType.CRS != "" {
			t.binary(1, fieldType.CRS)
		}
		if logical == logicalGeography {
			t.i32(2, slices.Index(schema.EdgeAlgorithms, fieldType.Edges))
		}
	case logicalTime, logicalTimestamp:
		t.bool(1, fieldType.IsInstant())
		t.begin(2)
		if fieldType.InNanos() {
			t.empty(nanos)
		} else {
			t.empty(micros)
		}
		t.end()
	}
	t.end()
	t.end()
}
