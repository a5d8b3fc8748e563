package csv

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/chunk"
	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// maxTitleRows is how many rows may come before a header that is to be found.
const maxTitleRows = 50

// class is a type as far as it tells a header from data.
type class byte

const (
	classNone class = iota
	classText
	classNumber
	classTime
	classBoolean
)

func classOf(given *Given, cells ...string) class {
	evidence := guess.NewRow(given.Notation)
	column := evidence.Field(nil)
	for _, cell := range cells {
		if utf8.ValidString(cell) {
			column.Observe(guess.Cell, []byte(cell))
		}
		if column.HasText() {
			return classText
		}
	}
	evidence.Settle(false)
	switch t := column.Type(); {
	case column.Blank():
		return classNone
	case t.Kind == schema.String:
		return classText
	case t.Kind == schema.Boolean:
		return classBoolean
	case t.Kind == schema.Date || t.IsTimestamp():
		return classTime
	default:
		return classNumber
	}
}

// classesOf returns the class of the first columns of those records that are whole rows.
func (r *reading) classesOf(records []record, columns int, given *Given) []class {
	classes := make([]class, columns)
	for col := range classes {
		var cells []string
		for _, rec := range records {
			if col < len(rec.cells) && len(rec.cells) >= min(columns, r.width) {
				cells = append(cells, rec.cells[col])
			}
		}
		classes[col] = classOf(given, cells...)
	}
	return classes
}

// below returns the records just after row.
func (r *reading) below(row int) []record {
	const enough = 20
	return r.records[row+1 : min(len(r.records), row+1+enough)]
}

// classesBelow returns the class of each column of the records just after row.
func (r *reading) classesBelow(row int, given *Given) []class {
	return r.classesOf(r.below(row), len(r.records[row].cells), given)
}

// holdsNames reports whether a record has only text, or the years or dates that the
// columns of a wide table are named after.
func (r *reading) holdsNames(row int, given *Given) bool {
	below, years := r.classesBelow(row, given), r.yearNames(row)
	for col, cell := range r.records[row].cells {
		own := classOf(given, cell)
		if own > classText && (own != classNumber || years == 0) && (own != classTime || below[col] != classNumber) {
			return false
		}
	}
	return true
}

// overData reports whether a record has text above a column that is not text.
func (r *reading) overData(row int, given *Given) bool {
	for col, below := range r.classesBelow(row, given) {
		if below > classText && classOf(given, r.records[row].cells[col]) == classText {
			return true
		}
	}
	return false
}

// namesColumns reports whether a record is plainly a header.
func (r *reading) namesColumns(row int, given *Given) bool {
	return r.holdsNames(row, given) && (r.overData(row, given) || r.yearNames(row) > 1)
}

// headerRow returns the first record after any titles. A record has titles above
// it if it is fuller than they are, holds names, and either follows a blank row or
// stands over columns that are not text, perhaps with units between.
func (r *reading) headerRow(s sample, given Given) int {
	header, fullest := 0, r.records[0].filled
	isTyped := func(c class) bool { return c > classText }
	for i := 1; i < min(len(r.records), maxTitleRows+1); i++ {
		rec := r.records[i]
		if rec.filled <= fullest {
			continue
		}
		fullest = rec.filled
		if len(rec.cells) < r.width-1 || r.records[header].lacksOnlyFirstName(r.width) || !r.holdsNames(i, &given) {
			continue
		}
		afterBlank := chunk.CountLines(s.text[r.records[i-1].span.End:rec.span.Start]) > 1
		overUnits := i+1 < len(r.records) && r.namesColumns(i+1, &given)
		if afterBlank || overUnits || slices.ContainsFunc(r.classesBelow(i, &given), isTyped) {
			header = i
		}
	}
	return header
}

// lacksOnlyFirstName reports whether a record is like the header that pandas and R write
// above row names. That is no title, though the rows are fuller.
func (rec record) lacksOnlyFirstName(width int) bool {
	return width > 2 && len(rec.cells) == width && rec.filled == width-1 && rec.cells[0] == ""
}

// looksLikeData reports whether a record has values like those below it wherever
// those are not text, and there is such a place.
func (r *reading) looksLikeData(row int, given *Given) bool {
	cells, alike := r.records[row].cells, 0
	for col, below := range r.classesBelow(row, given) {
		switch own := classOf(given, cells[col]); {
		case own > classText && (own == below || row == len(r.records)-1):
			alike++
		case own != classNone && below > classText:
			return false
		}
	}
	return alike > 0 && r.yearNames(row) < 2
}

func yearOf(cell string) (year int, ok bool) {
	const first, last = 1800, 2200
	year, err := strconv.Atoi(strings.TrimSpace(cell))
	return year, err == nil && year > first && year <= last
}

// yearNames returns how many numbers a record has, if they are years in order above
// other values. Otherwise it returns 0.
func (r *reading) yearNames(row int) int {
	var years []int
	above := map[bool]int{} // by whether the value below is a year too
	for col, cell := range r.records[row].cells {
		if _, isNumber := literal.ScanNumber([]byte(cell)); !isNumber {
			continue
		}
		year, ok := yearOf(cell)
		if !ok || slices.Contains(years, year) {
			return 0
		}
		years = append(years, year)
		for _, rec := range r.below(row) {
			if col < len(rec.cells) && rec.cells[col] != "" {
				_, alike := yearOf(rec.cells[col])
				above[alike]++
			}
		}
	}
	inOrder := slices.IsSorted(years) || slices.IsSortedFunc(years, func(a, b int) int { return b - a })
	if !inOrder || above[true] > above[false] {
		return 0
	}
	return len(years)
}

