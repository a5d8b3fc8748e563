//go:build cgo

package duck

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
)

// WatchFiles has DuckDB note the files that it reads. A query's text does not show them,
// since it may compute their names.
func (db *DB) WatchFiles(ctx context.Context) error {
	db.watchesFiles = true
	return db.Exec(ctx, "CALL enable_logging('FileSystem', storage = 'memory')")
}

// ForgetFiles empties the notes.
func (db *DB) ForgetFiles(ctx context.Context) error {
	if !db.watchesFiles {
		return nil
	}
	return db.Exec(ctx, "CALL truncate_duckdb_logs()")
}

// FilesRead returns the paths in the notes, but for those of its own spills.
func (db *DB) FilesRead(ctx context.Context) (paths []string, _ error) {
	if !db.watchesFiles {
		return nil, nil
	}
	list, err := db.Text(ctx, `SELECT coalesce(to_json(list(DISTINCT message ->> 'path')), '[]')::TEXT
		FROM duckdb_logs() WHERE type = 'FileSystem' AND (message ->> 'op') = 'READ'`)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal([]byte(list), &paths)
	return slices.DeleteFunc(paths, func(path string) bool { return filepath.Dir(path) == db.spill.path }), err
}
