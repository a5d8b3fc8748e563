package delta

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/property"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// proposal is a definition on its way to becoming a protocol and a metadata action.
type proposal struct {
	// old is nil for a new table.
	old *shape
	// columns has provisional ids on the new fields.
	columns
	lastProvisional int
	properties      properties
	protocol        *protocol
	partitionBy     []int
	// rewritten is the definition's.
	rewritten bool
	// icebergVersion is that of the Iceberg side, or 0.
	icebergVersion int
}

// Propose implements format.Snapshot.
func (s *snapshot) Propose(definition format.Definition) (*format.Layout, error) {
	proposed, err := s.propose(definition)
	if err != nil {
		return nil, err
	}
	return proposed.layout, nil
}

func (s *snapshot) propose(d format.Definition) (*shape, error) {
	p := &proposal{old: s.shape, protocol: lowestProtocol(), rewritten: d.Rewritten}
	if err := p.takeFormat(d); err != nil {
		return nil, err
	}
	var was schema.Schema
	if s.exists() {
		p.protocol, was = s.protocol, s.Layout().Schema
	}
	if err := format.CheckLimits(was, d.Schema); err != nil {
		return nil, err
	}
	if err := p.takeColumns(d.Schema); err != nil {
		return nil, err
	}
	resolved, err := d.Resolve(p.fields)
	if err != nil {
		return nil, err
	}
	p.properties = resolved.Properties
	if _, decided := p.properties[propVectors]; !decided && p.wantsVectors(d.PositionDeletes || len(resolved.Key) > 0) {
		p.properties[propVectors] = "true"
	}
	if err := p.takePartitioning(resolved.Partitioning); err != nil {
		return nil, err
	}
	for _, step := range []func() error{p.checkNames, p.checkIdentity, p.takeProperties, p.markBoth, p.evolve, p.mapColumns} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	p.takeKeyAndOrder(append(resolved.Key, resolved.OrderColumn), format.Order{Keys: resolved.Order})
	m, err := p.metadata()
	if err != nil {
		return nil, err
	}
	proposed, err := newShape(s.table.location, p.protocol, m, s.domains[clusteringDomain])
	if err != nil {
		return nil, err
	}
	if err := s.table.checkProposed(proposed); err != nil {
		return nil, err
	}
	if proposed.mapped != p.mapped {
		return nil, fmt.Errorf("the table's protocol and its property %s disagree on %s", propMappingMode, columnMapping)
	}
	if proposed.forIceberg() && proposed.layout.PositionDeletes {
		return nil, fmt.Errorf("deletion vectors are %w in a table with the Delta feature %s; set %sV2 to false as well",
			format.ErrUnsupported, icebergCompatV2, propIcebergCompat)
	}
	return proposed, proposed.refusal
}

func (p *proposal) need(features ...string) {
	for _, name := range features {
		p.protocol = p.protocol.with(name)
	}
}

func (p *proposal) takePartitioning(fields []partition.Field) error {
	for _, f := range fields {
		path, source := p.fields.Find(f.Source)
		switch function := f.Transform.Function; {
		case f.Transform.OfTime():
			p.partitionBy = append(p.partitionBy, p.timeColumnFor(f, source))
		case function != partition.Identity:
			return fmt.Errorf("partitioning by %s is %w in Delta; use a column or a time transform, or Iceberg",
				function, format.ErrUnsupported)
		case len(path) > 1:
			return fmt.Errorf("partitioning by the nested field %q is %w in Delta", f.Name, format.ErrUnsupported)
		default:
			p.partitionBy = append(p.partitionBy, source.ID)
		}
	}
	if p.old == nil {
		if len(p.partitionBy) == len(p.fields) {
			return errors.New("every column is a partition column; a Delta table needs one that is not")
		}
		return nil
	}
	spec := p.old.layout.Spec
	if !slices.EqualFunc(spec.Fields, p.partitionBy, func(f partition.Field, id int) bool { return f.Source == id }) {
		return fmt.Errorf("changing the partitioning, now %q, is %w in Delta; load the rows into a new table",
			spec.Text(p.old.fields), format.ErrUnsupported)
	}
	return nil
}

// timeColumnFor returns the generated column that stands for a time transform,
// which it adds if the definition lacks it.
func (p *proposal) timeColumnFor(f partition.Field, source schema.Field) int {
	if p.old != nil {
		if id, found := p.old.timeColumns()[timeTerm{f.Transform.Function, f.Source}]; found {
			if path, _ := p.fields.Find(id); path == nil {
				path, column := p.old.fields.Find(id)
				p.fields = slices.Insert(p.fields, min(path[0], len(p.fields)), column)
			}
			return id
		}
	}
	t, sql := timeColumn(f.Transform.Function, p.fields, source)
	p.lastProvisional++
	p.fields = append(p.fields, schema.Field{ID: p.lastProvisional, Name: strings.ReplaceAll(f.Name, ".", "_"), Type: t})
	p.note(p.lastProvisional)[noteGenerated] = sql
	p.need(generatedColumns)
	return p.lastProvisional
}

// switches lists the properties that, set to a value, ask for features.
var switches = []struct {
	key, value string
	features   []string
}{
	{propAppendOnly, "true", []string{appendOnly}},
	{propChangeFeed, "true", []string{changeDataFeed}},
	{propVectors, "true", []string{deletionVectors}},
	{propTypeWidening, "true", []string{typeWidening}},
	{propRowTracking, "true", []string{rowTracking, domainMetadata}},
	{propCommitTimes, "true", []string{inCommitTimestamp}},
	{propMaterialize, "true", []string{materializeColumns}},
	{"delta.enableVariantShredding", "true", []string{variantType, variantShredding}},
	{propCheckpointPolicy, "v2", []string{v2Checkpoint}},
}

