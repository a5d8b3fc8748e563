package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/file/input"
	"github.com/lakeweir/lakeweir/internal/file/reject"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
)

// Part is a piece of a load's input, as a task for another process.
type Part struct {
	State  *txn.State `json:"state"`
	Number int        `json:"number"`
	Input  input.Part `json:"input"`
	// Guessed and MayWiden are the coordinator's sets of columns.
	Guessed  map[string]bool `json:"guessed,omitempty"`
	MayWiden map[string]bool `json:"may_widen,omitempty"`
	// Rejects says whether bad rows are set aside.
	Rejects    bool  `json:"rejects,omitempty"`
	MaxRejects int64 `json:"max_rejects,omitempty"`
}

// Written is what one attempt at a part has made.
type Written struct {
	Message *txn.Message `json:"message"`
	// RejectsPath is set if the message counts rejected rows.
	RejectsPath string `json:"rejects_path,omitempty"`
}

// Discard removes the files of an attempt that will not be committed.
func (w *Written) Discard(ctx context.Context, env table.Env) {
	w.Message.Discard(ctx, env)
	if w.RejectsPath != "" {
		env.Discard(ctx, w.RejectsPath)
	}
}

// Run makes one attempt at the part, with the same code as a load in one process.
// It tells progress of the rows so far.
func (p *Part) Run(ctx context.Context, env table.Env, progress func(rows int64)) (*Written, error) {
	in, err := input.OpenPart(ctx, env.Inputs(), p.Input, env.Budget, env.Threads)
	if err != nil {
		return nil, err
	}
	r := &reader{env: env, input: in, guessed: p.Guessed, Reading: Reading{MaxRejects: p.MaxRejects}}
	r.Progress = func(rows int64, _ float64) { progress(rows) }
	defer r.close()
	written := new(Written)
	if p.Rejects {
		r.deliver = func(rejects *reject.Log, _ *txn.Message) error {
			written.RejectsPath = store.Join(p.State.Target.Layout.Location, table.RejectsFolder, uuid.NewString())
			return storeRejects(ctx, env.Store, written.RejectsPath, rejects)
		}
	}
	if written.Message, err = r.write(ctx, p.State, env, p.Number, p.MayWiden); err != nil {
		return nil, err
	}
	return written, nil
}

func storeRejects(ctx context.Context, st store.Store, path string, rejects *reject.Log) error {
	if err := store.WriteFile(ctx, st, path, rejects.Deliver); err != nil {
		return err
	}
	return st.Sync(ctx, path)
}

// writeParts divides the input, and has the parts written elsewhere.
func (l *loader) writeParts(ctx context.Context, state *txn.State, env table.Env) ([]*txn.Message, error) {
	if err := l.checkFiles(state); err != nil {
		return nil, err
	}
	pieces, err := l.input.Divide(ctx, l.options.PartBytes)
	if err != nil || len(pieces) == 0 {
		return nil, err
	}
	state.Tasks = len(pieces)
	parts := make([]*Part, len(pieces))
	for n, piece := range pieces {
		parts[n] = &Part{
			State: state, Number: n, Input: piece, Guessed: l.guessed, MayWiden: l.widening.held,
			Rejects: l.Rejects != nil, MaxRejects: l.MaxRejects,
		}
	}
	addRows, _ := l.meter()
	written, err := l.options.RunParts(ctx, env, parts, addRows)
	if err != nil {
		return nil, err
	}
	l.warn(env)
	messages := lists.Map(written, func(w *Written) *txn.Message { return w.Message })
	err = cmp.Or(l.input.CheckUnchanged(ctx), l.checkRejects(nil, messages...))
	if err == nil {
		err = l.gatherRejects(ctx, env, written)
	}
	for _, w := range written {
		if err != nil {
			w.Discard(ctx, env)
		} else if w.RejectsPath != "" {
			env.Discard(ctx, w.RejectsPath)
		}
	}
	return messages, err
}

func (l *loader) gatherRejects(ctx context.Context, env table.Env, written []*Written) error {
	for _, w := range written {
		if w.RejectsPath == "" {
			continue
		}
		l.rejectsDelivered = true
		file, err := env.Store.Open(ctx, w.RejectsPath)
		if err != nil {
			return err
		}
		_, err = io.Copy(l.Rejects, io.NewSectionReader(file, 0, file.Size()))
		err = errors.Join(err, file.Close())
		if err != nil {
			return fmt.Errorf("write the rejected rows: %w", err)
		}
	}
	return reject.Sync(l.Rejects)
}
