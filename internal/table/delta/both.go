package delta

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const propUniForm = "delta.universalFormat.enabledFormats"

// IsUniForm reports whether Spark has been asked to keep Iceberg metadata for the table.
func IsUniForm(layout *format.Layout) bool {
	return layout.Lead() == format.Delta && strings.EqualFold(layout.Properties[propUniForm], format.Iceberg)
}

// PartitionText spells a partition value as the log does, and null as "".
func PartitionText(t schema.Type, v schema.Value) string {
	if v.IsNull() {
		return ""
	}
	return formatPartitionValue(t, v)
}

// readBoth completes the layout of a table that leads an Iceberg side. Its files have
// field ids even without column mapping, which fewer engines read and write.
func (s *shape) readBoth() {
	if s.protocol.supports(derivedFromIceberg) {
		// Its property is only to put other engines off. The leading side says which files
		// stay, so checkpoints keep no tombstone, whatever the clock of its writer said.
		s.layout.Retention = -day
	}
	version := s.properties.number(format.AlsoIcebergProperty, 0)
	if version == 0 {
		return
	}
	l := s.layout
	l.MarkBoth(int(version))
	l.Properties = maps.Clone(l.Properties)
	delete(l.Properties, format.AlsoIcebergProperty)
	l.Files.FieldIDs, l.Files.MatchByName, l.Files.OmitPartitionColumns = true, s.mappingMode() != "id", false
	l.Files.IDsShift = !s.mapped
}

// takeFormat settles the version of the Iceberg side, which is 0 if there is to be none.
func (p *proposal) takeFormat(d format.Definition) error {
	was := &format.Layout{}
	if p.old != nil {
		was = p.old.layout
	}
	both, err := d.IsBoth(format.Delta, was)
	switch {
	case err != nil:
		return err
	case !both && d.FormatVersion != 0:
		return fmt.Errorf("a format version is %w in Delta, whose protocol follows from the table's features", format.ErrUnsupported)
	case !both:
		return nil
	case was.Format == format.Both:
		p.icebergVersion = cmp.Or(d.FormatVersion, was.FormatVersion)
	case p.old != nil && p.old.forIceberg():
		p.icebergVersion = cmp.Or(d.FormatVersion, 2)
	default:
		p.icebergVersion = d.BothVersion(0)
	}
	if least := max(was.FormatVersion, 2); p.icebergVersion < least || p.icebergVersion > 3 {
		return fmt.Errorf("format version %d is %w for this table's Iceberg side; use %d or above, up to 3", p.icebergVersion, format.ErrUnsupported, least)
	}
	return nil
}

// wantsVectors reports whether a table gets deletion vectors without having asked.
func (p *proposal) wantsVectors(keyed bool) bool {
	switch {
	case p.properties.on("delta.compatibility.symlinkFormatManifest.enabled"):
		return false
	case p.old == nil:
		return p.icebergVersion == 3 || keyed && p.icebergVersion == 0
	default:
		return p.icebergVersion == 3 && p.old.layout.FormatVersion == 2 && !p.old.forIceberg()
	}
}

// markBoth records the Iceberg side, and refuses the columns that it could not have.
func (p *proposal) markBoth() error {
	delete(p.properties, format.AlsoIcebergProperty)
	if p.icebergVersion > 0 {
		p.properties[format.AlsoIcebergProperty] = strconv.Itoa(p.icebergVersion)
	}
	var was schema.Schema
	if p.old != nil {
		was = p.old.fields
	}
	prepared := p.old != nil && p.old.forIceberg()
	if !prepared && p.properties[propUniForm] != "" && (p.old == nil || p.old.properties[propUniForm] == "") {
		return option.Errorf("turning UniForm on is %w; {format both} gives the table an Iceberg side", format.ErrUnsupported)
	}
	if p.icebergVersion == 0 && !prepared {
		return nil
	}
	return format.CheckBoth(was, p.fields, p.rewritten)
}

// shiftsIDs reports whether a new field would renumber others of a table whose files
// hold their ids. Without column mapping, an id is a position.
func (p *proposal) shiftsIDs() (shifts bool) {
	position := 0
	structFields(schema.StructOf(p.fields...), func(f schema.Field) {
		position++
		shifts = shifts || !isProvisional(f.ID) && f.ID != position
	})
	return shifts && p.icebergVersion > 0
}

// numberChildren numbers the children of a new field's lists and maps from last on, as icebergCompatV2 asks.
func numberChildren(f schema.Field, notes object, last int) int {
	ids := object{}
	var number func(t schema.Type, path string)
	number = func(t schema.Type, path string) {
		if t.Kind != schema.List && t.Kind != schema.Map {
			return
		}
		for _, child := range t.Fields {
			last++
			ids[path+"."+child.Name] = last
			number(child.Type, path+"."+child.Name)
		}
	}
	number(f.Type, member[string](notes, notePhysicalName))
	if len(ids) > 0 {
		notes[noteNestedIDs] = ids
	}
	return last
}
