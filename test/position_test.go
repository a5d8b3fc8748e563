package test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

// loadToken loads one row, which is the token's number.
func loadToken(l *lake.Lake, app string, n int64) (lakeweir.Result, error) {
	return l.TryLoad(lakeweir.WriteOptions{Token: lakeweir.Token{App: app, N: n}}, l.CSV("id", fmt.Sprint(n)))
}

func mustLoadToken(l *lake.Lake, app string, n int64, wantReplay bool) (version int64) {
	l.Helper()
	result, err := loadToken(l, app, n)
	l.Check(err)
	if result.AlreadyCommitted != wantReplay {
		l.Errorf("%s:%d: already committed is %t", app, n, result.AlreadyCommitted)
	}
	return result.Version
}

func wantTokens(l *lake.Lake, want string) {
	l.Helper()
	tokens, err := l.Snapshot().Tokens(l.Context())
	l.Check(err)
	if got := fmt.Sprint(tokens); got != want {
		l.Errorf("the tokens are %s, want %s", got, want)
	}
}

func forgetHistory(l *lake.Lake) {
	l.Helper()
	_, err := l.Open().Vacuum(l.Context(), lakeweir.VacuumOptions{Retain: new(time.Duration(0)), Force: true})
	l.Check(err)
}

func TestTokensGoBackWithTheTable(t *testing.T) {
	lake.EachGoingBack(t, func(l *lake.Lake) {
		mustLoadToken(l, "a", 1, false)
		earlier := l.Append("id", "0").Version
		mustLoadToken(l, "a", 2, false)
		later := mustLoadToken(l, "b", 7, false)

		l.GoBack(earlier)
		wantTokens(l, "[{a 1}]")
		forward := l.Clone()
		// Neither another's commit nor a vacuum brings the undone tokens back.
		l.Append("id", "9")
		forgetHistory(l)
		wantTokens(l, "[{a 1}]")
		mustLoadToken(l, "a", 1, true)
		mustLoadToken(l, "a", 2, false)
		mustLoadToken(l, "b", 7, false)
		mustLoadToken(l, "a", 2, true)
		l.Want("0", "1", "2", "7", "9")

		forward.Append("id", "9")
		forward.GoBack(later)
		wantTokens(forward, "[{a 2} {b 7}]")
	})
}

func TestTokenOfAnExpiredVersionComesBack(t *testing.T) {
	lake.EachGoingBack(t, func(l *lake.Lake) {
		mustLoadToken(l, "monthly", 1, false)
		earlier := l.Append("id", "0").Version
		forgetHistory(l)
		mustLoadToken(l, "monthly", 2, false)
		l.GoBack(earlier)
		wantTokens(l, "[{monthly 1}]")
	})
}

func TestRestoreToATimeIsFollowedByItsFiles(t *testing.T) {
	l := lake.New(t, lake.Kinds["delta"])
	mustLoadToken(l, "a", 1, false)
	earlier := mustLoadToken(l, "a", 2, false)
	mustLoadToken(l, "a", 3, false)
	_, err := l.Open().Compact(l.Context(), lakeweir.CompactOptions{})
	l.Check(err)
	l.Restore(earlier, lake.Object{"version": nil, "timestamp": "2026-01-01 12:00:00.0"})
	wantTokens(l, "[{a 2}]")
}

// Another engine's snapshots know no token, and it expires ours.
func TestRollbackIsFoundInEarlierMetadata(t *testing.T) {
	l := lake.New(t, lake.Kinds["iceberg-v2"])
	mustLoadToken(l, "a", 1, false)
	earlier := l.Append("id", "0").Version
	mustLoadToken(l, "a", 2, false)
	l.GoBack(earlier)
	edit := func(keep func(sequence string) bool) {
		l.EditIceberg(func(metadata lake.Object) {
			metadata["snapshots"] = slices.DeleteFunc(metadata["snapshots"].([]any), func(s any) bool {
				delete(s.(lake.Object)["summary"].(lake.Object), "lakeweir.positions")
				return !keep(fmt.Sprint(s.(lake.Object)["sequence-number"]))
			})
		})
	}
	edit(func(sequence string) bool { return sequence != "1" })
	wantTokens(l, "[{a 1}]")

	l.EditIceberg(func(metadata lake.Object) { delete(metadata, "metadata-log") })
	_, err := loadToken(l, "a", 2)
	l.WantError(err, "has gone back", "a:2", "higher number")
	mustLoadToken(l, "a", 3, false)
	wantTokens(l, "[{a 3}]")
}

