package stream_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	_ "github.com/apache/arrow-go/v18/arrow/extensions" // which changes what Arrow's reader makes of a UUID
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/op/alter"
	"github.com/lakeweir/lakeweir/internal/testkit/gen"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

func TestLoadCopiesFilesThatFitAndRewritesOthers(t *testing.T) {
	lake.EachUpdating(t, func(l *lake.Lake) {
		f := keyed(l)
		f.apply(f.upsert(`[{"id": 1, "v": "event"}, {"id": 2, "v": "event"}]`), commitAt(1))
		fits := f.Parquet("/in/fits.parquet", f.Batch(columns, `[{"id": 2, "v": "fits"}, {"id": 3, "v": "fits"}]`))
		narrow := f.Parquet("/in/narrow.parquet", f.Batch("id int, v string", `[{"id": 4, "v": "x"}, {"id": 4, "v": "narrow"}]`))
		original, err := f.Store.ReadAll(f.Context(), fits)
		f.Check(err)
		for skipped := range 2 {
			got, err := f.Stream.Load(f.Context(), 2, []string{fits, narrow})
			if f.Check(err); got.Committed != 2 || got.Skipped != skipped {
				l.Errorf("got %+v", got)
			}
			f.Check(f.Store.Delete(f.Context(), fits))
			f.restart()
		}
		copied := slices.ContainsFunc(f.Files(), func(file lakeweir.LiveFile) bool {
			body, _ := f.Store.ReadAll(f.Context(), file.Path)
			return bytes.Equal(body, original)
		})
		// Where rows have ids, the file has to be written again with that of the row which it updates.
		if !copied && f.RowIDs() == nil {
			l.Error("the file that fits was encoded again")
		}
		f.apply(f.event(stream.Delete, "", `[{"id": 3}]`), commitAt(3))
		f.wantBoth("1,event", "2,fits", "4,narrow")
	})
}

func TestBadFileRefusesOnlyItsLoad(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		f := keyed(l)
		good := f.Parquet("/in/good.parquet", f.Batch(columns, `[{"id": 1, "v": "a"}]`))
		body, err := f.Store.ReadAll(f.Context(), good)
		f.Check(err)
		f.Check(f.Store.Put(f.Context(), "/in/damaged.parquet", slices.Concat(body[:4], make([]byte, 8), body[12:])))
		for _, bad := range []string{
			"/in/missing.parquet", "/in/damaged.parquet", f.CSV("id", "1"),
			f.Parquet("/in/keyless.parquet", f.Batch("v string", `[{"v": "a"}, {"v": "b"}]`)),
			f.Parquet("/in/unknown.parquet", f.Batch("id long, w string", `[{"id": 1}]`)),
			f.Parquet("/in/lossy.parquet", f.Batch("id double", `[{"id": 1.5}]`)),
		} {
			_, err := f.Stream.Load(f.Context(), 1, []string{good, bad})
			f.wantIs(err, stream.ErrInvalid)
			f.WantError(err, bad)
		}
		if left := f.Stored(".parquet"); len(left) > 0 {
			l.Errorf("left %q", left)
		}
		f.apply(f.upsert(`[{"id": 2, "v": "b"}]`), commitAt(1))
		f.wantBoth("2,b")
	})
}

func alterable(l *lake.Lake, columns string) *fixture {
	d := lakeweir.Definition{Key: []string{"id"}}
	if l.Kind.Format == lakeweir.Delta {
		d.Properties = map[string]string{"delta.columnMapping.mode": "name", "delta.enableTypeWidening": "true"}
	}
	return newFixture(l, columns, d).start()
}

