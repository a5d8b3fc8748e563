package test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

// The person's values sort before or after all others, so that they are bounds too.
const (
	person   = "aaa@secret"
	isPerson = "email = '" + person + "'"
)

var (
	secrets = []string{person, "aaa%40secret", "zzz-private"}
	atOnce  = lakeweir.EraseOptions{Grace: new(time.Duration(0))}
)

// withFeed keeps a change feed and many checkpoints.
func withFeed(d lakeweir.Definition) lakeweir.WriteOptions {
	d.Properties = map[string]string{"delta.enableChangeDataFeed": "true", "delta.checkpointInterval": "3"}
	return lakeweir.WriteOptions{Definition: d}
}

func mustErase(l *lake.Lake, isPerson string) lakeweir.EraseResult {
	l.Helper()
	result, err := l.Open().Erase(l.Context(), isPerson, atOnce)
	l.Check(err)
	l.WantNowhere(secrets...)
	l.WantSound()
	return result
}

func send(l *lake.Lake, stream *lakeweir.Stream, lsn int64, rows arrow.RecordBatch) {
	l.Helper()
	_, err := stream.Apply(l.Context(), lakeweir.Event{Op: lakeweir.OpUpsert, Rows: rows}, lakeweir.Event{Op: lakeweir.OpCommit, LSN: lsn})
	l.Check(err)
}

func rowsOfVersion(l *lake.Lake, version int64) ([]string, error) {
	snapshot, err := l.Open().SnapshotAt(l.Context(), version)
	if err != nil {
		return nil, err
	}
	reader, err := snapshot.Scan(l.Context(), lakeweir.ScanOptions{})
	if err != nil {
		return nil, err
	}
	rows, err := lake.Lines(reader)
	slices.Sort(rows)
	return rows, err
}

func TestEraseLeavesNoValueInFiftyVersions(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		options := withFeed(lakeweir.Definition{Key: []string{"id"}})
		options.Token = lakeweir.Token{App: "job", N: 1}
		before := l.Load(options, "id,email,note", "1,b@x,n", "2,c@x,n").Version
		l.Append("id,email,note", "7,"+person+",zzz-private 0", "3,d@x,n")
		for round := 1; round <= 45; round++ {
			switch round % 9 {
			case 0:
				_, err := l.Open().Compact(l.Context(), lakeweir.CompactOptions{All: true})
				l.Check(err)
			case 4:
				// This state of the row does not match.
				l.Append("id,email,note", fmt.Sprint("7,other@x,zzz-private ", round))
			default:
				l.Append("id,email,note", fmt.Sprint("7,", person, ",zzz-private ", round), fmt.Sprint(10+round%5, ",e@x,", round))
			}
		}
		stream, err := l.Open().Stream(l.Context(), lakeweir.StreamOptions{})
		l.Check(err)
		send(l, stream, 5, l.Batch("id long, email string, note string",
			`[{"id": 7, "email": "`+person+`", "note": "zzz-private"}, {"id": 8, "email": "f@x", "note": "s"}]`))
		l.Check(stream.Flush(l.Context()))
		others := l.Rows("id <> 7")
		if len(l.Holding(secrets...)) < 40 {
			l.Fatalf("the search finds the values in only %q", l.Holding(secrets...))
		}

		stored := l.Store.Locations()
		preview, err := l.Open().Erase(l.Context(), isPerson, lakeweir.EraseOptions{DryRun: true})
		l.Check(err)
		if !slices.Equal(stored, l.Store.Locations()) {
			l.Error("a dry run changed the files")
		}
		done := mustErase(l, isPerson)
		if done.RowsErased != 1 || preview.RowsErased != 1 || preview.FilesRewritten != done.FilesRewritten ||
			preview.VersionsExpired != done.VersionsExpired || done.VersionsExpired != done.Version-before-1 {
			l.Errorf("the preview was %+v, and the result %+v", preview, done)
		}
		l.Want(others...)
		if rows, err := rowsOfVersion(l, before); err != nil || len(rows) != 2 {
			l.Errorf("the version before the person came has %q, %v", rows, err)
		}
		if _, err := rowsOfVersion(l, before+1); !errors.Is(err, lakeweir.ErrVersionExpired) {
			l.Errorf("a version with the person gave %v", err)
		}
		if replay := l.Load(options, "id,email,note", "99,g@x,n"); !replay.AlreadyCommitted {
			l.Error("the token was lost")
		}

		send(l, stream, 6, l.Batch("id long, email string, note string", `[{"id": 8, "email": "f@x", "note": "t"}]`))
		l.Check(stream.Close(l.Context()))
		l.WantWhere("id = 8", "8,f@x,t")
		if again := mustErase(l, isPerson); again.Version != done.Version+1 || again.FilesRemoved+again.VersionsExpired > 0 {
			l.Errorf("a second erasure did %+v", again)
		}
		_, err = l.Open().Vacuum(l.Context(), lakeweir.VacuumOptions{Retain: new(time.Duration(0)), Force: true})
		l.Check(err)
		l.WantSound()
	})
}

