package delta

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func TestNewTableHasTheLowestProtocolThatFits(t *testing.T) {
	const base = "appendOnly invariants "
	for _, c := range []struct{ columns, partitionBy, setting, want string }{
		{"id long not null, u uuid, at timestamptz_ns", "", "owner=me", "1 2 [] []"},
		{"id long", "", "delta.constraints.positive=id > 0", "1 3 [] []"},
		{"id long", "", propChangeFeed + "=true", "1 4 [] []"},
		{"id long, at timestamptz", "month(at)", "owner=me", "1 4 [] []"},
		{`s struct<"a b" int>`, "", "owner=me", "3 7 [columnMapping] [" + base + "columnMapping]"},
		{"id long", "", format.KeyProperty + "=id", "3 7 [deletionVectors] [" + base + "deletionVectors]"},
		{"l list<timestamp>", "", "owner=me", "3 7 [timestampNtz] [" + base + "timestampNtz]"},
		{`"a b" timestamp`, "", "owner=me", "3 7 [timestampNtz columnMapping] [" + base + "timestampNtz columnMapping]"},
		{"id long", "", propRowTracking + "=true", "1 7 [] [" + base + "rowTracking domainMetadata]"},
		{`"a b" long`, "", propCommitTimes + "=TRUE", "3 7 [columnMapping] [" + base + "inCommitTimestamp columnMapping]"},
		{"id long", "", propCheckpointPolicy + "=v2", "3 7 [v2Checkpoint] [" + base + "v2Checkpoint]"},
		{"id long", "", "delta.feature.domainMetadata=supported", "1 7 [] [" + base + "domainMetadata]"},
		{"id long", "", propMinWriter + "=3", "1 3 [] []"},
	} {
		l := newLake(t)
		l.create(c.columns, c.partitionBy, c.setting)
		l.checkpoint()
		p := l.latest().protocol
		l.equal(c.columns+" "+c.setting, fmt.Sprint(p.MinReaderVersion, p.MinWriterVersion, p.ReaderFeatures, p.WriterFeatures), c.want)
		again, err := l.latest().Propose(l.layout().Definition())
		l.check(err)
		if !reflect.DeepEqual(again, l.layout()) {
			t.Errorf("%s %s: its own definition changes the table:\n%+v\n%+v", c.columns, c.setting, again, l.layout())
		}
	}
}

func TestWhatDeltaCannotHoldIsRefusedByName(t *testing.T) {
	for _, c := range []struct{ columns, partitionBy, setting, words string }{
		{"s struct<at time>", "", "", `"s.at" has the type time`},
		{"s struct<a int, A int>", "", "", "only in letter case"},
		{"id long, v int", "bucket(4,id)", "", "partitioning by bucket"},
		{"id long, v int", "truncate(4,id)", "", "partitioning by truncate"},
		{"id long, s struct<a int>", "s.a", "", `nested field "s.a"`},
		{"id long", "id", "", "every column is a partition column"},
		{"_change_type string", "", propChangeFeed + "=true", "change data feed"},
		{"id long", "", "delta.feature.catalogManaged=supported", "catalogManaged"},
		{"id long", "", "delta.enableIcebergCompatV2=true", "enableIcebergCompatV2"},
		{"id long", "", "delta.appendonly=true", "is spelled delta.appendOnly"},
		{"id long, p int", "p", propStatsColumns + "=id,p", "other than partition columns"},
		{"id long", "", propCheckpointInterval + "=0", "a number from 1"},
		{"id long", "", propLogRetention + "=30d", "interval 7 days"},
	} {
		l := newLake(t)
		_, err := l.latest().Propose(l.definition(c.columns, c.partitionBy, c.setting))
		l.refused(err, c.words)
	}
}

