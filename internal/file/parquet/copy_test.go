package parquet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	reference "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"pgregory.net/rapid"

	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/testkit/corpus"
	"github.com/lakeweir/lakeweir/internal/testkit/gen"
	"github.com/lakeweir/lakeweir/internal/testkit/property"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/cast"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// copier rewrites files, and copies what it can whatever their size.
type copier struct {
	compression string
	trusts      bool
	keyed       bool // by the first column
	// deferred counts the chunks that were left undecoded.
	deferred int
}

func (c *copier) rewrite(content []byte, s schema.Schema) ([]byte, parquet.Summary, error) {
	f, err := openBytes(content)
	if err != nil {
		return nil, parquet.Summary{}, err
	}
	if f.Arrow().NumFields() != len(s) || f.Rows() > 1<<20 {
		return nil, parquet.Summary{}, errors.New("it is another file")
	}
	writing := parquet.WriterOptions{Compression: c.compression, FieldIDs: true, Sealed: true}
	o := parquet.ReadOptions{Copy: &parquet.Copying{Compression: c.compression, MostBytes: 1 << 28, MostDecoded: 1 << 28, Trusts: c.trusts}}
	if c.keyed {
		writing.Keys, o.Copy.Keys = []int{0}, []int{s[0].ID}
	}
	for i := range s {
		o.Targets = append(o.Targets, &s[i])
	}
	var out bytes.Buffer
	w := got(parquet.NewWriter(&out, s, writing))
	defer w.Abort()
	for group := range f.RowGroups() {
		if err := f.Read(context.Background(), group, o, func(rows arrow.RecordBatch) error { return c.write(w, s, rows) }); err != nil {
			return nil, parquet.Summary{}, err
		}
	}
	summary, err := w.Close()
	return out.Bytes(), summary, err
}

func (c *copier) write(w *parquet.Writer, s schema.Schema, rows arrow.RecordBatch) (err error) {
	columns := slices.Clone(rows.Columns())
	for i, column := range columns {
		if batch.DeferredFor(s[i], column) == nil {
			if columns[i], err = cast.Array(column, s[i], cast.Options{Metadata: rows.Schema().Field(i).Metadata}); err != nil {
				return err
			}
			continue
		}
		c.deferred++
		column.Retain()
		if values := batch.Decoded(column); array.ValidateFull(values) != nil || values.NullN() != column.NullN() || values.Len() != column.Len() {
			panic(fmt.Sprintf("a deferred column of %d rows and %d nulls decodes to %v", column.Len(), column.NullN(), values))
		}
	}
	rows = batch.New(s.Arrow(), columns, int(rows.NumRows()))
	defer rows.Release()
	return w.Write(rows)
}

// requireTrue checks the summary, the footer and the page index against a file's own values, which it returns.
func requireTrue(t rapid.TB, content []byte, s schema.Schema, summary parquet.Summary) []string {
	f := got(openBytes(content))
	if f.Rows() == 0 {
		return nil
	}
	rows := batch.Concat(got(readBatches(f, parquet.ReadOptions{})))
	for i, field := range s {
		if nulls := summary.Stats[field.ID].Nulls; nulls != int64(rows.Column(i).NullN()) {
			t.Fatalf("column %q has %d nulls, not %d", field.Name, rows.Column(i).NullN(), nulls)
		}
		if field.Type.Nested() {
			continue
		}
		checkStats(t, summary.Stats[field.ID], rows.Column(i))
		for g, group := range f.RowGroups() {
			values := array.NewSlice(rows.Column(i), group.FirstRow, group.FirstRow+group.Rows)
			checkStats(t, f.Stats(g, schema.Path{i}), values)
			start := 0
			for _, page := range got(f.Pages(g, i)) {
				checkStats(t, page.Stats, array.NewSlice(values, int64(start), int64(page.End)))
				start = page.End
			}
		}
	}
	return gen.Rows(rows)
}

func rowsOf(content []byte) []string {
	return gen.Rows(got(readBatches(got(openBytes(content)), parquet.ReadOptions{}))...)
}

