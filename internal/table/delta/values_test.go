package delta

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"pgregory.net/rapid"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/testkit/property"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func TestPathsAreDecodedOnce(t *testing.T) {
	for uri, want := range map[string]string{
		"p=a%2525c/x.parquet":      "s3://b/t/p=a%25c/x.parquet",
		"p=a+b%20c/x":              "s3://b/t/p=a+b c/x",
		"time=03:06:40/x":          "s3://b/t/time=03:06:40/x",
		"a%3A/x":                   "s3://b/t/a:/x",
		"100%/x":                   "s3://b/t/100%/x",
		"./a//x":                   "s3://b/t/a/x",
		"../other/x":               "s3://b/other/x",
		"/top/x":                   "s3://b/top/x",
		"s3a://c/a%20b/x":          "s3://c/a b/x",
		"file:/data/x":             "/data/x",
		"file:///data/%C3%B1/x%3F": "/data/ñ/x?",
	} {
		if got, err := resolvePath("s3://b/t", uri); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", uri, got, err, want)
		}
	}
	property.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a-z %:?#+=ñ@\[]{1,8}`)
		location := rapid.SampledFrom([]string{"/t/", "/else where/", "s3://b/"}).Draw(t, "root") +
			name.Draw(t, "folder") + "/" + name.Draw(t, "file")
		uri := recordPath("/t", location)
		if got, err := resolvePath("/t", uri); got != location || err != nil || strings.ContainsAny(uri, " ?#+ñ[") {
			t.Fatalf("%s is recorded as %s, and read as %s, %v", location, uri, got, err)
		}
	})
}

func TestPartitionValuesAreSpelledAsTheProtocolSays(t *testing.T) {
	for _, c := range []struct{ typeName, value, logged string }{
		{"decimal(5,2)", "-1.5", "-1.50"},
		{"decimal(5,2)", "-0.05", "-0.05"},
		{"string", "/x/ 5%41 k=v q?#+ ñ", "/x/ 5%41 k=v q?#+ ñ"},
		{"double", "-0.0", "-0.0"},
		{"float", "NaN", "NaN"},
		{"double", "-inf", "-Infinity"},
		{"boolean", "true", "true"},
		{"binary", "016869", `\u0001hi`},
		{"date", "0001-01-01", "0001-01-01"},
		{"timestamptz", "2026-01-02T04:04:05.000006+01:00", "2026-01-02T03:04:05.000006Z"},
		{"timestamp", "1969-12-31T23:59:59.5", "1969-12-31 23:59:59.500000"},
	} {
		l := newLake(t)
		l.create("id long, p "+c.typeName, "p", propStatsAsStruct+"=true")
		value := l.value(c.typeName, c.value)
		l.append(dataFile("a", value), dataFile("b", schema.Value{}))
		l.inCommit(1, `"partitionValues":{"p":"`+c.logged+`"}`, `"partitionValues":{"p":null}`)
		l.checkpoint()
		files := l.files()
		l.equal(c.value, []schema.Value{files[0].Partition[0], files[1].Partition[0]}, []schema.Value{value, {}})
	}

	l := newLake(t)
	l.create("id long, p binary", "p")
	l.refused(l.try(format.Change{Add: []format.DataFile{dataFile("a", schema.BytesValue(""))}}), "would read as null")
	l.refused(l.try(format.Change{Add: []format.DataFile{dataFile("a", schema.BytesValue("\xff"))}}), "only UTF-8")
}

