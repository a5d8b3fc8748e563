// Package changes tells which rows differ between versions of any table.
//
// It goes by the files and the deletes that the versions do not share, so it needs no
// change feed and reads no file that both have alike. Applied to the rows of the earlier
// version, the changes give those of the later one. All files are known to be there
// before the first row is given.
package changes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// filesAtOnce hides the latency of an object store.
const filesAtOnce = 16

// Difference is the rows that one version has and another lacks, and the reverse. Many
// may be equal, and have only moved to another file.
type Difference struct {
	// OneForEachKey leaves out what an updated row was, if the table has a key.
	OneForEachKey bool

	env        table.Env
	layout     *format.Layout
	gone, came rowsOf
}

// rowsOf is some rows of some files.
type rowsOf struct {
	listing
	rows update.Rows
}

// Between compares a table's version with an earlier one. If that is nil, every row is new.
func Between(ctx context.Context, earlier format.Snapshot, later table.Opened) (*Difference, error) {
	lister := newLister(ctx, earlier, later.Snapshot)
	before, err := lister.filesOf(ctx, earlier)
	if err != nil {
		return nil, err
	}
	after, err := lister.filesOf(ctx, later.Snapshot)
	if err != nil {
		return nil, err
	}
	return compare(ctx, later.Env, lister.wanted, before, after)
}

// ErrIncomparable means that two versions have too little in common.
var ErrIncomparable = errors.New("the changes cannot be told")

// versions is a file as two versions have it. Either may be nil.
type versions struct {
	before, after *format.LiveFile
	gone, came    *dv.Set
}

func compare(ctx context.Context, env table.Env, layout *format.Layout, earlier, later listing) (*Difference, error) {
	before, after, rereads := earlier.files, later.files, earlier.rereads(later)
	all, byPath := make([]*versions, 0, len(before)), map[string]*versions{}
	for i := range before {
		all = append(all, &versions{before: &before[i]})
		byPath[before[i].Path] = all[i]
	}
	for i := range after {
		if both := byPath[after[i].Path]; both != nil && !rereads {
			both.after = &after[i]
		} else {
			all = append(all, &versions{after: &after[i]})
		}
	}
	all = slices.DeleteFunc(all, func(v *versions) bool {
		return v.before != nil && v.after != nil && reflect.DeepEqual(v.before.Deletes, v.after.Deletes)
	})
	first, err := update.NewGoneReader(env, earlier.layout)
	if err != nil {
		return nil, err
	}
	second, err := update.NewGoneReader(env, later.layout)
	if err != nil {
		return nil, err
	}
	err = parallel.Times(ctx, filesAtOnce, len(all), func(ctx context.Context, i int) error { return all[i].compare(ctx, env, first, second) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: a vacuum has removed a file of it: %w", format.ErrHistoryGone, err)
	}
	if err != nil {
		return nil, err
	}
	d := &Difference{
		env: env, layout: layout,
		gone: rowsOf{listing{layout: earlier.layout}, update.Rows{}}, came: rowsOf{listing{layout: later.layout}, update.Rows{}},
	}
	for _, v := range all {
		d.gone.add(v.before, v.gone)
		d.came.add(v.after, v.came)
	}
	return d, nil
}

func (v *versions) compare(ctx context.Context, env table.Env, first, second *update.GoneReader) error {
	read := func(reader *update.GoneReader, file *format.LiveFile) (update.Gone, error) {
		if file == nil {
			return update.Gone{}, nil
		}
		if _, err := env.Store.Stat(ctx, file.Path); err != nil {
			return update.Gone{}, err
		}
		return reader.Read(ctx, *file)
	}
	before, err := read(first, v.before)
	if err != nil {
		return err
	}
	after, err := read(second, v.after)
	if err != nil {
		return err
	}
	v.gone, v.came = lacking(after, before.Rows), lacking(before, after.Rows)
	v.gone.AndNot(lacking(before, after.Rows))
	v.came.AndNot(lacking(after, before.Rows))
	return nil
}

// lacking returns the rows of a file that a version does not have. If it has not the file, those are so many.
func lacking(gone update.Gone, rows int64) *dv.Set {
	if gone.All != nil {
		return gone.All.Clone()
	}
	all := dv.Of()
	all.AddRange(0, uint64(rows))
	return all
}

func (r *rowsOf) add(file *format.LiveFile, rows *dv.Set) {
	if !rows.IsEmpty() {
		r.files, r.rows[file.Path] = append(r.files, *file), rows
	}
}

// Columns returns those of the rows.
func (d *Difference) Columns() schema.Schema {
	return append(slices.Clone(d.layout.Schema), update.ChangeType)
}

// MostRows bounds the number of changes.
func (d *Difference) MostRows() (rows int64) {
	for _, side := range []rowsOf{d.gone, d.came} {
		for _, set := range side.rows {
			rows += int64(set.GetCardinality())
		}
	}
	return rows
}
