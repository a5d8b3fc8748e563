package extsort

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
)

// Range is a stretch of the sorted rows. The zero Range is all of them.
type Range struct {
	// A row is in the range if from <= its label < to. A nil bound is open.
	from, to []byte
}

// WithWholeKeys moves the bounds of a range that Finish returned, so that they part no equal keys.
func (r Range) WithWholeKeys() Range {
	const numberBytes = 4 // of a label's group, and of its sequence
	cut := func(label []byte) []byte { return label[:max(len(label)-numberBytes, min(len(label), numberBytes))] }
	return Range{cut(r.from), cut(r.to)}
}

func groupLabel(group int32) []byte { return binary.BigEndian.AppendUint32(nil, uint32(group)) }

func groupRange(from, to int32) Range { return Range{groupLabel(from), groupLabel(to)} }

// Ranges shrink towards the end, so that the threads finish together. They stop
// at this part of a thread's share, since neighbours both read a block of each run.
const smallestRange = 16

// Finish ends the adding and draining, after every Feeder was flushed. It
// returns consecutive ranges that hold all rows, to be shared among the threads.
// A group lies in one range, unless it is more than one thread's share and can
// be cut into pieces of at least minPiece bytes. Such a cut may part equal keys.
func (s *Sorter) Finish(ctx context.Context, minPiece int64) ([]Range, error) {
	if err := s.consolidate(ctx); err != nil {
		return nil, err
	}
	total := lists.Sum(s.groups, func(g groupState) int64 { return g.size })
	if total == 0 {
		return nil, nil
	}
	var cuts [][]byte
	var pending int64
	left, threads := total, int64(s.threads)
	for i, g := range s.groups {
		shares := int64(math.Round(float64(g.size) / float64(total) * float64(s.threads)))
		pieces := min(shares, g.size/minPiece)
		full := threads > 1 && pending+g.size/2 > max(left/2, total/smallestRange)/threads
		if g.size > 0 && pending > 0 && full {
			cuts, left, pending = append(cuts, groupLabel(int32(i))), left-pending, 0
		}
		if pieces > 1 {
			cuts = append(cuts, s.quantiles(int32(i), int(pieces))...)
		}
		pending += g.size
	}
	ranges := make([]Range, len(cuts)+1)
	for i, cut := range cuts {
		ranges[i].to, ranges[i+1].from = cut, cut
	}
	return ranges, nil
}

// quantiles returns labels that cut a group into about equal pieces. The last
// labels of the blocks serve as its sample.
func (s *Sorter) quantiles(group int32, pieces int) (cuts [][]byte) {
	var sample [][]byte
	for _, r := range s.runs {
		for _, b := range r.blocks {
			if groupOf(b.last) == group && r.id >= s.groups[group].drainedBelow {
				sample = append(sample, b.last)
			}
		}
	}
	slices.SortFunc(sample, bytes.Compare)
	for piece := 1; piece < pieces && len(sample) > 0; piece++ {
		cuts = append(cuts, sample[piece*len(sample)/pieces])
	}
	return cuts
}

// excessRuns returns how many spilled runs there are beyond those that can be
// merged at once, and the position of the first spilled one.
func (s *Sorter) excessRuns() (excess, first int) {
	first = slices.IndexFunc(s.runs, func(r *run) bool { return slices.ContainsFunc(r.blocks, block.spilled) })
	if first < 0 {
		return 0, 0
	}
	return len(s.runs) - first - s.fanIn(s.runs), first
}

// widenMerge gives the memory of unspilled runs to the merge. Writing those out
// is cheaper than another pass over the many that are too many.
func (s *Sorter) widenMerge() error {
	if excess, _ := s.excessRuns(); excess <= 0 {
		return nil
	}
	for _, r := range s.runs {
		freed, err := s.shelf.evict(r.blocks)
		if err != nil {
			return err
		}
		// The batches of a wider merge are larger, and take the other half.
		s.mergeSize += freed / 2 / int64(s.threads)
	}
	return nil
}

// consolidate merges runs into longer ones until one block of each spilled run
// fits in memory. It merges no more than it must, and only neighbours, so that
// ties keep their order.
func (s *Sorter) consolidate(ctx context.Context) error {
	if err := s.widenMerge(); err != nil {
		return err
	}
	for {
		excess, inMemory := s.excessRuns()
		if excess <= 0 {
			return nil
		}
		var sets [][]*run
		width, start := min(max(excess/s.threads+2, minFanIn), s.fanIn(s.runs)), inMemory
		for ; excess > 0 && start < len(s.runs)-1; excess -= width - 1 {
			sets = append(sets, s.runs[start:min(start+width, len(s.runs))])
			start += len(sets[len(sets)-1])
		}
		merged, err := s.mergeSets(ctx, sets)
		if err != nil {
			return err
		}
		for _, r := range s.runs[inMemory:start] {
			s.shelf.discard(r.blocks)
		}
		s.runs = slices.Replace(s.runs, inMemory, start, merged...)
	}
}

func (s *Sorter) mergeSets(ctx context.Context, sets [][]*run) ([]*run, error) {
	merged, err := parallel.Map(ctx, s.threads, sets, func(ctx context.Context, set []*run) (*run, error) {
		merged := &run{id: s.nextRun}
		return merged, s.newMerger(set, Range{}, s.groups).rewrite(ctx, merged)
	})
	if err != nil {
		for _, r := range merged {
			s.shelf.discard(r.blocks)
		}
	}
	return merged, err
}
