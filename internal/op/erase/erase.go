// Package erase removes rows from every version of a table, and from every file.
//
// An erasure goes in rounds. Each searches all that the table has, and takes the first of
// these steps that is still needed: commit the live files without the rows; have the format
// clean its metadata; remove the files. The last round finds nothing to do, and is the proof.
// No step relies on an earlier one of the same run, so a run that was killed can be repeated.
//
// Nothing that it writes has an erased value in it, nor the predicate.
package erase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/op/compact"
	"github.com/lakeweir/lakeweir/internal/op/keyed"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// ErrStillHeld means that something which an erasure may not remove has the rows.
var ErrStillHeld = errors.New("the rows are not wholly erased")

const (
	maxSteps = 24
	// patience is how many times the grace a running writer gets to commit what it has, or drop it.
	patience = 12
)

// Options describes an erasure.
type Options struct {
	Target
	DryRun, Force bool
	// Grace is how long running reads and writes get before their files go.
	Grace time.Duration
	// Streams cleans what a stream of the table keeps.
	Streams func(context.Context, Streams) ([]Holder, error)
}

// Streams is what a stream's state is judged by.
type Streams struct {
	table.Opened
	// Live has the files that a key index may cover. It is nil in a dry run.
	Live map[string]bool
	// Holds reports whether a batch, which has some of the table's columns, has any of the rows.
	Holds func(rows arrow.RecordBatch, columns schema.Schema) (bool, error)
}

// Report says what an erasure did, or would do.
type Report struct {
	format.Ref
	// Rows counts those that were live.
	Rows                           int64
	FilesRewritten, BytesRewritten int64
	Versions, MetadataFiles        int64
	Removed                        []store.Info
	Holders                        []Holder
}

type erasure struct {
	Options
	*searcher
	opened   table.Opened
	location string
	quoted   quoted
	started  time.Time
	// locked is set if no other erasure of the table can be running.
	locked bool
	// hiddenFolders are those of the partitions that are erased.
	hiddenFolders map[string]bool
	report        Report
	changed       bool
	// derivedClean is set once the other format has forgotten what the last commit took out.
	derivedClean bool
}

// Table erases rows. Its report is true also after an error.
func Table(ctx context.Context, opened table.Opened, o Options) (Report, error) {
	layout := opened.Snapshot.Layout()
	if err := cmp.Or(opened.Terms.RefuseBranch("an erasure"), opened.Snapshot.Writable(), layout.Files.Obstacle.Err(), layout.NoVacuum); err != nil {
		return Report{}, err
	}
	searcher, err := newSearcher(opened.Env, layout, o.Target)
	if err != nil {
		return Report{}, err
	}
	defer searcher.close()
	e := &erasure{
		Options: o, searcher: searcher, opened: opened, location: layout.Location,
		quoted: quotedBy(o.Target), started: time.Now(), hiddenFolders: map[string]bool{},
	}
	if e.quoted.in(opened.Terms.Message) {
		return Report{}, errors.New("the message has one of the values in it, and would stay in the history; word it without")
	}
	if !o.DryRun && store.Scheme(e.location) == "" {
		unlock, err := opened.Env.Store.Lock(store.Join(e.location, table.ErasingFolder, "lock"))
		if errors.Is(err, store.ErrLocked) {
			err = fmt.Errorf("%w: another erase of the table is running; try again after it", commit.ErrConflict)
		}
		if err != nil {
			return Report{}, err
		}
		defer unlock()
		e.locked = true
	}
	err = e.run(ctx)
	if err != nil && e.changed {
		err = fmt.Errorf("%w: %w", commit.ErrPartlyDone, err)
	}
	return e.report, err
}

func (e *erasure) run(ctx context.Context) error {
	var lastErr error
	for steps, waits := 0, 0; steps < maxSteps; {
		done, err := e.step(ctx)
		switch {
		case errors.Is(err, format.ErrLostRace), errors.Is(err, table.ErrRevived):
			steps, lastErr = steps+1, err
		case errors.Is(err, commit.ErrLayoutChanged) && !errors.Is(err, errAltered):
			steps, lastErr = steps+1, err
		case err != nil:
			return err
		case !done:
			steps++
		case waits < patience && e.expectsWriter():
			waits++
			if err := e.pause(ctx); err != nil {
				return err
			}
		default:
			return e.verdict()
		}
	}
	return errors.Join(fmt.Errorf("%w: other writers keep bringing the rows back, or keep coming first; "+
		"stop the rows at their source, and erase again", commit.ErrConflict), lastErr)
}

// step reports whether there was nothing left to do.
func (e *erasure) step(ctx context.Context) (done bool, err error) {
	l, err := e.look(ctx)
	if err != nil {
		return false, err
	}
	e.report.Ref = l.opened.Snapshot.Ref()
	for location := range l.marks.Hidden {
		if folder := store.Dir(location); strings.Contains(store.Base(folder), "=") {
			e.hiddenFolders[folder] = true
		}
	}
	switch {
	case e.DryRun:
		return true, l.preview(ctx)
	case l.needsCommit():
		return false, l.commit(ctx)
	case l.needsCleaning():
		return false, l.clean(ctx)
	}
	if !e.derivedClean {
		if err := e.opened.ForgetDerived(ctx); err != nil {
			return false, err
		}
		e.derivedClean = true
	}
	swept, err := l.sweep(ctx)
	if err != nil {
		return false, err
	}
	if len(swept.removed)+len(swept.uploads) == 0 {
		return true, l.finish(ctx, swept)
	}
	e.changed = true
	if err := l.remove(ctx, swept); err != nil {
		return false, err
	}
	e.report.Removed = append(e.report.Removed, swept.removed...)
	return false, nil
}

