package keyed

import (
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

var errNoKey = errors.New("the row has no key, and would replace every other row that has none; give it one")

// RequireKey returns a step that takes a row for bad if all of its key is null.
func (r Rules) RequireKey(layout *format.Layout, reject source.Reject) source.Step {
	key := r.Columns(layout)[:len(r.Key)]
	name := strings.Join(key.Names(), ",")
	return func(b source.Batch, emit func(source.Batch) error) error {
		var columns []arrow.Array
		for _, position := range positionsIn(key, namesOf(b.Rows)) {
			// A column that is absent is generated, or else refused later.
			if position < 0 || layout.Rows.NumbersKey(r.Key) || b.Rows.Column(position).NullN() == 0 {
				return emit(b)
			}
			columns = append(columns, b.Rows.Column(position))
		}
		return screen(b, reject, func(row int) (string, error) {
			if slices.ContainsFunc(columns, func(column arrow.Array) bool { return !isNull(column, row) }) {
				return "", nil
			}
			return name, errNoKey
		}, emit)
	}
}

// isNull also knows the column of the null type, which has no bitmap to say so.
func isNull(column arrow.Array, row int) bool {
	return column.NullN() == column.Len() || column.IsNull(row)
}

// screen rejects the rows in which judge finds a fault, and lends emit any others.
func screen(b source.Batch, reject source.Reject, judge func(row int) (column string, fault error), emit func(source.Batch) error) error {
	good := make([]int32, 0, b.Rows.NumRows())
	for row := range int(b.Rows.NumRows()) {
		column, fault := judge(row)
		if fault == nil {
			good = append(good, int32(row))
		} else if err := reject.Row(&source.RowError{Place: locate(b, row), Column: column, Err: fault}); err != nil {
			return err
		}
	}
	if len(good) == 0 {
		return nil
	}
	kept := part(b, lists.Positions(int(b.Rows.NumCols())), good)
	defer kept.Rows.Release()
	return emit(kept)
}

// part returns some columns of a batch, and its rows at the ascending indices, or
// all rows if those are nil. The caller releases them.
func part(b source.Batch, columns []int, indices []int32) source.Batch {
	selected := batch.Select(b.Rows, columns)
	if indices == nil {
		b.Rows = selected
		return b
	}
	defer selected.Release()
	omitted := map[string][]int32{}
	for name, rows := range b.Omitted {
		for _, row := range rows {
			if at, kept := slices.BinarySearch(indices, row); kept {
				omitted[name] = append(omitted[name], int32(at))
			}
		}
	}
	return source.Batch{
		Rows: batch.Subset(selected, indices), Omitted: omitted,
		Locate: func(row int) source.Place { return locate(b, int(indices[row])) },
	}
}

func locate(b source.Batch, row int) source.Place {
	if b.Locate == nil {
		return source.Place{Row: int64(row) + 1}
	}
	return b.Locate(row)
}
