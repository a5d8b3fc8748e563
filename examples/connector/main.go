// Connector shows both levels of lakeweir's API for engines, in a module of its
// own. One transaction makes a table from two tasks: the first gives lakeweir its
// rows, and the second writes its file with Arrow's own Parquet writer.
//
//	go run . -table /tmp/lake/visits -format delta
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/lakeweir/lakeweir"
)

func main() {
	location := flag.String("table", "lake/visits", "the table")
	format := flag.String("format", "iceberg", "its format")
	flag.Parse()
	if err := run(context.Background(), *location, lakeweir.Format(*format)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, location string, format lakeweir.Format) error {
	table, err := lakeweir.Open(location, lakeweir.Options{})
	if err != nil {
		return err
	}
	schema, err := lakeweir.ParseSchema(`id long not null, region string, "page views" int`)
	if err != nil {
		return err
	}
	txn, err := table.Begin(ctx, lakeweir.WriteOptions{
		Definition: lakeweir.Definition{Format: format, Schema: schema, PartitionBy: "region"},
		Engine:     "connector example", EngineOperation: "ctas",
	})
	if err != nil {
		return err
	}
	first, err := handRowsOver(ctx, txn.State(), rowsOf(schema,
		`[{"id": 1, "region": "north", "page views": 4}, {"id": 2, "region": "south", "page views": 9}]`))
	if err != nil {
		return err
	}
	second, err := writeOwnFile(ctx, txn.State(), "west", rowsOf(schema, `[{"id": 3, "region": "west", "page views": 1}]`))
	if err != nil {
		return err
	}
	result, err := txn.Commit(ctx, first, second)
	if err == nil {
		fmt.Printf("version %d has %d rows in %d files\n", result.Version, result.RowsAdded, result.FilesAdded)
	}
	return err
}

// handRowsOver is the high level: lakeweir partitions, sorts and encodes.
func handRowsOver(ctx context.Context, state *lakeweir.TxnState, rows arrow.RecordBatch) (*lakeweir.CommitMessage, error) {
	defer rows.Release()
	writer, err := state.NewWriter(ctx, 0)
	if err != nil {
		return nil, err
	}
	defer writer.Abort()
	if err := writer.Insert(ctx, rows); err != nil {
		return nil, err
	}
	return writer.Finish(ctx)
}

// writeOwnFile is the low level: lakeweir says what to write and where.
func writeOwnFile(ctx context.Context, state *lakeweir.TxnState, region string, rows arrow.RecordBatch) (*lakeweir.CommitMessage, error) {
	defer rows.Release()
	partition, err := state.WriteContext(region)
	if err != nil {
		return nil, err
	}
	physical, err := partition.Physical(rows)
	if err != nil {
		return nil, err
	}
	defer physical.Release()
	if err := os.MkdirAll(partition.Folder(), 0o777); err != nil {
		return nil, err
	}
	path := partition.NewPath()
	if err := writeParquet(path, physical); err != nil {
		return nil, err
	}
	file, err := partition.Describe(ctx, path)
	if err != nil {
		return nil, err
	}
	return state.Message(ctx, 1, file)
}

func writeParquet(path string, rows arrow.RecordBatch) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	writer, err := pqarrow.NewFileWriter(rows.Schema(), file, nil, pqarrow.DefaultWriterProps())
	if err != nil {
		return err
	}
	if err := writer.Write(rows); err != nil {
		return err
	}
	return writer.Close()
}

func rowsOf(schema *arrow.Schema, text string) arrow.RecordBatch {
	rows, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(text))
	if err != nil {
		log.Fatal(err)
	}
	return rows
}