func (l *look) preview(ctx context.Context) error {
	reader, err := update.NewGoneReader(l.env, l.layout)
	if err != nil {
		return err
	}
	for _, file := range l.rewrites {
		gone, err := reader.Read(ctx, file)
		if err != nil {
			return err
		}
		rows := l.findingOf(file.Path).matches.Clone()
		rows.AndNot(gone.All)
		l.report.Rows += int64(rows.GetCardinality())
		delete(l.cleaning.Needed, file.Path)
		l.cleaning.Released = append(l.cleaning.Released, file.Path)
	}
	if len(l.rewrites) > 0 {
		if err := commit.AllowRemoval(l.layout); err != nil {
			return err
		}
	}
	l.countRewrites()
	l.report.Versions, l.report.MetadataFiles = int64(l.cleaning.Versions), int64(len(l.cleaning.Metadata))
	swept, err := l.sweep(ctx)
	if err != nil {
		return err
	}
	l.report.Removed = swept.removed
	return l.findHolders(ctx, swept, nil)
}

func (l *look) countRewrites() {
	l.report.FilesRewritten += int64(len(l.rewrites))
	l.report.BytesRewritten += lists.Sum(l.rewrites, func(f format.LiveFile) int64 { return f.Size })
}

func (l *look) commit(ctx context.Context) error {
	purge := compact.Purge{Files: l.rewrites, Rows: update.Rows{}}
	for _, file := range l.rewrites {
		purge.Rows[file.Path] = l.findingOf(file.Path).matches
	}
	purge.Tokens = func(ctx context.Context, base format.Snapshot, editor *update.Editor) ([]format.Token, error) {
		return keyed.Unbury(ctx, l.env, base, l.buried, editor)
	}
	done, err := purge.Run(ctx, l.opened)
	if err != nil {
		return err
	}
	l.changed, l.derivedClean = true, false
	l.report.Rows += done.RowsDeleted
	l.countRewrites()
	if len(l.rewrites) == 0 {
		return nil
	}
	return l.pause(ctx)
}

func (l *look) clean(ctx context.Context) error {
	if err := l.notePending(ctx, l.released()); err != nil {
		return err
	}
	l.changed = true
	if err := l.cleaning.Apply(ctx); err != nil {
		return err
	}
	l.report.Versions += int64(l.cleaning.Versions)
	l.report.MetadataFiles += int64(len(l.cleaning.Metadata))
	return nil
}

func (l *look) finish(ctx context.Context, swept *sweep) error {
	if err := errors.Join(l.notePending(ctx, swept.foreign), l.removeEmptyFolders(ctx)); err != nil {
		return err
	}
	live := lists.Set(l.live, func(f format.LiveFile) string { return f.Path })
	for _, location := range l.tombstones {
		live[location] = true
	}
	return l.findHolders(ctx, swept, live)
}

func (l *look) findHolders(ctx context.Context, swept *sweep, live map[string]bool) error {
	inStreams, err := l.Streams(ctx, Streams{Opened: l.opened, Live: live, Holds: l.inBatch})
	l.report.Holders = append(swept.holders, inStreams...)
	return err
}

func (l *look) inBatch(rows arrow.RecordBatch, columns schema.Schema) (bool, error) {
	ids := lists.Map(columns, func(f schema.Field) int { return f.ID })
	if l.wanted.within(ids) {
		if found, err := l.wanted.passes(rows, columns); found || err != nil {
			return found, err
		}
	}
	if l.kin == nil || len(l.kin.tuples) == 0 {
		return false, nil
	}
	erased := NewKeys(l.kin.columns, nil)
	for text, tuple := range l.kin.tuples {
		if !l.spared[text] {
			erased.tuples[text] = tuple
		}
	}
	ofKin := sieve{erased.filter(l.layout.Schema), erased}
	if len(erased.tuples) == 0 || !ofKin.within(ids) {
		return false, nil
	}
	return ofKin.passes(rows, columns)
}

// expectsWriter reports whether every holder may be gone in a moment.
func (e *erasure) expectsWriter() bool {
	lasting := func(h Holder) bool { return time.Since(h.Changed) > patience*e.Grace }
	return !e.DryRun && len(e.report.Holders) > 0 && !slices.ContainsFunc(e.report.Holders, lasting)
}

func (e *erasure) pause(ctx context.Context) error {
	select {
	case <-time.After(e.Grace):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (e *erasure) verdict() error {
	if e.DryRun || len(e.report.Holders) == 0 {
		return nil
	}
	const shown = 10
	holders := e.report.Holders
	errs := []error{fmt.Errorf("%w; erase again once these are dealt with:", ErrStillHeld)} //nolint:revive,staticcheck // a list follows
	for _, holder := range holders[:min(len(holders), shown)] {
		errs = append(errs, fmt.Errorf("  %s: %w", holder.Name, holder.Remedy))
	}
	if len(holders) > shown {
		errs = append(errs, fmt.Errorf("  and %d more", len(holders)-shown))
	}
	return errors.Join(errs...)
}
