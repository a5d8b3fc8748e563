package schema

import (
	"fmt"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
)

// FieldIDKey is the Arrow field metadata that carries a Parquet field id.
const FieldIDKey = "PARQUET:field_id"

// Arrow marks a UUID as 16 fixed bytes with field metadata, and so on. Using the
// storage type spares every kernel a case for extension arrays.
const (
	extensionKey           = "ARROW:extension:name"
	extensionMetadataKey   = "ARROW:extension:metadata"
	uuidExtension          = "arrow.uuid"
	cellExtension          = "lakeweir.variant"
	storedVariantExtension = "arrow.parquet.variant"
	wkbExtension           = "geoarrow.wkb"
	identityKey            = "lakeweir.identity"
	uuidLength             = 16
)

// StoredVariant is the metadata of a struct in which a file holds a variant.
var StoredVariant = arrow.NewMetadata([]string{extensionKey}, []string{storedVariantExtension})

// ExtensionMetadata returns the field metadata that says the same as an extension type.
func ExtensionMetadata(t arrow.ExtensionType) arrow.Metadata {
	return arrow.NewMetadata([]string{extensionKey, extensionMetadataKey}, []string{t.ExtensionName(), t.Serialize()})
}

var primitiveArrow = map[Kind]arrow.DataType{
	Boolean:       arrow.FixedWidthTypes.Boolean,
	Byte:          arrow.PrimitiveTypes.Int8,
	Short:         arrow.PrimitiveTypes.Int16,
	Int:           arrow.PrimitiveTypes.Int32,
	Long:          arrow.PrimitiveTypes.Int64,
	Float:         arrow.PrimitiveTypes.Float32,
	Double:        arrow.PrimitiveTypes.Float64,
	Date:          arrow.FixedWidthTypes.Date32,
	Time:          arrow.FixedWidthTypes.Time64us,
	Timestamp:     &arrow.TimestampType{Unit: arrow.Microsecond},
	TimestampTZ:   &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
	TimestampNs:   &arrow.TimestampType{Unit: arrow.Nanosecond},
	TimestampTZNs: &arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "UTC"},
	String:        arrow.BinaryTypes.String,
	Binary:        arrow.BinaryTypes.Binary,
	Variant:       arrow.BinaryTypes.Binary,
	Geometry:      arrow.BinaryTypes.Binary,
	Geography:     arrow.BinaryTypes.Binary,
	UUID:          &arrow.FixedSizeBinaryType{ByteWidth: uuidLength},
	Void:          arrow.Null,
}

// Arrow returns the one Arrow form of s. It carries no field ids.
func (s Schema) Arrow() *arrow.Schema { return arrow.NewSchema(arrowFields(s, false), nil) }

// StoredArrow returns s as a data file holds it: under its stored names and, if
// asked, with field ids.
func (s Schema) StoredArrow(ids bool) *arrow.Schema {
	stored := s.Rewrite(func(f *Field) { f.Name = f.StoredName() })
	return arrow.NewSchema(arrowFields(stored, ids), nil)
}

func arrowFields(fields []Field, ids bool) []arrow.Field {
	return lists.Map(fields, func(f Field) arrow.Field { return f.arrow(ids) })
}

// Arrow returns the one Arrow form of f.
func (f Field) Arrow() arrow.Field { return f.arrow(false) }

func (f Field) arrow(ids bool) arrow.Field {
	var keys, values []string
	mark := func(key, value string) { keys, values = append(keys, key), append(values, value) }
	switch f.Type.Kind {
	case UUID:
		mark(extensionKey, uuidExtension)
	case Variant:
		mark(extensionKey, cellExtension)
	case Geometry, Geography:
		mark(extensionKey, wkbExtension)
		mark(extensionMetadataKey, f.Type.geoArrow())
	default:
	}
	if f.Identity != nil {
		mark(identityKey, f.Identity.String())
	}
	if ids {
		mark(FieldIDKey, strconv.Itoa(f.ID))
	}
	field := arrow.Field{Name: f.Name, Type: f.Type.arrow(ids), Nullable: !f.Required}
	if keys != nil {
		field.Metadata = arrow.NewMetadata(keys, values)
	}
	return field
}

// Arrow returns the one Arrow form of t.
func (t Type) Arrow() arrow.DataType { return t.arrow(false) }

func (t Type) arrow(ids bool) arrow.DataType {
	switch t.Kind {
	case Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case Fixed:
		return &arrow.FixedSizeBinaryType{ByteWidth: t.Length}
	case Struct:
		return arrow.StructOf(arrowFields(t.Fields, ids)...)
	case List:
		return arrow.ListOfField(t.Fields[0].arrow(ids))
	case Map:
		return arrow.MapOfFields(t.Fields[0].arrow(ids), t.Fields[1].arrow(ids))
	default:
		return primitiveArrow[t.Kind]
	}
}

