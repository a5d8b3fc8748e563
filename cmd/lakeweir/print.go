package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"

	"github.com/lakeweir/lakeweir"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// printable escapes the characters by which data could command a terminal.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// grouped spells a count with commas between its thousands.
func grouped(n int64) string { return humanize.Comma(n) }

func counted(n int64, noun string) string {
	return english.Plural(int(n), noun, noun+"s")
}

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// report prints what a command has done: as JSON, as a summary, or not at all.
// The work stands even if that fails, so the exit status must not say otherwise.
func (a *app) report(result any, summary string) {
	a.status.clear()
	signal.Ignore(syscall.SIGPIPE)
	var err error
	if a.json {
		err = a.printJSON(result)
	} else if !a.quiet {
		_, err = fmt.Fprintln(a.stdout, printable(summary))
	}
	if err != nil {
		fmt.Fprintf(a.stderr, "lakeweir: warning: done, but the result could not be printed: %v\n", err)
	}
}

// write runs a write, and reports it.
func (a *app) write(run func() (lakeweir.Result, error)) error {
	started := time.Now()
	result, err := run()
	if err == nil {
		a.report(result, summary(result, time.Since(started)))
	}
	return err
}

func summary(r lakeweir.Result, took time.Duration) string {
	if r.AlreadyCommitted {
		return fmt.Sprintf("already committed; nothing was written (version %d)", r.Version)
	}
	return fmt.Sprintf("%s in %.2fs", changes(r), took.Seconds())
}

func changes(r lakeweir.Result) string {
	var parts []string
	if r.FilesAdded > 0 {
		parts = append(parts, fmt.Sprintf("added %s in %s (%s)",
			counted(r.RowsAdded, "row"), counted(r.FilesAdded, "file"), byteSize(r.BytesAdded)))
	}
	if r.RowsDeleted > 0 {
		parts = append(parts, "deleted "+counted(r.RowsDeleted, "row"))
	}
	if r.RowsRejected > 0 {
		parts = append(parts, "rejected "+counted(r.RowsRejected, "row"))
	}
	if r.RowsSuperseded > 0 {
		parts = append(parts, "left out "+counted(r.RowsSuperseded, "superseded row"))
	}
	if r.RowsSkipped > 0 {
		parts = append(parts, "skipped "+counted(r.RowsSkipped, "row"))
	}
	for _, column := range r.ColumnsRetyped {
		parts = append(parts, "retyped the column "+column)
	}
	for _, name := range r.ColumnsAdded {
		parts = append(parts, "added the column "+name)
	}
	if parts == nil {
		parts = []string{"no rows changed"}
	}
	return fmt.Sprintf("version %d: %s", r.Version, strings.Join(parts, ", "))
}

// grid prints aligned columns of text.
type grid struct{ *tabwriter.Writer }

func newGrid(out io.Writer) grid { return grid{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)} }

var inOneCell = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// row keeps any error for Flush.
func (g grid) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = inOneCell.Replace(printable(cell))
	}
	fmt.Fprintln(g, strings.Join(cells, "\t"))
}

// section starts a part whose columns are aligned by themselves.
func (g grid) section(title string) { fmt.Fprintf(g, "\n%s\n", title) }

// printList prints one JSON object a line, or a grid under a heading.
func printList[T any](a *app, items []T, heading []string, cells func(T) []string) error {
	if a.json {
		for _, item := range items {
			if err := a.printJSON(item); err != nil {
				return err
			}
		}
		return nil
	}
	g := newGrid(a.stdout)
	g.row(heading...)
	for _, item := range items {
		g.row(cells(item)...)
	}
	return g.Flush()
}

// serviceLog is the log of a command that keeps running: structured, and as JSON with --json.
func (a *app) serviceLog() *slog.Logger {
	if a.parent != nil {
		return slog.New(warnings{a})
	}
	options := &slog.HandlerOptions{ReplaceAttr: a.scrubAttr}
	if a.quiet {
		options.Level = slog.LevelWarn
	}
	if a.json {
		return slog.New(slog.NewJSONHandler(a.stderr, options))
	}
	return slog.New(slog.NewTextHandler(a.stderr, options))
}

// warnings is the log of a command that a person runs: one line for each warning.
type warnings struct{ app *app }

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (w warnings) WithAttrs([]slog.Attr) slog.Handler             { return w }
func (w warnings) WithGroup(string) slog.Handler                  { return w }

func (w warnings) Handle(_ context.Context, record slog.Record) error {
	line := record.Message
	record.Attrs(func(attr slog.Attr) bool {
		line += ": " + attr.Value.String()
		return true
	})
	line = w.app.scrub(line)
	if w.app.parent != nil {
		w.app.parent.say("warning", printable(withArguments(line)))
		return nil
	}
	_, err := fmt.Fprintf(&w.app.status, "lakeweir: warning: %s\n", printable(line))
	return err
}
