package main

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

func (a *app) alterCommand() *cobra.Command {
	var edits lakeweir.Alteration
	command := &cobra.Command{
		Use:   "alter TABLE",
		Short: "Change a table's columns, key, order, partitioning or properties",
		Long: `Change a table's definition in one commit. Only --retype-column rewrites data, where the
format needs it. A new order or partitioning applies to new files, and to old ones when
they are compacted.`,
		Example: `  lakeweir alter lake/orders --add-column 'note string' --add-column 'address.zip string'
  lakeweir alter lake/orders --rename-column qty=quantity --widen-column 'id long'
  lakeweir alter lake/orders --retype-column 'price decimal(12,2)'
  lakeweir alter lake/orders --sort-by at --property owner=sales
  lakeweir alter lake/orders --format both`,
		Args: takes,
		RunE: a.tableAction(func(ctx context.Context, table *lakeweir.Table, _ []string) error {
			if reflect.ValueOf(edits).IsZero() {
				return usagef("say what to change")
			}
			result, err := table.Alter(ctx, edits)
			if err == nil {
				a.report(result, fmt.Sprintf("version %d: altered %s", result.Version, table.Name()))
			}
			return err
		}),
	}
	flags := command.Flags()
	flags.StringArrayVar(&edits.AddColumns, "add-column", nil, "add a column, given as `'NAME TYPE'`")
	flags.StringArrayVar(&edits.WidenColumns, "widen-column", nil, "give a column a wider type, as `'NAME TYPE'`")
	flags.StringArrayVar(&edits.RetypeColumns, "retype-column", nil, "give a column any type that keeps its values, as `'NAME TYPE'`")
	flags.Var(pairs(&edits.RenameColumns, "OLD=NEW"), "rename-column", "rename a column")
	flags.StringArrayVar(&edits.DropColumns, "drop-column", nil, "drop the column `NAME`")
	flags.StringArrayVar(&edits.AllowNulls, "allow-nulls", nil, "make the required column `NAME` optional")
	flags.Var(addsUp{parsed{"a,b", func(text string) error {
		edits.Key = cmp.Or(edits.Key, new([]string))
		return names(edits.Key).Set(text)
	}}}, "key", "set the key; '' removes it")
	flags.Var(parsed{"column", func(text string) error { edits.OrderColumn = &text; return nil }},
		"order-column", "set the column whose greatest value wins among the rows of a key; '' removes it")
	flags.Var(parsed{"keep|null", func(text string) error {
		edits.MissingColumns = &text
		return format.Missing(text).Check()
	}}, "missing-columns", "set what upserts do with a column that their input lacks; '' removes the choice")
	flags.Var(optionalTerms(&edits.SortBy), "sort-by", "set the order; '' removes it")
	flags.Var(optionalTerms(&edits.PartitionBy), "partition-by", "set the partitioning (Iceberg); '' removes it")
	flags.Var(pairs(&edits.SetProperties, "K=V"), "property", "set a property")
	flags.StringArrayVar(&edits.UnsetProperties, "unset-property", nil, "remove the property `K`")
	addChoice(command, &edits.Format, "format", "give the table both formats, or only its leading one again", "iceberg", "delta", "both")
	flags.Var(formatVersion(&edits.FormatVersion), "format-version", "upgrade an Iceberg table")
	return command
}

func optionalTerms(into **string) parsed {
	return parsed{"terms", func(text string) error { *into = &text; return nil }}
}
