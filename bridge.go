package lakeweir

import (
	"github.com/lakeweir/lakeweir/internal/file/input"
	"github.com/lakeweir/lakeweir/internal/op/sql/bridge"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
)

//nolint:gochecknoinits,reassign // the only other way to share these with package sql is to make them public for ever
func init() {
	bridge.WriteOptions = func(options any) (txn.Options, error) { return options.(WriteOptions).internal(nil) }
	bridge.InputOptions = func(options any) input.Options { return options.(InputOptions).reading(nil).Options }
	bridge.Opened = func(snapshot any) table.Opened { return snapshot.(*Snapshot).opened }
	bridge.Error = exported
}
