// Package txn runs a write as a transaction: begun in one place, written in any
// number of places from its State, and committed once from their Messages.
//
// Every write of new rows is such a transaction, whether it has one task in this
// process or thousands on other machines.
package txn

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/engine/write"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Options describes a write.
type Options struct {
	// Definition makes a new table. An existing one must agree with what is set.
	Definition format.Definition
	// Columns are those of the input. They make a new table whose definition has
	// no schema, and with Evolve they extend an existing one.
	Columns schema.Schema
	// OpenInput, if set, fills in Columns and Uniform. A replay never calls it, and so succeeds even
	// if its input has been cleared away since.
	OpenInput func(*Options) error
	Evolve    bool
	// Needs gives Evolve wider types for guessed columns, by the names in their RowErrors.
	Needs map[string]schema.Type
	// Declared are those of Columns whose types the user has named.
	Declared schema.Schema
	// Uniform is the caller's word that every row has all of Columns.
	Uniform bool
	// Redefine, for an overwrite, makes Definition the whole of an existing table's.
	// The fields that stay have their ids.
	Redefine bool
	// Mode is append, overwrite, replace-partitions, upsert or create. If empty,
	// it is upsert for a table with a key and append for any other.
	Mode format.Operation
	// Since is where an earlier try at the same write began. Rows that others have
	// written after it are not replaced unseen by this one either.
	Since *format.Ref
	// DeleteKeys makes the write a delete, whose rows are keys. Mode is then empty.
	DeleteKeys bool
	// KeysUnique is the caller's word that the write leaves no key twice in the table.
	// It spares an overwrite or an append the search for such keys.
	KeysUnique bool
	// These are the Marker, MarkerValue and Order of keyed.Rules, by name.
	// A table that has none stores the order column, if Definition names its key too.
	DeleteColumn, DeleteValue, OrderColumn string
	// MissingColumns overrides the table's choice. A new table takes it for its own.
	MissingColumns format.Missing
	// Partial is that of keyed.Rules. It keeps missing columns, for this upsert alone.
	Partial bool

	// AllowEmpty lets an overwrite leave no row. One that redefines the table always may.
	AllowEmpty bool
	// Tasks, if not 0, is how many tasks there are, numbered from 0.
	Tasks int

	Token         *format.Token
	Engine, Label string
	// Compression and TargetSize override the table's.
	Compression string
	TargetSize  int64
}

// Txn is the coordinator's side of a transaction. It is safe for concurrent use.
type Txn struct {
	state  *State
	opened table.Opened
	begun  time.Time
	// shared is set once other processes may commit or abort the transaction too.
	shared atomic.Bool

	// require, if set, must pass in each attempt at the commit.
	require  func(context.Context, commit.Attempt) error
	recorded []format.Token
	// updated is nil unless the writer says which rows are updates.
	updated update.Rows

	finishing sync.Mutex
	allowGaps bool
	// tried is set after a commit, and inDoubt once its outcome has been unknown.
	tried, inDoubt bool
}

// Begin starts a transaction on a table, or on the place for one. It writes nothing.
func Begin(ctx context.Context, opened table.Opened, o Options) (*Txn, error) {
	request, err := commit.NewRequest(ctx, opened.Snapshot, o.Mode, o.Token)
	if err != nil {
		return nil, err
	}
	if o.Tasks < 0 {
		return nil, option.Errorf("{tasks} is %d, which is below zero", o.Tasks)
	}
	request.Engine, request.Label, request.Message = o.Engine, o.Label, opened.Terms.Message
	state := &State{Table: opened.Name, Request: request, Compression: o.Compression, TargetSize: o.TargetSize, Tasks: o.Tasks}
	state.Branch, state.Checked = opened.Terms.Branch, len(opened.Terms.Checks) > 0
	t := &Txn{state: state, opened: opened, begun: time.Now()}
	if request.Replay() {
		state.Target.Layout = opened.Snapshot.Layout()
		return t, nil
	}
	if err := opened.Snapshot.Writable(); err != nil {
		return nil, err
	}
	opened.ReadAhead(ctx)
	if opened.Exists() && !o.DeleteKeys && slices.Contains(opened.Snapshot.Apps(), ListApp) {
		list, err := opened.Snapshot.Position(ctx, ListApp)
		if err != nil {
			return nil, err
		}
		state.Listed = list.Found()
	}
	if o.OpenInput != nil {
		if err := o.OpenInput(&o); err != nil {
			return nil, err
		}
	}
	if state.Target, err = targetOf(ctx, opened, o); err != nil {
		return nil, err
	}
	state.Storage = opened.Env.Rules(ctx, state.Target.Layout.Files.Folder)
	if err := state.chooseMode(o); err != nil {
		return nil, err
	}
	if o.Since != nil && (o.Mode == format.Overwrite || o.Mode == format.ReplacePartitions) {
		state.Request.Base = *o.Since
	}
	if err := state.chooseKey(o); err != nil {
		return nil, err
	}
	if state.Request.Operation != format.Delete && state.Request.Operation != format.Overwrite {
		if state.Furthest, err = state.furthestKeys(ctx, opened.Env, opened.Snapshot); err != nil {
			return nil, err
		}
	}
	state.counters = countersAfter(state.Target.Layout, state.Furthest, project.Share{})
	return t, state.checkWritable()
}

