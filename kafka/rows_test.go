package kafka_test

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
	"github.com/lakeweir/lakeweir/kafka"
)

func TestRecordsAreAppendedOnceAndNewFieldsEvolveTheTable(t *testing.T) {
	eachKind(t, func(f *fixture) {
		f.once()
		f.send(0, `{"id":1,"n":1,"later":null}`, "k|")
		f.send(2, ` { "id" : 2, "in":{"a":1} } `)
		if got, want := f.once(), (kafka.TableResult{Name: "t", Records: 3, Changes: 2, RowsSkipped: 1}); got != want {
			f.Fatalf("got %+v, want %+v", got, want)
		}
		f.send(1, `{"id":3,"n":1.5,"later":"x","in":{"a":2,"b":[true]},"at":"2026-01-01T00:00:00Z"}`, `{"ID":4,"New":1}`, `{"id":5,"new":2}`)
		f.once()
		if got := f.once(); got.Records != 0 {
			f.Fatalf("read %d records again", got.Records)
		}
		columns := f.snapshot().Definition().Schema
		if columns.NumFields() != 6 || len(f.rows("t")) != 5 {
			f.Fatalf("got %s with %q", columns, f.rows("t"))
		}
		reader, err := f.snapshot().Scan(f.Context(), lakeweir.ScanOptions{Columns: []string{"id", "n", "later", "new"}, Where: "id in (1, 3, 5)"})
		f.check(err)
		lines, err := lake.Lines(reader)
		f.check(err)
		if slices.Sort(lines); strings.Join(lines, " ") != "1,1.0,null,null 3,1.5,x,null 5,null,null,2" {
			f.Fatalf("got %q", lines)
		}
	})
}

func TestAColumnOfNullsGetsTheTypeOfItsFirstValue(t *testing.T) {
	f := oneKind(t)
	f.send(0, `{"id":1,"a":null,"b":[],"c":{"d":null}}`)
	f.once()
	f.send(0, `{"id":2,"a":5,"b":[1.5],"c":{"d":true}}`)
	f.once()
	f.wantColumns("id long, a long, b list<double>, c struct<d boolean>")
}

func TestAKeyUpsertsWholeRowsAndATombstoneDeletes(t *testing.T) {
	eachKind(t, func(f *fixture) {
		f.definition().Key = []string{"id"}
		f.send(0, "9|", `1|{"id":1,"v":"a","w":1}`, `2|{"v":"b"}`, `{"id":3}`, `{"id":4}`, `{"id":5}`, `{"id":6}`, `{"id":7}`)
		f.once()
		f.send(0, `1|{"id":1,"v":"c"}`, "3|", `{"id":4}|`, "\x00\x00\x00\x00\x00\x00\x00\x05|", `{"schema":{"type":"int64"},"payload":6}|`, "7|", `7|{"id":7,"w":7}`)
		f.definition().Key = nil // The table has it.
		f.once()
		f.want("1,c,null", "2,b,null", "7,null,7")
		f.definition().Key = []string{"v"}
		f.refuses("its key is")
	})
}

func TestAKeyOfTextIsTakenAsItIs(t *testing.T) {
	f := oneKind(t)
	f.definition().Key = []string{"code"}
	f.send(0, `{"code":"007"}`, `{"code":"7"}`, `{"code":"a b"}`, `{"code":"null"}`, `{"code":"q"}`, `{"code":"stays"}`)
	f.once()
	f.send(0, "007|", "7|", "a b|", "null|", `"q"|`)
	f.once()
	f.want("stays")
}

func TestAnOrderColumnDecidesBetweenPartitions(t *testing.T) {
	f := oneKind(t)
	f.definition().Key, f.definition().Properties = []string{"id"}, map[string]string{"lakeweir.order-column": "_kafka_timestamp"}
	f.options.RecordColumns = []string{"timestamp"}
	at := func(second int64, partition int32, text string) *kgo.Record {
		r := record(partition, text)
		r.Timestamp = time.Unix(second, 0)
		return r
	}
	f.produce(at(5, 0, `{"id":1,"v":"new"}`), at(5, 0, `{"id":2,"v":"gone"}`))
	f.once()
	f.produce(at(4, 1, `{"id":1,"v":"old"}`), at(3, 1, "1|"), at(6, 1, "2|"))
	f.once()
	f.want("1,new,1970-01-01T00:00:05Z")
}

