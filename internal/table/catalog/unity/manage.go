package unity

import (
	"context"
	"fmt"
	"net/http"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Drop implements catalog.Catalog.
func (c *Catalog) Drop(ctx context.Context, name catalog.Name, purge bool) (purged bool, err error) {
	found, err := c.lookUp(ctx, name)
	if found == nil {
		return false, err
	}
	managed := found.Type == "MANAGED"
	if managed && !purge {
		return false, option.Errorf("the catalog removes a managed table's files together with its name; add {purge}")
	}
	return managed, c.client.Do(ctx, http.MethodDelete, c.tableURL(name), nil, nil)
}

// Rename implements catalog.Catalog.
func (c *Catalog) Rename(context.Context, catalog.Name, catalog.Name) error {
	return fmt.Errorf("renaming in Unity Catalog is %w; drop an external table, and register it under its new name", format.ErrUnsupported)
}

// Register implements catalog.Catalog. The table becomes an external one.
func (c *Catalog) Register(ctx context.Context, name catalog.Name, st store.Store, table format.Snapshot) error {
	described, isDelta := delta.Describe(table)
	if !isDelta {
		return fmt.Errorf("registering an Iceberg table in Unity Catalog is %w, since the catalog places those itself", format.ErrUnsupported)
	}
	e := c.entryOf(name, st)
	record, err := e.Reserve(ctx, &format.Reservation{Location: table.Layout().Location})
	if err != nil {
		return err
	}
	return e.Create(ctx, record, described)
}