// FromArrow returns the narrowest schema for the values of s, with the field
// ids that s carries. An unsigned 64-bit integer becomes decimal(20,0), and
// nanoseconds of a time of day become microseconds, which a cast must check.
func FromArrow(s *arrow.Schema) (Schema, error) { return lists.TryMap(s.Fields(), FieldFromArrow) }

// FieldFromArrow is FromArrow for one field.
func FieldFromArrow(f arrow.Field) (Field, error) {
	t, err := typeFromArrow(f.Type)
	if err != nil {
		return Field{}, fmt.Errorf("column %q: %w", f.Name, err)
	}
	// Its numbers mean nothing without their unit.
	if name, _ := f.Metadata.GetValue(extensionKey); name == "pandas.period" {
		return Field{}, fmt.Errorf("column %q: no table type holds pandas' periods; convert them with to_timestamp()", f.Name)
	}
	field := Field{Name: f.Name, Type: marked(t, f.Metadata), Required: !f.Nullable}
	if clause, ok := f.Metadata.GetValue(identityKey); ok {
		if field.Identity, err = ParseIdentity(clause); err != nil {
			return Field{}, fmt.Errorf("column %q: %w", f.Name, err)
		}
	}
	if text, ok := f.Metadata.GetValue(FieldIDKey); ok {
		if id, err := strconv.Atoi(text); err == nil && id > 0 {
			field.ID = id
		}
	}
	return field, nil
}

// marked returns the type that a field's metadata makes of the type of its storage.
func marked(storage Type, metadata arrow.Metadata) Type {
	name, _ := metadata.GetValue(extensionKey)
	switch {
	case name == uuidExtension && storage.Length == uuidLength:
		return Of(UUID)
	case name == cellExtension && storage.Kind == Binary,
		storage.Kind == Struct && (name == storedVariantExtension || name == "parquet.variant"):
		return Of(Variant)
	case name == wkbExtension && storage.Kind == Binary:
		described, _ := metadata.GetValue(extensionMetadataKey)
		return fromGeoArrow(described)
	default:
		return storage
	}
}

var kindOfArrow = map[arrow.Type]Kind{
	arrow.NULL: Void, arrow.BOOL: Boolean,
	arrow.INT8: Byte, arrow.INT16: Short, arrow.INT32: Int, arrow.INT64: Long,
	arrow.UINT8: Short, arrow.UINT16: Int, arrow.UINT32: Long,
	arrow.FLOAT16: Float, arrow.FLOAT32: Float, arrow.FLOAT64: Double,
	arrow.DATE32: Date, arrow.DATE64: Date, arrow.TIME32: Time, arrow.TIME64: Time,
	arrow.STRING: String, arrow.LARGE_STRING: String, arrow.STRING_VIEW: String,
	arrow.BINARY: Binary, arrow.LARGE_BINARY: Binary, arrow.BINARY_VIEW: Binary,
}

func typeFromArrow(dt arrow.DataType) (Type, error) {
	if kind, ok := kindOfArrow[dt.ID()]; ok {
		return Of(kind), nil
	}
	switch dt := dt.(type) {
	case *arrow.Uint64Type:
		return DecimalOf(20, 0), nil
	case arrow.DecimalType:
		if p, s := int(dt.GetPrecision()), int(dt.GetScale()); p <= MaxPrecision && s >= 0 && s <= p {
			return DecimalOf(p, s), nil
		}
	case *arrow.TimestampType:
		return TimestampOf(dt.TimeZone != "", dt.Unit == arrow.Nanosecond), nil
	case *arrow.FixedSizeBinaryType:
		return FixedOf(dt.ByteWidth), nil
	case *arrow.DictionaryType:
		return typeFromArrow(dt.ValueType)
	case *arrow.RunEndEncodedType:
		return typeFromArrow(dt.Encoded())
	case arrow.ExtensionType:
		storage, err := typeFromArrow(dt.StorageType())
		return marked(storage, ExtensionMetadata(dt)), err
	case *arrow.StructType:
		fields, err := lists.TryMap(dt.Fields(), FieldFromArrow)
		return StructOf(fields...), err
	case *arrow.MapType:
		fields, err := lists.TryMap([]arrow.Field{dt.KeyField(), dt.ItemField()}, FieldFromArrow)
		if err != nil {
			return Type{}, err
		}
		return MapOf(fields[0], fields[1]), nil
	case arrow.ListLikeType:
		element, err := FieldFromArrow(dt.ElemField())
		return ListOf(element), err
	}
	return Type{}, fmt.Errorf("no table type holds %s; convert or leave out the column", dt)
}

// TimestampOf returns one of the four timestamp types.
func TimestampOf(instant, nanos bool) Type {
	switch {
	case instant && nanos:
		return Of(TimestampTZNs)
	case instant:
		return Of(TimestampTZ)
	case nanos:
		return Of(TimestampNs)
	default:
		return Of(Timestamp)
	}
}
