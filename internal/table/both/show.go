package both

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
)

const (
	// filesAtOnce hides the latency of an object store.
	filesAtOnce = 16
	// maxTrail is the most commits that are read one by one. Beyond it, comparing all files is quicker.
	maxTrail = 100
	// maxDoubts bounds the attempts whose outcome is unknown. A repeat is harmless.
	maxDoubts = 3
)

// show makes the derived side show a snapshot that was the latest, or a later one.
func (t *Table) show(ctx context.Context, wanted format.Snapshot) error {
	side := t.sideOf(wanted.Layout())
	// What cannot be written to may be a copy, or an old version that was opened by its file.
	if side == nil || wanted.Writable() != nil {
		return nil
	}
	return persist(ctx, func() error { return t.showOnce(ctx, side, format.ShownOf(wanted)) })
}

// persist repeats an attempt to publish until it has a known outcome.
func persist(ctx context.Context, attempt func() error) error {
	for round, doubts := 0, 0; ; round++ {
		started := time.Now()
		err := attempt()
		if errors.Is(err, format.ErrUnknownOutcome) {
			doubts++
		} else if !errors.Is(err, format.ErrLostRace) {
			return err
		}
		if doubts == maxDoubts || ctx.Err() != nil {
			// The cause is only quoted, so that nobody takes it for the outcome of a commit.
			return errors.New("the derived side could not be written: " + err.Error())
		}
		retry.Yield(ctx, time.Since(started), round)
	}
}

// showOnce reads the leading side after the derived one, which therefore never goes back.
func (t *Table) showOnce(ctx context.Context, side format.Derived, wanted format.Shown) error {
	view, err := side.Look(ctx)
	if err != nil {
		return err
	}
	if t.shown = view.Shown(); t.shown == wanted {
		return nil
	}
	latest, err := t.Latest(ctx)
	if err != nil || t.sideOf(latest.Layout()) == nil || t.shown == format.ShownOf(latest) {
		return err
	}
	if err := accepts(side, latest.Layout()); err != nil {
		return err
	}
	// A version that its writer has not synced could be lost, and its number taken again.
	if latest.Ref() != t.landed {
		if err := t.Table.Confirm(ctx, latest.Ref()); err != nil {
			return err
		}
	}
	continues := view.Continues(latest)
	if continues && latest.Layout().Files.ForgottenFields && t.shown.Columns != format.ShownOf(latest).Columns {
		if err := t.inspectAll(ctx, latest); err != nil {
			return err
		}
	}
	err = t.publish(ctx, view, latest, !continues)
	if continues && errors.Is(err, fs.ErrNotExist) {
		// Somebody has removed files of the derived side.
		err = t.publish(ctx, view, latest, true)
	}
	if err == nil {
		t.shown = format.ShownOf(latest)
	}
	return err
}

// inspectAll makes sure that the files which are shown already also suit a version's columns.
func (t *Table) inspectAll(ctx context.Context, latest format.Snapshot) error {
	files, err := latest.Files(ctx, format.FileQuery{})
	if err == nil {
		_, _, err = t.describe(ctx, latest.Layout(), dataFiles(files))
	}
	return err
}

func (t *Table) publish(ctx context.Context, view format.View, latest format.Snapshot, afresh bool) (err error) {
	p := &format.Publication{Lead: latest, Afresh: afresh}
	var since trail
	if afresh {
		since.known = view.Shown() == format.ShownOf(latest)
	} else if since, err = trailOf(ctx, latest, view.Shown().Ref); err != nil {
		return err
	}
	if since.onlyAdds {
		p.Add = since.touched
	} else if err := t.compare(ctx, view, since, p); err != nil {
		return err
	}
	if p.Add, p.Shredded, err = t.describe(ctx, latest.Layout(), p.Add); err != nil {
		return err
	}
	p.ID, p.Operation = uuid.NewString(), since.operation(&p.Change)
	for _, commit := range since.commits {
		p.RowsAdded, p.RowsDeleted = p.RowsAdded+commit.RowsAdded, p.RowsDeleted+commit.RowsDeleted
	}
	return view.Publish(ctx, p)
}

// trail is how the leading side came from one version to another. It is empty if that is not known.
type trail struct {
	known   bool
	commits []format.Commit
	touched []format.DataFile
	// onlyAdds says that each touched file is new, and has no deletes.
	onlyAdds bool
}

