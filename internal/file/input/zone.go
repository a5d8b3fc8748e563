package input

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/cast"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// asInstants gives a typed file's timestamps the type that text has under a TimeZone.
func (in *Input) asInstants(columns schema.Schema) schema.Schema {
	columns = slices.Clone(columns)
	for i, column := range columns {
		if in.csv.Notation.Zone != nil && column.Type.IsTimestamp() {
			columns[i].Type = schema.TimestampOf(true, column.Type.InNanos())
		}
	}
	return columns
}

// inZone reads a typed file's dates and timestamps in the TimeZone, where they become
// instants. A cast would take them to be in UTC.
func (r *reading) inZone(f *file, next splitter) splitter {
	if f.encoding != nil || r.in.csv.Notation.Zone == nil {
		return next
	}
	return next.through(r.emitInZone)
}

func (r *reading) emitInZone(b source.Batch, emit func(source.Batch) error) error {
	given, err := schema.FromArrow(b.Rows.Schema())
	if err != nil {
		return err
	}
	fields, columns := b.Rows.Schema().Fields(), slices.Clone(b.Rows.Columns())
	for i, field := range given {
		at := r.target.Index(field.Name)
		if at < 0 || !needsZone(field.Type, r.target[at].Type) {
			continue
		}
		if columns[i], err = r.shift(b, i, field); err != nil {
			return err
		}
		defer columns[i].Release()
		fields[i].Type = columns[i].DataType()
	}
	return b.EmitAs(array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, b.Rows.NumRows()), emit)
}

// needsZone reports whether a cast would choose a zone for some of the values.
func needsZone(from, to schema.Type) bool {
	if !to.Nested() {
		return to.IsInstant() && !from.IsInstant() && from.Kind != schema.Void
	}
	for position, field := range from.Fields {
		if from.Kind == schema.Struct {
			position = schema.Schema(to.Fields).Index(field.Name)
		}
		if position >= 0 && position < len(to.Fields) && needsZone(field.Type, to.Fields[position].Type) {
			return true
		}
	}
	return false
}

// shift returns a column of a batch as instants.
func (r *reading) shift(b source.Batch, i int, field schema.Field) (arrow.Array, error) {
	if !field.Type.IsTimestamp() && field.Type.Kind != schema.Date {
		return nil, option.Errorf("column %q is %s, and in a typed file {time-zone} applies only to dates and timestamps at the top level; "+
			"leave it out, or convert the column with lakeweir sql", field.Name, field.Type)
	}
	instant, ticksPerSecond := schema.TimestampOf(true, field.Type.InNanos()), int64(1e6)
	if instant.InNanos() {
		ticksPerSecond = 1e9
	}
	inUTC, err := cast.Array(b.Rows.Column(i), schema.Field{Name: field.Name, Type: instant}, cast.Options{})
	if err != nil {
		return nil, err
	}
	defer inUTC.Release()
	shifted := array.NewBuilder(memory.DefaultAllocator, instant.Arrow()).(*array.TimestampBuilder)
	defer shifted.Release()
	for row, ticks := range batch.Values[int64](inUTC.Data()) {
		if inUTC.IsNull(row) {
			shifted.AppendNull()
			continue
		}
		const day = 24 * 60 * 60
		seconds := instant.Time(schema.IntValue(ticks)).Unix()
		zoned, err := r.in.csv.Notation.InZone(literal.Moment{Days: seconds / day, Nanos: seconds % day * 1e9})
		if err != nil {
			return nil, &source.RowError{Place: b.Locate(row), Column: field.Name, Err: err}
		}
		shifted.Append(arrow.Timestamp(ticks - int64(zoned.Offset)*ticksPerSecond))
	}
	return shifted.NewArray(), nil
}
