package catalog_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/catalog"
	"github.com/lakeweir/lakeweir/cloud/s3"
	"github.com/lakeweir/lakeweir/internal/testkit/glueserver"
)

func TestGlueHasTheColumnsAndKeepsWhatOthersHaveSet(t *testing.T) {
	server := glueserver.New()
	p := glueWith(t, server)
	shouted := must(p.connect().Open(t.Context(), "A.T", options))
	columns := "id long not null, at timestamptz, m map<string, list<struct<x: decimal(9,2)>>>"
	must(shouted.Create(t.Context(), lakeweir.Definition{Schema: must(lakeweir.ParseSchema(columns))}))
	theirs := server.Databases["a"]["t"]
	theirs["Owner"], theirs["Parameters"].(settings)["classification"] = "them", "gold"
	theirs["StorageDescriptor"].(settings)["Columns"].([]any)[0].(settings)["Comment"] = "made in Glue"
	p.add(`{"id":1}`)

	record := string(must(json.Marshal(server.Databases["a"]["t"])))
	for _, want := range []string{
		`"TableType":"EXTERNAL_TABLE"`, `"table_type":"ICEBERG"`, `"previous_metadata_location":"` + p.options.Warehouse + `/a.db/t/metadata/00000-`,
		`"Owner":"them"`, `"classification":"gold"`, `"Comment":"made in Glue"`, `"iceberg.field.optional":"false"},"Type":"bigint"`,
		`"Type":"timestamp"`, string(must(json.Marshal("map<string,array<struct<x:decimal(9,2)>>>"))),
	} {
		if !strings.Contains(record, want) {
			t.Errorf("%s is not in %s", want, record)
		}
	}
	if server.Archived > 0 {
		t.Error("a version was archived")
	}
}

func TestGlueIsToldNoMoreThanItTakes(t *testing.T) {
	server := glueserver.New()
	p := glueWith(t, server)
	long := strings.Repeat("x", 255)
	definition := lakeweir.Definition{Properties: map[string]string{"comment": strings.Repeat("y", 3000)}}
	p.check(p.load(p.open(), lakeweir.WriteOptions{Definition: definition}, `{"two\nlines":1,"`+long+`z":2}`))
	record := string(must(json.Marshal(server.Databases["a"]["t"])))
	for _, want := range []string{`"two lines"`, `"` + long + `"`, `"` + strings.Repeat("y", 2048) + `"`, `"PartitionKeys":[]`} {
		if !strings.Contains(record, want) {
			t.Errorf("%s is not in %s", want, record)
		}
	}
	if name := must(p.connect().Open(t.Context(), "A.T", options)).Name(); name != "a.t" {
		t.Errorf("the table calls itself %s", name)
	}
}

func TestALinkInGlueLeavesItsTargetAlone(t *testing.T) {
	server := glueserver.New()
	p := glueWith(t, server)
	p.add(`{"id":1}`)
	tables, c := server.Databases["a"], p.connect()
	tables["link"] = maps.Clone(tables["t"])
	tables["link"]["TargetTable"] = settings{"DatabaseName": "a", "Name": "t"}
	link := must(c.Open(t.Context(), "a.link", options))
	_, err := link.Drop(t.Context(), lakeweir.DropOptions{Purge: true})
	p.wantError(err, "a link to a.t")
	p.wantError(c.Rename(t.Context(), "a.link", "a.other", options), "a link to a.t")
	must(link.Drop(t.Context(), lakeweir.DropOptions{}))
	p.want(p.open(), "1")
}

func TestARenameInGlueLosesNoCommit(t *testing.T) {
	for _, operation := range []string{"CreateTable", "DeleteTable"} {
		server := glueserver.New()
		p := glueWith(t, server)
		p.add(`{"id":1}`)
		var once sync.Once
		var writeErr error
		renamer, writer := p, p.open()
		renamer.options.AWS = viaAWS(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Amz-Target") == "AWSGlue."+operation {
				once.Do(func() { writeErr = p.load(writer, lakeweir.WriteOptions{}, `{"id":2}`) })
			}
			server.ServeHTTP(w, r)
		})))
		c := renamer.connect()
		renameErr := c.Rename(t.Context(), "a.t", "a.u", options)
		names := must(c.Tables(t.Context(), ""))
		if len(names) != 1 || (writeErr == nil) == (renameErr == nil) {
			t.Fatalf("before %s: the tables are %v, the write gave %v, and the rename %v", operation, names, writeErr, renameErr)
		}
		if writeErr == nil {
			p.want(must(c.Open(t.Context(), names[0], options)), "1", "2")
		}
	}
}

