package test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

var keeping = lakeweir.WriteOptions{MissingColumns: lakeweir.KeepMissing}

func loadLines(l *lake.Lake, options lakeweir.WriteOptions, lines ...string) lakeweir.Result {
	l.Helper()
	result, err := l.TryLoad(options, l.File("jsonl", strings.Join(lines, "\n")))
	l.Check(err)
	return result
}

func TestUpsertDoesNotEraseAColumnThatItLacks(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Load(keyedBy("id"), "id,name,email", "1,Ann,ann@x", "2,Bo,")
		stored := len(l.Stored(".parquet"))
		l.WantError(loadError(l, lakeweir.WriteOptions{}, "id,name", "2,Bob", "1,Anna"), `"email"`, "id=1", "--missing-columns keep")
		if len(l.Stored(".parquet")) != stored {
			l.Error("the refused load left a file")
		}
		l.Append("id,name", "2,Bob", "3,Cy") // which erases nothing
		l.Load(keeping, "id,name", "1,Anna", "4,Di")
		l.Want("1,Anna,ann@x", "2,Bob,null", "3,Cy,null", "4,Di,null")
		named := l.Clone()
		loadLines(named, lakeweir.WriteOptions{}, `{"id":1,"name":"A"}`, `{"id":2,"name":"B","email":"b@x"}`)
		named.WantWhere("id < 3", "1,A,null", "2,B,b@x")
		l.Load(lakeweir.WriteOptions{MissingColumns: lakeweir.NullMissing}, "id,name", "1,Annie")
		l.WantWhere("id = 1", "1,Annie,null")
		l.WantSound()
	})
}

func TestErasureIsJudgedAgainAfterALostRace(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Load(keyedBy("id"), "id,name,email", "1,Ann,", "2,Bo,bo@x")
		rival := func() { l.Append("id,name,email", "1,Ann,ann@x") }
		before := l.Clone()
		loseRace(l, rival)
		l.WantError(loadError(l, lakeweir.WriteOptions{}, "id,name", "1,Anna"), `"email"`)
		l = before
		loseRace(l, rival)
		l.Load(keeping, "id,name", "1,Anna")
		l.Want("1,Anna,ann@x", "2,Bo,bo@x")
	})
}

func TestTableKeepsItsChoiceForMissingColumns(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		first := keyedBy("id")
		first.MissingColumns = lakeweir.KeepMissing
		l.Load(first, "id,a,b", "1,a,b")
		l.Append("id,a", "1,c")
		l.Want("1,c,b")
		l.Check(alter(l, lakeweir.Alteration{MissingColumns: new("")}))
		l.WantError(loadError(l, lakeweir.WriteOptions{}, "id,a", "1,d"), "--missing-columns")
		l.Check(alter(l, lakeweir.Alteration{MissingColumns: new("null")}))
		l.Append("id,a", "1,d")
		l.Want("1,d,null")
		l.WantError(alter(l, lakeweir.Alteration{MissingColumns: new("skip")}), "keep or null")
		l.WantError(loadError(l, lakeweir.WriteOptions{Mode: lakeweir.Overwrite, MissingColumns: lakeweir.KeepMissing}, "id,a", "1,e"),
			"is for an upsert")
	})
}

func TestKeepGoesRowByRow(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Create("id long not null, at date not null, a string, tags list<long>",
			lakeweir.Definition{Key: []string{"id"}, PartitionBy: "month(at)", SortBy: "a"})
		loadLines(l, lakeweir.WriteOptions{}, `{"id":1,"at":"2026-01-01","a":"a","tags":[1]}`,
			`{"id":2,"at":"2026-01-01","a":"b","tags":[2]}`, `{"id":3,"at":"2026-01-01","a":"c","tags":[3]}`)
		options := keeping
		options.DeleteColumn = "gone"
		result := loadLines(l, options, `{"id":1,"a":null}`, `{"id":2,"at":"2026-02-01"}`, `{"id":1,"tags":[4,5]}`,
			`{"id":3,"gone":true}`, `{"id":3,"at":"2026-03-01"}`, `{"id":4,"at":"2026-01-04"}`, `{"id":4,"a":"d"}`)
		wantCounts(l, result, 4, 3)
		if result.RowsRead != 7 || result.RowsSuperseded != 2 {
			l.Errorf("read %d rows, of which %d were superseded", result.RowsRead, result.RowsSuperseded)
		}
		for where, id := range map[string]string{
			"a is null and at = '2026-01-01'": "1,2026-01-01,null,[4,5]", "at = '2026-02-01'": "2,2026-02-01,b,[2]",
			"at = '2026-03-01'": "3,2026-03-01,null,null", "a = 'd'": "4,2026-01-04,d,null",
		} {
			if rows := l.Rows(where); len(rows) != 1 || !strings.HasPrefix(rows[0], id) {
				l.Errorf("%s: got %q, want %s", where, rows, id)
			}
		}
		l.WantError(loadError(l, keeping, "id,a", "1,x", "5,new"), "id=5", `"at"`, "required")
		l.WantSound()
	})
}

