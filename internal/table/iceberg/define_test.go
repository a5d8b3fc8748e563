package iceberg

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func TestTypesBecomeThoseOfTheVersion(t *testing.T) {
	const columns = "a byte, b list<short>, d timestamp_ns, e timestamptz_ns"
	for version, want := range map[int]string{
		2: "a int, b list<int>, d timestamp, e timestamptz, f string",
		3: "a int, b list<int>, d timestamp_ns, e timestamptz_ns, f string",
	} {
		f := create(t, version, columns, "")
		f.check(f.alter(func(d *format.Definition) {
			d.Schema = append(d.Schema, schema.Field{Name: "f", Type: schema.Of(schema.Void)})
		}))
		f.want("schema", f.latest().layout.Schema, want)
	}
}

func TestNoTwoFieldsShareADottedName(t *testing.T) {
	f := create(t, 2, `s struct<x int>, l list<int>, m map<string, struct<x int>>`, "")
	for name, allowed := range map[string]bool{"s.x": false, "l.element": false, "m.value.x": false, "s.y": true, "m.x": true} {
		err := f.alter(func(d *format.Definition) {
			d.Schema = append(d.Schema, schema.Field{Name: name, Type: schema.Of(schema.Int)})
		})
		if allowed {
			f.check(err)
		} else {
			f.wantError(name, err, "the same name in Iceberg")
		}
	}
}

