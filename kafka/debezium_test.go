package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

const unavailable = `"__debezium_unavailable_value"`

// event spells a record whose key has an id, unless that is 0.
func event(id int, op, before, after string, lsn int) string {
	value := fmt.Sprintf(`{"before":%s,"after":%s,"source":{"lsn":%d},"op":%q,"ts_ms":1}`, before, after, lsn, op)
	if id == 0 {
		return value
	}
	return fmt.Sprintf(`{"id":%d}|%s`, id, value)
}

func TestDebeziumsChangesAreApplied(t *testing.T) {
	eachKind(t, func(f *fixture) {
		f.options.Envelope = "debezium"
		f.send(0, event(1, "r", "null", `{"id":1,"v":"a","big":"x"}`, 1), event(2, "c", "null", `{"id":2,"v":"b","big":"y"}`, 2),
			event(3, "c", "null", `{"id":3,"v":"c","big":"z"}`, 3), `{"prefix":"p"}|{"op":"m"}`)
		f.once()
		moved, created := record(0, event(3, "d", `{"id":3}`, "null", 7)), record(0, event(4, "c", "null", `{"id":4,"v":"e","big":`+unavailable+`}`, 7))
		moved.Headers = []kgo.RecordHeader{{Key: "__debezium.newkey", Value: created.Key}}
		created.Headers = []kgo.RecordHeader{{Key: "__debezium.oldkey", Value: moved.Key}}
		f.send(0, event(1, "u", "null", `{"id":1,"v":"d","big":`+unavailable+`}`, 4), event(2, "d", "null", "null", 5), `{"id":2}|`)
		f.produce(moved, record(0, `{"id":3}|`), created)
		f.once()
		f.want("1,d,x", "4,e,z")

		f.send(0, event(5, "u", "null", `{"id":5,"v":"f","big":`+unavailable+`}`, 8))
		f.refuses("id=5", "--skip-lost")
		f.options.SkipLost = true
		f.once()
		f.want("1,d,x", "4,e,z", "5,f,null")
		f.send(0, `{"id":6}`)
		f.refuses("no event of Debezium's")
		f.options.Envelope = ""
		f.refuses("--envelope debezium")
	})
}

func TestATruncationTakesItsPlaceAmongOtherPartitions(t *testing.T) {
	eachKind(t, func(f *fixture) {
		f.options.Envelope = "debezium"
		row := func(id, lsn int) string { return event(id, "c", "null", fmt.Sprintf(`{"id":%d}`, id), lsn) }
		f.send(0, row(1, 1), row(2, 100))
		f.once()
		f.send(1, row(3, 2), event(0, "t", "null", "null", 50), row(4, 101))
		f.once()
		f.want("2", "4")
		f.send(2, event(0, "t", "null", "null", 4), row(5, 9), row(6, 102))
		f.once()
		f.want("2", "4", "6")
	})
}

func TestATableWithoutAKeyIsChangedByWholeRows(t *testing.T) {
	eachKind(t, func(f *fixture) {
		f.check(f.cluster.DeleteTopic("t"))
		f.check(f.cluster.CreateTopic("t", 1, nil))
		f.options.Envelope = "debezium"
		a, b := `{"v":"a"}`, `{"v":"b"}`
		f.send(0, event(0, "c", "null", b, 1))
		f.once()
		f.send(0, event(0, "t", "null", "null", 2), event(0, "c", "null", a, 3), event(0, "c", "null", a, 4), event(0, "c", "null", a, 5))
		f.once()
		f.send(0, event(0, "u", a, b, 6), event(0, "d", a, "null", 7))
		f.once()
		f.want("a", "b")
		f.send(0, event(0, "d", "null", "null", 8))
		f.refuses("REPLICA IDENTITY FULL")
	})
}

func TestAnEmbeddedSchemaGivesTheTypes(t *testing.T) {
	eachKind(t, func(f *fixture) {
		f.options.Envelope = "debezium"
		fields := `{"field":"id","type":"int32"},
			{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"9"}},
			{"field":"day","type":"int32","name":"io.debezium.time.Date"},
			{"field":"at","type":"int64","name":"io.debezium.time.MicroTimestamp"},
			{"field":"clock","type":"int64","name":"io.debezium.time.MicroTime"},
			{"field":"raw","type":"bytes"}`
		wrap := func(fields, after string) string {
			return `{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"}]},"payload":{"id":1}}|` +
				`{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[` + fields + `]}]},"payload":{"op":"u","after":` + after + `}}`
		}
		f.send(0, wrap(fields, `{"id":1,"price":"z8c=","day":-1,"at":1529507596945104,"clock":54796945104,"raw":"AP8="}`))
		f.once()
		f.want("1,-123.45,1969-12-31,2018-06-20T15:13:16.945104,15:13:16.945104,00ff")
		f.send(0, wrap(fields+`,{"field":"n","type":"int16"}`, `{"id":1,"price":"AQ==","raw":"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==","n":null}`))
		f.once()
		f.want("1,0.01,null,null,null,00ff,null")
		f.wantColumns("id int, price decimal(9,2), day date, at timestamp, clock string, raw binary, n int")
	})
}

func TestWithoutASchemaDeclaredColumnsGiveTheTypes(t *testing.T) {
	f := oneKind(t)
	f.options.Envelope, f.options.UnavailableValue = "debezium", "?"
	f.declare("price decimal(9,2), day date, at timestamp")
	f.send(0, event(1, "c", "null", `{"id":1,"price":"z8c=","day":1,"at":1500,"v":"a"}`, 1), event(2, "c", "null", `{"id":2,"price":"1.50"}`, 2),
		event(1, "u", "null", `{"id":1,"price":"z8c=","day":2,"at":1500,"v":"?"}`, 1))
	f.refuses(`column "at"`, "--epoch-unit")
	f.options.EpochUnits, f.root = []string{"us", "at=ms"}, t.TempDir()
	f.once()
	if got := strings.Join(f.rows("t"), " "); got != "1,-123.45,1970-01-03,1970-01-01T00:00:01.5,a 2,1.50,null,null,null" {
		f.Fatal(got)
	}
}