func TestUnknownFeaturesAreRefusedByName(t *testing.T) {
	id := fieldText("id", "long", "")
	for words, log := range map[string][]string{
		"catalogManaged":   {protocolLine([]string{"catalogManaged"}, []string{"catalogManaged"}), metadataLine(nil, nil, id)},
		"reader version 4": {`{"protocol":{"minReaderVersion":4,"minWriterVersion":7}}`, metadataLine(nil, nil, id)},
		"type interval":    {plainProtocol, metadataLine(nil, nil, fieldText("v", "interval", ""))},
		"from long to string": {plainProtocol, metadataLine(nil, nil,
			fieldText("v", "string", `"delta.typeChanges":[{"fromType":"long","toType":"string"}]`))},
	} {
		l := newLake(t)
		l.write(0, log...)
		_, err := l.tryFiles()
		l.refused(err, words)
		l.equal(words+" is unsupported", errors.Is(err, format.ErrUnsupported), true)
	}
	for name, metadata := range map[string]string{
		"fromTheFuture": metadataLine(nil, nil, id),
		identityColumns: metadataLine(nil, nil, fieldText("id", "long", `"delta.identity.start":1`)),
		icebergCompatV1: metadataLine(properties{propIcebergCompat + "V1": "true"}, nil, id),
	} {
		l := newLake(t)
		l.write(0, protocolLine(nil, []string{name}), metadata, addLine("a", ""))
		l.equal("files", l.fileNames(), "[a]")
		l.refused(l.latest().Writable(), name)
		l.refused(l.try(format.Change{Operation: format.Append}), name)
	}

	l := newLake(t)
	l.write(0, protocolLine([]string{"vacuumProtocolCheck"}, []string{"vacuumProtocolCheck", "fromTheFuture"}), metadataLine(nil, nil, id))
	_, err := l.table().Expire(t.Context(), format.ExpireOptions{})
	l.refused(err, "fromTheFuture")
	_, err = l.table().Tidy(t.Context(), l.latest().Ref(), true)
	l.refused(err, "fromTheFuture")
}

func TestProtocolIsNeverRaisedUnasked(t *testing.T) {
	l := newLake(t)
	l.write(0, plainProtocol, metadataLine(properties{propVectors: "true", propMappingMode: "name"}, nil, fieldText("id", "long", "")),
		addLine("a", `{"numRecords":2}`))
	l.check(l.alter(func(d *format.Definition) {
		d.Key, d.PositionDeletes = []string{"id"}, true
		d.Schema = append(d.Schema, schema.Field{Name: "more", Type: schema.Of(schema.Int)})
	}))
	l.equal("protocol", l.layout().Protocol, "reader 1, writer 2")
	l.refused(l.try(format.Change{Deletes: []format.Deletes{{File: l.files()[0], Rows: dv.Of(0)}}}), "by position")
}

func TestRulesForRowsReachTheLayout(t *testing.T) {
	l := newLake(t)
	l.write(0, protocolLine(nil, []string{invariants, checkConstraints, generatedColumns, allowColumnDefaults}),
		metadataLine(properties{"delta.constraints.small": "a < 9"}, nil,
			fieldText("a", "long", `"delta.invariants":"{\"expression\":{\"expression\":\"a > 3\"}}"`),
			fieldText("b", "long", `"delta.generationExpression":"a + 1"`),
			fieldText("c", "string", `"CURRENT_DEFAULT":"'x'","__CHAR_VARCHAR_TYPE_STRING":"varchar(5)"`)))
	rules := l.layout().Rows
	l.equal("checks", rules.Checks, "[{small a < 9} {invariant of a a > 3} {c varchar(5) `c` IS NULL OR LENGTH(`c`) <= 5}]")
	l.equal("generated", rules.Generated, "map[2:a + 1]")
	l.equal("defaults", rules.Defaults, "map[3:'x']")
	l.refused(l.alter(func(d *format.Definition) { d.Schema[0].Name = "z" }), "uses it")
	l.check(l.alter(func(d *format.Definition) { d.Schema[2].Name = "z" }))
}

