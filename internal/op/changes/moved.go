package changes

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// ErrNotMoved means that rows which have left their files were not found in others.
var ErrNotMoved = errors.New("rows have been changed")

// soughtBytes is the memory that it takes to follow one row.
const soughtBytes = 128

// digest stands for a row's values, and its id if it has one.
type digest [sha256.Size]byte

// sought is equal rows that are followed.
type sought struct {
	// unplaced counts those whose new place is yet to be found.
	unplaced int
	// lost is how many fewer rows like them the later version has.
	lost int
}

// Follow returns where rows of the earlier version are in the later one, which lacks their
// files. Equal rows cannot be told apart, so it gives up if any row like one of them is lost.
func (d *Difference) Follow(ctx context.Context, rows update.Rows) (update.Rows, error) {
	if d.gone.layout != d.layout {
		return nil, fmt.Errorf("%w: a column has been made anew", ErrNotMoved)
	}
	wanted := map[digest]sought{}
	err := d.eachRow(ctx, rowsOf{listing{files: rows.Among(d.gone.files), layout: d.layout}, rows}, func(row digest, _ string, _ int64) error {
		wanted[row] = sought{unplaced: wanted[row].unplaced + 1}
		if int64(len(wanted))*soughtBytes > d.env.Budget.Reservable() {
			return fmt.Errorf("%w, or only moved: they are too many to tell within the memory budget", ErrNotMoved)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = d.eachRow(ctx, d.gone, func(row digest, _ string, _ int64) error {
		if like, found := wanted[row]; found {
			like.lost++
			wanted[row] = like
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	places := update.Rows{}
	err = d.eachRow(ctx, d.came, func(row digest, path string, position int64) error {
		like, found := wanted[row]
		if !found {
			return nil
		}
		like.lost--
		if like.unplaced > 0 {
			like.unplaced--
			places.Of(path).Add(uint64(position))
		}
		wanted[row] = like
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, like := range wanted {
		if like.lost > 0 {
			return nil, ErrNotMoved
		}
	}
	return places, nil
}

// eachRow visits one row at a time, in no order.
func (d *Difference) eachRow(ctx context.Context, side rowsOf, visit func(row digest, path string, position int64) error) error {
	withIDs := d.haveIDs()
	scanner, err := scan.New(d.env.Store, d.layout, scan.Options{Only: side.rows, Lineage: withIDs, Origin: true, Budget: d.env.Budget})
	if err != nil {
		return err
	}
	compared := lists.Positions(len(d.layout.Schema))
	if withIDs {
		compared = append(compared, len(d.layout.Schema))
	}
	var mu sync.Mutex
	return scan.Unordered(ctx, scanner.Source(side.files), d.env.Threads, func(b source.Batch) error {
		rows := batch.Plain(scanner.Schema().Arrow(), b.Rows)
		defer rows.Release()
		var spelled batch.Keys
		spelled.Append(keyColumns(scanner.Schema(), rows, compared)...)
		origins, release := scan.Origins(rows)
		defer release()
		mu.Lock()
		defer mu.Unlock()
		for i, origin := range origins {
			if err := visit(sha256.Sum256(spelled.At(i)), side.files[origin.File()].Path, origin.Position()); err != nil {
				return err
			}
		}
		return nil
	})
}