func TestStatisticsOfOthersBecomeTrueBounds(t *testing.T) {
	long := strings.Repeat("a", 31)
	const wasFloat = `"delta.typeChanges":[{"fromType":"float","toType":"double"}]`
	for _, c := range []struct{ typeName, notes, low, high, want string }{
		{"timestamp", "", `"2025-04-01T10:00:00.250+02:00"`, `"2025-04-01T08:00:00.250Z"`, "2025-04-01T08:00:00.25Z 2025-04-01T08:00:00.250999Z"},
		{"timestamp", "", `"1850-01-01T00:00:00.000-07:52"`, `null`, "1850-01-01T07:51:00Z null"},
		{"timestamp_ntz", "", `"2025-04-01"`, `"2025-04-01 08:00:00"`, "2025-04-01T00:00:00 2025-04-01T08:00:00.000999"},
		{"string", "", `"a"`, `"b"`, "a b"},
		{"string", "", `"a"`, `"` + long + `b"`, "a " + long + "c"},
		{"string", "", `"a"`, `"` + long + "b\uFFFD" + `"`, "a " + long + "c"},
		{"double", "", `0`, `"NaN"`, "-0.0 null"},
		{"double", "", `"-Infinity"`, `-0.0`, "-Infinity 0.0"},
		{"float", "", `1.100000023841858`, `1.2`, "1.1 1.2"},
		{"double", wasFloat, `0.7`, `1.1`, "0.699999988079071 1.100000023841858"},
		{"decimal(10,2)", "", `1.1`, `1234.5599999999999`, "1.10 1234.56"},
		{"decimal(30,2)", "", `"123456789012345678901.23"`, `1e40`, "123456789012345678901.23 null"},
		{"long", "", `9`, `1`, "null null"},
		{"long", "", `"x"`, `{}`, "null null"},
		{"binary", "", `"61"`, `"62"`, "null null"},
	} {
		l := newLake(t)
		l.write(0, plainProtocol, metadataLine(nil, nil, fieldText("v", c.typeName, c.notes)),
			addLine("a", fmt.Sprintf(`{"numRecords":2,"minValues":{"v":%s},"maxValues":{"v":%s}}`, c.low, c.high)))
		column, stats := l.layout().Schema[0].Type, l.files()[0].Stats.Map()[1]
		l.equal(c.typeName+" "+c.low+" "+c.high, column.Format(stats.Min)+" "+column.Format(stats.Max), c.want)
		l.equal("NaNs of "+c.typeName+" are unknown", stats.NaNs == schema.Unknown, column.IsFloating())
	}
}

func TestDecimalsThatWentThroughADoubleAreStillEnclosed(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		column := schema.DecimalOf(38, rapid.IntRange(0, 30).Draw(t, "scale"))
		unscaled, _ := new(big.Int).SetString(rapid.StringMatching(`-?[0-9]{1,37}`).Draw(t, "digits"), 10)
		value := schema.DecimalValue(decimal128.FromBigInt(unscaled))
		rounded, _ := unscaled.Float64()
		text := strconv.FormatFloat(rounded/math.Pow10(column.Scale), 'g', -1, 64)
		low, high := decimalBound(column, text, -1), decimalBound(column, text, +1)
		if low.IsNull() || low.Compare(value) > 0 || high.Compare(value) < 0 {
			t.Fatalf("%s, logged as %s, has the bounds %s and %s", column.Format(value), text, column.Format(low), column.Format(high))
		}
	})
}

func TestStatisticsAreWrittenExactly(t *testing.T) {
	const digits = "1234567890123456789012345678.0123456789"
	for _, settings := range [][]string{nil, {propStatsAsStruct + "=true", propStatsAsJSON + "=false"}} {
		l := newLake(t)
		l.create("d decimal(38,10), at timestamptz, s struct<x string, l list<int>>, nan double, inf float, top string", "", settings...)
		bounds := func(typeName, low, high string) schema.Stats {
			return schema.Stats{Nulls: 1, Min: l.value(typeName, low), Max: l.value(typeName, high)}
		}
		file, top := dataFile("a"), strings.Repeat("\U0010FFFF", 40)
		file.Stats = schema.Pack(map[int]schema.Stats{
			1: bounds("decimal(38,10)", "-"+digits, digits),
			2: bounds("timestamptz", "1969-12-31T23:59:59.999900Z", "2025-04-01T08:00:00.250700Z"),
			4: bounds("string", "a"+strings.Repeat("ж", 40), "a"+strings.Repeat("ж", 40)),
			5: {Nulls: 3},
			6: {NaNs: 1, Min: schema.FloatValue(1), Max: schema.FloatValue(2)},
			7: {Min: schema.FloatValue(0.5), Max: schema.FloatValue(math.Inf(1))},
			8: bounds("string", "a", top),
		})
		l.append(file)
		short := "a" + strings.Repeat("ж", 30)
		l.inCommit(1, `{"numRecords":10,`+
			`"minValues":{"d":-`+digits+`,"at":"1969-12-31T23:59:59.999Z","s":{"x":"`+short+`ж"},"inf":0.5,"top":"a"},`+
			`"maxValues":{"d":`+digits+`,"at":"2025-04-01T08:00:00.250Z","s":{"x":"`+short+`з"}},`+
			`"nullCount":{"d":1,"at":1,"s":{"x":1},"nan":0,"inf":0,"top":1}}`)
		before := l.files()[0].Stats.Map()
		l.equal("decimal bounds", []schema.Value{before[1].Min, before[1].Max}, []schema.Value{file.Stats.Map()[1].Min, file.Stats.Map()[1].Max})
		l.checkpoint()
		l.equal("statistics after a checkpoint", l.files()[0].Stats.Map(), before)
	}
}

