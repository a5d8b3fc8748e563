//go:build cgo

package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/op/changes"
	"github.com/lakeweir/lakeweir/internal/op/sql/duck"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// A target keeps how far it has read each source as a token, whose application is this
// prefix and the source's name. The number is the source's version, unless that has gone
// back. The payload is a bookmark.
const changesPrefix = "changes:"

type bookmark struct {
	Version int        `json:"version"`
	Read    format.Ref `json:"read"`
}

const bookmarkVersion = 1

// taking is what a round takes from one source.
type taking struct {
	*changes.Difference
	// was is the target's position before, and next the one to commit, if it moves.
	was  format.Position
	next *format.Token
}

const startOver = "to start over from all of its rows, write CREATE OR REPLACE TABLE … AS a query of changes(…)"

// openChanges returns the difference that a call of changes stands for.
func (s *statement) openChanges(ctx context.Context, handle *table.Handle, call *syntax.Changes) (*changes.Difference, error) {
	until, err := s.open(ctx, handle, "")
	switch {
	case err != nil:
		return nil, err
	case !until.Exists():
		return nil, fmt.Errorf("%w at %s", table.ErrNoTable, until.Name)
	case call.Since == nil:
		return s.take(ctx, until)
	}
	if call.Until != nil {
		earlier, err := s.travel(ctx, handle, call.Until)
		if err != nil {
			return nil, err
		}
		until = *earlier
	}
	version, name, err := s.evaluatePoint(ctx, handle, call.Since)
	if err != nil {
		return nil, err
	}
	var since format.Snapshot
	layout := until.Snapshot.Layout()
	switch {
	case name != "":
		var named table.Opened
		named, err = handle.Named(ctx, name)
		since = named.Snapshot
	// Iceberg counts its versions from 1.
	case version > 0 || version == 0 && (layout.Lead() == format.Delta || layout.FormatVersion <= 1):
		since, err = until.Table.At(ctx, version)
	}
	if err != nil {
		return nil, err
	}
	if err := changes.CheckOrder(since, until.Snapshot); err != nil {
		return nil, err
	}
	return changes.Between(ctx, since, until)
}

// take returns what the round's target has not yet taken from a source.
func (r *round) take(ctx context.Context, from table.Opened) (*changes.Difference, error) {
	switch {
	case r.step.target == nil:
		return nil, errors.New("without versions, changes means what a write's target has not yet taken; " +
			"use it in that write, or in its transaction, or write changes(t, 41) for those after a version")
	case r.step.target.Name() == from.Name:
		return nil, errors.New("a table cannot take its own changes; write to another, or give the versions")
	case r.step.Replace && r.readsTarget(ctx):
		return nil, errors.New("CREATE OR REPLACE starts over from every row of the source, which the table's own rows would double; " +
			"add the changes to it with INSERT or MERGE")
	case r.taken[from.Name] != nil:
		return r.taken[from.Name].Difference, nil
	}
	was, read, err := bookmarkOf(ctx, r.opened[r.step.target.Name()], from)
	if r.step.Replace && (err == nil || errors.Is(err, format.ErrPositionLost)) {
		read, err = nil, nil
	}
	var since format.Snapshot
	if err == nil && read != nil {
		since, err = reopen(ctx, from, *read)
	}
	t := &taking{was: was}
	if err == nil {
		t.Difference, err = changes.Between(ctx, since, from)
	}
	if errors.Is(err, format.ErrHistoryGone) || errors.Is(err, changes.ErrIncomparable) || errors.Is(err, format.ErrPositionLost) {
		return nil, fmt.Errorf("what %s has not yet taken from %s is not known: %w; %s", r.step.target.Name(), from.Name, err, startOver)
	}
	if err != nil {
		return nil, err
	}
	now := from.Snapshot.Ref()
	if read == nil || *read != now {
		t.next = &format.Token{App: was.App, N: max(now.Version, was.N+1)}
		t.next.Payload, err = json.Marshal(bookmark{bookmarkVersion, now})
	}
	r.taken[from.Name] = t
	return t.Difference, err
}

// readsTarget reports whether the round's statement names the table that it writes as a source.
func (r *round) readsTarget(ctx context.Context) bool {
	return slices.ContainsFunc(r.step.Sources, func(named syntax.Source) bool {
		found, _ := r.find(ctx, named.Name) // A name that cannot be found fails where it is declared.
		return found.handle != nil && found.handle.Name() == r.step.target.Name()
	})
}

