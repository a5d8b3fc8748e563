package erase

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// searcher finds the rows in Parquet files, deleted or not. Files never change, so it
// reads each once.
//
// In a table with a key, the other states of a row go with it: what it held before an
// update may be as private, and need not match. So the searcher learns the keys of the
// rows that match, and then looks for those. A key whose live row does not match is spared.
type searcher struct {
	env    table.Env
	target Target
	layout *format.Layout
	wanted sieve
	// former are the layouts in which the target's columns were others of the same name.
	former []formerly
	// kin has the keys of the rows that match. It is nil if the target needs only the key.
	kin    *Keys
	spared map[string]bool

	mu    sync.Mutex
	found map[string]*finding
}

type formerly struct {
	layout *format.Layout
	sieve
}

// candidate is a file to search.
type candidate struct {
	format.NamedFile
	// partial lists its columns, if it has only those that name a row.
	partial []int
	// listed are the rows that an earlier run has found by their key.
	listed []uint64
}

// finding is what a file holds.
type finding struct {
	missing bool
	// unreadable is why nothing is known of its rows.
	unreadable error
	matches    *dv.Set
	// formerly is set if a column that the table no longer has matches.
	formerly bool
	// kin has the keys of other rows, by position, as of so many keys.
	kin    map[uint64]string
	kinOf  int
	passed bool
}

func newSearcher(env table.Env, layout *format.Layout, target Target) (*searcher, error) {
	wanted, err := target.sieve(layout.Schema)
	s := &searcher{env: env, target: target, layout: layout, wanted: wanted, found: map[string]*finding{}}
	identity := layout.Key
	if len(identity) == 0 {
		identity = layout.Identifiers
	}
	columns := lists.Map(identity, func(id int) schema.Field { _, field := layout.Schema.Find(id); return field })
	nested := slices.ContainsFunc(identity, func(id int) bool { path, _ := layout.Schema.Find(id); return len(path) != 1 })
	if err == nil && len(identity) > 0 && !nested && !wanted.within(identity) {
		s.kin = NewKeys(columns, env.Budget)
	}
	return s, err
}

func (s *searcher) close() {
	if s.kin != nil {
		s.kin.Close()
	}
}

func (s *searcher) kinIDs() []int {
	if s.kin == nil {
		return nil
	}
	return s.kin.ids()
}

func (s *searcher) columns() []int { return append(s.kinIDs(), s.wanted.filter.Columns()...) }

var errAltered = fmt.Errorf("%w; erase again", commit.ErrLayoutChanged)

// follow takes the layouts that a survey has found.
func (s *searcher) follow(layout *format.Layout, earlier []*format.Layout) error {
	if signature(layout.Schema, s.columns()) != signature(s.layout.Schema, s.columns()) && !sameTypes(layout, s.layout, s.columns()) {
		return errAltered
	}
	s.layout, s.former = layout, nil
	seen := map[string]bool{}
	for _, former := range earlier {
		changed := s.changedIn(former)
		if text := signature(former.Schema, changed); len(changed) > 0 && !seen[text] {
			seen[text], s.former = true, append(s.former, formerly{loose(former), s.sieveIn(former, changed)})
		}
	}
	return nil
}

// sameTypes lets a column be renamed meanwhile, where files go by ids.
func sameTypes(a, b *format.Layout, ids []int) bool {
	return a.Files.IDsLast() && !slices.ContainsFunc(ids, func(id int) bool {
		path, now := a.Schema.Find(id)
		_, was := b.Schema.Find(id)
		return path == nil || !now.Type.Equal(was.Type)
	})
}

// changedIn returns the columns of an earlier layout that have the name of one of the
// target's, and were since replaced: retyped, or dropped and added again.
func (s *searcher) changedIn(former *format.Layout) (changed []int) {
	for _, id := range s.wanted.filter.Columns() {
		_, now := s.layout.Schema.Find(id)
		i := former.Schema.Index(now.Name)
		if i < 0 {
			continue
		}
		was := former.Schema[i]
		if s.isRenamed(was, now) {
			continue
		}
		fits := was.Type.Equal(now.Type) || schema.Widens(was.Type, now.Type) || was.Type.Nested() && was.Type.Kind == now.Type.Kind
		if !fits || was.StoredName() != now.StoredName() || s.layout.Files.FieldIDs && was.ID != now.ID {
			changed = append(changed, was.ID)
		}
	}
	return changed
}

