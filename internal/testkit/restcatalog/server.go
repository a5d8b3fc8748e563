// Package restcatalog is an Iceberg REST catalog for tests. It works on plain JSON, and
// shares no code with the client.
package restcatalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/store"
)

// Object is a JSON object.
type Object = map[string]any

// Server is a catalog. Once it has clients, use its fields within Set.
type Server struct {
	http.Handler
	// URL is set by Start.
	URL string
	// Tables holds the metadata of each namespace/table, and its "file".
	Tables  map[string]Object
	Commits int

	// Staging is "", or "refused" or "ignored".
	Staging string
	// DepthFirst numbers a new table's fields so, when it is "created" or only when "committed".
	DepthFirst string
	// Warehouse is where tables go. With Scattered, each goes to a random place in it.
	Warehouse string
	Scattered bool
	// Files, if set, gets the metadata files, which are named as a folder's if Numbered.
	Files    store.Store
	Numbered bool
	// Defaults is the catalog's configuration. Extra is added to each answer with a table.
	Defaults Object
	Extra    func() Object
	// Secret, if set, has to be exchanged for tokens, of which only the last is valid.
	Secret string
	Tokens int
	// Intercept may answer the next commit itself, with or without running it.
	Intercept func(w http.ResponseWriter, run func())

	mu         sync.Mutex
	namespaces map[string]bool
}

// Start returns a catalog that listens on loopback.
func Start(t testing.TB) *Server {
	s := New()
	listening := httptest.NewServer(s)
	t.Cleanup(listening.Close)
	s.URL = listening.URL
	return s
}

// Set uses the server between requests.
func (s *Server) Set(use func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use()
}

// New returns a catalog for the warehouse "w".
func New() *Server {
	s := &Server{namespaces: map[string]bool{}, Tables: map[string]Object{}, Defaults: Object{"prefix": "wrong"}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/oauth/tokens", s.issueToken)
	for pattern, handle := range map[string]func(*http.Request, Object) (int, any){
		"GET /v1/config": func(r *http.Request, _ Object) (int, any) {
			return 200, Object{"defaults": s.Defaults, "overrides": Object{"prefix": "of/" + r.FormValue("warehouse")}}
		},
		"GET /v1/of/w/namespaces":                        s.listNamespaces,
		"POST /v1/of/w/namespaces":                       s.createNamespace,
		"GET /v1/of/w/namespaces/{ns}":                   s.loadNamespace,
		"GET /v1/of/w/namespaces/{ns}/tables":            s.listTables,
		"POST /v1/of/w/namespaces/{ns}/tables":           s.createTable,
		"GET /v1/of/w/namespaces/{ns}/tables/{table}":    s.loadTable,
		"POST /v1/of/w/namespaces/{ns}/tables/{table}":   s.commit,
		"DELETE /v1/of/w/namespaces/{ns}/tables/{table}": s.dropTable,
		"POST /v1/of/w/tables/rename":                    s.renameTable,
		"POST /v1/of/w/namespaces/{ns}/register":         s.registerTable,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, handle) })
	}
	s.Handler = mux
	return s
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, handle func(*http.Request, Object) (int, any)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var body Object
	decoder := json.NewDecoder(r.Body)
	decoder.UseNumber()
	_ = decoder.Decode(&body)
	status, answer := 401, any("not valid: "+r.Header.Get("Authorization"))
	if intercept := s.Intercept; intercept != nil && body["updates"] != nil {
		s.Intercept = nil
		intercept(w, func() { handle(r, body) })
		return
	}
	if s.Secret == "" || r.Header.Get("Authorization") == fmt.Sprint("Bearer token-", s.Tokens) {
		status, answer = handle(r, body)
	}
	if status != 200 {
		answer = Object{"error": Object{"message": answer}}
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer)
}

func (s *Server) issueToken(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	if r.FormValue("client_id")+":"+r.FormValue("client_secret") != s.Secret || r.FormValue("scope") != "catalog" {
		w.WriteHeader(http.StatusUnauthorized)
		_ = json.NewEncoder(w).Encode(Object{"error": "invalid_client", "error_description": "no " + r.FormValue("client_secret")})
		return
	}
	s.Tokens++
	_ = json.NewEncoder(w).Encode(Object{"access_token": fmt.Sprint("token-", s.Tokens), "token_type": "bearer", "expires_in": 3600})
}

// onePage answers with a single item.
func onePage(r *http.Request, member string, items []any) (int, any) {
	at, _ := strconv.Atoi(r.FormValue("pageToken"))
	answer := Object{member: items[at:min(at+1, len(items))], "next-page-token": nil}
	if at+1 < len(items) {
		answer["next-page-token"] = strconv.Itoa(at + 1)
	}
	return 200, answer
}

