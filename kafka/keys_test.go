package kafka_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/lakeweir/lakeweir"
)

func TestARecordDoesNotReplaceALaterOneFromAnotherPartition(t *testing.T) {
	f := oneKind(t)
	f.definition().Key = []string{"id"}
	// Whichever partition is read first has the later record of one row.
	began := time.Now().Add(-time.Hour)
	for i, text := range []string{`{"id":1,"v":"old"}`, `{"id":2,"v":"old"}`, `{"id":2,"v":"new"}`, `{"id":1,"v":"new"}`} {
		r := record([]int32{0, 1, 0, 1}[i], text)
		r.Timestamp = began.Add(time.Duration(i) * time.Second)
		f.produce(r)
	}
	f.refuses("has a later record of the same row", "--order-column _kafka_timestamp")
	f.root, f.options.RecordColumns = t.TempDir(), []string{"timestamp"}
	f.definition().Properties = map[string]string{"lakeweir.order-column": "_kafka_timestamp"}
	f.once()
	if rows := f.rows("t"); len(rows) != 2 || rows[0][:5] != "1,new" || rows[1][:5] != "2,new" {
		f.Fatal(rows)
	}
}

func TestATombstoneOfAnotherKindOfKeyDeletesNoRow(t *testing.T) {
	f := oneKind(t)
	f.definition().Key = []string{"id"}
	f.send(0, `2|{"id":1,"customer":2}`, `7|{"id":2,"customer":7}`)
	f.once()
	f.send(0, `2|`)
	f.refuses("offset 2", "--key _kafka_key")
	f.want("1,2", "2,7")
	f.root, f.options.RecordColumns, f.definition().Key = t.TempDir(), []string{"key"}, []string{"_kafka_key"}
	f.once()
	f.want("2,7,7")
}

func TestDebeziumsTombstonesPassWhereTheTableHasAnotherKey(t *testing.T) {
	f := oneKind(t)
	f.options.Envelope, f.definition().Key = "debezium", []string{"mail"}
	a, b := `{"id":1,"mail":"a"}`, `{"id":2,"mail":"b"}`
	f.send(0, event(1, "c", "null", a, 1), event(2, "c", "null", b, 2), event(1, "d", a, "null", 3), `{"id":1}|`)
	f.once()
	f.want("2,b")
}

func TestADeleteThatCompactionHasRemovedIsMissed(t *testing.T) {
	f := oneKind(t)
	f.check(f.cluster.DeleteTopic("t"))
	f.check(f.cluster.CreateTopic("t", 1, map[string]string{"cleanup.policy": "compact"}))
	f.options.Envelope, f.definition().Key = "debezium", []string{"mail"}
	a := `{"id":1,"mail":"a"}`
	f.send(0, event(2, "c", "null", `{"id":2,"mail":"b"}`, 1), event(1, "c", "null", a, 1))
	f.once()
	f.send(0, event(1, "d", a, "null", 2))
	f.send(0, `{"id":1}|`)
	f.send(0, event(3, "c", "null", `{"id":3,"mail":"c"}`, 3))
	f.cluster.Compact()
	f.refuses("offset 3", "--copy-again")
	f.options.CopyAgain = true
	f.once()
	f.want("2,b", "3,c")
}

func TestATombstoneThatHasExpiredIsMissed(t *testing.T) {
	f := oneKind(t)
	f.check(f.cluster.DeleteTopic("t"))
	f.check(f.cluster.CreateTopic("t", 1, map[string]string{"cleanup.policy": "compact", "delete.retention.ms": "1"}))
	f.definition().Key = []string{"id"}
	f.send(0, `0|{"id":0}`, `1|{"id":1}`)
	f.once()
	f.send(0, `1|`)
	f.send(0, `2|{"id":2}`)
	time.Sleep(5 * time.Millisecond)
	f.cluster.Compact()
	f.refuses("delete.retention.ms", "--copy-again")
	f.options.CopyAgain = true
	f.once()
	f.want("0", "2")
}

func TestAFillerInADeleteIsNotTakenForAValue(t *testing.T) {
	f := oneKind(t)
	f.options.Envelope, f.definition().Key = "debezium", []string{"id"}
	f.definition().Properties = map[string]string{"lakeweir.order-column": "version"}
	deletion := func(id int, name string) string {
		return fmt.Sprintf(`{"id":%d}|{"op":"d","before":{"id":%[1]d,"version":0,"name":%q},"source":{"connector":"postgresql"}}`, id, name)
	}
	f.send(0, event(1, "c", "null", `{"id":1,"version":0,"name":"a"}`, 1), event(2, "c", "null", `{"id":2,"version":5,"name":"b"}`, 2), deletion(1, "a"))
	f.once()
	f.want("2,5,b")
	f.send(0, deletion(2, ""))
	f.refuses(`column "version"`, "REPLICA IDENTITY FULL")
}

func TestASourcesKeyThatGainsAColumnMergesNoRows(t *testing.T) {
	f := oneKind(t)
	f.options.Envelope = "debezium"
	f.send(0, event(1, "c", "null", `{"id":1,"line":1}`, 1))
	f.once()
	f.send(0, `{"id":1,"line":2}|`+event(0, "c", "null", `{"id":1,"line":2}`, 2))
	f.refuses("offset 1", "--key id,line")
	f.want("1,1")
}

func TestAnEarlierStartIsNotIgnored(t *testing.T) {
	f := oneKind(t)
	f.send(0, `{"id":1}`)
	f.options.Start = "end"
	f.once()
	f.send(0, `{"id":2}`)
	f.once()
	f.options.Start = ""
	f.once()
	f.want("2")
	f.options.Start = "beginning"
	f.refuses("lacks earlier records", "--copy-again")
	f.options.CopyAgain = true
	f.once()
	f.options.CopyAgain = false
	f.once()
	f.want("1", "2")
}

func TestAGuessIsWidenedForItsStoredValuesToo(t *testing.T) {
	eachFormat(t, func(f *fixture) {
		f.send(0, `{"n":9007199254740993}`)
		f.once()
		f.send(0, `{"n":1.5}`)
		f.once()
		f.want("1.5", "9007199254740993.0")
	})
}

func TestADecimalThatLooksLikeBase64IsReadAsItsColumnsOthers(t *testing.T) {
	for other, want := range map[string][]string{"1.5": {"1,1.50", "2,1000.00"}, "AQ==": {"1,0.01", "2,-26672.12"}, "2000": nil} {
		f := newFixture(t, lakeweir.Definition{})
		f.options.Envelope = "debezium"
		f.declare("price decimal(9,2)")
		f.send(0, event(1, "c", "null", `{"id":1,"price":"`+other+`"}`, 1), event(2, "c", "null", `{"id":2,"price":"1000"}`, 2))
		if want == nil {
			f.refuses("may be a number or base64")
		} else {
			f.once()
		}
		f.want(want...)
	}
}

func TestASnapshotBesideTheLogOutlivesAnEarlierTruncation(t *testing.T) {
	f := oneKind(t)
	f.options.Envelope = "debezium"
	f.send(0, event(1, "c", "null", `{"id":1}`, 1))
	f.once()
	f.send(0, `{"op":"t","source":{"file":"bin.000003","pos":484},"ts_ms":5}`,
		`{"id":2}|{"op":"r","after":{"id":2},"source":{"snapshot":"incremental","file":"","pos":0},"ts_ms":6}`)
	f.once()
	f.want("2")
}