func TestKeepTakesManyRowsInLittleMemory(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		const n = 30_000
		l.Options.Memory = 4 << 20
		l.Load(keyedBy("id"), numbered("id,a,b", n, func(i int) string { return fmt.Sprintf("%d,a%d,b%d", i, i, i) })...)
		patches := numbered("id,a", 3*n, func(i int) string {
			if i%n%3 == 0 {
				return ""
			}
			return fmt.Sprintf("%d,new%d", i%n, i)
		})
		wantCounts(l, l.Load(keeping, patches...), n/3*2, n/3*2)
		l.Want(numbered("", n, func(i int) string {
			if i%3 == 0 {
				return fmt.Sprintf("%d,a%d,b%d", i, i, i)
			}
			return fmt.Sprintf("%d,new%d,b%d", i, 2*n+i, i)
		})[1:]...)
	})
}

func TestKeepReadsOnlyFilesWithItsRows(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		for i := range 8 {
			l.Load(keyedBy("id"), "id,a,b", fmt.Sprintf("%d,a,b", 2*i), fmt.Sprintf("%d,a,b", 2*i+1))
		}
		touched := l.Files()[3].Path
		for _, file := range l.Files() {
			if file.Path != touched {
				l.Check(l.Store.Delete(l.Context(), file.Path))
			}
		}
		l.Load(keeping, "id,a", "7,c")
		l.WantWhere("id = 6 or id = 7", "6,a,b", "7,c,b")
	})
}

func TestKeepAndEvolveInOneCommit(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Load(keyedBy("id"), "id,price,v", "1,10,a", "2,20,b")
		wantOneVersion(l, func() {
			l.Load(lakeweir.WriteOptions{Evolve: true, MissingColumns: lakeweir.KeepMissing}, "id,price,w", "1,19.5,x")
		})
		l.Want("1,19.5,a,x", "2,20.0,b,null")
	})
}

func TestKeepRefusesAKeyThatIsStoredTwice(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("id,a,b", "1,a,b", "1,c,d")
		options := keyedBy("id")
		options.Mode, options.MissingColumns = lakeweir.Upsert, lakeweir.KeepMissing
		l.WantError(loadError(l, options, "id,a", "1,e"), "id=1", "twice")
	})
}

func loadRejecting(l *lake.Lake, options lakeweir.WriteOptions, lines ...string) lakeweir.Result {
	l.Helper()
	options.Definition = l.Define("", options.Definition)
	result, err := l.Open().Load(l.Context(), []string{l.CSV(lines...)},
		lakeweir.LoadOptions{WriteOptions: options, Input: lakeweir.InputOptions{Rejects: new(bytes.Buffer)}})
	l.Check(err)
	return result
}

func TestRowWithoutAKeyIsBadInALoad(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.WantError(loadError(l, keyedBy("id"), "id,name", "1,Al", ",Cy"), "row 2", `"id"`, "has no key")
		result := loadRejecting(l, keyedBy("id"), "id,name", ",Cy", "1,Al", ",Di", "1,Bo", ",Ed")
		if result.RowsRejected != 3 || result.RowsSuperseded != 1 || result.RowsAdded != 1 {
			l.Errorf("got %+v", result)
		}
		l.Want("1,Bo")
	})
}

func TestNearlyTheDeleteValueIsABadRow(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(keyedBy("id"), "id,v", "1,a", "2,b", "3,c")
		options := lakeweir.WriteOptions{DeleteColumn: "op", DeleteValue: "D"}
		l.WantError(loadError(l, options, "op,id,v", "d,1,"), "row 1", `"d" is nearly "D"`)
		l.WantError(loadError(l, options, "op,id,v", "DRAFT,1,x", "DELETE,2,"), "row 2", `"DELETE" is nearly "D"`)
		if result := loadRejecting(l, options, "op,id,v", "d,1,", `"D ",2,`, "D,3,", "U,4,e"); result.RowsRejected != 2 {
			l.Errorf("got %+v", result)
		}
		l.Want("1,a", "2,b", "4,e")
	})
}

func TestOrderColumnIsStoredWithTheKey(t *testing.T) {
	lake.Each(t, func(empty *lake.Lake) {
		ordered := keyedBy("id")
		ordered.OrderColumn = "ts"
		for _, first := range []lakeweir.WriteOptions{ordered, keyedBy("id")} {
			l := empty.Clone()
			l.Load(first, "id,ts,v", "1,4,a")
			l.Load(ordered, "id,ts,v", "1,5,b")
			if result := l.Append("id,ts,v", "1,3,late"); result.RowsSuperseded != 1 {
				l.Errorf("got %+v", result)
			}
			l.Check(alter(l, lakeweir.Alteration{RenameColumns: map[string]string{"ts": "at"}}))
			l.Append("id,at,v", "1,3,late")
			l.Want("1,5,b")
			l.WantError(loadError(l, lakeweir.WriteOptions{OrderColumn: "v"}, "id,at,v", "1,3,z"), `order column is "at"`)
			l.WantError(alter(l, lakeweir.Alteration{DropColumns: []string{"at"}}), "change that too")
			l.Check(alter(l, lakeweir.Alteration{OrderColumn: new("")}))
			l.Append("id,at,v", "1,3,c")
			l.Want("1,3,c")
		}
	})
}
