package table

import (
	"path"

	"github.com/lakeweir/lakeweir/internal/table/format"
)

// OwnFolder is in a table's folder, and holds all that only lakeweir reads. Other
// engines pass over a name that starts with an underscore.
const OwnFolder = "_lakeweir"

// These hold the files of work under way. An old one was left by work that died.
const (
	// TxnFolder has a claim for each shared transaction that is being committed or aborted.
	TxnFolder = OwnFolder + "/txn"
	// MovesFolder holds the moves that are too many for a compaction's result.
	MovesFolder = OwnFolder + "/moves"
	// RejectsFolder holds the rows that parts have rejected, until they are delivered.
	RejectsFolder = OwnFolder + "/rejects"
	// ErasingFolder lists the files that an erasure has yet to remove.
	ErasingFolder = OwnFolder + "/erasing"
	// JobsFolder has a subfolder for each job that runs on many machines.
	JobsFolder = OwnFolder + "/jobs"
)

// These hold files that are needed however old they are.
const (
	// AdoptedFolder lists the files in the table's folder that are not ours to remove.
	AdoptedFolder = OwnFolder + "/adopted"
	// ClaimsFolder says which stream the table belongs to.
	ClaimsFolder = OwnFolder + "/claims"
	// StreamFolder has a stream's log and index, unless it is given another.
	StreamFolder = OwnFolder + "/stream"
)

// HoldsWork reports whether a folder, relative to the table's, is for work under way,
// or for files that a commit is to name. An old file there that no version needs may go.
func HoldsWork(folder string) bool {
	return folder == TxnFolder || folder == MovesFolder || folder == RejectsFolder || path.Dir(folder) == JobsFolder ||
		folder == ErasingFolder || folder == format.PositionsFolder || folder == format.ThinnedFolder || folder == format.TagsFolder
}
