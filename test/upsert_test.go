package test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

func keyedBy(columns ...string) lakeweir.WriteOptions {
	return lakeweir.WriteOptions{Definition: lakeweir.Definition{Key: columns}}
}

var keyedByP = lakeweir.WriteOptions{Definition: lakeweir.Definition{Key: []string{"id"}, PartitionBy: "p"}}

func wantCounts(l *lake.Lake, result lakeweir.Result, added, deleted int64) {
	l.Helper()
	if result.RowsAdded != added || result.RowsDeleted != deleted {
		l.Errorf("added %d rows and deleted %d, want %d and %d", result.RowsAdded, result.RowsDeleted, added, deleted)
	}
}

// numbered returns a header, and a line for each number from 0 to n-1 that has one.
func numbered(header string, n int, line func(i int) string) []string {
	lines := []string{header}
	for i := range n {
		if text := line(i); text != "" {
			lines = append(lines, text)
		}
	}
	return lines
}

func TestUpsertReplacesRowsByKey(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		wantCounts(l, l.Load(keyedBy("id"), "id,v", "1,a", "2,b", "1,c", "3,d"), 3, 0)
		l.Want("1,c", "2,b", "3,d")
		wantCounts(l, l.Append("id,v", "2,e", "4,f", "2,g"), 2, 1)
		l.Want("1,c", "2,g", "3,d", "4,f")
		wantCounts(l, l.Append("id,v", "1,h", "3,i", "5,j"), 3, 2)
		l.Want("1,h", "2,g", "3,i", "4,f", "5,j")
		if files := l.Files(); len(files) != 2 {
			l.Errorf("%d files are live, want 2: the first has no rows left", len(files))
		}
	})
}

func TestKeyMovesBetweenPartitions(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		byDay := lakeweir.WriteOptions{Definition: lakeweir.Definition{Key: []string{"id"}, PartitionBy: "p,d"}}
		l.Load(byDay, "id,p,d,v", "1,REG AIR,2025-05-01,a", "2,REG AIR,2025-05-01,b")
		l.Append("id,p,d,v", "1,REG AIR,2025-05-01,c")
		l.Want("1,REG AIR,2025-05-01,c", "2,REG AIR,2025-05-01,b")
		l.Append("id,p,d,v", "1,REG AIR,2025-05-02,d", "1,REG AIR,2025-05-09,e")
		l.Want("1,REG AIR,2025-05-09,e", "2,REG AIR,2025-05-01,b")
		l.WantWhere("d = '2025-05-01'", "2,REG AIR,2025-05-01,b")
		if stored := l.Stored(".parquet"); slices.ContainsFunc(stored, func(path string) bool { return strings.Contains(path, "05-02") }) {
			l.Errorf("a new file without a live row was kept: %q", stored)
		}
	})
}

func TestPartitionColumnServesAsKey(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Create("id int, p string, v string", lakeweir.Definition{Key: []string{"p", "id"}, PartitionBy: "p"})
		l.Append("id,p,v", "1,REG AIR,a", "1,b,b", "1,,c", "2,b,d")
		l.Append("id,p,v", "1,REG AIR,e", "1,,f")
		_, err := l.Open().DeleteKeysIn(l.Context(), []string{l.CSV("id,p", "1,b")}, lakeweir.InputOptions{}, lakeweir.DeleteOptions{})
		l.Check(err)
		l.Want("1,REG AIR,e", "1,null,f", "2,b,d")
	})
}

func TestCompositeKeyMatchesWholeKeysOnly(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(keyedBy("a", "b"), numbered("a,b,v", 40_000, func(i int) string { return fmt.Sprintf("%d,%d,old", i/200, i%200) })...)
		result := l.Append(numbered("a,b,v", 10_000, func(i int) string { return fmt.Sprintf("%d,%d,new", i/100*2, i%100*2) })...)
		wantCounts(l, result, 10_000, 10_000)
		if changed, kept := l.Rows("v = 'new' and a % 2 = 0 and b % 2 = 0"), l.Rows("v = 'old'"); len(changed) != 10_000 || len(kept) != 30_000 {
			l.Errorf("%d rows changed and %d did not", len(changed), len(kept))
		}
	})
}

