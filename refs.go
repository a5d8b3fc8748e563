package lakeweir

import (
	"context"
	"errors"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/op/versions"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Ref is a tag or a branch. Its JSON is what the command line prints.
type Ref struct {
	Name string `json:"name"`
	// Kind is tag or branch.
	Kind       string `json:"kind"`
	Version    int64  `json:"version"`
	SnapshotID int64  `json:"snapshot_id,omitempty,string"`
	// Time is when that version was committed.
	Time time.Time `json:"time"`
}

func refOf(r format.NamedRef) Ref {
	return Ref{Name: r.Name, Kind: string(r.Kind), Version: r.Version, SnapshotID: r.SnapshotID, Time: r.Time.UTC()}
}

// Refs returns the table's tags, and its branches other than main, by name.
func (t *Table) Refs(ctx context.Context) ([]Ref, error) {
	opened, err := t.handle().Latest(ctx)
	if err != nil {
		return nil, err
	}
	refs, err := opened.Table.Refs(ctx)
	return lists.Map(refs, refOf), err
}

// SnapshotNamed returns the version of a tag, or the latest of a branch.
func (t *Table) SnapshotNamed(ctx context.Context, name string) (*Snapshot, error) {
	return snapshotOf(t.handle().Named(ctx, name))
}

// Tag names a version, or the latest if at is nil. A vacuum keeps it from then on. In Delta
// only this package knows of tags. A name that stands for another version is refused.
func (t *Table) Tag(ctx context.Context, name string, at *Snapshot) (Ref, error) {
	return t.name(ctx, name, format.Tag, at)
}

// Branch starts a line of versions in an Iceberg table, which main's readers do not see: at a
// version, or at the latest if at is nil. [Table.OnBranch] reads and writes it.
func (t *Table) Branch(ctx context.Context, name string, at *Snapshot) (Ref, error) {
	return t.name(ctx, name, format.Branch, at)
}

func (t *Table) name(ctx context.Context, name string, kind format.RefKind, at *Snapshot) (Ref, error) {
	opened, err := t.handle().Latest(ctx)
	if err != nil {
		return Ref{}, err
	}
	var version format.Snapshot
	if at != nil {
		version = at.opened.Snapshot
	}
	ref, err := versions.Name(ctx, opened, name, kind, version)
	return refOf(ref), err
}

// DeleteRefOptions describes the removal of a tag or a branch.
type DeleteRefOptions struct {
	// DryRun changes nothing, and reports what would be removed.
	DryRun bool
}

// DeleteTag removes a tag, and returns what it was. Its version stays until a vacuum.
func (t *Table) DeleteTag(ctx context.Context, name string, options DeleteRefOptions) (Ref, error) {
	return t.unname(ctx, name, format.Tag, options)
}

// DeleteBranch removes a branch, published or not, and returns what it was. Its versions stay until a vacuum.
func (t *Table) DeleteBranch(ctx context.Context, name string, options DeleteRefOptions) (Ref, error) {
	return t.unname(ctx, name, format.Branch, options)
}

func (t *Table) unname(ctx context.Context, name string, kind format.RefKind, options DeleteRefOptions) (Ref, error) {
	opened, err := t.handle().Latest(ctx)
	if err != nil {
		return Ref{}, err
	}
	ref, err := versions.Unname(ctx, opened, name, kind, options.DryRun)
	return refOf(ref), err
}

// RestoreOptions describes a restore.
type RestoreOptions struct {
	// DryRun commits nothing, and reports what would change.
	DryRun bool
}

// Restore makes a new version with the rows, columns, partitioning, key and tokens of an
// earlier one, so that a write which it undoes can be made again under its token. It copies
// no data, and returns [ErrVersionExpired] if a file is gone. Another restore undoes it.
func (t *Table) Restore(ctx context.Context, to *Snapshot, options RestoreOptions) (Result, error) {
	if to == nil {
		return Result{}, errors.New("a restore needs the version to go back to")
	}
	opened, err := t.handle().Latest(ctx)
	if err != nil {
		return Result{}, err
	}
	done, err := versions.Restore(ctx, opened, to.opened.Snapshot, options.DryRun)
	return resultOf(txn.ResultOf(opened.Env, done), err)
}

// PublishOptions describes the publishing of a branch.
type PublishOptions struct {
	// DryRun commits nothing, and reports what would change.
	DryRun bool
}

// Publish brings a branch's rows and tokens to main in one commit, after which the branch
// equals main. If main has meanwhile changed what the branch did, it returns [ErrConflict].
func (t *Table) Publish(ctx context.Context, branch string, options PublishOptions) (Result, error) {
	opened, err := t.handle().Latest(ctx)
	if err == nil {
		err = opened.Terms.RefuseBranch("publishing")
	}
	if err != nil {
		return Result{}, err
	}
	done, err := versions.Publish(ctx, opened, branch, options.DryRun)
	return resultOf(txn.ResultOf(opened.Env, done), err)
}
