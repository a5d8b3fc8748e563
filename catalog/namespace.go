package catalog

import (
	"context"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
)

// Namespace returns a namespace for the options of a server or a follower. It need
// not exist yet, and can be used until the catalog is closed.
func (c *Catalog) Namespace(name string) lakeweir.Namespace { return namespace{c.inner, name} }

type namespace struct {
	catalog catalog.Catalog
	name    string
}

func (n namespace) Name() string { return n.name }

func (n namespace) Table(name string, env table.Env) (*table.Handle, error) {
	parsed, err := catalog.ParseName(n.name + "." + name)
	if err != nil {
		return nil, err
	}
	return table.InCatalog(n.catalog, parsed, env), nil
}

func (n namespace) Folder(ctx context.Context, env table.Env) (string, error) {
	parsed, err := catalog.ParseName(n.name + ".any")
	if err != nil {
		return "", err
	}
	return n.catalog.Folder(ctx, parsed.Namespace, env.Store)
}
