package test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

func rowsIn(l *lake.Lake, snapshot *lakeweir.Snapshot, err error) []string {
	l.Helper()
	l.Check(err)
	reader, err := snapshot.Scan(l.Context(), lakeweir.ScanOptions{})
	l.Check(err)
	rows, err := lake.Lines(reader)
	l.Check(err)
	slices.Sort(rows)
	return rows
}

func wantSame(l *lake.Lake, what string, got any, want string) {
	l.Helper()
	if fmt.Sprint(got) != want {
		l.Errorf("%s: got %v, want %s", what, got, want)
	}
}

func lastCommit(l *lake.Lake) lakeweir.Commit {
	l.Helper()
	history, err := l.Snapshot().History(l.Context())
	l.Check(err)
	return history[len(history)-1]
}

func mustAlter(l *lake.Lake, alteration lakeweir.Alteration) int64 {
	l.Helper()
	result, err := l.Open().Alter(l.Context(), alteration)
	l.Check(err)
	return result.Version
}

func TestRestoreCopiesNothingAndCanBeUndone(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Load(keyedBy("id"), "id,v", "1,a", "2,b", "3,c")
		good := l.Append("id,v", "2,B").Version
		goodIDs := l.RowIDs()
		bad := l.Append("id,v", "1,bad", "4,bad").Version
		badIDs, stored := l.RowIDs(), len(l.Stored(".parquet"))

		result := l.RestoreTo(good)
		l.Want("1,a", "2,B", "3,c")
		wantSame(l, "the version, the growth and new files", []any{result.Version - bad, result.RowsAdded - result.RowsDeleted,
			len(slices.DeleteFunc(l.Stored(".parquet"), func(path string) bool { return strings.Contains(path, "checkpoint") })) - stored}, "[1 -1 0]")
		last := lastCommit(l)
		wantSame(l, "the history", []any{last.Operation, *last.RestoredVersion == good}, "[restore true]")
		wantSame(l, "the rows keep their ids", maps.Equal(l.RowIDs(), goodIDs), "true")
		changes, err := l.Snapshot().Changes(l.Context(), l.At(bad), lakeweir.ChangesOptions{})
		l.Check(err)
		lines, err := lake.Lines(changes)
		l.Check(err)
		for i, line := range lines {
			lines[i] = strings.Join(strings.Split(line, ",")[:3], ",")
		}
		wantSame(l, "the changes", lines, "[1,bad,update_preimage 1,a,update_postimage 4,bad,delete]")

		redone := l.Clone()
		redone.RestoreTo(bad)
		vacuumNow(redone, keepNothing)
		redone.Want("1,bad", "2,B", "3,c", "4,bad")
		wantSame(l, "the rows have their later ids again", maps.Equal(redone.RowIDs(), badIDs), "true")

		l.Append("id,v", "5,e")
		if ids := l.RowIDs(); ids != nil && slices.Contains(slices.Collect(maps.Values(badIDs)), ids["5"]) {
			l.Errorf("a new row has the id of an undone one: %v, %v", ids, badIDs)
		}
		vacuumNow(l, keepNothing)
		l.Want("1,a", "2,B", "3,c", "5,e")
		l.WantSound()
	})
}

func TestRestoreCountsNoRowThatOnlyMoved(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		good := l.Load(keyedBy("id"), "id,v", "1,a", "2,b", "3,c", "4,d").Version
		l.Append("id,v", "1,bad", "5,bad")
		_, err := l.Open().Compact(l.Context(), lakeweir.CompactOptions{All: true})
		l.Check(err)
		result, last := l.RestoreTo(good), lastCommit(l)
		wantSame(l, "the counts", []int64{result.RowsAdded, result.RowsDeleted, last.RowsAdded, last.RowsDeleted}, "[1 2 1 2]")
	})
}

func TestRestoreBringsBackTheDefinitionAndKeepsHowTheTableIsRun(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Create("id int, v string, n int", lakeweir.Definition{PartitionBy: "v"})
		good := l.Append("id,v,n", "1,a,-1", "1,b,2").Version
		before := l.Snapshot().Definition()
		deleteWhere(l, "n < 0")
		mustAlter(l, lakeweir.Alteration{RetypeColumns: []string{"n string"}, AddColumns: []string{"extra int"}, Key: &[]string{"id"}, SortBy: new("id")})
		mustAlter(l, lakeweir.Alteration{
			RenameColumns: map[string]string{"n": "amount"}, OrderColumn: new("extra"),
			SetProperties: map[string]string{"owner": "sales", "delta.constraints.small": "id < 5"},
		})
		if l.Kind.Format == lakeweir.Iceberg {
			mustAlter(l, lakeweir.Alteration{PartitionBy: new("id")})
		}
		later := l.Append("id,v,amount,extra", "2,c,x,7").Version
		after := l.Snapshot().Definition()
		shape := func(d lakeweir.Definition) string {
			var columns []string
			for _, field := range d.Schema.Fields() {
				columns = append(columns, field.Name+" "+field.Type.String())
			}
			return fmt.Sprint(columns, d.PartitionBy, d.SortBy, d.Key, d.Properties["lakeweir.order-column"], d.Properties["delta.constraints.small"])
		}

		l.RestoreTo(good)
		wantSame(l, "the definition", shape(l.Snapshot().Definition()), shape(before))
		wantSame(l, "the owner", l.Snapshot().Definition().Properties["owner"], "sales")
		l.Append("id,v,n", "1,c,3", "9,c,4")
		mustAlter(l, lakeweir.Alteration{AddColumns: []string{"extra string"}})
		l.Want("1,a,-1,null", "1,b,2,null", "1,c,3,null", "9,c,4,null")
		l.WantSound()

		l.RestoreTo(later)
		wantSame(l, "the later definition", shape(l.Snapshot().Definition()), shape(after))
		l.Append("id,v,amount,extra", "2,d,y,8")
		l.Want("1,b,2,null", "2,d,y,8")
		l.WantSound()
	})
}

