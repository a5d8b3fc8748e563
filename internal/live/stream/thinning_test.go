package stream_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

// flushEachMinute upserts the one row, which then says how many flushes there have been.
func (f *fixture) flushEachMinute(flushes int) {
	for range flushes {
		time.Sleep(time.Minute)
		lsn := f.Status().Committed + 1
		f.apply(f.upsert(fmt.Sprintf(`[{"id": 1, "v": "%d"}]`, lsn)), commitAt(lsn))
		f.flush()
	}
}

func (f *fixture) history() []lakeweir.Commit {
	history, err := f.Snapshot().History(f.Context())
	f.Check(err)
	return history
}

// wantFlush checks that a snapshot has the row and the position of a flush.
func (f *fixture) wantFlush(lsn int64) func(*lakeweir.Snapshot, error) {
	return func(snapshot *lakeweir.Snapshot, err error) {
		f.Helper()
		f.Check(err)
		rows, err := snapshot.Scan(f.Context(), lakeweir.ScanOptions{})
		f.Check(err)
		lines, err := lake.Lines(rows)
		f.Check(err)
		token, _, err := snapshot.Token(f.Context(), "lakeweir.stream")
		if err != nil || token != lsn || !slices.Equal(lines, []string{fmt.Sprint("1,", lsn)}) {
			f.Errorf("flush %d has %q at position %d, %v", lsn, lines, token, err)
		}
	}
}

func TestThinnedVersionsLastForTheRetention(t *testing.T) {
	inBubbleOf(t, "iceberg-v3", func(l *lake.Lake) {
		f, ctx, t := keyed(l), l.Context(), l
		f.Lake.Load(lakeweir.WriteOptions{Token: lakeweir.Token{App: "nightly", N: 3}}, "id,v", "1,0")
		began := time.Now()
		f.flushEachMinute(70)
		tagged := f.Snapshot()
		_, err := f.Open().Tag(ctx, "audit", nil)
		f.Check(err)
		f.flushEachMinute(30)
		thinned := f.Snapshot()
		base, err := (*table.Handle)(f.Open()).Latest(ctx)
		f.Check(err)
		upsert, err := f.Open().Begin(ctx, lakeweir.WriteOptions{})
		f.Check(err)
		overwrite, err := f.Open().Begin(ctx, lakeweir.WriteOptions{Mode: lakeweir.Overwrite})
		f.Check(err)
		f.flushEachMinute(410) // up to version 512, which thins

		var early []int64
		history := f.history()
		for _, c := range history[:len(history)-360] {
			early = append(early, c.Version-2)
		}
		// The creation, the load, the first flush, the last of each hour, and the tagged one.
		if want := []int64{-1, 0, 1, 59, 70, 119}; !slices.Equal(early, want) {
			t.Errorf("before the latest 360, the flushes %v are left, want %v", early, want)
		}
		vacuum := func(retain time.Duration) {
			_, err := f.Open().Vacuum(ctx, lakeweir.VacuumOptions{Retain: &retain, Force: true})
			f.Check(err)
		}
		vacuum(time.Since(began) - 90*time.Minute)
		f.wantFlush(70)(f.Open().SnapshotAt(ctx, tagged.Version()))
		f.wantFlush(100)(f.Open().SnapshotAt(ctx, thinned.Version()))
		f.wantFlush(100)(f.Open().SnapshotAt(ctx, thinned.SnapshotID()))
		f.wantFlush(100)(thinned, nil)
		for _, minute := range []int64{90, 119, 140, 300} {
			f.wantFlush(minute)(f.Open().SnapshotAsOf(ctx, began.Add(time.Duration(minute)*time.Minute+time.Second)))
		}
		if _, err := f.Open().SnapshotAt(ctx, 30); !errors.Is(err, lakeweir.ErrVersionExpired) {
			t.Errorf("a thinned version before the retention: %v", err)
		}
		f.wantChangesSince(base, 410)
		_, err = overwrite.Commit(ctx)
		f.WantError(err, "version 103 (upsert) changed rows")
		_, err = upsert.Commit(ctx)
		f.Check(err)

		f.wantThinnedToComeBack(thinned.Version(), 100)

		f.GoBack(119 + 2)
		f.wantFlush(119)(f.Snapshot(), nil)
		if n, _, err := f.Snapshot().Token(ctx, "nightly"); n != 3 || err != nil {
			t.Errorf("the load's token is %d, %v", n, err)
		}
		time.Sleep(time.Hour)
		vacuum(0)
		if left := f.Stored(".snapshots"); len(left) > 0 {
			t.Errorf("%q have outlived the retention", left)
		}
		f.WantSound()
	})
}

