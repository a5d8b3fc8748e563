package versions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Publish brings a branch's commits to main in one version, at which the branch then stands
// too. If main has not moved it takes the branch's version. Otherwise the branch's
// changes are made again, as one write that began where the two parted.
func Publish(ctx context.Context, opened table.Opened, name string, dryRun bool) (commit.Result, error) {
	if name == format.MainBranch {
		return commit.Result{}, errors.New("main is what a branch is published to; name the branch")
	}
	branch, err := opened.Table.OnBranch(name)
	if err != nil {
		return commit.Result{}, err
	}
	request, err := commit.NewRequest(ctx, opened.Snapshot, format.Publish, nil)
	if err != nil {
		return commit.Result{}, err
	}
	request.Label = name
	p := &publication{env: opened.Env, name: name, branch: branch, editor: update.NewEditor(opened.Env, update.Options{FilePrefix: request.ID})}
	run := commit.Run
	if dryRun {
		run = commit.Rehearse
	}
	done, err := run(ctx, opened, request, p.prepare)
	p.editor.Finish(ctx, done, err)
	if err == nil && p.forwarded != nil {
		done.Counts = *p.forwarded
	}
	return done, err
}

type publication struct {
	env    table.Env
	name   string
	branch format.Table
	editor *update.Editor
	// forwarded sums up the branch's commits, if main took them as they are in the latest attempt.
	forwarded *format.Counts
}

// side is main or the branch, and its commits since the two parted.
type side struct {
	format.Snapshot
	commits []format.Commit
}

func (p *publication) prepare(ctx context.Context, attempt commit.Attempt) (*format.Change, error) {
	p.forwarded = nil
	head, err := p.branch.Latest(ctx)
	if err != nil {
		return nil, err
	}
	fork, main, branch, err := p.part(ctx, attempt.Snapshot, head)
	if err != nil || len(branch.commits) == 0 {
		return nil, err
	}
	published := &format.NamedRef{Name: p.name, Kind: format.Branch, Ref: head.Ref()}
	if len(main.commits) == 0 {
		p.forwarded = new(sum(branch.commits))
		return &format.Change{Takes: &format.Taken{Ref: head.Ref()}, Publishes: published}, nil
	}
	r := &replay{env: p.env, table: p.branch, main: main, branch: branch}
	if r.fork, err = p.branch.At(ctx, fork.Number()); err != nil {
		return nil, err
	}
	change, err := r.change(ctx, p.editor, attempt)
	if errors.Is(err, commit.ErrConflict) {
		return nil, fmt.Errorf("the branch %q cannot be published: %w; it is as it was: start another from main, and repeat its writes there", p.name, err)
	}
	if err != nil {
		return nil, err
	}
	change.Publishes, change.Includes = published, lists.Map(branch.commits, format.Commit.Identity)
	return change, nil
}

// part finds the last version that main and the branch share.
func (p *publication) part(ctx context.Context, mainHead, branchHead format.Snapshot) (fork format.Ref, main, branch side, err error) {
	onMain, err := mainHead.History(ctx)
	if err != nil {
		return fork, main, branch, err
	}
	onBranch, err := branchHead.History(ctx)
	if err != nil {
		return fork, main, branch, err
	}
	shared := lists.Set(onMain, func(c format.Commit) format.Ref { return c.Ref })
	for i, c := range slices.Backward(onBranch) {
		if shared[c.Ref] {
			// Since also knows the commits that a stream has thinned out of the history.
			since, err := mainHead.Since(ctx, c.Ref)
			return c.Ref, side{mainHead, since}, side{branchHead, onBranch[i+1:]}, err
		}
	}
	return fork, main, branch, fmt.Errorf("the branch %q left main at a version that main has since lost: %w; "+
		"scan the branch for the rows that are wanted, and load them", p.name, format.ErrHistoryGone)
}

func sum(commits []format.Commit) (total format.Counts) {
	for _, c := range commits {
		total.RowsAdded += c.RowsAdded
		total.RowsDeleted += c.RowsDeleted
		total.FilesAdded += c.FilesAdded
		total.FilesRemoved += c.FilesRemoved
		total.BytesAdded += c.BytesAdded
	}
	return total
}
