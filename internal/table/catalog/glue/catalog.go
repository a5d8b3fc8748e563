// Package glue keeps tables in the AWS Glue Data Catalog, as Athena, Spark and PyIceberg do.
//
// A Delta table takes commits in its folder. A commit to an Iceberg table
// writes a new metadata file, and then updates Glue's table only if that still
// has the version id under which it named the old file. Glue's names are in lower case,
// and its databases are namespaces of one level.
package glue

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/base/web"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
)

// Options configures a catalog.
type Options struct {
	// Endpoint is the service's URL, and Sign signs a request to it.
	Endpoint string
	Sign     func(request *http.Request, body []byte) error
	// ID is the account whose catalog it is, if not the caller's.
	ID string
	// Warehouse is the folder of new tables whose database has no location.
	Warehouse string
	// Properties are the settings of the tables' storage.
	Properties map[string]string
	// Log hears that Glue is away.
	Log *slog.Logger
}

// Catalog implements catalog.Catalog.
type Catalog struct {
	options Options
	http    *http.Client
	far     *retry.Service
}

// Open makes no request.
func Open(options Options) *Catalog {
	return &Catalog{options: options, http: web.NewClient(), far: &retry.Service{Name: "Glue", Log: options.Log}}
}

// Close implements catalog.Catalog.
func (c *Catalog) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// Entry implements catalog.Catalog. A new table is an Iceberg one, unless Delta is asked for.
func (c *Catalog) Entry(name catalog.Name, st store.Store) catalog.Entry {
	p := c.placeOf(name, st)
	return func(ctx context.Context, wanted string) (format.Table, error) {
		found, err := p.get(ctx)
		switch {
		case err != nil:
			return nil, err
		case found == nil && wanted == "delta", found != nil && found.isDelta():
			return delta.OpenEntry(name.String(), deltaEntry{p}), nil
		case found != nil && !found.isIceberg():
			return nil, p.notOf("Iceberg or Delta")
		}
		return iceberg.OpenEntry(name.String(), &entry{p}), nil
	}
}

// Folder implements catalog.Catalog.
func (c *Catalog) Folder(ctx context.Context, namespace []string, st store.Store) (string, error) {
	location, err := c.placeOf(catalog.Name{Namespace: namespace, Table: "any"}, st).usualFolder(ctx)
	if err != nil {
		return "", err
	}
	return store.Dir(location), nil
}

// Spell implements catalog.Speller.
func (c *Catalog) Spell(name catalog.Name) catalog.Name {
	return catalog.Name{Namespace: lists.Map(name.Namespace, strings.ToLower), Table: strings.ToLower(name.Table)}
}

// Tables implements catalog.Catalog.
func (c *Catalog) Tables(ctx context.Context, namespace []string) ([]catalog.Name, error) {
	databases := []string{strings.ToLower(strings.Join(namespace, "."))}
	var err error
	if len(namespace) == 0 {
		databases, err = c.databases(ctx)
	}
	if err != nil {
		return nil, err
	}
	var names []catalog.Name
	for _, database := range databases {
		all, err := c.list(ctx, "GetTables", object{"DatabaseName": database})
		if err != nil {
			return nil, err
		}
		for _, table := range all.TableList {
			if table.home() != "" {
				names = append(names, catalog.Name{Namespace: []string{database}, Table: table.Name})
			}
		}
	}
	return names, nil
}

func (c *Catalog) databases(ctx context.Context) ([]string, error) {
	all, err := c.list(ctx, "GetDatabases", object{})
	return lists.Map(all.DatabaseList, func(database struct{ Name string }) string { return database.Name }), err
}

type page struct {
	NextToken    string
	DatabaseList []struct{ Name string }
	TableList    []record
}

// list returns all pages of a listing as one.
func (c *Catalog) list(ctx context.Context, operation string, request object) (page, error) {
	var all page
	seen := map[string]bool{}
	for {
		var one page
		if err := c.call(ctx, operation, request, &one); err != nil {
			return all, err
		}
		all.DatabaseList = append(all.DatabaseList, one.DatabaseList...)
		all.TableList = append(all.TableList, one.TableList...)
		if one.NextToken == "" {
			return all, nil
		}
		if seen[one.NextToken] {
			return all, fmt.Errorf("catalog: the pages of Glue's %s go round in a circle", operation)
		}
		seen[one.NextToken], request["NextToken"] = true, one.NextToken
	}
}
