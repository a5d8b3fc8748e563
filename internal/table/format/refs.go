package format

import (
	"cmp"
	"errors"
	"time"
)

// TagsFolder holds, below a table's folder, the tags of a format that has none of its own.
const TagsFolder = "_lakeweir/tags"

// MainBranch is the line of versions that readers see unless they ask for another.
const MainBranch = "main"

var (
	// ErrNoRef means that no tag or branch has a name.
	ErrNoRef = errors.New("no such tag or branch")
	// ErrRefTaken means that a name stands for something else already.
	ErrRefTaken = errors.New("the name is taken")
)

// RefKind tells a tag from a branch.
type RefKind string

const (
	// Tag names one version for good.
	Tag RefKind = "tag"
	// Branch names a line of versions, and moves with each commit to it.
	Branch RefKind = "branch"
)

// NamedRef is a tag or a branch. Expire keeps its version.
type NamedRef struct {
	Name string
	Kind RefKind
	Ref
	// Time is when that version was committed.
	Time time.Time
}

// Number returns that by which Table.At finds the version.
func (r Ref) Number() int64 { return cmp.Or(r.SnapshotID, r.Version) }
