package delta

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// The keys of a field's metadata.
const (
	noteComment      = "comment"
	noteID           = "delta.columnMapping.id"
	notePhysicalName = "delta.columnMapping.physicalName"
	noteNestedIDs    = "delta.columnMapping.nested.ids"
	noteInvariant    = "delta.invariants"
	noteGenerated    = "delta.generationExpression"
	noteTypeChanges  = "delta.typeChanges"
	noteDefault      = "CURRENT_DEFAULT"
	noteCharType     = "__CHAR_VARCHAR_TYPE_STRING"
	// noteKnownAs is the name by which our properties speak of a column. It lets
	// the key and the order outlast a rename by another engine.
	noteKnownAs = "lakeweir.name"
)

// Delta has no ids for the children of lists and maps. Theirs are derived from
// the id of the struct field that holds them, so that they last as long as it.
const (
	maxColumnID    = 1<<21 - 1
	firstDerivedID = 1 << 30
	derivedPerID   = 256
)

// object is decoded JSON, whose numbers are json.Number.
type object = map[string]any

func decodeObject(text string) (object, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var decoded object
	err := decoder.Decode(&decoded)
	return decoded, err
}

// member returns a member of an object, or zero if it is absent or of another type.
func member[T any](o object, key string) T {
	value, _ := o[key].(T)
	return value
}

func wholeNumber(value any) (int64, bool) {
	number, _ := value.(json.Number)
	n, err := strconv.ParseInt(string(number), 10, 64)
	return n, err == nil
}

// columns is a table's schema, with the metadata of each struct field by its id.
type columns struct {
	fields schema.Schema
	notes  map[int]object
	mapped bool
}

var kindOfName = map[string]schema.Kind{
	"boolean": schema.Boolean, "byte": schema.Byte, "short": schema.Short, "integer": schema.Int,
	"long": schema.Long, "float": schema.Float, "double": schema.Double, "date": schema.Date,
	"timestamp": schema.TimestampTZ, "timestamp_ntz": schema.Timestamp,
	"string": schema.String, "binary": schema.Binary, "variant": schema.Variant, "void": schema.Void,
}

// parseColumns reads a schemaString. Without column mapping, fields are numbered
// in the order in which they are written, so a column added last moves no id.
func parseColumns(text string, mapped bool) (columns, error) {
	c := columns{notes: map[int]object{}, mapped: mapped}
	root, err := decodeObject(text)
	if err == nil {
		c.fields, err = c.parseFields(root, 0)
	}
	if err != nil {
		return c, fmt.Errorf("its schema: %w", err)
	}
	return c, nil
}

func (c *columns) parseFields(structType object, depth int) ([]schema.Field, error) {
	items, isStruct := structType["fields"].([]any)
	if !isStruct {
		return nil, errors.New("a struct has no list of fields")
	}
	fields := make([]schema.Field, len(items))
	for i, item := range items {
		encoded, _ := item.(object)
		var err error
		if fields[i], err = c.parseField(encoded, depth); err != nil {
			return nil, fmt.Errorf("column %q: %w", member[string](encoded, "name"), err)
		}
	}
	return fields, nil
}

func (c *columns) parseField(encoded object, depth int) (schema.Field, error) {
	notes := member[object](encoded, "metadata")
	f := schema.Field{
		ID: len(c.notes) + 1, Name: member[string](encoded, "name"),
		Required: encoded["nullable"] == false, Doc: member[string](notes, noteComment),
	}
	if c.mapped {
		id, _ := wholeNumber(notes[noteID])
		f.ID, f.Stored = int(id), member[string](notes, notePhysicalName)
		if _, taken := c.notes[f.ID]; taken || id < 1 || id > maxColumnID || f.Stored == "" {
			return f, errors.New("it lacks a physical name or an id of its own")
		}
	}
	c.notes[f.ID] = notes
	owner := &collectionOwner{nextID: firstDerivedID + f.ID*derivedPerID, recorded: member[object](notes, noteNestedIDs)}
	var err error
	f.Type, err = c.parseType(encoded["type"], owner, f.StoredName(), depth+1)
	if err == nil && owner.children > derivedPerID {
		err = fmt.Errorf("a type of over %d lists and maps is %w", derivedPerID, format.ErrUnsupported)
	}
	return f, err
}

// collectionOwner numbers the children of the lists and maps in one struct field.
type collectionOwner struct {
	nextID, children int
	// recorded holds ids by path, in a table that is meant for Iceberg readers too.
	recorded object
}

