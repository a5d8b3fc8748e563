//go:build cgo

package session

import (
	"fmt"
	"reflect"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// An updated row takes two things from the query that makes it: its lasting id, where rows
// have one, which is stored with it; and its old place, which a change feed needs.

// lastingIDColumn holds the id that a row keeps from file to file.
const lastingIDColumn = "lakeweir lasting id"

// followUpdates gives the round its pairs, unless no row of it was in the table before.
func (w *write) followUpdates() (err error) {
	if w.pairs == nil && w.target.Exists() && w.txn.State().Request.Operation == format.Append {
		w.pairs, err = update.NewPairs(w.target.layout, w.env.Budget, w.inTransaction())
	}
	return err
}

// keepID gives an updated row the id of the old one.
func (w *write) keepID(row *newRow) {
	if w.pairs != nil && w.target.layout.Lineage != nil {
		row.add(w.target.layout.Lineage.RowID.Name, w.targetColumn(lastingIDColumn))
		row.keeps = true
	}
}

// replacing is for rows whose last column has the rows of read that they replace.
func (w *write) replacing(read *snapshot, columns int) source.Step {
	withoutOrigins := choose(lists.Positions(columns - 1))
	if w.pairs == nil {
		return withoutOrigins
	}
	return func(b source.Batch, emit func(source.Batch) error) error {
		origins, release := scan.Origins(b.Rows)
		defer release()
		return withoutOrigins(b, func(b source.Batch) error {
			return b.EmitAs(w.pairs.Label(b.Rows, origins, read.files, len(read.stored)), emit)
		})
	}
}

// checkTracking is a conflict if the table has begun or ceased to show updates since its rows were read.
func (r *round) checkTracking(latest format.Snapshot) error {
	if r.pairs == nil || len(r.deleted) == 0 || latest.Ref() == format.NoTable {
		return nil
	}
	was, now := r.opened[r.step.target.Name()].Snapshot.Layout(), latest.Layout()
	if was.ChangeFeed != now.ChangeFeed || !reflect.DeepEqual(was.Lineage, now.Lineage) {
		return fmt.Errorf("%w: its change feed or its row ids were switched; run the statement again", commit.ErrLayoutChanged)
	}
	return nil
}
