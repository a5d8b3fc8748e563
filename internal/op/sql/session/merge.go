//go:build cgo

package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/op/sql/duck"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

const (
	// sourceTable is a temporary table with the rows of the source.
	sourceTable = "lakeweir source"
	// sourceIDColumn tells them apart.
	sourceIDColumn = "lakeweir source row"
)

// merging is one run of a MERGE, in three steps.
//
//  1. The source goes into a temporary table, so that it is computed once (but see numbered.go).
//  2. A join that reads only the columns of the conditions decides which clause takes
//     each row, and keeps the ids of the rows (see decide.go). The target's are marked.
//  3. Each clause that makes rows has a query of its own, which reads the rest of just
//     those rows. Its values thus keep their types, and see only the sides that it has.
//
// DuckDB spills what does not fit in its share of the memory.
type merging struct {
	*write
	join    syntax.Join
	clauses []*clause
	// columns are the source's, and rows is its count.
	columns schema.Schema
	rows    int64
	// identified is the source with its ids, and source is that as the clauses see it.
	identified, source syntax.Text
	// matched has the ids of the source's rows that match one of the target's.
	matched *dv.Set
}

// clause is a clause with what has been decided about it.
type clause struct {
	syntax.Clause
	number int
	taken
}

func (w *write) merge(ctx context.Context) error {
	bringsKeys := func(c syntax.Clause) bool {
		return c.Action == syntax.DoInsert || c.Copying != syntax.Listed || !w.keepsKey(c.Assignments)
	}
	if err := w.startAppending(ctx, !slices.ContainsFunc(w.Clauses, bringsKeys)); err != nil {
		return err
	}
	m, err := w.newMerging(w.Join, w.Clauses)
	if err != nil {
		return err
	}
	inPlace, err := m.readInPlace(ctx)
	if err == nil && !inPlace {
		err = m.keepSource(ctx, w.with(syntax.Fill("SELECT * FROM ?", w.Join.Source)))
	}
	if err != nil {
		return err
	}
	m.source = syntax.Fill("? AS ?", m.identified, syntax.QuoteName(m.join.Alias))
	return m.run(ctx)
}

func (w *write) newMerging(join syntax.Join, clauses []syntax.Clause) (*merging, error) {
	m := &merging{write: w, join: join, matched: dv.Of()}
	for i, parsed := range clauses {
		m.clauses = append(m.clauses, &clause{Clause: parsed, number: i})
	}
	if slices.ContainsFunc(m.clauses, (*clause).removes) {
		return m, commit.AllowRemoval(w.target.layout)
	}
	return m, nil
}

func (c *clause) removes() bool { return c.Action == syntax.DoUpdate || c.Action == syntax.DoDelete }

// keepSource fills sourceTable with those columns of a query that the statement may use.
func (m *merging) keepSource(ctx context.Context, query syntax.Text) error {
	all, err := m.describe(ctx, syntax.Fill("FROM (?)", query))
	if err != nil {
		return err
	}
	var kept []syntax.Text
	for i, column := range all {
		if i == 0 || m.join.Mentioned == nil || m.join.Mentioned[strings.ToLower(column.Name)] {
			m.columns, kept = append(m.columns, column), append(kept, syntax.QuoteName(column.Name))
		}
	}
	if err := m.keep(ctx, sourceTable, syntax.Fill("SELECT ? FROM (?)", syntax.List(kept), query)); err != nil {
		return err
	}
	// DuckDB has an id for each row, unless a column hides it.
	id := syntax.Plain("rowid")
	if m.columns.Index("rowid") >= 0 {
		id = syntax.Plain("row_number() OVER ()")
	}
	m.identified = syntax.Fill("(SELECT *, ? AS ? FROM ?)", id, syntax.QuoteName(sourceIDColumn), syntax.QuoteName(sourceTable))
	m.rows, err = m.count(ctx, m.identified)
	return err
}

