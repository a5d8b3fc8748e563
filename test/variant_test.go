package test

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

// eachWithVariants leaves out the kinds of table that cannot have one.
func eachWithVariants(t *testing.T, test func(*lake.Lake)) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		if l.Kind.FormatVersion == 2 {
			_, err := l.Open().Create(l.Context(), l.Define("v variant", lakeweir.Definition{}))
			l.WantError(err, `"v"`, "--format-version 3")
			return
		}
		test(l)
	})
}

func writeError(l *lake.Lake, rows arrow.RecordBatch, options lakeweir.WriteOptions) error {
	_, err := l.TryWrite(options, rows)
	return err
}

func TestVariantsOutlastEveryChange(t *testing.T) {
	eachWithVariants(t, func(l *lake.Lake) {
		const first = `{"a":[1.50,null],"b":null}`
		l.Create("id long, v variant, note string", lakeweir.Definition{Key: []string{"id"}, SortBy: "note"})
		loadLines(l, lakeweir.WriteOptions{}, `{"id":1,"v":`+first+`,"note":"a"}`, `{"id":2,"v":null}`, `{"id":3}`, `{"id":4,"v":4}`)
		l.WantWhere("v IS NULL", "3,null,null")
		before := l.Snapshot()
		l.Load(keeping, "id,note", "1,b", "2,b")
		l.Append("id,v,note", "5,null,c", "6,,c")
		stream, err := l.Open().Stream(l.Context(), lakeweir.StreamOptions{StateDir: l.TempDir()})
		l.Check(err)
		_, err = stream.Apply(l.Context(),
			lakeweir.Event{Op: lakeweir.OpPatch, Rows: l.Batch("id long, note string", `[{"id":1,"note":"d"}]`)},
			lakeweir.Event{Op: lakeweir.OpUpsert, Rows: l.Batch("id long, v struct<on date, n list<int>>", `[{"id":4,"v":{"on":"2026-01-02","n":[1]}}]`)},
			lakeweir.Event{Op: lakeweir.OpCommit, LSN: 1})
		l.Check(err)
		l.Check(stream.Close(l.Context()))
		_, err = l.Open().Compact(l.Context(), lakeweir.CompactOptions{All: true})
		l.Check(err)
		l.Want("1,"+first+",d", "2,null,b", "3,null,null", `4,{"n":[1],"on":"2026-01-02"},null`, "5,null,c", "6,null,c")
		l.WantWhere("v IS NULL", "3,null,null", "6,null,c")
		l.WantSound()

		changes, err := l.Snapshot().Changes(l.Context(), before, lakeweir.ChangesOptions{Net: true})
		l.Check(err)
		lines, err := lake.Lines(changes)
		l.Check(err)
		if all := strings.Join(lines, "\n"); len(lines) != 8 || !strings.Contains(all, "4,4,null,update_preimage") {
			l.Errorf("the changes are\n%s", all)
		}
	})
}

func TestVariantsWithinOtherTypesAreCopiedExactly(t *testing.T) {
	eachWithVariants(t, func(l *lake.Lake) {
		l.Create("s struct<v variant>, l list<variant>, m map<string, variant>", lakeweir.Definition{})
		loadLines(l, lakeweir.WriteOptions{}, `{"s":{"v":{"a":1}},"l":[1,"x",null,[2]],"m":{"k":{"b":2.0}}}`, `{"s":{},"l":[]}`, `{}`)
		want := l.Rows("")
		_, err := l.Open().Compact(l.Context(), lakeweir.CompactOptions{All: true})
		l.Check(err)
		rows, err := l.Snapshot().Scan(l.Context(), lakeweir.ScanOptions{})
		l.Check(err)
		defer rows.Release()
		_, err = l.Open().Write(l.Context(), rows, lakeweir.WriteOptions{Mode: lakeweir.Overwrite})
		l.Check(err)
		l.Want(want...)
		if len(l.Rows("s.v IS NULL")) != 2 {
			l.Errorf("got %q without s.v", l.Rows("s.v IS NULL"))
		}
	})
}

func TestStoredVariantNeedsNoMark(t *testing.T) {
	eachWithVariants(t, func(l *lake.Lake) {
		l.Create("v variant", lakeweir.Definition{})
		l.Write(lakeweir.WriteOptions{}, l.Batch("v struct<value binary, metadata binary>", `[{"v":{"metadata":"AQAA","value":"DAc="}},{}]`))
		l.Want("7", "null")
	})
}

