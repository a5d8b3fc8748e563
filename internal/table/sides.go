package table

import (
	"context"

	"github.com/lakeweir/lakeweir/internal/table/both"
)

// CheckDerived returns an error if the other format does not show the rows of the latest version.
func (o Opened) CheckDerived(ctx context.Context) error { return o.whole.Check(ctx, o.Snapshot) }

// ForgetDerived leaves the other format, and any symlink manifests, no trace of files that are not live.
func (o Opened) ForgetDerived(ctx context.Context) error { return o.whole.Forget(ctx) }

// IsDerived reports whether a path, relative to a table's folder, is one that ForgetDerived cleans.
func IsDerived(relative string) bool { return both.IsDerived(relative) }
