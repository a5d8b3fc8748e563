package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/op/keyed"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// committer turns the messages into a change, for each attempt of one Commit.
type committer struct {
	*Txn
	messages []*Message
	// source may be nil.
	source Position
	// positions is what the messages delete by position.
	positions update.Rows
	editor    *update.Editor
	resolver  *keyed.Resolver
	// settled is of the latest attempt.
	settled keyed.Settled
	// checked is set once the messages' files are known to be there.
	checked, lookedAgain bool
}

// run commits, and also returns the messages' data files that the commit left out.
func (t *Txn) run(ctx context.Context, messages []*Message, source Position) (done commit.Result, unused []string, err error) {
	s, env := t.state, t.opened.Env
	c := &committer{
		Txn: t, messages: messages, source: source, positions: update.Rows{}, resolver: keyed.NewResolver(env),
		editor:  update.NewEditor(env, update.Options{FilePrefix: s.Request.ID, Compression: s.Compression, TargetSize: s.TargetSize}),
		checked: !t.shared.Load() && time.Since(t.begun) < freshFor,
	}
	defer c.resolver.Close()
	for _, m := range messages {
		c.positions.Merge(m.Positions)
	}
	done, err = commit.Run(ctx, t.opened, c.request(), c.prepare)
	t.tried = true
	c.editor.Finish(ctx, done, err)
	return done, slices.Concat(c.editor.Unused(), c.settled.Spent), err
}

// request names an append that deletes by position for what it does.
func (c *committer) request() commit.Request {
	request := c.state.Request
	switch {
	case request.Operation != format.Append:
	case len(c.positions) == 0:
		request.JustRead = c.justRead()
	case len(filesOf(c.messages)) == 0:
		request.Operation = format.Delete
	default:
		request.Operation = format.Update
	}
	return request
}

// justRead spares a quick append to a bucket one round of requests. On a disk a look
// costs less than the attempts that it saves.
func (c *committer) justRead() format.Snapshot {
	const quick = time.Second
	if c.shared.Load() || c.tried || !c.opened.Exists() || time.Since(c.begun) > quick || store.Scheme(c.opened.Table.Location()) == "" {
		return nil
	}
	return c.opened.Snapshot
}

// prepare has a second look after a failure on a version that is no longer the
// latest. A repeat of this very commit may have landed, and removed the files that
// it did not need.
func (c *committer) prepare(ctx context.Context, attempt commit.Attempt) (*format.Change, error) {
	change, err := c.change(ctx, attempt)
	if err == nil || c.lookedAgain || !c.shared.Load() {
		return change, err
	}
	c.lookedAgain = true
	latest, lookErr := c.opened.Table.Latest(ctx)
	if lookErr == nil && latest.Ref() != attempt.Snapshot.Ref() {
		return nil, format.ErrLostRace
	}
	return nil, err
}

func (c *committer) change(ctx context.Context, attempt commit.Attempt) (*format.Change, error) {
	if c.state.Request.Operation == format.Create && attempt.Snapshot.Ref() != format.NoTable {
		return nil, fmt.Errorf("%w at %s", ErrExists, c.opened.Name)
	}
	if c.state.Checked && len(c.opened.Terms.Checks) == 0 {
		return nil, option.Errorf("the transaction was begun with a check; give its commit the {check} too")
	}
	if err := c.checkTasks(); err != nil {
		return nil, err
	}
	rebased, err := c.state.Target.Rebase(attempt.Snapshot)
	if err != nil {
		return nil, err
	}
	withoutIDs := slices.ContainsFunc(c.messages, func(m *Message) bool { return m.WithoutIDs })
	if withoutIDs && rebased.Renamed {
		return nil, fmt.Errorf("%w: a column was renamed, and the files have no field ids by which to follow it", commit.ErrLayoutChanged)
	}
	if c.require != nil {
		if err := c.require(ctx, attempt); err != nil {
			return nil, err
		}
	}
	var tokens []format.Token
	if c.source != nil {
		token, err := c.source(ctx, attempt)
		if err != nil {
			return nil, err
		}
		if token.App != "" {
			tokens = append(tokens, token)
		}
	}
	if err := c.checkFiles(ctx, attempt); err != nil {
		return nil, err
	}
	if attempt, err = c.retype(ctx, attempt, rebased); err != nil {
		return nil, err
	}
	edit, err := c.edit(ctx, attempt, rebased)
	if err != nil {
		return nil, err
	}
	change, err := c.editor.Change(ctx, attempt, edit)
	if err != nil {
		return nil, err
	}
	if err := c.checkAccount(edit, change); err != nil {
		return nil, err
	}
	if attempt.Snapshot.Ref() == format.NoTable {
		if err := c.moveIn(ctx, rebased.Layout); err != nil {
			return nil, err
		}
	}
	change.Define, change.Adopted = rebased.Define, withoutIDs
	change.Tokens = slices.Concat(change.Tokens, tokens, c.recorded)
	for _, m := range c.messages {
		change.AddInputs(m.Inputs...)
		change.MoreInputs += m.MoreInputs
	}
	// A shared transaction always makes a version, by which a repeat is known.
	if update.IsEmpty(change) && !c.shared.Load() {
		return nil, nil
	}
	return change, nil
}

