package erase

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/op/addfiles"
	"github.com/lakeweir/lakeweir/internal/op/compact"
	"github.com/lakeweir/lakeweir/internal/op/vacuum"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Holder is something that still has the rows, and that an erasure may not remove.
type Holder struct {
	// Name is a location, or a kind and a name, as in "tag audit".
	Name string
	// Remedy says why it stays, and what to do.
	Remedy error
	// Changed is when a running writer last touched it, if that may yet take it away.
	Changed time.Time
}

// sweep is what becomes of the files that no version needs.
type sweep struct {
	removed []store.Info
	uploads []store.Unfinished
	holders []Holder
	// foreign are the released files that hold rows and are not ours to remove.
	foreign []string
}

var (
	errRunning = option.Errorf("a write that has not committed has it; commit or abort that write, or add {force} if none is running")
	errForeign = errors.New("it is not the table's own file, so it stays; remove it yourself")
	errOutside = errors.New("it lies outside the table's folder, or behind a link, so it stays; remove it yourself")
)

// isSettled reports whether no running write can commit a file.
func (l *look) isSettled(location string) bool {
	return l.Force || l.stored[location].Modified.Before(l.started.Add(-vacuum.OrphanGrace)) || l.isTombstone(location) && l.isEarlier(location)
}

func (l *look) isEarlier(location string) bool { return l.stored[location].Modified.Before(l.started) }

func (l *look) sweep(ctx context.Context) (*sweep, error) {
	s, st := &sweep{}, l.env.Store
	for _, ref := range l.cleaning.Refs {
		kind, _, _ := strings.Cut(ref, " ")
		s.holders = append(s.holders, Holder{Name: ref, Remedy: fmt.Errorf("its version has them; delete it with `lakeweir %s`", kind)})
	}
	expiry := l.cleaning.Expiry
	expiry.Released = l.released()
	adopted, err := addfiles.Recorded(ctx, st, l.location)
	if err != nil {
		return nil, err
	}
	unneeded := slices.DeleteFunc(l.folder.Own(), func(f store.Info) bool { return expiry.Needed[f.Location] })
	lodger, err := l.opened.Snapshot.Lodger(ctx, l.location, unneeded)
	if err != nil {
		return nil, err
	}
	cutoff := time.Now().Add(vacuum.OrphanGrace)
	if lodger != "" {
		cutoff = time.Time{}
	}
	ours := lists.Set(l.folder.Garbage(l.layout, &expiry, adopted, cutoff), func(f store.Info) string { return f.Location })
	released := lists.Set(expiry.Released, func(location string) string { return location })
	for _, file := range unneeded {
		if err := l.sweepFile(ctx, s, file, ours[file.Location], released[file.Location]); err != nil {
			return nil, err
		}
	}
	if err := l.sweepOutside(ctx, s, released); err != nil {
		return nil, err
	}
	s.removed = l.folder.WithChecksums(s.removed)
	return s, l.sweepUploads(ctx, s, &expiry, cutoff)
}

func (l *look) sweepFile(ctx context.Context, s *sweep, file store.Info, ours, released bool) error {
	location := file.Location
	if released && ours {
		s.removed = append(s.removed, file)
		return nil
	}
	holds, doubted, err := l.inspect(ctx, location)
	if err != nil {
		return err
	}
	// What a put or an erasure left when it was cut short can never be committed.
	litter := strings.HasSuffix(location, ".tmp") || l.locked && strings.Contains(store.Base(location), compact.PurgeMark)
	switch {
	case !holds && !(doubted && ours && l.isEarlier(location)):
	case !ours:
		s.holders = append(s.holders, Holder{Name: location, Remedy: errForeign})
		if released {
			s.foreign = append(s.foreign, location)
		}
	case litter || l.isSettled(location):
		s.removed = append(s.removed, file)
	default:
		s.holders = append(s.holders, Holder{Name: location, Remedy: errRunning, Changed: file.Modified})
	}
	return nil
}

// inspect searches a file that no version needs. It doubts one that cannot be decoded.
func (l *look) inspect(ctx context.Context, location string) (holds, doubted bool, err error) {
	relative := l.relative(location)
	folder := path.Dir(relative)
	switch {
	case strings.HasSuffix(location, ".tmp") || path.Dir(folder) == table.JobsFolder:
		return false, true, nil
	case l.isMetadata(location) || path.Ext(location) == ".avro" || path.Ext(location) == ".crc":
		return false, false, nil
	case isParquet(location):
		return l.holds(location) || l.inHiddenFolder(location), l.findingOf(location).unreadable != nil, nil
	case strings.HasPrefix(folder, table.OwnFolder) && folder != table.RejectsFolder:
		return false, false, nil
	case l.inHiddenFolder(location):
		return true, false, nil
	}
	holds, err = l.quotedIn(ctx, location)
	return holds, folder == table.RejectsFolder, err
}

