package stream

import (
	"errors"
	"maps"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// Rows get the values of identity columns when they are flushed. Any that a stream gave
// earlier, another writer could give too.

var errUnnumberedKey = errors.New("a stream finds rows by their key before it numbers them, so each needs a value here; " +
	"give it one, or add such rows with a load or INSERT")

// keepNumbers makes each added row that has no value in an identity column keep that of
// the row which it replaces.
func (sh *shape) keepNumbers(c *changes, given source.Batch) error {
	if !sh.keyed() || c.rows == nil || len(sh.layout.Rows.Identity) == 0 {
		return nil
	}
	byChange := lists.By(c.Kept, func(k kept) int { return k.Change })
	for position, column := range sh.layout.Schema {
		if !sh.layout.Rows.Numbers(column.ID) {
			continue
		}
		values, row := batch.Array(batch.Expand(c.rows.Column(position).Data())), -1
		defer values.Release()
		for change, deletes := range c.Deletes {
			row += int(1 - deletes)
			k, known := byChange[change]
			switch {
			case deletes == 1 || values.IsValid(row) || slices.Contains(k.Columns, position):
			case slices.Contains(sh.ranked.Positions, position):
				return &source.RowError{Place: placeOf(given, change), Column: column.Name, Err: errUnnumberedKey}
			default:
				k.Change, k.Columns, k.OrNew = change, append(slices.Clip(k.Columns), position), k.OrNew || !known
				byChange[change] = k
			}
		}
	}
	c.Kept = slices.SortedFunc(maps.Values(byChange), func(a, b kept) int { return a.Change - b.Change })
	return nil
}

// newCounters returns counters that start beyond the values which buffered rows have brought.
func (f *flush) newCounters() (project.Counters, error) {
	layout := f.shape.layout
	counters := project.NewCounters(f.Snapshot.Layout(), project.Share{})
	for position, column := range layout.Schema {
		if !layout.Rows.Identity[column.ID].ByDefault {
			continue
		}
		for _, c := range f.chunks {
			stats, err := f.boundsIn(c, position)
			if err != nil {
				return nil, err
			}
			counters.Pass(map[int]schema.Stats{column.ID: stats})
		}
	}
	return counters, nil
}

func (f *flush) boundsIn(c *chunk, position int) (stats schema.Stats, _ error) {
	if c.file != nil {
		stats, _ = c.file.Stats.Of(f.shape.layout.Schema[position].ID)
		return stats, nil
	}
	loaded, err := c.load(f.shape)
	if err != nil || loaded.rows == nil {
		return stats, err
	}
	column := loaded.rows.Column(position)
	for row := range column.Len() {
		value := schema.ValueAt(column, row)
		if stats.Min.IsNull() || !value.IsNull() && value.Compare(stats.Min) < 0 {
			stats.Min = value
		}
		if value.Compare(stats.Max) > 0 {
			stats.Max = value
		}
	}
	return stats, nil
}
