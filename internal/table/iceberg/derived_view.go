package iceberg

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// forgetEvery spares most commits the decoding of all snapshots.
const forgetEvery = 20

// view implements format.View.
type view struct {
	*Derived
	// base is nil where there is no metadata.
	base  *snapshot
	shown format.Shown
}

func (v *view) Shown() format.Shown { return v.shown }

func (v *view) Files(ctx context.Context) ([]format.LiveFile, error) {
	return v.base.Files(ctx, format.FileQuery{})
}

// Continues holds if the leading side has evolved as Iceberg could have. Delta can also
// replace its partitioning, and give an id or a name to another column.
func (v *view) Continues(lead format.Snapshot) bool {
	if v.shown.Ref == format.NoTable || v.shown.TableID != lead.Ref().TableID {
		return false
	}
	table, was, layout := v.base.state.Table, v.base.layout, lead.Layout()
	columns := derivedColumns(layout)
	changes := format.Evolution(was.Schema, columns)
	known := describeColumns(&format.Layout{}, table, -1)
	returns := func(c format.FieldChange) bool { return c.New.Required || known[c.New.ID].Kind != "" }
	unreadable := func(c format.FieldChange) bool { return !format.ReadsInBoth(c.Old.Type, c.New.Type) }
	_, sameNames := mappingFor(table, layout)
	return sameNames && len(changes.Tightened) == 0 &&
		!slices.ContainsFunc(changes.Added, returns) && !slices.ContainsFunc(changes.Retyped, unreadable) &&
		slices.EqualFunc(was.Spec.Fields, layout.Spec.Fields, sameTerm) && checkPartitionNames(table.Spec(table.SpecID), columns) == nil
}

// derivedColumns returns the leading side's columns in Iceberg's types. How they get their values is the leader's concern.
func derivedColumns(lead *format.Layout) schema.Schema {
	return storable(lead.Schema, nil, metadata.NewestFormat).Rewrite(func(f *schema.Field) { f.Identity = nil })
}

// mappingFor returns the names by which files without field ids are read, and whether
// each field still has the one that it had.
func mappingFor(table *metadata.Table, lead *format.Layout) (mapping metadata.Mapping, same bool) {
	stored := lead.Schema.Rewrite(func(f *schema.Field) { f.Name = f.StoredName() })
	mapping, err := metadata.ParseMapping(table.Properties)
	mapping, taken := mapping.Extend(stored)
	same = err == nil && len(taken) == 0
	for _, f := range mapping.Alias(stored).All() {
		same = same && len(f.Aliases) == 1
	}
	return mapping, same
}

func (v *view) Publish(ctx context.Context, p *format.Publication) error {
	a := &attempt{table: v.table, change: &p.Change, files: newFilesIn(v.table.Store()), tally: newTally()}
	before, err := v.define(a, p)
	if err != nil {
		return err
	}
	if p.Afresh && p.TouchesFiles() {
		// With no snapshot before it, every row is new.
		p.Operation = format.Overwrite
	}
	// Beside the folder that each look lists, not in it.
	a.manifestFolder = store.Join(a.next.Folder(), "manifests")
	a.snapshot = a.newSnapshot()
	list, err := a.writeSnapshot(ctx)
	if err == nil && a.base != nil && a.snapshot.Sequence%forgetEvery == 0 {
		a.update.RemoveSnapshots, err = snapshotsUpTo(a.base.state.Table, a.snapshot.Sequence-format.KeptDerived)
	}
	if err != nil {
		a.files.discard(ctx)
		return err
	}
	a.snapshot.Summary[summaryShown] = string(metadata.Marshal(format.ShownOf(p.Lead)))
	a.update.Snapshot, a.update.Time = a.snapshot, a.snapshot.Time
	v.table.manifests.putList(a.snapshot.ManifestList, list)
	err = v.swap(ctx, before, a.update)
	if errors.Is(err, format.ErrLostRace) && v.lostToAnother(ctx, a.snapshot) {
		a.files.discard(ctx)
	}
	return err
}

// lostToAnother is false if the race may have been lost to a repeat of the same request.
func (v *view) lostToAnother(ctx context.Context, ours *metadata.Snapshot) bool {
	now, err := v.look(ctx)
	return err == nil && now.base != nil && !now.base.state.HasSnapshot(ours.ID) && now.base.state.LastSequence < ours.Sequence+format.KeptDerived
}

func snapshotsUpTo(table *metadata.Table, sequence int64) (ids []metadata.SnapshotID, err error) {
	all, err := table.Snapshots()
	for _, s := range all {
		if s.Sequence <= sequence {
			ids = append(ids, s.ID)
		}
	}
	return ids, err
}

// define gives an attempt the leading side's columns and partitioning, and returns the state that it follows.
func (v *view) define(a *attempt, p *format.Publication) (before *State, err error) {
	lead, location := p.Lead.Layout(), v.table.folder
	table, was, nextSchemaID := &metadata.Table{LastPartitionID: metadata.FirstPartitionID - 1}, &format.Layout{}, 0
	var base *metadata.Table
	if v.base != nil {
		before = new(*v.base.state)
		for _, s := range before.Schemas {
			nextSchemaID = max(nextSchemaID, s.ID+1)
		}
		if p.Afresh {
			before.Table = before.Emptied()
		} else {
			a.base, a.start, a.parent, was = v.base, v.base, v.base.head, v.base.layout
		}
		base, table = before.Table, before.Table
	}
	version := max(lead.FormatVersion, table.FormatVersion, defaultFormatVersion)
	columns := derivedColumns(lead)
	a.update = &metadata.Update{
		// A side that is derived again is the same table to whoever has it open.
		UUID:     cmp.Or(table.UUID, uuid.NewSHA1(uuid.NameSpaceOID, []byte(p.Lead.Ref().TableID)).String()),
		Location: location, FormatVersion: version, LastColumnID: columns.MaxID(),
		Schema: schemaFor(table, columns, identifiersFor(&format.Layout{}, columns, lead.Key)), Order: orderFor(table, was, nil, columns),
		SetProperties: derivedProperties(table, p.Lead),
	}
	if p.Afresh {
		// Some readers remember a schema by its id.
		a.update.Schema.ID = nextSchemaID
	}
	if a.update.Spec, err = specFor(table, was, lead.Spec.Fields, columns, version); err != nil {
		return nil, err
	}
	if a.paths, err = newPaths(location, location); err != nil {
		return nil, err
	}
	a.next, a.layout, err = preview(base, a.update, a.paths)
	return before, err
}

func derivedProperties(table *metadata.Table, lead format.Snapshot) map[string]string {
	folder := store.Join(lead.Layout().Location, derivedFolder)
	mapping, _ := mappingFor(table, lead.Layout())
	return map[string]string{
		metadata.MappingProperty: string(metadata.Marshal(mapping)),
		metadata.TrimProperty:    "true",
		"write.data.path":        store.Join(folder, "deletes"),
		// Java commits to no table by path that has the first of these, and pyiceberg to none
		// whose provider it cannot load. With the last, Java neither expires nor purges files.
		"write.metadata.path":             folder,
		"write.py-location-provider.impl": "write_to_the_delta_table.instead",
		"gc.enabled":                      "false",
		// UniForm's readers tell by these how far the conversion has come.
		"delta-version":   strconv.FormatInt(lead.Ref().Version, 10),
		"delta-timestamp": strconv.FormatInt(time.Now().UnixMilli(), 10),
	}
}
