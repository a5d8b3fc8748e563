// Package input reads rows from files as people save them: CSV, JSON, Excel,
// Parquet and Arrow, compressed or not, from a store, a URL or a pipe.
//
// Open guesses from the start of each file. Every later value is checked against
// those guesses, so that a wrong one never changes a value: it ends the read with
// ErrGuessedWrong. Survey then reads everything and settles them.
//
// An Input is used by one goroutine at a time, but its splits are read in parallel.
package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

var (
	// ErrGuessedWrong means that a late row contradicts a guess. The caller discards
	// what it has made of the rows, calls Survey, and starts again.
	ErrGuessedWrong = errors.New("a guess from the first rows was wrong")
	// ErrEmpty means that the input has no rows and does not even name columns.
	ErrEmpty = errors.New("the input is empty")
)

// filesAtOnce is many, since looking at a file is mostly waiting for it.
const filesAtOnce = 16

// Input is a list of files.
type Input struct {
	settings
	store store.Store
	files []*file
	// leftOut counts the files that Include and Exclude have kept out, and noData names
	// those that were passed over for being temporary or checksums.
	leftOut int
	noData  []string
	// opened holds each *opened that has not been closed.
	opened sync.Map

	evidence    *guess.Column
	settled     bool // whether the evidence covers all the text
	pointLikely bool // to be the decimal mark
	schema      schema.Schema
	changes     Changes
	reading     *reading // the latest
}

// Open finds the files that names stand for, and looks at the start of each. A name
// is a file, a folder, a glob, a URL, or - for Options.Stdin. Downloads last as long
// as ctx does.
func Open(ctx context.Context, st store.Store, names []string, o Options) (_ *Input, err error) {
	in := &Input{store: st}
	if in.settings, err = o.settle(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, in.Close())
		}
	}()
	if err := in.addFiles(ctx, names); err != nil {
		return nil, err
	}
	if err := in.convertEvents(ctx); err != nil {
		return nil, err
	}
	all := guess.NewRow(in.csv.Notation)
	if err := gatherEvidence(ctx, in.files, all, in.inspect); err != nil {
		return nil, err
	}
	lacking := slices.DeleteFunc(slices.Clone(in.files), func(f *file) bool { return !f.brief || f.seen || len(f.columns) == len(all.Fields) })
	if err := gatherEvidence(ctx, lacking, all, in.sample); err != nil {
		return nil, err
	}
	for _, f := range in.files {
		if err := in.readLabels(f); err != nil {
			return nil, f.fault(err)
		}
	}
	if err := in.settle(all); err != nil {
		return nil, err
	}
	return in, in.checkUsed(names)
}

// gatherEvidence looks at files in parallel, and adds what it finds to all in their order.
func gatherEvidence(ctx context.Context, files []*file, all *guess.Column, look func(context.Context, *file) (*guess.Column, error)) error {
	tasks := newRelay(ctx, filesAtOnce)
	for _, f := range files {
		if tasks.ctx.Err() != nil {
			break
		}
		tasks.start(func() (func(), error) {
			evidence, err := look(ctx, f)
			if err == nil {
				f.columns = slices.Concat(f.typed.Names(), namesIn(evidence))
			}
			return func() { all.MergeFile(evidence) }, f.fault(err)
		})
	}
	return cmp.Or(tasks.Wait(), ctx.Err())
}

func (in *Input) inspect(ctx context.Context, f *file) (evidence *guess.Column, err error) {
	release, err := in.hold(ctx, f)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := in.prepare(ctx, f); err != nil {
		return nil, err
	}
	if f.format == formatParquet || f.format == formatArrow || f.format == formatArrowStream {
		return guess.NewRow(in.csv.Notation), in.readSchema(ctx, f)
	}
	return in.sample(ctx, f)
}

// prepare identifies a file, and converts it if it cannot be read as it is.
func (in *Input) prepare(ctx context.Context, f *file) error {
	if err := in.identify(ctx, f); err != nil || f.format != formatExcel {
		return err
	}
	return in.convertSheet(ctx, f)
}

