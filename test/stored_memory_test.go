package test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"testing"
	"testing/fstest"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/op/keyed"
	"github.com/lakeweir/lakeweir/internal/op/remote"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

var twoFormats = []string{"iceberg-v3", "delta"}

// Each of these holds a table that remembers loaded files, deleted keys, guessed types and its rules for
// upserts. A transaction of two tasks is under way, and a stream's log has events from before a retyping.
var memoryArchives = lake.Archives{Folder: "memory", Kinds: twoFormats, Write: writeMemoryArchive}

const memoryColumns = "id long, at long, price long, code long"

// land puts the files of those tables into the landing folder, with new times.
func land(l *lake.Lake) {
	put(l, landing+"/a.csv", "id,at,price,code,note", "1,1,10,7,", "2,1,20,7,", "3,1,30,7,")
	put(l, landing+"/bad.csv", "id,at", "x,1")
	put(l, landing+"/gone.csv", "id,at,gone", "2,5,true")
}

func writeMemoryArchive(l *lake.Lake, pack func(fstest.MapFS)) {
	ctx, options := l.Context(), keyedBy("id")
	options.OrderColumn, options.MissingColumns = "at", lakeweir.KeepMissing
	// Deleted keys last for the retention, which is a century here.
	options.Definition.Properties = map[string]string{
		"history.expire.max-snapshot-age-ms": "3153600000000", "delta.deletedFileRetentionDuration": "interval 5200 weeks",
	}
	land(l)
	_, err := l.Open().LoadNew(ctx, []string{landing + "/a.csv"}, loadOptions(l, options), lakeweir.NewFilesOptions{})
	l.Check(err)
	wantNew(l, skipBad, "0 0 [/landing/bad.csv]", landing+"/bad.csv")
	_, err = l.TryLoad(lakeweir.WriteOptions{DeleteColumn: "gone"}, landing+"/gone.csv")
	l.Check(err)

	stream, err := l.Open().Stream(ctx, lakeweir.StreamOptions{FlushEvery: -1, NoUpkeep: true})
	l.Check(err)
	defer stream.Close(ctx)
	send(l, stream, 1, l.Batch(memoryColumns, `[{"id": 4, "at": 3, "price": 40, "code": 7}]`))
	l.Check(stream.Flush(ctx))
	_, err = stream.Apply(ctx,
		lakeweir.Event{Op: lakeweir.OpPatch, Rows: l.Batch("id long, at long, code long", `[{"id": 1, "at": 2, "code": 8}, {"id": 5, "at": 2, "code": 9}]`)},
		lakeweir.Event{Op: lakeweir.OpUpsert, Rows: l.Batch(memoryColumns, `[{"id": 4, "at": 2, "price": -1}]`)},
		lakeweir.Event{Op: lakeweir.OpCommit, LSN: 2})
	l.Check(err)
	l.Check(retype(l, "code string"))

	txn, err := l.Open().Begin(ctx, lakeweir.WriteOptions{Tasks: 2})
	l.Check(err)
	pack(fstest.MapFS{
		"state":     fileOf(l, txn.State()),
		"message-0": fileOf(l, taskOf(l, txn, 0, "id,at,price", "3,2,31")),
		"message-1": fileOf(l, taskOf(l, txn, 1, "id,at,price", "2,4,-1")),
	})
}

func TestStoredTablesRememberFilesDeletesAndGuesses(t *testing.T) {
	memoryArchives.Each(t, func(l *lake.Lake, _ fs.FS) {
		land(l)
		wantSame(l, "the list", loadedFiles(l), "a.csv loaded 4 ago, bad.csv bad 3 ago, gone.csv loaded 2 ago")
		wantNew(l, skipBad, "0 2 [/landing/bad.csv]")
		l.WantError(loadError(l, lakeweir.WriteOptions{}, "id,at,price", "6,1,007"), `"007"`, "guessed")
		// The first row is late for a delete, and the second for a row. The last gives a blank column its type.
		l.Append("id,at,note", "2,4,1.5", "4,2,1.5", "3,2,2.50")
		l.Want("1,1,10,7,null", "3,2,30,7,2.5", "4,3,40,7,null")
	})
}