// keptProperties belong to the format: a user neither sets nor removes them.
var keptProperties = []string{
	propMaxColumnID, propRowIDColumn, propRowVersionColumn, propCommitTimesVersion, propCommitTimesStart, propProtectedBefore,
}

// takeProperties acts on the properties that the definition sets or changes. One
// that the table already has raises no protocol.
func (p *proposal) takeProperties() error {
	var before properties
	if p.old != nil {
		before = p.old.properties
	}
	if err := property.Delta.CheckChanges(before, p.properties); err != nil {
		return err
	}
	for _, key := range keptProperties {
		delete(p.properties, key)
		if value, had := before[key]; had {
			p.properties[key] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(p.properties)) {
		if value, had := before[key]; had && value == p.properties[key] {
			continue
		}
		if err := p.takeProperty(key, p.properties[key]); err != nil {
			return err
		}
	}
	if p.properties.on(propRowTracking) && p.properties.on(propRowsSuspended) {
		return fmt.Errorf("%s and %s cannot both be true", propRowTracking, propRowsSuspended)
	}
	if p.properties.on(propRowTracking) && p.properties[propRowIDColumn] == "" {
		p.properties[propRowIDColumn] = derivedName("_row-id-col-", propRowIDColumn)
		p.properties[propRowVersionColumn] = derivedName("_row-commit-version-col-", propRowVersionColumn)
	}
	return p.checkFeedNames()
}

func (p *proposal) takeProperty(key, value string) error {
	switch name, namesFeature := strings.CutPrefix(key, featurePrefix); {
	case namesFeature:
		delete(p.properties, key)
		return p.takeFeature(name, value)
	case key == propStatsColumns:
		data := slices.DeleteFunc(slices.Clone(p.fields), func(f schema.Field) bool { return slices.Contains(p.partitionBy, f.ID) })
		if len(namedFields(data, value)) != len(splitNames(value)) {
			return fmt.Errorf("the property %s cannot be %q; name columns of the table, other than partition columns", key, value)
		}
	case key == propMinReader:
		p.protocol = p.protocol.raised(int32(p.properties.number(key, 1)), 1)
		delete(p.properties, key)
	case key == propMinWriter:
		p.protocol = p.protocol.raised(1, int32(p.properties.number(key, 1)))
		delete(p.properties, key)
	case strings.HasPrefix(key, constraintPrefix):
		p.need(checkConstraints)
	}
	for _, s := range switches {
		if s.key == key && strings.EqualFold(s.value, value) {
			p.properties[key] = s.value
			p.need(s.features...)
		}
	}
	return nil
}

func (p *proposal) takeFeature(name, value string) error {
	f, known := featureNamed(name)
	if !known || name == clustering || name == icebergCompatV1 || name == icebergCompatV2 || name == derivedFromIceberg {
		return fmt.Errorf("adding the Delta feature %s is %w", name, format.ErrUnsupported)
	}
	if value != "supported" && value != "enabled" {
		return fmt.Errorf("the property %s%s cannot be %q; give supported", featurePrefix, name, value)
	}
	p.need(f.name)
	if name == rowTracking {
		p.need(domainMetadata)
	}
	if f.name == variantShredding {
		p.need(variantType)
	}
	return nil
}

func (p *proposal) checkFeedNames() error {
	for _, f := range p.fields {
		same := func(name string) bool { return strings.EqualFold(name, f.Name) }
		reserved := slices.ContainsFunc([]string{"_change_type", "_commit_version", "_commit_timestamp"}, same)
		if reserved && p.properties.on(propChangeFeed) {
			return fmt.Errorf("column %q has a name that the change data feed needs; rename it", f.Name)
		}
	}
	return nil
}

// derivedName looks like the random names that Spark makes, but is the same for
// every writer, so that those that race to make one table agree.
func derivedName(prefix, seed string) string {
	return prefix + uuid.NewSHA1(uuid.NameSpaceOID, []byte(seed)).String()
}

// takeKeyAndOrder is given the other columns that our properties name.
func (p *proposal) takeKeyAndOrder(named []int, order format.Order) {
	delete(p.properties, propSortBy)
	for _, k := range order.Keys {
		p.properties[propSortBy] = order.Text(p.fields)
		path, _ := p.fields.Find(k.Source)
		named = append(named, p.fields[path[0]].ID)
	}
	for _, f := range p.fields {
		delete(p.notes[f.ID], noteKnownAs)
		if p.mapped && slices.Contains(named, f.ID) {
			p.note(f.ID)[noteKnownAs] = f.Name
		}
	}
}

// metadata returns the action. For a new table it lacks an id and a time.
func (p *proposal) metadata() (*metadata, error) {
	m := metadata{Format: fileFormat{Provider: "parquet"}}
	if p.old != nil {
		m = *p.old.metadata
	}
	if m.Format.Options == nil {
		m.Format.Options = map[string]string{}
	}
	m.Configuration, m.PartitionColumns = p.properties, make([]string, len(p.partitionBy))
	for i, id := range p.partitionBy {
		m.PartitionColumns[i] = p.fields.NameOf(id)
	}
	var err error
	m.SchemaString, err = p.encode()
	return &m, err
}
