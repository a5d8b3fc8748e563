package registry

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/avro"

	"github.com/lakeweir/lakeweir/internal/file/json"
	"github.com/lakeweir/lakeweir/internal/file/message"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func compileAvro(text string, references []reference) (func([]byte) (message.Value, error), error) {
	var cache avro.SchemaCache
	for _, r := range references {
		if _, err := cache.Parse(r.text); err != nil {
			return nil, err
		}
	}
	parsed, err := cache.Parse(text)
	if err != nil {
		return nil, err
	}
	t := avroTypes{}.typeOf(parsed.Root(), "")
	return func(payload []byte) (message.Value, error) {
		var decoded any
		rest, err := parsed.Decode(payload, &decoded)
		if err == nil && len(rest) > 0 {
			err = errors.New("bytes are left over")
		}
		if err != nil {
			return message.Value{}, fmt.Errorf("it is not Avro of its schema: %w", err)
		}
		return message.Value{JSON: appendAvro(make([]byte, 0, 4*len(payload)), decoded, t), Type: t}, nil
	}, nil
}

// avroTypes has the named ones. One that is still being described is text, so that a
// record within itself is kept as JSON.
type avroTypes map[string]*message.Type

var avroKinds = map[string]schema.Kind{
	"boolean": schema.Boolean, "int": schema.Int, "long": schema.Long, "float": schema.Float, "double": schema.Double,
	"string": schema.String, "enum": schema.String,

	"date": schema.Date, "uuid": schema.String, "duration": schema.String,
	"timestamp-millis": schema.TimestampTZ, "timestamp-micros": schema.TimestampTZ, "timestamp-nanos": schema.TimestampTZNs,
	"local-timestamp-millis": schema.Timestamp, "local-timestamp-micros": schema.Timestamp, "local-timestamp-nanos": schema.TimestampNs,
}

func (named avroTypes) typeOf(node *avro.SchemaNode, namespace string) *message.Type {
	if node.Name == "" {
		return named.describe(node, namespace)
	}
	full := node.Name
	if at := strings.LastIndexByte(full, '.'); at >= 0 {
		namespace = full[:at]
	} else {
		namespace = node.Namespace
		full = namespace + "." + full
	}
	named[full] = message.Of(schema.String)
	named[full] = named.describe(node, namespace)
	return named[full]
}

// logicalTypeOf ignores a count of time on another type than its own, as the specification demands.
func logicalTypeOf(node *avro.SchemaNode) string {
	base := node.Type
	switch logical := node.LogicalType; {
	case logical == "date" || logical == "time-millis":
		base = "int"
	case strings.Contains(logical, "time"):
		base = "long"
	}
	if base != node.Type {
		return ""
	}
	return node.LogicalType
}

func (named avroTypes) describe(node *avro.SchemaNode, namespace string) *message.Type {
	connectName, _ := node.Props["connect.name"].(string)
	switch logical := logicalTypeOf(node); {
	case logical == "decimal" && (node.Type == "bytes" || node.Type == "fixed"):
		return message.Decimal(message.Plain, node.Precision, node.Scale)
	case logical == "big-decimal":
		return message.Decimal(message.Plain, 0, -1)
	case logical == "time-millis" || logical == "time-micros":
		return message.Named("io.debezium.time.NanoTime")
	case avroKinds[logical] != "":
		return message.Of(avroKinds[logical])
	case message.Named(connectName) != nil:
		return message.Named(connectName)
	case avroKinds[node.Type] != "":
		return message.Of(avroKinds[node.Type])
	}
	switch node.Type {
	case "null":
		return nil
	case "bytes", "fixed":
		return message.Bytes()
	case "array":
		return message.Collection(schema.List, named.typeOf(node.Items, namespace))
	case "map":
		return message.Collection(schema.Map, named.typeOf(node.Values, namespace))
	case "union":
		return named.union(node.Branches, namespace)
	case "record", "error":
		t := message.Struct()
		for i := range node.Fields {
			t.Add(node.Fields[i].Name, named.typeOf(&node.Fields[i].Type, namespace))
		}
		return t
	default:
		return cmp.Or(named[node.Type], named[namespace+"."+node.Type], named["."+node.Type], message.Of(schema.String))
	}
}

// union is text if it has more than null and one type.
func (named avroTypes) union(branches []avro.SchemaNode, namespace string) (only *message.Type) {
	count := 0
	for i := range branches {
		if t := named.typeOf(&branches[i], namespace); t != nil {
			only = t
			count++
		}
	}
	if count > 1 {
		return message.Of(schema.String)
	}
	return only
}

// appendAvro takes what the library has decoded. Within text, t is nil or says no more than that.
func appendAvro(to []byte, decoded any, t *message.Type) []byte {
	switch v := decoded.(type) {
	case nil:
		return append(to, "null"...)
	case bool:
		return strconv.AppendBool(to, v)
	case int32:
		return strconv.AppendInt(to, int64(v), 10)
	case int64:
		return strconv.AppendInt(to, v, 10)
	case float32:
		return message.AppendFloat(to, float64(v), 32)
	case float64:
		return message.AppendFloat(to, v, 64)
	case string:
		return json.AppendQuoted(to, v)
	case []byte:
		return message.AppendBase64(to, v)
	case [16]byte:
		return json.AppendQuoted(to, uuid.UUID(v).String())
	case time.Duration:
		return strconv.AppendInt(to, int64(v), 10)
	case time.Time:
		return message.AppendTime(to, v, cmp.Or(t, message.Of(schema.String)).Column.Kind)
	case *big.Rat:
		digits, _ := v.FloatPrec()
		if t != nil {
			digits = max(digits, t.Scale)
		}
		return json.AppendQuoted(to, v.FloatString(digits))
	case []any:
		to = append(to, '[')
		for _, item := range v {
			to = appendAvro(json.AppendComma(to), item, valuesOf(t))
		}
		return append(to, ']')
	case map[string]any:
		return appendAvroObject(to, v, t)
	default:
		return json.AppendQuoted(to, fmt.Sprint(v)) // a duration, as ISO 8601
	}
}

func valuesOf(t *message.Type) *message.Type {
	if t == nil || t.Form != message.Nested {
		return nil
	}
	return t.Fields[0]
}

func appendAvroObject(to []byte, members map[string]any, t *message.Type) []byte {
	to = append(to, '{')
	if t != nil && t.Column.Kind == schema.Struct {
		for i, name := range t.Names {
			to = appendAvro(json.AppendName(to, name), members[name], t.Fields[i])
		}
	} else {
		for _, name := range slices.Sorted(maps.Keys(members)) {
			to = appendAvro(json.AppendName(to, name), members[name], valuesOf(t))
		}
	}
	return append(to, '}')
}
