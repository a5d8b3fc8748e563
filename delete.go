package lakeweir

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/op/erase"
	"github.com/lakeweir/lakeweir/internal/op/load"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// DeleteOptions describes a delete.
type DeleteOptions struct {
	// Key names the columns by which keys are matched, in a table that has no key.
	Key   []string
	Token Token
	// DryRun changes nothing, and counts the rows that would be deleted.
	DryRun bool
	// Engine and EngineOperation are recorded in the table's history, as in [WriteOptions].
	Engine, EngineOperation string
}

// Delete deletes the rows for which a SQL predicate is true, such as "at <
// '2020-01-01'", or "true" for all. Rows that others add meanwhile count too. A
// delete that matches nothing, and has no token, makes no version.
func (t *Table) Delete(ctx context.Context, where string, options DeleteOptions) (Result, error) {
	if strings.TrimSpace(where) == "" {
		return Result{}, errors.New("a delete needs a predicate; to delete every row, give true")
	}
	if len(options.Key) > 0 {
		return Result{}, errors.New("a delete by predicate takes no key")
	}
	opened, err := t.handle().Latest(ctx)
	if err != nil {
		return Result{}, err
	}
	if options.DryRun {
		return options.preview(ctx, opened, erase.Target{Where: where})
	}
	request, err := commit.NewRequest(ctx, opened.Snapshot, format.Delete, options.Token.internal())
	if err != nil {
		return Result{}, err
	}
	request.Engine, request.Label = options.Engine, options.EngineOperation
	done, err := update.DeleteWhere(ctx, opened, request, where)
	return resultOf(txn.ResultOf(opened.Env, done), err)
}

func (o DeleteOptions) preview(ctx context.Context, opened table.Opened, target erase.Target) (Result, error) {
	request, err := commit.NewRequest(ctx, opened.Snapshot, format.Delete, o.Token.internal())
	if err = cmp.Or(err, opened.Snapshot.Writable(), commit.AllowRemoval(opened.Snapshot.Layout())); err != nil {
		return Result{}, err
	}
	result := Result{Version: request.Base.Version, SnapshotID: request.Base.SnapshotID, AlreadyCommitted: request.Replay()}
	if !result.AlreadyCommitted {
		result.RowsDeleted, err = erase.Count(ctx, opened, target)
	}
	return result, err
}

func (t *Table) previewKeys(ctx context.Context, read keyReader, o DeleteOptions) (Result, error) {
	return withKeys(ctx, t, o.Key, read, func(opened table.Opened, target erase.Target) (Result, error) {
		return o.preview(ctx, opened, target)
	})
}

func (o DeleteOptions) byKey() txn.Options {
	return txn.Options{
		Definition: format.Definition{Key: o.Key}, DeleteKeys: true,
		Token: o.Token.internal(), Engine: o.Engine, Label: o.EngineOperation,
	}
}

// DeleteKeys deletes every row whose key is among a reader's rows. Their other
// columns are ignored, and so is a key that the table lacks. Null matches null.
func (t *Table) DeleteKeys(ctx context.Context, keys array.RecordReader, options DeleteOptions) (Result, error) {
	if options.DryRun {
		return t.previewKeys(ctx, keysOf(keys), options)
	}
	opened, err := t.handle().Latest(ctx)
	if err != nil {
		return Result{}, err
	}
	transaction, err := txn.Begin(ctx, opened, options.byKey())
	if err != nil {
		return Result{}, err
	}
	return resultOf(transaction.WriteAndCommit(ctx, txn.Task{Source: source.FromReader(keys), CheckUTF8: true}))
}

// DeleteKeysIn is [Table.DeleteKeys] for keys in files, as [Table.Load] reads them.
func (t *Table) DeleteKeysIn(ctx context.Context, files []string, input InputOptions, options DeleteOptions) (Result, error) {
	if options.DryRun {
		return t.previewKeys(ctx, keysIn(files, input), options)
	}
	return resultOf(load.Run(ctx, t.handle(), load.Options{Txn: options.byKey(), Reading: input.reading(files)}))
}
