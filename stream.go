package lakeweir

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/live/stream"
)

// Test for these with [errors.Is].
var (
	// ErrBadEvent means that a stream has refused a call for what it was given.
	// Nothing of the call was applied, and the stream goes on.
	ErrBadEvent = stream.ErrInvalid
	// ErrFenced means that another stream has the table.
	ErrFenced = stream.ErrFenced
	// ErrWentBack means that the table was rolled back or restored to before the
	// stream's position. The next stream resumes from the earlier one.
	ErrWentBack = stream.ErrWentBack
	// ErrStreamBroken means that a stream has stopped, for instance because its log
	// cannot be written. Close it. The next one has all that it acknowledged.
	ErrStreamBroken = stream.ErrBroken
	// ErrStreamClosed means that a stream was used after Close.
	ErrStreamClosed = stream.ErrClosed
)

// StreamOptions says how a stream keeps and flushes its buffer.
type StreamOptions struct {
	// StateDir is a local folder for the log and the key index, which no other table
	// uses. The default is _lakeweir/stream in the table's folder, if that is local.
	StateDir string
	// FlushEvery is how long a commit may wait for its flush. The default is 10
	// seconds. If it is negative, time alone causes no flush.
	FlushEvery time.Duration
	// FlushBytes is the size at which the buffer is flushed. The default is an eighth
	// of [Options.Memory], and at most 128 MiB.
	FlushBytes int64
	// NoLog is for a sender that can send again whatever follows the flushed
	// position. Nothing is durable before its flush.
	NoLog bool
	// TakeOver displaces a stream with another StateDir that is still running, or was
	// not closed cleanly. What that stream has not flushed is lost.
	TakeOver bool
	// NoUpkeep leaves compaction and vacuum to others.
	NoUpkeep bool
}

// Stream applies transactions to a table in the order of their log positions (LSNs),
// each exactly once. It buffers them, and flushes many at a time as one version.
// It is safe for concurrent use, and must be closed.
type Stream struct{ stream *stream.Stream }

// Stream starts the stream of a table that exists. It resumes where the last one
// stopped, with its committed and its open transactions: abort an open one before
// sending it again from its start. A table has one stream at a time: a second gets
// [ErrFenced]. Other writers may go on using the table.
func (t *Table) Stream(ctx context.Context, options StreamOptions) (*Stream, error) {
	opened, err := stream.Open(ctx, t.handle(), stream.Options{
		StateDir: options.StateDir, FlushEvery: options.FlushEvery, FlushBytes: options.FlushBytes,
		NoLog: options.NoLog, TakeOver: options.TakeOver, NoUpkeep: options.NoUpkeep,
	})
	if err != nil {
		return nil, err
	}
	return &Stream{opened}, nil
}

// Op says what an [Event] does.
type Op string

const (
	// OpInsert adds rows. In a table with a key it is OpUpsert.
	OpInsert Op = "insert"
	// OpUpsert adds rows, each in place of any with its key.
	OpUpsert Op = "upsert"
	// OpPatch changes only the columns that its rows have. For a new key it is OpUpsert.
	OpPatch Op = "patch"
	// OpDelete removes the rows with the given keys. It reads no other column.
	OpDelete Op = "delete"
	// OpTruncate removes every row.
	OpTruncate Op = "truncate"
	// OpCommit applies a transaction at a position.
	OpCommit Op = "commit"
	// OpAbort drops a transaction, if it is open.
	OpAbort Op = "abort"
)

var streamOps = map[Op]stream.Op{
	OpInsert: stream.Insert, OpUpsert: stream.Upsert, OpPatch: stream.Patch, OpDelete: stream.Delete,
	OpTruncate: stream.Truncate, OpCommit: stream.Commit, OpAbort: stream.Abort,
}

// Event is one step of a transaction.
type Event struct {
	Op Op
	// Txn names a transaction that may span calls, and restarts, between the events
	// of others. One without a name ends in the call that begins it.
	Txn string
	// Rows match the table's columns by name, and are cast as in [Table.Write].
	Rows arrow.RecordBatch
	// LSN is the position of a commit, from 1 up. A transaction at or below the
	// committed position is a replay, and is skipped.
	LSN int64
}

