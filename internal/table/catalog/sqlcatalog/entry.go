package sqlcatalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// entry implements iceberg.Pointer on one row of iceberg_tables.
type entry struct {
	catalog          *Catalog
	store            store.Store
	namespace, table string
}

const thisRow = `catalog_name = $1 AND table_namespace = $2 AND table_name = $3`

// key returns the arguments of thisRow, followed by more.
func (e *entry) key(more ...any) []any {
	return append([]any{e.catalog.name(), e.namespace, e.table}, more...)
}

func (e *entry) Store() store.Store { return e.store }

// file returns the current metadata file, or "".
func (e *entry) file(ctx context.Context) (string, error) {
	found, err := e.catalog.shape(ctx)
	if !found.exists {
		return "", err
	}
	rows, err := e.catalog.query(ctx, `SELECT metadata_location FROM iceberg_tables WHERE `+thisRow+found.onlyTables(), e.key()...)
	switch {
	case err != nil:
		return "", err
	case len(rows) == 0:
		return "", e.checkNotElsewhere(ctx)
	case rows[0][0] == "":
		return "", e.catalog.failed(fmt.Errorf("%s.%s has no metadata location", e.namespace, e.table))
	}
	return rows[0][0], nil
}

func (e *entry) checkNotElsewhere(ctx context.Context) error {
	const holders = `SELECT catalog_name FROM iceberg_tables WHERE table_namespace = $1 AND table_name = $2 ORDER BY 1`
	if err := e.catalog.checkNameAmong(ctx, "table "+e.namespace+"."+e.table, holders, e.namespace, e.table); err != nil {
		return err
	}
	return e.catalog.checkName(ctx)
}

func (e *entry) Load(ctx context.Context, known *iceberg.State) (*iceberg.State, error) {
	return iceberg.LoadPointed(ctx, e.store, known, e.file)
}

// Reserve places a table as PyIceberg does.
func (e *entry) Reserve(ctx context.Context, _ *metadata.Update) (location, uuid string, err error) {
	found, err := e.catalog.shape(ctx)
	if err != nil {
		return "", "", err
	}
	parent, err := e.parentFolder(ctx, found)
	if err != nil {
		return "", "", err
	}
	holdsAnother := func(ctx context.Context, folder string) (bool, error) {
		if taken, err := e.holdsAnothersLog(ctx, folder); taken || err != nil {
			return taken, err
		}
		return e.holdsAnother(ctx, found, folder)
	}
	location, err = iceberg.FreeFolder(ctx, e.store, store.Join(parent, e.table), holdsAnother)
	return location, "", err
}

func (e *entry) parentFolder(ctx context.Context, found shape) (string, error) {
	if found.exists {
		rows, err := e.catalog.query(ctx, `SELECT property_value FROM iceberg_namespace_properties
			WHERE catalog_name = $1 AND namespace = $2 AND property_key = 'location'`, e.catalog.name(), e.namespace)
		if err != nil {
			return "", err
		}
		if len(rows) > 0 && rows[0][0] != "" {
			return rows[0][0], nil
		}
	}
	warehouse := e.catalog.options.Warehouse
	if warehouse == "" {
		return "", option.Errorf("the catalog has no place for the new table %s.%s; give a warehouse ({warehouse})", e.namespace, e.table)
	}
	if store.Scheme(warehouse) != "" {
		return store.Join(warehouse, e.namespace), nil
	}
	warehouse, err := store.Canonical(warehouse)
	return store.Join(warehouse, e.namespace), err
}

// holdsAnothersLog reports whether Delta's readers find another table in a folder, as
// after one of both formats was dropped.
func (e *entry) holdsAnothersLog(ctx context.Context, folder string) (bool, error) {
	if exists, err := delta.Exists(ctx, e.store, folder); !exists {
		return false, err
	}
	// The log may be this table's, which a rival has just made.
	own, err := e.file(ctx)
	return own == "" || !isIn(folder, own), err
}

func isIn(folder, metadataFile string) bool {
	file, err := store.Canonical(metadataFile)
	return err == nil && store.Dir(store.Dir(file)) == folder
}

// holdsAnother reports whether another of the database's tables lives in a folder.
func (e *entry) holdsAnother(ctx context.Context, found shape, folder string) (bool, error) {
	if !found.exists {
		return false, nil
	}
	pattern := "%/" + strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(store.Base(folder)) + "/metadata/%"
	rows, err := e.catalog.query(ctx, `SELECT metadata_location FROM iceberg_tables
		WHERE NOT (`+thisRow+`) AND metadata_location LIKE $4 ESCAPE '!'`, e.key(pattern)...)
	return slices.ContainsFunc(rows, func(row []string) bool { return isIn(folder, row[0]) }), err
}

func (e *entry) Swap(ctx context.Context, base *iceberg.State, update *metadata.Update) (*iceberg.State, error) {
	statement := `UPDATE iceberg_tables SET metadata_location = $4, previous_metadata_location = $5
		WHERE ` + thisRow + ` AND metadata_location = $5`
	var previous []any
	var err error
	if base != nil {
		previous = []any{base.File}
	} else if statement, err = e.prepareInsert(ctx); err != nil {
		return nil, err
	}
	next, err := iceberg.WriteState(ctx, e.store, base, update)
	if err != nil {
		return nil, err
	}
	result, err := e.catalog.db.ExecContext(ctx, statement, append(e.key(next.File), previous...)...)
	var changed int64
	if err == nil {
		changed, err = result.RowsAffected()
	}
	switch {
	case err != nil && !isRefusal(err):
		return nil, fmt.Errorf("%w: %w", format.ErrUnknownOutcome, e.catalog.failed(err))
	case err == nil && changed == 1:
		return next, nil
	case err == nil:
		err = e.explainLoss(ctx, base)
	}
	return nil, errors.Join(e.catalog.failed(err), next.Discard(ctx, e.store))
}

// prepareInsert makes the namespace, and returns the statement that adds the table.
func (e *entry) prepareInsert(ctx context.Context) (string, error) {
	found, err := e.catalog.install(ctx)
	if err != nil {
		return "", err
	}
	err = e.catalog.exec(ctx, `INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value)
		VALUES ($1, $2, 'exists', 'true') ON CONFLICT DO NOTHING`, e.catalog.name(), e.namespace)
	columns, values := `catalog_name, table_namespace, table_name, metadata_location`, `$1, $2, $3, $4`
	if found.typed {
		columns, values = columns+`, iceberg_type`, values+`, 'TABLE'`
	}
	return `INSERT INTO iceberg_tables (` + columns + `) VALUES (` + values + `) ON CONFLICT DO NOTHING`, err
}

// explainLoss tells a lost race from a name that no retry would free.
func (e *entry) explainLoss(ctx context.Context, base *iceberg.State) error {
	if base == nil {
		if file, err := e.file(ctx); file == "" && err == nil {
			return fmt.Errorf("%s.%s is a view; choose another name", e.namespace, e.table)
		}
	}
	return format.ErrLostRace
}

// Confirm has nothing to do: the database has made durable whatever it shows.
func (e *entry) Confirm(context.Context, *iceberg.State) error { return nil }

func (e *entry) Tidy(ctx context.Context, state *iceberg.State, trim bool) error {
	if !trim {
		return nil
	}
	return state.Trim(ctx, e.store)
}