func TestBufferedRowsFollowTheirColumns(t *testing.T) {
	const before = "id int, a string, b string, s struct<x: int, y: string>"
	edits := alter.Edits{
		WidenColumns: []string{"id long", "s.x long"}, DropColumns: []string{"a", "s.y"},
		RenameColumns: map[string]string{"b": "a"}, AddColumns: []string{"c int"},
	}
	lake.Each(t, func(l *lake.Lake) {
		for _, outside := range []bool{false, true} {
			f := alterable(l.Clone(), before)
			old := func(txn string, id int) stream.Event {
				rows := fmt.Sprintf(`[{"id": %d, "a": "dropped", "b": "b%[1]d", "s": {"x": %[1]d, "y": "dropped"}}]`, id)
				return stream.Event{Op: stream.Upsert, Txn: txn, Rows: f.Batch(before, rows)}
			}
			f.apply(old("", 1), old("", 2), commitAt(1))
			f.flush()
			keeping := stream.Event{Op: stream.Upsert, Txn: "t", Rows: f.Batch(before, `[{"id": 1}]`)}
			keeping.Kept = []stream.Kept{{Columns: []string{"a", "b"}}}
			f.apply(old("", 3), commitAt(2), old("t", 4), keeping)
			if outside {
				_, err := f.Open().Alter(f.Context(), lakeweir.Alteration(edits))
				f.Check(err)
			} else {
				f.Check(f.Alter(f.Context(), edits))
			}
			f.apply(stream.Event{Op: stream.Upsert, Rows: f.Batch("id long, a string, c int", `[{"id": 2, "a": "new", "c": 7}]`)}, commitAt(3))
			f.wantRead(`1,b1,{"x":1},null`, "2,new,null,7", `3,b3,{"x":3},null`)
			f.restart()
			f.apply(commitOf("t", 4))
			f.wantBoth("1,b1,null,null", "2,new,null,7", `3,b3,{"x":3},null`, `4,b4,{"x":4},null`)
		}
	})
}

func TestBufferedValuesGoToAColumnThatReplacesTheirs(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		f := alterable(l, "id int, v string")
		f.apply(f.upsert(`[{"id": 1, "v": "25"}]`), commitAt(1))
		for _, alteration := range []lakeweir.Alteration{{DropColumns: []string{"v"}}, {AddColumns: []string{"v long"}}} {
			_, err := f.Open().Alter(f.Context(), alteration)
			f.Check(err)
		}
		f.wantBoth("1,25")
	})
}

func TestFlushThatRacesAnAlterationStartsAgain(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		f := alterable(l, "id int, v string")
		f.Append("id,v", "1,a", "2,a")
		f.apply(f.upsert(`[{"id": 1, "v": "b"}]`), commitAt(1))
		f.Store.Before(func(op storetest.Op) storetest.Fault {
			if op.Kind == storetest.PutIfAbsent {
				f.Store.Heal()
				_, err := f.Open().Alter(f.Context(), lakeweir.Alteration{WidenColumns: []string{"id long"}})
				f.Check(err)
			}
			return ""
		})
		f.flush()
		f.Want("1,b", "2,a")
	})
}

func TestKeyDoesNotChangeUnderBufferedRows(t *testing.T) {
	inBubble(t, func(l *lake.Lake) {
		f := keyed(l)
		rekey := func(key string) {
			_, err := f.Open().Alter(f.Context(), lakeweir.Alteration{Key: &[]string{key}})
			f.Check(err)
		}
		f.apply(f.event(stream.Upsert, "t", `[{"id": 1, "v": "a"}, {"id": 2, "v": "a"}]`))
		f.wantIs(f.Alter(f.Context(), alter.Edits{Key: &[]string{"v"}}), stream.ErrInvalid)
		f.apply(commitOf("t", 1))
		rekey("v")
		f.wantIs(f.Flush(f.Context()), stream.ErrBroken)
		rekey("id")
		f.restart()
		f.wantBoth("1,a", "2,a")
	})
}

