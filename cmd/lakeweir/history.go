package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
)

func (a *app) historyCommand() *cobra.Command {
	var at versionFlag
	var byFile bool
	command := &cobra.Command{
		Use:   "history TABLE",
		Short: "List a table's commits, oldest first",
		Example: `  lakeweir history lake/trips
  lakeweir history lake/trips --json
  lakeweir history lake/raw --files`,
		Args: takes,
		RunE: a.snapshotAction(&at, func(ctx context.Context, snapshot *lakeweir.Snapshot) error {
			if byFile {
				return a.printLoadedFiles(ctx, snapshot)
			}
			commits, err := snapshot.History(ctx)
			if err != nil {
				return err
			}
			heading := []string{"version", "time", "operation", "+rows", "-rows", "+files", "-files", "+bytes", "engine", "token", "inputs", "message"}
			return printList(a, commits, heading, func(c lakeweir.Commit) []string {
				return []string{
					strconv.FormatInt(c.Version, 10), c.Time.Format(time.RFC3339), c.Operation,
					grouped(c.RowsAdded), grouped(c.RowsDeleted), grouped(c.FilesAdded), grouped(c.FilesRemoved),
					byteSize(c.BytesAdded).String(), strings.TrimSpace(c.Engine + " " + c.EngineOperation), c.Token, inputsOf(c), c.Message,
				}
			})
		}),
	}
	at.add(command)
	command.Flags().BoolVar(&byFile, "files", false, "list the files that --new-files knows, with the commit that took each")
	return command
}

// inputsOf names where a commit's rows came from, briefly. The JSON has more.
func inputsOf(c lakeweir.Commit) string {
	const shown = 2
	if c.RestoredVersion != nil {
		return fmt.Sprintf("version %d", *c.RestoredVersion)
	}
	names := c.Inputs[:min(len(c.Inputs), shown)]
	text := strings.Join(names, " ")
	if more := int64(len(c.Inputs)-len(names)) + c.MoreInputs; more > 0 {
		text += " and " + grouped(more) + " more"
	}
	return text
}

func (a *app) printLoadedFiles(ctx context.Context, snapshot *lakeweir.Snapshot) error {
	files, err := snapshot.LoadedFiles(ctx)
	if err != nil {
		return err
	}
	return printList(a, files, []string{"version", "time", "fate", "bytes", "file"}, func(f lakeweir.LoadedFile) []string {
		version := "expired"
		if f.Version != nil {
			version = strconv.FormatInt(*f.Version, 10)
		}
		return []string{version, f.Time.Format(time.RFC3339), f.Fate, byteSize(f.Bytes).String(), f.Path}
	})
}
