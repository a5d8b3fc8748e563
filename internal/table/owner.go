package table

import (
	"cmp"
	"context"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lakeweir/lakeweir/internal/format/delta"
	"github.com/lakeweir/lakeweir/internal/format/iceberg"
	"github.com/lakeweir/lakeweir/internal/store"
)

// OwnerOf returns the folder and the format of the table whose metadata a file is,
// or no format if it is none. The path is relative, and its top is the folder "".
func OwnerOf(relative string) (folder, formatName string) {
	if before, _, found := strings.Cut("/"+relative, "/_delta_log/"); found {
		return strings.TrimPrefix(before, "/"), deltaName
	}
	if isIcebergMetadata(relative) {
		before, _ := strings.CutSuffix(path.Dir("/"+relative), "/metadata")
		return strings.TrimPrefix(before, "/"), icebergName
	}
	return "", ""
}

func isIcebergMetadata(location string) bool {
	return strings.HasSuffix(strings.TrimSuffix(location, ".gz"), ".metadata.json")
}

// HasTwin reports whether a table of the other format is in the folder of one that
// was opened by its path. Of two such tables, only one would ever be read.
func (o Opened) HasTwin(ctx context.Context, location string) (bool, error) {
	switch {
	case o.Name != location:
		return false, nil
	case nameOf(o.Table) == deltaName:
		return iceberg.Exists(ctx, o.Env.Store, location)
	default:
		return delta.Exists(ctx, o.Env.Store, location)
	}
}

// Lodger returns a metadata file of another Iceberg table among the files of a
// table's folder, or "". A catalog renames a table without moving it, and may then
// give its folder to the next table of the old name.
func (e Env) Lodger(ctx context.Context, location, tableID string, files []store.Info) (string, error) {
	const readsAtOnce = 32
	foreign := make([]string, len(files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for i, file := range files {
		relative, inside := store.Within(location, file.Location)
		if folder, formatName := OwnerOf(relative); !inside || folder != "" || formatName != icebergName {
			continue
		}
		group.Go(func() error {
			id, err := iceberg.TableIDOf(ctx, e.Store, file.Location)
			if id != "" && id != tableID {
				foreign[i] = file.Location
			}
			return err
		})
	}
	err := group.Wait()
	return cmp.Or(foreign...), err
}
