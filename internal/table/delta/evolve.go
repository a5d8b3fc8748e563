package delta

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// firstProvisionalID lies between the ids of struct fields and the derived ones.
const firstProvisionalID = maxColumnID + 1

func isProvisional(id int) bool { return firstProvisionalID <= id && id < firstDerivedID }

// takeColumns puts the definition's columns into Delta's types, and tells the
// table's own fields from new ones.
func (p *proposal) takeColumns(wanted schema.Schema) error {
	var before schema.Schema
	p.notes = map[int]object{}
	if p.old != nil {
		before, p.mapped = p.old.fields, p.old.mapped
		for id, notes := range p.old.notes {
			p.notes[id] = maps.Clone(notes)
		}
	}
	root, err := p.takeType(schema.StructOf(wanted...), schema.StructOf(before...), "")
	if err != nil {
		return err
	}
	p.fields, p.lastProvisional = schema.Schema(root.Fields).Numbered(firstProvisionalID - 1)
	structFields(schema.StructOf(p.fields...), func(f schema.Field) {
		delete(p.notes[f.ID], noteComment)
		if f.Doc != "" {
			p.note(f.ID)[noteComment] = f.Doc
		}
	})
	return p.takeIdentity(wanted)
}

func (p *proposal) takeType(t, before schema.Type, name string) (schema.Type, error) {
	switch {
	case t.Kind == schema.Time:
		return t, fmt.Errorf("column %q has the type time, which is %w in Delta; make it a string, or use Iceberg",
			name, format.ErrUnsupported)
	case t.IsSpatial():
		return t, fmt.Errorf("column %q has the type %s, which is %w in Delta; make it binary, or use Iceberg", name, t, format.ErrUnsupported)
	case t.Kind == schema.Variant:
		p.need(variantType)
	case t.Kind == schema.UUID, t.Kind == schema.Void && before.Kind != schema.Void:
		return schema.Of(schema.String), nil
	case t.Kind == schema.Fixed:
		return schema.Of(schema.Binary), nil
	case t.IsTimestamp():
		if !t.IsInstant() {
			p.need(timestampNtz)
		}
		return schema.TimestampOf(t.IsInstant(), false), nil
	}
	t.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		old := counterpart(t, before, i)
		full := strings.TrimPrefix(name+"."+f.Name, ".")
		if !f.Initial.IsNull() || !f.Default.IsNull() {
			return t, fmt.Errorf("column %q: giving a default is %w in Delta", full, format.ErrUnsupported)
		}
		taken, err := p.takeType(f.Type, old.Type, full)
		if err != nil {
			return t, err
		}
		if f.Required && !old.Required && t.Kind == schema.Struct {
			p.need(invariants)
		}
		t.Fields[i] = schema.Field{ID: old.ID, Name: f.Name, Type: taken, Required: f.Required, Doc: f.Doc, Stored: old.Stored}
	}
	return t, nil
}

// counterpart returns what the i'th child of t was before, or zero if it is new.
func counterpart(t, before schema.Type, i int) schema.Field {
	if t.Kind != before.Kind {
		return schema.Field{}
	}
	if t.Kind != schema.Struct {
		return before.Fields[i]
	}
	id := t.Fields[i].ID
	if i < len(before.Fields) && before.Fields[i].ID == id {
		return before.Fields[i]
	}
	if j := slices.IndexFunc(before.Fields, func(f schema.Field) bool { return f.ID == id }); j >= 0 {
		return before.Fields[j]
	}
	return schema.Field{}
}

func (p *proposal) checkNames() error { return format.CheckLetterCase(p.fields) }

// changes lists how the proposal differs from the table. A new table has none.
func (p *proposal) changes() format.SchemaChanges {
	if p.old == nil {
		return format.SchemaChanges{}
	}
	return format.Evolution(p.old.fields, p.fields)
}