func TestNullInAKeyMatchesNullOnly(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Create("a int, b int, v string", lakeweir.Definition{Key: []string{"a", "b"}})
		l.Append("a,b,v", "1,,x", "1,0,y")
		l.Append("a,b,v", "1,,z")
		l.Want("1,null,z", "1,0,y")
		l.Append("a,b,v", "1,,v", "5,5,w")
		l.Want("1,null,v", "1,0,y", "5,5,w")
	})
}

func TestEveryPrimitiveTypeServesAsKey(t *testing.T) {
	long := strings.Repeat("é", 40)
	keys := map[string][3]string{ // a key, another, and the first spelt in another way
		"boolean": {"true", "false", "1"}, "int": {"-1", "1", "-1"}, "long": {"9007199254740993", "9007199254740992", "9007199254740993"},
		"float": {"0", "1.5", "-0.0"}, "double": {"NaN", "1", "nan"}, "decimal(30,2)": {"-1.5", "1.5", "-1.50"},
		"date": {"1969-12-31", "1970-01-01", "1969-12-31"}, "string": {long + "a", long + "b", long + "a"}, "binary": {"00ff", "00", "00FF"},
		"timestamptz": {"2025-04-01T08:00:00.250700Z", "2025-04-01T08:00:00.250300Z", "2025-04-01T10:00:00.2507+02:00"},
		"uuid":        {"f79c3e09-677c-4bbd-a479-3f349cb785e7", "079c3e09-677c-4bbd-a479-3f349cb785e7", "f79c3e09-677c-4bbd-a479-3f349cb785e7"},
	}
	lake.Each(t, func(start *lake.Lake) {
		for name, key := range keys {
			l := start.Clone()
			l.Create("k "+name+", v string", lakeweir.Definition{Key: []string{"k"}})
			l.Append("k,v", key[0]+",a", key[1]+",b")
			l.Append("k,v", key[2]+",c")
			if rows := l.Rows(""); len(rows) != 2 || len(l.Rows("v = 'a'")) > 0 {
				l.Errorf("%s: got %q", name, rows)
			}
		}
	})
}

func TestUpsertFollowsSchemaChanges(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		properties := map[string]string{}
		if l.Kind.Format == lakeweir.Delta {
			properties = map[string]string{"delta.columnMapping.mode": "name", "delta.enableTypeWidening": "true"}
		}
		l.Create("id int, v string", lakeweir.Definition{Key: []string{"id"}, Properties: properties})
		l.Append("id,v", "1,a", "2,b", "3,x")
		l.Load(lakeweir.WriteOptions{Evolve: true}, "id,v,n", "1,c,5")
		l.Want("1,c,5", "2,b,null", "3,x,null")
		_, err := l.Open().Alter(l.Context(), lakeweir.Alteration{RenameColumns: map[string]string{"id": "key"}})
		l.Check(err)
		l.Append("key,v", "2,d")
		l.Load(lakeweir.WriteOptions{Evolve: true}, "key,v", "3000000000,e", "3,f")
		l.Want("1,c,5", "2,d,null", "3,f,null", "3000000000,e,null")
	})
}

func TestTableWithoutAKeyTakesOneForAnUpsert(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("id,v", "1,a", "1,b", "2,c", "2,d")
		l.Append("id,v", "1,e")
		_, err := l.TryLoad(lakeweir.WriteOptions{Mode: lakeweir.Upsert}, l.CSV("id,v", "1,f"))
		l.WantError(err, "no key", "--key")
		options := keyedBy("id")
		options.Mode = lakeweir.Upsert
		wantCounts(l, l.Load(options, "id,v", "1,f"), 1, 3)
		l.Append("id,v", "1,g")
		l.Want("1,f", "1,g", "2,c", "2,d")
		l.WantError(alter(l, lakeweir.Alteration{Key: &[]string{"id"}}), "is in the table twice")
		l.Check(alter(l, lakeweir.Alteration{Key: &[]string{"id", "v"}}))
	})
}