// retype rewrites the table's files, if the write's new types need that and their rows stay.
func (c *committer) retype(ctx context.Context, attempt commit.Attempt, rebased *commit.Rebased) (commit.Attempt, error) {
	if rebased.Define == nil || !rebased.Define.Rewritten || c.state.Request.Operation == format.Overwrite {
		return attempt, nil
	}
	retyped, err := c.editor.Retype(ctx, attempt, attempt.Snapshot.Layout(), rebased.Layout)
	if _, isStored := errors.AsType[*update.StoredError](err); isStored && len(attempt.Since) > 0 {
		err = fmt.Errorf("%w: %w", commit.ErrLayoutChanged, err) // the type was chosen without that value
	}
	return retyped, err
}

func (c *committer) checkFiles(ctx context.Context, attempt commit.Attempt) error {
	if !c.checked {
		files := filesOf(c.messages)
		for _, m := range c.messages {
			files = append(files, m.KeyFiles...)
		}
		if err := c.opened.Env.CheckPresent(ctx, files); err != nil {
			return err
		}
		c.checked = true
	}
	return checkAdopted(ctx, attempt, c.messages)
}

func (c *committer) edit(ctx context.Context, attempt commit.Attempt, rebased *commit.Rebased) (edit update.Edit, err error) {
	edit = update.Edit{Layout: rebased.Layout, Add: rebased.Files(filesOf(c.messages)), Deletes: c.positions, Updated: c.updated}
	// New rows may be new versions of the deleted ones, which must not be made twice.
	edit.Exclusive = len(c.positions) > 0 && len(edit.Add) > 0
	if edit.Remove, err = c.replaced(ctx, attempt, edit.Add); err != nil {
		return edit, err
	}
	renumber, err := c.mustRenumber(rebased)
	if err != nil {
		return edit, err
	}
	c.settled = keyed.Settled{}
	// New values make new keys, and the old ones would match the other writer's rows.
	if c.state.Keys != nil && (!renumber || !c.numbersKey()) {
		if err := c.settle(ctx, attempt, c.question(attempt, rebased, edit.Remove), &edit); err != nil {
			return edit, err
		}
	}
	if renumber {
		return edit, c.renumber(ctx, attempt, &edit)
	}
	if len(c.positions) > 0 && attempt.Snapshot.Ref() != format.NoTable {
		edit.Live, err = attempt.Snapshot.Files(ctx, format.FileQuery{})
	}
	return edit, err
}

// settle makes the edit obey the rules of the key.
func (c *committer) settle(ctx context.Context, attempt commit.Attempt, q keyed.Question, edit *update.Edit) (err error) {
	if q.Rules.Patch && !q.Layout.Schema.Equal(c.state.Target.Layout.Schema) {
		return fmt.Errorf("%w: its columns are not those that the patches were written for; write the rows again", commit.ErrLayoutChanged)
	}
	if c.updated != nil {
		// All that is left of the rules is to refuse a doubled key.
		_, err = c.resolver.Resolve(ctx, q)
		return err
	}
	if c.settled, err = c.resolver.Settle(ctx, q, c.editor); err != nil {
		return err
	}
	edit.Add, edit.Deletes, edit.Updated, edit.Live = c.settled.Add, c.settled.Deletes, c.settled.Updated, c.settled.Live
	edit.Tokens, err = c.resolver.Bury(ctx, q, attempt.Snapshot, c.editor)
	return err
}

func (c *committer) question(attempt commit.Attempt, rebased *commit.Rebased, removed []format.LiveFile) keyed.Question {
	q := keyed.Question{
		Layout: rebased.Layout, Rules: *c.state.Keys, Removed: removed, Deleted: c.positions, Refuse: !c.state.replaces(),
	}
	q.Rules.Key = rebased.FieldIDs(q.Rules.Key)
	if q.Rules.Order != 0 {
		q.Rules.Order = rebased.FieldIDs([]int{q.Rules.Order})[0]
	}
	if c.state.Request.Operation != format.Overwrite {
		q.Snapshot = attempt.Snapshot
	}
	for _, m := range c.messages {
		task := keyed.Task{Files: rebased.Files(m.Files), Written: m.Written}
		task.KeyFiles = rebased.Files(m.KeyFiles)
		task.Lacks, task.Omits = rebased.FieldIDs(m.Lacks), rebased.FieldIDs(m.Omits)
		q.Tasks = append(q.Tasks, task)
	}
	return q
}
