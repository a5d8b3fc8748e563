package variant

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	encoding "github.com/apache/arrow-go/v18/parquet/variant"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func spelled(cell []byte) string { return string(Open(cell).AppendJSON(nil, Quote)) }

func parsed(t testing.TB, text string) []byte {
	t.Helper()
	cell, err := new(Builder).AppendParsed(nil, []byte(text))
	if err != nil {
		t.Fatalf("%.80s: %v", text, err)
	}
	return cell
}

func TestJSONKeepsItsValue(t *testing.T) {
	var members []string
	for i := range 300 {
		members = append(members, fmt.Sprintf(`"name %03d":%d`, i, i))
	}
	same := []string{
		`null`, `true`, `""`, `{}`, `[]`, `{"":null,"A":1,"a":[{"a":2}]}`, `-128`, `9223372036854775807`, `9223372036854775808`,
		`1.50`, `0.0`, `-0.0`, `-0.000000001`, `99999999999999999999999999999999999999`, `0.12345678901234567890123456789012345678`,
		`1e+300`, `5e-324`, `"a\"\\\n\u0000é😀"`, `"` + strings.Repeat("x", 70_000) + `"`, "{" + strings.Join(members, ",") + "}",
		strings.Repeat("[", 1000) + strings.Repeat("]", 1000),
	}
	cases := map[string]string{
		` { "b" : 1 , "a" : [ 2 , 3 ] } `: `{"a":[2,3],"b":1}`, `"\ud83d\ude00\\ud83d"`: `"😀\\ud83d"`, `1E2`: `100.0`, `-0`: `-0.0`,
		`1.2345678901234567890123e5`: `123456.78901234567890123`, "1" + strings.Repeat("0", 50): `1e+50`, `0e999999999999`: `0.0`,
	}
	for _, text := range same {
		cases[text] = text
	}
	var reused Builder
	for text, want := range cases {
		cell, _ := reused.AppendParsed(nil, []byte(text))
		if !bytes.Equal(cell, parsed(t, text)) {
			t.Errorf("%.80s: the cell depends on earlier ones", text)
		}
		if _, err := encoding.New(Parts(cell)); err != nil || Check(cell) != nil {
			t.Errorf("%.80s: the cell is not sound: %v", text, err)
		}
		if got := spelled(cell); got != want {
			t.Errorf("got %.80s, want %.80s", got, want)
		}
	}
}

func TestJSONThatWouldChangeIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"a":1,"b":{"c":1,"\u0063":2}}`:          `name "c" twice`,
		`123456789012345678901234567890123456789`: "lose digits",
		`1e400`:          "lose digits",
		`1e-400`:         "lose digits",
		`"\ud83d"`:       "surrogate",
		`"\ude00\ud83d"`: "surrogate",
		`1 2`:            "not JSON",
		`text`:           "not JSON",
		``:               "not JSON",
		"\"\xff\"":       "not JSON",
		strings.Repeat("[", 1002) + strings.Repeat("]", 1002): "deep",
	} {
		if _, err := new(Builder).AppendParsed(nil, []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want an error with %q", text, err, want)
		}
	}
}

func TestPartsThatOverlapAreRefused(t *testing.T) {
	value := []byte{0}
	for range 40 { // Each array has the one before as both of its elements.
		value = append([]byte{3, 2, 0, 0, byte(len(value))}, value...)
	}
	if Check(append([]byte{1, 0, 0}, value...)) == nil {
		t.Error("a cell of a million million values passed")
	}
}

func TestShreddedValuesAreAssembled(t *testing.T) {
	stored, err := schema.ParseType(`struct<value binary, metadata binary, typed_value struct<
		n struct<value binary, typed_value decimal(9,2)>,
		tags struct<typed_value list<struct<value binary, typed_value date>>>>>`)
	if err != nil {
		t.Fatal(err)
	}
	type object = map[string]any
	names, others := Parts(parsed(t, `{"z":[1]}`))
	_, text := Parts(parsed(t, `"x"`))
	null := []byte{0}
	for want, row := range map[string]object{
		`{"n":1.50,"z":[1]}`:               {"value": others, "typed_value": object{"n": object{"typed_value": "1.50"}}},
		`{"n":null}`:                       {"typed_value": object{"n": object{"value": null}, "tags": object{}}},
		`{}`:                               {"typed_value": object{"n": object{}}},
		`{"tags":["2026-01-02","x",null]}`: {"typed_value": object{"tags": object{"typed_value": []object{{"typed_value": "2026-01-02"}, {"value": text}, {}}}}},
		`"x"`:                              {"value": text},
		`null`:                             {},
		errTwoValues.Error():               {"value": text, "typed_value": object{}},
		errDamaged.Error():                 {"value": others[:3]},
	} {
		row["metadata"] = names
		rows, _ := json.Marshal([]object{row})
		column, _, err := array.FromJSON(memory.DefaultAllocator, stored.Arrow(), bytes.NewReader(rows))
		if err != nil {
			t.Fatal(err)
		}
		assembler, err := NewAssembler(stored, column.(*array.Struct))
		if err != nil {
			t.Fatal(err)
		}
		cell, err := assembler.Append(nil, 0)
		got := fmt.Sprint(err)
		if err == nil {
			got = spelled(cell)
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"a":[1,2.50,-1e9,"\u00e9",null,true],"b":{}}`)
	f.Fuzz(func(t *testing.T, text string) {
		cell, err := new(Builder).AppendParsed(nil, []byte(text))
		if err != nil {
			return
		}
		if err := Check(cell); err != nil {
			t.Fatal(err)
		}
		if first := spelled(cell); spelled(parsed(t, first)) != first {
			t.Errorf("%s changes when it is read again", first)
		}
	})
}

func FuzzCheck(f *testing.F) {
	f.Add(parsed(f, `{"a":[1,2.50,-1e9,"\u00e9",null,true],"b":{}}`))
	f.Fuzz(func(t *testing.T, cell []byte) {
		if Check(cell) == nil && !json.Valid([]byte(spelled(cell))) {
			t.Errorf("%q is not JSON", spelled(cell))
		}
	})
}
