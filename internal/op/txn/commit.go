package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

const (
	// freshFor is the age below which a file of our own needs no checking: a
	// vacuum that is not forced spares anything much older.
	freshFor = time.Minute
	// requestsAtOnce hides the latency of an object store.
	requestsAtOnce = 32
)

// Result is a committed transaction.
type Result struct {
	commit.Result
	Account
	// NewColumns names the columns that the table has gained beyond those given:
	// by evolving, or as the format's way to partition by a transform.
	NewColumns []string
	// NewTypes spells those whose types it has changed.
	NewTypes []string
}

// Commit publishes one attempt of each task as one version. It may be repeated,
// and then reports the first commit. If a transaction that was never shared
// fails for certain, its files are removed.
func (t *Txn) Commit(ctx context.Context, messages ...*Message) (Result, error) {
	return t.CommitAt(ctx, nil, messages...)
}

// Position returns how far the source of a write has come once an attempt has landed, or no token.
type Position func(context.Context, commit.Attempt) (format.Token, error)

// CommitAt is Commit that also records a position, beside the transaction's own token.
func (t *Txn) CommitAt(ctx context.Context, position Position, messages ...*Message) (Result, error) {
	t.finishing.Lock()
	defer t.finishing.Unlock()
	chosen, err := t.state.oneAttemptEach(messages)
	if err != nil {
		return Result{}, err
	}
	done, unused, err := t.claimAndCommit(ctx, chosen, position)
	// After a failure another process may commit the same messages, and an earlier call may yet land.
	if err == nil || !t.inDoubt && !t.shared.Load() {
		t.opened.Env.Discard(ctx, needless(commit.Judge(done, err), messages, chosen, unused)...)
	}
	if err != nil {
		return Result{}, err
	}
	result := ResultOf(t.opened.Env, done)
	if !done.AlreadyCommitted() {
		result.NewColumns, result.NewTypes = t.state.newColumns(), t.state.newTypes()
		result.Account = accountOf(chosen, done.RowsAdded)
	}
	return result, nil
}

// needless returns the messages' files that may be removed after their commit. No
// table ever refers to a file of keys.
func needless(verdict commit.Verdict, messages, chosen []*Message, unused []string) []string {
	switch verdict {
	case commit.KeepNone:
		return pathsOf(messages)
	case commit.KeepLast:
		committed := without(format.Paths(filesOf(chosen)), unused)
		return without(pathsOf(messages), committed)
	default:
		keyFiles := lists.Map(messages, func(m *Message) []format.DataFile { return m.KeyFiles })
		return format.Paths(slices.Concat(keyFiles...))
	}
}

// ResultOf returns the result of any commit, and logs a failure of its upkeep.
func ResultOf(env table.Env, done commit.Result) Result {
	if done.UpkeepErr != nil {
		env.Log.Warn("the commit stands, but the upkeep after it failed", "error", done.UpkeepErr)
	}
	return Result{Result: done}
}

func (t *Txn) claimAndCommit(ctx context.Context, messages []*Message, position Position) (done commit.Result, unused []string, err error) {
	var held *claim
	if t.shared.Load() {
		if held, err = t.claim(ctx, toCommit); err != nil {
			return done, nil, err
		}
	}
	done, unused, err = t.run(ctx, messages, position)
	t.inDoubt = err != nil && (t.inDoubt || commit.Judge(done, err) == commit.KeepAll)
	t.dropNotice(ctx, err)
	// A claim that we found is an earlier commit's, which may still be under way.
	if held != nil && (err == nil || held.ours && !t.inDoubt) {
		t.opened.Env.Discard(ctx, held.path)
	}
	if held != nil && held.joined && err == nil {
		t.opened.Env.Discard(ctx, held.mark())
	}
	return done, unused, t.doubtIfForgotten(err)
}

// doubtIfForgotten is for a shared transaction whose base has left the history. Another
// process may have committed it, so it is no conflict, after which rows are written again.
func (t *Txn) doubtIfForgotten(err error) error {
	if !t.shared.Load() || !errors.Is(err, commit.ErrConflict) || !errors.Is(err, format.ErrHistoryGone) {
		return err
	}
	return fmt.Errorf("%w: the transaction began at version %d, and %w; no file was removed; look for its rows in the table before writing them again",
		format.ErrUnknownOutcome, t.state.Request.Base.Version, format.ErrHistoryGone)
}

// ErrExists means that a table was to be created where there is one.
var ErrExists = errors.New("there is already a table")

func without(paths, kept []string) []string {
	slices.Sort(kept)
	return slices.DeleteFunc(paths, func(path string) bool {
		_, found := slices.BinarySearch(kept, path)
		return found
	})
}

func (s *State) newColumns() []string {
	if s.Target.Define == nil {
		return nil
	}
	given := s.Target.Before
	if given == nil {
		given = s.Target.Define.Schema
	}
	return slices.DeleteFunc(s.Target.Layout.Schema.Names(), func(name string) bool { return given.Index(name) >= 0 })
}
