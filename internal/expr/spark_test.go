package expr_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir/internal/expr"
	"github.com/lakeweir/lakeweir/internal/schema"
	"github.com/lakeweir/lakeweir/internal/testkit/gen"
)

// sparkResults returns expressions with their values as text. The interop suite
// checks the same file against Spark.
func sparkResults(t testing.TB) map[string]string {
	t.Helper()
	content, err := os.ReadFile("testdata/spark.txt")
	if err != nil {
		t.Fatal(err)
	}
	results := map[string]string{}
	for line := range strings.Lines(string(content)) {
		text, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		results[text] = want
	}
	return results
}

func TestResultsAreSparks(t *testing.T) {
	s, rows := sample(t)
	text := schema.Of(schema.String)
	for sql, want := range sparkResults(t) {
		e, err := expr.ParseSpark(sql, s, text)
		if err != nil {
			t.Error(err)
			continue
		}
		values, faults, err := e.Eval(rows, s)
		if err != nil {
			t.Fatal(err)
		}
		got := text.Format(schema.ValueAt(values, 0))
		if len(faults) > 0 {
			got = "error"
		}
		if got != want {
			t.Errorf("%s is %s, want %s", sql, got, want)
		}
	}
}

func TestWhatWeCannotComputeIsRefusedByName(t *testing.T) {
	s, _ := sample(t)
	for sql, want := range map[string]string{
		"sha2(s, 256) = 'a'":              "sha2",
		"s RLIKE 'a+'":                    "rlike",
		"date_format(at, 'yyyy-ww') = s":  `"ww"`,
		"to_date(s, 'dd/MM/yyyy') = date": "to_date with 2 arguments",
		"at > now() - INTERVAL 1 DAY":     "character 23",
		"CAST(s AS interval) IS NULL":     "interval",
		"i + 1":                           "expected a condition",
	} {
		_, err := expr.ParseSpark(sql, s, schema.Of(schema.Boolean))
		if !errors.Is(err, expr.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v; want %s", sql, err, want)
		}
	}
}

func benchmark(b *testing.B, columns, sql string, result schema.Kind) {
	const rows = 1 << 16
	s, _ := schema.Parse(columns)
	s, _ = s.Numbered(0)
	g := gen.New(1)
	g.Dictionaries = false
	input := g.Batch(s, rows)
	e, err := expr.ParseSpark(sql, s, schema.Of(result))
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if result == schema.Boolean {
			_, _, err = e.Holds(input, s)
		} else {
			_, _, err = e.Eval(input, s)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
}

func BenchmarkComparison(b *testing.B) { benchmark(b, "n long not null", "n > 5", schema.Boolean) }

func BenchmarkGeneratedMonth(b *testing.B) {
	benchmark(b, "at timestamptz not null",
		"TRUNC(DATE_ADD(DATE '1970-01-01', CAST(FLOOR(CAST(at AS BIGINT) / 86400) AS INT)), 'MM')", schema.Date)
}
