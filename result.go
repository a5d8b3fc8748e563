package lakeweir

import (
	"context"

	"github.com/lakeweir/lakeweir/internal/op/txn"
)

// Result reports a write. Its JSON is what the command line prints.
type Result struct {
	// Version is Delta's version, or Iceberg's sequence number. A write that had
	// nothing to do, or whose token was taken, reports the table's current one.
	Version int64 `json:"version"`
	// SnapshotID is Iceberg's, and 0 for Delta.
	SnapshotID int64 `json:"snapshot_id,omitempty,string"`

	RowsAdded    int64 `json:"rows_added"`
	RowsDeleted  int64 `json:"rows_deleted"`
	RowsRejected int64 `json:"rows_rejected"`
	FilesAdded   int64 `json:"files_added"`
	FilesRemoved int64 `json:"files_removed"`
	BytesAdded   int64 `json:"bytes_added"`

	// AlreadyCommitted is set if the token, or the transaction, had been committed
	// before. This call has then changed nothing.
	AlreadyCommitted bool `json:"already_committed"`

	// RowsRead counts the input's rows. Each was added, rejected, superseded by another
	// row of its key, skipped as no data, or a delete. A write checks that before it commits.
	RowsRead       int64 `json:"rows_read"`
	RowsSuperseded int64 `json:"rows_superseded"`
	RowsSkipped    int64 `json:"rows_skipped"`

	// ColumnsAdded names the columns that the write added by evolving the schema,
	// or that Delta needs in order to partition by a time transform.
	ColumnsAdded []string `json:"columns_added,omitempty"`
	// ColumnsRetyped has each column whose type the write changed, as in "price double".
	ColumnsRetyped []string `json:"columns_retyped,omitempty"`
	// CheckpointDue is set if the commit called for a Delta checkpoint. If it was
	// not written, the commit stands, and [Table.Checkpoint] can write it.
	CheckpointDue     bool `json:"checkpoint_due,omitempty"`
	CheckpointWritten bool `json:"checkpoint_written,omitempty"`
}

func resultOf(done txn.Result, err error) (Result, error) {
	if err != nil {
		return Result{}, exported(err)
	}
	return Result(done.Report()), done.Behind()
}

// Checkpoint does now the upkeep that commits do from time to time: it writes a
// Delta checkpoint, and trims the metadata that the table no longer keeps.
func (t *Table) Checkpoint(ctx context.Context) (Result, error) {
	opened, err := t.handle().Latest(ctx)
	if err == nil {
		err = opened.Snapshot.Writable()
	}
	if err != nil {
		return Result{}, err
	}
	var done txn.Result
	done.Ref = opened.Snapshot.Ref()
	done.Upkeep, err = opened.Table.Tidy(ctx, done.Ref, true)
	return resultOf(done, err)
}
