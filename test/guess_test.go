package test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

var evolving = lakeweir.WriteOptions{Evolve: true}

func loadError(l *lake.Lake, options lakeweir.WriteOptions, lines ...string) error {
	_, err := l.TryLoad(options, l.CSV(lines...))
	return err
}

func retype(l *lake.Lake, columns ...string) error {
	return alter(l, lakeweir.Alteration{RetypeColumns: columns})
}

// wantOneVersion checks that a write commits once, and leaves a sound table.
func wantOneVersion(l *lake.Lake, write func()) {
	l.Helper()
	before := l.Snapshot().Version()
	write()
	if after := l.Snapshot().Version(); after != before+1 {
		l.Errorf("the version went from %d to %d", before, after)
	}
	l.WantSound()
}

func TestCodeDoesNotReplaceTheRowOfAGuessedNumber(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		first := l.Load(keyedBy("sku"), "sku,qty", "7,1", "8,2", "9,3")
		l.Append("sku,qty", "9,4")
		protocol := l.Snapshot().Protocol()
		l.WantError(loadError(l, lakeweir.WriteOptions{}, "sku,qty", "007,99"), `"007"`, `"sku"`, "--evolve")
		l.Want("7,1", "8,2", "9,4")
		wantOneVersion(l, func() { wantCounts(l, l.Load(evolving, "sku,qty", "007,99", "8,5"), 2, 1) })
		l.Want("7,1", "007,99", "8,5", "9,4")
		wantColumns(l, "sku string, qty long")
		if now := l.Snapshot().Protocol(); now != protocol {
			l.Errorf("the protocol went from %s to %s", protocol, now)
		}
		l.Append("sku,qty", "7,6")
		l.WantWhere("sku = '7'", "7,6")

		old, err := l.Open().SnapshotAt(l.Context(), first.Version)
		l.Check(err)
		reader, err := old.Scan(l.Context(), lakeweir.ScanOptions{Where: "sku = 9"})
		l.Check(err)
		if lines, err := lake.Lines(reader); err != nil || len(lines) != 1 || lines[0] != "9,3" {
			l.Errorf("the first version has %q, %v", lines, err)
		}
	})
}

func TestGuessedTypeTakesWhatOneLoadWouldHave(t *testing.T) {
	lake.Each(t, func(empty *lake.Lake) {
		for _, c := range [][2]string{
			{"10", "19.99"}, {"10", "99999999999999999999"}, {"9007199254740993", "1.5"}, {"1.5", "9007199254740993"},
			{"1.5", "0.12345678901234567891"}, {"1.5", "007"}, {"7", "+4712345678"}, {"7", "12E3"}, {"7", "NaN"},
			{"true", "1"}, {"2026-01-01", "2026-01-02 03:04:05"},
		} {
			whole, l := empty.Clone(), empty.Clone()
			whole.Append("id,v", "1,"+c[0], "2,"+c[1])
			l.Append("id,v", "1,"+c[0])
			l.WantError(loadError(l, lakeweir.WriteOptions{}, "id,v", "2,"+c[1]), "--evolve", "--retype-column")
			wantOneVersion(l, func() { l.Load(evolving, "id,v", "2,"+c[1]) })
			wantColumns(l, columnsOf(whole))
			l.Want(whole.Rows("")...)
		}
	})
}

func TestEvolveLeavesJunkABadRow(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("id,price", "1,10")
		l.WantError(loadError(l, evolving, "id,price", "2,12x"), `"12x"`)
		var rejects bytes.Buffer
		result, err := l.Open().Load(l.Context(), []string{l.CSV("id,price", "2,12x", "3,19.99", "4,10.0")},
			lakeweir.LoadOptions{WriteOptions: evolving, Input: lakeweir.InputOptions{Rejects: &rejects}})
		l.Check(err)
		if result.RowsRejected != 1 || strings.Count(rejects.String(), "\n") != 1 {
			l.Errorf("rejected %d: %s", result.RowsRejected, &rejects)
		}
		wantColumns(l, "id long, price double")
		l.WantWhere("price = 19.99", "3,19.99")
	})
}

