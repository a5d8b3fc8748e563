package unity

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/lakeweir/lakeweir/internal/table/catalog"
)

// listed is a catalog, a schema or a table, as the API that all servers have gives it.
type listed struct {
	Name       string
	ID         string `json:"table_id"`
	Type       string `json:"table_type"`
	Format     string `json:"data_source_format"`
	Location   string `json:"storage_location"`
	Properties map[string]string
}

func (c *Catalog) tableURL(name catalog.Name) string {
	return c.api + "/tables/" + url.PathEscape(name.String())
}

// lookUp returns nil if the name is free.
func (c *Catalog) lookUp(ctx context.Context, name catalog.Name) (*listed, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	found := new(listed)
	err := c.client.Get(ctx, c.tableURL(name), found)
	if isNotFound(err) {
		return nil, nil
	}
	return found, err
}

// Tables implements catalog.Catalog.
func (c *Catalog) Tables(ctx context.Context, namespace []string) ([]catalog.Name, error) {
	levels := []string{"catalogs", "schemas", "tables"}
	if len(namespace) >= len(levels) {
		return nil, fmt.Errorf("a namespace in Unity Catalog is catalog or catalog.schema, not %d levels", len(namespace))
	}
	query := url.Values{}
	for i, name := range namespace {
		query.Set([]string{"catalog_name", "schema_name"}[i], name)
	}
	children, err := c.list(ctx, levels[len(namespace)], query)
	if err != nil {
		return nil, err
	}
	var names []catalog.Name
	for _, child := range children {
		if len(namespace) < len(levels)-1 {
			within, err := c.Tables(ctx, slices.Concat(namespace, []string{child.Name}))
			if err != nil {
				return nil, err
			}
			names = append(names, within...)
		} else if child.Format == deltaFormat || child.Format == icebergFormat {
			names = append(names, catalog.Name{Namespace: namespace, Table: child.Name})
		}
	}
	return names, nil
}

// list returns all pages of a listing as one.
func (c *Catalog) list(ctx context.Context, kind string, query url.Values) ([]listed, error) {
	var all []listed
	seen := map[string]bool{}
	for {
		var page struct {
			Next                      string `json:"next_page_token"`
			Catalogs, Schemas, Tables []listed
		}
		if err := c.client.Get(ctx, c.api+"/"+kind+"?"+query.Encode(), &page); err != nil {
			return nil, err
		}
		all = slices.Concat(all, page.Catalogs, page.Schemas, page.Tables)
		if page.Next == "" {
			return all, nil
		}
		if seen[page.Next] {
			return nil, fmt.Errorf("catalog: the pages of its %s go round in a circle", kind)
		}
		seen[page.Next] = true
		query.Set("page_token", page.Next)
	}
}
