package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
	"github.com/lakeweir/lakeweir/internal/table/property"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const (
	defaultFormatVersion = 2
	// versionProperty is how Spark's users ask for a format version. It is never stored.
	versionProperty = "format-version"
)

// draft returns the update that makes a new table, and where the table goes.
func (t *Table) draft(ctx context.Context, definition format.Definition) (*metadata.Update, paths, error) {
	definition.Schema = definition.Schema.Rewrite(func(f *schema.Field) { f.ID = 0 })
	update, err := define(&metadata.Table{LastPartitionID: metadata.FirstPartitionID - 1}, &format.Layout{}, definition)
	if err != nil {
		return nil, paths{}, err
	}
	if _, set := update.SetProperties[metadata.TrimProperty]; !set {
		// Each metadata file repeats all snapshots, so together they grow as the square.
		update.SetProperties[metadata.TrimProperty] = "true"
	}
	if update.Location, update.UUID, err = t.pointer.Reserve(ctx, update); err != nil {
		return nil, paths{}, err
	}
	update.UUID = cmp.Or(update.UUID, uuid.NewString())
	p, err := newPaths(update.Location, t.folder)
	return update, p, err
}

// define returns the update that gives a table a definition. It sets only what differs.
func define(table *metadata.Table, was *format.Layout, definition format.Definition) (*metadata.Update, error) {
	both, err := definition.IsBoth(format.Iceberg, was)
	if err != nil {
		return nil, err
	}
	if both {
		definition = forBoth(definition, table, was)
	}
	version, err := formatVersionFor(table, definition)
	if err != nil {
		return nil, err
	}
	update := &metadata.Update{}
	if version != table.FormatVersion {
		update.FormatVersion = version
		if table.FormatVersion > 0 && table.UUID == "" {
			update.UUID = uuid.NewString()
		}
	}
	columns := storable(definition.Schema, was.Schema, version)
	if err := format.CheckLimits(was.Schema, columns); err != nil {
		return nil, err
	}
	if err := checkTypes(columns, version); err != nil {
		return nil, err
	}
	if err := format.CheckBoth(was.Schema, columns, definition.Rewritten); err != nil && both {
		return nil, err
	}
	if err := checkEvolution(was, columns, version); err != nil {
		return nil, err
	}
	if columns, err = retype(was, columns, version, definition.Rewritten); err != nil {
		return nil, err
	}
	columns, update.LastColumnID = columns.Numbered(table.LastColumnID)
	resolved, err := definition.Resolve(columns)
	if err != nil {
		return nil, err
	}
	if err := checkDottedNames(columns); err != nil {
		return nil, err
	}
	if err := checkNewNames(table, was.Schema, columns); err != nil {
		return nil, err
	}
	// Iceberg allows such names, and a table that has them must stay writable.
	if err := format.CheckLetterCase(columns); err != nil && format.CheckLetterCase(was.Schema) == nil {
		return nil, err
	}
	update.Schema = schemaFor(table, columns, identifiersFor(was, columns, resolved.Key))
	if update.Spec, err = specFor(table, was, resolved.Partitioning, columns, version); err != nil {
		return nil, err
	}
	update.Order = orderFor(table, was, resolved.Order, columns)
	wanted, err := propertiesFor(table, was, resolved.Properties, columns)
	if err != nil {
		return nil, err
	}
	markBoth(wanted, both, table, update)
	update.SetProperties, update.RemoveProperties = property.Difference(table.Properties, wanted)
	return update, nil
}

func formatVersionFor(table *metadata.Table, definition format.Definition) (int, error) {
	version := cmp.Or(definition.FormatVersion, table.FormatVersion, lowestVersionFor(definition.Schema))
	if text, set := definition.Properties[versionProperty]; set {
		var err error
		if version, err = strconv.Atoi(text); err != nil {
			return 0, fmt.Errorf("property %s: %q is not a number", versionProperty, text)
		}
	}
	switch {
	case version < 1 || version > metadata.NewestFormat:
		return 0, fmt.Errorf("format version %d of Iceberg is %w; use 2 or 3", version, format.ErrUnsupported)
	case version < table.FormatVersion:
		return 0, fmt.Errorf("the table has format version %d, which cannot be lowered to %d", table.FormatVersion, version)
	}
	return version, nil
}

