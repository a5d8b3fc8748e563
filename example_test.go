package lakeweir_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// Load a file into a new table, and read some of it back.
func Example() {
	ctx, folder := context.Background(), must(os.MkdirTemp("", "trips"))
	defer os.RemoveAll(folder)

	table := must(lakeweir.Open(folder, lakeweir.Options{}))
	var options lakeweir.LoadOptions
	options.Definition = lakeweir.Definition{PartitionBy: "month(started_at)", SortBy: "trip_id"}
	result := must(table.Load(ctx, []string{"examples/trips.csv"}, options))
	fmt.Println(result.RowsAdded, "rows in", result.FilesAdded, "files")

	snapshot := must(table.Snapshot(ctx))
	rows := must(snapshot.Scan(ctx, lakeweir.ScanOptions{Columns: []string{"station", "minutes"}, Where: "trip_id >= 59"}))
	defer rows.Release()
	for rows.Next() {
		fmt.Println(rows.RecordBatch().Columns())
	}
	if err := rows.Err(); err != nil {
		log.Print(err)
	}
	// Output:
	// 60 rows in 3 files
	// [["North Quay" "Old Lock"] [5 16]]
}

// A token makes a write safe to repeat.
func ExampleTable_Write() {
	ctx, folder := context.Background(), must(os.MkdirTemp("", "prices"))
	defer os.RemoveAll(folder)
	table := must(lakeweir.Open(folder, lakeweir.Options{}))
	schema := must(lakeweir.ParseSchema("id long not null, price decimal(10,2)"))

	for range 2 {
		rows := array.NewJSONReader(strings.NewReader(`{"id": 1, "price": "9.99"}`), schema, array.WithAllocator(memory.DefaultAllocator))
		result := must(table.Write(ctx, rows, lakeweir.WriteOptions{
			Definition: lakeweir.Definition{Format: lakeweir.Delta},
			Token:      lakeweir.Token{App: "nightly", N: 42},
		}))
		rows.Release()
		fmt.Println(result.RowsAdded, result.AlreadyCommitted)
	}
	// Output:
	// 1 false
	// 0 true
}

// The state and the message are bytes, so the task could run on another machine.
func ExampleTable_Begin() {
	ctx, folder := context.Background(), must(os.MkdirTemp("", "trips"))
	defer os.RemoveAll(folder)
	table := must(lakeweir.Open(folder, lakeweir.Options{}))
	schema := must(lakeweir.ParseSchema("trip_id long, started_at timestamptz, station string, minutes int, fare decimal(6,2), member boolean"))
	txn := must(table.Begin(ctx, lakeweir.WriteOptions{Definition: lakeweir.Definition{Schema: schema}, Engine: "example"}))

	var state lakeweir.TxnState
	if err := state.UnmarshalBinary(must(txn.State().MarshalBinary())); err != nil {
		log.Print(err)
	}
	message := must(state.Load(ctx, 0, []string{"examples/trips.csv"}, lakeweir.InputOptions{}))

	fmt.Println(must(txn.Commit(ctx, message)).RowsAdded)
	// Output: 60
}

// An engine plans a compaction, runs its groups where it likes, and commits them.
func ExampleSnapshot_PlanCompaction() {
	ctx, folder := context.Background(), must(os.MkdirTemp("", "trips"))
	defer os.RemoveAll(folder)
	table := must(lakeweir.Open(folder, lakeweir.Options{}))
	for range 3 {
		must(table.Load(ctx, []string{"examples/trips.csv"}, lakeweir.LoadOptions{}))
	}

	var messages []*lakeweir.CompactionMessage
	for _, group := range must(must(table.Snapshot(ctx)).PlanCompaction(ctx, lakeweir.CompactOptions{})) {
		messages = append(messages, must(group.Run(ctx)))
	}
	result := must(table.CommitCompaction(ctx, messages...))
	fmt.Println(result.FilesRemoved, "files became", result.FilesAdded)
	// Output: 3 files became 1
}
