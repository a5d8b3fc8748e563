package glue

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
)

// Drop implements catalog.Catalog.
func (c *Catalog) Drop(ctx context.Context, name catalog.Name, purge bool) (purged bool, err error) {
	p := c.nameOf(name)
	found, err := p.get(ctx)
	if err != nil {
		return false, err
	}
	if found != nil && found.TargetTable != nil && purge {
		return false, option.Errorf("%s is a link to %s.%s, whose files these are; leave {purge} out", p, found.TargetTable.DatabaseName, found.TargetTable.Name)
	}
	return false, p.once(ctx, "DeleteTable", "Name", p.table)
}

func (p place) once(ctx context.Context, operation, member string, value any) error {
	mayHaveRun, err := p.catalog.callOnce(ctx, operation, object{"DatabaseName": p.database, member: value})
	switch {
	case err != nil && mayHaveRun:
		return fmt.Errorf("%w: %w", format.ErrUnknownOutcome, err)
	case kindOf(err) == exists:
		return catalog.Taken(catalog.Name{Namespace: []string{p.database}, Table: p.table})
	default:
		return err
	}
}

func (p place) create(ctx context.Context, table record) error {
	if err := p.createDatabase(ctx); err != nil {
		return err
	}
	table.Name = p.table
	return p.once(ctx, "CreateTable", "TableInput", table.input())
}

// Rename implements catalog.Catalog. Glue cannot rename, so the table gets a second name
// and loses its first.
func (c *Catalog) Rename(ctx context.Context, from, to catalog.Name) error {
	source, target := c.nameOf(from), c.nameOf(to)
	found, err := source.get(ctx)
	switch {
	case err != nil:
		return err
	case found == nil:
		return fmt.Errorf("%s was dropped or renamed meanwhile", from)
	case found.TargetTable != nil:
		return fmt.Errorf("%s is a link to %s.%s, and renaming a link is %w; make another in Glue",
			from, found.TargetTable.DatabaseName, found.TargetTable.Name, format.ErrUnsupported)
	}
	if err := target.create(ctx, *found); err != nil {
		return err
	}
	// An interrupt must not leave the table with two names.
	ctx = context.WithoutCancel(ctx)
	if err := source.retire(ctx, *found); errors.Is(err, format.ErrUnknownOutcome) {
		return fmt.Errorf("%w; the table is %s now, so drop %s if that is still there", err, target, source)
	} else if err != nil {
		return errors.Join(err, target.once(ctx, "DeleteTable", "Name", target.table))
	}
	err = source.once(ctx, "DeleteTable", "Name", source.table)
	if err != nil && kindOf(err) != notFound {
		return fmt.Errorf("the table is %s now; if %s is still in Glue, delete it there: %w", target, source, err)
	}
	return nil
}

// retire takes an Iceberg table's file from a name, if no commit has come since it was found.
// Glue deletes a name whatever its version, and a commit just before that would be lost.
func (p place) retire(ctx context.Context, found record) error {
	if !found.isIceberg() {
		return nil
	}
	found.Parameters = maps.Clone(found.Parameters)
	delete(found.Parameters, fileParameter)
	request := object{"DatabaseName": p.database, "VersionId": found.VersionID, "SkipArchive": true, "TableInput": found.input()}
	err := p.catalog.call(ctx, "UpdateTable", request, nil)
	if err == nil {
		return nil
	}
	// A request that was repeated may have lost to itself.
	now, lookErr := p.get(ctx)
	switch {
	case lookErr != nil:
		return fmt.Errorf("%w: %w", format.ErrUnknownOutcome, err)
	case now != nil && now.file() == "":
		return nil
	case retry.IsPassing(err):
		return fmt.Errorf("%w: %w", format.ErrUnknownOutcome, err)
	case kindOf(err) == modified:
		return fmt.Errorf("%s was written meanwhile; stop its writers, and rename it again", p)
	}
	return err
}

// Register implements catalog.Catalog.
func (c *Catalog) Register(ctx context.Context, name catalog.Name, st store.Store, table format.Snapshot) error {
	p := c.placeOf(name, st)
	if err := p.checkNoTwin(ctx, table); err != nil {
		return err
	}
	if described, isDelta := delta.Describe(table); isDelta {
		record, err := recordAt(ctx, table.Layout().Location)
		if err != nil {
			return err
		}
		return deltaEntry{p}.Create(ctx, record, described)
	}
	state, err := iceberg.ToRegister(table)
	if err != nil {
		return err
	}
	return p.create(ctx, record{}.pointingTo(state))
}

// checkNoTwin lets a dropped Iceberg table return to a folder into which another has moved.
func (p place) checkNoTwin(ctx context.Context, table format.Snapshot) error {
	tenants, err := p.tenantsOf(ctx, table.Layout().Location)
	if err != nil {
		return err
	}
	ours := iceberg.StateOf(table)
	for name, tenant := range tenants {
		switch {
		case tenant.isDelta() && ours == nil:
			return catalog.Twin(name)
		case tenant.isDelta() || ours == nil:
			continue // a table in both formats may have a name for each
		}
		theirs, err := iceberg.ReadState(ctx, p.store, tenant.file())
		if err != nil {
			return err
		}
		if theirs.UUID == ours.UUID {
			return catalog.Twin(name)
		}
	}
	return nil
}
