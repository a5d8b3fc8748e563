package scan

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/batch"
	"github.com/lakeweir/lakeweir/internal/format"
	"github.com/lakeweir/lakeweir/internal/parquet"
	"github.com/lakeweir/lakeweir/internal/schema"
)

// equality is the equality deletes of a data file that compare the same fields.
type equality struct {
	ids     []int
	columns []mapping // in the data file
	sets    []keySet
}

func (e *equality) deletes(key []byte) bool {
	for _, set := range e.sets {
		if _, found := set[string(key)]; found {
			return true
		}
	}
	return false
}

// keySet holds the rows of a file of equality deletes, as batch.Keys spells them.
type keySet map[string]struct{}

func (s keySet) size() (bytes int64) {
	const perKey = 40
	for key := range s {
		bytes += perKey + int64(len(key))
	}
	return bytes
}

func (f *openFile) readEqualities(ctx context.Context, deletes []format.DeleteFile) ([]equality, error) {
	deletes = slices.DeleteFunc(slices.Clone(deletes), func(d format.DeleteFile) bool { return d.Kind != format.Equality })
	sets, err := loadEach(deletes, func(d *format.DeleteFile) (keySet, error) {
		return cached(f.cache, fmt.Sprint(d.Path, d.Columns), func() (keySet, error) { return f.readKeys(ctx, d) })
	})
	if err != nil {
		return nil, err
	}
	var rules []equality
	for i, d := range deletes {
		at := slices.IndexFunc(rules, func(e equality) bool { return slices.Equal(e.ids, d.Columns) })
		if at < 0 {
			columns, err := f.resolveKey(f.resolver, f.parquet, d.Columns)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", f.file.Path, err)
			}
			at, rules = len(rules), append(rules, equality{ids: d.Columns, columns: columns})
		}
		rules[at].sets = append(rules[at].sets, sets[i])
	}
	return rules, nil
}

func (s *Scanner) readKeys(ctx context.Context, d *format.DeleteFile) (keySet, error) {
	if len(d.Columns) == 0 {
		return nil, fmt.Errorf("%s: the equality deletes name no column", d.Path)
	}
	set := keySet{}
	var keys batch.Keys
	resolve := func(stored *parquet.File) ([]mapping, error) {
		return s.resolveKey(resolver{byID: true}, stored, d.Columns)
	}
	err := s.readDeleteFile(ctx, d, resolve, func(stored *storedColumns, columns []mapping) error {
		if err := buildKeys(&keys, stored, columns); err != nil {
			return err
		}
		for i := range keys.Len() {
			set[string(keys.At(i))] = struct{}{}
		}
		return nil
	})
	return set, err
}

// resolveKey maps each compared field as a column that holds nothing else: the
// field itself, or structs of one child that lead to it.
func (s *Scanner) resolveKey(r resolver, file *parquet.File, ids []int) ([]mapping, error) {
	stored := file.Arrow().Fields()
	var columns []mapping
	for _, id := range ids {
		within := s.layout.Schema
		path, field := within.Find(id)
		if path == nil {
			within = s.layout.Dropped
			path, field = within.Find(id)
		}
		if path == nil || field.Type.Nested() {
			return nil, fmt.Errorf("equality deletes compare field %d, which is no primitive field of the table", id)
		}
		// The table may no longer know the structs around a dropped field.
		if natural, err := schema.FromArrow(file.Arrow()); err == nil && r.byID {
			if storedPath, _ := natural.Find(id); storedPath != nil {
				within, path = natural, storedPath
			}
		}
		column, ok := branch(within, path, field)
		if !ok {
			return nil, fmt.Errorf("equality deletes compare %q, which is within a list or a map", field.Name)
		}
		mapped, err := r.resolve(schema.Schema{column}, stored, nil)
		if err != nil {
			return nil, err
		}
		columns = append(columns, mapped...)
	}
	return columns, nil
}

// branch returns the structs along path with leaf at their end, all nullable.
func branch(fields []schema.Field, path schema.Path, leaf schema.Field) (schema.Field, bool) {
	if len(path) == 1 {
		leaf.Required = false
		return leaf, true
	}
	parent := fields[path[0]]
	child, ok := branch(parent.Type.Fields, path[1:], leaf)
	ok = ok && parent.Type.Kind == schema.Struct
	parent.Type, parent.Required = schema.StructOf(child), false
	return parent, ok
}

// buildKeys sets keys to those of the current batch.
func buildKeys(keys *batch.Keys, stored *storedColumns, mappings []mapping) error {
	columns, err := stored.build(mappings)
	if err != nil {
		return err
	}
	fields := make([]arrow.Field, len(mappings))
	for i, m := range mappings {
		fields[i] = m.field.Arrow()
	}
	rows := batch.New(arrow.NewSchema(fields, nil), columns, stored.len())
	defer rows.Release()
	levels := make([]batch.KeyColumn, len(mappings))
	for i, m := range mappings {
		path := []int{i}
		for t := m.field.Type; t.Nested(); t = t.Fields[0].Type {
			path = append(path, 0)
		}
		levels[i].Values = batch.Field(rows, path)
		defer levels[i].Values.Release()
	}
	keys.Reset()
	keys.Append(levels...)
	return nil
}
