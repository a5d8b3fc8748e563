package catalog_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/catalog"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/op/remote"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/testkit/s3server"
	"github.com/lakeweir/lakeweir/internal/testkit/unityserver"
)

func unityWith(t *testing.T, through front) (place, *unityserver.Server) {
	root := url.URL{Scheme: "file", Path: must(store.Canonical(t.TempDir())) + "/100% managed"}
	server := unityserver.New(root.String())
	return place{T: t, uri: "unity+" + serve(t, through(server)), prefix: "main."}, server
}

// unityOf is a new catalog of the server at $LAKEWEIR_TEST_UNITY, or else a mock.
func unityOf(external bool, format lakeweir.Format) func(*testing.T, front) place {
	return func(t *testing.T, through front) place {
		p, _ := unityWith(t, through)
		if address := os.Getenv("LAKEWEIR_TEST_UNITY"); address != "" {
			name := "c" + uuid.NewString()[:8]
			body := must(json.Marshal(settings{"name": name, "storage_root": "file://" + t.TempDir()}))
			request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, address+"/api/2.1/unity-catalog/catalogs", strings.NewReader(string(body))))
			request.Header.Set("Content-Type", "application/json")
			answer, err := http.DefaultClient.Do(request)
			p.check(err)
			p.check(answer.Body.Close())
			p.uri, p.prefix = "unity+"+serve(t, through(httputil.NewSingleHostReverseProxy(must(url.Parse(address))))), name+"."
		}
		if external {
			p.options.Warehouse = filepath.Join(t.TempDir(), "100% external")
		}
		p.format = format
		return p
	}
}

func (p place) folder() string { return must(p.open().Snapshot(p.Context())).Location() }

func (p place) logged(pattern string) []string {
	return must(filepath.Glob(filepath.Join(p.folder(), "_delta_log", pattern)))
}

// refusing answers the requests that have some words in their bodies, while it is on.
func refusing(on *atomic.Bool, words string) front {
	return func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body := string(must(io.ReadAll(r.Body)))
			r.Body = io.NopCloser(strings.NewReader(body))
			if on.Load() && strings.Contains(body, words) {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			server.ServeHTTP(w, r)
		})
	}
}

func TestOnlyWhatUnityHasRatifiedCounts(t *testing.T) {
	t.Parallel()
	var unheard atomic.Bool
	p, server := unityWith(t, refusing(&unheard, "backfilled"))
	p.add(`{"id":1}`)
	p.add(`{"id":2}`)
	unheard.Store(true)
	p.add(`{"id":3}`)
	log := p.logged("*.json")
	ratified := must(os.ReadFile(log[2]))
	// A writer has crashed before it published, and another has ignored the catalog twice.
	rogue := []byte(`{"remove":{"path":"none","dataChange":true}}` + "\n")
	p.check(os.WriteFile(log[2], rogue, 0o600))
	p.check(os.WriteFile(strings.Replace(log[2], "2.json", "3.json", 1), []byte("not JSON"), 0o600))
	p.want(p.open(), "1", "2", "3")
	if got := len(must(must(p.open().Snapshot(t.Context())).History(t.Context()))); got != 3 {
		t.Errorf("the history has %d commits", got)
	}

	unheard.Store(false)
	p.add(`{"id":4}`)
	p.want(p.open(), "1", "2", "3", "4")
	if published := must(os.ReadFile(log[2])); string(published) != string(ratified) || len(server.Tables["a.t"].Unpublished) > 0 {
		t.Errorf("version 2 is %s, and %v are unpublished", published, server.Tables["a.t"].Unpublished)
	}
	_, err := must(lakeweir.Open(p.folder(), options)).Snapshot(t.Context())
	p.wantError(err, "catalogManaged", "name the table there")
}

func TestARefusedCommitLeavesAManagedTableAsItWas(t *testing.T) {
	t.Parallel()
	var refused atomic.Bool
	p, _ := unityWith(t, refusing(&refused, "add-commit"))
	p.add(`{"id":1}`)
	refused.Store(true)
	p.wantError(p.load(p.open(), lakeweir.WriteOptions{}, `{"id":2}`), "403")
	p.want(p.open(), "1")
	if staged := p.logged("_staged_commits/*"); len(staged) > 0 {
		t.Errorf("%s are left", staged)
	}
}

// A proxy may send a request twice, and pass on the second answer.
func TestARequestThatUnityGetsTwiceCommitsOnce(t *testing.T) {
	t.Parallel()
	twice := func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body := string(must(io.ReadAll(r.Body)))
			for _, to := range []http.ResponseWriter{httptest.NewRecorder(), w} {
				r.Body = io.NopCloser(strings.NewReader(body))
				server.ServeHTTP(to, r)
			}
		})
	}
	for _, external := range []bool{false, true} {
		p := unityOf(external, "")(t, twice)
		p.check(p.load(p.open(), lakeweir.WriteOptions{Definition: lakeweir.Definition{Key: []string{"id"}}}, `{"id":1,"v":1}`, `{"id":2,"v":1}`))
		p.add(`{"id":2,"v":2}`)
		p.want(p.open(), "1,1", "2,2")
	}
}

