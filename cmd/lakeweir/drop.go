package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/catalog"
)

func (a *app) dropCommand() *cobra.Command {
	var options lakeweir.DropOptions
	command := &cobra.Command{
		Use:   "drop TABLE",
		Short: "Take a table out of its catalog, or remove it with its files",
		Long: `Take a table out of its catalog, so that its name is free. Its files stay, and register
brings it back. With --purge its files are removed for good, and it may be a folder's table
too. Files that were added in place stay even then, as do your own. Stop its writers first.`,
		Example: `  lakeweir drop sales.orders_old --catalog glue:
  lakeweir drop lake/scratch --purge --dry-run`,
		Args: takes,
		RunE: a.tableAction(func(ctx context.Context, table *lakeweir.Table, _ []string) error {
			done, err := table.Drop(ctx, options)
			if err == nil {
				a.report(done, dropSummary(done, options))
			}
			return err
		}),
	}
	command.Flags().BoolVar(&options.Purge, "purge", false, "remove the table's files too, for good")
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "list what would be removed, and change nothing")
	return command
}

func dropSummary(r lakeweir.DropResult, o lakeweir.DropOptions) string {
	dropped, removed := "dropped ", "removed"
	if o.DryRun {
		dropped, removed = "would drop ", "remove"
	}
	text := dropped + r.Table
	switch {
	case r.MetadataFile != "":
		text += "; its files stay, and it can be registered at " + r.MetadataFile
	case !o.Purge:
		text += "; its files stay, and it can be registered at " + r.Location
	case r.FilesRemoved > 0:
		text += fmt.Sprintf(", and %s %s (%s)", removed, counted(r.FilesRemoved, "file"), byteSize(r.BytesFreed))
	}
	if r.FilesLeft > 0 {
		text += fmt.Sprintf("; %s keeps %s of others", r.Location, counted(r.FilesLeft, "file"))
	}
	return strings.Join(append(r.Paths, text), "\n")
}

// named is a catalog's new entry.
type named struct {
	Table string `json:"table"`
	// From is the table's former name, or its location.
	From string `json:"from"`
}

func (a *app) renameCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rename OLD NEW",
		Short: "Give a catalog's table another name",
		Long: `Give a catalog's table another name, which may be in a new namespace. Its files stay
where they are. Stop its writers first: they would make a new table under the old name.`,
		Example: `  lakeweir rename sales.orders sales.orders_old --catalog sqlite:lake/catalog.db`,
		Args:    takes,
		RunE: a.action(func(ctx context.Context, args []string) error {
			if isPath(args[0]) || isPath(args[1]) {
				return usagef("rename is for the tables of a catalog; move a folder as you would any other, and then run `lakeweir relocate` on it")
			}
			connected, err := a.connect(ctx)
			if err == nil {
				err = connected.Rename(ctx, args[0], args[1], a.options())
			}
			if err == nil {
				a.report(named{args[1], args[0]}, fmt.Sprintf("renamed %s to %s", args[0], args[1]))
			}
			return err
		}),
	}
}

func (a *app) registerCommand() *cobra.Command {
	var options catalog.RegisterOptions
	command := &cobra.Command{
		Use:   "register NAME LOCATION",
		Short: "Give a name in a catalog to a table that exists",
		Long: `Give a name in a catalog to a table that exists. LOCATION is its folder or, for an Iceberg
table that a catalog has written, its latest metadata file. From then on, write to it by
that name alone.`,
		Example: `  lakeweir register sales.orders lake/orders --catalog sqlite:lake/catalog.db`,
		Args:    takes,
		RunE: a.action(func(ctx context.Context, args []string) error {
			connected, err := a.connect(ctx)
			if err == nil {
				options.Options = a.options()
				err = connected.Register(ctx, args[0], args[1], options)
			}
			if err == nil {
				a.report(named{args[0], args[1]}, fmt.Sprintf("registered %s as %s", args[1], args[0]))
			}
			return err
		}),
	}
	command.Flags().BoolVar(&options.Force, "force", false, "take a metadata file although a later one lies beside it")
	return command
}

func (a *app) relocateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "relocate TABLE",
		Short: "Make an Iceberg table writable again after its folder was moved or copied",
		Long: `Iceberg's metadata names each file by its whole path. After the table's folder was moved or
copied, write that metadata anew for where it is now. Its rows, versions, tags and tokens
stay, no data is copied, and the original of a copy is left alone. Delta needs none of this.`,
		Example: `  mv lake/orders archive/orders && lakeweir relocate archive/orders`,
		Args:    takes,
		RunE: a.tableAction(func(ctx context.Context, table *lakeweir.Table, _ []string) error {
			done, err := table.Relocate(ctx)
			text := "the table is where its metadata says; nothing was written"
			if done.MovedFrom != "" {
				text = fmt.Sprintf("relocated the table from %s to %s", done.MovedFrom, done.Location)
			}
			if err == nil {
				a.report(done, text)
			}
			return err
		}),
	}
}
