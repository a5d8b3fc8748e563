package test

import (
	"encoding"
	"errors"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

const txnColumns = "id long, p string"

func begin(l *lake.Lake, options lakeweir.WriteOptions) *lakeweir.Txn {
	l.Helper()
	options.Definition = l.Define(txnColumns, options.Definition)
	txn, err := l.Open().Begin(l.Context(), options)
	l.Check(err)
	return txn
}

// sent returns a value as another process receives it.
func sent[T any, P interface {
	*T
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}](l *lake.Lake, value P) P {
	l.Helper()
	data, err := value.MarshalBinary()
	l.Check(err)
	received := P(new(T))
	l.Check(received.UnmarshalBinary(data))
	return received
}

// resume returns the transaction as a restarted coordinator has it.
func resume(l *lake.Lake, txn *lakeweir.Txn) *lakeweir.Txn {
	l.Helper()
	resumed, err := l.Open().Resume(l.Context(), sent(l, txn.State()))
	l.Check(err)
	return resumed
}

func runTask(l *lake.Lake, txn *lakeweir.Txn, task int, rows string) *lakeweir.CommitMessage {
	l.Helper()
	writer, err := resume(l, txn).State().NewWriter(l.Context(), task)
	l.Check(err)
	defer writer.Abort()
	l.Check(writer.Insert(l.Context(), l.Batch(txnColumns, rows)))
	message, err := writer.Finish(l.Context())
	l.Check(err)
	return sent(l, message)
}

func TestTasksCommitOnceWhateverIsRepeated(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		txn := begin(l, lakeweir.WriteOptions{Definition: byP.Definition, Engine: "an engine", EngineOperation: "ctas"})
		first, retried := runTask(l, txn, 0, `[{"id": 1, "p": "a"}]`), runTask(l, txn, 0, `[{"id": 1, "p": "a"}]`)
		second := runTask(l, txn, 1, `[{"id": 2, "p": "b"}]`)
		if _, err := l.Open().Snapshot(l.Context()); !errors.Is(err, lakeweir.ErrNoTable) {
			l.Errorf("before the commit: %v", err)
		}
		result, err := resume(l, txn).Commit(l.Context(), second, first, retried, second)
		l.Check(err)
		l.Append("id,p", "3,c")
		again, err := resume(l, txn).Commit(l.Context(), retried, second)
		l.Check(err)
		if result.AlreadyCommitted || !again.AlreadyCommitted || again.Version != result.Version || again.RowsAdded != 2 {
			l.Errorf("got %+v, then %+v", result, again)
		}
		l.WantError(resume(l, txn).Abort(l.Context()), "was committed")
		l.Want("1,a", "2,b", "3,c")
		history, _ := l.Snapshot().History(l.Context())
		if history[0].Engine != "an engine" || history[0].EngineOperation != "ctas" || len(l.Stored(".parquet")) != 3 {
			l.Errorf("got the history %+v and the files %q", history, l.Stored(".parquet"))
		}
		if files := txn.State().Files(second); len(files) != 1 || files[0].Partition[0].Value != "b" || files[0].Stats["id"].Max != int64(2) {
			l.Errorf("the message shows %+v", files)
		}
	})
}

func TestMessageOfAnotherTransactionIsRefused(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		mine, other := begin(l, lakeweir.WriteOptions{}), begin(l, lakeweir.WriteOptions{})
		message := runTask(l, other, 0, `[{"id": 1}]`)
		_, err := mine.Commit(l.Context(), message)
		l.WantError(err, "another transaction")
		_, err = other.Commit(l.Context(), message)
		l.Check(err)
		l.Want("1,null")
	})
}

func TestAbortRemovesOnlyItsOwnFiles(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(byP, "id,p", "1,a")
		before := strings.Join(l.Stored(""), " ")
		txn := begin(l, lakeweir.WriteOptions{})
		message := runTask(l, txn, 0, `[{"id": 2, "p": "a"}, {"id": 3, "p": "b"}]`)
		l.Check(resume(l, txn).Abort(l.Context()))
		_, err := txn.Commit(l.Context(), message)
		l.WantError(err, "is gone")
		if after := strings.Join(l.Stored(""), " "); after != before {
			l.Errorf("the files were %s\nand are %s", before, after)
		}
	})
}