func trailOf(ctx context.Context, latest format.Snapshot, from format.Ref) (trail, error) {
	if from == format.NoTable || latest.Ref().Version-from.Version > maxTrail {
		return trail{}, nil
	}
	commits, err := latest.Since(ctx, from)
	var each [][]format.DataFile
	if err == nil {
		each, err = parallel.Map(ctx, filesAtOnce, commits, func(ctx context.Context, c format.Commit) ([]format.DataFile, error) {
			return latest.Touched(ctx, c.Ref)
		})
	}
	if errors.Is(err, format.ErrHistoryGone) {
		return trail{}, nil
	} else if err != nil {
		return trail{}, err
	}
	onlyAdds := true
	for i, c := range commits {
		// Only our own counts are exact.
		rows := lists.Sum(each[i], func(f format.DataFile) int64 { return f.Rows })
		onlyAdds = onlyAdds && c.ID != "" && c.Operation == format.Append && c.FilesAdded == int64(len(each[i])) && c.RowsAdded == rows
	}
	return trail{known: true, commits: commits, touched: slices.Concat(each...), onlyAdds: onlyAdds}, nil
}

// operation tells the derived side's incremental readers whether rows have changed, and how.
func (t trail) operation(change *format.Change) format.Operation {
	removes := len(change.Remove)+len(change.Deletes) > 0
	switch {
	case !change.TouchesFiles():
		return format.Alter
	case t.known && !slices.ContainsFunc(t.commits, func(c format.Commit) bool { return c.DataChange }):
		return format.Compact
	case !removes:
		return format.Append
	case len(change.Add) == 0:
		return format.Delete
	default:
		return format.Upsert
	}
}

// pair is a file of the leading side, and the same file on the derived side or nil.
type pair struct {
	lead, derived *format.LiveFile
	// deleted is set if the derived side is to have these positions in place of its own.
	deleted *dv.Set
}

// compare fills a publication with the difference between the files of the two sides.
func (t *Table) compare(ctx context.Context, view format.View, since trail, p *format.Publication) error {
	wanted, err := p.Lead.Files(ctx, format.FileQuery{})
	if err != nil {
		return err
	}
	var shown []format.LiveFile
	if !p.Afresh {
		if shown, err = view.Files(ctx); err != nil {
			return err
		}
	}
	if err := checkDeletes(wanted); err != nil {
		return err
	}
	touched := lists.Set(since.touched, func(f format.DataFile) string { return f.Path })
	unmatched := byPath(shown)
	var pairs []*pair
	for i := range wanted {
		lead, derived := &wanted[i], unmatched[wanted[i].Path]
		delete(unmatched, lead.Path)
		if derived == nil || len(lead.Deletes)+len(derived.Deletes) > 0 && (touched[lead.Path] || !since.known) {
			pairs = append(pairs, &pair{lead: lead, derived: derived})
		}
	}
	reader := &deleteReader{store: t.Store()}
	if err := parallel.Each(ctx, filesAtOnce, pairs, reader.compare); err != nil {
		return err
	}
	p.Remove = slices.DeleteFunc(slices.Clone(shown), func(f format.LiveFile) bool { return unmatched[f.Path] == nil })
	for _, pair := range pairs {
		pair.addTo(&p.Change)
	}
	return nil
}

func (p *pair) addTo(change *format.Change) {
	switch {
	case p.derived == nil:
		change.Add = append(change.Add, p.lead.DataFile)
		if p.deleted != nil {
			change.Deletes = append(change.Deletes, format.Deletes{File: format.LiveFile{DataFile: p.lead.DataFile}, Rows: p.deleted})
		}
	case p.deleted == nil:
	case p.deleted.IsEmpty():
		change.Remove, change.Add = append(change.Remove, *p.derived), append(change.Add, p.lead.DataFile)
	default:
		change.Deletes = append(change.Deletes, format.Deletes{File: *p.derived, Rows: p.deleted})
	}
}

func byPath(files []format.LiveFile) map[string]*format.LiveFile {
	found := make(map[string]*format.LiveFile, len(files))
	for i := range files {
		found[files[i].Path] = &files[i]
	}
	return found
}

func dataFiles(files []format.LiveFile) []format.DataFile {
	return lists.Map(files, func(f format.LiveFile) format.DataFile { return f.DataFile })
}
