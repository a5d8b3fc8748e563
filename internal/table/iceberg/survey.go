package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/manifest"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// survey implements format.Survey.
type survey struct {
	base     *snapshot
	types    map[int]schema.Type
	archives []*archiveFile
	// strays are the files in the metadata folder that no snapshot leads to.
	strays []store.Info

	mu    sync.Mutex
	files map[namedKey]format.NamedFile
	// lists has the manifests of each snapshot, and mentions what each manifest says.
	lists    map[metadata.SnapshotID][]string
	mentions map[string][]mention
}

type namedKey struct {
	location  string
	partition partitionKey
}

// mention is an entry of a manifest. One of a removed file may have no bounds.
type mention struct {
	location      string
	live, bounded bool
}

// Survey implements format.Table.
func (t *Table) Survey(ctx context.Context, columns []int) (format.Survey, error) {
	if t.trunk != nil {
		return t.trunk.Survey(ctx, columns)
	}
	base, err := t.existing(ctx)
	if err != nil {
		return nil, err
	}
	if err := base.collectable(ctx); err != nil {
		return nil, err
	}
	// The listings come first: whatever is committed by the end of them is then no stray.
	stored, err := store.ListAll(ctx, t.Store(), base.paths.resolve(base.state.Folder()))
	if err != nil {
		return nil, err
	}
	v := &survey{
		files: map[namedKey]format.NamedFile{}, lists: map[metadata.SnapshotID][]string{}, mentions: map[string][]mention{},
	}
	if v.base, err = t.existing(ctx); err != nil {
		return nil, err
	}
	v.types = scalarTypes(v.base.layout.Schema)
	maps.DeleteFunc(v.types, func(id int, _ schema.Type) bool { return !slices.Contains(columns, id) })
	all, err := v.snapshots(ctx)
	if err != nil {
		return nil, err
	}
	if err := inParallel(ctx, len(all), func(i int) error { return v.addSnapshot(ctx, all[i]) }); err != nil {
		return nil, err
	}
	return v, v.addStrays(ctx, stored, all)
}

func (v *survey) Snapshot() format.Snapshot { return v.base }

func (v *survey) Files() []format.NamedFile { return slices.Collect(maps.Values(v.files)) }

func (v *survey) Layouts() (layouts []*format.Layout) {
	for _, former := range v.base.state.Schemas {
		if layout, err := layoutOf(v.base.state.Table, former.ID, v.base.paths); err == nil {
			layouts = append(layouts, layout)
		}
	}
	return layouts
}

// snapshots returns the table's own, and those that were thinned.
func (v *survey) snapshots(ctx context.Context) ([]*metadata.Snapshot, error) {
	all, err := v.base.state.Snapshots()
	if err != nil {
		return nil, v.base.state.damaged(err)
	}
	stored, err := store.ListAll(ctx, v.base.table.Store(), v.base.archiveFolder())
	if err != nil {
		return nil, err
	}
	for _, info := range stored {
		if !strings.HasPrefix(store.Base(info.Location), v.base.state.UUID) {
			continue
		}
		archive, err := v.base.table.readArchive(ctx, info.Location)
		if err != nil {
			return nil, err
		}
		v.archives, all = append(v.archives, archive), append(all, archive.Snapshots...)
	}
	return all, nil
}

// addSnapshot passes over what is missing, since that holds no value.
func (v *survey) addSnapshot(ctx context.Context, of *metadata.Snapshot) error {
	list, err := v.base.readList(ctx, of)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var unread []manifest.File
	v.mu.Lock()
	for _, file := range list {
		location := v.base.paths.resolve(file.Path)
		v.lists[of.ID] = append(v.lists[of.ID], location)
		if _, seen := v.mentions[location]; !seen {
			v.mentions[location], unread = nil, append(unread, file)
		}
	}
	v.mu.Unlock()
	return inParallel(ctx, len(unread), func(i int) error {
		entries, err := v.base.entries(ctx, &unread[i], true)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		v.addEntries(v.base.paths.resolve(unread[i].Path), entries, false)
		return err
	})
}

func (v *survey) addEntries(location string, entries []manifest.Entry, stray bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	mentions := make([]mention, len(entries))
	for i := range entries {
		e := &entries[i]
		named := format.NamedFile{DataFile: v.base.dataFile(e), Stray: stray}
		named.Stats = schema.Pack(trustedStats(e, v.types))
		if e.Content != manifest.Data {
			deletes := v.base.deleteFile(e)
			named.Deletes, named.Columns = deletes.Kind, deletes.Columns
		}
		mentions[i] = mention{named.Path, e.Live(), len(e.Lower)+len(e.Upper) > 0}
		key := namedKey{named.Path, partitionOf(e)}
		if known, seen := v.files[key]; !seen || known.Stats == "" && !stray {
			v.files[key] = named
		}
	}
	v.mentions[location] = mentions
}

// addStrays reads the manifests that failed commits have left, or an expiry that removed no file.
func (v *survey) addStrays(ctx context.Context, stored []store.Info, all []*metadata.Snapshot) error {
	lodger, err := v.base.Lodger(ctx, v.base.paths.folder, stored)
	if lodger != "" || err != nil {
		return err
	}
	used := map[string]bool{v.base.paths.resolve(v.base.state.File): true}
	for _, s := range all {
		used[v.base.paths.resolve(s.ManifestList)] = true
	}
	v.strays = slices.DeleteFunc(stored, func(info store.Info) bool {
		_, listed := v.mentions[info.Location]
		_, inside := store.Within(v.base.paths.folder, info.Location)
		return listed || used[info.Location] || !inside
	})
	return inParallel(ctx, len(v.strays), func(i int) error {
		location := v.strays[i].Location
		if path.Ext(location) != ".avro" || isListName(location) {
			return nil
		}
		encoded, err := v.base.table.Store().ReadAll(ctx, location)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if entries, readable := v.decodeStray(location, encoded); readable {
			v.addEntries(location, entries, true)
		}
		return err
	})
}

func isListName(location string) bool { return strings.HasPrefix(store.Base(location), "snap-") }

func (v *survey) decodeStray(location string, encoded []byte) (entries []manifest.Entry, readable bool) {
	spec, err := manifest.SpecOf(encoded)
	if err == nil {
		entries, err = v.base.decode(encoded, &manifest.File{Path: location, SpecID: spec, Uncounted: true}, true)
	}
	return entries, err == nil
}