func TestCopiedPagesKeepTheirRowsAndGetExactStatistics(t *testing.T) {
	deferred := 0
	property.Check(t, func(t *rapid.T) {
		g := gen.New(rapid.Uint64().Draw(t, "seed"))
		s := g.Schema(4)
		codec := rapid.SampledFrom([]compress.Compression{compress.Codecs.Snappy, compress.Codecs.Zstd}).Draw(t, "codec")
		content := writtenByArrow(plainRows(s, g.Batch(s, rapid.IntRange(1, 400).Draw(t, "rows"))),
			reference.WithCompression(codec), reference.WithStoreDecimalAsInteger(true),
			reference.WithDictionaryDefault(rapid.Bool().Draw(t, "dictionary")),
			reference.WithDictionaryPageSizeLimit(rapid.SampledFrom([]int64{100, 1 << 20}).Draw(t, "dictionary limit")),
			reference.WithDataPageSize(rapid.SampledFrom([]int64{64, 4096}).Draw(t, "page size")),
			reference.WithBatchSize(rapid.Int64Range(5, 200).Draw(t, "values a step")),
			reference.WithMaxRowGroupLength(rapid.SampledFrom([]int64{150, 1000}).Draw(t, "row group")))
		want := rowsOf(content)
		for i := range s {
			s[i].Required = s[i].Required && rapid.Bool().Draw(t, "stays required")
		}
		_, encoded, err := (&copier{compression: "none"}).rewrite(content, s)
		if err != nil {
			t.Fatal(err)
		}
		for _, trusts := range []bool{false, true} {
			c := copier{compression: got(openBytes(content)).Compression(), trusts: trusts, keyed: true}
			var summary parquet.Summary
			if content, summary, err = c.rewrite(content, s); err != nil {
				t.Fatal(err)
			}
			if diff := gen.Diff(want, requireTrue(t, content, s, summary)) + gen.Diff(want, gen.Rows(readByArrow(content)...)); diff != "" {
				t.Fatalf("%s: %s", s, diff)
			}
			for id, stats := range summary.Stats {
				exact := encoded.Stats[id]
				stats.Bytes = exact.Bytes
				if stats != exact && (!trusts || len(exact.Min.Bytes())+len(exact.Max.Bytes()) < 64) {
					t.Fatalf("%s: field %d has %+v, not %+v", s, id, stats, exact)
				}
			}
			deferred += c.deferred
		}
	})
	if deferred < 100 {
		t.Errorf("only %d chunks were copied", deferred)
	}
}

func sealedColumns() schema.Schema {
	s, _ := got(schema.Parse("k string, n long, d decimal(5,1), x double, b boolean, l list<short>")).Numbered(0)
	return s
}

func sealedFile() []byte {
	s := sealedColumns()
	rows := jsonRows(s.Arrow(), `[{"k": "é", "n": 7, "d": "1.5", "x": 2.5, "b": true, "l": [1, null]}, {"k": "b", "n": -3, "x": 1, "l": []}, {"k": "c"}]`)
	content, _, err := (&copier{compression: "none", keyed: true}).rewrite(writtenByUs(s, "snappy", rows), s)
	return got(content, err)
}

func TestNoChangedByteGivesWrongStatistics(t *testing.T) {
	s := sealedColumns()
	repeated := slices.Repeat(readByArrow(sealedFile()), 4)
	foreign := writtenByArrow(batch.Concat(repeated), reference.WithStoreDecimalAsInteger(true), reference.WithDictionaryFor("n", false))
	for _, content := range [][]byte{sealedFile(), foreign} {
		c := copier{compression: "none", trusts: true, keyed: true}
		for i := range content {
			for _, change := range []byte{0x01, 0x82} {
				content[i] ^= change
				copied, summary, err := c.rewrite(content, s)
				if err == nil {
					rows := requireTrue(t, copied, s, summary)
					encoded, _, err := (&copier{compression: "snappy"}).rewrite(content, s)
					if err != nil || !slices.Equal(rows, rowsOf(encoded)) {
						t.Fatalf("with byte %d changed, copying gives %q, and decoding others or %v", i, rows, err)
					}
				}
				content[i] ^= change
			}
		}
		if c.deferred < len(content) {
			t.Errorf("only %d chunks were copied", c.deferred)
		}
	}
}

// The stored file has the seals of version 1. A chunk in gzip is copied only on their word.
func TestStoredSealsAreBelieved(t *testing.T) {
	s := sealedColumns()
	content := got(os.ReadFile("../../../testdata/stored/seals-1.parquet"))
	for trusts, want := range map[bool]int{false: 0, true: 5} {
		c := copier{compression: "gzip", trusts: trusts, keyed: true}
		copied, summary, err := c.rewrite(content, s)
		if err != nil || c.deferred != want || !slices.Equal(requireTrue(t, copied, s, summary), rowsOf(sealedFile())) {
			t.Errorf("trusting: %t: %d chunks were copied, not %d: %v", trusts, c.deferred, want, err)
		}
	}
}

func TestACopiedKeyHasItsBloomFilter(t *testing.T) {
	s, rows := stringRows([]string{"a", "c", "e"})
	content := writtenByArrow(rows)
	for _, trusts := range []bool{false, true} {
		c := copier{compression: "none", trusts: trusts, keyed: true}
		copied, _, err := c.rewrite(content, s)
		content = got(copied, err)
		for value, want := range map[string]bool{"a": true, "b": false, "c": true, "d": false, "e": true} {
			if may := got(got(openBytes(content)).MayHold(0, 0, []schema.Value{schema.BytesValue(value)})); may != want || c.deferred != 1 {
				t.Errorf("trusting: %t: may hold %q: %t, with %d chunks copied", trusts, value, may, c.deferred)
			}
		}
	}
}

