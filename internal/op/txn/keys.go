package txn

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/op/keyed"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// chooseKey settles how the write's rows are matched, if they are.
func (s *State) chooseKey(o Options) error {
	layout, mode := s.Target.Layout, s.Request.Operation
	key, err := keyOf(layout, mode, o.Definition.Key)
	if err != nil {
		return err
	}
	if err := checkGuessedKey(layout, key); err != nil {
		return err
	}
	unique := o.KeysUnique && (mode == format.Overwrite || mode == format.Append)
	if len(key) > 0 && !unique {
		s.Keys = &keyed.Rules{Key: key, Marker: o.DeleteColumn, MarkerValue: o.DeleteValue}
	}
	switch {
	case o.DeleteValue != "" && o.DeleteColumn == "":
		return option.Errorf("a value that marks deletes needs the column that holds it ({delete-column})")
	case o.DeleteColumn != "" && !s.replaces():
		return option.Errorf("{delete-column} needs a key, and any mode but append")
	// Repeating what the table has stored, or is about to, is fine in any mode.
	case o.OrderColumn != "" && !s.replaces() && layout.OrderColumn == 0:
		return option.Errorf("{order-column} needs a key, and any mode but append")
	case o.MissingColumns != "" && o.MissingColumns != layout.Missing() && mode != format.Upsert:
		return option.Errorf("{missing-columns} is for an upsert, which needs a key; leave it out, or pass {mode upsert} and {key}")
	}
	order, err := orderOf(layout, mode, o.OrderColumn)
	if err != nil || s.Keys == nil {
		return err
	}
	if s.replaces() {
		s.Keys.Order = order
	}
	if mode == format.Upsert {
		missing := cmp.Or(o.MissingColumns, layout.Missing())
		if o.Partial {
			missing, s.Keys.Partial = format.KeepMissing, true
		}
		s.Keys.Guard = missing != format.KeepMissing && missing != format.NullMissing
		s.Keys.Patch = missing == format.KeepMissing && !(o.Uniform && hasAll(o.Columns, layout))
		if !s.Keys.Patch && keepsNumbers(layout, key) {
			s.Keys.Patch, s.Keys.Whole = true, true
		}
	}
	if err := s.Keys.Check(layout); err != nil {
		return err
	}
	return s.checkInput(o.Columns)
}

// checkGuessedKey asks about a key that was taken for a float. If it is a version or an
// item's number, 1.10 would replace the row of 1.1.
func checkGuessedKey(layout *format.Layout, key []int) error {
	for _, f := range layout.Schema {
		if f.Guess == schema.Guessed && f.Type.IsFloating() && slices.Contains(key, f.ID) {
			return option.Errorf("key column %q has values with a point, and as numbers 1.1 and 1.10 would be one key; "+
				"pass {column-type} '%s string' to keep them apart, or {column-type} '%[2]s %s'", f.Name, schema.QuoteName(f.Name), f.Type)
		}
	}
	return nil
}

// orderOf returns the id of the write's order column, or 0. A delete by keys alone
// has nothing to compare, and is never late.
func orderOf(layout *format.Layout, mode format.Operation, given string) (int, error) {
	if mode == format.Delete {
		return 0, nil
	}
	if err := layout.CheckOrder(); err != nil {
		return 0, err
	}
	order, err := format.ResolveOrder(layout.Schema, given)
	if err == nil && order != 0 && layout.OrderColumn != 0 && order != layout.OrderColumn {
		err = option.Errorf("the table's order column is %q, not %q; leave {order-column} out, or alter the table",
			layout.Schema.NameOf(layout.OrderColumn), given)
	}
	return cmp.Or(order, layout.OrderColumn), err
}

func hasAll(given schema.Schema, layout *format.Layout) bool {
	return !slices.ContainsFunc(layout.Schema, func(f schema.Field) bool {
		return given.Index(f.Name) < 0 && layout.Rows.Generated[f.ID] == ""
	})
}

func keyOf(layout *format.Layout, mode format.Operation, given []string) ([]int, error) {
	switch {
	case len(layout.Key) > 0 || mode != format.Upsert && mode != format.Delete:
		return layout.Key, nil
	case len(given) > 0:
		return format.ResolveKey(layout.Schema, given)
	case len(layout.Identifiers) > 0 && mode == format.Upsert:
		return layout.Identifiers, nil
	default:
		return nil, option.Errorf("the table has no key by which to match rows; name its columns with {key}")
	}
}

// checkInput catches what no single batch shows: a JSON field that no row has.
// Columns that are taken by position have no names to check.
func (s *State) checkInput(columns schema.Schema) error {
	layout := s.Target.Layout
	named := slices.ContainsFunc(columns, func(f schema.Field) bool { return layout.Schema.Index(f.Name) >= 0 })
	if !named || !s.replaces() {
		return nil
	}
	// A misspelt marker would otherwise become a column of the table.
	if marker := s.Keys.Marker; marker != "" && s.Target.Define != nil && columns.Index(marker) < 0 {
		return keyed.NoMarker(marker)
	}
	return s.Keys.CheckInput(layout, columns.Names())
}

// replaces reports whether a row takes the place of others of its key. In an
// append to a table with a key they are refused instead.
func (s *State) replaces() bool {
	return s.Keys != nil && s.Request.Operation != format.Append && s.Request.Operation != format.Create
}

// checkReplaces guards the calls that only such a write has.
func (s *State) checkReplaces() error {
	if s.replaces() || s.Request.Replay() {
		return nil
	}
	return fmt.Errorf("this transaction (%s) does not match rows by key; begin it with the mode upsert", s.Request.Operation)
}

// InputColumns returns the types into which a task's text is parsed.
func (s *State) InputColumns() schema.Schema {
	switch {
	case s.Keys == nil:
		return s.Target.Layout.Schema
	case s.Request.Operation == format.Delete:
		return s.Keys.Columns(s.Target.Layout)
	default:
		return s.Keys.InputColumns(s.Target.Layout)
	}
}

func (s *State) describeKey() string {
	if s.Keys == nil {
		return ""
	}
	names := s.Keys.Columns(s.Target.Layout).Names()
	text := ", keeping one row for each " + strings.Join(names[:len(s.Keys.Key)], ",")
	if s.Keys.Order != 0 {
		text += " (greatest " + names[len(names)-1] + ")"
	}
	if s.Keys.Patch && !s.Keys.Whole {
		text += " and the values that the input lacks"
	}
	return text
}
