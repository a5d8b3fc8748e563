package test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

const landing = "/landing"

var skipBad = lakeweir.NewFilesOptions{SkipBadFiles: true}

func loadOptions(l *lake.Lake, write lakeweir.WriteOptions) lakeweir.LoadOptions {
	write.Definition = l.Define("", write.Definition)
	return lakeweir.LoadOptions{WriteOptions: write}
}

func tryNew(l *lake.Lake, which lakeweir.NewFilesOptions, names ...string) (lakeweir.NewFilesResult, error) {
	if names == nil {
		names = []string{landing}
	}
	return l.Open().LoadNew(l.Context(), names, loadOptions(l, lakeweir.WriteOptions{}), which)
}

// wantNew loads the new files, and checks how many were loaded and skipped, and which were bad.
func wantNew(l *lake.Lake, which lakeweir.NewFilesOptions, want string, names ...string) lakeweir.NewFilesResult {
	l.Helper()
	result, err := tryNew(l, which, names...)
	l.Check(err)
	if got := fmt.Sprint(result.FilesLoaded, result.FilesSkipped, result.BadFiles); got != want {
		l.Errorf("got %s as loaded, skipped and bad, want %s", got, want)
	}
	return result
}

func loadedFiles(l *lake.Lake) string {
	files, err := l.Snapshot().LoadedFiles(l.Context())
	l.Check(err)
	var lines []string
	for _, f := range files {
		age := "expired"
		if f.Version != nil {
			age = fmt.Sprint(l.Snapshot().Version()-*f.Version, " ago")
		}
		lines = append(lines, fmt.Sprintf("%s %s %s", strings.TrimPrefix(f.Path, landing+"/"), f.Fate, age))
	}
	return strings.Join(lines, ", ")
}

func tidy(l *lake.Lake) {
	l.Helper()
	_, err := l.Open().Compact(l.Context(), lakeweir.CompactOptions{All: true})
	l.Check(err)
	_, err = l.Open().Vacuum(l.Context(), lakeweir.VacuumOptions{Retain: new(time.Duration(0)), Force: true})
	l.Check(err)
}

func TestEachNewFileIsLoadedOnce(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		plain := lakeweir.NewFilesOptions{}
		put(l, landing+"/m.csv", "id", "1")
		wantNew(l, plain, "1 0 []")

		l.Store.SetModified(put(l, landing+"/a late.csv", "id", "2"), time.Unix(0, 0))
		put(l, landing+"/sub/m.csv", "id", "1")
		l.Store.SetModified(put(l, landing+"/m.csv", "id", "1"), time.Now().Add(time.Minute))
		l.Check(l.Store.Put(l.Context(), landing+"/begun.csv", nil))
		last := wantNew(l, plain, "2 2 []")
		if got, want := loadedFiles(l), "m.csv loaded 1 ago, a late.csv loaded 0 ago, sub/m.csv loaded 0 ago"; got != want {
			l.Errorf("the list is %s, want %s", got, want)
		}

		steps := l.Store.Steps()
		none := wantNew(l, plain, "0 4 []", landing+"/*.csv", landing+"/sub/m.csv")
		for _, op := range l.Store.Trace()[steps:] {
			if !op.Kind.Reads() || op.Kind == storetest.Open && strings.HasPrefix(op.Location, landing) {
				l.Errorf("with no new file: %v", op)
			}
		}
		if none.Commits != 0 || none.Version != last.Version {
			l.Errorf("got %+v after %+v", none, last)
		}
		put(l, landing+"/begun.csv", "id", "3")
		wantNew(l, plain, "1 3 []")
		l.Want("1", "1", "2", "3")
	})
}

