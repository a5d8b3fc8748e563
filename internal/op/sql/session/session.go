//go:build cgo

// Package session runs SQL statements on tables.
//
// DuckDB evaluates every query and expression, and reads tables and files through our
// own readers. What it returns is the input of an ordinary write, under the casts and
// rules of a load. A statement, or all those of a transaction, sees one version of each
// table and makes at most one commit.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/file/input"
	"github.com/lakeweir/lakeweir/internal/op/sql/duck"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/value/dv"
)

// Options describes a script's surroundings.
type Options struct {
	// Resources has the memory, threads and spill folder of the whole script, and the
	// clouds that its files may be in.
	Resources table.Options
	Tables    map[string]*table.Handle
	// Files gives names to files, which can then be read as tables are.
	Files map[string]string
	// Catalog, if set, finds the tables whose names have a namespace.
	Catalog    func(ctx context.Context, name string) (*table.Handle, error)
	Parameters map[string]string
	// Input applies to each file that is named in place of a table.
	Input input.Options
	// Format and Txn apply to each write, unless its statement says otherwise.
	Format   string
	Txn      txn.Options
	Progress func(rows int64)
}

// Result is what a statement has done.
type Result struct {
	// Rows is lent.
	Rows  array.RecordReader
	Write *txn.Result
	Plan  []pipeline.Stage
}

type session struct {
	Options
	script string
	env    table.Env
	db     *duck.DB
	each   func(Result) error
	// adds is set if a statement takes Txn.Definition for the rows that it adds.
	adds bool
	// named holds Tables and Files, by their names in lower case.
	named map[string]origin
	// origins holds what the views that were made so far read, by their keys.
	origins map[string]origin
	current *statement
	// staged has the files that temporary tables and variables were made from.
	staged []store.Info
	// inputs is set while statements run that a later write under a token builds on.
	inputs    *inputs
	committed bool
}

// Run runs the statements in order, and stops at the first error. Errors in or about
// a statement are of type *syntax.Error, and match commit.ErrPartlyDone if a write
// before them stands.
func Run(ctx context.Context, script string, o Options, each func(Result) error) error {
	statements, err := syntax.Parse(script, o.Parameters)
	if err != nil {
		return err
	}
	s, err := open(ctx, o)
	if err != nil {
		return err
	}
	defer s.db.Close()
	s.script, s.each = script, each
	s.adds = slices.ContainsFunc(syntax.Flatten(statements), func(s *syntax.Statement) bool {
		return s.Kind == syntax.Insert || s.Kind == syntax.Create
	})
	steps, err := s.plan(ctx, statements)
	if err != nil {
		return err
	}
	if err := s.watchFiles(ctx, steps); err != nil {
		return err
	}
	for i := range steps {
		if err := s.advance(ctx, steps[i:]); err != nil {
			return s.locate(steps[i].Statement, err)
		}
	}
	return nil
}

func open(ctx context.Context, o Options) (*session, error) {
	s := &session{Options: o, env: table.NewEnv(o.Resources), origins: map[string]origin{}}
	s.named = map[string]origin{}
	var err error
	for name, handle := range o.Tables {
		err = cmp.Or(err, s.name(name, origin{handle: handle}))
	}
	for name, files := range o.Files {
		err = cmp.Or(err, s.name(name, origin{files: files}))
	}
	if err != nil {
		return nil, err
	}
	// DuckDB's code, and what it keeps outside its own count, come out of our half.
	const overhead = 96 << 20
	share := s.env.Budget.Limit() / 2
	s.env.Budget = budget.New(share-min(share/3, overhead), o.Resources.SpillDir)
	s.Input.Budget, s.Input.Threads = s.env.Budget, s.env.Threads
	s.db, err = duck.Open(ctx, duck.Config{
		Threads: s.env.Threads, Memory: share, SpillDir: cmp.Or(o.Resources.SpillDir, os.TempDir()),
		Tables: func(key string) (duck.Table, error) { return s.current.relation(key) },
		Sets:   func(key int64) (*dv.Set, error) { return s.current.set(key) },
	})
	return s, err
}

func (s *session) name(name string, what origin) error {
	name = strings.ToLower(name)
	if _, taken := s.named[name]; taken {
		return fmt.Errorf("two tables are named %q, since SQL ignores case; rename one", name)
	}
	s.named[name] = what
	return nil
}

func (s *session) locate(parsed *syntax.Statement, err error) error {
	located := at(parsed.At, err)
	if s.committed {
		located.Err = fmt.Errorf("%w: the statements before this one are committed: %w", commit.ErrPartlyDone, located.Err)
	}
	return located
}

// at gives an error a place in the script, unless it has one.
func at(offset int, err error) *syntax.Error {
	if located, found := errors.AsType[*syntax.Error](err); found {
		return located
	}
	return &syntax.Error{At: offset, Err: err}
}

// find returns no origin for a name that the options do not give.
func (s *session) find(ctx context.Context, name syntax.Name) (origin, error) {
	found, known := s.named[strings.ToLower(name.String())]
	if known || s.Catalog == nil || len(name.Parts) == 1 {
		return found, nil
	}
	handle, err := s.Catalog(ctx, name.String())
	if err != nil {
		return found, at(name.At, err)
	}
	return origin{handle: handle}, nil
}

func (s *session) findTarget(ctx context.Context, name syntax.Name) (*table.Handle, error) {
	found, err := s.find(ctx, name)
	switch {
	case err != nil || found.handle != nil:
		return found.handle, err
	case found.files != "":
		return nil, at(name.At, option.Errorf("%s is the file %s, which can only be read; give {table} a table's folder", name, found.files))
	default:
		return nil, unnamed(name)
	}
}

func unnamed(name syntax.Name) error {
	return at(name.At, option.Errorf("no table is named %s; add {table %s=FOLDER}, or use {catalog} and namespace.name", name, name))
}
