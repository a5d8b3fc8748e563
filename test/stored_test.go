package test

import (
	"archive/zip"
	"encoding"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/envelope"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

var storeAs = flag.String("store-as", "", "write what this release stores into this new subfolder of testdata/stored")

// Each archive holds a table as a release left it: with a transaction, a compaction
// and a stream all under way.
func TestWhatEarlierReleasesStoredOpens(t *testing.T) {
	if *storeAs != "" {
		for name, kind := range lake.Kinds {
			writeArchive(lake.New(t, kind), filepath.Join("../testdata/stored", *storeAs, name+".zip"))
		}
	}
	archives, _ := filepath.Glob("../testdata/stored/*/*.zip")
	if len(archives) < len(lake.Kinds) {
		t.Fatalf("found only the archives %q", archives)
	}
	for _, path := range archives {
		t.Run(path, func(t *testing.T) {
			l := lake.New(t, lakeweir.Definition{})
			archive, err := zip.OpenReader(path)
			l.Check(err)
			defer archive.Close()
			finishStoredWork(l, archive)
		})
	}
}

const adoptedFile = lake.Location + "/data/part-00000-3f1801a5-7dfb-4072-b14a-39cd12f9279b.parquet"

func writeArchive(l *lake.Lake, path string) {
	files, ctx := fstest.MapFS{}, l.Context()
	keep := func(name string, value encoding.BinaryMarshaler) {
		data, err := value.MarshalBinary()
		l.Check(err)
		files[name] = &fstest.MapFile{Data: data}
	}
	l.Create(txnColumns, lakeweir.Definition{Key: []string{"id"}, SortBy: "id"})
	l.Load(lakeweir.WriteOptions{Token: lakeweir.Token{App: "job", N: 7}}, "id,p", "1,old", "2,b")
	l.Check(addFiles(l, inPlace, l.Parquet(adoptedFile, l.Batch(txnColumns, `[{"id": 3, "p": "adopted"}]`))))
	l.Append("id,p", "1,a")
	txn := begin(l, lakeweir.WriteOptions{})
	keep("state", txn.State())
	keep("message", runTask(l, txn, 0, `[{"id": 2, "p": "from a task"}]`))
	tasks, err := l.Snapshot().PlanScan(ctx, lakeweir.ScanOptions{Where: "id = 2"})
	l.Check(err)
	keep("scan-task", tasks[0])
	groups, err := l.Snapshot().PlanCompaction(ctx, lakeweir.CompactOptions{})
	l.Check(err)
	keep("group", groups[0])
	keep("compacted", runGroups(l, lakeweir.CompactOptions{})[0])

	stream, err := l.Open().Stream(ctx, lakeweir.StreamOptions{FlushEvery: -1, NoUpkeep: true})
	l.Check(err)
	defer stream.Close(ctx)
	upsert := func(txn, rows string) lakeweir.Event {
		return lakeweir.Event{Op: lakeweir.OpUpsert, Txn: txn, Rows: l.Batch(txnColumns, rows)}
	}
	_, err = stream.Apply(ctx, upsert("", `[{"id": 4, "p": "flushed"}]`), lakeweir.Event{Op: lakeweir.OpCommit, LSN: 10})
	l.Check(err)
	l.Check(stream.Flush(ctx))
	_, err = stream.Apply(ctx, upsert("open", `[{"id": 5, "p": "was open"}]`),
		upsert("", `[{"id": 1, "p": "logged"}]`), lakeweir.Event{Op: lakeweir.OpCommit, LSN: 11})
	l.Check(err)
	pack(l, files, path)
}

// pack writes an archive of the table's files, and of others.
func pack(l *lake.Lake, files fstest.MapFS, path string) {
	for _, location := range l.Stored("") {
		data, err := l.Store.ReadAll(l.Context(), location)
		l.Check(err)
		if strings.Contains(location, "/claims/") {
			data = withoutMachine(l, data)
		}
		files[location[1:]] = &fstest.MapFile{Data: data}
	}
	l.Check(os.MkdirAll(filepath.Dir(path), 0o777))
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	l.Check(err)
	archive := zip.NewWriter(out)
	l.Check(archive.AddFS(files))
	l.Check(archive.Close())
	l.Check(out.Close())
}

// withoutMachine takes the name of the host out of a stream's claim.
func withoutMachine(l *lake.Lake, claim []byte) []byte {
	var fields map[string]any
	l.Check(envelope.Open("stream-claim", claim, &fields))
	fields["host"] = "host"
	claim, err := envelope.Seal("stream-claim", fields)
	l.Check(err)
	return claim
}

func unpack(l *lake.Lake, archive fs.FS) {
	l.Check(fs.WalkDir(archive, "lake", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(archive, name)
		return errors.Join(err, l.Store.Put(l.Context(), "/"+name, data))
	}))
}

func finishStoredWork(l *lake.Lake, archive fs.FS) {
	ctx := l.Context()
	unpack(l, archive)
	var (
		state     lakeweir.TxnState
		message   lakeweir.CommitMessage
		task      lakeweir.ScanTask
		group     lakeweir.CompactionGroup
		compacted lakeweir.CompactionMessage
	)
	for name, value := range map[string]encoding.BinaryUnmarshaler{
		"state": &state, "message": &message, "scan-task": &task, "group": &group, "compacted": &compacted,
	} {
		data, err := fs.ReadFile(archive, name)
		l.Check(err)
		l.Check(value.UnmarshalBinary(data))
	}
	l.Want("1,a", "2,b", "3,adopted", "4,flushed")
	if task.File().Stats["id"].Max != int64(2) || len(task.Deletes()) != 1 || len(group.Tasks()) != 3 {
		l.Errorf("got a task of %+v less %+v, and a group of %d", task.File(), task.Deletes(), len(group.Tasks()))
	}

	txn, err := l.Open().Resume(ctx, &state)
	l.Check(err)
	_, err = txn.Commit(ctx, &message)
	l.Check(err)
	stream, err := l.Open().Stream(ctx, lakeweir.StreamOptions{NoUpkeep: true})
	l.Check(err)
	_, err = stream.Apply(ctx, lakeweir.Event{Op: lakeweir.OpCommit, Txn: "open", LSN: 12})
	l.Check(err)
	l.Check(stream.Close(ctx))
	if summary := commitGroups(l, &compacted); summary.DeletesCarried != 2 {
		l.Errorf("the compaction: %+v", summary)
	}
	vacuumNow(l, keepNothing)
	if !l.Load(lakeweir.WriteOptions{Token: lakeweir.Token{App: "job", N: 7}}, "id", "9").AlreadyCommitted || !slices.Contains(l.Stored(""), adoptedFile) {
		l.Error("the token, or the adopted file, was forgotten")
	}
	l.Want("1,logged", "2,from a task", "3,adopted", "4,flushed", "5,was open")
}