func TestAMaximumOfZeroHasNoSign(t *testing.T) {
	l := newLake(t)
	l.create("z double", "")
	file := dataFile("a")
	file.Stats = schema.Pack(map[int]schema.Stats{1: {Min: schema.FloatValue(-1.5), Max: l.value("double", "-0.0")}})
	l.append(file)
	l.inCommit(1, `"maxValues":{"z":0.0}`)
}

func TestDeletesLoosenStatisticsAndKeepTheRest(t *testing.T) {
	l := newLake(t)
	l.write(0, protocolLine([]string{deletionVectors}, []string{deletionVectors}),
		metadataLine(properties{propVectors: "true"}, nil, fieldText("a", "long", ""), fieldText("b", "long", "")),
		`{"add":{"path":"x%2by","size":5,"modificationTime":6,"tags":{"theirs":"kept"},"clusteringProvider":"liquid",`+
			`"stats":"{\"more\":1,\"nullCount\":{\"a\":0,\"b\":4},\"numRecords\":10,\"tightBounds\":true}"}}`)
	l.commit(format.Change{Operation: format.Delete, Deletes: []format.Deletes{{File: l.files()[0], Rows: dv.Of(1, 4)}}})
	l.inCommit(1, `{"remove":{"path":"x%2by"`, `{"add":{"path":"x%2by","partitionValues":{},"size":5,"modificationTime":6,"dataChange":true,`+
		`"stats":"{"numRecords":10,"more":1,"nullCount":{"a":0,"b":4},"tightBounds":false}","tags":{"theirs":"kept"}`,
		`"offset":1,"sizeInBytes":36,"cardinality":2},"clusteringProvider":"liquid"`)
	stats := l.files()[0].Stats.Map()
	l.equal("nulls", []int64{stats[1].Nulls, stats[2].Nulls}, "[0 -1]")
	l.refused(l.try(format.Change{Deletes: []format.Deletes{{File: l.files()[0], Rows: dv.Of(10)}}}), "has 10 rows")
}

func TestVectorsAreFoundInEveryKindOfStorage(t *testing.T) {
	l := newLake(t)
	find := func(storage, where string, offset *int32, size int32) format.DeleteFile {
		file, err := (&vector{storage, where, offset, size, 2}).deleteFile("s3://table")
		l.check(err)
		return file
	}
	const name = "deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin"
	byUUID := find("u", "ab^-aqEH.-t@S}K{vb[*k^", new(int32(4)), 40)
	l.equal("by UUID", fmt.Sprint(byUUID.Path, " ", byUUID.Offset, byUUID.Length), "s3://table/ab/"+name+" 4 48")
	l.equal("by path", find("p", "s3://other/a%20b/"+name, nil, 40).Path, "s3://other/a b/"+name)

	frame, err := dv.AppendFrame(nil, dv.Of(3, 7, 11))
	l.check(err)
	body := frame[4 : len(frame)-4]
	padded := append(body[:len(body):len(body)], make([]byte, -len(body)&3)...)
	rows, err := dv.ParseBody(find("i", encodeZ85(padded), nil, int32(len(body))).Inline)
	l.check(err)
	l.equal("inline", rows.ToArray(), "[3 7 11]")
}

func TestRowsThatMoveKeepAPartitionInstantWithoutAZone(t *testing.T) {
	l := newLake(t)
	l.create("id long, at timestamptz", "at")
	l.write(1, `{"add":{"path":"old","partitionValues":{"at":"2024-01-01 00:00:00"},"size":100,"modificationTime":1,"dataChange":true}}`)
	old := l.files()
	l.commit(format.Change{Operation: format.Compact, Remove: old, Add: []format.DataFile{dataFile("moved", old[0].Partition...)}})
	l.inCommit(2, `"path":"moved","partitionValues":{"at":"2024-01-01 00:00:00"}`)
	l.commit(format.Change{Operation: format.Overwrite, Remove: l.files(), Add: []format.DataFile{dataFile("new", old[0].Partition...)}})
	l.inCommit(3, `"path":"new","partitionValues":{"at":"2024-01-01T00:00:00.000000Z"}`)
}
