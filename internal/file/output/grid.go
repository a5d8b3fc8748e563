package output

import (
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/mattn/go-runewidth"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const (
	// The first rows settle the widths, so that any number can follow.
	measuredRows = 1000
	widestCell   = 80
	narrowestCut = 12
	columnGap    = "  "
)

// grid writes aligned columns. Only text, bytes and nested values are ever cut:
// part of a number or a date would read as another one.
type grid struct {
	lines
	schema  schema.Schema
	room    int
	measure runewidth.Condition

	held   [][]string // the header and the first rows, until widths is set
	widths []int
	limits []int // at which cells are cut
}

func newGrid(w io.Writer, s schema.Schema, o Options) Writer {
	header := lists.Map(s, func(f schema.Field) string { return printable([]byte(f.Name)) })
	return &grid{
		lines: lines{to: w}, schema: s, room: o.Width,
		measure: runewidth.Condition{StrictEmojiNeutral: true}, held: [][]string{header},
	}
}

// printable drops what lies far beyond the widest cell.
func printable(text []byte) string {
	const longest = 32 * widestCell
	if len(text) > longest {
		return string(appendPrintable(nil, text[:longest])) + "…"
	}
	return string(appendPrintable(nil, text))
}

func (g *grid) Write(rows arrow.RecordBatch) error {
	spellers, nulls := make([]speller, len(g.schema)), make([]func(int) bool, len(g.schema))
	for i, f := range g.schema {
		spellers[i], nulls[i] = spellerOf(f.Type, rows.Column(i)), nullsOf(rows.Column(i))
	}
	var text []byte
	for row := range int(rows.NumRows()) {
		cells := make([]string, len(spellers))
		for i, spell := range spellers {
			cells[i] = "NULL"
			if !nulls[i](row) {
				text = spell(text[:0], row)
				cells[i] = printable(text)
			}
		}
		g.held = append(g.held, cells)
		if g.widths != nil || len(g.held) > measuredRows {
			if err := g.writeHeld(); err != nil {
				return err
			}
		}
	}
	return g.flush()
}

func (g *grid) Close() error {
	if err := g.writeHeld(); err != nil {
		return err
	}
	return g.flush()
}

func (g *grid) writeHeld() error {
	if g.widths == nil {
		g.settleWidths()
		rule := lists.Map(g.widths, func(width int) string { return strings.Repeat("─", width) })
		g.held = slices.Insert(g.held, 1, rule)
	}
	for _, cells := range g.held {
		g.appendRow(cells)
		if err := g.endLine(); err != nil {
			return err
		}
	}
	g.held = g.held[:0]
	return nil
}

func mayBeCut(t schema.Type) bool {
	return t.Kind == schema.String || t.Kind == schema.Binary || t.Kind == schema.Fixed || !t.Comparable()
}

// settleWidths narrows the widest columns that may be cut until the grid fits.
func (g *grid) settleWidths() {
	natural := make([]int, len(g.schema))
	for _, cells := range g.held {
		for i, cell := range cells {
			natural[i] = max(natural[i], g.measure.StringWidth(cell))
		}
	}
	g.widths, g.limits = make([]int, len(natural)), make([]int, len(natural))
	for limit := widestCell; limit >= narrowestCut; limit-- {
		total := -len(columnGap)
		for i, f := range g.schema {
			g.limits[i] = widestCell
			if mayBeCut(f.Type) {
				g.limits[i] = limit
			}
			g.widths[i] = min(natural[i], g.limits[i])
			total += g.widths[i] + len(columnGap)
		}
		if g.room == 0 || total <= g.room {
			return
		}
	}
}

func (g *grid) appendRow(cells []string) {
	owed := 0 // spaces are written only before more text
	for i, cell := range cells {
		cell = g.measure.Truncate(cell, g.limits[i], "…")
		padding := max(0, g.widths[i]-g.measure.StringWidth(cell))
		if g.schema[i].Type.IsNumber() {
			owed, padding = owed+padding, 0
		}
		if cell != "" {
			g.text, owed = append(append(g.text, strings.Repeat(" ", owed)...), cell...), 0
		}
		owed += padding + len(columnGap)
	}
}
