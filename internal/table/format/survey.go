package format

import "context"

// Survey is all that a table's metadata says of its files, in every version and outside
// of any. An erasure searches the files, and the format then cleans its own records.
type Survey interface {
	// Snapshot returns the version that was current.
	Snapshot() Snapshot
	// Layouts returns those that the table has had.
	Layouts() []*Layout
	// Files returns the files that are named anywhere, whether or not they still exist.
	Files() []NamedFile
	// Plan works out how the metadata gets rid of the marked files. It changes nothing.
	Plan(ctx context.Context, marks Unwanted) (*Cleaning, error)
}

// NamedFile is a file that some metadata names. One with deletes for several partitions
// is named once for each.
type NamedFile struct {
	// DataFile is in the terms of the current layout. It has the statistics that were
	// asked for, where they are recorded.
	DataFile
	// Deletes is empty for a file of rows. Columns are those that equality deletes compare.
	Deletes DeleteKind
	Columns []int
	// Unplaced is set if its partition means nothing in the current layout.
	Unplaced bool
	// Stray is set if no version names it: a write that failed did, or one that is running.
	Stray bool
}

// Unwanted says what must not stay in a table's metadata.
type Unwanted struct {
	// Held has the files with erased values. Their statistics go, and the versions that need them.
	Held map[string]bool
	// Hidden has those of them whose names, or partitions, give values away too.
	Hidden map[string]bool
	// Quotes reports whether a text, such as a commit's message, has an erased value in it.
	Quotes func(text string) bool
}

// Cleaning is a plan to rid the metadata of what is marked.
type Cleaning struct {
	// Expiry is the state after Apply.
	Expiry
	// Blocked says that a commit of the operation Erase must come first.
	Blocked bool
	// Refs names each tag or branch that keeps marked files, as in "tag audit".
	Refs []string
	// Metadata lists the files that Apply replaces or removes.
	Metadata []string
	// Apply deletes no file of rows. It may return ErrLostRace. Whatever it returns, the
	// table is whole, and a new plan has what is left to do.
	Apply func(ctx context.Context) error
}