func TestEraseFindsWhatDeleteCompactAndVacuumLeave(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(withFeed(lakeweir.Definition{}), "id,email", "1,"+person, "2,b@x")
		l.Append("id,email", "3,c@x")
		_, err := l.Open().Delete(l.Context(), "id = 1", lakeweir.DeleteOptions{EngineOperation: "asked by " + person})
		l.Check(err)
		_, err = l.Open().Compact(l.Context(), lakeweir.CompactOptions{All: true})
		l.Check(err)
		_, err = l.Open().Vacuum(l.Context(), lakeweir.VacuumOptions{Retain: new(time.Duration(0)), Force: true})
		l.Check(err)
		if len(l.Holding(person)) == 0 {
			l.Fatal("nothing was left to erase")
		}
		mustErase(l, isPerson)
		l.Want("2,b@x", "3,c@x")
	})
}

func TestEraseTakesThePartitionsThatOnlyTheRowsHad(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(withFeed(lakeweir.Definition{PartitionBy: "email", Key: []string{"id"}}), "id,email", "1,"+person, "2,"+person, "3,b@x", "4,b@x")
		l.Append("id,email", "1,"+person, "3,b@x")
		for id := 5; id < 9; id++ {
			l.Append("id,email", fmt.Sprint(id, ",c@x"))
		}
		others := l.Rows("id > 2")
		keys := l.CSV("id,ignored", "1,x", "2,y")
		done, err := l.Open().EraseKeysIn(l.Context(), []string{keys}, lakeweir.InputOptions{}, atOnce)
		l.Check(err)
		if done.RowsErased != 2 {
			l.Errorf("erased %d rows", done.RowsErased)
		}
		for id := 9; id < 13; id++ {
			l.WantNowhere(secrets...)
			l.Append("id,email", fmt.Sprint(id, ",c@x"))
		}
		l.WantWhere("id < 9", others...)
		l.WantSound()
	})
}

func TestEraseMatchesWholeKeys(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("a,b,note", "1,x,zzz-private", "1,y,n", "2,x,n", ",y,zzz-private")
		keys, options := []string{l.CSV("b,a", "x,1", "y,2", "y,")}, atOnce
		options.Key = []string{"a", "b"}
		counted, err := l.Open().DeleteKeysIn(l.Context(), keys, lakeweir.InputOptions{}, lakeweir.DeleteOptions{Key: options.Key, DryRun: true})
		if err != nil || counted.RowsDeleted != 2 || len(l.Rows("")) != 4 {
			l.Errorf("a dry run of a delete gave %+v, %v", counted, err)
		}
		_, err = l.Open().EraseKeysIn(l.Context(), keys, lakeweir.InputOptions{}, options)
		l.Check(err)
		l.Want("1,y,n", "2,x,n")
		l.WantNowhere(secrets...)
	})
}

