package delta

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// The keys of an identity column's metadata.
const (
	noteIdentityStart    = "delta.identity.start"
	noteIdentityStep     = "delta.identity.step"
	noteIdentityExplicit = "delta.identity.allowExplicitInsert"
	noteIdentityMark     = "delta.identity.highWaterMark"
)

func (s *shape) readIdentity() error {
	for _, f := range s.fields {
		notes := s.notes[f.ID]
		if notes[noteIdentityStart] == nil || !s.protocol.supports(identityColumns) {
			continue
		}
		start, hasStart := wholeNumber(notes[noteIdentityStart])
		step, _ := wholeNumber(notes[noteIdentityStep])
		mark, hasMark := wholeNumber(notes[noteIdentityMark])
		if !hasStart || step == 0 || !hasMark && notes[noteIdentityMark] != nil || f.Type.Kind != schema.Long || s.partitionedBy(f.ID) {
			return fmt.Errorf("column %q: %s of this form are %w", f.Name, identityColumns, format.ErrUnsupported)
		}
		identity := schema.Identity{Start: start, Step: step, ByDefault: notes[noteIdentityExplicit] == true}
		s.layout.Rows.Identity = withEntry(s.layout.Rows.Identity, f.ID, identity)
		if hasMark {
			s.layout.Marks = withEntry(s.layout.Marks, f.ID, mark)
		}
	}
	return nil
}

// takeIdentity is given the definition's columns, which are the first of the proposal's.
func (p *proposal) takeIdentity(wanted schema.Schema) error {
	for path, given := range wanted.All() {
		f := p.fields[path[0]]
		var had schema.Identity
		if p.old != nil {
			had = p.old.layout.Rows.Identity[f.ID]
		}
		switch identity := given.Identity; {
		case identity == nil && had.Step == 0:
		case len(path) > 1 || f.Type.Kind != schema.Long:
			return fmt.Errorf("the identity column %q must be a top-level column of the type long", given.Name)
		case identity == nil || *identity == had:
		case !isProvisional(f.ID):
			return fmt.Errorf("how column %q is numbered cannot change; load the rows into a new table", f.Name)
		default:
			notes := p.note(f.ID)
			notes[noteIdentityStart], notes[noteIdentityStep], notes[noteIdentityExplicit] = identity.Start, identity.Step, identity.ByDefault
			p.need(identityColumns)
		}
	}
	return nil
}

// checkIdentity refuses what Spark does.
func (p *proposal) checkIdentity() error {
	for _, id := range p.partitionBy {
		if p.notes[id][noteIdentityStart] != nil {
			return fmt.Errorf("the table cannot be partitioned by its identity column %q; use another", p.fields.NameOf(id))
		}
	}
	return nil
}

// marksAfter returns the high-water marks once some files are added. They pass the values
// that rows have brought too, so that no later row is given one of those.
func (s *shape) marksAfter(files []format.DataFile) (format.Marks, error) {
	marks := format.Marks{}
	maps.Copy(marks, s.layout.Marks)
	for id, identity := range s.layout.Rows.Identity {
		for i := range files {
			stats, known := files[i].Stats.Of(id)
			furthest := stats.Max
			if identity.Step < 0 {
				furthest = stats.Min
			}
			if furthest.IsNull() && (!known || stats.Nulls != files[i].Rows) {
				return nil, fmt.Errorf("%s has no bounds for the identity column %q; write it with statistics", files[i].Path, s.fields.NameOf(id))
			}
			if !furthest.IsNull() {
				marks.Raise(id, identity, furthest.Int())
			}
		}
	}
	return marks, nil
}

// withMarks returns a copy of the table's metadata action that has the marks.
func (s *shape) withMarks(marks format.Marks) (_ *metadata, err error) {
	m, marked := *s.metadata, s.columns
	marked.notes = maps.Clone(s.notes)
	for id, mark := range marks {
		marked.notes[id] = maps.Clone(s.notes[id])
		marked.notes[id][noteIdentityMark] = mark
	}
	m.SchemaString, err = marked.encode()
	return &m, err
}

// raiseMarks follows the steps that settle the commit's metadata action, if it has one.
func (d *draft) raiseMarks(context.Context) error {
	if !d.dataChange() {
		return nil
	}
	marks, err := d.shape.marksAfter(d.change.Add)
	if err != nil || maps.Equal(marks, d.shape.layout.Marks) {
		return err
	}
	m, err := d.shape.withMarks(marks)
	d.actions = append(slices.DeleteFunc(d.actions, func(a action) bool { return a.Metadata != nil }), action{Metadata: m})
	return err
}
