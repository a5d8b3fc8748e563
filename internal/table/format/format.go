// Package format is the seam between the engine and the table formats.
//
// Nothing above the seam asks which format it has: it reads what the table can
// do from a Layout. Nothing below it retries, resolves a conflict or touches a
// row of data. Tables and snapshots are safe for concurrent use, and callers do
// not modify what they return.
package format

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

var (
	// ErrLostRace means that another commit holds the version that an attempt
	// wanted. A request that was repeated can lose to itself.
	ErrLostRace = errors.New("another commit came first")
	// ErrBeaten is an ErrLostRace that is known not to have been lost to a repeat.
	ErrBeaten = fmt.Errorf("%w", ErrLostRace)
	// ErrUnknownOutcome means that an attempt may have landed, or may yet.
	ErrUnknownOutcome = errors.New("the outcome of the commit is unknown")
	// ErrHistoryGone means that a version is older than the table remembers.
	ErrHistoryGone = errors.New("that version is no longer in the table's history")
	// ErrUnsupported means that the table, or the request, needs a feature that
	// the format or this program lacks. The error names the feature.
	ErrUnsupported = errors.New("not supported")
)

// Table is a place where a table is, or can be made.
type Table interface {
	// Location returns the table's folder.
	Location() string
	// Store returns the store of the table's files, with any credentials that a
	// catalog has handed out.
	Store() store.Store
	// Latest returns the current state. It costs little when little has changed
	// since the last call. Where there is no table yet, the snapshot's Ref is
	// NoTable, its Layout is nil, and it can Propose one.
	Latest(ctx context.Context) (Snapshot, error)
	// At returns the state at an earlier version.
	At(ctx context.Context, version int64) (Snapshot, error)
	// AsOf returns the state that was current at a moment, or ErrHistoryGone.
	AsOf(ctx context.Context, moment time.Time) (Snapshot, error)
	// Commit makes one attempt to publish change as the successor of base, which
	// Latest returned. It syncs the files that it writes itself, and removes
	// them when it is sure to have failed. Any error but ErrUnknownOutcome and
	// ErrLostRace means that nothing was published.
	Commit(ctx context.Context, base Snapshot, change *Change) (Commit, error)
	// Confirm makes a visible commit durable, for when its writer may not have.
	Confirm(ctx context.Context, commit Ref) error
	// Tidy keeps the cost of commits flat: after the commit it writes a
	// checkpoint, if one is due or forced, and trims old metadata. The commit
	// stands whatever Tidy returns.
	Tidy(ctx context.Context, commit Ref, force bool) (Upkeep, error)
	// Expire forgets old versions and says which files the rest still need. It
	// deletes no data file. It may return ErrLostRace, and is safe to repeat.
	Expire(ctx context.Context, options ExpireOptions) (*Expiry, error)
	// Survey reads all metadata, for an erasure that needs the statistics of some columns.
	// It may return ErrLostRace.
	Survey(ctx context.Context, columns []int) (Survey, error)

	// Refs returns the tags and the branches but main, by name. At opens each by its Number.
	Refs(ctx context.Context) ([]NamedRef, error)
	// SetRef makes one attempt to give a version a name, or returns ErrRefTaken. DropRef makes
	// one to take a name away, or returns ErrNoRef. Neither makes a version. Both may return
	// ErrLostRace or ErrUnknownOutcome, and are safe to repeat.
	SetRef(ctx context.Context, ref NamedRef) error
	DropRef(ctx context.Context, name string, kind RefKind) error
	// OnBranch returns the table whose Latest is a branch's, or ErrNoRef, and whose Commit
	// moves that branch. Columns and properties are the whole table's. It does no I/O.
	OnBranch(name string) (Table, error)
}

// Snapshot is a table at one version.
type Snapshot interface {
	// Ref identifies the version.
	Ref() Ref
	// Layout describes the table.
	Layout() *Layout
	// Propose returns the layout that a definition would give the table, or why
	// the format cannot have it. It writes nothing, and equal proposals give
	// equal layouts, so that writers that race to make one table agree.
	Propose(definition Definition) (*Layout, error)
	// Revert is Propose for a Restore. The layout has the columns, partitioning, order, key
	// and constraints of an earlier version, and this one's other properties.
	Revert(ctx context.Context, earlier Ref) (*Layout, error)
	// Writable returns nil, or why nothing may be written to the table.
	Writable() error
	// Position returns an application's token as of this version.
	Position(ctx context.Context, app string) (Position, error)
	// Apps names, in order, the applications that may have one.
	Apps() []string
	// Files returns the live data files that the query may match, oldest first.
	Files(ctx context.Context, query FileQuery) ([]LiveFile, error)
	// History returns the commits that lead to this version and are still
	// known, oldest first.
	History(ctx context.Context) ([]Commit, error)
	// Since returns every commit after base, oldest first, or ErrHistoryGone.
	Since(ctx context.Context, base Ref) ([]Commit, error)
	// Recall finds by its id a commit that Since misses because a rollback has taken
	// it out of this version's history. The table still needs its files.
	Recall(id string) (Commit, bool)
	// Touched returns the files that a commit from Since added, removed or
	// deleted rows from. Only their paths and partitions need be set.
	Touched(ctx context.Context, commit Ref) ([]DataFile, error)
	// Check reads all of the version's metadata, and returns the faults in it
	// that Files would hide or refuse, such as a file that is live twice.
	Check(ctx context.Context) (faults []string, err error)
	// Lodger returns one of a folder's files that is metadata of another table of
	// this format, or "". A catalog renames a table without moving it, and may then
	// give its folder to the next table of the old name.
	Lodger(ctx context.Context, folder string, files []store.Info) (string, error)
}

// Ref identifies a version of a table.
type Ref struct {
	// TableID tells a table from another that was later made in its place.
	TableID string `json:"table_id,omitempty"`
	// Version is Delta's version, or Iceberg's sequence number.
	Version int64 `json:"version"`
	// SnapshotID is set where the format has one.
	SnapshotID int64 `json:"snapshot_id,omitempty"`
}

// NoTable is the state before a table's first commit.
var NoTable = Ref{Version: -1}

// FileQuery selects data files.
type FileQuery struct {
	// Filter, if set, leaves out the files that it rules out.
	Filter Filter
	// Stats asks for column statistics, which are most of the cost.
	Stats bool
}

// Filter judges a file, or a group of files, by what is known of its values.
type Filter interface {
	// MayMatch is false only if no row can match. partitions has an entry for
	// each field of spec, or is nil. columns is by field id, and may lack any.
	MayMatch(spec partition.Spec, partitions []schema.Stats, columns map[int]schema.Stats) bool
}

// Upkeep reports what Tidy did.
type Upkeep struct {
	CheckpointDue, CheckpointWritten bool
}

// ExpireOptions says which versions to keep.
type ExpireOptions struct {
	// Cutoff keeps every version that was current at or after this time. Tags,
	// branches and the table's minimum of versions are kept as well.
	Cutoff time.Time
	// DryRun changes nothing, and reports what would be.
	DryRun bool
}

// Expiry is the state of a table after Expire.
type Expiry struct {
	// Versions counts the versions that were forgotten.
	Versions int
	// Needed holds every file, of data or metadata, that a kept version needs.
	Needed map[string]bool
	// Released lists the files that only forgotten versions needed.
	Released []string
	// Leftover reports whether a path, relative to the table's folder, is named
	// as the format's writers name their metadata and delete files, and may be
	// removed if it is old and not needed.
	Leftover func(path string) bool
}