func TestEraseSparesARowThatNoLongerMatches(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(withFeed(lakeweir.Definition{Key: []string{"id"}}), "id,email", "1,"+person)
		l.Append("id,email", "1,new@x")
		mustErase(l, isPerson)
		l.Want("1,new@x")
	})
}

func TestEraseComesBackForAStateThatATagKept(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(withFeed(lakeweir.Definition{Key: []string{"id"}}), "id,email,note", "2,b@x,n", "1,old@x,zzz-private")
		_, err := l.Open().Tag(l.Context(), "audit", nil)
		l.Check(err)
		l.Append("id,email,note", "1,"+person+",n")
		for range 2 {
			_, err = l.Open().Erase(l.Context(), isPerson, atOnce)
			l.WantError(err, "tag audit")
			_, err = l.Open().Erase(l.Context(), "id = 99", atOnce)
			l.Check(err)
		}
		_, err = l.Open().DeleteTag(l.Context(), "audit", lakeweir.DeleteRefOptions{})
		l.Check(err)
		mustErase(l, isPerson)
		l.Want("2,b@x,n")
	})
}

func TestEraseByIdTakesWhatAnEarlierDeleteLeft(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(withFeed(lakeweir.Definition{PartitionBy: "email"}), "id,email", "1,"+person, "2,b@x")
		_, err := l.Open().WithMessage("asked for zzz-private").Delete(l.Context(), isPerson, lakeweir.DeleteOptions{})
		l.Check(err)
		vacuumed := l.Clone()
		_, err = vacuumed.Open().Vacuum(l.Context(), lakeweir.VacuumOptions{Retain: new(time.Duration(0)), Force: true})
		l.Check(err)
		for _, l := range []*lake.Lake{l, vacuumed} {
			mustErase(l, "id = 1")
			l.Want("2,b@x")
		}
	})
}

func TestEraseNamesManifestsOutsideTheFolder(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		if l.Leader() != lakeweir.Iceberg {
			return
		}
		l.Append("id,email", "1,"+person, "2,b@x")
		l.EditIceberg(func(metadata lake.Object) {
			metadata["properties"] = lake.Object{"write.metadata.path": "/elsewhere"}
		})
		l.Append("id,email", "3,"+person)
		done, err := l.Open().Erase(l.Context(), isPerson, atOnce)
		l.WantError(err, "/elsewhere/")
		for _, holder := range done.Holders {
			l.Check(l.Store.Delete(l.Context(), holder.Name))
		}
		mustErase(l, isPerson)
		l.Want("2,b@x")
	})
}

func TestEraseTakesPartitionStatistics(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		if l.Leader() != lakeweir.Iceberg {
			return
		}
		put := func(snapshot any) lake.Object {
			location := fmt.Sprint(lake.Location, "/metadata/partition-stats-", snapshot, "-508463f9-9cda-44dc-865b-fb776eff09d5.parquet")
			l.Check(l.Store.Put(l.Context(), location, []byte(person)))
			return lake.Object{"snapshot-id": snapshot, "statistics-path": location, "file-size-in-bytes": len(person)}
		}
		put(12345)
		l.Load(withFeed(lakeweir.Definition{PartitionBy: "email"}), "id,email", "1,"+person, "2,b@x")
		_, err := l.Open().Delete(l.Context(), "id = 1", lakeweir.DeleteOptions{})
		l.Check(err)
		_, err = l.Open().Delete(l.Context(), "id = 2", lakeweir.DeleteOptions{})
		l.Check(err)
		l.Append("id,email", "3,c@x")
		l.EditIceberg(func(metadata lake.Object) {
			metadata["partition-statistics"] = []any{put(metadata["current-snapshot-id"])}
		})
		mustErase(l, isPerson)
		l.Want("3,c@x")
	})
}

