package commit

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// ErrLayoutChanged is the conflict of files that no longer fit the table.
// Writing them again for the new layout may succeed.
var ErrLayoutChanged = fmt.Errorf("%w: the table was defined anew meanwhile", ErrConflict)

// ErrNumbersTaken is the conflict of rows whose values in an identity column another
// writer may have given too.
var ErrNumbersTaken error = numbersTaken{}

type numbersTaken struct{}

func (numbersTaken) Unwrap() error { return ErrLayoutChanged }

func (numbersTaken) Error() string {
	return ErrConflict.Error() + ": it has numbered rows meanwhile, maybe with the same values; write the rows again"
}

// Target is what a write's files are made for.
type Target struct {
	Layout *format.Layout `json:"layout"`
	// Define is set if the write creates the table or changes its columns.
	// Before then holds the columns that the table had.
	Define *format.Definition `json:"define,omitempty"`
	Before schema.Schema      `json:"before,omitempty"`
	// Whole is set if all of Define is the write's to change, not only the columns.
	Whole bool `json:"whole,omitempty"`
}

// Rebased is a Target as it applies to a later version of the table.
type Rebased struct {
	// Layout is the table's once the change is committed.
	Layout *format.Layout
	// Define is for the Change. It is nil if another writer has done the same.
	Define *format.Definition
	// Renamed is set if only their field ids lead from the files' columns to the table's.
	Renamed bool

	written *format.Layout
	// ids maps the field ids that the files were described with to the table's.
	ids map[int]int
}

// Rebase checks that files written for the target are valid in the snapshot.
func (t Target) Rebase(snapshot format.Snapshot) (*Rebased, error) {
	r := &Rebased{Layout: snapshot.Layout(), written: t.Layout, ids: map[int]int{}}
	switch {
	case r.Layout == nil && t.Define == nil:
		return nil, fmt.Errorf("%w: the table was removed meanwhile", ErrConflict)
	case r.Layout == nil, t.Whole && sameFields(r.Layout.Schema, t.Before):
		r.Define = t.Define
	case t.Define != nil && sameFields(r.Layout.Schema, t.Before):
		// Only the columns, and a first order column, are ours to change: properties may have moved on.
		definition := r.Layout.Definition()
		definition.Schema, definition.Rewritten = t.Define.Schema, t.Define.Rewritten
		if order := t.Define.Properties[format.OrderProperty]; order != "" && len(r.Layout.Key) > 0 && r.Layout.OrderColumn == 0 {
			definition.Properties[format.OrderProperty] = order
		}
		r.Define = &definition
	}
	if r.Define != nil {
		var err error
		if r.Layout, err = snapshot.Propose(*r.Define); err != nil {
			return nil, err
		}
	}
	known := t.Layout.Schema
	if t.Define != nil {
		known = t.Before
	}
	if err := r.check(known); err != nil {
		return nil, fmt.Errorf("%w: %w; write the rows again", ErrLayoutChanged, err)
	}
	return r, nil
}

// sameFields compares all that a definition made from b would put back in a.
func sameFields(a, b []schema.Field) bool {
	return slices.EqualFunc(a, b, func(x, y schema.Field) bool {
		return x.ID == y.ID && x.Name == y.Name && x.Required == y.Required && x.Doc == y.Doc && x.Default == y.Default &&
			x.Type.Equal(y.Type) && sameFields(x.Type.Fields, y.Type.Fields)
	})
}

func (r *Rebased) check(known schema.Schema) error {
	was, now := r.written, r.Layout
	if was.Location != now.Location || was.Files.FieldIDs != now.Files.FieldIDs ||
		was.Files.OmitPartitionColumns && !now.Files.OmitPartitionColumns {
		return errors.New("its files are now laid out in another way")
	}
	if err := r.matchFields(was.Schema, now.Schema, known); err != nil {
		return err
	}
	sameField := func(a, b partition.Field) bool {
		return r.ids[a.Source] == b.Source && a.Transform == b.Transform
	}
	spec := now.SpecByID(was.Spec.ID)
	if spec.ID != was.Spec.ID || !slices.EqualFunc(was.Spec.Fields, spec.Fields, sameField) {
		return errors.New("it is partitioned in another way")
	}
	if !slices.Equal(r.FieldIDs(was.Key), now.Key) {
		return errors.New("it has another key")
	}
	if r.ids[was.OrderColumn] != now.OrderColumn {
		return errors.New("it has another order column")
	}
	return r.checkRules(was.Rows, now.Rows)
}

