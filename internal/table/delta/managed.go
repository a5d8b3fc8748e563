package delta

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// In a catalog-managed table a commit is first staged under a name of its own. It counts
// once the catalog has ratified it. Anybody may then publish it, which is to copy it into
// the log, in order; only after that may the catalog forget it. So a reader asks the
// catalog before it lists the log, and takes the catalog's word where the two differ.

const stagedFolder = "_staged_commits"

// Managed is the state of a catalog-managed table.
type Managed struct {
	Manager Manager
	// Latest is the last version that has been ratified.
	Latest int64
	// Unpublished holds the commits that the log may lack, oldest first.
	Unpublished []Staged
	Permits     Permits
}

// Staged is a commit in the folder of staged ones.
type Staged struct {
	Version, Size int64
	Name          string
}

// Permits is the upkeep that a catalog leaves to its clients, besides checkpoints.
type Permits struct{ Compaction, Vacuum, LogCleanup bool }

// Manager is a catalog that manages a table. Each call returns the table's new record.
type Manager interface {
	// Ratify makes one attempt. Its errors are those of format.Table.Commit.
	Ratify(ctx context.Context, record *Record, commit Staged, before, after *Description) (*Record, error)
	// Published says that the log durably holds all commits up to a version.
	Published(ctx context.Context, record *Record, version int64) (*Record, error)
	// Load is Entry.Load.
	Load(ctx context.Context) (*Record, error)
}

// managed returns nil for a table that takes commits in its folder.
func (t *Table) managed() *Managed {
	if record := t.record.Load(); record != nil {
		return record.Managed
	}
	return nil
}

// learn takes a record, unless it knows a later one. It returns false for that of another
// table, or of this one on other terms.
func (t *Table) learn(record *Record) bool {
	for {
		known := t.record.Load()
		if record == nil || !sameTerms(known, record) {
			return false
		}
		was, is := known.Managed, record.Managed
		if is != nil && (is.Latest < was.Latest || is.Latest == was.Latest && len(is.Unpublished) > len(was.Unpublished)) {
			return true
		}
		if t.record.CompareAndSwap(known, record) {
			return true
		}
	}
}

func sameTerms(a, b *Record) bool {
	return a.ID == b.ID && a.Location == b.Location && (a.ReadOnly == nil) == (b.ReadOnly == nil) &&
		(a.Managed == nil) == (b.Managed == nil) && (a.Managed == nil || a.Managed.Permits == b.Managed.Permits)
}

func (t *Table) stagedFile(commit Staged) logFile {
	info := store.Info{Location: t.inLog(stagedFolder, commit.Name), Size: commit.Size}
	return logFile{Info: info, kind: commitFile, version: commit.Version, last: commit.Version}
}

// commitPath returns the file to read for a commit.
func (t *Table) commitPath(version int64) string {
	if m := t.managed(); m != nil {
		if at := slices.IndexFunc(m.Unpublished, func(c Staged) bool { return c.Version == version }); at >= 0 {
			return t.stagedFile(m.Unpublished[at]).Location
		}
	}
	return t.publishedPath(version)
}

// ratifiedListing lays the catalog's word, which was had first, over the log's files from a version on.
func (t *Table) ratifiedListing(m *Managed, files []logFile, from int64) *listing {
	firstStaged := m.Latest + 1 - int64(len(m.Unpublished))
	files = slices.DeleteFunc(files, func(f logFile) bool {
		return f.last > m.Latest || f.kind == commitFile && f.version >= firstStaged
	})
	for _, commit := range m.Unpublished {
		if commit.Version >= from {
			files = append(files, t.stagedFile(commit))
		}
	}
	log := t.listingOf(files)
	log.newest = m.Latest
	return log
}

// obeyCatalog gives a new shape the catalog's terms, or refuses one that breaks them.
func (t *Table) obeyCatalog(s *shape) error {
	record, managed := t.record.Load(), t.managed()
	if managed == nil && s.protocol.supports(catalogManaged) {
		return option.Errorf("without its catalog, a table with the Delta feature %s is %w: only that knows which of its files are committed; "+
			"name the table there, with {catalog}", catalogManaged, format.ErrUnsupported)
	}
	if record == nil {
		return nil
	}
	s.layout.Reservation, s.refusal = &record.Reservation, errors.Join(s.refusal, record.ReadOnly)
	forbidden := func(upkeep string) error {
		return fmt.Errorf("%s is %w for this table: its catalog manages it, and does not leave that to clients", upkeep, format.ErrUnsupported)
	}
	if managed != nil && !managed.Permits.Compaction {
		s.layout.NoCompaction = forbidden("compaction")
	}
	if managed != nil && !managed.Permits.Vacuum {
		s.layout.NoVacuum = forbidden("vacuum")
	}
	return nil
}

