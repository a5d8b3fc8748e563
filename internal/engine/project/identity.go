package project

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Numbering says what becomes of identity columns. Under its zero value they are like any other.
type Numbering struct {
	// Counters give a value to each row without one. In a column that has no counter,
	// such rows stay null for a later stage.
	Counters Counters
	// Fresh says that the values which rows have are a user's, and not the table's own.
	Fresh bool
}

// ErrAlwaysGenerated is the fault of a value for an identity column that takes none.
var ErrAlwaysGenerated = errors.New("the table numbers its rows in this column (generated always as identity); " +
	"leave the column out, or use MERGE to find rows by it")

var errJustGiven = errors.New("this write has already numbered another row with the value; " +
	"write the rows that have their own values first")

// Counters hand out the values of identity columns, by the columns' ids.
type Counters map[int]*counter

// Share is one task's part of the values that follow the high-water marks. Its zero value is all of them.
type Share struct {
	Task int
	// Tasks is how many take turns, or 0 where that is not known. Each then has a long run.
	Tasks int
	// Shared is set where there may be other tasks.
	Shared bool
}

// runOfTask is how many values each task has, if nobody knows how many tasks there are.
const runOfTask = 1 << 32

// counter's values are those at first, first+stride, … steps from the start. It is safe for concurrent use.
type counter struct {
	schema.Identity
	first, stride uint64
	// count is how many values it has, and atEnd is why it has no more.
	count uint64
	atEnd error

	mu sync.Mutex
	// next is a place among its values. given holds the runs of those that rows have got.
	next  uint64
	given []struct{ from, to uint64 }
	// sawOwn is set once a row has brought a value.
	sawOwn bool
}

// NewCounters returns counters for the values that follow a table's marks.
func NewCounters(layout *format.Layout, share Share) Counters {
	counters := Counters{}
	for id, identity := range layout.Rows.Identity {
		c := &counter{Identity: identity, stride: uint64(max(share.Tasks, 1)), first: uint64(share.Task)}
		c.atEnd = fmt.Errorf("column %q has run out of values of 64 bits; load the rows into a new table", layout.Schema.NameOf(id))
		hasRun := share.Shared && share.Tasks == 0
		if hasRun {
			c.first = min(c.first, math.MaxUint32) * runOfTask
		}
		left := identity.Last()
		if steps, reached := identity.StepsTo(layout.Marks[id]); reached && layout.Marks.Has(id) {
			left, c.first = left-steps, c.first+1
			c.Start = identity.At(steps)
		}
		if c.first <= left {
			c.count = min((left-c.first)/c.stride, math.MaxUint64-1) + 1
		}
		if hasRun && c.count > runOfTask {
			c.count = runOfTask
			c.atEnd = option.Errorf("a task can number only %d rows, unless the transaction is begun with {tasks}", c.count)
		}
		counters[id] = c
	}
	return counters
}

// Only returns the counters of some columns.
func (c Counters) Only(ids []int) Counters {
	some := Counters{}
	for _, id := range ids {
		if c[id] != nil {
			some[id] = c[id]
		}
	}
	return some
}

// Pass keeps the counters beyond the values of some rows, by their statistics.
func (c Counters) Pass(stats map[int]schema.Stats) {
	for id, one := range c {
		one.mu.Lock()
		for _, bound := range []schema.Value{stats[id].Min, stats[id].Max} {
			if !bound.IsNull() {
				one.pass(bound.Int())
			}
		}
		one.mu.Unlock()
	}
}

// Use reports whether a row has been numbered, and whether one has brought a value.
func (c Counters) Use() (numbered, own bool) {
	for _, one := range c {
		one.mu.Lock()
		numbered, own = numbered || len(one.given) > 0, own || one.sawOwn
		one.mu.Unlock()
	}
	return numbered, own
}

// pass keeps the counter from giving a value that a row has brought. It is false if it already has.
func (c *counter) pass(value int64) bool {
	c.sawOwn = true
	steps, reached := c.StepsTo(value)
	if !reached || steps < c.first {
		return true
	}
	place := (steps - c.first) / c.stride
	c.next = max(c.next, min(place, c.count-1)+1)
	_, taken := slices.BinarySearchFunc(c.given, place, func(run struct{ from, to uint64 }, place uint64) int {
		return cmp.Compare(min(max(place, run.from), run.to-1), place)
	})
	return !taken || c.At(c.first+place*c.stride) != value
}

// take returns the place of the first of n new values.
func (c *counter) take(n uint64) (uint64, error) {
	from := c.next
	if from > c.count || n > c.count-from {
		return 0, c.atEnd
	}
	c.next += n
	if last := len(c.given) - 1; last >= 0 && c.given[last].to == from {
		c.given[last].to = c.next
	} else {
		c.given = append(c.given, struct{ from, to uint64 }{from, c.next})
	}
	return from, nil
}

// numbers reports whether the projector lets a column be without a value.
func (n Numbering) numbers(rules format.RowRules, id int) bool {
	return rules.Numbers(id) && (n.Fresh || n.Counters[id] != nil)
}

// number applies the Numbering to column i.
func (w *work) number(i int, identity schema.Identity) error {
	column, c := w.columns[i], w.options.Numbering.Counters[w.columns[i].ID]
	given := batch.Array(batch.Expand(w.arrays[i].Data())).(*array.Int64)
	defer given.Release()
	for row := 0; w.options.Numbering.Fresh && !identity.ByDefault && row < w.rows; row++ {
		if given.IsValid(row) {
			w.refuse(row, column.Name, ErrAlwaysGenerated)
		}
	}
	if c == nil {
		return nil
	}
	place, err := w.reserve(c, column.Name, given)
	if err != nil || given.NullN() == 0 {
		return err
	}
	buffer, values := batch.Allocate[int64](w.rows)
	for row := range values {
		values[row] = given.Value(row)
		if given.IsNull(row) {
			values[row] = c.At(c.first + place*c.stride)
			place++
		}
	}
	w.arrays[i].Release()
	w.arrays[i] = batch.Array(batch.Assemble(arrow.PrimitiveTypes.Int64, w.rows, []*memory.Buffer{nil, buffer}))
	return nil
}

// reserve takes a value for each null, beyond those that the other rows bring.
func (w *work) reserve(c *counter, column string, given *array.Int64) (place uint64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for row := 0; row < w.rows && given.NullN() < w.rows; row++ {
		bad := w.faults != nil && w.faults[row] != nil
		if given.IsValid(row) && !bad && !c.pass(given.Value(row)) && w.options.Numbering.Fresh {
			w.refuse(row, column, errJustGiven)
		}
	}
	if given.NullN() == 0 {
		return 0, nil
	}
	return c.take(uint64(given.NullN()))
}