func TestEraseSearchesCompressedText(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("id,email", "1,"+person)
		var export bytes.Buffer
		packer := gzip.NewWriter(&export)
		_, err := packer.Write(bytes.Repeat([]byte("1,"+person+"\n"), 100))
		l.Check(errors.Join(err, packer.Close()))
		l.Check(l.Store.Put(l.Context(), lake.Location+"/export.csv.gz", export.Bytes()))
		_, err = l.Open().Erase(l.Context(), isPerson, atOnce)
		l.WantError(err, "export.csv.gz")
	})
}

func TestEraseForgetsDeletedKeys(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		options := withFeed(lakeweir.Definition{Key: []string{"email"}})
		options.OrderColumn, options.DeleteColumn = "at", "gone"
		l.Load(options, "email,at,gone", person+",1,false", "b@x,1,false", "c@x,1,false")
		l.Load(options, "email,at,gone", person+",5,true", "b@x,5,true")
		mustErase(l, isPerson)
		l.Append("email,at", "b@x,2")
		l.Want("c@x,1")
	})
}

func TestEraseKeepsTheOtherDeletedKeysOfAWritesOwnOrder(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Create("email string, at long", lakeweir.Definition{Key: []string{"email"}})
		ordered := lakeweir.WriteOptions{OrderColumn: "at", DeleteColumn: "gone"}
		l.Load(ordered, "email,at,gone", person+",5,true", "b@x,5,true", "c@x,1,false")
		mustErase(l, isPerson)
		l.Load(ordered, "email,at,gone", "b@x,2,false")
		l.Want("c@x,1")
	})
}

func TestEraseFindsAColumnInItsFormerType(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Create("id long, note string", lakeweir.Definition{})
		l.Append("id,note", "1,zzz-private", "2,n")
		_, err := l.Open().Alter(l.Context(), lakeweir.Alteration{RetypeColumns: []string{"id string"}})
		l.Check(err)
		mustErase(l, "id = '1'")
		l.Want("2,n")
	})
}

func TestEraseGoesByTheColumnThatNowHasAName(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("id,a,note", "1,x,n", "2,y,n")
		mustAlter(l, lakeweir.Alteration{RenameColumns: map[string]string{"a": "old"}})
		mustAlter(l, lakeweir.Alteration{AddColumns: []string{"a string"}})
		l.Append("id,a,note", "3,x,zzz-private")
		mustErase(l, "a = 'x'")
		l.Want("1,x,n,null", "2,y,n,null")
	})
}

func TestEraseNamesWhatItMayNotRemove(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		const columns = "id long, email string"
		l.Create(columns, lakeweir.Definition{})
		adopted := l.Parquet("/elsewhere/old.parquet", l.Batch(columns, `[{"id": 1, "email": "`+person+`"}, {"id": 2, "email": "b@x"}]`))
		_, err := l.Open().AddFiles(l.Context(), []string{adopted}, lakeweir.AddFilesOptions{})
		l.Check(err)
		notes := lake.Location + "/notes.txt"
		l.Check(l.Store.Put(l.Context(), notes, []byte("call "+person+" back")))
		staged, err := l.Open().Begin(l.Context(), lakeweir.WriteOptions{})
		l.Check(err)
		_, err = staged.State().Load(l.Context(), 0, []string{l.CSV("id,email", "3,"+person)}, lakeweir.InputOptions{})
		l.Check(err)

		for range 2 {
			done, err := l.Open().Erase(l.Context(), isPerson, atOnce)
			l.WantError(err, adopted, notes, "has not committed")
			if !errors.Is(err, lakeweir.ErrStillHeld) || len(done.Holders) != 3 {
				l.Errorf("got %v, and the holders %v", err, done.Holders)
			}
			l.Want("2,b@x")
		}
		l.Check(errors.Join(l.Store.Delete(l.Context(), adopted), l.Store.Delete(l.Context(), notes)))
		forced := atOnce
		forced.Force = true
		_, err = l.Open().Erase(l.Context(), isPerson, forced)
		l.Check(err)
		l.WantNowhere(secrets...)
	})
}

