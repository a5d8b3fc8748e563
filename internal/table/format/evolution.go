package format

import (
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// FieldChange is one field before and after a change of schema.
type FieldChange struct {
	// Name is the field's dotted name, for messages.
	Name     string
	Old, New schema.Field
}

// SchemaChanges lists the differences between two schemas, at every depth. A
// field that comes or goes with its parent is not listed by itself.
type SchemaChanges struct {
	Added, Dropped, Renamed []FieldChange
	// Retyped fields have another kind, precision, scale or length.
	Retyped []FieldChange
	// Tightened fields have become required.
	Tightened []FieldChange
}

// Evolution compares two schemas by field id. A field without one is new.
func Evolution(before, after schema.Schema) SchemaChanges {
	var changes SchemaChanges
	changes.compare("", before, after)
	return changes
}

func (c *SchemaChanges) compare(parent string, before, after []schema.Field) {
	unmatched := lists.By(before, func(f schema.Field) int { return f.ID })
	for _, field := range after {
		old, existed := unmatched[field.ID]
		delete(unmatched, field.ID)
		change := FieldChange{Name: parent + field.Name, Old: old, New: field}
		if !existed {
			c.Added = append(c.Added, change)
			continue
		}
		if old.Name != field.Name {
			c.Renamed = append(c.Renamed, change)
		}
		if field.Required && !old.Required {
			c.Tightened = append(c.Tightened, change)
		}
		if old.Type.Nested() && old.Type.Kind == field.Type.Kind {
			c.compare(change.Name+".", old.Type.Fields, field.Type.Fields)
		} else if !old.Type.Equal(field.Type) {
			c.Retyped = append(c.Retyped, change)
		}
	}
	for _, old := range before {
		if _, dropped := unmatched[old.ID]; dropped {
			c.Dropped = append(c.Dropped, FieldChange{Name: parent + old.Name, Old: old})
		}
	}
}
