package metadata

import (
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Renumber gives the update that creates a table the ids that a catalog has chosen for
// it. It changes nothing if the catalog's table has other columns.
func (u *Update) Renumber(given *Table) {
	columns, ids, same := u.idsIn(given)
	if !same {
		return
	}
	u.LastColumnID = given.LastColumnID
	columns = columns.Rewrite(func(f *schema.Field) {
		f.ID = ids[f.ID]
		u.LastColumnID = max(u.LastColumnID, f.ID)
	})
	identifiers := lists.Map(u.Schema.Identifiers, func(id int) int { return ids[id] })
	slices.Sort(identifiers)
	u.Schema = NewSchema(given.SchemaID, columns, identifiers)

	for i := range u.Spec.Fields {
		u.Spec.Fields[i].One = ids[u.Spec.Fields[i].One]
	}
	sameTerm := func(a, b PartitionField) bool { return a.Source() == b.Source() && a.Transform == b.Transform }
	if theirs := given.Spec(given.SpecID); theirs != nil && slices.EqualFunc(u.Spec.Fields, theirs.Fields, sameTerm) {
		u.Spec.ID = theirs.ID
		for i, field := range theirs.Fields {
			u.Spec.Fields[i].ID = field.ID
		}
	}
	for i := range u.Order.Fields {
		u.Order.Fields[i].One = ids[u.Order.Fields[i].One]
	}
	if theirs := given.Order(given.OrderID); theirs != nil && len(theirs.Fields) == len(u.Order.Fields) {
		u.Order.ID = theirs.ID
	}
}

// NumberedOtherwise reports whether a table has the update's columns under other ids.
func (u *Update) NumberedOtherwise(table *Table) bool {
	_, ids, same := u.idsIn(table)
	for ours, theirs := range ids {
		if same && ours != theirs {
			return true
		}
	}
	return false
}

// idsIn returns the update's columns, and for each of their ids that of the same field
// in a table. It reports whether the table has just these columns.
func (u *Update) idsIn(table *Table) (columns schema.Schema, ids map[int]int, same bool) {
	current := table.Schema(table.SchemaID)
	if u.Schema == nil || current == nil {
		return nil, nil, false
	}
	columns, ourErr := u.Schema.Columns()
	theirs, theirErr := current.Columns()
	ids = map[int]int{}
	return columns, ids, ourErr == nil && theirErr == nil && matchFields(columns, theirs, ids)
}

func matchFields(ours, theirs []schema.Field, ids map[int]int) bool {
	return slices.EqualFunc(ours, theirs, func(a, b schema.Field) bool {
		ids[a.ID] = b.ID
		return strings.EqualFold(a.Name, b.Name) && matchFields(a.Type.Fields, b.Type.Fields, ids)
	})
}