func TestOverwriteWithEvolveTakesAWiderGuess(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Append("id,price", "1,10")
		wantOneVersion(l, func() {
			wantCounts(l, l.Load(lakeweir.WriteOptions{Evolve: true, Mode: lakeweir.Overwrite}, "id,price", "2,19.99"), 1, 1)
		})
		l.Want("2,19.99")
	})
}

func TestDeclaredColumnReadsPaddedNumbers(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Create("id long, v long", lakeweir.Definition{})
		l.Check(alter(l, lakeweir.Alteration{Key: &[]string{"id"}}))
		l.Append("id,v", "01,02")
		l.Load(evolving, "id,v,w", "1,03,4")
		l.Want("1,3,4")
		l.Check(alter(l, lakeweir.Alteration{RenameColumns: map[string]string{"w": "x"}}))
		l.WantError(loadError(l, lakeweir.WriteOptions{}, "id,v,x", "1,3,04"), "guessed")
		l.Check(retype(l, "x long"))
		l.Append("id,v,x", "1,3,05")
		l.Want("1,3,5")
	})
}

func TestGuessHoldsInNestedFieldsAndForTypedInput(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		load := func(options lakeweir.WriteOptions, line string) error {
			_, err := l.TryLoad(options, l.File("jsonl", line))
			return err
		}
		l.Check(load(lakeweir.WriteOptions{}, `{"n":7,"s":{"a":[1],"b":null}}`))
		l.WantError(load(lakeweir.WriteOptions{}, `{"n":"007"}`), `"007"`)
		_, err := l.TryWrite(lakeweir.WriteOptions{}, l.Batch("n string", `[{"n":"007"}]`))
		l.WantError(err, `"007"`)
		wantOneVersion(l, func() { l.Check(load(evolving, `{"n":8,"s":{"a":[1.5],"b":true}}`)) })
		wantColumns(l, "n long, s struct<a list<double>, b boolean>")
		l.Write(evolving, l.Batch("n double", `[{"n":0.5}]`))
		wantColumns(l, "n double, s struct<a list<double>, b boolean>")
		l.WantWhere("n = 7", `7.0,{"a":[1],"b":null}`)
	})
}

func TestColumnOfNullsTakesTheTypeOfItsFirstValues(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Load(keyedBy("id"), "id,refund,note", "1,,", "2,,")
		protocol, first := l.Snapshot().Protocol(), l.Files()[0].Path
		wantOneVersion(l, func() { wantCounts(l, l.Append("id,refund,note", "3,9.5,", "2,,abc"), 2, 1) })
		wantColumns(l, "id long, refund double, note string")
		if l.Snapshot().Protocol() != protocol {
			l.Errorf("the protocol became %s", l.Snapshot().Protocol())
		}
		if kept := l.Files()[0].Path == first || l.Files()[1].Path == first; l.Kind.Format == lakeweir.Iceberg && !kept {
			l.Error("a file of nulls was rewritten")
		}
		l.Append("id,refund,note", "4,1.5,12")
		l.Want("1,null,null", "2,null,abc", "3,9.5,null", "4,1.5,12")
		l.WantWhere("refund is null", "1,null,null", "2,null,abc")
		wantColumns(l, "id long, refund double, note string")
	})
}

func TestColumnOfNullsStaysTextOnceAnyoneHasFilledIt(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("id,v", "1,")
		before := l.Clone()
		l.Write(lakeweir.WriteOptions{}, l.Batch("id long, v string", `[{"id":2,"v":"007"}]`))
		l.Append("id,v", "3,9.5")
		l.Want("1,null", "2,007", "3,9.5")

		l = before
		loseRace(l, func() { l.Write(lakeweir.WriteOptions{}, l.Batch("id long, v string", `[{"id":2,"v":"007"}]`)) })
		l.Append("id,v", "3,9.5")
		l.Want("1,null", "2,007", "3,9.5")
	})
}

