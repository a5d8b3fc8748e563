package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// snapshot is a table at one version. It never changes.
type snapshot struct {
	table   *Table
	version int64
	// anchor is the file of the log that holds this version.
	anchor store.Info
	// checkpoint is nil if tail starts at version 0.
	checkpoint *checkpoint
	tail       []*entry
	// streamed says that a stream wrote the checkpoint.
	streamed bool
	// tag is set if the version has left the log, and a tag has kept it.
	tag *tag
	head
	// shape is nil where there is no table.
	shape *shape
}

func (t *Table) noTable() *snapshot {
	return &snapshot{table: t, version: format.NoTable.Version, head: newHead()}
}

func (s *snapshot) exists() bool { return s.shape != nil }

// load builds a version from a listing that reaches back to its checkpoint.
func (t *Table) load(ctx context.Context, log *listing, version int64) (*snapshot, error) {
	s := &snapshot{table: t, version: version, checkpoint: log.checkpointFor(version), head: newHead()}
	group, groupCtx := errgroup.WithContext(ctx)
	first := int64(0)
	if s.checkpoint != nil {
		first = s.checkpoint.version + 1
		group.Go(func() error { return s.checkpoint.readHead(groupCtx, &s.head) })
	}
	var entries []*entry
	group.Go(func() (err error) {
		entries, err = t.readRange(groupCtx, log, first, version)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return s, s.extend(log, entries)
}

// advance returns the newest version of a listing that starts at s.
func (s *snapshot) advance(ctx context.Context, log *listing) (*snapshot, error) {
	next := *s
	if c := log.checkpointFor(s.version); c != nil && !s.checkpoint.after(s.version-1) {
		next.checkpoint, next.tail = c, nil
	} else if log.newest == s.version {
		return s, nil
	}
	entries, err := s.table.readRange(ctx, log, s.version+1, log.newest)
	if err != nil {
		return nil, err
	}
	next.version, next.head = log.newest, s.clone()
	return &next, next.extend(log, entries)
}

func (t *Table) readRange(ctx context.Context, log *listing, first, last int64) ([]*entry, error) {
	files, err := t.cover(ctx, log, first, last)
	if err != nil {
		return nil, err
	}
	return t.readEntries(ctx, files)
}

// extend applies the entries that lead to s.version.
func (s *snapshot) extend(log *listing, entries []*entry) error {
	s.tail, s.anchor = slices.Concat(s.tail, entries), log.anchorOf(s.version)
	for _, e := range entries {
		for i := range e.others {
			s.apply(&e.others[i])
		}
	}
	if s.protocol == nil || s.metadata == nil {
		return damaged(s.table.inLog(), errors.New("it has no protocol or no metaData action"))
	}
	clustering := s.domains[clusteringDomain]
	if old := s.shape; old != nil && old.protocol == s.protocol && old.metadata == s.metadata && old.clustering == clustering {
		return nil
	}
	var err error
	s.shape, err = newShape(s.table.location, s.protocol, s.metadata, clustering)
	if err == nil {
		err = s.table.obeyCatalog(s.shape)
	}
	if err != nil {
		return fmt.Errorf("the Delta table at %s: %w", s.table.location, err)
	}
	return nil
}

// Ref implements format.Snapshot.
func (s *snapshot) Ref() format.Ref {
	if !s.exists() {
		return format.NoTable
	}
	return format.Ref{TableID: s.metadata.ID, Version: s.version}
}

// Layout implements format.Snapshot.
func (s *snapshot) Layout() *format.Layout {
	if !s.exists() {
		return nil
	}
	return s.shape.layout
}

// Writable implements format.Snapshot.
func (s *snapshot) Writable() error {
	if !s.exists() {
		return nil
	}
	if IsDerived(s) {
		return fmt.Errorf("writing to this Delta table is %w: it is derived from the Iceberg table at %s, which takes the writes",
			format.ErrUnsupported, s.table.location)
	}
	return s.shape.writable()
}

// Lodger implements format.Snapshot. A folder has room for only one log.
func (s *snapshot) Lodger(context.Context, string, []store.Info) (string, error) { return "", nil }

// outlived reports whether a read has failed because a clean-up has removed the snapshot's
// checkpoint, which a later one has replaced.
func (s *snapshot) outlived(ctx context.Context, err error) bool {
	if s.checkpoint == nil || !s.table.overtaken(ctx, s.checkpoint.parts, err) {
		return false
	}
	latest, err := s.table.latest(ctx)
	return err == nil && latest.checkpoint.after(s.checkpoint.version)
}

// entryOf returns a file of the log, from memory if it is there.
func (s *snapshot) entryOf(ctx context.Context, file logFile) (*entry, error) {
	i, found := slices.BinarySearchFunc(s.tail, file.version, func(e *entry, version int64) int {
		return cmp.Compare(e.version, version)
	})
	if found && s.tail[i].Location == file.Location {
		return s.tail[i], nil
	}
	return s.table.readEntry(ctx, file)
}

func (s *snapshot) commitEntry(ctx context.Context, version int64) (*entry, error) {
	file := logFile{Info: store.Info{Location: s.table.commitPath(version)}, version: version, last: version}
	if file.Location == s.anchor.Location {
		file.Info = s.anchor
	}
	return s.entryOf(ctx, file)
}
