package lakeweir

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/op/load"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Txn is a write that many tasks take part in, and that commits once.
//
// The coordinator begins it, and sends its [TxnState] to workers. Each task writes
// files, and returns a [CommitMessage]. The coordinator commits the messages.
// Until then readers see nothing, and a new table does not exist.
type Txn struct{ txn *txn.Txn }

// Begin starts a transaction. For a table that does not exist, or to evolve one,
// the options need an InputSchema, or a Definition with a Schema.
func (t *Table) Begin(ctx context.Context, options WriteOptions) (*Txn, error) {
	transaction, err := t.begin(ctx, options, nil)
	if err != nil {
		return nil, err
	}
	return &Txn{transaction}, nil
}

// Resume takes up a transaction from its state, in order to commit or abort it
// after a restart or in another process. It stays on the branch that it began on. One that
// began with a [Check] commits only through a table that has one.
func (t *Table) Resume(ctx context.Context, state *TxnState) (*Txn, error) {
	if state == nil || state.state == nil {
		return nil, errNoState
	}
	if t.handle().Terms().Branch == "" {
		t = t.OnBranch(state.state.Branch)
	}
	opened, err := t.handle().LatestOrNew(ctx, state.state.Target.Layout.Format)
	if err != nil {
		return nil, err
	}
	transaction, err := txn.Resume(opened, state.state)
	if err != nil {
		return nil, err
	}
	return &Txn{transaction}, nil
}

// State returns what a task needs.
func (x *Txn) State() *TxnState { return &TxnState{state: x.txn.Share(), env: x.txn.Env()} }

// Commit publishes the tasks' files as one version. Of several messages with one
// task number, the first counts. A task without a message is an error if
// [WriteOptions.Tasks] counts it, or its number lies between those of others. Committing again, from any process, changes
// nothing and reports the first commit. After an error the files stay, for another
// Commit or an Abort.
func (x *Txn) Commit(ctx context.Context, messages ...*CommitMessage) (Result, error) {
	inner := make([]*txn.Message, len(messages))
	for i, m := range messages {
		if m != nil {
			inner[i] = m.message
		}
	}
	return resultOf(load.CommitTasks(ctx, x.txn, inner))
}

// AllowGaps lets Commit take tasks whose numbers are not consecutive. It is an error
// for a transaction that was begun with [WriteOptions.Tasks].
func (x *Txn) AllowGaps() error { return x.txn.AllowGaps() }

// Abort removes the files that tasks have written; stop the tasks first. If the
// transaction was committed, or may be, it removes nothing and returns an error.
func (x *Txn) Abort(ctx context.Context) error { return x.txn.Abort(ctx) }

// TxnState is all that a task needs in order to write; it needs no catalog. It
// holds no credentials. It is safe for concurrent use, and the tasks that use one
// TxnState share one memory budget.
type TxnState struct {
	state *txn.State
	env   table.Env
}

var errNoState = errors.New("the transaction state is empty; get one from Txn.State or UnmarshalBinary")

// MarshalBinary encodes the state as one line of ASCII that starts with a format
// version. Every later release can decode it.
func (s *TxnState) MarshalBinary() ([]byte, error) {
	if s.state == nil {
		return nil, errNoState
	}
	return s.state.MarshalBinary()
}

// UnmarshalBinary decodes a state. Its tasks use the default [Options]; see With.
func (s *TxnState) UnmarshalBinary(data []byte) error {
	state := new(txn.State)
	if err := state.UnmarshalBinary(data); err != nil {
		return err
	}
	*s = *(&TxnState{state: state}).With(Options{})
	return nil
}

// With returns the same state for tasks that use the given memory, threads and clouds.
func (s *TxnState) With(options Options) *TxnState {
	return &TxnState{state: s.state, env: options.env().Following(s.state.Target.Layout.Files.Folder, s.state.Storage)}
}

// ID returns the transaction's UUID, which is part of the name of each file it writes.
func (s *TxnState) ID() string { return s.state.Request.ID }

// TableName returns the table's location, or its name in a catalog.
func (s *TxnState) TableName() string { return s.state.Table }

// Schema returns the table's columns, as they will be after the commit.
func (s *TxnState) Schema() *arrow.Schema { return s.state.Target.Layout.Schema.Arrow() }

// AlreadyCommitted reports whether the transaction's token was committed before it
// began. Tasks then write nothing, and need not be run.
func (s *TxnState) AlreadyCommitted() bool { return s.state.Request.Replay() }

// CommitMessage is what one attempt at a task has written.
type CommitMessage struct{ message *txn.Message }

// MarshalBinary encodes the message as one line of ASCII that starts with a format
// version. Every later release can decode it.
func (m *CommitMessage) MarshalBinary() ([]byte, error) {
	if m.message == nil {
		return nil, errors.New("the commit message is empty")
	}
	return m.message.MarshalBinary()
}

// UnmarshalBinary decodes a message, and refuses a damaged one.
func (m *CommitMessage) UnmarshalBinary(data []byte) error {
	message := new(txn.Message)
	if err := message.UnmarshalBinary(data); err != nil {
		return err
	}
	m.message = message
	return nil
}

// Task returns the number of the task.
func (m *CommitMessage) Task() int { return m.message.Task }

// Files describes the data files of a message of this transaction.
func (s *TxnState) Files(message *CommitMessage) []DataFile {
	return lists.Map(message.message.Files, func(f format.DataFile) DataFile { return dataFileOf(&f, s.state.Target.Layout) })
}

func messageOf(message *txn.Message, err error) (*CommitMessage, error) {
	if err != nil {
		return nil, exported(err)
	}
	return &CommitMessage{message}, nil
}