func TestFirstValueOfABlankColumnMayComeLate(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("pad,v", "a,")
		lines := numbered("pad,v", 3000, func(int) string { return strings.Repeat("x", 200) + "," })
		l.Append(append(lines, "b,9.5")...)
		wantColumns(l, "pad string, v double")
	})
}

func TestRetypeChangesAnyTypeThatKeepsTheValues(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Create("id long not null, price double, zip string, at date, s struct<n int>",
			lakeweir.Definition{Key: []string{"id"}, SortBy: "price"})
		l.Append("id,price,zip,at", "1,19.99,007,2026-01-01", "2,5,12,2026-01-02", "3,0.001,13,")
		l.WantError(retype(l, "price decimal(12,2)"), `"price"`, "0.001")
		l.WantError(retype(l, "zip long"), `"zip"`, `"007"`)
		deleteWhere(l, "id = 3")
		wantOneVersion(l, func() {
			l.Check(alter(l, lakeweir.Alteration{
				RetypeColumns: []string{"price decimal(12,2)", "id string", "at timestamp", "s.n string"},
				RenameColumns: map[string]string{"price": "cost"},
			}))
		})
		wantColumns(l, "id string not null, cost decimal(12,2), zip string, at timestamp, s struct<n string>")
		l.WantWhere("cost > 10", "1,19.99,007,2026-01-01T00:00:00,null")
		l.Append("id,cost,zip,at", "2,6,12,", "2.0,7,12,")
		l.WantWhere("cost < 10", "2,6.00,12,null,null", "2.0,7.00,12,null,null")
		l.WantError(retype(l, "id long"), "duplicate key")
		if stored, live := len(l.Stored(".parquet")), len(l.Files()); stored > live+6 {
			l.Errorf("%d files are stored for %d live ones", stored, live)
		}
	})
}

func TestRetypeTakesInRowsThatCameFirst(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Load(keyedBy("id"), "id,v", "1,1", "2,2")
		loseRace(l, func() { l.Append("id,v", "2,3", "4,4") })
		l.Check(retype(l, "v string"))
		l.Want("1,1", "2,3", "4,4")
		loseRace(l, func() { l.Check(retype(l, "v decimal(5,1)")) })
		l.Append("id,v", "5,5")
		l.Want("1,1.0", "2,3.0", "4,4.0", "5,5.0")
		l.WantSound()
	})
}

func TestRetypeOfAPartitionColumn(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(lakeweir.WriteOptions{Definition: lakeweir.Definition{PartitionBy: "p"}}, "id,p", "1,7", "2,8")
		err := loadError(l, evolving, "id,p", "3,007")
		if l.Kind.Format == lakeweir.Iceberg {
			l.WantError(err, "partitioned by it", "new table")
			l.Want("1,7", "2,8")
			return
		}
		l.Check(err)
		l.WantWhere("p = '7' or p = '007'", "1,7", "3,007")
		l.WantSound()
	})
}

func TestNamesThatDifferOnlyInCaseAreRefused(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		for _, rows := range []string{`{"userId":"a"}` + "\n" + `{"userID":"b"}`, `{"s":{"a":1,"A":2}}`} {
			_, err := l.TryLoad(lakeweir.WriteOptions{}, l.File("jsonl", rows))
			l.WantError(err, "differ only in letter case")
		}
		l.Append("a,b", "1,2")
		l.WantError(alter(l, lakeweir.Alteration{RenameColumns: map[string]string{"b": "A"}}), "differ only in letter case")
	})
}

func TestGuessedInstantsGoOnNeedingAZone(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		load := func(zone, at string) error {
			_, err := l.Open().Load(l.Context(), []string{l.CSV("n,at", "1,"+at)}, lakeweir.LoadOptions{
				WriteOptions: lakeweir.WriteOptions{Definition: l.Kind}, Input: lakeweir.InputOptions{TimeZone: zone},
			})
			return err
		}
		l.Check(load("+01:00", "2026-01-01 10:00:00"))
		l.WantError(load("", "2026-01-01 11:00:00"), "--time-zone")
		l.Check(load("+01:00", "2026-01-01 11:00:00"))
		l.Want("1,2026-01-01T09:00:00Z", "1,2026-01-01T10:00:00Z")
	})
}