func TestEraseNamesEventsThatAreNotFlushed(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Create("email string, n long", lakeweir.Definition{Key: []string{"email"}})
		stream, err := l.Open().Stream(l.Context(), lakeweir.StreamOptions{FlushEvery: time.Hour})
		l.Check(err)
		for lsn := int64(1); lsn <= 3; lsn++ {
			l.Check(stream.Flush(l.Context()))
			send(l, stream, lsn, l.Batch("email string, n long", `[{"email": "`+person+`"}, {"email": "b@x", "n": 1}]`))
		}
		if !slices.ContainsFunc(l.Holding(person), func(location string) bool { return strings.HasSuffix(location, ".keys") }) {
			l.Error("the key index lacks the key")
		}
		_, err = l.Open().Erase(l.Context(), isPerson, atOnce)
		l.WantError(err, ".wal", "flush the stream")
		l.Check(stream.Flush(l.Context()))
		mustErase(l, isPerson)
		l.Check(stream.Close(l.Context()))
		l.Want("b@x,1")
	})
}

func TestWritesThatBeganBeforeAnErasure(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("id,email", "1,"+person, "2,b@x")
		l.Append("id,email", "3,c@x")
		running, err := l.Open().Begin(l.Context(), lakeweir.WriteOptions{})
		l.Check(err)
		message, err := running.State().Load(l.Context(), 0, []string{l.CSV("id,email", "4,d@x")}, lakeweir.InputOptions{})
		l.Check(err)
		groups, err := l.Snapshot().PlanCompaction(l.Context(), lakeweir.CompactOptions{})
		l.Check(err)
		copied, err := groups[0].Run(l.Context())
		l.Check(err)

		_, err = l.Open().Erase(l.Context(), isPerson, atOnce)
		l.WantError(err, copied.Files()[0].Path)
		_, err = running.Commit(l.Context(), message)
		l.Check(err)
		compacted, err := l.Open().CommitCompaction(l.Context(), copied)
		if err != nil || compacted.Commits > 0 {
			l.Errorf("the compaction of erased rows gave %+v, %v", compacted, err)
		}
		l.Want("2,b@x", "3,c@x", "4,d@x")
	})
}

func TestWritesThatBeganBeforeAPartitionWasErased(t *testing.T) {
	lake.EachUpdating(t, func(deleting *lake.Lake) {
		byEmail := lakeweir.WriteOptions{Definition: lakeweir.Definition{PartitionBy: "email"}}
		deleting.Load(byEmail, "id,email", "1,"+person, "2,"+person, "3,b@x")
		appending, forced := deleting.Clone(), atOnce
		forced.Force = true
		for _, l := range []*lake.Lake{deleting, appending} {
			loseRace(l, func() {
				_, err := l.Open().Erase(l.Context(), isPerson, forced)
				l.Check(err)
			})
		}
		_, err := deleting.Open().Delete(deleting.Context(), "id = 1", lakeweir.DeleteOptions{})
		// Iceberg has expired the version at which the writes began, and so cannot search its history for them.
		cannotTell := func(err error) bool {
			return deleting.Leader() == lakeweir.Iceberg && errors.Is(err, lakeweir.ErrUnknownOutcome)
		}
		if !cannotTell(err) {
			deleting.Check(err)
			deleting.WantNowhere(secrets...)
		}
		deleting.Want("3,b@x")
		deleting.WantSound()

		_, err = appending.TryLoad(lakeweir.WriteOptions{}, appending.CSV("id,email", "4,d@x"))
		if cannotTell(err) {
			appending.Append("id,email", "4,d@x")
		}
		appending.Want("3,b@x", "4,d@x")
	})
}

var everyEraseFault = flag.Bool("erase.all", false, "try each fault at each step of an erasure, and not just one at each that writes")

