package erase

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/op/keyed"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/op/vacuum"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// look is one search of all that the table has, and what is to be done about it.
type look struct {
	*erasure
	opened  table.Opened
	removal *table.Sweep
	folder  *vacuum.Listing
	stored  map[string]store.Info
	// named has the files that some version names, and files all that were searched.
	named   map[string]bool
	files   []*candidate
	live    []format.LiveFile
	pending pending

	marks    format.Unwanted
	cleaning *format.Cleaning
	// rewrites are the live files to replace, and buried the remembered deletes to forget.
	rewrites []format.LiveFile
	buried   update.Rows
	// tombstones are the files of the deletes that the table remembers now.
	tombstones []string
}

func (e *erasure) look(ctx context.Context) (*look, error) {
	l := &look{erasure: e, opened: e.opened, named: map[string]bool{}}
	var err error
	if l.opened.Snapshot, err = e.opened.Table.Latest(ctx); err != nil {
		return nil, err
	}
	if !l.opened.Exists() {
		return nil, fmt.Errorf("%w: the table was removed meanwhile", commit.ErrConflict)
	}
	if l.removal, err = l.opened.BeginSweep(ctx); err != nil {
		return nil, err
	}
	// The listing comes first: whatever is committed by the end of it is then no stray.
	if l.folder, err = vacuum.List(ctx, e.opened); err != nil {
		return nil, err
	}
	l.stored = map[string]store.Info{}
	for _, info := range l.folder.Own() {
		l.stored[info.Location] = info
	}
	if l.pending, err = readPending(ctx, e.opened.Env.Store, e.location); err != nil {
		return nil, err
	}
	survey, err := e.opened.Table.Survey(ctx, e.columns())
	if err != nil {
		return nil, err
	}
	l.opened.Snapshot = survey.Snapshot()
	if err := e.follow(l.opened.Snapshot.Layout(), survey.Layouts()); err != nil {
		return nil, err
	}
	if err := l.searchFiles(ctx, survey.Files()); err != nil {
		return nil, err
	}
	if err := l.mark(ctx, survey.Files()); err != nil {
		return nil, err
	}
	l.cleaning, err = survey.Plan(ctx, l.marks)
	return l, err
}

func (l *look) relative(location string) string {
	relative, _ := store.Within(l.location, location)
	return relative
}

func (l *look) isTombstone(location string) bool {
	return path.Dir(l.relative(location)) == format.PositionsFolder && isParquet(location)
}

func isParquet(location string) bool { return path.Ext(location) == ".parquet" }

func (l *look) searchFiles(ctx context.Context, named []format.NamedFile) error {
	buried, err := keyed.BuriedIn(ctx, l.opened.Snapshot)
	if err != nil {
		return err
	}
	l.tombstones = buried.Paths
	searched := map[string]bool{}
	add := func(c candidate) {
		if !searched[c.Path] {
			c.listed = l.pending.rows[c.Path]
			searched[c.Path], l.files = true, append(l.files, &c)
		}
	}
	for _, file := range named {
		l.named[file.Path] = l.named[file.Path] || !file.Stray
		switch file.Deletes {
		case "":
			add(candidate{NamedFile: file})
		case format.Equality:
			add(candidate{NamedFile: file, partial: file.Columns})
		case format.Positions, format.Vector:
			searched[file.Path] = true
		}
	}
	for _, location := range slices.Concat(slices.Collect(maps.Keys(l.stored)), l.pending.paths) {
		stray := candidate{NamedFile: format.NamedFile{DataFile: format.DataFile{Path: location, Rows: schema.Unknown}, Unplaced: true, Stray: true}}
		if l.isTombstone(location) {
			stray.partial = slices.Concat([]int{l.layout.OrderColumn}, l.layout.Key, buried.Columns)
		}
		// A file that was added in place may have any name.
		if _, inside := l.stored[location]; isParquet(location) && !l.isMetadata(location) || !inside && l.relative(location) == location {
			add(stray)
		}
	}
	if l.live, err = l.opened.Snapshot.Files(ctx, format.FileQuery{}); err != nil {
		return err
	}
	if err := l.search(ctx, l.files); err != nil {
		return err
	}
	for i := range l.live {
		if err := l.findingOf(l.live[i].Path).unreadable; err != nil {
			return err
		}
	}
	return l.spare(ctx, l.live)
}

// isMetadata is true of the files that the format cleans itself.
func (l *look) isMetadata(location string) bool {
	relative := l.relative(location)
	_, formatName := table.OwnerOf(relative)
	return formatName != "" || table.IsDerived(relative) || strings.HasPrefix(relative, format.TagsFolder+"/")
}