func TestRowsThatAStreamHoldsFollowANewType(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(keyedBy("id"), "id,price,s", "1,10,", "2,20,")
		stream, err := l.Open().Stream(l.Context(), lakeweir.StreamOptions{StateDir: l.TempDir(), NoLog: true, FlushEvery: -1})
		l.Check(err)
		_, err = stream.Apply(l.Context(),
			lakeweir.Event{Op: lakeweir.OpUpsert, Rows: l.Batch("id long, price long", `[{"id":2,"price":21},{"id":3,"price":30}]`)},
			lakeweir.Event{Op: lakeweir.OpCommit, LSN: 1})
		l.Check(err)
		l.Check(retype(l, "price string", "id string", "s struct<a long>"))
		l.Check(retype(l, "price long"))
		l.Check(stream.Close(l.Context()))
		l.Want("1,10,null", "2,21,null", "3,30,null")
	})
}

func TestRacingWriteDoesNotAddNarrowFilesAfterARewrite(t *testing.T) {
	l := lake.New(t, lakeweir.Definition{Format: lakeweir.Delta, Properties: map[string]string{"delta.columnMapping.mode": "name"}})
	l.Create("n int", lakeweir.Definition{})
	loseRace(l, func() { l.Check(retype(l, "n long")) })
	_, err := l.TryWrite(lakeweir.WriteOptions{}, l.Batch("n int", `[{"n":1}]`))
	l.WantError(err, "is now long")
}

func TestLoadThatNamesATypeDeclaresIt(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("id,price,n", "1,10,")
		result, err := l.Open().Load(l.Context(), []string{l.CSV("id,price,n", "02,19.99,03")}, lakeweir.LoadOptions{
			WriteOptions: evolving, Input: lakeweir.InputOptions{ColumnTypes: []string{"id long", "price decimal(9,2)", "n int"}},
		})
		l.Check(err)
		if got := strings.Join(result.ColumnsRetyped, "; "); got != "price decimal(9,2); n int" {
			l.Errorf("retyped %s", got)
		}
		l.Append("id,price,n", "03,01.5,04")
		l.Want("1,10.00,null", "2,19.99,3", "3,1.50,4")
		l.WantError(retype(l, "n long", "n string"), "two types")
	})
}

func TestNullWordsLeaveAColumnOfNullsUndecided(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Load(keyedBy("id"), "id,refund,country", "1,,", "2,NA,NA")
		l.Append("id,refund,country", "3,N/A,")
		wantOneVersion(l, func() { l.Append("id,refund,country", "4,9.5,DE") })
		wantColumns(l, "id long, refund double, country string")
		l.Want("1,null,null", "2,null,NA", "3,null,null", "4,9.5,DE")
	})
}

func TestEvolveMakesNoTextByWhichRowsWouldBeMatchedWrongly(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		options := keyedBy("code")
		options.OrderColumn = "at"
		l.Load(options, "code,at", "1.00000000000000000010,9")
		l.WantError(loadError(l, evolving, "code,at", "1.00000000000000000010,010"), `order column "at"`, "--retype-column")
		l.Check(retype(l, "at long"))
		l.Load(evolving, "code,at", "1.00000000000000000010,010")
		l.Want("1.0000000000000000001,10")
		l.WantError(loadError(l, evolving, "code,at", "1.00000000000000000010,11", "01.5,11"), `key column "code"`, "--mode overwrite")
		l.Load(lakeweir.WriteOptions{Evolve: true, Mode: lakeweir.Overwrite}, "code,at", "1.00000000000000000010,11", "01.5,11")
		l.Want("1.00000000000000000010,11", "01.5,11")
	})
}
