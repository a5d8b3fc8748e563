package parquet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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

func got[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// countedFile is a file in memory that records the size of each read.
type countedFile struct {
	*bytes.Reader
	mu    sync.Mutex
	reads []int
	fail  error
}

func (f *countedFile) Close() error { return nil }

func (f *countedFile) ReadAt(p []byte, offset int64) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reads = append(f.reads, len(p)); f.fail != nil {
		return 0, f.fail
	}
	return f.Reader.ReadAt(p, offset)
}

func openBytes(content []byte) (*parquet.File, error) {
	return parquet.Open(&countedFile{Reader: bytes.NewReader(content)}, "test.parquet")
}

// readBatches keeps every batch until the end, so that one whose memory is reused shows.
func readBatches(f *parquet.File, o parquet.ReadOptions) (batches []arrow.RecordBatch, err error) {
	for group := 0; group < len(f.RowGroups()) && err == nil; group++ {
		err = f.Read(context.Background(), group, o, func(rows arrow.RecordBatch) error {
			rows.Retain()
			batches = append(batches, rows)
			return nil
		})
	}
	return batches, err
}

func writtenByArrow(rows arrow.RecordBatch, properties ...reference.WriterProperty) []byte {
	var out bytes.Buffer
	w := got(pqarrow.NewFileWriter(rows.Schema(), &out, reference.NewWriterProperties(properties...), pqarrow.DefaultWriterProps()))
	if err := errors.Join(w.Write(rows), w.Close()); err != nil {
		panic(err)
	}
	return out.Bytes()
}

func writtenByUs(s schema.Schema, compression string, groups ...arrow.RecordBatch) []byte {
	var out bytes.Buffer
	w := got(parquet.NewWriter(&out, s, parquet.WriterOptions{Compression: compression, FieldIDs: true}))
	for _, rows := range groups {
		if err := errors.Join(w.Write(rows), w.FlushRowGroup()); err != nil {
			panic(err)
		}
	}
	got(w.Close())
	return out.Bytes()
}

func jsonRows(s *arrow.Schema, text string) arrow.RecordBatch {
	rows, _, err := array.RecordFromJSON(memory.DefaultAllocator, s, strings.NewReader(text))
	return got(rows, err)
}

func stringRows(values []string) (schema.Schema, arrow.RecordBatch) {
	b := array.NewStringBuilder(memory.DefaultAllocator)
	b.AppendValues(values, nil)
	s := got(schema.Parse("s string"))
	return s, batch.New(s.Arrow(), []arrow.Array{b.NewArray()}, len(values))
}

// plainRows rebuilds rows with nothing under nulls, which the reference writer needs.
func plainRows(s schema.Schema, rows arrow.RecordBatch) arrow.RecordBatch {
	f := got(openBytes(writtenByUs(s, "none", rows)))
	return batch.Concat(got(readBatches(f, parquet.ReadOptions{})))
}

func drawReadOptions(t *rapid.T) parquet.ReadOptions {
	return parquet.ReadOptions{
		BatchRows:    rapid.SampledFrom([]int{0, 1, 7, 100}).Draw(t, "batch rows"),
		BatchBytes:   rapid.SampledFrom([]int64{0, 200, 5000}).Draw(t, "batch bytes"),
		Dictionaries: rapid.Bool().Draw(t, "dictionaries"),
	}
}