func (s *Server) listNamespaces(r *http.Request, _ Object) (int, any) {
	var items []any
	for _, name := range slices.Sorted(maps.Keys(s.namespaces)) {
		if levels := strings.Split(name, "\x1F"); strings.Join(levels[:len(levels)-1], "\x1F") == r.FormValue("parent") {
			items = append(items, levels)
		}
	}
	return onePage(r, "namespaces", items)
}

func (s *Server) loadNamespace(r *http.Request, _ Object) (int, any) {
	if !s.namespaces[r.PathValue("ns")] {
		return 404, "no such namespace"
	}
	return 200, Object{}
}

func (s *Server) createNamespace(_ *http.Request, body Object) (int, any) {
	name := ""
	for _, level := range body["namespace"].([]any) {
		if name != "" && !s.namespaces[name] {
			return 404, "no parent"
		}
		name = strings.TrimPrefix(name+"\x1F"+level.(string), "\x1F")
	}
	if s.namespaces[name] {
		return 409, "exists"
	}
	s.namespaces[name] = true
	return 200, body
}

func (s *Server) listTables(r *http.Request, _ Object) (int, any) {
	var items []any
	for _, key := range slices.Sorted(maps.Keys(s.Tables)) {
		if name, found := strings.CutPrefix(key, r.PathValue("ns")+"/"); found {
			items = append(items, Object{"name": name})
		}
	}
	return onePage(r, "identifiers", items)
}

func keyOf(r *http.Request) string { return r.PathValue("ns") + "/" + r.PathValue("table") }

func (s *Server) loadTable(r *http.Request, _ Object) (int, any) {
	table := s.Tables[keyOf(r)]
	if table == nil {
		return 404, "no such table"
	}
	return s.answer(table)
}

func (s *Server) answer(table Object) (int, any) {
	answer := Object{"metadata": table, "metadata-location": table["file"]}
	if s.Extra != nil {
		maps.Copy(answer, s.Extra())
	}
	return 200, answer
}

// Store makes a table's metadata its current one.
func (s *Server) Store(key string, table Object) {
	s.Commits++
	log, _ := table["metadata-log"].([]any)
	if previous := table["file"]; previous != nil {
		log = append(slices.Clone(log), Object{"metadata-file": previous, "timestamp-ms": 0})
		table["metadata-log"] = log
	}
	file := fmt.Sprintf("%s/metadata/%05d-%s.metadata.json", table["location"], len(log), uuid.NewString())
	if s.Numbered {
		file = fmt.Sprintf("%s/metadata/v%d.metadata.json", table["location"], len(log)+1)
	}
	table["file"], s.Tables[key] = file, table
	if s.Files != nil {
		text, _ := json.Marshal(table)
		_ = s.Files.Put(context.Background(), file, text) // a test that needs the file misses it
	}
}

func (s *Server) createTable(r *http.Request, body Object) (int, any) {
	key, staged := r.PathValue("ns")+"/"+body["name"].(string), body["stage-create"] == true
	switch {
	case !s.namespaces[r.PathValue("ns")]:
		return 404, "no such namespace"
	case s.Tables[key] != nil:
		return 409, "exists"
	case staged && s.Staging == "refused":
		return 406, "no staging"
	}
	location := s.Warehouse + "/" + key
	if s.Scattered {
		location += "-" + uuid.NewString()
	}
	location = cmp.Or(fmt.Sprint(cmp.Or[any](body["location"], "")), location)
	properties := body["properties"].(Object)
	table := Object{
		"format-version": json.Number(properties["format-version"].(string)), "table-uuid": uuid.NewString(),
		"location": location, "properties": properties, "schemas": []any{body["schema"]}, "current-schema-id": 0,
		"partition-specs": []any{body["partition-spec"]}, "default-spec-id": 0,
		"sort-orders": []any{body["write-order"]}, "default-sort-order-id": body["write-order"].(Object)["order-id"],
	}
	delete(properties, "format-version")
	table["last-column-id"] = countIDs(body["schema"])
	if s.DepthFirst == "created" {
		renumber(table)
	}
	if !staged || s.Staging == "ignored" {
		s.Store(key, table)
	}
	return s.answer(table)
}

func countIDs(schema any) int {
	text, _ := json.Marshal(schema)
	return len(regexp.MustCompile(`"(element-|key-|value-)?id":`).FindAll(text, -1))
}
