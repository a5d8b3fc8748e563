package alter

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/cast"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// columns returns the schema with the edits made. Names are looked up in the
// schema as it was, so that two columns can swap theirs.
func (e Edits) columns(before schema.Schema) (schema.Schema, error) {
	root := &schema.Field{Type: schema.StructOf(before.Rewrite(func(*schema.Field) {})...)}
	editor := editor{before: before, root: root, retyped: map[*schema.Field]bool{}}
	errs := slices.Concat(
		lists.Map(e.WidenColumns, editor.widen),
		lists.Map(e.RetypeColumns, editor.retype),
		lists.Map(e.AllowNulls, editor.allowNulls),
	)
	for name, renamed := range e.RenameColumns {
		errs = append(errs, editor.editColumn(name, func(f *schema.Field) { f.Name = renamed }))
	}
	errs = append(errs, lists.Map(e.AddColumns, editor.add)...)
	dropped := map[int]bool{}
	for _, name := range e.DropColumns {
		errs = append(errs, editor.editColumn(name, func(f *schema.Field) { dropped[f.ID] = true }))
	}
	pruned := schema.Schema{*root}.Rewrite(func(f *schema.Field) {
		if f.Type.Kind == schema.Struct {
			f.Type.Fields = slices.DeleteFunc(slices.Clone(f.Type.Fields), func(child schema.Field) bool { return dropped[child.ID] })
		}
	})
	return pruned[0].Type.Fields, errors.Join(errs...)
}

type editor struct {
	before schema.Schema
	// root is a struct of the edited columns, in which nothing has moved yet.
	root    *schema.Field
	retyped map[*schema.Field]bool
}

// find follows a dotted name. The children of lists and maps are called element,
// key and value.
func (e editor) find(names []string) (*schema.Field, error) {
	field, siblings := e.root, e.before
	for _, name := range names {
		i := siblings.Index(name)
		if i < 0 {
			return nil, fmt.Errorf("there is no column %q; there are %s", strings.Join(names, "."), strings.Join(siblings.Names(), ", "))
		}
		field, siblings = &field.Type.Fields[i], siblings[i].Type.Fields
	}
	return field, nil
}

// named returns the field that a user's name stands for, and the kind of its parent.
func (e editor) named(name string) (field *schema.Field, within schema.Kind, err error) {
	names := []string{name}
	if e.before.Index(name) < 0 {
		names = schema.SplitName(name)
	}
	if field, err = e.find(names); err != nil {
		return nil, "", err
	}
	parent, err := e.find(names[:len(names)-1])
	return field, parent.Type.Kind, err
}

// editColumn is for the changes that the children of lists and maps cannot take.
func (e editor) editColumn(name string, change func(*schema.Field)) error {
	field, within, err := e.named(name)
	if err != nil {
		return err
	}
	if within != schema.Struct {
		return fmt.Errorf("%q is part of a %s, and cannot be renamed or dropped by itself", name, within)
	}
	change(field)
	return nil
}

func (e editor) allowNulls(name string) error {
	field, within, err := e.named(name)
	if err != nil {
		return err
	}
	if within == schema.Map && field.Name == "key" {
		return fmt.Errorf("%q is the key of a map, which is never null", name)
	}
	field.Required = false
	return nil
}

func (e editor) widen(text string) error {
	name, field, to, err := e.newType(text)
	if err != nil {
		return err
	}
	return setType(name, field, to)
}

// retype also gives a column another shape, which only nulls fit.
func (e editor) retype(text string) error {
	name, field, to, err := e.newType(text)
	if err != nil {
		return err
	}
	if !field.Default.IsNull() {
		if field.Default, err = castValue(field.Default, field.Type, to); err != nil {
			return fmt.Errorf("the default of column %q: %w", name, err)
		}
	}
	if field.Type.Nested() && field.Type.Kind == to.Kind {
		return setType(name, field, to)
	}
	field.Type, field.Guess = to, schema.Declared
	return nil
}

// newType reads the name of a field that exists, and a type for it.
func (e editor) newType(text string) (name string, field *schema.Field, to schema.Type, err error) {
	name, column, err := parseColumn(text)
	if err == nil {
		field, _, err = e.named(name)
	}
	if err == nil && e.retyped[field] {
		err = fmt.Errorf("column %q is given two types; leave one out", name)
	}
	e.retyped[field] = true
	if err == nil && column.Identity != nil {
		err = fmt.Errorf("column %q cannot become an identity column; create a new table, and load the rows into it", name)
	}
	if err == nil && column.Required && !field.Required {
		err = fmt.Errorf("column %q cannot become required; leave out not null", name)
	}
	return name, field, column.Type, err
}

func castValue(v schema.Value, from, to schema.Type) (schema.Value, error) {
	given := batch.Repeat(schema.Field{Type: from}, v, 1)
	defer given.Release()
	converted, err := cast.Array(given, schema.Field{Type: to}, cast.Options{})
	if err != nil {
		return v, fmt.Errorf("%s is no %s", from.Format(v), to)
	}
	defer converted.Release()
	return schema.ValueAt(converted, 0), nil
}

// setType changes only primitive types. Nested fields keep their ids, without which
// they would be new ones, and read as null.
func setType(name string, field *schema.Field, to schema.Type) error {
	from := field.Type
	if !from.Nested() {
		field.Type, field.Guess = to, schema.Declared
		return nil
	}
	if from.Kind != to.Kind || !slices.Equal(schema.Schema(from.Fields).Names(), schema.Schema(to.Fields).Names()) {
		return fmt.Errorf("column %q is %s, and a change of type cannot make it %s; keep its fields, and add, rename or drop each by its dotted name",
			name, from, to)
	}
	for i := range from.Fields {
		if err := setType(name+"."+from.Fields[i].Name, &from.Fields[i], to.Fields[i].Type); err != nil {
			return err
		}
	}
	return nil
}

func (e editor) add(text string) error {
	name, column, err := parseColumn(text)
	if err != nil {
		return err
	}
	if column.Identity != nil {
		return fmt.Errorf("the identity column %s can only be part of a new table; create one, and load the rows into it", name)
	}
	names := schema.SplitName(name)
	column.Name = names[len(names)-1]
	parent, err := e.find(names[:len(names)-1])
	if err != nil {
		return err
	}
	if parent.Type.Kind != schema.Struct {
		return fmt.Errorf("cannot add %s: its parent is %s, not a struct", name, parent.Type)
	}
	parent.Type.Fields = append(parent.Type.Fields, column)
	return nil
}

// parseColumn reads a dotted name and a type.
func parseColumn(text string) (name string, column schema.Field, err error) {
	text = strings.TrimSpace(text)
	quoted := false
	end := strings.IndexFunc(text, func(r rune) bool {
		quoted = quoted != (r == '"')
		return r == ' ' && !quoted
	})
	if end < 0 {
		return "", column, fmt.Errorf("%q lacks a type; write a name and a type, such as 'price decimal(10,2)'", text)
	}
	parsed, err := schema.Parse("column" + text[end:])
	if err == nil && len(parsed) != 1 {
		err = fmt.Errorf("%q is more than one column; give each by itself", text)
	}
	if err != nil {
		return "", column, err
	}
	return text[:end], parsed[0], nil
}
