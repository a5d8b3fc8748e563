package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	tables "github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/format/formattest"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
	"github.com/lakeweir/lakeweir/internal/testkit/restcatalog"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type fixture struct {
	*Catalog
	store store.Store
}

func connect(t *testing.T, s *restcatalog.Server, options Options) *fixture {
	options.Warehouse = "w"
	c := must(Open(t.Context(), s.URL+"/", options))
	t.Cleanup(func() { _ = c.Close() })
	return &fixture{c, storetest.NewMemory()}
}

func tableIn(c *fixture, name string) *iceberg.Table {
	return iceberg.OpenEntry(name, c.Pointer(must(catalog.ParseName(name)), c.store))
}

func oneFile(name string) *format.Change {
	return &format.Change{ID: name, Add: []format.DataFile{{Path: "/" + name, Rows: 1}}}
}

func create(t *testing.T, c *fixture, name string) *iceberg.Table {
	table, change := tableIn(c, name), oneFile("first")
	change.Define = &format.Definition{Schema: must(schema.Parse("id long")), FormatVersion: 3}
	must(must(table.Latest(t.Context())).Propose(*change.Define))
	must(table.Commit(t.Context(), must(table.Latest(t.Context())), change))
	return table
}

func countFiles(t *testing.T, table *iceberg.Table) int {
	return len(must(must(table.Latest(t.Context())).Files(t.Context(), format.FileQuery{})))
}

func TestSeam(t *testing.T) {
	servers := map[store.Store]*restcatalog.Server{}
	formattest.Run(t, formattest.Subject{FormatVersion: 3, Open: func(st store.Store, _ string) format.Table {
		if servers[st] == nil {
			servers[st] = restcatalog.Start(t)
		}
		return tableIn(&fixture{connect(t, servers[st], Options{}).Catalog, st}, "lake.t")
	}})
}

func TestCreatesWithDataWhetherOrNotTheServerStages(t *testing.T) {
	for staging, commits := range map[string]int{"": 1, "refused": 2, "ignored": 2} {
		s := restcatalog.Start(t)
		s.Staging = staging
		table := create(t, connect(t, s, Options{}), "a.t")
		if n := countFiles(t, table); n != 1 || s.Commits != commits {
			t.Errorf("staging %q: %d files in %d commits", staging, n, s.Commits)
		}
	}
}

func TestListsNestedNamespacesPageByPage(t *testing.T) {
	c := connect(t, restcatalog.Start(t), Options{})
	for _, name := range []string{"a.x", "a.y z+%", "a.b.c.t", "other.t"} {
		create(t, c, name)
	}
	for want, namespace := range map[string][]string{"[a.x a.y z+% a.b.c.t other.t]": nil, "[a.b.c.t]": {"a", "b"}} {
		if got := fmt.Sprint(must(c.Tables(t.Context(), namespace))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCommitFailsIfWhatItRestsOnHasMoved(t *testing.T) {
	for _, member := range []string{"current-schema-id", "default-spec-id", "default-sort-order-id", "table-uuid", "last-sequence-number"} {
		s := restcatalog.Start(t)
		table := create(t, connect(t, s, Options{}), "a.t")
		base := must(table.Latest(t.Context()))
		s.Set(func() { s.Tables["a/t"][member], s.Tables["a/t"]["file"] = 7, "/moved" })
		if _, err := table.Commit(t.Context(), base, oneFile("late")); !errors.Is(err, format.ErrLostRace) {
			t.Errorf("%s: got %v", member, err)
		}
	}
}

func TestFailedAnswers(t *testing.T) {
	for _, c := range []struct {
		status        int
		runs, unknown bool
	}{{503, true, true}, {500, false, true}, {0, true, true}, {200, true, true}, {403, false, false}, {302, false, false}} {
		s := restcatalog.Start(t)
		table := create(t, connect(t, s, Options{}), "a.t")
		fail := func(w http.ResponseWriter, run func()) {
			if c.runs {
				run()
			}
			if c.status == 0 {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Location", "t")
			w.WriteHeader(c.status)
		}
		s.Set(func() { s.Intercept = fail })
		_, err := table.Commit(t.Context(), must(table.Latest(t.Context())), oneFile("second"))
		if err == nil || errors.Is(err, format.ErrUnknownOutcome) != c.unknown || errors.Is(err, format.ErrLostRace) {
			t.Errorf("%+v: got %v", c, err)
		}
		before := countFiles(t, table)
		if before != map[bool]int{false: 1, true: 2}[c.runs] {
			t.Errorf("%+v: %d files", c, before)
		}

		s.Set(func() { s.Intercept = fail })
		request := commit.Request{ID: "third", Base: must(table.Latest(t.Context())).Ref()}
		_, err = commit.Run(t.Context(), tables.Opened{Table: table}, request, func(context.Context, commit.Attempt) (*format.Change, error) { return oneFile("third"), nil })
		if after := countFiles(t, table); c.unknown && (err != nil || after != before+1) {
			t.Errorf("%+v: the commit loop left %d files after %d: %v", c, after, before, err)
		}
	}
}

func TestCommitThatWasTurnedAwayIsSentAgain(t *testing.T) {
	s := restcatalog.Start(t)
	s.Intercept = func(w http.ResponseWriter, _ func()) { w.WriteHeader(http.StatusTooManyRequests) }
	if n := countFiles(t, create(t, connect(t, s, Options{}), "a.t")); n != 1 {
		t.Errorf("%d files", n)
	}
}

func TestTokensAreFetchedOnceAndRenewed(t *testing.T) {
	s := restcatalog.Start(t)
	s.Secret = "me:hunter2"
	c := connect(t, s, Options{Credential: s.Secret})
	table := create(t, c, "a.t")
	base := must(table.Latest(t.Context()))
	s.Set(func() { s.Tokens++ })
	must(table.Commit(t.Context(), base, oneFile("after a refusal")))
	c.client.auth.current.Expiry = time.Now()
	if n := countFiles(t, table); n != 2 || s.Tokens != 4 {
		t.Errorf("%d files, and token %d", n, s.Tokens)
	}
	must(connect(t, s, Options{Token: "token-4"}).Tables(t.Context(), nil))
}

func TestErrorsHoldNoSecret(t *testing.T) {
	s := restcatalog.Start(t)
	s.Secret = "me:right"
	for address, options := range map[string]Options{
		s.URL: {Token: "hunter2"}, s.URL + "/": {Credential: "me:hunter2"}, s.URL + "/v1": {Headers: map[string]string{"Authorization": "Basic hunter2"}},
		strings.Replace(s.URL, "//", "//me:hunter2@", 1): {},
	} {
		if _, err := Open(t.Context(), address, options); err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "credential") {
			t.Errorf("got %v", err)
		}
	}
}
