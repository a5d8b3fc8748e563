package stream_test

import (
	"testing"

	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

// flushTwo flushes the rows 1 and 2, each with its commit, and returns the version between them.
func (f *fixture) flushTwo(first, second stream.Event) (between int64) {
	f.apply(f.upsert(`[{"id": 1, "v": "a"}]`), first)
	f.flush()
	between = f.Snapshot().Version()
	f.apply(f.upsert(`[{"id": 2, "v": "b"}]`), second)
	f.flush()
	return between
}

func TestReplayIsNotSkippedOnceTheTableHasGoneBack(t *testing.T) {
	lake.EachGoingBack(t, func(l *lake.Lake) {
		f := keyed(l)
		f.GoBack(f.flushTwo(commitAt(1), commitAt(2)))
		_, err := f.Apply(f.Context(), f.upsert(`[{"id": 2, "v": "b"}]`), commitAt(2))
		f.wantIs(err, stream.ErrWentBack)
		f.WantError(err, "send again what follows 1")
		f.restart()
		receipt := f.apply(f.upsert(`[{"id": 1, "v": "replay"}]`), commitAt(1), f.upsert(`[{"id": 2, "v": "b"}]`), commitAt(2))
		if receipt.Skipped != 1 {
			l.Errorf("got %+v", receipt)
		}
		f.restart()
		f.wantBoth("1,a", "2,b")
	})
}

func TestLaterEventsDoNotClaimWhatWasRolledBack(t *testing.T) {
	lake.EachGoingBack(t, func(l *lake.Lake) {
		f := keyed(l)
		between := f.flushTwo(commitAt(1), commitAt(2))
		latest := f.Snapshot().Version()
		f.apply(f.upsert(`[{"id": 3, "v": "c"}]`), commitAt(3))
		f.GoBack(between)
		f.wantIs(f.Flush(f.Context()), stream.ErrWentBack)
		f.crash(storetest.KeepSynced)
		f.WantError(f.tryStart(), "bring the table forward", "remove that folder", "--take-over")

		forward := *f
		forward.Lake = l.Clone()
		forward.GoBack(latest)
		forward.start().wantBoth("1,a", "2,b", "3,c")

		for _, location := range append(f.stateFiles("log"), stateDir+"/state") {
			f.Check(f.Store.Delete(f.Context(), location))
		}
		f.options.TakeOver = true
		if status := f.start().Status(); status.Committed != 1 {
			l.Errorf("got %+v", status)
		}
	})
}

func TestAssignedPositionsGoOnAfterTheTableHasGoneBack(t *testing.T) {
	lake.EachGoingBack(t, func(l *lake.Lake) {
		keyedCommit := func(key string) stream.Event { return stream.Event{Op: stream.Commit, Assign: true, Key: key} }
		f := keyed(l)
		between := f.flushTwo(keyedCommit("one"), keyedCommit("two"))
		f.apply(f.upsert(`[{"id": 3, "v": "c"}]`), keyedCommit("three"))
		f.GoBack(between)
		f.restart()
		f.restart()
		for key, skipped := range map[string]int{"one": 1, "two": 0, "three": 1} {
			if receipt := f.apply(f.upsert(`[{"id": 2, "v": "`+key+`"}]`), keyedCommit(key)); receipt.Skipped != skipped {
				l.Errorf("%s: got %+v", key, receipt)
			}
		}
		f.wantBoth("1,a", "2,two", "3,c")
	})
}

func TestRowsSentBetweenARestoreAndItsUndoingAreKept(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		assigned := stream.Event{Op: stream.Commit, Assign: true}
		f := keyed(l)
		between := f.flushTwo(assigned, assigned)
		latest := f.Snapshot().Version()
		f.RestoreTo(between)
		f.restart()
		f.restart()
		f.apply(f.upsert(`[{"id": 3, "v": "c"}]`), assigned)
		f.RestoreTo(latest)
		f.apply(f.upsert(`[{"id": 4, "v": "d"}]`), assigned)
		f.wantIs(f.Flush(f.Context()), stream.ErrWentBack)
		f.restart()
		f.wantBoth("1,a", "2,b", "3,c", "4,d")
	})
}
