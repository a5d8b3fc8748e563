package catalog_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/catalog"
	"github.com/lakeweir/lakeweir/cloud/s3"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/testkit/glueserver"
)

// What every catalog does. interop runs PostgreSQL through it, by $LAKEWEIR_TEST_CATALOG.

// front stands between the client and a catalog's server.
type front func(server http.Handler) http.Handler

func direct(server http.Handler) http.Handler { return server }

func viaAWS(endpoint string) lakeweir.Cloud {
	return s3.New(s3.Options{Endpoint: endpoint, Region: "eu-west-1", AccessKeyID: "key", SecretAccessKey: "secret"})
}

func restOf(staging string) func(*testing.T, front) place {
	return func(t *testing.T, through front) place {
		p, server := onDisk(t)
		server.Staging, p.uri = staging, serve(t, through(server))
		return p
	}
}

func glueWith(t *testing.T, server http.Handler) place {
	return place{T: t, uri: "glue:", options: catalog.Options{Warehouse: must(store.Canonical(t.TempDir())), AWS: viaAWS(serve(t, server))}}
}

const tableBucket = "arn:aws:s3tables:eu-north-1:111122223333:bucket/lake"

// tableBucketOf is S3 Tables as its documents describe it: it takes only signed requests,
// stages nothing, and picks each table's place.
func tableBucketOf(t *testing.T, through front) place {
	_, server := onDisk(t)
	server.Staging, server.Scattered = "refused", true
	signed := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/s3tables/aws4_request") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		r.URL.RawQuery = strings.ReplaceAll(r.URL.RawQuery, url.QueryEscape(tableBucket), "w")
		http.StripPrefix("/iceberg", server).ServeHTTP(w, r)
	})
	return place{T: t, uri: "s3tables:" + tableBucket, options: catalog.Options{AWS: viaAWS(serve(t, through(signed)))}}
}

// served are the catalogs that are reached over HTTP.
var served = map[string]func(*testing.T, front) place{
	"rest": restOf(""), "rest without staging": restOf("refused"), "s3tables": tableBucketOf,
	"glue": func(t *testing.T, through front) place { return glueWith(t, through(glueserver.New())) },
	"glue with delta": func(t *testing.T, through front) place {
		p := glueWith(t, through(glueserver.New()))
		p.format = lakeweir.Delta
		return p
	},
	"unity managed": unityOf(false, ""), "unity external": unityOf(true, ""),
}

func eachCatalog(t *testing.T, test func(place)) {
	t.Parallel()
	if uri := os.Getenv("LAKEWEIR_TEST_CATALOG"); uri != "" {
		test(place{T: t, uri: uri, options: catalog.Options{Name: t.Name(), Warehouse: t.TempDir()}})
		return
	}
	t.Run("sqlite", func(t *testing.T) { test(place{T: t, uri: "sqlite:" + filepath.Join(t.TempDir(), "catalog.db")}) })
	for name, start := range served {
		t.Run(name, func(t *testing.T) { test(start(t, direct)) })
	}
}

func TestContractEveryKindOfWriteAndUpkeep(t *testing.T) {
	eachCatalog(t, func(p place) {
		keyed := lakeweir.WriteOptions{Definition: lakeweir.Definition{Key: []string{"id"}, PartitionBy: "v"}}
		p.check(p.load(p.open(), keyed, `{"id":1,"v":"a"}`, `{"id":2,"v":"a"}`, `{"id":3,"v":"b"}`))
		p.check(p.load(p.open(), lakeweir.WriteOptions{Evolve: true}, `{"id":2,"v":"b","n":7}`))
		must(p.open().Delete(p.Context(), "id = 3", lakeweir.DeleteOptions{}))
		for _, n := range []int{8, 9} {
			once := lakeweir.WriteOptions{Token: lakeweir.Token{App: "job", N: 1}}
			p.check(p.load(p.open(), once, fmt.Sprintf(`{"id":4,"v":"a","n":%d}`, n)))
		}
		must(p.open().Compact(p.Context(), lakeweir.CompactOptions{}))
		p.check(p.vacuum(p.open()))
		p.want(p.open(), "1,a,null", "2,b,7", "4,a,8")
	})
}

func TestContractListsItsTables(t *testing.T) {
	eachCatalog(t, func(p place) {
		c := p.connect()
		for _, name := range []string{"b.t", "a.u", "a.t"} {
			p.check(p.load(must(c.Open(p.Context(), p.prefix+name, options)), lakeweir.WriteOptions{}, `{"id":1}`))
		}
		for namespace, want := range map[string]string{"": "[a.t a.u b.t]", "a": "[a.t a.u]"} {
			if got := fmt.Sprint(must(c.Tables(p.Context(), p.prefix+namespace))); got != strings.NewReplacer("a.", p.prefix+"a.", "b.", p.prefix+"b.").Replace(want) {
				p.Errorf("%q holds %s", namespace, got)
			}
		}
		_, err := must(c.Open(p.Context(), p.prefix+"a.none", options)).Snapshot(p.Context())
		p.wantError(err, "there is no table")
	})
}

func TestContractRacingWritersLoseNothing(t *testing.T) {
	eachCatalog(t, func(p place) {
		var want []string
		var writers sync.WaitGroup
		for writer := range 4 {
			table := p.open()
			want = append(want, fmt.Sprint(writer, ",0"), fmt.Sprint(writer, ",1"), fmt.Sprint(writer, ",2"))
			writers.Go(func() {
				for n := range 3 {
					if err := p.load(table, lakeweir.WriteOptions{}, fmt.Sprintf(`{"writer":%d,"n":%d}`, writer, n)); err != nil {
						p.Error(err)
					}
				}
			})
		}
		writers.Wait()
		slices.Sort(want)
		p.want(p.open(), want...)
	})
}

// Each request in turn is refused, or carried out and its reply lost. The next is refused too.
func TestContractAFaultAtAnyRequestCommitsOnce(t *testing.T) {
	t.Parallel()
	for name, start := range served {
		for _, fault := range []string{"throttled", "failed", "lost"} {
			t.Run(name+"/"+fault, func(t *testing.T) {
				t.Parallel()
				for at := int32(1); ; at++ {
					var requests atomic.Int32
					p := start(t, faulty(&requests, at, fault))
					table := p.open()
					p.check(p.load(table, lakeweir.WriteOptions{}, `{"id":1}`))
					p.check(p.load(table, lakeweir.WriteOptions{}, `{"id":2}`))
					last := requests.Swap(1 << 20)
					p.want(table, "1", "2")
					if last < at {
						return
					}
				}
			})
		}
	}
}

func faulty(requests *atomic.Int32, at int32, fault string) front {
	return func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch n := requests.Add(1); {
			case n == at && fault == "lost":
				server.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			case n == at && fault == "throttled" && r.Header.Get("X-Amz-Target") != "":
				http.Error(w, `{"__type": "com.amazonaws.glue#ThrottlingException"}`, http.StatusBadRequest)
			case n == at && fault == "throttled":
				w.WriteHeader(http.StatusTooManyRequests)
			case n == at || n == at+1:
				w.WriteHeader(http.StatusServiceUnavailable)
			default:
				server.ServeHTTP(w, r)
			}
		})
	}
}
