package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/cloud/azure"
	"github.com/lakeweir/lakeweir/cloud/gcs"
	"github.com/lakeweir/lakeweir/cloud/s3"
	"github.com/lakeweir/lakeweir/internal/base/budget"
)

// app is what all commands share: the streams, and the flags that apply to each.
type app struct {
	stdin          io.Reader
	stdout, stderr *os.File
	// status is stderr, for whatever may be written while a job runs.
	status statusLine
	parent *parent
	// args is the command line, for the secrets in it.
	args []string

	json, quiet bool
	memory      int64
	threads     int
	spillDir    string
	catalog     catalogFlags
	plainHTTP   bool
	anonymous   bool
	timeZone    *time.Location
	terms       termFlags

	// started is set once the command line has been accepted.
	started bool
	closers []func()
}

func (a *app) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&a.json, "json", false, "print the result as JSON")
	flags.BoolVarP(&a.quiet, "quiet", "q", false, "print no progress and no summary")
	flags.Var(size(&a.memory), "memory", "memory budget (default 1GiB, or less on a small machine)")
	flags.IntVar(&a.threads, "threads", 0, "parallelism (default: one for each core)")
	flags.StringVar(&a.spillDir, "spill-dir", "", "`folder` for what does not fit in memory (default: the temporary folder)")
	a.catalog.add(flags)
	flags.BoolVar(&a.anonymous, "anonymous", false, "send no credentials to buckets")
	flags.BoolVar(&a.plainHTTP, "plain-http", false, "let tokens travel to and from other machines without TLS")
}

const minMemory = 32 << 20

// action makes the body of a command. Errors from before it runs are usage errors.
func (a *app) action(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if a.memory == 0 {
			a.memory = budget.Default()
		}
		if a.memory < minMemory {
			return usagef("--memory must be at least %s", byteSize(minMemory))
		}
		if a.threads < 0 {
			return usagef("--threads must not be negative")
		}
		if err := cmp.Or(a.refuseLostValues(command), a.refuseIdleFlags(command)); err != nil {
			return err
		}
		budget.PaceCollector(a.memory)
		a.started = true
		return body(command.Context(), args)
	}
}

// tableAction makes the body of a command whose first argument is a table.
func (a *app) tableAction(
	body func(ctx context.Context, table *lakeweir.Table, rest []string) error,
) func(*cobra.Command, []string) error {
	return a.action(func(ctx context.Context, args []string) error {
		table, err := a.open(ctx, args[0])
		if err == nil {
			table, err = a.underTerms(table)
		}
		if err != nil {
			return err
		}
		return body(ctx, table, args[1:])
	})
}

func (a *app) options() lakeweir.Options {
	return lakeweir.Options{
		Memory: a.memory, Threads: a.threads, SpillDir: a.spillDir, PlainHTTP: a.plainHTTP, TimeZone: a.timeZone,
		Logger: slog.New(warnings{a}),
		Clouds: []lakeweir.Cloud{
			s3.New(s3.Options{Anonymous: a.anonymous}),
			gcs.New(gcs.Options{Anonymous: a.anonymous}),
			azure.New(azure.Options{Anonymous: a.anonymous}),
		},
	}
}

// atExit runs cleanup when the command has ended.
func (a *app) atExit(cleanup func()) { a.closers = append(a.closers, cleanup) }

func (a *app) close() {
	a.status.clear()
	for _, cleanup := range slices.Backward(a.closers) {
		cleanup()
	}
}

// takes checks the number of arguments against the names in a command's usage
// line, of which the last may end in "..." or stand in brackets.
func takes(command *cobra.Command, args []string) error {
	names := strings.Fields(command.Use)[1:]
	required := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name[0] == '[' })
	if len(args) < len(required) {
		return fmt.Errorf("%s is missing", strings.TrimSuffix(required[len(args)], "..."))
	}
	if len(args) > len(names) && !strings.Contains(command.Use, "...") {
		return fmt.Errorf("unexpected argument %q", args[len(names)])
	}
	if slices.Contains(args, "") {
		return errors.New("an argument is empty")
	}
	return nil
}
