package erase

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// Target names rows: by their keys if those are set, and else by a predicate.
type Target struct {
	Where string
	Keys  *Keys
}

// sieve finds rows in files.
type sieve struct {
	filter *expr.Predicate
	// keys, if set, has the last word on the rows that pass the filter.
	keys *Keys
}

func (t Target) sieve(columns schema.Schema) (sieve, error) {
	if t.Keys != nil {
		return sieve{t.Keys.filter(columns), t.Keys}, nil
	}
	filter, err := expr.ParsePredicate(t.Where, columns)
	return sieve{filter: filter}, err
}

// within reports whether some columns are all that the sieve needs.
func (s sieve) within(ids []int) bool {
	return !slices.ContainsFunc(s.filter.Columns(), func(id int) bool { return !slices.Contains(ids, id) })
}

func (s sieve) mayMatch(layout *format.Layout, file *format.DataFile) bool {
	return s.filter.MayMatch(layout.SpecByID(file.SpecID), file.PartitionStats(), file.Stats.Map())
}

// visitor is given a row's place, and its values in some columns.
type visitor func(row scan.Origin, values partition.Tuple) error

// each visits the rows of files that pass, one at a time. o has the columns for visit.
func (s sieve) each(ctx context.Context, env table.Env, layout *format.Layout, files []format.LiveFile, o scan.Options, visit visitor) error {
	wanted := o.Columns
	o.Columns = append([]int{}, wanted...)
	var keyIDs []int
	if s.keys != nil {
		keyIDs = s.keys.ids()
		o.Columns = slices.Compact(slices.Sorted(slices.Values(append(o.Columns, keyIDs...))))
	}
	o.Filter, o.Origin, o.Budget = s.filter, true, env.Budget
	scanner, err := scan.New(env.Store, layout, o)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	return scan.Unordered(ctx, scanner.Source(files), env.Threads, func(b source.Batch) error {
		pick := func(ids []int) []arrow.Array {
			return lists.Map(ids, func(id int) arrow.Array { return b.Rows.Column(slices.Index(o.Columns, id)) })
		}
		keys, values := pick(keyIDs), pick(wanted)
		origins, release := scan.Origins(b.Rows)
		defer release()
		mu.Lock()
		defer mu.Unlock()
		for row, origin := range origins {
			if s.keys != nil && !s.keys.has(tupleAt(keys, row).Key()) {
				continue
			}
			if err := visit(origin, tupleAt(values, row)); err != nil {
				return err
			}
		}
		return nil
	})
}

// passes reports whether any row of a batch does. The batch has no dictionary, and its
// columns include those that the sieve needs.
func (s sieve) passes(rows arrow.RecordBatch, columns schema.Schema) (bool, error) {
	selected, err := s.filter.Eval(rows, columns)
	if s.keys == nil {
		return len(selected) > 0, err
	}
	keys := lists.Map(s.keys.ids(), func(id int) arrow.Array {
		path, _ := columns.Find(id)
		return batch.Field(rows, path)
	})
	defer batch.Release(keys)
	return slices.ContainsFunc(selected, func(row int32) bool { return s.keys.has(tupleAt(keys, int(row)).Key()) }), err
}

// Count returns how many of a version's rows the target names.
func Count(ctx context.Context, opened table.Opened, target Target) (int64, error) {
	layout := opened.Snapshot.Layout()
	wanted, err := target.sieve(layout.Schema)
	if err != nil {
		return 0, err
	}
	files, err := opened.Snapshot.Files(ctx, format.FileQuery{Filter: wanted.filter, Stats: true})
	if err != nil {
		return 0, err
	}
	if target.Keys == nil {
		scanner, err := scan.New(opened.Env.Store, layout, scan.Options{Filter: wanted.filter, Budget: opened.Env.Budget})
		if err != nil {
			return 0, err
		}
		return scanner.Count(ctx, files, opened.Env.Threads)
	}
	var rows atomic.Int64
	err = wanted.each(ctx, opened.Env, layout, files, scan.Options{}, func(scan.Origin, partition.Tuple) error {
		rows.Add(1)
		return nil
	})
	return rows.Load(), err
}

// signature differs between schemas that would find other values under some columns.
func signature(columns schema.Schema, ids []int) string {
	return fmt.Sprint(lists.Map(ids, func(id int) string {
		_, field := columns.Find(id)
		return fmt.Sprint(id, field.StoredName(), field.Type)
	}))
}
