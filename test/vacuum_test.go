package test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

const day = 24 * time.Hour

var (
	keepAWeek   = lakeweir.VacuumOptions{Retain: new(7 * day)}
	keepNothing = lakeweir.VacuumOptions{Retain: new(time.Duration(0)), Force: true}
)

func vacuumNow(l *lake.Lake, options lakeweir.VacuumOptions) lakeweir.VacuumResult {
	l.Helper()
	summary, err := l.Open().Vacuum(l.Context(), options)
	l.Check(err)
	l.WantSound()
	return summary
}

func age(l *lake.Lake, paths ...string) {
	for _, path := range paths {
		l.Store.SetModified(path, time.Now().Add(-40*day))
	}
}

func TestVacuumFreesOnlyWhatExpiredVersionsNeeded(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(byP, "id,p", "1,a b:c")
		before := l.Load(byP, "id,p", "2,a b:c")
		age(l, l.Stored(".parquet")...)
		compacted := compactNow(l, lakeweir.CompactOptions{})
		if summary := vacuumNow(l, keepAWeek); summary.FilesRemoved != 0 {
			l.Errorf("files that a recent version needs were removed: %+v", summary)
		}
		earlier, err := l.Open().SnapshotAt(l.Context(), before.Version)
		l.Check(err)
		if found, err := earlier.Verify(l.Context(), lakeweir.VerifyOptions{Deep: true}); err != nil || found.Rows != 2 {
			l.Errorf("the earlier version: %+v, %v", found, err)
		}

		_, err = l.Open().Vacuum(l.Context(), lakeweir.VacuumOptions{Retain: keepNothing.Retain})
		l.WantError(err, "--force")
		stored := l.Stored("")
		dry := vacuumNow(l, lakeweir.VacuumOptions{Retain: keepNothing.Retain, Force: true, DryRun: true})
		if !slices.Equal(l.Stored(""), stored) {
			l.Error("a dry run changed the files")
		}
		done := vacuumNow(l, keepNothing)
		if done.BytesFreed < compacted.BytesRemoved || done.FilesRemoved != int64(len(dry.Paths)) || len(l.Stored(".parquet")) != 1 {
			l.Errorf("got %+v after the dry run %+v, leaving %q", done, dry, l.Stored(".parquet"))
		}
		l.Want("1,a b:c", "2,a b:c")
	})
}

func TestVacuumTakesOnlyOldOrphansOfTableWriters(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(byP, "id,p", "1,a")
		partition := store.Dir(l.Files()[0].Path)
		data := store.Dir(partition)
		sparkName := func() string { return "/part-00000-" + uuid.NewString() + "-c000.snappy.parquet" }
		orphans := []string{
			partition + sparkName(), data + "/00000-0-" + uuid.NewString() + ".parquet",
			lake.Location + "/_lakeweir/txn/" + uuid.NewString(),
		}
		adopted := l.Parquet(partition+sparkName(), l.Batch("id long", `[{"id": 2}]`))
		l.Check(addFiles(l, inPlace, adopted))
		compactNow(l, lakeweir.CompactOptions{})
		spared := []string{
			partition + "/notes.parquet", lake.Location + "/README.md", data + "/exports" + sparkName(), data + "/bk" + sparkName(),
			lake.Location + "2/data" + sparkName(), lake.Location + "/_lakeweir/stream" + sparkName(),
			data + "/k=v/_delta_log/00000000000000000000.json", data + "/k=v" + sparkName(),
		}
		young := partition + sparkName()
		for _, path := range slices.Concat(orphans, spared, []string{young}) {
			l.Check(l.Store.Put(l.Context(), path, []byte("bytes")))
		}
		age(l, slices.Concat(orphans, spared, []string{adopted})...)

		want := func(paths []string, present bool) {
			for _, path := range paths {
				if slices.Contains(l.Store.Locations(), path) != present {
					l.Errorf("%s: want present to be %v", path, present)
				}
			}
		}
		vacuumNow(l, keepAWeek)
		want(orphans, false)
		want([]string{young}, true)
		vacuumNow(l, keepNothing)
		want(append(spared, adopted), true)
		l.Want("1,a", "2,a")
	})
}

func TestVacuumRefusesWhereCollectionIsOff(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(lakeweir.WriteOptions{Definition: lakeweir.Definition{Properties: map[string]string{"gc.enabled": "false"}}}, "id", "1")
		_, err := l.Open().Vacuum(l.Context(), keepNothing)
		l.WantError(err, "gc.enabled")
	})
}

func TestTokensAndSavedStatesAfterAVacuum(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		options := lakeweir.WriteOptions{Token: lakeweir.Token{App: "job", N: 1}, Definition: lakeweir.Definition{
			Properties: map[string]string{"delta.logRetentionDuration": "interval 0 seconds", "delta.checkpointInterval": "1"},
		}}
		l.Load(options, "id,p", "1,a")
		committed := begin(l, lakeweir.WriteOptions{})
		message := runTask(l, committed, 0, `[{"id": 2, "p": "b"}]`)
		_, err := committed.Commit(l.Context(), message)
		l.Check(err)
		l.Append("id,p", "3,c")
		l.Append("id,p", "4,d")
		waiting := begin(l, lakeweir.WriteOptions{})
		vacuumed := runTask(l, waiting, 0, `[{"id": 5, "p": "e"}]`)
		vacuumNow(l, keepNothing)

		if !l.Load(options, "id,p", "1,a").AlreadyCommitted {
			l.Error("the token was forgotten")
		}
		_, err = resume(l, committed).Commit(l.Context(), message)
		for _, err := range []error{err, resume(l, committed).Abort(l.Context())} {
			// A conflict would promise that nothing was committed.
			if !errors.Is(err, lakeweir.ErrVersionExpired) || !errors.Is(err, lakeweir.ErrUnknownOutcome) || errors.Is(err, lakeweir.ErrConflict) {
				l.Errorf("a commit that the history cannot reveal: %v", err)
			}
		}
		_, err = waiting.Commit(l.Context(), vacuumed)
		l.WantError(err, "is gone")
		l.Want("1,a", "2,b", "3,c", "4,d")
	})
}
