package iceberg

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
	"github.com/lakeweir/lakeweir/internal/table/property"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// The ids of the columns that carry row lineage.
const (
	rowIDColumn      = 2147483540
	rowVersionColumn = 2147483539
)

// layoutOf describes a table under one of its schemas.
func layoutOf(table *metadata.Table, schemaID int, p paths) (*format.Layout, error) {
	settings := properties(table.Properties)
	if settings["encryption.key-id"] != "" {
		return nil, fmt.Errorf("encryption (encryption.key-id) is %w", format.ErrUnsupported)
	}
	columns, err := table.Schema(schemaID).Columns()
	if err != nil {
		return nil, err
	}
	mapping, err := metadata.ParseMapping(settings)
	if err != nil {
		return nil, err
	}
	onlyAliases := mapping != nil
	if mapping == nil {
		// Files without field ids have the names that their columns had then.
		mapping, onlyAliases = table.ImpliedMapping()
	}
	l := &format.Layout{
		Format: format.Iceberg, Protocol: fmt.Sprintf("v%d", table.FormatVersion), FormatVersion: table.FormatVersion,
		Location: p.folder, Schema: mapping.Alias(columns), Identifiers: table.Schema(schemaID).Identifiers,
		Properties:      maps.Clone(table.Properties),
		PositionDeletes: table.FormatVersion >= 2 && !settings.asksFor("copy-on-write"),
		Rows:            format.RowRules{Checks: property.Constraints(settings)},
		Retention:       settings.retention(),
	}
	if strings.HasSuffix(store.Bucket(p.folder), "--table-s3/") {
		l.NoVacuum = fmt.Errorf("removing old files is %w in S3 Tables, which lists no files, and itself removes old snapshots and unused files", format.ErrUnsupported)
	}
	maps.DeleteFunc(l.Properties, func(key, _ string) bool { return isBookkeeping(key) })
	known := describeColumns(l, table, schemaID)
	l.Dropped = mapping.Alias(l.Dropped)
	for _, spec := range table.Specs {
		if spec.ID == table.SpecID {
			l.Spec = specOf(spec, known)
		} else {
			l.OldSpecs = append(l.OldSpecs, specOf(spec, known))
		}
	}
	l.Order, l.Key = orderOf(table.Order(table.OrderID), columns), keyOf(l)
	l.Schema = withFirstIDs(l.Schema, l.Properties)
	l.ReadSettings(nil)
	readBoth(l, table)
	l.Files = settings.fileRules(l)
	l.Files.Widens = true
	l.Files.OnlyAliases = onlyAliases
	l.Files.ForgottenFields = l.Format == format.Both && hasForgottenFields(table)
	l.Files.Folder = p.resolve(cmp.Or(settings.dataFolder(), store.Join(p.recorded, "data")))
	if table.FormatVersion >= 3 {
		l.Lineage = &format.Lineage{
			RowID:   lineageField(rowIDColumn, "_row_id", l.Schema),
			Version: lineageField(rowVersionColumn, "_last_updated_sequence_number", l.Schema),
		}
	}
	return l, nil
}

// lineageField leaves its name to a column that has it. Readers go by the id.
func lineageField(id int, name string, columns schema.Schema) schema.Field {
	for slices.ContainsFunc(columns, func(f schema.Field) bool { return strings.EqualFold(f.Name, name) }) {
		name += "_"
	}
	return schema.Field{ID: id, Name: name, Type: schema.Of(schema.Long)}
}

// isBookkeeping tells the properties that commits maintain from those that users set.
func isBookkeeping(key string) bool {
	return isPositionKey(key) || key == metadata.MappingProperty || key == managerProperty || key == format.AlsoDeltaProperty
}

// describeColumns sets l.Dropped, and returns the type of every field that the
// table has ever had.
func describeColumns(l *format.Layout, table *metadata.Table, schemaID int) map[int]schema.Type {
	known := map[int]schema.Type{}
	for _, f := range l.Schema.All() {
		known[f.ID] = f.Type
	}
	newestFirst := slices.SortedFunc(slices.Values(table.Schemas), func(a, b metadata.Schema) int { return b.ID - a.ID })
	for _, other := range newestFirst {
		if other.ID == schemaID {
			continue
		}
		for path, f := range other.Readable().All() {
			if _, found := known[f.ID]; found {
				continue
			}
			known[f.ID] = f.Type
			if len(path) == 1 && other.ID < schemaID {
				f.Required = false
				l.Dropped = append(l.Dropped, f)
			}
		}
	}
	return known
}

func specOf(spec metadata.Spec, types map[int]schema.Type) partition.Spec {
	converted := partition.Spec{ID: spec.ID}
	for _, f := range spec.Fields {
		transform, computable := metadata.ParseTransform(f.Transform)
		source, found := types[f.Source()]
		field := partition.Field{ID: f.ID, Name: f.Name, Source: f.Source(), Transform: transform, Type: transform.Result(source)}
		switch {
		case computable && found:
		case transform.Function == partition.Void:
			field.Type = schema.Of(schema.Int)
		default:
			field.Transform, field.Type = metadata.Unknown(f.Transform), schema.Of(schema.String)
		}
		converted.Fields = append(converted.Fields, field)
	}
	return converted
}

// orderOf leaves out an order that cannot be computed, as writers are free to.
func orderOf(order *metadata.Order, columns schema.Schema) format.Order {
	if order == nil || len(order.Fields) == 0 {
		return format.Order{}
	}
	converted := format.Order{ID: order.ID}
	for _, f := range order.Fields {
		transform, computable := metadata.ParseTransform(f.Transform)
		if path, _ := columns.Find(f.Source()); path == nil || !computable || transform.Function == partition.Void {
			return format.Order{}
		}
		converted.Keys = append(converted.Keys, format.SortKey{
			Source: f.Source(), Transform: transform,
			Descending: strings.EqualFold(f.Direction, "desc"), NullsLast: strings.EqualFold(f.NullOrder, "nulls-last"),
		})
	}
	return converted
}

// keyOf returns the table's key. Where another engine has renamed one of its
// columns, the identifier fields still lead to it.
func keyOf(l *format.Layout) []int {
	key, err := format.KeyOf(l.Schema, l.Properties)
	if err != nil && len(l.Identifiers) == len(schema.SplitList(l.Properties[format.KeyProperty])) {
		return l.Identifiers
	}
	return key
}

// scalarTypes returns the types of the fields that have one value in each row,
// which are those whose statistics mean something.
func scalarTypes(columns schema.Schema) map[int]schema.Type {
	types := map[int]schema.Type{}
	for _, f := range scalars(columns) {
		types[f.ID] = f.Type
	}
	return types
}

// scalars returns those fields under their dotted names.
func scalars(fields []schema.Field) []schema.Field {
	var found []schema.Field
	for _, f := range fields {
		if f.Type.Kind == schema.Struct {
			for _, child := range scalars(f.Type.Fields) {
				child.Name = f.Name + "." + child.Name
				found = append(found, child)
			}
		} else if !f.Type.Nested() && f.Type.Kind != schema.Void {
			found = append(found, f)
		}
	}
	return found
}
