package unity

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/catalog/rest"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Drop implements catalog.Catalog.
func (c *Catalog) Drop(ctx context.Context, name catalog.Name, purge bool) (purged bool, err error) {
	found, err := c.lookUp(ctx, name)
	if found == nil {
		return false, err
	}
	managed := found.Type == managedType
	if managed && !purge {
		return false, option.Errorf("the catalog removes a managed table's files together with its name; add {purge}")
	}
	return managed, c.client.Once(ctx, http.MethodDelete, c.tableURL(name), nil, nil)
}

// Rename implements catalog.Catalog.
func (c *Catalog) Rename(ctx context.Context, from, to catalog.Name) error {
	if !slices.Equal(from.Namespace, to.Namespace) {
		return fmt.Errorf("moving a table to another schema is %w in Unity Catalog; drop an external table, and register it there", format.ErrUnsupported)
	}
	found, err := c.lookUp(ctx, from)
	if err != nil {
		return err
	}
	endTurn := c.takeTurn(ctx)
	defer endTurn()
	if found != nil && found.Format == icebergFormat {
		icebergs, err := c.icebergsOf(ctx, from.Namespace[0])
		if err != nil {
			return err
		}
		return icebergs.Rename(ctx, withinCatalog(from), withinCatalog(to))
	}
	e := &entry{catalog: c, name: from}
	return orTaken(c.client.Once(ctx, http.MethodPost, e.url()+"/rename", object{"new-name": to.Table}, nil), to)
}

func orTaken(err error, name catalog.Name) error {
	if status, _ := rest.Refusal(err); status == http.StatusConflict {
		return catalog.Taken(name)
	}
	return err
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
	return orTaken(e.Create(ctx, record, described), name)
}
