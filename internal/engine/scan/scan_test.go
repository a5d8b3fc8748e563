package scan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
	"github.com/lakeweir/lakeweir/internal/file/output"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// columns parses a schema. It numbers fields in the order in which they are
// written, with the given ids or else from 1.
func columns(text string, ids ...int) schema.Schema {
	next := 0
	return must(schema.Parse(text)).Rewrite(func(f *schema.Field) {
		if f.ID = next + 1; ids != nil {
			f.ID = ids[next]
		}
		next++
	})
}

type fixture struct {
	*testing.T
	store  *storetest.Memory
	layout *format.Layout
	files  int
}

func newFixture(t *testing.T, s schema.Schema) *fixture {
	return &fixture{T: t, store: storetest.NewMemory(), layout: &format.Layout{Schema: s, Files: format.FileRules{FieldIDs: true}}}
}

func (f *fixture) put(content []byte) string {
	f.files++
	path := fmt.Sprintf("/t/%d", f.files)
	if err := f.store.Put(f.Context(), path, content); err != nil {
		f.Fatal(err)
	}
	return path
}

// file writes a row group for each JSON array, with field ids if s has them.
func (f *fixture) file(s schema.Schema, groups ...string) format.LiveFile {
	var content bytes.Buffer
	w := must(parquet.NewWriter(&content, s, parquet.WriterOptions{FieldIDs: s[0].ID != 0, Compression: "none"}))
	for _, text := range groups {
		rows, _, err := array.RecordFromJSON(memory.DefaultAllocator, s.Arrow(), strings.NewReader(text))
		if err := errors.Join(w.Write(must(rows, err)), w.FlushRowGroup()); err != nil {
			f.Fatal(err)
		}
	}
	summary := must(w.Close())
	path := f.put(content.Bytes())
	return format.LiveFile{
		DataFile: format.DataFile{Path: path, Size: summary.Size, Rows: summary.Rows},
		Recorded: "old:" + path, FirstRowID: schema.Unknown,
	}
}

// ids writes the ids from 0 in row groups of the given sizes.
func (f *fixture) ids(sizes ...int) format.LiveFile {
	next, groups := 0, make([]string, len(sizes))
	for i, size := range sizes {
		rows := make([]string, size)
		for row := range rows {
			rows[row] = fmt.Sprintf(`{"id":%d}`, next)
			next++
		}
		groups[i] = "[" + strings.Join(rows, ",") + "]"
	}
	return f.file(f.layout.Schema, groups...)
}

func (f *fixture) vector(positions ...uint64) format.DeleteFile {
	content := must(dv.AppendFrame([]byte("head"), dv.Of(positions...)))
	return format.DeleteFile{Kind: format.Vector, Path: f.put(content), Offset: 4, Length: int64(len(content) - 4), Rows: int64(len(positions))}
}

func (f *fixture) where(text string) *expr.Predicate {
	return must(expr.ParsePredicate(text, f.layout.Schema))
}

// scan returns the rows as CSV without quotes, on one line.
func (f *fixture) scan(o Options, files ...format.LiveFile) (string, error) {
	s := must(New(f.store, f.layout, o))
	var text strings.Builder
	w := must(output.New(&text, output.CSV, s.Schema(), output.Options{NoHeader: true}))
	err := errors.Join(Ordered(f.Context(), s.Source(files), 3, w.Write), w.Close())
	return strings.NewReplacer("\n", " ", `"`, "").Replace(strings.TrimSuffix(text.String(), "\n")), err
}

