package addfiles

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// place finds the file's partition, and checks the table's rules for rows.
func (c *candidate) place(ctx context.Context, env table.Env) error {
	constants, err := c.missingColumns()
	if err != nil {
		return c.named(err)
	}
	for id, value := range constants {
		c.held[id] = schema.StatsOf(value, max(c.Rows, 1))
	}
	rules := c.layout.Rows
	proven := !c.unproven && len(rules.Checks)+len(rules.Generated) == 0
	for _, field := range c.layout.Spec.Fields {
		value, known := c.provenValue(field)
		c.Partition = append(c.Partition, value)
		proven = proven && known && !(rules.NoEmptyPartitionValue && value == schema.BytesValue(""))
		if first, last, bounded := rules.PartitionRange(field.Type); bounded && !value.IsNull() {
			proven = proven && value.Int() >= first && value.Int() <= last
		}
	}
	if proven || c.Rows == 0 {
		return nil
	}
	return c.readRows(ctx, env, constants)
}

// missingColumns returns the values of the partition columns that the file lacks,
// from its folders. Any other column that it lacks must read as it would be loaded.
func (c *candidate) missingColumns() (map[int]schema.Value, error) {
	folders := map[string]string{}
	for _, folder := range partition.FolderValues(c.Path) {
		folders[folder.Column] = folder.Text
	}
	constants := map[int]schema.Value{}
	for _, column := range c.layout.Schema {
		partitions := c.layout.Spec.IdentityOf(column.ID) >= 0
		generated := c.layout.Rows.Generated[column.ID] != ""
		text, named := folders[column.Name]
		identity, numbered := c.layout.Rows.Identity[column.ID]
		switch stats := c.held[column.ID]; {
		case numbered && (!identity.ByDefault || stats.Nulls != 0 || stats.Min.IsNull() || stats.Max.IsNull()):
			return nil, unfit("the table numbers the rows in column %q", column.Name)
		case c.holds(column.ID):
		case partitions && !c.layout.Files.OmitPartitionColumns && c.layout.Files.PartitionsInMetadata:
			return nil, unfit("the file lacks column %q, which this table's files must hold", column.Name)
		case partitions && named && text == "":
			constants[column.ID], c.unproven = schema.Value{}, c.unproven || column.Required
		case partitions && named:
			value, err := literal.Parse(column.Type, text)
			if err != nil {
				return nil, fmt.Errorf("the folder %s=%s: %w", column.Name, text, err)
			}
			constants[column.ID] = value
		case partitions && generated:
		case partitions:
			return nil, unfit("the partition column %q is neither in the file nor in a folder named %s=VALUE", column.Name, column.Name)
		case named:
			return nil, unfit("only a folder gives column %q, which the table is not partitioned by", column.Name)
		case column.Required || generated || column.Default != column.Initial || c.layout.Rows.Defaults[column.ID] != "":
			return nil, unfit("the file lacks column %q", column.Name)
		}
	}
	return constants, nil
}

// provenValue returns the partition value that statistics show all rows to have.
func (c *candidate) provenValue(field partition.Field) (value schema.Value, proven bool) {
	stats, held := c.held[field.Source]
	_, column := c.layout.Schema.Find(field.Source)
	switch {
	case field.Transform.Function == partition.Void, held && stats.Nulls > 0 && stats.Nulls == stats.Values:
		return schema.Value{}, true
	case !held || stats.Nulls != 0 || stats.Min.IsNull() || stats.Max.IsNull(),
		column.Type.IsFloating() && stats.NaNs != 0,
		field.Transform.Function == partition.Bucket && stats.Min != stats.Max:
		return schema.Value{}, false
	}
	low, lowErr := field.Transform.Apply(column.Type, stats.Min)
	high, highErr := field.Transform.Apply(column.Type, stats.Max)
	return low, lowErr == nil && highErr == nil && low == high
}

// readRows puts the file's rows through the checks of a load, and partitions them.
func (c *candidate) readRows(ctx context.Context, env table.Env, constants map[int]schema.Value) error {
	projector, err := project.New(c.layout, project.Options{})
	if err != nil {
		return err
	}
	defer projector.Close()
	partitioner, err := partition.NewPartitioner(c.layout.Schema, c.layout.Spec)
	if err != nil {
		return err
	}
	defer partitioner.Release()
	scanner, err := scan.New(env.Store, c.asInput(constants), scan.Options{Dictionaries: true, Budget: env.Budget})
	if err != nil {
		return err
	}
	var read int64
	file := format.LiveFile{DataFile: format.DataFile{Path: c.Path, Size: c.Size, Rows: c.Rows}}
	return scanner.ReadFile(ctx, file, func(rows arrow.RecordBatch) error {
		checked, err := projector.Apply(source.Batch{Rows: rows, Locate: func(row int) source.Place {
			return source.Place{File: c.Path, Row: read + int64(row) + 1}
		}})
		if err != nil {
			return err
		}
		defer checked.Release()
		read += rows.NumRows()
		return c.named(c.assign(partitioner, checked))
	})
}

// asInput returns a layout under which a scan gives the file's own columns and the
// constants, and leaves the rules to the projector.
func (c *candidate) asInput(constants map[int]schema.Value) *format.Layout {
	layout := &format.Layout{Files: c.layout.Files}
	layout.Files.OnlyAliases = false // the file has the columns' present names
	layout.Schema = slices.DeleteFunc(c.layout.Schema.Rewrite(func(f *schema.Field) {
		if value, isConstant := constants[f.ID]; isConstant {
			f.Initial = value
		}
	}), func(f schema.Field) bool { return !c.holds(f.ID) })
	for i := range layout.Schema {
		layout.Schema[i].Required = false
	}
	return layout
}

func (c *candidate) assign(partitioner *partition.Partitioner, rows arrow.RecordBatch) error {
	if len(c.layout.Spec.Fields) == 0 {
		return nil
	}
	if _, err := partitioner.Assign(rows); err != nil {
		return err
	}
	c.Partition = partitioner.Tuple(0)
	if partitioner.Len() > 1 {
		spec := c.layout.Spec
		return unfit("it has rows of more than one partition (%s and %s)", spec.Folder(c.Partition), spec.Folder(partitioner.Tuple(1)))
	}
	return nil
}
