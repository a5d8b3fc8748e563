package main

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

type tableInfo struct {
	Location      string            `json:"location"`
	Format        lakeweir.Format   `json:"format"`
	FormatVersion int               `json:"format_version,omitempty"`
	Protocol      string            `json:"protocol"`
	Version       int64             `json:"version"`
	SnapshotID    int64             `json:"snapshot_id,omitempty,string"`
	Columns       []columnInfo      `json:"columns"`
	PartitionBy   string            `json:"partition_by"`
	SortBy        string            `json:"sort_by"`
	Key           []string          `json:"key"`
	Properties    map[string]string `json:"properties"`
	Tokens        map[string]int64  `json:"tokens"`
	Rows          int64             `json:"rows"`
	DeletedRows   int64             `json:"deleted_rows"`
	Files         int64             `json:"files"`
	Bytes         int64             `json:"bytes"`
	Health        health            `json:"health"`
}

type columnInfo struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Required bool   `json:"required"`
	Identity string `json:"identity,omitempty"`
}

func (a *app) infoCommand() *cobra.Command {
	at := versionFlag{where: new(whereFlags)}
	var command *cobra.Command
	command = &cobra.Command{
		Use:   "info TABLE",
		Short: "Show a table's schema, layout and health",
		Example: `  lakeweir info lake/trips
  lakeweir info lake/trips --json`,
		Args: takes,
		RunE: a.snapshotAction(&at, func(ctx context.Context, snapshot *lakeweir.Snapshot) error {
			info, err := infoOf(ctx, snapshot)
			if err == nil {
				err = info.Health.advise(ctx, snapshot, command.Flags().Arg(0))
			}
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(info)
			}
			return a.printInfo(info)
		}),
	}
	at.add(command)
	at.where.addZone(command)
	return command
}

func infoOf(ctx context.Context, snapshot *lakeweir.Snapshot) (tableInfo, error) {
	d := snapshot.Definition()
	info := tableInfo{
		Location: snapshot.Location(), Format: d.Format, FormatVersion: d.FormatVersion, Protocol: snapshot.Protocol(),
		Version: snapshot.Version(), SnapshotID: snapshot.SnapshotID(),
		PartitionBy: d.PartitionBy, SortBy: d.SortBy, Key: append([]string{}, d.Key...), Properties: map[string]string{},
	}
	maps.Copy(info.Properties, d.Properties)
	columns, err := schema.FromArrow(d.Schema)
	if err != nil {
		return info, err
	}
	for _, column := range columns {
		described := columnInfo{Name: column.Name, Type: column.Type.String(), Required: column.Required}
		if column.Identity != nil {
			described.Identity = column.Identity.String()
		}
		info.Columns = append(info.Columns, described)
	}
	tokens, err := snapshot.Tokens(ctx)
	if err != nil {
		return info, err
	}
	info.Tokens = map[string]int64{}
	for _, token := range tokens {
		info.Tokens[token.App] = token.N
	}
	files, err := snapshot.Files(ctx, "")
	for _, file := range files {
		info.Files++
		info.Bytes += file.Bytes
		info.Rows += file.Rows - file.DeletedRows
		info.DeletedRows += file.DeletedRows
	}
	info.Health = healthOf(files)
	return info, err
}

func (a *app) printInfo(info tableInfo) error {
	g := newGrid(a.stdout)
	for _, line := range [][2]string{
		{"location", info.Location},
		{"format", string(info.Format) + " (" + info.Protocol + ")"},
		{"version", strconv.FormatInt(info.Version, 10)},
		{"partition by", info.PartitionBy},
		{"sort by", info.SortBy},
		{"key", strings.Join(info.Key, ",")},
		{"rows", grouped(info.Rows)},
		{"files", grouped(info.Files) + " (" + byteSize(info.Bytes).String() + ")"},
	} {
		if line[1] != "" {
			g.row(line[:]...)
		}
	}
	g.section("columns")
	for _, column := range info.Columns {
		if column.Required {
			column.Type += " not null"
		}
		g.row("  "+column.Name, strings.TrimSpace(column.Type+" "+column.Identity))
	}
	if len(info.Properties) > 0 {
		g.section("properties")
	}
	for _, name := range slices.Sorted(maps.Keys(info.Properties)) {
		const longest = 80
		value := []rune(info.Properties[name])
		if len(value) > longest {
			value = append(value[:longest], []rune("… (--json has all)")...)
		}
		g.row("  "+name, string(value))
	}
	if len(info.Tokens) > 0 {
		g.section("tokens")
	}
	for _, app := range slices.Sorted(maps.Keys(info.Tokens)) {
		g.row("  "+app, strconv.FormatInt(info.Tokens[app], 10))
	}
	info.Health.print(g)
	return g.Flush()
}
