// Package schema describes columns and scalar values without reference to a
// table format.
//
// Each type has exactly one Arrow form, which is what passes between stages.
// Schemas are immutable once built and safe to share.
package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
)

// Kind names a type. The names are stored in transaction states.
type Kind string

// The kinds. A format may lack some of them.
const (
	Boolean       Kind = "boolean"
	Byte          Kind = "byte"
	Short         Kind = "short"
	Int           Kind = "int"
	Long          Kind = "long"
	Float         Kind = "float"
	Double        Kind = "double"
	Decimal       Kind = "decimal"
	Date          Kind = "date"           // days since 1970-01-01
	Time          Kind = "time"           // microseconds since midnight
	Timestamp     Kind = "timestamp"      // microseconds, no zone
	TimestampTZ   Kind = "timestamptz"    // microseconds, an instant
	TimestampNs   Kind = "timestamp_ns"   // nanoseconds, no zone
	TimestampTZNs Kind = "timestamptz_ns" // nanoseconds, an instant
	String        Kind = "string"
	Binary        Kind = "binary"
	Fixed         Kind = "fixed"
	UUID          Kind = "uuid"
	Variant       Kind = "variant"   // any JSON and more, as a cell of package variant
	Geometry      Kind = "geometry"  // a shape, as WKB
	Geography     Kind = "geography" // the same, on the globe
	Struct        Kind = "struct"
	List          Kind = "list"
	Map           Kind = "map"
	Void          Kind = "void" // always null, and never stored
)

// MaxPrecision is the most digits that a decimal holds.
const MaxPrecision = 38

// Type is a kind with its parameters.
type Type struct {
	Kind      Kind `json:"kind"`
	Precision int  `json:"precision,omitempty"`
	Scale     int  `json:"scale,omitempty"`
	Length    int  `json:"length,omitempty"` // of a Fixed
	// CRS is a spatial type's reference system, or "" for longitude and latitude.
	// Edges is one of EdgeAlgorithms, for a geography.
	CRS   string `json:"crs,omitempty"`
	Edges string `json:"edges,omitempty"`
	// Fields holds a struct's fields, a list's element, or a map's key and value.
	Fields []Field `json:"fields,omitempty"`
}

// Of returns the type of a kind that has no parameters.
func Of(kind Kind) Type { return Type{Kind: kind} }

// DecimalOf returns decimal(precision, scale).
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// FixedOf returns the type of byte strings of one length.
func FixedOf(length int) Type { return Type{Kind: Fixed, Length: length} }

// StructOf returns a struct of the fields.
func StructOf(fields ...Field) Type { return Type{Kind: Struct, Fields: fields} }

// ListOf returns a list of element, which it names "element".
func ListOf(element Field) Type {
	element.Name = "element"
	return Type{Kind: List, Fields: []Field{element}}
}

// MapOf returns a map whose children are named "key" and "value". Keys are never null.
func MapOf(key, value Field) Type {
	key.Name, key.Required, value.Name = "key", true, "value"
	return Type{Kind: Map, Fields: []Field{key, value}}
}

// Nested reports whether t is a struct, a list or a map.
func (t Type) Nested() bool { return t.Kind == Struct || t.Kind == List || t.Kind == Map }

// Opaque reports whether t is held as bytes that say nothing of the order of its
// values, or of whether two are equal.
func (t Type) Opaque() bool { return t.Kind == Variant || t.IsSpatial() }

// Comparable reports whether values of t can be keys, bounds and partition values.
func (t Type) Comparable() bool { return !t.Nested() && !t.Opaque() }

// IsInteger reports whether t is byte, short, int or long.
func (t Type) IsInteger() bool {
	return t.Kind == Byte || t.Kind == Short || t.Kind == Int || t.Kind == Long
}

// IsFloating reports whether t is float or double.
func (t Type) IsFloating() bool { return t.Kind == Float || t.Kind == Double }

// IsNumber reports whether t is an integer, a floating type or a decimal.
func (t Type) IsNumber() bool { return t.IsInteger() || t.IsFloating() || t.Kind == Decimal }

// IsTimestamp reports whether t is a timestamp of any unit, with or without zone.
func (t Type) IsTimestamp() bool { return t.Kind == Timestamp || t.IsInstant() || t.InNanos() }

// IsInstant reports whether t is a timestamp with a zone.
func (t Type) IsInstant() bool { return t.Kind == TimestampTZ || t.Kind == TimestampTZNs }

// InNanos reports whether t is a timestamp that counts nanoseconds.
func (t Type) InNanos() bool { return t.Kind == TimestampNs || t.Kind == TimestampTZNs }

// Equal reports whether t and other hold the same values under the same
// names. Ids, stored names and defaults are not compared.
func (t Type) Equal(other Type) bool {
	return t.Kind == other.Kind && t.Precision == other.Precision && t.Scale == other.Scale &&
		t.Length == other.Length && t.CRS == other.CRS && t.Edges == other.Edges &&
		slices.EqualFunc(t.Fields, other.Fields, func(a, b Field) bool {
			return a.Name == b.Name && a.Required == b.Required && a.Type.Equal(b.Type)
		})
}

// String spells t as Parse reads it.
func (t Type) String() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case Fixed:
		return fmt.Sprintf("fixed(%d)", t.Length)
	case Geometry, Geography:
		return t.spatialText()
	case List:
		return "list<" + t.Fields[0].typeText() + ">"
	case Map:
		return "map<" + t.Fields[0].Type.String() + ", " + t.Fields[1].typeText() + ">"
	case Struct:
		return "struct<" + joinFields(t.Fields) + ">"
	default:
		return string(t.Kind)
	}
}

func joinFields(fields []Field) string {
	parts := lists.Map(fields, func(f Field) string { return QuoteName(f.Name) + " " + f.typeText() })
	return strings.Join(parts, ", ")
}
