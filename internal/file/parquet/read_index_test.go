package parquet_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"pgregory.net/rapid"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/file/parquet/encode"
	"github.com/lakeweir/lakeweir/internal/testkit/corpus"
	"github.com/lakeweir/lakeweir/internal/testkit/gen"
	"github.com/lakeweir/lakeweir/internal/testkit/property"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func writtenWithKeys(s schema.Schema, batches ...arrow.RecordBatch) []byte {
	var out bytes.Buffer
	w := got(parquet.NewWriter(&out, s, parquet.WriterOptions{Keys: lists.Positions(len(s))}))
	for _, rows := range batches {
		if err := w.Write(rows); err != nil {
			panic(err)
		}
	}
	got(w.Close())
	return out.Bytes()
}

// checkIndexes fails at the first value that a file's filters or page indexes deny.
func checkIndexes(t interface{ Fatalf(string, ...any) }, name string, f *parquet.File) {
	for group := range f.RowGroups() {
		for column, field := range f.Arrow().Fields() {
			if _, nested := field.Type.(arrow.NestedType); nested {
				continue
			}
			pages, position := got(f.Pages(group, column)), 0
			_ = f.Read(context.Background(), group, parquet.ReadOptions{Columns: []int{column}}, func(rows arrow.RecordBatch) error {
				for row := range int(rows.NumRows()) {
					v := schema.ValueAt(rows.Column(0), row)
					if !v.IsNull() && !got(f.MayHold(group, column, []schema.Value{v})) {
						t.Fatalf("%s: the filter of %s lacks row %d", name, field, position)
					}
					if i := slices.IndexFunc(pages, func(p parquet.Page) bool { return p.End > position }); i >= 0 && !allows(pages[i].Stats, v) {
						t.Fatalf("%s: page %d of %s lacks row %d", name, i, field, position)
					}
					position++
				}
				return nil
			})
		}
	}
}

func allows(s schema.Stats, v schema.Value) bool {
	switch {
	case v.IsNull():
		return s.Nulls != 0
	case v.IsNaN():
		return s.NaNs != 0
	default:
		return s.Nulls != s.Values && s.Min.Compare(v) <= 0 && (s.Max.IsNull() || v.Compare(s.Max) <= 0)
	}
}

func TestIndexesHoldEveryValue(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		g := gen.New(rapid.Uint64().Draw(t, "seed"))
		s := g.SchemaWithKeys(2, 3)
		sizes := rapid.SliceOfN(rapid.SampledFrom([]int{1, 50, 700}), 1, 3).Draw(t, "batches")
		content := writtenWithKeys(s, lists.Map(sizes, func(rows int) arrow.RecordBatch { return g.Batch(s, rows) })...)
		checkIndexes(t, s.String(), got(openBytes(content)))
	})
}

func TestOtherWritersIndexesHoldEveryValue(t *testing.T) {
	folder := filepath.Join(corpus.Dir(t), "parquet")
	for _, name := range got(filepath.Glob(filepath.Join(folder, "*.parquet"))) {
		if f, err := openBytes(got(os.ReadFile(name))); err == nil && f.Rows() < 10_000 {
			checkIndexes(t, name, f)
		}
	}
	for _, name := range []string{"data_index_bloom_encoding_stats.parquet", "data_index_bloom_encoding_with_length.parquet"} {
		f := got(openBytes(got(os.ReadFile(filepath.Join(folder, name)))))
		if got(f.MayHold(0, 0, []schema.Value{schema.BytesValue("absent")})) {
			t.Errorf("%s: the filter is not used", name)
		}
	}
}

