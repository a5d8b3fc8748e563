package lakeweir

import (
	"context"
	"errors"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/commit"
	"github.com/lakeweir/lakeweir/internal/format"
	"github.com/lakeweir/lakeweir/internal/load"
	"github.com/lakeweir/lakeweir/internal/source"
	"github.com/lakeweir/lakeweir/internal/txn"
	"github.com/lakeweir/lakeweir/internal/update"
)

// DeleteOptions describes a delete.
type DeleteOptions struct {
	Token Token
	// Engine and Operation are recorded in the table's history, as in [WriteOptions].
	Engine, Operation string
}

// Delete deletes the rows for which a SQL predicate is true, such as "at <
// '2020-01-01'", or "true" for all. Rows that others add meanwhile count too. A
// delete that matches nothing, and has no token, makes no version.
func (t *Table) Delete(ctx context.Context, where string, options DeleteOptions) (Result, error) {
	if strings.TrimSpace(where) == "" {
		return Result{}, errors.New("a delete needs a predicate; to delete every row, give true")
	}
	opened, err := t.handle().Latest(ctx)
	if err != nil {
		return Result{}, err
	}
	request, err := commit.NewRequest(ctx, opened.Snapshot, format.Delete, options.Token.internal())
	if err != nil {
		return Result{}, err
	}
	request.Engine, request.Label = options.Engine, options.Operation
	done, err := update.DeleteWhere(ctx, opened, request, where)
	return resultOf(txn.ResultOf(opened.Env, done), err)
}

// DeleteKeysOptions describes a delete by key.
type DeleteKeysOptions struct {
	DeleteOptions
	// Key names the columns to match by, in a table that has no key.
	Key []string
}

func (o DeleteKeysOptions) internal() txn.Options {
	return txn.Options{
		Definition: format.Definition{Key: o.Key}, DeleteKeys: true,
		Token: o.Token.internal(), Engine: o.Engine, Label: o.Operation,
	}
}

// DeleteKeys deletes every row whose key is among a reader's rows. Their other
// columns are ignored, and so is a key that the table lacks. Null matches null.
func (t *Table) DeleteKeys(ctx context.Context, keys array.RecordReader, options DeleteKeysOptions) (Result, error) {
	opened, err := t.handle().Latest(ctx)
	if err != nil {
		return Result{}, err
	}
	transaction, err := txn.Begin(ctx, opened, options.internal())
	if err != nil {
		return Result{}, err
	}
	return resultOf(transaction.WriteAndCommit(ctx, txn.Task{Source: source.FromReader(keys), CheckUTF8: true}))
}

// DeleteKeysIn is [Table.DeleteKeys] for keys in files, as [Table.Load] reads them.
func (t *Table) DeleteKeysIn(ctx context.Context, files []string, input InputOptions, options DeleteKeysOptions) (Result, error) {
	return resultOf(load.Run(ctx, t.handle(), load.Options{Txn: options.internal(), Reading: input.reading(files)}))
}
