//go:build cgo

package duck

import (
	"fmt"
	"strings"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// twins are the kinds that DuckDB has as well.
var twins = map[schema.Kind]duckdb.Type{
	schema.Boolean: duckdb.TypeBoolean, schema.Byte: duckdb.TypeTinyInt, schema.Short: duckdb.TypeSmallInt,
	schema.Int: duckdb.TypeInteger, schema.Long: duckdb.TypeBigInt, schema.Float: duckdb.TypeFloat,
	schema.Double: duckdb.TypeDouble, schema.Date: duckdb.TypeDate, schema.Time: duckdb.TypeTime,
	schema.Timestamp: duckdb.TypeTimestamp, schema.TimestampTZ: duckdb.TypeTimestampTZ,
	schema.TimestampNs: duckdb.TypeTimestampNS, schema.TimestampTZNs: duckdb.TypeTimestampTZNS,
	schema.String: duckdb.TypeVarchar, schema.Binary: duckdb.TypeBlob, schema.UUID: duckdb.TypeUUID,
}

// holders are the kinds that take the values of DuckDB's other types.
var holders = map[duckdb.Type]schema.Kind{
	duckdb.TypeUTinyInt: schema.Short, duckdb.TypeUSmallInt: schema.Int, duckdb.TypeUInteger: schema.Long,
	duckdb.TypeTimestampS: schema.Timestamp, duckdb.TypeTimestampMS: schema.Timestamp, duckdb.TypeTimeNS: schema.Time,
	duckdb.TypeSQLNull: schema.Void, duckdb.TypeGeometry: schema.Binary,
}

var foreignNames = map[duckdb.Type]string{
	duckdb.TypeInterval: "INTERVAL", duckdb.TypeUnion: "UNION", duckdb.TypeBit: "BIT", duckdb.TypeTimeTZ: "TIMETZ",
	duckdb.TypeBigNum: "BIGNUM",
}

const digitsOfUint64 = 20

// shape is one of DuckDB's types, with the type of ours that holds its values.
type shape struct {
	schema.Type
	// stored is the type as far as its memory goes: an integer for a decimal or an enum.
	stored   duckdb.Type
	children []*shape
	// length is that of an array.
	length int
	labels []string
}

// shapeOf takes over t.
func shapeOf(t duckdb.LogicalType) (*shape, error) {
	defer duckdb.DestroyLogicalType(&t)
	s := &shape{stored: duckdb.GetTypeId(t)}
	switch s.stored {
	case duckdb.TypeDecimal:
		s.Type = schema.DecimalOf(int(duckdb.DecimalWidth(t)), int(duckdb.DecimalScale(t)))
		s.stored = duckdb.DecimalInternalType(t)
	case duckdb.TypeUBigInt:
		s.Type = schema.DecimalOf(digitsOfUint64, 0)
	case duckdb.TypeHugeInt, duckdb.TypeUHugeInt:
		s.Type = schema.DecimalOf(schema.MaxPrecision, 0)
	case duckdb.TypeEnum:
		s.Type, s.stored = schema.Of(schema.String), duckdb.EnumInternalType(t)
		for i := range duckdb.EnumDictionarySize(t) {
			s.labels = append(s.labels, duckdb.EnumDictionaryValue(t, duckdb.IdxT(i)))
		}
	case duckdb.TypeVariant:
		s.Kind, s.children = schema.Variant, []*shape{variantShape()}
	case duckdb.TypeList, duckdb.TypeArray, duckdb.TypeMap, duckdb.TypeStruct:
		return s, s.nest(t)
	default:
		s.Kind = holders[s.stored]
		for kind, twin := range twins {
			if twin == s.stored {
				s.Kind = kind
			}
		}
	}
	if s.Kind == "" {
		name, named := foreignNames[s.stored]
		if !named {
			name = "this type"
		}
		return nil, fmt.Errorf("no table type holds %s; cast the value, as to VARCHAR", name)
	}
	return s, nil
}

func (s *shape) nest(t duckdb.LogicalType) error {
	var fields []schema.Field
	var err error
	add := func(name string, child duckdb.LogicalType) {
		inner, innerErr := shapeOf(child)
		if innerErr != nil {
			err, inner = innerErr, &shape{}
		}
		s.children, fields = append(s.children, inner), append(fields, schema.Field{Name: name, Type: inner.Type})
	}
	switch s.stored {
	case duckdb.TypeStruct:
		for i := range duckdb.StructTypeChildCount(t) {
			add(duckdb.StructTypeChildName(t, i), duckdb.StructTypeChildType(t, i))
		}
		s.Type = schema.StructOf(fields...)
	case duckdb.TypeMap:
		add("", duckdb.MapTypeKeyType(t))
		add("", duckdb.MapTypeValueType(t))
		s.Type = schema.MapOf(fields[0], fields[1])
		entry := &shape{Type: schema.StructOf(s.Fields...), stored: duckdb.TypeStruct, children: s.children}
		s.children = []*shape{entry}
	case duckdb.TypeArray:
		add("", duckdb.ArrayTypeChildType(t))
		s.Type, s.length = schema.ListOf(fields[0]), int(duckdb.ArrayTypeArraySize(t))
	default:
		add("", duckdb.ListTypeChildType(t))
		s.Type = schema.ListOf(fields[0])
	}
	return err
}

// logicalType returns the type as which queries see t. The caller destroys it.
func logicalType(t schema.Type) duckdb.LogicalType {
	children, names := make([]duckdb.LogicalType, len(t.Fields)), make([]string, len(t.Fields))
	for i, field := range t.Fields {
		children[i], names[i] = logicalType(field.Type), field.Name
		defer duckdb.DestroyLogicalType(&children[i])
	}
	switch t.Kind {
	case schema.Struct:
		return duckdb.CreateStructType(children, names)
	case schema.List:
		return duckdb.CreateListType(children[0])
	case schema.Map:
		return duckdb.CreateMapType(children[0], children[1])
	case schema.Variant:
		return duckdb.ListTypeChildType(variantList.LogicalType)
	case schema.Decimal:
		return duckdb.CreateDecimalType(uint8(t.Precision), uint8(t.Scale))
	case schema.Fixed, schema.Geometry, schema.Geography:
		return duckdb.CreateLogicalType(duckdb.TypeBlob)
	case schema.Void:
		return duckdb.CreateLogicalType(duckdb.TypeInteger)
	default:
		return duckdb.CreateLogicalType(twins[t.Kind])
	}
}

// TypeName spells the type as which queries see t.
func TypeName(t schema.Type) string {
	children := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		children[i] = TypeName(field.Type)
		if t.Kind == schema.Struct {
			children[i] = `"` + strings.ReplaceAll(field.Name, `"`, `""`) + `" ` + children[i]
		}
	}
	switch t.Kind {
	case schema.Struct, schema.Map:
		return string(t.Kind) + "(" + strings.Join(children, ", ") + ")"
	case schema.List:
		return children[0] + "[]"
	case schema.Byte:
		return "tinyint"
	case schema.Fixed, schema.Geometry, schema.Geography:
		return "blob"
	case schema.Void:
		return "int"
	default:
		return t.String()
	}
}
