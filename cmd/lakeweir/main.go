// Command lakeweir loads, reads and maintains Apache Iceberg and Delta Lake tables.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
)

// Exit statuses. Users' scripts depend on them.
const (
	exitDone = iota
	exitFailed
	exitUsage
	exitConflict
	exitUnknownOutcome
	exitPartlyDone
)

const writeGroup = "Write:"

func main() {
	// Help lists commands in the order in which they are added, the usual ones first.
	cobra.EnableCommandSorting = false
	os.Exit(run(os.Args[1:]))
}

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal lets the command clean up. A second one ends it at once.
	context.AfterFunc(ctx, stop)

	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, status: statusLine{out: os.Stderr}}
	defer a.close()
	root := a.rootCommand()
	if slices.Equal(args, []string{parentFlag}) {
		var err error
		if ctx, err = a.serveParent(ctx); err != nil {
			return a.fail(root, err)
		}
		args = a.parent.Args
	}
	a.args = args
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		a.parent.say("done", true)
		return exitDone
	}
	if !a.started {
		err = usageError{err}
	}
	return a.fail(command, err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "lakeweir",
		Short: "Write, read and maintain Apache Iceberg and Delta Lake tables",
		Long: `lakeweir writes, reads and maintains Apache Iceberg and Delta Lake tables.

TABLE is a folder, a file:, s3:, gs: or azblob: URL, or namespace.name with --catalog.

Exit status: 0 done, 1 failed and nothing committed, 2 wrong usage, 3 conflict,
4 outcome unknown, 5 partly done.`,
		Example: `  lakeweir load lake/trips trips.csv --partition-by 'month(started_at)'
  lakeweir scan lake/trips --where "station = 'Weir Lane'" --limit 5`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.Flags().Bool("version", false, "print the version") // The library's own would take -v.
	a.addFlags(root.PersistentFlags())
	addGroup(root, writeGroup, a.loadCommand(), a.deleteCommand(), a.sqlCommand(), a.createCommand(), a.alterCommand(), a.addFilesCommand(), a.txnCommand())
	addGroup(root, "Read:", a.scanCommand(), a.changesCommand(), a.infoCommand(), a.filesCommand(), a.historyCommand())
	addGroup(root, "Undo and audit:", a.restoreCommand(), a.tagCommand(), a.branchCommand(), a.publishCommand(), a.refsCommand())
	addGroup(root, "Maintain:", a.compactCommand(), a.vacuumCommand(), a.eraseCommand(), a.verifyCommand(), a.checkpointCommand())
	addGroup(root, "Many tables:", a.tablesCommand(), a.statusCommand(), a.maintainCommand(),
		a.dropCommand(), a.renameCommand(), a.registerCommand(), a.relocateCommand())
	addGroup(root, "Keep running:", a.serveCommand(), a.followCommand(), a.unfollowCommand(), a.workerCommand())
	eachCommand(root, a.terms.addTo)
	// Flags that belong together are added together.
	eachCommand(root, func(command *cobra.Command) { command.Flags().SortFlags = false })
	return root
}

func eachCommand(command *cobra.Command, visit func(*cobra.Command)) {
	visit(command)
	for _, child := range command.Commands() {
		eachCommand(child, visit)
	}
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// usageError is a mistake on the command line.
type usageError struct{ error }

func (u usageError) Unwrap() error { return u.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// partlyDone is a failure after some of a command's commits.
type partlyDone struct{ error }

func (p partlyDone) Unwrap() error { return p.error }

// fail reports an error, and returns its exit status.
func (a *app) fail(command *cobra.Command, err error) int {
	a.status.clear()
	status := exitStatus(err)
	if status == exitFailed && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
		if command.GroupID == writeGroup {
			err = errors.New("interrupted; nothing was committed")
		}
	}
	if a.parent != nil {
		a.parent.fail(command, err, a.scrub)
		return status
	}
	fmt.Fprintf(a.stderr, "lakeweir: %s\n", printable(a.scrub(wordFor(command, err))))
	if status == exitUsage {
		fmt.Fprintf(a.stderr, "Run '%s --help' for usage.\n", command.CommandPath())
	}
	return status
}

func exitStatus(err error) int {
	switch {
	case errors.As(err, new(usageError)):
		return exitUsage
	case errors.Is(err, lakeweir.ErrUnknownOutcome):
		return exitUnknownOutcome
	case errors.Is(err, lakeweir.ErrPartlyDone), errors.As(err, new(partlyDone)):
		return exitPartlyDone
	case errors.Is(err, lakeweir.ErrConflict):
		return exitConflict
	default:
		return exitFailed
	}
}
