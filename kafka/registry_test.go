package kafka_test

import (
	"encoding/binary"
	"math/big"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/lakeweir/lakeweir"
)

type registry struct {
	*fixture
	*srfake.Registry
}

func (f *fixture) registry(options ...srfake.Option) registry {
	fake := srfake.New(options...)
	f.Cleanup(fake.Close)
	f.options.SchemaRegistry = fake.URL()
	return registry{f, fake}
}

// frame registers a schema, and returns what its values start with.
func (r registry) frame(subject string, s sr.Schema) []byte {
	id, _, err := r.RegisterSchema(subject, s)
	r.check(err)
	return slices.Clip(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)))
}

func (r registry) avro(subject, text string, value any) []byte {
	encoded, err := avro.MustParse(text).AppendEncode(r.frame(subject, sr.Schema{Schema: text}), value)
	r.check(err)
	return encoded
}

func TestAvroIsReadByItsSchemas(t *testing.T) {
	eachKind(t, func(f *fixture) {
		r := f.registry()
		f.options.ValueFormat, f.definition().Key = "avro", []string{"id"}
		const first = `{"type":"record","name":"R","namespace":"n","fields":[{"name":"id","type":"long"},
			{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":6,"scale":2}},
			{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},
			{"name":"day","type":{"type":"int","connect.name":"io.debezium.time.Date"}},
			{"name":"clock","type":{"type":"int","logicalType":"time-millis"}},
			{"name":"p","type":{"type":"record","name":"P","fields":[{"name":"x","type":"float"}]}}, {"name":"q","type":["null","P"]},
			{"name":"tags","type":{"type":"map","values":{"type":"array","items":"bytes"}}},
			{"name":"either","type":["null","int","string"]}, {"name":"next","type":["null","R"]}`
		row := func(id int64) map[string]any {
			return map[string]any{
				"id": id, "price": big.NewRat(-3, 2), "at": time.UnixMicro(1), "day": 2, "clock": 1500 * time.Millisecond, "p": map[string]any{"x": 0.1},
				"q": nil, "tags": map[string]any{"a": []any{[]byte("hi")}}, "either": "one", "next": nil, "more": "m",
			}
		}
		f.produce(&kgo.Record{Value: r.avro("t-value", first+"]}", row(1))})
		f.once()
		second := r.avro("t-value", first+`,{"name":"more","type":{"type":"enum","name":"E","symbols":["m"]}}]}`, row(2))
		f.produce(&kgo.Record{Value: second[5:], Headers: []kgo.RecordHeader{{Key: "__value_schema_id", Value: second[:5]}}},
			&kgo.Record{Key: r.avro("t-key", `"long"`, 1)})
		f.once()
		f.want(`2,-1.50,1970-01-01T00:00:00.000001Z,1970-01-03,00:00:01.5,{"x":0.1},null,[{"key":"a","value":["aGk="]}],one,null,m`)
		f.wantColumns("id long, price decimal(6,2), at timestamptz, day date, clock string, p struct<x float>, q struct<x float>, " +
			"tags map<string, list<binary>>, either string, next string, more string")

		var report strings.Builder
		f.options.Rejects = &report
		f.produce(&kgo.Record{Value: second[:9]}, &kgo.Record{Value: append(second, 0)}, record(0, "\x00\x00\x00\x01\x00x"), record(0, `{"id":3}`))
		if got := f.once(); got.RowsRejected != 4 {
			f.Fatalf("got %+v and %s", got, &report)
		}
	})
}

func TestALogicalTypeOnAWrongTypeIsIgnored(t *testing.T) {
	f := oneKind(t)
	const text = `{"type":"record","name":"R","fields":[{"name":"v","type":{"type":"long","logicalType":"date"}}]}`
	f.produce(&kgo.Record{Value: f.registry().avro("t-value", text, map[string]any{"v": int64(5)})})
	f.once()
	f.want("5")
}