func TestReadsWhatArrowWrites(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		g := gen.New(rapid.Uint64().Draw(t, "seed"))
		s := g.Schema(4)
		rows := g.Batch(s, rapid.IntRange(1, 400).Draw(t, "rows"))
		properties := []reference.WriterProperty{
			reference.WithDataPageVersion(reference.DataPageVersion(rapid.IntRange(0, 1).Draw(t, "page version"))),
			reference.WithCompression(rapid.SampledFrom([]compress.Compression{compress.Codecs.Uncompressed, compress.Codecs.Snappy}).Draw(t, "codec")),
			reference.WithDictionaryDefault(rapid.Bool().Draw(t, "dictionary")),
			reference.WithDictionaryPageSizeLimit(rapid.SampledFrom([]int64{100, 1 << 20}).Draw(t, "dictionary limit")),
			reference.WithDataPageSize(rapid.SampledFrom([]int64{64, 4096}).Draw(t, "page size")),
			reference.WithBatchSize(rapid.Int64Range(5, 200).Draw(t, "values a step")),
			reference.WithMaxRowGroupLength(rapid.SampledFrom([]int64{150, 1000}).Draw(t, "row group")),
			reference.WithStoreDecimalAsInteger(rapid.Bool().Draw(t, "integer decimals")),
		}
		content := writtenByArrow(plainRows(s, rows), properties...)
		file, options := got(openBytes(content)), drawReadOptions(t)
		read := gen.Rows(got(readBatches(file, options))...)
		// The reference writer stores the wrong values of a required decimal after a
		// null struct. Its own reader then settles what the file holds.
		if diff := gen.Diff(gen.Rows(rows), read); diff != "" && gen.Diff(gen.Rows(readByArrow(content)...), read) != "" {
			t.Fatalf("%s: %s", s, diff)
		}

		odds, random := rapid.SampledFrom([]int{1, 2, 10, 100}).Draw(t, "odds"), rand.New(rand.NewPCG(1, uint64(len(content))))
		var want, chosen []string
		for i, group := range file.RowGroups() {
			options.Rows = parquet.NewRowSet(group.Rows)
			for row := rapid.IntRange(0, int(group.Rows)).Draw(t, "first"); row < int(group.Rows); row++ {
				if random.IntN(odds) == 0 {
					options.Rows.Add(row)
					want = append(want, read[int(group.FirstRow)+row])
				}
			}
			err := file.Read(context.Background(), i, options, func(rows arrow.RecordBatch) error {
				chosen = append(chosen, gen.Rows(rows)...)
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		if diff := gen.Diff(want, chosen); diff != "" {
			t.Fatalf("%s, of chosen rows: %s", s, diff)
		}
	})
}

func readByArrow(content []byte) (batches []arrow.RecordBatch) {
	table := got(pqarrow.ReadTable(context.Background(), bytes.NewReader(content), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator))
	for reader := array.NewTableReader(table, 0); reader.Next(); {
		reader.RecordBatch().Retain()
		batches = append(batches, reader.RecordBatch())
	}
	return batches
}

func TestRequiredDecimalKeepsItsRowAfterANullStruct(t *testing.T) {
	s := got(schema.Parse("c struct<d decimal(32,2) not null>"))
	rows := jsonRows(s.Arrow(), `[{"c": null}, {"c": {"d": "67.94"}}]`)
	content := writtenByUs(s, "none", rows)
	for reader, batches := range map[string][]arrow.RecordBatch{
		"ours": got(readBatches(got(openBytes(content)), parquet.ReadOptions{})), "the reference": readByArrow(content),
	} {
		if diff := gen.Diff(gen.Rows(rows), gen.Rows(batches...)); diff != "" {
			t.Errorf("%s: %s", reader, diff)
		}
	}
}

func TestReadsRareEncodings(t *testing.T) {
	for encoding, columns := range map[reference.Encoding]string{
		reference.Encodings.DeltaBinaryPacked:    "a int, b long, c list<long>",
		reference.Encodings.DeltaLengthByteArray: "a string, b binary not null",
		reference.Encodings.DeltaByteArray:       "a string, b list<binary>",
		reference.Encodings.ByteStreamSplit:      "a float, b double, c long, d decimal(20,2)",
		reference.Encodings.RLE:                  "a boolean",
	} {
		s := got(schema.Parse(columns))
		rows := plainRows(s, gen.New(1).Batch(s, 1000))
		content := writtenByArrow(rows, reference.WithDictionaryDefault(false), reference.WithEncoding(encoding))
		batches := got(readBatches(got(openBytes(content)), parquet.ReadOptions{BatchRows: 99}))
		if diff := gen.Diff(gen.Rows(rows), gen.Rows(batches...)); diff != "" {
			t.Errorf("%s: %s", encoding, diff)
		}
	}
}

func TestSchemaAndStatisticsSurviveAFile(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		g := gen.New(rapid.Uint64().Draw(t, "seed"))
		s := g.Schema(5)
		groups := []arrow.RecordBatch{g.Batch(s, 30), g.Batch(s, 2)}
		f := got(openBytes(writtenByUs(s, "none", groups...)))
		read := got(schema.FromArrow(f.Arrow()))
		for path, field := range s.All() {
			if found, _ := read.Find(field.ID); !slices.Equal(found, path) || !read.Equal(s) {
				t.Fatalf("got %s with field %d at %v, want %s", read, field.ID, found, s)
			}
		}
		for i, field := range s {
			if !field.Type.Nested() {
				checkStats(t, f.Stats(1, schema.Path{i}), groups[1].Column(i))
				checkStats(t, f.Stats(parquet.WholeFile, schema.Path{i}), groups[0].Column(i), groups[1].Column(i))
			}
		}
	})
}

