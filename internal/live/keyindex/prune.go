package keyindex

import (
	"context"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/store"
)

// Prune removes, from the indexes in a stream's state folder, each run that has keys of a file
// which is not live. A stream may be running: it reads again what it misses.
func Prune(ctx context.Context, disk store.Store, folder string, live map[string]bool) error {
	stored, err := store.ListAll(ctx, disk, folder)
	if err != nil {
		return err
	}
	x := &Index{disk: disk}
	for _, info := range stored {
		if !strings.HasSuffix(info.Location, extension) {
			continue
		}
		f, err := x.open(ctx, info.Location)
		if err == nil {
			_ = f.file.Close() // it was only read
		}
		if err != nil || slices.ContainsFunc(f.Files, func(data covered) bool { return !live[data.Path] }) {
			if err := disk.Delete(ctx, info.Location); err != nil {
				return err
			}
		}
	}
	return nil
}