// checkProposed is obeyCatalog for a shape that is not the table's yet.
func (t *Table) checkProposed(s *shape) error {
	if t.managed() == nil && s.protocol.supports(catalogManaged) {
		return fmt.Errorf("adding the Delta feature %s is %w; only a catalog makes such a table", catalogManaged, format.ErrUnsupported)
	}
	if err := t.obeyCatalog(s); err != nil || t.managed() == nil {
		return err
	}
	imposed := t.record.Load().Properties
	for _, key := range slices.Sorted(maps.Keys(imposed)) {
		if !strings.HasPrefix(key, featurePrefix) && !strings.EqualFold(s.properties[key], imposed[key]) {
			return fmt.Errorf("the catalog manages this table, and needs its property %s to be %s", key, imposed[key])
		}
	}
	return nil
}

// ratify is the commit of a managed table, after its first.
func (t *Table) ratify(ctx context.Context, d *draft, body []byte) error {
	if !d.shape.protocol.supports(catalogManaged) || d.info.InCommitTimestamp == 0 {
		return fmt.Errorf("the catalog manages %s, but its log lacks the Delta feature %s or %s", t.location, catalogManaged, inCommitTimestamp)
	}
	if !d.dataChange() && d.shape.layout.NoCompaction != nil {
		return d.shape.layout.NoCompaction
	}
	// A catalog keeps only so many unpublished commits, such as those of writers that crashed.
	if err := t.publishRatified(ctx); err != nil {
		return err
	}
	record := t.record.Load()
	if record.Managed.Latest >= d.version {
		return fmt.Errorf("version %d: %w", d.version, format.ErrLostRace)
	}
	staged := Staged{Version: d.version, Size: int64(len(body)), Name: versionName(d.version) + "." + uuid.NewString() + ".json"}
	d.beside[t.stagedFile(staged).Location] = body
	if err := t.putBeside(ctx, d); err != nil {
		return err
	}
	next, err := record.Managed.Manager.Ratify(ctx, record, staged, d.base.description(), d.description())
	switch {
	case err == nil:
		t.learn(next)
	case errors.Is(err, format.ErrUnknownOutcome):
	case !errors.Is(err, format.ErrLostRace) || t.lostToAnother(ctx, d.version, body):
		t.discardBeside(ctx, d)
	}
	return err
}

// lostToAnother is false if the winner of a version may be this very request, repeated.
func (t *Table) lostToAnother(ctx context.Context, version int64, body []byte) bool {
	record, err := t.managed().Manager.Load(ctx)
	if err != nil || !t.learn(record) {
		return false
	}
	winner, err := t.store.ReadAll(ctx, t.commitPath(version))
	return err == nil && !bytes.Equal(winner, body)
}

// publishRatified copies into the log the commits that it may lack, and tells the catalog.
func (t *Table) publishRatified(ctx context.Context) error {
	record := t.record.Load()
	if record == nil || record.Managed == nil || len(record.Managed.Unpublished) == 0 {
		return nil
	}
	for _, commit := range record.Managed.Unpublished {
		file := t.stagedFile(commit)
		body, err := t.store.ReadAll(ctx, file.Location)
		if err != nil {
			return missing(file.Location, err)
		}
		if int64(len(body)) != commit.Size {
			return damaged(file.Location, fmt.Errorf("it has %d bytes, and was committed with %d", len(body), commit.Size))
		}
		// A file that is there already is the same, or is wrong.
		if err := t.store.Put(ctx, t.publishedPath(commit.Version), body); err != nil {
			return err
		}
	}
	next, err := record.Managed.Manager.Published(ctx, record, record.Managed.Latest)
	if err == nil {
		t.learn(next)
	}
	return err
}

// isSpentStaging reports whether a file was staged for a version that the log has forgotten.
func (t *Table) isSpentStaging(relative string, oldestKept int64) bool {
	name, isStaged := strings.CutPrefix(relative, logFolder+"/"+stagedFolder+"/")
	digits, _, _ := strings.Cut(name, ".")
	version, numbered := parseDigits(digits, versionDigits)
	m := t.managed()
	return isStaged && numbered && version < oldestKept && m != nil && m.Permits.LogCleanup
}