// settle draws the conclusions from the evidence of all the text.
func (in *Input) settle(evidence *guess.Column) error {
	empty := true
	in.evidence, in.settled, in.pointLikely = evidence, true, true
	for _, f := range in.files {
		empty = empty && f.empty
		in.settled = in.settled && (f.seen || f.encoding == nil)
		// Semicolons are what spreadsheets write where the comma is the decimal mark.
		in.pointLikely = in.pointLikely && (f.layout == nil || f.layout.Delimiter != ';')
	}
	if empty && !in.MayBeEmpty {
		return in.files[0].fault(ErrEmpty)
	}
	in.observeFolders(evidence)
	if err := checkWidth(evidence); err != nil {
		return err
	}
	evidence.Settle(in.pointLikely)
	columns, err := in.unite()
	if err != nil {
		return err
	}
	for _, f := range in.files {
		if len(columns) == 0 && f.unreadable != nil {
			return f.fault(fmt.Errorf("row 1: %w", f.unreadable))
		}
	}
	in.schema, err = in.declare(in.withFileColumn(columns))
	return err
}

// Schema returns the columns of all the files, matched by name. All are nullable.
func (in *Input) Schema() schema.Schema { return in.schema }

// IsText reports whether any types were guessed from text.
func (in *Input) IsText() bool { return len(in.evidence.Fields) > 0 }

// Size returns the bytes that a Source reports progress on, or -1 if that is not known.
func (in *Input) Size() int64 {
	if in.reading != nil {
		return in.reading.size
	}
	var size int64
	for _, f := range in.files {
		if f.size < 0 {
			return -1
		}
		size += f.size
	}
	return size
}

// Stored returns the files that are in a store.
func (in *Input) Stored() (found []Found) {
	for _, f := range in.files {
		if f.storedSize >= 0 {
			info := store.Info{Location: f.path, Size: f.storedSize, Modified: f.modified}
			found = append(found, Found{Name: f.name, Info: info, Root: store.Dir(f.path)})
		}
	}
	return found
}

// Guesses returns what was detected, each with the flag that overrides it.
func (in *Input) Guesses() []string {
	guesses := in.gather(func(f *file) []string {
		var lines []string
		if in.format == "" && !f.empty {
			lines = append(lines, fmt.Sprintf("format %s (--input-format)", f.format))
		}
		if in.encoding == nil && f.encoding != nil && f.format != formatExcel {
			lines = append(lines, fmt.Sprintf("encoding %s (--encoding)", f.encoding.name))
		}
		return append(lines, f.guesses...)
	})
	for _, column := range in.evidence.Fields {
		if line := column.Guess(); line != "" {
			guesses = append(guesses, fmt.Sprintf("column %q: %s", column.Name, line))
		}
	}
	if i := slices.IndexFunc(in.files, func(f *file) bool { return len(f.labels) > 0 && !f.labels[0].IsName }); i >= 0 {
		guesses = append(guesses, fmt.Sprintf("folders such as %s=… are columns (--no-folder-columns)", in.files[i].labels[0].Column))
	}
	if len(in.noData) > 0 {
		guesses = append(guesses, listFiles(in.noData[0], len(in.noData))+": skipped as a temporary file or a checksum (--include)")
	}
	if !in.settled {
		guesses = append(guesses, "types are from the first rows, and widen if a later row needs it (--schema)")
	}
	return guesses
}

// Warnings returns what the user should hear even without asking: what has been left
// out, or read in a way that may surprise. It includes what the latest Source met.
func (in *Input) Warnings() []string {
	warnings := in.gather(func(f *file) []string {
		return slices.Concat(f.warnings, in.reading.warnings(f))
	})
	for _, column := range in.evidence.Fields {
		if why := column.Surprise(); why != "" && in.reading.guessed(column.Name) {
			warnings = append(warnings, fmt.Sprintf("column %q is text because %s", column.Name, why))
		}
	}
	return warnings
}

// gather lists each of the files' lines once, naming the files unless all have it.
func (in *Input) gather(linesOf func(*file) []string) []string {
	var lines []string
	having := map[string][]string{}
	for _, f := range in.files {
		for _, line := range linesOf(f) {
			if having[line] == nil {
				lines = append(lines, line)
			}
			having[line] = append(having[line], f.name)
		}
	}
	for i, line := range lines {
		if names := having[line]; len(names) < len(in.files) {
			lines[i] = listFiles(names[0], len(names)) + ": " + line
		}
	}
	return lines
}

func listFiles(first string, count int) string {
	if count == 1 {
		return first
	}
	return fmt.Sprintf("%s and %d more", first, count-1)
}

// Close closes the files and removes the copies of streams.
func (in *Input) Close() (err error) {
	for o := range in.opened.Range {
		o.(*opened).close()
	}
	for _, f := range in.files {
		err = errors.Join(err, f.spool.Close())
		f.spool = nil
	}
	return err
}
