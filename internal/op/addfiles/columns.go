package addfiles

import (
	"context"
	"slices"

	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// matchColumns pairs each field of the file with the table's field of that name,
// and makes sure that no reader would pair them differently.
func (c *candidate) matchColumns() error {
	stored, err := schema.FromArrow(c.footer.Arrow())
	if err != nil {
		return unfit("%v", err)
	}
	// Readers go by ids as soon as a file has any.
	c.HasIDs = c.layout.Files.FieldIDs && stored.MaxID() > 0
	return c.matchFields(c.layout.Schema, stored, nil, false)
}

func (c *candidate) matchFields(fields, stored schema.Schema, parent schema.Path, repeated bool) error {
	for i, s := range stored {
		j := slices.IndexFunc(fields, func(f schema.Field) bool { return f.StoredName() == s.Name })
		if j < 0 {
			return unknownField(fields, s)
		}
		if c.holds(fields[j].ID) {
			return unfit("the file has two columns named %q", s.Name)
		}
		if err := c.checkIdentity(fields, j, s); err != nil {
			return err
		}
		if err := c.matchField(fields[j], s, append(slices.Clip(parent), i), repeated); err != nil {
			return err
		}
	}
	for _, f := range fields {
		if parent != nil && !c.holds(f.ID) && (f.Required || f.Default != f.Initial) {
			return unfit("the file lacks the field %q", c.layout.Schema.NameOf(f.ID))
		}
	}
	return nil
}

func unknownField(fields schema.Schema, stored schema.Field) error {
	if i := fields.Index(stored.Name); i >= 0 {
		return unfit("the file calls a column %q, but the table's files call it %q", stored.Name, fields[i].StoredName())
	}
	return unfit("the table has no column %q", stored.Name)
}

func (c *candidate) checkIdentity(siblings schema.Schema, i int, stored schema.Field) error {
	field, rules := siblings[i], c.layout.Files
	switch byID := rules.FieldIDs && !rules.MatchByName; {
	case !byID:
		return nil
	case (c.HasIDs || rules.PartitionsInMetadata) && stored.ID != field.ID:
		return unfit("column %q has the field id %d in the table, but %d in the file", field.Name, field.ID, stored.ID)
	case c.HasIDs:
		return nil
	}
	for _, other := range siblings {
		if other.ID != field.ID && slices.Contains(other.Aliases, stored.Name) {
			return unfit("readers would take column %q for %q, which had that name before", stored.Name, other.Name)
		}
	}
	return nil
}

func (c *candidate) matchField(field, stored schema.Field, path schema.Path, repeated bool) error {
	name := c.layout.Schema.NameOf(field.ID)
	stats := c.footer.Stats(parquet.WholeFile, path)
	c.unproven = c.unproven || field.Required && !stored.Required && stats.Nulls != 0
	// Counts within a list or a map are of levels, and mean something else.
	c.held[field.ID] = stats
	if repeated {
		c.held[field.ID] = schema.NoStats()
	}
	switch kind := field.Type.Kind; {
	case !field.Type.Nested() && !stored.Type.Nested():
		if kind == schema.UUID && !repeated && c.hasMisleadingBounds(path) {
			c.misleading = name
		}
		return c.checkType(name, field.Type, stored.Type, c.footer.Storage(path))
	case kind != stored.Type.Kind:
		return unfit("column %q is %s in the table, but %s in the file", name, field.Type, stored.Type)
	case kind == schema.Struct:
		return c.matchFields(field.Type.Fields, stored.Type.Fields, path, repeated)
	}
	for i, child := range field.Type.Fields {
		storedChild := stored.Type.Fields[i]
		if c.HasIDs && !c.layout.Files.PartitionsInMetadata && storedChild.ID != child.ID {
			return unfit("the field ids within column %q are not the table's", name)
		}
		if err := c.matchField(child, storedChild, append(slices.Clip(path), i), true); err != nil {
			return err
		}
	}
	return nil
}

func (c *candidate) checkType(name string, want, stored schema.Type, storage parquet.Storage) error {
	if storage == parquet.Int96 && want.IsTimestamp() && !want.InNanos() {
		return nil
	}
	if !storage.ReadBySpark(!c.layout.Files.ReadAsSpark) {
		return unfit("column %q is stored as %s, which not every engine reads as %s", name, storage, want)
	}
	// All three are 32 bits in a file.
	narrowInt := schema.Widens(stored, want) && stored.IsInteger() && want.IsInteger() && want.Kind != schema.Long
	asBytes := stored.IsSpatial() && want.Kind == schema.Binary
	if !stored.Equal(want) && !narrowInt && !asBytes {
		return unfit("column %q is %s in the table, but %s in the file", name, want, stored)
	}
	return nil
}

// hasMisleadingBounds reports whether a row group has UUIDs from both halves of their range, and says so.
func (c *candidate) hasMisleadingBounds(path schema.Path) bool {
	for group := range c.footer.RowGroups() {
		stats := c.footer.Stats(group, path)
		if !stats.Min.IsNull() && stats.InBothOrders(schema.Of(schema.UUID)).Min.IsNull() {
			return true
		}
	}
	return false
}

// checkReadAlike refuses a file of which engines would give different rows.
func (c *candidate) checkReadAlike(ctx context.Context) error {
	if c.misleading != "" {
		return c.named(unfit("Spark orders the UUIDs of column %q in another way than the file's bounds do, and would miss rows", c.misleading))
	}
	needed, err := c.footer.NeedsCalendar(ctx)
	if needed {
		return c.named(unfit("it has old dates in Spark's legacy calendar, which other readers take for other days"))
	}
	return err
}
