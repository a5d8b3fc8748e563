package catalog_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/restcatalog"
	"github.com/lakeweir/lakeweir/internal/testkit/s3server"
)

// signing returns a catalog that vends no keys, and a bucket that takes only what its
// signer, at a path, has signed. interop has real signatures checked.
func signing(t *testing.T, path string, extra settings, refusal int) place {
	signature := func(method, uri string, h http.Header) string {
		return fmt.Sprint(method, uri, h.Get("Content-Md5"), h.Get("If-None-Match"), h.Get("X-Amz-Content-Sha256"), "!")
	}
	bucket, server := s3server.New(), restcatalog.New()
	endpoint := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != signature(r.Method, "http://"+r.Host+r.RequestURI, r.Header) {
			t.Errorf("%s %s came with the signature %q", r.Method, r.RequestURI, r.Header.Get("Authorization"))
		}
		bucket.ServeHTTP(w, r)
	}))
	extra["config"].(settings)["s3.endpoint"], extra["config"].(settings)["s3.region"] = endpoint, "eu-west-1"
	server.Warehouse, server.Extra = "s3://lake", func() settings { return extra }
	p := place{T: t, uri: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("X-Iceberg-Access-Delegation"), "remote-signing") {
			t.Error("signing was not asked for")
		}
		if r.URL.Path != path {
			server.ServeHTTP(w, r)
			return
		}
		var in struct {
			Method, URI, Region string
			Headers             http.Header
			Properties          map[string]string
		}
		_ = json.NewDecoder(r.Body).Decode(&in)
		passedOn := extra["remote-signing-config"] == nil || in.Properties["p"] == "1" && r.Header.Get("X-H") == "2"
		if in.Region != "eu-west-1" || r.Header.Get("Authorization") != "Bearer hunter2" || !passedOn {
			t.Errorf("the signer got %v, with %v", in, r.Header)
		}
		w.WriteHeader(max(refusal, http.StatusOK))
		_ = json.NewEncoder(w).Encode(settings{"uri": in.URI, "headers": settings{"authorization": []string{signature(in.Method, in.URI, in.Headers)}}})
	}))}
	p.options.Warehouse, p.options.Token = "w", "hunter2"
	return p
}

func TestACatalogThatVendsNoKeysSignsEachRequest(t *testing.T) {
	t.Parallel()
	const ofTable = "/v1/of/w/namespaces/a/tables/t/sign"
	for path, extra := range map[string]settings{
		ofTable:           {"config": settings{}, "remote-signing-config": settings{"properties": settings{"p": "1"}, "headers": settings{"X-H": []string{"2"}}}},
		"/v1/aws/s3/sign": {"config": settings{"s3.signer": "S3V4RestSigner"}},
		"/own/signer":     {"config": settings{"s3.remote-signing-enabled": "true", "s3.signer.endpoint": "own/signer"}},
	} {
		p := signing(t, path, extra, 0)
		keyed := lakeweir.WriteOptions{Definition: lakeweir.Definition{Key: []string{"id"}, PartitionBy: "v"}}
		p.check(p.load(p.open(), keyed, `{"id":1,"v":"a b+ü"}`, `{"id":2,"v":"c"}`))
		p.add(`{"id":2,"v":"d"}`)
		p.check(p.vacuum(p.open()))
		p.want(p.open(), "1,a b+ü", "2,d")
	}
	p := signing(t, ofTable, settings{"config": settings{"s3.remote-signing-enabled": "true"}}, http.StatusNotFound)
	p.wantError(p.load(p.open(), lakeweir.WriteOptions{}, `{"id":1}`), "403", "/sign: 404")
}