func TestPropertiesShapeTheFiles(t *testing.T) {
	for setting, want := range map[string]string{
		"owner=me":                                        "[2 4 5 7] snappy 0 true",
		propStatsCount + "=2":                             "[2 4] snappy 0 true",
		propStatsColumns + "=z,`s`.`y`":                   "[5 7] snappy 0 true",
		propCodec + "=ZSTD":                               "[2 4 5 7] zstd 0 true",
		propTargetSize + "=2mb":                           "[2 4 5 7] snappy 2097152 true",
		propStorePartitions + "=true":                     "[2 4 5 7] snappy 0 false",
		featurePrefix + materializeColumns + "=supported": "[2 4 5 7] snappy 0 false",
	} {
		l := newLake(t)
		l.create("p int, a int, s struct<x int, y int>, l list<int>, z int", "p", setting)
		rules := l.layout().Files
		l.equal(setting, fmt.Sprintf("%v %s %d %v", rules.Stats, rules.Compression, rules.TargetSize, rules.OmitPartitionColumns), want)
	}
}

func TestAppendOnlyTableTakesCompactions(t *testing.T) {
	l := newLake(t)
	l.create("id long", "", propAppendOnly+"=true")
	l.append(dataFile("a"))
	l.refused(l.try(format.Change{Operation: format.Overwrite, Remove: l.files()}), propAppendOnly)
	l.commit(format.Change{Operation: format.Compact, Remove: l.files(), Add: []format.DataFile{dataFile("b")}})
	l.inCommit(2, `"operation":"OPTIMIZE"`)
	l.equal("actions that change data", strings.Count(l.read(2), `"dataChange":true`), 0)
}

func TestChangeFilesAreLoggedByPhysicalPartition(t *testing.T) {
	l := newLake(t)
	l.create(`id long, "p q" int`, `"p q"`, propChangeFeed+"=true")
	l.equal("folder", l.layout().ChangeFeed, folder+"/_change_data")
	l.commit(format.Change{Operation: format.Upsert, Feed: []format.DataFile{dataFile("_change_data/p q=1/c", schema.IntValue(1))}})
	l.inCommit(1, `{"cdc":{"path":"_change_data/p%20q=1/c","partitionValues":{"`+l.layout().Schema[1].Stored+`":"1"},"size":100,"dataChange":false}}`)
	l.equal("live files", len(l.files()), 0)
}

func TestRowIDsAreUniqueAndLast(t *testing.T) {
	l := newLake(t)
	l.create("id long", "", propVectors+"=true")
	l.append(dataFile("a"))
	l.set(propRowTracking, "true")
	stale := l.latest()
	change := format.Change{Operation: format.Append, Add: []format.DataFile{dataFile("c"), dataFile("d")}}
	l.append(dataFile("b"))
	if _, err := stale.table.Commit(t.Context(), stale, &change); !errors.Is(err, format.ErrLostRace) {
		t.Fatalf("got %v", err)
	}
	l.checkpoint()
	l.commit(change)
	l.commit(format.Change{Operation: format.Delete, Deletes: []format.Deletes{{File: l.files()[1], Rows: dv.Of(0)}}})
	l.inCommit(4, `"configuration":"{"rowIdHighWaterMark":39}"`, `"delta.rowTracking.preserved":"true"`)
	var got []string
	for _, f := range l.files() {
		got = append(got, fmt.Sprint(f.Recorded, f.FirstRowID, "@", f.RowVersion))
	}
	l.equal("first ids and versions", got, "[a0@2 b10@3 c20@4 d30@4]")
	l.equal("lineage column", strings.HasPrefix(l.layout().Lineage.RowID.Name, "_row-id-col-"), true)
	faults, err := l.latest().Check(t.Context())
	l.check(err)
	l.equal("faults", faults, "[]")

	l.check(l.alter(func(d *format.Definition) {
		d.Properties[propRowTracking], d.Properties[propRowsSuspended] = "false", "true"
	}))
	l.append(dataFile("e"))
	l.equal("first id while suspended", l.files()[4].FirstRowID, schema.Unknown)
}

