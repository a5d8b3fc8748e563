package keyed

import (
	"context"
	"hash/maphash"
	"math"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"golang.org/x/sync/errgroup"

	"github.com/lakeweir/lakeweir/internal/batch"
	"github.com/lakeweir/lakeweir/internal/budget"
	"github.com/lakeweir/lakeweir/internal/extsort"
)

const (
	// With so many groups, those of millions of keys fit the processor's caches.
	groups = 256
	// A group that stays too large after so many divisions has few distinct keys.
	maxDepth = 3
	// A table takes this many times the bytes of its entries.
	tableOverhead = 4
	// maxTableBytes keeps a table's spans within 32 bits.
	maxTableBytes = 1 << 30
)

// sieve brings together the entries of each key, however many there are. It
// divides them into groups by hash, which spill, and judges one group at a time.
// add is safe for concurrent use.
type sieve struct {
	budget  *budget.Budget
	threads int
	depth   int
	seed    maphash.Seed
	schema  *arrow.Schema
	sorter  *extsort.Sorter

	mu   sync.Mutex
	idle []*sieveFeeder
	// phase grows at each barrier.
	phase uint32
}

type sieveFeeder struct {
	*extsort.Feeder
	groups []int32
}

func newSieve(b *budget.Budget, threads int, ordered bool) *sieve {
	fields := []arrow.Field{
		{Name: "row", Type: arrow.PrimitiveTypes.Int64}, {Name: "rank", Type: arrow.PrimitiveTypes.Int64},
		{Name: "key", Type: arrow.BinaryTypes.Binary},
	}
	if ordered {
		fields = append(fields, arrow.Field{Name: "order", Type: arrow.BinaryTypes.Binary})
	}
	s := &sieve{budget: b, threads: threads, seed: maphash.MakeSeed(), schema: arrow.NewSchema(fields, nil)}
	// The job whose rows these are needs most of the budget.
	s.sorter = extsort.New(s.schema, b, 2*threads)
	return s
}

func (s *sieve) add(e *entries) error {
	f := s.takeFeeder()
	defer s.returnFeeder(f)
	f.groups = batch.Resize(f.groups, len(e.rows))
	for i := range f.groups {
		f.groups[i] = int32(maphash.Bytes(s.seed, e.keys.at(i)) % groups)
	}
	columns := []arrow.Array{longColumn(e.rows), longColumn(e.ranks), e.keys.column()}
	if e.orders.offsets != nil {
		columns = append(columns, e.orders.column())
	}
	rows := batch.New(s.schema, columns, len(e.rows))
	defer rows.Release()
	return f.Add(rows, extsort.Placement{Groups: f.groups, Sequence: s.phase})
}

func (s *sieve) takeFeeder() *sieveFeeder {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == 0 {
		return &sieveFeeder{Feeder: s.sorter.NewFeeder()}
	}
	f := s.idle[len(s.idle)-1]
	s.idle = s.idle[:len(s.idle)-1]
	return f
}

func (s *sieve) returnFeeder(f *sieveFeeder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, f)
}

// barrier puts the entries so far before all that are added later.
func (s *sieve) barrier() { s.phase++ }

// judge ends the adding. It calls report concurrently.
func (s *sieve) judge(ctx context.Context, report func(*verdicts) error) error {
	for _, f := range s.idle {
		if err := f.Flush(); err != nil {
			return err
		}
		f.Close()
	}
	s.idle = nil
	ranges, err := s.sorter.Finish(ctx, math.MaxInt64)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(s.threads)
	for _, r := range ranges {
		group.Go(func() error {
			j := &groupJudge{sieve: s, report: report, table: newWinners(0), group: -1}
			defer j.closeFiner()
			err := s.sorter.Read(ctx, r, func(group int32, rows arrow.RecordBatch) error { return j.take(ctx, group, rows) })
			if err != nil {
				return err
			}
			return j.endGroup(ctx)
		})
	}
	return group.Wait()
}

func (s *sieve) close() {
	for _, f := range s.idle {
		f.Close()
	}
	s.idle = nil
	s.sorter.Close()
}

// groupJudge is one thread that reads groups in turn.
type groupJudge struct {
	*sieve
	report   func(*verdicts) error
	table    *winners
	verdicts verdicts
	group    int32
	// finer takes the entries of a group whose table would not fit.
	finer *sieve
}

func (j *groupJudge) take(ctx context.Context, group int32, rows arrow.RecordBatch) error {
	if group != j.group {
		if err := j.endGroup(ctx); err != nil {
			return err
		}
		j.beginGroup(group)
	}
	columns := make([]arrow.ArrayData, rows.NumCols())
	for i, column := range rows.Columns() {
		columns[i] = batch.Expand(column.Data())
		defer columns[i].Release()
	}
	e := entriesOf(columns)
	if j.finer != nil {
		return j.finer.add(&e)
	}
	j.verdicts.reset()
	j.table.enter(&e, &j.verdicts)
	return j.report(&j.verdicts)
}

func (j *groupJudge) beginGroup(group int32) {
	j.group = group
	j.table.reset()
	room := min(j.budget.Reservable()/2/int64(j.threads), maxTableBytes)
	if j.sorter.Size(group)*tableOverhead > room && j.depth < maxDepth {
		j.finer = newSieve(j.budget, j.threads, j.schema.HasField("order"))
		j.finer.depth, j.finer.threads = j.depth+1, 1
	}
}

func (j *groupJudge) endGroup(ctx context.Context) error {
	if j.finer == nil {
		return nil
	}
	defer j.closeFiner()
	return j.finer.judge(ctx, j.report)
}

func (j *groupJudge) closeFiner() {
	if j.finer != nil {
		j.finer.close()
		j.finer = nil
	}
}

// entriesOf shares the memory of a sieve's columns.
func entriesOf(columns []arrow.ArrayData) entries {
	text := func(data arrow.ArrayData) byteStrings { return byteStrings{batch.Bytes(data, 2), batch.Offsets(data)} }
	e := entries{rows: batch.Values[rowID](columns[0]), ranks: batch.Values[int64](columns[1]), keys: text(columns[2])}
	if len(columns) > 3 {
		e.orders = text(columns[3])
	}
	return e
}

func pooledCopy[T any](values []T) *memory.Buffer {
	buffer, copied := batch.Allocate[T](len(values))
	copy(copied, values)
	return buffer
}

func longColumn[T int64 | uint64](values []T) arrow.Array {
	return batch.Array(batch.Assemble(arrow.PrimitiveTypes.Int64, len(values), []*memory.Buffer{nil, pooledCopy(values)}))
}

func (b byteStrings) column() arrow.Array {
	first := b.offsets[0]
	offsets, shifted := batch.Allocate[int32](len(b.offsets))
	for i, offset := range b.offsets {
		shifted[i] = offset - first
	}
	buffers := []*memory.Buffer{nil, offsets, pooledCopy(b.data[first:b.offsets[len(b.offsets)-1]])}
	return batch.Array(batch.Assemble(arrow.BinaryTypes.Binary, len(b.offsets)-1, buffers))
}
