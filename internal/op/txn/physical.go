package txn

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/engine/write"
	"github.com/lakeweir/lakeweir/internal/op/addfiles"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// Partition is the steps of writing one partition's files, for an engine that
// encodes Parquet itself. It is safe for concurrent use.
type Partition struct {
	state  *State
	values partition.Tuple
	// Schema is that of the files: stored names, and field ids where the table has them.
	Schema    *arrow.Schema
	positions []int
}

// Partition returns the steps for the partition with the given values.
func (s *State) Partition(values partition.Tuple) *Partition {
	layout := s.Target.Layout
	stored, positions := write.StoredColumns(layout, nil)
	return &Partition{state: s, values: values, Schema: stored.StoredArrow(layout.Files.FieldIDs), positions: positions}
}

// NewPath returns a location for a file, by which an abort can find it.
func (p *Partition) NewPath() string {
	return write.NewPath(p.state.Target.Layout, p.values, p.state.Request.ID)
}

// Physical casts and checks rows as a load does, and returns them in Schema. They
// may omit the columns whose values the partition gives.
func (p *Partition) Physical(rows arrow.RecordBatch) (arrow.RecordBatch, error) {
	layout := *p.state.Target.Layout
	if len(layout.Rows.Identity) > 0 {
		return nil, fmt.Errorf("numbering the rows of an identity column outside a task is %w; use a task writer", format.ErrUnsupported)
	}
	layout.Schema = slices.Clone(layout.Schema)
	for i, column := range layout.Schema {
		if field := layout.Spec.IdentityOf(column.ID); field >= 0 {
			layout.Schema[i].Default = p.values[field]
		}
	}
	projector, err := project.New(&layout, project.Options{CheckUTF8: true})
	if err != nil {
		return nil, err
	}
	defer projector.Close()
	checked, err := projector.Apply(source.Numbered(rows, 0))
	if err != nil {
		return nil, err
	}
	defer checked.Release()
	return p.stored(checked)
}

// stored returns rows of the table in Schema, if they all belong to the partition.
func (p *Partition) stored(rows arrow.RecordBatch) (arrow.RecordBatch, error) {
	if err := p.checkMembers(rows); err != nil {
		return nil, err
	}
	columns := make([]arrow.Array, len(p.positions))
	for i, position := range p.positions {
		plain := batch.Expand(rows.Column(position).Data())
		columns[i] = batch.Array(relabelled(plain, p.Schema.Field(i).Type))
		plain.Release()
	}
	return batch.New(p.Schema, columns, int(rows.NumRows())), nil
}

// relabelled returns data under a type that differs only in its fields' names and ids.
func relabelled(data arrow.ArrayData, as arrow.DataType) arrow.ArrayData {
	children := make([]arrow.ArrayData, len(data.Children()))
	for i, child := range data.Children() {
		children[i] = relabelled(child, as.(arrow.NestedType).Fields()[i].Type)
		defer children[i].Release()
	}
	return array.NewData(as, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
}

// checkMembers keeps out a row that filters on its partition would never find.
func (p *Partition) checkMembers(rows arrow.RecordBatch) error {
	layout := p.state.Target.Layout
	if len(layout.Spec.Fields) == 0 {
		return nil
	}
	partitioner, err := partition.NewPartitioner(layout.Schema, layout.Spec)
	if err != nil {
		return err
	}
	defer partitioner.Release()
	numbers, err := partitioner.Assign(rows)
	if err != nil {
		return err
	}
	for number := range int32(partitioner.Len()) {
		if actual := partitioner.Tuple(number); !slices.Equal(actual, p.values) {
			return &source.RowError{
				Place: source.Place{Row: int64(slices.Index(numbers, number)) + 1},
				Err: fmt.Errorf("it belongs to partition %s, not %s; write it there",
					layout.Spec.Folder(actual), layout.Spec.Folder(p.values)),
			}
		}
	}
	return nil
}

// Describe reads the footer of a file that was written from Physical's batches.
func (p *Partition) Describe(ctx context.Context, st store.Store, path string) (addfiles.File, error) {
	return addfiles.DescribeWritten(ctx, st, p.state.Target.Layout, path, p.values)
}

// MessageOf makes an engine's files durable, and returns them as a task's message.
func (s *State) MessageOf(ctx context.Context, st store.Store, task int, files []addfiles.File) (*Message, error) {
	message, err := s.NewMessage(task)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		message.Files = append(message.Files, file.DataFile)
		message.WithoutIDs = message.WithoutIDs || !file.HasIDs
	}
	return message, st.Sync(ctx, message.paths()...)
}

// StatsColumns returns the stored names that lead to each field whose statistics the table records.
func (s *State) StatsColumns() [][]string {
	layout := s.Target.Layout
	stored, _ := write.StoredColumns(layout, nil)
	stored = stored.Rewrite(func(f *schema.Field) { f.Name = f.StoredName() })
	var columns [][]string
	for _, id := range layout.Files.Stats {
		if names := stored.NamesTo(id); len(names) > 0 {
			columns = append(columns, names)
		}
	}
	return columns
}
