// Package unityserver is as much of Unity Catalog as its Delta tables need, with one
// catalog, "main", and pages of one. interop holds the same client to the real server.
package unityserver

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Object is a JSON object.
type Object = map[string]any

// maxUnpublished is low, so that a client that leaves commits unpublished is soon refused.
const maxUnpublished = 2

// Server is a catalog. Use its fields only between requests.
type Server struct {
	// Root is the URI under which managed tables are.
	Root string
	// Tables is by schema.table.
	Tables map[string]*Table
	// Allowed is the upkeep that is left to clients.
	Allowed []string
	// Keys, if set, issues credentials for an operation, or returns nil to refuse it.
	Keys func(operation string) Object
	// Old turns the Delta API off.
	Old bool

	mu      sync.Mutex
	schemas map[string]bool
	// staged holds ids by location.
	staged map[string]string
	routes *http.ServeMux
}

// Table is what the catalog has of one.
type Table struct {
	ID, Type, Location string
	Columns            json.RawMessage
	Properties         map[string]string
	Latest             int64
	Unpublished        []Commit
}

// Commit is one that has been ratified.
type Commit struct {
	Version int64  `json:"version"`
	Name    string `json:"file-name"`
	Size    int64  `json:"file-size"`
}

type protocol struct {
	Features []string `json:"writer-features"`
}

type request struct {
	*http.Request `json:"-"`

	Name, Location, Operation string
	NewName                   string `json:"new-name"`
	Type                      string `json:"table-type"`
	Columns                   json.RawMessage
	Protocol                  protocol
	Properties                map[string]string
	Requirements              []struct{ UUID string }
	Updates                   []update
}

type update struct {
	Action    string
	Columns   json.RawMessage
	Updates   map[string]any
	Removals  []string
	Commit    Commit
	Published int64 `json:"latest-published-version"`
}

type refusal struct {
	status int
	kind   string
}

var (
	missing  = refusal{http.StatusNotFound, "NoSuchTableException"}
	conflict = refusal{http.StatusConflict, "AlreadyExistsException"}
	invalid  = refusal{http.StatusBadRequest, "InvalidParameterValueException"}
	denied   = refusal{http.StatusForbidden, "PermissionDeniedException"}
)

// New returns a catalog without schemas, which allows all upkeep.
func New(root string) *Server {
	s := &Server{
		Root: root, Tables: map[string]*Table{}, Allowed: []string{"DATA_REORGANIZATION", "DATA_CLEANUP", "METADATA_CLEANUP"},
		schemas: map[string]bool{}, staged: map[string]string{}, routes: http.NewServeMux(),
	}
	const schema = "delta/v1/catalogs/main/schemas/{schema}"
	for pattern, answer := range map[string]func(*request) any{
		"GET catalogs":                                 func(r *request) any { return onePage(r, "catalogs", []string{"main"}) },
		"GET schemas":                                  func(r *request) any { return onePage(r, "schemas", slices.Sorted(maps.Keys(s.schemas))) },
		"GET schemas/{name}":                           s.getSchema,
		"POST schemas":                                 s.createSchema,
		"GET tables":                                   s.listTables,
		"GET tables/{name}":                            s.lookUp,
		"DELETE tables/{name}":                         s.drop,
		"POST temporary-table-credentials":             s.oldKeys,
		"GET delta/v1/config":                          s.config,
		"POST " + schema + "/staging-tables":           s.stage,
		"POST " + schema + "/tables":                   s.create,
		"GET " + schema + "/tables/{t}":                func(r *request) any { return s.loaded(s.Tables[r.table()]) },
		"POST " + schema + "/tables/{t}":               s.update,
		"POST " + schema + "/tables/{t}/rename":        s.rename,
		"GET " + schema + "/tables/{t}/credentials":    s.keys,
		"GET delta/v1/staging-tables/{id}/credentials": s.keys,
		"GET delta/v1/temporary-path-credentials":      s.keys,
	} {
		s.routes.HandleFunc(strings.Replace(pattern, " ", " /api/2.1/unity-catalog/", 1), func(w http.ResponseWriter, r *http.Request) {
			in := &request{Request: r}
			_ = json.NewDecoder(r.Body).Decode(in)
			body := answer(in)
			if refused, is := body.(refusal); is {
				w.WriteHeader(refused.status)
				body = Object{"error": Object{"type": refused.kind}}
			}
			_ = json.NewEncoder(w).Encode(body)
		})
	}
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Old && strings.Contains(r.URL.Path, "/delta/v1/") {
		http.NotFound(w, r)
		return
	}
	s.routes.ServeHTTP(w, r)
}

func (r *request) table() string { return r.PathValue("schema") + "." + r.PathValue("t") }
func (r *request) name() string  { return strings.TrimPrefix(r.PathValue("name"), "main.") }

func onePage(r *request, member string, names []string) Object {
	at, _ := strconv.Atoi(r.FormValue("page_token"))
	if at >= len(names) {
		return Object{}
	}
	return Object{member: []Object{{"name": names[at], "data_source_format": "DELTA"}}, "next_page_token": strconv.Itoa(at + 1)}
}

func (s *Server) config(r *request) any {
	if r.FormValue("catalog") != "main" {
		return refusal{http.StatusNotFound, "NoSuchCatalogException"}
	}
	return Object{"protocol-version": "1.0"}
}

func (s *Server) getSchema(r *request) any {
	if !s.schemas[r.name()] {
		return missing
	}
	return Object{}
}

func (s *Server) createSchema(r *request) any {
	if s.schemas[r.Name] {
		return conflict
	}
	s.schemas[r.Name] = true
	return Object{}
}

func (s *Server) listTables(r *request) any {
	var names []string
	for _, full := range slices.Sorted(maps.Keys(s.Tables)) {
		if name, within := strings.CutPrefix(full, r.FormValue("schema_name")+"."); within {
			names = append(names, name)
		}
	}
	return onePage(r, "tables", names)
}

func (s *Server) lookUp(r *request) any {
	t := s.Tables[r.name()]
	if t == nil {
		return missing
	}
	return Object{"table_id": t.ID, "table_type": t.Type, "data_source_format": "DELTA", "storage_location": t.Location, "properties": t.Properties}
}

func (s *Server) drop(r *request) any {
	if s.Tables[r.name()] == nil {
		return missing
	}
	delete(s.Tables, r.name())
	return Object{}
}

func (s *Server) rename(r *request) any {
	t, to := s.Tables[r.table()], r.PathValue("schema")+"."+r.NewName
	switch {
	case t == nil:
		return missing
	case s.Tables[to] != nil:
		return conflict
	}
	delete(s.Tables, r.table())
	s.Tables[to] = t
	return Object{}
}

func (s *Server) keys(r *request) any {
	config := s.Keys(r.FormValue("operation"))
	if config == nil {
		return denied
	}
	return Object{"storage-credentials": []Object{
		{"prefix": "s3://other", "config": Object{"s3.access-key-id": "wrong"}}, {"prefix": s.Root, "config": config},
	}}
}

func (s *Server) oldKeys(r *request) any {
	config := s.Keys(r.Operation)
	return Object{"aws_temp_credentials": Object{"access_key_id": config["s3.access-key-id"], "secret_access_key": config["s3.secret-access-key"]}}
}
