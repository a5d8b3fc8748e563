package test

import (
	"archive/zip"
	"flag"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

var storeRefsAs = flag.String("store-refs-as", "", "write tables with tags, branches and restores into this new subfolder of testdata/stored/refs")

// Each archive holds a tag that has outlived its history, a restore, and in Iceberg a branch.
func TestStoredTagsBranchesAndRestoresOpen(t *testing.T) {
	if *storeRefsAs != "" {
		for _, name := range []string{"iceberg-v2", "delta"} {
			writeRefsArchive(lake.New(t, lake.Kinds[name]), filepath.Join("../testdata/stored/refs", *storeRefsAs, name+".zip"))
		}
	}
	archives, _ := filepath.Glob("../testdata/stored/refs/*/*.zip")
	if len(archives) < 2 {
		t.Fatalf("found only the archives %q", archives)
	}
	for _, path := range archives {
		l := lake.New(t, lakeweir.Definition{})
		archive, err := zip.OpenReader(path)
		l.Check(err)
		unpack(l, archive)
		l.Check(archive.Close())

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
	}
}

func writeRefsArchive(l *lake.Lake, path string) {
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
	pack(l, fstest.MapFS{}, path)
}