func TestAbortSparesACommitThatMayStillLand(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("id,p", "1,a")
		txn := begin(l, lakeweir.WriteOptions{})
		message := runTask(l, txn, 0, `[{"id": 2, "p": "b"}]`)
		l.Store.Before(func(op storetest.Op) storetest.Fault {
			if op.Kind == storetest.PutIfAbsent && strings.HasSuffix(op.Location, ".json") {
				return storetest.ApplyLate
			}
			return ""
		})
		_, commitErr := txn.Commit(l.Context(), message)
		l.Store.Heal()
		abortErr := resume(l, txn).Abort(l.Context())
		if !errors.Is(commitErr, lakeweir.ErrUnknownOutcome) || !errors.Is(abortErr, lakeweir.ErrUnknownOutcome) {
			l.Errorf("the commit gave %v, and the abort %v", commitErr, abortErr)
		}
		l.Store.Deliver()
		if result, err := resume(l, txn).Commit(l.Context(), message); err != nil || !result.AlreadyCommitted {
			l.Errorf("got %+v, %v", result, err)
		}
		l.Want("1,a", "2,b")
	})
}

func TestRolledBackTransactionKeepsItsFilesAndIsNotCalledDone(t *testing.T) {
	lake.EachGoingBack(t, func(l *lake.Lake) {
		before := l.Append("id,p", "1,a")
		options := lakeweir.WriteOptions{Token: lakeweir.Token{App: "job", N: 1}}
		txn := begin(l, options)
		message := runTask(l, txn, 0, `[{"id": 2, "p": "b"}]`)
		first, err := txn.Commit(l.Context(), message)
		l.Check(err)
		l.GoBack(before.Version)

		_, err = txn.Commit(l.Context(), message)
		l.WantError(err, "gone back", "begin a new write")
		_, err = resume(l, txn).Commit(l.Context(), message)
		if !errors.Is(err, lakeweir.ErrConflict) {
			l.Errorf("got %v, want a conflict", err)
		}
		l.WantError(resume(l, txn).Abort(l.Context()), "was committed")
		l.Want("1,a")

		anew := l.Clone()
		anew.Load(options, "id,p", "2,b")
		anew.Want("1,a", "2,b")

		l.GoBack(first.Version)
		l.Append("id,p", "3,c")
		again, err := resume(l, txn).Commit(l.Context(), message)
		if err != nil || !again.AlreadyCommitted || again.Version != first.Version {
			l.Errorf("got %+v, %v", again, err)
		}
		l.Want("1,a", "2,b", "3,c")
	})
}

func TestReplayedTransactionWritesNothing(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		options := lakeweir.WriteOptions{Token: lakeweir.Token{App: "sink", N: 3}}
		l.Load(options, "id,p", "1,a")
		txn := begin(l, options)
		result, err := txn.Commit(l.Context(), runTask(l, txn, 0, `[{"id": 1, "p": "a"}]`))
		if err != nil || !result.AlreadyCommitted || !txn.State().AlreadyCommitted() || len(l.Stored(".parquet")) != 1 {
			l.Errorf("got %+v, %v, and the files %q", result, err, l.Stored(".parquet"))
		}
	})
}

func TestResultTellsOfCheckpoints(t *testing.T) {
	l := lake.New(t, lake.Kinds["delta"])
	options := lakeweir.WriteOptions{Definition: lakeweir.Definition{Properties: map[string]string{"delta.checkpointInterval": "2"}}}
	for version, due := range []bool{false, false, true, false} {
		if result := l.Load(options, "id", "1"); result.CheckpointDue != due || result.CheckpointWritten != due {
			l.Errorf("version %d: got %+v", version, result)
		}
	}
}

func FuzzStatesAndMessages(f *testing.F) {
	l := lake.New(f, lake.Kinds["delta"])
	txn := begin(l, byP)
	for _, seed := range []encoding.BinaryMarshaler{txn.State(), runTask(l, txn, 0, `[{"id": 1, "p": "a"}]`)} {
		data, err := seed.MarshalBinary()
		l.Check(err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var state lakeweir.TxnState
		var message lakeweir.CommitMessage
		isState, isMessage := state.UnmarshalBinary(data) == nil, message.UnmarshalBinary(data) == nil
		if isState && (isMessage || state.ID() == "" || state.Schema() == nil) {
			t.Errorf("%q was taken for a state", data)
		}
	})
}
