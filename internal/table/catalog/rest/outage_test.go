package rest

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	tables "github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/testkit/restcatalog"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// wire reaches a server without a socket, so that the clock can be a fake.
type wire struct {
	server http.Handler
	// From request number cutAt, the server is away for as long as outage, in the manner of how.
	cutAt, requests int
	outage          time.Duration
	how             string
	back            time.Time
}

func (w *wire) RoundTrip(r *http.Request) (*http.Response, error) {
	w.requests++
	if w.requests == w.cutAt {
		w.back = time.Now().Add(w.outage)
	}
	answer := httptest.NewRecorder()
	switch {
	case !time.Now().Before(w.back):
		w.server.ServeHTTP(answer, r)
	case w.how == "503":
		answer.WriteHeader(http.StatusServiceUnavailable)
	case w.how == "lost reply" && w.requests == w.cutAt:
		w.server.ServeHTTP(answer, r)
		return nil, &net.OpError{Op: "read", Err: syscall.ECONNRESET}
	default:
		return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	}
	return answer.Result(), nil
}

// createAndAppend makes two commits, with tokens that are fetched on the way.
func createAndAppend(ctx context.Context, w *wire, server *restcatalog.Server) error {
	server.Secret = "me:hunter2"
	c, err := Open(ctx, "https://catalog.invalid", Options{Warehouse: "w", Credential: server.Secret, Transport: w})
	if err != nil {
		return err
	}
	table := tableIn(&fixture{c, storetest.NewMemory()}, "a.t")
	for _, name := range []string{"first", "second"} {
		server.Tokens++
		base, err := table.Latest(ctx)
		if err != nil {
			return err
		}
		_, err = commit.Run(ctx, tables.Opened{Table: table}, commit.Request{ID: name, Base: base.Ref()}, func(_ context.Context, a commit.Attempt) (*format.Change, error) {
			change := oneFile(name)
			if a.Snapshot.Ref() == format.NoTable {
				change.Define = &format.Definition{Schema: must(schema.Parse("id long"))}
			}
			return change, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func TestAnOutageOfMinutesAtAnyRequestCostsNoCommit(t *testing.T) {
	for _, staging := range []string{"", "refused"} {
		for _, how := range []string{"refused", "503", "lost reply"} {
			for cutAt, requests := 1, 1; cutAt <= requests; cutAt++ {
				synctest.Test(t, func(t *testing.T) {
					server := restcatalog.New()
					server.Staging = staging
					w := &wire{server: server, cutAt: cutAt, how: how, outage: 7 * time.Minute}
					// Until the catalog has answered once, its address may be wrong.
					if cutAt <= 2 {
						w.outage = 10 * time.Second
					}
					err := createAndAppend(t.Context(), w, server)
					snapshots, _ := server.Tables["a/t"]["snapshots"].([]any)
					if err != nil || len(snapshots) != 2 {
						t.Errorf("staging %q, %s at request %d: %d snapshots, %v", staging, how, cutAt, len(snapshots), err)
					}
					if w.back.IsZero() {
						return
					}
					requests = cutAt + 1
				})
			}
		}
	}
}

func TestAnEndlessOutageEndsTheCommitWithTheRightVerdict(t *testing.T) {
	var commitAt int
	counting := &wire{}
	server := restcatalog.New()
	counting.server = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		commitAt = counting.requests
		server.ServeHTTP(w, r)
	})
	if err := createAndAppend(t.Context(), counting, server); err != nil {
		t.Fatal(err)
	}
	for how, unknown := range map[string]bool{"refused": false, "503": true, "lost reply": true} {
		for _, patience := range []time.Duration{time.Minute, time.Hour} {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				server, began := restcatalog.New(), time.Now()
				err := createAndAppend(ctx, &wire{server: server, cutAt: commitAt, how: how, outage: 24 * time.Hour}, server)
				took, least := time.Since(began), min(patience, retry.Patient)
				if err == nil || errors.Is(err, format.ErrUnknownOutcome) != unknown || took < least || took > 2*least {
					t.Errorf("%s, cancelled after %s: %v after %s", how, patience, err, took)
				}
			})
		}
	}
}

func TestATokenCrossesTheNetworkInTheClearOnlyWithConsent(t *testing.T) {
	for name, options := range map[string]Options{
		"token": {Token: "hunter2"}, "credential": {Credential: "me:hunter2"}, "header": {Headers: map[string]string{"X-Api-Key": "hunter2"}},
	} {
		server := restcatalog.New()
		server.Secret = options.Credential
		w := &wire{server: server}
		options.Transport = w
		_, err := Open(t.Context(), "http://catalog.invalid", options)
		if err == nil || !strings.Contains(err.Error(), "--plain-http") || w.requests > 0 {
			t.Errorf("%s: %v after %d requests", name, err, w.requests)
		}
		options.PlainHTTP = true
		must(Open(t.Context(), "http://catalog.invalid", options))
	}
	must(Open(t.Context(), "http://catalog.invalid", Options{Headers: map[string]string{"X-Tenant": "a"}, Transport: &wire{server: restcatalog.New()}}))
}
