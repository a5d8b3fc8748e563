package iceberg

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// storable returns columns in the types that a format version has.
func storable(columns, before schema.Schema, version int) schema.Schema {
	return columns.Rewrite(func(f *schema.Field) {
		f.Stored, f.Aliases = "", nil
		switch kind := f.Type.Kind; {
		case kind == schema.Byte || kind == schema.Short:
			f.Type.Kind = schema.Int
		case kind == schema.Void:
			if _, old := before.Find(f.ID); old.Type.Kind != schema.Void {
				f.Type.Kind = schema.String
			}
		case kind == schema.TimestampNs && version < 3:
			f.Type.Kind = schema.Timestamp
		case kind == schema.TimestampTZNs && version < 3:
			f.Type.Kind = schema.TimestampTZ
		}
	})
}

// lowestVersionFor returns the format version of a new table for which none is asked.
func lowestVersionFor(columns schema.Schema) int {
	if columns.Any(func(f schema.Field) bool { return f.Type.Opaque() }) {
		return 3
	}
	return defaultFormatVersion
}

// checkTypes refuses what no other type can stand in for.
func checkTypes(columns schema.Schema, version int) error {
	for _, f := range columns.All() {
		if f.Type.Opaque() && version < 3 {
			return option.Errorf("column %q has the type %s, which is %w before format version 3; give the table {format-version 3}",
				f.Name, f.Type, format.ErrUnsupported)
		}
		if f.Identity != nil {
			return option.Errorf("column %q is an identity column, which is %w in Iceberg; use {format delta}", f.Name, format.ErrUnsupported)
		}
	}
	return nil
}

// checkDottedNames refuses a column "a.b" beside a struct a with a field b. Other
// engines index fields by such names, and cannot open a table that ever had one twice.
func checkDottedNames(columns schema.Schema) error {
	ids := map[string]int{}
	var names []string // from the column to the current field
	for path, f := range columns.All() {
		names = append(names[:len(path)-1], f.Name)
		name := strings.Join(names, ".")
		if other, taken := ids[name]; taken {
			return fmt.Errorf("columns %s and %s have the same name in Iceberg; rename one", columns.QuotedNameOf(other), columns.QuotedNameOf(f.ID))
		}
		ids[name] = f.ID
	}
	return nil
}

// retype checks each change of a type. One that Iceberg does not allow is made by a
// rewrite of the files: the field loses its id, and so becomes a new one under the old
// name. Earlier snapshots then stay readable.
func retype(was *format.Layout, columns schema.Schema, version int, rewritten bool) (schema.Schema, error) {
	renewed := map[int]bool{}
	for _, c := range format.Evolution(was.Schema, columns).Retyped {
		refusal := checkPromotion(was, c, version)
		switch {
		case refusal != nil && !rewritten:
			return nil, refusal
		case refusal != nil && len(partitionFieldsOf(was, c.Old.ID)) > 0:
			return nil, fmt.Errorf("changing column %q from %s to %s is %w in Iceberg, since the table is or was partitioned by it; "+
				"load the rows into a new table", c.Name, c.Old.Type, c.New.Type, format.ErrUnsupported)
		case refusal != nil:
			renewed[c.Old.ID] = true
		case c.Old.Type.Kind == schema.Date && !rewritten:
			// Version 3 allows it, but Iceberg's own library cannot read the dates as timestamps.
			return nil, fmt.Errorf("changing column %q from %s to %s is %w in Iceberg unless its files are rewritten",
				c.Name, c.Old.Type, c.New.Type, format.ErrUnsupported)
		}
	}
	return columns.Rewrite(func(f *schema.Field) {
		if renewed[f.ID] {
			f.FirstID = cmp.Or(f.FirstID, f.ID)
			f.ID, f.Initial = 0, schema.Value{}
		}
	}), nil
}

// checkEvolution refuses a change of columns under which the files that the
// table has would be misread. New fields have no ids yet.
func checkEvolution(was *format.Layout, columns schema.Schema, version int) error {
	changes := format.Evolution(was.Schema, columns)
	for _, c := range changes.Added {
		if err := checkAdded(c, len(was.Schema) == 0, version); err != nil {
			return err
		}
	}
	for _, c := range changes.Tightened {
		return fmt.Errorf("column %q cannot become required: the rows that the table has may hold nulls", c.Name)
	}
	for _, c := range changes.Dropped {
		for _, f := range (schema.Schema{c.Old}).All() {
			if len(partitionFieldsOf(was, f.ID)) > 0 {
				return fmt.Errorf("column %q cannot be dropped: the table is or was partitioned by it", c.Name)
			}
		}
	}
	return checkKept(was.Schema, columns)
}

func checkAdded(c format.FieldChange, newTable bool, version int) error {
	if c.New.Required && !newTable && c.New.Initial.IsNull() {
		return fmt.Errorf("the new column %q cannot be required: the rows that the table has lack it", c.Name)
	}
	for _, f := range (schema.Schema{c.New}).All() {
		switch {
		case f.ID != 0:
			return fmt.Errorf("the table no longer has the column %q", c.Name)
		case version < 3 && (!f.Initial.IsNull() || !f.Default.IsNull()):
			return fmt.Errorf("column %q: a default value is %w before format version 3", c.Name, format.ErrUnsupported)
		}
	}
	return nil
}

func checkPromotion(was *format.Layout, c format.FieldChange, version int) error {
	from, to := c.Old.Type, c.New.Type
	dateToTimestamp := from.Kind == schema.Date && (to.Kind == schema.Timestamp || to.Kind == schema.TimestampNs)
	switch {
	case from.Kind == schema.Int && to.Kind == schema.Long,
		from.Kind == schema.Float && to.Kind == schema.Double,
		from.Kind == schema.Decimal && to.Kind == schema.Decimal && from.Scale == to.Scale && from.Precision < to.Precision,
		from.Kind == schema.Void && !to.Nested():
		return nil
	case !dateToTimestamp || version < 3:
		return fmt.Errorf("changing column %q from %s to %s is %w in Iceberg v%d", c.Name, from, to, format.ErrUnsupported, version)
	case !c.Old.Initial.IsNull() || !c.Old.Default.IsNull():
		return fmt.Errorf("column %q cannot change from %s to %s: it has a default value", c.Name, from, to)
	}
	for _, f := range partitionFieldsOf(was, c.Old.ID) {
		if !f.Transform.OfTime() && f.Transform.Function != partition.Void {
			return fmt.Errorf("column %q cannot change from %s to %s: that would change its partition values", c.Name, from, to)
		}
	}
	return nil
}

// checkKept refuses what Iceberg never lets change in a field.
func checkKept(before, after schema.Schema) error {
	for _, old := range before.All() {
		if old.Type.Kind != schema.Map && old.Initial.IsNull() {
			continue
		}
		switch path, now := after.Find(old.ID); {
		case path == nil:
		case now.Initial != old.Initial:
			return fmt.Errorf("the initial default of column %q cannot change", after.NameOf(old.ID))
		case now.Type.Kind == schema.Map && !now.Type.Fields[0].Type.Equal(old.Type.Fields[0].Type):
			return fmt.Errorf("the keys of the map %q cannot change their type", after.NameOf(old.ID))
		}
	}
	return nil
}

// partitionFieldsOf returns the fields of all specs that are computed from a column.
func partitionFieldsOf(l *format.Layout, source int) []partition.Field {
	fields := slices.Clone(l.Spec.Fields)
	for _, spec := range l.OldSpecs {
		fields = append(fields, spec.Fields...)
	}
	return slices.DeleteFunc(fields, func(f partition.Field) bool { return f.Source != source })
}
