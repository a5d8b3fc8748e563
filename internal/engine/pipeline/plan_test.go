package pipeline

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"pgregory.net/rapid"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
	"github.com/lakeweir/lakeweir/internal/engine/write"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/testkit/gen"
	"github.com/lakeweir/lakeweir/internal/testkit/property"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

func run(t rapid.TB, job Job) Result {
	t.Helper()
	result, err := Run(context.Background(), job)
	must(t, err)
	if job.Budget.Used() != 0 {
		t.Fatalf("%d bytes are still reserved", job.Budget.Used())
	}
	return result
}

// ordinals records the input ordinal of each row of each file.
type ordinals struct {
	sync.Mutex
	of map[string][]int64
}

func (o *ordinals) observe(path string, first int64, rows arrow.RecordBatch) error {
	o.Lock()
	defer o.Unlock()
	if first != int64(len(o.of[path])) {
		return fmt.Errorf("rows from %d follow %d", first, len(o.of[path]))
	}
	o.of[path] = append(o.of[path], longs(rows, int(rows.NumCols())-1)...)
	return nil
}

func TestEveryRowIsWrittenOnceInItsPartitionAndOrder(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		g := gen.New(rapid.Uint64().Draw(t, "seed"))
		s := g.SchemaWithKeys(2, 4)
		job, files := newJob(t, s, rapid.SampledFrom([]string{"", "c0"}).Draw(t, "partition"),
			rapid.SampledFrom([]string{"", "c1", "c1 desc nulls last, c0"}).Draw(t, "sort"))
		job.Threads = rapid.IntRange(1, 6).Draw(t, "threads")
		job.Budget = budget.New(rapid.SampledFrom([]int64{1, 2 << 20, 1 << 30}).Draw(t, "memory"), "")
		job.TargetSize = rapid.SampledFrom([]int64{0, 8 << 10}).Draw(t, "target")
		seen := ordinals{of: map[string][]int64{}}
		job.Carried, job.Observe = schema.Schema{{Name: "ordinal", Type: schema.Of(schema.Long)}}, seen.observe
		numbered := slices.Concat(s, job.Carried).Arrow()
		input, want := make(splits, rapid.IntRange(0, 6).Draw(t, "splits")), map[int64]string{}
		for i := range input {
			for _, n := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 5, 300}), 0, 3).Draw(t, "sizes") {
				rows := g.Batch(s, n)
				input[i] = append(input[i], batch.Extend(numbered, rows, batch.Sequence(int64(len(want)), n)))
				for _, text := range gen.Rows(rows) {
					want[int64(len(want))] = text
				}
			}
		}
		job.Source = &input
		result := run(t, job)
		files.Restart(storetest.KeepSynced)
		for _, file := range result.Files {
			rows := readFile(t, job, file)
			for i, text := range gen.Rows(rows) {
				if ordinal := seen.of[file.Path][i]; text != want[ordinal] {
					t.Fatalf("row %d of %s is %s, want %q", i, file.Path, text, want[ordinal])
				}
				delete(want, seen.of[file.Path][i])
			}
			requirePlaced(t, job.Layout, file, rows, seen.of[file.Path])
		}
		if len(want) > 0 || len(files.Locations()) != len(result.Files) {
			t.Fatalf("%d rows are missing, and %d of %d files are described", len(want), len(result.Files), len(files.Locations()))
		}
	})
}

func requirePlaced(t *rapid.T, layout *format.Layout, file format.DataFile, rows arrow.RecordBatch, ordinals []int64) {
	if file.SpecID != layout.Spec.ID || file.OrderID != layout.Order.ID || len(file.Partition) != len(layout.Spec.Fields) {
		t.Fatalf("described as %+v", file)
	}
	for i := range ordinals {
		if len(file.Partition) > 0 && schema.ValueAt(rows.Column(0), i) != file.Partition[0] {
			t.Fatalf("row %d of %s is in the wrong partition", i, file.Path)
		}
	}
	var levels []batch.KeyColumn
	for _, key := range layout.Order.Keys {
		levels = append(levels, batch.KeyColumn{Values: rows.Column(key.Source - 1), Descending: key.Descending, NullsLast: key.NullsLast})
	}
	if levels == nil {
		return
	}
	var keys batch.Keys
	keys.Append(levels...)
	for i := 1; i < keys.Len(); i++ {
		if order := slices.Compare(keys.At(i-1), keys.At(i)); order > 0 || order == 0 && ordinals[i-1] > ordinals[i] {
			t.Fatalf("row %d of %s is out of order", i, file.Path)
		}
	}
}

func TestSmallInputGivesOneFileAPartitionInInputOrder(t *testing.T) {
	for partitionBy, want := range map[string]int{"": 1, "p": 5} {
		job, _ := newJob(t, threeLongs, partitionBy, "")
		job.Source = counted(40, 100, func(id int64) int64 { return id % 5 })
		result := run(t, job)
		if len(result.Files) != want || !slices.IsSorted(longs(readFile(t, job, result.Files[0]), 0)) {
			t.Errorf("partitioned by %q: %d files, want %d in input order", partitionBy, len(result.Files), want)
		}
	}
}

