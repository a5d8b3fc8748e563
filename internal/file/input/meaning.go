package input

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// parquetSchema returns what a Parquet file's columns mean. One that would be refused
// in an Arrow file is refused here too: a duration would pass for a number without a unit.
func parquetSchema(reader *parquet.File) (*arrow.Schema, error) {
	if declared := reader.Declared(); declared != nil {
		if _, err := schema.FromArrow(declared); err != nil {
			return nil, err
		}
	}
	_, err := reader.ReadInt96Exactly(func(string) bool { return false })
	return reader.Arrow(), err
}

// rowNumbers is the column in which pandas saves an index that has no name.
const rowNumbers = "__index_level_0__"

// rowNumbersAt returns the position of pandas' row numbers, or -1. An index of anything
// but integers, or of several levels, is data.
func rowNumbersAt(fields *arrow.Schema) int {
	at := fields.FieldIndices(rowNumbers)
	if len(at) != 1 || fields.HasField("__index_level_1__") || fields.NumFields() == 1 {
		return -1
	}
	t := fields.Field(at[0]).Type
	if encoded, ok := t.(*arrow.DictionaryType); ok {
		t = encoded.ValueType
	}
	if !arrow.IsInteger(t.ID()) {
		return -1
	}
	return at[0]
}

// withoutRowNumbers leaves pandas' row numbers out, unless the table has a column for them.
func (r *reading) withoutRowNumbers(f *file, next splitter) splitter {
	if f.encoding != nil || r.target.Index(rowNumbers) >= 0 {
		return next
	}
	return next.through(func(b source.Batch, emit func(source.Batch) error) error {
		if at := rowNumbersAt(b.Rows.Schema()); at >= 0 {
			return b.EmitAs(withoutColumn(b.Rows, at), emit)
		}
		return emit(b)
	})
}

func withoutColumn(rows arrow.RecordBatch, at int) arrow.RecordBatch {
	fields, columns := slices.Delete(rows.Schema().Fields(), at, at+1), slices.Delete(slices.Clone(rows.Columns()), at, at+1)
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, rows.NumRows())
}

var (
	errInt96Nanos = option.Errorf("the timestamp has nanoseconds, which the column would lose; round it to microseconds first, " +
		"or give a new column of Iceberg v3 a type such as timestamptz_ns with {column-type}")
	errInt96Range = errors.New("the timestamp is outside the years 1677 to 2262, which a column of nanoseconds holds; correct it")
)

// wantsNanos reports whether a column of the target has nanoseconds, at any depth.
func (r *reading) wantsNanos(column string) bool {
	at := r.target.Index(column)
	return at >= 0 && r.target[at:at+1].Any(func(f schema.Field) bool { return f.Type.InNanos() })
}

// emitExact rejects the rows that have an inexact timestamp in one of the columns, and
// emits the others.
func (r *reading) emitExact(b source.Batch, columns []int, emit func(source.Batch) error) error {
	count := int(b.Rows.NumRows())
	inexactIn := func(start, end int) int {
		return slices.IndexFunc(columns, func(i int) bool { return hasInexact(b.Rows.Column(i).Data(), start, end) })
	}
	if inexactIn(0, count) < 0 {
		return emit(b)
	}
	var kept []int32
	for row := range count {
		at := inexactIn(row, row+1)
		if at < 0 {
			kept = append(kept, int32(row))
			continue
		}
		bad := &source.RowError{Place: b.Locate(row), Column: b.Rows.ColumnName(columns[at]), Err: errInt96Nanos}
		if r.wantsNanos(bad.Column) {
			bad.Err = errInt96Range
		}
		if err := r.Reject.Row(bad); err != nil {
			return err
		}
	}
	if len(kept) == 0 {
		return nil
	}
	rows := batch.Take(b.Rows, kept)
	defer rows.Release()
	return emit(source.Batch{Rows: rows, Locate: func(row int) source.Place { return b.Locate(int(kept[row])) }})
}

func hasInexact(data arrow.ArrayData, start, end int) bool {
	if start == end {
		return false
	}
	valid := batch.Validity(data)
	anyRow := func(is func(row int) bool) bool {
		for row := start; row < end; row++ {
			if (valid == nil || bitutil.BitIsSet(valid, data.Offset()+row)) && is(row) {
				return true
			}
		}
		return false
	}
	switch data.DataType().ID() {
	case arrow.TIMESTAMP:
		values := batch.Values[int64](data)
		return slices.Contains(values[start:end], parquet.Inexact) && anyRow(func(row int) bool { return values[row] == parquet.Inexact })
	case arrow.DICTIONARY:
		values, indices := batch.Values[int64](data.Dictionary()), batch.Values[int32](data)
		return anyRow(func(row int) bool { return values[indices[row]] == parquet.Inexact })
	case arrow.LIST, arrow.MAP:
		offsets := batch.Offsets(data)
		return hasInexact(data.Children()[0], int(offsets[start]), int(offsets[end]))
	default:
		return slices.ContainsFunc(data.Children(), func(field arrow.ArrayData) bool {
			return hasInexact(field, data.Offset()+start, data.Offset()+end)
		})
	}
}
