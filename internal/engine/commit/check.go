package commit

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// ErrCheckFailed means that a check has kept a change from being committed.
var ErrCheckFailed = errors.New("the check failed, so nothing was committed")

// review is a run of a table's checks that has passed.
type review struct {
	layout *format.Layout
	// after counts the commits of others that the checks have seen.
	after int

	mu    sync.Mutex
	reads []read
	// readHistory is set if a check has asked for more than files.
	readHistory bool
}

// read is what a check was given for one query.
type read struct {
	filter format.Filter
	files  []format.LiveFile
}

// check runs the table's checks, unless they have passed and would read the same again.
// A slow check would otherwise never get its turn beside a busy writer.
func (l *loop) check(ctx context.Context, attempt Attempt, change *format.Change) error {
	if len(l.opened.Terms.Checks) == 0 {
		return nil
	}
	this, err := previewOf(ctx, l.opened.Table, attempt.Snapshot, change)
	if err != nil {
		return err
	}
	if holds, err := l.passed.holds(ctx, attempt, this); holds || err != nil {
		return err
	}
	r := &review{layout: this.Layout(), after: len(attempt.Since)}
	opened := l.opened
	opened.Snapshot, opened.Terms = watched{this, r}, table.Terms{}
	for _, check := range l.opened.Terms.Checks {
		if err := check(ctx, opened); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return fmt.Errorf("%w: %w", ErrCheckFailed, err)
		}
	}
	l.passed = r
	return nil
}

// holds reports whether a review, which may be nil, is as true of a later preview.
func (r *review) holds(ctx context.Context, attempt Attempt, this *preview) (bool, error) {
	if r == nil || r.readHistory || r.after > len(attempt.Since) || !reflect.DeepEqual(r.layout, this.Layout()) {
		return false, nil
	}
	changesRows := func(c format.Commit) bool { return c.DataChange }
	// What is published may have moved on, and main's history would not show it.
	if this.change.Publishes == nil && !slices.ContainsFunc(attempt.Since[r.after:], changesRows) {
		return true, nil
	}
	for _, earlier := range r.reads {
		now, err := this.Files(ctx, format.FileQuery{Filter: earlier.filter})
		if err != nil || !sameRows(earlier.files, now) {
			return false, err
		}
	}
	return true, nil
}

func sameRows(a, b []format.LiveFile) bool {
	deletes := make(map[string][]format.DeleteFile, len(a))
	for i := range a {
		deletes[a[i].Path] = a[i].Deletes
	}
	return len(a) == len(b) && !slices.ContainsFunc(b, func(file format.LiveFile) bool {
		had, found := deletes[file.Path]
		return !found || !reflect.DeepEqual(had, file.Deletes)
	})
}

// watched tells a review what is read of a snapshot.
type watched struct {
	format.Snapshot
	*review
}

func (w watched) Files(ctx context.Context, query format.FileQuery) ([]format.LiveFile, error) {
	files, err := w.Snapshot.Files(ctx, query)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reads = append(w.reads, read{query.Filter, slices.Clone(files)})
	return files, err
}

func (w watched) History(ctx context.Context) ([]format.Commit, error) {
	w.mu.Lock()
	w.readHistory = true
	w.mu.Unlock()
	return w.Snapshot.History(ctx)
}
