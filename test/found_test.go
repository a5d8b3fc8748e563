package test

import (
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

// rivalOf returns the same place, for a writer of the other format.
func rivalOf(l *lake.Lake) *lake.Lake {
	rival := *l
	rival.Kind = lake.Kinds["delta"]
	if l.Kind.Format == lakeweir.Delta {
		rival.Kind = lake.Kinds["iceberg-v2"]
	}
	return &rival
}

func tryCreate(l *lake.Lake) error {
	_, err := l.Open().Create(l.Context(), l.Define("id long", lakeweir.Definition{}))
	return err
}

func TestOfTwoFormatsThatAreCreatedInOneFolderOneWins(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"iceberg-v2", "delta"} {
		alone := lake.New(t, lake.Kinds[kind])
		alone.Check(tryCreate(alone))
		for step := 1; step <= alone.Store.Steps(); step++ {
			synctest.Test(t, func(t *testing.T) {
				l := lake.New(t, lake.Kinds[kind])
				rival := make(chan error, 1)
				l.Store.Before(func(op storetest.Op) storetest.Fault {
					if op.Step == step {
						go func() { rival <- tryCreate(rivalOf(l)) }()
						time.Sleep(time.Second)
					}
					return ""
				})
				ours, theirs := tryCreate(l), <-rival
				hasIceberg, hasDelta := len(l.Stored(".metadata.json")) > 0, len(l.Stored("0000.json")) > 0
				if (ours == nil) == (theirs == nil) || hasIceberg == hasDelta {
					t.Errorf("%s, with a rival at step %d: %v and %v, and the files %q", kind, step, ours, theirs, l.Stored(""))
				}
			})
		}
	}
}

func TestAKilledCreatorKeepsTheOtherFormatOutOnlyForAWhile(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		l := lake.New(t, lake.Kinds["delta"])
		l.Store.Before(func(op storetest.Op) storetest.Fault {
			if op.Kind == storetest.PutIfAbsent {
				return storetest.Crash
			}
			return ""
		})
		_ = tryCreate(l)
		l.Store.Restart(storetest.KeepAll)
		err := tryCreate(rivalOf(l))
		l.WantError(err, "if none is running, remove ")

		mended := l.Clone()
		_, notice, _ := strings.Cut(err.Error(), "remove ")
		mended.Check(mended.Store.Delete(t.Context(), notice))
		mended.Check(tryCreate(rivalOf(mended)))

		time.Sleep(time.Hour)
		l.Check(tryCreate(rivalOf(l)))
	})
}

func TestATableIsNotMadeOverOthersOrInsideOne(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Append("id", "1")
		load := func(location string) error {
			_, err := l.OpenAt(location).Load(l.Context(), []string{l.CSV("id", "2")}, lakeweir.LoadOptions{})
			return err
		}
		before := l.Stored("")
		l.WantError(load(path.Dir(lake.Location)), "holds other tables", lake.Location)
		for _, inside := range []string{"/dt=2026-01-01", "/data/dt=2026-01-01/hour=1", "/more/below"} {
			l.WantError(load(lake.Location+inside), "is inside the table "+lake.Location+";")
		}
		l.Check(load(lake.Location + "2"))
		if after := l.Stored(""); !slices.Equal(after, before) {
			l.Errorf("the table had %q, and has %q", before, after)
		}
	})
}