func TestAChangedFileStopsTheLoadUntilItsFateIsNamed(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		put(l, landing+"/b.csv", "id", "1")
		wantNew(l, lakeweir.NewFilesOptions{}, "1 0 []")
		put(l, landing+"/a.csv", "id", "2")
		for _, row := range []string{"33", "3"} {
			l.Store.SetModified(put(l, landing+"/b.csv", "id", row), time.Now().Add(-time.Hour))
			_, err := tryNew(l, skipBad)
			l.WantError(err, "/landing/b.csv has changed", "--changed-files skip", "--changed-files load")
		}
		l.Want("1")
		wantNew(l, lakeweir.NewFilesOptions{ChangedFiles: lakeweir.SkipChanged}, "1 1 []")
		wantNew(l, lakeweir.NewFilesOptions{ChangedFiles: lakeweir.LoadChanged}, "1 1 []")
		wantNew(l, lakeweir.NewFilesOptions{}, "0 2 []")
		l.Want("1", "2", "3")
	})
}

func TestYoungAndGrowingFilesAreLeftForLater(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Store.SetModified(put(l, landing+"/old.csv", "id", "1"), time.Now().Add(-2*time.Hour))
		put(l, landing+"/young.csv", "id", "2")
		wantNew(l, lakeweir.NewFilesOptions{MinAge: time.Hour}, "1 1 []")
		put(l, landing+"/growing.csv", "id", "3")
		beforeCommit(l, func() { put(l, landing+"/growing.csv", "id", "3", "4") })
		wantNew(l, skipBad, "1 2 []")
		l.Want("1", "2")
		wantNew(l, skipBad, "1 2 []")
		l.Want("1", "2", "3", "4")

		withdrawn := put(l, landing+"/withdrawn.csv", "id", "5")
		l.Store.Before(func(op storetest.Op) storetest.Fault {
			if op.Kind == storetest.Open && op.Location == withdrawn {
				l.Check(l.Store.Delete(l.Context(), withdrawn))
			}
			return ""
		})
		wantNew(l, skipBad, "0 4 []")
	})
}

func TestATableWithRowsAndNoListNeedsItsFilesMarked(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		plain, options := lakeweir.NewFilesOptions{}, loadOptions(l, lakeweir.WriteOptions{})
		old := put(l, landing+"/old.csv", "id", "1")
		_, err := l.TryLoad(lakeweir.WriteOptions{}, old)
		l.Check(err)
		// A list that is younger than the rows proves nothing.
		_, err = l.Open().AddFiles(l.Context(), []string{l.Parquet("/in/a.parquet", l.Batch("id long", `[{"id": 2}]`))}, lakeweir.AddFilesOptions{})
		l.Check(err)
		put(l, landing+"/new.csv", "id", "3")
		_, err = tryNew(l, plain)
		l.WantError(err, "no list", "--mark-loaded")

		allNew := l.Clone()
		_, err = allNew.Open().MarkLoaded(l.Context(), nil, options, plain)
		l.Check(err)
		wantNew(allNew, plain, "2 0 []")

		_, err = l.Open().MarkLoaded(l.Context(), []string{old}, options, plain)
		l.Check(err)
		_, err = l.TryLoad(lakeweir.WriteOptions{}, put(l, landing+"/by hand.csv", "id", "4"))
		l.Check(err)
		wantNew(l, plain, "1 2 []")
		l.Want("1", "2", "3", "4")
	})
}

func TestTheFilesOfATransactionGoOnTheList(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		put(l, landing+"/a.csv", "id", "1")
		wantNew(l, lakeweir.NewFilesOptions{}, "1 0 []")
		transaction, err := l.Open().Begin(l.Context(), lakeweir.WriteOptions{})
		l.Check(err)
		var messages []*lakeweir.CommitMessage
		// Of two attempts at a task only the first counts.
		for _, file := range []string{put(l, landing+"/b.csv", "id", "2"), put(l, landing+"/c.csv", "id", "3")} {
			message, err := transaction.State().Load(l.Context(), 0, []string{file}, lakeweir.InputOptions{})
			l.Check(err)
			text, err := message.MarshalBinary()
			l.Check(errors.Join(err, message.UnmarshalBinary(text)))
			messages = append(messages, message)
		}
		for range 2 {
			_, err = transaction.Commit(l.Context(), messages...)
			l.Check(err)
		}
		put(l, landing+"/b.csv", "id", "2")
		wantNew(l, lakeweir.NewFilesOptions{}, "1 2 []")
		l.Want("1", "2", "3")
		l.WantSound()
	})
}

