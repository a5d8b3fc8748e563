package vacuum

import (
	"context"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Listing is the files in a table's folder, for other jobs that remove files by a vacuum's rules.
type Listing struct{ *listing }

// List lists a table's folder.
func List(ctx context.Context, opened table.Opened) (*Listing, error) {
	l, err := list(ctx, opened)
	return &Listing{l}, err
}

// Own returns the files that are in no other table's folder.
func (l *Listing) Own() []store.Info {
	return slices.DeleteFunc(slices.Clone(l.files), func(file store.Info) bool {
		relative, _ := store.Within(l.location, file.Location)
		return l.inNestedTable(relative)
	})
}

// Garbage returns the files that a vacuum would remove, with the orphans from before a cutoff.
func (l *Listing) Garbage(layout *format.Layout, expiry *format.Expiry, adopted map[string]bool, cutoff time.Time) []store.Info {
	return l.garbage(layout, expiry, adopted, cutoff)
}

// WithChecksums adds the checksums that Hadoop has left beside some of the files.
func (l *Listing) WithChecksums(files []store.Info) []store.Info { return l.withChecksums(files) }

// DeadUploads is Garbage for unfinished uploads.
func (l *Listing) DeadUploads(
	ctx context.Context, env table.Env, layout *format.Layout, expiry *format.Expiry, cutoff time.Time,
) ([]store.Unfinished, error) {
	return l.deadUploads(ctx, env, layout, expiry, cutoff)
}