func TestGluesOtherTablesAreLeftAlone(t *testing.T) {
	server := glueserver.New()
	p := glueWith(t, server)
	p.add(`{"id":1}`)
	tables := server.Databases["a"]
	tables["renamed"], tables["hive"] = maps.Clone(tables["t"]), settings{"Name": "hive"}
	tables["renamed"]["Name"] = "renamed"
	delete(tables, "t")
	p.add(`{"id":2}`)
	p.check(p.vacuum(p.open()))
	c := p.connect()
	p.want(must(c.Open(t.Context(), "a.renamed", options)), "1")
	must(os.Stat(p.options.Warehouse + "/a.db/t-2"))
	for name, want := range map[string]string{"a.hive": "no Iceberg or Delta table", "a.b.t": "one level"} {
		p.wantError(p.load(must(c.Open(t.Context(), name, options)), lakeweir.WriteOptions{}, `{"id":1}`), want)
	}
	if got := fmt.Sprint(must(c.Tables(t.Context(), ""))); got != "[a.renamed a.t]" {
		t.Errorf("the tables are %s", got)
	}
}

func TestAWSIsNotGuessedAt(t *testing.T) {
	for _, name := range []string{"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE"} {
		t.Setenv(name, "")
	}
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "none"))
	nowhere := catalog.Options{AWS: s3.New(s3.Options{AccessKeyID: "key", SecretAccessKey: "secret"})}
	for uri, want := range map[string]string{"glue:": "AWS_REGION", "glue://eu-west-1": "glue:ACCOUNT_ID", "s3tables:lake": "bucket/NAME"} {
		_, err := catalog.Open(t.Context(), uri, nowhere)
		place{T: t}.wantError(err, want)
	}
	_, err := catalog.Open(t.Context(), "glue:", catalog.Options{})
	place{T: t}.wantError(err, "s3.New")
}

func TestATableBucketTakesWritesAndLeavesVacuumToItsService(t *testing.T) {
	p, server, bucket := inBucket(t, nil)
	endpoint := serve(t, bucket)
	server.Warehouse, server.Extra = "s3://0bb8c58e--table-s3", func() settings { return settings{"config": bucket.Issue(endpoint)} }
	p.add(`{"id":1}`)
	p.add(`{"id":2}`)
	p.want(p.open(), "1", "2")
	p.wantError(p.vacuum(p.open()), "S3 Tables", "itself removes")
	_, err := p.open().Erase(t.Context(), "id = 1", lakeweir.EraseOptions{})
	p.wantError(err, "not supported in S3 Tables")
	done, err := lakeweir.Maintain(t.Context(), []*lakeweir.Table{p.open()}, lakeweir.MaintainOptions{})
	if err != nil || done[0].FilesRewritten != 2 {
		t.Errorf("the upkeep did %+v, %v", done, err)
	}

	file := filepath.Join(t.TempDir(), "new.csv")
	p.check(os.WriteFile(file, []byte("id\n3\n"), 0o600))
	_, err = p.open().MarkLoaded(t.Context(), []string{file}, lakeweir.LoadOptions{}, lakeweir.NewFilesOptions{})
	p.wantError(err, "S3 Tables would remove", "plain load")
	p.add(`{"id":3}`)
	p.want(p.open(), "1", "2", "3")
}

func TestGlueHasDeltaTablesAsSparkAndAthenaSpellThem(t *testing.T) {
	server := glueserver.New()
	p := glueWith(t, server)
	p.format = lakeweir.Delta
	p.add(`{"id":1}`)
	tables, folder := server.Databases["a"], p.options.Warehouse+"/a.db/t"
	tables["t"]["Owner"] = "them"
	p.check(p.load(p.open(), lakeweir.WriteOptions{Evolve: true}, `{"id":2,"v":"b"}`))
	record := string(must(json.Marshal(tables["t"])))
	for _, want := range []string{
		`"table_type":"DELTA"`, `"spark.sql.sources.provider":"delta"`, `"path":"file:` + folder + `"`, `"Location":"file:` + folder + `"`,
		`"Owner":"them"`, `[{"Name":"id","Type":"bigint"},{"Name":"v","Type":"string"}]`,
	} {
		if !strings.Contains(record, want) {
			t.Errorf("%s is not in %s", want, record)
		}
	}
	p.check(p.load(must(lakeweir.Open(folder, options)), lakeweir.WriteOptions{}, `{"id":3,"v":"c"}`))

	tables["spark"] = settings{"Name": "spark", "Parameters": settings{"spark.sql.sources.provider": "DELTA"}, "StorageDescriptor": settings{
		"Location": folder + "-__PLACEHOLDER__", "SerdeInfo": settings{"Parameters": settings{"path": folder}},
	}}
	tables["athena"] = settings{"Name": "athena", "Parameters": settings{"table_type": "delta"}, "StorageDescriptor": settings{"Location": folder + "/"}}
	// The name's next table, of either format, keeps out of the folder.
	for _, p.format = range []lakeweir.Format{lakeweir.Delta, lakeweir.Iceberg} {
		delete(tables, "t")
		p.add(`{"id":9}`)
		p.check(p.vacuum(p.open()))
		p.want(p.open(), "9")
	}
	for _, name := range []string{"a.spark", "a.athena"} {
		p.want(must(p.connect().Open(t.Context(), name, options)), "1,null", "2,b", "3,c")
	}
}
