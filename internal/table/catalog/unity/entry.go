package unity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/catalog/rest"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

const (
	managedType, externalType = "MANAGED", "EXTERNAL"
	featurePrefix             = "delta.feature."
	managedFeature            = featurePrefix + "catalogManaged"
)

// keptProperties are those that a managed table may not lose.
var keptProperties = []string{
	"io.unitycatalog.tableId", "delta.enableInCommitTimestamps", "delta.enableDeletionVectors", "delta.checkpointPolicy",
	"delta.checkpoint.writeStatsAsJson", "delta.checkpoint.writeStatsAsStruct",
}

// entry implements delta.Entry and delta.Manager.
type entry struct {
	catalog *Catalog
	name    catalog.Name
	keys    *keyring
	store   store.Store
}

func (c *Catalog) entryOf(name catalog.Name, st store.Store) *entry {
	keys := newKeyring(name, c.options)
	return &entry{catalog: c, name: name, keys: keys, store: st.With(keys)}
}

func (e *entry) Store() store.Store { return e.store }

func (e *entry) schemaURL() string {
	return e.catalog.api + "/delta/v1/catalogs/" + url.PathEscape(e.name.Namespace[0]) + "/schemas/" + url.PathEscape(e.name.Namespace[1])
}

func (e *entry) url() string { return e.schemaURL() + "/tables/" + url.PathEscape(e.name.Table) }

// loaded is the Delta API's answer about a table.
type loaded struct {
	Metadata struct {
		ID         string `json:"table-uuid"`
		Type       string `json:"table-type"`
		Location   string
		Properties map[string]string
	}
	Commits []commit
	Latest  *int64   `json:"latest-table-version"`
	Allowed []string `json:"allowed-maintenance-operations"`
}

type commit struct {
	Version  int64  `json:"version"`
	Millis   int64  `json:"timestamp"`
	Name     string `json:"file-name"`
	Size     int64  `json:"file-size"`
	Modified int64  `json:"file-modification-timestamp"`
}

func (e *entry) Load(ctx context.Context) (*delta.Record, error) {
	speaks, err := e.catalog.speaksDelta(ctx, e.name.Namespace[0])
	if err != nil {
		return nil, err
	}
	if !speaks {
		return e.loadListed(ctx)
	}
	var answer loaded
	err = e.catalog.client.Get(ctx, e.url(), &answer)
	switch status, kind := rest.Refusal(err); {
	case status == http.StatusNotFound:
		return nil, nil
	case kind == "UnsupportedTableFormatException":
		return e.loadListed(ctx)
	case err != nil:
		return nil, err
	}
	record, err := e.recordOf(&answer)
	if err != nil {
		return nil, err
	}
	return record, e.keys.open(ctx, record, "table", e.tableKeys)
}

// loadListed does without the Delta API.
func (e *entry) loadListed(ctx context.Context) (*delta.Record, error) {
	found, err := e.catalog.lookUp(ctx, e.name)
	switch {
	case found == nil || err != nil:
		return nil, err
	case found.Format != deltaFormat || found.Location == "":
		return nil, fmt.Errorf("%s is in Unity Catalog, but is no Delta table with a folder; choose another name", e.name)
	}
	var answer loaded
	m := &answer.Metadata
	m.ID, m.Type, m.Location, m.Properties = found.ID, found.Type, found.Location, found.Properties
	record, err := e.recordOf(&answer)
	if err != nil {
		return nil, err
	}
	return record, e.keys.open(ctx, record, "listed", e.listedKeys(found.ID))
}

func (e *entry) recordOf(answer *loaded) (*delta.Record, error) {
	m := answer.Metadata
	location, err := locationOf(m.Location)
	if err != nil {
		return nil, err
	}
	record := &delta.Record{Reservation: format.Reservation{ID: m.ID, Location: location}}
	if m.Properties[managedFeature] != "supported" {
		if m.Type != externalType {
			record.ReadOnly = fmt.Errorf("writing to %s is %w: it belongs to the catalog, which takes others' commits only for a table "+
				"with the Delta feature catalogManaged", e.name, format.ErrUnsupported)
		}
		return record, nil
	}
	if strings.Contains(m.Properties["delta.universalFormat.enabledFormats"], "iceberg") {
		record.ReadOnly = fmt.Errorf("writing to %s is %w: the catalog wants Iceberg's metadata with each commit to a managed table with UniForm",
			e.name, format.ErrUnsupported)
	}
	record.Properties = map[string]string{}
	for _, key := range keptProperties {
		if value, has := m.Properties[key]; has {
			record.Properties[key] = value
		}
	}
	record.Managed, err = e.managedOf(answer)
	return record, err
}

func (e *entry) managedOf(answer *loaded) (*delta.Managed, error) {
	if answer.Latest == nil {
		return nil, fmt.Errorf("%s is managed by the catalog, which does not give its commits; that is %w", e.name, format.ErrUnsupported)
	}
	allows := func(operation string) bool { return slices.Contains(answer.Allowed, operation) }
	m := &delta.Managed{Manager: e, Latest: *answer.Latest, Permits: delta.Permits{
		Compaction: allows("DATA_REORGANIZATION"), Vacuum: allows("DATA_CLEANUP"), LogCleanup: allows("METADATA_CLEANUP"),
	}}
	slices.SortFunc(answer.Commits, func(a, b commit) int { return cmp.Compare(a.Version, b.Version) })
	for i, c := range answer.Commits {
		if c.Version != m.Latest-int64(len(answer.Commits)-1-i) || c.Name == "" || strings.ContainsAny(c.Name, `/\`) {
			return nil, fmt.Errorf("catalog: its commits of %s do not lead to version %d", e.name, m.Latest)
		}
		m.Unpublished = append(m.Unpublished, delta.Staged{Version: c.Version, Name: c.Name, Size: c.Size})
	}
	return m, nil
}

// locationOf reads one of the catalog's locations, which are URIs.
func locationOf(uri string) (string, error) {
	if uri == "" {
		return "", errors.New("catalog: its answer has no location for the table")
	}
	if decoded, err := url.PathUnescape(uri); err == nil {
		uri = decoded
	}
	return store.Canonical(uri)
}

func uriOf(location string) string {
	bucket := "file://"
	if store.Scheme(location) != "" {
		bucket = strings.TrimSuffix(store.Bucket(location), "/")
	}
	path := "/" + strings.TrimPrefix(strings.TrimPrefix(location, bucket), "/")
	return bucket + (&url.URL{Path: path}).EscapedPath()
}
