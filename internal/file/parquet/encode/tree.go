package encode

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/variant"
)

// tree is the fields that a file stores.
type tree struct {
	roots       []*node
	columns     []*column // the leaves, in the file's order
	width       int       // columns in a batch, stored or not
	schemaBytes int       // about what the schema adds to the footer
	pageCodec   codec
}

// node is one stored field.
type node struct {
	field    *schema.Field
	parent   *node
	position int // among its Arrow siblings
	// isVariant marks a struct that holds the two parts of a variant.
	isVariant bool
	// The levels of a slot in which this field has a value.
	maxDef, maxRep byte
	children       []*node
	column         *column   // of a primitive field
	leaves         []*column // at or below this field
	nulls          int64     // slots in which this field itself was null
}

func newTree(s schema.Schema, c codec) (tree, error) {
	const emptyFooter, perField = 60, 20
	if len(s) == 0 {
		return tree{}, errors.New("a Parquet file needs at least one column")
	}
	t := tree{width: len(s), pageCodec: c, schemaBytes: emptyFooter, columns: make([]*column, 0, len(s))}
	var err error
	t.roots, err = t.addFields(s, nil, 0, 0)
	for _, c := range t.columns {
		t.schemaBytes += perField + len(c.field.StoredName())
	}
	return t, err
}

// addFields leaves void fields out, except where the file would lose the shape
// of their parent with them.
func (t *tree) addFields(fields []schema.Field, parent *node, def, rep byte) ([]*node, error) {
	skipVoid := (parent == nil || parent.field.Type.Kind == schema.Struct) &&
		slices.ContainsFunc(fields, func(f schema.Field) bool { return f.Type.Kind != schema.Void })
	nodes := make([]*node, 0, len(fields))
	for i := range fields {
		if skipVoid && fields[i].Type.Kind == schema.Void {
			continue
		}
		n := &node{field: &fields[i], parent: parent, position: i, maxDef: def, maxRep: rep}
		if err := t.add(n); err != nil {
			return nil, err
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

func (t *tree) add(n *node) (err error) {
	if !n.field.Required {
		n.maxDef++
	}
	if n.field.Type.Kind == schema.Variant {
		n.field, n.isVariant = &variant.AsStored.Schema(schema.Schema{*n.field})[0], true
	}
	first := len(t.columns)
	switch fieldType := n.field.Type; {
	case n.maxDef >= live-2:
		return fmt.Errorf("column %q is nested too deeply for Parquet; flatten it", n.name())
	case !fieldType.Nested():
		p, ok := physicalOf(fieldType)
		if !ok {
			return fmt.Errorf("column %q: Parquet cannot hold %s", n.name(), fieldType)
		}
		n.column = newColumn(n, p, t.pageCodec)
		t.columns = append(t.columns, n.column)
	case len(fieldType.Fields) == 0:
		return fmt.Errorf("column %q: Parquet cannot hold a struct without fields; leave the column out", n.name())
	case fieldType.Kind == schema.Struct:
		n.children, err = t.addFields(fieldType.Fields, n, n.maxDef, n.maxRep)
	default:
		n.children, err = t.addFields(fieldType.Fields, n, n.maxDef+1, n.maxRep+1)
	}
	n.leaves = t.columns[first:]
	return err
}

// name returns the field's dotted name, for messages.
func (n *node) name() string {
	var names []string
	for ; n != nil; n = n.parent {
		names = append(names, n.field.Name)
	}
	slices.Reverse(names)
	return strings.Join(names, ".")
}

// repeatedGroup names the level between a list or a map and its children.
func (n *node) repeatedGroup() string {
	switch n.field.Type.Kind {
	case schema.List:
		return "list"
	case schema.Map:
		return "key_value"
	default:
		return ""
	}
}

// appendPath appends the names that lead to the field in the file's schema.
func (n *node) appendPath(path []string) []string {
	if n.parent != nil {
		path = n.parent.appendPath(path)
		if group := n.parent.repeatedGroup(); group != "" {
			path = append(path, group)
		}
	}
	return append(path, n.field.StoredName())
}

// check makes sure that a batch's buffers mean what the kernels take them to.
func (t *tree) check(batch *arrow.Schema) error {
	if batch.NumFields() != t.width {
		return fmt.Errorf("a batch has %d columns, but the Parquet file has %d", batch.NumFields(), t.width)
	}
	for _, root := range t.roots {
		given := batch.Field(root.position).Type
		if d, ok := given.(*arrow.DictionaryType); ok && root.column != nil && d.IndexType.ID() == arrow.INT32 {
			given = d.ValueType
		}
		if !root.accepts(given) {
			return fmt.Errorf("column %q is %s, but a batch holds %s", root.name(), root.field.Type, given)
		}
	}
	return nil
}

func (n *node) accepts(given arrow.DataType) bool {
	if n.column != nil {
		return arrow.TypeEqual(given, n.field.Type.Arrow())
	}
	var fields []arrow.Field
	var kind schema.Kind
	switch given := given.(type) {
	case *arrow.StructType:
		kind, fields = schema.Struct, given.Fields()
	case *arrow.ListType:
		kind, fields = schema.List, given.Fields()
	case *arrow.MapType:
		kind, fields = schema.Map, []arrow.Field{given.KeyField(), given.ItemField()}
	}
	return kind == n.field.Type.Kind && len(fields) == len(n.field.Type.Fields) &&
		!slices.ContainsFunc(n.children, func(child *node) bool { return !child.accepts(fields[child.position].Type) })
}

// sortingColumn is a SortColumn by its number among the leaves.
type sortingColumn struct {
	SortColumn
	leaf int
}

func (t *tree) sortingColumns(order []SortColumn) ([]sortingColumn, error) {
	sorting := make([]sortingColumn, len(order))
	for i, key := range order {
		n := &node{children: t.roots}
		for _, position := range key.Path {
			at := slices.IndexFunc(n.children, func(child *node) bool { return child.position == position })
			if at < 0 {
				return nil, fmt.Errorf("the sort column at %v is not stored in the file", key.Path)
			}
			n = n.children[at]
		}
		if n.column == nil || n.maxRep > 0 {
			return nil, fmt.Errorf("the sort column at %v does not have one primitive value in each row", key.Path)
		}
		sorting[i] = sortingColumn{key, slices.Index(t.columns, n.column)}
	}
	return sorting, nil
}
