package lakeweir

import (
	"context"

	"github.com/lakeweir/lakeweir/internal/table"
)

// OnBranch returns the table with every read and write going to an Iceberg branch, which
// [Table.Branch] has made. A branch has its own rows and tokens. Its columns, partitioning and
// key are the table's, so a write that would change them is refused, as a stream is.
func (t *Table) OnBranch(name string) *Table {
	terms := t.handle().Terms()
	terms.Branch = name
	return (*Table)(t.handle().Under(terms))
}

// WithMessage returns the table with a message for the history of each commit made through it.
func (t *Table) WithMessage(message string) *Table {
	terms := t.handle().Terms()
	terms.Message = message
	return (*Table)(t.handle().Under(terms))
}

// Check judges a table's columns and rows as a commit would leave them. this is valid until the
// check returns. Package sql makes a check of a query.
type Check func(ctx context.Context, this *Snapshot) error

// WithCheck returns the table with one more check, which must pass before each commit made
// through it. It runs again if another writer has changed what it read by the time of the
// commit. Its error comes back within an [ErrCheckFailed].
func (t *Table) WithCheck(check Check) *Table {
	terms := t.handle().Terms()
	terms.Checks = append(terms.Checks, func(ctx context.Context, this table.Opened) error { return check(ctx, &Snapshot{opened: this}) })
	return (*Table)(t.handle().Under(terms))
}
