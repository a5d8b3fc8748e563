package restcatalog

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

func holds(table, requirement Object) bool {
	same := func(member, key string) bool { return fmt.Sprint(table[member]) == fmt.Sprint(requirement[key]) }
	switch kind := strings.TrimPrefix(requirement["type"].(string), "assert-"); kind {
	case "create":
		return table == nil
	case "table-uuid":
		return same(kind, "uuid")
	case "ref-snapshot-id":
		refs, _ := table["refs"].(Object)
		ref, _ := refs[requirement["ref"].(string)].(Object)
		return ref["snapshot-id"] == requirement["snapshot-id"]
	case "last-assigned-field-id":
		return same("last-column-id", kind)
	case "last-assigned-partition-id":
		return true
	default:
		return same(kind, kind)
	}
}

func (s *Server) commit(r *http.Request, body Object) (int, any) {
	for _, requirement := range body["requirements"].([]any) {
		if !holds(s.Tables[keyOf(r)], requirement.(Object)) {
			return 409, fmt.Sprint("failed: ", requirement)
		}
	}
	table := Object{"properties": Object{}, "refs": Object{}}
	maps.Copy(table, s.Tables[keyOf(r)])
	table["refs"] = maps.Clone(table["refs"].(Object))
	for _, update := range body["updates"].([]any) {
		if !apply(table, update.(Object)) {
			return 400, fmt.Sprint("cannot apply ", update)
		}
	}
	if s.DepthFirst != "" && s.Tables[keyOf(r)] == nil {
		renumber(table)
	}
	s.Store(keyOf(r), table)
	return 200, Object{"metadata": table, "metadata-location": table["file"]}
}

func apply(table, u Object) bool {
	list := func(member string) []any { items, _ := table[member].([]any); return slices.Clone(items) }
	add := func(member, key string) { table[member] = append(list(member), u[key]) }
	choose := func(member, key, among, id string) {
		if table[member] = u[key]; u[key] == json.Number("-1") {
			table[member] = list(among)[len(list(among))-1].(Object)[id]
		}
	}
	switch u["action"] {
	case "assign-uuid":
		table["table-uuid"] = u["uuid"]
	case "upgrade-format-version":
		table["format-version"] = u["format-version"]
	case "set-location":
		table["location"] = u["location"]
	case "add-schema":
		add("schemas", "schema")
		table["last-column-id"] = u["last-column-id"]
	case "add-spec":
		add("partition-specs", "spec")
	case "add-sort-order":
		add("sort-orders", "sort-order")
	case "set-current-schema":
		choose("current-schema-id", "schema-id", "schemas", "schema-id")
	case "set-default-spec":
		choose("default-spec-id", "spec-id", "partition-specs", "spec-id")
	case "set-default-sort-order":
		choose("default-sort-order-id", "sort-order-id", "sort-orders", "order-id")
	case "set-properties":
		maps.Copy(table["properties"].(Object), u["updates"].(Object))
	case "remove-properties":
		maps.DeleteFunc(table["properties"].(Object), func(key string, _ any) bool { return slices.Contains(u["removals"].([]any), any(key)) })
	case "add-snapshot":
		add("snapshots", "snapshot")
		return advance(table, u["snapshot"].(Object))
	case "set-snapshot-ref":
		if !slices.ContainsFunc(list("snapshots"), func(s any) bool { return s.(Object)["snapshot-id"] == u["snapshot-id"] }) {
			return false
		}
		table["refs"].(Object)[u["ref-name"].(string)] = u
		if u["ref-name"] == "main" {
			table["current-snapshot-id"] = u["snapshot-id"]
		}
	case "remove-snapshot-ref":
		delete(table["refs"].(Object), u["ref-name"].(string))
	case "remove-snapshots":
		// As in Java, a reference goes with its snapshot.
		removed := func(s any) bool { return slices.Contains(u["snapshot-ids"].([]any), s.(Object)["snapshot-id"]) }
		table["snapshots"] = slices.DeleteFunc(list("snapshots"), removed)
		maps.DeleteFunc(table["refs"].(Object), func(_ string, ref any) bool { return removed(ref) })
	default:
		return false
	}
	return true
}

func advance(table, snapshot Object) bool {
	number := func(value any) int { n, _ := strconv.Atoi(fmt.Sprint(value)); return n }
	fresh := number(snapshot["sequence-number"]) > number(table["last-sequence-number"])
	table["last-sequence-number"], table["last-updated-ms"] = snapshot["sequence-number"], snapshot["timestamp-ms"]
	table["next-row-id"] = number(snapshot["first-row-id"]) + number(snapshot["added-rows"])
	return fresh
}

// renumber gives the fields of a new table of structs their ids depth first, and its
// partition fields theirs from 2000.
func renumber(table Object) {
	first := func(member string) Object { return table[member].([]any)[0].(Object) }
	ids := map[any]int{}
	var walk func(fields any)
	walk = func(fields any) {
		for _, field := range fields.([]any) {
			field := field.(Object)
			ids[field["id"]] = len(ids) + 1
			field["id"] = len(ids)
			if nested, is := field["type"].(Object); is {
				walk(nested["fields"])
			}
		}
	}
	walk(first("schemas")["fields"])
	identifiers, _ := first("schemas")["identifier-field-ids"].([]any)
	for i, id := range identifiers {
		identifiers[i] = ids[id]
	}
	for i, field := range first("partition-specs")["fields"].([]any) {
		field.(Object)["field-id"] = 2000 + i
	}
	for _, member := range []string{"partition-specs", "sort-orders"} {
		for _, field := range first(member)["fields"].([]any) {
			field.(Object)["source-id"] = ids[field.(Object)["source-id"]]
		}
	}
	table["last-column-id"] = len(ids)
}
