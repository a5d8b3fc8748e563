// Command stream drives lakeweir's streams for the benchmarks, on generated rows.
//
//	stream fill  TABLE...   makes tables with a key and the given number of rows
//	stream flush TABLE      times flushes of 1,000 random upserts
//	stream fresh TABLE      times small commits until a read returns them
//	stream large TABLE...   sends each table one transaction, all at once
//
// It prints its figures as one JSON object, and writes them to the file -figures.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"golang.org/x/sync/errgroup"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/table"
)

var (
	rows        = flag.Int64("rows", 0, "rows in the table, or in all large transactions together")
	format      = flag.String("format", "iceberg", "format of new tables")
	figuresFile = flag.String("figures", os.DevNull, "file for a copy of the figures")
	memoryLimit = flag.Int64("memory", 256<<20, "bytes that the process may use")
)

const batchRows = 16 << 10

type figures map[string]float64

func main() {
	flag.Parse()
	jobs := map[string]func(context.Context, []*lakeweir.Table) (figures, error){
		"fill": fill, "flush": flush, "fresh": fresh, "large": large,
	}
	if flag.NArg() < 2 || jobs[flag.Arg(0)] == nil {
		log.Fatal("usage: stream [flags] fill|flush|fresh|large TABLE...")
	}
	debug.SetMemoryLimit(*memoryLimit)
	debug.SetGCPercent(400) // as the lakeweir command does
	// The tables share one budget, as those of a server do.
	env := table.NewEnv(table.Options{Memory: *memoryLimit})
	var tables []*lakeweir.Table
	for _, path := range flag.Args()[1:] {
		handle, err := table.AtPath(path, env)
		if err != nil {
			log.Fatal(err)
		}
		tables = append(tables, (*lakeweir.Table)(handle))
	}
	measured, err := jobs[flag.Arg(0)](context.Background(), tables)
	if err != nil {
		log.Fatal(err)
	}
	text, err := json.Marshal(measured)
	if err = errors.Join(err, os.WriteFile(*figuresFile, text, 0o666)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(text))
}

var columns = arrow.NewSchema([]arrow.Field{
	{Name: "id", Type: arrow.PrimitiveTypes.Int64},
	{Name: "account", Type: arrow.PrimitiveTypes.Int64},
	{Name: "note", Type: arrow.BinaryTypes.String},
}, nil)

// generate makes rows whose notes have the given number of random words.
func generate(count int64, words int, id func(row int64) int64) arrow.RecordBatch {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, columns)
	defer builder.Release()
	builder.Reserve(int(count))
	var note []byte
	for row := range count {
		note = note[:0]
		for range words {
			note = append(strconv.AppendUint(note, rand.Uint64N(1<<40), 32), ' ')
		}
		builder.Field(0).(*array.Int64Builder).Append(id(row))
		builder.Field(1).(*array.Int64Builder).Append(rand.Int64N(1_000_000))
		builder.Field(2).(*array.StringBuilder).BinaryBuilder.Append(note)
	}
	return builder.NewRecordBatch()
}

func fill(ctx context.Context, tables []*lakeweir.Table) (figures, error) {
	batches := func(yield func(arrow.RecordBatch, error) bool) {
		for first := int64(0); first < *rows; first += batchRows {
			if !yield(generate(min(batchRows, *rows-first), 1, func(row int64) int64 { return first + row }), nil) {
				return
			}
		}
	}
	definition := lakeweir.Definition{Format: lakeweir.Format(*format), Key: []string{"id"}}
	for _, t := range tables {
		if _, err := t.Write(ctx, array.ReaderFromIter(columns, batches), lakeweir.WriteOptions{Definition: definition}); err != nil {
			return nil, err
		}
	}
	return figures{}, nil
}

func withStream(ctx context.Context, t *lakeweir.Table, options lakeweir.StreamOptions, use func(*lakeweir.Stream) error) error {
	s, err := t.Stream(ctx, options)
	if err != nil {
		return err
	}
	return errors.Join(use(s), s.Close(ctx))
}

