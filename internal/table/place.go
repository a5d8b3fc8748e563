package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
)

// CheckPlace refuses to make a table over other tables or inside one, as a shell variable that
// is not set, or the name of a partition, would. Another engine's vacuum of the outer table
// would remove the files of the inner.
func (o Opened) CheckPlace(ctx context.Context) error {
	if !o.byPath || iceberg.IsMetadataFile(o.Name) {
		return nil
	}
	if outer := o.tableAbove(ctx); outer != "" {
		return fmt.Errorf("%s is inside the table %s; name that to write to it, or a folder outside it", o.Name, outer)
	}
	below, err := Below(ctx, o.Env.Store, o.Name)
	if errors.Is(err, ErrNoTable) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if i := slices.IndexFunc(below, func(location string) bool { return location != o.Name }); i >= 0 {
		return fmt.Errorf("%s holds other tables, such as %s; give the new one a folder of its own", o.Name, below[i])
	}
	return err
}

// tableAbove passes over the folders that are not ours to read.
func (o Opened) tableAbove(ctx context.Context) string {
	var folders []string
	for inner := o.Name; store.Dir(inner) != inner && store.Scheme(store.Dir(inner)) == store.Scheme(inner); inner = store.Dir(inner) {
		// The folder is still to be made, so any of those above it may be the first to show a link.
		for outer := store.Dir(store.Real(inner)); !slices.Contains(folders, outer) && store.Scheme(outer) == store.Scheme(inner); outer = store.Dir(outer) {
			folders = append(folders, outer)
		}
	}
	tables, _ := parallel.Map(ctx, len(folders)+1, folders, func(ctx context.Context, folder string) (bool, error) {
		isDelta, _ := delta.Exists(ctx, o.Env.Store, folder)
		isIceberg, _ := iceberg.Exists(ctx, o.Env.Store, folder)
		return isDelta || isIceberg, nil
	})
	if i := slices.Index(tables, true); i >= 0 {
		return folders[i]
	}
	return ""
}

// Relocate makes a table that was moved or copied at home in its folder, and returns where it
// was, or "" if it is at home already. Only Iceberg records where its files are.
func (o Opened) Relocate(ctx context.Context) (from string, err error) {
	if from, err := iceberg.Relocate(ctx, o.Snapshot); from != "" || err != nil {
		return from, err
	}
	return "", o.Snapshot.Writable()
}

// MetadataFile returns the file by which a catalog knows an Iceberg table, or "".
func (o Opened) MetadataFile() string {
	if state := iceberg.StateOf(o.Snapshot); state != nil {
		return state.File
	}
	return ""
}

// CheckRegistrable returns nil, or why a catalog should not be given the table as it was opened.
func (o Opened) CheckRegistrable(ctx context.Context, force bool) error {
	return iceberg.CheckRegistrable(ctx, o.Snapshot, force)
}

// FolderIsOpen reports whether a catalog's table could still take a commit by path, which the catalog would miss.
func (o Opened) FolderIsOpen() bool {
	return iceberg.IsFoldersVersion(o.Snapshot) && o.Snapshot.Writable() == nil
}
