package output

import (
	"bytes"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// delimited writes CSV or TSV, both quoted as RFC 4180 says. A null is an empty
// cell, and an empty string is "".
type delimited struct {
	lines
	schema    schema.Schema
	options   Options
	separator byte
	special   [256]bool // bytes that need quotes around their cell
	cell      []byte
}

func newDelimited(w io.Writer, s schema.Schema, separator byte, o Options) Writer {
	d := &delimited{lines: lines{to: w}, schema: s, options: o, separator: separator}
	// Every usual separator is quoted, so that a reader that must guess does so rightly.
	for _, c := range []byte("\"\r\n,;\t|") {
		d.special[c] = true
	}
	if !o.NoHeader {
		for i, f := range s {
			if i > 0 {
				d.text = append(d.text, separator)
			}
			d.text = d.appendCell(d.text, []byte(f.Name))
		}
		d.text = append(d.text, '\n')
	}
	return d
}

func (d *delimited) Write(rows arrow.RecordBatch) error {
	cells, nulls := make([]speller, len(d.schema)), make([]func(int) bool, len(d.schema))
	for i, f := range d.schema {
		cells[i], nulls[i] = d.cellsOf(f.Type, rows.Column(i)), nullsOf(rows.Column(i))
	}
	for row := range int(rows.NumRows()) {
		line := d.text
		for i, cell := range cells {
			if i > 0 {
				line = append(line, d.separator)
			}
			if !nulls[i](row) {
				line = cell(line, row)
			}
		}
		d.text = line
		if err := d.endLine(); err != nil {
			return err
		}
	}
	return nil
}

func (d *delimited) cellsOf(t schema.Type, column arrow.Array) speller {
	spell := spellerOf(t, column)
	numeric := t.IsNumber()
	if !d.options.Spreadsheet && t.Kind != schema.String && t.Kind != schema.Binary && t.Comparable() {
		return spell
	}
	return func(dst []byte, row int) []byte {
		d.cell = spell(d.cell[:0], row)
		if numeric && endsInDigit(d.cell) {
			return append(dst, d.cell...)
		}
		return d.appendCell(dst, d.cell)
	}
}

func (d *delimited) appendCell(dst, text []byte) []byte {
	if d.options.Terminal {
		text = appendPrintable(nil, text)
	}
	if d.options.Spreadsheet && startsFormula(text) {
		text = append([]byte{'\''}, text...)
	}
	if !d.needsQuotes(text) {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	for {
		quote := bytes.IndexByte(text, '"')
		if quote < 0 {
			return append(append(dst, text...), '"')
		}
		dst, text = append(append(dst, text[:quote+1]...), '"'), text[quote+1:]
	}
}

func (d *delimited) needsQuotes(text []byte) bool {
	if len(text) == 0 || text[0] == ' ' || text[len(text)-1] == ' ' || bytes.HasPrefix(text, []byte("\ufeff")) {
		return true
	}
	for _, c := range text {
		if d.special[c] {
			return true
		}
	}
	return false
}

// startsFormula looks past the space that some spreadsheets trim, and knows the
// full-width signs that those in East Asia accept.
func startsFormula(text []byte) bool {
	first, _ := utf8.DecodeRune(bytes.TrimLeftFunc(text, func(r rune) bool { return r <= ' ' || unicode.IsSpace(r) }))
	return strings.ContainsRune("=+-@＝＋－＠", first) || len(text) > 0 && text[0] < ' '
}