func TestRestoreKeepsALaterColumnThatIcebergWasPartitionedBy(t *testing.T) {
	l := lake.New(t, lake.Kinds["iceberg-v2"])
	good := l.Append("id", "1").Version
	mustAlter(l, lakeweir.Alteration{AddColumns: []string{"region string"}, PartitionBy: new("region")})
	l.Append("id,region", "2,north")
	l.RestoreTo(good)
	l.Want("1,null")
	wantSame(l, "the partitioning", l.Snapshot().Definition().PartitionBy, "")
}

func TestRestoreToAVersionOfUnknownSettingsChecksTheKey(t *testing.T) {
	l := lake.New(t, lake.Kinds["iceberg-v2"])
	doubled := l.Append("id,v", "1,a", "1,b").Version
	single := deleteWhere(l, "v = 'a'").Version
	mustAlter(l, lakeweir.Alteration{Key: &[]string{"id"}})
	l.EditIceberg(func(metadata lake.Object) {
		metadata["metadata-log"] = []any{}
		for _, snapshot := range metadata["snapshots"].([]any) {
			delete(snapshot.(lake.Object)["summary"].(lake.Object), "lakeweir.settings")
		}
	})
	_, err := l.Open().Restore(l.Context(), l.At(doubled), lakeweir.RestoreOptions{})
	l.WantError(err, "is in the table twice", "lakeweir alter")
	l.RestoreTo(single)
	wantSame(l, "the key", l.Snapshot().Definition().Key, "[id]")
}

func TestRestoreRefusesAVersionThatLacksAFile(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		first := l.At(l.Append("id", "1").Version)
		path := l.Files()[0].Path
		latest := l.Load(lakeweir.WriteOptions{Mode: lakeweir.Overwrite}, "id", "2").Version
		dry, err := l.Open().Restore(l.Context(), first, lakeweir.RestoreOptions{DryRun: true})
		l.Check(err)
		wantSame(l, "a dry run", []int64{dry.Version - latest, dry.RowsAdded, dry.RowsDeleted}, "[0 1 1]")

		vacuumed := l.Clone()
		vacuumNow(vacuumed, keepNothing)
		l.Check(l.Store.Delete(l.Context(), path))
		for _, l := range []*lake.Lake{l, vacuumed} {
			_, restoreErr := l.Open().Restore(l.Context(), first, lakeweir.RestoreOptions{})
			_, tagErr := l.Open().Tag(l.Context(), "late", first)
			if !errors.Is(restoreErr, lakeweir.ErrVersionExpired) || !errors.Is(tagErr, lakeweir.ErrVersionExpired) || l.Snapshot().Version() != latest {
				l.Errorf("got %v and %v", restoreErr, tagErr)
			}
		}
	})
}

func TestRestoreMendsATableThatHasLostAFile(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		good := l.Load(keyedBy("id"), "id", "1", "2").Version
		before := l.Stored("")
		l.Append("id", "2", "3")
		for _, path := range l.Stored("") {
			if !slices.Contains(before, path) && !strings.Contains(path, "/metadata/") && !strings.Contains(path, "_delta_log") {
				l.Check(l.Store.Delete(l.Context(), path))
			}
		}
		l.RestoreTo(good)
		l.Want("1", "2")
	})
}

func TestRestoreObeysAppendOnly(t *testing.T) {
	l := lake.New(t, lakeweir.Definition{Format: lakeweir.Delta, Properties: map[string]string{"delta.appendOnly": "true"}})
	first := l.Append("id", "1").Version
	l.Append("id", "2")
	_, err := l.Open().Restore(l.Context(), l.At(first), lakeweir.RestoreOptions{})
	l.WantError(err, "append-only")
}