func TestPromotionsDependOnVersionAndPartitioning(t *testing.T) {
	for _, c := range []struct {
		version               int
		from, to, partitionBy string
		allowed               bool
	}{
		{2, "int", "long", "bucket(4,c)", true}, {2, "float", "double", "c", true}, {2, "decimal(5,2)", "decimal(30,2)", "c", true},
		{2, "decimal(5,2)", "decimal(9,3)", "", false}, {2, "int", "double", "", false}, {2, "date", "timestamp", "", false},
		{3, "date", "timestamp", "day(c)", false}, {3, "date", "timestamp", "c", false}, {3, "date", "timestamptz", "", false},
		{3, "timestamp", "timestamp_ns", "", false}, {2, "map<int, int>", "map<long, int>", "", false},
	} {
		f := create(t, c.version, "c "+c.from, c.partitionBy)
		err := f.alter(func(d *format.Definition) {
			wider, column := must(schema.ParseType(c.to)), &d.Schema[0]
			if wider.Nested() {
				wider, column = wider.Fields[0].Type, &column.Type.Fields[0]
			}
			column.Type = wider
		})
		if (err == nil) != c.allowed {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestOldBoundsAndPartitionsAreReadInTheNewType(t *testing.T) {
	f := create(t, 3, "i int, f float, d date", "i,f", "commit.manifest.min-count-to-merge=2")
	values := []schema.Value{schema.IntValue(-5), schema.FloatValue(1.5), schema.IntValue(-2)}
	file := dataFile("a", values[:2]...)
	file.Stats = schema.Pack(map[int]schema.Stats{1: schema.StatsOf(values[0], 1), 2: schema.StatsOf(values[1], 1), 3: schema.StatsOf(values[2], 1)})
	narrow := f.append(file)
	f.check(f.alter(func(d *format.Definition) {
		d.Schema[0].Type.Kind, d.Schema[1].Type.Kind, d.Schema[2].Type.Kind = schema.Long, schema.Double, schema.Timestamp
		d.Rewritten = true // which other writers do not ask
	}))
	for i := range 3 {
		got := f.file("a")
		f.want("values", []any{got.Partition, got.Stats.Map()[1].Min.Int(), got.Stats.Map()[2].Max.Float(), got.Stats.Map()[3].Min.Int()},
			[]any{file.Partition, -5, 1.5, (-48 * time.Hour).Microseconds()})
		f.append(dataFile(i, values[:2]...))
	}
	f.want("schema of the old version", must(f.open().At(t.Context(), narrow.Version)).Layout().Schema, "i int, f float, d date")
}

func TestSpecsAndOrdersAreReused(t *testing.T) {
	f := create(t, 2, "id long, at timestamp, extra int", "bucket(4,id)")
	step := func(partitionBy, sortBy, want string) {
		t.Helper()
		f.check(f.alter(func(d *format.Definition) { d.PartitionBy, d.SortBy = partitionBy, sortBy }))
		layout := f.latest().layout
		got := []any{layout.Order.ID, layout.Spec.ID}
		for _, field := range layout.Spec.Fields {
			got = append(got, field.ID, field.Name)
		}
		f.want("order, spec and fields", got, want)
	}
	step("day(at),bucket(4,id)", "at", "[1 1 1001 at_day 1000 id_bucket]")
	step("bucket(8,id)", "at desc", "[2 2 1002 id_bucket_1002]")
	step("bucket(4,id)", "at", "[1 0 1000 id_bucket]")
	step("", "", "[0 3]")
	f.wantError("dropping", f.alter(func(d *format.Definition) { d.Schema = d.Schema[1:] }), "was partitioned")
	step("day(at)", "", "[0 4 1001 at_day]")
	f.wantError("renaming", f.alter(func(d *format.Definition) { d.Schema[2].Name = "at_day" }), "partition field")
	f.check(f.alter(func(d *format.Definition) { d.Schema = d.Schema[:2] }))
	f.want("dropped", f.latest().layout.Dropped, "extra int")
}

func TestKeyBecomesIdentifiersWhereItMay(t *testing.T) {
	f := create(t, 2, "a long not null, b string, c double not null", "")
	for key, want := range map[string][]int{"a": {1}, "b": nil, "c": nil} {
		f.check(f.alter(func(d *format.Definition) { d.Key = []string{key} }))
		f.want("identifiers for "+key, f.latest().layout.Identifiers, want)
	}
	rename := func(column int, name string) {
		f.edit(func(doc object) {
			for _, s := range doc["schemas"].([]any) {
				s.(object)["fields"].([]any)[column].(object)["name"] = name
			}
		})
	}
	f.check(f.alter(func(d *format.Definition) { d.Key = []string{"a"} }))
	rename(0, "renamed")
	f.want("key that another engine renamed", f.latest().layout.Key, "[1]")
	f.check(f.alter(func(d *format.Definition) { d.Key = []string{"b"} }))
	rename(1, "lost")
	_, err := f.tryCommit(format.Change{})
	f.wantError("a key that is lost", err, "set the key again")
}

func TestNameMappingFollowsTheSchema(t *testing.T) {
	f := create(t, 2, "a long, l list<struct<x int>>", "")
	adopt := func() error {
		_, err := f.tryCommit(format.Change{Adopted: true})
		return err
	}
	f.check(adopt())
	f.want("mapping", f.latest().state.Properties[metadata.MappingProperty], `[{"field-id":1,"names":["a"]},`+
		`{"field-id":2,"names":["l"],"fields":[{"field-id":3,"names":["element"],"fields":[{"field-id":4,"names":["x"]}]}]}]`)
	f.check(f.alter(func(d *format.Definition) { d.Schema[0].Name = "b" }))
	f.check(adopt())
	f.check(f.alter(func(d *format.Definition) {
		d.Schema = append(d.Schema, schema.Field{Name: "a", Type: schema.Of(schema.Int)})
	}))
	columns := f.latest().layout.Schema
	f.want("aliases", []any{columns[0].Aliases, columns[2].Aliases, f.latest().layout.Files.OnlyAliases}, "[[a b] [] true]")
	f.wantError("a name with two meanings", adopt(), `"a" is another column`)
}

func TestDefaultsNeedVersionThree(t *testing.T) {
	var added schema.Schema
	for name, value := range map[string]schema.Value{
		"timestamptz": schema.IntValue(-1), "double": schema.FloatValue(0.1), "binary": schema.BytesValue("\x00\xFF"), "boolean": schema.BoolValue(false),
	} {
		added = append(added, schema.Field{Name: name, Type: must(schema.ParseType(name)), Required: true, Initial: value, Default: value})
	}
	add := func(d *format.Definition) { d.Schema = slices.Concat(d.Schema, added) }
	f := create(t, 2, "id long", "")
	f.wantError("v2", f.alter(add), "format version 3")
	f = create(t, 3, "id long", "")
	f.check(f.alter(add))
	for i, got := range f.latest().layout.Schema[1:] {
		f.want(got.Name, []any{got.Initial, got.Default}, []any{added[i].Initial, added[i].Default})
	}
	f.wantError("another initial value", f.alter(func(d *format.Definition) { d.Schema[1].Initial = schema.Value{} }), "cannot change")
}

func TestWhatCannotBeHandledIsNamed(t *testing.T) {
	for want, edit := range map[string]func(object){
		"interval": func(doc object) {
			doc["schemas"].([]any)[0].(object)["fields"].([]any)[1].(object)["type"] = "interval"
		},
		"format version 4":  func(doc object) { doc["format-version"] = 4 },
		"encryption.key-id": func(doc object) { doc["properties"].(object)["encryption.key-id"] = "k" },
		"hilbert": func(doc object) {
			doc["partition-specs"].([]any)[0].(object)["fields"].([]any)[0].(object)["transform"] = "hilbert"
		},
	} {
		f := create(t, 3, "id long, v string", "id")
		f.append(dataFile("a", schema.IntValue(7)))
		f.edit(edit)
		s, err := f.open().Latest(t.Context())
		if err == nil {
			f.want("partition", f.file("a").Partition[0].Bytes(), "7")
			err = s.Writable()
		}
		f.wantError(want, err, want)
		f.want("unsupported", errors.Is(err, format.ErrUnsupported), true)
	}
}

func TestPropertiesShapeTheLayout(t *testing.T) {
	f := create(t, 0, "id long", "", "format-version=3", "write.parquet.compression-codec=gzip", "write.parquet.compression-level=4",
		"write.target-file-size-bytes=1000", "write.parquet.row-group-size-bytes=100", "write.data.path=file:/elsewhere",
		"history.expire.max-snapshot-age-ms=9223372036854775807")
	l := f.latest().layout
	f.want("layout", []any{l.FormatVersion, l.Files.Compression, l.Files.CompressionLevel, l.Files.TargetSize, l.Files.RowGroupSize,
		l.Files.Folder, l.Retention > 100*365*24*time.Hour}, "[3 gzip 4 1000 100 /elsewhere true]")
}
