//go:build cgo

package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/file/input"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

const (
	// maxRounds bounds how often a step starts over because others have written.
	maxRounds = 20
	// roundsBeforeTurn are lost before a step claims a turn, as it must beside a stream that is quicker.
	roundsBeforeTurn = 3
)

// round is one try at a step. It sees one version of each table, and commits at its end.
type round struct {
	*session
	step *step
	// surveys is set if files are read whole for their types, before their rows are.
	surveys bool
	opened  map[string]table.Opened
	// turn is the target's version by which the round has claimed a turn, if it has.
	turn format.Ref
	// read lists the snapshots that DuckDB was given.
	read []*snapshot
	// taken holds what changes has meant, by the name of the source.
	taken map[string]*taking
	// fileNames lists the files that DuckDB was given.
	fileNames []string
	// given has those of them that are in a store.
	given []store.Info
	// shown is set once rows have been delivered, which cannot be taken back.
	shown bool

	// txn is set by the first write. The others say what has been written since.
	txn      *txn.Txn
	messages []*txn.Message
	deleted  update.Rows
	// pairs is set by the first statement that may delete or update rows of the table.
	pairs *update.Pairs
	// stages is for EXPLAIN.
	stages []pipeline.Stage
}

var labels = map[syntax.Kind]string{
	syntax.Insert: "INSERT", syntax.Create: "CREATE TABLE", syntax.Delete: "DELETE", syntax.Update: "UPDATE",
	syntax.Merge: "MERGE", syntax.Transaction: "TRANSACTION",
}

// run runs a step until it is done. Only a write has a result: rows are delivered as they come.
func (s *session) run(ctx context.Context, step *step) (Result, error) {
	// A single write can start over when a guess proves wrong, and so spares itself the survey.
	surveys := !step.Writes() || step.Kind == syntax.Transaction
	var target table.Opened
	var took time.Duration
	for count := 1; ; count++ {
		r := &round{
			session: s, step: step, surveys: surveys,
			opened: map[string]table.Opened{}, taken: map[string]*taking{}, deleted: update.Rows{},
		}
		claims := count > roundsBeforeTurn && count <= roundsBeforeTurn+commit.MaxClaims && target.Exists()
		if claims {
			r.turn = commit.ClaimTurn(ctx, target, took)
			target.Turn = r.turn
		}
		began := time.Now()
		result, err := r.run(ctx)
		took = time.Since(began)
		if r.pairs != nil {
			r.pairs.Close()
		}
		if claims {
			commit.EndTurn(ctx, target)
		}
		switch {
		case errors.Is(err, input.ErrGuessedWrong) && !surveys:
			surveys = true
		case !errors.Is(err, commit.ErrConflict) || !r.mayRepeat(err) || count == maxRounds:
			return result, err
		}
		target = r.opened[step.target.Name()]
	}
}

// mayRepeat reports whether a conflict is one that running again may get past. A
// blind overwrite is not: it would wipe out rows that its author has not seen.
func (r *round) mayRepeat(conflict error) bool {
	return !r.shown && (errors.Is(conflict, commit.ErrLayoutChanged) || len(r.readOfTarget())+len(r.taken) > 0)
}

func (r *round) run(ctx context.Context) (Result, error) {
	if err := r.db.ForgetFiles(ctx); err != nil {
		return Result{}, err
	}
	if r.step.Kind == syntax.Command {
		if err := r.runStatement(ctx, r.step.Statement); err != nil {
			return Result{}, err
		}
		return Result{}, r.stage(ctx)
	}
	if r.step.Writes() {
		replay, err := r.openTarget(ctx)
		if err != nil {
			return Result{}, err
		}
		// A replay must succeed even if the query's files have been cleared away since.
		if replay {
			return r.replay(ctx)
		}
	}
	err := r.atOneTime(ctx, func() error {
		for _, parsed := range syntax.Flatten([]*syntax.Statement{r.step.Statement}) {
			if err := r.runStatement(ctx, parsed); err != nil {
				return at(parsed.At, err)
			}
		}
		return nil
	})
	var result Result
	switch {
	case err != nil || !r.step.Commits():
		result.Plan = r.stages
		r.discard(ctx)
	default:
		result, err = r.commit(ctx)
	}
	if errors.Is(err, txn.ErrExists) {
		return r.foundExisting(ctx, err)
	}
	return result, err
}

// atOneTime runs body in a transaction of DuckDB's, in which now() stands still, and
// which leaves nothing behind.
func (r *round) atOneTime(ctx context.Context, body func() error) error {
	if err := r.db.Exec(ctx, "BEGIN"); err != nil {
		return err
	}
	defer func() { _ = r.db.Exec(context.WithoutCancel(ctx), "ROLLBACK") }() // If it fails, so does the next BEGIN.
	return body()
}