func TestTokenThatWasPassedOverIsNoReplay(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		first := mustLoadToken(l, "land", 2, false)
		mustLoadToken(l, "land", 3, false)
		l.GoBack(first)
		mustLoadToken(l, "land", 5, false)
		mustLoadToken(l, "land", 2, true)
		for _, n := range []int64{1, 3, 4} {
			_, err := loadToken(l, "land", n)
			l.WantError(err, "never committed", fmt.Sprintf("land-backfill:%d", n))
			if !errors.Is(err, lakeweir.ErrConflict) {
				l.Errorf("%v is no conflict", err)
			}
		}
		mustLoadToken(l, "land-backfill", 1, false)
		l.Want("1", "2", "5")

		history, err := l.Snapshot().History(l.Context())
		l.Check(err)
		if history[0].Token != "land:2" || history[len(history)-1].Token != "land-backfill:1" {
			l.Errorf("the history is %+v", history)
		}
	})
}

func TestTokenBelowAnExpiredHistoryIsAReplay(t *testing.T) {
	l := lake.New(t, lake.Kinds["iceberg-v2"])
	mustLoadToken(l, "land", 1, false)
	mustLoadToken(l, "land", 2, false)
	forgetHistory(l)
	mustLoadToken(l, "land", 1, true)
}

func TestManyApplicationsKeepTheirTokens(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		var earlier int64
		for i := range 70 {
			earlier = mustLoadToken(l, fmt.Sprint("file-", i), 1, false)
		}
		mustLoadToken(l, "file-69", 2, false)
		l.GoBack(earlier)
		l.Append("id", "0")
		forgetHistory(l)
		mustLoadToken(l, "file-0", 1, true)
		mustLoadToken(l, "file-69", 1, true)
		mustLoadToken(l, "file-69", 2, false)
	})
}

func TestPayloadAndItsFilesFollowTheToken(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		latest := func() table.Opened {
			opened, err := (*table.Handle)(l.Open()).Latest(l.Context())
			l.Check(err)
			return opened
		}
		advance := func(n int64, payload string, files ...string) int64 {
			for _, name := range files {
				l.Check(l.Store.Put(l.Context(), store.Join(lake.Location, format.PositionsFolder, name), []byte(name)))
			}
			opened := latest()
			request, err := commit.NewRequest(l.Context(), opened.Snapshot, format.Append,
				&format.Token{App: "source", N: n, Payload: []byte(payload), Files: files})
			l.Check(err)
			result, err := commit.Run(l.Context(), opened, request, func(context.Context, commit.Attempt) (*format.Change, error) {
				return &format.Change{}, nil
			})
			l.Check(err)
			return result.Version
		}
		want := func(position, stored string) {
			l.Helper()
			p, err := latest().Snapshot.Position(l.Context(), "source")
			l.Check(err)
			if got := fmt.Sprintf("%d %q %s, undone %d", p.N, p.Payload, p.Files, p.Undone); got != position {
				l.Errorf("the position is %s, want %s", got, position)
			}
			if got := strings.ReplaceAll(strings.Join(l.Stored(".list"), " "), lake.Location+"/"+format.PositionsFolder+"/", ""); got != stored {
				l.Errorf("the lists are %q, want %q", got, stored)
			}
		}
		l.Append("id", "1")
		advance(1, "first", "1.list")
		second := advance(2, "\xff\x00", "2.list")
		advance(3, "third", "3.list")
		_, err := l.Open().Vacuum(l.Context(), lakeweir.VacuumOptions{})
		l.Check(err)
		want(`3 "third" [3.list], undone 0`, "1.list 2.list 3.list")
		l.GoBack(second)
		forgetHistory(l)
		l.Append("id", "2")
		forgetHistory(l)
		want(`2 "\xff\x00" [2.list], undone 3`, "2.list")
		advance(3, "")
		forgetHistory(l)
		want(`3 "" [], undone 0`, "")
	})
}
