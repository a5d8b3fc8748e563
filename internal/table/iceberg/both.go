package iceberg

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// forBoth returns a definition as a table that leads a Delta side takes it: new fields
// in the types that Delta would give them, and with vectors if it has a key.
func forBoth(d format.Definition, table *metadata.Table, was *format.Layout) format.Definition {
	if was.Format != format.Both {
		d.FormatVersion = d.BothVersion(table.FormatVersion)
	}
	d.Schema = d.Schema.Rewrite(func(f *schema.Field) {
		if _, old := was.Schema.Find(f.ID); old.Type.Kind == f.Type.Kind {
			return
		}
		switch {
		case f.Type.Kind == schema.UUID:
			f.Type = schema.Of(schema.String)
		case f.Type.Kind == schema.Fixed:
			f.Type = schema.Of(schema.Binary)
		case f.Type.IsTimestamp():
			f.Type = schema.TimestampOf(f.Type.IsInstant(), false)
		}
	})
	return d
}

// markBoth sets or removes the property that makes a table lead a Delta side.
func markBoth(settings map[string]string, both bool, table *metadata.Table, update *metadata.Update) {
	switch {
	case !both:
		delete(settings, format.AlsoDeltaProperty)
	case settings[format.AlsoDeltaProperty] != "":
	case update.Schema != nil:
		settings[format.AlsoDeltaProperty] = strconv.Itoa(update.Schema.ID)
	default:
		settings[format.AlsoDeltaProperty] = strconv.Itoa(table.SchemaID)
	}
}

// readBoth completes the layout of a table that leads a Delta side.
func readBoth(l *format.Layout, table *metadata.Table) {
	first, err := strconv.Atoi(table.Properties[format.AlsoDeltaProperty])
	if err != nil {
		return
	}
	l.MarkBoth(table.FormatVersion)
	// Version 2 is for readers that may not apply deletes.
	l.PositionDeletes = l.PositionDeletes && (table.FormatVersion >= 3 || properties(table.Properties).asksFor("merge-on-read"))
	names := storedNames(table, first)
	l.Schema = l.Schema.Rewrite(func(f *schema.Field) {
		if names[f.ID] != f.Name {
			f.Stored = names[f.ID]
		}
	})
}

// hasForgottenFields reports whether an id that was given out is in no schema, as after
// Java's expiry of snapshots with cleanExpiredMetadata.
func hasForgottenFields(table *metadata.Table) bool {
	known := map[int]bool{}
	for _, s := range table.Schemas {
		for _, f := range s.Readable().All() {
			known[f.ID] = true
		}
	}
	return len(known) < table.LastColumnID
}

// storedNames returns each field's name in files, by which Delta's readers find it. That
// is its name in the first schema, or else when it was added, unless another field has had it.
func storedNames(table *metadata.Table, first int) map[int]string {
	type place struct {
		parent int
		name   string
	}
	names, owners := map[int]string{}, map[place][]int{}
	var visit func(schemaID, parent int, fields []schema.Field)
	visit = func(schemaID, parent int, fields []schema.Field) {
		for _, f := range fields {
			at := place{parent, strings.ToLower(f.Name)}
			taken := schemaID > first && slices.ContainsFunc(owners[at], func(id int) bool { return id != f.ID })
			switch {
			case schemaID < first || names[f.ID] != "":
			case taken:
				names[f.ID] = fmt.Sprintf("col_%d_%d", schemaID, f.ID)
			default:
				names[f.ID] = f.Name
			}
			if !slices.Contains(owners[at], f.ID) {
				owners[at] = append(owners[at], f.ID)
			}
			visit(schemaID, f.ID, f.Type.Fields)
		}
	}
	for _, s := range slices.SortedFunc(slices.Values(table.Schemas), func(a, b metadata.Schema) int { return a.ID - b.ID }) {
		visit(s.ID, 0, s.Readable())
	}
	return names
}