func TestUpkeepOfAManagedTableNeedsUnitysLeave(t *testing.T) {
	t.Parallel()
	p, server := unityWith(t, direct)
	server.Allowed = nil
	brief := map[string]string{"delta.checkpointInterval": "2", "delta.logRetentionDuration": "interval 0 seconds"}
	table := p.open()
	for id := range 5 {
		p.check(p.load(table, lakeweir.WriteOptions{Definition: lakeweir.Definition{Properties: brief}}, fmt.Sprintf(`{"id":%d}`, id)))
	}
	_, err := table.Compact(t.Context(), lakeweir.CompactOptions{})
	p.wantError(err, "compaction", "does not leave that to clients")
	p.wantError(p.vacuum(table), "vacuum", "does not leave that to clients")
	if commits, checkpoints := p.logged("*.json"), p.logged("*.parquet"); len(commits) != 5 || len(checkpoints) != 2 {
		t.Errorf("the log has %s and %s", commits, checkpoints)
	}

	server.Allowed = []string{"DATA_REORGANIZATION", "DATA_CLEANUP", "METADATA_CLEANUP"}
	must(table.Compact(t.Context(), lakeweir.CompactOptions{}))
	p.check(p.vacuum(table))
	if commits, staged := p.logged("*.json"), p.logged("_staged_commits/*"); len(commits) != 2 || len(staged) != 2 {
		t.Errorf("the log has %s and %s", commits, staged)
	}
	p.want(p.open(), "0", "1", "2", "3", "4")
}

func TestUnityHearsOfNewColumnsAndProperties(t *testing.T) {
	t.Parallel()
	for _, warehouse := range []string{"", t.TempDir()} {
		p, server := unityWith(t, direct)
		p.options.Warehouse = warehouse
		p.check(p.load(p.open(), lakeweir.WriteOptions{Definition: lakeweir.Definition{Properties: map[string]string{"old": "1"}}}, `{"id":1}`))
		p.check(p.load(p.open(), lakeweir.WriteOptions{Evolve: true}, `{"id":2,"tags":["x"]}`))
		must(p.open().Alter(t.Context(), lakeweir.Alteration{SetProperties: map[string]string{"new": "2"}, UnsetProperties: []string{"old"}}))
		known := server.Tables["a.t"]
		if !strings.Contains(string(known.Columns), `"contains-null":true,"element-type":"string"`) || known.Properties["old"] != "" || known.Properties["new"] != "2" {
			t.Errorf("the catalog has %s and %v", known.Columns, known.Properties)
		}
	}
}

func TestUnitysTermsAreKept(t *testing.T) {
	t.Parallel()
	p, server := unityWith(t, direct)
	with := func(key, value string) lakeweir.WriteOptions {
		return lakeweir.WriteOptions{Definition: lakeweir.Definition{Format: lakeweir.Delta, Properties: map[string]string{key: value}}}
	}
	p.wantError(p.load(p.open(), with("delta.enableDeletionVectors", "false"), `{"id":1}`), "delta.enableDeletionVectors to be true")
	p.wantError(p.load(must(lakeweir.Open(t.TempDir(), options)), with("delta.feature.catalogManaged", "supported"), `{"id":1}`), "only a catalog")
	p.add(`{"id":1}`)
	_, err := p.open().Alter(t.Context(), lakeweir.Alteration{UnsetProperties: []string{"io.unitycatalog.tableId"}})
	p.wantError(err, "io.unitycatalog.tableId to be")

	c := p.connect()
	for name, want := range map[string]string{"a.t": "catalog.schema.table", "other.a.t": "no catalog other"} {
		p.wantError(p.load(must(c.Open(t.Context(), name, options)), lakeweir.WriteOptions{}, `{"id":1}`), want)
	}
	server.Tables["a.t"].Properties["delta.universalFormat.enabledFormats"] = "iceberg"
	p.wantError(p.load(p.open(), lakeweir.WriteOptions{}, `{"id":2}`), "UniForm")
	p.want(p.open(), "1")

	// The catalog's own table, from before it took others' commits.
	p, server = unityWith(t, direct)
	p.options.Warehouse = t.TempDir()
	p.add(`{"id":1}`)
	server.Tables["a.t"].Type = "MANAGED"
	p.wantError(p.load(p.open(), lakeweir.WriteOptions{}, `{"id":2}`), "belongs to the catalog")
	p.want(p.open(), "1")
}

