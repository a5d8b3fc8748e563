package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
)

func (a *app) createCommand() *cobra.Command {
	var definition lakeweir.Definition
	command := &cobra.Command{
		Use:   "create TABLE",
		Short: "Make an empty table",
		Example: `  lakeweir create lake/orders --schema 'id long not null, at timestamptz, price decimal(10,2)' --key id
  lakeweir create lake/events --format delta --schema 'at timestamptz, tags list<string>' --partition-by 'day(at)'`,
		Args: takes,
		RunE: a.tableAction(func(ctx context.Context, table *lakeweir.Table, _ []string) error {
			if definition.Schema == nil {
				return usagef("--schema is missing")
			}
			result, err := table.Create(ctx, definition)
			if err != nil {
				return err
			}
			text := fmt.Sprintf("version %d: created %s", result.Version, table.Name())
			for _, name := range result.ColumnsAdded {
				text += ", added the column " + name
			}
			a.report(result, text)
			return nil
		}),
	}
	addDefinitionFlags(command, &definition)
	return command
}
