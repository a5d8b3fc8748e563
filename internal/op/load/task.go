package load

import (
	"context"
	"slices"

	"github.com/lakeweir/lakeweir/internal/op/loaded"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Task writes the files as one task of a transaction that was begun elsewhere.
func Task(ctx context.Context, state *txn.State, env table.Env, number int, reading Reading) (*txn.Message, error) {
	if state.Request.Replay() {
		return state.NewMessage(number)
	}
	r := newReader(reading, env)
	defer r.close()
	if err := r.open(ctx); err != nil {
		return nil, err
	}
	took, err := r.taken(ctx, state)
	if err != nil {
		return nil, err
	}
	for {
		message, err := r.write(ctx, state, env, number, nil)
		if err == nil {
			message.Took = took
		}
		again, err := r.surveyAfter(ctx, err)
		if !again {
			return message, err
		}
	}
}

// taken describes the input's files, if the table keeps a list.
func (r *reader) taken(ctx context.Context, state *txn.State) (files []txn.TakenFile, _ error) {
	if !state.Listed {
		return nil, nil
	}
	entries, err := entriesOf(ctx, r.env.Inputs(), candidatesOf(r.input.Stored()), loaded.Whole)
	for _, e := range entries {
		files = append(files, txn.TakenFile{Location: e.Location, Size: e.Size, Modified: e.Modified, Sum: string(e.Sum)})
	}
	return files, err
}

// CommitTasks commits the messages, and puts the files that their tasks have read on the table's list.
func CommitTasks(ctx context.Context, transaction *txn.Txn, messages []*txn.Message) (txn.Result, error) {
	state := transaction.State()
	files, err := state.Taken(messages)
	if err != nil {
		return txn.Result{}, err
	}
	readsFiles := slices.ContainsFunc(messages, func(m *txn.Message) bool { return len(m.Inputs) > 0 })
	record := &loaded.Record{Unlisted: readsFiles && !state.Listed && state.Request.Operation != format.Delete}
	if len(files) == 0 && !record.Unlisted {
		return transaction.Commit(ctx, messages...)
	}
	for _, f := range files {
		entry := loaded.Entry{Location: f.Location, Size: f.Size, Modified: f.Modified, Sum: loaded.Sum(f.Sum), Fate: loaded.Loaded}
		record.Entries = append(record.Entries, entry)
	}
	return record.Commit(ctx, transaction, messages...)
}
