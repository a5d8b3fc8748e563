package rest

import (
	"context"
	"fmt"
	"net/http"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
)

// once sends a request that a repeat would answer wrongly. A conflict means that a name is taken.
func (c *Catalog) once(ctx context.Context, method, address string, body any, name catalog.Name) error {
	switch err := c.client.do(ctx, request{method: method, url: address, body: body, once: true}, nil); {
	case err != nil && mayHaveRun(err):
		return fmt.Errorf("%w: %w", format.ErrUnknownOutcome, err)
	case statusOf(err) == http.StatusConflict:
		return fmt.Errorf("%w: %w", catalog.Taken(name), err)
	default:
		return err
	}
}

// Drop implements catalog.Catalog. A server is asked to purge only where nobody else may,
// since it would also remove the files that were added in place.
func (c *Catalog) Drop(ctx context.Context, name catalog.Name, purge bool) (purged bool, err error) {
	owns := c.client.options.OwnsFiles
	if owns && !purge {
		return false, option.Errorf("this catalog removes a table's files together with its name; add {purge}")
	}
	address := fmt.Sprintf("%s/%s?purgeRequested=%t", c.tablesURL(name.Namespace), escape(name.Table), owns)
	return owns, c.once(ctx, http.MethodDelete, address, nil, name)
}

// Rename implements catalog.Catalog.
func (c *Catalog) Rename(ctx context.Context, from, to catalog.Name) error {
	if err := c.createNamespace(ctx, to.Namespace); err != nil {
		return err
	}
	body := object{"source": identifier{from.Namespace, from.Table}, "destination": identifier{to.Namespace, to.Table}}
	return c.once(ctx, http.MethodPost, c.base+"/tables/rename", body, to)
}

// Register implements catalog.Catalog.
func (c *Catalog) Register(ctx context.Context, name catalog.Name, _ store.Store, table format.Snapshot) error {
	state, err := iceberg.ToRegister(table)
	if err != nil {
		return err
	}
	if err := c.createNamespace(ctx, name.Namespace); err != nil {
		return err
	}
	body := object{"name": name.Table, "metadata-location": state.File}
	return c.once(ctx, http.MethodPost, c.namespaceURL(name.Namespace)+"/register", body, name)
}
