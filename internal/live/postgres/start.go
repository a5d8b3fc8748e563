package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/option"
)

// checkStart refuses, while nothing has changed, what a person has asked for in vain.
// What is wrong with a table that was only found, or has lapsed since, leaves it out.
func (a *attempt) checkStart(ctx context.Context, found findings, tables []*description) error {
	all := faults{a.checkSchemas(ctx, found.afresh), a.checkExcluded(ctx, tables)}
	var leftOut faults
	followed, denied := 0, false
	for i, m := range a.mirrors {
		d := tables[i]
		_, recorded := a.mark.Tables[m.name.String()]
		resumes := m.binding != nil && !found.afresh
		switch {
		case !m.selected && resumes && recorded && d.OID == m.binding.OID && d.Membership != 0:
			all = append(all, option.Errorf("%s is followed into %s too, and would need a new copy if it were left behind; "+
				"add it to {tables}, or give it up with {exclude-tables '%[1]s'}", m.name, a.root.Folder))
		case !m.selected:
			all.when(m.binding == nil && slices.Contains(a.selection.described, m.name),
				"there are options for %s, which is not among the tables to follow", m.name)
		case m.named && (d.denial != nil || !resumes && d.lapse != nil):
			all = append(all, d.lapse, d.denial)
		case d.lapse != nil || d.denial != nil:
			leftOut, denied = append(leftOut, d.lapse, d.denial), denied || d.denial != nil
		default:
			unfit, err := m.checkOptions(ctx, a.db, d)
			if unfit == nil {
				followed++
			}
			if m.named || m.binding != nil && m.stale == "" {
				all = append(all, unfit)
			}
			all, leftOut = append(all, err), append(leftOut, unfit)
		}
	}
	// To go on as the wrong user would cost every table a copy.
	if err := errors.Join(all...); err != nil || followed > 0 || !found.afresh && !denied {
		return err
	}
	return errors.Join(leftOut...)
}

func (a *attempt) checkSchemas(ctx context.Context, afresh bool) error {
	var f faults
	for _, name := range a.selection.schemas {
		row, err := a.db.run(ctx, "SELECT 1 FROM pg_namespace WHERE nspname = "+literal(name))
		dropped := !afresh && slices.ContainsFunc(a.mirrors, func(m *mirror) bool { return m.name.Schema == name })
		f.when(err == nil && row == nil && !dropped, "the database has no schema %s; a name with capitals needs double quotes", quote(name))
		f = append(f, err)
	}
	return errors.Join(f...)
}

// checkExcluded finds a misspelt name, which would let into the lake what is to stay out.
func (a *attempt) checkExcluded(ctx context.Context, tables []*description) error {
	var f faults
	for _, name := range a.ExcludeColumns {
		known := false
		for i, m := range a.mirrors {
			known = known || m.knows(tables[i], name)
		}
		f.when(!known, "no table has a column %q to exclude", name)
	}
	known := slices.Concat(a.mark.mirrors(), a.mark.Excluded)
	a.mark.Excluded = nil
	excluded, err := a.db.describe(ctx, a.selection.excluded...)
	for i, d := range excluded {
		name := a.selection.excluded[i].String()
		f.when(d.OID == 0 && !slices.Contains(known, name), "the database has no table %s to exclude", name)
		a.mark.Excluded = append(a.mark.Excluded, name)
	}
	return errors.Join(append(f, err)...)
}

// knows reports whether the source has a column, or had it when it was excluded.
func (m *mirror) knows(d *description, name string) bool {
	named := func(c column) bool { return c.Name == name }
	return slices.ContainsFunc(slices.Concat(d.sent(), d.omitted), named) || slices.Contains(m.binding.excluding(nil), name)
}

// checkOptions returns why the table cannot be as its options say, apart from any other error.
func (m *mirror) checkOptions(ctx context.Context, source catalog, d *description) (unfit, err error) {
	var f faults
	for _, name := range m.wanted.ExcludeColumns {
		f.when(!m.knows(d, name), "%s has no column %q to exclude", m.name, name)
	}
	for _, name := range m.wanted.TextColumns {
		f.when(m.described && !m.knows(d, name), "%s has no column %q to keep as text", m.name, name)
	}
	if err := errors.Join(f...); err != nil {
		return nil, err
	}
	if m.stale == "" {
		if m.stale, err = m.binding.whyStale(ctx, source, d); err != nil {
			return nil, fmt.Errorf("%s: %w", m.name, err)
		}
	}
	err = m.try(ctx, d)
	return m.unfit, err
}
