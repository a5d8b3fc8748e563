package stream

import (
	"bytes"
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/live/keyindex"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// numbered yields each chunk with the number of its first change.
func numbered(chunks []*chunk) iter.Seq2[uint64, *chunk] {
	return func(yield func(uint64, *chunk) bool) {
		var first uint64
		for _, c := range chunks {
			if !yield(first, c) {
				return
			}
			first += uint64(c.count)
		}
	}
}

// sortKeys sorts the changes by identity. The value of each is twice its number,
// and one more if it deletes.
func (f *flush) sortKeys(ctx context.Context) error {
	if !f.searches {
		return nil
	}
	for first, c := range numbered(f.chunks) {
		err := ctx.Err()
		if err == nil && c.file != nil {
			err = f.sortFileKeys(ctx, c, first)
		} else if err == nil {
			err = f.sortChunkKeys(c, first)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *flush) sortChunkKeys(c *chunk, first uint64) error {
	loaded, err := c.load(f.shape)
	if err != nil {
		return err
	}
	f.partials.add(loaded.Kept, first)
	f.deleteCount += int64(countDeletes(loaded.Deletes))
	for i, key := range f.shape.eachKey(loaded, first) {
		if err := f.sorted.Add(key, (first+uint64(i))<<1|uint64(loaded.Deletes[i])); err != nil {
			return err
		}
	}
	return nil
}

func (f *flush) sortFileKeys(ctx context.Context, c *chunk, first uint64) error {
	scanner, err := scan.New(f.Env.Store, f.shape.layout, scan.Options{Columns: f.shape.ranked.IDs(), Budget: f.Env.Budget})
	if err != nil {
		return err
	}
	var keys rankedKeys
	return scanner.ReadFile(ctx, update.Pending(c.file.DataFile), func(rows arrow.RecordBatch) error {
		keys.encode(f.shape, rows.Columns())
		for i := range int(rows.NumRows()) {
			if err := f.sorted.Add(keys.at(i, first), first<<1); err != nil {
				return err
			}
			first++
		}
		return nil
	})
}

// outcome is what the changes do to one version of the table.
type outcome struct {
	version format.Ref
	live    []format.LiveFile
	// dead holds the changes whose rows another replaces. Without an order column it is
	// the same for any version.
	dead    *dv.Set
	deletes update.Rows
}

// resolve goes through the changes one identity at a time, beside the index.
func (f *flush) resolve(ctx context.Context, snapshot format.Snapshot) (err error) {
	f.outcome = &outcome{version: snapshot.Ref(), dead: dv.Of(), deletes: update.Rows{}}
	if f.searches || f.truncates {
		f.outcome.live, err = snapshot.Files(ctx, format.FileQuery{})
	}
	if err != nil || !f.searches {
		return err
	}
	searched := f.outcome.live
	if f.truncates {
		searched = nil
	}
	gone, err := update.NewGoneReader(f.Env, snapshot.Layout())
	if err != nil {
		return err
	}
	return f.searchBuried(ctx, snapshot, func(buried *keyindex.Finder) error {
		return f.index.Search(ctx, snapshot.Layout(), searched, func(finder *keyindex.Finder) error {
			f.outcome.dead, f.outcome.deletes = dv.Of(), update.Rows{}
			r := &resolver{flush: f, finder: finder, buried: buried.Rewound(), goneReader: gone}
			return f.sorted.Each(func(key []byte, value uint64) error { return r.visit(ctx, key, value>>1, value&1 == 1) })
		})
	})
}

// resolver follows the changes of one identity after another.
type resolver struct {
	*flush
	// finder has the table's rows, and buried its remembered deletes.
	finder, buried *keyindex.Finder

	// order is the order value of the key's last change that was not stale.
	key, order []byte
	// added holds the identity's changes whose rows are still there.
	added []uint64
	// stored holds its rows in the table that no change has removed, once searched
	// is set. Some of them may have been deleted before.
	stored   []keyindex.Row
	searched bool

	goneReader *update.GoneReader
	files      map[string]int
	gone       map[string]*dv.Set
}

func (r *resolver) visit(ctx context.Context, ranked []byte, change uint64, deletes bool) (err error) {
	key, order := r.shape.splitKey(ranked)
	if !bytes.Equal(key, r.key) {
		r.key, r.order, r.added, r.searched = append(r.key[:0], key...), r.order[:0], r.added[:0], false
		if err := r.recallDelete(ctx); err != nil {
			return err
		}
	}
	if r.shape.ordered() {
		if stale, err := r.isStale(ctx, order); stale || err != nil {
			r.outcome.dead.Add(change)
			return err
		}
	}
	if r.shape.keyed() {
		err = r.replace(ctx, change)
	} else if deletes {
		err = r.removeOne(ctx)
	}
	if !deletes {
		r.added = append(r.added, change)
	}
	return err
}

func (r *resolver) search() (err error) {
	if !r.searched {
		r.stored, err = r.finder.Find(r.stored[:0], r.key)
		r.searched = true
	}
	return err
}

// isStale reports whether a change's order value is less than that of the row before it.
func (r *resolver) isStale(ctx context.Context, order []byte) (bool, error) {
	if err := r.search(); err != nil || bytes.Compare(order, r.order) < 0 {
		return true, err
	}
	for _, row := range r.stored {
		if bytes.Compare(row.Order, order) <= 0 {
			continue
		}
		if isLive, err := r.isLive(ctx, row); isLive || err != nil {
			return isLive, err
		}
	}
	r.order = append(r.order[:0], order...)
	return false, nil
}

// replace removes every row that has the key.
func (r *resolver) replace(ctx context.Context, change uint64) error {
	if err := r.search(); err != nil {
		return err
	}
	for _, row := range r.stored {
		r.outcome.deletes.Of(row.Path).Add(row.Position)
	}
	if heir := r.partials.heirOf(change); heir != nil {
		var err error
		if heir.origin, err = r.takeLatest(ctx); err != nil {
			return err
		}
	}
	for _, earlier := range r.added {
		r.outcome.dead.Add(earlier)
	}
	r.added, r.stored = r.added[:0], r.stored[:0]
	return nil
}

// removeOne removes one of the rows that have the identity, if there are any.
func (r *resolver) removeOne(ctx context.Context) error {
	if len(r.added) == 0 {
		if err := r.search(); err != nil {
			return err
		}
	}
	removed, err := r.takeLatest(ctx)
	if err == nil && removed != nowhere && removed.file() != inBuffer {
		r.outcome.deletes.Of(r.outcome.live[removed.file()].Path).Add(removed.position())
	}
	return err
}

// takeLatest returns a live row of the identity, and forgets it. One in the buffer is then dead.
func (r *resolver) takeLatest(ctx context.Context) (origin, error) {
	if last := len(r.added) - 1; last >= 0 {
		change := r.added[last]
		r.added = r.added[:last]
		r.outcome.dead.Add(change)
		return originAt(inBuffer, change), nil
	}
	for last, row := range slices.Backward(r.stored) {
		r.stored = r.stored[:last]
		if isLive, err := r.isLive(ctx, row); isLive || err != nil {
			return originAt(r.files[row.Path], row.Position), err
		}
	}
	return nowhere, nil
}

func (r *resolver) isLive(ctx context.Context, row keyindex.Row) (bool, error) {
	if r.files == nil {
		r.files, r.gone = make(map[string]int, len(r.outcome.live)), map[string]*dv.Set{}
		for i := range r.outcome.live {
			r.files[r.outcome.live[i].Path] = i
		}
	}
	if r.gone[row.Path] == nil {
		gone, err := r.goneReader.Read(ctx, r.outcome.live[r.files[row.Path]])
		if err != nil {
			return false, err
		}
		r.gone[row.Path] = gone.All
	}
	return !r.gone[row.Path].Contains(row.Position), nil
}

// surviving returns the added rows of a chunk that are not dead, with the numbers
// of their changes. The caller releases the rows, which are nil if there are none.
func surviving(c *changes, first uint64, isDead func(change uint64) bool) (rows arrow.RecordBatch, numbers []uint64) {
	var indices []int32
	row := int32(0)
	for i, deletes := range c.Deletes {
		if deletes == 1 {
			continue
		}
		if !isDead(first + uint64(i)) {
			indices, numbers = append(indices, row), append(numbers, first+uint64(i))
		}
		row++
	}
	if len(indices) == 0 {
		return nil, nil
	}
	return batch.Subset(c.rows, indices), numbers
}

// survivors returns the rows that the flush writes.
func (f *flush) survivors(ctx context.Context) (rows source.Source, release func(), err error) {
	dead := f.outcome.dead
	var splits []source.Split
	if len(f.partials.rows) > 0 {
		patcher, err := f.newPatcher(ctx)
		if err != nil {
			return nil, nil, err
		}
		return source.Of(bufferName, -1, patcher), patcher.close, nil
	}
	var size, count int64
	for first, c := range numbered(f.chunks) {
		if c.file == nil {
			splits = append(splits, chunkSplit(c, f.shape, first, dead.Contains))
			size, count = size+c.size, count+c.count
		}
	}
	size = size / max(count, 1) * max(count-int64(dead.GetCardinality()), 0)
	// The size, about that of the rows in memory, lets a large flush go straight to its files.
	return source.Of(bufferName, size, splits...), func() {}, nil
}

func chunkSplit(c *chunk, sh *shape, first uint64, isDead func(change uint64) bool) source.Split {
	return source.SplitFunc(func(ctx context.Context, emit func(source.Batch) error) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		loaded, err := c.load(sh)
		if err != nil {
			return err
		}
		rows, _ := surviving(loaded, first, isDead)
		if rows == nil {
			return nil
		}
		defer rows.Release()
		return emit(source.Batch{Rows: rows})
	})
}

const bufferName = "a stream's buffer"