func TestInCommitTimestampsRise(t *testing.T) {
	l := newLake(t)
	l.create("id long", "")
	ahead := time.Now().Add(time.Hour).UnixMilli()
	l.store.SetModified(l.table().commitPath(0), time.UnixMilli(ahead))
	l.set(propCommitTimes, "true")
	l.checkpoint()
	l.append(dataFile("a"))
	l.inCommit(1, fmt.Sprintf(`%q:"%d"`, propCommitTimesStart, ahead+1), fmt.Sprintf(`%q:"1"`, propCommitTimesVersion))
	for version := int64(1); version <= 2; version++ {
		want := fmt.Sprintf(`{"commitInfo":{"inCommitTimestamp":%d,`, ahead+version)
		l.equal("start of the commit", l.read(version)[:len(want)], want)
	}
}

func TestWhatWeDoNotUnderstandIsKept(t *testing.T) {
	const notes = `"big":12345678901234567890,"theirs":{"a":[1.50]}`
	l := newLake(t)
	l.write(0, protocolLine([]string{v2Checkpoint}, []string{v2Checkpoint, domainMetadata, clustering}),
		strings.Replace(metadataLine(properties{"theirs": "kept", propStatsCount: "1"}, nil,
			fieldText("a", "long", notes), fieldText("b", "long", ""), fieldText("c", "long", "")), `"format"`, `"name":"n","format"`, 1),
		`{"domainMetadata":{"domain":"delta.clustering","configuration":"{\"clusteringColumns\":[[\"c\"]]}"}}`,
		`{"domainMetadata":{"domain":"app","configuration":"x"}}`, `{"domainMetadata":{"domain":"gone","configuration":"y"}}`,
		`{"someNewAction":{}}`)
	l.write(1, `{"domainMetadata":{"domain":"gone","configuration":"y","removed":true}}`)
	l.checkpoint()
	l.delete(versionName(0)+".json", versionName(1)+".json")
	l.equal("clustering and statistics", fmt.Sprint(l.layout().Clustering, l.layout().Files.Stats), "[3] [1 3]")
	l.refused(l.alter(func(d *format.Definition) { d.Schema = d.Schema[:2] }), "clustered by it")
	l.check(l.alter(func(d *format.Definition) { d.Schema[0].Name, d.Schema[2].Name = "x", "z" }))
	l.inCommit(2, `"name":"n"`, `"big":12345678901234567890`, `"theirs":{"a":[1.50]}`, `"theirs":"kept"`)
	s := l.latest()
	l.equal("domains", fmt.Sprint(len(s.domains), *s.domains["app"], s.Layout().Clustering), "2 {app x false} [3]")

	var described []int64
	l.check(s.table.readActions(t.Context(), s.checkpoint.parts[0], []string{"checkpointMetadata"}, func(a *action) error {
		if a.CheckpointMetadata != nil {
			described = append(described, a.CheckpointMetadata.Version)
		}
		return nil
	}))
	l.equal("checkpointMetadata", described, "[1]")
}

func TestTimePartitionsAreGeneratedColumns(t *testing.T) {
	l := newLake(t)
	l.create("at timestamptz, local timestamp, d date", "month(at),hour(local),year(d)")
	layout := l.layout()
	l.equal("columns", layout.Schema[3:], "at_month date, local_hour int, d_year int")
	l.equal("month", layout.Rows.Generated[4], "TRUNC(DATE_ADD(DATE '1970-01-01', CAST(FLOOR(CAST(`at` AS BIGINT) / 86400) AS INT)), 'MM')")
	for _, columns := range []schema.Schema{layout.Schema, layout.Schema[:3]} {
		again, err := l.latest().Propose(format.Definition{Schema: columns, PartitionBy: "month(at),hour(local),year(d)"})
		l.check(err)
		l.equal("the same partitioning again is equal", reflect.DeepEqual(again, layout), true)
	}
	l.refused(l.alter(func(d *format.Definition) { d.PartitionBy = "day(at)" }), "changing the partitioning")
	l.refused(l.alter(func(d *format.Definition) { d.Schema, d.PartitionBy = d.Schema[1:], "at_month,local_hour,d_year" }), "uses it")
	l.check(l.alter(func(d *format.Definition) {
		d.Schema[2].Name, d.PartitionBy = "da`y", "month(at),hour(local),year(\"da`y\")"
	}))
	l.equal("year after a rename", l.layout().Rows.Generated[6], "YEAR(CAST(`da``y` AS DATE))")
}

