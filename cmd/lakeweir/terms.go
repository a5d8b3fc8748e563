package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/sql"
)

// termFlags are --branch, --message and --check, which apply to a command's table as a whole.
type termFlags struct {
	branch, message string
	queries         []string
	// tables and params are those of the sql command, which its checks may use too.
	tables map[string]*lakeweir.Table
	params map[string]string
}

// addTo gives each command the flags that it can honour.
func (t *termFlags) addTo(command *cobra.Command) {
	name, flags := command.Name(), command.Flags()
	onEitherLine := slices.Contains([]string{"load", "delete", "sql", "add-files", "compact", "restore"}, name)
	reads := slices.Contains([]string{"scan", "changes", "info", "files", "history", "verify"}, name)
	commits := onEitherLine || slices.Contains([]string{"create", "alter", "publish", "commit"}, name)
	if onEitherLine || reads || name == "begin" {
		flags.StringVar(&t.branch, "branch", "", "use the Iceberg branch `NAME` in place of main")
	}
	if commits || name == "begin" || name == "erase" {
		flags.StringVar(&t.message, "message", "", "record this `text` with the commit, for history to show")
	}
	if !commits {
		return
	}
	flags.StringArrayVar(&t.queries, "check", nil,
		"commit only if the `QUERY` returns no row; in it, this is the table as the commit would leave it; may be repeated")
	// These stop before there is anything to check.
	for _, trial := range []string{"explain", "dry-run"} {
		if flags.Lookup(trial) != nil && name != "restore" && name != "publish" {
			command.MarkFlagsMutuallyExclusive("check", trial)
		}
	}
}

// underTerms returns a table that obeys the flags.
func (a *app) underTerms(table *lakeweir.Table) (*lakeweir.Table, error) {
	t := &a.terms
	if t.branch == "" && t.message == "" && len(t.queries) == 0 {
		return table, nil
	}
	table = table.OnBranch(t.branch).WithMessage(t.message)
	o := a.options()
	options := sql.Options{Memory: o.Memory, Threads: o.Threads, SpillDir: o.SpillDir, Clouds: o.Clouds, Logger: o.Logger, Tables: t.tables, Params: t.params}
	if a.catalog.address() != "" {
		options.Catalog = func(ctx context.Context, name string) (*lakeweir.Table, error) {
			other, err := a.open(ctx, name)
			if err == nil {
				other, _, err = t.forReading(ctx, other)
			}
			return other, err
		}
	}
	for _, query := range t.queries {
		check, err := sql.Check(query, options)
		if err != nil {
			return nil, usagef("--check: %w", err)
		}
		table = table.WithCheck(check)
	}
	return table, nil
}

// forReading puts a table that is only read on --branch if it has that branch.
func (t *termFlags) forReading(ctx context.Context, table *lakeweir.Table) (_ *lakeweir.Table, onBranch bool, _ error) {
	if t.branch == "" {
		return table, false, nil
	}
	refs, err := table.Refs(ctx)
	if errors.Is(err, lakeweir.ErrNoTable) {
		return table, false, nil
	}
	if slices.ContainsFunc(refs, func(ref lakeweir.Ref) bool { return ref.Name == t.branch && ref.Kind == "branch" }) {
		return table.OnBranch(t.branch), true, nil
	}
	return table, false, err
}
