package main

import (
	"bytes"
	"context"
	"encoding"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/file/input"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func (a *app) txnCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "txn",
		Short: "Write from many processes, and commit once",
		Long: `Write from many processes or machines, and commit once.

begin prints a state, and write prints a message; save each to a file. A task may be
run again: of the messages with one task number, one counts. Committing again
reports the first commit.`,
		Example: `  lakeweir txn begin lake/orders --schema 'id long, total double' --tasks 2 > state
  lakeweir txn write state --task 0 north.csv > message0
  lakeweir txn write state --task 1 south.csv > message1
  lakeweir txn commit state message0 message1`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usagef("say begin, write, commit or abort") },
	}
	command.AddCommand(a.txnBeginCommand(), a.txnWriteCommand(), a.txnCommitCommand(), a.txnAbortCommand())
	return command
}

func (a *app) txnBeginCommand() *cobra.Command {
	var options lakeweir.WriteOptions
	var sample string
	command := &cobra.Command{
		Use:     "begin TABLE",
		Short:   "Start a transaction, and print its state",
		Example: "  lakeweir txn begin lake/orders --mode overwrite --token nightly:42 > state",
		Args:    takes,
		RunE: a.tableAction(func(ctx context.Context, table *lakeweir.Table, _ []string) (err error) {
			if sample != "" {
				if options.InputSchema, err = a.columnsOf(ctx, sample, table, options.Evolve); err != nil {
					return err
				}
			}
			txn, err := table.Begin(ctx, options)
			if err != nil {
				return err
			}
			state := txn.State()
			if state.AlreadyCommitted() && !a.quiet {
				fmt.Fprintln(a.stderr, "lakeweir: the token is already committed, so tasks will write nothing")
			}
			return a.printEncoded(state)
		}),
	}
	addWriteFlags(command, &options)
	command.Flags().IntVar(&options.Tasks, "tasks", 0, "commit only with a message of each of `N` tasks, numbered from 0")
	command.Flags().StringVar(&sample, "columns-from", "", "take the columns of a new table, or for --evolve, from this `FILE`")
	command.Flags().StringVar(&options.Engine, "engine", "", "record this `name` as the writer in the table's history")
	command.Flags().StringVar(&options.EngineOperation, "engine-operation", "", "record this `name` for the write in the table's history")
	command.MarkFlagsMutuallyExclusive("columns-from", "schema")
	return command
}

// columnsOf returns the columns that a load would find in a file, and asks what a load would
// about those that the target is to gain.
func (a *app) columnsOf(ctx context.Context, file string, target *lakeweir.Table, evolve bool) (*arrow.Schema, error) {
	env := table.NewEnv(table.Options(a.options()))
	in, err := input.Open(ctx, env.Store, []string{file}, input.Options{Stdin: a.stdin, PlainHTTP: env.PlainHTTP, Log: env.Log})
	if err != nil {
		return nil, err
	}
	defer in.Close()
	var existing schema.Schema
	snapshot, err := target.Snapshot(ctx)
	if err == nil && !evolve {
		return in.Schema().Arrow(), nil
	}
	if err == nil {
		existing, err = schema.FromArrow(snapshot.Schema())
	}
	if err != nil && !errors.Is(err, lakeweir.ErrNoTable) {
		return nil, err
	}
	columns, err := in.SchemaFor(existing)
	if err != nil {
		return nil, fmt.Errorf("give the columns with --schema or 'lakeweir alter', since txn begin does not take the flags that a load would: %w", err)
	}
	return columns.Arrow(), nil
}

func (a *app) txnWriteCommand() *cobra.Command {
	var task int
	var reading inputFlags
	command := &cobra.Command{
		Use:     "write STATE FILE...",
		Short:   "Write files' rows as one task, and print its message",
		Example: "  lakeweir txn write state --task 0 north.csv > message0",
		Args:    takesFiles,
		RunE: a.action(func(ctx context.Context, args []string) error {
			state, err := a.stateForTask(ctx, args[0])
			if err != nil {
				return err
			}
			options, err := reading.open(a, args[1:])
			if err != nil {
				return err
			}
			message, err := state.Load(ctx, task, args[1:], options)
			if err != nil {
				return err
			}
			return a.printEncoded(message)
		}),
	}
	command.Flags().IntVar(&task, "task", 0, "the task's `number`, the same in each attempt at it")
	_ = command.MarkFlagRequired("task") // This fails only for a flag that does not exist.
	reading.add(command)
	return command
}