func TestRenamesAndDropsKeepOldFilesRight(t *testing.T) {
	l := newLake(t)
	l.create("id long, gone int, p int, l list<struct<x int>>", "p", format.KeyProperty+"=id", propStatsColumns+"=id,gone")
	l.append(dataFile("a", schema.IntValue(5)))
	before := l.layout()
	l.check(l.alter(func(d *format.Definition) {
		d.Schema[0].Name, d.Schema[2].Name, d.Schema[1].ID = "key", "q", 0
		d.Key, d.PartitionBy, d.SortBy = []string{"key"}, "q", "key desc"
	}))
	after := l.layout()
	l.equal("stored names", []string{after.Schema[0].Stored, after.Schema[1].Stored[:4], after.Schema[2].Stored}, "[id col- p]")
	l.equal("ids", []int{after.Schema[0].ID, after.Schema[1].ID, after.Schema[3].Type.Fields[0].ID}, []int{1, 6, before.Schema[3].Type.Fields[0].ID})
	l.equal("properties", after.Properties[propMaxColumnID]+" "+after.Properties[propStatsColumns], "6 `key`")
	l.equal("partition", l.files()[0].Partition, []schema.Value{schema.IntValue(5)})
	l.equal("matched by name", after.Files.MatchByName, true)

	lines := strings.Split(l.read(2), "\n")
	metadata := lines[slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, `{"metaData"`) })]
	l.write(3, strings.Replace(metadata, `{\"name\":\"key\"`, `{\"name\":\"theirs\"`, 1))
	renamed := l.layout()
	l.equal("key and order after another engine's rename", fmt.Sprint(renamed.Definition().Key, renamed.Order), fmt.Sprint([]string{"theirs"}, after.Order))
}

func TestWideningIsRecorded(t *testing.T) {
	l := newLake(t)
	l.create("a int, m map<string, list<float>>, n long", "")
	l.check(l.alter(func(d *format.Definition) {
		d.Schema[0].Type = schema.Of(schema.Long)
		d.Schema[1].Type.Fields[1].Type.Fields[0].Type = schema.Of(schema.Double)
	}))
	l.inCommit(1, `"readerFeatures":["typeWidening"]`, `"delta.enableTypeWidening":"true"`,
		`"delta.typeChanges":[{"fromType":"integer","toType":"long"}]`,
		`"delta.typeChanges":[{"fieldPath":"value.element","fromType":"float","toType":"double"}]`)
	l.refused(l.alter(func(d *format.Definition) { d.Schema[2].Type = schema.DecimalOf(19, 0) }), "from long to decimal(19,0)")
	l.set(propTypeWidening, "false")
	l.refused(l.alter(func(d *format.Definition) { d.Schema[2].Type = schema.DecimalOf(20, 0) }), propTypeWidening+" is false")
}

func TestPartitionValuesStayReadableAfterWidening(t *testing.T) {
	for _, c := range []struct {
		from, to, partitionBy string
		allowed               bool
	}{
		{"int", "long", "p", true}, {"int", "double", "p", true}, {"int", "decimal(12,0)", "p", true},
		{"decimal(5,2)", "decimal(9,2)", "p", true}, {"date", "timestamp", "month(p)", true},
		{"int", "decimal(12,2)", "p", false}, {"decimal(5,2)", "decimal(9,4)", "p", false},
		{"float", "double", "p", false}, {"date", "timestamp", "p", false},
	} {
		l := newLake(t)
		l.create("id long, p "+c.from, c.partitionBy)
		wider, err := schema.ParseType(c.to)
		l.check(err)
		if err := l.alter(func(d *format.Definition) { d.Schema[1].Type = wider }); c.allowed {
			l.check(err)
		} else {
			l.refused(err, "partition column")
		}
	}
}