// unityInBucket has no credentials but those that the catalog hands out.
func unityInBucket(t *testing.T) (place, *unityserver.Server, *s3server.Server) {
	p, server := unityWith(t, direct)
	bucket := s3server.New()
	endpoint := serve(t, bucket)
	server.Root, server.Keys = "s3://lake", func(string) settings { return bucket.Issue(endpoint) }
	p.options.Properties = map[string]string{"s3.endpoint": endpoint}
	return p, server, bucket
}

func TestUnitysCredentialsAreRenewed(t *testing.T) {
	t.Parallel()
	for _, warehouse := range []string{"", "s3://lake/external"} {
		p, server, bucket := unityInBucket(t)
		p.options.Warehouse = warehouse
		table := p.open()
		for id := range 3 {
			p.check(p.load(table, lakeweir.WriteOptions{}, fmt.Sprintf(`{"id":%d}`, id)))
			bucket.Expire()
		}
		p.want(table, "0", "1", "2")
		if bucket.Refusals() == 0 {
			t.Error("no key had expired")
		}
		issue := server.Keys
		server.Keys = func(operation string) settings { return map[string]settings{"READ": issue("")}[operation] }
		p.want(p.open(), "0", "1", "2")
	}
}

func TestAnOlderUnityStillGivesItsExternalTables(t *testing.T) {
	t.Parallel()
	p, server, _ := unityInBucket(t)
	p.add(`{"id":1}`)
	managed := p
	server.Tables["a.managed"] = server.Tables["a.t"]
	delete(server.Tables, "a.t")
	p.options.Warehouse = "s3://lake/external"
	p.add(`{"id":1}`)
	server.Old = true
	p.add(`{"id":2}`)
	p.want(p.open(), "1", "2")
	for name, want := range map[string]string{"main.a.new": "lacks Unity Catalog's Delta API", "main.a.managed": "does not give its commits"} {
		p.wantError(p.load(must(managed.connect().Open(t.Context(), name, options)), lakeweir.WriteOptions{}, `{"id":1}`), want)
	}
}

func TestUnityTakesATokenOrAClientsSecret(t *testing.T) {
	t.Parallel()
	guarded := func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/oidc/v1/token" && r.FormValue("client_secret") == "hunter2" && r.FormValue("scope") == "all-apis":
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprint(w, `{"access_token": "good"}`)
			case r.Header.Get("Authorization") == "Bearer good":
				server.ServeHTTP(w, r)
			default:
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
	}
	p, _ := unityWith(t, guarded)
	p.wantError(p.load(p.open(), lakeweir.WriteOptions{}, `{"id":1}`), "401", "token")
	for _, p.options = range []catalog.Options{{Token: "good"}, {Credential: "me:hunter2"}} {
		p.add(fmt.Sprintf(`{"by":%q}`, cmp.Or(p.options.Token, "secret")))
	}
	p.want(p.open(), "good", "secret")
}

func TestTasksGetUnitysCredentialsForATableThatIsNotMadeYet(t *testing.T) {
	t.Parallel()
	for _, warehouse := range []string{"", "s3://lake/external"} {
		p, _, bucket := unityInBucket(t)
		p.options.Warehouse = warehouse
		state := must(p.open().Begin(t.Context(), lakeweir.WriteOptions{Definition: p.keyed()})).State()
		bucket.Expire()
		message := must(must(p.open().Resume(t.Context(), state)).State().Load(t.Context(), 0, []string{p.csv("1,a")}, lakeweir.InputOptions{}))
		must(must(p.open().Resume(t.Context(), state)).Commit(t.Context(), message))
		p.want(p.open(), "1,a")

		cluster := remote.NewCluster(func(ctx context.Context, job remote.Job, _ *slog.Logger, progress func(int64)) error {
			bucket.Expire()
			env, err := job.Enter(ctx, table.NewEnv(table.Options(options)), p.connect().Namespace)
			return cmp.Or(err, remote.Execute(ctx, env, job, 0, progress))
		}, 1<<20)
		other := must(p.connect().Open(t.Context(), "main.a.u", options))
		for _, row := range []string{"1,a", "2,b"} {
			must(other.Load(t.Context(), []string{p.csv(row)}, lakeweir.LoadOptions{Cluster: cluster}))
		}
		must(other.Compact(t.Context(), lakeweir.CompactOptions{Cluster: cluster}))
		p.want(other, "1,a", "2,b")
	}
}

func TestUnityRenamesWithinASchema(t *testing.T) {
	t.Parallel()
	for _, external := range []bool{false, true} {
		p := unityOf(external, "")(t, direct)
		p.add(`{"id":1}`)
		p.check(p.connect().Rename(t.Context(), p.prefix+"a.t", p.prefix+"a.u", options))
		p.add(`{"id":2}`)
		renamed := must(p.connect().Open(t.Context(), p.prefix+"a.u", options))
		p.check(p.load(renamed, lakeweir.WriteOptions{}, `{"id":3}`))
		p.want(renamed, "1", "3")
		p.want(p.open(), "2")
	}
}