func (r *Rebased) checkRules(was, now format.RowRules) error {
	if was.TimeZone != now.TimeZone {
		return errors.New("it has another time zone")
	}
	for _, check := range now.Checks {
		if !slices.Contains(was.Checks, check) {
			return fmt.Errorf("it has a new constraint, %s", check.Name)
		}
	}
	numbered := map[int]schema.Identity{}
	for id, identity := range was.Identity {
		numbered[r.ids[id]] = identity
	}
	if !maps.Equal(numbered, now.Identity) {
		return errors.New("it has other identity columns")
	}
	computed := map[int]string{}
	for id, expression := range was.Generated {
		computed[r.ids[id]] = expression
	}
	for id, expression := range now.Generated {
		if computed[id] != expression {
			return fmt.Errorf("column %q is generated in another way", r.Layout.Schema.NameOf(id))
		}
	}
	return nil
}

// matchFields finds each written field as a reader of the table would. Only a
// field that the table already knew may have been renamed: the id of one that
// we added may have gone to somebody else's.
func (r *Rebased) matchFields(written, current []schema.Field, known schema.Schema) error {
	unmatched := slices.Clone(current)
	for _, field := range written {
		i := slices.IndexFunc(unmatched, func(f schema.Field) bool { return r.sameField(field, f, known) })
		if i < 0 {
			return fmt.Errorf("it has no column %q as it was written", field.Name)
		}
		match := unmatched[i]
		copy(unmatched[1:], unmatched[:i]) // It is mostly the first, and then nothing moves.
		unmatched = unmatched[1:]
		r.ids[field.ID] = match.ID
		r.Renamed = r.Renamed || field.StoredName() != match.StoredName()
		if match.Required && !field.Required {
			return fmt.Errorf("column %q is now required", match.Name)
		}
		if field.Type.Nested() && field.Type.Kind == match.Type.Kind {
			if err := r.matchFields(field.Type.Fields, match.Type.Fields, known); err != nil {
				return err
			}
		} else if !field.Type.Equal(match.Type) && !r.promoted(field, match, known) {
			return fmt.Errorf("column %q is now %s, not %s", match.Name, match.Type, field.Type)
		}
	}
	for _, field := range unmatched {
		if field.Required {
			return fmt.Errorf("it has a new required column, %q", field.Name)
		}
	}
	return nil
}

func (r *Rebased) sameField(written, current schema.Field, known schema.Schema) bool {
	if !r.Layout.Files.FieldIDs {
		return written.StoredName() == current.StoredName()
	}
	if written.ID != current.ID {
		return false
	}
	if written.Name == current.Name || r.Layout.Files.MatchByName {
		return written.StoredName() == current.StoredName()
	}
	path, _ := known.Find(written.ID)
	return path != nil && (current.Stored == "" || current.Stored == written.StoredName())
}

// promoted reports whether the table has widened a field in a way that leaves
// our statistics and partition values as they are.
func (r *Rebased) promoted(written, current schema.Field, known schema.Schema) bool {
	from, to := written.Type, current.Type
	path, _ := known.Find(written.ID)
	return path != nil && r.Layout.Files.FieldIDs && r.Layout.Files.Widens && schema.Widens(from, to) &&
		(from.IsInteger() && to.IsInteger() || from.IsFloating() || from.Kind == schema.Decimal && from.Scale == to.Scale)
}

// MarksMoved reports whether rows have been numbered since the target's layout.
func (r *Rebased) MarksMoved() bool {
	was, now := r.written.Marks, r.Layout.Marks
	for id := range r.written.Rows.Identity {
		if was.Has(id) != now.Has(r.ids[id]) || was[id] != now[r.ids[id]] {
			return true
		}
	}
	return false
}

// FieldIDs returns the table's ids for fields of the target's layout.
func (r *Rebased) FieldIDs(written []int) []int {
	var ids []int
	for _, id := range written {
		ids = append(ids, r.ids[id])
	}
	return ids
}

// Files describes files that were written for the target in the table's terms.
func (r *Rebased) Files(written []format.DataFile) []format.DataFile {
	renumbered := false
	for from, to := range r.ids {
		renumbered = renumbered || from != to
	}
	reordered := renumbered || !reflect.DeepEqual(r.written.Order, r.Layout.Order)
	files := slices.Clone(written)
	for i := range files {
		if reordered {
			files[i].OrderID = 0
		}
		if renumbered {
			byID := map[int]schema.Stats{}
			for id, stats := range written[i].Stats.All() {
				byID[r.ids[id]] = stats
			}
			files[i].Stats = schema.Pack(byID)
		}
	}
	return files
}