func TestIdentifierFieldsServeOnlyWhenAsked(t *testing.T) {
	l := lake.New(t, lake.Kinds["iceberg-v2"])
	l.Create("id long not null, v string", keyedBy("id").Definition)
	metadata := l.Stored(".metadata.json")[0]
	text, err := l.Store.ReadAll(l.Context(), metadata)
	l.Check(err)
	l.Check(l.Store.Put(l.Context(), metadata, bytes.ReplaceAll(text, []byte("lakeweir.key"), []byte("comment"))))
	l.Append("id,v", "1,a", "1,b", "2,c")
	l.Want("1,a", "1,b", "2,c")
	l.Load(lakeweir.WriteOptions{Mode: lakeweir.Upsert}, "id,v", "1,d")
	l.Want("1,d", "2,c")
}

func TestMarkedRowsDeleteTheirKeys(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Create("id long not null, v string not null", lakeweir.Definition{Key: []string{"id"}})
		l.Append("id,v", "1,a", "2,b", "3,c")
		result := l.Load(lakeweir.WriteOptions{DeleteColumn: "gone"}, "id,v,gone", "1,,true", "4,d,false", "4,,1", "2,,yes", "2,e,", "9,,true")
		wantCounts(l, result, 1, 2)
		l.Want("2,e", "3,c")
		events := l.File("jsonl", `{"op": "D", "id": 3}`+"\n"+`{"op": "I", "id": 5, "v": "f"}`)
		_, err := l.TryLoad(lakeweir.WriteOptions{DeleteColumn: "op", DeleteValue: "D"}, events)
		l.Check(err)
		l.Write(lakeweir.WriteOptions{DeleteColumn: "gone"}, l.Batch("id int, v string, gone int", `[{"id": 2, "gone": 1}, {"id": 6, "v": "g", "gone": 0}]`))
		l.Want("5,f", "6,g")
	})
}

func TestMarkerIsNoColumnOfANewTable(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		options := keyedBy("id")
		options.DeleteColumn = "gone"
		l.Load(options, "id,gone,v", "1,false,a", "2,false,b", "1,true,")
		l.Want("2,b")
	})
}

func TestUpsertRefusesRowsThatItCannotMatch(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(keyedBy("id"), "id,at,v", "1,5,a")
		before := l.Stored(".parquet")
		marked, ordered := lakeweir.WriteOptions{DeleteColumn: "gone"}, lakeweir.WriteOptions{OrderColumn: "at", DeleteColumn: "gone"}
		for _, c := range []struct {
			options lakeweir.WriteOptions
			files   []string
			want    string
		}{
			{lakeweir.WriteOptions{}, []string{l.CSV("id,v", "2,b"), l.CSV("at,v", "1,b")}, `no column "id"`},
			{lakeweir.WriteOptions{}, []string{l.File("jsonl", `{"v": "b"}`)}, `no column "id"`},
			{ordered, []string{l.CSV("id,v,gone", "2,b,false")}, `no column "at"`},
			{ordered, []string{l.CSV("id,at,gone", "2,1,false", "1,,true")}, `row 2`},
			{marked, []string{l.CSV("id,v", "2,b")}, `no column "gone"`},
			{marked, []string{l.CSV("id,gone", "1,true", "2,maybe")}, `row 2`},
			{lakeweir.WriteOptions{OrderColumn: "id"}, []string{l.CSV("id", "2")}, "part of the key"},
			{lakeweir.WriteOptions{OrderColumn: "at", Mode: lakeweir.Append}, []string{l.CSV("id,at", "2,2")}, "any mode but append"},
			{lakeweir.WriteOptions{DeleteValue: "D"}, []string{l.CSV("id", "2")}, "--delete-column"},
		} {
			_, err := l.TryLoad(c.options, c.files...)
			l.WantError(err, c.want)
		}
		if after := l.Stored(".parquet"); !slices.Equal(after, before) {
			l.Errorf("files were left behind: %q", after)
		}
	})
}

