// Scale measures what bounds a job on many machines: the size of a task's message,
// and the time and memory of one commit of many files. The files are only described.
//
//	go build ./bench/scale && env time -v ./scale -files 100000 -format delta
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/engine/write"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const (
	columns = 16
	tasks   = 1000
)

func main() {
	files := flag.Int("files", 100_000, "files in the commit")
	formatName := flag.String("format", "iceberg", "iceberg or delta")
	memory := flag.Int64("memory", 400, "the budget, in MiB, to which the command line would hold the collector")
	flag.Parse()
	budget.PaceCollector(*memory << 20)
	folder, err := os.MkdirTemp("", "scale")
	if err == nil {
		err = measure(context.Background(), folder, *formatName, *files)
		_ = os.RemoveAll(folder)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func begin(ctx context.Context, folder, formatName string) (*txn.Txn, error) {
	var names []string
	for n := range columns {
		names = append(names, fmt.Sprintf("c%d %s", n, []string{"long", "string"}[n%2]))
	}
	fields, err := schema.Parse(strings.Join(names, ","))
	if err != nil {
		return nil, err
	}
	handle, err := table.AtPath(folder, table.NewEnv(table.Options{}))
	if err != nil {
		return nil, err
	}
	opened, err := handle.LatestOrNew(ctx, formatName)
	if err != nil {
		return nil, err
	}
	return txn.Begin(ctx, opened, txn.Options{Columns: fields})
}

func measure(ctx context.Context, folder, formatName string, files int) error {
	transaction, err := begin(ctx, folder, formatName)
	if err != nil {
		return err
	}
	state := transaction.State()
	encoded, messageBytes := make([][]byte, tasks), 0
	for task := range encoded {
		message := &txn.Message{Txn: state.Request.ID, Task: task}
		for range files / tasks {
			message.Files = append(message.Files, described(state))
		}
		if encoded[task], err = message.MarshalBinary(); err != nil {
			return err
		}
		messageBytes += len(encoded[task])
	}

	started, messages := time.Now(), make([]*txn.Message, tasks)
	for task := range messages {
		messages[task] = new(txn.Message)
		if err := messages[task].UnmarshalBinary(encoded[task]); err != nil {
			return err
		}
	}
	decoded := time.Now()
	result, err := transaction.Commit(ctx, messages...)
	if err != nil {
		return err
	}
	fmt.Printf("%s, %d files of %d columns: %d bytes of message a file, decoding %.2f s, commit %.2f s\n",
		formatName, result.FilesAdded, columns, messageBytes/files, decoded.Sub(started).Seconds(), time.Since(decoded).Seconds())
	return nil
}

// described returns a full file whose bounds compress as badly as any.
func described(state *txn.State) format.DataFile {
	layout := state.Target.Layout
	file := format.DataFile{
		Path: write.NewPath(layout, nil, state.Request.ID), Size: write.DefaultTargetSize, Rows: 5_000_000,
	}
	byID := map[int]schema.Stats{}
	for _, field := range layout.Schema {
		stats := schema.Stats{Values: file.Rows, Bytes: file.Size / columns}
		if id := uuid.New(); field.Type.Kind == schema.Long {
			stats.Min, stats.Max = schema.IntValue(int64(id.ID())), schema.IntValue(2*int64(id.ID()))
		} else {
			stats.Min, stats.Max = schema.BytesValue("a"+id.String()[:15]), schema.BytesValue("z"+id.String()[21:])
		}
		byID[field.ID] = stats
	}
	file.Stats = schema.Pack(byID)
	return file
}
