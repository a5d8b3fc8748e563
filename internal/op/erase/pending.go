package erase

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/envelope"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table"
)

// Once the metadata has forgotten a file, nothing tells it from one of a running write, and
// nothing leads to one outside the table's folder. So an erasure lists its files before
// that, and keeps the list until they are gone. And once the rows that match are gone, nothing
// leads to their other states, which a tag may keep for a later run. So it lists those too.
const pendingKind = "erasure"

type pendingList struct {
	// Paths are relative where they are in the table's folder.
	Paths []string `json:"paths"`
	// Rows has the positions of the rows that go for their key alone, by path.
	Rows map[string][]uint64 `json:"rows,omitempty"`
}

// pending is what the lists of a table hold.
type pending struct {
	lists, paths []string
	rows         map[string][]uint64
}

func readPending(ctx context.Context, st store.Store, location string) (p pending, err error) {
	whole := func(path string) string {
		if canonical, err := store.Canonical(path); err != nil || canonical != path {
			return store.Join(location, path)
		}
		return path
	}
	p.rows = map[string][]uint64{}
	stored, err := store.ListAll(ctx, st, store.Join(location, table.ErasingFolder))
	if err != nil {
		return p, err
	}
	for _, info := range stored {
		if uuid.Validate(store.Base(info.Location)) != nil {
			continue
		}
		var list pendingList
		body, err := st.ReadAll(ctx, info.Location)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = envelope.Open(pendingKind, body, &list)
		}
		if err != nil {
			return p, fmt.Errorf("%s: %w", info.Location, err)
		}
		p.lists = append(p.lists, info.Location)
		p.paths = append(p.paths, lists.Map(list.Paths, whole)...)
		for path, positions := range list.Rows {
			p.rows[whole(path)] = append(p.rows[whole(path)], positions...)
		}
	}
	slices.Sort(p.paths)
	p.paths = slices.Compact(p.paths)
	return p, nil
}

// notePending leaves one list of the paths and of the rows that go for their key, or none.
func (l *look) notePending(ctx context.Context, paths []string) error {
	rows := l.rowsByKey()
	if slices.Equal(l.pending.paths, slices.Sorted(slices.Values(paths))) && maps.EqualFunc(l.pending.rows, rows, slices.Equal) {
		return nil
	}
	if len(paths)+len(rows) > 0 {
		list := pendingList{Paths: lists.Map(paths, l.relative), Rows: map[string][]uint64{}}
		for path, positions := range rows {
			list.Rows[l.relative(path)] = positions
		}
		body, err := envelope.Seal(pendingKind, list)
		if err == nil {
			err = l.env.Store.Put(ctx, store.Join(l.location, table.ErasingFolder, uuid.NewString()), body)
		}
		if err != nil {
			return err
		}
	}
	return l.env.Delete(ctx, l.pending.lists...)
}

// rowsByKey keeps what an earlier run has listed, if this one does not go by keys.
func (l *look) rowsByKey() map[string][]uint64 {
	rows := map[string][]uint64{}
	for _, c := range l.files {
		f, positions := l.findingOf(c.Path), c.listed
		if l.kin != nil {
			byKey := l.rowsIn(c.Path)
			byKey.AndNot(f.matches)
			positions = byKey.ToArray()
		}
		if len(positions) > 0 && !f.missing {
			rows[c.Path] = positions
		}
	}
	return rows
}
