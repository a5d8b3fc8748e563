//go:build cgo

package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/sql/duck"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/dv"
)

// taken is the rows that one clause takes, or that none does.
type taken struct {
	// rows counts the decisions. A row of the source is in several if it matches several of the target's.
	rows    int64
	marked  *marked
	sources *dv.Set
}

// markDecided gives each clause of a side its rows, and removes those of the target that go.
func (m *merging) markDecided(ctx context.Context, side syntax.Side, read *snapshot) error {
	clauses := m.clausesOf(side)
	byNumber, err := m.readDecisions(ctx, side, read)
	if err != nil {
		return err
	}
	all, decided := &marked{rows: update.Rows{}}, int64(0)
	for _, t := range byNumber {
		all.rows.Merge(t.marked.rows)
		decided += t.rows
		if side == syntax.Matched {
			m.matched.Or(t.sources)
		}
	}
	// As in Spark, a row that is deleted whatever it is matched with may be matched twice.
	mayRepeat := len(clauses) == 1 && clauses[0].Action == syntax.DoDelete && clauses[0].Condition == nil
	if side == syntax.Matched && all.count() < decided && !mayRepeat {
		return m.refuseRepeated(ctx)
	}
	for _, c := range clauses {
		c.taken = byNumber[c.number+1]
		if c.Action == syntax.DoDelete {
			c.rows = c.marked.count()
		}
		if c.removes() {
			m.removed.Merge(c.marked.rows)
		}
	}
	return nil
}

// readDecisions returns the rows that no clause takes, and then those of each clause.
func (m *merging) readDecisions(ctx context.Context, side syntax.Side, read *snapshot) ([]taken, error) {
	byNumber := make([]taken, 1+len(m.clauses))
	for i := range byNumber {
		byNumber[i] = taken{marked: &marked{snapshot: read, rows: update.Rows{}}, sources: dv.Of()}
	}
	idOf := func(column string, lackedBy syntax.Side) syntax.Text {
		if side == lackedBy {
			return syntax.Plain("0::BIGINT")
		}
		return syntax.QuoteName(column)
	}
	text := syntax.Fill("SELECT ?::BIGINT + 1, ?, ? FROM ?", syntax.QuoteName(clauseColumn),
		idOf(rowIDColumn, syntax.OnlySource), idOf(sourceIDColumn, syntax.OnlyTarget), syntax.QuoteName(decisions[side]))
	return byNumber, m.eachBatch(ctx, text, func(rows arrow.RecordBatch) error {
		numbers := batch.Values[int64](rows.Column(0).Data())
		targets, sources := batch.Values[scan.Origin](rows.Column(1).Data()), batch.Values[uint64](rows.Column(2).Data())
		for start, end := 0, 0; start < len(numbers); start = end {
			for end < len(numbers) && numbers[end] == numbers[start] {
				end++
			}
			t := &byNumber[numbers[start]]
			t.rows += int64(end - start)
			if side != syntax.OnlySource {
				t.marked.rows.Add(read.files, targets[start:end])
			}
			t.sources.AddMany(sources[start:end])
		}
		return nil
	})
}

var errRepeatedRow = errors.New("several rows of the source match one row of the table")

func (m *merging) refuseRepeated(ctx context.Context) error {
	var key []syntax.Text
	for _, equal := range m.join.Equal {
		key = append(key, syntax.Fill("? || coalesce(?::VARCHAR, 'NULL')",
			syntax.QuoteString(equal.Source+" = "), qualified(m.join.Alias, equal.Source)))
	}
	id := syntax.QuoteName(sourceIDColumn)
	first := syntax.Fill("SELECT min(?) FROM ? GROUP BY ? HAVING count(*) > 1 ORDER BY 1 LIMIT 1",
		id, syntax.QuoteName(decisions[syntax.Matched]), syntax.QuoteName(rowIDColumn))
	text := syntax.Fill("SELECT concat_ws(', ', ?) FROM ? WHERE ? = (?)", syntax.List(key), m.source, id, first)
	which := ""
	// The key only adorns the error, and there may be none.
	if spelled, err := m.db.Text(ctx, text.String()); err == nil {
		which = fmt.Sprintf(" (%.200s)", spelled)
	}
	return fmt.Errorf("%w%s; keep one row for each key in the source, as with QUALIFY row_number() OVER (PARTITION BY … ORDER BY …) = 1",
		errRepeatedRow, which)
}

// marked is some rows of a snapshot, with the ids that they have there.
type marked struct {
	*snapshot
	rows update.Rows
}

func (m *marked) count() (rows int64) {
	for _, set := range m.rows {
		rows += int64(set.GetCardinality())
	}
	return rows
}

func (m *marked) EstimateRows() (int64, error) { return m.count(), nil }

func (m *marked) Read(positions []int) (duck.Batches, error) { return m.readRows(positions, m.rows) }
