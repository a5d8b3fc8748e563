package stream

import (
	"bytes"
	"context"

	"github.com/lakeweir/lakeweir/internal/live/keyindex"
	"github.com/lakeweir/lakeweir/internal/op/keyed"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// searchBuried calls search with a finder of the remembered deletes that count.
func (f *flush) searchBuried(ctx context.Context, snapshot format.Snapshot, search func(*keyindex.Finder) error) error {
	if !f.shape.ordered() || f.truncates {
		return search(new(keyindex.Finder))
	}
	layout, files, err := keyed.Tombstones(ctx, snapshot)
	if err != nil {
		return err
	}
	return f.index.OfDeletes().Search(ctx, layout, files, search)
}

// recallDelete starts a key at the order value of its latest delete. Where the table has
// a row of the key again, that decides.
func (r *resolver) recallDelete(ctx context.Context) error {
	deletes, err := r.buried.Find(nil, r.key)
	if err != nil || len(deletes) == 0 {
		return err
	}
	if err := r.search(); err != nil {
		return err
	}
	for _, row := range r.stored {
		if isLive, err := r.isLive(ctx, row); isLive || err != nil {
			return err
		}
	}
	for _, deleted := range deletes {
		if bytes.Compare(deleted.Order, r.order) > 0 {
			r.order = deleted.Order
		}
	}
	return nil
}

// bury returns the token by which the table remembers the flush's deletes, and forgets
// those before a truncation.
func (f *flush) bury(ctx context.Context, base format.Snapshot, layout *format.Layout, editor *update.Editor) ([]format.Token, error) {
	if !f.shape.ordered() {
		return nil, nil
	}
	q := keyed.StoredRules(layout, base)
	if f.truncates {
		q.Snapshot = nil
	}
	return keyed.Bury(ctx, f.Env, q, base, keyed.Deletes{Count: f.deleteCount, Open: f.deletedKeys}, editor)
}

func (f *flush) deletedKeys() (source.Source, error) {
	var splits []source.Split
	for _, c := range f.chunks {
		if !c.deletes {
			continue
		}
		splits = append(splits, source.SplitFunc(func(_ context.Context, emit func(source.Batch) error) error {
			loaded, err := c.load(f.shape)
			if err != nil || loaded.keys == nil {
				return err
			}
			return emit(source.Batch{Rows: loaded.keys})
		}))
	}
	return source.Of(bufferName, -1, splits...), nil
}
