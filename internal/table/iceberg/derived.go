package iceberg

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

const (
	// derivedFolder has all files of a derived side but vN.metadata.json. Every vacuum of a
	// Delta table passes over a name that starts with an underscore.
	derivedFolder = "_iceberg"
	// derivedProperty holds the N of the metadata file that we set it in. In any other
	// file it shows that somebody else has written.
	derivedProperty = "lakeweir.derived"
	// summaryShown holds a snapshot's format.Shown.
	summaryShown = "lakeweir.shows"
)

// Derived implements format.Derived for a table that Delta leads.
type Derived struct {
	table  *Table
	folder *folderPointer
	// uniForm says that Spark converts the table too, into files that a catalog names.
	uniForm bool
}

// OpenDerived returns the Iceberg side of the Delta table in a folder.
func OpenDerived(st store.Store, location string, uniForm bool) *Derived {
	table := Open(st, location)
	return &Derived{table: table, folder: table.pointer.(*folderPointer), uniForm: uniForm}
}

// IsDerived reports whether a snapshot is of the Iceberg side of a Delta table.
func IsDerived(s format.Snapshot) bool {
	existing, exists := s.(*snapshot)
	return exists && existing.state.Properties[derivedProperty] != ""
}

func (s *snapshot) derivedErr() error {
	return fmt.Errorf("writing to this Iceberg table is %w: it is derived from the Delta table at %s, which takes the writes",
		format.ErrUnsupported, s.paths.folder)
}

// Look implements format.Derived.
func (d *Derived) Look(ctx context.Context) (format.View, error) { return d.look(ctx) }

func (d *Derived) look(ctx context.Context) (*view, error) {
	v := &view{Derived: d, shown: format.Shown{Ref: format.NoTable}}
	recent := d.table.recent.Load()
	state, err := d.load(ctx, recent)
	if state == nil || err != nil {
		return v, err
	}
	ours := state.Properties[derivedProperty] == strconv.Itoa(state.version)
	if !ours && !d.uniForm {
		return nil, d.foreign(state.File)
	}
	if v.base = recent; recent == nil || recent.state != state {
		if v.base, err = d.table.remember(state); err != nil {
			return nil, err
		}
	}
	if !ours || v.base.head == nil || v.base.paths.moved() {
		return v, nil
	}
	if v.base != recent {
		// Its writer may have died before the hint, beyond which some readers do not look.
		if err := d.folder.repairHint(ctx, state.File); err != nil {
			return nil, err
		}
	}
	v.shown, err = format.ParseShown([]byte(v.base.head.Summary[summaryShown]))
	return v, err
}

// load returns the highest version, or nil. Under UniForm that may be one of Spark's.
func (d *Derived) load(ctx context.Context, recent *snapshot) (*State, error) {
	// A catalog in which the side is registered commits to the folder for metadata.
	for info, err := range d.table.Store().List(ctx, store.Join(d.table.folder, derivedFolder), store.ListOptions{}) {
		if err != nil {
			return nil, err
		}
		if IsMetadataFile(info.Location) {
			return nil, d.foreign(info.Location)
		}
	}
	highest, others, err := d.folder.list(ctx)
	slices.SortFunc(others, func(a, b string) int { return catalogVersionOf(b) - catalogVersionOf(a) })
	switch {
	case err != nil || highest == "" && len(others) == 0:
		return nil, err
	case len(others) > 0 && !d.uniForm:
		return nil, d.foreign(others[0])
	case len(others) > 0 && catalogVersionOf(others[0]) >= versionOf(highest):
		highest = others[0]
	}
	text, err := d.folder.readIfThere(ctx, highest)
	switch {
	case err != nil:
		return nil, err
	case text == nil:
		return nil, format.ErrLostRace
	case recent != nil && recent.state.File == highest && slices.Equal(recent.state.text, text):
		return recent.state, nil
	}
	state, err := parseState(highest, text)
	if err == nil {
		state.version = max(versionOf(highest), catalogVersionOf(highest))
	}
	return state, err
}

