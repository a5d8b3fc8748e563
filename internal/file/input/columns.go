package input

import (
	"maps"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// declare gives columns the types that the user named for them.
func (in *Input) declare(columns schema.Schema) (schema.Schema, error) {
	columns = slices.Clone(columns)
	for _, field := range in.changes.columns {
		if at := columns.Index(field.Name); at >= 0 {
			columns[at] = field
		}
	}
	for _, field := range in.declared {
		at := columns.Index(field.Name)
		if at < 0 {
			return nil, option.Errorf("{column-type} names %q, which is no column of the input", field.Name)
		}
		field.Name = columns[at].Name
		columns[at] = field
	}
	return columns, nil
}

// Declared returns the columns whose types the user has named.
func (in *Input) Declared() schema.Schema { return in.declared }

// undeclared returns those of the guessed columns whose type the user did not name.
func (in *Input) undeclared(guessed map[string]bool) map[string]bool {
	guessed = maps.Clone(guessed)
	maps.DeleteFunc(guessed, func(name string, _ bool) bool {
		return in.declared.Index(name) >= 0 || in.changes.columns.Index(name) >= 0
	})
	return guessed
}

// checkTarget refuses to read a file into columns that the user may not have meant it for.
func (r *reading) checkTarget(f *file) error {
	for _, field := range r.in.declared {
		at := r.target.Index(field.Name)
		if at >= 0 && !field.Type.Equal(r.target[at].Type) && !schema.Widens(field.Type, r.target[at].Type) {
			return option.Errorf("{column-type} makes %q a %s, but the table has it as %s; leave it out, or retype the column first",
				field.Name, field.Type, r.target[at].Type)
		}
	}
	if f.layout == nil {
		return nil
	}
	if err := f.layout.CheckHeader(r.target); err != nil {
		return err
	}
	return f.layout.CheckUnits(r.target, r.Reject != nil)
}

// SchemaFor is Schema for a caller that makes a table of the columns, or adds them to
// the existing ones. It refuses where the names or types would be a doubtful guess.
func (in *Input) SchemaFor(existing schema.Schema) (schema.Schema, error) {
	columns := slices.Clone(in.schema)
	for _, f := range in.files {
		if f.layout == nil || f.empty {
			continue
		}
		if err := f.layout.CheckHeader(existing); err != nil {
			return nil, f.fault(err)
		}
		if err := f.layout.CheckUnits(nil, false); err != nil && len(existing) == 0 {
			return nil, f.fault(err)
		}
		if own := f.without(existing); f.byPosition(own) {
			columns = named(columns, f.layout.Names, own)
		}
	}
	for _, column := range in.evidence.Fields {
		isNew := columns.Index(column.Name) >= 0 && existing.Index(column.Name) < 0
		if err := column.Question(); err != nil && isNew && in.declared.Index(column.Name) < 0 {
			return nil, err
		}
	}
	return columns, nil
}

// byPosition reports whether a file without a header has the table's columns, in order.
func (f *file) byPosition(table schema.Schema) bool {
	return !f.layout.Header && f.layout.Columns == len(table) && table.Index(f.layout.Names[0]) < 0
}

// named gives columns with made-up names those of the table, unless another file has.
func named(columns schema.Schema, madeUp []string, table schema.Schema) schema.Schema {
	for i, field := range table {
		switch at := columns.Index(madeUp[i]); {
		case at < 0:
		case columns.Index(field.Name) >= 0:
			columns = slices.Delete(columns, at, at+1)
		default:
			columns[at].Name = field.Name
		}
	}
	return columns
}
