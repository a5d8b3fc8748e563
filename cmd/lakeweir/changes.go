package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
)

func (a *app) changesCommand() *cobra.Command {
	var since, until versionFlag
	var options lakeweir.ChangesOptions
	var output outputFlags
	command := &cobra.Command{
		Use:   "changes TABLE",
		Short: "Read the rows that changed after a version",
		Long: `Read the rows that changed after a version or a time, whoever wrote the table.

Each has _change_type (insert, delete, update_preimage or update_postimage), and the
version and the time of its commit. Rows that only moved to another file are left out.`,
		Example: `  lakeweir changes lake/orders --since 41
  lakeweir changes lake/orders --since 2026-03-01 --until 2026-03-02 --net --output day.parquet`,
		Args: takes,
		RunE: a.tableAction(func(ctx context.Context, table *lakeweir.Table, _ []string) error {
			later, err := until.open(ctx, table)
			if err == nil {
				later, err = a.parent.pin(ctx, table, later)
			}
			if err != nil {
				return err
			}
			earlier, err := openSince(ctx, table, since, later)
			if err != nil {
				return err
			}
			rows, err := later.Changes(ctx, earlier, options)
			if err != nil {
				return err
			}
			defer rows.Release()
			return output.write(a, rows)
		}),
	}
	since.addAs(command, "since", "leave out this version and those before it; -1 is the time before the table")
	until.addAs(command, "until", "stop at this version (default: the latest)")
	_ = command.MarkFlagRequired("since") // This fails only for a flag that does not exist.
	command.Flags().BoolVar(&options.Net, "net", false, "give only the difference between the two versions, not each commit's")
	output.add(command)
	return command
}

// openSince returns nil for a version or a time before the table was made.
func openSince(ctx context.Context, table *lakeweir.Table, since versionFlag, later *lakeweir.Snapshot) (*lakeweir.Snapshot, error) {
	if since.version != nil && isBeforeTable(*since.version, later) {
		return nil, nil
	}
	earlier, err := since.open(ctx, table)
	if since.moment == nil || !errors.Is(err, lakeweir.ErrVersionExpired) {
		return earlier, err
	}
	commits, historyErr := later.History(ctx)
	if len(commits) > 0 && isBeforeTable(commits[0].Version-1, later) && since.moment.Before(commits[0].Time) {
		return nil, nil
	}
	return nil, errors.Join(err, historyErr)
}

// isBeforeTable knows that Iceberg counts its versions from 1.
func isBeforeTable(version int64, of *lakeweir.Snapshot) bool {
	return version < 0 || version == 0 && of.Leader() == lakeweir.Iceberg && of.Definition().FormatVersion > 1
}
