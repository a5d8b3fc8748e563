package postgres

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/json"
	"github.com/lakeweir/lakeweir/internal/live/follow"
	"github.com/lakeweir/lakeweir/internal/live/postgres/pgrows"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// rejects is where the bad rows of all tables go.
type rejects struct {
	follow.Rejects
	// out is nil if a bad row stops the follower.
	out io.Writer
}

// rejected is those of a copy, or of a session.
type rejected struct {
	*rejects
	*follow.Pending
}

func (r *rejects) begin() *rejected { return &rejected{r, r.Begin()} }

func (r *rejected) deliver() error { return r.Deliver(r.out) }

// of returns what a table's writer does with a row that breaks its rules.
func (r *rejected) of(m *mirror) source.Reject {
	if r.out == nil {
		return nil
	}
	return func(bad *source.RowError) error {
		bad.File = m.name.String()
		return r.Add(m.stream, bad)
	}
}

// value deals with a row of texts of which one does not fit its column.
func (r *rejected) value(m *mirror, namer rowNamer, texts [][]byte, bad *pgrows.ValueError) error {
	cell := func(i int) []byte { return texts[i] }
	if r.out == nil {
		remedy := option.Errorf("set such rows aside with {rejects FILE}")
		if errors.Is(bad, pgrows.ErrDoesNotFit) {
			remedy = option.Errorf("%w, or keep the column as text with {text-columns '%s=%s'}", remedy, m.name, schema.QuoteName(bad.Column))
		}
		return fmt.Errorf("%s, %w; %w", namer.name(cell), bad, remedy)
	}
	return r.Add(m.stream, &source.RowError{Place: source.Place{File: m.name.String(), Raw: namer.raw(cell)}, Column: bad.Column, Err: bad.Err})
}

// rowNamer describes rows for people. A cell is text, or nil for null.
type rowNamer struct {
	table   Name
	columns []string
	// key has positions among the columns.
	key []int
}

func newRowNamer(table Name, s *shape) rowNamer {
	n := rowNamer{table: table}
	for i, c := range s.Columns {
		n.columns = append(n.columns, c.Name)
		if slices.Contains(s.Key, c.Number) {
			n.key = append(n.key, i)
		}
	}
	return n
}

func (n rowNamer) name(cell func(int) []byte) string {
	if len(n.key) == 0 {
		return fmt.Sprintf("%s, the row %.200s", n.table, n.raw(cell))
	}
	parts := lists.Map(n.key, func(at int) string { return fmt.Sprintf("%s=%.100s", schema.QuoteName(n.columns[at]), cell(at)) })
	return fmt.Sprintf("%s, key %s", n.table, strings.Join(parts, " "))
}

// raw is a JSON object, except that bytes which are not UTF-8 stay as they are.
func (n rowNamer) raw(cell func(int) []byte) string {
	object := []byte{'{'}
	for i, name := range n.columns {
		object = json.AppendName(object, name)
		if text := cell(i); text == nil {
			object = append(object, "null"...)
		} else {
			object = json.AppendQuoted(object, text)
		}
	}
	return string(append(object, '}'))
}

func (n rowNamer) locator(rows arrow.RecordBatch) func(row int) source.Place {
	return func(row int) source.Place {
		cell := func(i int) []byte {
			if rows.Column(i).IsNull(row) {
				return nil
			}
			return []byte(rows.Column(i).ValueStr(row))
		}
		return source.Place{File: n.name(cell), Raw: n.raw(cell)}
	}
}
