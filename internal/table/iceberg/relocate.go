package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/manifest"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// relocation writes anew each file that names another by its old location: manifest lists,
// manifests and deletes by position. Snapshots keep their ids and numbers. It touches nothing
// outside the table's present folder, so the table that this may be a copy of stays as it is.
type relocation struct {
	*snapshot
	files   *newFiles
	written int
	// manifests and deletes hold what stands for each old file.
	manifests map[manifestKey]*manifest.File
	deletes   map[string][]manifest.Entry
	replaced  []string
}

// Relocate returns where a table was, or "" if it has not been moved or is of another format.
func Relocate(ctx context.Context, latest format.Snapshot) (from string, err error) {
	s, isIceberg := latest.(*snapshot)
	if !isIceberg || !s.paths.moved() {
		return "", nil
	}
	if err := cmp.Or(s.readOnly, s.state.readOnly, s.table.checkNotTakenOver(ctx)); err != nil {
		return "", err
	}
	r := &relocation{snapshot: s, files: newFilesIn(s.table.Store()), manifests: map[manifestKey]*manifest.File{}, deletes: map[string][]manifest.Entry{}}
	if err := r.run(ctx); err != nil {
		if !errors.Is(err, format.ErrUnknownOutcome) && !errors.Is(err, format.ErrLostRace) {
			r.files.discard(ctx)
		}
		return "", err
	}
	// Thinned snapshots are not written anew, and would lead to the old location.
	thinned, err := store.ListAll(ctx, s.table.Store(), s.archiveFolder())
	r.replaced = append(r.replaced, lists.Map(thinned, func(info store.Info) string { return info.Location })...)
	r.replaced = slices.DeleteFunc(r.replaced, func(location string) bool {
		_, inside := store.Within(s.paths.folder, location)
		return !inside
	})
	return s.paths.recorded, errors.Join(err, deleteAll(ctx, s.table.Store(), r.replaced...))
}

func (r *relocation) run(ctx context.Context) error {
	all, err := r.state.Snapshots()
	if err != nil {
		return r.state.damaged(err)
	}
	moved, err := lists.TryMap(all, func(s *metadata.Snapshot) (*metadata.Snapshot, error) {
		moved, err := r.moveSnapshot(ctx, *s)
		if errors.Is(err, fs.ErrNotExist) && s.ID != r.state.Current && s.ManifestList != "" {
			// An old version that could not be read stays so.
			broken := *s
			broken.ManifestList = r.move(s.ManifestList)
			return &broken, nil
		}
		return moved, err
	})
	if err = errors.Join(err, r.files.sync(ctx)); err != nil {
		return err
	}
	base := *r.state
	if base.Table, err = r.state.Relocated(moved, r.move); err != nil {
		return r.state.damaged(err)
	}
	_, err = r.table.pointer.Swap(ctx, &base, &metadata.Update{Time: nowAfter(base.Table)})
	return err
}

// move leaves as it is a path outside the table, such as that of a file added in place.
func (r *relocation) move(recorded string) string {
	location := r.paths.resolve(strings.TrimRight(recorded, "/") + "/x")
	if _, inside := store.Within(r.paths.folder, location); inside {
		return store.Dir(location)
	}
	return recorded
}

// put returns the new file's location.
func (r *relocation) put(ctx context.Context, folder, form string, body []byte) string {
	r.written++
	location := store.Join(folder, fmt.Sprintf(form, r.files.id, r.written))
	r.files.put(ctx, location, body)
	return location
}

func (r *relocation) metadataFolder() string { return store.Join(r.paths.folder, metadataFolder) }

func (r *relocation) moveSnapshot(ctx context.Context, s metadata.Snapshot) (*metadata.Snapshot, error) {
	list, err := r.readList(ctx, &s)
	if err != nil {
		return nil, err
	}
	var moved []manifest.File
	for i := range list {
		file, known := r.manifests[keyFor(&list[i])]
		if !known {
			if file, err = r.moveManifest(ctx, list[i]); err != nil {
				return nil, err
			}
			r.manifests[keyFor(&list[i])] = file
		}
		if file != nil {
			moved = append(moved, *file)
		}
	}
	if s.ManifestList != "" {
		r.replaced = append(r.replaced, r.paths.resolve(s.ManifestList))
	}
	body := manifest.WriteList(r.state.FormatVersion, &s, moved)
	s.ManifestList, s.Manifests = r.put(ctx, r.metadataFolder(), fmt.Sprintf("snap-%d-%%[2]d-%%[1]s.avro", s.ID), body), nil
	return &s, nil
}

// moveManifest returns nil for one without entries.
func (r *relocation) moveManifest(ctx context.Context, old manifest.File) (*manifest.File, error) {
	entries, err := r.readManifest(ctx, &old, true)
	if err != nil {
		return nil, err
	}
	var moved []manifest.Entry
	for _, e := range entries {
		// An added file is written without its sequence number, and would get the manifest's.
		if e.Status == manifest.Added && e.Sequence != old.Sequence {
			e.Status = manifest.Existing
		}
		replacements, err := r.moveEntry(ctx, e)
		if err != nil {
			return nil, err
		}
		moved = append(moved, replacements...)
	}
	r.replaced = append(r.replaced, r.paths.resolve(old.Path))
	if len(moved) == 0 {
		return nil, nil
	}
	by := &metadata.Snapshot{ID: metadata.SnapshotID(old.Snapshot), Sequence: old.Sequence}
	body, file, err := manifest.Write(r.state.Table, by, r.layout.SpecByID(old.SpecID), moved)
	if err != nil {
		return nil, err
	}
	file.Path, file.FirstRowID = r.put(ctx, r.metadataFolder(), "%s-m%d.avro", body), old.FirstRowID
	return &file, nil
}

func (r *relocation) moveEntry(ctx context.Context, e manifest.Entry) ([]manifest.Entry, error) {
	if e.Content == manifest.PositionDeletes {
		moved, err := r.moveDeletes(ctx, e)
		if e.Live() || !errors.Is(err, fs.ErrNotExist) {
			return moved, err
		}
		e.Metrics = manifest.Metrics{}
		if e.Referenced != "" {
			e.Referenced = r.move(e.Referenced)
		}
	}
	e.Path = r.move(e.Path)
	return []manifest.Entry{e}, nil
}
