package delta

import (
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// The domains that this package understands.
const (
	clusteringDomain  = "delta.clustering"
	rowTrackingDomain = "delta.rowTracking"
)

// The ids that Delta and Iceberg reserve for the columns of row lineage.
const rowIDField, rowVersionField = 2147483540, 2147483539

// firstPartitionID is where the ids of partition fields start, as in Iceberg.
const firstPartitionID = 1000

// shape is what a protocol and a metadata action make of a table.
type shape struct {
	protocol   *protocol
	metadata   *metadata
	clustering *domain
	properties properties
	columns
	layout *format.Layout
	// partitionKeys holds the physical name of each partition column.
	partitionKeys []string
	// onceFloat holds the doubles whose older statistics are those of floats.
	onceFloat map[int]bool
	// zone is the one that the table names, or UTC. It is nil if zoneErr is set.
	zone    *time.Location
	zoneErr error
	// refusal is why a table that can be read cannot be written.
	refusal error
}

func newShape(location string, p *protocol, m *metadata, clustered *domain) (*shape, error) {
	if err := p.readable(); err != nil {
		return nil, err
	}
	if provider := m.Format.Provider; provider != "" && provider != "parquet" {
		return nil, fmt.Errorf("data files in the format %q are %w", provider, format.ErrUnsupported)
	}
	s := &shape{protocol: p, metadata: m, clustering: clustered, properties: m.Configuration}
	mode := s.mappingMode()
	var err error
	if s.columns, err = parseColumns(m.SchemaString, mode != "none"); err != nil {
		return nil, err
	}
	s.layout = &format.Layout{
		Format: format.Delta, Protocol: p.String(), Location: location, Schema: s.fields, Properties: s.properties,
		AppendOnly:      s.properties.on(propAppendOnly),
		PositionDeletes: s.active(deletionVectors, propVectors),
		Retention:       s.properties.retention(propFileRetention, defaultFileRetention),
		RetentionBinds:  true,
	}
	if s.active(changeDataFeed, propChangeFeed) || s.properties[propChangeFeed] == "" && s.active(changeDataFeed, propOldChangeFeed) {
		s.layout.ChangeFeed = store.Join(location, feedFolder)
	}
	if err := errors.Join(s.readPartitioning(), s.readTypeChanges()); err != nil {
		return nil, err
	}
	s.refusal = errors.Join(s.readKey(), s.readClustering(), s.readLineage(), s.readRowRules(), s.readIdentity())
	s.layout.ReadSettings(s.asFormerlyNamed())
	s.readOrder()
	s.readDeclared()
	s.readFileRules(mode)
	s.layout.Files.Widens = p.supports(typeWidening)
	s.readBoth()
	return s, nil
}

func (s *shape) mappingMode() string {
	if mode := strings.ToLower(s.properties[propMappingMode]); s.protocol.mapsColumns() && mode != "" {
		return mode
	}
	return "none"
}

// active reports whether a feature is both in the protocol and switched on.
func (s *shape) active(feature, property string) bool {
	return s.protocol.supports(feature) && s.properties.on(property)
}

func (s *shape) assignsRowIDs() bool {
	return s.protocol.supports(rowTracking) && !s.properties.on(propRowsSuspended)
}

func (s *shape) forIceberg() bool { return s.active(icebergCompatV2, propIcebergCompat+"V2") }

func (s *shape) writable() error {
	if err := s.protocol.writable(); err != nil {
		return err
	}
	if s.active(icebergCompatV1, propIcebergCompat+"V1") {
		return fmt.Errorf("writing to a table with the Delta feature %s is %w", icebergCompatV1, format.ErrUnsupported)
	}
	return s.refusal
}

func (s *shape) readPartitioning() error {
	for i, name := range s.metadata.PartitionColumns {
		position := s.fields.Index(name)
		if position < 0 || !s.fields[position].Type.Comparable() {
			return fmt.Errorf("it is partitioned by %q, which is not a column of a primitive type", name)
		}
		f := s.fields[position]
		s.partitionKeys = append(s.partitionKeys, f.StoredName())
		s.layout.Spec.Fields = append(s.layout.Spec.Fields, partition.Field{
			ID: firstPartitionID + i, Name: f.Name, Source: f.ID, Type: f.Type,
			Transform: partition.Transform{Function: partition.Identity},
		})
	}
	return nil
}

func (s *shape) partitionedBy(id int) bool {
	return slices.ContainsFunc(s.layout.Spec.Fields, func(f partition.Field) bool { return f.Source == id })
}

// readTypeChanges refuses a table whose older files hold values that we could not widen.
func (s *shape) readTypeChanges() error {
	s.onceFloat = map[int]bool{}
	for id, notes := range s.notes {
		for _, item := range member[[]any](notes, noteTypeChanges) {
			change, _ := item.(object)
			fromName, toName := member[string](change, "fromType"), member[string](change, "toType")
			from, fromErr := parsePrimitive(fromName)
			to, toErr := parsePrimitive(toName)
			if fromErr != nil || toErr != nil || !schema.Widens(from, to) {
				return fmt.Errorf("column %q: %s from %s to %s is %w",
					s.fields.NameOf(id), typeWidening, fromName, toName, format.ErrUnsupported)
			}
			s.onceFloat[id] = s.onceFloat[id] || from.Kind == schema.Float
		}
	}
	return nil
}

// asFormerlyNamed returns the columns under the names that they had when our
// properties were written: those that we noted, or else their physical names,
// which another engine takes from the names when it turns column mapping on.
func (s *shape) asFormerlyNamed() schema.Schema {
	var noted, physical schema.Schema
	for _, f := range s.fields {
		f.Name = f.StoredName()
		physical = append(physical, f)
		f.Name = member[string](s.notes[f.ID], noteKnownAs)
		if f.Name != "" {
			noted = append(noted, f)
		}
	}
	if len(noted) > 0 {
		return noted
	}
	return physical
}

func (s *shape) readKey() (err error) {
	if s.layout.Key, err = format.KeyOf(s.asFormerlyNamed(), s.properties); err != nil {
		s.layout.Key, err = format.KeyOf(s.fields, s.properties)
	}
	return err
}

// readOrder forgets an order whose columns are gone, which costs only speed.
func (s *shape) readOrder() {
	keys, err := format.ParseOrder(s.properties[propSortBy], s.asFormerlyNamed())
	if err != nil {
		keys, _ = format.ParseOrder(s.properties[propSortBy], s.fields)
	}
	if len(keys) == 0 {
		return
	}
	// Files are tagged with the id, so it must depend on the order alone.
	order, digest := format.Order{Keys: keys}, fnv.New32a()
	digest.Write([]byte(order.Text(s.physical())))
	order.ID = int(digest.Sum32()>>2) + 1
	s.layout.Order = order
}

// physical returns the columns under their names in files and in statistics.
func (s *shape) physical() schema.Schema {
	return s.fields.Rewrite(func(f *schema.Field) { f.Name = f.StoredName() })
}

func (s *shape) readClustering() error {
	if s.clustering == nil || !s.protocol.supports(clustering) {
		return nil
	}
	configuration, err := decodeObject(s.clustering.Configuration)
	if err != nil {
		return fmt.Errorf("the domain %s: %w", clusteringDomain, err)
	}
	physical := s.physical()
	for _, column := range member[[]any](configuration, "clusteringColumns") {
		// Spark writes a list of names for each column, and the protocol shows one name.
		parts, isPath := column.([]any)
		if !isPath {
			parts = []any{column}
		}
		names := lists.Map(parts, func(part any) string { return fmt.Sprint(part) })
		path, f := physical.Lookup(names...)
		if path == nil {
			return fmt.Errorf("the table is clustered by %s, which is not one of its columns", strings.Join(names, "."))
		}
		s.layout.Clustering = append(s.layout.Clustering, f.ID)
	}
	return nil
}

func (s *shape) readLineage() error {
	if !s.assignsRowIDs() || !s.properties.on(propRowTracking) {
		return nil
	}
	id, version := s.properties[propRowIDColumn], s.properties[propRowVersionColumn]
	if id == "" || version == "" {
		return fmt.Errorf("the table has %s on, but lacks %s or %s", rowTracking, propRowIDColumn, propRowVersionColumn)
	}
	s.layout.Lineage = &format.Lineage{
		RowID:   schema.Field{ID: rowIDField, Name: id, Type: schema.Of(schema.Long)},
		Version: schema.Field{ID: rowVersionField, Name: version, Type: schema.Of(schema.Long)},
	}
	return nil
}
