package message

import (
	"bytes"
	"cmp"
	stdjson "encoding/json"
	"fmt"
	"strconv"
	"sync"

	"github.com/lakeweir/lakeweir/internal/file/json"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Schemas reads JSON that may have Kafka Connect's schema embedded. The same schema
// gives the same Type. The zero value is ready for concurrent use.
type Schemas struct {
	mu    sync.RWMutex
	known map[string]*Type
}

// maxSchemas bounds the memory of a topic in which every value has its own.
const maxSchemas = 1000

// Unwrap returns the payload of an object that has only that and a schema, and any other
// JSON as it is. Connect puts the schema first.
func (s *Schemas) Unwrap(text []byte) (Value, error) {
	if !startsWithSchema(text) {
		return Value{JSON: text}, nil
	}
	var described, payload []byte
	members := 0
	err := json.Members(text, func(name, value []byte) bool {
		if members++; members == 1 {
			described = value
		} else if string(name) == "payload" {
			payload = value
		}
		return true
	})
	if err != nil || members != 2 || payload == nil {
		return Value{JSON: text}, err
	}
	if string(described) == "null" {
		return Value{JSON: payload}, nil
	}
	t, err := s.typeOf(described)
	if t == nil {
		payload = text // a row with two columns of these names
	}
	return Value{JSON: payload, Type: t}, err
}

func startsWithSchema(text []byte) bool {
	if len(text) > 2 && text[1] == '"' && text[2] != 's' {
		return false
	}
	const space = " \t\r\n"
	inside, isObject := bytes.CutPrefix(bytes.TrimLeft(text, space), []byte("{"))
	return isObject && bytes.HasPrefix(bytes.TrimLeft(inside, space), []byte(`"schema"`))
}

// typeOf returns nil for what is no schema.
func (s *Schemas) typeOf(text []byte) (*Type, error) {
	s.mu.RLock()
	t := s.known[string(text)]
	s.mu.RUnlock()
	if t != nil {
		return t, nil
	}
	var parsed connectSchema
	if stdjson.Unmarshal(text, &parsed) != nil || parsed.Type == "" {
		return nil, nil
	}
	t, err := parsed.convert()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil || len(s.known) == maxSchemas {
		s.known = map[string]*Type{}
	}
	s.known[string(text)] = t
	return t, nil
}

type connectSchema struct {
	Type, Name, Field string
	Parameters        map[string]string
	Fields            []connectSchema
	Items, Values     *connectSchema
}

// connectKinds has int for the small ones, as Iceberg does.
var connectKinds = map[string]schema.Kind{
	"int8": schema.Int, "int16": schema.Int, "int32": schema.Int, "int64": schema.Long, "boolean": schema.Boolean, "string": schema.String,
	"float": schema.Float, "float32": schema.Float, "double": schema.Double, "float64": schema.Double,
}

// DecimalName is that of Connect's schema for an Unscaled decimal.
const DecimalName = "org.apache.kafka.connect.data.Decimal"

// ConnectDecimal returns the type of that schema, from its parameters.
func ConnectDecimal(parameters map[string]string) (*Type, error) {
	scale, scaleErr := strconv.Atoi(parameters["scale"])
	precision, err := strconv.Atoi(cmp.Or(parameters["connect.decimal.precision"], strconv.Itoa(schema.MaxPrecision)))
	if scaleErr != nil || err != nil {
		return nil, fmt.Errorf("the schema has a decimal with the parameters %v, which lack its scale", parameters)
	}
	return Decimal(Unscaled, precision, scale), nil
}

func (c *connectSchema) convert() (*Type, error) {
	switch named := Named(c.Name); {
	case named != nil:
		return named, nil
	case c.Name == DecimalName:
		return ConnectDecimal(c.Parameters)
	case connectKinds[c.Type] != "":
		return Of(connectKinds[c.Type]), nil
	case c.Type == "bytes":
		return Bytes(), nil
	case c.Type == "array" && c.Items != nil:
		values, err := c.Items.convert()
		return Collection(schema.List, values), err
	case c.Type == "map" && c.Values != nil:
		values, err := c.Values.convert()
		return Collection(schema.Map, values), err
	case c.Type != "struct":
		return nil, fmt.Errorf("the embedded schema has the type %q, which Kafka Connect does not", c.Type)
	}
	t := Struct()
	for _, field := range c.Fields {
		converted, err := field.convert()
		if err != nil {
			return nil, err
		}
		t.Add(field.Field, converted)
	}
	return t, nil
}
