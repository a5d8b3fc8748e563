package lakeweir

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/file/input"
	"github.com/lakeweir/lakeweir/internal/file/message"
	"github.com/lakeweir/lakeweir/internal/op/load"
	"github.com/lakeweir/lakeweir/internal/op/remote"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// LoadOptions describes a load.
type LoadOptions struct {
	WriteOptions
	Input InputOptions
	// Cluster, if set, divides the files among its workers.
	Cluster Cluster
	// Envelope is "debezium" for JSON files of its events of change, which are applied in
	// their order to a table with a key.
	Envelope string
	// UnavailableValue is the connector's unavailable.value.placeholder, if that is not the usual one.
	UnavailableValue string
	// EpochUnits are those of times in events without a schema: s, ms, us or ns, each alone or after COLUMN=.
	EpochUnits []string
}

// InputOptions says how to read files. What is not set is detected.
type InputOptions struct {
	// Include, if set, admits only the files that one of its globs matches, and Exclude
	// leaves out those. A glob without a slash is for the name of a file or of a folder
	// above it; one with a slash is for the path below the folder that was named.
	Include, Exclude []string
	// NoFolderColumns keeps folders such as dt=2026-01-01 from being columns.
	NoFolderColumns bool
	// FileColumn names a column in which to store the name of each row's file.
	FileColumn string
	// Command is a program and its arguments, whose output is read in place of files. The
	// load fails unless it exits with status 0.
	Command []string
	// Unterminated takes CSV from a pipe without its last line end, and an Arrow stream
	// without its end marker. Stdin is a pipe if it is an [os.File], and not a regular one.
	Unterminated bool

	// Format is csv, tsv, jsonl, json, parquet, arrow or xlsx.
	Format string
	// Encoding is a name such as utf-8, utf-16le, windows-1252 or shift_jis. It is
	// for files without a byte order mark, which are otherwise UTF-8.
	Encoding string

	// Delimiter is one ASCII character, or "tab". Quote is one, or "none".
	Delimiter, Quote string
	// BackslashEscapes says whether \" stands for a quote within quotes.
	BackslashEscapes *bool
	// SkipSpaces says whether the spaces after a delimiter are dropped.
	SkipSpaces *bool
	// Header says whether the first row names the columns.
	Header *bool
	// SkipRows is the number of lines above the header.
	SkipRows *int
	// SkipAfterHeader and SkipFooter are the numbers of lines to leave out below the
	// header and below the rows. If one is nil, what looks like units or totals there
	// fails the load.
	SkipAfterHeader, SkipFooter *int
	// KeepBlankRows reads a row of empty cells as a row of nulls.
	KeepBlankRows bool
	// Sheet is a workbook's sheet, by name or by position from 1.
	Sheet string

	// ColumnTypes gives some columns their types, each as in a schema: "zip string".
	ColumnTypes []string
	// Nulls are the spellings of null in every column. By default they are NA and
	// the like, in columns that are not text.
	Nulls []string
	// Decimal is "." or ",". Thousands is the mark between groups of digits, or "none".
	Decimal, Thousands string
	// DateOrder is dmy, mdy or ymd.
	DateOrder string
	// TimeZone is that of timestamps that have none, where the column holds instants:
	// a name such as Europe/Oslo, or an offset such as +05:30. The default is UTC.
	TimeZone string

	// Stdin is what the name "-" reads.
	Stdin io.Reader
	// Rejects, if set, receives each bad row as a line of JSON, before the good
	// rows are committed. Otherwise a bad row fails the load.
	Rejects io.Writer
	// MaxRejects and MaxRejectsPercent, if not 0, fail a load that rejects more rows. One
	// that rejects every row fails unless the percentage is 100.
	MaxRejects        int64
	MaxRejectsPercent float64
	// Progress, if set, is called as rows are read, maybe concurrently. It counts
	// from zero again if the load has to start over.
	Progress func(Progress)
}

// Progress says how far a job has come.
type Progress struct {
	Rows int64
	// Fraction goes from 0 to 1, or stays 0 if the size of the job is unknown.
	Fraction float64
}

// Validate reports the first option that makes no sense, without reading anything.
func (o InputOptions) Validate() error { return o.reading(nil).Options.Check() }