func TestEraseCanBeRepeatedAfterAFaultAtEveryStep(t *testing.T) {
	lake.Each(t, func(start *lake.Lake) {
		options := withFeed(lakeweir.Definition{PartitionBy: "email", Key: []string{"id"}})
		options.Definition.Properties["delta.checkpointInterval"] = "1"
		start.Load(options, "id,email,note", "1,b@x,zzz-private", "2,b@x,n")
		start.Append("id,email,note", "1,"+person+",n")
		before, after := start.Rows(""), []string{"2,b@x,n"}
		clean := start.Clone()
		_, err := clean.Open().Erase(start.Context(), isPerson, atOnce)
		start.Check(err)
		trace := clean.Store.Trace()
		for step := 1; step <= len(trace); step++ {
			faults := []storetest.Fault{storetest.Fail, storetest.Crash, storetest.LoseReply}
			switch {
			case *everyEraseFault:
			case trace[step-1].Kind.Reads() && step%23 != 0:
				continue
			default:
				faults = faults[step%3:][:1]
			}
			for _, fault := range faults {
				l := start.Clone()
				l.Store.Inject(step, fault)
				_, err := l.Open().Erase(l.Context(), isPerson, atOnce)
				l.Store.Heal()
				l.Store.Deliver()
				what := fmt.Sprintf("%s at step %d (%v), returning %v", fault, step, trace[step-1], err)
				if held := l.Holding(secrets...); err == nil && len(held) > 0 {
					l.Fatalf("%s: the values are in %q", what, held)
				}
				l.Store.Restart(storetest.KeepNames)
				if rows := l.Rows(""); !slices.Equal(rows, before) && !slices.Equal(rows, after) {
					l.Fatalf("%s: the table has %q", what, rows)
				}
				_, err = l.Open().Erase(l.Context(), isPerson, atOnce)
				if held := l.Holding(secrets...); err != nil || len(held) > 0 || !slices.Equal(l.Rows(""), after) {
					l.Fatalf("%s: a second run gave %v, and left the values in %q", what, err, held)
				}
			}
		}
	})
}

func TestEraseRefusesAMessageWithTheValue(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("id,email", "1,"+person)
		_, err := l.Open().WithMessage("for "+person).Erase(l.Context(), isPerson, atOnce)
		l.WantError(err, "word it without")
		for _, location := range l.Stored("") {
			if body, _ := l.Store.ReadAll(l.Context(), location); bytes.Contains(body, []byte("for "+person)) {
				l.Errorf("%s has the message", location)
			}
		}
	})
}

func TestEraseTakesAMirror(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("id,email", "1,"+person, "2,b@x")
		_, err := l.Open().Alter(l.Context(), lakeweir.Alteration{SetProperties: map[string]string{"lakeweir.mirror-of": "table users"}})
		l.Check(err)
		mustErase(l, isPerson)
		l.Want("2,b@x")
	})
}

func TestEraseCarriesOverWhatOthersDeleteMeanwhile(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		l.Load(lakeweir.WriteOptions{Definition: lakeweir.Definition{Key: []string{"id"}}}, "id,email", "1,"+person, "2,b@x", "3,c@x")
		loseRace(l, func() { l.Append("id,email", "2,new@x", "4,"+person) })
		if done := mustErase(l, isPerson); done.RowsErased != 2 {
			l.Errorf("it erased %d rows", done.RowsErased)
		}
		l.Want("2,new@x", "3,c@x")
	})
}

// The list was left by an erasure that was killed once the metadata had forgotten the file.
func TestEraseFinishesAStoredList(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("id", "1")
		list, err := os.ReadFile("../testdata/stored/erasure-1/list")
		l.Check(err)
		l.Check(l.Store.Put(l.Context(), lake.Location+"/_lakeweir/erasing/5d0c1f9e-0b57-4c59-8b43-2f6a3d9c7e11", list))
		l.Check(l.Store.Put(l.Context(), lake.Location+"/data/part-3f1801a5-7dfb-4072-b14a-39cd12f9279b.parquet", []byte(person)))
		mustErase(l, "id = 2")
		if left := slices.DeleteFunc(l.Stored(""), func(f string) bool { return !strings.Contains(f, "/erasing/5") }); len(left) > 0 {
			l.Errorf("the list is still in %q", left)
		}
	})
}
