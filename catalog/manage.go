package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// ErrNameTaken means that the catalog has a table of that name already.
var ErrNameTaken = catalog.ErrNameTaken

// OpenAll returns the tables that [Catalog.Tables] names or, given a table's name, that one.
// They share one memory budget.
func (c *Catalog) OpenAll(ctx context.Context, namespace string, options lakeweir.Options) ([]*lakeweir.Table, error) {
	names, err := c.list(ctx, namespace)
	env := table.NewEnv(table.Options(options))
	if name, notName := catalog.ParseName(namespace); len(names) == 0 && notName == nil && errors.Is(c.checkFree(ctx, name, env), ErrNameTaken) {
		names, err = []catalog.Name{name}, nil
	}
	return lists.Map(names, func(name catalog.Name) *lakeweir.Table {
		return (*lakeweir.Table)(table.InCatalog(c.inner, name, env))
	}), err
}

// Rename gives a table another name, which may be in a new namespace. Its files stay where
// they are. Stop its writers first: they would make a new table under the old name.
func (c *Catalog) Rename(ctx context.Context, from, to string, options lakeweir.Options) error {
	source, fromErr := catalog.ParseName(from)
	target, toErr := catalog.ParseName(to)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return err
	}
	env := table.NewEnv(table.Options(options))
	opened, err := table.InCatalog(c.inner, source, env).Latest(ctx)
	if err != nil {
		return err
	}
	if err := cmp.Or(commit.RefuseMirror(opened.Snapshot.Layout()), c.checkFree(ctx, target, env)); err != nil {
		return err
	}
	return c.inner.Rename(ctx, source, target)
}

// RegisterOptions describes a registration.
type RegisterOptions struct {
	lakeweir.Options
	// Force takes an Iceberg metadata file although a later one lies beside it.
	Force bool
}

// Register gives a name to a table that exists, in a folder or at an Iceberg metadata file.
// From then on an Iceberg table takes commits only through the catalog.
func (c *Catalog) Register(ctx context.Context, name, location string, options RegisterOptions) error {
	parsed, err := catalog.ParseName(name)
	if err != nil {
		return err
	}
	env := table.NewEnv(table.Options(options.Options))
	handle, err := table.AtPath(location, env)
	if err != nil {
		return err
	}
	opened, err := handle.Latest(ctx)
	if err != nil {
		return err
	}
	if err := cmp.Or(c.checkFree(ctx, parsed, env), opened.CheckRegistrable(ctx, options.Force)); err != nil {
		return err
	}
	if twin := c.twinOf(ctx, opened, env); twin != "" {
		return catalog.Twin(twin)
	}
	if err := c.inner.Register(ctx, parsed, env.Store, opened.Snapshot); err != nil {
		return err
	}
	if err := shutFolder(ctx, table.InCatalog(c.inner, parsed, env)); err != nil {
		return fmt.Errorf("%w: %s is registered, but its folder takes writes until the first one by that name: %w", lakeweir.ErrPartlyDone, parsed, err)
	}
	return nil
}

// shutFolder commits through the catalog, after which a job that still writes by path fails.
func shutFolder(ctx context.Context, named *table.Handle) error {
	opened, err := named.Latest(ctx)
	if err != nil || !opened.FolderIsOpen() {
		return err
	}
	request, err := commit.NewRequest(ctx, opened.Snapshot, format.Alter, nil)
	if err != nil {
		return err
	}
	_, err = commit.Run(ctx, opened, request, func(context.Context, commit.Attempt) (*format.Change, error) { return &format.Change{}, nil })
	return err
}

// twinOf returns a name that the catalog has for a table, or "". Most catalogs cannot be asked
// who lives in a folder, so it opens the tables that the folder is named after, as far as it may.
func (c *Catalog) twinOf(ctx context.Context, opened table.Opened, env table.Env) string {
	layout := opened.Snapshot.Layout()
	names, _ := c.list(ctx, "")
	for _, name := range names {
		if !strings.HasPrefix(store.Base(layout.Location), name.Table) {
			continue
		}
		other, err := table.InCatalog(c.inner, name, env).Latest(ctx)
		if err == nil && other.Snapshot.Layout().Location == layout.Location && other.Snapshot.Ref().TableID == opened.Snapshot.Ref().TableID {
			return name.String()
		}
	}
	return ""
}

func (c *Catalog) checkFree(ctx context.Context, name catalog.Name, env table.Env) error {
	switch _, err := table.InCatalog(c.inner, name, env).Latest(ctx); {
	case err == nil:
		return catalog.Taken(name)
	case errors.Is(err, table.ErrNoTable):
		return nil
	default:
		return err
	}
}