func TestAFilterTurnsOtherValuesAway(t *testing.T) {
	// The first values repeat, so that the chunk has a dictionary and then plain pages.
	values := make([]string, 120_000)
	for i := range values {
		values[i] = "a key that is long enough to fill a dictionary " + strconv.Itoa(2*max(i, i%10+20_000))
	}
	s, rows := stringRows(values)
	content := writtenWithKeys(s, rows)
	for _, name := range []string{"test.parquet", "s3://bucket/test.parquet"} {
		file := &countedFile{Reader: bytes.NewReader(content)}
		f, passed := got(parquet.Open(file, name)), 0
		for i := 20_000; i < len(values); i += 100 {
			if !got(f.MayHold(0, 0, []schema.Value{schema.BytesValue(values[i])})) {
				t.Fatalf("the filter lacks %q", values[i])
			}
			if got(f.MayHold(0, 0, []schema.Value{schema.BytesValue(values[i] + "!")})) {
				passed++
			}
		}
		if passed > 10 {
			t.Errorf("%s: %d of 1,000 other values pass the filter", name, passed)
		}
	}
}

func TestADamagedFilterHidesNoValueAndIsReported(t *testing.T) {
	// What follows the filter's header is a stored format: its bits, our mark and their checksum.
	const stored = "00800400000002080300000000100001000002204000000100008008002000804c5746319994f902"
	s, rows := stringRows([]string{"a", "b"})
	content := writtenWithKeys(s, rows)
	end := bytes.Index(content, []byte("LWF1")) + 8
	start := end - len(stored)/2
	if got := hex.EncodeToString(content[start:end]); got != stored {
		t.Fatalf("the filter is stored as %s", got)
	}
	f := got(openBytes(content))
	if got(f.MayHold(0, 0, []schema.Value{schema.BytesValue("ab")})) || f.CheckIndexes() != nil {
		t.Error("the sound filter is not used")
	}
	clear(content[start : start+32])
	f = got(openBytes(content))
	checkIndexes(t, "damaged", f)
	if err := f.CheckIndexes(); err == nil || !strings.Contains(err.Error(), `column "s": the file is damaged`) {
		t.Errorf("got %v", err)
	}
}

// severalPages returns a file whose column has the numbers below so many, as text that sorts as they do.
func severalPages(count int) []byte {
	return writtenWithKeys(stringRows(lists.Map(lists.Positions(count), func(i int) string { return strconv.Itoa(1_000_000 + i) })))
}

func TestADamagedPageIndexHidesNoValueAndIsReported(t *testing.T) {
	content := severalPages(150_000)
	f := got(openBytes(content))
	pages := got(f.Pages(0, 0))
	if len(pages) < 2 || f.CheckIndexes() != nil {
		t.Fatal("the sound index is not used")
	}
	content[bytes.LastIndex(content, []byte(pages[1].Stats.Min.Bytes()))+6]++
	f = got(openBytes(content))
	if got(f.Pages(0, 0)) != nil {
		t.Error("the damaged index is used")
	}
	if err := f.CheckIndexes(); err == nil || !strings.Contains(err.Error(), "a page index does not match") {
		t.Errorf("got %v", err)
	}
}

func TestStoredSumsOfPageIndexesAreRead(t *testing.T) {
	sums := encode.ParseSums("1:2639f4cb")
	if encode.IndexSumsKey != "lakeweir.index-sums" || !slices.Equal(sums, []uint32{encode.IndexSum([]byte("1234"), []byte("56789"))}) {
		t.Errorf("got %x", sums)
	}
}

func TestAWrongCountInASkippedPageIsAnError(t *testing.T) {
	const rows = 150_000
	content := severalPages(rows)
	pages := got(got(openBytes(content)).Pages(0, 0))
	// A data page's own header starts with the count, as a Thrift i32.
	header := func(count int) []byte { return binary.AppendVarint([]byte{0x1C, 0x15}, int64(count)) }
	chosen := parquet.NewRowSet(rows)
	chosen.Add(pages[0].End + 5)
	f := got(openBytes(bytes.Replace(content, header(pages[0].End), header(pages[0].End+1), 1)))
	if _, err := readBatches(f, parquet.ReadOptions{Rows: chosen}); err == nil || !strings.Contains(err.Error(), "as many values") {
		t.Errorf("got %v", err)
	}
}
