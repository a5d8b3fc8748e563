package lake

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
)

// ledByIceberg, among a kind's properties, has the table opened as in a catalog of Iceberg tables.
const ledByIceberg = "led-by-iceberg"

// BothKinds are the tables of both formats. With these, Rows also checks the derived side.
var BothKinds = map[string]lakeweir.Definition{
	"both-v2":             {Format: lakeweir.Both, FormatVersion: 2},
	"both-v3":             {Format: lakeweir.Both, FormatVersion: 3},
	"both-led-by-iceberg": {Format: lakeweir.Both, FormatVersion: 3, Properties: map[string]string{ledByIceberg: "true"}},
}

// EachBoth is Each for BothKinds.
func EachBoth(t *testing.T, test func(*Lake)) { each(t, BothKinds, test) }

// AlsoBoth runs a test on some kinds of table, and on one of both formats for each leader.
// It is for the tests of what the derived side takes part in, since each kind adds to their time.
func AlsoBoth(t *testing.T, kinds map[string]lakeweir.Definition, test func(*Lake)) {
	all := map[string]lakeweir.Definition{}
	maps.Copy(all, kinds)
	all["both-v3"], all["both-led-by-iceberg"] = BothKinds["both-v3"], BothKinds["both-led-by-iceberg"]
	each(t, all, test)
}

// Leader returns the format that takes the commits of the lake's kind of table.
func (l *Lake) Leader() lakeweir.Format {
	switch {
	case l.Kind.Format != lakeweir.Both:
		return l.Kind.Format
	case l.Kind.Properties[ledByIceberg] != "":
		return lakeweir.Iceberg
	default:
		return lakeweir.Delta
	}
}

func (l *Lake) env() table.Env {
	env := table.NewEnv(table.Options(l.Options))
	env.Store = l.Store
	return env
}

func (l *Lake) handle() (*table.Handle, error) {
	if l.Kind.Properties[ledByIceberg] == "" {
		return table.AtPath(Location, l.env())
	}
	entry := iceberg.Open(l.Store, Location)
	return table.AtEntry(Location, l.env(), func(context.Context, string) (format.Table, error) { return entry, nil }), nil
}

// OpenAt opens another name in the lake's store.
func (l *Lake) OpenAt(location string) *lakeweir.Table {
	handle, err := table.AtPath(location, l.env())
	l.Check(err)
	return (*lakeweir.Table)(handle)
}

// DerivedRows is Rows as a reader of the derived side finds them. It brings nothing up to
// date, and returns nil if there is no such side.
func (l *Lake) DerivedRows(where string) []string {
	l.Helper()
	var side format.Table = iceberg.Open(l.Store, Location)
	if l.Leader() == lakeweir.Iceberg {
		side = delta.Open(l.Store, Location)
	}
	rows, err := TryRows(l.Context(), (*lakeweir.Table)(table.Named(Location, l.env(), side)), where)
	l.Check(err)
	return rows
}

// TryRows returns the sorted rows of a table that may not exist.
func TryRows(ctx context.Context, of *lakeweir.Table, where string) ([]string, error) {
	snapshot, err := of.Snapshot(ctx)
	if errors.Is(err, lakeweir.ErrNoTable) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	reader, err := snapshot.Scan(ctx, lakeweir.ScanOptions{Where: where})
	if err != nil {
		return nil, err
	}
	lines, err := Lines(reader)
	slices.Sort(lines)
	return lines, err
}
