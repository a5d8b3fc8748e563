package format

import (
	"cmp"
	"strconv"
	"time"

	"github.com/lakeweir/lakeweir/internal/value/dv"
)

// Operation says what a commit is for.
type Operation string

// The operations. Each format records them under its own names as well.
const (
	Create            Operation = "create"
	Alter             Operation = "alter"
	Append            Operation = "append"
	Overwrite         Operation = "overwrite"
	ReplacePartitions Operation = "replace-partitions"
	Upsert            Operation = "upsert"
	Delete            Operation = "delete"
	Update            Operation = "update"
	// Compact moves rows between files, and changes no data.
	Compact Operation = "compact"
	// Erase replaces files by copies that lack some rows. It leaves no statistics of the old ones.
	Erase Operation = "erase"
	// Restore brings back the rows, the positions and the definition of an earlier version.
	Restore Operation = "restore"
	// Publish brings the commits of a branch to main.
	Publish Operation = "publish"
)

// Change is one commit, complete and valid against the snapshot it was made
// for. Every change makes a new version, even one without files.
type Change struct {
	// ID is a UUID that is the same in every attempt. Commit.ID returns it.
	ID        string
	Operation Operation
	// Engine and Label are the caller's own names for itself and for the work.
	Engine, Label string
	Note
	// Tokens may have several of one application, of which the highest is its position.
	Tokens []Token
	// Fleeting marks one of a stream's many small commits, which the table may come to
	// leave out of its History. Everything else still finds it for the whole retention.
	Fleeting bool

	// Define, if set, creates or alters the table as Propose says it would.
	Define *Definition
	// Add lists new files, which are already durable.
	Add []DataFile
	// Adopted says that the new files were written by others, maybe without ids.
	Adopted bool
	// Remove lists files of the snapshot. Their deletes go with them.
	Remove []LiveFile
	// Deletes marks rows of files that stay, or of files in Add.
	Deletes []Deletes
	// Feed lists the files of the change feed. If there are any, they hold every
	// change that the commit makes.
	Feed []DataFile

	// RowsAdded and RowsDeleted count live rows, without those that only moved.
	RowsAdded, RowsDeleted int64

	// Takes, if set, gives the new version the files and positions of another, whole. The
	// change then has no files and no definition of its own.
	Takes *Taken
	// Publishes is the branch of a Publish, as it was read. It moves to the new version.
	Publishes *NamedRef
	// Includes has the Identity of each commit of that branch whose work the change does again.
	Includes []string
}

// Taken is the version that a Restore brings back, or the head of a branch that main catches up with.
type Taken struct {
	Ref
	// Counts compares it with the version that it replaces.
	Counts Counts
}

// Deletes replaces all of one file's deletes by position.
type Deletes struct {
	// File is from the snapshot. For a file in Add, only its DataFile is set.
	File LiveFile
	// Rows includes the positions that were deleted before, and is never empty.
	Rows *dv.Set
}

// Commit describes a version of a table, whoever wrote it.
type Commit struct {
	Ref
	// ID is empty in commits by other software.
	ID   string
	Time time.Time
	// Operation is ours, or the other writer's own word in lower case.
	Operation     Operation
	Engine, Label string
	Note
	// DataChange is false if the table's rows are the same before and after.
	DataChange bool
	// Tokens are those that the commit set, with their numbers alone.
	Tokens []Token
	// Includes is the Change's.
	Includes []string
	// First is set if no version came before this one.
	First bool
	// Restores is set, by History, in a commit that brings back an earlier version.
	Restores *int64
	Counts
}

// Identity tells a commit from every other of its table, whoever wrote it.
func (c Commit) Identity() string { return cmp.Or(c.ID, strconv.FormatInt(c.Number(), 10)) }

// Counts sums up a commit. What another writer did not record is 0.
type Counts struct {
	RowsAdded, RowsDeleted   int64
	FilesAdded, FilesRemoved int64
	BytesAdded               int64
}

// Counts sums up the change.
func (c *Change) Counts() Counts {
	if c.Takes != nil {
		return c.Takes.Counts
	}
	counts := Counts{
		RowsAdded: c.RowsAdded, RowsDeleted: c.RowsDeleted,
		FilesAdded: int64(len(c.Add)), FilesRemoved: int64(len(c.Remove)),
	}
	for i := range c.Add {
		counts.BytesAdded += c.Add[i].Size
	}
	return counts
}
