//go:build cgo

package session

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// step is a statement of the script, or a whole transaction.
type step struct {
	*syntax.Statement
	// target is set for a write, and token if the script has one.
	target *table.Handle
	token  *format.Token
	// done is set if the token is known to have been committed before the script began.
	done bool
}

func (s *step) firstWrite() *syntax.Statement {
	if i := slices.IndexFunc(s.Body, (*syntax.Statement).Writes); i >= 0 {
		return s.Body[i]
	}
	return s.Statement
}

func isDone(s *step) bool    { return s.done }
func commits(s *step) bool   { return s.Commits() }
func isPending(s *step) bool { return s.Commits() && !s.done }

// plan finds the target of each write. Under a token it gives each write to one table an
// application of its own, APP, APP#2 and so on, so that a rerun skips exactly those that
// were committed.
func (s *session) plan(ctx context.Context, statements []*syntax.Statement) ([]*step, error) {
	var steps []*step
	writes := map[string]int{}
	for _, parsed := range statements {
		next := &step{Statement: parsed}
		steps = append(steps, next)
		if !parsed.Writes() {
			continue
		}
		if err := s.aim(ctx, next); err != nil {
			return nil, err
		}
		if s.Txn.Token == nil || parsed.Rollback {
			continue
		}
		next.token = new(*s.Txn.Token)
		if earlier := writes[next.target.Name()]; earlier > 0 {
			next.token.App += fmt.Sprintf("#%d", earlier+1)
		}
		if parsed.Commits() {
			writes[next.target.Name()]++
		}
	}
	if err := s.refuseTakingTwice(ctx, steps); err != nil {
		return nil, err
	}
	if s.Txn.Token == nil || !slices.ContainsFunc(steps, func(s *step) bool { return !s.Commits() }) {
		return steps, nil
	}
	return findDone(ctx, steps)
}

func (s *session) aim(ctx context.Context, write *step) error {
	for _, parsed := range syntax.Flatten([]*syntax.Statement{write.Statement}) {
		if !parsed.Writes() {
			continue
		}
		target, err := s.findTarget(ctx, parsed.Table)
		if err != nil {
			return err
		}
		if write.target != nil && write.target.Name() != target.Name() {
			return syntax.Errorf(parsed.Table.At, "a transaction is one version of one table, and this one writes to %s; "+
				"write to %s after its COMMIT", write.Table, parsed.Table)
		}
		write.target = target
	}
	return nil
}

// findDone marks the writes that an earlier run has committed, and leaves out the
// definitions that nothing is left to use.
func findDone(ctx context.Context, steps []*step) ([]*step, error) {
	for _, write := range steps {
		if !write.Commits() {
			continue
		}
		opened, err := write.target.LatestOrNew(ctx, "")
		if err != nil {
			return nil, at(write.Table.At, err)
		}
		request, err := commit.NewRequest(ctx, opened.Snapshot, "", write.token)
		if err != nil {
			return nil, at(write.At, err)
		}
		write.done = request.Replay()
	}
	defines := func(s *step) bool { return s.Kind == syntax.Command && !s.Copies }
	if slices.ContainsFunc(steps, isDone) && !slices.ContainsFunc(steps, func(s *step) bool { return !s.done && !defines(s) }) {
		return slices.DeleteFunc(steps, defines), nil
	}
	return steps, nil
}

// advance runs the first of the steps that are left.
func (s *session) advance(ctx context.Context, left []*step) error {
	next := left[0]
	if !next.Commits() {
		return s.lead(ctx, left)
	}
	if err := s.conclude(ctx, left); err != nil {
		return err
	}
	result, err := s.run(ctx, next)
	if err != nil {
		return err
	}
	if result.Write.Outcome != commit.Unneeded {
		s.committed = true
		err = s.checkSameRun(ctx, left, result)
		s.inputs = nil
	}
	if err != nil {
		return err
	}
	return cmp.Or(s.each(result), result.Write.Behind())
}

// lead runs a step that commits nothing. If a write under a token follows, the step gets
// that write's inputs.
func (s *session) lead(ctx context.Context, left []*step) (err error) {
	next := left[0]
	if s.Txn.Token == nil || !slices.ContainsFunc(left, commits) {
		s.inputs = nil
		return s.show(ctx, next)
	}
	if i := slices.IndexFunc(left, isDone); s.inputs == nil && i >= 0 {
		if s.inputs, err = recordedInputs(ctx, left[i]); err != nil {
			return err
		}
	} else if s.inputs == nil {
		s.inputs = newInputs()
	}
	s.inputs.defined = s.inputs.defined || next.Kind == syntax.Command
	if err := s.stopClock(ctx, s.inputs.Time); err != nil {
		return err
	}
	if err := s.show(ctx, next); err != nil {
		return err
	}
	return s.startClock(ctx)
}

func (s *session) show(ctx context.Context, next *step) error {
	result, err := s.run(ctx, next)
	if err != nil || result.Plan == nil {
		return err
	}
	return s.each(result)
}

// conclude gives a write the record of its inputs. Only later writes need a digest.
func (s *session) conclude(ctx context.Context, left []*step) (err error) {
	if s.inputs == nil {
		return nil
	}
	s.inputs.Digest = ""
	if s.inputs.defined && slices.ContainsFunc(left[1:], isPending) {
		if s.inputs.Digest, err = s.digest(ctx); err != nil {
			return err
		}
	}
	left[0].token.Payload, err = json.Marshal(s.inputs)
	return err
}

// checkSameRun lets a script go on after a write that another run has committed, earlier
// or just now, only if that run had the same temporary tables.
func (s *session) checkSameRun(ctx context.Context, left []*step, result Result) error {
	if s.inputs == nil || s.inputs.Digest == "" || !result.Write.AlreadyCommitted() {
		return nil
	}
	theirs, err := recordedInputs(ctx, left[0])
	if err != nil || theirs.Digest == "" || theirs.Digest == s.inputs.Digest {
		return err
	}
	return cannotResume(left[0], "it was made with other temporary tables or variables than this run has, as when a file has changed")
}
