package load

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/file/input"
	"github.com/lakeweir/lakeweir/internal/op/loaded"
	"github.com/lakeweir/lakeweir/internal/value/partition"
)

// trait is some of a file's name, size and time. What it leaves out is zero.
type trait struct {
	name           string
	size, modified int64
}

// What a file keeps, by what is done to it.
const (
	renamed    = iota // on a disk: its size and time
	moved             // within a bucket, or after it was delivered again: its name and size
	compressed        // or decompressed: its time and the rest of its name
	ways
)

func traitsOf(e *loaded.Entry) [ways]trait {
	name, modified := store.Base(e.Location), e.Modified.UnixNano()
	return [ways]trait{
		renamed: {size: e.Size, modified: modified}, moved: {name: name, size: e.Size},
		compressed: {name: input.Uncompressed(name), modified: modified},
	}
}

// formersOf returns the list's entries that share a trait with a file that seems new.
func (s *sifter) formersOf(candidates []*candidate) map[trait][]*loaded.Entry {
	formers := map[trait][]*loaded.Entry{}
	// Each trait has one of these, which are quicker to look for in a long list.
	times, names := map[int64]bool{}, map[string]bool{}
	for _, c := range candidates {
		if c.entry.Fate != loaded.Loaded {
			continue
		}
		times[c.Modified.UnixNano()], names[store.Base(c.entry.Location)] = true, true
		for _, t := range traitsOf(&c.entry) {
			formers[t] = nil
		}
	}
	if len(formers) == 0 {
		return nil
	}
	for e := range s.list.All {
		if e.Fate == loaded.Bad || !times[e.Modified.UnixNano()] && !names[store.Base(e.Location)] {
			continue
		}
		for _, t := range traitsOf(e) {
			if alike, wanted := formers[t]; wanted {
				formers[t] = append(alike, e)
			}
		}
	}
	return formers
}

// wasRenamed reports whether a file that seems new is to be taken for a loaded one that has
// been renamed, put in another folder, compressed or decompressed. Only the user can be sure.
func (s *sifter) wasRenamed(ctx context.Context, c *candidate, formers map[trait][]*loaded.Entry) (bool, error) {
	if s.marks {
		return false, nil
	}
	former, way, err := s.formerOf(ctx, c, formers)
	switch {
	case err != nil || former == nil:
		return false, err
	case s.isQueried(former):
		return false, errQueried(c, former)
	case s.Changed == SkipChanged:
		return true, c.sum(ctx, s.store, former.Sum.Extent())
	case way == renamed:
		// Who loads changed files again has not asked for one that is so plainly unchanged.
		return false, option.Errorf("%s seems to be %s, which was loaded, under another name; pass {changed-files skip} if it is, "+
			"or if its rows are new load that file alone, without {new-files}", c.Name, former.Location)
	case s.Changed == LoadChanged:
		return false, nil
	default:
		return false, option.Errorf("%s seems to be %s, which was loaded, under another name; pass {changed-files skip} if it is, "+
			"or {changed-files load} if its rows are new", c.Name, former.Location)
	}
}

func (s *sifter) formerOf(ctx context.Context, c *candidate, formers map[trait][]*loaded.Entry) (_ *loaded.Entry, way int, _ error) {
	plain := input.Uncompressed(c.entry.Location)
	for _, twin := range [...]string{plain, plain + ".gz", plain + ".zst"} {
		if e := s.list.Taken(twin); e != nil && twin != c.entry.Location {
			return e, compressed, nil
		}
	}
	for way, t := range traitsOf(&c.entry) {
		alike := formers[t]
		if way != renamed {
			// A name can be that of very many files.
			const mostTried = 1000
			alike = alike[max(len(alike)-mostTried, 0):]
		}
		for _, e := range alike {
			was, err := s.was(ctx, c, e, way)
			if was || err != nil && !errors.Is(err, input.ErrChanging) {
				return e, way, err
			}
		}
	}
	return nil, 0, nil
}

// was reports whether a file is one of the list's that has left its place.
func (s *sifter) was(ctx context.Context, c *candidate, e *loaded.Entry, way int) (same bool, err error) {
	if way == compressed {
		same = store.Base(e.Location) != store.Base(c.entry.Location)
	} else {
		same, err = c.hasSum(ctx, s.store, e)
	}
	if !same || e.Location == c.entry.Location || !slices.Equal(partition.FolderValues(e.Location), partition.FolderValues(c.entry.Location)) {
		return false, err
	}
	// Beside the loaded file, one like it is another. A rotation leaves a new file in its place.
	there, err := s.store.Stat(ctx, e.Location)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return err == nil && (there.Size != e.Size || way == renamed && !there.Modified.Equal(e.Modified)), err
}

// isQueried is false of an entry that a later one has settled.
func (s *sifter) isQueried(e *loaded.Entry) bool {
	return e != nil && !s.marks && s.list.Taken(e.Location).Fate == loaded.Queried
}

func errQueried(c *candidate, queried *loaded.Entry) error {
	return option.Errorf("%s was read on %s by a statement that added rows to the table; run one load that names that file alone, and not its folder: "+
		"with {mark-loaded} if the table has all its rows, or else without {new-files}, after deleting any that it has",
		c.Name, queried.By.Time.UTC().Format(time.DateOnly))
}
