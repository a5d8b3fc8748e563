package changes

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// lister lists the files of the versions in a range, whose rows are wanted with the columns of the last.
type lister struct {
	wanted *format.Layout
	// restored reports whether the table may have gone back within the range.
	restored func() bool
}

func newLister(ctx context.Context, since, until format.Snapshot) lister {
	base := format.NoTable
	if since != nil {
		base = since.Ref()
	}
	return lister{until.Layout(), sync.OnceValue(func() bool {
		commits, err := until.Since(ctx, base)
		return err != nil || slices.ContainsFunc(commits, func(c format.Commit) bool { return c.Operation == format.Restore })
	})}
}

// listing is the files of a version, and the layout by which they are read.
type listing struct {
	files  []format.LiveFile
	layout *format.Layout
	// origins tells, for each column that is wanted, which of the version's gives its values.
	origins []string
}

// rereads reports whether a file that two versions share has other values in each.
func (l listing) rereads(later listing) bool {
	return len(l.files) > 0 && !slices.Equal(l.origins, later.origins)
}

// originsIn has "" for a column that the version lacks, and its files may not: a restore can bring it back.
func (l lister) originsIn(was *format.Layout) []string {
	return lists.Map(l.wanted.Schema, func(field schema.Field) string {
		if j := positionIn(was, field); j >= 0 {
			field = was.Schema[j]
		} else if l.restored() {
			return ""
		}
		return l.wanted.IdentityOf(field)
	})
}

// positionIn returns where an earlier layout has the column of a field's name, or else the field, or -1.
func positionIn(was *format.Layout, field schema.Field) int {
	if j := was.Schema.Index(field.Name); j >= 0 {
		return j
	}
	return slices.IndexFunc(was.Schema, func(old schema.Field) bool { return was.IdentityOf(old) == was.IdentityOf(field) })
}

// filesOf takes nil for the time before the table.
func (l lister) filesOf(ctx context.Context, version format.Snapshot) (listing, error) {
	wanted := l.wanted
	if wanted.Schema.Index(update.ChangeType.Name) >= 0 {
		return listing{}, fmt.Errorf("the table has a column %s of its own; rename it", update.ChangeType.Name)
	}
	if version == nil {
		return listing{layout: wanted}, nil
	}
	files, err := version.Files(ctx, format.FileQuery{})
	origins := l.originsIn(version.Layout())
	if !canRead(wanted, version.Layout()) || slices.Contains(origins, "") {
		return listing{files, version.Layout(), origins}, err
	}
	return listing{files, wanted, origins}, err
}

// canRead is false if a column or the partitioning has been made anew since files were
// written, so that a later layout would find other values in them.
func canRead(now, was *format.Layout) bool {
	if now.Files.PartitionsInMetadata && !slices.Equal(sourcesOf(was), sourcesOf(now)) {
		return false
	}
	for _, field := range now.Schema.All() {
		_, old, err := was.Schema.Resolve(now.Schema.QuotedNameOf(field.ID))
		if err != nil {
			continue
		}
		renewed := now.Files.FieldIDs && old.ID != field.ID || old.StoredName() != field.StoredName()
		retyped := old.Type.Kind != field.Type.Kind || !old.Type.Nested() && !old.Type.Equal(field.Type)
		if renewed || retyped && !schema.Widens(old.Type, field.Type) {
			return false
		}
	}
	return true
}

// sourcesOf names the partition columns as the files do, which a new name leaves alone.
func sourcesOf(layout *format.Layout) (names []string) {
	for _, field := range layout.Spec.Fields {
		_, column := layout.Schema.Find(field.Source)
		names = append(names, column.StoredName())
	}
	return names
}
