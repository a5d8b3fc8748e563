package schema

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
)

// Field is a column, or a child of a nested column.
type Field struct {
	// ID identifies the field for the life of the table. It is zero until a
	// format assigns one. A format without ids of its own numbers by position.
	ID int `json:"id,omitempty"`
	// FirstID is the id that the field had before a new type gave it another, or 0.
	FirstID  int    `json:"first_id,omitempty"`
	Name     string `json:"name"`
	Type     Type   `json:"type"`
	Required bool   `json:"required,omitempty"`
	Doc      string `json:"doc,omitempty"`
	// Stored is the name in data files, where that is not Name.
	Stored string `json:"stored,omitempty"`
	// Aliases are further names under which files without ids hold the field.
	Aliases []string `json:"aliases,omitempty"`
	// Initial is the value in rows that were written before the field existed.
	Initial Value `json:"initial,omitzero"`
	// Default is the value written when the input omits the field.
	Default Value `json:"default,omitzero"`
	// IfOmitted is the fault of a row that omits a field whose default we cannot compute.
	IfOmitted error `json:"-"`
	// Identity is set only in a definition. A table has it among the rules for its rows.
	Identity *Identity `json:"identity,omitempty"`
	// Guess is set only on a field without children.
	Guess Guess `json:"guess,omitempty"`
}

// Guess says how a field came by its type.
type Guess string

const (
	// Declared means that a person, or a typed input, gave it.
	Declared Guess = ""
	// Guessed means that it is the narrowest type for the text that has been seen.
	Guessed Guess = "guessed"
	// Blank means that only nulls may have been seen, so that the type is a stand-in.
	Blank Guess = "blank"
)

// StoredName returns the field's name in data files.
func (f Field) StoredName() string { return cmp.Or(f.Stored, f.Name) }

func (f Field) typeText() string {
	text := f.Type.String()
	if f.Required {
		text += " not null"
	}
	if f.Identity != nil {
		text += " " + f.Identity.String()
	}
	return text
}

// Schema is the columns of a table or a batch, in order.
type Schema []Field

// String spells s as Parse reads it.
func (s Schema) String() string { return joinFields(s) }

// Equal reports whether both have the same names, types and nullability.
func (s Schema) Equal(other Schema) bool { return StructOf(s...).Equal(StructOf(other...)) }

// Names returns the columns' names.
func (s Schema) Names() []string {
	return lists.Map(s, func(f Field) string { return f.Name })
}

// Index returns the position of the column called name, or -1. Letter case is
// ignored when no column matches exactly and only one matches without it.
func (s Schema) Index(name string) int {
	for i := range s {
		if s[i].Name == name {
			return i
		}
	}
	found, matches := -1, 0
	for i := range s {
		if strings.EqualFold(s[i].Name, name) {
			found = i
			matches++
		}
	}
	if matches != 1 {
		return -1
	}
	return found
}

// Path leads from a schema to a field: the position of a column, then of a
// child at each level below it.
type Path []int

// Any reports whether a field at any depth passes a test.
func (s Schema) Any(test func(Field) bool) bool {
	for _, f := range s.All() {
		if test(f) {
			return true
		}
	}
	return false
}

// All yields every field, each parent before its children.
func (s Schema) All() iter.Seq2[Path, Field] {
	return func(yield func(Path, Field) bool) { walk(s, nil, yield) }
}

func walk(fields []Field, parent Path, yield func(Path, Field) bool) bool {
	for i, f := range fields {
		path := append(slices.Clip(parent), i)
		if !yield(path, f) || !walk(f.Type.Fields, path, yield) {
			return false
		}
	}
	return true
}

// Find returns the field with the given id, at any depth. The path is nil if
// there is none.
func (s Schema) Find(id int) (Path, Field) {
	for i, f := range s {
		if f.ID == id {
			return Path{i}, f
		}
		if path, child := Schema(f.Type.Fields).Find(id); path != nil {
			return append(Path{i}, path...), child
		}
	}
	return nil, Field{}
}

// Lookup returns the field that names lead to through structs. The path is nil
// if there is none.
func (s Schema) Lookup(names ...string) (Path, Field) {
	var path Path
	field := Field{Type: StructOf(s...)}
	for _, name := range names {
		i := Schema(field.Type.Fields).Index(name)
		if field.Type.Kind != Struct || i < 0 {
			return nil, Field{}
		}
		path, field = append(path, i), field.Type.Fields[i]
	}
	return path, field
}

// NameOf returns the dotted name of the field with the given id, for messages.
func (s Schema) NameOf(id int) string { return strings.Join(s.NamesTo(id), ".") }

// QuotedNameOf returns the name of the field with the given id as Resolve reads it.
func (s Schema) QuotedNameOf(id int) string {
	names := s.NamesTo(id)
	for i, name := range names {
		names[i] = QuoteName(name)
	}
	return strings.Join(names, ".")
}

// NamesTo returns the names that lead to the field with the given id.
func (s Schema) NamesTo(id int) []string {
	path, _ := s.Find(id)
	names := make([]string, len(path))
	fields := s
	for depth, i := range path {
		names[depth], fields = fields[i].Name, fields[i].Type.Fields
	}
	return names
}

// MaxID returns the highest field id in s.
func (s Schema) MaxID() int {
	highest := 0
	for _, f := range s.All() {
		highest = max(highest, f.ID)
	}
	return highest
}

// Rewrite returns a deep copy of s in which edit has changed each field,
// parents first.
func (s Schema) Rewrite(edit func(*Field)) Schema {
	fields := slices.Clone(s)
	for i := range fields {
		edit(&fields[i])
		fields[i].Type.Fields = Schema(fields[i].Type.Fields).Rewrite(edit)
	}
	return fields
}

// RewriteLeaves is Rewrite for the fields without children. It gives each one's dotted
// name, in which the children of lists and maps are element, key and value.
func (s Schema) RewriteLeaves(edit func(name string, f *Field)) Schema {
	return s.rewriteLeaves("", edit)
}

func (s Schema) rewriteLeaves(prefix string, edit func(string, *Field)) Schema {
	fields := slices.Clone(s)
	for i := range fields {
		f := &fields[i]
		name := prefix + QuoteName(f.Name)
		if f.Type.Nested() {
			f.Type.Fields = Schema(f.Type.Fields).rewriteLeaves(name+".", edit)
		} else {
			edit(name, f)
		}
	}
	return fields
}

// Numbered returns a copy of s in which fields without an id have the ids after
// last, and the highest id now in use. Siblings are numbered before their
// children, as Iceberg's catalogs number a new table.
func (s Schema) Numbered(last int) (Schema, int) {
	fields := slices.Clone(s)
	for i := range fields {
		if fields[i].ID == 0 {
			last++
			fields[i].ID = last
		}
	}
	for i := range fields {
		fields[i].Type.Fields, last = Schema(fields[i].Type.Fields).Numbered(last)
	}
	return fields, last
}