func TestARecordsOwnFieldsAreKeptFromThenOn(t *testing.T) {
	eachKind(t, func(f *fixture) {
		f.options.RecordColumns = []string{"topic", "partition", "offset", "timestamp", "key", "headers"}
		first, second := record(2, `k"|{"id":1}`), record(2, "gone|")
		first.Timestamp, second.Timestamp = time.UnixMilli(1500), time.UnixMilli(2000)
		first.Headers = []kgo.RecordHeader{{Key: "h", Value: []byte("hi")}, {Key: "h"}}
		f.produce(first)
		f.once()
		f.options.RecordColumns = nil
		f.produce(second)
		f.once()
		f.want(`1,t,2,0,1970-01-01T00:00:01.5Z,k",[{"key":"h","value":"aGk="},{"key":"h","value":null}]`, "null,t,2,1,1970-01-01T00:00:02Z,gone,[]")
		f.send(0, "\xff|{}")
		f.refuses("--column-type '_kafka_key binary'")
	})
}

func TestABadRecordStopsTheFollowerOrIsSetAside(t *testing.T) {
	eachKind(t, func(f *fixture) {
		f.definition().Key = []string{"id"}
		f.declare("id int, v string not null")
		f.send(1, `{"id":1,"v":"a"}`)
		f.once()
		f.send(1, `{"id":2,"v":"b"}`, `k|{"id":"two","v":"c"}`, `{"id":`, `[1]`, `{"id":3}`, `{"id":null,"v":"d"}`, `{"v":"e"}`,
			"\x00\x00\x00\x00\x01x", "{\"id\":5,\"v\":\"\xff\"}", "", `{"id":6,"id":6}`, `{"id":4,"v":"f"}`)
		for range 2 {
			f.refuses(`topic t, partition 1, offset 2, column "id"`, "--rejects")
		}
		var report strings.Builder
		f.options.Rejects, f.options.MaxRejects = &report, 3
		f.refuses("--max-rejects")
		f.options.Rejects, f.options.MaxRejects = failingWriter{}, 0
		f.refuses("write the rejected rows")
		f.want("1,a")
		f.options.Rejects = &report
		if got := f.once(); got.RowsRejected != 10 || got.Changes != 2 || strings.Count(report.String(), "\n") != 10 {
			f.Fatalf("got %+v and\n%s", got, &report)
		}
		if want := `"raw":"{\"id\":\"two\",\"v\":\"c\"}","topic":"t","partition":1,"offset":2,"key_base64":"aw=="}`; !strings.Contains(report.String(), want) {
			f.Fatalf("got %s, want %s", &report, want)
		}
		f.want("1,a", "2,b", "4,f")
	})
}

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestABadFirstRecordMakesNoTable(t *testing.T) {
	f := oneKind(t)
	f.send(0, "text")
	f.refuses("partition 0, offset 0", "JSON object")
	f.want()
}

func TestATableThatIsNotToEvolveRefusesNewFields(t *testing.T) {
	f := oneKind(t)
	f.options.NoEvolve = true
	f.send(0, `{"id":1}`)
	f.once()
	f.send(0, `{"id":2,"v":1}`)
	f.refuses("offset 1", "--evolve")
	f.options.NoEvolve = false
	f.once()
	f.want("1,null", "2,1")
}

func TestATableThatWasMadeBeforehandKeepsItsTypesAndPartitions(t *testing.T) {
	eachKind(t, func(f *fixture) {
		f.declare("zip string, price decimal(6,2), at timestamptz")
		f.definition().PartitionBy = "day(at)"
		_, err := f.table("t").Create(f.Context(), *f.definition())
		f.check(err)
		f.send(0, `{"zip":1234,"price":1.1,"at":"2026-01-01T10:00:00+01:00"}`)
		f.declare("zip long")
		f.refuses("--retype-column")
		f.definition().Schema = nil
		f.once()
		if rows := f.rows("t"); len(rows) != 1 || !strings.HasPrefix(rows[0], "1234,1.10,2026-01-01T09:00:00Z") {
			f.Fatalf("got %q", rows)
		}
	})
}
