package metadata

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Schema is one of a table's schemas.
type Schema struct {
	Type        string  `json:"type"`
	ID          int     `json:"schema-id"`
	Identifiers []int   `json:"identifier-field-ids,omitempty"`
	Fields      []field `json:"fields"`
}

type field struct {
	ID       int             `json:"id"`
	Name     string          `json:"name"`
	Required bool            `json:"required"`
	Type     json.RawMessage `json:"type"`
	Doc      string          `json:"doc,omitempty"`
	Initial  json.RawMessage `json:"initial-default,omitempty"`
	Default  json.RawMessage `json:"write-default,omitempty"`
}

type nestedType struct {
	Type            schema.Kind     `json:"type"`
	Fields          []field         `json:"fields,omitzero"`
	ElementID       int             `json:"element-id,omitempty"`
	Element         json.RawMessage `json:"element,omitempty"`
	ElementRequired *bool           `json:"element-required,omitempty"`
	KeyID           int             `json:"key-id,omitempty"`
	Key             json.RawMessage `json:"key,omitempty"`
	ValueID         int             `json:"value-id,omitempty"`
	Value           json.RawMessage `json:"value,omitempty"`
	ValueRequired   *bool           `json:"value-required,omitempty"`
}

// maxDepth bounds nesting, as each level is decoded from its own text.
const maxDepth = 200

// NewSchema describes columns that have ids, and only types that Iceberg has.
func NewSchema(id int, columns schema.Schema, identifiers []int) *Schema {
	return &Schema{Type: "struct", ID: id, Identifiers: identifiers, Fields: encodeFields(columns)}
}

func encodeFields(fields []schema.Field) []field {
	return lists.Map(fields, func(f schema.Field) field {
		return field{
			ID: f.ID, Name: f.Name, Required: f.Required, Type: encodeType(f.Type), Doc: f.Doc,
			Initial: encodeValue(f.Type, f.Initial), Default: encodeValue(f.Type, f.Default),
		}
	})
}

func encodeType(t schema.Type) json.RawMessage {
	switch t.Kind {
	case schema.Struct:
		return Marshal(nestedType{Type: t.Kind, Fields: encodeFields(t.Fields)})
	case schema.List:
		element := t.Fields[0]
		return Marshal(nestedType{
			Type: t.Kind, ElementID: element.ID, Element: encodeType(element.Type), ElementRequired: &element.Required,
		})
	case schema.Map:
		key, value := t.Fields[0], t.Fields[1]
		return Marshal(nestedType{
			Type: t.Kind, KeyID: key.ID, Key: encodeType(key.Type),
			ValueID: value.ID, Value: encodeType(value.Type), ValueRequired: &value.Required,
		})
	case schema.Decimal:
		return Marshal(fmt.Sprintf("decimal(%d, %d)", t.Precision, t.Scale))
	case schema.Fixed:
		return Marshal(fmt.Sprintf("fixed[%d]", t.Length))
	case schema.Void:
		return Marshal("unknown")
	default:
		return Marshal(t.String())
	}
}

func encodeValue(t schema.Type, v schema.Value) json.RawMessage {
	if v.IsNull() {
		return nil
	}
	text := t.Format(v)
	switch {
	case (t.Kind == schema.Boolean || t.IsInteger() || t.IsFloating()) && json.Valid([]byte(text)):
		return json.RawMessage(text)
	case t.IsInstant():
		return Marshal(strings.TrimSuffix(text, "Z") + "+00:00")
	default:
		return Marshal(text)
	}
}

// Columns returns the schema in the engine's terms.
func (s *Schema) Columns() (schema.Schema, error) { return decodeFields(s.Fields, 0) }

// Readable returns the columns for which Columns would not fail.
func (s *Schema) Readable() schema.Schema {
	var columns schema.Schema
	for _, f := range s.Fields {
		if column, err := f.decode(0); err == nil {
			columns = append(columns, column)
		}
	}
	return columns
}

