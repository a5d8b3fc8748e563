package test

import (
	"encoding"
	"io/fs"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

// Each archive holds a table as a release left it: with a transaction, a compaction
// and a stream all under way.
func TestWhatEarlierReleasesStoredOpens(t *testing.T) {
	lake.Archives{Kinds: []string{"iceberg-v2", "iceberg-v3", "delta"}, Write: writeArchive}.Each(t, finishStoredWork)
}

const adoptedFile = lake.Location + "/data/part-00000-3f1801a5-7dfb-4072-b14a-39cd12f9279b.parquet"

func writeArchive(l *lake.Lake, pack func(fstest.MapFS)) {
	files, ctx := fstest.MapFS{}, l.Context()
	keep := func(name string, value encoding.BinaryMarshaler) { files[name] = fileOf(l, value) }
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
	pack(files)
}

func fileOf(l *lake.Lake, value encoding.BinaryMarshaler) *fstest.MapFile {
	data, err := value.MarshalBinary()
	l.Check(err)
	return &fstest.MapFile{Data: data}
}

// decodeStored reads each value from the file of its name.
func decodeStored(l *lake.Lake, archive fs.FS, values map[string]encoding.BinaryUnmarshaler) {
	for name, value := range values {
		data, err := fs.ReadFile(archive, name)
		l.Check(err)
		l.Check(value.UnmarshalBinary(data))
	}
}

func finishStoredWork(l *lake.Lake, archive fs.FS) {
	ctx := l.Context()
	var (
		state     lakeweir.TxnState
		message   lakeweir.CommitMessage
		task      lakeweir.ScanTask
		group     lakeweir.CompactionGroup
		compacted lakeweir.CompactionMessage
	)
	decodeStored(l, archive, map[string]encoding.BinaryUnmarshaler{
		"state": &state, "message": &message, "scan-task": &task, "group": &group, "compacted": &compacted,
	})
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
