package input

import (
	"io"
	"log/slog"
	"runtime"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/csv"
	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Options says how to read. Whatever is empty or nil is detected.
type Options struct {
	Choice
	// Format is csv, tsv, jsonl, json, parquet, arrow or xlsx.
	Format string
	// Encoding is a name such as utf-8, utf-16le, windows-1252 or shift_jis.
	Encoding string

	// Delimiter is one ASCII character, or tab. Quote is one, or none.
	Delimiter, Quote string
	// Backslash says whether \" stands for a quote within quotes.
	Backslash *bool
	// SkipSpaces says whether the spaces after a delimiter are dropped.
	SkipSpaces *bool
	// KeepBlankRows reads rows that have only empty cells as rows of nulls.
	KeepBlankRows bool
	// Header says whether the first row names the columns.
	Header *bool
	// SkipRows is the number of lines above the header.
	SkipRows *int
	// SkipAfterHeader and SkipFooter are the lines to leave out below the header and
	// below the rows. If one is nil, what looks like units or totals there is refused.
	SkipAfterHeader, SkipFooter *int `json:",omitempty"`
	// Sheet is a sheet's name, or its position from 1.
	Sheet string

	// ColumnTypes gives some columns their types, each as in a schema.
	ColumnTypes []string `json:",omitempty"`
	// Nulls are the spellings of null in every column, instead of NA and the like
	// in columns that are not text.
	Nulls []string
	// Decimal is a point or a comma. Thousands is the mark between groups of digits, or none.
	Decimal, Thousands string
	// DateOrder is dmy, mdy or ymd.
	DateOrder string
	// TimeZone is where timestamps without a zone are: a name such as Europe/Oslo,
	// or an offset such as +05:30. The default is UTC.
	TimeZone string

	// Events is nil for files of rows.
	Events *Events `json:"-"`
	// MayBeEmpty takes an input without a byte for one without rows.
	MayBeEmpty bool `json:"-"`

	// Stdin is what the name - reads, and StdinName what errors call it, if not standard input.
	StdinName string         `json:"-"`
	Stdin     io.Reader      `json:"-"`
	Budget    *budget.Budget `json:"-"`
	Threads   int            `json:"-"`
	// PlainHTTP and Log are those of web.Download.
	PlainHTTP bool         `json:"-"`
	Log       *slog.Logger `json:"-"`
	// ChunkBytes overrides the size of the pieces in which text is parsed.
	ChunkBytes int
}

// settings are Options, checked and completed.
type settings struct {
	Options
	format   format
	encoding *textEncoding
	csv      csv.Given
	declared schema.Schema
	// mostBytes is how much a thread may read at a time.
	mostBytes int
}

// chunkBytes returns a size that stays in the processor's cache if that holds enough
// rows to make a batch worth its overhead.
func (s *settings) chunkBytes(rowBytes int) int {
	const cached, rows = 1 << 20, 8 << 10
	if s.ChunkBytes > 0 {
		return s.ChunkBytes
	}
	return min(max(min(rowBytes, s.mostBytes/rows+1)*rows, cached), s.mostBytes)
}

const (
	defaultMemory = 1 << 30
	none          = "none"
)

// Check reports the first option that makes no sense.
func (o Options) Check() error {
	_, err := o.settle()
	return err
}

func (o Options) settle() (s settings, err error) {
	if o.Budget == nil {
		o.Budget = budget.New(defaultMemory, "")
	}
	if o.Threads <= 0 {
		o.Threads = runtime.GOMAXPROCS(0)
	}
	// A chunk in flight is held as text, as columns, and again by the stages that follow.
	const least, most, inFlight = 128 << 10, 4 << 20, 64
	s.Options, s.mostBytes = o, int(min(max(o.Budget.Limit()/int64(o.Threads)/inFlight, least), most))
	s.format = formatNames[strings.ToLower(o.Format)]
	if o.Format != "" && s.format == "" {
		return s, option.Errorf("{input-format} %q is not csv, tsv, jsonl, json, parquet, arrow or xlsx", o.Format)
	}
	if o.Encoding != "" {
		if s.encoding, err = encodingNamed(o.Encoding); err != nil {
			return s, err
		}
	}
	if err := o.check(); err != nil {
		return s, err
	}
	if s.csv, err = o.dialect(); err != nil {
		return s, err
	}
	if len(o.ColumnTypes) > 0 {
		if s.declared, err = schema.Parse(strings.Join(o.ColumnTypes, ", ")); err != nil {
			return s, option.Errorf("{column-type}: %w", err)
		}
	}
	s.csv.Notation, err = o.notation()
	return s, err
}

func (o Options) dialect() (csv.Given, error) {
	given := csv.Given{
		Backslash: o.Backslash, SkipSpaces: o.SkipSpaces, KeepBlank: o.KeepBlankRows,
		Header: o.Header, SkipLines: o.SkipRows, SkipAfterHeader: o.SkipAfterHeader,
	}
	usable := func(mark string) bool { return len(mark) == 1 && mark[0] < 0x80 && !strings.Contains("\r\n\x00", mark) }
	switch {
	case o.Delimiter == "tab" || o.Delimiter == `\t`:
		given.Delimiter = '\t'
	case usable(o.Delimiter):
		given.Delimiter = o.Delimiter[0]
	case o.Delimiter != "":
		return given, option.Errorf("{delimiter} %q is not one ASCII character, or tab", o.Delimiter)
	}
	switch {
	case o.Quote == none || o.Quote == "" && o.Delimiter == `"`:
		given.Quote = new(byte)
	case usable(o.Quote) && o.Quote[0] != given.Delimiter && o.Quote != " ":
		given.Quote = new(o.Quote[0])
	case o.Quote != "":
		return given, option.Errorf("{quote} %q is not one ASCII character other than the delimiter, or none", o.Quote)
	}
	negative := func(lines *int) bool { return lines != nil && *lines < 0 }
	switch {
	case negative(o.SkipRows) || negative(o.SkipAfterHeader) || negative(o.SkipFooter):
		return given, option.Errorf("{skip-rows}, {skip-after-header} and {skip-footer} cannot be below zero")
	case o.SkipAfterHeader == nil || *o.SkipAfterHeader == 0:
	case o.Header != nil && !*o.Header:
		return given, option.Errorf("{skip-after-header} needs a header; without one, use {skip-rows}")
	default:
		given.Header = new(true)
	}
	return given, nil
}

func (o Options) notation() (n guess.Notation, err error) {
	n = guess.Notation{Nulls: o.Nulls, Order: guess.DateOrder(strings.ToLower(o.DateOrder)), ShortYears: o.DateOrder != ""}
	if n.ShortYears && n.Order != guess.DayFirst && n.Order != guess.MonthFirst && n.Order != guess.YearFirst {
		return n, option.Errorf("{date-order} %q is not dmy, mdy or ymd", o.DateOrder)
	}
	switch {
	case o.Decimal != "" && (o.Decimal != "." && o.Decimal != "," || o.Decimal == o.Thousands):
		return n, option.Errorf("{decimal} %q is not a point or a comma that differs from {thousands}", o.Decimal)
	case o.Decimal == "." || o.Thousands == ",":
		n.Decimal = '.'
	case o.Decimal == "," || o.Thousands == ".":
		n.Decimal = ','
	}
	if o.Thousands == none {
		n.Thousands = []string{}
	} else if o.Thousands != "" {
		n.Thousands = []string{o.Thousands}
	}
	if o.TimeZone != "" {
		n.Zone, err = zoneNamed(o.TimeZone)
	}
	return n, err
}

func zoneNamed(name string) (*time.Location, error) {
	if t, err := time.ParseInLocation("-07:00", name, time.UTC); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(name, offset), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, option.Errorf("{time-zone} %q is not a zone such as Europe/Oslo, or an offset such as +05:30", name)
	}
	return zone, nil
}
