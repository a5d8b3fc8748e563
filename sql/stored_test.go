//go:build cgo

package sql_test

import (
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

const (
	storedTake   = "INSERT INTO u SELECT n FROM changes(t)"
	storedScript = "CREATE TEMP TABLE x AS SELECT -n AS n FROM t; INSERT INTO t FROM x; INSERT INTO u SELECT 10 * n FROM x WHERE $go::BOOLEAN"
)

// In each archive u has taken the first row of t, and the script has failed after its first write.
var archives = lake.Archives{Folder: "sql", Kinds: []string{"iceberg-v2", "delta"}, Write: func(l *lake.Lake, pack func(fstest.MapFS)) {
	d := newDB(l)
	d.run("CREATE TABLE t AS SELECT 1 AS n; CREATE TABLE u (n INT);" + storedTake)
	_, err := d.failThenResume(storedScript, func() { pack(nil) })
	d.Check(err)
}}

func resuming(l *lake.Lake) *db {
	d := newDB(l)
	d.options.Write.Token, d.options.Params = lakeweir.Token{App: "job", N: 1}, map[string]string{"go": "true"}
	return d
}

func TestStoredBookmarksAndScriptsGoOn(t *testing.T) {
	archives.Each(t, func(l *lake.Lake, _ fs.FS) {
		resuming(l).run(storedScript)
		l.Want("1", "-1")
		newDB(l).gives(storedTake+"; FROM u ORDER BY n", "-10", "-1", "1")
	})
}

func TestLaterVersionsOfBookmarksAndScriptsAreRefused(t *testing.T) {
	archives.Each(t, func(l *lake.Lake, _ fs.FS) {
		l.RaisePayload(l.OpenAt("/lake/u"), "changes:"+lake.Location)
		newDB(l).refuses(storedTake, "changes:", "use a later one")
		l.RaisePayload(l.Open(), "job")
		resuming(l).refuses(storedScript, "later release", "upgrade")
	})
}
