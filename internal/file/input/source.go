package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/file/chunk"
	"github.com/lakeweir/lakeweir/internal/file/column"
	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/file/json"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/file/xlsx"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// SourceOptions says what to do while reading.
type SourceOptions struct {
	Reject source.Reject
	// Tally, if set, counts the rows that are read, skipped and rejected.
	Tally *source.Tally
	// Guessed names the columns of the target whose types came from Schema.
	Guessed map[string]bool
	// Only, if set, has the columns that are needed. Others may be left out.
	Only schema.Schema
	// Omissions asks for source.Batch.Omitted.
	Omissions bool
	// Copy, if set, leaves deferred what the writer of the rows can copy. It excludes Only.
	Copy *parquet.Copying
	// Room, if set, is for Parquet's pages. The splits must then be read without waiting for each other.
	Room *budget.Room
	// Progress is told of each further piece of Size that is read, concurrently.
	Progress func(bytes int64)
}

// Source returns the rows. Text is parsed straight into the types of target, and a
// delimited column that target lacks comes as text. Source may be called again,
// except for an Arrow stream that is the only input and comes from a pipe.
func (in *Input) Source(target schema.Schema, o SourceOptions) source.Source {
	o.Tally = cmp.Or(o.Tally, new(source.Tally))
	o.Reject = o.Tally.Counting(o.Reject)
	o.Guessed = in.undeclared(o.Guessed)
	in.reading = &reading{SourceOptions: o, in: in, target: target, size: in.Size(), blankRows: map[*file]int{}}
	return in.reading
}

// reading is one pass over the files.
type reading struct {
	SourceOptions
	in     *Input
	target schema.Schema
	size   int64

	started int // files
	current splitter

	mu        sync.Mutex
	blankRows map[*file]int
}

// Size makes a reading a source.Sized.
func (r *reading) Size() int64 { return r.size }

// splitter returns the next split of a file, or io.EOF.
type splitter func() (source.Split, error)

func (r *reading) Describe() string {
	first := r.in.files[0]
	for _, f := range r.in.files {
		if f.format != first.format && !f.empty {
			return listFiles(first.name, len(r.in.files))
		}
	}
	return fmt.Sprintf("%s from %s", first.format, listFiles(first.name, len(r.in.files)))
}

func (r *reading) Next(ctx context.Context) (source.Split, error) {
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if r.current != nil {
			if split, err := r.current(); !source.Ended(err) {
				return split, err
			}
			r.current = nil
		}
		if r.started == len(r.in.files) {
			return nil, io.EOF
		}
		f := r.in.files[r.started]
		r.started++
		if r.readsWhole(f) {
			return source.SplitFunc(func(ctx context.Context, emit func(source.Batch) error) error { return r.readWhole(ctx, f, emit) }), nil
		}
		var err error
		if r.current, err = r.split(ctx, f); err != nil {
			return nil, err
		}
	}
}

// readsWhole reports whether a file is best left to one thread, so that several
// files are opened and decompressed at a time.
func (r *reading) readsWhole(f *file) bool {
	const small = 16 << 20
	return len(r.in.files) > 1 && f.size*int64(r.in.Threads) <= r.size && f.size >= 0 && (f.codec != "" || f.size <= small)
}

func (r *reading) readWhole(ctx context.Context, f *file, emit func(source.Batch) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	next, err := r.split(ctx, f)
	for err == nil {
		var split source.Split
		split, err = next()
		if source.Ended(err) {
			return nil
		} else if err == nil {
			err = split.Read(ctx, emit)
		}
	}
	return err
}

func (r *reading) split(ctx context.Context, f *file) (next splitter, err error) {
	if err := r.checkTarget(f); err != nil {
		return nil, f.fault(err)
	}
	if err := r.accountForEvents(f); err != nil {
		return nil, err
	}
	switch {
	case f.empty:
		return func() (source.Split, error) { return nil, io.EOF }, nil
	case f.format == formatParquet:
		next, err = r.splitParquet(ctx, f)
	case f.format == formatArrow:
		next, err = r.splitArrowFile(ctx, f)
	case f.format == formatArrowStream:
		next, err = r.splitArrowStream(ctx, f)
	default:
		next, err = r.splitText(ctx, f)
	}
	if err == nil {
		next, err = r.labelled(f, f.blaming(r.inZone(f, r.withoutRowNumbers(f, next))))
	}
	return next, f.fault(err)
}

// through passes the rows of each split through a step.
func (next splitter) through(step source.Step) splitter {
	return func() (source.Split, error) {
		split, err := next()
		return source.MapSplit(split, step), err
	}
}

