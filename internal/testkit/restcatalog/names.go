package restcatalog

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
)

func (s *Server) dropTable(r *http.Request, _ Object) (int, any) {
	if s.Tables[keyOf(r)] == nil {
		return 404, "no such table"
	}
	delete(s.Tables, keyOf(r))
	return 200, Object{}
}

func (s *Server) renameTable(_ *http.Request, body Object) (int, any) {
	keyIn := func(member string) (namespace, key string) {
		identifier := body[member].(Object)
		var levels []string
		for _, level := range identifier["namespace"].([]any) {
			levels = append(levels, level.(string))
		}
		namespace = strings.Join(levels, "\x1F")
		return namespace, namespace + "/" + identifier["name"].(string)
	}
	_, from := keyIn("source")
	namespace, to := keyIn("destination")
	switch {
	case s.Tables[from] == nil || !s.namespaces[namespace]:
		return 404, "no such table or namespace"
	case s.Tables[to] != nil:
		return 409, "exists"
	}
	s.Tables[to] = s.Tables[from]
	delete(s.Tables, from)
	return 200, Object{}
}

func (s *Server) registerTable(r *http.Request, body Object) (int, any) {
	key, file := r.PathValue("ns")+"/"+body["name"].(string), body["metadata-location"].(string)
	if s.Tables[key] != nil {
		return 409, "exists"
	}
	text, err := s.Files.ReadAll(r.Context(), file)
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var table Object
	if err != nil || decoder.Decode(&table) != nil || !s.namespaces[r.PathValue("ns")] {
		return 404, "no such file or namespace"
	}
	table["file"], s.Tables[key] = file, table
	return s.answer(table)
}