func checkStats(t rapid.TB, s schema.Stats, columns ...arrow.Array) {
	var values, nulls, nans int64
	for _, column := range columns {
		for row := range column.Len() {
			switch v := schema.ValueAt(column, row); {
			case v.IsNull():
				nulls++
			case v.IsNaN():
				nans++
			case s.Min.Compare(v) > 0 || !s.Max.IsNull() && s.Max.Compare(v) < 0:
				t.Fatalf("%+v does not enclose %+v", s, v)
			}
			values++
		}
	}
	if s.Values != values || s.Nulls != nulls && s.Nulls != schema.Unknown || s.NaNs != nans && s.NaNs != schema.Unknown {
		t.Fatalf("%+v is not of %d values, %d nulls and %d NaNs", s, values, nulls, nans)
	}
}

func TestUnsignedAndCoarseColumnsAreWidened(t *testing.T) {
	s := arrow.NewSchema([]arrow.Field{
		{Name: "a", Type: arrow.PrimitiveTypes.Uint8}, {Name: "b", Type: arrow.PrimitiveTypes.Uint32},
		{Name: "c", Type: arrow.PrimitiveTypes.Uint64}, {Name: "d", Type: arrow.FixedWidthTypes.Timestamp_ms},
	}, nil)
	f := got(openBytes(writtenByArrow(jsonRows(s,
		`[{"a":255,"b":4000000000,"c":18446744073709551615,"d":-1},{"a":1,"b":1,"c":1,"d":-2}]`))))
	rows := got(readBatches(f, parquet.ReadOptions{}))[0]
	for i, want := range []string{"255", "4000000000", "18446744073709551615", "1969-12-31T23:59:59.999Z"} {
		typ := got(schema.FromArrow(f.Arrow()))[i].Type
		value, bound := typ.Format(schema.ValueAt(rows.Column(i), 0)), typ.Format(f.Stats(0, schema.Path{i}).Max)
		if value != want || bound != want {
			t.Errorf("column %d: got %s below %s, want %s", i, value, bound, want)
		}
	}
}

func TestAChunkSharesItsDictionaryUntilItFallsBack(t *testing.T) {
	values := slices.Repeat([]string{"a", "b"}, 500)
	for i := range 1000 {
		values = append(values, fmt.Sprint(i))
	}
	_, rows := stringRows(values)
	content := writtenByArrow(rows, reference.WithDictionaryPageSizeLimit(500), reference.WithBatchSize(50), reference.WithDataPageSize(50))
	batches := got(readBatches(got(openBytes(content)), parquet.ReadOptions{BatchRows: 300, Dictionaries: true}))
	dictionary := func(i int) arrow.ArrayData { return batches[i].Column(0).(*array.Dictionary).Data().Dictionary() }
	if dictionary(0) != dictionary(1) || batches[len(batches)-1].Column(0).DataType().ID() != arrow.STRING {
		t.Error("want batches of one dictionary, then plain ones")
	}
	if diff := gen.Diff(gen.Rows(rows), gen.Rows(batches...)); diff != "" {
		t.Error(diff)
	}
}

func TestBatchesStaySmallWhenADictionaryHidesWideRows(t *testing.T) {
	const limit = 64 << 10
	_, rows := stringRows(append(slices.Repeat([]string{"a"}, 5000), slices.Repeat([]string{strings.Repeat("x", 10_000)}, 200)...))
	batches := got(readBatches(got(openBytes(writtenByArrow(rows))), parquet.ReadOptions{BatchBytes: limit}))
	for _, b := range batches {
		if batch.Size(b) > 2*limit {
			t.Fatalf("a batch has %d bytes", batch.Size(b))
		}
	}
	if diff := gen.Diff(gen.Rows(rows), gen.Rows(batches...)); diff != "" {
		t.Error(diff)
	}
}

