package pipeline

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/engine/extsort"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// zorder clusters rows by several columns at once. It interleaves the bits of
// the values' ranks, not of the values, so that each column counts the same
// whatever its type and range. Ranks come from a sample of the whole input,
// which is why the rows pass through the sorter twice.
type zorder struct {
	paths []schema.Path

	mu      sync.Mutex
	random  *rand.Rand
	stride  int        // about one row in so many is sampled
	skip    int        // rows until the next one
	samples [][][]byte // the keys of each column
}

const (
	sampleSize = 1 << 12
	rankBits   = 16
	// rankedPrefix is as much of a value as counts for its rank.
	rankedPrefix = 128
)

// newZOrder returns nil if there are no columns.
func newZOrder(s schema.Schema, ids []int) (z *zorder, err error) {
	if len(ids) > 0 {
		z = &zorder{random: rand.New(rand.NewPCG(0, 0)), stride: 1, samples: make([][][]byte, len(ids))}
	}
	for _, id := range ids {
		path, field := s.Find(id)
		if path == nil || !field.Type.Comparable() {
			return nil, fmt.Errorf("cannot cluster by %q: name a column of a primitive type", s.NameOf(id))
		}
		z.paths = append(z.paths, path)
	}
	return z, nil
}

func (z *zorder) sample(rows arrow.RecordBatch) {
	z.mu.Lock()
	defer z.mu.Unlock()
	var chosen []int32
	for ; z.skip < int(rows.NumRows()); z.skip += 1 + z.random.IntN(2*z.stride-1) {
		chosen = append(chosen, int32(z.skip))
	}
	z.skip -= int(rows.NumRows())
	var keys batch.Keys
	for i, path := range z.paths {
		column := batch.Field(rows, path)
		values := batch.TakeArray(column, chosen)
		keys.Reset()
		keys.Append(batch.KeyColumn{Values: values})
		column.Release()
		values.Release()
		for row := range keys.Len() {
			z.samples[i] = append(z.samples[i], bytes.Clone(ranked(keys.At(row))))
		}
	}
	for ; len(z.samples[0]) > 2*sampleSize; z.stride *= 2 {
		for i, sample := range z.samples {
			z.random.Shuffle(len(sample), func(a, b int) { sample[a], sample[b] = sample[b], sample[a] })
			z.samples[i] = sample[:len(sample)/2]
		}
	}
}

func ranked(key []byte) []byte { return key[:min(len(key), rankedPrefix)] }

// keys returns each row's place on the curve, once the samples are sorted.
func (z *zorder) keys(rows arrow.RecordBatch, scratch *batch.Keys) arrow.Array {
	n, width := int(rows.NumRows()), len(z.paths)*rankBits/8
	buffer, curve := batch.Allocate[byte](n * width)
	clear(curve)
	for i, path := range z.paths {
		column := batch.Field(rows, path)
		scratch.Reset()
		scratch.Append(batch.KeyColumn{Values: column})
		column.Release()
		for row := range n {
			below, _ := slices.BinarySearchFunc(z.samples[i], ranked(scratch.At(row)), bytes.Compare)
			rank, key := below<<rankBits/(len(z.samples[i])+1), curve[row*width:]
			for bit := range rankBits {
				to := bit*len(z.paths) + i
				key[to/8] |= byte(rank>>(rankBits-1-bit)&1) << (7 - to%8)
			}
		}
	}
	return batch.Array(batch.Assemble(&arrow.FixedSizeBinaryType{ByteWidth: width}, n, []*memory.Buffer{nil, buffer}))
}

// cluster replaces the sorter by one that holds the same rows in z-order.
func (e *execution) cluster(ctx context.Context, stop context.CancelCauseFunc) error {
	for _, sample := range e.zorder.samples {
		slices.SortFunc(sample, bytes.Compare)
	}
	ranges, err := e.finishSort(ctx)
	if err != nil {
		return err
	}
	clustered := extsort.New(e.schema, e.Budget, len(e.workers))
	err = e.parallel(stop, len(ranges), func(i int, _ *meter) error {
		feeder := clustered.NewFeeder()
		defer feeder.Close()
		var scratch batch.Keys
		err := e.sorter.Read(ctx, ranges[i], func(number int32, rows arrow.RecordBatch) error {
			keys := e.zorder.keys(rows, &scratch)
			defer keys.Release()
			groups := slices.Repeat([]int32{number}, int(rows.NumRows()))
			return feeder.Add(rows, extsort.Placement{Groups: groups, Keys: []batch.KeyColumn{{Values: keys}}, Sequence: uint32(i)})
		})
		if err != nil {
			return err
		}
		return feeder.Flush()
	})
	e.closeSorter()
	e.sorter = clustered
	return err
}
