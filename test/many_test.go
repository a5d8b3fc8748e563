package test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

// folderLake is tables of one kind on the real disk.
type folderLake struct {
	*lake.Lake
	root string
}

func inFolders(l *lake.Lake) folderLake { return folderLake{l, filepath.ToSlash(l.TempDir())} }

func (f folderLake) table(name string) *lakeweir.Table {
	table, err := lakeweir.Open(f.root+"/"+name, lakeweir.Options{Logger: slog.New(slog.DiscardHandler)})
	f.Check(err)
	return table
}

func (f folderLake) load(name string, options lakeweir.WriteOptions, lines ...string) lakeweir.Result {
	f.Helper()
	file := filepath.Join(f.TempDir(), "in.csv")
	f.Check(os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o666))
	options.Definition = f.Define("", options.Definition)
	result, err := f.table(name).Load(f.Context(), []string{file}, lakeweir.LoadOptions{WriteOptions: options})
	f.Check(err)
	return result
}

func (f folderLake) rows(name string, version int64) []string {
	f.Helper()
	snapshot, err := f.table(name).SnapshotAt(f.Context(), version)
	f.Check(err)
	reader, err := snapshot.Scan(f.Context(), lakeweir.ScanOptions{})
	f.Check(err)
	rows, err := lake.Lines(reader)
	f.Check(err)
	slices.Sort(rows)
	return rows
}

func (f folderLake) all() []*lakeweir.Table {
	tables, err := lakeweir.Tables(f.Context(), f.root, f.Options)
	f.Check(err)
	return tables
}

func TestMaintainDoesTheNeediestFirstAndOutlastsAFailure(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		f := inFolders(l)
		for name, commits := range map[string]int{"a": 2, "broken": 1, "data": 1, "sales/c": 25} {
			for n := range commits {
				f.load(name, lakeweir.WriteOptions{}, "id", fmt.Sprint(n))
			}
		}
		// Only another engine, or an earlier release, makes a table inside another.
		l.Check(os.Rename(f.root+"/data", f.root+"/aside"))
		f.load("data/inner", lakeweir.WriteOptions{}, "id", "0")
		l.Check(os.CopyFS(f.root+"/data", os.DirFS(f.root+"/aside")))
		l.Check(os.RemoveAll(f.root + "/aside"))
		for _, pattern := range []string{"metadata/*.json", "_delta_log/*.json"} {
			files, _ := filepath.Glob(f.root + "/broken/" + pattern)
			for _, file := range files {
				l.Check(os.WriteFile(file, []byte("{"), 0o666))
			}
		}
		status, err := lakeweir.Status(l.Context(), f.all()...)
		l.WantError(err, "1 of 5 tables failed", "/broken")
		got := lists.Map(status, func(s lakeweir.TableStatus) string {
			return fmt.Sprint(strings.TrimPrefix(s.Table, f.root), s.Rows, s.SmallFiles, s.Needs, s.Error != "")
		})
		want := []string{"/a2 2 [compact] false", "/broken0 0 [] true", "/data1 1 [] false", "/data/inner1 1 [] false", "/sales/c25 25 [compact] false"}
		if !slices.Equal(got, want) {
			l.Errorf("the status is %q", got)
		}

		late, _ := lakeweir.Maintain(l.Context(), f.all(), lakeweir.MaintainOptions{MaxTime: time.Nanosecond})
		if !late[0].Postponed || late[0].Commits > 0 || late[0].Error != "" {
			l.Errorf("without time it did %+v", late[0])
		}
		done, err := lakeweir.Maintain(l.Context(), f.all(), lakeweir.MaintainOptions{})
		if !errors.Is(err, lakeweir.ErrPartlyDone) || done[0].FilesRewritten != 25 || done[1].FilesRewritten != 2 {
			l.Errorf("it did %+v, and returned %v", done, err)
		}
		l.Check(os.RemoveAll(f.root + "/broken"))
		again, err := lakeweir.Maintain(l.Context(), f.all(), lakeweir.MaintainOptions{})
		l.Check(err)
		if slices.ContainsFunc(again, func(r lakeweir.MaintainResult) bool { return len(r.Needs) > 0 || r.Commits > 0 }) {
			l.Errorf("with nothing to do it did %+v", again)
		}
		if rows := f.rows("sales/c", done[0].Version); len(rows) != 25 {
			l.Errorf("%d rows are left", len(rows))
		}
	})
}

func TestMaintainVacuumsWhatIsOld(t *testing.T) {
	t.Parallel()
	for _, kind := range lake.Kinds {
		l := lake.New(t, kind)
		short := lakeweir.Definition{Properties: map[string]string{
			"delta.deletedFileRetentionDuration": "interval 0 hours", "history.expire.max-snapshot-age-ms": "1",
		}}
		f := inFolders(l)
		f.load("t", lakeweir.WriteOptions{Definition: short}, "id", "1")
		orphan := f.root + "/t/_lakeweir/moves/old"
		l.Check(errors.Join(os.MkdirAll(filepath.Dir(orphan), 0o777), os.WriteFile(orphan, nil, 0o666),
			os.Chtimes(orphan, time.Time{}, time.Now().AddDate(0, 0, -4))))
		for _, want := range []int64{1, 0} {
			done, err := lakeweir.Maintain(l.Context(), f.all(), lakeweir.MaintainOptions{})
			if err != nil || done[0].FilesRemoved != want || len(done[0].Needs) != int(want) {
				l.Errorf("it did %+v, and returned %v", done, err)
			}
		}
	}
}