// inHiddenFolder is true of a file whose folder is named after a partition that is erased.
func (l *look) inHiddenFolder(location string) bool {
	folder := store.Dir(location)
	isLive := func(f format.LiveFile) bool { return store.Dir(f.Path) == folder }
	return l.hiddenFolders[folder] && !slices.ContainsFunc(l.live, isLive) && !l.named[location] && !isParquet(location)
}

// quotedIn searches a file of any kind as text.
func (l *look) quotedIn(ctx context.Context, location string) (bool, error) {
	const window = 1 << 20
	if len(l.quoted.values) == 0 {
		return false, nil
	}
	file, err := l.env.Store.Open(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer file.Close()
	plain, release := decompressed(io.NewSectionReader(file, 0, file.Size()), location)
	defer release()
	text := bufio.NewReaderSize(plain, window+l.quoted.longest)
	for {
		piece, err := text.Peek(window + l.quoted.longest)
		if found := l.quoted.in(string(piece)); found || errors.Is(err, io.EOF) {
			return found, nil
		}
		if err != nil {
			return false, fmt.Errorf("%s cannot be searched; move it out of the table's folder: %w", location, err)
		}
		_, _ = text.Discard(window) // it has been peeked at
	}
}

// decompressed goes by a file's name.
func decompressed(file *io.SectionReader, location string) (plain io.Reader, release func()) {
	switch path.Ext(location) {
	case ".gz":
		if reader, err := gzip.NewReader(file); err == nil {
			return reader, func() {}
		}
	case ".zst":
		if reader, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1)); err == nil {
			return reader, reader.Close
		}
	}
	return io.NewSectionReader(file, 0, file.Size()), func() {}
}

// sweepOutside names the files that the table had, that the listing of its folder lacks, and that
// still have the rows or, as manifests, their bounds.
func (l *look) sweepOutside(ctx context.Context, s *sweep, released map[string]bool) error {
	suspects := maps.Clone(released)
	for _, file := range l.files {
		if _, inside := store.Within(l.location, file.Path); !inside && !l.cleaning.Needed[file.Path] {
			suspects[file.Path] = true
		}
	}
	for _, location := range slices.Sorted(maps.Keys(suspects)) {
		if _, listed := l.stored[location]; listed || !l.holds(location) && path.Ext(location) != ".avro" {
			continue
		}
		_, err := l.env.Store.Stat(ctx, location)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		s.holders, s.foreign = append(s.holders, Holder{Name: location, Remedy: errOutside}), append(s.foreign, location)
	}
	return nil
}

// sweepUploads takes those that began before the erasure, whose parts cannot be read. To
// abort one only fails its writer.
func (l *look) sweepUploads(ctx context.Context, s *sweep, expiry *format.Expiry, cutoff time.Time) error {
	uploads, err := l.folder.DeadUploads(ctx, l.env, l.layout, expiry, cutoff)
	for _, upload := range uploads {
		switch {
		case !upload.Modified.Before(l.started):
		case l.Force || upload.Modified.Before(l.started.Add(-vacuum.OrphanGrace)) || strings.Contains(upload.Location, compact.PurgeMark):
			s.uploads = append(s.uploads, upload)
		default:
			s.holders = append(s.holders, Holder{Name: upload.Location, Remedy: errRunning, Changed: upload.Modified})
		}
	}
	return err
}

func (l *look) remove(ctx context.Context, s *sweep) error {
	if err := l.notePending(ctx, l.pending.paths); err != nil {
		return err
	}
	if _, err := l.removal.Remove(ctx, lists.Map(s.removed, func(f store.Info) string { return f.Location })); err != nil {
		return err
	}
	for _, upload := range s.uploads {
		if err := upload.Abort(ctx); err != nil {
			return err
		}
	}
	for _, file := range s.removed {
		delete(l.found, file.Location)
	}
	return nil
}

// removeEmptyFolders takes those of a local table that spell a value. Other engines leave them behind.
func (l *look) removeEmptyFolders(ctx context.Context) error {
	if store.Scheme(l.location) != "" {
		return nil
	}
	folders := maps.Clone(l.hiddenFolders)
	_ = filepath.WalkDir(l.location, func(location string, entry fs.DirEntry, err error) error { // what vanishes needs no removing
		if err == nil && entry.IsDir() && strings.Contains(entry.Name(), "=") && l.quoted.inName(l.relative(filepath.ToSlash(location))) {
			folders[filepath.ToSlash(location)] = true
		}
		return nil
	})
	// Removing a file takes the empty partition folders above it, whether or not it was there.
	return l.env.Delete(ctx, lists.Map(slices.Collect(maps.Keys(folders)), func(folder string) string {
		return store.Join(folder, store.TemporaryName())
	})...)
}