// expect checks the rows, with and without dictionaries, and their count.
func (f *fixture) expect(want string, o Options, files ...format.LiveFile) {
	f.Helper()
	for _, o.Dictionaries = range []bool{false, true} {
		if got, err := f.scan(o, files...); err != nil || got != want {
			f.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
	if count, err := must(New(f.store, f.layout, o)).Count(f.Context(), files, 2); err != nil || int(count) != len(strings.Fields(want)) {
		f.Errorf("counted %d, %v; want the rows %s", count, err, want)
	}
}

func (f *fixture) expectError(want string, files ...format.LiveFile) {
	f.Helper()
	if got, err := f.scan(Options{}, files...); err == nil || !strings.Contains(err.Error(), want) {
		f.Errorf("got %s, %v; want an error with %s", got, err, want)
	}
}

func TestColumnsFollowTheirIDsAtEveryDepth(t *testing.T) {
	f := newFixture(t, columns("b long, a string, l list<struct<y double, z int>>, m map<string, struct<w int>>", 1, 20, 3, 4, 5, 21, 7, 8, 9, 10))
	f.layout.Schema[2].Type.Fields[0].Type.Fields[1].Initial = schema.IntValue(9)
	old := f.file(columns("a int, b string, l list<struct<x float, z int>>, m map<string, struct<v int>>"),
		`[{"a":1,"b":"dropped","l":[{"x":0.5,"z":1},null],"m":[{"key":"k","value":{"v":2}}]},{"a":2}]`)
	f.expect("1,,[{y:0.5,z:9},null],{k:{w:2}} 2,,,", Options{}, old)
	f.expect(",1 ,2", Options{Columns: []int{20, 1}}, old)
}

func TestFilesWithoutIDsAreReadByName(t *testing.T) {
	f := newFixture(t, columns("name int, renamed int, upper int, shown int"))
	f.layout.Schema[1].Aliases = []string{"name"}
	f.layout.Schema[3].Stored = "col-4"
	f.expect(",1,2,3", Options{}, f.file(must(schema.Parse(`name int, UPPER int, "col-4" int, shown int`)), `[{"name":1,"UPPER":2,"col-4":3,"shown":4}]`))

	f = newFixture(t, columns("a int, b int"))
	f.layout.Files.MatchByName = true
	f.expect("2,1", Options{}, f.file(columns("b int, a int"), `[{"b":1,"a":2}]`))
}

func TestIdentityPartitionsFillTheirColumns(t *testing.T) {
	f := newFixture(t, columns("id int, p string"))
	f.layout.Schema[1].Initial = schema.BytesValue("initial")
	f.layout.Spec = partition.Spec{ID: 1, Fields: []partition.Field{
		{Name: "p", Source: 2, Transform: partition.Transform{Function: partition.Identity}, Type: schema.Of(schema.String)},
	}}
	f.layout.OldSpecs = []partition.Spec{{}}
	unpartitioned, lacking := f.file(columns("id int"), `[{"id":1}]`), f.file(columns("id int"), `[{"id":2}]`)
	holding := f.file(f.layout.Schema, `[{"id":3,"p":"stored"}]`)
	lacking.SpecID, lacking.Partition = 1, partition.Tuple{schema.BytesValue("x")}
	holding.SpecID, holding.Partition = 1, partition.Tuple{{}}
	f.expect("1,initial 2,x 3,stored", Options{}, unpartitioned, lacking, holding)
	f.layout.Files.PartitionsInMetadata = true
	f.expect("1,initial 2,x 3,", Options{}, unpartitioned, lacking, holding)
	f.expect("2,x", Options{Filter: f.where("p = 'x'")}, unpartitioned, lacking, holding)
}

func TestTheTablesTypeWins(t *testing.T) {
	f := newFixture(t, columns("d decimal(12,3), ts timestamp, day timestamp"))
	file := f.file(columns("d decimal(5,1), ts timestamptz_ns, day date"), `[{"d":"1.5","ts":"2024-01-02T03:04:05Z","day":"2024-01-02"}]`)
	const row = "1.500,2024-01-02T03:04:05,2024-01-02T00:00:00"
	f.expect(row, Options{}, file)
	// The file's bounds are in other units, and must not prune.
	f.expect(row, Options{Filter: f.where("d = 1.5 AND ts < '2025-01-01' AND day > '2020-01-01'")}, file)
}

func TestAFileThatContradictsTheTableIsAnError(t *testing.T) {
	f := newFixture(t, columns("id int not null"))
	f.expectError(`/t/1: column "id": the file holds string`, f.file(columns("id string"), `[{"id":"1"}]`))
	f.expectError(`/t/2: row 2, column "id"`, f.file(columns("id long"), `[{"id":1}]`, `[{"id":3000000000}]`))
	f.expectError("required", f.file(columns("id int"), `[{"id":null}]`))
	file := f.ids(3)
	file.Rows = 2
	f.expectError("has 3 rows, but the table recorded 2", file)
	file.Rows, file.Size = schema.Unknown, 17
	f.expect("0 1 2", Options{}, file)
	file.Deletes = []format.DeleteFile{f.vector(1)}
	file.Deletes[0].Rows = 2
	f.expectError("holds 1 rows, but the table recorded 2", file)
	file.Deletes[0].Length++
	f.expectError("outside the file", file)
}

func TestPrunedRowGroupsAreNotRead(t *testing.T) {
	f := newFixture(t, columns("id long"))
	file := f.ids(3, 3, 3)
	content := must(f.store.ReadAll(f.Context(), file.Path))
	content[5] ^= 0xFF
	file.Path = f.put(content)
	f.expectError("damaged", file)
	f.expect("4,4 5,5 6,6 7,7 8,8", Options{Filter: f.where("id > 3"), Origin: true}, file)
	f.expect("4", Options{Filter: f.where("id = 4"), Columns: []int{}, Origin: true}, file)
}

func TestAFewMatchingRowsAreFoundByTheFiltersColumns(t *testing.T) {
	f := newFixture(t, columns("id long, s string, l list<int>"))
	groups := make([]string, 2)
	for i := range groups {
		rows := make([]string, 20_000)
		for row := range rows {
			id := i*len(rows) + row
			rows[row] = fmt.Sprintf(`{"id":%d,"s":"s%[1]d","l":[%[1]d]}`, 2*id)
		}
		groups[i] = "[" + strings.Join(rows, ",") + "]"
	}
	file := f.file(f.layout.Schema, groups...)
	file.Deletes = []format.DeleteFile{f.vector(28_191)}
	for _, positions := range [][]int{{0}, {19_999, 20_000}, {28_190, 28_191, 28_192, 28_193}, {100, 19_000, 39_999}, {}} {
		ids, want := []string{"7"}, []string{}
		for _, position := range positions {
			if ids = append(ids, fmt.Sprint(2*position)); position != 28_191 {
				want = append(want, fmt.Sprintf("%d,s%[1]d,[%[1]d],%d", 2*position, position))
			}
		}
		f.expect(strings.Join(want, " "), Options{Filter: f.where("id IN (" + strings.Join(ids, ",") + ")"), Origin: true}, file)
	}

	content := must(f.store.ReadAll(f.Context(), file.Path))
	content[bytes.Index(content, []byte("s1000"))] ^= 0xFF
	file.Path = f.put(content)
	f.expectError("damaged", file)
	f.expect("", Options{Filter: f.where("id = 7")}, file)
}

func TestDeletesByPosition(t *testing.T) {
	f := newFixture(t, columns("id long"))
	first, second := f.ids(3, 3, 3), f.ids(3)
	shared := f.file(columns("file_path string, pos long", 2147483546, 2147483545), fmt.Sprintf(
		`[{"file_path":%[1]q,"pos":0},{"file_path":%[1]q,"pos":7},{"file_path":%[1]q,"pos":99},{"file_path":%[2]q,"pos":1}]`,
		first.Recorded, second.Recorded))
	positions := format.DeleteFile{Kind: format.Positions, Path: shared.Path, Rows: 4, Shared: true}
	frame := must(dv.AppendFrame(nil, dv.Of(2)))
	first.Deletes = []format.DeleteFile{f.vector(3, 4, 5, 7), positions}
	second.Deletes = []format.DeleteFile{positions, {Kind: format.Vector, Inline: frame[4 : len(frame)-4], Rows: 1}}
	f.expect("1 2 6 8 0", Options{}, first, second)
	f.expect("2,2 6,6", Options{Filter: f.where("id BETWEEN 2 AND 7"), Origin: true}, first, second)
	f.expect(fmt.Sprint("1,1 0,", OriginOf(1, 0)), Options{Filter: f.where("id < 2"), Origin: true}, first, second)
	f.expect("0 1 2", Options{KeepDeleted: true}, second)

	s := must(New(f.store, f.layout, Options{}))
	must(s.Deleted(f.Context(), second)).Add(0)
	if err := f.store.Delete(f.Context(), shared.Path); err != nil {
		t.Fatal(err)
	}
	if deleted := must(s.Deleted(f.Context(), second)); !deleted.Equals(dv.Of(1, 2)) {
		t.Errorf("the cached deletes are %v", deleted)
	}
}

func TestDeletesByEquality(t *testing.T) {
	f := newFixture(t, columns("id long, s struct<k string>"))
	f.layout.Dropped = columns("gone int, inner int", 5, 4)
	file := f.file(columns("id int, s struct<k string not null, inner int>, gone int"),
		`[{"id":1,"s":{"k":"a"},"gone":1},{"id":2,"gone":2},{"id":3,"s":{"k":"","inner":7}},{"id":4,"s":{"k":"a"},"gone":2}]`)
	deleting := func(s schema.Schema, rows string, ids ...int) format.LiveFile {
		with := file
		with.Deletes = []format.DeleteFile{{Kind: format.Equality, Path: f.file(s, rows).Path, Columns: ids}}
		return with
	}
	onlyID := Options{Columns: []int{1}}
	f.expect("1 3", onlyID, deleting(columns("id long"), `[{"id":2},{"id":4},{"id":null}]`, 1))
	f.expect("1 3 4", onlyID, deleting(columns("s struct<k string>", 2, 3), `[{"s":{"k":null}}]`, 3))
	f.expect("1 2 3", onlyID, deleting(columns("gone int, s struct<k string>", 5, 2, 3), `[{"gone":2,"s":{"k":"a"}}]`, 3, 5))
	f.expect("1 2 4", onlyID, deleting(columns("s struct<inner int>", 2, 4), `[{"s":{"inner":7}}]`, 4))
	f.expectError(`lacks column "gone"`, deleting(columns("id long"), `[{"id":2}]`, 5))
}

func TestEqualityDeletesBeyondTheBudgetApplyInPasses(t *testing.T) {
	f := newFixture(t, columns("id long"))
	file := f.ids(300, 300)
	equal := func(deletes format.LiveFile) format.DeleteFile {
		return format.DeleteFile{Kind: format.Equality, Path: deletes.Path, Rows: deletes.Rows, Columns: []int{1}}
	}
	single := func(id int) format.DeleteFile { return equal(f.file(f.layout.Schema, fmt.Sprintf(`[{"id":%d}]`, id))) }
	file.Deletes = []format.DeleteFile{single(599), equal(f.ids(200, 200, 193)), f.vector(594), single(597), single(596)}
	for _, limit := range []int64{1, 1 << 10, 64 << 10, 1 << 30} {
		f.expect("593 595 598", Options{Budget: budget.New(limit, "")}, file)
	}

	s, pieces := must(New(f.store, f.layout, Options{})), 0
	err := s.readKeys(t.Context(), &file.Deletes[1], 200*keyOverhead, func(keySet) error { pieces++; return nil })
	if err != nil || pieces != 3 {
		t.Errorf("the keys came in %d pieces: %v", pieces, err)
	}
}

func TestRowsKeepTheirLineage(t *testing.T) {
	f := newFixture(t, columns("id long"))
	stored := columns("id long, row_id long, version long", 1, 100, 101)
	f.layout.Lineage = &format.Lineage{RowID: stored[1], Version: stored[2]}
	moved, fresh, older := f.file(stored, `[{"id":0,"row_id":7,"version":2},{"id":1}]`), f.ids(1, 2), f.ids(1)
	moved.FirstRowID, moved.RowVersion, fresh.FirstRowID, fresh.RowVersion = 50, 5, 60, 6
	fresh.Deletes = []format.DeleteFile{f.vector(1)}
	f.expect("0,7,2 1,51,5 0,60,6 2,62,6 0,,", Options{Lineage: true}, moved, fresh, older)
}

func TestCountingReadsNoFileThatMetadataDescribes(t *testing.T) {
	f := newFixture(t, columns("id long"))
	file := func(low, high int64) format.LiveFile {
		stats := map[int]schema.Stats{1: {Values: 10, Min: schema.IntValue(low), Max: schema.IntValue(high)}}
		return format.LiveFile{DataFile: format.DataFile{Path: "/absent", Rows: 10, Stats: schema.Pack(stats)}}
	}
	files := []format.LiveFile{file(0, 9), file(10, 19), file(20, 29)}
	files[2].Deletes = []format.DeleteFile{{Kind: format.Vector, Path: "/absent", Rows: 3}}
	s := must(New(f.store, f.layout, Options{Filter: f.where("id >= 10")}))
	if count, err := s.Count(t.Context(), files, 2); count != 17 || err != nil {
		t.Errorf("got %d, %v", count, err)
	}
}

func TestACancelledScanFails(t *testing.T) {
	f := newFixture(t, columns("id long"))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	from := must(New(f.store, f.layout, Options{})).Source([]format.LiveFile{f.ids(1)})
	if err := Ordered(ctx, from, 2, func(arrow.RecordBatch) error { return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
