package glue

import (
	"context"
	"errors"
	"fmt"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
)

// Drop implements catalog.Catalog.
func (c *Catalog) Drop(ctx context.Context, name catalog.Name, _ bool) (purged bool, err error) {
	p := c.nameOf(name)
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
	table.Name, table.VersionID = p.table, ""
	return p.once(ctx, "CreateTable", "TableInput", table)
}

// Rename implements catalog.Catalog. Glue cannot rename, so the table gets a second name
// and loses its first. A commit between the two would be lost, and undoes the first step.
func (c *Catalog) Rename(ctx context.Context, from, to catalog.Name) error {
	source, target := c.nameOf(from), c.nameOf(to)
	found, err := source.get(ctx)
	if err == nil && found == nil {
		err = fmt.Errorf("%s was dropped or renamed meanwhile", from)
	}
	if err == nil {
		err = target.create(ctx, *found)
	}
	if err != nil {
		return err
	}
	now, err := source.get(ctx)
	if err == nil && (now == nil || now.VersionID != found.VersionID) {
		err = fmt.Errorf("%s was written meanwhile; stop its writers, and rename it again", from)
	}
	if err == nil {
		err = source.once(ctx, "DeleteTable", "Name", source.table)
	}
	if err != nil && !errors.Is(err, format.ErrUnknownOutcome) {
		err = errors.Join(err, target.once(context.WithoutCancel(ctx), "DeleteTable", "Name", target.table))
	}
	return err
}

// Register implements catalog.Catalog.
func (c *Catalog) Register(ctx context.Context, name catalog.Name, st store.Store, table format.Snapshot) error {
	p := c.placeOf(name, st)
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
