package test

import (
	"io/fs"
	"testing"
	"testing/fstest"
	"time"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

// Each archive holds a tag that has outlived its history, a restore, and in Iceberg a branch.
func TestStoredTagsBranchesAndRestoresOpen(t *testing.T) {
	archives := lake.Archives{Folder: "refs", Kinds: []string{"iceberg-v2", "delta"}, Write: writeRefsArchive}
	archives.Each(t, func(l *lake.Lake, _ fs.FS) {
		history, err := l.Snapshot().History(l.Context())
		l.Check(err)
		undone, restore := history[len(history)-2], history[len(history)-1]
		wantSame(l, "the history", []any{undone.Message, len(undone.Inputs), *restore.RestoredVersion == history[len(history)-3].Version}, "[undone 1 true]")
		wantTokens(l, "[{job 2}]")
		if l.Snapshot().Definition().Format == lakeweir.Iceberg {
			_, err := publish(l, "b")
			l.Check(err)
			l.Want("2", "7")
		}
		tagged, err := l.Open().SnapshotNamed(l.Context(), "first")
		l.Check(err)
		l.RestoreTo(tagged.Version())
		l.Want("1")
		wantTokens(l, "[{job 1}]")
		wantSame(l, "the key", l.Snapshot().Definition().Key, "[id]")
	})
}

func writeRefsArchive(l *lake.Lake, pack func(fstest.MapFS)) {
	l.Create("id int", lakeweir.Definition{Key: []string{"id"}, Properties: map[string]string{
		"delta.checkpointInterval": "1", "delta.logRetentionDuration": "interval 0 seconds",
	}})
	mustLoadToken(l, "job", 1, false)
	mustTag(l, "first")
	l.Load(lakeweir.WriteOptions{Mode: lakeweir.Overwrite, Token: lakeweir.Token{App: "job", N: 2}}, "id", "2")
	time.Sleep(2 * time.Millisecond)
	forgetHistory(l)
	good := mustAlter(l, lakeweir.Alteration{Key: new([]string), UnsetProperties: []string{"delta.logRetentionDuration"}})
	if l.Kind.Format == lakeweir.Iceberg {
		mustBranch(l, "b")
		_, err := loadInto(l, l.Open().OnBranch("b"), lakeweir.WriteOptions{Token: lakeweir.Token{App: "other", N: 1}}, "id", "7")
		l.Check(err)
	}
	_, err := loadInto(l, l.Open().WithMessage("undone"), lakeweir.WriteOptions{Token: lakeweir.Token{App: "job", N: 3}}, "id", "3")
	l.Check(err)
	l.RestoreTo(good)
	pack(nil)
}
