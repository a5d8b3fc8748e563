package parquet

import (
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// fileField is a field of a file as Arrow sees it: the groups that only spell a
// list or a map are folded away.
type fileField struct {
	arrow    arrow.Field
	children []*fileField // a struct's fields, a list's element, a map's key and value
	nesting
	// The leaves below the field are firstLeaf and those after it, up to endLeaf.
	firstLeaf, endLeaf int
}

// nesting locates a field in the levels of a leaf below it. An entry starts a
// slot of the field if its repetition level is at most rep and its definition
// level at least slotDef. The slot holds a value from def upwards.
type nesting struct{ rep, slotDef, def uint8 }

func (n nesting) optional() nesting { return nesting{n.rep, n.slotDef, n.def + 1} }
func (n nesting) repeated() nesting { return nesting{n.rep + 1, n.def + 1, n.def + 1} }

// fileLeaf is a column that has pages.
type fileLeaf struct {
	valueType
	nesting
	name     string // dotted, for messages
	physical format.Type
	unsigned bool
	millis   bool
	// asStored is set if valueType corrects the old calendar, and is the type that does not.
	asStored *valueType
}

// schemaWalk consumes the footer's elements, which list a tree depth first.
type schemaWalk struct {
	rest   []footerElement
	leaves []fileLeaf
	path   []*footerElement
}

func buildFields(elements []footerElement) ([]*fileField, []fileLeaf, error) {
	if len(elements) == 0 {
		return nil, nil, damaged("the footer has no schema")
	}
	w := schemaWalk{rest: elements[1:]}
	fields, err := w.fields(elements[0].children, nesting{})
	if err == nil && len(w.rest) > 0 {
		err = damaged("the schema has fields without a parent")
	}
	return fields, w.leaves, err
}

func (w *schemaWalk) fields(count int, at nesting) ([]*fileField, error) {
	var fields []*fileField
	for range count {
		f, err := w.field(at)
		if err != nil {
			return nil, err
		}
		fields = append(fields, f)
	}
	return fields, nil
}

func (w *schemaWalk) enter() (*footerElement, error) {
	if len(w.rest) == 0 {
		return nil, damaged("the schema ends early")
	}
	if len(w.path) == maxSchemaDepth {
		return nil, overLimit("the depth of nesting", maxSchemaDepth)
	}
	e := &w.rest[0]
	w.rest, w.path = w.rest[1:], append(w.path, e)
	return e, nil
}

func (w *schemaWalk) leave() { w.path = w.path[:len(w.path)-1] }

func (w *schemaWalk) field(at nesting) (*fileField, error) {
	e, err := w.enter()
	if err != nil {
		return nil, err
	}
	defer w.leave()
	switch e.repetition {
	case format.Required:
		return w.value(e, at, false)
	case format.Optional:
		return w.value(e, at.optional(), true)
	case format.Repeated:
		// Outside a list or a map, this is a required list of required elements.
		element, err := w.value(e, at.repeated(), false)
		if err != nil {
			return nil, err
		}
		element.arrow.Metadata = e.marks()
		return newFileField(e, listType(element), at, false, element), nil
	default:
		return nil, damaged("column %q is neither required, optional nor repeated", e.name)
	}
}

// value builds the field for e, whose own repetition is already in at.
func (w *schemaWalk) value(e *footerElement, at nesting, nullable bool) (*fileField, error) {
	if e.children <= 0 {
		return w.leaf(e, at, nullable)
	}
	collection := e.logical.kind == annotatedList || e.logical.kind == annotatedMap
	if collection && e.children == 1 && len(w.rest) > 0 && w.rest[0].repetition == format.Repeated {
		return w.collection(e, at, nullable)
	}
	children, err := w.fields(e.children, at)
	if err != nil {
		return nil, err
	}
	return newFileField(e, arrow.StructOf(arrowFieldsOf(children)...), at, nullable, children...), nil
}

// collection builds a list or a map by the compatibility rules of LogicalTypes.md.
func (w *schemaWalk) collection(e *footerElement, at nesting, nullable bool) (*fileField, error) {
	repeated, err := w.enter()
	if err != nil {
		return nil, err
	}
	defer w.leave()
	if e.logical.kind == annotatedMap && repeated.children == 2 {
		pair, err := w.fields(2, at.repeated())
		if err != nil {
			return nil, err
		}
		key, value := &pair[0].arrow, &pair[1].arrow
		key.Name, key.Nullable, value.Name = "key", false, "value"
		return newFileField(e, arrow.MapOfFields(*key, *value), at, nullable, pair...), nil
	}
	// A map without values is a list of its keys.
	var element *fileField
	if repeated.children != 1 || repeated.name == "array" || repeated.name == e.name+"_tuple" ||
		len(w.rest) > 0 && w.rest[0].repetition == format.Repeated {
		element, err = w.value(repeated, at.repeated(), false)
	} else {
		element, err = w.field(at.repeated())
	}
	if err != nil {
		return nil, err
	}
	return newFileField(e, listType(element), at, nullable, element), nil
}

func (w *schemaWalk) leaf(e *footerElement, at nesting, nullable bool) (*fileField, error) {
	t, err := valueTypeOf(e)
	if err != nil {
		return nil, err
	}
	f := newFileField(e, t.arrow, at, nullable || t.arrow.ID() == arrow.NULL)
	f.firstLeaf, f.endLeaf = len(w.leaves), len(w.leaves)+1
	w.leaves = append(w.leaves, fileLeaf{
		valueType: t, nesting: at, name: w.dottedName(), physical: e.physical, unsigned: e.logical.unsigned,
		millis: e.logical.unit == arrow.Millisecond,
	})
	return f, nil
}

func (w *schemaWalk) dottedName() string {
	const longest = 200 // or a long name would be copied for each leaf below it
	var name []byte
	for i, e := range w.path {
		if i > 0 {
			name = append(name, '.')
		}
		name = append(name, e.name[:min(len(e.name), max(0, longest-len(name)))]...)
	}
	return string(name)
}

func newFileField(e *footerElement, dt arrow.DataType, at nesting, nullable bool, children ...*fileField) *fileField {
	f := &fileField{arrow: arrow.Field{Name: e.name, Type: dt, Nullable: nullable}, nesting: at, children: children}
	if dt.ID() != arrow.LIST {
		f.arrow.Metadata = e.marks()
	}
	if marks := f.arrow.Metadata; e.id > 0 {
		f.arrow.Metadata = arrow.NewMetadata(
			append(slices.Clip(marks.Keys()), schema.FieldIDKey), append(slices.Clip(marks.Values()), strconv.Itoa(e.id)))
	}
	if len(children) > 0 {
		f.firstLeaf, f.endLeaf = children[0].firstLeaf, children[len(children)-1].endLeaf
	}
	return f
}

func listType(element *fileField) arrow.DataType {
	element.arrow.Name = "element"
	return arrow.ListOfField(element.arrow)
}

func arrowFieldsOf(fields []*fileField) []arrow.Field {
	return lists.Map(fields, func(f *fileField) arrow.Field { return f.arrow })
}