func TestATransactionDoesNotCommitAFileThatWasLoadedMeanwhile(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		put(l, landing+"/a.csv", "id", "1")
		wantNew(l, lakeweir.NewFilesOptions{}, "1 0 []")
		transaction, err := l.Open().Begin(l.Context(), lakeweir.WriteOptions{})
		l.Check(err)
		message, err := transaction.State().Load(l.Context(), 0, []string{put(l, landing+"/b.csv", "id", "2")}, lakeweir.InputOptions{})
		l.Check(err)
		wantNew(l, lakeweir.NewFilesOptions{}, "1 1 []")
		_, err = transaction.Commit(l.Context(), message)
		l.WantError(err, "conflict", "the same files")
		l.Want("1", "2")
	})
}

func TestAListThatBeginsBesideATransactionIsNotWhole(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Create("id long", lakeweir.Definition{})
		first, second := put(l, landing+"/a.csv", "id", "1"), put(l, landing+"/b.csv", "id", "2")
		transaction, err := l.Open().Begin(l.Context(), lakeweir.WriteOptions{})
		l.Check(err)
		message, err := transaction.State().Load(l.Context(), 0, []string{second}, lakeweir.InputOptions{})
		l.Check(err)
		wantNew(l, lakeweir.NewFilesOptions{}, "1 0 []", first)
		_, err = transaction.Commit(l.Context(), message)
		l.Check(err)
		_, err = tryNew(l, lakeweir.NewFilesOptions{})
		l.WantError(err, "--mark-loaded")
		_, err = l.Open().MarkLoaded(l.Context(), []string{second}, loadOptions(l, lakeweir.WriteOptions{}), lakeweir.NewFilesOptions{})
		l.Check(err)
		wantNew(l, lakeweir.NewFilesOptions{}, "0 2 []")
		l.Want("1", "2")
	})
}

func TestAnIncludeThatHasNeverMatchedIsRefused(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		including := func(glob string) error {
			options := loadOptions(l, lakeweir.WriteOptions{})
			options.Input.Include = []string{glob}
			_, err := l.Open().LoadNew(l.Context(), []string{landing}, options, lakeweir.NewFilesOptions{})
			return err
		}
		put(l, landing+"/other.jsonl", `{"id": 0}`)
		file := put(l, landing+"/in/a.csv", "id", "1")
		l.WantError(including("in/*.cvs"), "--include matches none")
		l.Check(including("in/*.csv"))
		l.Check(l.Store.Delete(l.Context(), file))
		l.Check(including("in/*.csv"))
		l.WantError(including("*.cvs"), "--include matches none")
		l.WantError(including("landing/in/*.csv"), "--include matches none")
		mistyped := lakeweir.LoadOptions{Input: lakeweir.InputOptions{Include: []string{"*.cvs"}}}
		l.WantError(l.Open().Watch(l.Context(), []string{landing}, mistyped, skipBad, time.Millisecond, nil), "--include matches none")
		l.Want("1")
	})
}

func TestOptionsThatWouldUndoNewFilesAreRefused(t *testing.T) {
	t.Parallel()
	l := lake.New(t, lake.Kinds["delta"])
	put(l, landing+"/a.csv", "id", "1")
	for want, write := range map[string]lakeweir.WriteOptions{
		"--mode overwrite": {Mode: lakeweir.Overwrite}, "--mode replace-partitions": {Mode: lakeweir.ReplacePartitions},
		"--token": {Token: lakeweir.Token{App: "job", N: 1}},
	} {
		_, err := l.Open().LoadNew(l.Context(), []string{landing}, loadOptions(l, write), lakeweir.NewFilesOptions{})
		l.WantError(err, want)
		_, err = l.Open().MarkLoaded(l.Context(), []string{landing}, loadOptions(l, write), lakeweir.NewFilesOptions{})
		l.WantError(err, want)
	}
	_, err := tryNew(l, lakeweir.NewFilesOptions{}, "-")
	l.WantError(err, "is a stream")
}

