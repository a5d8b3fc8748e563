package csv

import (
	"bytes"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/chunk"
	"github.com/lakeweir/lakeweir/internal/file/column"
	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/value/literal"
)

// Layout is how a file is written. It is safe to share between reads.
type Layout struct {
	Dialect
	// Offset and Lines are the bytes and line breaks before the first row.
	Offset, Lines int
	// Header says whether the names come from the file.
	Header bool
	// Names names each cell of the header. Those from Columns on were blank, and
	// so are the cells below them as far as is known.
	Names   []string
	Columns int
	// Widest is the most cells in a row, counting those after trailing delimiters.
	Widest int
	// Unproven says that the first row was taken for a header with nothing to show it.
	// LikeRows adds that something speaks against it.
	Unproven bool   `json:",omitempty"`
	LikeRows bool   `json:",omitempty"`
	Units    *Units `json:",omitempty"`
	// QuotesAll says that every cell is in quotes, which so tell no text from a null.
	QuotesAll bool `json:",omitempty"`
	// TextHeader is the header's line if the columns hold text, and so would take it for a row.
	TextHeader string `json:",omitempty"`
}

var errHeaderAgain = option.Errorf("the row repeats the header, as where files were joined; remove it, or set it aside with {rejects}")

// fault is what is wrong with a row of a run.
type fault struct {
	column string
	err    error
}

// Parse reads the rows of a chunk into columns, one for each of l.Columns.
func (l *Layout) Parse(out *chunk.Output, specs []column.Spec) error {
	builders := make([]*column.Builder, len(specs))
	for i, spec := range specs {
		builders[i] = column.New(spec)
		builders[i].Expect(min(len(out.Chunk.Rows), out.Chunk.Size/len(specs)+1))
	}
	w := newWalker(&l.Dialect, out.Chunk)
	defer w.release()
	// A bad row wastes the work on the rest of its run, so runs grow back slowly after one.
	for limit := math.MaxInt32; w.next(limit); {
		bad := l.parseRun(w, builders)
		if bad.err == nil {
			limit = min(limit, math.MaxInt32/2) * 2
			continue
		}
		for _, b := range builders {
			b.Truncate(out.Kept(w.first + w.count))
		}
		if err := out.Drop(w.first+w.count, bad.column, bad.err); err != nil {
			return err
		}
		w.count, limit = w.count+1, 1
	}
	return out.Flush(builders, len(out.Chunk.Rows))
}

// parseRun appends the rows of a run, which it shortens to end before the first bad one.
func (l *Layout) parseRun(w *walker, builders []*column.Builder) (bad fault) {
	if valid := w.c.ValidRows(w.first, w.count); valid < w.count {
		w.count, bad = valid, l.undecodable(w, valid)
	}
	for row := 0; row < w.count && l.TextHeader != ""; row++ {
		if string(bytes.TrimPrefix(w.c.Row(w.first+row), []byte("\uFEFF"))) == l.TextHeader {
			w.count, bad = row, fault{err: errHeaderAgain}
		}
	}
	if w.count > 0 && (w.width < l.Columns || w.width > l.Widest) {
		w.count, bad = 0, l.ragged(w, 0)
	}
	for col := l.Columns; col < w.width; col++ {
		for row := 0; row < w.count; row++ {
			if text, _, err := w.text(row, col); err != nil || len(guess.Trim(text)) > 0 {
				w.count, bad = row, l.surplus(w, row, col, text)
			}
		}
	}
	for col, b := range builders {
		if w.count == 0 {
			break
		}
		from := b.Len()
		if row, err := l.parseColumn(w, col, b); err != nil {
			w.count, bad = row, fault{b.Field.Name, err}
		}
		if l.QuotesAll {
			b.NullEmptyStrings(from)
		}
	}
	return bad
}

func (l *Layout) undecodable(w *walker, row int) fault {
	bad := fault{err: chunk.NotUTF8(w.c.Row(w.first + row))}
	for col := range min(w.width, l.Columns) {
		if text, _, _ := w.text(row, col); !utf8.Valid(text) {
			bad.column = l.Names[col]
			break
		}
	}
	return bad
}

func (l *Layout) ragged(w *walker, row int) fault {
	return fault{err: option.Errorf("%s has %s, but the file has %s; correct it, or check {delimiter}, {quote}, {skip-rows} and {skip-footer}",
		literal.Quote(w.c.Row(w.first+row)), plural(w.width, "cell"), plural(l.Columns, "column"))}
}

func (l *Layout) surplus(w *walker, row, col int, text []byte) fault {
	if col >= len(l.Names) {
		return l.ragged(w, row)
	}
	return fault{l.Names[col], &guess.Doubt{Err: fmt.Errorf("%s is in a column that has no name", literal.Quote(text))}}
}

func plural(n int, noun string) string { return english.Plural(n, noun, "") }

// parseColumn appends a column of a run, up to the row that it cannot.
func (l *Layout) parseColumn(w *walker, col int, b *column.Builder) (int, error) {
	cells := w.cells(col, b.Form != column.String)
	for row := 0; ; row++ {
		if !w.Backslash || b.Form != column.String {
			row = b.AppendPlain(&cells, row)
		}
		if row == w.count {
			return row, nil
		}
		text, quoted, err := w.text(row, col)
		switch {
		case err != nil:
		case (!quoted || len(b.Children) > 0 || l.QuotesAll && len(text) > 0) && b.IsNull(text):
			b.AppendNull()
		case len(b.Children) > 0:
			err = w.nested(col, b).AppendJSON(text)
		default:
			err = b.AppendText(guess.Cell, text)
		}
		if err != nil {
			return row, err
		}
	}
}

// Observe gathers evidence from the rows of a chunk. Bad rows give none.
func (l *Layout) Observe(c *chunk.Chunk, row *guess.Column) {
	l.addColumns(row, l.Columns)
	w := newWalker(&l.Dialect, c)
	defer w.release()
	for w.next(math.MaxInt32) {
		if w.width < l.Columns || w.width > l.Widest {
			continue
		}
		for col := range min(w.width, len(l.Names)) {
			for i := 0; i < w.count && (col >= len(row.Fields) || !row.Fields[col].PlainlyText()); i++ {
				if text, _, err := w.text(i, col); err == nil && len(guess.Trim(text)) > 0 && (c.UTF8 || utf8.Valid(text)) {
					l.addColumns(row, col+1)
					row.Fields[col].Observe(guess.Cell, text)
				}
			}
		}
	}
}

func (l *Layout) addColumns(row *guess.Column, count int) {
	for len(row.Fields) < count {
		row.Field([]byte(l.Names[len(row.Fields)]))
	}
}
