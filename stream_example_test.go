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

// Apply transactions at their log positions, and read them before they are flushed.
func ExampleTable_Stream() {
	ctx, folder := context.Background(), must(os.MkdirTemp("", "accounts"))
	defer os.RemoveAll(folder)

	table, columns := must(lakeweir.Open(folder, lakeweir.Options{})), must(lakeweir.ParseSchema("id long, owner string"))
	must(table.Create(ctx, lakeweir.Definition{Schema: columns, Key: []string{"id"}}))
	event := func(op lakeweir.Op, json string) lakeweir.Event {
		rows, _, err := array.RecordFromJSON(memory.DefaultAllocator, columns, strings.NewReader(json))
		return lakeweir.Event{Op: op, Rows: must(rows, err)}
	}

	stream := must(table.Stream(ctx, lakeweir.StreamOptions{}))
	events := []lakeweir.Event{
		event(lakeweir.OpInsert, `[{"id": 1, "owner": "north"}, {"id": 2, "owner": "south"}]`),
		{Op: lakeweir.OpCommit, LSN: 100},
		event(lakeweir.OpUpsert, `[{"id": 2, "owner": "west"}]`),
		event(lakeweir.OpDelete, `[{"id": 1}]`),
		{Op: lakeweir.OpCommit, LSN: 101},
	}
	fmt.Printf("%+v\n", must(stream.Apply(ctx, events...)))
	fmt.Printf("%+v\n", must(stream.Apply(ctx, events...)))

	rows, lsn, err := stream.Scan(ctx, 101, lakeweir.ScanOptions{})
	for must(rows, err).Next() {
		fmt.Println("at", lsn, rows.RecordBatch().Columns())
	}
	rows.Release()

	if err := stream.Close(ctx); err != nil {
		log.Print(err)
	}
	fmt.Println(must(must(table.Snapshot(ctx)).Count(ctx, "")), "row in the table")
	// Output:
	// {CommittedLSN:101 Skipped:0}
	// {CommittedLSN:101 Skipped:2}
	// at 101 [[2] ["west"]]
	// 1 row in the table
}
