// Package httpapi is the HTTP interface to streams. openapi.yaml describes it.
package httpapi

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/table"
)

//go:embed openapi.yaml
var openAPI []byte

// DefaultMaxBody is generous, since a body is never held whole.
const DefaultMaxBody = 1 << 30

// Tables finds the streams that are served.
type Tables interface {
	// Stream returns a table's stream, or an error that matches table.ErrNoTable.
	Stream(ctx context.Context, name string) (*stream.Stream, error)
	// Open returns the streams that are open, by name.
	Open() map[string]*stream.Stream
}

// Options describes a handler.
type Options struct {
	Env    table.Env
	Tables Tables
	// Create makes a table, and reports false if an agreeing one exists. If it is
	// nil, the routes that write are refused.
	Create func(ctx context.Context, name string, definition Definition) (created bool, err error)
	// Source is nil unless the tables mirror one.
	Source Source
	// Token is the bearer token. Without one, only this machine is served.
	Token string
	// AllowFiles are the canonical folders from which load events may read.
	AllowFiles []string
	MaxBody    int64
}

type api struct {
	Options
	lanes   *lanes
	metrics *metrics
}

// New returns the handler of all routes.
func New(o Options) http.Handler {
	o.MaxBody = cmp.Or(o.MaxBody, DefaultMaxBody)
	a := &api{
		Options: o, metrics: newMetrics(o.Tables, o.Source),
		lanes: newLanes(o.Env.Budget.Limit()),
	}
	mux := http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"PUT /v1/tables/{name}":         a.writing(a.create),
		"POST /v1/tables/{name}/events": a.writing(a.onStream(a.postEvents)),
		"POST /v1/tables/{name}/rows":   a.writing(a.onStream(a.postRows)),
		"POST /v1/tables/{name}/flush":  a.onStream(a.flush),
		"GET /v1/tables/{name}/rows":    a.getRows,
		"GET /v1/tables/{name}":         a.onStream(a.status),
		"GET /metrics":                  a.metrics.serve,
		"GET /openapi.yaml":             serveOpenAPI,
		healthRoute:                     a.health,
	} {
		mux.Handle(pattern, a.serve(pattern, handle))
	}
	return mux
}

const healthRoute = "GET /healthz"

// handler returns an error only if it has not begun its answer.
type handler func(http.ResponseWriter, *http.Request) error

func (a *api) serve(route string, handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		started, status := time.Now(), http.StatusOK
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		pace := &pace{lanes: a.lanes, control: http.NewResponseController(w)}
		defer pace.release()
		r = r.WithContext(context.WithValue(r.Context(), paceKey{}, pace))
		r.Body = http.MaxBytesReader(w, pacedBody{r.Body, pace}, a.MaxBody)
		err := a.admit(r, route == healthRoute)
		if err == nil {
			err = handle(w, r)
		}
		if err != nil {
			status = answerError(w, err)
			a.Env.Log.Warn("request refused", "method", r.Method, "path", r.URL.Path, "status", status, "error", err)
		}
		a.metrics.observe(route, status, time.Since(started))
	}
}

func (a *api) writing(handle handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if a.Create == nil {
			return refusal(http.StatusForbidden, "these tables are written by their source alone")
		}
		return handle(w, r)
	}
}

func (a *api) onStream(handle func(http.ResponseWriter, *http.Request, *stream.Stream) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		s, err := a.Tables.Stream(r.Context(), r.PathValue("name"))
		if err != nil {
			return err
		}
		return handle(w, r, s)
	}
}

// current returns the table's stream anew if the table has gone back from this one's position.
func (a *api) current(r *http.Request, s *stream.Stream) (*stream.Stream, error) {
	err := s.CheckPosition(r.Context())
	if errors.Is(err, stream.ErrWentBack) {
		return a.Tables.Stream(r.Context(), r.PathValue("name"))
	}
	return s, err
}

// parameters refuses what a route would otherwise ignore, such as a filter that is
// misspelt, badly escaped or given twice.
func parameters(r *http.Request, known ...string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, Invalid(fmt.Errorf("the query: %w; percent-encode its values", err))
	}
	for name, values := range query {
		if !slices.Contains(known, name) || len(values) > 1 {
			return nil, Invalid(fmt.Errorf("the parameter %q is unknown or repeated; the route takes %s", name, strings.Join(known, ", ")))
		}
	}
	return query, nil
}

func answer(w http.ResponseWriter, status int, body any) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // A client that has gone cannot be told.
	return nil
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(openAPI)
	return nil
}

func (a *api) health(w http.ResponseWriter, _ *http.Request) error {
	if statusOf(a.Source).CutOff {
		return statusError{errCutOff, http.StatusServiceUnavailable}
	}
	for _, s := range a.Tables.Open() {
		// Anyone may ask, so the answer names nothing.
		if status := s.Status(); errors.Join(status.Err, status.FlushErr) != nil {
			return refusal(http.StatusServiceUnavailable, "a table cannot be written; see its status")
		}
	}
	return answer(w, http.StatusOK, map[string]string{"status": "ok"})
}
