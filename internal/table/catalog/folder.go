package catalog

import (
	"context"
	"strconv"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
)

// ReserveDelta places a new Delta table in the wanted folder or, if a table lives there,
// as after a drop or a rename, in one with a number. enter makes a folder reachable.
func ReserveDelta(ctx context.Context, entry delta.Entry, wanted string, enter func(context.Context, string) (*delta.Record, error)) (*delta.Record, error) {
	for n, folder := 2, wanted; ; n, folder = n+1, wanted+"-"+strconv.Itoa(n) {
		record, err := enter(ctx, folder)
		if err != nil {
			return nil, err
		}
		taken, err := holdsTable(ctx, entry.Store(), record.Location)
		if !taken || err != nil {
			return record, err
		}
		// The table in the way may be this one, which another writer has just made.
		if made, err := entry.Load(ctx); made != nil || err != nil {
			return made, err
		}
	}
}

func holdsTable(ctx context.Context, st store.Store, folder string) (bool, error) {
	taken, err := delta.Exists(ctx, st, folder)
	if taken || err != nil {
		return taken, err
	}
	return iceberg.Exists(ctx, st, folder)
}