// isRenamed reports whether the table still has an earlier column, beside the one that now has its name.
func (s *searcher) isRenamed(was, now schema.Field) bool {
	return slices.ContainsFunc(s.layout.Schema, func(f schema.Field) bool {
		return f.ID != now.ID && s.layout.IdentityOf(f) == s.layout.IdentityOf(was)
	})
}

// sieveIn takes any value of the changed columns for a match, if the target makes no sense of them.
func (s *searcher) sieveIn(former *format.Layout, changed []int) sieve {
	present := expr.Or(lists.Map(changed, func(id int) *expr.Predicate { return expr.Not(expr.IsNull(former.Schema, id)) })...)
	if filter, err := expr.ParsePredicate(s.wanted.filter.String(), former.Schema); err == nil {
		return sieve{filter: expr.And(filter, present)}
	}
	return sieve{filter: present}
}

// loose returns a layout for files that may lack any column, and whose partition is not known.
func loose(layout *format.Layout) *format.Layout {
	l := *layout
	l.Schema = l.Schema.Rewrite(func(f *schema.Field) { f.Required = false })
	l.Spec, l.OldSpecs, l.Lineage = partition.Spec{}, nil, nil
	return &l
}

var errUnplaced = errors.New("its partition is not known")

// open returns how a file is read. Where the table has not placed it, its folders give
// the columns that it lacks.
func (s *searcher) open(c *candidate) (*format.Layout, []format.LiveFile, error) {
	file := update.Pending(c.DataFile)
	if !c.Unplaced && c.partial == nil {
		return s.layout, []format.LiveFile{file}, nil
	}
	layout := loose(s.layout)
	file.Partition, file.Stats = nil, ""
	for i := range layout.Schema {
		column := &layout.Schema[i]
		folders := partition.FolderValues(c.Path)
		at := slices.IndexFunc(folders, func(f partition.FolderValue) bool { return f.Column == column.Name || f.Column == column.StoredName() })
		omitted := s.layout.Files.OmitPartitionColumns && s.layout.Spec.IdentityOf(column.ID) >= 0 && c.partial == nil
		var err error
		switch {
		case at >= 0 && folders[at].Text != "":
			column.Initial, err = literal.Parse(column.Type, folders[at].Text)
		case at < 0:
			err = errUnplaced
		}
		if err != nil && omitted && slices.Contains(s.wanted.filter.Columns(), column.ID) {
			return nil, nil, errUnplaced
		}
	}
	return layout, []format.LiveFile{file}, nil
}

// search makes a finding for each of the files.
func (s *searcher) search(ctx context.Context, files []*candidate) error {
	const filesAtOnce = 4
	if err := parallel.Each(ctx, filesAtOnce, files, s.findMatches); err != nil || s.kin == nil {
		return err
	}
	if err := parallel.Each(ctx, filesAtOnce, files, s.recallKin); err != nil || len(s.kin.tuples) == 0 {
		return err
	}
	ofKin := sieve{s.kin.filter(s.layout.Schema), s.kin}
	return parallel.Each(ctx, filesAtOnce, files, func(ctx context.Context, c *candidate) error { return s.findKin(ctx, c, ofKin) })
}

func (s *searcher) findingOf(path string) *finding {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.found[path] == nil {
		s.found[path] = &finding{matches: dv.Of()}
	}
	return s.found[path]
}

func (s *searcher) findMatches(ctx context.Context, c *candidate) error {
	f := s.findingOf(c.Path)
	if f.passed || c.partial != nil && !s.wanted.within(c.partial) {
		return nil
	}
	layout, file, err := s.open(c)
	if err == nil {
		err = s.wanted.each(ctx, s.env, layout, file, scan.Options{Columns: s.kinIDs()}, func(row scan.Origin, key partition.Tuple) error {
			f.matches.Add(uint64(row.Position()))
			if s.kin == nil || c.partial != nil {
				return nil
			}
			return s.kin.add(key)
		})
	}
	for _, former := range s.former {
		unplaced := update.Pending(format.DataFile{Path: c.Path, Size: c.Size, Rows: schema.Unknown})
		formerErr := former.each(ctx, s.env, former.layout, []format.LiveFile{unplaced}, scan.Options{}, func(scan.Origin, partition.Tuple) error {
			f.formerly = true
			return nil
		})
		if stops(ctx, formerErr) {
			return formerErr
		}
		if formerErr == nil && !stops(ctx, err) && !errors.Is(err, errUnplaced) {
			err = nil
		}
	}
	f.passed = err == nil
	return f.note(ctx, err)
}

