package stream

import (
	"context"
	"errors"
	"slices"

	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// ReadOptions selects rows and columns.
type ReadOptions struct {
	// MinLSN is a position to wait for.
	MinLSN int64
	// Columns are all by default.
	Columns []string
	Where   string
}

// Reader returns a table's rows as they are at one position. It must be closed.
type Reader struct {
	*scan.Reader
	view   *view
	schema schema.Schema
}

// Schema returns the columns of the batches.
func (r *Reader) Schema() schema.Schema { return r.schema }

// LSN returns the position that the rows are at.
func (r *Reader) LSN() int64 { return r.view.lsn }

// Close stops reading, and frees the buffered rows that only this reader kept.
func (r *Reader) Close() {
	r.Reader.Close()
	r.view.release()
}

// Read returns the rows as of the latest commit, once that is at or after MinLSN.
func (s *Stream) Read(ctx context.Context, o ReadOptions) (*Reader, error) {
	if err := s.Wait(ctx, o.MinLSN); err != nil {
		return nil, err
	}
	v, err := s.view(ctx)
	if errors.Is(err, errNeedsFlush) {
		if err = s.Flush(ctx); err == nil {
			v, err = s.viewTable(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	rows, columns, err := v.source(ctx, o)
	if err != nil {
		v.release()
		return nil, err
	}
	return &Reader{Reader: scan.NewReader(ctx, rows, s.target.Threads), view: v, schema: columns}, nil
}

// errNeedsFlush means that only a flush can work out what the buffer does to the table.
var errNeedsFlush = errors.New("the buffer cannot be read before it is flushed")

// view is a version of the table, and the layers of the buffer that it lacks.
type view struct {
	sight
	shelf  *shelf
	layers []*layer
	lsn    int64
}

func (v *view) release() {
	for _, l := range v.layers {
		l.generation.release(v.shelf)
	}
	v.layers = nil
}

func (s *Stream) viewTable(ctx context.Context) (*view, error) {
	now, err := s.target.look(ctx)
	return &view{sight: now, shelf: s.buffer.shelf, lsn: now.at.lsn}, err
}

// view takes the buffer first and the table second, so a flush between the two
// leaves no gap.
func (s *Stream) view(ctx context.Context) (*view, error) {
	b, taken := s.buffer, &view{shelf: s.buffer.shelf}
	defer taken.release()
	var flushed, accepted position
	err := b.inspect(func() {
		flushed, accepted = b.flushed, b.accepted
		for _, g := range b.generations() {
			g.readers.Add(1)
			taken.layers = append(taken.layers, &layer{generation: g, chunks: slices.Clone(g.chunks), count: g.count, end: g.end})
		}
	})
	if err == nil {
		err = s.journal.sync(accepted.lsn)
	}
	if err != nil {
		return nil, err
	}
	v, err := s.viewTable(ctx)
	if err != nil {
		return nil, err
	}
	inTable := 0
	for ; inTable < len(taken.layers) && taken.layers[inTable].end.lsn <= v.lsn; inTable++ {
		flushed = taken.layers[inTable].end
	}
	if v.lsn < accepted.lsn && v.lsn != flushed.lsn {
		return nil, s.buffer.fail(s.target.moved(ctx, flushed, v.sight))
	}
	v.layers, taken.layers, v.lsn = taken.layers[inTable:], taken.layers[:inTable], max(v.lsn, accepted.lsn)
	if err := v.indexLayers(); err != nil {
		v.release()
		return nil, err
	}
	return v, nil
}

func (v *view) indexLayers() (err error) {
	keyed := v.shape.keyed()
	for _, l := range v.layers {
		if slices.ContainsFunc(l.chunks, func(c *chunk) bool { return c.keeps || c.deletes && !keyed || v.shape.ordered() }) {
			return errNeedsFlush
		}
		if !keyed {
			continue
		}
		if l.history, err = l.generation.latest.extend(l.chunks, l.count, v.shape, v.shelf.budget); err != nil {
			return err
		}
		if l.history == nil {
			return errNeedsFlush
		}
	}
	return nil
}
