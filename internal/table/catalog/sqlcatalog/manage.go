package sqlcatalog

import (
	"context"
	"fmt"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
)

// change runs a statement once, and reports whether it changed a row.
func (c *Catalog) change(ctx context.Context, statement string, args ...any) (bool, error) {
	result, err := c.db.ExecContext(ctx, statement, args...)
	var changed int64
	if err == nil {
		changed, err = result.RowsAffected()
	}
	if err != nil && !isRefusal(err) {
		return false, fmt.Errorf("%w: %w", format.ErrUnknownOutcome, c.failed(err))
	}
	return changed > 0, c.failed(err)
}

// Drop implements catalog.Catalog.
func (c *Catalog) Drop(ctx context.Context, name catalog.Name, _ bool) (purged bool, err error) {
	_, err = c.change(ctx, `DELETE FROM iceberg_tables WHERE `+thisRow, c.entryOf(name, nil).key()...)
	return false, err
}

// Rename implements catalog.Catalog.
func (c *Catalog) Rename(ctx context.Context, from, to catalog.Name) error {
	target := c.entryOf(to, nil)
	if _, err := target.prepareInsert(ctx); err != nil {
		return err
	}
	changed, err := c.change(ctx, `UPDATE iceberg_tables SET table_namespace = $4, table_name = $5 WHERE `+thisRow,
		c.entryOf(from, nil).key(target.namespace, target.table)...)
	if err == nil && !changed {
		err = fmt.Errorf("%s was dropped or renamed meanwhile", from)
	}
	return err
}

// Register implements catalog.Catalog.
func (c *Catalog) Register(ctx context.Context, name catalog.Name, _ store.Store, table format.Snapshot) error {
	state, err := iceberg.ToRegister(table)
	if err != nil {
		return err
	}
	e := c.entryOf(name, nil)
	statement, err := e.prepareInsert(ctx)
	if err != nil {
		return err
	}
	twins, err := c.query(ctx, `SELECT table_namespace, table_name FROM iceberg_tables WHERE metadata_location = $1`, state.File)
	if len(twins) > 0 {
		err = catalog.Twin(twins[0][0] + "." + twins[0][1])
	}
	if err != nil {
		return err
	}
	changed, err := c.change(ctx, statement, e.key(state.File)...)
	if err == nil && !changed {
		err = catalog.Taken(name)
	}
	return err
}
