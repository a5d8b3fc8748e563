package test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

func TestUpdatedRowKeepsItsID(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Load(keyedByP, "id,p,v", "1,a,1", "2,a,2", "3,b,3", "4,b,4")
		before := l.RowIDs()
		if before == nil {
			return
		}
		wantCounts(l, l.Append("id,p,v", "5,a,5", "1,a,6", "3,a,7", "1,b,8"), 3, 2)
		l.Load(keeping, "id,v", "2,9")
		l.Check(retype(l, "v string"))
		loseRace(l, func() { l.Append("id,p,v", "4,a,a") })
		l.Append("id,p,v", "4,b,b")
		stream, err := l.Open().Stream(l.Context(), lakeweir.StreamOptions{StateDir: l.TempDir(), NoLog: true})
		l.Check(err)
		for lsn, rows := range []string{`[{"id":1,"v":"c"},{"id":3,"v":"d"}]`, `[{"id":3,"v":"e"}]`} {
			_, err = stream.Apply(l.Context(),
				lakeweir.Event{Op: lakeweir.OpPatch, Rows: l.Batch("id long, v string", rows)}, lakeweir.Event{Op: lakeweir.OpCommit, LSN: int64(lsn + 1)})
			l.Check(errors.Join(err, stream.Flush(l.Context())))
		}
		l.Check(stream.Close(l.Context()))
		l.Want("1,b,c", "2,a,9", "3,a,e", "4,b,b", "5,a,5")
		after := l.RowIDs()
		for id := range maps.Values(before) {
			if after["5"] == id {
				l.Errorf("the new row has the id %d of an old one", id)
			}
		}
		delete(after, "5")
		if !maps.Equal(after, before) {
			l.Errorf("the ids went from %v to %v", before, after)
		}
		l.WantSound()
	})
}

func TestUpdateOfAKeyThatIsStoredTwiceLeavesOneRow(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Append("id,v", "1,a", "1,b", "2,c")
		options := keyedBy("id")
		options.Mode = lakeweir.Upsert
		wantCounts(l, l.Load(options, "id,v", "1,d"), 1, 2)
		l.Want("1,d", "2,c")
	})
}

func TestChangeFeedShowsAnUpdateHoweverItCame(t *testing.T) {
	for _, kind := range []string{"delta-feed", "delta-rewriting-feed"} {
		l := lake.New(t, lake.UpdatingKinds[kind])
		l.Load(keyedBy("id"), "id,v,w", "1,a,a", "2,b,b", "3,c,c", "4,d,d")
		l.Append("id,v,w", "1,e,e")
		l.Load(keeping, "id,v", "2,f", "5,g")
		stream, err := l.Open().Stream(t.Context(), lakeweir.StreamOptions{StateDir: t.TempDir(), NoLog: true})
		l.Check(err)
		_, err = stream.Apply(t.Context(),
			lakeweir.Event{Op: lakeweir.OpUpsert, Rows: l.Batch("id long, v string", `[{"id":3,"v":"h"},{"id":6,"v":"i"}]`)},
			lakeweir.Event{Op: lakeweir.OpDelete, Rows: l.Batch("id long", `[{"id":4}]`)},
			lakeweir.Event{Op: lakeweir.OpCommit, LSN: 1})
		l.Check(errors.Join(err, stream.Close(t.Context())))
		want := map[string]int{"update_preimage": 3, "update_postimage": 3, "insert": 2, "delete": 1}
		if got := l.ChangeTypes(); !maps.Equal(got, want) {
			t.Errorf("%s: the change feed has %v, want %v", kind, got, want)
		}
	}
}

func orderedByAt(missing lakeweir.Missing) lakeweir.WriteOptions {
	options := keyedBy("id")
	options.OrderColumn, options.DeleteColumn, options.MissingColumns = "at", "gone", missing
	return options
}