func TestGreatestOrderWins(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		options := keyedBy("id")
		options.OrderColumn, options.DeleteColumn = "at", "gone"
		l.Load(options, "id,at,v,gone", "1,5,a,0", "1,4,late,0", "2,5,b,0", "3,5,c,0", "4,5,d,0", "5,,e,0")
		result := l.Load(options, "id,at,v,gone", "1,3,late,0", "2,5,tie,0", "3,4,,1", "4,6,,1", "4,5,late,0", "5,-1,f,0")
		wantCounts(l, result, 2, 3)
		l.Want("1,5,a", "2,5,tie", "3,5,c", "5,-1,f")
		before := l.Stored(".parquet")
		if again := l.Load(options, "id,at,v,gone", "1,,late,0"); again.Version != result.Version || !slices.Equal(before, l.Stored(".parquet")) {
			l.Errorf("a write whose rows all lose left something behind: %+v", again)
		}
		l.Load(options, "id,at,v,gone", "4,1,late,0")
		l.WantWhere("id = 4")
	})
}

func TestOverwritesKeepKeysUnique(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Load(keyedByP, "id,p", "1,a", "2,a", "3,b", "4,c")
		wantCounts(l, l.Load(lakeweir.WriteOptions{Mode: lakeweir.ReplacePartitions}, "id,p", "1,b", "5,b", "5,b"), 2, 2)
		l.Want("1,b", "2,a", "4,c", "5,b")
		wantCounts(l, l.Load(lakeweir.WriteOptions{Mode: lakeweir.Overwrite}, "id,p", "1,a", "7,a", "1,b"), 2, 4)
		l.Want("1,b", "7,a")
	})
}

func TestAppendCannotDoubleAKey(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(keyedBy("id", "k"), "id,k", "1,a", "2,b")
		appending := lakeweir.WriteOptions{Mode: lakeweir.Append}
		before := l.Stored(".parquet")
		_, err := l.TryLoad(appending, l.CSV("id,k", "3,c", "2,b"))
		l.WantError(err, `id=2, k="b" is in the table already`)
		_, err = l.TryLoad(appending, l.CSV("id,k", "4,d", "3,c", "3,c"))
		l.WantError(err, `id=3, k="c" is in the new rows twice`)
		file := l.Parquet("/in/own.parquet", l.Batch("id long, k string", `[{"id": 1, "k": "a"}]`))
		for _, copies := range []bool{false, true} {
			if _, err := l.Open().AddFiles(l.Context(), []string{file}, lakeweir.AddFilesOptions{Copy: copies}); !errors.Is(err, lakeweir.ErrDuplicateKey) {
				l.Errorf("adding a file returned %v", err)
			}
		}
		if !slices.Equal(before, l.Stored(".parquet")) || !slices.Contains(l.Store.Locations(), file) {
			l.Errorf("the files are now %q", l.Store.Locations())
		}
		_, err = l.Open().Delete(l.Context(), "id = 2", lakeweir.DeleteOptions{})
		l.Check(err)
		l.Load(appending, "id,k", "1,b", "2,b")
		l.Want("1,a", "1,b", "2,b")
	})
}

func TestAppendOnlyTableTakesOnlyNewKeys(t *testing.T) {
	l := lake.New(t, lakeweir.Definition{Format: lakeweir.Delta, Properties: map[string]string{"delta.appendOnly": "true"}})
	l.Load(keyedBy("id"), "id,v", "1,a", "2,b", "1,c")
	_, err := l.TryLoad(lakeweir.WriteOptions{}, l.CSV("id,v", "2,d"))
	l.WantError(err, "append-only")
	_, err = l.Open().Delete(l.Context(), "id = 1", lakeweir.DeleteOptions{})
	l.WantError(err, "append-only")
	l.Want("1,c", "2,b")
}

