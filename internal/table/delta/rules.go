package delta

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/property"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func (s *shape) readRowRules() error {
	rules := &s.layout.Rows
	rules.NoEmptyPartitionValue = true
	rules.Checks = property.Constraints(s.properties)
	rules.TimeZone = s.properties[format.ZoneProperty]
	s.zone, s.zoneErr = rules.Zone()
	var err error
	structFields(schema.StructOf(s.fields...), func(f schema.Field) {
		notes := s.notes[f.ID]
		if sql := member[string](notes, noteGenerated); sql != "" && s.protocol.supports(generatedColumns) {
			rules.Generated = withEntry(rules.Generated, f.ID, sql)
		}
		if sql := member[string](notes, noteDefault); sql != "" && s.protocol.supports(allowColumnDefaults) {
			rules.Defaults = withEntry(rules.Defaults, f.ID, sql)
		}
		checks, checksErr := s.checksOf(f)
		rules.Checks, err = append(rules.Checks, checks...), errors.Join(err, checksErr)
	})
	return err
}

func withEntry[T any](entries map[int]T, id int, value T) map[int]T {
	if entries == nil {
		entries = map[int]T{}
	}
	entries[id] = value
	return entries
}

// checksOf returns a field's invariant, and the limit of a char or a varchar.
func (s *shape) checksOf(f schema.Field) ([]format.Check, error) {
	var checks []format.Check
	if sql, found := invariantOf(s.notes[f.ID]); found {
		if sql == "" {
			return nil, fmt.Errorf("column %q: %s of this form are %w", f.Name, invariants, format.ErrUnsupported)
		}
		checks = append(checks, format.Check{Name: "invariant of " + s.fields.NameOf(f.ID), SQL: sql})
	}
	declared := member[string](s.notes[f.ID], noteCharType)
	if _, limit, limited := strings.Cut(declared, "char("); limited && f.Type.Kind == schema.String {
		checks = append(checks, format.Check{
			Name: s.fields.NameOf(f.ID) + " " + declared,
			SQL:  fmt.Sprintf("%[1]s IS NULL OR LENGTH(%[1]s) <= %[2]s", sqlName(s.fields, f.ID), strings.TrimSuffix(limit, ")")),
		})
	}
	if declared != "" && f.Type.Nested() {
		return checks, s.readLengths(f, declared)
	}
	return checks, nil
}

// stringType finds a type of strings in Spark's spelling of a nested type. A field's name is followed by a colon.
var stringType = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("`[^`]*`|\\w+\\s*:|\\b(string)\\b|char\\((\\d+)\\)")
})

// readLengths takes the limits of the strings within a column from its declared type, such as array<varchar(3)>.
func (s *shape) readLengths(column schema.Field, declared string) error {
	var ids []int
	for _, f := range (schema.Schema{column}).All() {
		if f.Type.Kind == schema.String {
			ids = append(ids, f.ID)
		}
	}
	types := slices.DeleteFunc(stringType().FindAllStringSubmatch(declared, -1), func(found []string) bool { return found[1]+found[2] == "" })
	if len(types) != len(ids) {
		return fmt.Errorf("column %q: checking the type %s is %w", column.Name, declared, format.ErrUnsupported)
	}
	for i, found := range types {
		if most, err := strconv.Atoi(found[2]); err == nil {
			s.layout.Rows.Lengths = withEntry(s.layout.Rows.Lengths, ids[i], most)
		}
	}
	return nil
}

func invariantOf(notes object) (sql string, found bool) {
	encoded := member[string](notes, noteInvariant)
	if encoded == "" {
		return "", false
	}
	invariant, _ := decodeObject(encoded)
	return member[string](member[object](invariant, "expression"), "expression"), true
}

func (s *shape) readFileRules(mappingMode string) {
	storesPartitions := s.protocol.supports(materializeColumns) || s.forIceberg() || s.properties.on(propStorePartitions)
	target, _ := property.ParseSize(s.properties[propTargetSize])
	s.layout.Files = format.FileRules{
		Folder: s.layout.Location, FieldIDs: s.mapped, MatchByName: s.mapped && mappingMode != "id",
		PartitionsInMetadata: true, ReadAsSpark: true, OmitPartitionColumns: !storesPartitions,
		Stats: s.statsColumns(), Compression: s.properties.codec(), TargetSize: target,
		RandomPrefix: s.properties.on(propRandomPrefixes), Obstacle: property.Delta.Obstacle(s.properties),
	}
}

// statsColumns returns the fields whose statistics are recorded: those that the
// table names or else its first, and always those that it is clustered by or numbers.
// If it has no wish, the key and the order are added, since lookups depend on them.
func (s *shape) statsColumns() []int {
	wanted := map[int]bool{}
	want := func(f schema.Field) { wanted[f.ID] = true }
	data := slices.DeleteFunc(slices.Clone(s.fields), func(f schema.Field) bool { return s.partitionedBy(f.ID) })
	names, named := s.properties[propStatsColumns]
	leaves(namedFields(data, names), want)
	count := s.properties.number(propStatsCount, defaultStatsCount)
	leaves(data, func(f schema.Field) {
		if !named && (count < 0 || int64(len(wanted)) < count) {
			want(f)
		}
	})
	extra := slices.AppendSeq(slices.Clone(s.layout.Clustering), maps.Keys(s.layout.Rows.Identity))
	if _, counted := s.properties[propStatsCount]; !counted && !named {
		extra = append(extra, s.layout.Key...)
		for _, key := range s.layout.Order.Keys {
			extra = append(extra, key.Source)
		}
	}
	var ids []int
	leaves(data, func(f schema.Field) {
		if (wanted[f.ID] || slices.Contains(extra, f.ID)) && !f.Type.Nested() && f.Type.Kind != schema.Void {
			ids = append(ids, f.ID)
		}
	})
	return ids
}

// namedFields returns those fields that exist of a list in Spark's spelling.
func namedFields(columns schema.Schema, names string) []schema.Field {
	var fields []schema.Field
	for _, name := range splitNames(names) {
		if _, f, err := columns.Resolve(name); err == nil {
			fields = append(fields, f)
		}
	}
	return fields
}

func splitNames(names string) []string { return schema.SplitList(strings.ReplaceAll(names, "`", `"`)) }
