// Package catalog says what a catalog is: it knows the names, locations and credentials
// of tables, in either format. The packages below this one are the kinds of catalog.
//
// A format asks a catalog to commit only where the catalog manages the table: always
// for Iceberg, and for a Delta table whose protocol says so.
package catalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Catalog knows tables by name. It is safe for concurrent use.
type Catalog interface {
	// Entry returns the place of a table, which need not exist, and whose files
	// are reached through st. It does no I/O.
	Entry(name Name, st store.Store) Entry
	// Tables lists the tables of a namespace and of those within it. The empty
	// namespace holds all others.
	Tables(ctx context.Context, namespace []string) ([]Name, error)
	// Folder returns where a namespace's new tables go, or "" if the catalog decides
	// that for each table.
	Folder(ctx context.Context, namespace []string, st store.Store) (string, error)
	// Drop frees a table's name. A catalog that then removes the files itself says so, and
	// refuses unless purge is set.
	Drop(ctx context.Context, name Name, purge bool) (purged bool, err error)
	// Rename and Register make the namespace if need be, and replace no table.
	Rename(ctx context.Context, from, to Name) error
	Register(ctx context.Context, name Name, st store.Store, table format.Snapshot) error
	Close() error
}

// Speller is a catalog in which several spellings are one name.
type Speller interface {
	// Spell returns the one that it keeps.
	Spell(name Name) Name
}

// ErrNameTaken means that a catalog has a table of that name already.
var ErrNameTaken = errors.New("the name is taken")

// Taken returns ErrNameTaken for a name.
func Taken(name Name) error {
	return fmt.Errorf("%s: %w; choose another, or drop or rename that table", name, ErrNameTaken)
}

// Twin refuses a table's second name, whose commits the first would not see.
func Twin(name string) error {
	return fmt.Errorf("the catalog has that table already, as %s; rename it instead", name)
}

// Entry returns the table that has a name or, where there is none, the place for one:
// in the wanted format if the catalog can hold that, and else in its usual one.
type Entry func(ctx context.Context, wanted string) (format.Table, error)

// Only returns the entry of a catalog that holds one format.
func Only(table format.Table) Entry {
	return func(context.Context, string) (format.Table, error) { return table, nil }
}
