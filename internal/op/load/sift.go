package load

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/file/input"
	"github.com/lakeweir/lakeweir/internal/op/loaded"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// candidate is a file that was found, and its entry if it were put in the list.
type candidate struct {
	input.Found
	entry loaded.Entry
	// realRoot is Root without symbolic links.
	realRoot string
}

func candidatesOf(found []input.Found) []*candidate {
	candidates := make([]*candidate, len(found))
	realRoots := map[string]string{}
	for i, f := range found {
		if realRoots[f.Root] == "" {
			realRoots[f.Root] = store.Real(f.Root)
		}
		c := &candidate{Found: f, realRoot: realRoots[f.Root]}
		c.entry = loaded.Entry{Location: f.Location, Size: f.Size, Modified: f.Modified, Fate: loaded.Loaded}
		if c.realRoot != f.Root {
			c.entry.Location = store.Join(c.realRoot, c.relative())
		}
		candidates[i] = c
	}
	return candidates
}

func (c *candidate) relative() string {
	relative, _ := store.Within(c.Root, c.Location)
	return relative
}

// followLink takes a system call for each folder, so it is for files that seem new.
func (c *candidate) followLink() { c.entry.Location = store.Real(c.Location) }

func (c *candidate) sum(ctx context.Context, st store.Store, extent loaded.Extent) (err error) {
	if c.entry.Sum == "" || c.entry.Sum.Extent() != extent {
		c.entry.Sum, err = loaded.SumOf(ctx, st, c.Location, extent)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return &source.FileError{File: c.Name, Err: input.ErrChanging}
	}
	return err
}

// isAsIn reports whether the file has the content of an entry, which may be nil. It is read
// only if its size and time leave that in doubt.
func (c *candidate) isAsIn(ctx context.Context, st store.Store, e *loaded.Entry) (bool, error) {
	if e == nil || e.Fate == loaded.Queried || e.Size != c.Size {
		return false, nil
	}
	if e.Modified.Equal(c.Modified) {
		return true, nil
	}
	return c.hasSum(ctx, st, e)
}

func (c *candidate) hasSum(ctx context.Context, st store.Store, e *loaded.Entry) (bool, error) {
	err := c.sum(ctx, st, e.Sum.Extent())
	return err == nil && c.entry.Sum == e.Sum, err
}

// entriesOf returns the files' entries, with their sums.
func entriesOf(ctx context.Context, st store.Store, candidates []*candidate, extent loaded.Extent) ([]loaded.Entry, error) {
	err := parallel.Each(ctx, loaded.SumsAtOnce, candidates, func(ctx context.Context, c *candidate) error {
		c.followLink()
		return c.sum(ctx, st, extent)
	})
	return lists.Map(candidates, func(c *candidate) loaded.Entry { return c.entry }), err
}

// sifter tells the new files from those that a list has.
type sifter struct {
	NewFiles
	store store.Store
	list  *loaded.List
	// marks is set where the user says that the table has the files' rows.
	marks bool
	// knownRoots holds the folders that files of the list are known to lie in.
	knownRoots map[string]bool
}

// sifted is the files that are not simply to be left.
type sifted struct {
	fresh []*candidate
	// redelivered files have a new time. To note it spares reading them again.
	redelivered []loaded.Entry
	// moved files are to be taken for those that were loaded from elsewhere.
	moved []loaded.Entry
	// stillBad has the names of the files that an earlier run could not load.
	stillBad []string
}

// unwanted is the fate of a candidate that is left as it is.
const unwanted loaded.Fate = ""

