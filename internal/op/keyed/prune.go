package keyed

import (
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Listing more values of a column costs more than it is likely to save.
const maxListedValues = 64 << 10

// keyValues holds the distinct values of each key column, or nil if they are many.
type keyValues []map[schema.Value]bool

func newKeyValues(columns int) keyValues {
	values := make(keyValues, columns)
	for i := range values {
		values[i] = map[schema.Value]bool{}
	}
	return values
}

func (k keyValues) add(rows arrow.RecordBatch) {
	for i := range k {
		for row := 0; k[i] != nil && row < int(rows.NumRows()); row++ {
			k[i][schema.ValueAt(rows.Column(i), row)] = true
			if len(k[i]) > maxListedValues {
				k[i] = nil
			}
		}
	}
}

// pruneBy returns a predicate that every key meets. It lists the values of a column where
// they are given, and else encloses them by what is known of their files.
func (in *incoming) pruneBy(values keyValues) *expr.Predicate {
	var tests []*expr.Predicate
	columns := in.layout.Schema
	for i, id := range in.rules.Key {
		switch {
		case !prunes(columns, id):
		case values != nil && values[i] != nil:
			listed := expr.In(columns, id, slices.Collect(maps.Keys(values[i])))
			tests = append(tests, orNull(listed, columns, id, values[i][schema.Value{}]))
		default:
			tests = append(tests, in.enclose(id))
		}
	}
	return expr.And(tests...)
}

func (k keyValues) areAllListed() bool {
	return !slices.ContainsFunc(k, func(values map[schema.Value]bool) bool { return values == nil })
}

// prunes is false for floats, because writers disagree on how bounds treat NaN and -0.
func prunes(columns schema.Schema, id int) bool {
	_, field := columns.Find(id)
	return !field.Type.IsFloating() && field.Type.Kind != schema.Void
}

func orNull(test *expr.Predicate, columns schema.Schema, id int, hasNull bool) *expr.Predicate {
	if hasNull {
		return expr.Or(test, expr.IsNull(columns, id))
	}
	return test
}

func (in *incoming) enclose(id int) *expr.Predicate {
	columns := in.layout.Schema
	var bounds []schema.Value
	hasNull, constant := false, true
	for i := range in.files {
		stats, known := statsOf(in.readerOf(i).layout, &in.files[i].DataFile, id)
		hasNull = hasNull || stats.Nulls != 0
		switch {
		case known && stats.Nulls == in.files[i].Rows:
		case !known || stats.Min.IsNull() || stats.Max.IsNull():
			return expr.And()
		default:
			bounds, constant = append(bounds, stats.Min, stats.Max), constant && stats.Min == stats.Max
		}
	}
	if constant {
		return orNull(expr.In(columns, id, bounds), columns, id, hasNull)
	}
	return orNull(expr.And(
		expr.Compare(columns, id, expr.GreaterOrEqual, slices.MinFunc(bounds, schema.Value.Compare)),
		expr.Compare(columns, id, expr.LessOrEqual, slices.MaxFunc(bounds, schema.Value.Compare)),
	), columns, id, hasNull)
}

func statsOf(layout *format.Layout, file *format.DataFile, id int) (schema.Stats, bool) {
	if field := layout.SpecByID(file.SpecID).IdentityOf(id); field >= 0 {
		return schema.StatsOf(file.Partition[field], file.Rows), true
	}
	return file.Stats.Of(id)
}
