// Package source is what the write plan reads from: files, a query, scan tasks
// or a program's own batches.
//
// Throughout the engine a batch is lent: it is valid until the call that
// received it returns, and whoever keeps it longer retains it. A top-level
// column of a primitive type may be a dictionary with int32 indices, so that
// encoded input need not be expanded on its way to the encoder.
package source

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// Source hands out its rows in splits, which are read in parallel.
type Source interface {
	// Next returns the next split in input order, or io.EOF. Calls are made one
	// at a time, so whatever can wait for Split.Read should.
	Next(ctx context.Context) (Split, error)
	// Describe says what is read, in one line of a plan.
	Describe() string
}

// Ended reports whether err is the end of something that is read. An error that only
// wraps io.EOF, as a broken connection's does, is a failure.
func Ended(err error) bool { return err == io.EOF } //nolint:errorlint // see above

// Sized is a Source that knows roughly how much it holds.
type Sized interface {
	// Size returns the bytes of the input as it is stored, or -1.
	Size() int64
}

// Split is a run of consecutive rows.
type Split interface {
	// Read passes the rows to emit, in order, and stops at emit's first error.
	// It is called exactly once, even after ctx has ended, and frees the split.
	Read(ctx context.Context, emit func(Batch) error) error
}

// SplitFunc is a function as a Split.
type SplitFunc func(ctx context.Context, emit func(Batch) error) error

// Read calls f.
func (f SplitFunc) Read(ctx context.Context, emit func(Batch) error) error { return f(ctx, emit) }

// Batch is rows of any Arrow types. Batches of one source may differ in their
// columns, which are matched to the table's by name.
type Batch struct {
	Rows arrow.RecordBatch
	// Locate says where a row came from. It may be slow, and is valid as long as
	// Rows is lent.
	Locate func(row int) Place
	// Omitted lists, by a column's name, the rows that leave it out, as a JSON object
	// may. They hold its default there. It is set only by a source that was asked to.
	Omitted map[string][]int32
}

// EmitAs passes on b with other columns for the same rows, and then releases those.
func (b Batch) EmitAs(rows arrow.RecordBatch, emit func(Batch) error) error {
	defer rows.Release()
	b.Rows = rows
	return emit(b)
}

// Fault names the batch's file, if it has one, in an error that its rows are to blame for.
func (b Batch) Fault(err error) error {
	if b.Locate == nil || b.Rows.NumRows() == 0 || b.Locate(0).File == "" {
		return err
	}
	return &FileError{File: b.Locate(0).File, Err: err}
}

// FileError reports what went wrong with an input file.
type FileError struct {
	File string
	Err  error
}

func (e *FileError) Unwrap() error { return e.Err }
func (e *FileError) Error() string { return e.File + ": " + e.Err.Error() }

// Place is where a row stands in the input. Any part may be missing.
type Place struct {
	File string
	Row  int64  // the first data row is 1
	Line int64  // of a text file; the first is 1
	Raw  string // the row as it was written
}

// RowError reports an input row that the table cannot take.
type RowError struct {
	Place
	Column string // empty when the fault is the whole row's
	Err    error  // what is wrong, then the remedy
}

func (e *RowError) Unwrap() error { return e.Err }

func (e *RowError) Error() string {
	var text strings.Builder
	if e.File != "" {
		text.WriteString(e.File + ": ")
	}
	fmt.Fprintf(&text, "row %d", e.Row)
	if e.Line > 0 {
		fmt.Fprintf(&text, " (line %d)", e.Line)
	}
	if e.Column != "" {
		fmt.Fprintf(&text, ", column %q", e.Column)
	}
	return text.String() + ": " + e.Err.Error()
}

// Reject decides the fate of a bad row, and may be called concurrently. If it
// returns nil the row is left out; otherwise the job fails with that error.
type Reject func(*RowError) error

// Row applies r to a bad row. A nil Reject fails the job.
func (r Reject) Row(bad *RowError) error {
	if r == nil {
		return bad
	}
	return r(bad)
}
