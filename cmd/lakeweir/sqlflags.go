package main

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
)

// onlyForLoads are the flags of reading that SQL lacks. Its time zone is UTC, it has no
// place for a bad row, and its --no-header is the output's.
var onlyForLoads = []string{"rejects", "max-rejects", "time-zone", "no-header", "from-command", "unterminated"}

func (r *sqlRun) addInputFlags() {
	all := new(cobra.Command)
	all.Flags().SortFlags = false
	r.input.add(all)
	all.Flags().VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(onlyForLoads, flag.Name) {
			r.command.Flags().AddFlag(flag)
		}
	})
}

// sqlNeed is the kind of statement without which some flags would do nothing.
type sqlNeed struct {
	flags []string
	what  string
	is    func(*syntax.Statement) bool
}

func isInsert(s *syntax.Statement) bool { return s.Kind == syntax.Insert && s.Conflict == nil }

// unstated returns a need for a write that leaves a part of the table's definition to a flag.
func unstated(flag, clause string, states func(*syntax.Statement) bool) sqlNeed {
	return sqlNeed{[]string{flag}, "write without " + clause, func(s *syntax.Statement) bool { return s.Writes() && !states(s) }}
}

func (r *sqlRun) needs() []sqlNeed {
	return []sqlNeed{
		{[]string{"token", "format-version", "property", "message", "check"}, "write", (*syntax.Statement).Writes},
		{[]string{"mode", "evolve", "delete-column", "delete-value"}, "INSERT without ON CONFLICT", isInsert},
		{[]string{"allow-empty"}, "INSERT that overwrites", func(s *syntax.Statement) bool {
			return isInsert(s) && cmp.Or(r.options.Write.Mode, lakeweir.Mode(s.Mode)) == lakeweir.Overwrite
		}},
		{[]string{"order-column", "missing-columns"}, "CREATE TABLE, and no INSERT without ON CONFLICT", func(s *syntax.Statement) bool {
			return isInsert(s) || s.Kind == syntax.Create
		}},
		{[]string{"compression", "target-file-size"}, "write of rows", func(s *syntax.Statement) bool {
			return s.Writes() && (s.Kind != syntax.Create || s.Query != nil || s.Values != nil)
		}},
		unstated("format", "USING", func(s *syntax.Statement) bool { return s.Format != "" }),
		unstated("schema", "columns of its own", func(s *syntax.Statement) bool { return s.Definitions != nil }),
		unstated("partition-by", "PARTITIONED BY", func(s *syntax.Statement) bool { return s.Definition.PartitionBy != "" }),
		unstated("sort-by", "SORTED BY", func(s *syntax.Statement) bool { return s.Definition.SortBy != "" }),
		unstated("key", "PRIMARY KEY", func(s *syntax.Statement) bool { return s.Definition.Key != nil }),
		{flagsOf(new(outputFlags).add), "query", func(s *syntax.Statement) bool { return s.Kind == syntax.Select && !s.Explain }},
		{flagsOf(new(inputFlags).add), "file in place of a table, as in FROM 'a.csv'", func(s *syntax.Statement) bool {
			return len(r.options.Files) > 0 || slices.ContainsFunc(s.Sources, func(source syntax.Source) bool { return source.File })
		}},
	}
}

// refuseUnused refuses a flag that none of the statements would use.
func (r *sqlRun) refuseUnused(script string) error {
	statements, err := syntax.Parse(script, r.options.Params)
	if err != nil {
		return nil //nolint:nilerr // running the script reports it, with its place
	}
	statements = syntax.Flatten(statements)
	checked := map[string]bool{}
	for _, need := range r.needs() {
		for _, flag := range need.flags {
			if !checked[flag] && r.command.Flags().Changed(flag) && !slices.ContainsFunc(statements, need.is) {
				return usagef("--%s would do nothing, since the statements have no %s; leave it out", flag, need.what)
			}
			checked[flag] = true
		}
	}
	return nil
}

// flagsOf names the flags that a function adds to a command.
func flagsOf(add func(*cobra.Command)) (names []string) {
	command := new(cobra.Command)
	add(command)
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return names
}
