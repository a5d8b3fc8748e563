package commit

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// adding commits so many files, and takes some time over each attempt.
func adding(ctx context.Context, handle *table.Handle, formatName string, files int, takes time.Duration) error {
	opened, err := handle.LatestOrNew(ctx, formatName)
	if err != nil {
		return err
	}
	request, err := NewRequest(ctx, opened.Snapshot, format.Append, nil)
	if err != nil {
		return err
	}
	_, err = Run(ctx, opened, request, func(ctx context.Context, attempt Attempt) (*format.Change, error) {
		change := &format.Change{}
		if attempt.Snapshot.Ref() == format.NoTable {
			change.Define = &format.Definition{Schema: schema.Schema{{Name: "id", Type: schema.Of(schema.Long)}}}
		}
		for i := range files {
			change.Add = append(change.Add, format.DataFile{Path: fmt.Sprintf("/t/%s-%d.parquet", request.ID, i), Rows: 1, Size: 1})
		}
		time.Sleep(takes)
		return change, ctx.Err()
	})
	return err
}

func eachFormat(t *testing.T, test func(t *testing.T, handle *table.Handle, formatName string)) {
	for _, formatName := range []string{format.Iceberg, format.Delta} {
		synctest.Test(t, func(t *testing.T) {
			env := table.NewEnv(table.Options{})
			env.Store = storetest.NewMemory()
			handle, err := table.AtPath("/t", env)
			if err == nil {
				err = adding(t.Context(), handle, formatName, 1, 0)
			}
			if err != nil {
				t.Fatal(err)
			}
			test(t, handle, formatName)
		})
	}
}

func TestSmallWritersMakeWayForALargeCommit(t *testing.T) {
	eachFormat(t, func(t *testing.T, handle *table.Handle, formatName string) {
		began, large := time.Now(), make(chan error, 1)
		go func() { large <- adding(t.Context(), handle, formatName, largeChange, 2*time.Second) }()
		want := 1 + largeChange
		for ; len(large) == 0; want++ {
			if err := adding(t.Context(), handle, formatName, 1, 300*time.Millisecond); err != nil {
				t.Fatal(err)
			}
		}
		opened, _ := handle.Latest(t.Context())
		files, _ := opened.Snapshot.Files(t.Context(), format.FileQuery{})
		if err, took := <-large, time.Since(began); err != nil || len(files) != want || took > longestTurn/2 {
			t.Errorf("%s: got %v after %s, with %d files of %d", formatName, err, took, len(files), want)
		}
	})
}

func TestTheTurnOfADeadWriterIsWaitedForOnce(t *testing.T) {
	eachFormat(t, func(t *testing.T, handle *table.Handle, formatName string) {
		opened, _ := handle.Latest(t.Context())
		for attempt, lasts := range map[time.Duration]time.Duration{0: shortestTurn, 3 * time.Second: 12 * time.Second, time.Hour: longestTurn} {
			ClaimTurn(t.Context(), opened, attempt)
			for _, wait := range []time.Duration{lasts, 0} {
				began := time.Now()
				err := adding(t.Context(), handle, formatName, 1, 0)
				if took := time.Since(began); err != nil || took != wait {
					t.Errorf("%s: got %v after %s, want %s", formatName, err, took, wait)
				}
			}
		}
	})
}

func TestATurnThatHasEndedIsNotWaitedFor(t *testing.T) {
	eachFormat(t, func(t *testing.T, handle *table.Handle, formatName string) {
		opened, _ := handle.Latest(t.Context())
		began := time.Now()
		opened.Turn = ClaimTurn(t.Context(), opened, time.Hour)
		EndTurn(t.Context(), opened)
		EndTurn(t.Context(), opened)
		err := adding(t.Context(), handle, formatName, 1, 0)
		latest, _ := handle.Latest(t.Context())
		if versions := latest.Snapshot.Ref().Version - opened.Turn.Version; err != nil || time.Since(began) > time.Second || versions != 2 {
			t.Errorf("%s: got %v after %s and %d versions", formatName, err, time.Since(began), versions)
		}
	})
}
