package encode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeweir/lakeweir/internal/testkit/gen"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func fromJSON(t *testing.T, s schema.Schema, rows string) arrow.RecordBatch {
	t.Helper()
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, s.Arrow(), strings.NewReader(rows))
	check(t, err)
	return batch
}

func requireError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func TestArrowReadsBackTypesNamesAndIDs(t *testing.T) {
	for seed := range uint64(20) {
		g := gen.New(seed)
		want := g.Schema(20)
		renamed := want.Rewrite(func(f *schema.Field) { f.Stored, f.Name = f.Name, "shown" })
		content, _ := writeFile(t, renamed, Options{FieldIDs: true})
		converted, err := pqarrow.FromParquet(openFile(t, content).MetaData().Schema, nil, nil)
		check(t, err)
		got, err := schema.FromArrow(converted)
		check(t, err)
		if !got.Equal(want) {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
		var ids, wantIDs []int
		for _, element := range footerOf(t, content).Schema[1:] {
			if element.RepetitionType.V != format.Repeated {
				ids = append(ids, int(element.FieldID))
			}
		}
		for _, f := range want.All() {
			wantIDs = append(wantIDs, f.ID)
		}
		if !slices.Equal(ids, wantIDs) {
			t.Fatalf("got ids %v, want %v", ids, wantIDs)
		}
	}
}

func TestDecimalsTakeTheShortestForm(t *testing.T) {
	content, _ := writeFile(t, parseSchema(t, "a decimal(9,2), b decimal(10,0), c decimal(18,0), d decimal(19,0), e decimal(22,0), f decimal(38,0)"), Options{})
	var got []string
	for _, element := range footerOf(t, content).Schema[1:] {
		got = append(got, fmt.Sprint(element.Type.V, " ", element.TypeLength.V, " ", element.FieldID))
	}
	const fixed = "FIXED_LEN_BYTE_ARRAY "
	if want := []string{"INT32 0 0", "INT64 0 0", "INT64 0 0", fixed + "9 0", fixed + "10 0", fixed + "16 0"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestVoidIsStoredOnlyToKeepItsParent(t *testing.T) {
	s := parseSchema(t, "a void, b struct<c void, d int>, e list<void>, f struct<g void>")
	content, summary := writeFile(t, s, Options{}, fromJSON(t, s, `[{"b": {"d": 1}, "e": [null, null], "f": {}}, {}]`))
	stored := parseSchema(t, "b struct<d int>, e list<void>, f struct<g void>")
	requireRows(t, t, content, fromJSON(t, stored, `[{"b": {"d": 1}, "e": [null, null], "f": {}}, {}]`))
	if summary.Rows != 2 {
		t.Errorf("got %d rows, want 2", summary.Rows)
	}
}

func TestSortingAndMetadataReachTheFooter(t *testing.T) {
	s := parseSchema(t, "skipped void, m map<string, int>, p struct<x int, y int>")
	o := Options{Sorting: []SortColumn{{Path: schema.Path{2, 1}, Descending: true}}, Metadata: map[string]string{"k": "v"}}
	content, _ := writeFile(t, s, o, fromJSON(t, s, `[{}]`))
	footer := footerOf(t, content)
	if got := footer.RowGroups[0].SortingColumns; !slices.Equal(got, []format.SortingColumn{{ColumnIdx: 3, Descending: true}}) {
		t.Errorf("got sorting %v", got)
	}
	if got := footer.KeyValueMetadata; !slices.Equal(got, []format.KeyValue{{Key: "k", Value: "v"}}) {
		t.Errorf("got metadata %v", got)
	}
}

func TestWhatCannotBeWrittenIsRefusedAtOnce(t *testing.T) {
	plain := parseSchema(t, "a list<int>")
	for want, c := range map[string]struct {
		s schema.Schema
		o Options
	}{
		"at least one column":     {},
		"a struct without fields": {s: schema.Schema{{Name: "a", Type: schema.StructOf()}}},
		`compression "lzo"`:       {plain, Options{Compression: "lzo"}},
		"no level 12":             {plain, Options{Compression: "gzip", Level: 12}},
		"one primitive value":     {plain, Options{Sorting: []SortColumn{{Path: schema.Path{0, 0}}}}},
		"not stored":              {plain, Options{Sorting: []SortColumn{{Path: schema.Path{1}}}}},
	} {
		_, err := NewWriter(io.Discard, c.s, c.o)
		requireError(t, err, want)
	}
}

func TestBadRowsFailTheFile(t *testing.T) {
	for _, c := range []struct{ file, batch, rows, want string }{
		{"a int not null", "a int", `[{"a": 1}, {}]`, `row 2 of the data file: column "a" is required`},
		{"a struct<b int not null>", "a struct<b int>", `[{}, {"a": {"b": 1}}, {"a": {}}]`, `row 3 of the data file: column "a.b"`},
		{"a list<int not null>", "a list<int>", `[{"a": [1, 2]}, {"a": []}, {"a": [3, null]}]`, `row 3 of the data file: column "a.element"`},
		{"a int", "a long", `[]`, `column "a" is int, but a batch holds int64`},
		{"a list<decimal(9,2)>", "a list<decimal(9,3)>", `[]`, `column "a" is list<decimal(9,2)>`},
		{"a int", "a int, b int", `[]`, "a batch has 2 columns"},
	} {
		var content bytes.Buffer
		w, err := NewWriter(&content, parseSchema(t, c.file), Options{})
		check(t, err)
		requireError(t, w.Write(fromJSON(t, parseSchema(t, c.batch), c.rows)), c.want)
		_, err = w.Close()
		if requireError(t, err, c.want); content.Len() > 0 {
			t.Errorf("%s: a failed writer wrote %d bytes", c.file, content.Len())
		}
	}
}

func TestDecimalsAreNeverWrappedAround(t *testing.T) {
	for precision, n := range map[int]decimal128.Num{9: decimal128.FromI64(1 << 31), 18: decimal128.FromU64(1 << 63), 19: decimal128.New(128, 0)} {
		s := schema.Schema{{Name: "d", Type: schema.DecimalOf(precision, 0)}}
		w, err := NewWriter(io.Discard, s, Options{})
		check(t, err)
		requireError(t, w.Write(batchOf(s, 1, func(_, _ int) schema.Value { return schema.DecimalValue(n) })), "more digits")
	}
}

func TestAPageOfTwoGiBIsRefused(t *testing.T) {
	c := newColumn(nil, physical{}, codec{})
	if _, err := c.pack(new(scratch), pageHeader{values: largestPage + 1}, nil); !errors.Is(err, errPageTooLarge) {
		t.Errorf("got %v", err)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestAFailedWriteIsReportedForEver(t *testing.T) {
	s, rows := orders(t, 10)
	w, err := NewWriter(fullDisk{}, s, Options{})
	check(t, err)
	check(t, w.Write(rows))
	flushErr := w.FlushRowGroup()
	_, closeErr := w.Close()
	if !errors.Is(flushErr, io.ErrShortWrite) || !errors.Is(closeErr, io.ErrShortWrite) {
		t.Errorf("got %v, then %v", flushErr, closeErr)
	}
}

// pageEncodings spells, for each chunk of a column, whether it has dictionary
// pages and plain ones.
func pageEncodings(t *testing.T, content []byte, column int) (chunks []string) {
	t.Helper()
	for _, group := range footerOf(t, content).RowGroups {
		var kinds []string
		for _, count := range group.Columns[column].MetaData.EncodingStats {
			if count.PageType == format.DataPage {
				kinds = append(kinds, count.Encoding.String())
			}
		}
		chunks = append(chunks, strings.Join(kinds, "+"))
	}
	return chunks
}

func TestDictionariesAreKeptOnlyWhileTheyPay(t *testing.T) {
	const rows = 80_000
	s := parseSchema(t, "few long, unique long, late string, spreading long, sparse double")
	batch := batchOf(s, rows, func(row, column int) schema.Value {
		late := row % 3
		if row > rows/2 {
			late = row
		}
		var sparse schema.Value
		if row%100 == 0 {
			sparse = schema.FloatValue(float64(row))
		}
		return []schema.Value{
			schema.IntValue(int64(row%7) << 40), schema.IntValue(int64(row) * 7919),
			schema.BytesValue(fmt.Sprintf("%050d", late)), schema.IntValue(int64(row%5) << (row / 2000)), sparse,
		}[column]
	})
	batches := []arrow.RecordBatch{batch, nil, batch.NewSlice(0, 5000)}
	content, _ := writeFile(t, s, Options{}, batches...)
	requireRows(t, t, content, batches...)
	const indexed = "RLE_DICTIONARY"
	for column, want := range [][]string{{indexed, indexed}, {"PLAIN", "PLAIN"}, {indexed + "+PLAIN", "PLAIN"}, {indexed, indexed}, {"PLAIN", "PLAIN"}} {
		if got := pageEncodings(t, content, column); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", s[column].Name, got, want)
		}
	}
}

func TestANullAmongDictionaryEntriesIsRefused(t *testing.T) {
	s := parseSchema(t, "a int")
	encoded := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.PrimitiveTypes.Int32}
	column := array.NewDictionaryArray(encoded, fromJSON(t, s, `[{"a": 0}]`).Column(0), fromJSON(t, s, `[{}]`).Column(0))
	w, err := NewWriter(io.Discard, s, Options{})
	check(t, err)
	rows := array.NewRecordBatch(arrow.NewSchema([]arrow.Field{{Name: "a", Type: encoded}}, nil), []arrow.Array{column}, 1)
	requireError(t, w.Write(rows), "holds a null")
}

func TestSourceDictionariesAreReleased(t *testing.T) {
	allocator := memory.NewCheckedAllocator(memory.DefaultAllocator)
	defer allocator.AssertSize(t, 0)
	w, err := NewWriter(io.Discard, parseSchema(t, "a string"), Options{})
	check(t, err)
	defer w.Abort()
	encoded := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	for i := range 2 * len(remaps{}) {
		text := strings.NewReader(fmt.Sprintf(`[{"a": "%d"}]`, i))
		rows, _, err := array.RecordFromJSON(allocator, arrow.NewSchema([]arrow.Field{{Name: "a", Type: encoded}}, nil), text)
		check(t, err)
		check(t, w.Write(rows))
		rows.Release()
	}
}

func TestSizeLetsAFileRollNearItsTarget(t *testing.T) {
	dense, denseRows := orders(t, 100_000)
	wide, wideRows := sparse(20_000)
	for _, compression := range []string{"none", "snappy", "zstd"} {
		for _, target := range []int64{40 << 10, 150 << 10, 400 << 10} {
			for i, rows := range []arrow.RecordBatch{denseRows, wideRows} {
				w, err := NewWriter(io.Discard, []schema.Schema{dense, wide}[i], Options{Compression: compression, TargetSize: target})
				check(t, err)
				for w.Size() < target {
					check(t, w.Write(rows.NewSlice(w.Rows(), w.Rows()+20)))
				}
				summary, err := w.Close()
				check(t, err)
				if share := float64(summary.Size) / float64(target); share < 0.92 || share > 1.08 {
					t.Errorf("%s, table %d: got %d bytes for a target of %d", compression, i, summary.Size, target)
				}
			}
		}
	}
}

func TestFlushingARowGroupFreesItsMemory(t *testing.T) {
	s, rows := orders(t, 50_000)
	var content bytes.Buffer
	w, err := NewWriter(&content, s, Options{})
	check(t, err)
	check(t, w.Write(rows))
	pending, held := w.PendingRows(), w.Buffered()
	check(t, w.FlushRowGroup())
	if pending != rows.NumRows() || held < int64(content.Len()) {
		t.Errorf("%d rows held %d bytes, and came to %d", pending, held, content.Len())
	}
	if w.PendingRows() != 0 || w.Buffered() > held/100 {
		t.Errorf("%d rows and %d of %d bytes remain", w.PendingRows(), w.Buffered(), held)
	}
}

// BenchmarkOpenWriters shows what an open writer holds, and what it owns up to.
func BenchmarkOpenWriters(b *testing.B) {
	s, rows := orders(b, 300)
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for b.Loop() {
		writers, before := make([]*Writer, 1000), heap()
		for i := range writers {
			writers[i], _ = NewWriter(io.Discard, s, Options{})
			check(b, writers[i].Write(rows))
		}
		b.ReportMetric((heap()-before)/float64(len(writers)), "held/writer")
		b.ReportMetric(float64(writers[0].Buffered()), "buffered/writer")
	}
}
