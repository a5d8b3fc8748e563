// Package load writes files to a table.
//
// Text is read on guesses made from a sample. When a late row proves one wrong,
// the load discards its files, surveys the whole input, and starts over.
package load

import (
	"context"
	"errors"
	"io"

	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/file/input"
	"github.com/lakeweir/lakeweir/internal/op/loaded"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// maxRedefinitions bounds how often a load starts over for a table that another
// writer has created or changed meanwhile.
const maxRedefinitions = 3

// maxRaces does the same for the values of an identity column, which each commit may take.
const maxRaces = 20

// Reading describes the files of a load.
type Reading struct {
	Names   []string
	Options input.Options
	// Rejects, if set, receives the bad rows, up to those of the limits that are not 0.
	Rejects           io.Writer
	MaxRejects        int64
	MaxRejectsPercent float64
	// Progress is given the rows so far, and the share of the input that they are.
	Progress func(rows int64, fraction float64)
}

// Options describes a load.
type Options struct {
	// Format is that of a new table.
	Format string
	Txn    txn.Options
	Reading
	// RunParts, if set, has parts of about PartBytes written elsewhere. It tells
	// progress of further rows, and removes their files if it fails.
	RunParts  func(ctx context.Context, env table.Env, parts []*Part, progress func(rows int64)) ([]*Written, error)
	PartBytes int64

	// record, if set, puts the files on the table's list.
	record *loaded.Record
}

// Run loads the files in one commit.
func Run(ctx context.Context, handle *table.Handle, o Options) (txn.Result, error) {
	l := &loader{handle: handle, options: o, reader: newReader(o.Reading, handle.Env())}
	defer l.close()
	for redefinitions, races := 0, 0; ; {
		result, err := l.attempt(ctx)
		if l.rejectsDelivered {
			return result, err // Another attempt would deliver them again.
		}
		if errors.Is(err, commit.ErrNumbersTaken) && races < maxRaces {
			races++
			continue
		}
		if errors.Is(err, commit.ErrLayoutChanged) && redefinitions < maxRedefinitions {
			redefinitions++
			continue
		}
		again, err := l.learnFrom(ctx, err)
		if !again {
			return result, err
		}
	}
}

type loader struct {
	handle  *table.Handle
	options Options
	*reader
	widening widening
}

func (l *loader) attempt(ctx context.Context) (txn.Result, error) {
	transaction, err := l.begin(ctx)
	if err != nil {
		return txn.Result{}, err
	}
	if transaction.State().Request.Replay() {
		return transaction.Commit(ctx)
	}
	if err := l.keepList(ctx, transaction.State()); err != nil {
		return txn.Result{}, err
	}
	if l.options.RunParts != nil {
		messages, err := l.writeParts(ctx, transaction.State(), transaction.Env())
		if err != nil {
			return txn.Result{}, err
		}
		return l.options.record.Commit(ctx, transaction, messages...)
	}
	message, err := l.write(ctx, transaction.State(), transaction.Env(), 0, l.widening.held)
	if err != nil {
		return txn.Result{}, err
	}
	return l.options.record.Commit(ctx, transaction, message)
}

// keepList puts the files of any load on the list of a table that has one, or a load
// of new files would take them again.
func (l *loader) keepList(ctx context.Context, state *txn.State) error {
	files := l.input.Stored()
	switch record := l.options.record; {
	case record != nil && !record.Unlisted, l.options.Txn.DeleteKeys, len(files) == 0:
		return nil
	case !state.Listed:
		l.options.record = &loaded.Record{Unlisted: true}
		return nil
	}
	entries, err := entriesOf(ctx, l.env.Store, candidatesOf(files), loaded.Whole)
	l.options.record = &loaded.Record{Entries: entries}
	return err
}

func (l *loader) begin(ctx context.Context) (*txn.Txn, error) {
	opened, err := l.handle.LatestOrNew(ctx, l.options.Format)
	if err != nil {
		return nil, err
	}
	if l.options.Txn.Since == nil {
		l.options.Txn.Since = new(opened.Snapshot.Ref())
	}
	takesAnyColumn := l.options.Txn.Evolve && l.options.Options.Header == nil
	if opened.Exists() && (len(l.options.Options.Found) > 0 || takesAnyColumn) {
		l.earlier = opened.Snapshot.Layout().Schema
	}
	options := l.options.Txn
	options.OpenInput = func(o *txn.Options) (err error) {
		if err := l.expectEvents(opened); err != nil {
			return err
		}
		if err := l.open(ctx); err != nil {
			return err
		}
		if err := l.applyEvents(o); err != nil {
			return err
		}
		o.Uniform, o.Declared, o.Needs = l.input.Uniform(), l.input.Declared(), l.widening.needs
		o.Columns, err = l.columns(opened, options)
		return err
	}
	return txn.Begin(ctx, opened, options)
}

// columns returns the input's columns, and notes whose types are only guesses.
func (l *loader) columns(opened table.Opened, options txn.Options) (schema.Schema, error) {
	l.guessed = map[string]bool{}
	if options.Definition.Schema != nil {
		return l.input.Schema(), nil
	}
	var existing schema.Schema
	if opened.Exists() {
		existing = opened.Snapshot.Layout().Schema
	}
	if opened.Exists() && !options.Evolve {
		for _, column := range existing {
			l.guessed[column.Name] = hasBlank(column)
		}
		return l.input.Schema(), nil
	}
	columns, err := l.input.SchemaFor(existing)
	if err != nil {
		return nil, err
	}
	for _, column := range columns {
		i := existing.Index(column.Name)
		l.guessed[column.Name] = i < 0 || existing[i].Type.Nested() || hasBlank(existing[i])
	}
	if !opened.Exists() {
		return columns, nil
	}
	return l.widening.apply(columns, existing), nil
}

// learnFrom reports whether the error of an attempt has taught enough for another.
func (l *loader) learnFrom(ctx context.Context, err error) (again bool, _ error) {
	if l.widening.learn(err) {
		return true, nil
	}
	return l.surveyAfter(ctx, err)
}

// Explanation is what a load would do.
type Explanation struct {
	Guesses []string
	Schema  schema.Schema
	Stages  []pipeline.Stage
}

// Explain reads a sample of the files, and writes nothing.
func Explain(ctx context.Context, handle *table.Handle, o Options) (Explanation, error) {
	l := &loader{handle: handle, options: o, reader: newReader(o.Reading, handle.Env())}
	defer l.close()
	transaction, err := l.begin(ctx)
	if err != nil {
		return Explanation{}, err
	}
	state := transaction.State()
	explanation := Explanation{Schema: state.Target.Layout.Schema}
	var task txn.Task
	if l.input != nil {
		explanation.Guesses = append(l.input.Guesses(), l.input.Warnings()...)
		task.Source = l.source(state, input.SourceOptions{Guessed: l.guessed})
	}
	explanation.Stages = state.Describe(transaction.Env(), task)
	return explanation, nil
}
