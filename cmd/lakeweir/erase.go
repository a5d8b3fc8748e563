package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/value/expr"
)

func (a *app) eraseCommand() *cobra.Command {
	var options lakeweir.EraseOptions
	var reading inputFlags
	var where string
	var files []string
	var yes, dryRun bool
	command := &cobra.Command{
		Use:   "erase TABLE",
		Short: "Remove rows from every version and every file, for good",
		Long: `Remove rows from every version of a table, and their values from every file: also rows
that were deleted earlier, statistics, change files, partition folders and a stream's key
index. Versions that had the rows can no longer be read. Other writers may go on.

Without --yes it only shows what it would cost. It ends with a search of what is left, and
fails naming whatever still holds the rows. It can be run again after any failure.`,
		Example: `  lakeweir erase lake/users --where "email = 'ann@example.com'" --dry-run
  lakeweir erase lake/users --keys erased.csv --yes
  lakeweir erase lake/events --keys users.csv --key user_id --yes`,
		Args: takes,
		RunE: a.tableAction(func(ctx context.Context, table *lakeweir.Table, _ []string) error {
			if (where == "") == (len(files)+len(reading.options.Command) == 0) {
				return usagef("give either --where or --keys")
			}
			input, err := reading.withoutRejects(a)
			if err != nil {
				return err
			}
			options.DryRun = dryRun || !yes
			started := time.Now()
			var done lakeweir.EraseResult
			if where != "" {
				done, err = table.Erase(ctx, expr.InZone(input.TimeZone, where), options)
			} else {
				done, err = table.EraseKeysIn(ctx, files, input, options)
			}
			if err == nil || errors.Is(err, lakeweir.ErrStillHeld) {
				a.report(done, erasureSummary(done, time.Since(started)))
			}
			if err == nil && !yes && !dryRun {
				return option.Errorf("nothing was erased; it cannot be undone, so add {yes}")
			}
			return err
		}),
	}
	flags := command.Flags()
	flags.StringVar(&where, "where", "", "erase the rows for which this SQL `predicate` is true")
	flags.StringArrayVar(&files, "keys", nil, "erase the rows whose keys are in `FILE`; may be repeated")
	flags.Var(names(&options.Key), "key", "columns to match by, in a table that has no key")
	flags.BoolVar(&yes, "yes", false, "erase, and give up the versions that had the rows")
	flags.BoolVar(&dryRun, "dry-run", false, "show what it would cost, and change nothing")
	flags.Var(parsed{"duration", func(text string) error {
		grace, err := parseRetention(text)
		options.Grace = &grace
		return err
	}}, "grace", "time for running reads and writes to finish before their files go (default 1s)")
	flags.BoolVar(&options.Force, "force", false, "also remove recent uncommitted files with the rows, which breaks a write that is running")
	flags.StringVar(&options.StateDir, "state-dir", "", "the `folder` that serve or follow was given, if the table does not name it")
	reading.addWithoutRejects(command)
	return command
}

func erasureSummary(r lakeweir.EraseResult, took time.Duration) string {
	form := "version %d: erased %s, rewrote %s (%s), gave up %s, cleaned %s, removed %s (%s)"
	if r.DryRun {
		form = "version %d: would erase %s, rewrite %s (%s), give up %s, clean %s, remove %s (%s)"
	}
	text := fmt.Sprintf(form, r.Version, counted(r.RowsErased, "live row"), counted(r.FilesRewritten, "file"), byteSize(r.BytesRewritten),
		counted(r.VersionsExpired, "version"), counted(r.MetadataFilesCleaned, "metadata file"),
		counted(r.FilesRemoved, "file"), byteSize(r.BytesFreed))
	if !r.DryRun {
		return fmt.Sprintf("%s in %.2fs", text, took.Seconds())
	}
	lines := []string{text}
	for _, holder := range r.Holders {
		lines = append(lines, fmt.Sprintf("%s would still hold the rows: %s", holder.Name, holder.Remedy))
	}
	return strings.Join(lines, "\n")
}
