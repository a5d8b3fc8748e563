// Package unity is a client of Unity Catalog, whose names are catalog.schema.table.
//
// Its Delta tables are reached through its Delta API. An external one takes commits in
// its folder, and a managed one through the catalog. A server without that API still
// gives the location and credentials of tables that it does not manage. Its Iceberg
// tables are those of a REST catalog.
package unity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/catalog/rest"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

const (
	apiPath = "/api/2.1/unity-catalog"
	// The formats, as the catalog spells them.
	deltaFormat, icebergFormat = "DELTA", "ICEBERG"
)

type object = map[string]any

// Catalog implements catalog.Catalog.
type Catalog struct {
	client *rest.Client
	// api is the URL under which all requests are.
	api     string
	options rest.Options
	// warehouse is the folder of new Delta tables, which are managed if it is "".
	warehouse string

	mu sync.Mutex
	// Both are by the name of one of the server's catalogs.
	hasDeltaAPI map[string]bool
	icebergs    map[string]*rest.Catalog
}

// Open makes no request. The options' Warehouse is a folder for external tables.
func Open(address string, options rest.Options) (*Catalog, error) {
	if scheme, _, _ := strings.Cut(strings.ToLower(address), "://"); scheme != "http" && scheme != "https" {
		return nil, errors.New("write unity+https://HOST for Unity Catalog")
	}
	address = strings.TrimSuffix(strings.TrimRight(address, "/"), apiPath)
	c := &Catalog{api: address + apiPath, warehouse: options.Warehouse, hasDeltaAPI: map[string]bool{}, icebergs: map[string]*rest.Catalog{}}
	// These are Databricks's. The open server takes only tokens.
	options.TokenURL, options.Scope = cmp.Or(options.TokenURL, address+"/oidc/v1/token"), cmp.Or(options.Scope, "all-apis")
	c.options = options
	var err error
	c.client, err = rest.NewClient(address, options)
	return c, err
}

// Close implements catalog.Catalog.
func (c *Catalog) Close() error {
	c.client.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	var err error
	for _, iceberg := range c.icebergs {
		err = errors.Join(err, iceberg.Close())
	}
	return err
}

// Folder implements catalog.Catalog.
func (c *Catalog) Folder(_ context.Context, namespace []string, _ store.Store) (string, error) {
	if c.warehouse == "" {
		return "", nil
	}
	return store.Canonical(store.Join(c.warehouse, namespace...))
}

func checkName(name catalog.Name) error {
	if len(name.Namespace) != 2 {
		return fmt.Errorf("%s is not the name of a table in Unity Catalog; write catalog.schema.table", name)
	}
	return nil
}

// Entry implements catalog.Catalog. A new table is a Delta one, unless Iceberg is asked for.
func (c *Catalog) Entry(name catalog.Name, st store.Store) catalog.Entry {
	asDelta := c.entryOf(name, st)
	var mu sync.Mutex
	var asIceberg catalog.Entry
	return func(ctx context.Context, wanted string) (format.Table, error) {
		found, err := c.lookUp(ctx, name)
		switch {
		case err != nil:
			return nil, err
		case found == nil && wanted != "iceberg", found != nil && found.Format == deltaFormat:
			return delta.OpenEntry(name.String(), asDelta), nil
		case found != nil && found.Format != icebergFormat:
			return nil, fmt.Errorf("%s is in Unity Catalog, but is no Delta or Iceberg table; choose another name", name)
		case found == nil && c.warehouse != "":
			return nil, errPlacesIceberg
		}
		icebergs, err := c.icebergsOf(ctx, name.Namespace[0])
		if err != nil {
			return nil, err
		}
		mu.Lock()
		defer mu.Unlock()
		if asIceberg == nil {
			asIceberg = icebergs.Entry(withinCatalog(name), st)
		}
		return asIceberg(ctx, wanted)
	}
}

func withinCatalog(name catalog.Name) catalog.Name {
	return catalog.Name{Namespace: name.Namespace[1:], Table: name.Table}
}

// icebergsOf returns the REST catalog of one of the server's catalogs.
func (c *Catalog) icebergsOf(ctx context.Context, name string) (*rest.Catalog, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.icebergs[name]; known != nil {
		return known, nil
	}
	options := c.options
	options.Warehouse = name
	// Databricks has the first, and at the second an older one that only reads.
	opened, err := rest.Open(ctx, c.api+"/iceberg-rest", options)
	if isNotFound(err) {
		opened, err = rest.Open(ctx, c.api+"/iceberg", options)
	}
	if err == nil {
		c.icebergs[name] = opened
	}
	return opened, err
}

// speaksDelta reports whether the server has the Delta API. It is an error if the catalog is missing.
func (c *Catalog) speaksDelta(ctx context.Context, name string) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if speaks, known := c.hasDeltaAPI[name]; known {
		return speaks, nil
	}
	err := c.client.Get(ctx, c.api+"/delta/v1/config?"+url.Values{"catalog": {name}, "protocol-versions": {"1.0"}}.Encode(), nil)
	status, kind := rest.Refusal(err)
	switch {
	case kind == "NoSuchCatalogException":
		return false, fmt.Errorf("the server has no catalog %s; check the name, or have it made", name)
	case err != nil && status != http.StatusNotFound && status != http.StatusBadRequest:
		return false, err
	}
	c.hasDeltaAPI[name] = err == nil
	return err == nil, nil
}

func isNotFound(err error) bool {
	status, _ := rest.Refusal(err)
	return status == http.StatusNotFound
}
