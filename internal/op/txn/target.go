package txn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// targetOf works out the layout that the write's files will have.
func targetOf(ctx context.Context, opened table.Opened, o Options) (commit.Target, error) {
	if err := o.MissingColumns.Check(); err != nil {
		return commit.Target{}, err
	}
	if o.Redefine && opened.Exists() {
		o.define(o.Definition.Schema)
		o.Definition.Impose(opened.Snapshot.Layout().Reservation)
		proposed, err := opened.Snapshot.Propose(o.Definition)
		return commit.Target{Layout: proposed, Define: &o.Definition, Before: opened.Snapshot.Layout().Schema, Whole: true}, err
	}
	if o.Definition.Schema != nil {
		o.Columns = o.Definition.Schema
	} else if marker := o.Columns.Index(o.DeleteColumn); marker >= 0 {
		o.Columns = slices.Delete(slices.Clone(o.Columns), marker, marker+1)
	}
	o.keepShapesAsBytes(opened.Snapshot.Layout())
	// Ids that come with a user's schema are some other table's.
	o.Columns = o.Columns.Rewrite(func(f *schema.Field) { f.ID = 0 })
	if !opened.Exists() && o.DeleteKeys {
		return commit.Target{}, fmt.Errorf("%w at %s", table.ErrNoTable, opened.Name)
	}
	if !opened.Exists() {
		if len(o.Columns) == 0 {
			return commit.Target{}, fmt.Errorf("%w at %s, and no columns to make one from; give a schema",
				table.ErrNoTable, opened.Name)
		}
		if err := opened.CheckPlace(ctx); err != nil {
			return commit.Target{}, err
		}
		o.define(o.Columns)
		layout, err := opened.Snapshot.Propose(o.Definition)
		if err != nil {
			return commit.Target{}, err
		}
		o.Definition.Reservation = layout.Reservation
		return commit.Target{Layout: layout, Define: &o.Definition}, nil
	}
	if err := checkAgreement(opened.Snapshot, o); err != nil {
		return commit.Target{}, fmt.Errorf("%s exists, and %w; leave the option out, or alter the table", opened.Name, err)
	}
	return evolvedTarget(ctx, opened, o)
}

// keepShapesAsBytes makes binaries of the input's spatial columns, unless the user has
// named their types or the table can have them as they are. layout is nil for a new table.
func (o *Options) keepShapesAsBytes(layout *format.Layout) {
	version := o.Definition.FormatVersion
	if layout != nil {
		version = layout.FormatVersion
	}
	if o.Definition.Schema != nil {
		return
	}
	o.Columns = o.Columns.Rewrite(func(f *schema.Field) {
		// Iceberg takes the name of a reference system, and not its description or where the input keeps that.
		fits := version >= 3 && !strings.ContainsAny(f.Type.CRS, "{[(,") && !strings.HasPrefix(f.Type.CRS, "projjson:")
		if f.Type.IsSpatial() && !fits && o.Declared.Index(f.Name) < 0 {
			f.Type = schema.Of(schema.Binary)
		}
	})
}

// define completes the Definition of a new table with its columns, and with the
// options of the write that it keeps.
func (o *Options) define(columns schema.Schema) {
	d := &o.Definition
	if _, given := d.Properties[format.GuessedProperty]; given {
		columns = format.MarkGuesses(columns, d.Properties)
	}
	d.Schema = columns.RewriteLeaves(func(_ string, f *schema.Field) {
		if f.Type.Kind == schema.Void {
			f.Guess = schema.Blank
		}
	})
	d.Properties = withProperty(d.Properties, format.GuessedProperty, "")
	hasKey := len(d.Key) > 0 || d.Properties[format.KeyProperty] != ""
	if hasKey && o.OrderColumn != "" && d.Properties[format.OrderProperty] == "" {
		d.Properties[format.OrderProperty] = o.OrderColumn
	}
	if hasKey && o.MissingColumns != "" && d.Properties[format.MissingProperty] == "" {
		d.Properties[format.MissingProperty] = string(o.MissingColumns)
	}
}

// withProperty returns a copy.
func withProperty(properties map[string]string, name, value string) map[string]string {
	with := map[string]string{}
	maps.Copy(with, properties)
	with[name] = value
	return with
}

