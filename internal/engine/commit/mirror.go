package commit

import (
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

const (
	// MirrorProperty says, for people, what a table is the mirror of. While it is set, only
	// that source changes the table's rows and columns: it would never undo another's change.
	MirrorProperty = "lakeweir.mirror-of"
	// SourceApp is the application whose token a stream's source commits.
	SourceApp = "lakeweir.stream"
)

// RefuseMirror returns an error if the table is a mirror. layout may be nil.
func RefuseMirror(layout *format.Layout) error {
	if layout == nil || layout.Properties[MirrorProperty] == "" {
		return nil
	}
	return option.Errorf("%s is a mirror of the %s, and would differ from it for good; make the change there, or first "+
		"end the mirroring with unfollow, or for this table alone with alter {unset-property %s}",
		layout.Location, layout.Properties[MirrorProperty], MirrorProperty)
}

// checkWriter leaves to an alteration the question of what it alters. A restore takes the
// source's position back, by which the source knows to mend the table.
func checkWriter(layout *format.Layout, op format.Operation, token *format.Token) error {
	leavesInStep := []format.Operation{format.Compact, format.Erase, format.Alter, format.Create, format.Restore}
	if slices.Contains(leavesInStep, op) || token != nil && token.App == SourceApp {
		return nil
	}
	return RefuseMirror(layout)
}
