package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

func TestWhatIsTooDeepToReadIsNotWritten(t *testing.T) {
	nested := func(name string, lists int) string {
		return fmt.Sprintf(`{%q:%s1%s}`, name, strings.Repeat("[", lists), strings.Repeat("]", lists))
	}
	lake.Each(t, func(l *lake.Lake) {
		_, err := l.TryLoad(lakeweir.WriteOptions{}, l.File("jsonl", nested("a", 50)))
		l.WantError(err, `column "a" is nested 51 deep, and the limit is 32`)

		_, err = l.TryLoad(lakeweir.WriteOptions{}, l.File("jsonl", nested("a", 31)))
		l.Check(err)
		deeper := l.File("jsonl", `{"a":null,`+nested("b", 32)[1:])
		_, err = l.TryLoad(lakeweir.WriteOptions{Evolve: true}, deeper)
		l.WantError(err, "the limit is 32; store it as JSON in a string")

		asText := lakeweir.InputOptions{ColumnTypes: []string{"b string"}}
		_, err = l.Open().Load(t.Context(), []string{deeper}, lakeweir.LoadOptions{WriteOptions: lakeweir.WriteOptions{Evolve: true}, Input: asText})
		l.Check(err)
		if rows := l.Rows(""); len(rows) != 2 {
			l.Errorf("got %q", rows)
		}
	})
}

func TestARowTooLargeToReadIsNotWritten(t *testing.T) {
	// The buffer is never touched, and so takes no memory.
	const size = 257 << 20
	offsets := memory.NewBufferBytes(arrow.Int32Traits.CastToBytes([]int32{0, 1, size, size}))
	blobs := array.MakeFromData(array.NewData(arrow.BinaryTypes.Binary, 3, []*memory.Buffer{nil, offsets, memory.NewBufferBytes(make([]byte, size))}, nil, 0, 0))
	rows := array.NewRecordBatch(arrow.NewSchema([]arrow.Field{{Name: "blob", Type: blobs.DataType(), Nullable: true}}, nil), []arrow.Array{blobs}, 3)
	lake.Each(t, func(l *lake.Lake) {
		l.Create("blob binary", lakeweir.Definition{})
		_, err := l.TryWrite(lakeweir.WriteOptions{}, rows)
		l.WantError(err, `row 2, column "blob"`, "the limit of 256 MiB")
		l.Want()
	})
}

func TestDeltaPartitionsKeepToTheYearsThatOthersRead(t *testing.T) {
	const day = 24 * 60 * 60 * 1_000_000
	for _, c := range []struct {
		column          string
		arrow           arrow.DataType
		edges           string
		before, further string
	}{
		{"p date", arrow.FixedWidthTypes.Date32, "[-719162, 2932896]", "[-719163]", "[2932897]"},
		{
			"p timestamptz", arrow.FixedWidthTypes.Timestamp_us, `["0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"]`,
			fmt.Sprintf("[%d]", -719162*day-1), fmt.Sprintf("[%d]", 2932897*day),
		},
	} {
		t.Run(c.column, func(t *testing.T) {
			lake.Each(t, func(l *lake.Lake) {
				l.Create(c.column+", n int", lakeweir.Definition{PartitionBy: "p"})
				l.Write(lakeweir.WriteOptions{}, columnOf(l, "p", c.arrow, c.edges))
				for _, outside := range []string{c.before, c.further} {
					_, err := l.TryWrite(lakeweir.WriteOptions{}, columnOf(l, "p", c.arrow, outside))
					if l.Kind.Format == lakeweir.Delta {
						l.WantError(err, `column "p"`, "only the years 1 to 9999")
					} else {
						l.Check(err)
					}
				}
			})
		})
	}
}