func (d *Derived) foreign(file string) error {
	return fmt.Errorf("another engine has written %s, but %w; copy any rows that only Iceberg shows, then remove %s and %s, which are derived again",
		file, format.ErrForeignSide, d.folder.folder, store.Join(d.table.folder, derivedFolder))
}

// Accepts implements format.Derived.
func (d *Derived) Accepts(lead *format.Layout) error {
	if err := checkDottedNames(lead.Schema); err != nil {
		return err
	}
	if err := checkTypes(derivedColumns(lead), max(lead.FormatVersion, defaultFormatVersion)); err != nil {
		return err
	}
	return checkNewNames(&metadata.Table{}, nil, lead.Schema)
}

// swap publishes the metadata file that follows base, which is nil for the first.
func (d *Derived) swap(ctx context.Context, base *State, update *metadata.Update) error {
	version := 1
	if base != nil {
		version += base.version
	}
	update.SetProperties[derivedProperty] = strconv.Itoa(version)
	state, err := d.folder.Swap(ctx, base, update)
	if err == nil {
		_, err = d.table.remember(state)
	}
	if err != nil {
		return err
	}
	return d.folder.Tidy(ctx, state, true)
}

// Expire implements format.Derived.
func (d *Derived) Expire(ctx context.Context, options format.ExpireOptions) (*format.Expiry, error) {
	expiry := &format.Expiry{Leftover: func(relative string) bool {
		return strings.HasPrefix(relative, derivedFolder+"/") && containsUUID(store.Base(relative))
	}}
	v, err := d.look(ctx)
	if err != nil || v.shown.Ref == format.NoTable {
		return expiry, err
	}
	state := v.base.state
	plan, err := planExpiry(state.Table, options.Cutoff)
	if err != nil {
		return nil, state.damaged(err)
	}
	_, needed, released, err := v.base.reachAround(ctx, plan)
	if err != nil {
		return nil, err
	}
	if !options.DryRun && len(plan.RemoveSnapshots) > 0 {
		plan.SetProperties = map[string]string{}
		err = d.swap(ctx, state, plan)
	}
	expiry.Needed, expiry.Released = needed.files, slices.Collect(maps.Keys(released.files))
	return expiry, err
}

// Forget implements format.Derived. An attempt whose files were there before the fresh
// version has lost its race, so they are safe to remove.
func (d *Derived) Forget(ctx context.Context, publishAfresh func() error) error {
	earlier, err := d.ownFiles(ctx)
	if err != nil {
		return err
	}
	if d.uniForm {
		converted, err := store.ListAll(ctx, d.table.Store(), d.folder.folder)
		if err != nil {
			return err
		}
		for _, info := range converted {
			if path.Ext(info.Location) == ".avro" {
				earlier = append(earlier, info.Location)
			}
		}
	}
	if err := publishAfresh(); err != nil {
		return err
	}
	return deleteAll(ctx, d.table.Store(), earlier...)
}

func (d *Derived) ownFiles(ctx context.Context) ([]string, error) {
	files, err := store.ListAll(ctx, d.table.Store(), store.Join(d.table.folder, derivedFolder))
	return lists.Map(files, func(file store.Info) string { return file.Location }), err
}

// IsOfDerivedSide reports whether a path, relative to a Delta table's folder, is of its Iceberg side.
func IsOfDerivedSide(relative string) bool {
	return strings.HasPrefix(relative, derivedFolder+"/") || relative == metadataFolder+"/"+hintName
}

// Remove implements format.Derived.
func (d *Derived) Remove(ctx context.Context) error {
	st := d.table.Store()
	highest, _, err := d.folder.list(ctx)
	if err != nil {
		return err
	}
	if err := st.Delete(ctx, store.Join(d.folder.folder, hintName)); err != nil {
		return err
	}
	if err := d.folder.trim(ctx, versionOf(highest)); err != nil {
		return err
	}
	files, err := d.ownFiles(ctx)
	if err != nil {
		return err
	}
	return deleteAll(ctx, st, files...)
}
