package scan

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/semaphore"

	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// ErrStop is what emit returns to end Ordered early and without an error.
var ErrStop = errors.New("enough rows")

const maxQueuedBatches = 256

// Ordered reads a source on several threads, and lends its batches to emit in
// the source's order, from the calling goroutine.
func Ordered(ctx context.Context, from source.Source, threads int, emit func(arrow.RecordBatch) error) error {
	reader := NewReader(ctx, from, threads)
	defer reader.Close()
	for {
		rows, err := reader.Next()
		if source.Ended(err) {
			return nil
		}
		if err == nil {
			err = emit(rows)
		}
		if errors.Is(err, ErrStop) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// Reader hands out the batches of a source in order, while several threads read
// a bounded way ahead. It is not safe for concurrent use.
type Reader struct {
	cancel  context.CancelFunc
	running sync.WaitGroup
	splits  chan *splitQueue
	ended   error // why splits was closed

	current *splitQueue
	lent    arrow.RecordBatch
	err     error
}

// splitQueue holds the batches of a split that wait for their turn.
type splitQueue struct {
	batches chan queuedBatch
	room    *semaphore.Weighted
	bytes   int64
	err     error // set before batches is closed
}

type queuedBatch struct {
	rows  arrow.RecordBatch
	bytes int64
}

// NewReader starts reading. The caller must call Close.
func NewReader(ctx context.Context, from source.Source, threads int) *Reader {
	memory := int64(defaultMemory)
	if files, ok := from.(*fileSource); ok {
		memory = files.scanner.memory
	}
	return NewReaderWithin(ctx, from, threads, memory)
}

// NewReaderWithin is NewReader for any source of a job that has so much memory.
func NewReaderWithin(ctx context.Context, from source.Source, threads int, memory int64) *Reader {
	threads = max(threads, 1)
	ctx, cancel := context.WithCancel(ctx)
	r := &Reader{cancel: cancel, splits: make(chan *splitQueue, 2*threads)}
	share := max(1, memory/8/int64(cap(r.splits)+1))
	slots := make(chan struct{}, threads)
	r.running.Go(func() {
		defer close(r.splits)
		r.ended = eachSplit(ctx, from, func(split source.Split) {
			q := &splitQueue{batches: make(chan queuedBatch, maxQueuedBatches), room: semaphore.NewWeighted(share), bytes: share}
			r.splits <- q
			slots <- struct{}{}
			r.running.Go(func() {
				q.fill(ctx, split)
				<-slots
			})
		})
	})
	return r
}

// eachSplit passes every split to start, which must see that it is read.
func eachSplit(ctx context.Context, from source.Source, start func(source.Split)) error {
	for ctx.Err() == nil {
		split, err := from.Next(ctx)
		if source.Ended(err) {
			return nil
		}
		if err != nil {
			return err
		}
		start(split)
	}
	return ctx.Err()
}

func (q *splitQueue) fill(ctx context.Context, split source.Split) {
	defer close(q.batches)
	q.err = split.Read(ctx, func(b source.Batch) error {
		bytes := min(batch.Size(b.Rows), q.bytes)
		if err := q.room.Acquire(ctx, bytes); err != nil {
			return err
		}
		b.Rows.Retain()
		q.batches <- queuedBatch{b.Rows, bytes}
		return nil
	})
	if source.Ended(q.err) { // only this would pass for the end of the rows
		q.err = io.ErrUnexpectedEOF
	}
}

// Next returns a batch, which is lent until the next call of Next or Close, or
// io.EOF. After an error it returns the same one again.
func (r *Reader) Next() (arrow.RecordBatch, error) {
	r.takeBack()
	for r.err == nil {
		if r.current == nil {
			r.current = <-r.splits
			if r.current == nil {
				r.err = cmp.Or(r.ended, io.EOF)
				break
			}
		}
		if next, ok := <-r.current.batches; ok {
			r.current.room.Release(next.bytes)
			r.lent = next.rows
			return r.lent, nil
		}
		r.err, r.current = r.current.err, nil
	}
	return nil, r.err
}

func (r *Reader) takeBack() {
	if r.lent != nil {
		r.lent.Release()
		r.lent = nil
	}
}

// Close stops reading, and waits until the threads have ended.
func (r *Reader) Close() {
	r.cancel()
	r.takeBack()
	r.err = cmp.Or(r.err, context.Canceled)
	if r.current != nil {
		r.current.discard()
	}
	for q := range r.splits {
		q.discard()
	}
	r.running.Wait()
}

func (q *splitQueue) discard() {
	for b := range q.batches {
		b.rows.Release()
	}
}