// schemaFor returns the schema to make current, or nil if it already is.
func schemaFor(table *metadata.Table, columns schema.Schema, identifiers []int) *metadata.Schema {
	wanted := metadata.Marshal(metadata.NewSchema(0, columns, identifiers))
	equal := func(s *metadata.Schema) bool {
		// Other writers spell the same schema differently.
		theirs, err := s.Columns()
		return err == nil && bytes.Equal(wanted, metadata.Marshal(metadata.NewSchema(0, theirs, slices.Sorted(slices.Values(s.Identifiers)))))
	}
	if current := table.Schema(table.SchemaID); current != nil && equal(current) {
		return nil
	}
	id := 0
	for i, other := range table.Schemas {
		if equal(&other) {
			return &table.Schemas[i]
		}
		id = max(id, other.ID+1)
	}
	return metadata.NewSchema(id, columns, identifiers)
}

// identifiersFor makes the key the identifier fields where Iceberg allows it,
// and otherwise keeps those that another writer chose.
func identifiersFor(was *format.Layout, columns schema.Schema, key []int) []int {
	sorted := func(ids []int) []int { return slices.Sorted(slices.Values(ids)) }
	unfit := func(id int) bool {
		path, field := columns.Find(id)
		return path == nil || !field.Required || !columns[path[0]].Required || field.Type.IsFloating()
	}
	switch {
	case len(key) > 0 && !slices.ContainsFunc(key, unfit):
		return sorted(key)
	case slices.Equal(sorted(was.Identifiers), sorted(was.Key)) || slices.ContainsFunc(was.Identifiers, unfit):
		return nil
	}
	return sorted(was.Identifiers)
}

// propertiesFor returns all that the table's properties will be.
func propertiesFor(table *metadata.Table, was *format.Layout, wanted map[string]string, columns schema.Schema) (map[string]string, error) {
	delete(wanted, versionProperty)
	for key := range wanted {
		if isPositionKey(key) {
			return nil, fmt.Errorf("the property %s holds a token, which only a write can set", key)
		}
	}
	if err := property.Iceberg.CheckChanges(table.Properties, wanted); err != nil {
		return nil, err
	}
	for key, value := range table.Properties {
		if _, set := wanted[key]; isBookkeeping(key) && !set {
			wanted[key] = value
		}
	}
	recordFirstIDs(columns, wanted)
	followRenames(wanted, was.Schema, columns)
	mapping, err := metadata.ParseMapping(wanted)
	if mapping != nil {
		extendMapping(wanted, mapping, columns)
	}
	return wanted, err
}

// followRenames keeps a column's metrics mode with the column.
func followRenames(settings map[string]string, before, after schema.Schema) {
	moved := map[string]string{}
	for _, f := range scalars(before) {
		mode, set := settings[columnMetricsPrefix+f.Name]
		if name := after.NameOf(f.ID); set && name != f.Name {
			delete(settings, columnMetricsPrefix+f.Name)
			if name != "" {
				moved[columnMetricsPrefix+name] = mode
			}
		}
	}
	maps.Copy(settings, moved)
}

// extendMapping stores a mapping that covers the columns, unless it already does.
func extendMapping(settings map[string]string, mapping metadata.Mapping, columns schema.Schema) (taken []string) {
	extended, taken := mapping.Extend(columns)
	if text := metadata.Marshal(extended); !bytes.Equal(text, metadata.Marshal(mapping)) {
		settings[metadata.MappingProperty] = string(text)
	}
	return taken
}
