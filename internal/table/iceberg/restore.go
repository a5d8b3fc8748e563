package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
	"github.com/lakeweir/lakeweir/internal/table/property"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// A restore is a child of the snapshot that it brings back, so other engines see a rollback
// and an empty commit. As a child of the latest it would have to add files again that an
// ancestor has removed, and Iceberg's Java library deletes those when that ancestor expires.
// Our own history goes on through the snapshot that the restore replaced.
const (
	summaryReplaced     = "lakeweir.replaced-snapshot-id"
	summaryRestores     = "lakeweir.restored-version"
	summaryFilesAdded   = "lakeweir.files-added"
	summaryFilesRemoved = "lakeweir.files-removed"
	// summarySettings holds the settings that Iceberg keeps only for the table's latest version.
	summarySettings = "lakeweir.settings"
	// longGuesses is the length beyond which a list of columns would swell every snapshot.
	longGuesses = 512
)

// predecessor returns the snapshot before one in our history, or NoSnapshot.
func predecessor(s *metadata.Snapshot) metadata.SnapshotID {
	if replaced, restores := s.Count(summaryReplaced); restores {
		return metadata.SnapshotID(replaced)
	}
	return s.ParentID()
}

// settings are those that go back with a restore, beside the schema.
type settings struct {
	versioned
	Spec       int               `json:"spec,omitempty"`
	Order      int               `json:"order,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	// Long names the properties that are left out for their length, and stay as they are.
	Long []string `json:"long,omitempty"`
}

func goesBack(key string) bool { return property.DescribesRows(key) || key == firstIDsProperty }

func settingsOf(table *metadata.Table) *settings {
	s := &settings{Spec: table.SpecID, Order: table.OrderID, Properties: property.Reverted(nil, table.Properties, goesBack)}
	for _, key := range []string{format.GuessedProperty, format.BlankProperty} {
		if len(s.Properties[key]) > longGuesses {
			delete(s.Properties, key)
			s.Long = append(s.Long, key)
		}
	}
	return s
}

// settingsAt returns nil if neither a snapshot nor the metadata file that added it tells them.
func (s *snapshot) settingsAt(ctx context.Context, at *metadata.Snapshot) (*settings, error) {
	if text, recorded := at.Summary[summarySettings]; recorded {
		var found settings
		err := json.Unmarshal([]byte(text), &found)
		if err := cmp.Or(found.check(), err); err != nil {
			return nil, s.state.damaged(fmt.Errorf("%s: %w", summarySettings, err))
		}
		return &found, nil
	}
	file, err := s.state.FirstFileSince(at.Time)
	if err != nil || file == "" {
		return nil, err
	}
	then, err := ReadState(ctx, s.table.Store(), s.paths.resolve(file))
	if errors.Is(err, fs.ErrNotExist) || err == nil && then.Current != at.ID {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return settingsOf(then.Table), nil
}

func (s *snapshot) Revert(ctx context.Context, earlier format.Ref) (*format.Layout, error) {
	target, err := s.find(ctx, earlier)
	if err != nil {
		return nil, err
	}
	update, known, err := s.reversion(ctx, target)
	if err != nil {
		return nil, err
	}
	_, layout, err := preview(s.state.Table, update, s.paths)
	if err != nil {
		return nil, err
	}
	layout.Assumed = !known
	return layout, nil
}

// reversion returns the update that brings back a snapshot's definition, and whether all of it is known.
func (s *snapshot) reversion(ctx context.Context, target *metadata.Snapshot) (update *metadata.Update, known bool, err error) {
	table := s.state.Table
	then, err := s.settingsAt(ctx, target)
	if err != nil {
		return nil, false, err
	}
	known = then != nil
	if !known {
		then = settingsOf(table)
	}
	update = &metadata.Update{LastColumnID: table.LastColumnID}
	if target.SchemaID != nil && *target.SchemaID != table.SchemaID && table.Schema(*target.SchemaID) != nil {
		if update.Schema, err = s.revertedSchema(table.Schema(*target.SchemaID)); err != nil {
			return nil, false, err
		}
	}
	if then.Spec != table.SpecID {
		update.Spec = table.Spec(then.Spec)
	}
	if then.Order != table.OrderID {
		update.Order = table.Order(then.Order)
	}
	wanted := property.Reverted(table.Properties, then.Properties, func(key string) bool { return goesBack(key) && !slices.Contains(then.Long, key) })
	update.SetProperties, update.RemoveProperties = property.Difference(table.Properties, wanted)
	return update, known, nil
}

// revertedSchema keeps a later column that the table has since been partitioned by. Other
// engines cannot open a table with a partition spec whose column is gone.
func (s *snapshot) revertedSchema(earlier *metadata.Schema) (*metadata.Schema, error) {
	columns, err := earlier.Columns()
	if err != nil {
		return nil, s.state.damaged(err)
	}
	had := len(columns)
	for path, field := range s.layout.Schema.All() {
		if found, _ := columns.Find(field.ID); found != nil || len(partitionFieldsOf(s.layout, field.ID)) == 0 {
			continue
		}
		if len(path) > 1 || columns.Index(field.Name) >= 0 {
			return nil, fmt.Errorf("going back to before column %q is %w in Iceberg, since the table is or was partitioned by it; "+
				"scan that version, and load its rows", s.layout.Schema.NameOf(field.ID), format.ErrUnsupported)
		}
		field.Required, field.Initial = false, schema.Value{}
		columns = append(columns, field)
	}
	if len(columns) == had {
		return earlier, nil
	}
	return schemaFor(s.state.Table, columns, earlier.Identifiers), nil
}

// take makes the new snapshot a child of the one whose files it gets.
func (a *attempt) take(ctx context.Context) error {
	taken, err := a.base.find(ctx, a.change.Takes.Ref)
	if err != nil {
		return err
	}
	a.parent = taken
	if a.start, err = a.table.earlier(a.base, taken); err != nil {
		return err
	}
	a.paths, a.update = a.base.paths, &metadata.Update{SetProperties: map[string]string{}}
	if a.change.Operation == format.Restore {
		if a.update, _, err = a.base.reversion(ctx, taken); err != nil {
			return err
		}
	}
	if a.base.state.HasSnapshot(taken.ID) {
		a.update.Needs = []metadata.SnapshotID{taken.ID}
	}
	a.next, a.layout, err = preview(a.base.state.Table, a.update, a.paths)
	return err
}

// startingPositions returns those that the new snapshot has unless the change moves them.
func (a *attempt) startingPositions(ctx context.Context) (positions, error) {
	starting := positions{}
	if a.base == nil {
		return starting, nil
	}
	before, err := a.start.positions(ctx)
	maps.Copy(starting, before)
	if err != nil || a.change.Operation != format.Restore {
		return starting, err
	}
	undone, err := a.base.positions(ctx)
	for app, last := range undone {
		p, found := starting[app]
		if !found {
			p = format.NoPosition(app)
		}
		starting[app] = p.After(max(last.N, last.Undone))
	}
	return starting, err
}

// recordWayBack notes what a later restore needs to know, and what this one has replaced.
func (a *attempt) recordWayBack() {
	summary := a.snapshot.Summary
	summary[summarySettings] = string(metadata.Marshal(settingsOf(a.next)))
	if a.change.Operation != format.Restore {
		return
	}
	counts := a.change.Counts()
	for key, n := range map[string]int64{
		summaryReplaced: int64(a.base.headID()), summaryRestores: a.parent.Sequence, summaryBytesAdded: counts.BytesAdded,
		summaryRowsAdded: counts.RowsAdded, summaryRowsDeleted: counts.RowsDeleted,
		summaryFilesAdded: counts.FilesAdded, summaryFilesRemoved: counts.FilesRemoved,
	} {
		summary[key] = strconv.FormatInt(n, 10)
	}
}
