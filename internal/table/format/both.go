package format

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// The names of the formats. A table of Both has one set of data files. One format
// leads, and takes the commits. The other is derived from it.
const (
	Iceberg = "iceberg"
	Delta   = "delta"
	Both    = "both"
)

// The properties by which the leading side is known to be of both formats. No layout shows them.
const (
	// AlsoIcebergProperty holds the format version of a Delta table's Iceberg side.
	AlsoIcebergProperty = "lakeweir.also-iceberg"
	// AlsoDeltaProperty holds the id of the schema that an Iceberg table had when it got its Delta side.
	AlsoDeltaProperty = "lakeweir.also-delta"
)

// KeptDerived is how many versions a derived side keeps at least, until they expire. It soon
// forgets earlier ones, so that its cost stays flat. The table's history is the leading side's.
const KeptDerived = 100

// ErrBehind means that the leading side has a version, which stands, that the derived side does not show.
var ErrBehind = errors.New("the table's derived side is behind")

// ErrForeignSide means that something else has written where the derived side is, or would go.
var ErrForeignSide = errors.New("lakeweir alone writes the derived side of a table of both formats")

// Derived is a format's metadata for the files of a table that the other format leads.
// It holds nothing that cannot be derived again.
type Derived interface {
	// Look returns the side as it is, which may be not there at all, or ErrForeignSide.
	Look(ctx context.Context) (View, error)
	// Accepts returns why the side could not show a table of this layout, beyond what CheckBoth finds.
	Accepts(lead *Layout) error
	// Expire is Table.Expire.
	Expire(ctx context.Context, options ExpireOptions) (*Expiry, error)
	// Forget deletes all that the side knows of its earlier versions, and of attempts that
	// failed, since they have statistics. It calls publishAfresh for a version that can stand alone.
	Forget(ctx context.Context, publishAfresh func() error) error
	// Remove deletes the side's own files, in such an order that what is left is an earlier version.
	Remove(ctx context.Context) error
}

// View is the derived side at one moment.
type View interface {
	// Shown returns what the side shows. Its Ref is NoTable if that is nothing.
	Shown() Shown
	// Continues reports whether the side's files keep their meaning in a version of the leading side.
	Continues(lead Snapshot) bool
	// Files returns the side's live files, without statistics.
	Files(ctx context.Context) ([]LiveFile, error)
	// Publish makes one attempt to follow the view with a version. Its errors are those of Table.Commit.
	Publish(ctx context.Context, p *Publication) error
}

// Publication is the difference between what a view shows and a version of the leading side.
type Publication struct {
	Lead Snapshot
	// Change removes and marks files of the view, and adds files of Lead. A file whose
	// deletes have all been taken back is both removed and added.
	Change
	// Afresh says that Add is all of Lead's files, and that none of the view's stays.
	Afresh bool
	// Shredded says that a file of Add has a shredded variant.
	Shredded bool
}

// Shown is a state of the leading side. The derived side stores it with each version.
type Shown struct {
	// Form is the version of this record.
	Form int `json:"form"`
	Ref
	// Columns is a digest of the schema, which Iceberg's other writers change without a new version.
	Columns string `json:"columns"`
}

const shownForm = 1

// ShownOf returns the state that a snapshot has.
func ShownOf(lead Snapshot) Shown {
	digest := fnv.New64a()
	for path, f := range lead.Layout().Schema.All() {
		fmt.Fprintf(digest, "%v %d %q %q %s %d %d %t %q\n", path, f.ID, f.Name, f.Stored, f.Type.Kind, f.Type.Precision, f.Type.Scale, f.Required, f.Doc)
	}
	return Shown{Form: shownForm, Ref: lead.Ref(), Columns: fmt.Sprintf("%x", digest.Sum64())}
}

// ParseShown reads a stored record. Where there is none, the side shows nothing that we know.
func ParseShown(text []byte) (Shown, error) {
	shown := Shown{Ref: NoTable}
	if len(text) == 0 {
		return shown, nil
	}
	if err := json.Unmarshal(text, &shown); err != nil {
		return shown, fmt.Errorf("the derived side's record of what it shows: %w", err)
	}
	if shown.Form > shownForm {
		return shown, fmt.Errorf("the derived side was written by a newer lakeweir, and is %w by this one; upgrade", ErrUnsupported)
	}
	return shown, nil
}

