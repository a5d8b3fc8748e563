// Package addfiles makes Parquet files that others wrote into a table's data files,
// without encoding them again.
//
// A file is adopted only if every engine would read from it the rows that a load
// would have written. Its footer usually shows that; where not, its rows are read.
package addfiles

import (
	"context"
	"errors"
	"fmt"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// ErrNeedsRewrite means that a file cannot be a data file as it is, though a load
// may be able to write its rows.
var ErrNeedsRewrite = errors.New("load the file instead")

func unfit(format string, args ...any) error {
	return fmt.Errorf("%s; %w", fmt.Sprintf(format, args...), ErrNeedsRewrite)
}

// File is a Parquet file that fits a table.
type File struct {
	format.DataFile
	// HasIDs is set if the file carries the table's field ids.
	HasIDs bool
}

func describe(ctx context.Context, env table.Env, layout *format.Layout, file store.File, path string) (File, error) {
	c, err := newCandidate(layout, file, path)
	if err == nil {
		err = c.checkReadAlike(ctx)
	}
	if err == nil {
		err = c.place(ctx, env)
	}
	if err != nil {
		return File{}, err
	}
	return c.File, nil
}

// DescribeWritten describes a file whose rows were checked before they were
// written, and are known to be of the given partition.
func DescribeWritten(ctx context.Context, st store.Store, layout *format.Layout, path string, values partition.Tuple) (File, error) {
	return withFile(ctx, st, path, func(file store.File) (File, error) {
		c, err := newCandidate(layout, file, path)
		if err != nil {
			return File{}, err
		}
		c.Partition = values
		return c.File, c.checkWritten()
	})
}

func withFile[T any](ctx context.Context, st store.Store, path string, use func(store.File) (T, error)) (result T, err error) {
	file, err := st.Open(ctx, path)
	if err != nil {
		return result, err
	}
	defer file.Close()
	return use(file)
}

// candidate is a file that is being checked.
type candidate struct {
	File
	layout *format.Layout
	footer *parquet.File
	// held has the footer's statistics for each primitive field of the table that
	// the file holds, and none for each nested one.
	held map[int]schema.Stats
	// unproven is set if only the rows can show that no required field is null.
	unproven bool
	// misleading names a column whose bounds in the footer are wrong for some readers.
	misleading string
}

func newCandidate(layout *format.Layout, file store.File, path string) (*candidate, error) {
	footer, err := parquet.Open(file, path)
	if err != nil {
		return nil, err
	}
	c := &candidate{layout: layout, footer: footer, held: map[int]schema.Stats{}}
	c.DataFile = format.DataFile{Path: path, Size: file.Size(), Rows: footer.Rows(), SpecID: layout.Spec.ID}
	if err := c.matchColumns(); err != nil {
		return nil, c.named(err)
	}
	c.Stats = schema.PackOnly(c.held, layout.Files.Stats)
	for _, group := range footer.RowGroups() {
		c.RowGroups = append(c.RowGroups, group.Offset)
	}
	return c, nil
}

func (c *candidate) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", c.Path, err)
}

func (c *candidate) holds(id int) bool {
	_, held := c.held[id]
	return held
}

// checkWritten catches what the footer can show of an engine's mistakes.
func (c *candidate) checkWritten() error {
	for _, column := range c.layout.Schema {
		if !c.holds(column.ID) && column.Type.Kind != schema.Void && !c.mayOmit(column.ID) {
			return c.named(fmt.Errorf("column %q is missing; write the physical schema", column.StoredName()))
		}
	}
	for i, field := range c.layout.Spec.Fields {
		if value, proven := c.provenValue(field); proven && value != c.Partition[i] {
			return c.named(fmt.Errorf("its rows are of partition %s=%s, not %s",
				field.Name, field.Text(value), field.Text(c.Partition[i])))
		}
	}
	return nil
}

func (c *candidate) mayOmit(id int) bool {
	return c.layout.Files.OmitPartitionColumns && c.layout.Spec.IdentityOf(id) >= 0
}
