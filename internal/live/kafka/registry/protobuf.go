package registry

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/lakeweir/lakeweir/internal/file/json"
	"github.com/lakeweir/lakeweir/internal/file/message"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// builtIn has what a schema needs of the files that a registry has without a reference.
var builtIn = map[string]string{
	"confluent/meta.proto": `syntax = "proto3"; package confluent; import "google/protobuf/descriptor.proto";
		message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
		extend google.protobuf.FileOptions { Meta file_meta = 1088; }
		extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
		extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
		extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
		extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }`,
	"confluent/type/decimal.proto": `syntax = "proto3"; package confluent.type;
		message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
	"google/type/date.proto": `syntax = "proto3"; package google.type;
		message Date { int32 year = 1; int32 month = 2; int32 day = 3; }`,
	"google/type/timeofday.proto": `syntax = "proto3"; package google.type;
		message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }`,
	"google/type/money.proto": `syntax = "proto3"; package google.type;
		message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }`,
	"google/type/latlng.proto": `syntax = "proto3"; package google.type;
		message LatLng { double latitude = 1; double longitude = 2; }`,
}

func compileProtobuf(ctx context.Context, text string, references []reference) (func([]byte) (message.Value, error), error) {
	const main = "lakeweir-schema.proto"
	sources := maps.Clone(builtIn)
	sources[main] = text
	for _, r := range references {
		sources[r.name] = r.text
	}
	resolver := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(sources)}
	files, err := (&protocompile.Compiler{Resolver: protocompile.WithStandardImports(resolver)}).Compile(ctx, main)
	if err != nil {
		return nil, err
	}
	return (&protoFile{messages: files[0].Messages()}).decode, nil
}

type protoFile struct {
	messages protoreflect.MessageDescriptors
	// types has a *message.Type for each message that a value has been.
	types sync.Map
}

func (f *protoFile) decode(framed []byte) (message.Value, error) {
	path, payload, err := new(sr.ConfluentHeader).DecodeIndex(framed, schema.MaxDepth)
	described := f.messageAt(path)
	if err != nil || described == nil {
		return message.Value{}, errors.New("it names no message of its schema")
	}
	t, known := f.types.Load(described)
	if !known {
		t, _ = f.types.LoadOrStore(described, protoMessageType(described, nil))
	}
	decoded, w := dynamicpb.NewMessage(described), protoWriter{}
	if err = proto.Unmarshal(payload, decoded); err == nil {
		w.message(decoded)
		err = w.err
	}
	if err != nil {
		return message.Value{}, fmt.Errorf("it is not Protobuf of its schema: %w", err)
	}
	return message.Value{JSON: w.text, Type: t.(*message.Type)}, nil
}

func (f *protoFile) messageAt(path []int) (found protoreflect.MessageDescriptor) {
	within := f.messages
	for _, index := range path {
		// The entries of maps are messages that the schema's text does not have.
		var declared []protoreflect.MessageDescriptor
		for i := range within.Len() {
			if !within.Get(i).IsMapEntry() {
				declared = append(declared, within.Get(i))
			}
		}
		if index < 0 || index >= len(declared) {
			return nil
		}
		found = declared[index]
		within = found.Messages()
	}
	return found
}

func isWrapper(m protoreflect.MessageDescriptor) bool {
	return m.ParentFile().Path() == "google/protobuf/wrappers.proto"
}

// protoMessageType makes text of a message that is within itself.
func protoMessageType(m protoreflect.MessageDescriptor, outer []protoreflect.FullName) *message.Type {
	switch name := m.FullName(); {
	case name == "google.protobuf.Timestamp":
		return message.Of(schema.TimestampTZNs)
	case name == "google.type.Date":
		return message.Of(schema.Date)
	case name == "confluent.type.Decimal":
		return message.Decimal(message.OwnScale, 0, 0)
	case isWrapper(m):
		return protoValueType(m.Fields().Get(0), outer)
	case slices.Contains(outer, name) || m.Fields().Len() == 0:
		return message.Of(schema.String)
	}
	t, outer := message.Struct(), append(slices.Clip(outer), m.FullName())
	for i := range m.Fields().Len() {
		switch field := m.Fields().Get(i); {
		case field.IsMap():
			t.Add(string(field.Name()), message.Collection(schema.Map, protoValueType(field.MapValue(), outer)))
		case field.IsList():
			t.Add(string(field.Name()), message.Collection(schema.List, protoValueType(field, outer)))
		default:
			t.Add(string(field.Name()), protoValueType(field, outer))
		}
	}
	return t
}

func protoValueType(field protoreflect.FieldDescriptor, outer []protoreflect.FullName) *message.Type {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return message.Of(schema.Boolean)
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return message.Of(schema.Int)
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind, protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return message.Of(schema.Long)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return message.Decimal(message.Plain, 20, 0)
	case protoreflect.FloatKind:
		return message.Of(schema.Float)
	case protoreflect.DoubleKind:
		return message.Of(schema.Double)
	case protoreflect.BytesKind:
		return message.Bytes()
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return protoMessageType(field.Message(), outer)
	default:
		return message.Of(schema.String)
	}
}

// protoWriter writes a message as JSON.
type protoWriter struct {
	text []byte
	err  error
}

func (w *protoWriter) message(m protoreflect.Message) {
	fields := m.Descriptor().Fields()
	number := func(i int) int64 { return m.Get(fields.Get(i)).Int() }
	if len(m.GetUnknown()) > 0 {
		w.err = fmt.Errorf("%s has a field that the schema lacks", m.Descriptor().FullName())
	}
	switch name := m.Descriptor().FullName(); {
	case name == "google.protobuf.Timestamp":
		w.text = message.AppendTime(w.text, time.Unix(number(0), number(1)), schema.TimestampTZ)
	case name == "google.type.Date":
		w.text = fmt.Appendf(w.text, `"%04d-%02d-%02d"`, number(0), number(1), number(2))
	case isWrapper(m.Descriptor()):
		w.value(fields.Get(0), m.Get(fields.Get(0)))
	default:
		w.text = append(w.text, '{')
		for i := range fields.Len() {
			w.text = json.AppendName(w.text, string(fields.Get(i).Name()))
			w.field(m, fields.Get(i))
		}
		w.text = append(w.text, '}')
	}
}

func (w *protoWriter) field(m protoreflect.Message, field protoreflect.FieldDescriptor) {
	switch v := m.Get(field); {
	case field.IsMap():
		var keys []protoreflect.MapKey
		for key := range v.Map().Range {
			keys = append(keys, key)
		}
		slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return strings.Compare(a.String(), b.String()) })
		w.text = append(w.text, '{')
		for _, key := range keys {
			w.text = json.AppendName(w.text, key.String())
			w.value(field.MapValue(), v.Map().Get(key))
		}
		w.text = append(w.text, '}')
	case field.IsList():
		w.text = append(w.text, '[')
		for i := range v.List().Len() {
			w.text = json.AppendComma(w.text)
			w.value(field, v.List().Get(i))
		}
		w.text = append(w.text, ']')
	case field.HasPresence() && !m.Has(field) && !field.HasDefault():
		w.text = append(w.text, "null"...)
	default:
		w.value(field, v)
	}
}

func (w *protoWriter) value(field protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch v := value.Interface().(type) {
	case protoreflect.Message:
		w.message(v)
	case protoreflect.EnumNumber:
		label := strconv.Itoa(int(v))
		if known := field.Enum().Values().ByNumber(v); known != nil {
			label = string(known.Name())
		}
		w.text = json.AppendQuoted(w.text, label)
	case string:
		w.text = json.AppendQuoted(w.text, v)
	case []byte:
		w.text = message.AppendBase64(w.text, v)
	case float32:
		w.text = message.AppendFloat(w.text, float64(v), 32)
	case float64:
		w.text = message.AppendFloat(w.text, v, 64)
	default:
		w.text = fmt.Append(w.text, v)
	}
}
