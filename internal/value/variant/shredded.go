package variant

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// The fields of a stored variant, which are found by name.
const (
	metadataName = "metadata"
	valueName    = "value"
	// TypedName is that of the field which only a shredded variant has.
	TypedName = "typed_value"
)

var errTwoValues = errors.New("the shredded variant has two values in one place; the file is damaged")

// Assembler makes cells of a column as a file stores it, shredded or not.
type Assembler struct {
	builder  Builder
	metadata *array.Binary
	root     *shred
	// names is the metadata of the row at hand.
	names []byte
}

// shred is a value of which some rows are encoded, and others in a column of their type.
type shred struct {
	group   *array.Struct
	encoded *array.Binary // nil if the file has none
	typed   arrow.Array   // the same
	add     Row
	// members is set if typed holds some of the members of objects.
	members []*shred
	names   []string
}

// LooksStored reports whether a type is that of a stored variant. Not every writer marks one.
func LooksStored(t schema.Type) bool {
	parts := schema.Schema(t.Fields)
	_, metadata := parts.Lookup(metadataName)
	_, value := parts.Lookup(valueName)
	return metadata.Type.Kind == schema.Binary && value.Type.Kind == schema.Binary &&
		(len(parts) == 2 || len(parts) == 3 && parts.Index(TypedName) >= 0)
}

// NewAssembler takes a struct in the Arrow form of t.
func NewAssembler(t schema.Type, column *array.Struct) (*Assembler, error) {
	a := &Assembler{}
	a.metadata, _ = part(t, column, metadataName).(*array.Binary)
	if a.metadata == nil {
		return nil, fmt.Errorf("%s is not how a variant is stored: it has no metadata", t)
	}
	var err error
	a.root, err = a.shredOf(t, column)
	return a, err
}

func part(t schema.Type, group *array.Struct, name string) arrow.Array {
	if i := schema.Schema(t.Fields).Index(name); i >= 0 {
		return group.Field(i)
	}
	return nil
}

func (a *Assembler) shredOf(t schema.Type, column arrow.Array) (*shred, error) {
	s := &shred{}
	if s.group, _ = column.(*array.Struct); s.group == nil {
		return nil, fmt.Errorf("%s is not how a part of a variant is stored", t)
	}
	encoded := part(t, s.group, valueName)
	s.encoded, _ = encoded.(*array.Binary)
	s.typed = part(t, s.group, TypedName)
	if s.encoded == nil && (encoded != nil || s.typed == nil) {
		return nil, fmt.Errorf("%s is not how a variant is stored: it has no binary value", t)
	}
	if s.typed == nil {
		return s, nil
	}
	_, typed := schema.Schema(t.Fields).Lookup(TypedName)
	switch values := s.typed.(type) {
	case *array.Struct:
		for i, field := range typed.Type.Fields {
			member, err := a.shredOf(field.Type, values.Field(i))
			if err != nil {
				return nil, err
			}
			s.members, s.names = append(s.members, member), append(s.names, field.Name)
		}
	case *array.List:
		element, err := a.shredOf(typed.Type.Fields[0].Type, values.ListValues())
		s.add = listRows(values, func(_ *Builder, row int) error { return a.add(element, row) })
		return s, err
	default:
		if !typed.Type.Comparable() || typed.Type.Kind == schema.Fixed {
			return nil, fmt.Errorf("a variant cannot be shredded as %s", typed.Type)
		}
		s.add = RowsOf(typed.Type, values)
	}
	return s, nil
}

func (s *shred) has(row int) (encoded, typed bool) {
	present := s.group.IsValid(row)
	return present && s.encoded != nil && s.encoded.IsValid(row),
		present && s.typed != nil && s.typed.IsValid(row) && s.typed.DataType().ID() != arrow.NULL
}

// Append appends the checked cell of a row that is not null.
func (a *Assembler) Append(dst []byte, row int) ([]byte, error) {
	a.names, _ = Parts(a.metadata.Value(row))
	if encoded, typed := a.root.has(row); typed || !encoded {
		return a.builder.Append(dst, func() error { return a.add(a.root, row) })
	}
	value := a.root.encoded.Value(row)
	_, err := checked(a.names, value)
	return append(append(dst, a.names...), value...), err
}

func (a *Assembler) add(s *shred, row int) (err error) {
	encoded, typed := s.has(row)
	var rest Value
	if encoded {
		if rest, err = checked(a.names, s.encoded.Value(row)); err != nil {
			return err
		}
	}
	switch {
	case !encoded && !typed:
		return a.builder.values.AppendNull()
	case !typed:
		return a.builder.copy(rest)
	case !encoded && s.add != nil:
		return s.add(&a.builder, row)
	case !encoded:
		return a.addObject(s, row, Members{})
	case s.add == nil && rest.IsObject():
		return a.addObject(s, row, rest.Members())
	default:
		return errTwoValues
	}
}

// addObject joins an object's shredded members with the others.
func (a *Assembler) addObject(s *shred, row int, others Members) error {
	b := &a.builder
	object := b.Begin()
	for i, member := range s.members {
		if encoded, typed := member.has(row); !encoded && !typed {
			continue
		}
		b.Member(object, s.names[i])
		if err := a.add(member, row); err != nil {
			return err
		}
	}
	for i := range others.Len {
		if slices.Contains(s.names, others.Name(i)) {
			return errTwoValues
		}
		b.Member(object, others.Name(i))
		if err := b.copy(others.At(i)); err != nil {
			return err
		}
	}
	return b.EndObject(object)
}
