package keyed

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// Buried is the files of deletes that a version names, whether or not they still count.
type Buried struct {
	Paths []string
	// Columns are the key's and then the order column, which may be one write's and not the table's.
	Columns []int
	last    int64
}

// BuriedIn reads a version's token.
func BuriedIn(ctx context.Context, snapshot format.Snapshot) (Buried, error) {
	position, err := snapshot.Position(ctx, TombstoneApp)
	folder := store.Join(snapshot.Layout().Location, format.PositionsFolder)
	b := Buried{last: max(position.N, position.Undone)}
	b.Paths = lists.Map(position.Files, func(name string) string { return store.Join(folder, name) })
	var stored tombstones
	if err == nil && len(position.Payload) > 0 {
		stored, err = parseTombstones(position.Payload)
	}
	for column := range strings.SplitSeq(stored.Columns, ";") {
		number, _, _ := strings.Cut(column, " ")
		if id, err := strconv.Atoi(number); err == nil {
			b.Columns = append(b.Columns, id)
		}
	}
	return b, err
}

// Unbury returns the token by which a table forgets some rows of those files, or none if it
// has none of them.
func Unbury(ctx context.Context, env table.Env, base format.Snapshot, rows update.Rows, editor *update.Editor) ([]format.Token, error) {
	buried, err := BuriedIn(ctx, base)
	if err != nil || len(buried.Columns) == 0 || !slices.ContainsFunc(buried.Paths, func(path string) bool { return rows[path] != nil }) {
		return nil, err
	}
	order := len(buried.Columns) - 1
	q := Question{Layout: base.Layout(), Rules: Rules{Key: buried.Columns[:order], Order: buried.Columns[order]}, Snapshot: base}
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
	token := format.Token{App: TombstoneApp, N: buried.last + 1}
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