func TestStoredPatchesAndTasksAreCommitted(t *testing.T) {
	memoryArchives.Each(t, func(l *lake.Lake, beside fs.FS) {
		var (
			state         lakeweir.TxnState
			first, second lakeweir.CommitMessage
		)
		decodeStored(l, beside, map[string]encoding.BinaryUnmarshaler{"state": &state, "message-0": &first, "message-1": &second})
		commit := func(l *lake.Lake, messages ...*lakeweir.CommitMessage) error {
			txn, err := l.Open().Resume(l.Context(), &state)
			l.Check(err)
			_, err = txn.Commit(l.Context(), messages...)
			return err
		}
		l.WantError(commit(l.Clone(), &first), "task 1")
		l.Check(commit(l, &first, &second))
		stream, err := l.Open().Stream(l.Context(), lakeweir.StreamOptions{NoUpkeep: true})
		l.Check(err)
		l.Check(stream.Close(l.Context()))
		l.Want("1,2,10,8,null", "3,2,31,7,null", "4,3,40,7,null", "5,2,null,9,null")
	})
}

// withText returns a copy of the lake, in whose files a text is replaced.
func withText(l *lake.Lake, old, replacement string) *lake.Lake {
	l = l.Clone()
	for _, location := range l.Stored(".json") {
		text, err := l.Store.ReadAll(l.Context(), location)
		l.Check(err)
		l.Check(l.Store.Put(l.Context(), location, bytes.ReplaceAll(text, []byte(old), []byte(replacement))))
	}
	return l
}

func TestLaterVersionsOfWhatATableRemembersAreRefused(t *testing.T) {
	memoryArchives.Each(t, func(stored *lake.Lake, _ fs.FS) {
		land(stored)
		l := stored.Clone()
		var list bytes.Buffer
		zipped := gzip.NewWriter(&list)
		_, err := fmt.Fprintln(zipped, "lakeweir loaded files 99")
		l.Check(errors.Join(err, zipped.Close()))
		for _, segment := range l.Stored(".gz") {
			l.Check(l.Store.Put(l.Context(), segment, list.Bytes()))
		}
		_, err = tryNew(l, skipBad)
		l.WantError(err, "list of loaded files", "upgrade")

		l = stored.Clone()
		l.RaisePayload(l.Open(), keyed.TombstoneApp)
		l.WantError(loadError(l, lakeweir.WriteOptions{}, "id,at", "2,4"), "deleted keys", "upgrade")
		opened, err := (*table.Handle)(l.Open()).Latest(l.Context())
		l.Check(err)
		_, err = keyed.BuriedIn(l.Context(), opened.Snapshot)
		l.WantError(err, "deleted keys", "upgrade")

		if stored.Kind.Format == lakeweir.Delta {
			_, err = tryNew(withText(stored, `"lakeweir":{"version":1,`, `"lakeweir":{"version":99,`), skipBad)
			l.WantError(err, "later release", "upgrade")
			return
		}
		// A position is in a summary's list, and under a key of its own.
		for _, before := range []string{`[`, `"`} {
			_, err = tryNew(withText(stored, before+`{\"app\"`, before+`{\"version\":99,\"app\"`), skipBad)
			l.WantError(err, "later release", "upgrade")
		}
		l = withText(stored, `"lakeweir.settings":"{`, `"lakeweir.settings":"{\"version\":99,`)
		_, err = l.Open().Restore(l.Context(), l.At(1), lakeweir.RestoreOptions{})
		l.WantError(err, "lakeweir.settings", "upgrade")
	})
}

