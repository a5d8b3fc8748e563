package keyed

import (
	"context"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// guarded returns the columns whose stored values the write may not erase: those that
// no row of any task names, unless the user has chosen what becomes of them.
func (q Question) guarded() []int {
	if !q.Rules.Guard {
		return nil
	}
	var lacking []int
	first := true
	for _, task := range q.Tasks {
		if len(task.Files) == 0 && task.Patches == 0 {
			continue
		}
		if first {
			lacking, first = slices.Clone(task.Lacks), false
		}
		lacking = slices.DeleteFunc(lacking, func(id int) bool { return !slices.Contains(task.Lacks, id) })
	}
	return lacking
}

// checkErasure reads the guarded columns of the rows that are replaced, and of no others.
func (r *Resolver) checkErasure(ctx context.Context, q Question, files []format.LiveFile, found []*matches) error {
	guarded := q.guarded()
	if len(guarded) == 0 {
		return nil
	}
	replaced := update.Rows{}
	for i := range files {
		rows := found[i].updated
		if q.Rules.Patch { // Patches wait among the deletes.
			rows = found[i].replaced
		}
		replaced.Merge(update.Rows{files[i].Path: rows})
	}
	scanner, err := scan.New(r.env.Store, q.Layout, scan.Options{
		Columns: slices.Concat(q.Rules.Key, guarded), Only: replaced, Budget: r.env.Budget,
	})
	if err != nil {
		return err
	}
	key, columns := scanner.Schema()[:len(q.Rules.Key)], scanner.Schema()
	return scan.Unordered(ctx, scanner.Source(replaced.Among(files)), r.env.Threads, func(b source.Batch) error {
		for i := len(key); i < len(columns); i++ {
			stored := b.Rows.Column(i)
			for row := 0; row < stored.Len() && stored.NullN() < stored.Len(); row++ {
				if stored.IsNull(row) || !columns[i].Type.Nested() && schema.ValueAt(stored, row) == columns[i].Default {
					continue
				}
				return option.Errorf("the input has no column %q, and would erase its value in the row with %s; "+
					"keep such values with {missing-columns keep}, or erase them with {missing-columns null}",
					columns[i].Name, spellKey(key, b.Rows.Columns(), row))
			}
		}
		return nil
	})
}
