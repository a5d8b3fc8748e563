//go:build cgo

package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/file/input"
	"github.com/lakeweir/lakeweir/internal/op/sql/duck"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/cast"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
	"github.com/lakeweir/lakeweir/internal/value/variant"
)

// files is a file, a folder, a glob or a URL, read as a load reads it.
type files struct {
	by      *statement
	columns schema.Schema
	guessed map[string]bool

	mu    sync.Mutex
	input *input.Input
}

func (s *statement) openFiles(name string) (*files, error) {
	if s.inputs != nil && s.inputs.lost != nil && !s.step.Commits() {
		return nil, s.inputs.lost
	}
	options := s.Input
	options.PlainHTTP, options.Log = s.env.PlainHTTP, s.env.Log
	in, err := input.Open(s.running, s.env.Store, []string{name}, options)
	if err != nil {
		return nil, err
	}
	s.fileNames = append(s.fileNames, in.Names()...)
	for _, found := range in.Stored() {
		s.given = append(s.given, found.Info)
	}
	f := &files{by: s, input: in, guessed: map[string]bool{}}
	if err := f.chooseTypes(); err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return f, nil
}

// chooseTypes takes the types that the reader guesses, except where the file's columns go
// straight into a table's. Text is parsed into those, so that 1.50 reaches a string whole.
func (f *files) chooseTypes() (err error) {
	s := f.by
	if s.surveys {
		if err := f.input.Survey(s.running); err != nil {
			return err
		}
	}
	into := s.destination()
	if f.columns, err = f.input.SchemaFor(into); err != nil {
		return err
	}
	byName := s.ByName
	if s.Kind == syntax.Merge || s.Kind == syntax.Update {
		into, byName = s.targetColumns(func(t schema.Type) bool { return t.Kind == schema.String || variant.Holds(t) }), true
	} else if s.Kind == syntax.Insert && into == nil {
		into, byName = s.targetColumns(variant.Holds), true
	}
	for position, column := range f.columns {
		i := position
		if byName {
			i = into.Index(column.Name)
		}
		if i < 0 || i >= len(into) || into[i].Type.Nested() && !variant.Holds(into[i].Type) || into[i].Guess == schema.Blank || !f.input.IsText() {
			f.guessed[column.Name] = true
			continue
		}
		f.columns[position].Type, f.columns[position].Guess = into[i].Type, into[i].Guess
	}
	return nil
}

// destination returns the columns that an INSERT of a whole file fills, in the order in
// which it does.
func (s *statement) destination() schema.Schema {
	if !s.OnlyFile || s.Kind != syntax.Insert || s.Txn.Evolve {
		return nil
	}
	into := s.Txn.Definition.Schema
	if target, err := s.snapshotOf(s.step.target); err == nil {
		into = target.layout.Schema
	}
	if s.Columns == nil {
		return into
	}
	var listed schema.Schema
	for _, name := range s.Columns {
		i := into.Index(name.String())
		if i < 0 {
			return nil
		}
		listed = append(listed, into[i])
	}
	return listed
}

// targetColumns returns the target's columns of some types. A statement that may compute with
// a file's other columns still gets those of these names as they are written.
func (s *statement) targetColumns(wanted func(schema.Type) bool) schema.Schema {
	target, err := s.snapshotOf(s.step.target)
	if err != nil {
		return nil // The write reports it.
	}
	return slices.DeleteFunc(slices.Clone(target.layout.Schema), func(f schema.Field) bool { return !wanted(f.Type) })
}

// checkFilesUnchanged is called once the statement has read them, and before it commits.
func (s *statement) checkFilesUnchanged(ctx context.Context) error {
	for _, relation := range s.relations {
		if f, are := relation.(*files); are {
			if err := f.input.CheckUnchanged(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *statement) closeFiles() {
	for _, relation := range s.relations {
		if f, are := relation.(*files); are {
			for _, warning := range f.input.Warnings() {
				s.env.Log.Warn(warning)
			}
			_ = f.input.Close() // Only files that were read, and copies of them, are left.
		}
	}
}

func (f *files) Columns() schema.Schema { return f.columns }

func (f *files) EstimateRows() (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if size := f.input.Size(); size >= 0 {
		return size/assumedRowBytes + 1, nil
	}
	return assumedRows, nil
}

func (f *files) Read(positions []int) (duck.Batches, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	wanted := schema.Schema(lists.Pick(f.columns, positions))
	like := wanted.Arrow()
	rows := f.input.Source(f.columns, input.SourceOptions{Guessed: f.guessed, Only: wanted})
	rows = source.Map(rows, func(b source.Batch, emit func(source.Batch) error) error {
		columns, err := f.conform(b, wanted)
		if err != nil {
			return err
		}
		return b.EmitAs(batch.New(like, columns, int(b.Rows.NumRows())), emit)
	})
	return f.by.batchesOf(rows), nil
}

// conform returns the wanted columns of a batch, whose file may lack some or have them
// in a narrower type.
func (f *files) conform(b source.Batch, wanted schema.Schema) (columns []arrow.Array, err error) {
	given := make(schema.Schema, b.Rows.NumCols())
	for i := range given {
		given[i].Name = b.Rows.ColumnName(i)
	}
	for _, field := range wanted {
		position := given.Index(field.Name)
		if position < 0 {
			columns = append(columns, batch.Repeat(field, schema.Value{}, int(b.Rows.NumRows())))
			continue
		}
		column, err := cast.Array(b.Rows.Column(position), field, cast.Options{Metadata: b.Rows.Schema().Field(position).Metadata})
		if bad, found := errors.AsType[*cast.Error](err); found {
			return nil, &source.RowError{Place: b.Locate(bad.Row), Column: bad.Path, Err: bad.Err}
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", b.Locate(0).File, err)
		}
		columns = append(columns, column)
	}
	return columns, nil
}