// wantThinnedToComeBack tags and restores a thinned version, each in a copy of the table.
func (f *fixture) wantThinnedToComeBack(version, flush int64) {
	f.Helper()
	tagged, restored := f.Clone(), f.Clone()
	for range 2 {
		_, err := tagged.Open().Tag(f.Context(), "late", tagged.At(version))
		f.Check(err)
	}
	restored.RestoreTo(version)
	time.Sleep(time.Second)
	for _, l := range []*lake.Lake{tagged, restored} {
		_, err := l.Open().Vacuum(f.Context(), lakeweir.VacuumOptions{Retain: new(time.Duration(0)), Force: true})
		f.Check(err)
	}
	f.wantFlush(flush)(tagged.Open().SnapshotNamed(f.Context(), "late"))
	f.wantFlush(flush)(restored.Snapshot(), nil)
}

func (f *fixture) wantChangesSince(base table.Opened, count int) {
	f.Helper()
	latest, err := (*table.Handle)(f.Open()).Latest(f.Context())
	f.Check(err)
	since, err := latest.Snapshot.Since(f.Context(), base.Snapshot.Ref())
	f.Check(err)
	if len(since) != count {
		f.Fatalf("%d commits since, want %d", len(since), count)
	}
	if touched, err := latest.Snapshot.Touched(f.Context(), since[0].Ref); len(touched) != 2 || err != nil {
		f.Errorf("a thinned commit touched %v, %v", touched, err)
	}
	if slices.ContainsFunc(since, func(c format.Commit) bool { return c.RowsAdded != 1 }) {
		f.Errorf("the commits are %+v", since)
	}
}

func TestThinningCanBeTurnedOff(t *testing.T) {
	inBubbleOf(t, "iceberg-v2", func(l *lake.Lake) {
		f := newFixture(l, columns, lakeweir.Definition{
			Key: []string{"id"}, Properties: map[string]string{"lakeweir.thin-snapshots": "false"},
		})
		f.start().flushEachMinute(384)
		if commits := len(f.history()); commits != 385 {
			l.Errorf("%d commits are left", commits)
		}
	})
}

func TestCheckpointsLeaveOutTheTombstonesOfShortLivedFiles(t *testing.T) {
	inBubble(t, func(l *lake.Lake) {
		f := keyed(l)
		f.Append("id,v", "1,old", "2,old")
		began, rows := f.Snapshot(), `[{"id": 1, "v": "%d"}, {"id": 3}]`
		for lsn := int64(1); lsn < 1300; lsn++ {
			time.Sleep(10 * time.Second)
			f.apply(f.upsert(fmt.Sprintf(rows, lsn)), commitAt(lsn))
			f.flush()
		}
		size := func(version int) int64 {
			info, err := f.Store.Stat(f.Context(), fmt.Sprintf("%s/_delta_log/%020d.checkpoint.parquet", lake.Location, version))
			f.Check(err)
			return info.Size
		}
		if before, after := size(1000)-size(900), size(1300)-size(1200); after > before/5 {
			l.Errorf("a checkpoint grew by %d bytes, and later by %d", before, after)
		}
		_, err := f.Open().Vacuum(f.Context(), lakeweir.VacuumOptions{})
		f.Check(err)
		earlier, err := f.Open().SnapshotAt(f.Context(), began.Version()+1150)
		f.Check(err)
		if found, err := earlier.Verify(f.Context(), lakeweir.VerifyOptions{Deep: true}); err != nil || len(found.Faults) > 0 {
			l.Errorf("got %v, %v", found.Faults, err)
		}
		f.Want("1,1299", "2,old", "3,null")
	})
}
