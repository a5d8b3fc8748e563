package catalog_test

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/catalog"
	"github.com/lakeweir/lakeweir/cloud/s3"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
	"github.com/lakeweir/lakeweir/internal/testkit/restcatalog"
	"github.com/lakeweir/lakeweir/internal/testkit/s3server"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	// A test that forgets its endpoint must not reach for Amazon's.
	nothing := httptest.NewServer(http.NotFoundHandler())
	defer nothing.Close()
	_ = os.Setenv("AWS_ENDPOINT_URL", nothing.URL)
	m.Run()
}

var (
	silent  = slog.New(slog.DiscardHandler)
	options = lakeweir.Options{Logger: silent, Clouds: []lakeweir.Cloud{s3.New(s3.Options{})}}
)

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// place is a catalog, in which each call works as a new process would.
type place struct {
	*testing.T
	uri     string
	options catalog.Options
	// prefix comes before each namespace, and format is that of new tables.
	prefix string
	format lakeweir.Format
}

// onDisk returns a REST catalog with its tables and metadata files in a folder.
func onDisk(t *testing.T) (place, *restcatalog.Server) {
	server := restcatalog.Start(t)
	server.Warehouse, server.Files = must(store.Canonical(t.TempDir())), store.Local()
	return place{T: t, uri: server.URL, options: catalog.Options{Warehouse: "w"}}, server
}

// inBucket returns a REST catalog that hands out a new key, and settings, with each answer.
func inBucket(t *testing.T, settings map[string]any) (place, *restcatalog.Server, *s3server.Server) {
	server, bucket := restcatalog.Start(t), s3server.New()
	endpoint := serve(t, bucket)
	server.Warehouse = "s3://lake"
	server.Extra = func() restcatalog.Object {
		return restcatalog.Object{"config": settings, "storage-credentials": []restcatalog.Object{
			{"prefix": "s3://other", "config": map[string]any{"s3.access-key-id": "wrong", "s3.endpoint": "wrong"}},
			{"prefix": "s3://lake/a", "config": bucket.Issue(endpoint)},
		}}
	}
	return place{T: t, uri: server.URL, options: catalog.Options{Warehouse: "w"}}, server, bucket
}

func (p place) connect() *catalog.Catalog {
	p.Helper()
	p.options.Logger = silent
	c, err := catalog.Open(p.Context(), p.uri, p.options)
	p.check(err)
	p.Cleanup(func() { _ = c.Close() })
	return c
}

func (p place) open() *lakeweir.Table {
	return must(p.connect().Open(p.Context(), p.prefix+"a.t", options))
}

func (p place) check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// load takes lines of JSON.
func (p place) load(table *lakeweir.Table, write lakeweir.WriteOptions, lines ...string) error {
	file := filepath.Join(p.TempDir(), "rows.jsonl")
	if err := os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		return err
	}
	write.Definition.Format = cmp.Or(write.Definition.Format, p.format)
	_, err := table.Load(p.Context(), []string{file}, lakeweir.LoadOptions{WriteOptions: write})
	return err
}

func (p place) add(lines ...string) {
	p.Helper()
	p.check(p.load(p.open(), lakeweir.WriteOptions{}, lines...))
}

func (p place) want(table *lakeweir.Table, rows ...string) {
	p.Helper()
	snapshot, err := table.Snapshot(p.Context())
	p.check(err)
	p.wantAt(snapshot, rows...)
}

func (p place) wantAt(snapshot *lakeweir.Snapshot, rows ...string) {
	p.Helper()
	got, err := lake.Lines(must(snapshot.Scan(p.Context(), lakeweir.ScanOptions{})))
	p.check(err)
	slices.Sort(got)
	if !slices.Equal(got, rows) {
		p.Errorf("got the rows %q, want %q", got, rows)
	}
}

func (p place) wantError(err error, phrases ...string) {
	p.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			p.Errorf("got the error %v, want one with %q", err, phrase)
		}
	}
}

func (p place) vacuum(table *lakeweir.Table) error {
	_, err := table.Vacuum(p.Context(), lakeweir.VacuumOptions{Retain: new(time.Duration(0)), Force: true})
	return err
}
