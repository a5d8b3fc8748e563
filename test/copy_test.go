package test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/engine/write"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// copiedRows is a row group that is just large enough to be copied.
const copiedRows = write.LeastCopiedRows + 1

// countedRows has ids from first on, a step apart, and a note that names each thousand of them.
func countedRows(l *lake.Lake, first, step, count int) arrow.RecordBatch {
	b := array.NewRecordBuilder(memory.DefaultAllocator, l.Batch("id long, note string", "[]").Schema())
	for i := range count {
		id := first + i*step
		b.Field(0).(*array.Int64Builder).Append(int64(id))
		b.Field(1).(*array.StringBuilder).Append(fmt.Sprintf("<%d>", id/1000))
	}
	return b.NewRecordBatch()
}

func loadGroups(l *lake.Lake, d lakeweir.Definition, groups ...arrow.RecordBatch) {
	l.Helper()
	_, err := l.TryLoad(lakeweir.WriteOptions{Definition: d, Compression: "none"}, l.Parquet(l.File("parquet", ""), groups...))
	l.Check(err)
}

// wantGroups checks the rows in each row group of each file. Encoding would have joined them.
func wantGroups(l *lake.Lake, want ...[]int64) {
	l.Helper()
	var got [][]int64
	for _, live := range l.Files() {
		stored, err := l.Store.Open(l.Context(), live.Path)
		l.Check(err)
		file, err := parquet.Open(stored, live.Path)
		l.Check(err)
		var rows []int64
		for _, group := range file.RowGroups() {
			rows = append(rows, group.Rows)
		}
		got = append(got, rows)
		l.Check(stored.Close())
	}
	slices.SortFunc(got, slices.Compare)
	if !slices.EqualFunc(got, want, slices.Equal) {
		l.Errorf("the row groups have %v rows, not %v", got, want)
	}
	l.WantSound()
}

func idsInOrder(l *lake.Lake) (ids []int64) {
	reader, err := l.Snapshot().Scan(l.Context(), lakeweir.ScanOptions{Columns: []string{"id"}})
	l.Check(err)
	defer reader.Release()
	for reader.Next() {
		ids = append(ids, batch.Values[int64](reader.RecordBatch().Column(0).Data())...)
	}
	l.Check(reader.Err())
	return ids
}

func TestLargeRowGroupsAreCopiedAndSmallOnesMerged(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		// One column is cast, and the files lack another.
		l.Create("id long, note binary, more int", lakeweir.Definition{})
		loadGroups(l, lakeweir.Definition{},
			countedRows(l, -5, 1, 2), countedRows(l, -3, 1, 3), countedRows(l, 0, 1, copiedRows), countedRows(l, 200_000, 1, copiedRows))
		wantGroups(l, []int64{5 + copiedRows, copiedRows})
		loadGroups(l, lakeweir.Definition{}, countedRows(l, 400_000, 1, 5))

		// Rows that are deleted meanwhile are found in their copies.
		messages := runGroups(l, lakeweir.CompactOptions{Compression: "none"})
		_, err := l.Open().Delete(l.Context(), "id IN (-4, 200001)", lakeweir.DeleteOptions{})
		l.Check(err)
		commitGroups(l, messages...)
		ids := idsInOrder(l)
		if len(ids) != 2*copiedRows+8 || !slices.IsSorted(ids) || slices.Contains(ids, -4) || slices.Contains(ids, 200_001) {
			l.Errorf("%d rows are left, or others, or out of order", len(ids))
		}
	})
}

