package main

import (
	"context"
	"strings"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
)

// applyTerms puts the tables that the statements write under the flags.
func (r *sqlRun) applyTerms(ctx context.Context, script string) error {
	statements, err := syntax.Parse(script, r.options.Params)
	if err != nil {
		return nil //nolint:nilerr // running the script reports it, with its place
	}
	r.terms.tables, r.terms.params = map[string]*lakeweir.Table{}, r.options.Params
	for name, table := range r.options.Tables {
		if r.terms.tables[name], _, err = r.terms.forReading(ctx, table); err != nil {
			return err
		}
	}
	delete(r.terms.tables, "this")
	written, used := map[string]bool{}, map[string]string{}
	for _, s := range syntax.Flatten(statements) {
		for _, source := range s.Sources {
			used[strings.ToLower(source.String())] = source.String()
		}
		if s.Writes() {
			written[strings.ToLower(s.Table.String())] = true
		}
	}
	onBranch := len(written) > 0
	place := func(ctx context.Context, name string, table *lakeweir.Table) (*lakeweir.Table, error) {
		if written[strings.ToLower(name)] {
			return r.underTerms(table)
		}
		table, has, err := r.terms.forReading(ctx, table)
		onBranch = onBranch || has && used[strings.ToLower(name)] != ""
		return table, err
	}
	for name, table := range r.options.Tables {
		if r.options.Tables[name], err = place(ctx, name, table); err != nil {
			return err
		}
	}
	if r.catalog.address() != "" {
		r.options.Catalog = func(ctx context.Context, name string) (*lakeweir.Table, error) {
			table, err := r.open(ctx, name)
			if err != nil {
				return nil, err
			}
			return place(ctx, name, table)
		}
	}
	if r.terms.branch == "" || r.terms.branch == "main" {
		return nil
	}
	for _, name := range used {
		if !onBranch && r.options.Catalog != nil && strings.Contains(name, ".") && !isPath(name) {
			_, _ = r.options.Catalog(ctx, name) // It may be no table. If it is a faulty one, the script says so.
		}
	}
	if !onBranch {
		return usagef("none of the tables that the statements read has the branch %q; `lakeweir refs` lists a table's", r.terms.branch)
	}
	return nil
}
