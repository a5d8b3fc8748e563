package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	_ "time/tzdata" // --time-zone must work on a machine that has no zone files

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lakeweir/lakeweir"
)

// inputFlags are the options of reading files.
type inputFlags struct {
	options    lakeweir.InputOptions
	rejects    string
	maxRejects *int64
}

func (f *inputFlags) add(command *cobra.Command) {
	f.addWithoutRejects(command)
	flags := command.Flags()
	flags.StringVar(&f.rejects, "rejects", "", "add bad rows to `FILE` as JSON Lines, and commit the good ones")
	flags.Var(parsed{"N|N%", f.limitRejects}, "max-rejects", "fail if more rows are rejected (default: only if all are)")
}

func (f *inputFlags) addWithoutRejects(command *cobra.Command) {
	flags, o := command.Flags(), &f.options
	flags.StringArrayVar(&o.Include, "include", nil, "read only the files that match this `GLOB`; may be repeated")
	flags.StringArrayVar(&o.Exclude, "exclude", nil, "leave out the files that match this `GLOB`; may be repeated")
	flags.BoolVar(&o.NoFolderColumns, "no-folder-columns", false, "make no columns of folders such as dt=2026-01-01")
	flags.StringVar(&o.FileColumn, "file-column", "", "store each row's file name in this `column`")
	flags.Func("from-command", "read the output of this shell `command` in place of files, and fail unless it exits with 0", func(text string) error {
		o.Command = []string{"sh", "-c", text}
		if strings.Contains(text, "|") { // In sh, a pipeline has the status of its last part alone.
			o.Command = []string{"bash", "-o", "pipefail", "-c", text}
		}
		return nil
	})
	flags.BoolVar(&o.Unterminated, "unterminated", false, "take a pipe that ends without a line end, or without Arrow's end marker")
	addChoice(command, &o.Format, "input-format", "format of the files (default: by extension, else by content)",
		"csv", "tsv", "jsonl", "json", "parquet", "arrow", "xlsx")
	flags.StringVar(&o.Encoding, "encoding", "", "encoding of text without a byte order mark, such as windows-1252 (default utf-8)")
	flags.StringVar(&o.Delimiter, "delimiter", "", "the `character` between cells, or tab")
	flags.StringVar(&o.Quote, "quote", "", "the `character` around cells, or none")
	addGuess(flags, &o.BackslashEscapes, "backslash-escapes", `whether \" is a quote within quotes`)
	addGuess(flags, &o.SkipSpaces, "skip-spaces", "whether spaces after a delimiter are dropped")
	addGuess(flags, &o.Header, "header", "whether the first row names the columns")
	flags.BoolFunc("no-header", "the same as --header=false", func(text string) error {
		absent, err := strconv.ParseBool(text)
		o.Header = new(!absent)
		return err
	})
	flags.Var(rowCount(&o.SkipRows), "skip-rows", "lines above the header")
	flags.Var(rowCount(&o.SkipAfterHeader), "skip-after-header", "lines to leave out below the header, such as units")
	flags.Var(rowCount(&o.SkipFooter), "skip-footer", "lines to leave out below the rows, such as totals")
	flags.StringArrayVar(&o.ColumnTypes, "column-type", nil, "a `column` and its type, such as 'zip string'; may be repeated")
	flags.BoolVar(&o.KeepBlankRows, "keep-blank-rows", false, "read a row of empty cells as a row of nulls")
	flags.StringVar(&o.Sheet, "sheet", "", "a workbook's sheet, by `name` or by position from 1")
	flags.StringArrayVar(&o.Nulls, "null", nil, "a `spelling` of null in every column; may be repeated")
	flags.StringVar(&o.Decimal, "decimal", "", "the decimal `mark`: . or ,")
	flags.StringVar(&o.Thousands, "thousands", "", "the `mark` between groups of digits, or none")
	addChoice(command, &o.DateOrder, "date-order", "order of day, month and year in dates", "dmy", "mdy", "ymd")
	flags.StringVar(&o.TimeZone, "time-zone", "", "`zone` of timestamps that have none, such as Europe/Oslo (default UTC)")
}

func (f *inputFlags) limitRejects(text string) (err error) {
	var rows int64
	var percent float64
	if number, isShare := strings.CutSuffix(text, "%"); isShare {
		percent, err = strconv.ParseFloat(number, 64)
	} else {
		rows, err = strconv.ParseInt(text, 10, 64)
	}
	f.maxRejects, f.options.MaxRejectsPercent = &rows, percent
	inRange := rows >= 0 && percent >= 0 && percent <= 100
	if err != nil || !inRange {
		return errors.New("write a number of rows, or a percentage such as 0.5%")
	}
	return nil
}

// takesFiles is takes for a command whose last arguments are files, unless a flag stands for them.
func takesFiles(command *cobra.Command, args []string) error {
	if len(args) == 1 && (command.Flags().Changed("from-command") || command.Flags().Changed("mark-loaded")) {
		return nil
	}
	return takes(command, args)
}

// addGuess adds a yes-or-no flag that is detected unless it is given.
func addGuess(flags *pflag.FlagSet, into **bool, name, usage string) {
	flags.VarPF(parsed{"bool", func(text string) error {
		value, err := strconv.ParseBool(text)
		*into = &value
		return err
	}}, name, "", usage+"; --"+name+"=false says no").NoOptDefVal = "true"
}

func (f *inputFlags) withoutRejects(a *app) (lakeweir.InputOptions, error) {
	options := f.options
	options.Stdin = a.stdin
	if err := options.Validate(); err != nil {
		return options, usageError{err}
	}
	return options, nil
}

// open prepares the rejects file. It is added to, never emptied: it may hold the
// only copy of the rows that an earlier run set aside.
func (f *inputFlags) open(a *app, inputs []string) (lakeweir.InputOptions, error) {
	options, err := f.withoutRejects(a)
	switch {
	case err != nil:
		return options, err
	case f.rejects == "" && f.maxRejects != nil:
		return options, usagef("--max-rejects needs --rejects")
	case f.rejects == "" || f.maxRejects != nil && *f.maxRejects == 0 && options.MaxRejectsPercent == 0:
		return options, nil
	case f.maxRejects != nil:
		options.MaxRejects = *f.maxRejects
	}
	if err := checkNotInput(f.rejects, inputs); err != nil {
		return options, err
	}
	file, err := os.OpenFile(f.rejects, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return options, err
	}
	a.atExit(func() { _ = file.Close() }) // The load has synced it.
	options.Rejects = file
	// A new file's name must last too. Not every system can sync a folder.
	if folder, err := os.Open(filepath.Dir(f.rejects)); err == nil {
		_ = errors.Join(folder.Sync(), folder.Close())
	}
	return options, nil
}

// checkNotInput keeps rejected rows from being read as input, by this run or the next.
func checkNotInput(path string, inputs []string) error {
	place, err := filepath.Abs(path)
	for ; err == nil && place != filepath.Dir(place); place = filepath.Dir(place) {
		if target, err := os.Stat(place); err == nil && slices.ContainsFunc(inputs, func(name string) bool {
			input, err := os.Stat(name)
			return err == nil && os.SameFile(input, target)
		}) {
			return usagef("%s is part of the input; choose another place for --rejects", path)
		}
	}
	return err
}