func TestTheListOutlivesUpkeepAndGoesBackWithTheTable(t *testing.T) {
	lake.EachGoingBack(t, func(l *lake.Lake) {
		plain := lakeweir.NewFilesOptions{}
		var versions []int64
		for n := range 6 {
			put(l, fmt.Sprintf("%s/%d.csv", landing, n), "id", fmt.Sprint(n))
			versions = append(versions, wantNew(l, plain, fmt.Sprint(1, n, " []")).Version)
		}
		l.GoBack(versions[1])
		l.Want("0", "1")
		wantNew(l, plain, "4 2 []")
		tidy(l)
		wantNew(l, plain, "0 6 []")
		l.Want("0", "1", "2", "3", "4", "5")
		if segments := l.Stored(".gz"); len(segments) != 1 {
			l.Errorf("the vacuum left %q", segments)
		}
	})
}

func TestAFolderThatMayHaveMovedIsAskedAbout(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		plain := lakeweir.NewFilesOptions{}
		put(l, landing+"/dt=1/a.csv", "id", "1")
		wantNew(l, plain, "1 0 []", landing+"/dt=1")
		put(l, landing+"/dt=2/a.csv", "id", "1")
		wantNew(l, plain, "1 0 []", landing+"/dt=2")

		put(l, "/moved/dt=1/a.csv", "id", "1")
		put(l, "/moved/dt=1/b.csv", "id", "2")
		_, err := tryNew(l, plain, "/moved")
		l.WantError(err, "/moved/dt=1/a.csv is the same as /landing/dt=1/a.csv", "--changed-files skip")
		wantNew(l.Clone(), lakeweir.NewFilesOptions{ChangedFiles: lakeweir.LoadChanged}, "2 0 []", "/moved")
		wantNew(l, lakeweir.NewFilesOptions{ChangedFiles: lakeweir.SkipChanged}, "1 1 []", "/moved")
		wantNew(l, plain, "0 2 []", "/moved")
		l.Want("1,1", "1,2", "2,1")
	})
}

func TestBadFilesAreSkippedUntilTheyChange(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		put(l, landing+"/0.csv", "id,qty", "0,0")
		wantNew(l, skipBad, "1 0 []")
		damaged, err := l.Store.ReadAll(l.Context(), l.Parquet("/in/a.parquet", l.Batch("id long, qty long", `[{"id": 9, "qty": 9}]`)))
		l.Check(err)
		copy(damaged[5:], bytes.Repeat([]byte{0xff}, 20))
		bad := []string{
			put(l, landing+"/1.csv", "id,qty", "9,9", "9,x"),
			put(l, landing+"/2.csv", "id,other", "9,9"),
			put(l, landing+"/3.csv.gz", "\x1f\x8b\x08 cut"),
			put(l, landing+"/4.jsonl", `{"id": 9}`, `{"id":`),
			put(l, landing+"/5.json", `{"manifest": true}`),
			landing + "/6.parquet",
		}
		l.Check(l.Store.Put(l.Context(), bad[5], damaged))
		put(l, landing+"/7.csv", "id,qty", "7,7")
		_, err = tryNew(l, lakeweir.NewFilesOptions{})
		l.WantError(err, landing)

		result, err := tryNew(l, skipBad)
		l.Check(err)
		if slices.Sort(result.BadFiles); !slices.Equal(result.BadFiles, bad) || result.Commits != 1 {
			l.Errorf("got %+v", result)
		}
		if again := wantNew(l, skipBad, fmt.Sprint("0 2 ", bad)); again.Commits != 0 {
			l.Errorf("got %+v", again)
		}
		put(l, bad[0], "id,qty", "1,1")
		put(l, bad[1], "id,another", "9,9")
		wantNew(l, skipBad, fmt.Sprint("1 2 ", bad[1:]))
		_, err = l.Open().LoadNew(l.Context(), bad[1:2], loadOptions(l, lakeweir.WriteOptions{Evolve: true}), lakeweir.NewFilesOptions{})
		l.Check(err)
		l.Want("0,0,null", "1,1,null", "7,7,null", "9,null,9")
	})
}

