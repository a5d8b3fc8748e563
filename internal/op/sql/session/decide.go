//go:build cgo

package session

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/sql/duck"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// decisions names a temporary table for each side of a merge. It has the ids of the
// side's rows, and in clauseColumn the number of the clause that takes them, or -1.
var decisions = map[syntax.Side]string{
	syntax.Matched: "lakeweir matched", syntax.OnlySource: "lakeweir only source", syntax.OnlyTarget: "lakeweir only target",
}

const clauseColumn = "lakeweir clause"

// listedKeys is the size of a source up to which the target is searched for each of its
// keys. Beyond it, only their range skips files.
const listedKeys = 1 << 18

func (m *merging) clausesOf(side syntax.Side) []*clause {
	return slices.DeleteFunc(slices.Clone(m.clauses), func(c *clause) bool { return c.Side != side })
}

// decide finds the rows that each clause of a side takes.
func (m *merging) decide(ctx context.Context, side syntax.Side) error {
	clauses := m.clausesOf(side)
	if len(clauses) == 0 {
		return nil
	}
	read, err := m.viewTarget(ctx)
	if err != nil {
		return err
	}
	// The pairs of the matched side tell which rows of the source are left.
	knowsPairs := side == syntax.OnlySource && len(m.clausesOf(syntax.Matched)) > 0
	if side != syntax.OnlyTarget && !knowsPairs {
		if err := m.narrowToKeys(ctx, read); err != nil {
			return err
		}
	}
	if err := m.keep(ctx, decisions[side], m.with(m.decision(side, knowsPairs))); err != nil {
		return err
	}
	return m.markDecided(ctx, side, read)
}

// decision is the query for a table of decisions. An anti join hides the other side's
// columns from the conditions, as SQL wants.
func (m *merging) decision(side syntax.Side, knowsPairs bool) syntax.Text {
	which, some := syntax.Plain("CASE"), syntax.Plain("false")
	for _, c := range m.clausesOf(side) {
		condition := c.Condition
		if condition == nil {
			condition = syntax.Plain("true")
		}
		which = syntax.Fill("? WHEN (?) THEN ?", which, condition, number(c.number))
		some = syntax.Fill("? OR (?)", some, condition)
	}
	which = syntax.Fill("? ELSE -1 END AS ?", which, syntax.QuoteName(clauseColumn))
	target := syntax.Fill("? AS ?", syntax.QuoteName(targetView), syntax.QuoteName(m.Alias))
	targetID, sourceID := syntax.QuoteName(rowIDColumn), syntax.QuoteName(sourceIDColumn)
	switch {
	case side == syntax.Matched:
		return syntax.Fill("SELECT ?, ?, ? FROM ? JOIN ? ON (?)", which, sourceID, targetID, target, m.source, m.join.On)
	case side == syntax.OnlyTarget:
		// WHERE is there to skip files.
		return syntax.Fill("SELECT ?, ? FROM ? ANTI JOIN ? ON (?) WHERE ?", which, targetID, target, m.source, m.join.On, some)
	case knowsPairs:
		return syntax.Fill("SELECT ?, ? FROM ? WHERE NOT ?", which, sourceID, m.source, m.among(sourceIDColumn, m.matched))
	default:
		return syntax.Fill("SELECT ?, ? FROM ? ANTI JOIN ? ON (?)", which, sourceID, m.source, target, m.join.On)
	}
}

// narrowToKeys leaves out the rows of the target that ON cannot match with any of the source's.
func (m *merging) narrowToKeys(ctx context.Context, read *snapshot) error {
	columns := read.layout.Schema
	for _, equal := range m.join.Equal {
		i, j := columns.Index(equal.Target), m.columns.Index(equal.Source)
		if i < 0 || j < 0 || !m.compareAlike(columns[i].Type, m.columns[j].Type) {
			continue
		}
		filter, err := m.keysOf(ctx, columns, columns[i], equal.Source)
		// A value that no table holds, such as an infinite date, is no fault in a key that is only compared.
		if errors.As(err, new(*source.RowError)) {
			continue
		}
		if err != nil {
			return err
		}
		if equal.NullSafe {
			filter = expr.Or(filter, expr.IsNull(columns, columns[i].ID))
		}
		read.narrow(filter)
	}
	return nil
}

// refuseCodes keeps a text such as 007 from matching the 7 in a column whose type was only
// guessed from its first values. They may be two codes.
func (m *merging) refuseCodes(ctx context.Context) error {
	columns := m.target.layout.Schema
	for _, equal := range m.join.Equal {
		i, j := columns.Index(equal.Target), m.columns.Index(equal.Source)
		if i < 0 || j < 0 || columns[i].Guess != schema.Guessed || !columns[i].Type.IsInteger() || m.columns[j].Type.Kind != schema.String {
			continue
		}
		text := syntax.QuoteName(equal.Source)
		code, err := m.db.Text(ctx,
			syntax.Fill("SELECT coalesce(min(?), '') FROM ? WHERE TRY_CAST(? AS BIGINT)::VARCHAR <> ?", text, m.identified, text, text).String())
		if err != nil {
			return err
		}
		if code != "" {
			return option.Errorf("the source's %.40q would match another spelling of that number in column %q, whose type was guessed; "+
				"cast the source's column, or alter the table with {retype-column} '%s string'", code, columns[i].Name, columns[i].Name)
		}
	}
	return nil
}

// compareAlike reports whether DuckDB compares values of two types as our filters do.
func (m *merging) compareAlike(target, source schema.Type) bool {
	if target.Kind == schema.String && strings.Contains(strings.ToLower(m.script), "collate") {
		return false
	}
	return target.IsInteger() && source.IsInteger() ||
		target.Equal(source) && target.Comparable() && !target.IsFloating() && target.Kind != schema.Void
}

// keysOf selects the rows whose field may be among the values of a column of the source.
func (m *merging) keysOf(ctx context.Context, columns schema.Schema, field schema.Field, column string) (*expr.Predicate, error) {
	template := "SELECT DISTINCT k FROM (?) WHERE k IS NOT NULL ORDER BY k"
	if m.rows > listedKeys {
		template = "SELECT unnest([min(k), max(k)]) FROM (?) HAVING count(k) > 0"
	}
	keys := syntax.Fill("SELECT TRY_CAST(? AS ?) AS k FROM ?",
		syntax.QuoteName(column), syntax.Plain(duck.TypeName(field.Type)), m.identified)
	var values []schema.Value
	err := m.eachBatch(ctx, syntax.Fill(template, keys), func(rows arrow.RecordBatch) error {
		for row := range int(rows.NumRows()) {
			values = append(values, schema.ValueAt(rows.Column(0), row))
		}
		return nil
	})
	if err != nil || m.rows <= listedKeys || values == nil {
		return expr.In(columns, field.ID, values), err
	}
	return expr.And(
		expr.Compare(columns, field.ID, expr.GreaterOrEqual, values[0]), expr.Compare(columns, field.ID, expr.LessOrEqual, values[1]),
	), nil
}

func (m *merging) eachBatch(ctx context.Context, text syntax.Text, take func(arrow.RecordBatch) error) error {
	query, err := m.db.Prepare(ctx, text.String())
	if err != nil {
		return err
	}
	defer query.Close()
	return scan.Ordered(ctx, query, m.env.Threads, take)
}