// mayBeNames reports whether a first row that looks like data has numbers that headers
// have too: one recent year, or the positions that pandas writes for want of names.
func (r *reading) mayBeNames() bool {
	cells := r.records[0].cells
	isRecent := func(cell string) bool {
		year, _ := yearOf(cell)
		return year >= 2000 && year < 2040
	}
	positions := len(cells) > 2
	for i, cell := range cells {
		positions = positions && cell == strconv.Itoa(i)
	}
	return len(r.records) > 1 && (positions || r.yearNames(0) == 1 && slices.ContainsFunc(cells[1:], isRecent))
}

func (d *Detection) noteSkipped(lines []byte) {
	if first := bytes.TrimSpace(lines); len(first) > 0 {
		d.Warnings = append(d.Warnings, fmt.Sprintf("skipped %s above the header, from %s on (--skip-rows)",
			plural(chunk.CountLines(lines), "line"), literal.Quote(bytes.TrimSpace(first[:skipLines(first, 1)]))))
	}
}

func (d *Detection) findHeader(s sample, r reading, given Given) error {
	row := 0
	if given.SkipLines == nil && (given.Header == nil || *given.Header) {
		row = r.headerRow(s, given)
	}
	first := r.records[row]
	line := s.text[first.span.Start:first.span.End]
	if row > 0 {
		d.noteSkipped(s.text[:first.span.Start])
	}
	switch {
	case len(first.cells) > chunk.MaxColumns:
		return option.Errorf("there are more than %d columns, which is the limit; check {delimiter}", chunk.MaxColumns)
	case given.Header != nil:
		d.Header = *given.Header
	case row > 0 || !r.looksLikeData(row, &given):
		d.Header, d.Unproven = true, !r.overData(row, &given)
		d.LikeRows = d.Unproven && r.yearNames(row) == 0 && r.resemblesRows(row, &given)
		d.Guesses = append(d.Guesses, "the first row is a header (--header)")
	case r.mayBeNames():
		return errNamesOrData(literal.Quote(line))
	default:
		d.Warnings = append(d.Warnings, "the first row is taken for data, not for a header (--header)")
	}
	d.Columns, d.Widest = len(first.cells), len(first.cells)
	if !d.Header {
		d.Names = uniqueNames(make([]string, d.Columns))
		return nil
	}
	if !utf8.Valid(line) {
		return fmt.Errorf("the header cannot be read: %w", chunk.NotUTF8(line))
	}
	d.Names = uniqueNames(first.cells)
	for d.Columns > 1 && strings.TrimSpace(first.cells[d.Columns-1]) == "" {
		d.Columns--
	}
	if d.Columns > 1 && !r.overData(row, &given) {
		d.TextHeader = string(line)
	}
	if endInBlanks(r.records[row+1:], len(d.Names), r.width) {
		d.Widest = r.width
	}
	if r.quotesAll(row, d.Columns, &given) {
		d.QuotesAll = true
		d.Guesses = append(d.Guesses, `every cell is in quotes, so "" is null unless something else is (--null)`)
	}
	lines := 1
	if given.SkipAfterHeader == nil {
		d.findUnits(s, r, row, &given)
	} else {
		lines += *given.SkipAfterHeader
	}
	d.Offset = int(first.span.End) + skipLines(s.text[first.span.End:], lines)
	return nil
}

// quotesAll reports whether the header and every cell below it are in quotes, numbers too.
// Such a writer has no other way to spell null.
func (r *reading) quotesAll(header, columns int, given *Given) bool {
	hasBareCell := func(rec record) bool { return rec.quoted < min(columns, len(rec.cells)) }
	hasValue := func(rec record) bool {
		return slices.ContainsFunc(rec.cells, func(cell string) bool { return classOf(given, cell) > classText })
	}
	return !slices.ContainsFunc(r.records[header:], hasBareCell) && slices.ContainsFunc(r.records[header+1:], hasValue)
}

// endInBlanks reports whether all records have width cells, blank after the named ones.
func endInBlanks(records []record, named, width int) bool {
	return width > named && !slices.ContainsFunc(records, func(rec record) bool {
		return len(rec.cells) != width || strings.TrimSpace(strings.Join(rec.cells[named:], "")) != ""
	})
}

// uniqueNames trims names, calls an empty one column_N, and numbers repeats.
func uniqueNames(cells []string) []string {
	names, written := make([]string, len(cells)), map[string]bool{}
	oneLine := strings.NewReplacer("\r\n", " ", "\n", " ", "\r", " ", "\uFEFF", "")
	for i, cell := range cells {
		names[i] = strings.TrimSpace(oneLine.Replace(cell))
		written[strings.ToLower(names[i])] = true
	}
	repeats := map[string]int{}
	for i, name := range names {
		madeUp := name == ""
		if madeUp {
			name = fmt.Sprint("column_", i+1)
		}
		key := strings.ToLower(name)
		repeats[key]++
		if repeats[key] == 1 && !madeUp {
			continue
		}
		for names[i] = name; written[strings.ToLower(names[i])]; repeats[key]++ {
			names[i] = fmt.Sprint(name, "_", max(repeats[key], 2))
		}
		repeats[key] = max(repeats[key]-1, 1)
		written[strings.ToLower(names[i])] = true
	}
	return names
}