// describe returns the columns of a query. Those that no table could hold have no type.
func (w *write) describe(ctx context.Context, text syntax.Text) (schema.Schema, error) {
	w.planning = true
	defer func() { w.planning = false }()
	query, err := w.db.Prepare(ctx, text.String())
	if err != nil {
		return nil, w.within(text, err)
	}
	defer query.Close()
	return query.Columns, nil
}

// keep puts the rows of a query in a temporary table.
func (m *merging) keep(ctx context.Context, name string, query syntax.Text) error {
	defer m.forgetFilters()
	if err := m.learnFilters(ctx, query.String()); err != nil {
		return err
	}
	text := syntax.Fill("CREATE OR REPLACE TEMP TABLE ? AS ?", syntax.QuoteName(name), query)
	return m.within(text, m.db.Exec(ctx, text.String()))
}

func (m *merging) count(ctx context.Context, from syntax.Text) (int64, error) {
	count, err := m.db.Text(ctx, syntax.Fill("SELECT count(*) FROM ?", from).String())
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(count, 10, 64)
}

func (m *merging) run(ctx context.Context) error {
	if err := m.refuseCodes(ctx); err != nil {
		return err
	}
	for _, side := range []syntax.Side{syntax.Matched, syntax.OnlySource, syntax.OnlyTarget} {
		if err := m.decide(ctx, side); err != nil {
			return err
		}
	}
	// For a few rows, reading them is nearly all the work. A second thread of DuckDB's would spin meanwhile.
	if lists.Sum(m.clauses, func(c *clause) int64 { return c.rows }) <= listedKeys {
		if err := m.db.UseThreads(ctx, 1); err != nil {
			return err
		}
	}
	var rows []source.Source
	for _, c := range m.clauses {
		if c.Action == syntax.DoFail && c.rows > 0 {
			return at(c.At, m.failure(ctx, c))
		}
		if c.Action != syntax.DoUpdate && c.Action != syntax.DoInsert {
			continue
		}
		// A clause is checked even if it takes no row today.
		query, made, err := m.prepareClause(ctx, c)
		if err != nil {
			return at(c.At, err)
		}
		defer query.Close()
		if c.rows > 0 {
			rows = append(rows, made)
		}
	}
	if rows == nil {
		return m.finish(ctx, nil)
	}
	return m.finish(ctx, described{source.Concat(rows...), m.describeClauses()})
}

// prepareClause returns the query for a clause's new rows, and those rows.
func (m *merging) prepareClause(ctx context.Context, c *clause) (*duck.Query, source.Source, error) {
	assignments, err := m.assignments(c)
	if err != nil {
		return nil, nil, err
	}
	row, err := m.newRow(assignments, c.Action == syntax.DoUpdate)
	if err != nil {
		return nil, nil, err
	}
	if c.Action == syntax.DoUpdate {
		m.updates = m.updates || c.rows > 0
		m.keepID(&row)
	}
	ready, needsTarget := choose(lists.Positions(len(row.values))), row.keeps || c.Copying == syntax.Listed
	showsPlaces := c.Action == syntax.DoUpdate && m.pairs != nil && m.target.layout.ChangeFeed != ""
	if showsPlaces {
		row.add(rowIDColumn, syntax.QuoteName(rowIDColumn))
		ready = m.replacing(c.marked.snapshot, len(row.values))
	} else {
		// A row of defaults alone must still be a row.
		row.add(clauseColumn, syntax.Plain("true"))
	}
	from := m.joinedRowsOf(c, needsTarget)
	if c.Side == syntax.OnlySource || c.isOfSourceRows() && !needsTarget && !showsPlaces {
		from = m.sourceRowsOf(c)
	}
	text := m.with(syntax.Fill("SELECT ? FROM ?", syntax.List(row.values), from))
	query, err := m.db.Prepare(ctx, text.String())
	if err != nil {
		return nil, nil, m.within(text, err)
	}
	if err := row.name(query); err != nil {
		query.Close()
		return nil, nil, err
	}
	return query, source.Map(query, ready), nil
}

