package txn

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakeweir/lakeweir/internal/commit"
	"github.com/lakeweir/lakeweir/internal/format"
	"github.com/lakeweir/lakeweir/internal/store"
	"github.com/lakeweir/lakeweir/internal/table"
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
	RowsRejected int64
	// NewColumns names the columns that the table has gained beyond those given:
	// by evolving, or as the format's way to partition by a transform.
	NewColumns []string
}

// Commit publishes one attempt of each task as one version. It may be repeated,
// and then reports the first commit. If a transaction that was never shared
// fails for certain, its files are removed.
func (t *Txn) Commit(ctx context.Context, messages ...*Message) (Result, error) {
	t.finishing.Lock()
	defer t.finishing.Unlock()
	chosen, err := t.state.oneAttemptEach(messages)
	if err != nil {
		return Result{}, err
	}
	done, err := t.claimAndCommit(ctx, chosen)
	switch {
	case err != nil && !t.inDoubt && !t.shared.Load(), err == nil && done.Outcome == commit.Superseded:
		discard(ctx, t.opened.Env, pathsOf(messages))
	case err == nil && done.Outcome == commit.Published:
		discard(ctx, t.opened.Env, without(pathsOf(messages), pathsOf(chosen)))
	}
	if err != nil {
		return Result{}, err
	}
	if done.UpkeepErr != nil {
		t.opened.Env.Log.Warn("the commit stands, but the upkeep after it failed", "error", done.UpkeepErr)
	}
	result := Result{Result: done}
	if !done.AlreadyCommitted() {
		result.NewColumns = t.state.newColumns()
		for _, m := range chosen {
			result.RowsRejected += m.Rejected
		}
	}
	return result, nil
}

func (t *Txn) claimAndCommit(ctx context.Context, messages []*Message) (commit.Result, error) {
	var held *claim
	if t.shared.Load() {
		var err error
		if held, err = t.claim(ctx, toCommit); err != nil {
			return commit.Result{}, err
		}
	}
	done, err := commit.Run(ctx, t.opened.Table, t.state.Request, t.preparer(messages))
	t.inDoubt = err != nil && (t.inDoubt || errors.Is(err, format.ErrUnknownOutcome))
	// A claim that we found is an earlier commit's, which may still be under way.
	if held != nil && (err == nil || held.ours && !t.inDoubt) {
		discard(ctx, t.opened.Env, []string{held.path})
	}
	return done, err
}

// preparer returns what turns the messages into a change, for each attempt.
func (t *Txn) preparer(messages []*Message) commit.Prepare {
	written := filesOf(messages)
	checked := !t.shared.Load() && time.Since(t.begun) < freshFor
	return func(ctx context.Context, attempt commit.Attempt) (*format.Change, error) {
		if t.state.Request.Operation == format.Create && attempt.Snapshot.Ref() != format.NoTable {
			return nil, fmt.Errorf("%w at %s", ErrExists, t.opened.Name)
		}
		rebased, err := t.state.Target.Rebase(attempt.Snapshot)
		if err != nil {
			return nil, err
		}
		if !checked {
			if err := checkPresent(ctx, t.opened.Env.Store, written); err != nil {
				return nil, err
			}
			checked = true
		}
		change := &format.Change{Define: rebased.Define, Add: rebased.Files(written)}
		for i := range written {
			change.RowsAdded += written[i].Rows
		}
		if err := checkAdopted(ctx, attempt, messages, change); err != nil {
			return nil, err
		}
		if err := t.replace(ctx, attempt, change); err != nil {
			return nil, err
		}
		// A shared transaction always makes a version, by which a repeat is known.
		if change.Define == nil && len(change.Add)+len(change.Remove) == 0 && !t.shared.Load() {
			return nil, nil
		}
		return change, nil
	}
}

// ErrExists means that a table was to be created where there is one.
var ErrExists = errors.New("there is already a table")

func checkPresent(ctx context.Context, st store.Store, files []format.DataFile) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requestsAtOnce)
	for i := range files {
		group.Go(func() error {
			info, err := st.Stat(ctx, files[i].Path)
			if errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%s is gone: the transaction was aborted, or vacuumed before its commit; write its rows again",
					files[i].Path)
			}
			if err == nil && info.Size != files[i].Size {
				return fmt.Errorf("%s has %d bytes, but was written with %d; write its rows again", files[i].Path, info.Size, files[i].Size)
			}
			return err
		})
	}
	return group.Wait()
}

// discard removes files that no commit refers to. What stays is vacuum's to find.
func discard(ctx context.Context, env table.Env, paths []string) {
	if err := deleteAll(context.WithoutCancel(ctx), env.Store, paths); err != nil {
		env.Log.Warn("an unused file was left behind", "error", err)
	}
}

func deleteAll(ctx context.Context, st store.Store, paths []string) error {
	var group errgroup.Group
	group.SetLimit(requestsAtOnce)
	for _, path := range paths {
		group.Go(func() error { return st.Delete(ctx, path) })
	}
	return group.Wait()
}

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