// An erasure has deleted the row, and listed its earlier state, which a tag kept and which does not match.
func TestStoredErasureComesBackForListedRows(t *testing.T) {
	write := func(l *lake.Lake, pack func(fstest.MapFS)) {
		l.Load(keyedBy("id"), "id,email,note", "2,b@x,n", "1,old@x,zzz-private")
		mustTag(l, "audit")
		l.Append("id,email,note", "1,"+person+",n")
		_, err := l.Open().Erase(l.Context(), isPerson, atOnce)
		l.WantError(err, "tag audit")
		pack(nil)
	}
	lake.Archives{Folder: "erasure", Kinds: twoFormats, Write: write}.Each(t, func(l *lake.Lake, _ fs.FS) {
		_, err := l.Open().DeleteTag(l.Context(), "audit", lakeweir.DeleteRefOptions{})
		l.Check(err)
		mustErase(l, isPerson)
		l.Want("2,b@x,n")
	})
}

// The first of a job's two tasks has its outcome, and the second has not run.
func TestStoredTasksOfAJobRun(t *testing.T) {
	envOf := func(l *lake.Lake) table.Env {
		env := table.NewEnv(table.Options(l.Options))
		env.Store = l.Store
		return env
	}
	write := func(l *lake.Lake, pack func(fstest.MapFS)) {
		stop := errors.New("stopped")
		options := loadOptions(l, lakeweir.WriteOptions{})
		options.Cluster = remote.NewCluster(func(ctx context.Context, job remote.Job, _ *slog.Logger, progress func(int64)) error {
			l.Check(remote.Execute(ctx, envOf(l), job, 0, progress))
			text, err := json.Marshal(job)
			l.Check(err)
			pack(fstest.MapFS{"job": {Data: text}})
			return stop
		}, 5)
		_, err := l.Open().Load(l.Context(), []string{put(l, "/lake/in/a.csv", "id", "1"), put(l, "/lake/in/b.csv", "id", "2")}, options)
		l.WantError(err, stop.Error())
	}
	lake.Archives{Folder: "job", Kinds: []string{"delta"}, Write: write}.Each(t, func(l *lake.Lake, beside fs.FS) {
		var job remote.Job
		text, err := fs.ReadFile(beside, "job")
		l.Check(errors.Join(err, json.Unmarshal(text, &job)))
		for n := range job.Tasks {
			l.Check(remote.Execute(l.Context(), envOf(l), job, n, func(int64) {}))
		}
		wantSame(l, "the tasks and the data files", []int{job.Tasks, len(l.Stored(".parquet"))}, "[2 2]")
	})
}

func TestStoredThinnedSnapshotsOpen(t *testing.T) {
	const thinned, flushes = 3, 384
	check := func(l *lake.Lake, _ fs.FS) {
		history, err := l.Snapshot().History(l.Context())
		l.Check(err)
		for _, commit := range history {
			if commit.Version == thinned {
				l.Errorf("version %d is in the history", thinned)
			}
		}
		old := l.At(thinned)
		lsn, _, err := old.Token(l.Context(), "lakeweir.stream")
		wantSame(l, "the rows and the position", []any{rowsIn(l, old, err), lsn}, "[[1 2] 2]")
	}
	write := func(l *lake.Lake, pack func(fstest.MapFS)) {
		l.Create("id long", lakeweir.Definition{})
		stream, err := l.Open().Stream(l.Context(), lakeweir.StreamOptions{FlushEvery: -1, NoUpkeep: true})
		l.Check(err)
		for lsn := int64(1); lsn <= flushes; lsn++ {
			insert := lakeweir.Event{Op: lakeweir.OpInsert, Rows: l.Batch("id long", fmt.Sprintf(`[{"id": %d}]`, lsn))}
			_, err := stream.Apply(l.Context(), insert, lakeweir.Event{Op: lakeweir.OpCommit, LSN: lsn})
			l.Check(errors.Join(err, stream.Flush(l.Context())))
		}
		l.Check(stream.Close(l.Context()))
		// The files of all versions would take megabytes, so only those that the check reads are kept.
		steps, read := l.Store.Steps(), map[string]bool{}
		check(l, nil)
		for _, op := range l.Store.Trace()[steps:] {
			read[op.Location] = true
		}
		for _, location := range l.Stored("") {
			if !read[location] {
				l.Check(l.Store.Delete(l.Context(), location))
			}
		}
		pack(nil)
	}
	lake.Archives{Folder: "thinned", Kinds: []string{"iceberg-v2"}, Write: write}.Each(t, check)
}
