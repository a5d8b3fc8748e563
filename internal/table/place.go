package table

import (
	"context"

	"github.com/lakeweir/lakeweir/internal/table/iceberg"
)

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
