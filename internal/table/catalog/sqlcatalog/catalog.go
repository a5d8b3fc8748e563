// Package sqlcatalog keeps an Iceberg catalog in SQLite or PostgreSQL, in the
// tables that PyIceberg's SqlCatalog and Java's JdbcCatalog use.
//
// A commit writes a new metadata file, and then updates the table's row only if
// that still names the file it started from. Reading creates nothing: the
// database file, its tables and namespaces are made by the first write.
package sqlcatalog

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
)

// Options configures a catalog.
type Options struct {
	// Name tells apart the catalogs in one database. The default is "default".
	Name string
	// Warehouse is the folder of new tables whose namespace has no location.
	Warehouse string
	// Properties are the settings of the tables' storage.
	Properties map[string]string
	// Log hears that the database is away.
	Log *slog.Logger
}

// Catalog implements catalog.Catalog.
type Catalog struct {
	db      *sql.DB
	options Options
	// label names the database in errors, without its password.
	label string
	// file is set for SQLite.
	file string
	// columnsQuery lists the columns of iceberg_tables, and none if it is missing.
	columnsQuery string

	far *retry.Service
	// reached is set once the database has answered.
	reached atomic.Bool

	mu      sync.Mutex
	columns []string
}

// Close implements catalog.Catalog.
func (c *Catalog) Close() error { return c.db.Close() }

// Entry implements catalog.Catalog.
func (c *Catalog) Entry(name catalog.Name, st store.Store) catalog.Entry {
	return catalog.Only(iceberg.OpenEntry(name.String(), c.Pointer(name, st)))
}

// Folder implements catalog.Catalog.
func (c *Catalog) Folder(ctx context.Context, namespace []string, st store.Store) (string, error) {
	location, _, err := c.Pointer(catalog.Name{Namespace: namespace, Table: "any"}, st).Reserve(ctx, nil)
	if err != nil {
		return "", err
	}
	return store.Dir(location), nil
}

// Pointer returns the place of an Iceberg table.
func (c *Catalog) Pointer(name catalog.Name, st store.Store) iceberg.Pointer {
	return c.entryOf(name, name.Store(st, c.options.Properties))
}

func (c *Catalog) entryOf(name catalog.Name, st store.Store) *entry {
	return &entry{catalog: c, store: st, namespace: strings.Join(name.Namespace, "."), table: name.Table}
}

func (c *Catalog) name() string { return cmp.Or(c.options.Name, "default") }

func (c *Catalog) failed(err error) error {
	if err == nil {
		return nil
	}
	if c.reached.Load() && isAway(err) {
		err = retry.Passing(err)
	}
	return fmt.Errorf("catalog %s: %w", c.label, err)
}

// exec runs a statement that is safe to repeat.
func (c *Catalog) exec(ctx context.Context, statement string, args ...any) error {
	return c.far.Do(ctx, func() error {
		_, err := c.db.ExecContext(ctx, statement, args...)
		return c.failed(err)
	})
}

// query returns rows of text, in which null is empty.
func (c *Catalog) query(ctx context.Context, statement string, args ...any) (table [][]string, err error) {
	err = c.far.Do(ctx, func() error {
		table, err = c.queryOnce(ctx, statement, args)
		return err
	})
	return table, err
}

func (c *Catalog) queryOnce(ctx context.Context, statement string, args []any) (table [][]string, err error) {
	rows, err := c.db.QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, c.failed(err)
	}
	c.reached.Store(true)
	defer rows.Close()
	names, err := rows.Columns()
	for err == nil && rows.Next() {
		cells, targets := make([]sql.NullString, len(names)), make([]any, len(names))
		for i := range cells {
			targets[i] = &cells[i]
		}
		err = rows.Scan(targets...)
		table = append(table, lists.Map(cells, func(cell sql.NullString) string { return cell.String }))
	}
	return table, c.failed(errors.Join(err, rows.Err()))
}

// shape says whether the catalog's tables exist, and whether they tell views from tables.
type shape struct{ exists, typed bool }

