package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/chunk"
	"github.com/lakeweir/lakeweir/internal/file/guess"
)

// ErrShortSample asks for more of the file.
var ErrShortSample = errors.New("the sample ends within the first rows")

// Given is what the user has declared. Whatever is nil or zero is guessed.
type Given struct {
	Delimiter  byte
	Quote      *byte
	Backslash  *bool
	SkipSpaces *bool
	KeepBlank  bool
	Header     *bool
	// SkipLines counts those above the header.
	SkipLines, SkipAfterHeader *int
	Notation                   guess.Notation
	// Preferred is the delimiter that wins a tie.
	Preferred byte
}

// Detection is a layout, and what there is to say about it.
type Detection struct {
	Layout
	// Guesses each name the flag that overrides them. Warnings are the guesses that
	// leave something out or make something up.
	Guesses, Warnings []string
	// Subtotal is the question about a row that adds up those above it, if there is one.
	Subtotal error
}

// sampleRows is how many rows a dialect is judged by.
const sampleRows = 200

// record is a row of the sample.
type record struct {
	span   chunk.Span
	cells  []string
	filled int // cells that are not blank
	quoted int // cells in quotes
}

// sample is the start of a file.
type sample struct {
	text     []byte
	complete bool
}

// reading is a sample as some dialect has it.
type reading struct {
	Dialect
	records []record
	size    int // of the rows that were cut
	width   int // the commonest
	agree   int // records of that width, without misplaced quotes
	quoted  int // cells in quotes
	err     error
}

func (s sample) read(d Dialect) reading { return s.readRows(d, sampleRows) }

func (s sample) readRows(d Dialect, most int) reading {
	c := chunk.New("", s.text)
	defer c.Release()
	r := reading{Dialect: d, err: d.Cut(c, s.complete)}
	r.size, c.Rows = c.Size, c.Rows[:min(len(c.Rows), most)]
	w := newWalker(&d, c)
	defer w.release()
	widths, clean := map[int]int{}, map[int]int{}
	for w.next(1) {
		rec, misquoted := record{span: c.Rows[w.first]}, false
		for col := range min(w.width, chunk.MaxColumns+1) {
			text, quoted, err := w.text(0, col)
			rec.cells = append(rec.cells, string(text))
			if len(guess.Trim(text)) > 0 {
				rec.filled++
			}
			if quoted {
				r.quoted++
				rec.quoted++
			}
			misquoted = misquoted || err != nil || !quoted && len(text) > 0 && text[0] == d.Quote
		}
		r.records = append(r.records, rec)
		width := len(rec.cells)
		widths[width]++
		if !misquoted {
			clean[width]++
		}
		if widths[width] > widths[r.width] || widths[width] == widths[r.width] && r.width == 1 {
			r.width = width
		}
	}
	r.agree = clean[r.width]
	return r
}

// score is the share of the rows that agree.
func (r *reading) score() float64 {
	if len(r.records) == 0 || r.err != nil {
		return float64(r.agree) / float64(len(r.records)+1)
	}
	return float64(r.agree) / float64(len(r.records))
}

// Detect works out a layout from the start of a file, or from all of it if complete.
func Detect(text []byte, complete bool, given Given) (*Detection, error) {
	found := new(Detection)
	start := 0
	if delimiter, size := sepLine(text); size > 0 {
		start = size
		given.Delimiter = cmp.Or(given.Delimiter, delimiter)
	}
	if given.SkipLines != nil {
		start = max(start, skipLines(text, *given.SkipLines))
	} else if given.Header == nil || *given.Header {
		comments, err := sample{text[start:], complete}.commentBytes(given)
		if err != nil {
			return nil, err
		}
		found.noteSkipped(text[start:][:comments])
		start += comments
	}
	s := sample{text[start:], complete}
	r, err := s.bestReading(given)
	switch {
	case err != nil:
		return nil, err
	case len(r.records) < 2 && !complete:
		return nil, ErrShortSample
	case len(r.records) == 0 && r.err != nil:
		return nil, fmt.Errorf("line %d: %w", chunk.CountLines(text[:start+r.size])+1, r.err)
	case len(r.records) == 0:
		found.Dialect, found.Offset = r.Dialect, len(text)
		return found, nil
	}
	found.Dialect, found.Guesses = r.Dialect, describe(r.Dialect, given)
	if err := found.findHeader(s, r, given); err != nil {
		return nil, err
	}
	if err := found.findTotals(s, r, given); err != nil {
		return nil, err
	}
	found.KeepBlank, found.OneColumn = given.KeepBlank, found.Widest == 1
	found.Offset += start
	found.Lines = chunk.CountLines(text[:found.Offset])
	return found, nil
}

