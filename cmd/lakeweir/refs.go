package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
)

func (a *app) tagCommand() *cobra.Command {
	return a.naming((*lakeweir.Table).Tag, (*lakeweir.Table).DeleteTag, &cobra.Command{
		Use:   "tag TABLE NAME",
		Short: "Give a version a name, and keep it",
		Long: `Give a version a name, which then stands wherever a version can. vacuum keeps its files.

In Iceberg this is the format's own tag. Delta has none, so only lakeweir knows of it,
and another engine's VACUUM removes the version's files all the same.`,
		Example: `  lakeweir tag lake/orders month-end
  lakeweir tag lake/orders before-fix --at 41
  lakeweir tag lake/orders before-fix --delete`,
	})
}

func (a *app) branchCommand() *cobra.Command {
	return a.naming((*lakeweir.Table).Branch, (*lakeweir.Table).DeleteBranch, &cobra.Command{
		Use:   "branch TABLE NAME",
		Short: "Start an Iceberg branch, to write where readers do not look",
		Long: `Start a branch of an Iceberg table. Reads and writes reach it with --branch, and publish
brings it to main. It has its own rows and tokens, and the table's columns.`,
		Example: `  lakeweir branch lake/orders staging
  lakeweir load lake/orders today.csv --branch staging
  lakeweir branch lake/orders staging --delete`,
	})
}

// naming completes a command that makes and removes one kind of name.
func (a *app) naming(
	create func(*lakeweir.Table, context.Context, string, *lakeweir.Snapshot) (lakeweir.Ref, error),
	remove func(*lakeweir.Table, context.Context, string, lakeweir.DeleteRefOptions) (lakeweir.Ref, error),
	command *cobra.Command,
) *cobra.Command {
	var at versionFlag
	var removes bool
	var options lakeweir.DeleteRefOptions
	run := func(ctx context.Context, table *lakeweir.Table, name string) (lakeweir.Ref, error) {
		if removes {
			return remove(table, ctx, name, options)
		}
		version, err := at.open(ctx, table)
		if err != nil {
			return lakeweir.Ref{}, err
		}
		return create(table, ctx, name, version)
	}
	command.Args = takes
	command.RunE = a.tableAction(func(ctx context.Context, table *lakeweir.Table, rest []string) error {
		ref, err := run(ctx, table, rest[0])
		wording := "%s %s is at version %d"
		if options.DryRun {
			wording = "would delete the %s %s, at version %d"
		} else if removes {
			wording = "deleted the %s %s, which was at version %d"
		}
		if err == nil {
			a.report(ref, fmt.Sprintf(wording, ref.Kind, ref.Name, ref.Version))
		}
		return err
	})
	at.addAs(command, "at", "the version (default: the latest)")
	command.Flags().BoolVar(&removes, "delete", false, "remove the name; what only it kept goes with a later vacuum")
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "say what --delete would remove")
	command.MarkFlagsMutuallyExclusive("at", "delete")
	return command
}

func (a *app) refsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "refs TABLE",
		Short:   "List a table's tags and branches",
		Example: "  lakeweir refs lake/orders\n  lakeweir refs lake/orders --json",
		Args:    takes,
		RunE: a.tableAction(func(ctx context.Context, table *lakeweir.Table, _ []string) error {
			refs, err := table.Refs(ctx)
			if err != nil {
				return err
			}
			return printList(a, refs, []string{"name", "kind", "version", "time"}, func(r lakeweir.Ref) []string {
				return []string{r.Name, r.Kind, strconv.FormatInt(r.Version, 10), r.Time.Format(time.RFC3339)}
			})
		}),
	}
}
