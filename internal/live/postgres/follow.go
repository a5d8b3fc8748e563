// Package postgres mirrors PostgreSQL tables into streams.
//
// PostgreSQL is the log. Each table stores the position up to which it holds the
// source's transactions, and skips those when they come again. The slot is
// confirmed no further than the earliest transaction that some table has not
// flushed, and never further than the root's bookmark says. The bookmark names the
// tables that this is true of; any other needs a copy.
//
// Some changes to a source table alter its rows without an event for each. So a
// table also stores a description of its source, which is compared with the
// catalog. What is not known to be harmless is answered with a new copy, which
// replaces the table's rows and columns in one commit. The other tables go on
// meanwhile, but the slot waits, and is then read again from where it stood.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/live/follow"
	"github.com/lakeweir/lakeweir/internal/live/httpapi"
	"github.com/lakeweir/lakeweir/internal/live/postgres/pgoutput"
	"github.com/lakeweir/lakeweir/internal/live/root"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// errRestart has the slot read again, for a table that rejoins.
var errRestart = follow.ErrRestart

func lost(cause string, args ...any) error {
	return option.Errorf("%w: %s; to replace their rows with a new copy, run once with {copy-again}",
		follow.ErrLostPosition, fmt.Sprintf(cause, args...))
}

// Table names a source table, and describes its mirror.
type Table struct {
	Name                        string
	Format                      string
	Definition                  format.Definition
	TextColumns, ExcludeColumns []string
}

// Options is explained by postgres.Options.
type Options struct {
	Env                           table.Env
	Namespace                     table.Namespace
	Tables, Found                 []Table
	Schemas                       []string
	Publication                   string
	ExcludeTables, ExcludeColumns []string
	Once, CopyAgain               bool
	FlushEvery                    time.Duration
	StateDir                      string
	Rejects                       io.Writer
	MaxRejects                    int64
}

// TableResult is postgres.TableResult, which it converts to.
type TableResult struct {
	Name         string `json:"table"`
	RowsCopied   int64  `json:"rows_copied"`
	Changes      int64  `json:"changes"`
	RowsRejected int64  `json:"rows_rejected"`
	LeftOut      string `json:"left_out,omitempty"`
}

// Follower runs once.
type Follower struct {
	Options
	config    *pgconn.Config
	selection *selection
	place     follow.Place
	root      *root.Root
	rejects   *rejects
	progress  *progress
	// Served has the streams, and how far each is behind.
	Served *follow.Tables

	mirrors []*mirror
	// mu guards hidden.
	mu sync.Mutex
	// hidden has the numbers of excluded columns by their tables' OIDs, which outlast names.
	hidden map[uint32][]int

	// connected is set once the server has accepted the follower. Until then,
	// nothing is tried again.
	connected bool
	// unproven is set from making a slot until each table has had its copy, and
	// madePublication if that was made with it.
	unproven, madePublication bool
}

// New checks the options. It does no I/O.
func New(url, folder string, o Options) (*Follower, error) {
	f := &Follower{
		Options: o, progress: newProgress(), Served: follow.NewTables(o.Env.Log), hidden: map[uint32][]int{},
		rejects: &rejects{out: o.Rejects, Rejects: follow.Rejects{Budget: o.Env.Budget, Limit: o.MaxRejects}},
		place:   follow.Place{Env: o.Env, Folder: folder, StateDir: o.StateDir, Namespace: o.Namespace},
	}
	var err error
	if f.config, err = parseURL(url); err != nil {
		return nil, err
	}
	if o.MaxRejects < 0 {
		return nil, errors.New("the number of rows that may be rejected is negative")
	}
	if f.selection, err = newSelection(o); err != nil {
		return nil, err
	}
	if f.root, err = f.place.Check(); err != nil {
		return nil, err
	}
	return f, nil
}

// Run follows until ctx ends or, with Once, until it has caught up. It flushes
// before it returns.
func (f *Follower) Run(ctx context.Context) (_ []TableResult, err error) {
	if f.root, err = f.place.Find(ctx); err != nil {
		return nil, err
	}
	stopped, err := follow.Attempts{
		Try: f.attempt, Passing: passing, Connected: func() bool { return f.connected },
		Once: f.Once, Health: f.Served.Health, Log: f.Env.Log,
	}.Run(ctx)
	err = cmp.Or(err, f.Served.Close(ctx))
	if f.unproven && (!stopped && err != nil || !f.hasCopied()) {
		err = errors.Join(err, f.withdraw(context.WithoutCancel(ctx)))
	}
	if err == nil && f.Once {
		err = f.faultsOfWanted()
	}
	return f.results(), err
}

func (f *Follower) results() (results []TableResult) {
	mirrors := slices.Clone(f.mirrors)
	// Those that were named come first, in their order.
	found := mirrors[min(len(f.selection.named), len(mirrors)):]
	slices.SortFunc(found, func(a, b *mirror) int { return cmp.Compare(a.result.Name, b.result.Name) })
	for _, m := range mirrors {
		m.result.RowsRejected = f.rejects.Of(m.stream)
		if m.fault != nil {
			m.result.LeftOut = m.fault.Error()
		}
		if m.counts {
			results = append(results, m.result)
		}
	}
	return results
}

// Status makes a Follower an httpapi.Source.
func (f *Follower) Status() httpapi.SourceStatus { return f.Served.Status() }

// Wait waits until a table's stream has every transaction that the source committed
// up to a position. A table's own position stands still while it is idle.
func (f *Follower) Wait(ctx context.Context, folder string, lsn int64) error {
	slot, err := f.Served.Find(folder)
	if err != nil || lsn == 0 {
		return err
	}
	if fault := f.Status().Tables[folder].Err; fault != nil {
		return fmt.Errorf("%s is left out: %w", slot.Name, fault)
	}
	name, err := ParseName(slot.Name)
	if err != nil {
		return err
	}
	return f.progress.await(ctx, name, pgoutput.LSN(lsn))
}
