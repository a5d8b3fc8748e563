package iceberg

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/manifest"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func (f *fixture) mark(name string, positions ...uint64) {
	f.Helper()
	f.commit(format.Change{Operation: format.Delete, Deletes: []format.Deletes{{File: f.file(name), Rows: dv.Of(positions...)}}})
}

func (f *fixture) remove(name string) {
	f.Helper()
	f.commit(format.Change{Operation: format.Delete, Remove: []format.LiveFile{f.file(name)}})
}

func (f *fixture) deleted(name string) []uint64 {
	return must(must(scan.New(f.store, f.latest().layout, scan.Options{})).Deleted(f.Context(), f.file(name))).ToArray()
}

func (f *fixture) kinds(name string) (kinds []format.DeleteKind) {
	for _, d := range f.file(name).Deletes {
		kinds = append(kinds, d.Kind)
	}
	return kinds
}

func (f *fixture) summary(keys ...string) (values []string) {
	for _, key := range keys {
		values = append(values, f.latest().head.Summary[key])
	}
	return values
}

func TestMergingKeepsOrderAgesAndRowIDs(t *testing.T) {
	for version := 1; version <= 3; version++ {
		f := create(t, version, "id long", "", "commit.manifest.min-count-to-merge=4")
		var want []string
		for i := range 30 {
			file := dataFile(i)
			file.Stats = schema.Pack(map[int]schema.Stats{1: schema.StatsOf(schema.IntValue(int64(i)), fileRows)})
			f.append(file)
			want = append(want, fmt.Sprint(i))
			if n := len(must(f.latest().manifests(t.Context()))); n > 5 {
				t.Fatalf("v%d: %d manifests after %d commits", version, n, i)
			}
		}
		f.want("files", names(f.files()), want)
		for i, file := range f.files() {
			f.want("bound", file.Stats.Map()[1].Max.Int(), i)
			f.want("sequence number", file.Sequence, map[bool]int{true: i + 2}[version > 1])
			f.want("first row id", file.FirstRowID, map[bool]int{true: i * fileRows, false: schema.Unknown}[version == 3])
		}
	}
}

func TestVersionOneOverwritesAndUpgrades(t *testing.T) {
	f := create(t, 1, "id long, p string, q string", "p")
	first := f.append(dataFile("a", schema.BytesValue("x")), dataFile("b", schema.BytesValue("y")))
	f.commit(format.Change{Operation: format.Overwrite, Remove: []format.LiveFile{f.file("a")}, Add: []format.DataFile{dataFile("c", schema.Value{})}})
	_, err := f.tryCommit(format.Change{Deletes: []format.Deletes{{File: f.file("b"), Rows: dv.Of(1)}}})
	f.wantError("deletes", err, "format version 1")
	f.check(f.alter(func(d *format.Definition) { d.PartitionBy = "q" }))
	doc := f.document()
	f.want("old members", []any{doc["schema"] != nil, doc["last-sequence-number"], doc["partition-spec"]}, "[true <nil> "+
		"[map[field-id:1000 name:p_1000 source-id:2 transform:void] map[field-id:1001 name:q source-id:3 transform:identity]]]")
	_, err = f.open().At(t.Context(), 0)
	f.wantError("version 0", err, "snapshot id")
	f.want("by id", names(must(must(f.open().At(t.Context(), first.SnapshotID)).Files(t.Context(), format.FileQuery{}))), "[a b]")

	f.check(f.alter(func(d *format.Definition) { d.FormatVersion = 3 }))
	ids := []int64{f.file("b").FirstRowID, f.file("c").FirstRowID}
	f.want("row ids", slices.Sorted(slices.Values(ids)), "[0 10]")
	f.mark("b", 3)
	f.want("deleted", f.deleted("b"), "[3]")
	f.wantError("downgrade", f.alter(func(d *format.Definition) { d.FormatVersion = 2 }), "cannot be lowered")
}

func TestVectorReplacesPositionDeletes(t *testing.T) {
	f := create(t, 2, "id long", "")
	f.append(dataFile("a"), dataFile("b"))
	f.mark("a", 1)
	f.mark("a", 1, 4)
	f.mark("b", 9)
	f.want("deleted", f.deleted("a"), "[1 4]")
	f.want("totals", f.summary(totalDeleteFiles, "total-position-deletes"), "[2 3]")
	f.check(f.alter(func(d *format.Definition) { d.FormatVersion = 3 }))
	f.mark("a", 1, 4, 7)
	f.want("kinds", []any{f.kinds("a"), f.kinds("b"), f.deleted("a")}, "[[vector] [positions] [1 4 7]]")
	f.want("summary", f.summary(summaryKind, "added-dvs", "removed-position-delete-files", totalDeleteFiles), "[delete 1 1 2]")

	vector := f.file("a").Deletes[0]
	puffin := must(f.store.ReadAll(t.Context(), vector.Path))
	end := len(puffin) - 12
	start := end - int(binary.LittleEndian.Uint32(puffin[end:]))
	var footer struct{ Blobs []object }
	f.check(json.Unmarshal(puffin[start:end], &footer))
	f.want("magic", string(puffin[:4])+string(puffin[start-4:start])+string(puffin[end+8:]), "PFA1PFA1PFA1")
	f.want("blob", []any{footer.Blobs[0]["offset"], footer.Blobs[0]["length"], footer.Blobs[0]["properties"]},
		[]any{vector.Offset, vector.Length, object{"cardinality": 3, "referenced-data-file": location + "/data/a"}})
}

