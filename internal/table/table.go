// Package table finds out what kind of table a name stands for. Only it, and the catalogs
// for the tables that they name, open a format.
package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/both"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
)

// ErrNoTable means that nothing has been committed under a name.
var ErrNoTable = errors.New("there is no table")

// Handle is a name under which a table exists or can be made. It is safe for
// concurrent use.
type Handle struct {
	name string
	env  Env
	// entry and unname are nil unless a catalog has the name.
	entry  catalog.Entry
	unname Unnamer
	// known is nil until the format is settled.
	known atomic.Pointer[both.Table]
	// plain is set in a handle that is a view of another, and opens that.
	plain func(ctx context.Context, formatName string) (Opened, error)
	terms Terms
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
func InCatalog(in catalog.Catalog, name catalog.Name, env Env) *Handle {
	if speller, is := in.(catalog.Speller); is {
		name = speller.Spell(name)
	}
	h := AtEntry(name.String(), env, in.Entry(name, env.Store))
	h.unname = func(ctx context.Context, purge bool) (bool, error) { return in.Drop(ctx, name, purge) }
	return h
}

// AtEntry returns the handle of whatever table an entry finds.
func AtEntry(name string, env Env, entry catalog.Entry) *Handle {
	return &Handle{name: name, env: env, entry: entry}
}

// Named returns the handle of a table whose format is known.
func Named(name string, env Env, table format.Table) *Handle {
	h := &Handle{name: name, env: env}
	h.known.Store(both.Wrap(table, false))
	return h
}

// Unnamer takes a table out of its catalog, and reports whether that has removed its files too.
type Unnamer func(ctx context.Context, purge bool) (purged bool, err error)

// Unnamer returns nil unless a catalog has the name.
func (h *Handle) Unnamer() Unnamer { return h.unname }

// Fresh returns the same name without what has been read of it, for a job that is to leave
// nothing in memory.
func (h *Handle) Fresh() *Handle {
	if h.plain != nil || iceberg.IsMetadataFile(h.name) {
		return h
	}
	return &Handle{name: h.name, env: h.env, entry: h.entry, unname: h.unname}
}

// Forget lets the name be given to a table of another format.
func (h *Handle) Forget() {
	if !iceberg.IsMetadataFile(h.name) {
		h.known.Store(nil)
	}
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
	Env   Env
	Terms Terms
	// Turn is the version by which this writer has claimed a turn to commit, if it has.
	Turn format.Ref

	// whole is the table with all its sides, whichever branch Table is.
	whole *both.Table
	// byPath is set unless a catalog has the name.
	byPath bool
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
// error. An empty name accepts any, and makes Iceberg. A derived side that is behind
// is brought up, if it can be.
func (h *Handle) LatestOrNew(ctx context.Context, formatName string) (Opened, error) {
	if h.plain != nil {
		return h.openUnderTerms(ctx, formatName)
	}
	if !slices.Contains([]string{"", format.Iceberg, format.Delta, format.Both}, formatName) {
		return Opened{}, fmt.Errorf("unknown format %q; use %s, %s or %s", formatName, format.Iceberg, format.Delta, format.Both)
	}
	table, snapshot, err := h.find(ctx, formatName)
	if err != nil {
		return Opened{}, err
	}
	opened := Opened{Name: h.name, Table: table, Snapshot: snapshot, Env: h.env, whole: table, byPath: h.entry == nil}
	opened.Env.Store, opened.Env.own = table.Store(), h.env.Inputs()
	actual := opened.lead()
	switch {
	case opened.Exists():
		h.known.Store(table)
		actual = snapshot.Layout().Format
		if err := table.CatchUp(ctx, snapshot); err != nil && ctx.Err() == nil {
			h.env.Log.Warn("readers of the table's other format see an earlier version", "table", h.name, "error", err)
		}
	case formatName == format.Both:
		opened.Table, opened.Snapshot = both.New(table, snapshot)
		actual = format.Both
	}
	switch {
	case formatName == "" || formatName == actual || actual == format.Both || formatName == format.Both && opened.Derives():
		return opened, nil
	case formatName == format.Both:
		return opened, option.Errorf("the format of %s is %s, not both; leave the format out, or first alter the table with {format both}", h.name, actual)
	}
	return opened, fmt.Errorf("the format of %s is %s, not %s; leave the format out, or choose another place", h.name, actual, formatName)
}

// Derives reports whether the table has metadata of its other format too.
func (o Opened) Derives() bool { return o.whole.Derives(o.Snapshot.Layout()) }

// ReadAhead spares a commit to a bucket a round of requests, by making them while its rows are written.
func (o Opened) ReadAhead(ctx context.Context) {
	if store.Scheme(o.Table.Location()) != "" {
		iceberg.ReadAhead(ctx, o.Snapshot)
	}
}

// Reenter makes reachable the place that a catalog has reserved for a table which it does
// not have yet, maybe in another process. The reservation may be nil.
func (o Opened) Reenter(ctx context.Context, reservation *format.Reservation) error {
	if named, inCatalog := o.whole.Table.(*delta.Named); inCatalog && reservation != nil && !o.Exists() {
		return named.Reenter(ctx, reservation)
	}
	return nil
}

// lead returns the format that takes the table's commits.
func (o Opened) lead() string {
	switch o.whole.Table.(type) {
	case *delta.Table, *delta.Named:
		return format.Delta
	}
	return format.Iceberg
}

func (h *Handle) find(ctx context.Context, wanted string) (*both.Table, format.Snapshot, error) {
	if known := h.known.Load(); known != nil {
		snapshot, err := known.Latest(ctx)
		return known, snapshot, err
	}
	if h.entry != nil {
		return h.findInCatalog(ctx, wanted)
	}
	return h.findInFolder(ctx, wanted)
}

// findInFolder asks both formats at once, so that detection adds no round of requests.
func (h *Handle) findInFolder(ctx context.Context, wanted string) (*both.Table, format.Snapshot, error) {
	deltaTable, icebergTable := delta.Open(h.env.Store, h.name).ReadIn(h.env.TimeZone), iceberg.Open(h.env.Store, h.name)
	var asDelta format.Snapshot
	var deltaErr error
	var probe sync.WaitGroup
	probe.Go(func() { asDelta, deltaErr = deltaTable.Latest(ctx) })
	asIceberg, icebergErr := icebergTable.Latest(ctx)
	probe.Wait()
	hasIceberg := icebergErr == nil && asIceberg.Ref() != format.NoTable
	if iceberg.IsDerived(asIceberg) && deltaErr == nil && asDelta.Ref() == format.NoTable {
		// Both sides may have been made since the first look.
		asDelta, deltaErr = deltaTable.Latest(ctx)
	}
	if delta.IsDerived(asDelta) && icebergErr == nil && !hasIceberg {
		asIceberg, icebergErr = icebergTable.Latest(ctx)
		hasIceberg = icebergErr == nil && asIceberg.Ref() != format.NoTable
	}
	switch {
	case hasIceberg && asIceberg.Layout().Format == format.Both:
		return both.Wrap(icebergTable, false), asIceberg, nil
	case delta.IsDerived(asDelta) && (hasIceberg || icebergErr != nil):
		return both.Wrap(icebergTable, true), asIceberg, icebergErr
	case deltaErr != nil || asDelta.Ref() != format.NoTable:
		return both.Wrap(deltaTable, iceberg.IsDerived(asIceberg)), asDelta, deltaErr
	case icebergErr == nil && !hasIceberg && (wanted == format.Delta || wanted == format.Both):
		return both.Wrap(deltaTable, false), asDelta, nil
	}
	return both.Wrap(icebergTable, false), asIceberg, icebergErr
}

func (h *Handle) findInCatalog(ctx context.Context, wanted string) (*both.Table, format.Snapshot, error) {
	if wanted == format.Both {
		wanted = "" // The catalog's own format leads.
	}
	table, err := h.entry(ctx, wanted)
	if err != nil {
		return nil, nil, err
	}
	if named, isDelta := table.(*delta.Named); isDelta {
		named.ReadIn(h.env.TimeZone)
	}
	snapshot, err := table.Latest(ctx)
	return both.Wrap(table, false), snapshot, err
}
