package compact

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"reflect"
	"slices"
	"unsafe"

	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
)

// carrier follows, from one attempt to the next, what becomes of a result's inputs.
type carrier struct {
	*Result
	env table.Env
	// known is the last state that was read of each input, by its number.
	known map[int]inputState
	// index holds the moves in the order of their origins, if the budget has room.
	// Without it each attempt reads them all, and may be too slow to win a race.
	index    []move
	reserved int64
}

type inputState struct {
	deletes []format.DeleteFile
	update.Gone
}

// carried is how a result applies to one snapshot.
type carried struct {
	// remove lists the inputs that are still live.
	remove []format.LiveFile
	// deletes are the rows of the outputs that the table has lost meanwhile.
	deletes update.Rows
	// stale is set if the outputs are of no use.
	stale bool
}

// carry compares the inputs with the live files. An input that is no longer live
// has had all its rows deleted or moved, so either way its copies must go.
func (c *carrier) carry(ctx context.Context, reader *update.GoneReader, live map[string]format.LiveFile) (carried, error) {
	result := carried{deletes: update.Rows{}}
	lost := map[int]*dv.Set{} // nil stands for all rows
	for i, input := range c.Inputs {
		file, isLive := live[input.Path]
		if !isLive {
			// Copies of rows that were erased must not come back, not even as deleted ones.
			if _, err := c.env.Store.Stat(ctx, input.Path); errors.Is(err, fs.ErrNotExist) {
				return carried{stale: true}, nil
			} else if err != nil {
				return result, err
			}
			lost[i] = nil
			continue
		}
		result.remove = append(result.remove, file)
		if sameDeletes(file.Deletes, input.Deletes) {
			continue
		}
		if state, read := c.known[i]; !read || !sameDeletes(file.Deletes, state.deletes) {
			gone, err := reader.Read(ctx, file)
			if err != nil {
				return result, err
			}
			if c.withheld != nil {
				gone.All = gone.All.Clone()
				gone.All.Or(c.withheld)
			}
			c.known[i] = inputState{file.Deletes, gone}
		}
		lost[i] = c.known[i].All
	}
	result.stale = len(result.remove) == 0
	if result.stale || len(lost) == 0 {
		return result, nil
	}
	marked, err := c.mark(ctx, lost, result.deletes)
	for i, rows := range lost {
		// A rollback may have brought back rows that were not copied.
		result.stale = result.stale || rows != nil && c.Inputs[i].Copied-marked[i] != c.known[i].Left()
	}
	return result, err
}

func sameDeletes(a, b []format.DeleteFile) bool {
	return len(a)+len(b) == 0 || reflect.DeepEqual(a, b)
}

// mark adds the copies of lost rows to deletes, and counts them for each input.
func (c *carrier) mark(ctx context.Context, lost map[int]*dv.Set, deletes update.Rows) (map[int]int64, error) {
	marked := map[int]int64{}
	markIn := func(m move, offset, rows int64) {
		deletes.Of(c.Moves.Outputs[m.output]).AddRange(uint64(m.to+offset), uint64(m.to+offset+rows))
		marked[m.from.File()] += rows
	}
	if err := c.buildIndex(ctx); err != nil {
		return nil, err
	}
	if c.index == nil {
		return marked, c.Moves.each(ctx, c.env.Store, func(m move) { markMove(m, lost, markIn) })
	}
	for file, rows := range lost {
		moves := c.index[c.search(scan.OriginOf(file, 0)):c.search(scan.OriginOf(file+1, 0))]
		if rows == nil || rows.GetCardinality() > uint64(len(moves)) {
			for _, m := range moves {
				markMove(m, lost, markIn)
			}
			continue
		}
		for positions := rows.Iterator(); positions.HasNext(); {
			row := scan.OriginOf(file, int64(positions.Next()))
			if i := c.search(row+1) - 1; i >= 0 && row < c.index[i].from+scan.Origin(c.index[i].rows) {
				markIn(c.index[i], int64(row-c.index[i].from), 1)
			}
		}
	}
	return marked, nil
}

func markMove(m move, lost map[int]*dv.Set, markIn func(m move, offset, rows int64)) {
	rows, changed := lost[m.from.File()]
	first := uint64(m.from.Position())
	switch {
	case !changed:
	case rows == nil:
		markIn(m, 0, int64(m.rows))
	case m.rows == 1:
		if rows.Contains(first) {
			markIn(m, 0, 1)
		}
	default:
		positions := rows.Iterator()
		for positions.AdvanceIfNeeded(first); positions.HasNext() && positions.PeekNext() < first+uint64(m.rows); {
			markIn(m, int64(positions.Next()-first), 1)
		}
	}
}

// search returns the position of the first move that starts at or after a row.
func (c *carrier) search(row scan.Origin) int {
	i, _ := slices.BinarySearchFunc(c.index, row, func(m move, row scan.Origin) int { return cmp.Compare(m.from, row) })
	return i
}

func (c *carrier) buildIndex(ctx context.Context) error {
	size := c.Moves.Count * int64(unsafe.Sizeof(move{}))
	if c.index != nil || !c.env.Budget.TryReserve(size) {
		return nil
	}
	c.reserved += size
	index := make([]move, 0, c.Moves.Count)
	if err := c.Moves.each(ctx, c.env.Store, func(m move) { index = append(index, m) }); err != nil {
		return err
	}
	slices.SortFunc(index, func(a, b move) int { return cmp.Compare(a.from, b.from) })
	c.index = index
	return nil
}

func (c *carrier) close() { c.env.Budget.Release(c.reserved) }
