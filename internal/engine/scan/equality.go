package scan

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// keySet holds rows of a file of equality deletes, as batch.Keys spells them.
type keySet struct {
	keys  map[string]struct{}
	bytes int64
}

func (s keySet) size() int64 { return s.bytes }

// A key costs keyOverhead in a set, and until it is read each of its values is taken
// to be typicalValueBytes long.
const keyOverhead, typicalValueBytes = 48, 24

func expectedBytes(d *format.DeleteFile) int64 {
	return max(d.Rows*int64(keyOverhead+typicalValueBytes*len(d.Columns)), d.Size)
}

// equalRows finds the rows of a row group that equality deletes remove. It passes
// over their columns once for as many deletes as fit in memory.
type equalRows struct {
	*openFile
	group int
	found *dv.Set
}

// withEqualRows returns deleted, which it does not change, together with those rows.
func (f *openFile) withEqualRows(ctx context.Context, group int, deleted *dv.Set) (*dv.Set, error) {
	deletes := slices.DeleteFunc(slices.Clone(f.deletesOf(f.file)), func(d format.DeleteFile) bool { return d.Kind != format.Equality })
	if len(deletes) == 0 {
		return deleted, nil
	}
	slices.SortStableFunc(deletes, func(a, b format.DeleteFile) int { return slices.Compare(a.Columns, b.Columns) })
	e := equalRows{f, group, deleted.Clone()}
	for len(deletes) > 0 {
		n, bytes := 1, expectedBytes(&deletes[0])
		for ; n < len(deletes) && slices.Equal(deletes[n].Columns, deletes[0].Columns) && bytes+expectedBytes(&deletes[n]) <= f.cache.limit; n++ {
			bytes += expectedBytes(&deletes[n])
		}
		if err := e.apply(ctx, deletes[:n], bytes); err != nil {
			return nil, err
		}
		deletes = deletes[n:]
	}
	return e.found, nil
}

// apply takes files that compare the same fields and fit in memory, or else just one.
func (e equalRows) apply(ctx context.Context, deletes []format.DeleteFile, bytes int64) error {
	room, ids := e.cache.limit, deletes[0].Columns
	held := min(max(bytes, 0), room)
	if err := e.keyMemory.Acquire(ctx, held); err != nil {
		return err
	}
	defer e.keyMemory.Release(held)
	if bytes > room {
		return e.readKeys(ctx, &deletes[0], room, func(piece keySet) error { return e.mark(ctx, ids, piece) })
	}
	sets, err := loadEach(deletes, func(d *format.DeleteFile) (keySet, error) {
		return cached(e.cache, fmt.Sprint(d.Path, ids), func() (whole keySet, err error) {
			err = e.readKeys(ctx, d, math.MaxInt64, func(set keySet) error { whole = set; return nil })
			return whole, err
		})
	})
	if err != nil {
		return err
	}
	return e.mark(ctx, ids, sets...)
}

// mark adds the rows whose fields are in one of the sets.
func (e equalRows) mark(ctx context.Context, ids []int, sets ...keySet) error {
	columns, err := e.resolveKey(e.resolver, e.parquet, ids)
	if err != nil {
		return fmt.Errorf("%s: %w", e.file.Path, err)
	}
	stored := newStoredColumns(e.parquet, e.file.Path)
	defer stored.close()
	stored.want(columns)
	var keys batch.Keys
	return stored.read(ctx, e.group, nil, e.readOptions(), func() error {
		if err := buildKeys(&keys, stored, columns); err != nil {
			return err
		}
		for row := range keys.Len() {
			if slices.ContainsFunc(sets, func(set keySet) bool { _, has := set.keys[string(keys.At(row))]; return has }) {
				e.found.Add(uint64(stored.first) + uint64(row))
			}
		}
		return nil
	})
}

// readKeys hands a file's keys over in sets of about limit bytes.
func (s *Scanner) readKeys(ctx context.Context, d *format.DeleteFile, limit int64, use func(keySet) error) error {
	if len(d.Columns) == 0 {
		return fmt.Errorf("%s: the equality deletes name no column", d.Path)
	}
	set := keySet{keys: map[string]struct{}{}}
	var keys batch.Keys
	resolve := func(stored *parquet.File) ([]mapping, error) {
		return s.resolveKey(resolver{byID: true}, stored, d.Columns)
	}
	err := s.readDeleteFile(ctx, d, resolve, func(stored *storedColumns, columns []mapping) error {
		if set.bytes >= limit {
			if err := use(set); err != nil {
				return err
			}
			set = keySet{keys: map[string]struct{}{}}
		}
		if err := buildKeys(&keys, stored, columns); err != nil {
			return err
		}
		for i := range keys.Len() {
			set.keys[string(keys.At(i))] = struct{}{}
		}
		set.bytes += int64(keys.Len()*keyOverhead + keys.Size())
		return nil
	})
	if err != nil {
		return err
	}
	return use(set)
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
	fields := lists.Map(mappings, func(m mapping) arrow.Field { return m.field.Arrow() })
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