func TestARequiredColumnIsCopiedIntoAnOptionalOne(t *testing.T) {
	for _, count := range []int{1, 70, 30_000} {
		var values []string
		for i := range count {
			values = append(values, fmt.Sprint("value ", i*i))
		}
		optional, rows := stringRows(values)
		required := slices.Clone(optional)
		required[0].Required = true
		for _, compression := range []string{"none", "snappy", "zstd"} {
			c := copier{compression: compression}
			copied, _, err := c.rewrite(writtenByUs(required, compression, rows), optional)
			if err != nil || c.deferred != 1 || !slices.Equal(gen.Rows(readByArrow(copied)...), gen.Rows(rows)) {
				t.Errorf("%d rows in %s: %d chunks were copied: %v", count, compression, c.deferred, err)
			}
		}
	}
}

func TestWhatSomeReadersLackIsNotCopied(t *testing.T) {
	column := func(dt arrow.DataType, rows string) arrow.RecordBatch {
		return jsonRows(arrow.NewSchema([]arrow.Field{{Name: "c", Type: dt, Nullable: true}}, nil), rows)
	}
	longs, plain := column(arrow.PrimitiveTypes.Int64, `[{"c": 1}]`), reference.WithDictionaryDefault(false)
	withArrow := func(rows arrow.RecordBatch, o pqarrow.WriterOption) []byte {
		var out bytes.Buffer
		w := got(pqarrow.NewFileWriter(rows.Schema(), &out, nil, pqarrow.NewArrowWriterProperties(o)))
		return got(&out, errors.Join(w.Write(rows), w.Close())).Bytes()
	}
	dates := got(schema.Parse("c date"))
	var legacy bytes.Buffer
	w := got(parquet.NewWriter(&legacy, dates, parquet.WriterOptions{Compression: "none", Metadata: map[string]string{"org.apache.spark.legacyDateTime": ""}}))
	got(0, w.Write(jsonRows(dates.Arrow(), `[{"c": "1500-01-01"}]`)))
	got(w.Close())
	_, entries := stringRows([]string{"kept", "deleted"})
	indices, _, err := array.FromJSON(memory.DefaultAllocator, arrow.PrimitiveTypes.Int32, bytes.NewBufferString("[0]"))
	encoded := array.NewDictionaryArray(&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}, got(indices, err), entries.Column(0))

	for name, content := range map[string][]byte{
		"":                 writtenByArrow(longs),
		"another codec":    writtenByArrow(longs, reference.WithCompression(compress.Codecs.Snappy)),
		"version 2":        writtenByArrow(longs, reference.WithDataPageVersion(reference.DataPageV2)),
		"deltas":           writtenByArrow(longs, plain, reference.WithEncoding(reference.Encodings.DeltaBinaryPacked)),
		"split bytes":      writtenByArrow(column(arrow.PrimitiveTypes.Float64, `[{"c": 1}]`), plain, reference.WithEncoding(reference.Encodings.ByteStreamSplit)),
		"unsigned":         writtenByArrow(column(arrow.PrimitiveTypes.Uint16, `[{"c": 1}]`)),
		"milliseconds":     writtenByArrow(column(arrow.FixedWidthTypes.Timestamp_ms, `[{"c": 1}]`)),
		"INT96":            withArrow(column(arrow.FixedWidthTypes.Timestamp_ns, `[{"c": 1000}]`), pqarrow.WithDeprecatedInt96Timestamps(true)),
		"the old calendar": legacy.Bytes(),
		"an unused entry":  writtenByArrow(batch.New(entries.Schema(), []arrow.Array{encoded}, 1)),
	} {
		s, c := got(schema.FromArrow(got(openBytes(content)).Arrow())), copier{compression: "none"}
		copied, _, err := c.rewrite(content, s)
		if err != nil || (c.deferred > 0) != (name == "") || !slices.Equal(rowsOf(copied), rowsOf(content)) || bytes.Contains(copied, []byte("deleted")) {
			t.Errorf("%q: %d chunks were copied: %v", name, c.deferred, err)
		}
	}
}

func TestCopiesTheFilesOfOtherWriters(t *testing.T) {
	for _, path := range got(filepath.Glob(filepath.Join(corpus.Dir(t), "parquet", "*.parquet"))) {
		content := got(os.ReadFile(path))
		f := got(openBytes(content))
		s, c := got(schema.FromArrow(f.Arrow())), copier{compression: f.Compression()}
		if copied, _, err := c.rewrite(content, s); err != nil {
			t.Errorf("%s: %v", path, err)
		} else if c.deferred > 0 && !slices.Equal(gen.Rows(readByArrow(copied)...), rowsOf(content)) {
			t.Errorf("%s has other rows", path)
		}
	}
}