func (a *app) txnCommitCommand() *cobra.Command {
	var allowGaps bool
	command := &cobra.Command{
		Use:     "commit STATE MESSAGE...",
		Short:   "Commit the tasks' messages as one version",
		Long:    "Commit the tasks' messages as one version. A MESSAGE file may hold many, one on each line.",
		Example: "  lakeweir txn commit state message*",
		Args:    takes,
		RunE: a.action(func(ctx context.Context, args []string) error {
			txn, err := a.resume(ctx, args[0])
			if err == nil && allowGaps {
				err = txn.AllowGaps()
			}
			if err != nil {
				return err
			}
			messages, err := a.readMessages(args[1:])
			if err != nil {
				return err
			}
			return a.write(func() (lakeweir.Result, error) { return txn.Commit(ctx, messages...) })
		}),
	}
	command.Flags().BoolVar(&allowGaps, "allow-gaps", false, "commit although the tasks' numbers are not consecutive")
	return command
}

type aborted struct {
	Aborted bool `json:"aborted"`
}

func (a *app) txnAbortCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "abort STATE",
		Short:   "Remove the files of a transaction that was not committed",
		Example: "  lakeweir txn abort state",
		Args:    takes,
		RunE: a.action(func(ctx context.Context, args []string) error {
			txn, err := a.resume(ctx, args[0])
			if err == nil {
				err = txn.Abort(ctx)
			}
			if err == nil {
				a.report(aborted{true}, "aborted")
			}
			return err
		}),
	}
}

func (a *app) printEncoded(value encoding.BinaryMarshaler) error {
	line, err := value.MarshalBinary()
	if err == nil {
		_, err = a.stdout.Write(append(line, '\n'))
	}
	return err
}

// readFile reads a file, or standard input for "-".
func (a *app) readFile(path string) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(a.stdin)
	}
	return os.ReadFile(path)
}

func (a *app) readState(path string) (*lakeweir.TxnState, error) {
	data, err := a.readFile(path)
	if err != nil {
		return nil, err
	}
	var state lakeweir.TxnState
	if err := state.UnmarshalBinary(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return state.With(a.options()), nil
}

// stateForTask asks a catalog for credentials only with --catalog, since a task needs none otherwise.
func (a *app) stateForTask(ctx context.Context, path string) (*lakeweir.TxnState, error) {
	state, err := a.readState(path)
	if err != nil || a.catalog.uri == "" {
		return state, err
	}
	transaction, err := a.takeUp(ctx, state)
	if err != nil {
		return nil, err
	}
	return transaction.State(), nil
}

func (a *app) resume(ctx context.Context, statePath string) (*lakeweir.Txn, error) {
	state, err := a.readState(statePath)
	if err != nil {
		return nil, err
	}
	return a.takeUp(ctx, state)
}

func (a *app) takeUp(ctx context.Context, state *lakeweir.TxnState) (*lakeweir.Txn, error) {
	table, err := a.reopen(ctx, state.TableName())
	if err == nil {
		table, err = a.underTerms(table)
	}
	if err != nil {
		return nil, err
	}
	return table.Resume(ctx, state)
}

func (a *app) readMessages(paths []string) ([]*lakeweir.CommitMessage, error) {
	var messages []*lakeweir.CommitMessage
	for _, path := range paths {
		data, err := a.readFile(path)
		if err != nil {
			return nil, err
		}
		lines := bytes.Fields(data)
		if len(lines) == 0 {
			return nil, fmt.Errorf("%s is empty, so its task did not finish; run the task again", path)
		}
		for _, line := range lines {
			message := new(lakeweir.CommitMessage)
			if err := message.UnmarshalBinary(line); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			messages = append(messages, message)
		}
	}
	return messages, nil
}
