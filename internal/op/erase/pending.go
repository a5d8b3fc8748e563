package erase

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/envelope"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table"
)

// Once the metadata has forgotten a file, nothing tells it from one of a running write, and
// nothing leads to one outside the table's folder. So an erasure lists its files before
// that, and keeps the list until they are gone.
const pendingKind = "erasure"

type pendingList struct {
	// Paths are relative where they are in the table's folder.
	Paths []string `json:"paths"`
}

// pending is what the lists of a table hold.
type pending struct {
	lists, paths []string
}

func readPending(ctx context.Context, st store.Store, location string) (p pending, err error) {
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
		for _, path := range list.Paths {
			if canonical, err := store.Canonical(path); err != nil || canonical != path {
				path = store.Join(location, path)
			}
			p.paths = append(p.paths, path)
		}
	}
	slices.Sort(p.paths)
	p.paths = slices.Compact(p.paths)
	return p, nil
}

// replace leaves one list of the paths, or none.
func (p pending) replace(ctx context.Context, env table.Env, location string, paths []string) error {
	if slices.Equal(p.paths, slices.Sorted(slices.Values(paths))) {
		return nil
	}
	if len(paths) > 0 {
		body, err := envelope.Seal(pendingKind, pendingList{lists.Map(paths, func(path string) string {
			relative, _ := store.Within(location, path)
			return relative
		})})
		if err == nil {
			err = env.Store.Put(ctx, store.Join(location, table.ErasingFolder, uuid.NewString()), body)
		}
		if err != nil {
			return err
		}
	}
	return env.Delete(ctx, p.lists...)
}