func TestTheLimitOfRejectsMakesOnlyAFileThatPassesItBad(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Create("id long", lakeweir.Definition{})
		put(l, landing+"/a.csv", "id", "1", "x")
		put(l, landing+"/b.csv", "id", "2", "x")
		put(l, landing+"/c.csv", "id", "3", "x", "y")
		var rejects bytes.Buffer
		options := lakeweir.LoadOptions{Input: lakeweir.InputOptions{Rejects: &rejects, MaxRejects: 1}}
		result, err := l.Open().LoadNew(l.Context(), []string{landing}, options, skipBad)
		l.Check(err)
		if fmt.Sprint(result.BadFiles) != "[/landing/c.csv]" || result.RowsRejected != 2 || strings.Count(rejects.String(), "\n") != 2 {
			l.Errorf("got %+v, and the rejects %s", result, &rejects)
		}
		l.Want("1", "2")
	})
}

func TestARunThatIsOvertakenLoadsOnlyWhatIsLeft(t *testing.T) {
	lake.Each(t, func(start *lake.Lake) {
		plain := lakeweir.NewFilesOptions{}
		put(start, landing+"/a.csv", "id", "1")
		put(start, landing+"/b.csv", "id", "2")
		put(start, "/other/c.csv", "id", "3")
		for rival, want := range map[string]string{landing: "0 2 []", landing + "/a.csv": "1 1 []", "/other": "2 0 []"} {
			l := start.Clone()
			beforeCommit(l, func() {
				_, err := tryNew(l, plain, rival)
				l.Check(err)
			})
			wantNew(l, plain, want)
			_, err := tryNew(l, plain, landing, "/other")
			l.Check(err)
			l.Want("1", "2", "3")
			if stored := l.Stored(".parquet"); len(stored) != len(l.Files()) {
				l.Errorf("after %s: the files are %q", rival, stored)
			}
		}
	})
}

// No fault of the store may make a file count as bad, or be loaded other than once.
func TestNewFilesSurviveAFaultAtEveryStep(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		put(l, landing+"/a.csv", "id", "1")
		wantNew(l, skipBad, "1 0 []")
		l.Parquet(landing+"/b.parquet", l.Batch("id long", `[{"id": 2}]`))
		put(l, landing+"/c.csv", "id", "3")
		write := func(l *lake.Lake) error {
			_, err := tryNew(l, skipBad)
			return err
		}
		tryEveryFault(l, crashCase{write, []string{"1"}, []string{"1", "2", "3"}})
	})
}

func TestABacklogCommitsInPartsAndLaterCommitsStaySmall(t *testing.T) {
	t.Parallel()
	l := lake.New(t, lake.Kinds["delta"])
	l.Create("id long, part long", lakeweir.Definition{Key: []string{"id"}})
	for n := range 1200 {
		put(l, fmt.Sprintf("%s/%d.csv", landing, n), "id,part", fmt.Sprint("1,", n))
	}
	put(l, landing+"/1200.csv", "id,part", "1,x")
	partial, err := tryNew(l, lakeweir.NewFilesOptions{})
	if !errors.Is(err, lakeweir.ErrPartlyDone) || !errors.As(err, new(*lakeweir.RowError)) || partial.FilesLoaded != 1000 {
		t.Errorf("got %+v, %v", partial, err)
	}
	wantNew(l, skipBad, "200 1000 [/landing/1200.csv]")
	l.Want("1,1199")

	before := l.Stored(".gz")
	put(l, landing+"/late.csv", "id,part", "2,0")
	wantNew(l, skipBad, "1 1200 [/landing/1200.csv]")
	for _, segment := range l.Stored(".gz") {
		body, err := l.Store.ReadAll(l.Context(), segment)
		l.Check(err)
		if !slices.Contains(before, segment) && len(body) > 500 {
			t.Errorf("the list of one more file took %d bytes", len(body))
		}
	}
}

