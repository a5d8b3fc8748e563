package keyed

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// TombstonePaths returns the files of deletes that a version names, whether or not they still count.
func TombstonePaths(ctx context.Context, snapshot format.Snapshot) ([]string, error) {
	position, err := snapshot.Position(ctx, TombstoneApp)
	folder := store.Join(snapshot.Layout().Location, format.PositionsFolder)
	return lists.Map(position.Files, func(name string) string { return store.Join(folder, name) }), err
}

// Unbury returns the token by which a table forgets some rows of those files, or none if it
// has none of them.
func Unbury(ctx context.Context, env table.Env, base format.Snapshot, rows update.Rows, editor *update.Editor) ([]format.Token, error) {
	paths, err := TombstonePaths(ctx, base)
	if err != nil || !slices.ContainsFunc(paths, func(path string) bool { return rows[path] != nil }) {
		return nil, err
	}
	position, err := base.Position(ctx, TombstoneApp)
	if err != nil {
		return nil, err
	}
	q := StoredRules(base.Layout(), base)
	t, err := tombstonesOf(ctx, q, base)
	if err != nil {
		return nil, err
	}
	before := t.Files
	t.Files = nil
	for i, file := range q.tombstoneFiles(before) {
		rest := []format.DataFile{file.DataFile}
		if rows[file.Path] != nil {
			if rest, err = copyTombstones(ctx, env, q, file, rows, editor); err != nil {
				return nil, err
			}
		}
		for _, kept := range rest {
			described := before[i]
			described.Name, described.Size, described.Rows = store.Base(kept.Path), kept.Size, kept.Rows
			t.Files = append(t.Files, described)
		}
	}
	token := format.Token{App: TombstoneApp, N: max(position.N, position.Undone) + 1}
	token.Files = lists.Map(t.Files, func(f tombstoneFile) string { return f.Name })
	token.Payload, err = json.Marshal(t)
	return []format.Token{token}, err
}

func copyTombstones(
	ctx context.Context, env table.Env, q Question, file format.LiveFile, without update.Rows, editor *update.Editor,
) ([]format.DataFile, error) {
	survivors, err := update.Without(file, without[file.Path])
	if err != nil {
		return nil, err
	}
	open := func() (source.Source, error) {
		scanner, err := scan.New(env.Store, q.tombstoneLayout(), scan.Options{Columns: q.Rules.columns(), Budget: env.Budget})
		if err != nil {
			return nil, err
		}
		return scanner.Source([]format.LiveFile{survivors}), nil
	}
	return update.Make(editor, q.Snapshot.Ref(), q.Layout, survivors, func() ([]format.DataFile, []format.DataFile, error) {
		files, err := writeTombstones(ctx, env, q, Deletes{Open: open}, nil, editor)
		return files, files, err
	})
}