func (o InputOptions) reading(files []string) load.Reading {
	return load.Reading{
		Names: files, Rejects: o.Rejects, MaxRejects: o.MaxRejects, MaxRejectsPercent: o.MaxRejectsPercent,
		Progress: progressTo(o.Progress),
		Options: input.Options{
			Choice: input.Choice{
				Include: o.Include, Exclude: o.Exclude, Command: o.Command, Unterminated: o.Unterminated,
				NoFolderColumns: o.NoFolderColumns, FileColumn: o.FileColumn,
			},
			Format: o.Format, Encoding: o.Encoding, Delimiter: o.Delimiter, Quote: o.Quote, Backslash: o.BackslashEscapes,
			SkipSpaces: o.SkipSpaces, Header: o.Header, SkipRows: o.SkipRows, KeepBlankRows: o.KeepBlankRows, Sheet: o.Sheet,
			Nulls: o.Nulls, Decimal: o.Decimal, Thousands: o.Thousands, DateOrder: o.DateOrder, TimeZone: o.TimeZone,
			SkipAfterHeader: o.SkipAfterHeader, SkipFooter: o.SkipFooter, ColumnTypes: o.ColumnTypes,
			Stdin: o.Stdin,
		},
	}
}

func progressTo(report func(Progress)) func(rows int64, fraction float64) {
	if report == nil {
		return nil
	}
	return func(rows int64, fraction float64) { report(Progress{rows, fraction}) }
}

func (o LoadOptions) internal(files []string) (load.Options, error) {
	options, err := o.WriteOptions.internal(nil)
	internal := load.Options{Format: string(o.Definition.Format), Txn: options, Reading: o.Input.reading(files)}
	internal.Options.MayBeEmpty = o.AllowEmpty
	remote.ForLoad(o.Cluster, &internal)
	envelope, envelopeErr := message.NewEnvelope(o.Envelope, o.UnavailableValue, o.EpochUnits)
	if envelope != nil {
		internal.Options.Events = &input.Events{Envelope: envelope}
	}
	return internal, cmp.Or(err, envelopeErr)
}

// Load writes the rows of files, folders, globs or URLs in one commit. They hold
// CSV, TSV, JSON Lines, JSON, Parquet, Arrow or an Excel workbook, and may be
// compressed with gzip or zstd. Columns match the table's by name, and a folder such
// as dt=2026-01-01 gives one. A row that the table cannot hold exactly is a [RowError].
func (t *Table) Load(ctx context.Context, files []string, options LoadOptions) (Result, error) {
	internal, err := options.internal(files)
	if err != nil {
		return Result{}, err
	}
	return resultOf(load.Run(ctx, t.handle(), internal))
}

// Load writes the rows of files as one attempt at a task, as [Table.Load] reads them.
func (s *TxnState) Load(ctx context.Context, task int, files []string, options InputOptions) (*CommitMessage, error) {
	return messageOf(load.Task(ctx, s.state, s.env, task, options.reading(files)))
}

// Explanation says what a load would do. Its texts are for people, and may change.
type Explanation struct {
	// Guesses lists what was detected about the input, and the option that overrides it.
	Guesses []string `json:"guesses"`
	// Columns lists the table's, each as [ParseSchema] reads it.
	Columns []string `json:"columns"`
	Stages  []Stage  `json:"stages"`
}

// Stage is one step of a write plan.
type Stage struct {
	// Name is Input, Project, Repartition, Sort, Write or Commit.
	Name   string `json:"name"`
	Detail string `json:"detail"`
}

// ExplainLoad plans a load from a sample of the files, and writes nothing. A later
// row may still widen the type of a new column.
func (t *Table) ExplainLoad(ctx context.Context, files []string, options LoadOptions) (Explanation, error) {
	internal, err := options.internal(files)
	if err != nil {
		return Explanation{}, err
	}
	planned, err := load.Explain(ctx, t.handle(), internal)
	explanation := Explanation{Guesses: append([]string{}, planned.Guesses...)}
	for _, column := range planned.Schema {
		explanation.Columns = append(explanation.Columns, schema.Schema{column}.String())
	}
	for _, stage := range planned.Stages {
		explanation.Stages = append(explanation.Stages, Stage{stage.Name, stage.Detail})
	}
	return explanation, exported(err)
}

// String lays the explanation out in lines.
func (e Explanation) String() string {
	var text strings.Builder
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(&text, "%s\n  %s\n", title, strings.Join(lines, "\n  "))
		}
	}
	stages := lists.Map(e.Stages, func(stage Stage) string { return fmt.Sprintf("%-12s %s", stage.Name, stage.Detail) })
	section("Guesses", e.Guesses)
	section("Schema", e.Columns)
	section("Plan", stages)
	return text.String()
}
