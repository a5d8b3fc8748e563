package commit

import (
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

// checkWriter leaves to an alteration the question of what it alters.
func checkWriter(layout *format.Layout, op format.Operation, token *format.Token) error {
	if op == format.Compact || op == format.Erase || op == format.Alter || op == format.Create || token != nil && token.App == SourceApp {
		return nil
	}
	return RefuseMirror(layout)
}
