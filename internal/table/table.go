// Package table finds out what kind of table a name stands for. Only it, and the catalogs
// for the tables that they name, open a format.
package table

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
)

// ErrNoTable means that nothing has been committed under a name.
var ErrNoTable = errors.New("there is no table")

const (
	icebergName = "iceberg"
	deltaName   = "delta"
)

// Handle is a name under which a table exists or can be made. It is safe for
// concurrent use.
type Handle struct {
	name string
	env  Env
	// entry is nil unless a catalog has the name.
	entry catalog.Entry
	// known is nil until the format is settled.
	known atomic.Pointer[format.Table]
}

// AtPath returns the handle of a folder, a URL or an Iceberg metadata file.
func AtPath(path string, env Env) (*Handle, error) {
	if path == "" {
		return nil, errors.New("the table's name is empty")
	}
	location, err := store.Canonical(path)
	if err != nil {
		return nil, err
	}
	if iceberg.IsMetadataFile(location) {
		return Named(location, env, iceberg.Open(env.Store, location)), nil
	}
	return &Handle{name: location, env: env}, nil
}

// InCatalog returns the handle of a name in a catalog.
func InCatalog(name string, env Env, entry catalog.Entry) *Handle {
	return &Handle{name: name, env: env, entry: entry}
}

// Named returns the handle of a table whose format is known.
func Named(name string, env Env, table format.Table) *Handle {
	h := &Handle{name: name, env: env}
	h.known.Store(&table)
	return h
}

// Name returns the table's location, or its name in a catalog.
func (h *Handle) Name() string { return h.name }

// Env returns what the table's jobs may use. Opened.Env is for the table's own files.
func (h *Handle) Env() Env { return h.env }

// Opened is a table at one version.
type Opened struct {
	Name     string
	Table    format.Table
	Snapshot format.Snapshot
	// Env has the store through which the table's files are reached.
	Env Env
}

// Exists reports whether the table has had its first commit.
func (o Opened) Exists() bool { return o.Snapshot != nil && o.Snapshot.Ref() != format.NoTable }

// Latest opens the current version, or returns ErrNoTable.
func (h *Handle) Latest(ctx context.Context) (Opened, error) {
	opened, err := h.LatestOrNew(ctx, "")
	if err == nil && !opened.Exists() {
		err = fmt.Errorf("%w at %s", ErrNoTable, h.name)
	}
	return opened, err
}

// LatestOrNew opens the current version or, where there is no table, the empty
// state of one in the named format. A table of another format is returned with an
// error. An empty name accepts any, and makes Iceberg.
func (h *Handle) LatestOrNew(ctx context.Context, formatName string) (Opened, error) {
	if formatName != "" && formatName != icebergName && formatName != deltaName {
		return Opened{}, fmt.Errorf("unknown format %q; use %s or %s", formatName, icebergName, deltaName)
	}
	table, snapshot, err := h.find(ctx, formatName)
	if err != nil {
		return Opened{}, err
	}
	opened := Opened{Name: h.name, Table: table, Snapshot: snapshot, Env: h.env}
	opened.Env.Store = table.Store()
	if opened.Exists() {
		h.known.Store(&table)
	}
	if actual := nameOf(table); formatName != "" && formatName != actual {
		return opened, fmt.Errorf("the format of %s is %s, not %s; leave the format out, or choose another place",
			h.name, actual, formatName)
	}
	return opened, nil
}

func nameOf(table format.Table) string {
	switch table.(type) {
	case *delta.Table, *delta.Named:
		return deltaName
	}
	return icebergName
}

// find asks both formats at once, so that detection adds no round of requests.
func (h *Handle) find(ctx context.Context, wanted string) (format.Table, format.Snapshot, error) {
	if known := h.known.Load(); known != nil {
		snapshot, err := (*known).Latest(ctx)
		return *known, snapshot, err
	}
	if h.entry != nil {
		return h.findInCatalog(ctx, wanted)
	}
	deltaTable, icebergTable := delta.Open(h.env.Store, h.name).ReadIn(h.env.TimeZone), iceberg.Open(h.env.Store, h.name)
	var asDelta format.Snapshot
	var deltaErr error
	var probe sync.WaitGroup
	probe.Go(func() { asDelta, deltaErr = deltaTable.Latest(ctx) })
	asIceberg, icebergErr := icebergTable.Latest(ctx)
	probe.Wait()
	// Where a folder has both, the Iceberg metadata is derived from the Delta log.
	if deltaErr != nil || asDelta.Ref() != format.NoTable {
		return deltaTable, asDelta, deltaErr
	}
	if icebergErr == nil && asIceberg.Ref() == format.NoTable && wanted == deltaName {
		return deltaTable, asDelta, nil
	}
	return icebergTable, asIceberg, icebergErr
}

func (h *Handle) findInCatalog(ctx context.Context, wanted string) (format.Table, format.Snapshot, error) {
	table, err := h.entry(ctx, wanted)
	if err != nil {
		return nil, nil, err
	}
	if named, isDelta := table.(*delta.Named); isDelta {
		named.ReadIn(h.env.TimeZone)
	}
	snapshot, err := table.Latest(ctx)
	return table, snapshot, err
}