func TestManyPartitionsSpillIntoOneFileEach(t *testing.T) {
	const partitions = 1000
	job, _ := newJob(t, threeLongs, "p", "")
	job.Budget, job.Source = budget.New(1<<20, t.TempDir()), counted(20, 5000, func(id int64) int64 { return id % partitions })
	result := run(t, job)
	requireIDs(t, job, result, 100_000)
	if len(result.Files) != partitions || result.Stages[repartitionStage].Spilled == 0 {
		t.Errorf("%d files, stages %+v", len(result.Files), result.Stages)
	}
}

func TestLargePartitionsAreWrittenAsTheyCome(t *testing.T) {
	for name, p := range map[string]func(int64) int64{
		"skewed":    func(id int64) int64 { return max(id%100-96, 0) },
		"clustered": func(id int64) int64 { return id / 100_000 },
	} {
		job, _ := newJob(t, threeLongs, "p", "")
		job.Threads, job.TargetSize, job.Budget = 1, 128<<10, budget.New(4<<20, t.TempDir())
		job.Source = counted(200, 2000, p)
		result := run(t, job)
		if requireIDs(t, job, result, 400_000); result.Stages[repartitionStage].Spilled > 400_000 {
			t.Errorf("%s input spilled %d bytes, more than one a row", name, result.Stages[repartitionStage].Spilled)
		}
	}
}

type sizedSplits struct {
	*splits
	size int64
}

func (s sizedSplits) Size() int64 { return s.size }

func TestAnInputKnownToBeLargeDoesNotWait(t *testing.T) {
	for size, waits := range map[int64]bool{-1: true, 1 << 20: true, 1 << 30: false} {
		job, _ := newJob(t, threeLongs, "", "")
		job.Budget, job.Source = budget.New(1, t.TempDir()), sizedSplits{counted(8, 1000, noise), size}
		result := run(t, job)
		if requireIDs(t, job, result, 8000); result.Stages[repartitionStage].Spilled > 0 != waits {
			t.Errorf("an input of size %d spilled %d bytes", size, result.Stages[repartitionStage].Spilled)
		}
	}
}

func TestOneLongSplitIsWrittenByEveryThread(t *testing.T) {
	job, _ := newJob(t, threeLongs, "", "")
	job.Threads, job.Source = 2, sizedSplits{&splits{slices.Concat(*counted(200, 100, noise)...)}, 1 << 30}
	var first sync.Once
	var firstPath string
	var shared atomic.Bool
	job.Observe = func(path string, _ int64, _ arrow.RecordBatch) error {
		if first.Do(func() { firstPath = path }); path != firstPath {
			shared.Store(true)
		}
		if !shared.Load() {
			time.Sleep(10 * time.Millisecond) // lets the other thread start, however busy the machine
		}
		return nil
	}
	result := run(t, job)
	if requireIDs(t, job, result, 20_000); len(result.Files) != 2 {
		t.Errorf("%d files", len(result.Files))
	}
}

func TestALargeSortedPartitionIsCutIntoKeyRanges(t *testing.T) {
	job, _ := newJob(t, threeLongs, "", "noise")
	job.Budget, job.TargetSize, job.Source = budget.New(2<<20, t.TempDir()), 400<<10, counted(20, 5000, noise)
	result := run(t, job)
	var keys []int64
	for _, file := range result.Files {
		keys = append(keys, longs(readFile(t, job, file), 2)...)
	}
	if len(keys) != 100_000 || !slices.IsSorted(keys) || result.Stages[sortStage].Spilled == 0 {
		t.Errorf("%d rows in %d files, stages %+v", len(keys), len(result.Files), result.Stages)
	}
}

func TestZOrderClustersByEveryColumn(t *testing.T) {
	const n = 40_000
	job, _ := newJob(t, threeLongs, "", "id")
	job.ZOrder, job.TargetSize, job.Source = []int{1, 3}, 16<<10, counted(8, n/8, func(int64) int64 { return 0 })
	result := run(t, job)
	requireIDs(t, job, result, n)
	for column, whole := range map[int]float64{0: n, 2: math.MaxUint64} {
		var covered float64
		for _, file := range result.Files {
			values := longs(readFile(t, job, file), column)
			covered += (float64(slices.Max(values)) - float64(slices.Min(values))) / whole / float64(len(result.Files))
		}
		if covered > 0.45 || result.Files[0].OrderID != 0 {
			t.Errorf("each of %d files covers %.2f of column %d", len(result.Files), covered, column)
		}
	}
}

func TestStoredColumnsFollowTheFileRules(t *testing.T) {
	job, _ := newJob(t, threeLongs[:2], "p", "")
	job.Layout.Files.OmitPartitionColumns, job.Layout.Files.Stats = true, []int{1}
	job.Folder, job.FilePrefix, job.Projected = "/t/_feed", "txn", true
	job.Extra, job.Source = threeLongs[2:], counted(1, 10, func(int64) int64 { return 4 })
	var read atomic.Int64
	job.Progress = func(rows int64) { read.Add(rows) }
	file := run(t, job).Files[0]
	stored, err := schema.FromArrow(readFile(t, job, file).Schema())
	must(t, err)
	if !strings.HasPrefix(file.Path, "/t/_feed/p=4/part-txn-") || stored.String() != "id long, noise long" ||
		len(file.Stats.Map()) != 1 || file.Stats.Map()[1].Max != schema.IntValue(9) || read.Load() != 10 {
		t.Errorf("%+v holds %s", file, stored)
	}
}