// The keys are many enough for a small budget to divide them twice.
func TestLastRowWinsAcrossThreadsFilesAndSpills(t *testing.T) {
	const keys, files = 90_000, 3
	for name, memory := range map[string]int64{"in memory": 0, "spilled": 1 << 20} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lake.New(t, lake.Kinds["iceberg-v3"])
			l.Options.Memory, l.Options.Threads, l.Options.SpillDir = memory, 4, t.TempDir()
			var inputs []string
			for file := range files {
				inputs = append(inputs, l.CSV(numbered("id,p,file", keys/(file+1), func(i int) string {
					return fmt.Sprintf("k%d,%d,%d", i, (i+file)%3, file)
				})...))
			}
			result, err := l.TryLoad(keyedByP, inputs...)
			l.Check(err)
			wantCounts(l, result, keys, 0)
			if last, middle := l.Rows("file = 2"), l.Rows("file = 1"); len(last) != keys/3 || len(middle) != keys/2-keys/3 {
				t.Errorf("%d rows are from the last file, and %d from the one before", len(last), len(middle))
			}
			result = l.Append(numbered("id,p,file", keys, func(i int) string { return fmt.Sprintf("k%d,0,9", i+keys-1000) })...)
			wantCounts(l, result, keys, 1000)
		})
	}
}

func TestLastOfAFewRepeatedRowsWinsAfterASort(t *testing.T) {
	const rows = 60_000
	l := lake.New(t, lake.Kinds["iceberg-v3"])
	l.Options.Memory, l.Options.Threads, l.Options.SpillDir = 1<<20, 2, t.TempDir()
	options := keyedBy("id")
	options.Definition.SortBy = "shuffled"
	var want []string
	result := l.Load(options, numbered("id,n,shuffled", rows, func(n int) string {
		id := n
		if n%1000 == 0 {
			id = -1 - n/1000%20
		}
		line := fmt.Sprintf("%d,%d,%d", id, n, n*7919%10007)
		if id < 0 && n >= rows-20_000 {
			want = append(want, line)
		}
		return line
	})...)
	wantCounts(l, result, rows-40, 0)
	l.WantWhere("id < 0", want...)
}

// opened counts the table's data files that a write reads.
func opened(l *lake.Lake, write func()) (count int) {
	files, steps := l.Files(), l.Store.Steps()
	write()
	trace := fmt.Sprint(l.Store.Trace()[steps:])
	for _, file := range files {
		if strings.Contains(trace, file.Path) {
			count++
		}
	}
	return count
}

func TestUpsertReadsOnlyFilesThatMayHoldItsKeys(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		for file := range 8 {
			l.Load(keyedBy("id"), numbered("id,v", 10, func(i int) string { return fmt.Sprintf("%d,old", 10*file+i) })...)
		}
		var result lakeweir.Result
		if read := opened(l, func() { result = l.Append("id,v", "35,new") }); read != 1 || result.FilesAdded != 1 || result.FilesRemoved != 0 {
			l.Errorf("read %d files for one key: %+v", read, result)
		}
		wantCounts(l, result, 1, 1)
		if read := opened(l, func() { l.Append("id,v", "1,new", "78,new") }); read != 2 {
			l.Errorf("read %d files for two keys that lie far apart", read)
		}
	})
}

// taskWriter is what Writer and TaskWriter share.
type taskWriter interface {
	Upsert(context.Context, arrow.RecordBatch) error
	Delete(context.Context, arrow.RecordBatch) error
	Finish(context.Context) (*lakeweir.CommitMessage, error)
}

// runSteps takes steps such as "1,a" to upsert and "-1" to delete, and sends the
// message through its encoding.
func runSteps(l *lake.Lake, w taskWriter, steps ...string) *lakeweir.CommitMessage {
	l.Helper()
	for _, step := range steps {
		if id, p, upsert := strings.Cut(step, ","); upsert {
			l.Check(w.Upsert(l.Context(), l.Batch("id long, p string", fmt.Sprintf(`[{"id": %s, "p": %q}]`, id, p))))
		} else {
			l.Check(w.Delete(l.Context(), l.Batch("id int", fmt.Sprintf(`[{"id": %s}]`, id[1:]))))
		}
	}
	message, err := w.Finish(l.Context())
	l.Check(err)
	return sent(l, message)
}

