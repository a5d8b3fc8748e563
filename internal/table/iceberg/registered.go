package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// Only a catalog knows which of its table's metadata files have been committed. If the
// folder were used too, neither side would see the other's commits, and a vacuum on one
// would remove the other's rows. So a catalog's table is refused by its folder, and where
// other software has registered a folder's table, whichever side commits first shuts the other out.

// managerProperty names the catalog of a table whose files may look like a folder's.
const managerProperty = "lakeweir.catalog"

// MarkManaged has a commit record its catalog, which may name its files vN.metadata.json.
// base is nil for a new table.
func MarkManaged(base *State, update *metadata.Update, catalog string) {
	if base == nil || base.isFolders() && update.Snapshot != nil {
		update.SetProperties[managerProperty] = catalog
	}
}

// IsFoldersVersion reports whether a catalog's table is at a version that was committed by path.
func IsFoldersVersion(of format.Snapshot) bool {
	state := StateOf(of)
	return state != nil && state.isFolders()
}

func (s *State) isFolders() bool { return versionOf(s.File) > 0 && s.Properties[managerProperty] == "" }

func ofCatalog(catalog, file string) error {
	return option.Errorf("opening this table by its folder is %w: only %s knows which of its files are committed; "+
		"name the table there, with {catalog}, or to read one version give its metadata file, such as %s", format.ErrUnsupported, catalog, file)
}

// checkUnmanaged looks at the last numbered version of a folder for signs of a catalog.
func (p *folderPointer) checkUnmanaged(ctx context.Context, state *State, hint string) error {
	if catalog := state.Properties[managerProperty]; catalog != "" {
		return ofCatalog("the catalog that has it as "+catalog, state.File)
	}
	// All who write by path leave a hint, though we may have been killed just before.
	head, _ := state.Snapshot(state.Current)
	if hint != "" || head != nil && head.Summary[summaryID] != "" {
		return nil
	}
	// Spark's hint is missing for a moment after each commit.
	hinted, err := exists(ctx, p.store, store.Join(p.folder, hintName))
	if !hinted {
		state.readOnly = option.Errorf("writing by path to a folder without %s is %w, since a catalog may have the table; "+
			"name it there, with {catalog}, or if no catalog has it, put %d into %s",
			hintName, format.ErrUnsupported, state.version, store.Join(p.folder, hintName))
	}
	return err
}

// checkNotTakenOver refuses a folder to which a catalog has committed.
func (t *Table) checkNotTakenOver(ctx context.Context) error {
	p, byPath := t.pointer.(*folderPointer)
	if !byPath {
		return nil
	}
	return p.checkNotTakenOver(ctx)
}

// A catalog numbers its files from 00000, which sort before nearly all manifests, so
// the listing is short.
func (p *folderPointer) checkNotTakenOver(ctx context.Context) error {
	const first = "00"
	for info, err := range p.store.List(ctx, p.folder, store.ListOptions{After: first}) {
		if err != nil || !strings.HasPrefix(store.Base(info.Location), first) {
			return err
		}
		if IsMetadataFile(info.Location) && !isUncommitted(info.Location) {
			return takenOver(info.Location)
		}
	}
	return nil
}

func takenOver(file string) error {
	return option.Errorf("a catalog has written %s, so using the table by path would miss commits, and is %w; "+
		"name the table in its catalog, with {catalog}, or remove such files if no catalog has it", file, format.ErrUnsupported)
}

// amongCatalogFiles reads a folder that has only a catalog's files. That takes a hint
// that names one of them, or a copy, which has no catalog, with one newest file.
func (p *folderPointer) amongCatalogFiles(ctx context.Context, files []string, hint string) (*State, error) {
	hinted := slices.IndexFunc(files, func(file string) bool {
		name := store.Base(file)
		return name == hint || name == hint+metadataSuffix || name == "v"+hint+metadataSuffix
	})
	if hinted >= 0 {
		files = files[hinted : hinted+1]
	}
	slices.SortFunc(files, func(a, b string) int { return catalogVersionOf(b) - catalogVersionOf(a) })
	file := files[0]
	state, err := ReadState(ctx, p.store, file)
	if err != nil {
		return nil, err
	}
	state.readOnly = ofCatalog("its catalog", file)
	where, err := newPaths(state.Location, store.Dir(p.folder))
	alone := len(files) == 1 || catalogVersionOf(files[1]) < catalogVersionOf(file) && catalogVersionOf(files[len(files)-1]) >= 0
	if hinted >= 0 || err == nil && where.moved() && alone {
		return state, nil
	}
	return nil, state.readOnly
}

// catalogVersionOf returns the N of NNNNN-uuid.metadata.json, or -1.
func catalogVersionOf(file string) int {
	digits, _, _ := strings.Cut(store.Base(file), "-")
	if version, err := strconv.Atoi(digits); err == nil {
		return version
	}
	return -1
}

// readRegistered is ReadState for the file that a catalog points to. The state is
// read-only if it is a folder's version, and the folder has gone on from there.
func readRegistered(ctx context.Context, st store.Store, file string) (*State, error) {
	state, err := ReadState(ctx, st, file)
	if err != nil || versionOf(file) == 0 {
		return state, err
	}
	folder, err := folderOfFile(st, file)
	if err != nil {
		return nil, err
	}
	later, err := folder.find(ctx, versionOf(file)+1)
	if later != "" {
		state.readOnly = overtaken(later)
	}
	return state, err
}

// LoadRegistered is readRegistered for a catalog that writes its own files. Those may
// be numbered as a folder's are, so only a hint that is ahead shows a commit by path.
func LoadRegistered(ctx context.Context, st store.Store, load func(context.Context) (*State, error)) (*State, error) {
	state, err := load(ctx)
	if state == nil || versionOf(state.File) == 0 {
		return state, err
	}
	folder, err := folderOfFile(st, state.File)
	if err != nil {
		return nil, err
	}
	// Some catalogs let nobody ask for a file that they do not know.
	hint, err := folder.hint(ctx)
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	if parseVersion(hint) <= versionOf(state.File) {
		return state, nil
	}
	// The hint may be the catalog's own, from a commit since we asked.
	again, err := load(ctx)
	if again != nil && again.File == state.File {
		again.readOnly = overtaken(folder.file(parseVersion(hint), metadataSuffix))
	}
	return again, err
}

func folderOfFile(st store.Store, file string) (*folderPointer, error) {
	location, err := store.Canonical(file)
	if err != nil {
		return nil, err
	}
	return &folderPointer{store: st, folder: store.Dir(location)}, nil
}

func overtaken(later string) error {
	return fmt.Errorf("%s was committed by path after the table was registered, so writing through the catalog would lose it, "+
		"and is %w; drop its name, and register it again at its latest version", later, format.ErrUnsupported)
}
