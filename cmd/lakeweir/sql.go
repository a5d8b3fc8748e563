package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/sql"
)

// sqlRun is one run of the sql command.
type sqlRun struct {
	*app
	command *cobra.Command
	options sql.Options
	tables  map[string]string
	file    string
	input   inputFlags
	output  outputFlags

	started   time.Time
	wroteFile bool
}

func (a *app) sqlCommand() *cobra.Command {
	r := &sqlRun{app: a}
	command := &cobra.Command{
		Use:   "sql [STATEMENTS]",
		Short: "Run SQL: INSERT, UPDATE, DELETE, MERGE, CREATE TABLE and queries",
		Long: `Run SQL: INSERT, UPDATE, DELETE, MERGE, CREATE TABLE and queries.

The statements come from the argument, from --file, or else from standard input.
Queries are in DuckDB's dialect, and read tables, and files as load does. Each write,
or all between BEGIN and COMMIT, is one commit. A value that its column cannot hold
exactly fails the statement.`,
		Example: `  lakeweir sql "INSERT INTO t VALUES (1, 'a')" --table t=lake/t
  lakeweir sql "CREATE TABLE daily PARTITIONED BY (month(day)) AS FROM 'raw/*.csv'" --table daily=lake/daily
  lakeweir sql "SELECT region, sum(total) FROM sales.orders GROUP BY ALL" --catalog sqlite:lake.db
  lakeweir sql "MERGE INTO t USING 'new.csv' s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *" --table t=lake/t
  lakeweir sql --file nightly.sql --table orders=lake/orders --param day=2026-01-01 --token nightly:42`,
		Args: takes,
		RunE: a.action(r.run),
	}
	r.command = command
	command.Flags().Var(pairs(&r.tables, "NAME=TABLE"), "table", "give a table, or a file to read, its name in the statements; may be repeated")
	command.Flags().StringVarP(&r.file, "file", "f", "", "read the statements from `FILE`")
	command.Flags().Var(pairs(&r.options.Params, "NAME=VALUE"), "param", "give $NAME its value, as a string; may be repeated")
	addWriteFlags(command, &r.options.Write)
	mode := command.Flags().Lookup("mode")
	mode.Usage = strings.Replace(mode.Usage, defaultMode, "(default: what the statement says)", 1)
	r.output.add(command)
	r.addInputFlags()
	return command
}

func (r *sqlRun) run(ctx context.Context, args []string) error {
	script, err := r.script(args)
	if err != nil {
		return err
	}
	o := &r.options
	o.Memory, o.Threads, o.SpillDir = r.memory, r.threads, r.spillDir
	o.Clouds, o.Logger = r.app.options().Clouds, r.app.options().Logger
	if o.Input, err = r.input.withoutRejects(r.app); err != nil {
		return err
	}
	o.Input.Stdin = nil
	if err := r.nameTables(ctx); err != nil {
		return err
	}
	if err := r.refuseUnused(script); err != nil {
		return err
	}
	// A mistake in the output must show before anything is committed.
	if _, err := r.output.settle(r.app); err != nil {
		return err
	}
	if err := r.applyTerms(ctx, script); err != nil {
		return err
	}
	// The other half is DuckDB's, which Go's collector does not see.
	debug.SetMemoryLimit(o.Memory / 2)
	o.Progress, r.started = r.progress(), time.Now()
	return sql.Run(ctx, script, *o, func(result sql.Result) error {
		r.status.clear()
		defer func() { r.started = time.Now() }()
		return r.print(result)
	})
}

func (r *sqlRun) nameTables(ctx context.Context) (err error) {
	r.options.Tables, r.options.Files = map[string]*lakeweir.Table{}, map[string]string{}
	for name, location := range r.tables {
		if isDataFile(location) {
			r.options.Files[name] = location
		} else if r.options.Tables[name], err = r.open(ctx, location); err != nil {
			return err
		}
	}
	return nil
}

func (r *sqlRun) script(args []string) (string, error) {
	var text []byte
	var err error
	input, isFile := r.stdin.(*os.File)
	switch {
	case len(args) > 0 && r.file != "":
		return "", usagef("give the statements as an argument or with --file, not both")
	case len(args) > 0 && args[0] != "-":
		text = []byte(args[0])
	case r.file != "" && r.file != "-":
		text, err = os.ReadFile(r.file)
	case len(args) == 0 && r.file == "" && isFile && isTerminal(input):
	default:
		text, err = io.ReadAll(r.stdin)
	}
	if err == nil && strings.TrimSpace(string(text)) == "" {
		err = usagef("STATEMENTS are missing")
	}
	return string(text), err
}

func (r *sqlRun) print(result sql.Result) error {
	switch {
	case result.Rows != nil && r.wroteFile:
		return fmt.Errorf("%s already has the rows of an earlier query; write the others with COPY … TO", r.output.path)
	case result.Rows != nil:
		r.wroteFile = r.output.toFile()
		return r.output.write(r.app, result.Rows)
	case result.Stages != nil:
		return r.printPlan(result)
	default:
		r.report(result.Write, summary(*result.Write, time.Since(r.started)))
		return nil
	}
}

// sqlPlan has a result only after EXPLAIN ANALYZE.
type sqlPlan struct {
	Stages []sql.Stage `json:"stages"`
	*lakeweir.Result
}

func (r *sqlRun) printPlan(result sql.Result) error {
	if r.json {
		return r.printJSON(sqlPlan{result.Stages, result.Write})
	}
	var text strings.Builder
	for _, stage := range result.Stages {
		measures := ""
		if result.Write != nil {
			measures = fmt.Sprintf("%17s %7.2fs %9s spilled  ", counted(stage.Rows, "row"), stage.Seconds, byteSize(stage.BytesSpilled))
		}
		fmt.Fprintf(&text, "%-12s %s%s\n", stage.Name, measures, stage.Detail)
	}
	_, err := io.WriteString(r.stdout, printable(text.String()))
	return err
}
