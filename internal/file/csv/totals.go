package csv

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/value/literal"
)

// sumLabel matches what totals may be called, but rows may too: only their figures tell.
var sumLabel = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\b((sub)?totals?|sum|overall)\b|^all$`)
})

func maySum(label string) bool {
	const longest = 64
	return len(label) <= longest && (isTotalLabel(label) || sumLabel().MatchString(label))
}

// figure reads a cell as a number, with the decimal mark that is usual beside the delimiter if it can.
func (d *Dialect) figure(cell string) (float64, bool) {
	marks := ".,"
	if d.Delimiter == ';' {
		marks = ",."
	}
	text := guess.Trim([]byte(cell))
	for i := 0; i < len(marks) && len(text) > 0; i++ {
		plain, err := (&guess.Notation{Decimal: marks[i]}).Number(nil, text)
		if err == nil {
			value, err := strconv.ParseFloat(string(plain), 64)
			return value, err == nil
		}
	}
	return 0, false
}

// sumsColumn reports whether a record's cell is the sum of several in its column of
// parts. If those are only some of the rows, any greater figure may be.
func (d *Dialect) sumsColumn(rec record, col int, parts []record, partial bool) bool {
	const rounding = 1e-5
	figure, ok := d.figure(rec.cells[col])
	if !ok {
		return false
	}
	sum, terms := 0.0, 0
	for _, part := range parts {
		if col >= len(part.cells) {
			continue
		}
		if value, _ := d.figure(part.cells[col]); value != 0 {
			sum, terms = sum+value, terms+1
		}
	}
	return terms > 1 && sum != 0 && (math.Abs(figure-sum) <= rounding*math.Abs(sum) || partial && sum > 0 && figure > sum)
}

// totals reports whether a record adds up parts: in some figure if its label says so, or
// in all if it lacks the first cell that each of them has, as a spreadsheet's sums do.
func (d *Dialect) totals(rec record, parts []record, partial bool) bool {
	first, label := rec.label()
	if maySum(label) {
		for col := first + 1; col < len(rec.cells); col++ {
			if d.sumsColumn(rec, col, parts, partial) {
				return true
			}
		}
		return false
	}
	// One digit alone is a sum by chance too often.
	if first == 0 || rec.filled == 1 && len(label) < 2 || slices.ContainsFunc(parts, record.lacksFirstCell) {
		return false
	}
	for col, cell := range rec.cells {
		if strings.TrimSpace(cell) != "" && !d.sumsColumn(rec, col, parts, partial) {
			return false
		}
	}
	return true
}

func (rec record) lacksFirstCell() bool { return strings.TrimSpace(rec.cells[0]) == "" }

// findTotals looks for totals above the sample's rows, and among them.
func (d *Detection) findTotals(s sample, r reading, given Given) error {
	partial := !s.complete
	if len(r.records) == sampleRows {
		r, partial = s.withLaterTotals(r)
	}
	first := slices.IndexFunc(r.records, func(rec record) bool { return int(rec.span.Start) >= d.Offset })
	if first < 0 {
		return nil
	}
	rows := r.records[first:]
	_, label := rows[0].label()
	if d.Header && given.SkipAfterHeader == nil && maySum(label) && r.totals(rows[0], rows[1:], partial) {
		return option.Errorf("%s, below the header, looks like the totals of the rows after it; "+
			"pass {skip-after-header 1} to leave it out, or {skip-after-header 0} to load it", s.quote(rows[0]))
	}
	group := 0
	for i, rec := range rows {
		if _, label := rec.label(); !maySum(label) {
			continue
		}
		if r.totals(rec, rows[group:i], false) {
			d.Subtotal = option.Errorf("%s looks like the totals of the rows above it, which would count twice; "+
				"remove such rows, or pass {skip-footer 0} to load every row", s.quote(rec))
			break
		}
		group = i + 1
	}
	return nil
}

// withLaterTotals reads the rest of the sample too, if a word in it may label totals.
func (s sample) withLaterTotals(r reading) (_ reading, partial bool) {
	rest := bytes.ToLower(s.text[r.records[len(r.records)-1].span.End:])
	if slices.ContainsFunc(totalLabels, func(label string) bool { return bytes.Contains(rest, []byte(label)) }) {
		return s.readRows(r.Dialect, math.MaxInt), !s.complete
	}
	return r, true
}

func (s sample) quote(rec record) string { return literal.Quote(s.text[rec.span.Start:rec.span.End]) }