func TestKeepingValuesOfNoRowStopsTheStream(t *testing.T) {
	inBubble(t, func(l *lake.Lake) {
		f := keyed(l)
		keeping := f.upsert(`[{"id": 7}]`)
		keeping.Kept = []stream.Kept{{Columns: []string{"v"}}}
		f.apply(keeping, commitAt(1))
		f.WantError(f.Flush(f.Context()), "id=7", `"v"`)
		f.wantIs(f.Status().Err, stream.ErrNoPrevious)
		f.Want()
	})
}

func TestKeptValuesMayExceedMemory(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Options.Memory = 1 << 20
		f := keyed(l)
		const count = 300
		var stored, updates, want []string
		keeping := stream.Event{Op: stream.Mixed}
		for id := range count {
			value, moved := strings.Repeat(fmt.Sprint(id, "."), 2000), id*7%count
			stored = append(stored, fmt.Sprint(id, ",", value))
			want = append(want, fmt.Sprint(id+count, ",", value))
			updates = append(updates, fmt.Sprintf(`{"id": %d}, {"id": %d}`, moved, moved+count))
			keeping.Ops = append(keeping.Ops, stream.Delete, stream.Upsert)
			keeping.Kept = append(keeping.Kept, stream.Kept{Row: 2*id + 1, Columns: []string{"v"}, Moved: true})
		}
		f.Append(append([]string{"id,v"}, stored...)...)
		keeping.Rows = f.Batch(columns, "["+strings.Join(updates, ",")+"]")
		f.apply(keeping, commitAt(1))
		if f.flush(); !slices.Equal(f.Rows(""), slices.Sorted(slices.Values(want))) {
			l.Error("the values did not move with their rows")
		}
	})
}

// The rows pass through the log and a spill file, and are then found by all their values.
func TestEveryTypeIsBufferedAndDeletedExactly(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		g := gen.New(seed)
		g.Dictionaries = true
		l := lake.New(t, lake.Kinds["iceberg-v3"])
		l.Options.Memory = int64(seed%2) * 256 << 10
		f := newFixture(l, g.Schema(6).String(), lakeweir.Definition{}).start()
		rows := g.Batch(f.Layout().Schema, 60)
		send := func(op stream.Op, start, end int64) {
			f.apply(stream.Event{Op: op, Rows: rows.NewSlice(start, end)}, commitAt(f.Status().Committed+1))
		}
		send(stream.Insert, 0, 30)
		f.flush()
		send(stream.Insert, 30, 60)
		send(stream.Insert, 20, 40)
		send(stream.DeleteRow, 10, 50)
		f.restart()
		f.flush()
		reader, err := f.Snapshot().Scan(f.Context(), lakeweir.ScanOptions{})
		f.Check(err)
		var got []string
		for reader.Next() {
			got = append(got, gen.Rows(reader.RecordBatch())...)
		}
		reader.Release()
		want := gen.Rows(rows.NewSlice(0, 10), rows.NewSlice(20, 40), rows.NewSlice(50, 60))
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("seed %d, %s:\n got %q\nwant %q", seed, f.Layout().Schema, got, want)
		}
	}
}

func TestApplyKeepsNothingOfTheCallersRows(t *testing.T) {
	inBubble(t, func(l *lake.Lake) {
		f := keyed(l)
		allocator := memory.NewCheckedAllocator(memory.DefaultAllocator)
		rows, _, err := array.RecordFromJSON(allocator, f.Layout().Schema.Arrow(), strings.NewReader(`[{"id": 1, "v": "a"}, {"id": 2}]`))
		f.Check(err)
		f.apply(stream.Event{Op: stream.Upsert, Rows: rows},
			stream.Event{Op: stream.Mixed, Rows: rows, Ops: []stream.Op{stream.Upsert, stream.Delete}}, commitAt(1))
		clear(rows.Column(0).Data().Buffers()[1].Bytes()[:arrow.Int64SizeBytes])
		rows.Release()
		allocator.AssertSize(l.TB, 0)
		f.wantBoth("1,a")
	})
}
