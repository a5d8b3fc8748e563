package lakeweir

import (
	"context"
	"errors"

	"github.com/lakeweir/lakeweir/internal/op/drop"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// DropOptions describes the end of a table.
type DropOptions struct {
	// Purge removes the table's files, for good. Those that were added in place stay, as do
	// your own files in its folder.
	Purge bool
	// DryRun changes nothing, and reports what would be removed.
	DryRun bool
}

// DropResult reports a drop. Its JSON is what the command line prints.
type DropResult struct {
	Table    string `json:"table"`
	Location string `json:"location"`
	// MetadataFile is that by which an Iceberg table that was not purged can be registered again.
	MetadataFile string `json:"metadata_file,omitempty"`
	FilesRemoved int64  `json:"files_removed"`
	BytesFreed   int64  `json:"bytes_freed"`
	// FilesLeft counts those that a purge leaves in the table's folder.
	FilesLeft int64 `json:"files_left"`
	// Paths lists the files that would be removed, in a dry run.
	Paths []string `json:"paths,omitempty"`
}

// Drop takes a table out of its catalog, so that its name is free. A table in a folder can
// only be purged. Stop the table's writers first.
func (t *Table) Drop(ctx context.Context, options DropOptions) (DropResult, error) {
	opened, err := t.handle().Latest(ctx)
	if err != nil {
		return DropResult{}, err
	}
	result, err := drop.Table(ctx, opened, drop.Options(options), t.handle().Unnamer())
	if !options.DryRun {
		t.handle().Forget()
	}
	return DropResult(result), err
}

// RelocateResult reports a relocation. Its JSON is what the command line prints.
type RelocateResult struct {
	Location string `json:"location"`
	// MovedFrom is where the table was. It is empty if there was nothing to do.
	MovedFrom string `json:"moved_from,omitempty"`
}

// Relocate makes an Iceberg table writable again after its folder was moved or copied, and
// readable by other engines. It writes the metadata anew, and keeps the table's rows, versions,
// tags and tokens. It copies no data, and leaves the original of a copy as it is. A Delta table
// needs none of this.
func (t *Table) Relocate(ctx context.Context) (RelocateResult, error) {
	for {
		opened, err := t.handle().Latest(ctx)
		if err != nil {
			return RelocateResult{}, err
		}
		from, err := opened.Relocate(ctx)
		if !errors.Is(err, format.ErrLostRace) {
			return RelocateResult{Location: opened.Snapshot.Layout().Location, MovedFrom: from}, err
		}
	}
}