// sepLine reads the first line by which a file tells Excel its delimiter.
func sepLine(text []byte) (delimiter byte, size int) {
	size = skipLines(text, 1)
	line := strings.TrimPrefix(strings.TrimRight(string(text[:min(size, 1<<10)]), "\r\n"), `"`)
	if len(line) < len("sep=;") || !strings.EqualFold(line[:4], "sep=") || strings.Trim(line[5:], `",;`+"\t") != "" || line[4] >= 0x80 {
		return 0, 0
	}
	return line[4], size
}

// skipLines returns the length of the first lines of text.
func skipLines(text []byte, lines int) int {
	at := 0
	for range lines {
		end := bytes.IndexAny(text[at:], "\r\n")
		if end < 0 {
			return len(text)
		}
		at += end + 1
		if bytes.HasPrefix(text[at-1:], []byte("\r\n")) {
			at++
		}
	}
	return at
}

func (s sample) bestReading(given Given) (reading, error) {
	if given.Delimiter != 0 {
		return s.withDelimiter(given.Delimiter, given), nil
	}
	var best, rival reading
	for _, delimiter := range []byte(",\t;|") {
		if bytes.IndexByte(s.text, delimiter) < 0 {
			continue
		}
		switch r := s.withDelimiter(delimiter, given); {
		case r.width < 2:
		case best.width == 0 || r.score() > best.score():
			best, rival = r, reading{}
		case r.score() < best.score():
		case delimiter == given.Preferred || r.width > 2*best.width:
			best, rival = r, reading{}
		case best.Delimiter != given.Preferred && best.width <= 2*r.width:
			rival = r
		}
	}
	switch {
	case rival.width > 0:
		return best, option.Errorf("both %q and %q divide every row evenly; pass {delimiter}", best.Delimiter, rival.Delimiter)
	case best.width == 0 || best.Delimiter != ',' && s.isOneColumn(best, given):
		return s.withDelimiter(',', given), nil
	default:
		return best, nil
	}
}

// isOneColumn reports whether a delimiter that the first row lacks is just
// common in the text of a single column.
func (s sample) isOneColumn(r reading, given Given) bool {
	return len(r.records[0].cells) == 1 && given.SkipLines == nil && r.headerRow(s, given) == 0
}

// withDelimiter guesses the rest of a dialect.
func (s sample) withDelimiter(delimiter byte, given Given) reading {
	d := Dialect{Delimiter: delimiter, Quote: '"'}
	declare(&d.Quote, given.Quote)
	declare(&d.Backslash, given.Backslash)
	declare(&d.SkipSpaces, given.SkipSpaces)
	best := s.read(d)
	if given.SkipSpaces == nil && delimiter != ' ' && bytes.Contains(s.text, []byte{delimiter, ' '}) {
		d.SkipSpaces = true
		if s.spacedThroughout(d) {
			best = s.read(d)
		}
	}
	d = best.Dialect
	if given.Quote == nil && best.quoted == 0 && bytes.IndexByte(s.text, '\'') >= 0 {
		d.Quote = '\''
		if r := s.read(d); r.width > 1 && r.quoted >= len(r.records) && r.score() == 1 {
			best = r
		}
	}
	d = best.Dialect
	if given.Backslash == nil && bytes.Contains(s.text, []byte{'\\', d.Quote}) {
		d.Backslash = true
		if r := s.read(d); r.score() > best.score() {
			best = r
		}
	}
	return best
}

func declare[T any](guessed, given *T) {
	if given != nil {
		*guessed = *given
	}
}

// spacedThroughout reports whether a space follows the first delimiter, and every
// other that comes before unquoted text.
func (s sample) spacedThroughout(d Dialect) bool {
	c := chunk.New("", s.text)
	defer c.Release()
	_ = d.Cut(c, s.complete) // the rows before a fault will do
	w := newWalker(&d, c)
	defer w.release()
	spaced := 0
	for w.next(math.MaxInt32) && w.first < sampleRows {
		for _, at := range w.delimiters[:w.count*(w.width-1)] {
			switch next := c.Data[:at+2][at+1]; {
			case next == ' ':
				spaced++
			case next == '\r' || next == '\n' || next == 0:
			case spaced == 0 || next != d.Quote && next != d.Delimiter:
				return false
			}
		}
	}
	return spaced > 0
}

func describe(d Dialect, given Given) (guesses []string) {
	if given.Delimiter == 0 {
		guesses = append(guesses, fmt.Sprintf("delimiter %q (--delimiter)", d.Delimiter))
	}
	if given.Quote == nil {
		guesses = append(guesses, fmt.Sprintf("quote %c (--quote)", d.Quote))
	}
	if given.Backslash == nil && d.Backslash {
		guesses = append(guesses, "backslashes escape quotes (--backslash-escapes)")
	}
	if given.SkipSpaces == nil && d.SkipSpaces {
		guesses = append(guesses, "spaces after delimiters are skipped (--skip-spaces)")
	}
	return guesses
}