// bookmarkOf finds a source's by its id, since it may have been moved, or else by its name.
// It returns no version if the target has never read the source.
func bookmarkOf(ctx context.Context, target, from table.Opened) (position format.Position, read *format.Ref, _ error) {
	position = format.NoPosition(changesPrefix + from.Name)
	if !target.Exists() {
		return position, nil, nil
	}
	for _, app := range target.Snapshot.Apps() {
		if !strings.HasPrefix(app, changesPrefix) {
			continue
		}
		found, err := target.Snapshot.Position(ctx, app)
		if err != nil {
			return position, nil, err
		}
		var mark bookmark
		if found.Found() && (json.Unmarshal(found.Payload, &mark) != nil || mark.Version != bookmarkVersion) {
			return found, nil, fmt.Errorf("the token %s is not one that this release knows; use a later one", app)
		}
		switch {
		case found.Found() && mark.Read.TableID == from.Snapshot.Ref().TableID:
			return found, &mark.Read, nil
		case found.Found() && app == position.App:
			position, read = found, &mark.Read
		case app == position.App:
			position = found
		}
	}
	return position, read, position.Err()
}

// reopen returns the version of a source that a bookmark names. It is nil for one without rows.
func reopen(ctx context.Context, from table.Opened, read format.Ref) (format.Snapshot, error) {
	now := from.Snapshot.Ref()
	switch {
	case read == now:
		return from.Snapshot, nil
	case read.TableID != now.TableID:
		return nil, fmt.Errorf("%w: the table has been made anew", changes.ErrIncomparable)
	case read.SnapshotID == 0 && now.SnapshotID != 0:
		return nil, nil
	case read.SnapshotID == 0 && read.Version > now.Version:
		return nil, fmt.Errorf("%w: the table no longer has version %d", format.ErrHistoryGone, read.Version)
	}
	version, err := changes.At(ctx, from.Table, read)
	// Only by its number can an expired snapshot be told from one that never was.
	if err != nil && read.SnapshotID != 0 {
		if _, byNumber := from.Table.At(ctx, read.Version); errors.Is(byNumber, format.ErrHistoryGone) {
			err = byNumber
		}
	}
	return version, err
}

// checkTaken is a conflict if another run has taken some of the same changes meanwhile.
func (r *round) checkTaken(ctx context.Context, attempt commit.Attempt) error {
	for _, t := range r.taken {
		if attempt.Snapshot.Ref() == format.NoTable {
			return nil
		}
		now, err := attempt.Snapshot.Position(ctx, t.was.App)
		if err != nil {
			return err
		}
		if now.N != t.was.N || !slices.Equal(now.Payload, t.was.Payload) {
			return fmt.Errorf("%w: another run has taken the same changes; run the statement again", commit.ErrConflict)
		}
	}
	return nil
}

// refuseTakingTwice keeps a script from giving a source's changes to the first of two
// writes to one table, and none to the second.
func (s *session) refuseTakingTwice(ctx context.Context, steps []*step) error {
	takers := map[[2]string]*step{}
	for _, write := range slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return !s.Commits() }) {
		for _, parsed := range syntax.Flatten([]*syntax.Statement{write.Statement}) {
			for _, named := range parsed.Sources {
				if named.Changes == nil || named.Changes.Since != nil {
					continue
				}
				from, err := s.findTarget(ctx, named.Name)
				if err != nil {
					return err
				}
				pair := [2]string{write.target.Name(), from.Name()}
				if takers[pair] != nil && takers[pair] != write {
					return syntax.Errorf(named.At, "an earlier write has taken these changes into %s, and would leave none for this one; "+
						"put both between BEGIN and COMMIT", write.Table)
				}
				takers[pair] = write
			}
		}
	}
	return nil
}

// changed is a difference as DuckDB reads it.
type changed struct {
	*changes.Difference
	by *statement
}

func (c changed) EstimateRows() (int64, error) { return c.MostRows(), nil }

func (c changed) Read(positions []int) (duck.Batches, error) {
	rows, err := c.Rows()
	if err != nil {
		return nil, err
	}
	return c.by.batchesOf(source.Map(rows, choose(positions))), nil
}