func commit(ctx context.Context, s *lakeweir.Stream, batch arrow.RecordBatch) (lsn int64, err error) {
	lsn = s.Status().CommittedLSN + 1
	_, err = s.Apply(ctx, lakeweir.Event{Op: lakeweir.OpUpsert, Rows: batch}, lakeweir.Event{Op: lakeweir.OpCommit, LSN: lsn})
	return lsn, err
}

func randomID(int64) int64 { return rand.Int64N(*rows) }

func quantile(seconds []float64, share float64) float64 {
	return slices.Sorted(slices.Values(seconds))[int(share*float64(len(seconds)-1))]
}

// flush reports the first flush apart, since that may have to build the key index.
func flush(ctx context.Context, tables []*lakeweir.Table) (figures, error) {
	var seconds []float64
	err := withStream(ctx, tables[0], lakeweir.StreamOptions{FlushEvery: -1}, func(s *lakeweir.Stream) (err error) {
		for len(seconds) <= 21 && err == nil {
			if _, err = commit(ctx, s, generate(1000, 1, randomID)); err == nil {
				started := time.Now()
				err = s.Flush(ctx)
				seconds = append(seconds, time.Since(started).Seconds())
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return figures{"call_seconds": quantile(seconds[1:], 0.5), "first flush, s": seconds[0]}, nil
}

// fresh reads a row of each commit back by its key, while flushes go on.
func fresh(ctx context.Context, tables []*lakeweir.Table) (figures, error) {
	var seconds []float64
	err := withStream(ctx, tables[0], lakeweir.StreamOptions{FlushEvery: time.Second}, func(s *lakeweir.Stream) error {
		for begun := time.Now(); time.Since(begun) < 5*time.Second; {
			batch, started := generate(10, 1, randomID), time.Now()
			lsn, err := commit(ctx, s, batch)
			if err == nil {
				err = readBack(ctx, s, lsn, batch)
			}
			if err != nil {
				return err
			}
			seconds = append(seconds, time.Since(started).Seconds())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return figures{"call_seconds": quantile(seconds, 0.99), "p50, ms": 1000 * quantile(seconds, 0.5)}, nil
}

func readBack(ctx context.Context, s *lakeweir.Stream, lsn int64, batch arrow.RecordBatch) error {
	last := int(batch.NumRows()) - 1
	reader, _, err := s.Scan(ctx, lsn, lakeweir.ScanOptions{Where: "id = " + batch.Column(0).ValueStr(last)})
	if err != nil {
		return err
	}
	defer reader.Release()
	found := 0
	for reader.Next() {
		notes := reader.RecordBatch().Column(2)
		if found += notes.Len(); found > 1 || notes.ValueStr(0) != batch.Column(2).ValueStr(last) {
			return fmt.Errorf("the read at %d returned an old row", lsn)
		}
	}
	if found == 0 && reader.Err() == nil {
		return fmt.Errorf("the read at %d returned no row", lsn)
	}
	return reader.Err()
}

// large sends rows of about 160 bytes, whose keys are distinct and in no order.
func large(ctx context.Context, tables []*lakeweir.Table) (figures, error) {
	var senders errgroup.Group
	each := *rows / int64(len(tables))
	for _, t := range tables {
		senders.Go(func() error {
			return withStream(ctx, t, lakeweir.StreamOptions{}, func(s *lakeweir.Stream) (err error) {
				for first := int64(0); first < each && err == nil; first += batchRows {
					const prime = 2_147_483_647
					batch := generate(min(batchRows, each-first), 16, func(row int64) int64 { return (first + row) * prime % each })
					_, err = s.Apply(ctx, lakeweir.Event{Op: lakeweir.OpUpsert, Txn: "large", Rows: batch})
				}
				if err == nil {
					_, err = s.Apply(ctx, lakeweir.Event{Op: lakeweir.OpCommit, Txn: "large", LSN: 1})
				}
				return err
			})
		})
	}
	return figures{}, senders.Wait()
}