func TestAFieldThatChangesItsTypeChangesNoValue(t *testing.T) {
	eachFormat(t, func(f *fixture) {
		r := f.registry()
		send := func(subject, kind string, value any) {
			text := `{"type":"record","name":"R","fields":[{"name":"v","type":"` + kind + `"}]}`
			f.produce(&kgo.Record{Value: r.avro(subject, text, map[string]any{"v": value})})
		}
		send("first", "int", 1)
		f.once()
		send("second", "string", "007")
		f.refuses("offset 1", `column "v"`, "--retype-column")
		_, err := f.table("t").Alter(f.Context(), lakeweir.Alteration{RetypeColumns: []string{"v string"}})
		f.check(err)
		f.once()
		f.want("1", "007")
		send("third", "bytes", []byte("hi"))
		f.refuses("offset 2", "binary")
	})
}

func TestProtobufIsReadWithItsImports(t *testing.T) {
	f := oneKind(t)
	r := f.registry()
	r.frame("kind", sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; enum Kind { NONE = 0; SOME = 1; }`})
	value := r.frame("t-value", sr.Schema{
		Type: sr.TypeProtobuf, References: []sr.SchemaReference{{Name: "kind.proto", Subject: "kind", Version: 1}},
		Schema: `syntax = "proto3"; import "kind.proto"; import "google/protobuf/timestamp.proto"; import "confluent/type/decimal.proto";
			message Other {}
			message Outer { map<string, int32> m = 1; message Row { uint64 id = 1; Kind kind = 2; google.protobuf.Timestamp at = 3; int32 zero = 4;
				optional int32 absent = 5; repeated string tags = 6; confluent.type.Decimal price = 7; } }`,
	})
	value = append(value, 4, 2, 0) // two indexes: 1 and 0
	value = protowire.AppendVarint(append(value, 1<<3), 1<<63)
	value = append(value, 2<<3, 1, 3<<3|2, 2, 1<<3, 60, 6<<3|2, 1, 'a', 7<<3|2, 5, 1<<3|2, 1, 15, 3<<3, 1)
	f.produce(&kgo.Record{Value: value})
	f.options.ValueFormat = "avro"
	f.refuses("its schema is protobuf", "--value-format")
	f.options.ValueFormat = ""
	f.once()
	f.want(`9223372036854775808,SOME,1970-01-01T00:01:00Z,0,null,["a"],1.5`)
	f.produce(&kgo.Record{Value: append(value, 9<<3, 1)})
	f.refuses("a field that the schema lacks")
}

func TestAJSONSchemaGivesTheTypesThatItHas(t *testing.T) {
	f := oneKind(t)
	frame := f.registry().frame("t-value", sr.Schema{Type: sr.TypeJSON, Schema: `{"type":"object","properties":{"code":{"type":["string","null"]},
		"n":{"type":"number"},"in":{"$ref":"#/definitions/In"},"unseen":{"oneOf":[{"type":"null"},{"type":"integer"}]}},
		"definitions":{"In":{"type":"object","properties":{"day":{"type":"string","format":"date"}}}}}`})
	f.send(0, string(frame)+`{"code":"2026-01-01","n":1.5,"in":{"day":"2026-01-02","more":1},"extra":true}`)
	address := f.options.SchemaRegistry
	f.options.SchemaRegistry = ""
	f.refuses("--schema-registry")
	f.options.SchemaRegistry = address
	f.once()
	f.wantColumns("code string, n double, in struct<day date, more long>, extra boolean, unseen long")
}

func TestARegistryThatFailsCostsNoRecord(t *testing.T) {
	f := oneKind(t)
	r := f.registry()
	f.produce(&kgo.Record{Value: r.avro("t-value", `{"type":"record","name":"R","fields":[{"name":"id","type":"int"}]}`, map[string]any{"id": 1})})
	var report strings.Builder
	var asked atomic.Int32
	f.options.Rejects = &report
	r.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		_, password, _ := request.BasicAuth()
		switch {
		case password != "secret":
			w.WriteHeader(http.StatusUnauthorized)
		case asked.Add(1) < 3:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			return false
		}
		return true
	})
	f.refuses("SCHEMA_REGISTRY_PASSWORD")
	f.options.SchemaRegistry = strings.Replace(r.URL(), "//", "//me:secret@", 1)
	f.once()
	f.want("1")
}