// evolve refuses the changes that would make the table's files or rules wrong,
// and records the others.
func (p *proposal) evolve() error {
	if p.old == nil {
		return nil
	}
	changes := p.changes()
	for _, c := range slices.Concat(changes.Added, changes.Tightened) {
		if c.New.Required {
			return fmt.Errorf("column %q cannot become required, since existing rows may lack it", c.Name)
		}
	}
	for _, c := range changes.Retyped {
		if p.rewritten {
			p.forgetWidenings(c.Old.ID)
		} else if err := p.widen(c); err != nil {
			return err
		}
	}
	for _, id := range p.old.layout.Clustering {
		if path, _ := p.fields.Find(id); path == nil {
			return fmt.Errorf("column %q cannot be dropped: the table is clustered by it", p.old.fields.NameOf(id))
		}
	}
	p.followRenamesInStatsColumns()
	expressions := p.expressionsOfOthers(p.restateTimeColumns())
	for _, c := range slices.Concat(changes.Renamed, changes.Dropped, changes.Retyped) {
		for _, sql := range expressions {
			if mentions(sql, c.Old.Name) {
				return fmt.Errorf("column %q cannot be renamed, dropped or retyped: the table's rule %s uses it", c.Old.Name, sql)
			}
		}
	}
	return nil
}

// forgetWidenings drops what is recorded of a field's earlier types, which no file has
// any longer. The record of a list's or a map's child is in the nearest struct field.
func (p *proposal) forgetWidenings(id int) {
	path, _ := p.fields.Find(id)
	owner, parent := 0, schema.StructOf(p.fields...)
	for _, i := range path {
		if parent.Kind == schema.Struct {
			owner = parent.Fields[i].ID
		}
		parent = parent.Fields[i].Type
	}
	delete(p.notes[owner], noteTypeChanges)
}

// widen records a change of type, in the nearest struct field.
func (p *proposal) widen(c format.FieldChange) error {
	from, to := c.Old.Type, c.New.Type
	switch {
	case from.Kind == schema.Void:
		return nil
	case !deltaWidens(from, to):
		return fmt.Errorf("column %q: a change from %s to %s is %w in Delta", c.Name, from, to, format.ErrUnsupported)
	case p.old.partitionedBy(c.Old.ID) && !spelledAlike(from, to):
		return fmt.Errorf("column %q: a change from %s to %s is %w in a Delta partition column, whose values are stored as text",
			c.Name, from, to, format.ErrUnsupported)
	case p.properties.off(propTypeWidening):
		return fmt.Errorf("column %q cannot be widened while %s is false", c.Name, propTypeWidening)
	}
	p.properties[propTypeWidening] = "true"
	p.need(typeWidening)

	path, _ := p.fields.Find(c.New.ID)
	owner, parent := 0, schema.StructOf(p.fields...)
	var within []string
	for _, i := range path {
		f := parent.Fields[i]
		within = append(within, f.Name)
		if parent.Kind == schema.Struct {
			owner, within = f.ID, nil
		}
		parent = f.Type
	}
	record := object{"fromType": primitiveName(from), "toType": primitiveName(to)}
	if len(within) > 0 {
		record["fieldPath"] = strings.Join(within, ".")
	}
	notes := p.note(owner)
	notes[noteTypeChanges] = append(slices.Clone(member[[]any](notes, noteTypeChanges)), record)
	return nil
}

func deltaWidens(from, to schema.Type) bool {
	if from.IsInteger() && to.Kind == schema.Decimal {
		const intDigits, longDigits = 10, 20
		whole := to.Precision - to.Scale
		return whole >= longDigits || whole >= intDigits && from.Kind != schema.Long
	}
	return schema.Widens(from, to)
}

// spelledAlike reports whether every engine reads a partition value of one type as
// the same value of a wider one. 0.1 is another double than it was a float, and Delta
// Kernel takes neither a date for a timestamp nor a decimal with too few digits.
func spelledAlike(from, to schema.Type) bool {
	return from.Kind != schema.Float && from.Kind != schema.Date && from.Scale == to.Scale
}

// restateTimeColumns spells our own generated columns anew, as their sources may
// have been renamed, and returns their ids.
func (p *proposal) restateTimeColumns() map[int]bool {
	restated := map[int]bool{}
	for term, id := range p.old.timeColumns() {
		if path, source := p.fields.Find(term.source); path != nil {
			_, p.note(id)[noteGenerated] = timeColumn(term.function, p.fields, source)
			restated[id] = true
		}
	}
	return restated
}