func TestLateRowDoesNotReviveADeletedKey(t *testing.T) {
	lake.EachUpdating(t, func(empty *lake.Lake) {
		for _, missing := range []lakeweir.Missing{"", lakeweir.KeepMissing} {
			l, options := empty.Clone(), orderedByAt(missing)
			options.Definition.PartitionBy = "id"
			apply := func(lines ...string) lakeweir.Result {
				for i, line := range lines {
					var id, at int
					var gone bool
					_, err := fmt.Sscanf(line, "%d %d %t", &id, &at, &gone)
					l.Check(err)
					lines[i] = fmt.Sprintf(`{"id":%d,"at":%d,"v":"x","gone":%t}`, id, at, gone)
				}
				return loadLines(l, options, lines...)
			}
			apply("1 1 false", "2 1 false", "3 1 false", "9 5 true")
			apply("1 5 true", "2 5 true", "8 5 true")
			_, err := l.Open().Compact(l.Context(), lakeweir.CompactOptions{})
			l.Check(err)
			if result := apply("1 4 false", "2 5 false", "8 4 false", "9 4 false"); result.RowsSuperseded != 3 {
				l.Errorf("got %+v", result)
			}
			l.Want("2,5,x", "3,1,x")

			loseRace(l, func() { apply("3 7 true") })
			apply("3 6 false", "4 1 false")
			l.Want("2,5,x", "4,1,x")

			// A row that is there again decides, however it came.
			l.Load(lakeweir.WriteOptions{Mode: lakeweir.Append}, "id,at,v", "1,2,y")
			apply("1 3 false")
			l.WantWhere("id = 1", "1,3,x")

			l.Load(lakeweir.WriteOptions{Mode: lakeweir.Overwrite}, "id,at,v", "7,1,z")
			apply("8 1 false")
			l.Want("7,1,z", "8,1,x")
		}
	})
}

func TestDeletedKeysOutlastAWidening(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Create("id int, at int", lakeweir.Definition{Key: []string{"id"}})
		options := lakeweir.WriteOptions{OrderColumn: "at", DeleteColumn: "gone"}
		l.Load(options, "id,at,gone", "1,5,true", "2,1,false")
		mustAlter(l, lakeweir.Alteration{WidenColumns: []string{"id long", "at long"}})
		l.Load(options, "id,at,gone", "1,4,false", "3,5,true")
		l.Load(options, "id,at,gone", "1,4,false", "3,4,false", "4,1,false")
		l.Want("2,1", "4,1")
	})
}

func TestManyDeletesAreRememberedInFewFilesThatOutliveAVacuum(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		const n = 20
		l.Load(orderedByAt(""), "id,at,gone", "-1,1,false")
		for i := range n {
			l.Load(orderedByAt(""), "id,at,gone", fmt.Sprintf("%d,5,true", i))
		}
		_, err := l.Open().Vacuum(l.Context(), lakeweir.VacuumOptions{Retain: new(time.Duration(0)), Force: true})
		l.Check(err)
		if files := len(l.Stored(".parquet")); files > 8 {
			l.Errorf("%d files are stored", files)
		}
		l.Append(numbered("id,at", n, func(i int) string { return fmt.Sprintf("%d,4", i) })...)
		l.Want("-1,1")
	})
}

func TestUpsertThatWritesAtItsCommitSurvivesAFaultAtEveryStep(t *testing.T) {
	for _, kind := range []string{"iceberg-v3", "delta-feed"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			l := lake.New(t, lake.UpdatingKinds[kind])
			l.Load(orderedByAt(lakeweir.KeepMissing), "id,at,n,v,gone", "1,1,1,a,false", "2,1,2,b,false")
			write := loadWithToken(l, lakeweir.WriteOptions{DeleteColumn: "gone", Evolve: true}, "id,at,n,gone", "1,2,1.5,false", "2,2,,true")
			tryEveryFault(l, crashCase{write, []string{"1,1,1,a", "2,1,2,b"}, []string{"1,2,1.5,a"}})
		})
	}
}

func TestMoreRowsKeepTheirIDsThanMemoryHolds(t *testing.T) {
	const rows = 20_000
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Load(keyedBy("id"), numbered("id,v", rows, func(i int) string { return fmt.Sprint(i, ",a") })...)
		before := l.RowIDs()
		if before == nil {
			return
		}
		l.Options.Memory, l.Options.SpillDir = 512<<10, t.TempDir()
		// A third of the keys are new, and the first thousand come twice.
		result := l.Append(numbered("id,v", rows*3/2+1000, func(i int) string { return fmt.Sprint(i*7919%(rows*3/2), ",b") })...)
		wantCounts(l, result, rows*3/2, rows)
		after := l.RowIDs()
		if distinct := slices.Compact(slices.Sorted(maps.Values(after))); len(distinct) != rows*3/2 {
			l.Errorf("%d rows have %d ids", len(after), len(distinct))
		}
		for key, id := range before {
			if after[key] != id {
				l.Fatalf("the id of row %s went from %d to %d", key, id, after[key])
			}
		}
		if feed := l.ChangeTypes(); feed != nil && (feed["update_preimage"] != rows || feed["update_postimage"] != rows) {
			l.Errorf("the change feed has %v", feed)
		}
	})
}
