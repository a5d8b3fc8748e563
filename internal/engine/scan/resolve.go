package scan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/cast"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const missing = -1

// resolver finds a table's fields in one file.
type resolver struct {
	byID, onlyAliases bool
	// identity holds the file's identity partition values, by their source's id.
	identity       map[int]schema.Value
	identityAlways bool
}

func newResolver(layout *format.Layout, file *format.DataFile) resolver {
	r := resolver{
		byID:           layout.Files.FieldIDs && !layout.Files.MatchByName,
		onlyAliases:    layout.Files.OnlyAliases,
		identity:       map[int]schema.Value{},
		identityAlways: layout.Files.PartitionsInMetadata,
	}
	for i, field := range layout.SpecByID(file.SpecID).Fields {
		if field.Transform.Function == partition.Identity && i < len(file.Partition) {
			r.identity[field.Source] = file.Partition[i]
		}
	}
	return r
}

// mapping makes a field of the table from what a file holds.
type mapping struct {
	field    schema.Field
	arrow    arrow.DataType
	from     int          // position among the stored siblings, or missing
	constant schema.Value // where it is missing
	stored   arrow.DataType
	children []mapping
	// mayBreakRequired says that the file allows a null where the table does not.
	mayBreakRequired bool
}

// storedID returns the id by which a stored field is known, or 0 if it goes by name.
func (r resolver) storedID(stored arrow.Field) int {
	if !r.byID {
		return 0
	}
	field, _ := schema.FieldFromArrow(arrow.Field{Type: arrow.Null, Metadata: stored.Metadata})
	return field.ID
}

// match returns the position in stored of each field. No stored field serves
// twice, so a column that took over an old name does not get the old values.
func (r resolver) match(fields []schema.Field, stored []arrow.Field) []int {
	ids := make([]int, len(stored))
	byID, byName, byFoldedName := map[int]int{}, map[string]int{}, map[string]int{}
	for i, f := range slices.Backward(stored) {
		ids[i] = r.storedID(f)
		byID[ids[i]], byName[f.Name], byFoldedName[strings.ToLower(f.Name)] = i, i, i
	}
	positions, taken := slices.Repeat([]int{missing}, len(fields)), make([]bool, len(stored))
	take := func(i, position int) {
		if positions[i] == missing && !taken[position] {
			positions[i], taken[position] = position, true
		}
	}
	takeNamed := func(i int, among map[string]int, name string) {
		if position, ok := among[name]; ok && (ids[position] == 0 || fields[i].ID == 0) {
			take(i, position)
		}
	}
	for i, f := range fields {
		if position, ok := byID[f.ID]; ok && f.ID != 0 {
			take(i, position)
		}
		for _, alias := range f.Aliases {
			takeNamed(i, byName, alias)
		}
	}
	if r.onlyAliases {
		return positions
	}
	for i, f := range fields {
		takeNamed(i, byName, f.StoredName())
	}
	for i, f := range fields {
		for _, name := range append(slices.Clip(f.Aliases), f.StoredName()) {
			takeNamed(i, byFoldedName, strings.ToLower(name))
		}
	}
	return positions
}

// checkNotRenamed refuses a file without field ids that would lose a column to a rename
// which the table has forgotten. Iceberg's own readers then go by the column's position.
func (r resolver) checkNotRenamed(layout *format.Layout, stored []arrow.Field) error {
	if !r.byID || r.onlyAliases || r.identityAlways || len(stored) == 0 || r.storedID(stored[0]) != 0 {
		return nil
	}
	fields := slices.Concat(layout.Schema, layout.Dropped)
	positions := r.match(fields, stored)
	for i, f := range layout.Schema {
		_, partitioned := r.identity[f.ID]
		place := f.ID - 1
		if positions[i] == missing && !partitioned && place >= 0 && place < len(stored) && !slices.Contains(positions, place) {
			return fmt.Errorf("the file has no field ids, and its column %q may be the one that is now %q; "+
				"say which is which in the table's property schema.name-mapping.default", stored[place].Name, f.Name)
		}
	}
	return nil
}

// resolve maps the fields at the wanted positions, or all if wanted is nil.
func (r resolver) resolve(fields []schema.Field, stored []arrow.Field, wanted []int) ([]mapping, error) {
	positions := r.match(fields, stored)
	if wanted != nil {
		fields, positions = lists.Pick(fields, wanted), lists.Pick(positions, wanted)
	}
	return r.mapAll(fields, stored, positions)
}

func (r resolver) mapAll(fields []schema.Field, stored []arrow.Field, positions []int) ([]mapping, error) {
	mappings := make([]mapping, len(fields))
	for i, f := range fields {
		var err error
		if mappings[i], err = r.mapField(f, stored, positions[i]); err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
	}
	return mappings, nil
}

func (r resolver) mapField(f schema.Field, siblings []arrow.Field, position int) (m mapping, err error) {
	m = mapping{field: f, arrow: f.Type.Arrow(), from: missing}
	value, partitioned := r.identity[f.ID]
	switch {
	case partitioned && (r.identityAlways || position == missing || r.storedID(siblings[position]) == 0):
		m.constant = value
	case position == missing:
		m.constant = f.Initial
	case f.Type.Kind != schema.Void && siblings[position].Type.ID() != arrow.NULL:
		m.from, m.stored = position, siblings[position].Type
		m.children, err = r.mapChildren(f.Type, m.stored)
	}
	m.mayBreakRequired = f.Required && m.constant.IsNull() && (m.from == missing || siblings[position].Nullable) ||
		slices.ContainsFunc(m.children, func(child mapping) bool { return child.mayBreakRequired })
	return m, err
}

