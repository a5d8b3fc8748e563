package keyed

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/expr"
	"github.com/lakeweir/lakeweir/internal/format"
	"github.com/lakeweir/lakeweir/internal/scan"
	"github.com/lakeweir/lakeweir/internal/source"
	"github.com/lakeweir/lakeweir/internal/table"
)

// reader reads the columns that rows are matched by.
type reader struct {
	env    table.Env
	layout *format.Layout
	rules  Rules
}

// read lends the entries of the files' live rows to use, concurrently. The files
// are numbered from first on. All rows are ranked as the table's.
func (r reader) read(ctx context.Context, files []format.LiveFile, first int, o readOptions) error {
	scanner, err := scan.New(r.env.Store, r.layout, scan.Options{
		Columns: r.rules.columns(), Position: true, Filter: o.prune, PruneOnly: true, Budget: r.env.Budget,
	})
	if err != nil {
		return err
	}
	numbers := make(map[string]int, len(files))
	for i := range files {
		numbers[files[i].Path] = first + i
	}
	positions := firstPositions(len(r.rules.columns()))
	return scan.Unordered(ctx, scanner.Source(files), r.env.Threads, func(b source.Batch) error {
		reduced := reducers.Get().(*reducer)
		defer reducers.Put(reduced)
		reduced.reduce(r.rules, b.Rows, positions)
		inFile, release := lastLongs(b.Rows)
		defer release()
		start := firstRowOf(numbers[b.Locate(0).File])
		for i, position := range inFile {
			reduced.rows[i], reduced.ranks[i] = start+rowID(position), inTable
		}
		return o.use(reduced, b.Rows)
	})
}

type readOptions struct {
	prune *expr.Predicate
	use   func(*reducer, arrow.RecordBatch) error
}