func (c *Catalog) shape(ctx context.Context) (shape, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.columns) == 0 {
		if _, err := os.Stat(c.file); c.file != "" && errors.Is(err, fs.ErrNotExist) {
			return shape{}, nil
		}
		rows, err := c.query(ctx, c.columnsQuery)
		if err != nil {
			return shape{}, err
		}
		c.columns = slices.Concat(rows...)
	}
	return shape{exists: len(c.columns) > 0, typed: slices.Contains(c.columns, "iceberg_type")}, nil
}

// onlyTables is the condition that leaves views out.
func (s shape) onlyTables() string {
	if s.typed {
		return ` AND (iceberg_type = 'TABLE' OR iceberg_type IS NULL)`
	}
	return ""
}

// iceberg_tables comes last, because its presence is taken to mean both.
var definitions = []string{
	`CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
		catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL,
		property_key VARCHAR(255) NOT NULL, property_value VARCHAR(1000),
		PRIMARY KEY (catalog_name, namespace, property_key))`,
	`CREATE TABLE IF NOT EXISTS iceberg_tables (
		catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
		metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5),
		PRIMARY KEY (catalog_name, table_namespace, table_name))`,
}

// install creates the catalog's tables if they are missing.
func (c *Catalog) install(ctx context.Context) (shape, error) {
	if found, err := c.shape(ctx); found.exists || err != nil {
		return found, err
	}
	if c.file != "" {
		if err := os.MkdirAll(filepath.Dir(c.file), 0o777); err != nil {
			return shape{}, c.failed(err)
		}
	}
	for _, statement := range definitions {
		// In PostgreSQL the loser of a race to create a table fails once.
		err := c.exec(ctx, statement)
		if err != nil && !retry.IsPassing(err) {
			err = c.exec(ctx, statement)
		}
		if err != nil {
			return shape{}, err
		}
	}
	return c.shape(ctx)
}

// Tables implements catalog.Catalog.
func (c *Catalog) Tables(ctx context.Context, namespace []string) ([]catalog.Name, error) {
	found, err := c.shape(ctx)
	if err != nil {
		return nil, err
	}
	if !found.exists {
		return nil, fmt.Errorf("there is no Iceberg catalog in %s yet; the first write to it makes one", c.label)
	}
	if err := c.checkName(ctx); err != nil {
		return nil, err
	}
	rows, err := c.query(ctx, `SELECT catalog_name, table_namespace, table_name FROM iceberg_tables WHERE 1 = 1`+found.onlyTables())
	if err != nil {
		return nil, err
	}
	isWithin := func(row []string) bool {
		levels := strings.Split(row[1], ".")
		return row[0] == c.name() && slices.Equal(levels[:min(len(levels), len(namespace))], namespace)
	}
	var names []catalog.Name
	for _, row := range rows {
		if isWithin(row) {
			names = append(names, catalog.Name{Namespace: strings.Split(row[1], "."), Table: row[2]})
		}
	}
	if len(names) > 0 || len(namespace) == 0 {
		return names, nil
	}
	rows, err = c.query(ctx, `SELECT DISTINCT catalog_name, namespace FROM iceberg_namespace_properties`)
	if err == nil && !slices.ContainsFunc(rows, isWithin) {
		err = fmt.Errorf("there is no namespace %s in %s; name none to take all its tables", strings.Join(namespace, "."), c.label)
	}
	return nil, err
}

// checkName refuses to go by the default name where the database's tables are all under
// others. A write would make a second table, which nobody else sees.
func (c *Catalog) checkName(ctx context.Context) error {
	return c.checkNameAmong(ctx, "tables", `SELECT DISTINCT catalog_name FROM iceberg_tables ORDER BY 1`)
}

func (c *Catalog) checkNameAmong(ctx context.Context, what, statement string, args ...any) error {
	if c.options.Name != "" {
		return nil
	}
	rows, err := c.query(ctx, statement, args...)
	names := slices.Concat(rows...)
	if len(names) == 0 || slices.Contains(names, c.name()) {
		return err
	}
	return option.Errorf("%s has no %s under the catalog name %q, but under %q; give that name, or the one that you mean, with {catalog-name}",
		c.label, what, c.name(), names[0])
}
