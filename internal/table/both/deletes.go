package both

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
)

// checkDeletes refuses the one kind of delete that has no counterpart.
func checkDeletes(files []format.LiveFile) error {
	for _, file := range files {
		if slices.ContainsFunc(file.Deletes, func(d format.DeleteFile) bool { return d.Kind == format.Equality }) {
			return fmt.Errorf("%s has equality deletes, which are %w in Delta; apply them with `lakeweir compact --all`", file.Path, format.ErrUnsupported)
		}
	}
	return nil
}

// deleteReader reads the deleted positions of the files of either side.
type deleteReader struct {
	store store.Store
	// shared has a function for each file of position deletes, which reads it once.
	shared sync.Map
}

// compare sets the pair's deleted positions, if the derived side has others.
func (r *deleteReader) compare(ctx context.Context, p *pair) error {
	wanted, err := r.deleted(ctx, p.lead)
	if err != nil {
		return err
	}
	shown := dv.Of()
	if p.derived != nil {
		if count := lists.Sum(p.derived.Deletes, func(d format.DeleteFile) int64 { return d.Rows }); count != int64(wanted.GetCardinality()) {
			p.deleted = wanted
			return nil
		}
		shown, err = r.deleted(ctx, p.derived)
	}
	if err == nil && !shown.Equals(wanted) {
		p.deleted = wanted
	}
	return err
}

func (r *deleteReader) deleted(ctx context.Context, file *format.LiveFile) (*dv.Set, error) {
	all := dv.Of()
	for _, d := range file.Deletes {
		set, err := r.read(ctx, &d, file.Recorded)
		if err != nil {
			return nil, fmt.Errorf("read the deleted rows of %s: %w", file.Path, err)
		}
		if set != nil {
			all.Or(set)
		}
	}
	return all, nil
}

func (r *deleteReader) read(ctx context.Context, d *format.DeleteFile, recorded string) (*dv.Set, error) {
	if d.Kind == format.Vector {
		return d.ReadVector(ctx, r.store)
	}
	read, _ := r.shared.LoadOrStore(d.Path, sync.OnceValues(func() (map[string]*dv.Set, error) { return format.ReadPositions(ctx, r.store, d.Path) }))
	byFile, err := read.(func() (map[string]*dv.Set, error))()
	return byFile[recorded], err
}
