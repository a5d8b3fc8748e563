package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/table/format"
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
	if err == nil {
		opened.Snapshot, err = opened.Table.AsOf(ctx, moment)
	}
	if errors.Is(err, format.ErrHistoryGone) {
		err = fmt.Errorf("%w: %s has no version as old as %s", err, h.name, moment.UTC().Format(time.RFC3339Nano))
	}
	return opened, err
}

// Named opens the version of a tag, or the latest of a branch.
func (h *Handle) Named(ctx context.Context, name string) (Opened, error) {
	opened, err := h.Under(Terms{}).Latest(ctx)
	if err != nil {
		return opened, err
	}
	refs, err := opened.Table.Refs(ctx)
	refs = append(refs, format.NamedRef{Name: format.MainBranch, Kind: format.Branch})
	i := slices.IndexFunc(refs, func(ref format.NamedRef) bool { return ref.Name == name })
	switch {
	case err != nil:
		return Opened{}, err
	case i < 0:
		return Opened{}, fmt.Errorf("%w: %s has none named %q; give a version, a time such as 2026-03-01T12:00:00Z, or a name that `lakeweir refs` lists",
			format.ErrNoRef, h.name, name)
	case refs[i].Kind == format.Tag:
		opened.Snapshot, err = opened.Table.At(ctx, refs[i].Number())
		return opened, err
	}
	if opened.Table, err = opened.Table.OnBranch(name); err != nil {
		return Opened{}, err
	}
	opened.Snapshot, err = opened.Table.Latest(ctx)
	if err == nil && !opened.Exists() {
		err = fmt.Errorf("%w at %s", ErrNoTable, h.name)
	}
	return opened, err
}