// Resume takes up a transaction that was begun elsewhere.
func Resume(opened table.Opened, state *State) (*Txn, error) {
	layout := opened.Snapshot.Layout()
	if layout == nil && opened.Name != state.Table || layout != nil && layout.Location != state.Target.Layout.Location {
		return nil, fmt.Errorf("the transaction is on the table at %s, not on %s", state.Target.Layout.Location, opened.Name)
	}
	if opened.Terms.Branch != state.Branch {
		return nil, fmt.Errorf("the transaction is on the branch %q, not on %q", cmp.Or(state.Branch, format.MainBranch), opened.Terms.Branch)
	}
	// The catalog gives the credentials for a new table's place as that is taken up again.
	if define := state.Target.Define; layout == nil && define != nil && define.Reservation != nil {
		if _, err := opened.Snapshot.Propose(*define); err != nil {
			return nil, err
		}
	}
	t := &Txn{state: state, opened: opened}
	t.shared.Store(true)
	return t, nil
}

// State returns the state for tasks in this process.
func (t *Txn) State() *State { return t.state }

// Share returns the state for tasks anywhere. From now on Commit and Abort guard
// against each other across processes.
func (t *Txn) Share() *State {
	if !t.shared.Swap(true) {
		t.state.counters = nil
	}
	return t.state
}

// Require makes the commit depend on a check of the version that it would follow. It
// is for a write whose rows were computed from the table's, and is called before Commit.
func (t *Txn) Require(check func(context.Context, commit.Attempt) error) { t.require = check }

// Record adds a token to the commit, beside the transaction's own. Whether it is still
// the next one is for Require to check. It is called before Commit.
func (t *Txn) Record(token format.Token) { t.recorded = append(t.recorded, token) }

// SetUpdated says which of the rows that an append deletes by position and adds are updates,
// as update.Edit does. No row is then paired by its key. It is called before Commit.
func (t *Txn) SetUpdated(rows update.Rows) { t.updated = rows }

// AllowGaps says that the tasks' numbers are not meant to be consecutive.
func (t *Txn) AllowGaps() error {
	t.finishing.Lock()
	defer t.finishing.Unlock()
	if t.state.Tasks > 0 {
		return option.Errorf("the transaction was begun with {tasks}, and needs a message of each; leave out {allow-gaps}")
	}
	t.allowGaps = true
	return nil
}

// Env returns what tasks in this process may use.
func (t *Txn) Env() table.Env { return t.opened.Env }

func (s *State) chooseMode(o Options) error {
	layout := s.Target.Layout
	if o.DeleteKeys {
		s.Request.Operation = format.Delete
		return commit.AllowRemoval(layout)
	}
	mode := o.Mode
	if mode == "" && len(layout.Key) > 0 {
		mode = format.Upsert
	}
	s.Request.Operation = cmp.Or(mode, format.Append)
	s.RefuseEmpty = mode == format.Overwrite && !o.AllowEmpty && !o.Redefine
	if o.AllowEmpty && mode != format.Overwrite {
		return option.Errorf("only an overwrite can empty a table; leave out {allow-empty}, or pass {mode overwrite}")
	}
	switch s.Request.Operation {
	case format.Append, format.Create, format.Upsert:
		return nil
	case format.Overwrite, format.ReplacePartitions:
		if s.Request.Base == format.NoTable {
			return nil
		}
		return commit.AllowRemoval(layout)
	default:
		return fmt.Errorf("unknown mode %q; use append, overwrite, replace-partitions or upsert", mode)
	}
}

// checkWritable refuses, before any task starts, what every task would.
func (s *State) checkWritable() error {
	if err := write.CheckOverrides(s.Compression, s.TargetSize); err != nil || s.Request.Operation == format.Delete {
		return err
	}
	_, err := project.New(s.Target.Layout, project.Options{})
	return err
}