func TestErasureKeepsOtherVariants(t *testing.T) {
	eachWithVariants(t, func(l *lake.Lake) {
		l.Create("id long, v variant", lakeweir.Definition{})
		loadLines(l, lakeweir.WriteOptions{}, `{"id":1,"v":{"a":[1.0]}}`, `{"id":2,"v":"secret"}`)
		_, err := l.Open().Erase(l.Context(), "id = 2", lakeweir.EraseOptions{})
		l.Check(err)
		l.Want(`1,{"a":[1.0]}`)
	})
}

func TestTextBecomesAVariantAndBack(t *testing.T) {
	eachWithVariants(t, func(l *lake.Lake) {
		l.Create("id long, v string", lakeweir.Definition{})
		l.Append("id,v", `1,"{""b"": 1, ""a"": 2.50}"`, "2,")
		l.Check(retype(l, "v variant"))
		l.Want(`1,{"a":2.50,"b":1}`, "2,null")
		l.Check(retype(l, "v string"))
		l.WantWhere("v LIKE '{%'", `1,{"a":2.50,"b":1}`)
		l.Append("id,v", "3,plain")
		l.WantError(retype(l, "v variant"), "not JSON")
	})
}

func TestValuesWithoutOrderAreNoKeys(t *testing.T) {
	t.Parallel()
	l := lake.New(t, lake.Kinds["iceberg-v3"])
	for _, kind := range []string{"variant", "geometry", "geography"} {
		for _, d := range []lakeweir.Definition{
			{Key: []string{"v"}}, {PartitionBy: "v"}, {PartitionBy: "bucket(2, v)"}, {SortBy: "v"},
			{Key: []string{"id"}, Properties: map[string]string{"lakeweir.order-column": "v"}},
		} {
			_, err := l.Open().Create(l.Context(), l.Define("id long, v "+kind, d))
			l.WantError(err, `"v"`, kind)
		}
	}
	l.Create("id long, v variant", lakeweir.Definition{})
	_, err := l.Snapshot().Scan(l.Context(), lakeweir.ScanOptions{Where: "v = '1'"})
	l.WantError(err, "IS NULL")
	l.WantError(writeError(l, l.Batch("v binary", `[{"v":"AQID"}]`), lakeweir.WriteOptions{}), "not a variant")
}

// Two points, as WKB.
const (
	here  = "0101000000000000000000f03f0000000000000040"
	there = "00000003e9400000000000000040080000000000004010000000000000"
)

func TestShapesAreCarriedAsTheyAre(t *testing.T) {
	t.Parallel()
	const columns = "id long, g geometry(EPSG:3857), on_earth geography(OGC:CRS84, karney)"
	l := lake.New(t, lakeweir.Definition{})
	l.Create(columns, lakeweir.Definition{Key: []string{"id"}})
	l.Append("id,g,on_earth", "1,"+here+","+there, "2,,")
	l.Load(keeping, "id,g", "1,"+there, "3,"+here)
	_, err := l.Open().Compact(l.Context(), lakeweir.CompactOptions{All: true})
	l.Check(err)
	l.Want("1,"+there+","+there, "2,null,null", "3,"+here+",null")
	l.WantSound()
	if d := l.Snapshot().Definition(); d.FormatVersion != 3 || !d.Schema.Equal(l.Define(columns, d).Schema) {
		l.Errorf("the table is version %d with %s", d.FormatVersion, d.Schema)
	}

	const extended = "0101000020e6100000000000000000f03f0000000000000040"
	for _, bad := range []string{"POINT (1 2)", here[:40], here + "00", extended} {
		l.WantError(loadError(l, keeping, "id,g", "4,"+bad), `"g"`, "WKB")
	}
	l.WantError(writeError(l, l.Batch("id long, g binary", `[{"id":4,"g":"AQID"}]`), keeping), "WKB")
	l.WantError(writeError(l, l.Batch("id long, g geometry", `[{"id":4}]`), keeping), "geometry in the input", "EPSG:3857")
}

func TestShapesOfAnInputAreBytesWhereTheTypeIsLacking(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		rows := l.Batch("g geometry", `[{"g":"AQEAAAAAAAAAAADwPwAAAAAAAABA"}]`)
		if l.Kind.FormatVersion != 3 {
			_, err := l.Open().Create(l.Context(), l.Define("g geometry", lakeweir.Definition{}))
			l.WantError(err, "geometry", "not supported")
		}
		l.Check(writeError(l, rows, lakeweir.WriteOptions{Definition: l.Kind}))
		l.Want(here)
		if isShape := l.Snapshot().Schema().Field(0).HasMetadata(); isShape != (l.Kind.FormatVersion == 3) {
			l.Errorf("got %s", l.Snapshot().Schema())
		}
	})
}