func TestManyPositionsReadBack(t *testing.T) {
	f, file, rows := create(t, 2, "id long", ""), dataFile("a"), dv.Of()
	file.Rows = 1 << 20
	rows.AddRange(5, 2*positionBatchRows+7)
	f.commit(format.Change{Add: []format.DataFile{file}, Deletes: []format.Deletes{{File: format.LiveFile{DataFile: file}, Rows: rows}}})
	f.want("same positions", slices.Equal(f.deleted("a"), rows.ToArray()), true)
}

func TestDeletesApplyByAgeAndPartitionAndGoWhenUnneeded(t *testing.T) {
	x, y := schema.BytesValue("x"), schema.BytesValue("y")
	f := create(t, 2, "id long, p string", "")
	f.check(f.alter(func(d *format.Definition) { d.PartitionBy = "p" }))
	inSpec := func(e manifest.Entry) manifest.Entry { e.SpecID = 1; return e }
	f.forge(nil, inSpec(entry(manifest.Data, "x1", x)), inSpec(entry(manifest.Data, "x2", x)))
	f.forge(nil, inSpec(entry(manifest.Data, "y1", y)))
	local := f.forge(nil, inSpec(entry(manifest.EqualityDeletes, "eq", x)), inSpec(entry(manifest.PositionDeletes, "pos", x)),
		inSpec(entry(manifest.Data, "x3", x)))
	f.forge(nil, entry(manifest.EqualityDeletes, "global"), inSpec(entry(manifest.Data, "x4", x)))
	f.want("kinds", []any{f.kinds("x1"), f.kinds("y1"), f.kinds("x3"), f.kinds("x4")},
		"[[equality equality positions] [equality] [equality positions] []]")
	var touched []string
	for _, file := range must(f.latest().Touched(t.Context(), local)) {
		touched = append(touched, strings.TrimPrefix(file.Path, location+"/data/"))
	}
	f.want("touched", slices.Sorted(slices.Values(touched)), "[x1 x2 x3]")

	for _, step := range []struct{ file, deleteFiles string }{{"x1", "3"}, {"x2", "2"}, {"x3", "1"}, {"y1", "0"}} {
		f.remove(step.file)
		f.want("delete files without "+step.file, f.summary(totalDeleteFiles)[0], step.deleteFiles)
	}
}

func TestChangingAnAbsentFileIsRefused(t *testing.T) {
	f := create(t, 2, "id long", "")
	f.append(dataFile("a"))
	gone := f.file("a")
	f.remove("a")
	before := f.store.Locations()
	_, err := f.tryCommit(format.Change{Add: []format.DataFile{dataFile("b")}, Remove: []format.LiveFile{gone}})
	f.wantError("removal", err, "not a file of the table")
	f.want("files in the store", f.store.Locations(), before)
}

func TestMetricsFollowTheTablesModes(t *testing.T) {
	f := create(t, 2, "usual string, whole string, counted string, hidden string, top string, l list<string>", "",
		"write.metadata.metrics.column.whole=full", "write.metadata.metrics.column.counted=counts", "write.metadata.metrics.column.hidden=none")
	f.check(f.alter(func(d *format.Definition) { d.Schema[3].Name = "secret" }))
	long, file := "a"+strings.Repeat("ж", 40), dataFile("a")
	byID := map[int]schema.Stats{}
	for id := 1; id <= 7; id++ {
		byID[id] = schema.StatsOf(schema.BytesValue(long), fileRows)
	}
	byID[5] = schema.StatsOf(schema.BytesValue(strings.Repeat("\U0010FFFF", 40)), fileRows)
	file.Stats = schema.Pack(byID)
	f.append(file)
	stats := f.file("a").Stats.Map()
	f.want("truncated", stats[1].Max.Bytes(), "a"+strings.Repeat("ж", 14)+"з")
	f.want("whole", stats[2].Max.Bytes(), long)
	f.want("counted", []any{stats[3].Values, stats[3].Min.IsNull()}, "[10 true]")
	f.want("no upper bound", []any{stats[5].Min.IsNull(), stats[5].Max.IsNull()}, "[false true]")
	f.want("recorded fields", []any{len(stats), f.latest().layout.Files.Stats}, "[4 [1 2 3 5]]")
}

