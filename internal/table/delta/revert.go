package delta

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/property"
)

// Revert implements format.Snapshot.
func (s *snapshot) Revert(ctx context.Context, earlier format.Ref) (*format.Layout, error) {
	target, err := s.table.at(ctx, earlier.Version)
	if err != nil {
		return nil, err
	}
	reverted, err := s.revert(ctx, target)
	if err != nil {
		return nil, err
	}
	return reverted.layout, nil
}

func goesBack(key string) bool {
	return property.DescribesRows(key) || slices.Contains([]string{propSortBy, propStatsColumns, propMappingMode, propMaxColumnID}, key)
}

// revert returns the shape that a restore gives the table. As in Spark, the protocol never
// goes down, and no column id or identity value is given out twice.
func (s *snapshot) revert(ctx context.Context, target *snapshot) (*shape, error) {
	if target.metadata.ID != s.metadata.ID {
		return nil, fmt.Errorf("the table has been replaced since version %d: %w", target.version, format.ErrHistoryGone)
	}
	m := *s.metadata
	m.PartitionColumns = target.metadata.PartitionColumns
	m.Configuration = property.Reverted(s.shape.properties, target.shape.properties, goesBack)
	if last := s.shape.properties.number(propMaxColumnID, 0); target.shape.mapped && last > m.Configuration.number(propMaxColumnID, 0) {
		m.Configuration[propMaxColumnID] = strconv.FormatInt(last, 10)
	}
	marks, err := s.marksSince(ctx, target)
	if err != nil {
		return nil, err
	}
	m.SchemaString = target.metadata.SchemaString
	if len(marks) > 0 {
		marked, err := target.shape.withMarks(marks)
		if err != nil {
			return nil, err
		}
		m.SchemaString = marked.SchemaString
	}
	for _, f := range features {
		// The old files may need what has been dropped. A version that lists no features implies more than it uses.
		if target.protocol.MinWriterVersion >= listingWriter && target.protocol.supports(f.name) && !s.protocol.supports(f.name) {
			return nil, fmt.Errorf("going back to before the Delta feature %s was dropped is %w", f.name, format.ErrUnsupported)
		}
	}
	clustered := target.shape.clustering
	if clustered == nil && s.shape.clustering != nil {
		clustered = &domain{Domain: clusteringDomain, Configuration: `{"clusteringColumns":[]}`}
	}
	reverted, err := newShape(s.table.location, s.protocol, &m, clustered)
	if err != nil {
		return nil, err
	}
	if reverted.mapped != target.shape.mapped {
		return nil, fmt.Errorf("going back to before the Delta feature %s was dropped is %w", columnMapping, format.ErrUnsupported)
	}
	return reverted, reverted.writable()
}

// marksSince returns an earlier version's marks, as far as its identity columns have come
// since. One that has been dropped, or started again, has its last mark in the log.
func (s *snapshot) marksSince(ctx context.Context, earlier *snapshot) (format.Marks, error) {
	then, marks := earlier.shape, format.Marks{}
	maps.Copy(marks, then.layout.Marks)
	open := maps.Clone(then.layout.Rows.Identity)
	take := func(later columns) {
		for id, identity := range open {
			_, column := then.fields.Find(id)
			mark, has := later.markOf(column.StoredName())
			before, had := marks[id]
			if has && (!had || mark == before || (mark > before) == (identity.Step > 0)) {
				marks[id] = mark
				delete(open, id)
			}
		}
	}
	take(s.shape.columns)
	for version := s.version; version > earlier.version && len(open) > 0; version-- {
		commit, err := s.commitEntry(ctx, version)
		if errors.Is(err, errMissing) {
			break // A tag outlives the commits after it.
		}
		if err != nil {
			return nil, err
		}
		for _, a := range commit.others {
			if a.Metadata == nil {
				continue
			}
			between := shape{protocol: s.protocol, properties: a.Metadata.Configuration}
			later, err := parseColumns(a.Metadata.SchemaString, between.mappingMode() != "none")
			if err != nil {
				return nil, err
			}
			take(later)
		}
	}
	return marks, nil
}

func (c columns) markOf(storedName string) (int64, bool) {
	for _, f := range c.fields {
		if f.StoredName() == storedName {
			return wholeNumber(c.notes[f.ID][noteIdentityMark])
		}
	}
	return 0, false
}

// restoreFiles swaps the files that the base and the restored version do not have alike. It
// writes no change files: as after Spark's RESTORE, readers of the feed go by these actions.
func (d *draft) restoreFiles(ctx context.Context) error {
	if d.restored == nil {
		return nil
	}
	wanted, err := d.restored.liveByLocation(ctx)
	if err != nil {
		return err
	}
	if err := d.loadLive(ctx); err != nil {
		return err
	}
	had := maps.Clone(d.live)
	alike := func(location string) bool {
		return had[location] != nil && wanted[location] != nil && had[location].Vector.id() == wanted[location].Vector.id()
	}
	sizes := map[string]int64{"numRemovedFiles": 0, "removedFilesSize": 0, "numRestoredFiles": 0, "restoredFilesSize": 0, "tableSizeAfterRestore": 0}
	for _, location := range slices.Sorted(maps.Keys(had)) {
		if alike(location) {
			continue
		}
		if _, err := d.remove(ctx, location); err != nil {
			return err
		}
		sizes["numRemovedFiles"]++
		sizes["removedFilesSize"] += had[location].Size
	}
	for _, location := range slices.Sorted(maps.Keys(wanted)) {
		again := *wanted[location]
		sizes["tableSizeAfterRestore"] += again.Size
		if alike(location) {
			continue
		}
		if now := had[location]; now != nil && again.BaseRowID == nil {
			again.BaseRowID, again.DefaultRowCommitVersion = now.BaseRowID, now.DefaultRowCommitVersion
		}
		if again.PartitionValues == nil {
			again.PartitionValues = partitionValues{}
		}
		again.DataChange = true
		d.add(location, &again)
		sizes["numRestoredFiles"]++
		sizes["restoredFilesSize"] += again.Size
	}
	sizes["numOfFilesAfterRestore"] = int64(len(wanted))
	d.restoreMetrics = sizes
	return nil
}

// restorePositions takes every application back, whoever it belongs to.
func (d *draft) restorePositions(ctx context.Context) error {
	apps := slices.Concat(d.base.Apps(), d.restored.Apps())
	slices.Sort(apps)
	for _, app := range slices.Compact(apps) {
		last, err := d.base.Position(ctx, app)
		if err != nil {
			return err
		}
		then, err := d.restored.Position(ctx, app)
		if err != nil {
			return err
		}
		if err := d.addPosition(then.After(max(last.N, last.Undone))); err != nil {
			return err
		}
	}
	return nil
}
