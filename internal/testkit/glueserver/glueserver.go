// Package glueserver is as much of AWS Glue as the catalog uses, with the check of the
// version id, and pages of one.
package glueserver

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

// Server is a catalog. Use its fields only between requests.
type Server struct {
	// Databases holds each database's tables.
	Databases map[string]map[string]Object
	// Archived counts the updates that have kept the version before.
	Archived int

	mu sync.Mutex
}

// New returns a catalog without databases.
func New() *Server { return &Server{Databases: map[string]map[string]Object{}} }

type request struct {
	Name, DatabaseName, NextToken string
	VersionID                     string `json:"VersionId"`
	SkipArchive                   bool
	DatabaseInput                 struct{ Name string }
	TableInput                    Object
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var in request
	err := json.NewDecoder(r.Body).Decode(&in)
	s.mu.Lock()
	defer s.mu.Unlock()
	answer, refusal := Object(nil), "InvalidInputException"
	if err == nil && strings.Contains(r.Header.Get("Authorization"), "/glue/aws4_request") {
		answer, refusal = s.answer(strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AWSGlue."), in)
	}
	if refusal != "" {
		w.WriteHeader(http.StatusBadRequest)
		answer = Object{"__type": refusal, "Message": "no"}
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (s *Server) answer(operation string, in request) (answer Object, refusal string) {
	const notFound, exists = "EntityNotFoundException", "AlreadyExistsException"
	tables := s.Databases[in.DatabaseName]
	name, _ := in.TableInput["Name"].(string)
	switch {
	case operation == "GetDatabases":
		return onePage("DatabaseList", s.Databases, in.NextToken, func(name string) any { return Object{"Name": name} }), ""
	case operation == "GetDatabase" && s.Databases[in.Name] != nil:
		return Object{"Database": Object{"Name": in.Name}}, ""
	case operation == "CreateDatabase" && s.Databases[in.DatabaseInput.Name] != nil:
		return nil, exists
	case operation == "CreateDatabase":
		s.Databases[in.DatabaseInput.Name] = map[string]Object{}
		return Object{}, ""
	case tables == nil:
		return nil, notFound
	case operation == "GetTables":
		return onePage("TableList", tables, in.NextToken, func(name string) any { return tables[name] }), ""
	case operation == "GetTable" && tables[in.Name] != nil:
		return Object{"Table": tables[in.Name]}, ""
	case operation == "DeleteTable" && tables[in.Name] != nil:
		delete(tables, in.Name)
		return Object{}, ""
	case operation == "GetTable", operation == "DeleteTable", operation == "UpdateTable" && tables[name] == nil:
		return nil, notFound
	case operation == "CreateTable" && tables[name] != nil:
		return nil, exists
	case operation == "UpdateTable" && in.VersionID != "" && in.VersionID != tables[name]["VersionId"]:
		return nil, "ConcurrentModificationException"
	case operation == "UpdateTable" && !in.SkipArchive:
		s.Archived++
	}
	text, _ := tables[name]["VersionId"].(string)
	version, _ := strconv.Atoi(text)
	in.TableInput["VersionId"], tables[name] = strconv.Itoa(version+1), in.TableInput
	return Object{}, ""
}

func onePage[T any](member string, all map[string]T, token string, item func(name string) any) Object {
	names := slices.Sorted(maps.Keys(all))
	at, _ := strconv.Atoi(token)
	page := Object{member: []any{}}
	if at < len(names) {
		page[member], page["NextToken"] = []any{item(names[at])}, strconv.Itoa(at+1)
	}
	return page
}
