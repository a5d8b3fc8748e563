package stream

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// Op says what an event does.
type Op uint8

const (
	// Insert adds rows. In a table with a key it is Upsert.
	Insert Op = iota + 1
	// Upsert adds rows, each in place of any with its key.
	Upsert
	// Delete removes the rows with the given keys. It reads no other column.
	Delete
	// DeleteRow removes, for each given row, one equal row of a table without a key.
	DeleteRow
	// Mixed does with each row what Event.Ops says.
	Mixed
	// Truncate removes every row.
	Truncate
	// Commit applies a transaction at a position.
	Commit
	// Abort drops a transaction, if it is open.
	Abort
	// Join moves all changes of the open transaction From to the end of another.
	Join
	// Patch is Upsert for rows that keep the columns which they lack.
	Patch
)

// Event is one step of a transaction.
type Event struct {
	Op Op
	// Txn names a transaction that may span calls of Apply, between the events of
	// others. One without a name ends in the call that begins it.
	Txn string

	// Rows are matched to the table's columns by name, and cast as in a load.
	Rows arrow.RecordBatch
	// Ops is for Mixed, and has one of the four ops before it for each row.
	Ops []Op
	// Kept is in the order of rows.
	Kept []Kept
	// Locate, which is optional, says where a bad row came from.
	Locate func(row int) source.Place

	// LSN is the position of a Commit, from 1 up. With Assign the stream takes the
	// next one instead, unless it remembers a commit with the same Key.
	LSN    int64
	Assign bool
	Key    string
	// Payload is stored with the position of a Commit, by a stream that has an App.
	Payload string
	// From is for Join.
	From string
}

// Kept says that an upserted row keeps some values of its previous version.
type Kept struct {
	Row int
	// Columns hold placeholders in the row.
	Columns []string
	// Moved says that the previous version had another key, which the row before deletes.
	Moved bool
	// OrNew lets the placeholders stand if there is no previous version.
	OrNew bool
}

// Receipt reports what a call did.
type Receipt struct {
	// Committed is the stream's position after the call.
	Committed int64
	// LSN is that of the call's last commit. A repeated key has its first commit's.
	LSN int64
	// Skipped counts the commits that were replays.
	Skipped int
}

var (
	// ErrInvalid means that the input is at fault. Nothing of it was applied.
	ErrInvalid = errors.New("bad input")
	// ErrNoKey is the fault of a column of the key that rows leave out.
	ErrNoKey = errors.New("it is missing, and is needed to identify a row")
	// ErrMixedPositions means that a table was to take positions both from a sender
	// and from the stream.
	ErrMixedPositions = errors.New("a table takes its positions either from its sender or from the stream, never both")
	// ErrFenced means that another stream has the table.
	ErrFenced = errors.New("another stream has the table")
	// ErrWentBack means that the table was rolled back or restored to before the
	// stream's position. The next stream resumes from the earlier one.
	ErrWentBack = errors.New("the table has gone back")
	// ErrBroken means that the stream has stopped. What it acknowledged is in its log.
	ErrBroken = errors.New("the stream has stopped")
	// ErrNoPrevious breaks a stream in which a row is to keep values that it never had.
	ErrNoPrevious = errors.New("the table has no such row")
	// ErrClosed means that Close has been called.
	ErrClosed = errors.New("the stream is closed")
)

var (
	errNoOrder   = errors.New("it is missing, and says which of a key's rows is the latest")
	errNullOrder = errors.New("it is null, but a delete needs it to say which rows it follows")
)

// WhyNeeded returns the fault of a change that leaves a column out, or nil if it may.
func WhyNeeded(layout *format.Layout, column int) error {
	switch {
	case slices.Contains(layout.Key, column):
		return ErrNoKey
	case len(layout.Key) > 0 && column == layout.OrderColumn:
		return errNoOrder
	default:
		return nil
	}
}

// EventError is the fault of one event. It matches ErrInvalid.
type EventError struct {
	// Index counts the events of the call from 0.
	Index int
	Err   error
}

func (e *EventError) Error() string { return fmt.Sprintf("event %d: %v", e.Index+1, e.Err) }

func (e *EventError) Unwrap() error { return invalid(e.Err) }

// marked is an error that also matches a kind, without repeating its words.
type marked struct {
	error
	kind error
}

func (m marked) Unwrap() []error { return []error{m.error, m.kind} }

func invalid(err error) error { return marked{err, ErrInvalid} }

// errUnfit marks changes that the table will refuse however often they are tried.
var errUnfit = errors.New("the changes do not fit the table")

func unfit(format string, args ...any) error { return marked{fmt.Errorf(format, args...), errUnfit} }