func TestRestoreTakesBackMoreTokensThanASnapshotCarries(t *testing.T) {
	l := lake.New(t, lake.Kinds["iceberg-v2"])
	var good int64
	for app := range 66 {
		good = mustLoadToken(l, fmt.Sprint("app", app), 1, false)
	}
	mustLoadToken(l, "app3", 2, false)
	l.RestoreTo(good)
	l.Append("id", "0")
	forgetHistory(l)
	mustLoadToken(l, "app3", 1, true)
	mustLoadToken(l, "app3", 2, false)
}

func TestRestoreSurvivesAFaultAtEveryStep(t *testing.T) {
	lake.AlsoBoth(t, lake.Kinds, func(l *lake.Lake) {
		good := l.Load(upkeepEveryCommit, "id,p", "1,a").Version
		l.Check(loadWithToken(l, lakeweir.WriteOptions{Mode: lakeweir.Overwrite}, "id,p", "2,b")(l))
		restore := func(l *lake.Lake) error {
			earlier, err := l.Open().SnapshotAt(l.Context(), good)
			if err == nil {
				_, err = l.Open().Restore(l.Context(), earlier, lakeweir.RestoreOptions{})
			}
			return err
		}
		tryEveryFault(l, crashCase{restore, []string{"2,b"}, []string{"1,a"}})
	})
}

func TestHistoryTellsMessageAndInputs(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		var files []string
		for n := range 150 {
			files = append(files, l.CSV("id", fmt.Sprint(n)))
		}
		options := lakeweir.LoadOptions{WriteOptions: lakeweir.WriteOptions{Definition: l.Kind, EngineOperation: "nightly"}}
		_, err := l.Open().WithMessage("från \"March\"").Load(l.Context(), files, options)
		l.Check(err)
		last := lastCommit(l)
		wantSame(l, "the commit", []any{last.Message, last.EngineOperation, slices.Contains(files, last.Inputs[0]), last.MoreInputs > 0, int64(len(last.Inputs)) + last.MoreInputs},
			`[från "March" nightly true true 150]`)
		_, err = l.Open().WithMessage(strings.Repeat("x", 1001)).Delete(l.Context(), "true", lakeweir.DeleteOptions{})
		l.WantError(err, "at most 1000 bytes")
	})
}

func TestVacuumSparesAVersionThatComesIntoUseAsItRuns(t *testing.T) {
	lake.Each(t, func(start *lake.Lake) {
		old := start.Append("id", "1").Version
		start.Load(lakeweir.WriteOptions{Mode: lakeweir.Overwrite}, "id", "2")
		for name, use := range map[string]func(*lake.Lake){
			"main": func(l *lake.Lake) { l.RestoreTo(old) },
			"late": func(l *lake.Lake) {
				_, err := l.Open().Tag(l.Context(), "late", l.At(old))
				l.Check(err)
			},
		} {
			l := start.Clone()
			// By its first write, the vacuum has decided what to remove.
			l.Store.Before(func(op storetest.Op) storetest.Fault {
				if !op.Kind.Reads() {
					l.Store.Before(nil)
					use(l)
				}
				return ""
			})
			vacuumNow(l, keepNothing)
			wantNamed(l, name, "[1]")
		}
	})
}

func TestDeltaTakesBackARestoreOrATagThatAVacuumOvertook(t *testing.T) {
	start := lake.New(t, lake.Kinds["delta"])
	old := start.Append("id", "1").Version
	start.Load(lakeweir.WriteOptions{Mode: lakeweir.Overwrite}, "id", "2")
	overtaken := func() *lake.Lake {
		l := start.Clone()
		l.Store.Before(func(op storetest.Op) storetest.Fault {
			if op.Kind == storetest.PutIfAbsent {
				l.Store.Before(nil)
				vacuumNow(l, keepNothing)
			}
			return ""
		})
		return l
	}
	l := overtaken()
	_, err := l.Open().Restore(l.Context(), l.At(old), lakeweir.RestoreOptions{})
	l.WantError(err, "again as in version 1")
	wantSame(l, "the kind", []bool{errors.Is(err, lakeweir.ErrVersionExpired), errors.Is(err, lakeweir.ErrPartlyDone)}, "[true false]")
	l.Want("2")

	l = start.Clone()
	commits := 0
	l.Store.Before(func(op storetest.Op) storetest.Fault {
		if op.Kind == storetest.PutIfAbsent && strings.HasSuffix(op.Location, ".json") {
			commits++
			switch commits {
			case 1:
				vacuumNow(l, keepNothing)
			case 2:
				l.Append("id", "3")
			}
		}
		return ""
	})
	_, err = l.Open().Restore(l.Context(), l.At(old), lakeweir.RestoreOptions{})
	l.WantError(err, "partly done", "until you restore version 1", "version 3, of another writer")

	l = overtaken()
	_, err = l.Open().Tag(l.Context(), "late", l.At(old))
	refs, _ := l.Open().Refs(l.Context())
	wantSame(l, "the tag", []any{errors.Is(err, lakeweir.ErrVersionExpired), refs}, "[true []]")
}