func TestHigherTaskWins(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Load(keyedByP, "id,p", "1,old", "2,old", "3,old", "9,old")
		txn, err := l.Open().Begin(l.Context(), lakeweir.WriteOptions{})
		l.Check(err)
		first, err := txn.State().NewWriter(l.Context(), 0)
		l.Check(err)
		second, err := txn.State().NewTaskWriter(1, lakeweir.TaskWriterOptions{})
		l.Check(err)
		third, err := txn.State().NewTaskWriter(2, lakeweir.TaskWriterOptions{NewFile: arrowFiles(l)})
		l.Check(err)
		messages := []*lakeweir.CommitMessage{
			runSteps(l, third, "7,a", "7,b", "7,a", "8,a", "-8", "6,c"),
			runSteps(l, first, "1,a", "4,a", "-2", "5,b", "5,a", "-3", "3,a", "6,a", "8,b"),
			runSteps(l, second, "-4", "2,b", "1,z", "1,b", "6,b"),
		}
		result, err := txn.Commit(l.Context(), messages...)
		l.Check(err)
		wantCounts(l, result, 6, 3)
		if again, err := txn.Commit(l.Context(), messages...); err != nil || !again.AlreadyCommitted {
			l.Errorf("committing again returned %+v, %v", again, err)
		}
		l.Want("1,b", "2,b", "3,a", "5,a", "6,c", "7,a", "9,old")
	})
}

func TestFailedWriterLeavesNoFile(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Create("id long, p string", keyedByP.Definition)
		rows := l.Batch("id long, p string", `[{"id": 1, "p": "a"}]`)
		for mode, want := range map[lakeweir.Mode]string{lakeweir.Upsert: `no column "id"`, lakeweir.Append: "mode upsert"} {
			txn, err := l.Open().Begin(l.Context(), lakeweir.WriteOptions{Mode: mode})
			l.Check(err)
			w, err := txn.State().NewWriter(l.Context(), 0)
			l.Check(err)
			l.Check(w.Insert(l.Context(), rows))
			l.WantError(errors.Join(w.Delete(l.Context(), rows), w.Upsert(l.Context(), l.Batch("p string", `[{"p": "a"}]`))), want)
			_, err = w.Finish(l.Context())
			l.WantError(err, want)
		}
		if left := l.Stored(".parquet"); len(left) > 0 {
			l.Errorf("files were left behind: %q", left)
		}
	})
}

func TestEngineFilesAreUpsertedOrRefused(t *testing.T) {
	lake.AlsoBoth(t, lake.Kinds, func(l *lake.Lake) {
		l.Load(keyedBy("id"), "id,v", "1,a", "2,b")
		commit := func(mode lakeweir.Mode) error {
			txn, err := l.Open().Begin(l.Context(), lakeweir.WriteOptions{Mode: mode})
			l.Check(err)
			partition, err := txn.State().WriteContext()
			l.Check(err)
			physical, err := partition.Physical(l.Batch("id long, v string", `[{"id": 1, "v": "c"}, {"id": 1, "v": "d"}]`))
			l.Check(err)
			file, err := partition.Describe(l.Context(), l.Parquet(partition.NewPath(), physical))
			l.Check(err)
			message, err := txn.State().Message(l.Context(), 0, file)
			l.Check(err)
			_, err = txn.Commit(l.Context(), message)
			return err
		}
		l.WantError(commit(lakeweir.Append), "duplicate key: id=1")
		l.Check(commit(lakeweir.Upsert))
		l.Want("1,d", "2,b")
	})
}

func TestUpsertSurvivesAFaultAtEveryStep(t *testing.T) {
	kinds := map[string]lakeweir.Definition{}
	for _, name := range []string{"iceberg-v2", "iceberg-v3", "delta-feed", "delta-rewriting"} {
		kinds[name] = lake.UpdatingKinds[name]
	}
	lake.AlsoBoth(t, kinds, func(l *lake.Lake) {
		l.Load(keyedBy("id"), "id,v", "1,a", "2,b", "3,c")
		write := loadWithToken(l, lakeweir.WriteOptions{DeleteColumn: "gone"}, "id,v,gone", "1,x,0", "2,,1", "1,d,0")
		tryEveryFault(l, crashCase{write, []string{"1,a", "2,b", "3,c"}, []string{"1,d", "3,c"}})
	})
}
