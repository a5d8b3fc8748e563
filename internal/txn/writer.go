package txn

import (
	"cmp"
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/plan"
	"github.com/lakeweir/lakeweir/internal/source"
	"github.com/lakeweir/lakeweir/internal/table"
)

// Writer is an attempt at a task whose rows a program hands over in batches.
type Writer struct {
	message *Message
	// running is nil in a replay, which writes nothing.
	running *plan.Running
}

// NewWriter starts an attempt at a task, which lasts as long as ctx does.
func (s *State) NewWriter(ctx context.Context, env table.Env, task int) (*Writer, error) {
	message, err := s.NewMessage(task)
	w := &Writer{message: message}
	if err == nil && !s.Request.Replay() {
		w.running, err = plan.Start(ctx, s.job(env, Task{CheckUTF8: true}))
	}
	return w, err
}

// Insert checks and writes rows. After an error the task cannot finish.
func (w *Writer) Insert(ctx context.Context, rows arrow.RecordBatch) error {
	if w.running == nil {
		return nil
	}
	defer context.AfterFunc(ctx, w.running.Abort)()
	return cmp.Or(w.running.Write(source.Batch{Rows: rows}), ctx.Err())
}

// Finish makes the files durable. If it fails it removes them.
func (w *Writer) Finish(ctx context.Context) (*Message, error) {
	if w.running == nil {
		return w.message, nil
	}
	defer context.AfterFunc(ctx, w.running.Abort)()
	written, err := w.running.Finish()
	w.message.Files, w.message.Stages = written.Files, written.Stages
	return w.message, err
}

// Abort removes the files, unless the task has finished.
func (w *Writer) Abort() {
	if w.running != nil {
		w.running.Abort()
	}
}
