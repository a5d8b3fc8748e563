package lakeweir

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/txn"
)

// Writer is one attempt at a task. It partitions, sorts and encodes rows on
// several threads, within the memory budget. It must end with Finish or Abort.
type Writer struct{ writer *txn.Writer }

// NewWriter starts an attempt at a task, which lasts as long as ctx does. The
// number is the same in every attempt at the task, and no other task has it.
func (s *TxnState) NewWriter(ctx context.Context, task int) (*Writer, error) {
	writer, err := s.state.NewWriter(ctx, s.env, task)
	if err != nil {
		return nil, err
	}
	return &Writer{writer}, nil
}

// Insert writes rows, whose columns match the table's by name. It retains what it
// needs, so the caller may release the batch, but must not change its buffers.
// After an error, such as a [RowError], the attempt cannot finish.
func (w *Writer) Insert(ctx context.Context, rows arrow.RecordBatch) error {
	return exported(w.writer.Insert(ctx, rows))
}

// Finish makes the files durable, and returns the message for the coordinator. If
// it fails, it removes them.
func (w *Writer) Finish(ctx context.Context) (*CommitMessage, error) {
	return messageOf(w.writer.Finish(ctx))
}

// Abort removes the attempt's files. After Finish it does nothing, so it can be deferred.
func (w *Writer) Abort() { w.writer.Abort() }
