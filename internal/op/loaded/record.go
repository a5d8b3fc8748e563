package loaded

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// ErrRaced means that another commit has taken one of a record's files meanwhile.
var ErrRaced = fmt.Errorf("%w: it has taken some of the same files", commit.ErrConflict)

// Record is what one commit adds to the list.
type Record struct {
	Entries []Entry
	// ChosenBy, if set, is the list by which the files were found to be new. The commit
	// fails with ErrRaced if that is no longer so.
	ChosenBy *List
	// NeedsWhole makes the commit fail unless the list passes CheckWhole. MakesWhole is the
	// user's word that it has all the table's files from now on.
	NeedsWhole, MakesWhole bool
	// Unlisted is for files that were read while the table had no list. One that it has
	// gained since lacks them, and so is not whole.
	Unlisted bool
}

// RecordQueried returns the record of the files that a statement has read, or nil if the
// table's list has them all.
func RecordQueried(ctx context.Context, opened table.Opened, files []store.Info) (*Record, error) {
	list, err := Read(ctx, opened.Env.Store, opened.Snapshot, nil)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, file := range files {
		if location := store.Real(file.Location); list.Taken(location) == nil {
			entries = append(entries, Entry{Location: location, Size: file.Size, Modified: file.Modified, Fate: Queried})
		}
	}
	if len(entries) == 0 {
		return nil, nil
	}
	// The sum only serves to know the file again under another name.
	err = parallel.Times(ctx, SumsAtOnce, len(entries), func(ctx context.Context, i int) (err error) {
		entries[i].Sum, err = SumOf(ctx, opened.Env.Inputs(), entries[i].Location, Footer)
		return err
	})
	return &Record{Entries: entries}, err
}

// Commit commits a transaction together with the record, which may be nil.
func (r *Record) Commit(ctx context.Context, transaction *txn.Txn, messages ...*txn.Message) (txn.Result, error) {
	if r == nil {
		return transaction.Commit(ctx, messages...)
	}
	w := &recorder{Record: r, store: transaction.Env().Store, state: transaction.State(), list: r.ChosenBy}
	result, err := transaction.CommitAt(ctx, w.token, messages...)
	verdict := commit.Judge(result.Result, err)
	transaction.Env().Discard(ctx, verdict.Removable(w.made, format.Paths(w.made[:max(len(w.made)-1, 0)]))...)
	return result, err
}

// recorder makes the token of each attempt at one commit.
type recorder struct {
	*Record
	store store.Store
	state *txn.State
	// list is that of the latest attempt, and files are its segments with ours.
	list  *List
	files []string
	made  []format.DataFile
}

func (w *recorder) token(ctx context.Context, attempt commit.Attempt) (format.Token, error) {
	if w.Unlisted && (attempt.Snapshot.Ref() == format.NoTable || !slices.Contains(attempt.Snapshot.Apps(), app)) {
		return format.Token{}, nil
	}
	before := w.list
	list, err := Read(ctx, w.store, attempt.Snapshot, before)
	if err != nil || w.Unlisted && !list.Exists() {
		return format.Token{}, err
	}
	if w.ChosenBy != nil && slices.ContainsFunc(w.Entries, func(e Entry) bool { return !w.ChosenBy.agrees(list, e) }) {
		return format.Token{}, ErrRaced
	}
	token := format.Token{App: app, N: max(list.position.N, list.position.Undone) + 1}
	if w.Unlisted {
		token.Payload, token.Files = []byte(partial), list.position.Files
		return token, nil
	}
	whole, err := list.isWhole(ctx, attempt.Snapshot)
	switch {
	case err != nil:
		return token, err
	case whole && w.ChosenBy == nil && w.loadedBy(list, attempt.Since):
		return token, ErrRaced
	case whole || w.MakesWhole:
	case w.NeedsWhole:
		return token, errNoList
	default:
		token.Payload = []byte(partial)
	}
	if len(w.made) == 0 || !slices.Equal(before.position.Files, list.position.Files) {
		w.list = list
		if err := w.write(ctx); err != nil {
			return token, err
		}
	}
	token.Files = w.files
	return token, nil
}

// loadedBy reports whether one of some commits has loaded a file that the record loads too.
func (r *Record) loadedBy(list *List, commits []format.Commit) bool {
	ids := lists.Set(commits, func(c format.Commit) string { return c.ID })
	return slices.ContainsFunc(r.Entries, func(ours Entry) bool {
		theirs := list.Taken(ours.Location)
		return ours.Fate == Loaded && theirs != nil && theirs.Fate == Loaded && theirs.Sum == ours.Sum && ids[theirs.By.ID]
	})
}

// agrees reports whether a later list says the same of a file as l does.
func (l *List) agrees(later *List, e Entry) bool {
	same := func(a, b *Entry) bool {
		return a == nil && b == nil || a != nil && b != nil && a.Sum == b.Sum && a.Size == b.Size && (a.Fate == Queried) == (b.Fate == Queried)
	}
	return same(l.Taken(e.Location), later.Taken(e.Location)) && (e.Fate != Bad || same(l.Bad(e.Location), later.Bad(e.Location)))
}

// write stores the record's segment.
func (w *recorder) write(ctx context.Context) error {
	folder := w.state.Target.Layout.Location
	by := &Commit{ID: w.state.Request.ID, Time: time.Now(), Table: store.Real(folder)}
	own := &segment{name: "files-" + uuid.NewString() + ".gz", entries: slices.Clone(w.Entries)}
	for i := range own.entries {
		own.entries[i].By = by
	}
	kept := len(w.list.segments)
	for kept > 0 && len(w.list.segments[kept-1].entries) <= 2*len(own.entries) {
		kept--
		own.entries = slices.Concat(w.list.segments[kept].entries, own.entries)
	}
	body, err := own.encode()
	if err != nil {
		return err
	}
	w.files = append(slices.Clone(w.list.position.Files[:kept]), own.name)
	w.made = append(w.made, format.DataFile{Path: segmentPath(folder, own.name)})
	return w.store.Put(ctx, segmentPath(folder, own.name), body)
}
