package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/value/expr"
)

func (a *app) deleteCommand() *cobra.Command {
	var options lakeweir.DeleteOptions
	var reading inputFlags
	var where string
	var files []string
	command := &cobra.Command{
		Use:   "delete TABLE",
		Short: "Delete the rows that match a predicate, or a list of keys",
		Long: `Delete the rows that match a predicate, or a list of keys, in one commit.

Rows are marked as deleted where the table allows it; otherwise their files are
rewritten. A file whose rows all match is dropped. The files given to --keys are read
as load reads them, and their columns other than the key's are ignored.
Earlier versions keep the rows: see erase.`,
		Example: `  lakeweir delete lake/logs --where "at < '2025-01-01'"
  lakeweir delete lake/users --keys erased.csv --token erasure:7
  lakeweir delete lake/events --keys users.csv --key user_id`,
		Args: takes,
		RunE: a.tableAction(func(ctx context.Context, table *lakeweir.Table, _ []string) error {
			run := a.write
			if options.DryRun {
				run = a.previewDelete
			}
			switch {
			case options.DryRun && reading.rejects != "":
				return usagef("a dry run sets no rows aside; leave --rejects out")
			case (where == "") == (len(files)+len(reading.options.Command) == 0):
				return usagef("give either --where or --keys")
			case where != "":
				where = expr.InZone(reading.options.TimeZone, where)
				return run(func() (lakeweir.Result, error) { return table.Delete(ctx, where, options) })
			}
			input, err := reading.open(a, files)
			if err != nil {
				return err
			}
			return run(func() (lakeweir.Result, error) { return table.DeleteKeysIn(ctx, files, input, options) })
		}),
	}
	flags := command.Flags()
	flags.StringVar(&where, "where", "", "delete the rows for which this SQL `predicate` is true")
	flags.StringArrayVar(&files, "keys", nil, "delete the rows whose keys are in `FILE`; may be repeated")
	flags.Var(names(&options.Key), "key", "columns to match by, in a table that has no key")
	flags.BoolVar(&options.DryRun, "dry-run", false, "count the rows that would be deleted, and change nothing")
	addTokenFlag(command, &options.Token)
	reading.add(command)
	return command
}

func (a *app) previewDelete(count func() (lakeweir.Result, error)) error {
	result, err := count()
	if err == nil {
		a.report(result, fmt.Sprintf("version %d: would delete %s", result.Version, counted(result.RowsDeleted, "row")))
	}
	return err
}
