package keyed

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// reader reads the columns that rows are matched by.
type reader struct {
	env    table.Env
	layout *format.Layout
	rules  Rules
	// only, if set, has the rows to read.
	only update.Rows
	// byID names each row by its lasting id, or withoutID, in place of where it is.
	byID bool
}

// read lends the entries of the files' live rows to use, concurrently. The files
// are numbered from first on. All rows are ranked as the table's.
func (r reader) read(ctx context.Context, files []format.LiveFile, first int, o readOptions) error {
	scanner, err := scan.New(r.env.Store, r.layout, scan.Options{
		Columns: r.rules.columns(), Origin: true, Lineage: r.byID, Only: r.only,
		Filter: o.prune, PruneOnly: !o.testsRows, Budget: r.env.Budget,
	})
	if err != nil {
		return err
	}
	positions := lists.Positions(len(r.rules.columns()))
	return scan.Unordered(ctx, scanner.Source(files), r.env.Threads, func(b source.Batch) error {
		reduced := reducers.Get().(*reducer)
		defer reducers.Put(reduced)
		reduced.reduce(r.rules, b.Rows, positions)
		origins, release := scan.Origins(b.Rows)
		defer release()
		for i, origin := range origins {
			reduced.rows[i], reduced.ranks[i] = firstRowOf(first)+rowID(origin), inTable
		}
		if r.byID {
			ids := b.Rows.Column(len(positions)).(*array.Int64)
			for i, id := range ids.Int64Values() {
				reduced.rows[i] = rowID(id)
				if ids.IsNull(i) {
					reduced.rows[i] = withoutID
				}
			}
		}
		return o.use(reduced, b.Rows)
	})
}

type readOptions struct {
	prune     *expr.Predicate
	testsRows bool
	use       func(*reducer, arrow.RecordBatch) error
}
