package table

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/format"
)

// At opens an earlier version.
func (h *Handle) At(ctx context.Context, version int64) (Opened, error) {
	opened, err := h.Latest(ctx)
	if err == nil {
		opened.Snapshot, err = opened.Table.At(ctx, version)
	}
	return opened, err
}

// AsOf opens the version that was current at a moment.
func (h *Handle) AsOf(ctx context.Context, moment time.Time) (Opened, error) {
	opened, err := h.Latest(ctx)
	if err != nil {
		return opened, err
	}
	history, err := opened.Snapshot.History(ctx)
	if err != nil {
		return opened, err
	}
	for _, commit := range slices.Backward(history) {
		if commit.Time.After(moment) {
			continue
		}
		// Versions of an Iceberg v1 table are all 0, so the id is the surer name.
		if commit.SnapshotID != 0 {
			commit.Version = commit.SnapshotID
		}
		opened.Snapshot, err = opened.Table.At(ctx, commit.Version)
		return opened, err
	}
	return opened, fmt.Errorf("%w: %s has no version as old as %s",
		format.ErrHistoryGone, h.name, moment.UTC().Format(time.RFC3339Nano))
}
