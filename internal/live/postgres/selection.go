package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/live/follow"
	"github.com/lakeweir/lakeweir/internal/live/root"
)

// selection says which tables are followed, and how.
type selection struct {
	// named must be followed. described have options of their own, in case they are found.
	named, described, excluded []Name
	schemas                    []string
	publication                string
	// wanted has the options of both, and others those of the rest.
	wanted map[Name]Table
	others Table
	// alone has the tables that are wanted without those that inherit from them.
	alone map[Name]bool
}

func newSelection(o Options) (*selection, error) {
	s := &selection{wanted: map[Name]Table{}, alone: map[Name]bool{}}
	var errs []error
	for _, t := range o.Tables {
		errs = append(errs, s.add(&s.named, t))
	}
	for _, t := range o.Found {
		if t.Name == "" {
			s.others = t
		} else {
			errs = append(errs, s.add(&s.described, t))
		}
	}
	for _, text := range o.ExcludeTables {
		name, err := ParseName(text)
		if _, wanted := s.wanted[name]; wanted {
			err = fmt.Errorf("%s is both wanted and excluded", name)
		}
		s.excluded, errs = append(s.excluded, name), append(errs, err)
	}
	for _, text := range o.Schemas {
		name, err := parseIdentifier(text)
		s.schemas, errs = append(s.schemas, name), append(errs, err)
	}
	if o.Publication != "" {
		name, err := parseIdentifier(o.Publication)
		s.publication, errs = name, append(errs, err)
	}
	if len(s.named) == 0 && !s.finds() {
		errs = append(errs, option.Errorf("there is no table to follow; name some with {tables}, or give {schemas} or {publication}"))
	}
	isDelta := func(t Table) bool { return t.Format == "delta" }
	if o.Namespace != nil && slices.ContainsFunc(slices.Concat(o.Tables, o.Found), isDelta) {
		errs = append(errs, option.Errorf("a catalog holds only Iceberg tables; leave out {format delta}, or {namespace}"))
	}
	return s, errors.Join(errs...)
}

func (s *selection) add(to *[]Name, t Table) error {
	text, alone := CutOnly(t.Name)
	name, err := ParseName(text)
	if err != nil {
		return err
	}
	if _, twice := s.wanted[name]; twice {
		return fmt.Errorf("%s is named twice", name)
	}
	*to, s.wanted[name], s.alone[name] = append(*to, name), t, alone
	return nil
}

// finds reports whether tables are taken up without being named.
func (s *selection) finds() bool {
	return len(s.schemas) > 0 || s.publication != "" && len(s.named) == 0
}

// candidate is a table that may be taken up.
type candidate struct {
	Name
	Partitioned bool
	Lineage     lineage
}

// candidatesSQL takes the schemas, or null for all. OIDs below 16384 are the system's.
const candidatesSQL = `
SELECT n.nspname AS schema, c.relname AS table, c.relkind = 'p' AS partitioned, ` + lineageSQL + ` AS lineage
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND c.oid >= 16384 AND ($1::jsonb = 'null' OR $1::jsonb ? n.nspname)
ORDER BY 1, 2`

// find returns the tables of the schemas, or else of the publication.
func (s *selection) find(ctx context.Context, db *database) (names []Name, err error) {
	if !s.finds() {
		return nil, nil
	}
	schemas, err := json.Marshal(s.schemas)
	if err != nil {
		return nil, err
	}
	candidates, err := ask[candidate](ctx, db, candidatesSQL, string(schemas))
	if err != nil {
		return nil, fmt.Errorf("list the source's tables: %w", err)
	}
	p, err := db.currentPublication(ctx)
	if err != nil {
		return nil, err
	}
	listed := lists.Set(candidates, func(c candidate) uint32 { return c.Lineage[0].OID })
	for _, c := range candidates {
		topmost := !slices.ContainsFunc(c.Lineage[1:], func(t relative) bool { return listed[t.OID] })
		sent := p.entryOf(c.Lineage, c.Partitioned).OID != 0
		// One that the publication lacks is taken up too, so that it is named as left out.
		lacking := len(s.schemas) > 0 && topmost && p.cover(c.Lineage).OID == 0
		if !db.given && topmost || db.given && (sent || lacking) {
			names = append(names, c.Name)
		}
	}
	return names, nil
}

// enlist makes a mirror for each table that has none.
func (f *Follower) enlist(ctx context.Context, names []Name) error {
	known := lists.SetOf(slices.Concat(namesOf(f.mirrors), f.selection.excluded))
	var added []*mirror
	for _, name := range names {
		if !known[name] {
			known[name], added = true, append(added, f.newMirror(name))
		}
	}
	if err := follow.Each(added, func(m *mirror) error { return m.find(ctx) }); err != nil {
		return err
	}
	f.mirrors = append(f.mirrors, added...)
	return nil
}

// review takes up new tables, and describes the source of every mirror.
func (a *attempt) review(ctx context.Context) ([]*description, error) {
	names, err := a.selection.find(ctx, a.db)
	if err != nil {
		return nil, err
	}
	if err := a.enlist(ctx, names); err != nil {
		return nil, err
	}
	tables, err := a.db.describe(ctx, namesOf(a.mirrors)...)
	if err != nil {
		return nil, err
	}
	found := lists.SetOf(names)
	for i, m := range a.mirrors {
		m.selected = m.named || found[m.name]
		m.counts = m.counts || m.selected
		if !m.busy {
			m.apply(tables[i])
		}
	}
	a.denyOverlaps(tables)
	return tables, nil
}

// denyOverlaps gives rows, and a name in a catalog, to the first table that has them.
func (a *attempt) denyOverlaps(tables []*description) {
	parts, places := map[uint32]Name{}, map[string]Name{}
	for i, m := range a.mirrors {
		d := tables[i]
		if !m.selected || d.lapse != nil {
			continue
		}
		f := faults{d.denial}
		if other, taken := places[m.handle.Name()]; taken {
			f.when(true, "%s and %s would both be %s in the catalog; follow one of them", other, m.name, root.InCatalog(m.name.folder()))
		}
		for _, p := range d.Details {
			other, taken := parts[p.OID]
			f.when(taken, "%s and %s share the rows of %s; follow one of them", other, m.name, p.Name)
			parts[p.OID] = m.name
		}
		places[m.handle.Name()], d.denial = m.name, errors.Join(f...)
	}
}

// CutOnly takes SQL's word for a table without those that inherit from it off a name.
func CutOnly(text string) (name string, only bool) {
	word, rest, _ := strings.Cut(strings.TrimSpace(text), " ")
	if strings.EqualFold(word, "only") && rest != "" {
		return rest, true
	}
	return text, false
}