// Receipt reports what a call of a stream did.
type Receipt struct {
	// CommittedLSN is the stream's position after the call.
	CommittedLSN int64
	// Skipped counts the transactions that were replays.
	Skipped int64
}

func receiptOf(receipt stream.Receipt, err error) (Receipt, error) {
	return Receipt{CommittedLSN: receipt.Committed, Skipped: int64(receipt.Skipped)}, exported(err)
}

// Apply takes all of the events or none, and returns once they are durable. It
// copies their rows, and waits while the buffer is full. After [ErrStreamBroken] the
// events may have been taken; after any other error they have not.
func (s *Stream) Apply(ctx context.Context, events ...Event) (Receipt, error) {
	converted := make([]stream.Event, len(events))
	for i, e := range events {
		op, known := streamOps[e.Op]
		if !known {
			return Receipt{}, &stream.EventError{Index: i, Err: fmt.Errorf("unknown op %q", e.Op)}
		}
		converted[i] = stream.Event{Op: op, Txn: e.Txn, Rows: e.Rows, LSN: e.LSN}
	}
	if slices.ContainsFunc(events, func(e Event) bool { return e.Rows != nil }) {
		s.stream.Freshen(ctx)
	}
	return receiptOf(s.stream.Apply(ctx, converted...))
}

// Load inserts the rows of Parquet files as one transaction at a position. Files
// that fit the table are copied as they are, and others are rewritten. Of rows with
// one key, the last counts. When it returns they are in the table, and the files
// may be removed.
func (s *Stream) Load(ctx context.Context, lsn int64, files ...string) (Receipt, error) {
	locations, err := lists.TryMap(files, store.Canonical)
	if err != nil {
		return Receipt{}, errors.Join(ErrBadEvent, err)
	}
	return receiptOf(s.stream.Load(ctx, lsn, locations))
}

// Flush returns once the table has all that was committed before the call.
func (s *Stream) Flush(ctx context.Context) error { return s.stream.Flush(ctx) }

// Scan waits until a position is committed, and returns the rows as of the latest
// commit, flushed or not, with that commit's position. The caller checks the
// reader's Err and releases it.
func (s *Stream) Scan(ctx context.Context, minLSN int64, options ScanOptions) (rows array.RecordReader, lsn int64, err error) {
	if options.Limit < 0 {
		return nil, 0, errors.New("the limit is negative")
	}
	reader, err := s.stream.Read(ctx, stream.ReadOptions{MinLSN: minLSN, Columns: options.Columns, Where: options.Where})
	if err != nil {
		return nil, 0, err
	}
	return newRowReader(reader.Schema(), reader, options.Limit), reader.LSN(), nil
}

// StreamStatus is a stream at one moment.
type StreamStatus struct {
	// CommittedLSN and FlushedLSN are 0 before the first commit and flush.
	CommittedLSN, FlushedLSN int64
	// These three describe what is committed and not flushed.
	BufferedRows, BufferedBytes int64
	BufferedSince               time.Time
	// OpenTxns holds, for each open transaction, how many rows and truncations it has.
	OpenTxns map[string]int64
	// Skipped counts replays, and Flushes versions, since the stream started.
	Skipped, Flushes int64
	// FlushErr is why the latest flush failed, if it did. It is tried again.
	FlushErr error
	// Err is set once the stream is broken or closed.
	Err error
}

// Status does no I/O.
func (s *Stream) Status() StreamStatus {
	now := s.stream.Status()
	return StreamStatus{
		CommittedLSN: now.Committed, FlushedLSN: now.Flushed,
		BufferedRows: now.BufferedRows, BufferedBytes: now.BufferedBytes, BufferedSince: now.Oldest,
		OpenTxns: now.Open, Skipped: now.Skipped, Flushes: now.Flushes, FlushErr: now.FlushErr, Err: now.Err,
	}
}

// Close flushes, and frees the stream whether or not that works. Open transactions
// stay in the log, for the next stream.
func (s *Stream) Close(ctx context.Context) error { return s.stream.Close(ctx) }