func (l *look) mark(ctx context.Context, named []format.NamedFile) error {
	l.marks = format.Unwanted{Held: map[string]bool{}, Hidden: map[string]bool{}, Quotes: l.quoted.in}
	var ofKin *sieve
	if l.kin != nil && len(l.kin.tuples) > 0 {
		ofKin = &sieve{filter: l.kin.filter(l.layout.Schema)}
	}
	anyRows := slices.ContainsFunc(l.files, func(c *candidate) bool { return l.holds(c.Path) })
	for _, c := range l.files {
		f := l.findingOf(c.Path)
		// Deletes by other columns may be those of the rows, under values that we do not know.
		opaque := c.Deletes == format.Equality && anyRows && !l.wanted.within(c.partial) && (ofKin == nil || !ofKin.within(c.partial))
		switch {
		case f.missing:
			l.marks.Held[c.Path] = l.mayHaveHeld(&c.NamedFile, ofKin)
		case l.named[c.Path] || l.isTombstone(c.Path):
			l.marks.Held[c.Path] = l.holds(c.Path) || f.unreadable != nil && l.named[c.Path] || opaque
		}
	}
	l.markHidden(named)
	if err := l.markDeletedRows(ctx); err != nil {
		return err
	}
	maps.DeleteFunc(l.marks.Held, func(_ string, held bool) bool { return !held })

	l.buried = update.Rows{}
	for _, location := range l.tombstones {
		if l.marks.Held[location] {
			l.buried[location] = l.rowsIn(location)
		}
	}
	for _, file := range l.live {
		if l.findingOf(file.Path).missing {
			return fmt.Errorf("%w: %s is missing; if it stays so, `lakeweir verify` lists the table's faults", format.ErrLostRace, file.Path)
		}
		if l.marks.Held[file.Path] || slices.ContainsFunc(file.Deletes, func(d format.DeleteFile) bool { return l.marks.Held[d.Path] }) {
			l.rewrites = append(l.rewrites, file)
		}
	}
	return nil
}

// markHidden marks the files of each partition that only the erased rows ever had, since
// its values are theirs. A file that is gone counts as theirs if it may have had them. A file
// of deletes may name such a file, and serve others too.
func (l *look) markHidden(named []format.NamedFile) {
	partitionOf := func(f *format.DataFile) string { return fmt.Sprint(f.SpecID, " ", f.Partition.Key()) }
	shared := lists.Set(l.live, func(f format.LiveFile) string { return partitionOf(&f.DataFile) })
	theirs := map[string]bool{}
	for i := range named {
		file := &named[i]
		switch key := partitionOf(&file.DataFile); {
		case file.Deletes != "" || file.Stray || file.Unplaced || len(file.Partition) == 0:
		case !l.marks.Held[file.Path]:
			shared[key] = true
		case l.holds(file.Path) || l.findingOf(file.Path).missing ||
			l.wanted.filter.MustMatch(l.layout.SpecByID(file.SpecID), file.PartitionStats(), nil):
			theirs[key] = true
		}
	}
	for i := range named {
		file, key := &named[i], partitionOf(&named[i].DataFile)
		inTheirs := theirs[key] && !shared[key] && !file.Unplaced && (!file.Stray || l.marks.Held[file.Path])
		spelled := l.marks.Held[file.Path] && l.holds(file.Path) && (file.Unplaced || l.quoted.inName(store.Base(file.Path)))
		if inTheirs || spelled && !slices.ContainsFunc(l.live, func(f format.LiveFile) bool { return f.Path == file.Path }) {
			l.marks.Held[file.Path], l.marks.Hidden[file.Path] = true, true
		}
	}
}

// markDeletedRows marks the position deletes of marked files in which a writer has stored the rows.
func (l *look) markDeletedRows(ctx context.Context) error {
	for _, c := range l.live {
		for _, deletes := range c.Deletes {
			if !l.marks.Held[c.Path] || deletes.Kind != format.Positions || !deletes.Shared {
				continue
			}
			file, err := l.env.Store.Open(ctx, deletes.Path)
			if err != nil {
				return err
			}
			footer, err := parquet.Open(file, deletes.Path)
			_ = file.Close() // it was only read
			if err != nil {
				return err
			}
			l.marks.Held[deletes.Path] = l.marks.Held[deletes.Path] || footer.Arrow().HasField("row")
		}
	}
	return nil
}

func (l *look) needsCommit() bool { return len(l.rewrites)+len(l.buried) > 0 || l.cleaning.Blocked }

func (l *look) needsCleaning() bool { return l.cleaning.Versions+len(l.cleaning.Metadata) > 0 }

// released returns the files that go once the metadata is clean.
func (l *look) released() []string {
	released := slices.Concat(l.cleaning.Released, l.pending.paths)
	for location := range l.marks.Held {
		if l.named[location] || l.isTombstone(location) && !slices.Contains(l.tombstones, location) && l.isSettled(location) {
			released = append(released, location)
		}
	}
	slices.Sort(released)
	return slices.DeleteFunc(slices.Compact(released), func(location string) bool { return l.cleaning.Needed[location] })
}
