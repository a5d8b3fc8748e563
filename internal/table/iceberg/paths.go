package iceberg

import (
	"cmp"
	"os"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/store"
)

// paths translates between the locations that a table records and those at
// which its files are now.
type paths struct {
	// recorded is the table's location as its metadata spells it, and origin the
	// canonical form of that.
	recorded, origin string
	folder           string
}

// newPaths takes the table to be where it says, unless a folder is given.
func newPaths(recorded, folder string) (paths, error) {
	origin, err := store.Canonical(recorded)
	folder = cmp.Or(folder, origin)
	return paths{recorded: strings.TrimRight(recorded, "/"), origin: origin, folder: folder}, err
}

// moved reports whether the table was copied or moved from its recorded location.
func (p paths) moved() bool {
	if p.origin == p.folder {
		return false
	}
	// A symbolic link gives one folder two names.
	origin, originErr := os.Stat(p.origin)
	folder, folderErr := os.Stat(p.folder)
	return originErr != nil || folderErr != nil || !os.SameFile(origin, folder)
}

// resolve returns where a recorded file is now.
func (p paths) resolve(recorded string) string {
	if rest, inside := store.Within(p.recorded, recorded); inside && !strings.HasPrefix(rest, "/") && !strings.Contains(rest, "./") {
		return store.Join(p.folder, rest)
	}
	location, err := store.Canonical(recorded)
	if err != nil {
		return recorded
	}
	if rest, inside := store.Within(p.origin, location); inside {
		return store.Join(p.folder, rest)
	}
	// Hadoop may name its file system in one place, and take it for granted in another.
	if rest, inside := store.Within(withoutHDFS(p.origin), withoutHDFS(location)); inside {
		return store.Join(p.folder, rest)
	}
	return location
}

func withoutHDFS(location string) string {
	if rest, found := strings.CutPrefix(location, "hdfs://"); found {
		_, path, _ := strings.Cut(rest, "/")
		return "/" + path
	}
	return location
}

// record undoes resolve, so that all of a table's files are spelled alike.
func (p paths) record(location string) string {
	if rest, inside := store.Within(p.folder, location); inside {
		return store.Join(p.recorded, rest)
	}
	return location
}
