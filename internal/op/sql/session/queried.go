//go:build cgo

package session

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/op/loaded"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
)

// watchFiles is only for a script that may write to a table with a list of loaded files,
// since DuckDB's notes grow with all that it reads and spills.
func (s *session) watchFiles(ctx context.Context, steps []*step) error {
	looked := map[*table.Handle]bool{}
	for _, write := range steps {
		if !write.Commits() || looked[write.target] {
			continue
		}
		looked[write.target] = true
		opened, err := write.target.Latest(ctx)
		if !errors.Is(err, table.ErrNoTable) && (err != nil || slices.Contains(opened.Snapshot.Apps(), txn.ListApp)) {
			return s.db.WatchFiles(ctx)
		}
	}
	return nil
}

// filesRead returns the files that the round has read, by our readers or by DuckDB's.
func (r *round) filesRead(ctx context.Context) ([]store.Info, error) {
	paths, err := r.db.FilesRead(ctx)
	files := slices.Clone(r.given)
	for _, path := range paths {
		// One that is gone is no file for a load of new ones either.
		info, statErr := os.Stat(path)
		if location, err := store.Canonical(path); statErr == nil && err == nil && info.Mode().IsRegular() {
			files = append(files, store.Info{Location: location, Size: info.Size(), Modified: info.ModTime()})
		}
	}
	return files, err
}

// stage keeps the files of a step that writes no table, since a later write may take their rows.
func (r *round) stage(ctx context.Context) error {
	files, err := r.filesRead(ctx)
	r.staged = append(r.staged, files...)
	return err
}

// queried returns what the table's list of loaded files must know of a write, or nil.
func (r *round) queried(ctx context.Context) (*loaded.Record, error) {
	if len(r.added()) == 0 {
		return nil, nil
	}
	files, err := r.filesRead(ctx)
	switch files = append(files, r.staged...); {
	case err != nil || len(files) == 0:
		return nil, err
	case !r.txn.State().Listed:
		return &loaded.Record{Unlisted: true}, nil
	default:
		return loaded.RecordQueried(ctx, r.opened[r.step.target.Name()], files)
	}
}
