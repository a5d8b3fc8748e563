// Package loaded keeps the list of the files that a table has taken.
//
// The list is a position: a commit that takes files carries a token, which names the
// segments that make up the list from then on. So it is true of that version and its
// descendants, and goes back when the table does. A segment is never changed. A commit
// writes one, of its own files and those of any segments that are not much larger, so
// that there are few, and each entry is written a logarithmic number of times.
package loaded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

const app = txn.ListApp

// partial is the token's payload if the table had rows before it had a list.
const partial = "partial"

// Fate says what a commit did with a file.
type Fate string

// The fates.
const (
	Loaded Fate = "loaded"
	// Marked is a file whose rows somebody has said that the table has.
	Marked Fate = "marked"
	// Queried is a file that a statement read as it added rows. The table may have any of its rows.
	Queried Fate = "queried"
	// Bad is a file that could not be loaded.
	Bad Fate = "bad"
	// Seen is a file that was taken before, and now has another time or place.
	Seen Fate = "seen"
)

// Entry is a file as a commit found it.
type Entry struct {
	// Location has no symbolic link in it.
	Location string
	Size     int64
	Modified time.Time
	Sum      Sum
	Fate     Fate
	// By is set in an entry of a List.
	By *Commit
}

// Commit is one that has added to the list.
type Commit struct {
	ID   string
	Time time.Time
	// Table is where the table was then.
	Table string
}

// List is the list as of one version.
type List struct {
	position format.Position
	segments []*segment
	// taken and bad have the latest entry of each kind, by location.
	taken, bad map[string]*Entry
}

// Read returns a version's list, which may be empty. It takes what it can from an earlier
// one of the same table, which may be nil.
func Read(ctx context.Context, st store.Store, snapshot format.Snapshot, earlier *List) (*List, error) {
	l := &List{position: format.NoPosition(app)}
	if snapshot.Ref() == format.NoTable {
		return l, nil
	}
	var err error
	if l.position, err = snapshot.Position(ctx, app); err != nil {
		return nil, err
	}
	if earlier != nil && slices.Equal(earlier.position.Files, l.position.Files) {
		l.segments, l.taken, l.bad = earlier.segments, earlier.taken, earlier.bad
		return l, nil
	}
	location := snapshot.Layout().Location
	for _, name := range l.position.Files {
		s := earlier.segment(name)
		if s == nil {
			s, err = readSegment(ctx, st, location, name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("a part of the list of loaded files is missing: %w; put it back from a copy of the table", err)
		}
		if err != nil {
			return nil, err
		}
		l.segments = append(l.segments, s)
	}
	l.index(location)
	return l, nil
}

func (l *List) segment(name string) *segment {
	for i := 0; l != nil && i < len(l.segments); i++ {
		if l.segments[i].name == name {
			return l.segments[i]
		}
	}
	return nil
}

func (l *List) index(table string) {
	count := lists.Sum(l.segments, func(s *segment) int { return len(s.entries) })
	l.taken, l.bad = make(map[string]*Entry, count), map[string]*Entry{}
	table = store.Real(table)
	for entry := range l.All {
		into := l.taken
		if entry.Fate == Bad {
			into = l.bad
		}
		if entry.Fate == Queried && into[entry.Location] != nil {
			continue
		}
		into[entry.Location] = entry
		if entry.By.Table != table {
			into[entry.movedWith(table)] = entry
		}
	}
}

// movedWith returns where the file is if it was moved together with its table, as when
// another machine mounts their disk elsewhere.
func (e *Entry) movedWith(table string) string {
	relative, err := filepath.Rel(e.By.Table, e.Location)
	if err != nil || store.Scheme(e.By.Table)+store.Scheme(e.Location)+store.Scheme(table) != "" {
		return e.Location
	}
	return filepath.ToSlash(filepath.Join(table, relative))
}

// All yields the entries, oldest first.
func (l *List) All(yield func(*Entry) bool) {
	for _, s := range l.segments {
		for i := range s.entries {
			if !yield(&s.entries[i]) {
				return
			}
		}
	}
}

// Exists reports whether the table keeps a list.
func (l *List) Exists() bool { return l.position.Found() }

// Taken returns the latest entry of a file whose rows the table has taken, or nil.
func (l *List) Taken(location string) *Entry { return l.taken[location] }

// Bad returns the entry of the last time that a file could not be loaded, or nil.
func (l *List) Bad(location string) *Entry { return l.bad[location] }

// isWhole reports whether the list can have every file whose rows are in the table.
func (l *List) isWhole(ctx context.Context, snapshot format.Snapshot) (bool, error) {
	switch {
	case snapshot.Ref() == format.NoTable:
		return true, nil
	case l.Exists():
		return string(l.position.Payload) != partial, nil
	}
	files, err := snapshot.Files(ctx, format.FileQuery{})
	return len(files) == 0, err
}

// CheckWhole refuses to tell new files by a list that is younger than the table's rows.
func (l *List) CheckWhole(ctx context.Context, snapshot format.Snapshot) error {
	whole, err := l.isWhole(ctx, snapshot)
	if err != nil || whole {
		return err
	}
	return errNoList
}

var errNoList = option.Errorf("the table has rows, but no list of the files that they came from, so any file might be loaded twice; " +
	"load the files that it has once with {mark-loaded}, which only notes them, or name none if all are new")