func (s *sifter) sift(ctx context.Context, all []*candidate) (result sifted, err error) {
	s.knownRoots = map[string]bool{}
	var doubtful []*candidate
	for _, c := range all {
		known := s.list.Taken(c.entry.Location)
		if known != nil {
			s.knownRoots[c.realRoot] = true
		}
		// A file without a byte may be one whose writer has only begun.
		if c.Size > 0 && (known == nil || known.Fate == loaded.Queried || known.Size != c.Size || !known.Modified.Equal(c.Modified)) {
			doubtful = append(doubtful, c)
		}
	}
	if err := parallel.Each(ctx, loaded.SumsAtOnce, doubtful, s.judge); err != nil {
		return result, err
	}
	var lookAlikes map[likeness][]*loaded.Entry
	formers := s.formersOf(doubtful)
	chosen := map[string]bool{}
	for _, c := range doubtful {
		if c.entry.Fate == loaded.Seen {
			result.redelivered = append(result.redelivered, c.entry)
		}
		if c.entry.Fate == loaded.Bad {
			result.stillBad = append(result.stillBad, c.Name)
		}
		if c.entry.Fate != loaded.Loaded || chosen[c.entry.Location] {
			continue
		}
		chosen[c.entry.Location] = true
		if lookAlikes == nil && !s.knownRoots[c.realRoot] {
			lookAlikes = s.survey()
		}
		known, err := s.wasMoved(ctx, c, lookAlikes)
		if err == nil && !known {
			known, err = s.wasRenamed(ctx, c, formers)
		}
		switch {
		case err != nil:
			return result, err
		case known:
			c.entry.Fate = loaded.Seen
			result.moved = append(result.moved, c.entry)
		case !s.isYoung(c):
			result.fresh = append(result.fresh, c)
		}
	}
	return result, nil
}

func (s *sifter) isYoung(c *candidate) bool { return s.MinAge > 0 && time.Since(c.Modified) < s.MinAge }

// judge sets the fate of a file that the list does not plainly have.
func (s *sifter) judge(ctx context.Context, c *candidate) (err error) {
	c.entry.Fate = unwanted
	if s.list.Taken(c.entry.Location) == nil {
		c.followLink()
	}
	known := s.list.Taken(c.entry.Location)
	if known != nil && s.isYoung(c) {
		return nil
	}
	if s.isQueried(known) {
		return errQueried(c, known)
	}
	same, err := c.isAsIn(ctx, s.store, known)
	stillBad := false
	if err == nil && !same && s.SkipBad {
		stillBad, err = c.isAsIn(ctx, s.store, s.list.Bad(c.entry.Location))
	}
	switch {
	case errors.Is(err, input.ErrChanging):
	case err != nil:
		return err
	case same && c.entry.Sum != "":
		c.entry.Fate = loaded.Seen
	case stillBad:
		c.entry.Fate = loaded.Bad
	case same, known != nil && s.Changed == SkipChanged:
	case known == nil || s.Changed == LoadChanged:
		c.entry.Fate = loaded.Loaded
	default:
		return option.Errorf("%s has changed since it was loaded on %s; pass {changed-files skip} to leave it, or {changed-files load} to load all its rows again",
			c.Name, known.By.Time.UTC().Format(time.DateOnly))
	}
	return nil
}

// likeness is what a file keeps when its folder is moved.
type likeness struct {
	name string
	size int64
}

// survey notes every folder that the list has files below, and returns the entries by likeness.
func (s *sifter) survey() map[likeness][]*loaded.Entry {
	entries := map[likeness][]*loaded.Entry{}
	for e := range s.list.All {
		if e.Fate == loaded.Bad {
			continue
		}
		like := likeness{store.Base(e.Location), e.Size}
		entries[like] = append(entries[like], e)
		for folder := store.Dir(e.Location); !s.knownRoots[folder]; folder = store.Dir(folder) {
			s.knownRoots[folder] = true
		}
	}
	return entries
}

// wasMoved looks for a new file among those that were loaded from another folder, if none
// was from its own. Only the user knows whether that folder was moved, or is another.
func (s *sifter) wasMoved(ctx context.Context, c *candidate, lookAlikes map[likeness][]*loaded.Entry) (bool, error) {
	if s.knownRoots[c.realRoot] || s.Changed == LoadChanged {
		return false, nil
	}
	for _, e := range lookAlikes[likeness{store.Base(c.Location), c.Size}] {
		if !strings.HasSuffix(e.Location, "/"+c.relative()) ||
			!slices.Equal(partition.FolderValues(e.Location), partition.FolderValues(c.entry.Location)) {
			continue
		}
		same, err := c.hasSum(ctx, s.store, e)
		if same && s.isQueried(e) {
			return false, errQueried(c, e)
		}
		if err != nil || same && s.Changed == SkipChanged {
			return same, err
		}
		if same {
			return false, option.Errorf("%s is the same as %s, which was loaded; pass {changed-files skip} if the folder was moved, or {changed-files load} if its rows are new",
				c.Name, e.Location)
		}
	}
	return false, nil
}