func TestADictionaryOfLongEntriesIsExpandedInSmallBatches(t *testing.T) {
	_, rows := stringRows(slices.Repeat([]string{"a", strings.Repeat("x", 100_000)}, 100))
	f := got(openBytes(writtenByArrow(rows)))
	batches := got(readBatches(f, parquet.ReadOptions{Dictionaries: true}))
	for _, b := range batches {
		if expanded := batch.Expand(b.Column(0).Data()); batch.DataSize(expanded, 0, expanded.Len()) > 9<<20 {
			t.Fatalf("a batch of %d rows stands for %d bytes", b.NumRows(), batch.DataSize(expanded, 0, expanded.Len()))
		}
	}
	if diff := gen.Diff(gen.Rows(rows), gen.Rows(batches...)); diff != "" {
		t.Error(diff)
	}
}

func TestRequestsToAnObjectStoreAreFewAndBounded(t *testing.T) {
	const rowCount = 60_000
	s := got(schema.Parse("a long, b long, c long, d long"))
	columns := make([]arrow.Array, len(s))
	for i := range columns {
		b := array.NewInt64Builder(memory.DefaultAllocator)
		for row := range rowCount {
			b.Append(int64(row * (i + 1)))
		}
		columns[i] = b.NewArray()
	}
	rows := batch.New(s.Arrow(), columns, rowCount)
	remote := &countedFile{Reader: bytes.NewReader(writtenByUs(s, "none", rows))}
	f := got(parquet.Open(remote, "s3://bucket/test.parquet"))
	read := func(o parquet.ReadOptions) {
		for i, column := range batch.Concat(got(readBatches(f, o))).Columns() {
			if !array.Equal(column, rows.Column(i)) {
				t.Errorf("column %d differs with %+v", i, o)
			}
		}
	}
	if read(parquet.ReadOptions{}); len(remote.reads) != 2 {
		t.Errorf("want a request for the footer and one for the columns, got %v", remote.reads)
	}
	remote.reads = nil
	if read(parquet.ReadOptions{WindowBytes: 600_000}); slices.Max(remote.reads) > 600_000/4 {
		t.Errorf("requests outgrew a column's share of the window: %v", remote.reads)
	}
	remote.fail = errors.New("no answer")
	if _, err := readBatches(f, parquet.ReadOptions{}); !errors.Is(err, remote.fail) {
		t.Errorf("got %v", err)
	}
}

func TestReadsTheFilesOfOtherWriters(t *testing.T) {
	// The first column of the files that the reference cannot read, as pyarrow and Spark do.
	firstColumns := map[string]string{
		"datapage_v2_empty_datapage.snappy.parquet": "[(null)]",
		"non_hadoop_lz4_compressed.parquet":         "[1593604800 1593604800 1593604801 1593604801]",
		"old_list_structure.parquet":                "[[[1 2] [3 4]]]",
		"int96_from_spark.parquet":                  "[1704141296123456 1704070800000000 253402225200000000 1735599600000000 (null) 9089380393200000000]",
	}
	for _, path := range got(filepath.Glob(filepath.Join(corpus.Dir(t), "parquet", "*.parquet"))) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			content := got(os.ReadFile(path))
			f := got(openBytes(content))
			rows := batch.Concat(got(readBatches(f, parquet.ReadOptions{BatchRows: 333})))
			s := got(schema.FromArrow(f.Arrow()))
			for i, field := range s {
				if !field.Type.Nested() {
					checkStats(t, f.Stats(parquet.WholeFile, schema.Path{i}), rows.Column(i))
				}
			}
			if want, ok := firstColumns[filepath.Base(path)]; ok {
				if text := rows.Column(0).String(); text != want {
					t.Errorf("got %s, want %s", text, want)
				}
				return
			}
			table, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(content), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
			if err != nil {
				t.Fatalf("the reference cannot read the file: %v", err)
			}
			columns := make([]arrow.Array, len(s))
			for i, field := range s {
				columns[i] = got(cast.Array(got(array.Concatenate(table.Column(i).Data().Chunks(), memory.DefaultAllocator)), field, cast.Options{}))
			}
			if diff := gen.Diff(gen.Rows(batch.New(s.Arrow(), columns, columns[0].Len())), gen.Rows(rows)); diff != "" {
				t.Error(diff)
			}
		})
	}
}