func TestRacingSchedulersLoadEachFileOnce(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		random := rand.New(rand.NewPCG(3, 4))
		var want []string
		var loaded atomic.Int64
		for round := range 12 {
			for range 1 + random.IntN(4) {
				id := fmt.Sprint(len(want))
				put(l, fmt.Sprintf("%s/%x.csv", landing, random.Uint32()), "id", id)
				want = append(want, id)
			}
			put(l, fmt.Sprintf("%s/bad-%d.csv.gz", landing, round%3), fmt.Sprint("\x1f\x8b\x08", round))
			race(3, func(int) {
				result, err := tryNew(l, skipBad)
				if err != nil {
					l.Error(err)
				}
				loaded.Add(result.FilesLoaded)
			})
			if round%5 == 4 {
				tidy(l)
			}
		}
		l.Want(want...)
		if loaded.Load() != int64(len(want)) {
			l.Errorf("the runs report %d files, of %d", loaded.Load(), len(want))
		}
	})
}

func TestAddedFilesAreOnTheSameList(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		options := lakeweir.AddFilesOptions{Definition: l.Define("", lakeweir.Definition{})}
		for _, id := range []string{"1", "2"} {
			l.Parquet(landing+"/"+id+".parquet", l.Batch("id long", `[{"id": `+id+`}]`))
		}
		_, err := l.Open().AddFiles(l.Context(), []string{landing}, options)
		l.Check(err)
		tidy(l)
		l.Store.SetModified(landing, time.Now().Add(time.Minute))
		_, err = l.Open().AddFiles(l.Context(), []string{landing}, options)
		l.WantError(err, "1.parquet is already in the table", "--new-files")

		l.Parquet(landing+"/3.parquet", l.Batch("id long", `[{"id": 3}]`))
		result, err := l.Open().AddNewFiles(l.Context(), []string{landing}, options, lakeweir.NewFilesOptions{})
		if err != nil || result.FilesLoaded != 1 || result.FilesSkipped != 2 {
			l.Errorf("got %+v, %v", result, err)
		}
		wantNew(l, lakeweir.NewFilesOptions{}, "0 3 []")
		l.Want("1", "2", "3")
	})
}

func TestWatchingLoadsFilesAsTheyCome(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		ctx, stop := context.WithCancel(l.Context())
		defer stop()
		put(l, landing+"/0.csv", "id", "0")
		rounds := 0
		l.Check(l.Open().Watch(ctx, []string{landing}, loadOptions(l, lakeweir.WriteOptions{}), skipBad, time.Millisecond, func(lakeweir.NewFilesResult) {
			rounds++
			put(l, fmt.Sprintf("%s/%d.csv", landing, rounds), "id", fmt.Sprint(rounds))
			if rounds == 3 {
				stop()
			}
		}))
		l.Want("0", "1", "2")
	})
}

func TestADamagedListLoadsNothing(t *testing.T) {
	t.Parallel()
	l := lake.New(t, lake.Kinds["iceberg-v2"])
	put(l, landing+"/a.csv", "id", "1")
	wantNew(l, skipBad, "1 0 []")
	segment := l.Stored(".gz")[0]
	body, err := l.Store.ReadAll(l.Context(), segment)
	l.Check(err)
	l.Check(l.Store.Put(l.Context(), segment, body[:len(body)-9]))
	_, err = tryNew(l, skipBad)
	l.WantError(err, "list of loaded files", segment)
	l.Check(l.Store.Delete(l.Context(), segment))
	_, err = tryNew(l, skipBad)
	l.WantError(err, "list of loaded files")
	l.Want("1")
}
