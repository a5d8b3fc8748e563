package glue

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
)

// place is a name in Glue, for a table of either format.
type place struct {
	catalog         *Catalog
	store           store.Store
	database, table string
}

func (c *Catalog) placeOf(name catalog.Name, st store.Store) place {
	p := c.nameOf(name)
	p.store = name.Store(st, c.options.Properties)
	return p
}

// nameOf returns a place that reaches no file.
func (c *Catalog) nameOf(name catalog.Name) place {
	database := strings.ToLower(strings.Join(name.Namespace, "."))
	return place{catalog: c, database: database, table: strings.ToLower(name.Table)}
}

func (p place) Store() store.Store { return p.store }

// get returns nil if there is no table.
func (p place) get(ctx context.Context) (*record, error) {
	if strings.Contains(p.database, ".") {
		return nil, fmt.Errorf("a namespace in Glue has one level, and %s has more; write DATABASE.TABLE", p.database)
	}
	var answer struct{ Table *record }
	err := p.catalog.call(ctx, "GetTable", object{"DatabaseName": p.database, "Name": p.table}, &answer)
	if kindOf(err) == notFound {
		return nil, nil
	}
	if answer.Table != nil {
		answer.Table.Name = p.table // for a resource link, Glue answers with its target
	}
	return answer.Table, err
}

func (p place) String() string { return p.database + "." + p.table }

// tenantsOf returns, by name, the other tables that live in a canonical folder.
// It looks in all databases that the caller may list, since a rename moves no file.
func (p place) tenantsOf(ctx context.Context, folder string) (map[string]record, error) {
	databases, err := p.catalog.databases(ctx)
	if kindOf(err) == denied {
		databases = []string{p.database}
	} else if err != nil {
		return nil, err
	}
	tenants := map[string]record{}
	for _, database := range databases {
		all, err := p.catalog.list(ctx, "GetTables", object{"DatabaseName": database})
		if kind := kindOf(err); err != nil && kind != notFound && (kind != denied || database == p.database) {
			return nil, err
		}
		for _, other := range all.TableList {
			if name := database + "." + other.Name; name != p.String() && other.home() == folder {
				tenants[name] = other
			}
		}
	}
	return tenants, nil
}

func (p place) notOf(formats string) error {
	return fmt.Errorf("%s is in Glue, but is no %s table; choose another name", p, formats)
}

// usualFolder places a table as Iceberg's libraries and Spark do.
func (p place) usualFolder(ctx context.Context) (string, error) {
	var answer struct {
		Database struct {
			LocationURI string `json:"LocationUri"`
		}
	}
	err := p.catalog.call(ctx, "GetDatabase", object{"Name": p.database}, &answer)
	parent, warehouse := answer.Database.LocationURI, p.catalog.options.Warehouse
	switch {
	case err != nil && kindOf(err) != notFound:
		return "", err
	case parent != "":
		return store.Join(parent, p.table), nil
	case warehouse == "":
		return "", option.Errorf("the database %s has no location for the new table %s; give a warehouse ({warehouse})", p.database, p.table)
	}
	return store.Canonical(store.Join(warehouse, p.database+".db", p.table))
}

// createDatabase looks first, since one may be allowed to make tables and no databases.
func (p place) createDatabase(ctx context.Context) error {
	err := p.catalog.call(ctx, "GetDatabase", object{"Name": p.database}, nil)
	if kindOf(err) == notFound {
		err = p.catalog.call(ctx, "CreateDatabase", object{"DatabaseInput": object{"Name": p.database}}, nil)
	}
	if kind := kindOf(err); kind == exists || kind == modified {
		return nil
	}
	return err
}