// checkAgreement compares the options of a new table with the table that exists.
func checkAgreement(snapshot format.Snapshot, o Options) error {
	layout, given := snapshot.Layout(), o.Definition
	actual := layout.Definition()
	if given.FormatVersion != 0 && given.FormatVersion != actual.FormatVersion {
		return fmt.Errorf("it is %s (%s), not format version %d", layout.Format, layout.Protocol, given.FormatVersion)
	}
	if given.Schema != nil && !o.Evolve && !sameColumns(given.Schema, layout) {
		return fmt.Errorf("its schema is %q, not %q", layout.DeclaredSchema(), given.Schema)
	}
	for _, f := range slices.Concat(given.Schema, o.Declared) {
		if _, had := layout.DeclaredSchema().Lookup(f.Name); f.Identity != nil && !reflect.DeepEqual(f.Identity, had.Identity) {
			return fmt.Errorf("its column %q is not %s", f.Name, f.Identity)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given.Properties)) {
		if have, want := layout.Properties[name], given.Properties[name]; have != want && name != format.GuessedProperty && name != format.BlankProperty {
			return fmt.Errorf("its property %s is %q, not %q", name, have, want)
		}
	}
	if given.PartitionBy != "" && !samePartitioning(snapshot, given.PartitionBy) {
		return fmt.Errorf("its partitioning is %s, not %q", describe(actual.PartitionBy), given.PartitionBy)
	}
	if given.SortBy != "" {
		if keys, err := format.ParseOrder(given.SortBy, layout.Schema); err != nil || !slices.Equal(keys, layout.Order.Keys) {
			return errors.Join(err, fmt.Errorf("its order is %s, not %q", describe(actual.SortBy), given.SortBy))
		}
	}
	// An explicit upsert, or a delete, may bring its own key to a table that has none.
	if len(given.Key) > 0 && (len(layout.Key) > 0 || o.Mode != format.Upsert && !o.DeleteKeys) {
		if key, err := format.ResolveKey(layout.Schema, given.Key); err != nil || !sameSet(key, layout.Key) {
			return fmt.Errorf("its key is %s, not %q (with the mode upsert, a table without a key takes any)",
				describe(strings.Join(actual.Key, ",")), strings.Join(given.Key, ","))
		}
	}
	return nil
}

func describe(setting string) string {
	if setting == "" {
		return "not set"
	}
	return fmt.Sprintf("%q", setting)
}

func sameSet(a, b []int) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// samePartitioning asks the format, which may have turned a transform into a column.
func samePartitioning(snapshot format.Snapshot, partitionBy string) bool {
	definition := snapshot.Layout().Definition()
	actual := definition.PartitionBy
	definition.PartitionBy = partitionBy
	proposed, err := snapshot.Propose(definition)
	return err == nil && proposed.Definition().PartitionBy == actual
}

func sameColumns(given schema.Schema, layout *format.Layout) bool {
	actual := slices.DeleteFunc(layout.DeclaredSchema(), func(f schema.Field) bool {
		return layout.Rows.Generated[f.ID] != "" && given.Index(f.Name) < 0
	})
	return slices.EqualFunc(given, actual, StoredAs)
}

// substitutes holds the kind that a format stores in place of one that it lacks.
var substitutes = map[schema.Kind]schema.Kind{
	schema.Byte: schema.Int, schema.Short: schema.Int, schema.UUID: schema.String, schema.Void: schema.String,
	schema.Fixed: schema.Binary, schema.TimestampNs: schema.Timestamp, schema.TimestampTZNs: schema.TimestampTZ,
}

// StoredAs reports whether a table has a field as it was given, in its format's types.
func StoredAs(given, actual schema.Field) bool {
	if given.Name != actual.Name || given.Required != actual.Required || !reflect.DeepEqual(given.Identity, actual.Identity) {
		return false
	}
	if given.Type.Nested() {
		return given.Type.Kind == actual.Type.Kind && slices.EqualFunc(given.Type.Fields, actual.Type.Fields, StoredAs)
	}
	return given.Type.Equal(actual.Type) || substitutes[given.Type.Kind] == actual.Type.Kind
}