func TestAMovedTableIsWritableOnceRelocated(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		f := inFolders(l)
		first := lakeweir.WriteOptions{Definition: lakeweir.Definition{Key: []string{"id"}, PartitionBy: "p"}, Token: lakeweir.Token{App: "job", N: 1}}
		old := f.load("here", first, "id,p,v", "1,a,x", "2,a,x", "3,b,x", "4,b,x", "5,b,x").Version
		f.load("here", lakeweir.WriteOptions{}, "id,p,v", "1,a,y", "3,b,y")
		last := f.load("here", lakeweir.WriteOptions{}, "id,p,v", "4,b,z").Version
		oldRows, lastRows := f.rows("here", old), f.rows("here", last)
		l.Check(os.CopyFS(f.root+"/there", os.DirFS(f.root+"/here")))

		done, err := f.table("there").Relocate(l.Context())
		l.Check(err)
		if moved := done.MovedFrom == f.root+"/here"; moved != (l.Kind.Format == lakeweir.Iceberg) {
			l.Errorf("it did %+v", done)
		}
		if !slices.Equal(f.rows("here", last), lastRows) {
			l.Error("the original has changed")
		}
		l.Check(os.RemoveAll(f.root + "/here"))
		if !slices.Equal(f.rows("there", old), oldRows) || !slices.Equal(f.rows("there", last), lastRows) {
			l.Errorf("the copy has %q and %q", f.rows("there", old), f.rows("there", last))
		}
		if !f.load("there", first, "id,p,v", "9,a,x").AlreadyCommitted {
			l.Error("the token was lost")
		}
		next := f.load("there", lakeweir.WriteOptions{}, "id,p,v", "2,a,w").Version
		_, err = f.table("there").Vacuum(l.Context(), lakeweir.VacuumOptions{Retain: new(time.Duration(0)), Force: true})
		l.Check(err)
		if rows := f.rows("there", next); !slices.Equal(rows, []string{"1,a,y", "2,a,w", "3,b,y", "4,b,z", "5,b,x"}) {
			l.Errorf("after a write it has %q", rows)
		}
	})
}

func TestPurgeLeavesWhatIsNotTheTablesAndCanBeRepeated(t *testing.T) {
	lake.Each(t, func(start *lake.Lake) {
		const columns = "id long"
		start.Create(columns, withFeed(lakeweir.Definition{}).Definition)
		others := []string{lake.Location + "/notes.txt", lake.Location + "/part-00000-11111111-2222-3333-4444-555555555555.parquet"}
		start.Check(start.Store.Put(start.Context(), others[0], nil))
		_, err := start.Open().AddFiles(start.Context(), []string{start.Parquet(others[1], start.Batch(columns, `[{"id": 9}]`))}, lakeweir.AddFilesOptions{})
		start.Check(err)
		start.Append("id", "1", "2")
		_, err = start.Open().Delete(start.Context(), "id = 1", lakeweir.DeleteOptions{})
		start.Check(err)

		_, err = start.Open().Drop(start.Context(), lakeweir.DropOptions{})
		start.WantError(err, "--purge")
		stored := len(start.Stored(""))
		preview, err := start.Open().Drop(start.Context(), lakeweir.DropOptions{Purge: true, DryRun: true})
		if err != nil || len(preview.Paths) != stored-2 || preview.FilesLeft != 2 || len(start.Stored("")) != stored {
			start.Errorf("a dry run gave %+v, %v", preview, err)
		}
		clean := start.Clone()
		_, err = clean.Open().Drop(start.Context(), lakeweir.DropOptions{Purge: true})
		start.Check(err)
		if left := clean.Stored(""); !slices.Equal(left, others) {
			start.Errorf("it left %q", left)
		}
		for step, op := range clean.Store.Trace() {
			if op.Kind.Reads() {
				continue
			}
			l := start.Clone()
			l.Store.Inject(step+1, storetest.Crash)
			_, _ = l.Open().Drop(l.Context(), lakeweir.DropOptions{Purge: true})
			l.Store.Heal()
			l.Store.Restart(storetest.KeepAll)
			_, err := l.Open().Drop(l.Context(), lakeweir.DropOptions{Purge: true})
			if left := l.Stored(".parquet"); err != nil && !errors.Is(err, lakeweir.ErrNoTable) || !slices.Equal(left, others[1:]) {
				l.Errorf("after a crash at %v, a second purge gave %v and left %q", op, err, left)
			}
		}
	})
}

func TestTablesShareABudget(t *testing.T) {
	t.Parallel()
	shared := lakeweir.Options{Budget: lakeweir.NewBudget(64<<20, "")}
	a, b := table.NewEnv(table.Options(shared)), table.NewEnv(table.Options(shared))
	if !a.Budget.TryReserve(30<<20) || b.Budget.TryReserve(30<<20) {
		t.Error("each has a budget of its own")
	}
}
