package both

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// describe returns files with their rows and statistics, having made sure that readers of
// both formats find the same values in them. The leading side's own statistics would not
// do: Delta rounds its bounds, and Iceberg's readers answer min and max from theirs.
// It also reports whether a file has a shredded variant.
func (t *Table) describe(ctx context.Context, layout *format.Layout, files []format.DataFile) ([]format.DataFile, bool, error) {
	var shredded atomic.Bool
	described, err := parallel.Map(ctx, filesAtOnce, files, func(ctx context.Context, file format.DataFile) (format.DataFile, error) {
		if written, ours := t.written[file.Path]; ours {
			return written, nil
		}
		err := withFooter(ctx, t.Store(), file.Path, func(footer *parquet.File) error {
			return (&inspection{layout: layout, footer: footer, file: &file, shredded: &shredded}).run(ctx)
		})
		return file, err
	})
	return described, shredded.Load(), err
}

func withFooter(ctx context.Context, st store.Store, location string, use func(*parquet.File) error) error {
	opened, err := st.Open(ctx, location)
	if err != nil {
		return err
	}
	defer opened.Close()
	footer, err := parquet.Open(opened, location)
	if err != nil {
		return err
	}
	return use(footer)
}

// inspection is a look at a file of another writer. Delta's readers find its columns by
// name, and Iceberg's by id if it has any, so the two must lead to the same place.
type inspection struct {
	layout   *format.Layout
	footer   *parquet.File
	file     *format.DataFile
	hasIDs   bool
	shredded *atomic.Bool
	stats    map[int]schema.Stats
}

func (c *inspection) run(ctx context.Context) error {
	stored, err := schema.FromArrow(c.footer.Arrow())
	if err != nil {
		return fmt.Errorf("%s: %w", c.file.Path, err)
	}
	c.hasIDs = stored.MaxID() > 0
	c.file.Rows, c.file.RowGroups, c.stats = c.footer.Rows(), nil, map[int]schema.Stats{}
	for _, group := range c.footer.RowGroups() {
		c.file.RowGroups = append(c.file.RowGroups, group.Offset)
	}
	legacy, err := c.footer.NeedsCalendar(ctx)
	if err != nil {
		return err
	}
	reason := c.checkFields(c.layout.Schema, stored, nil, false)
	c.file.Stats = schema.Pack(c.stats)
	if legacy {
		reason = errors.New("it has old dates in Spark's legacy calendar")
	}
	if reason != nil {
		return fmt.Errorf("%s is %w in a table of both formats, whose readers would differ on it: %w; "+
			"rewrite such files with `lakeweir compact --all`, or load their rows", c.file.Path, format.ErrUnsupported, reason)
	}
	return nil
}

func (c *inspection) checkFields(fields, stored []schema.Field, parent schema.Path, repeated bool) error {
	byName, byID := map[string]int{}, map[int]int{}
	for i, s := range stored {
		byName[strings.ToLower(s.Name)], byID[s.ID] = i, i
	}
	for _, f := range fields {
		i, named := byName[strings.ToLower(f.StoredName())]
		j, numbered := byID[f.ID]
		partitions := c.layout.SpecByID(c.file.SpecID).IdentityOf(f.ID) >= 0
		switch {
		case c.hasIDs && numbered && (!named || i != j):
			return fmt.Errorf("it calls column %q %q, where other files have %q", f.Name, stored[j].Name, f.StoredName())
		case c.hasIDs && named && !numbered:
			return fmt.Errorf("its column %q has the field id %d, and the table's has %d", stored[i].Name, stored[i].ID, f.ID)
		case !c.hasIDs && !c.foundByNameAlone(f, stored, named):
			return fmt.Errorf("it has no field ids, and has column %q under another name than %q", f.Name, f.StoredName())
		case partitions && c.layout.Files.PartitionsInMetadata:
			// Both formats then take the value from their metadata.
		case named:
			if err := c.checkField(f, stored[i], append(slices.Clip(parent), i), repeated); err != nil {
				return err
			}
		case partitions || f.Required:
			return fmt.Errorf("it lacks the column %q", c.layout.Schema.NameOf(f.ID))
		}
	}
	return nil
}

// foundByNameAlone reports whether Iceberg's name mapping, which minds letter case and
// knows a field's earlier names, finds the field exactly where Delta does.
func (c *inspection) foundByNameAlone(f schema.Field, stored []schema.Field, named bool) bool {
	names := f.Aliases
	if !c.layout.Files.OnlyAliases {
		names = append(slices.Clip(names), f.StoredName())
	}
	i := slices.IndexFunc(stored, func(s schema.Field) bool { return slices.Contains(names, s.Name) })
	return i < 0 && !named || i >= 0 && stored[i].Name == f.StoredName()
}

func (c *inspection) checkField(f, stored schema.Field, path schema.Path, repeated bool) error {
	switch {
	case !f.Type.Nested() && !stored.Type.Nested():
		return c.checkLeaf(f, stored.Type, path, repeated)
	case f.Type.Kind != stored.Type.Kind:
		return c.otherType(f, stored.Type)
	case f.Type.Kind == schema.Struct:
		return c.checkFields(f.Type.Fields, stored.Type.Fields, path, repeated)
	}
	for i, child := range f.Type.Fields {
		if c.hasIDs && stored.Type.Fields[i].ID != child.ID {
			return fmt.Errorf("it lacks the table's field ids within column %q", c.layout.Schema.NameOf(f.ID))
		}
		if err := c.checkField(child, stored.Type.Fields[i], append(slices.Clip(path), i), true); err != nil {
			return err
		}
	}
	return nil
}

func (c *inspection) checkLeaf(f schema.Field, stored schema.Type, path schema.Path, repeated bool) error {
	storage := c.footer.Storage(path)
	switch {
	case storage == parquet.Int96 && f.Type.Kind == schema.TimestampTZ:
		return nil
	case storage == parquet.Shredded && f.Type.Kind == schema.Variant && c.layout.Lead() == format.Iceberg:
		// Spark's reader of Iceberg fails on the files that Delta's writers shred.
		c.shredded.Store(true)
	case !storage.ReadBySpark(c.layout.Lead() == format.Delta):
		return fmt.Errorf("it stores column %q as %s", c.layout.Schema.NameOf(f.ID), storage)
	case !format.ReadsInBoth(stored, f.Type):
		return c.otherType(f, stored)
	case !repeated:
		c.stats[f.ID] = c.footer.Stats(parquet.WholeFile, path)
	}
	return nil
}

func (c *inspection) otherType(f schema.Field, stored schema.Type) error {
	return fmt.Errorf("it holds column %q as %s, and the table as %s", c.layout.Schema.NameOf(f.ID), stored, f.Type)
}