// expressionsOfOthers returns the SQL that stays in the table, and that we cannot restate.
func (p *proposal) expressionsOfOthers(restated map[int]bool) []string {
	var expressions []string
	for key, sql := range p.properties {
		if strings.HasPrefix(key, constraintPrefix) {
			expressions = append(expressions, sql)
		}
	}
	for _, f := range p.fields.All() {
		if !restated[f.ID] {
			invariant, _ := invariantOf(p.notes[f.ID])
			expressions = append(expressions, member[string](p.notes[f.ID], noteGenerated), invariant)
		}
	}
	slices.Sort(expressions)
	return expressions
}

// mentions reports whether a name stands in some SQL as a word of its own.
func mentions(sql, name string) bool {
	sql, name = strings.ToLower(sql), strings.ToLower(name)
	words := strings.FieldsFunc(sql, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return slices.Contains(words, name) || strings.Contains(sql, "`"+strings.ReplaceAll(name, "`", "``")+"`")
}

// followRenamesInStatsColumns keeps that property true, as Spark refuses a table
// in which it names a column that is not there.
func (p *proposal) followRenamesInStatsColumns() {
	names, changes := p.properties[propStatsColumns], p.changes()
	if names == "" || names != p.old.properties[propStatsColumns] || len(changes.Renamed)+len(changes.Dropped) == 0 {
		return
	}
	var kept []string
	for _, f := range namedFields(p.old.fields, names) {
		if name := sqlName(p.fields, f.ID); name != "" {
			kept = append(kept, name)
		}
	}
	p.properties[propStatsColumns] = strings.Join(kept, ",")
}

// mapColumns turns column mapping on if the definition needs it, and gives each
// new field an id and a physical name.
func (p *proposal) mapColumns() error {
	mode, err := p.mappingMode()
	if err != nil || mode == "none" {
		return err
	}
	wasMapped, last := p.mapped, 0
	if p.old != nil {
		last = int(p.properties.number(propMaxColumnID, 0))
		for id := range p.old.notes {
			last = max(last, id)
		}
	}
	structFields(schema.StructOf(p.fields...), func(f schema.Field) {
		switch notes := p.note(f.ID); {
		case isProvisional(f.ID):
			last++
			notes[noteID], notes[notePhysicalName] = last, derivedName("col-", strconv.Itoa(last)+" "+f.Name)
			if p.old != nil && p.old.forIceberg() {
				last = numberChildren(f, notes, last)
			}
		case !wasMapped:
			// The files that are there hold the field under the name that it had.
			_, old := p.old.fields.Find(f.ID)
			notes[noteID], notes[notePhysicalName] = f.ID, old.Name
		}
	})
	p.mapped, p.properties[propMappingMode], p.properties[propMaxColumnID] = true, mode, strconv.Itoa(last)
	if p.storesOtherNames() && (!wasMapped || !p.old.storesOtherNames()) {
		p.protocol = p.protocol.withListed(columnMapping)
	}
	p.need(columnMapping)
	return nil
}

// storesOtherNames reports whether a reader that ignores column mapping would miss a field.
func (c *columns) storesOtherNames() (other bool) {
	structFields(schema.StructOf(c.fields...), func(f schema.Field) {
		other = other || member[string](c.notes[f.ID], notePhysicalName) != f.Name
	})
	return other
}

// unmappedNever holds the characters that Spark refuses in a name, without column mapping.
const unmappedNever = " ,;{}()\n\t="

func (p *proposal) mappingMode() (string, error) {
	asked := strings.ToLower(p.properties[propMappingMode])
	if p.old != nil {
		// A mode that was there, but that the protocol made void, asks for nothing.
		if strings.EqualFold(asked, p.old.properties[propMappingMode]) {
			asked = ""
		}
		if current := p.old.mappingMode(); p.old.mapped && asked != "" && asked != current || !p.old.mapped && asked == "id" {
			return "", fmt.Errorf("changing %s from %s to %s is %w", propMappingMode, current, asked, format.ErrUnsupported)
		} else if p.old.mapped {
			return current, nil
		}
	}
	changes := p.changes()
	needed := len(changes.Renamed)+len(changes.Dropped) > 0 || p.shiftsIDs()
	for _, f := range p.fields.All() {
		needed = needed || isProvisional(f.ID) && strings.ContainsAny(f.Name, unmappedNever)
	}
	switch {
	case asked == "name" || asked == "id":
		return asked, nil
	case needed:
		return "name", nil
	default:
		return "none", nil
	}
}
