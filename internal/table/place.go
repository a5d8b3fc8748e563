package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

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

// tableAbove looks through the folders in which a table keeps its data. They may not be ours to read.
func (o Opened) tableAbove(ctx context.Context) string {
	for folder := store.Dir(o.Name); store.Scheme(folder) == store.Scheme(o.Name); folder = store.Dir(folder) {
		isDelta, _ := delta.Exists(ctx, o.Env.Store, folder)
		isIceberg, _ := iceberg.Exists(ctx, o.Env.Store, folder)
		if isDelta || isIceberg {
			return folder
		}
		if name := store.Base(folder); name != "data" && !strings.Contains(name, "=") {
			break
		}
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