func TestARewriteCopiesNoDeletedValue(t *testing.T) {
	for _, name := range []string{"iceberg-v3", "delta-rewriting"} {
		l := lake.New(t, lake.UpdatingKinds[name])
		loadGroups(l, lakeweir.Definition{Key: []string{"id"}}, countedRows(l, 0, 1, copiedRows), countedRows(l, 200_000, 1, copiedRows))
		wantGroups(l, []int64{copiedRows, copiedRows})
		_, err := l.Open().Delete(l.Context(), "note = '<200>'", lakeweir.DeleteOptions{})
		l.Check(err)
		compactNow(l, lakeweir.CompactOptions{All: true, Compression: "none"})
		content, err := l.Store.ReadAll(l.Context(), l.Files()[0].Path)
		l.Check(err)
		if bytes.Contains(content, []byte("<200>")) || !bytes.Contains(content, []byte("<201>")) {
			t.Errorf("%s: the new file has a deleted value, or lacks a live one", name)
		}
		l.Append("id,note", "7,new")
		l.WantWhere("id IN (7, 8, 200007)", "7,new", "8,<0>")
	}
}

func TestCopiedRowsObeyTheTablesRules(t *testing.T) {
	l := lake.New(t, lake.Kinds["delta"])
	l.Create("id long, note string", lakeweir.Definition{Properties: map[string]string{"delta.constraints.known": "note <> '<77>' OR id <> 77001"}})
	file := l.Parquet(l.File("parquet", ""), countedRows(l, 0, 1, copiedRows))
	options := lakeweir.LoadOptions{WriteOptions: lakeweir.WriteOptions{Compression: "none"}}
	_, err := l.Open().Load(l.Context(), []string{file}, options)
	l.WantError(err, "row 77002", "known")

	var rejects strings.Builder
	options.Input.Rejects = &rejects
	_, err = l.Open().Load(l.Context(), []string{file}, options)
	l.Check(err)
	wantGroups(l, []int64{copiedRows - 1})
	l.WantWhere("id BETWEEN 77000 AND 77002", "77000,<77>", "77002,<77>")
}

func TestOnlyARowGroupOfOnePartitionIsCopied(t *testing.T) {
	const rows = 1 << 20
	l := lake.New(t, lake.Kinds["delta"])
	ofPartition := func(p, first int) arrow.RecordBatch {
		notes := batch.Repeat(schema.Field{Type: schema.Of(schema.String)}, schema.BytesValue(fmt.Sprint(p)), rows)
		return batch.New(l.Batch("id long, note string", "[]").Schema(), []arrow.Array{batch.Sequence(int64(first), rows), notes}, rows)
	}
	mixed := batch.Concat([]arrow.RecordBatch{ofPartition(3, 0).NewSlice(0, 10), ofPartition(2, rows).NewSlice(10, rows)})
	loadGroups(l, lakeweir.Definition{PartitionBy: "note"}, ofPartition(1, 0), mixed)
	l.WantSound()
	l.WantWhere(fmt.Sprintf("id IN (9, 10, %d)", rows+10), "10,1", fmt.Sprint(rows+10, ",2"), "9,1", "9,3")
}

func TestSortedFilesAreMerged(t *testing.T) {
	for name, c := range map[string]struct {
		firsts []int
		step   int
		groups []int64
	}{
		"one after another": {[]int{200_000, 0}, 1, []int64{copiedRows, copiedRows}},
		"interleaved":       {[]int{1, 0}, 2, []int64{2 * copiedRows}},
		"not sorted":        {[]int{400_000, 200_000}, -1, []int64{2 * copiedRows}},
	} {
		for _, kind := range []string{"iceberg-v3", "delta"} {
			l := lake.New(t, lake.Kinds[kind])
			l.Create("id long, note string", lakeweir.Definition{SortBy: "id"})
			for _, first := range c.firsts {
				file := l.Parquet(fmt.Sprintf("%s/data/%d.parquet", lake.Location, first), countedRows(l, first, c.step, copiedRows))
				l.Check(addFiles(l, inPlace, file))
			}
			want := slices.Sorted(slices.Values(idsInOrder(l)))
			compactNow(l, lakeweir.CompactOptions{Compression: "none"})
			wantGroups(l, c.groups)
			if !slices.Equal(idsInOrder(l), want) {
				t.Errorf("%s, %s: the ids are not the same, or not in order", name, kind)
			}
		}
	}
}
