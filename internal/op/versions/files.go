package versions

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// filesAtOnce hides the latency of an object store.
const filesAtOnce = 32

// difference is a file that two versions do not have alike. Either side may be nil.
type difference struct{ before, after *format.LiveFile }

func (d difference) path() string {
	if d.before != nil {
		return d.before.Path
	}
	return d.after.Path
}

// differences lists the files of after by a query without a filter.
func differences(ctx context.Context, before, after format.Snapshot, query format.FileQuery) ([]difference, error) {
	had, err := before.Files(ctx, format.FileQuery{})
	if err != nil {
		return nil, err
	}
	has, err := after.Files(ctx, query)
	if err != nil {
		return nil, err
	}
	all, place := make([]difference, 0, len(had)), make(map[string]int, len(had))
	for i := range had {
		all, place[had[i].Path] = append(all, difference{before: &had[i]}), i
	}
	for i := range has {
		if j, shared := place[has[i].Path]; shared {
			all[j].after = &has[i]
		} else {
			all = append(all, difference{after: &has[i]})
		}
	}
	return slices.DeleteFunc(all, func(d difference) bool {
		return d.before != nil && d.after != nil && reflect.DeepEqual(d.before.Deletes, d.after.Deletes)
	}), nil
}

func sideOf(differing []difference, side func(difference) *format.LiveFile) (files []format.LiveFile) {
	for _, d := range differing {
		if file := side(d); file != nil {
			files = append(files, *file)
		}
	}
	return files
}

// presence looks for the files of an earlier version, each once.
type presence struct {
	opened table.Opened
	seen   map[string]bool
}

func newPresence(opened table.Opened) *presence {
	return &presence{opened: opened, seen: map[string]bool{}}
}

// check makes sure of all that a version needs beyond what the latest does.
func (p *presence) check(ctx context.Context, version format.Snapshot, fromLatest []difference) error {
	wanted, err := positionFiles(ctx, version)
	for _, file := range sideOf(fromLatest, func(d difference) *format.LiveFile { return d.after }) {
		wanted = append(wanted, file.Path)
		for _, deletes := range file.Deletes {
			wanted = append(wanted, deletes.Path)
		}
	}
	wanted = slices.DeleteFunc(wanted, func(path string) bool {
		if path == "" || p.seen[path] {
			return true
		}
		p.seen[path] = true
		return false
	})
	if err == nil && len(wanted) > 0 {
		_, err = p.opened.AwaitSweeps(ctx)
	}
	if err == nil {
		err = p.find(ctx, wanted)
	}
	return gone(version, err)
}

// confirm looks again once the version is in use, for a vacuum that began before and has not seen that.
func (p *presence) confirm(ctx context.Context, version format.Snapshot) error {
	if len(p.seen) == 0 {
		return nil
	}
	possible, err := p.opened.AwaitSweeps(ctx)
	if !possible || err != nil {
		return err
	}
	return gone(version, p.find(ctx, slices.Collect(maps.Keys(p.seen))))
}

func (p *presence) find(ctx context.Context, paths []string) error {
	return parallel.Each(ctx, filesAtOnce, paths, func(ctx context.Context, path string) error {
		_, err := p.opened.Env.Store.Stat(ctx, path)
		return err
	})
}

func gone(version format.Snapshot, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: a file of version %d is gone, as after a vacuum; choose a later version: %s",
			format.ErrHistoryGone, version.Ref().Version, err.Error())
	}
	return err
}

func positionFiles(ctx context.Context, version format.Snapshot) (paths []string, _ error) {
	for _, app := range version.Apps() {
		position, err := version.Position(ctx, app)
		if err != nil {
			return nil, err
		}
		for _, name := range position.Files {
			paths = append(paths, store.Join(version.Layout().Location, format.PositionsFolder, name))
		}
	}
	return paths, nil
}