func decodeFields(fields []field, depth int) ([]schema.Field, error) {
	decoded := make([]schema.Field, len(fields))
	for i, f := range fields {
		var err error
		if decoded[i], err = f.decode(depth); err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
	}
	return decoded, nil
}

func (f field) decode(depth int) (schema.Field, error) {
	t, err := decodeType(f.Type, depth)
	if err != nil {
		return schema.Field{}, err
	}
	initial, initialErr := decodeValue(t, f.Initial)
	written, writtenErr := decodeValue(t, f.Default)
	decoded := schema.Field{
		ID: f.ID, Name: f.Name, Type: t, Required: f.Required, Doc: f.Doc, Initial: initial, Default: written,
	}
	if initialErr != nil {
		return decoded, initialErr
	}
	return decoded, writtenErr
}

func decodeType(text json.RawMessage, depth int) (schema.Type, error) {
	var name string
	if json.Unmarshal(text, &name) == nil {
		return decodePrimitive(name)
	}
	var n nestedType
	if err := json.Unmarshal(text, &n); err != nil {
		return schema.Type{}, err
	}
	children := n.Fields
	switch {
	case depth > maxDepth:
		return schema.Type{}, errors.New("it is nested too deeply")
	case n.Type == schema.List:
		children = []field{{ID: n.ElementID, Name: "element", Type: n.Element, Required: isSet(n.ElementRequired)}}
	case n.Type == schema.Map:
		children = []field{
			{ID: n.KeyID, Name: "key", Type: n.Key, Required: true},
			{ID: n.ValueID, Name: "value", Type: n.Value, Required: isSet(n.ValueRequired)},
		}
	case n.Type != schema.Struct:
		return schema.Type{}, fmt.Errorf("the type %s is %w", n.Type, format.ErrUnsupported)
	}
	fields, err := decodeFields(children, depth+1)
	return schema.Type{Kind: n.Type, Fields: fields}, err
}

func isSet(flag *bool) bool { return flag != nil && *flag }

func decodePrimitive(name string) (schema.Type, error) {
	switch kind := schema.Kind(name); kind {
	case schema.Boolean, schema.Int, schema.Long, schema.Float, schema.Double, schema.Date, schema.Time,
		schema.Timestamp, schema.TimestampTZ, schema.TimestampNs, schema.TimestampTZNs,
		schema.String, schema.Binary, schema.UUID, schema.Variant:
		return schema.Of(kind), nil
	case "unknown":
		return schema.Of(schema.Void), nil
	default:
	}
	if spatial, err := schema.ParseType(name); err == nil && spatial.IsSpatial() {
		return spatial, nil
	}
	var precision, scale, length int
	compact := strings.ReplaceAll(name, " ", "")
	if _, err := fmt.Sscanf(compact, "decimal(%d,%d)", &precision, &scale); err == nil &&
		precision > 0 && precision <= schema.MaxPrecision && scale >= 0 && scale <= precision {
		return schema.DecimalOf(precision, scale), nil
	}
	if _, err := fmt.Sscanf(compact, "fixed[%d]", &length); err == nil && length > 0 {
		return schema.FixedOf(length), nil
	}
	return schema.Type{}, fmt.Errorf("the type %s is %w", name, format.ErrUnsupported)
}

func decodeValue(t schema.Type, text json.RawMessage) (schema.Value, error) {
	if text == nil || string(text) == "null" {
		return schema.Value{}, nil
	}
	if !t.Comparable() {
		return schema.Value{}, fmt.Errorf("a default for a %s is %w", t.Kind, format.ErrUnsupported)
	}
	var spelled string
	if json.Unmarshal(text, &spelled) != nil {
		spelled = string(text)
	}
	if t.Kind == schema.Float {
		// Some writers spell a float with all the digits of a double.
		wide, err := literal.Parse(schema.Of(schema.Double), spelled)
		return schema.FloatValue(float64(float32(wide.Float()))), err
	}
	value, err := literal.Parse(t, spelled)
	if err != nil {
		return schema.Value{}, fmt.Errorf("its default: %w", err)
	}
	return value, nil
}
