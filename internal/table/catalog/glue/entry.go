package glue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// entry implements iceberg.Pointer on one of Glue's tables.
type entry struct {
	catalog         *Catalog
	store           store.Store
	database, table string
}

func (e *entry) Store() store.Store { return e.store }

// get returns a record without a file if there is no table.
func (e *entry) get(ctx context.Context) (record, error) {
	if strings.Contains(e.database, ".") {
		return record{}, fmt.Errorf("a namespace in Glue has one level, and %s has more; write DATABASE.TABLE", e.database)
	}
	var answer struct{ Table record }
	err := e.catalog.call(ctx, "GetTable", object{"DatabaseName": e.database, "Name": e.table}, &answer)
	switch {
	case kindOf(err) == notFound:
		return record{Name: e.table}, nil
	case err == nil && (!answer.Table.isIceberg() || answer.Table.file() == ""):
		return record{}, fmt.Errorf("%s.%s is in Glue, but is no Iceberg table; choose another name, or for a Delta table give its folder", e.database, e.table)
	}
	return answer.Table, err
}

func (e *entry) Load(ctx context.Context, known *iceberg.State) (*iceberg.State, error) {
	return iceberg.LoadPointed(ctx, e.store, known, func(ctx context.Context) (string, error) {
		found, err := e.get(ctx)
		return found.file(), err
	})
}

// Reserve places a table as Iceberg's libraries do.
func (e *entry) Reserve(ctx context.Context, _ *metadata.Update) (location, uuid string, err error) {
	var answer struct {
		Database struct {
			LocationURI string `json:"LocationUri"`
		}
	}
	err = e.catalog.call(ctx, "GetDatabase", object{"Name": e.database}, &answer)
	if err != nil && kindOf(err) != notFound {
		return "", "", err
	}
	parent, warehouse := answer.Database.LocationURI, e.catalog.options.Warehouse
	if parent == "" && warehouse == "" {
		return "", "", option.Errorf("the database %s has no location for the new table %s; give a warehouse ({warehouse})", e.database, e.table)
	}
	if parent == "" {
		parent, err = store.Canonical(store.Join(warehouse, e.database+".db"))
	}
	if err == nil {
		location, err = iceberg.FreeFolder(ctx, e.store, store.Join(parent, e.table), e.holdsAnother)
	}
	return location, "", err
}

// holdsAnother reports whether another table of the database lives in a folder.
func (e *entry) holdsAnother(ctx context.Context, folder string) (bool, error) {
	used, err := iceberg.Exists(ctx, e.store, folder)
	if !used {
		return false, err
	}
	all, err := e.catalog.list(ctx, "GetTables", object{"DatabaseName": e.database})
	if kindOf(err) == notFound {
		return false, nil
	}
	return slices.ContainsFunc(all.TableList, func(other record) bool {
		file, _ := store.Canonical(other.file())
		return other.Name != e.table && other.file() != "" && store.Dir(store.Dir(file)) == folder
	}), err
}

func (e *entry) Swap(ctx context.Context, base *iceberg.State, update *metadata.Update) (*iceberg.State, error) {
	current, err := e.get(ctx)
	operation, request := "UpdateTable", object{"DatabaseName": e.database, "VersionId": current.VersionID, "SkipArchive": true}
	switch {
	case err != nil:
		return nil, err
	case base == nil && current.file() != "", base != nil && current.file() != base.File:
		return nil, format.ErrLostRace
	case base == nil:
		operation, request = "CreateTable", object{"DatabaseName": e.database}
		err = e.createDatabase(ctx)
	case current.VersionID == "":
		err = fmt.Errorf("%w: Glue gives no version id for %s.%s", store.ErrNoConditionalWrite, e.database, e.table)
	}
	if err != nil {
		return nil, err
	}
	next, err := iceberg.WriteState(ctx, e.store, base, update)
	if err != nil {
		return nil, err
	}
	request["TableInput"] = current.pointingTo(next)
	mayHaveRun, err := e.catalog.callOnce(ctx, operation, request)
	switch kind := kindOf(err); {
	case err == nil:
		return next, nil
	case mayHaveRun:
		return nil, fmt.Errorf("%w: %w", format.ErrUnknownOutcome, err)
	case kind == modified || kind == exists:
		err = fmt.Errorf("%w: %w", format.ErrLostRace, err)
	}
	return nil, errors.Join(err, next.Discard(ctx, e.store))
}

// createDatabase looks first, since one may be allowed to make tables and no databases.
func (e *entry) createDatabase(ctx context.Context) error {
	err := e.catalog.call(ctx, "GetDatabase", object{"Name": e.database}, nil)
	if kindOf(err) == notFound {
		err = e.catalog.call(ctx, "CreateDatabase", object{"DatabaseInput": object{"Name": e.database}}, nil)
	}
	if kind := kindOf(err); kind == exists || kind == modified {
		return nil
	}
	return err
}

// Confirm has nothing to do: Glue has made durable whatever it shows.
func (e *entry) Confirm(context.Context, *iceberg.State) error { return nil }

func (e *entry) Tidy(ctx context.Context, state *iceberg.State, trim bool) error {
	if !trim {
		return nil
	}
	return state.Trim(ctx, e.store)
}
