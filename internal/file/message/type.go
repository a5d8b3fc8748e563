// Package message reads the values that message brokers carry: JSON with or without Kafka
// Connect's schema, and Debezium's events of change.
//
// Whatever a value's encoding was, it comes here as JSON with a Type, and leaves as JSON
// that package json reads exactly: decimals as digits, times as ISO 8601, bytes in hexadecimal.
package message

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Value is JSON, and its Type if it came with one.
type Value struct {
	JSON []byte
	Type *Type
}

// IsNull is true of a value that is missing, too.
func (v Value) IsNull() bool { return len(v.JSON) == 0 || string(v.JSON) == "null" }

// Form is how a value is spelled in JSON.
type Form byte

const (
	// Plain needs no change.
	Plain Form = iota
	// Base64 is bytes.
	Base64
	// Unscaled is a decimal's digits as a big-endian two's complement, in base64.
	Unscaled
	// MaybeUnscaled is either that or the decimal's text.
	MaybeUnscaled
	// OwnScale is an object with an Unscaled value and its scale.
	OwnScale
	// Days counts from 1970.
	Days
	// Epoch counts a unit from 1970, and Clock from midnight.
	Epoch
	Clock
	// Nested has other types in it.
	Nested
)

// Type says what a value means. Where it is nil the values themselves have to show that.
// It is never modified once it is in use.
type Type struct {
	// Column has only its Kind for a Nested type.
	Column schema.Type
	Form   Form
	Scale  int
	// Unit is 0 if it is not known.
	Unit time.Duration
	// Names are those of a struct's Fields. A list or a map has one field, for its values.
	Names  []string
	Fields []*Type

	spellings spellings
}

// spellings are those that the values of a MaybeUnscaled column have shown. They alone change with use.
type spellings struct{ text, base64 atomic.Bool }

// Of returns a Plain type.
func Of(kind schema.Kind) *Type { return &Type{Column: schema.Of(kind)} }

// Bytes returns the type of bytes in Base64.
func Bytes() *Type { return &Type{Column: schema.Of(schema.Binary), Form: Base64} }

// Struct returns one without fields.
func Struct() *Type { return &Type{Column: schema.Of(schema.Struct), Form: Nested} }

// Collection returns a list, or a map with text for its keys.
func Collection(kind schema.Kind, values *Type) *Type {
	return &Type{Column: schema.Of(kind), Form: Nested, Fields: []*Type{values}}
}

// Decimal returns a type in a Form. One that no decimal column holds is text, which keeps every digit.
func Decimal(form Form, precision, scale int) *Type {
	t := &Type{Column: schema.DecimalOf(precision, scale), Form: form, Scale: scale}
	if precision < 1 || precision > schema.MaxPrecision || scale < 0 || scale > precision {
		t.Column = schema.Of(schema.String)
	}
	return t
}

// Add gives a struct a field.
func (t *Type) Add(name string, field *Type) {
	t.Names, t.Fields = append(t.Names, name), append(t.Fields, field)
}

// Field returns nil for one that the type does not describe.
func (t *Type) Field(name string) *Type {
	if t == nil {
		return nil
	}
	if i := slices.Index(t.Names, name); i >= 0 {
		return t.Fields[i]
	}
	return nil
}

// Columns returns the fields of a struct whose types are known. All may be null.
func (t *Type) Columns() (columns schema.Schema) {
	for i := 0; t != nil && i < len(t.Names); i++ {
		if column, known := t.Fields[i].column(); known {
			columns = append(columns, schema.Field{Name: t.Names[i], Type: column})
		}
	}
	return columns
}

func (t *Type) column() (_ schema.Type, known bool) {
	switch {
	case t == nil:
		return schema.Type{}, false
	case t.Form != Nested:
		return t.Column, true
	case t.Column.Kind == schema.Struct:
		fields := t.Columns()
		return schema.StructOf(fields...), len(fields) > 0
	}
	values, known := t.Fields[0].column()
	if t.Column.Kind == schema.List {
		return schema.ListOf(schema.Field{Type: values}), known
	}
	return schema.MapOf(schema.Field{Type: schema.Of(schema.String)}, schema.Field{Type: values}), known
}

// Respelled finds a field of text or bytes whose column would read it as something else, as an int does 007.
// Its kind is empty if there is none.
func (t *Type) Respelled(columns schema.Schema) (name string, given schema.Kind) {
	for i := 0; t != nil && i < len(t.Names); i++ {
		if at := columns.Index(t.Names[i]); at >= 0 {
			if inner, given := t.Fields[i].respelledIn(columns[at]); given != "" {
				return strings.TrimSuffix(t.Names[i]+"."+inner, "."), given
			}
		}
	}
	return "", ""
}

func (t *Type) respelledIn(field schema.Field) (name string, given schema.Kind) {
	if t == nil || field.Guess == schema.Blank {
		return "", ""
	}
	column := field.Type
	isText := t.Form == Plain && t.Column.Kind == schema.String
	switch kind := column.Kind; {
	case kind == schema.Struct:
		return t.Respelled(column.Fields)
	case t.Form == Nested && kind == t.Column.Kind:
		return t.Fields[0].respelledIn(column.Fields[len(column.Fields)-1])
	case isText && (column.IsInteger() || column.IsFloating() || kind == schema.Boolean || kind == schema.Binary),
		t.Form == Base64 && kind == schema.String:
		return "", t.Column.Kind
	default:
		return "", ""
	}
}

// Named returns the type that Kafka Connect or Debezium means by a schema's name, or nil
// if the name adds nothing. A time of day is text: Delta and Spark have no such type,
// and MySQL's can be longer than a day.
func Named(name string) *Type {
	count := func(form Form, kind schema.Kind, unit time.Duration) *Type {
		return &Type{Column: schema.Of(kind), Form: form, Unit: unit}
	}
	switch name {
	case "io.debezium.time.Date", "org.apache.kafka.connect.data.Date":
		return count(Days, schema.Date, 0)
	case "io.debezium.time.Time", "org.apache.kafka.connect.data.Time":
		return count(Clock, schema.String, time.Millisecond)
	case "io.debezium.time.MicroTime":
		return count(Clock, schema.String, time.Microsecond)
	case "io.debezium.time.NanoTime":
		return count(Clock, schema.String, time.Nanosecond)
	case "org.apache.kafka.connect.data.Timestamp":
		return count(Epoch, schema.TimestampTZ, time.Millisecond)
	case "io.debezium.time.Timestamp":
		return count(Epoch, schema.Timestamp, time.Millisecond)
	case "io.debezium.time.MicroTimestamp":
		return count(Epoch, schema.Timestamp, time.Microsecond)
	case "io.debezium.time.NanoTimestamp":
		return count(Epoch, schema.TimestampNs, time.Nanosecond)
	case "io.debezium.time.ZonedTimestamp":
		return Of(schema.TimestampTZ)
	case "io.debezium.data.VariableScaleDecimal":
		return Decimal(OwnScale, 0, 0)
	default:
		return nil
	}
}
