package commit

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// busyTable is a table on which another writer always comes first.
type busyTable struct {
	format.Table
	version int64
}

type busySnapshot struct {
	format.Snapshot
	version int64
}

func (t *busyTable) Latest(context.Context) (format.Snapshot, error) {
	return busySnapshot{version: t.version}, nil
}

func (t *busyTable) Commit(context.Context, format.Snapshot, *format.Change) (format.Commit, error) {
	time.Sleep(time.Second)
	t.version++
	return format.Commit{}, format.ErrLostRace
}

func (s busySnapshot) Ref() format.Ref                                            { return format.Ref{Version: s.version} }
func (s busySnapshot) Recall(string) (format.Commit, bool)                        { return format.Commit{}, false }
func (s busySnapshot) Apps() []string                                             { return nil }
func (s busySnapshot) Writable() error                                            { return nil }
func (s busySnapshot) Since(context.Context, format.Ref) ([]format.Commit, error) { return nil, nil }

func TestLosingEveryRaceIsAConflict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := Run(t.Context(), table.Opened{Table: &busyTable{}}, Request{ID: "ours"}, func(context.Context, Attempt) (*format.Change, error) {
			return &format.Change{}, nil
		})
		if !errors.Is(err, ErrConflict) {
			t.Errorf("got %v", err)
		}
	})
}
