package vacuum

import (
	"context"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// DeadUploads returns the uploads of killed writers: those that would be orphans if
// they had been finished. A bucket keeps their parts, and bills for them.
func (l *Listing) DeadUploads(
	ctx context.Context, env table.Env, layout *format.Layout, expiry *format.Expiry, cutoff time.Time,
) ([]store.Unfinished, error) {
	uploads, err := env.Store.Unfinished(ctx, l.location)
	if retry.IsPassing(err) || ctx.Err() != nil {
		return nil, err
	}
	if err != nil {
		// Listing them takes a right of its own, which a catalog's credentials often lack.
		env.Log.Debug("unfinished uploads stay", "error", err)
	}
	return slices.DeleteFunc(uploads, func(upload store.Unfinished) bool {
		relative, _ := store.Within(l.location, upload.Location)
		orphan := isOrphan(layout, expiry, names().prefixedPartitions, upload.Location, relative)
		return !orphan || !upload.Modified.Before(cutoff) || l.inNestedTable(relative)
	}), nil
}

func abortAll(ctx context.Context, uploads []store.Unfinished) error {
	for _, upload := range uploads {
		if err := upload.Abort(ctx); err != nil {
			return err
		}
	}
	return nil
}
