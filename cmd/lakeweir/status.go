package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
)

// many is the tables below a folder, or in a catalog.
type many struct {
	tables []*lakeweir.Table
	// root is the folder as it was typed, and location its canonical form.
	root, location string
}

// openMany takes a command's argument for a namespace, if there is a catalog and it is no path.
func (a *app) openMany(ctx context.Context, args []string) (m many, err error) {
	within := strings.Join(args, "")
	if a.catalog.address() != "" && !isPath(within) {
		connected, err := a.connect(ctx)
		if err == nil {
			m.tables, err = connected.OpenAll(ctx, within, a.options())
		}
		return m, err
	}
	if within == "" {
		return m, usagef("this needs a folder or a catalog; give ROOT or --catalog, or set LAKEWEIR_CATALOG")
	}
	if m.location, err = store.Canonical(within); err == nil {
		m.root = strings.TrimRight(within, "/")
		m.tables, err = lakeweir.Tables(ctx, within, a.options())
	}
	return m, err
}

// spell returns a table's name as other commands take it, and as short as the root was.
func (m many) spell(name string) string {
	if relative, below := store.Within(m.location, name); below && m.location != "" {
		return m.root + "/" + relative
	}
	return name
}

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status [ROOT]",
		Short: "Show the health and the last commit of many tables",
		Long: `Show the last commit, size, small files and deleted share of each table below a folder,
or in a catalog or one of its namespaces, and what it needs: compact or vacuum.
If a table cannot be read, the others are still shown, and the exit status is 1.`,
		Example: `  lakeweir status lake
  lakeweir status sales --catalog glue: --json`,
		Args: takes,
		RunE: a.action(func(ctx context.Context, args []string) error {
			m, err := a.openMany(ctx, args)
			if err != nil {
				return err
			}
			all, failed := lakeweir.Status(ctx, m.tables...)
			for i := range all {
				all[i].Table = m.spell(all[i].Table)
			}
			heading := []string{"table", "format", "version", "last commit", "rows", "size", "files", "small", "deleted", "needs"}
			if err := printList(a, all, heading, statusCells); err != nil {
				return err
			}
			return failed
		}),
	}
}

func statusCells(s lakeweir.TableStatus) []string {
	if s.Error != "" {
		return []string{s.Table, string(s.Format), "", "", "", "", "", "", "", "cannot be read"}
	}
	committed, needs := "", strings.Join(s.Needs, ", ")
	if !s.LastCommit.IsZero() {
		committed = s.LastCommit.Format(time.RFC3339)
	}
	if s.ReadOnly != "" {
		needs = strings.TrimSpace(needs + " (read-only)")
	}
	return []string{
		s.Table, string(s.Format), fmt.Sprint(s.Version), committed, grouped(s.Rows), byteSize(s.Bytes).String(),
		grouped(s.Files), grouped(s.SmallFiles), fmt.Sprintf("%.1f%%", 100*s.DeletedShare), needs,
	}
}

func (a *app) maintainCommand() *cobra.Command {
	var options lakeweir.MaintainOptions
	command := &cobra.Command{
		Use:   "maintain [ROOT]",
		Short: "Compact and vacuum the tables that need it, the neediest first",
		Long: `Compact and vacuum each table below a folder, or in a catalog or one of its namespaces,
that needs it, the neediest first and all within one --memory. Each keeps the versions of
its own retention, and other writers may go on. One table's failure does not stop the others.`,
		Example: `  lakeweir maintain lake --dry-run
  lakeweir maintain s3://acme/lake --max-time 30m --memory 4GiB
  lakeweir maintain --catalog glue:`,
		Args: takes,
		RunE: a.action(func(ctx context.Context, args []string) error {
			m, err := a.openMany(ctx, args)
			if err != nil {
				return err
			}
			all, failed := lakeweir.Maintain(ctx, m.tables, options)
			for _, done := range all {
				done.Table = m.spell(done.Table)
				if a.json || len(done.Needs) > 0 || done.Error != "" {
					a.report(done, done.Table+": "+upkeepSummary(done, options.DryRun))
				}
			}
			idle := lists.Sum(all, func(r lakeweir.MaintainResult) int64 {
				if len(r.Needs) > 0 || r.Error != "" {
					return 0
				}
				return 1
			})
			if !a.json && (idle > 0 || len(all) == 0) {
				a.report(nil, fmt.Sprintf("nothing to do for %s of %s", grouped(idle), counted(int64(len(all)), "table")))
			}
			return failed
		}),
	}
	command.Flags().Var(parsed{"duration", func(text string) (err error) {
		options.MaxTime, err = parseRetention(text)
		options.MaxTime = max(options.MaxTime, time.Nanosecond)
		return err
	}}, "max-time", "stop after this long, such as 30m, and leave the rest for the next run")
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "list the work in its order, and change nothing")
	return command
}

func upkeepSummary(r lakeweir.MaintainResult, dryRun bool) string {
	var parts []string
	if dryRun && r.Error == "" {
		return "would " + strings.Join(r.Needs, " and ")
	}
	if r.Commits > 0 {
		parts = append(parts, fmt.Sprintf("rewrote %s as %s", counted(r.FilesRewritten, "file"), counted(r.FilesAdded, "file")))
	}
	if r.VersionsExpired+r.FilesRemoved > 0 {
		parts = append(parts, fmt.Sprintf("expired %s, removed %s (%s)",
			counted(r.VersionsExpired, "version"), counted(r.FilesRemoved, "file"), byteSize(r.BytesFreed)))
	}
	switch {
	case r.Error != "":
		parts = append(parts, "failed")
	case r.Postponed:
		parts = append(parts, "left for the next run")
	case parts == nil:
		parts = append(parts, "another process came first")
	}
	return strings.Join(parts, ", ")
}
