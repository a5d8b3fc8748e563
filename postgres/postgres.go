// Package postgres mirrors PostgreSQL tables into Iceberg or Delta tables, by
// logical replication.
//
// A [Follower] copies each table and then applies its changes. It may be stopped
// or killed at any moment, and goes on where its tables stand: no transaction is
// lost or applied twice, and no version of a table shows part of one.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/live/follow"
	"github.com/lakeweir/lakeweir/internal/live/httpapi"
	"github.com/lakeweir/lakeweir/internal/live/postgres"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// ErrLostPosition means that the server no longer has the changes that the tables
// need, or is another server. [Options.CopyAgain] starts over.
var ErrLostPosition = follow.ErrLostPosition

// Table is a table to follow.
type Table struct {
	// Name is written as in SQL: public.orders, sales."Line Items", or ONLY parent.
	Name string
	// Definition describes the mirror. Its Schema and Key are the source's, and
	// must not be set.
	Definition lakeweir.Definition
	// TextColumns are kept as the strings that PostgreSQL prints, whatever their type.
	TextColumns []string
	// ExcludeColumns stay out of the mirror, the log and the rejects, from then on.
	ExcludeColumns []string
}

// Options describes a follower. It needs Tables, Schemas or a Publication.
type Options struct {
	// Options holds the memory that all tables share, and the logger.
	lakeweir.Options
	// Tables must exist. A later run has to name each again, or exclude it.
	Tables []Table
	// Schemas are followed whole, with the tables that they get later. A table of
	// theirs that cannot be followed is left out, and the others go on.
	Schemas []string
	// Publication names one that an administrator has made. Without Tables and Schemas
	// it is followed whole. By default the follower makes its own.
	Publication string
	// Found describes the mirrors of the tables that Schemas or a Publication bring.
	// The one without a Name is for all that have none of their own.
	Found []Table
	// ExcludeTables are not followed, even if they were.
	ExcludeTables []string
	// ExcludeColumns are excluded from every table that has them.
	ExcludeColumns []string
	// Namespace, if set, holds the mirrors that the root does not: public.orders is
	// public_orders there.
	Namespace lakeweir.Namespace
	// Once stops when the tables hold all that was committed at the start.
	Once bool
	// CopyAgain makes a new slot, and replaces each table's rows with a new copy.
	CopyAgain bool
	// FlushEvery is how long a change may wait before it is in its table. The default is 10s.
	FlushEvery time.Duration
	// StateDir is a local folder for the tables' key indexes. By default they are
	// below the root, so a root in a bucket needs one.
	StateDir string
	// Rejects receives, as JSON Lines, the rows that their tables cannot hold. Without
	// it such a row stops the follower. After a crash a row may be reported again.
	Rejects io.Writer
	// MaxRejects, unless it is 0, bounds the rows that one run sets aside.
	MaxRejects int64
}

// TableResult is what a run did to one table.
type TableResult struct {
	Name       string `json:"table"`
	RowsCopied int64  `json:"rows_copied"`
	// Changes counts inserts, updates, deletes and truncations.
	Changes      int64 `json:"changes"`
	RowsRejected int64 `json:"rows_rejected"`
	// LeftOut says why the table was not being followed when the run ended.
	LeftOut string `json:"left_out,omitempty"`
}

// Follower mirrors tables of one database into the subfolders of one root, or into a catalog.
type Follower struct{ inner *postgres.Follower }

// NewFollower checks the options, and does no I/O. url is a postgres:// URL or a
// string of keywords; the PG environment variables and ~/.pgpass complete it. The
// root may be empty with a Namespace of a SQL catalog, or with one and a StateDir.
func NewFollower(url, root string, options Options) (*Follower, error) {
	tables, tablesErr := innerTables(options.Tables)
	found, foundErr := innerTables(options.Found)
	if err := errors.Join(tablesErr, foundErr); err != nil {
		return nil, err
	}
	follower, err := postgres.New(url, root, postgres.Options{
		Env: table.NewEnv(table.Options(options.Options)), Namespace: options.Namespace,
		Tables: tables, Found: found, Schemas: options.Schemas, Publication: options.Publication,
		ExcludeTables: options.ExcludeTables, ExcludeColumns: options.ExcludeColumns,
		Once: options.Once, CopyAgain: options.CopyAgain, FlushEvery: options.FlushEvery,
		StateDir: options.StateDir, Rejects: options.Rejects, MaxRejects: options.MaxRejects,
	})
	if err != nil {
		return nil, err
	}
	return &Follower{inner: follower}, nil
}

func innerTables(tables []Table) (inner []postgres.Table, err error) {
	for _, t := range tables {
		d := t.Definition
		if d.Schema != nil || d.Key != nil {
			return nil, fmt.Errorf("%s: a mirror has the schema and the key of its source; leave them out", cmp.Or(t.Name, "the found tables"))
		}
		inner = append(inner, postgres.Table{
			Name: t.Name, Format: string(d.Format), TextColumns: t.TextColumns, ExcludeColumns: t.ExcludeColumns,
			Definition: format.Definition{FormatVersion: d.FormatVersion, PartitionBy: d.PartitionBy, SortBy: d.SortBy, Properties: d.Properties},
		})
	}
	return inner, nil
}

// Run follows until ctx ends, which is no error unless [Options.Once] is set. It
// checks the server before it changes anything, connects again when a connection
// fails, and flushes before it returns. If the first copy fails, it drops the slot
// that it made. Call it once.
func (f *Follower) Run(ctx context.Context) ([]TableResult, error) {
	done, err := f.inner.Run(ctx)
	return lists.Map(done, func(r postgres.TableResult) TableResult { return TableResult(r) }), err
}

// Handler serves, while Run lasts, the routes of package server that do not write.
// Its reads include changes that are not yet flushed. Without a bearer token, only
// requests from this machine are answered.
func (f *Follower) Handler(token string) http.Handler {
	return httpapi.New(httpapi.Options{Env: f.inner.Env, Tables: f.inner.Served, Token: token, Source: f.inner})
}

// Unfollow drops the slot and the publication of a root, so that the server stops
// keeping its log for it, and returns the name that they had. The tables stay, and
// are open to other writers.
func Unfollow(ctx context.Context, url, root string, options lakeweir.Options) (slot string, err error) {
	dropped, err := Drop(ctx, url, DropOptions{Options: options, Root: root})
	return dropped.Name, err
}

// DropOptions says which slot to drop.
type DropOptions struct {
	lakeweir.Options
	// Root and Namespace are as the follower had them.
	Root      string
	Namespace lakeweir.Namespace
	// Slot names, in their place, one whose root is gone.
	Slot string
	// DryRun changes nothing.
	DryRun bool
}

// Slot is a follower's replication slot.
type Slot struct {
	Name     string `json:"slot"`
	Database string `json:"database"`
	// HeldBytes is how much of its log the server keeps for it.
	HeldBytes int64 `json:"held_bytes"`
}

// Drop is [Unfollow] with more ways to say which slot. If the options name none,
// the error lists the idle ones.
func Drop(ctx context.Context, url string, options DropOptions) (Slot, error) {
	slot, err := postgres.Remove(ctx, url, postgres.Removal{
		Env:  table.NewEnv(table.Options(options.Options)),
		Root: options.Root, Namespace: options.Namespace, Slot: options.Slot, DryRun: options.DryRun,
	})
	return Slot(slot), err
}
