package unityserver

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/google/uuid"
)

var required = []string{"catalogManaged", "v2Checkpoint", "vacuumProtocolCheck", "deletionVectors", "inCommitTimestamp"}

func (s *Server) stage(r *request) any {
	switch schema := r.PathValue("schema"); {
	case !s.schemas[schema]:
		return missing
	case s.Tables[schema+"."+r.Name] != nil:
		return conflict
	}
	id := uuid.NewString()
	s.staged[s.Root+"/"+id] = id
	return Object{
		"table-id": id, "location": s.Root + "/" + id, "required-protocol": Object{"writer-features": required},
		"required-properties": Object{
			"io.unitycatalog.tableId": id, "delta.enableInCommitTimestamps": "true", "delta.checkpointPolicy": "v2", "delta.enableDeletionVectors": "true",
			"delta.checkpoint.writeStatsAsJson": "true", "delta.checkpoint.writeStatsAsStruct": "true",
		},
	}
}

func (s *Server) create(r *request) any {
	schema, id := r.PathValue("schema"), s.staged[r.Location]
	lacks := func(feature string) bool { return !slices.Contains(r.Protocol.Features, feature) }
	switch {
	case !s.schemas[schema]:
		return missing
	case s.Tables[schema+"."+r.Name] != nil:
		return conflict
	case r.Type == "EXTERNAL":
		id = uuid.NewString()
	case id == "" || r.Properties["io.unitycatalog.tableId"] != id || slices.ContainsFunc(required, lacks):
		return invalid
	}
	delete(s.staged, r.Location)
	t := &Table{ID: id, Type: r.Type, Location: r.Location, Columns: r.Columns, Properties: r.Properties}
	for _, feature := range r.Protocol.Features {
		t.Properties["delta.feature."+feature] = "supported"
	}
	s.Tables[schema+"."+r.Name] = t
	return s.loaded(t)
}

func (s *Server) loaded(t *Table) any {
	if t == nil {
		return missing
	}
	answer := Object{"metadata": Object{"table-uuid": t.ID, "table-type": t.Type, "location": t.Location, "properties": t.Properties}}
	if t.Type == "MANAGED" {
		newestFirst := slices.Clone(t.Unpublished)
		slices.Reverse(newestFirst)
		answer["commits"], answer["latest-table-version"], answer["allowed-maintenance-operations"] = newestFirst, t.Latest, s.Allowed
	}
	return answer
}

func (s *Server) update(r *request) any {
	t := s.Tables[r.table()]
	if t == nil {
		return missing
	}
	if len(r.Requirements) == 0 || r.Requirements[0].UUID != t.ID {
		return refusal{http.StatusConflict, "UpdateRequirementConflictException"}
	}
	for _, u := range r.Updates {
		switch adds := u.Action == "add-commit"; {
		case adds && u.Commit.Version <= t.Latest:
			return refusal{http.StatusConflict, "CommitVersionConflictException"}
		case adds && (t.Type != "MANAGED" || u.Commit.Version > t.Latest+1), u.Published > t.Latest:
			return invalid
		case adds && len(t.Unpublished) >= maxUnpublished:
			return refusal{http.StatusTooManyRequests, "ResourceExhaustedException"}
		}
	}
	for _, u := range r.Updates {
		t.apply(u)
	}
	return s.loaded(t)
}

func (t *Table) apply(u update) {
	switch u.Action {
	case "add-commit":
		t.Latest, t.Unpublished = u.Commit.Version, append(t.Unpublished, u.Commit)
	case "set-latest-backfilled-version":
		t.Unpublished = slices.DeleteFunc(t.Unpublished, func(c Commit) bool { return c.Version <= u.Published })
	case "set-columns":
		t.Columns = u.Columns
	case "set-properties":
		for key, value := range u.Updates {
			t.Properties[key] = fmt.Sprint(value)
		}
	case "remove-properties":
		for _, key := range u.Removals {
			delete(t.Properties, key)
		}
	}
}