// isOfSourceRows reports whether a clause makes one row of each of some rows of the source.
func (c *clause) isOfSourceRows() bool {
	return c.Side != syntax.OnlyTarget && int64(c.sources.GetCardinality()) == c.rows
}

// sourceRowsOf is what follows FROM for such a clause, if it needs nothing of the target.
func (m *merging) sourceRowsOf(c *clause) syntax.Text {
	return syntax.Fill("? WHERE ?", m.source, m.among(sourceIDColumn, c.sources))
}

// joinedRowsOf is what follows FROM for any clause.
func (m *merging) joinedRowsOf(c *clause, needsTarget bool) syntax.Text {
	decided := syntax.QuoteName(decisions[c.Side])
	from := syntax.Fill("(SELECT * FROM ? WHERE ? = ?) AS ?", decided, syntax.QuoteName(clauseColumn), number(c.number), decided)
	if c.Side != syntax.OnlyTarget {
		from = syntax.Fill("? JOIN ? USING (?)", from, m.source, syntax.QuoteName(sourceIDColumn))
	}
	if c.Side != syntax.OnlySource && needsTarget {
		key := fmt.Sprintf("clause %d", c.number)
		m.relations[key] = c.marked
		from = syntax.Fill("? JOIN ? AS ? USING (?)", from, scanOf(key), syntax.QuoteName(m.Alias), syntax.QuoteName(rowIDColumn))
	}
	return from
}

func number(n int) syntax.Text { return syntax.Plain(strconv.Itoa(n)) }

// assignments spells out which value each column gets from a clause.
func (m *merging) assignments(c *clause) ([]syntax.Assignment, error) {
	values, names := c.Values, []string(nil)
	give := func(column string) {
		values = append(values, syntax.Value{Text: qualified(m.join.Alias, column), At: c.At})
	}
	layout := m.target.layout
	switch c.Copying {
	case syntax.Star:
		for _, column := range layout.Schema {
			if m.columns.Index(column.Name) >= 0 {
				names = append(names, column.Name)
				give(column.Name)
			} else if !layout.Rows.Fills(column.ID) {
				return nil, fmt.Errorf("* gives each column the source's of the same name, and the source has no %q; "+
					"write BY NAME for only the source's columns, or BY POSITION", column.Name)
			}
		}
	case syntax.ByName:
		names = m.columns.Names()
		fallthrough
	case syntax.ByPosition:
		for _, column := range m.columns {
			give(column.Name)
		}
	case syntax.Listed:
		if values == nil {
			return c.Assignments, nil
		}
	}
	if names == nil {
		var err error
		if names, err = m.columnNames(len(values), c.At); err != nil {
			return nil, err
		}
	}
	assignments := make([]syntax.Assignment, len(names))
	for i, name := range names {
		assignments[i] = syntax.Assignment{Column: syntax.Name{Parts: []string{name}, At: c.At}, Value: values[i]}
	}
	return assignments, nil
}

// failure is the error of an ERROR clause that takes a row.
func (m *merging) failure(ctx context.Context, c *clause) error {
	if c.Message == nil {
		return errors.New("a row meets this clause, which says ERROR")
	}
	text := m.with(syntax.Fill("SELECT (?)::VARCHAR FROM ? LIMIT 1", c.Message, m.joinedRowsOf(c, true)))
	message, err := m.db.Text(ctx, text.String())
	return cmp.Or(m.within(text, err), fmt.Errorf("a row meets this clause, which says ERROR: %s", message))
}

func (m *merging) describeClauses() string {
	counts := lists.Map(m.clauses, func(c *clause) string { return strconv.FormatInt(c.rows, 10) })
	return fmt.Sprintf("a merge of %d rows, on DuckDB; its clauses take %s", m.rows, strings.Join(counts, ", "))
}

type described struct {
	source.Source
	description string
}

func (d described) Describe() string { return d.description }
