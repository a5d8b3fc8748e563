package lakeweir

import (
	"errors"

	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/op/keyed"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// Test for these with [errors.Is].
var (
	// ErrNoTable means that there is no table under the name.
	ErrNoTable = table.ErrNoTable
	// ErrTableExists means that a table was to be created where there is one.
	ErrTableExists = txn.ErrExists
	// ErrConflict means that another writer did something that the write cannot be
	// reconciled with. Nothing was committed.
	ErrConflict = commit.ErrConflict
	// ErrDuplicateKey means that an append would have put two rows of one key in a
	// table with a key. The message names it. Nothing was committed.
	ErrDuplicateKey = keyed.ErrDuplicate
	// ErrUnknownOutcome means that the commit may have landed, or may yet. No file
	// was removed. Repeat the write with its token, or commit its transaction again.
	ErrUnknownOutcome = format.ErrUnknownOutcome
	// ErrUnsupported means that the table or the request needs a feature that the
	// format or this package lacks. The message names the feature.
	ErrUnsupported = format.ErrUnsupported
	// ErrPartlyDone means that a job of several commits failed after some, which stand.
	ErrPartlyDone = commit.ErrPartlyDone
	// ErrVersionExpired means that a version is older than the table remembers.
	ErrVersionExpired = format.ErrHistoryGone
	// ErrNoRef means that the table has no tag or branch of a name.
	ErrNoRef = format.ErrNoRef
	// ErrCheckFailed means that a [Check] has returned an error. Nothing was committed.
	ErrCheckFailed = commit.ErrCheckFailed
)

// RowError reports an input row that the table cannot take.
type RowError struct {
	// File is empty for rows that came from a program.
	File string
	// Row counts data rows from 1. Line counts the lines of a text file, or is 0.
	Row, Line int64
	// Column is empty when the fault is the whole row's.
	Column string
	// Err is the whole error, whose text names all of the above.
	Err error
}

// Error names the file, row and column, what is wrong, and the remedy.
func (e *RowError) Error() string { return e.Err.Error() }

// Unwrap returns the underlying error.
func (e *RowError) Unwrap() error { return e.Err }

// exported lets callers find a RowError with errors.As.
func exported(err error) error {
	if bad, ok := errors.AsType[*source.RowError](err); ok {
		return &RowError{File: bad.File, Row: bad.Row, Line: bad.Line, Column: bad.Column, Err: err}
	}
	return err
}