// mapChildren matches the fields of a struct. Those of lists and maps go by position.
func (r resolver) mapChildren(t schema.Type, stored arrow.DataType) ([]mapping, error) {
	switch stored := stored.(type) {
	case *arrow.StructType:
		if t.Kind == schema.Variant { // whether or not the file says so, as Spark's may not
			return nil, nil
		}
		if t.Kind == schema.Struct {
			return r.resolve(t.Fields, stored.Fields(), nil)
		}
	case *arrow.MapType:
		if t.Kind == schema.Map {
			return r.mapAll(t.Fields, []arrow.Field{stored.KeyField(), stored.ItemField()}, []int{0, 1})
		}
	case *arrow.ListType:
		if t.Kind == schema.List {
			return r.mapAll(t.Fields, stored.Fields(), []int{0})
		}
	}
	natural, err := naturalType(stored)
	if err == nil && (t.Nested() || familyOf(natural) != familyOf(t)) {
		err = fmt.Errorf("the file holds %s, but the table says %s", natural, t)
	}
	return nil, err
}

func naturalType(stored arrow.DataType) (schema.Type, error) {
	field, err := schema.FieldFromArrow(arrow.Field{Type: stored})
	return field.Type, err
}

// familyOf groups the types that a file may hold in place of each other. Whether
// each value survives is the cast's concern.
func familyOf(t schema.Type) schema.Kind {
	switch {
	case t.IsNumber():
		return schema.Decimal
	case t.IsTimestamp() || t.Kind == schema.Date:
		return schema.Timestamp
	case t.Kind == schema.String || t.Kind == schema.Fixed || t.Kind == schema.UUID || t.IsSpatial():
		return schema.Binary
	default:
		return t.Kind
	}
}

// keepsBounds reports whether a stored Value is also the table's Value.
func (m *mapping) keepsBounds() bool {
	from, _ := naturalType(m.stored)
	to := m.field.Type
	return from.Kind == to.Kind && from.Scale == to.Scale ||
		from.IsInteger() && to.IsInteger() ||
		from.Kind == schema.Float && to.Kind == schema.Double ||
		from.IsTimestamp() && to.IsTimestamp() && from.InNanos() == to.InNanos()
}

// column builds a top-level column of so many rows. The caller releases it.
func (m *mapping) column(stored arrow.ArrayData, rows int, memo *cast.Memo) (arrow.Array, error) {
	column, err := m.apply(stored, rows, memo)
	if err != nil || !m.mayBreakRequired || !m.field.Type.Nested() && column.NullN() == 0 {
		return column, err
	}
	defer column.Release()
	return cast.Array(column, m.field, cast.Options{KeepDictionary: true, Metadata: m.field.Arrow().Metadata})
}

// apply relies on the reader's arrays starting at offset 0.
func (m *mapping) apply(stored arrow.ArrayData, rows int, memo *cast.Memo) (arrow.Array, error) {
	switch {
	case m.from == missing:
		return batch.Repeat(m.field, m.constant, rows), nil
	case m.field.Type.Nested():
		return m.applyNested(stored)
	case arrow.TypeEqual(m.stored, m.arrow):
		return array.MakeFromData(stored), nil
	}
	values, nullable := array.MakeFromData(stored), m.field
	defer values.Release()
	nullable.Required = false
	o := cast.Options{KeepDictionary: true, Memo: memo}
	if m.field.Type.Kind == schema.Variant {
		o.Metadata = schema.StoredVariant
	}
	return cast.Array(values, nullable, o)
}

func (m *mapping) applyNested(stored arrow.ArrayData) (arrow.Array, error) {
	parent := stored
	if m.field.Type.Kind == schema.Map {
		parent = stored.Children()[0]
	}
	slots := parent.Children()[0].Len()
	children := make([]arrow.ArrayData, len(m.children))
	for i := range m.children {
		child := &m.children[i]
		values, err := child.apply(parent.Children()[max(child.from, 0)], slots, nil)
		if err != nil {
			// The row that a cast names is the child's, and would mislead.
			return nil, fmt.Errorf("field %q: %w", child.field.Name, withoutRow(err))
		}
		defer values.Release()
		children[i] = values.Data()
	}
	if pairs, ok := m.arrow.(*arrow.MapType); ok {
		if children[0].NullN() > 0 {
			return nil, cast.ErrRequired
		}
		entries := array.NewData(pairs.Elem(), slots, []*memory.Buffer{nil}, children, 0, 0)
		defer entries.Release()
		children = []arrow.ArrayData{entries}
	}
	return batch.Array(array.NewData(m.arrow, stored.Len(), stored.Buffers(), children, stored.NullN(), 0)), nil
}

func withoutRow(err error) error {
	if bad, ok := errors.AsType[*cast.Error](err); ok {
		return bad.Err
	}
	return err
}
