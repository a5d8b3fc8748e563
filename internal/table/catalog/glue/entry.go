package glue

import (
	"context"
	"errors"
	"fmt"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// entry implements iceberg.Pointer on one of Glue's tables.
type entry struct{ place }

// current returns a record without a file if there is no table.
func (e *entry) current(ctx context.Context) (record, error) {
	found, err := e.get(ctx)
	switch {
	case err != nil || found == nil:
		return record{Name: e.table}, err
	case !found.isIceberg() || found.file() == "":
		return record{}, e.notOf("Iceberg")
	}
	return *found, nil
}

func (e *entry) Load(ctx context.Context, known *iceberg.State) (*iceberg.State, error) {
	return iceberg.LoadPointed(ctx, e.store, known, func(ctx context.Context) (string, error) {
		found, err := e.current(ctx)
		return found.file(), err
	})
}

func (e *entry) Reserve(ctx context.Context, _ *metadata.Update) (location, uuid string, err error) {
	location, err = e.usualFolder(ctx)
	if err == nil {
		location, err = iceberg.FreeFolder(ctx, e.store, location, e.holdsAnother)
	}
	return location, "", err
}

// holdsAnother reports whether another table lives in a folder.
func (e *entry) holdsAnother(ctx context.Context, folder string) (bool, error) {
	hasLog, err := delta.Exists(ctx, e.store, folder)
	if err != nil {
		return false, err
	}
	if hasLog {
		// The log may be derived from this very table, which another writer has just made.
		made, err := e.get(ctx)
		return made == nil || made.home() != folder, err
	}
	used, err := iceberg.Exists(ctx, e.store, folder)
	if !used {
		return false, err
	}
	tenants, err := e.tenantsOf(ctx, folder)
	return len(tenants) > 0, err
}

func (e *entry) Swap(ctx context.Context, base *iceberg.State, update *metadata.Update) (*iceberg.State, error) {
	current, err := e.current(ctx)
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
		err = fmt.Errorf("%w: Glue gives no version id for %s", store.ErrNoConditionalWrite, e.place)
	}
	if err != nil {
		return nil, err
	}
	next, err := iceberg.WriteState(ctx, e.store, base, update)
	if err != nil {
		return nil, err
	}
	request["TableInput"] = current.pointingTo(next).input()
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

// Confirm has nothing to do: Glue has made durable whatever it shows.
func (e *entry) Confirm(context.Context, *iceberg.State) error { return nil }

func (e *entry) Tidy(ctx context.Context, state *iceberg.State, trim bool) error {
	if !trim {
		return nil
	}
	return state.Trim(ctx, e.store)
}