// IsBoth reports whether a definition leaves a table of both formats. leader is the
// format that is asked, and was is nil or empty for a new table.
func (d Definition) IsBoth(leader string, was *Layout) (bool, error) {
	switch d.Format {
	case "":
		return was != nil && was.Format == Both, nil
	case Both, leader:
		return d.Format == Both, nil
	}
	return false, option.Errorf("making a table that %s leads into %s alone is %w; {format both} lets readers of either read it",
		leader, d.Format, ErrUnsupported)
}

// BothVersion returns the Iceberg version of a table that is becoming both. has is the one that it has.
func (d Definition) BothVersion(has int) int {
	if len(d.Key) > 0 || d.Properties[KeyProperty] != "" || d.PositionDeletes || HasVariant(d.Schema) {
		has = 3
	}
	return cmp.Or(d.FormatVersion, has, 2)
}

// HasVariant reports whether a field is of the type that, of those in both formats, only Iceberg v3 has.
func HasVariant(columns schema.Schema) bool {
	return columns.Any(func(f schema.Field) bool { return f.Type.Kind == schema.Variant })
}

// MarkBoth makes the layout of the leading side that of the whole table.
func (l *Layout) MarkBoth(icebergVersion int) {
	delta, iceberg := "delta leads, "+l.Protocol, fmt.Sprintf("iceberg v%d", icebergVersion)
	l.Protocol = delta + "; " + iceberg
	if l.Format == Iceberg {
		l.Protocol = iceberg + " leads; delta"
	}
	l.Leader, l.Format, l.FormatVersion = l.Format, Both, icebergVersion
}

// Lead returns the format that takes the table's commits.
func (l *Layout) Lead() string { return cmp.Or(l.Leader, l.Format) }

// CheckBoth refuses columns that only one of the formats can express, and new types in
// which only one reads the files that stay.
func CheckBoth(was, columns schema.Schema, rewritten bool) error {
	for _, column := range columns {
		for _, f := range (schema.Schema{column}).All() {
			if !inBoth(f.Type.Kind) {
				return option.Errorf("column %q has the type %s, which is %w in a table of both formats; give it another, with alter {retype-column}",
					column.Name, f.Type, ErrUnsupported)
			}
			if !f.Initial.IsNull() {
				return fmt.Errorf("column %q has a default for the rows that were there before it, which is %w in a table of both formats",
					column.Name, ErrUnsupported)
			}
		}
	}
	for _, c := range Evolution(was, columns).Retyped {
		if !rewritten && !ReadsInBoth(c.Old.Type, c.New.Type) {
			return fmt.Errorf("changing column %q from %s to %s is %w in a table of both formats unless its files are rewritten",
				c.Name, c.Old.Type, c.New.Type, ErrUnsupported)
		}
	}
	return CheckLetterCase(columns)
}

func inBoth(kind schema.Kind) bool {
	switch kind {
	case schema.Boolean, schema.Byte, schema.Short, schema.Int, schema.Long, schema.Float, schema.Double, schema.Decimal,
		schema.Date, schema.Timestamp, schema.TimestampTZ, schema.String, schema.Binary, schema.Variant,
		schema.Struct, schema.List, schema.Map:
		return true
	default:
		return false
	}
}

// ReadsInBoth reports whether both formats read a primitive type in a file as another in the table.
func ReadsInBoth(stored, want schema.Type) bool {
	switch {
	case stored.IsInteger() && want.IsInteger():
		// All but long are 32 bits in a file.
		return stored.Kind != schema.Long || want.Kind == schema.Long
	case stored.Kind == schema.Decimal && want.Kind == schema.Decimal:
		return stored.Scale == want.Scale && stored.Precision <= want.Precision
	default:
		return stored.Equal(want) || stored.Kind == schema.Float && want.Kind == schema.Double
	}
}
