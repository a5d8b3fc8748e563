// Package bridge lends package sql the conversions that package lakeweir keeps to
// itself. That package sets them, since this one cannot import it.
package bridge

import (
	"github.com/lakeweir/lakeweir/internal/file/input"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
)

var (
	// WriteOptions converts a lakeweir.WriteOptions.
	WriteOptions func(options any) (txn.Options, error)
	// InputOptions converts a lakeweir.InputOptions.
	InputOptions func(options any) input.Options
	// Opened converts a *lakeweir.Snapshot.
	Opened func(snapshot any) table.Opened
	// Error lets callers find a lakeweir.RowError.
	Error func(error) error
)
