package keyed

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/cast"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// stagedColumns follow the table's in the files in which patches wait for their commit.
var stagedColumns = schema.Schema{
	Carried[0],
	// A bit for each of the table's columns that the row leaves out, and one more for a partial row. Null is none.
	{Name: "_lakeweir_omitted", Type: schema.Of(schema.Binary)},
	// Whether the row is a delete. Null is no.
	{Name: "_lakeweir_deletes", Type: schema.Of(schema.Boolean)},
}

// staging returns the layout of those files. A patch need not obey the table's rules
// until it is a whole row.
func staging(table *format.Layout) *format.Layout {
	columns, _ := slices.Concat(table.Schema, stagedColumns).Numbered(table.Schema.MaxID())
	for i := range columns {
		columns[i].Required = false
	}
	return &format.Layout{
		Location: table.Location, Schema: columns, Files: table.Files,
		Rows: format.RowRules{Generated: table.Rows.Generated, Defaults: table.Rows.Defaults, Identity: table.Rows.Identity},
	}
}

// stage writes ranked rows as patches.
func (in *Intake) stage(b source.Batch) error {
	columns := in.job.Layout.Schema
	given := positionsIn(columns, namesOf(b.Rows))
	masks := in.omissions(b, given)
	var required []int
	for i, position := range given {
		if position >= 0 && columns[i].Required {
			required = append(required, i)
		}
	}
	b.Rows = extended(b.Rows, stagedColumns[1], masks)
	defer b.Rows.Release()
	// The commit would find these nulls too, but could no longer set their rows aside.
	return screen(b, in.job.Reject, func(row int) (string, error) {
		for _, i := range required {
			if isNull(b.Rows.Column(given[i]), row) && !bitutil.BitIsSet(masks.Value(row), i) {
				return columns[i].Name, cast.ErrRequired
			}
		}
		return "", nil
	}, in.writeAside)
}

// omissions returns the second of the stagedColumns. given has the position in the
// batch of each of the table's columns.
func (in *Intake) omissions(b source.Batch, given []int) *array.Binary {
	rows, width := int(b.Rows.NumRows()), int(bitutil.BytesForBits(int64(len(given)+1)))
	layout := in.job.Layout
	absent := make([]byte, width)
	for i, position := range given {
		bitutil.SetBitTo(absent, i, position < 0 && (!in.rules.Whole || layout.Rows.Numbers(layout.Schema[i].ID)))
	}
	bits := slices.Repeat(absent, rows)
	in.mu.Lock()
	defer in.mu.Unlock()
	for i, position := range given {
		var omitting []int32
		switch {
		case position < 0:
			in.omitted[i] = in.omitted[i] || bitutil.BitIsSet(absent, i)
		case layout.Rows.Numbers(layout.Schema[i].ID):
			omitting = nullRows(b.Rows.Column(position))
		case !in.rules.Whole:
			omitting = b.Omitted[b.Rows.ColumnName(position)]
		}
		for _, row := range omitting {
			bitutil.SetBit(bits[int(row)*width:], i)
			in.omitted[i] = true
		}
	}
	if in.rules.Partial {
		for _, row := range b.Omitted[in.rules.Marker] {
			bitutil.SetBit(bits[int(row)*width:], len(given))
		}
	}
	buffer, offsets := batch.Allocate[int32](rows + 1)
	for i := range offsets {
		offsets[i] = int32(i * width)
	}
	data := batch.Assemble(arrow.BinaryTypes.Binary, rows, []*memory.Buffer{nil, buffer, memory.NewBufferBytes(bits)})
	return batch.Array(data).(*array.Binary)
}

func nullRows(column arrow.Array) (rows []int32) {
	for row := 0; row < column.Len() && column.NullN() > 0; row++ {
		if isNull(column, row) {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// stageDeletes writes ranked keys among the patches.
func (in *Intake) stageDeletes(keys source.Batch) error {
	field := stagedColumns[2]
	keys.Rows = extended(keys.Rows, field, batch.Repeat(field, schema.BoolValue(true), int(keys.Rows.NumRows())))
	defer keys.Rows.Release()
	return screen(keys, in.job.Reject, func(row int) (string, error) {
		if order := len(in.rules.Key); in.rules.Order != 0 && isNull(keys.Rows.Column(order), row) {
			return keys.Rows.ColumnName(order), cast.ErrRequired
		}
		return "", nil
	}, in.writeAside)
}

// countPatches is a write.Observer of staged rows.
func (in *Intake) countPatches(_ string, _ int64, rows arrow.RecordBatch) error {
	in.patches.Add(int64(rows.Column(int(rows.NumCols()) - 1).NullN()))
	return nil
}

// extended takes over the column. The caller releases the result.
func extended(rows arrow.RecordBatch, field schema.Field, column arrow.Array) arrow.RecordBatch {
	return batch.Extend(arrow.NewSchema(append(rows.Schema().Fields(), field.Arrow()), nil), rows, column)
}
