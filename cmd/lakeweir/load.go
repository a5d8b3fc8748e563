package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
)

func (a *app) loadCommand() *cobra.Command {
	var options lakeweir.LoadOptions
	var reading inputFlags
	var server temporalFlags
	var fresh newFilesFlags
	var explain bool
	command := &cobra.Command{
		Use:   "load TABLE FILE...",
		Short: "Load files into a table in one commit, making the table if need be",
		Long: `Load files into a table in one commit, making the table if need be.

FILE is a file, a folder, a glob, a URL, or - for standard input. It holds CSV, TSV,
JSON Lines, JSON, Parquet, Arrow or an Excel workbook, and may be compressed with
gzip or zstd. Columns match the table's by name, and a folder such as dt=2026-01-01
gives one. A row that the table cannot hold exactly fails the load, and leaves the
table as it was.`,
		Example: `  lakeweir load lake/matches results.csv --partition-by 'year(date)' --sort-by date
  lakeweir load lake/orders 'exports/*.parquet' --format delta --key id --token nightly:42
  lakeweir load lake/logs today.jsonl.gz --evolve --rejects bad.jsonl
  lakeweir load lake/raw landing/ --new-files --min-age 2m --bad-files skip
  lakeweir load lake/users --mode overwrite --from-command 'psql --csv -c "TABLE users"'
  lakeweir load lake/survey answers.csv --explain`,
		Args: takesFiles,
		RunE: a.tableAction(func(ctx context.Context, table *lakeweir.Table, files []string) (err error) {
			if explain {
				if options.Input, err = reading.withoutRejects(a); err != nil {
					return err
				}
				return a.explain(table.ExplainLoad(ctx, files, options))
			}
			if options.Input, err = reading.open(a, files); err != nil {
				return err
			}
			if options.Cluster, err = server.cluster(ctx, a); err != nil {
				return err
			}
			options.Input.Progress = a.progress()
			if fresh.only || fresh.mark {
				return fresh.load(ctx, a, table, files, options)
			}
			return a.write(func() (lakeweir.Result, error) { return table.Load(ctx, files, options) })
		}),
	}
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		args = fresh.claimPause(args)
		if err := fresh.check(command); err != nil {
			return err
		}
		return run(command, args)
	}
	addWriteFlags(command, &options.WriteOptions)
	command.Flags().BoolVar(&explain, "explain", false, "print the guesses, the schema and the plan, and load nothing")
	addEnvelopeFlags(command, &options.Envelope, &options.UnavailableValue, &options.EpochUnits)
	fresh.addToLoad(command)
	reading.add(command)
	server.addToJob(command)
	command.Flags().Var(size(&server.options.TaskBytes), "task-size", "input for each task, with --temporal (default 1GiB)")
	return command
}

func (a *app) explain(explanation lakeweir.Explanation, err error) error {
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(explanation)
	}
	_, err = fmt.Fprint(a.stdout, printable(explanation.String()))
	return err
}