// openTarget reports whether the step's token is committed already.
func (r *round) openTarget(ctx context.Context) (replay bool, _ error) {
	first := r.step.firstWrite()
	formatName := cmp.Or(first.Format, r.Format)
	if first.IfNotExists {
		if _, err := r.step.target.Latest(ctx); err == nil {
			formatName = ""
		}
	}
	opened, err := r.open(ctx, r.step.target, formatName)
	if err != nil {
		return false, at(first.Table.At, err)
	}
	request, err := commit.NewRequest(ctx, opened.Snapshot, "", r.step.token)
	return request.Replay(), err
}

// open opens a table, or the place for one in the given format.
func (r *round) open(ctx context.Context, handle *table.Handle, formatName string) (table.Opened, error) {
	if opened, found := r.opened[handle.Name()]; found {
		return opened, nil
	}
	opened, err := handle.LatestOrNew(ctx, formatName)
	if err == nil && r.inputs != nil && !r.step.Commits() {
		opened.Snapshot, err = r.inputs.version(ctx, opened)
	}
	if err != nil {
		return opened, err
	}
	opened.Env.Budget, opened.Env.Threads, opened.Turn = r.env.Budget, r.env.Threads, r.turn
	r.opened[handle.Name()] = opened
	return opened, nil
}

// begin starts the round's transaction, unless an earlier statement has.
func (r *round) begin(ctx context.Context, options txn.Options) (err error) {
	if r.txn != nil {
		return nil
	}
	options.Token = r.step.token
	options.Label = cmp.Or(r.Txn.Label, labels[r.step.Kind])
	if r.txn, err = txn.Begin(ctx, r.opened[r.step.target.Name()], options); err != nil {
		return err
	}
	r.txn.Require(r.checkCurrent)
	return nil
}

func (r *round) replay(ctx context.Context) (Result, error) {
	if err := r.begin(ctx, txn.Options{}); err != nil {
		return Result{}, err
	}
	r.stages = r.txn.State().Describe(r.txn.Env(), txn.Task{})
	if !r.step.Commits() {
		return Result{Plan: r.stages}, nil
	}
	return r.commit(ctx)
}

func (r *round) commit(ctx context.Context) (Result, error) {
	if len(r.deleted) > 0 {
		message, err := r.txn.State().NewMessage(0)
		if err != nil {
			return Result{}, err
		}
		message.ByPosition, message.Positions = true, r.deleted
		r.messages = append(r.messages, message)
	}
	if r.pairs != nil {
		updated, err := r.pairs.Updated(r.deleted)
		if err != nil {
			r.discard(ctx)
			return Result{}, err
		}
		r.txn.SetUpdated(updated)
	}
	for _, t := range r.taken {
		if t.next != nil {
			r.txn.Record(*t.next)
		}
	}
	if len(r.messages) > 0 {
		r.messages[0].AddInputs(r.inputNames()...)
	}
	record, err := r.queried(ctx)
	if err != nil {
		r.discard(ctx)
		return Result{}, err
	}
	started := time.Now()
	done, err := record.Commit(ctx, r.txn, r.messages...)
	if err != nil || !r.step.Explain {
		return Result{Write: &done}, err
	}
	last := &r.stages[len(r.stages)-1]
	last.Rows, last.Time = max(done.RowsAdded, done.RowsDeleted), time.Since(started)
	return Result{Write: &done, Plan: r.stages}, nil
}

// inputNames tells the history which files the round has read, and which versions of other tables.
func (r *round) inputNames() []string {
	names := slices.Clone(r.fileNames)
	note := func(other table.Opened) {
		if other.Name != r.step.target.Name() && other.Exists() {
			names = append(names, fmt.Sprintf("%s@%d", other.Name, other.Snapshot.Ref().Version))
		}
	}
	for _, read := range r.read {
		note(read.Opened)
	}
	for _, name := range slices.Sorted(maps.Keys(r.taken)) {
		note(r.opened[name])
	}
	return names
}

func (r *round) discard(ctx context.Context) {
	for _, message := range r.messages {
		message.Discard(ctx, r.txn.Env())
	}
}

// added lists the files that the round has written so far.
func (r *round) added() (files []format.DataFile) {
	for _, message := range r.messages {
		files = append(files, message.Files...)
	}
	return files
}

func (r *round) readOfTarget() []*snapshot {
	return slices.DeleteFunc(slices.Clone(r.read), func(v *snapshot) bool { return !v.isTarget || !v.listed })
}

// checkCurrent makes a write that depends on the table's rows serializable: it may
// commit only if it would read the same rows now.
func (r *round) checkCurrent(ctx context.Context, attempt commit.Attempt) error {
	if err := r.checkTaken(ctx, attempt); err != nil {
		return err
	}
	if err := r.checkTracking(attempt.Snapshot); err != nil {
		return err
	}
	// A compaction changes no row, but it moves those that are to be deleted by position.
	matters := func(c format.Commit) bool { return c.DataChange || len(r.deleted) > 0 }
	if !slices.ContainsFunc(attempt.Since, matters) {
		return nil
	}
	for _, v := range r.readOfTarget() {
		if err := v.checkCurrent(ctx, attempt.Snapshot); err != nil {
			return err
		}
	}
	return nil
}