func (o *collectionOwner) idOf(path string) int {
	o.children++
	if id, ok := wholeNumber(o.recorded[path]); ok && id > 0 && id <= maxColumnID {
		return int(id)
	}
	return o.nextID + o.children - 1
}

func (c *columns) parseType(encoded any, owner *collectionOwner, path string, depth int) (schema.Type, error) {
	if depth > schema.MaxDepth {
		return schema.Type{}, fmt.Errorf("nesting deeper than %d levels is %w", schema.MaxDepth, format.ErrUnsupported)
	}
	nested, isNested := encoded.(object)
	if !isNested {
		return parsePrimitive(fmt.Sprint(encoded))
	}
	child := func(name, nullable string) (schema.Field, error) {
		f := schema.Field{ID: owner.idOf(path + "." + name), Required: nested[nullable] == false}
		var err error
		f.Type, err = c.parseType(nested[name+"Type"], owner, path+"."+name, depth+1)
		return f, err
	}
	switch kind := member[string](nested, "type"); kind {
	case "struct":
		fields, err := c.parseFields(nested, depth)
		return schema.StructOf(fields...), err
	case "array":
		element, err := child("element", "containsNull")
		return schema.ListOf(element), err
	case "map":
		key, err := child("key", "")
		if err != nil {
			return schema.Type{}, err
		}
		value, err := child("value", "valueContainsNull")
		return schema.MapOf(key, value), err
	default:
		return parsePrimitive(kind)
	}
}

func parsePrimitive(name string) (schema.Type, error) {
	if kind, known := kindOfName[name]; known {
		return schema.Of(kind), nil
	}
	if strings.HasPrefix(name, "decimal(") {
		return schema.ParseType(name)
	}
	return schema.Type{}, fmt.Errorf("the type %s is %w", name, format.ErrUnsupported)
}

func primitiveName(t schema.Type) string {
	for name, kind := range kindOfName {
		if kind == t.Kind {
			return name
		}
	}
	return t.String()
}

// encode returns the schemaString. Members stand in the order that Spark gives them.
func (c *columns) encode() (string, error) {
	text, err := marshal(c.encodeType(schema.StructOf(c.fields...)))
	return string(text), err
}

func (c *columns) encodeType(t schema.Type) any {
	type field struct {
		Name     string `json:"name"`
		Type     any    `json:"type"`
		Nullable bool   `json:"nullable"`
		Metadata object `json:"metadata"`
	}
	type nested struct {
		Type              string  `json:"type"`
		Fields            []field `json:"fields,omitzero"`
		ElementType       any     `json:"elementType,omitzero"`
		ContainsNull      *bool   `json:"containsNull,omitzero"`
		KeyType           any     `json:"keyType,omitzero"`
		ValueType         any     `json:"valueType,omitzero"`
		ValueContainsNull *bool   `json:"valueContainsNull,omitzero"`
	}
	switch t.Kind {
	case schema.Struct:
		fields := lists.Map(t.Fields, func(f schema.Field) field { return field{f.Name, c.encodeType(f.Type), !f.Required, c.note(f.ID)} })
		return nested{Type: "struct", Fields: fields}
	case schema.List:
		return nested{Type: "array", ElementType: c.encodeType(t.Fields[0].Type), ContainsNull: new(!t.Fields[0].Required)}
	case schema.Map:
		return nested{
			Type: "map", KeyType: c.encodeType(t.Fields[0].Type),
			ValueType: c.encodeType(t.Fields[1].Type), ValueContainsNull: new(!t.Fields[1].Required),
		}
	default:
		return primitiveName(t)
	}
}

// note returns a field's metadata for writing to.
func (c *columns) note(id int) object {
	if c.notes[id] == nil {
		c.notes[id] = object{}
	}
	return c.notes[id]
}

// structFields visits the fields that are not the direct child of a list or a map.
func structFields(t schema.Type, visit func(schema.Field)) {
	for _, f := range t.Fields {
		if t.Kind == schema.Struct {
			visit(f)
		}
		structFields(f.Type, visit)
	}
}

// leaves visits the fields that are reached through structs alone, and are not
// structs themselves.
func leaves(fields []schema.Field, visit func(schema.Field)) {
	for _, f := range fields {
		if f.Type.Kind == schema.Struct {
			leaves(f.Type.Fields, visit)
		} else {
			visit(f)
		}
	}
}

// sqlName spells a field's name for Spark.
func sqlName(fields schema.Schema, id int) string {
	quote := func(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
	return strings.Join(lists.Map(fields.NamesTo(id), quote), ".")
}

// marshal is json.Marshal without its escapes for HTML.
func marshal(value any) ([]byte, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return []byte(strings.TrimSuffix(text.String(), "\n")), err
}