func TestOverflowingTransformNamesTheRow(t *testing.T) {
	overflowing := func(id int64) int64 { return map[int64]int64{3: math.MinInt64, 7: math.MinInt64}[id] }
	for _, by := range [][2]string{{"truncate(10, p)", ""}, {"", "truncate(10, p)"}} {
		job, _ := newJob(t, threeLongs, by[0], by[1])
		job.Source = counted(1, 10, overflowing)
		if _, err := Run(context.Background(), job); !errors.Is(err, partition.ErrOverflow) || !strings.Contains(err.Error(), `row 4, column "p"`) {
			t.Errorf("got %v", err)
		}
		var rejected []int64
		job.Source = counted(1, 10, overflowing)
		job.Reject = func(bad *source.RowError) error { rejected = append(rejected, bad.Row); return nil }
		if result := run(t, job); result.Rows != 8 || !slices.Equal(rejected, []int64{4, 8}) {
			t.Errorf("wrote %d rows and rejected %v", result.Rows, rejected)
		}
	}
}

func TestFailureOrCancellationAtAnyStepLeavesNothing(t *testing.T) {
	for _, fault := range []storetest.Fault{storetest.Fail, storetest.LoseReply, ""} {
		for step := int64(1); ; step++ {
			job, files := newJob(t, threeLongs, "p", "")
			job.Threads, job.TargetSize, job.Budget = 3, 16<<10, budget.New(1<<20, t.TempDir())
			job.Source = counted(10, 500, func(id int64) int64 { return max(id%10-7, 0) })
			ctx, cancel := context.WithCancel(context.Background())
			var steps atomic.Int64
			files.Before(func(storetest.Op) storetest.Fault {
				if steps.Add(1) != step {
					return ""
				}
				if fault == "" {
					cancel()
				}
				return fault
			})
			result, err := Run(ctx, job)
			cancel()
			if err == nil {
				files.Before(nil)
				requireIDs(t, job, result, 5000)
				if step < 10 {
					t.Errorf("fault %q at step %d went unnoticed", fault, step)
				}
				break
			}
			if left := files.Locations(); len(left) > 0 || job.Budget.Used() != 0 || errors.Is(err, context.Canceled) != (fault == "") {
				t.Fatalf("fault %q at step %d: %v; left %v and %d reserved bytes", fault, step, err, left, job.Budget.Used())
			}
		}
	}
}

func TestPushedBatchesEndInFilesOrInNothing(t *testing.T) {
	start := func() (Job, *storetest.Memory, *Running) {
		job, files := newJob(t, threeLongs, "", "")
		job.TargetSize, job.Budget = 16<<10, budget.New(1<<20, t.TempDir())
		running, err := Start(context.Background(), job)
		must(t, err)
		for _, split := range *counted(20, 1000, noise) {
			must(t, running.Write(source.Batch{Rows: split[0]}))
		}
		return job, files, running
	}

	job, _, running := start()
	result, err := running.Finish()
	must(t, err)
	running.Abort()
	requireIDs(t, job, result, 20_000)
	if err := running.Write(source.Batch{}); !errors.Is(err, write.ErrEnded) {
		t.Errorf("a write after the end: %v", err)
	}

	_, files, running := start()
	if running.Abort(); len(files.Locations()) > 0 {
		t.Errorf("an abort left %v", files.Locations())
	}

	_, files, running = start()
	text := schema.Field{Name: "id", Type: schema.Of(schema.String)}
	bad := running.Write(source.Batch{Rows: batch.New(schema.Schema{text}.Arrow(), []arrow.Array{batch.Repeat(text, schema.BytesValue("x"), 1)}, 1)})
	if _, err := running.Finish(); bad == nil || !errors.Is(err, bad) || !strings.Contains(err.Error(), "row 20001") || len(files.Locations()) > 0 {
		t.Errorf("a bad row gave %v, then %v, and left %v", bad, err, files.Locations())
	}
}

func TestDescribeNamesEachStage(t *testing.T) {
	job, _ := newJob(t, threeLongs, "bucket(4, p)", "id desc")
	job.Source, job.Compression = &splits{}, "zstd"
	var got strings.Builder
	for _, stage := range Describe(job) {
		fmt.Fprintf(&got, "%s: %s\n", stage.Name, stage.Detail)
	}
	const want = `Input: test rows
Project: cast to the table's columns (3)
Repartition: by partition value: bucket(4,p); a large partition is spread; width 4
Sort: by id desc
Write: Parquet, zstd, files of 256 MiB, in /t/data
`
	if got.String() != want {
		t.Errorf("got\n%s", got.String())
	}
}
