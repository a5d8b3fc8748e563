package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
)

func (a *app) restoreCommand() *cobra.Command {
	var to versionFlag
	var options lakeweir.RestoreOptions
	command := &cobra.Command{
		Use:   "restore TABLE",
		Short: "Make a new version with the rows of an earlier one",
		Long: `Make a new version with the rows, columns, partitioning and key of an earlier one.

No data is copied, and nothing is committed if a file of that version is gone. Tokens and
the list of loaded files go back too, so a corrected file loads as the bad one did.
To undo a restore, restore the version before it.`,
		Example: `  lakeweir restore lake/orders --to 41 --message 'the export had no prices'
  lakeweir restore lake/orders --to 2026-03-01T02:00:00Z --dry-run
  lakeweir restore lake/orders --to month-end`,
		Args: takes,
		RunE: a.tableAction(func(ctx context.Context, table *lakeweir.Table, _ []string) error {
			if to.moment != nil && to.moment.After(time.Now()) {
				return usagef("--to %s is still to come, so nothing would be undone; a time without a zone is UTC", to.text)
			}
			earlier, err := to.open(ctx, table)
			if err != nil {
				return err
			}
			result, err := table.Restore(ctx, earlier, options)
			if err == nil {
				a.report(result, outcome(result, options.DryRun, "restore", "restored", fmt.Sprintf("version %d", earlier.Version())))
			}
			return err
		}),
	}
	to.addAs(command, "to", "the version to go back to")
	_ = command.MarkFlagRequired("to") // This fails only for a flag that does not exist.
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "say what would change, and commit nothing")
	return command
}

func (a *app) publishCommand() *cobra.Command {
	var options lakeweir.PublishOptions
	command := &cobra.Command{
		Use:   "publish TABLE BRANCH",
		Short: "Bring a branch's commits to main",
		Long: `Bring a branch's rows and tokens to main, in one commit. The branch then equals main.

If main has moved since the branch began, the branch's changes are made again on top.
Where both have changed the same rows, keys or token, that is a conflict.`,
		Example: `  lakeweir publish lake/orders staging
  lakeweir publish lake/orders staging --check 'FROM this WHERE total < 0'`,
		Args: takes,
		RunE: a.tableAction(func(ctx context.Context, table *lakeweir.Table, rest []string) error {
			result, err := table.Publish(ctx, rest[0], options)
			if err == nil {
				a.report(result, outcome(result, options.DryRun, "publish", "published", rest[0]))
			}
			return err
		}),
	}
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "say what would change or conflict, and commit nothing")
	return command
}

// outcome sums up a commit that writes no rows of its own.
func outcome(r lakeweir.Result, dryRun bool, verb, past, what string) string {
	if dryRun {
		return fmt.Sprintf("would %s %s: add %s, delete %s", verb, what, counted(r.RowsAdded, "row"), counted(r.RowsDeleted, "row"))
	}
	return fmt.Sprintf("version %d: %s %s: added %s, deleted %s", r.Version, past, what, counted(r.RowsAdded, "row"), counted(r.RowsDeleted, "row"))
}
