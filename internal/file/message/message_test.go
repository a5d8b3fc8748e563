package message

import (
	stdjson "encoding/json"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func TestValuesAreSpelledAsColumnsReadThem(t *testing.T) {
	time := func(name string) *Type { return Named("io.debezium.time." + name) }
	for _, c := range []struct {
		of         *Type
		sent, want string
	}{
		{Decimal(Unscaled, 9, 2), `"AA=="`, `"0.00"`},
		{Decimal(Unscaled, 9, 3), `"/w=="`, `"-0.001"`},
		{Decimal(Unscaled, 9, 0), `"AIA="`, `"128"`},
		{Decimal(Unscaled, 9, -2), `"gA=="`, `"-12800"`},
		{Decimal(Unscaled, 9, 2), `1.25`, `1.25`},
		{Decimal(Unscaled, 9, 2), `"?"`, `not base64`},
		{Decimal(OwnScale, 0, 0), `{"scale":1,"value":"Dw=="}`, `"1.5"`},
		{Decimal(OwnScale, 0, 0), `{"scale":2000000000,"value":"Dw=="}`, `no decimal`},
		{Decimal(MaybeUnscaled, 9, 0), `"1234"`, `may be a number or base64`},
		{time("Timestamp"), `-1`, `"1969-12-31T23:59:59.999"`},
		{time("NanoTimestamp"), `1`, `"1970-01-01T00:00:00.000000001"`},
		{time("MicroTimestamp"), `9223372036825200000`, `"infinity"`},
		{time("Date"), `-719162`, `"0001-01-01"`},
		{time("Time"), `36000000`, `"10:00:00"`},
		{time("MicroTime"), `-3020399500000`, `"-838:59:59.5"`},
		{Collection(schema.Map, Bytes()), `[[1,"AQ=="]]`, `{"1":"01"}`},
		{Collection(schema.List, time("Date")), `[0, null]`, `["1970-01-01",null]`},
	} {
		got, err := Value{[]byte(c.sent), c.of}.Convert()
		if err == nil && string(got) != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %s, %v; want %s", c.sent, got, err, c.want)
		}
	}
}

func TestEachSpellingOfThePlaceholderIsKnown(t *testing.T) {
	p, row := newPlaceholder("ab"), Struct()
	row.Add("c", Collection(schema.List, Decimal(Unscaled, 9, 0)))
	for value, want := range map[string]bool{
		`"ab"`: true, `"YWI="`: true, `"6162"`: true, `["ab"]`: true, `[97, 98]`: true, `[97.0,98.0]`: true, `["YQ==","Yg=="]`: true,
		`{"ab":"ab"}`: true, `"{\"ab\":\"ab\"}"`: true, `["187ef443-6122-31cc-af40-dc2b92f0eba0"]`: true,
		`"abc"`: false, `[]`: false, `{}`: false, `["ab","ab"]`: false, `[97]`: false, `[97,98,99]`: false, `{"ab":"ab","c":1}`: false,
	} {
		if got := p.is([]byte(value), row, []byte("c")); got != want {
			t.Errorf("%s: got %t", value, got)
		}
	}
}

func FuzzEvent(f *testing.F) {
	f.Add([]byte(`{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"a","type":"array","items":{"type":"bytes"}}]}]},` +
		`"payload":{"op":"u","before":{"d":{"scale":1,"value":"AQ=="}},"after":{"a":["AQ=="]},"source":{"lsn":1}}}`))
	envelope, _ := NewEnvelope("debezium", "", []string{"ms"})
	columns, _ := schema.Parse("d decimal(5,1), t timestamp")
	f.Fuzz(func(t *testing.T, text []byte) {
		value, _ := new(Schemas).Unwrap(text)
		event, err := ParseEvent(value)
		if err != nil {
			return
		}
		event.Mark()
		rows, err := envelope.Rows(event, envelope.Assume(columns))
		if err == nil && rows.After != nil && stdjson.Valid(text) && !stdjson.Valid(rows.After) {
			t.Errorf("%s became %s", text, rows.After)
		}
	})
}
