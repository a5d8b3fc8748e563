package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
)

func (a *app) checkpointCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "checkpoint TABLE",
		Short: "Write a Delta checkpoint now, and trim old metadata",
		Long: `Write a Delta checkpoint now, and trim the metadata that the table no longer keeps.
Commits do this by themselves, at the table's interval.`,
		Example: "  lakeweir checkpoint lake/events",
		Args:    takes,
		RunE: a.tableAction(func(ctx context.Context, table *lakeweir.Table, _ []string) error {
			result, err := table.Checkpoint(ctx)
			if err != nil {
				return err
			}
			text := "no checkpoint was needed"
			if result.CheckpointWritten {
				text = "wrote a checkpoint"
			}
			a.report(result, fmt.Sprintf("version %d: %s", result.Version, text))
			return nil
		}),
	}
}