// recallKin learns the keys of the listed rows.
func (s *searcher) recallKin(ctx context.Context, c *candidate) error {
	f := s.findingOf(c.Path)
	if len(c.listed) == 0 || f.kinOf > 0 || f.missing || f.unreadable != nil {
		return nil
	}
	listed, every := dv.Of(c.listed...), sieve{filter: expr.And()}
	layout, file, err := s.open(c)
	if err == nil {
		err = every.each(ctx, s.env, layout, file, scan.Options{Columns: s.kinIDs()}, func(row scan.Origin, key partition.Tuple) error {
			if !listed.Contains(uint64(row.Position())) {
				return nil
			}
			return s.kin.add(key)
		})
	}
	return f.note(ctx, err)
}

func (s *searcher) findKin(ctx context.Context, c *candidate, ofKin sieve) error {
	f := s.findingOf(c.Path)
	if f.kinOf == len(s.kin.tuples) || f.missing || f.unreadable != nil || c.partial != nil && !ofKin.within(c.partial) {
		return nil
	}
	layout, file, err := s.open(c)
	f.kin = map[uint64]string{}
	if err == nil {
		err = ofKin.each(ctx, s.env, layout, file, scan.Options{Columns: s.kinIDs()}, func(row scan.Origin, key partition.Tuple) error {
			if position := uint64(row.Position()); !f.matches.Contains(position) {
				f.kin[position] = key.Key()
			}
			return nil
		})
	}
	if err == nil {
		f.kinOf = len(s.kin.tuples)
	}
	return f.note(ctx, err)
}

// note keeps an error that is the file's own, and returns any other.
func (f *finding) note(ctx context.Context, err error) error {
	if stops(ctx, err) {
		return err
	}
	f.missing, f.unreadable = errors.Is(err, fs.ErrNotExist), nil
	if !f.missing {
		f.unreadable = err
	}
	return nil
}

// stops reports whether an error says nothing about the file.
func stops(ctx context.Context, err error) bool {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return false
	}
	return ctx.Err() != nil || retry.IsPassing(err) || errors.Is(err, errTooMany) || errors.As(err, new(*fs.PathError)) ||
		errors.Is(err, fs.ErrPermission)
}

// spare finds the keys that have a live row which does not match.
func (s *searcher) spare(ctx context.Context, live []format.LiveFile) error {
	s.spared = map[string]bool{}
	reader, err := update.NewGoneReader(s.env, s.layout)
	for i := 0; err == nil && i < len(live); i++ {
		f := s.findingOf(live[i].Path)
		if len(f.kin) == 0 {
			continue
		}
		var gone update.Gone
		gone, err = reader.Read(ctx, live[i])
		for position, key := range f.kin {
			if err == nil && !gone.All.Contains(position) {
				s.spared[key] = true
			}
		}
	}
	return err
}

// rowsIn returns the positions in a file that are to be erased.
func (s *searcher) rowsIn(path string) *dv.Set {
	f := s.findingOf(path)
	rows := f.matches.Clone()
	for position, key := range f.kin {
		if !s.spared[key] {
			rows.Add(position)
		}
	}
	return rows
}

// holds reports whether a file is known to have any of the values.
func (s *searcher) holds(path string) bool {
	return s.findingOf(path).formerly || !s.rowsIn(path).IsEmpty()
}

// mayHaveHeld judges a file that is gone by what the table has recorded of it.
func (s *searcher) mayHaveHeld(file *format.NamedFile, ofKin *sieve) bool {
	return file.Unplaced || s.wanted.mayMatch(s.layout, &file.DataFile) || ofKin != nil && ofKin.mayMatch(s.layout, &file.DataFile)
}