// splitter keeps the file open for each split of next, and no longer.
func (o *opened) splitter(next func() (source.SplitFunc, error)) splitter {
	return func() (source.Split, error) {
		read, err := next()
		if err != nil {
			o.leave()
			return nil, err
		}
		o.enter()
		return source.SplitFunc(func(ctx context.Context, emit func(source.Batch) error) error {
			defer o.leave()
			if err := ctx.Err(); err != nil {
				return err
			}
			return read(ctx, emit)
		}), nil
	}
}

func (r *reading) splitText(ctx context.Context, f *file) (splitter, error) {
	o, reader, err := r.in.chunks(ctx, f, r.Progress)
	if err != nil {
		return nil, err
	}
	r.countMargins(f)
	parse, reject := r.parser(f), r.reject(f)
	return o.splitter(func() (source.SplitFunc, error) {
		pending, err := reader.Next()
		return func(_ context.Context, emit func(source.Batch) error) error {
			c, err := pending.Wait()
			if err != nil {
				return err
			}
			defer c.Release()
			r.Tally.Read.Add(int64(len(c.Rows) + c.Blank))
			r.Tally.Skipped.Add(int64(c.Blank))
			r.countBlank(f, c.Blank)
			return parse(&chunk.Output{Chunk: c, Reject: reject, Emit: emit})
		}, err
	}), nil
}

// countMargins counts the lines below a file's header that the options leave out.
func (r *reading) countMargins(f *file) {
	if f.extent != nil && !f.extent.Last {
		return
	}
	margins := []*int{r.in.SkipFooter}
	if f.layout != nil {
		margins = append(margins, r.in.SkipAfterHeader)
	}
	for _, lines := range margins {
		if lines != nil {
			r.Tally.Read.Add(int64(*lines))
			r.Tally.Skipped.Add(int64(*lines))
		}
	}
}

func (r *reading) parser(f *file) func(*chunk.Output) error {
	in, target := r.in, f.parsedInto(r.target)
	if f.layout == nil {
		row := column.Spec{Field: schema.Field{Type: schema.StructOf(target...)}, Evidence: in.evidence, Given: &in.csv.Notation}
		row.Omissions = r.Omissions
		if !in.settled {
			row.GuessedFields = r.Guessed
		}
		return func(out *chunk.Output) error { return json.Parse(out, row) }
	}
	names := f.layout.Names[:f.layout.Columns]
	byPosition := f.byPosition(target)
	specs := make([]column.Spec, len(names))
	for i, name := range names {
		field := schema.Field{Name: name, Type: schema.Of(schema.String)}
		if byPosition || i < len(target) && target[i].Name == name {
			field = target[i]
		} else if at := target.Index(name); at >= 0 {
			field = target[at]
		}
		field.Required = false
		evidence := in.evidence.Find(name)
		if f.format == formatExcel {
			evidence = evidence.WithoutPointGroups()
		}
		specs[i] = r.spec(field, evidence)
	}
	return func(out *chunk.Output) error { return f.layout.Parse(out, specs) }
}

// spec says how a cell is read into a field.
func (r *reading) spec(field schema.Field, evidence *guess.Column) column.Spec {
	return column.Spec{Field: field, Evidence: evidence, Given: &r.in.csv.Notation, Guessed: !r.in.settled && r.Guessed[field.Name]}
}

// reject keeps from the caller's Reject the rows whose fault may be ours.
func (r *reading) reject(f *file) source.Reject {
	return func(bad *source.RowError) error {
		if f.format == formatExcel && errors.Is(bad.Err, chunk.ErrNotUTF8) {
			bad.Raw, bad.Err = xlsx.ShowFormulas(bad.Raw), xlsx.ErrNoResult
		}
		doubt := guess.AsDoubt(bad.Err)
		switch {
		case !r.in.settled && doubt != nil:
			return fmt.Errorf("%w: %w", ErrGuessedWrong, bad)
		case doubt != nil && doubt.Ambiguous:
			return bad
		default:
			return r.Reject.Row(bad)
		}
	}
}

func (r *reading) countBlank(f *file, rows int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.blankRows[f] += rows
}

func (r *reading) warnings(f *file) (lines []string) {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if rows := r.blankRows[f]; rows > 0 {
		lines = append(lines, fmt.Sprintf("rows with only empty cells were skipped: %d (--keep-blank-rows)", rows))
	}
	return lines
}

// guessed reports whether a column gets the type that was guessed for it.
func (r *reading) guessed(name string) bool { return r == nil || r.Guessed[name] }
