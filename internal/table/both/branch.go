package both

import (
	"context"
	"errors"

	"github.com/lakeweir/lakeweir/internal/table/format"
)

// OnBranch implements format.Table. The derived side shows only main, but its columns
// are the whole table's.
func (t *Table) OnBranch(name string) (format.Table, error) {
	if name == format.MainBranch {
		return t, nil
	}
	lead, err := t.Table.OnBranch(name)
	return branch{lead, t}, err
}

type branch struct {
	format.Table
	trunk *Table
}

func (b branch) OnBranch(name string) (format.Table, error) { return b.trunk.OnBranch(name) }

func (b branch) Tidy(ctx context.Context, commit format.Ref, force bool) (format.Upkeep, error) {
	upkeep, err := b.Table.Tidy(ctx, commit, force)
	return upkeep, errors.Join(b.trunk.update(ctx), err)
}

func (b branch) Expire(ctx context.Context, options format.ExpireOptions) (*format.Expiry, error) {
	return b.trunk.Expire(ctx, options)
}