func TestUnknownMetadataIsKept(t *testing.T) {
	f := create(t, 2, "id long", "")
	f.edit(func(doc object) {
		doc["future"] = object{"big": json.Number("12345678901234567890123"), `a "key"`: "}],\\"}
		doc["snapshots"].([]any)[0].(object)["future"] = "snapshot"
		doc["schemas"].([]any)[0].(object)["future"] = "schema"
		doc["refs"].(object)["main"].(object)["future"] = "ref"
	})
	want := f.document()["future"]
	f.check(f.alter(func(d *format.Definition) { d.Schema[0].Name = "key" }))
	doc := f.document()
	f.want("kept", []any{doc["future"], doc["snapshots"].([]any)[0].(object)["future"], doc["schemas"].([]any)[0].(object)["future"],
		doc["refs"].(object)["main"].(object)["future"]}, []any{want, "snapshot", "schema", "ref"})
}

func TestEveryTruncationIsAnErrorThatNamesTheFile(t *testing.T) {
	f := create(t, 2, "id long", "", "commit.manifest.target-size-bytes=1000000")
	var files []format.DataFile
	for i := range 1000 {
		files = append(files, dataFile(fmt.Sprint(strings.Repeat("long/", 60), i)))
	}
	f.append(files...)
	s := f.latest()
	for _, file := range []string{s.state.File, s.head.ManifestList, must(s.manifests(t.Context()))[0].Path} {
		whole := must(f.store.ReadAll(t.Context(), file))
		cuts := []int{0, 3, len(whole) / 2, len(whole) - 1}
		for marker, at := whole[len(whole)-16:], 0; strings.HasSuffix(file, ".avro") && at < len(whole); {
			if at += bytes.Index(whole[at:], marker) + len(marker); at < len(whole) {
				cuts = append(cuts, at)
			}
		}
		for _, cut := range cuts {
			f.check(f.store.Put(t.Context(), file, whole[:cut]))
			s, err := f.open().Latest(t.Context())
			if err == nil {
				f.want("faults", len(must(s.Check(t.Context()))) > 0, true)
				_, err = s.Files(t.Context(), format.FileQuery{})
			}
			f.wantError(fmt.Sprintf("cut at %d of %d", cut, len(whole)), err, file)
		}
		f.check(f.store.Put(t.Context(), file, whole))
	}
}

func TestCheckFindsWhatOthersGotWrong(t *testing.T) {
	vector := func(offset int64) manifest.Entry {
		e := entry(manifest.PositionDeletes, "vectors")
		e.Format, e.Referenced, e.Offset, e.Length = manifest.Puffin, dataFile("a").Path, offset, 1
		return e
	}
	for want, damage := range map[string]func(*fixture){
		"a is live twice":          func(f *fixture) { f.forge(nil, entry(manifest.Data, "a")) },
		"a has 2 deletion vectors": func(f *fixture) { f.forge(nil, vector(4), vector(40)) },
		"overlap":                  func(f *fixture) { f.forge(func(l []manifest.File) { *l[0].FirstRowID = 9 }, entry(manifest.Data, "b")) },
		"next-row-id": func(f *fixture) {
			f.forge(func(l []manifest.File) { *l[0].FirstRowID = 99 }, entry(manifest.Data, "b"))
		},
		"manifest list records": func(f *fixture) { f.forge(func(l []manifest.File) { l[0].DeletedFiles++ }, entry(manifest.Data, "b")) },
		"records total-records": func(f *fixture) { f.forge(func(l []manifest.File) { l[0].AddedRows++ }, entry(manifest.Data, "b")) },
	} {
		f := create(t, 3, "id long", "")
		f.append(dataFile("a"))
		damage(f)
		if faults := fmt.Sprint(must(f.latest().Check(t.Context()))); !strings.Contains(faults, want) {
			t.Errorf("got %s, want %q", faults, want)
		}
		if strings.HasPrefix(want, "a ") {
			_, err := f.latest().Files(t.Context(), format.FileQuery{})
			f.wantError(want, err, "damaged")
		}
	}
}

func TestManifestsAreReadOnce(t *testing.T) {
	f := create(t, 2, "id long", "")
	f.append(dataFile("a"))
	table := f.open()
	must(must(table.Latest(t.Context())).Files(t.Context(), format.FileQuery{Stats: true}))
	f.append(dataFile("b"))
	before := f.store.Steps()
	f.want("files", names(must(must(table.Latest(t.Context())).Files(t.Context(), format.FileQuery{}))), "[a b]")
	reads := 0
	for _, op := range f.store.Trace()[before:] {
		if strings.HasSuffix(op.Location, ".avro") {
			reads++
		}
	}
	f.want("reads of the new list and the new manifest", reads, 2)
}
