package unity

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	"github.com/lakeweir/lakeweir/internal/table/catalog/rest"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/property"
)

type protocol struct {
	MinReaderVersion int32    `json:"min-reader-version"`
	MinWriterVersion int32    `json:"min-writer-version"`
	ReaderFeatures   []string `json:"reader-features,omitzero"`
	WriterFeatures   []string `json:"writer-features,omitzero"`
}

func updateOf(record *delta.Record, updates ...object) object {
	return object{"requirements": []object{{"type": "assert-table-uuid", "uuid": record.ID}}, "updates": updates}
}

// Ratify sends what the commit changes of the table's definition in the same request, so
// that the catalog and the log agree.
func (e *entry) Ratify(ctx context.Context, record *delta.Record, staged delta.Staged, before, after *delta.Description) (*delta.Record, error) {
	updates, err := changesBetween(before, after)
	if err != nil {
		return nil, err
	}
	updates = append(updates, object{"action": "add-commit", "commit": commit{
		Version: staged.Version, Millis: after.Millis, Name: staged.Name, Size: staged.Size, Modified: after.Millis,
	}})
	var answer loaded
	err = e.catalog.client.Once(ctx, http.MethodPost, e.url(), updateOf(record, updates...), &answer)
	if status, _ := rest.Refusal(err); status == http.StatusConflict {
		return nil, fmt.Errorf("%w: %w", format.ErrLostRace, err)
	}
	if err != nil {
		return nil, err
	}
	next, err := e.recordOf(&answer)
	if err != nil || next.Managed == nil || next.Managed.Latest < staged.Version {
		return nil, fmt.Errorf("%w: the catalog accepted version %d, but its answer lacks it", format.ErrUnknownOutcome, staged.Version)
	}
	return next, nil
}

func (e *entry) Published(ctx context.Context, record *delta.Record, version int64) (*delta.Record, error) {
	var answer loaded
	update := updateOf(record, object{"action": "set-latest-backfilled-version", "latest-published-version": version})
	if err := e.catalog.client.Do(ctx, http.MethodPost, e.url(), update, &answer); err != nil {
		return nil, err
	}
	return e.recordOf(&answer)
}

func (e *entry) Describe(ctx context.Context, record *delta.Record, before, after *delta.Description) error {
	updates, err := changesBetween(before, after)
	if err != nil || len(updates) == 0 {
		return err
	}
	updates = append(updates, object{
		"action": "update-metadata-snapshot-version", "last-commit-version": after.Version, "last-commit-timestamp-ms": after.Millis,
	})
	return e.catalog.client.Do(ctx, http.MethodPost, e.url(), updateOf(record, updates...), nil)
}

func changesBetween(before, after *delta.Description) ([]object, error) {
	var updates []object
	add := func(wanted bool, action, key string, value any) {
		if wanted {
			updates = append(updates, object{"action": action, key: value})
		}
	}
	if before.Schema != after.Schema {
		columns, err := columnsOf(after)
		if err != nil {
			return nil, err
		}
		add(true, "set-columns", "columns", columns)
	}
	add(!slices.Equal(before.PartitionBy, after.PartitionBy), "set-partition-columns", "partition-columns", append([]string{}, after.PartitionBy...))
	add(!reflect.DeepEqual(before.Protocol, after.Protocol), "set-protocol", "protocol", protocol(after.Protocol))
	add(before.Comment != after.Comment, "set-table-comment", "comment", after.Comment)
	set, removed := property.Difference(before.Properties, after.Properties)
	add(len(set) > 0, "set-properties", "updates", set)
	add(len(removed) > 0, "remove-properties", "removals", removed)
	set, removed = property.Difference(before.Domains, after.Domains)
	add(len(set) > 0, "set-domain-metadata", "updates", domainsOf(set))
	add(len(removed) > 0, "remove-domain-metadata", "domains", removed)
	return updates, nil
}

// domainsOf keeps the members that the API knows. Spark writes others too.
func domainsOf(configurations map[string]string) object {
	domains := object{}
	for name, text := range configurations {
		var known struct {
			Columns   json.RawMessage `json:"clusteringColumns,omitempty"`
			HighWater json.RawMessage `json:"rowIdHighWaterMark,omitempty"`
		}
		_ = json.Unmarshal([]byte(text), &known) // the catalog refuses an empty one
		domains[name] = known
	}
	return domains
}

// dataType is a type that is more than a name, with the log's names for its members.
type dataType struct {
	Type                            string
	Fields                          []map[string]json.RawMessage
	ElementType, KeyType, ValueType json.RawMessage
	ContainsNull, ValueContainsNull bool
}

func columnsOf(table *delta.Description) (json.RawMessage, error) {
	return hyphenated(json.RawMessage(table.Schema))
}

// hyphenated spells one of the log's types as the API does.
func hyphenated(logged json.RawMessage) (json.RawMessage, error) {
	if len(logged) == 0 || logged[0] != '{' {
		return logged, nil
	}
	var t dataType
	err := json.Unmarshal(logged, &t)
	within := func(member json.RawMessage) json.RawMessage {
		if err == nil {
			member, err = hyphenated(member)
		}
		return member
	}
	spelled := object{"type": t.Type}
	switch t.Type {
	case "array":
		spelled["element-type"], spelled["contains-null"] = within(t.ElementType), t.ContainsNull
	case "map":
		spelled["key-type"], spelled["value-type"], spelled["value-contains-null"] = within(t.KeyType), within(t.ValueType), t.ValueContainsNull
	default:
		for _, field := range t.Fields {
			field["type"] = within(field["type"])
			if field["metadata"] == nil {
				field["metadata"] = json.RawMessage("{}")
			}
		}
		spelled["fields"] = t.Fields
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(spelled)
}
