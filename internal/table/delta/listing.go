package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/store"
)

const (
	logFolder     = "_delta_log"
	sidecarFolder = "_sidecars"
	feedFolder    = "_change_data"
	hintName      = "_last_checkpoint"
	versionDigits = 20
)

// errMissing does not match fs.ErrNotExist, which would read as "no table here".
var errMissing = errors.New("is missing from the log")

type logKind int

const (
	commitFile logKind = iota
	checkpointFile
	compactedFile
	checksumFile
)

// logFile is a file in the log that belongs to a version.
type logFile struct {
	store.Info
	kind    logKind
	version int64
	// last is the newest version that the file covers.
	last int64
	// parts counts the files of the checkpoint to which this one belongs.
	parts int
}

func (t *Table) inLog(names ...string) string {
	return store.Join(store.Join(t.location, logFolder), names...)
}

func versionName(version int64) string { return fmt.Sprintf("%0*d", versionDigits, version) }

func (t *Table) publishedPath(version int64) string { return t.inLog(versionName(version) + ".json") }

func parseDigits(text string, width int) (int64, bool) {
	n, err := strconv.ParseUint(text, 10, 62)
	return int64(n), err == nil && len(text) == width
}

func classify(info store.Info) (logFile, bool) {
	const partDigits = 10
	name := strings.Split(store.Base(info.Location), ".")
	version, ok := parseDigits(name[0], versionDigits)
	if !ok || len(name) < 2 {
		return logFile{}, false
	}
	f := logFile{Info: info, kind: checkpointFile, version: version, last: version, parts: 1}
	switch extension := name[len(name)-1]; {
	case len(name) == 2 && extension == "json":
		f.kind = commitFile
	case len(name) == 2 && extension == "crc":
		f.kind = checksumFile
	case len(name) == 4 && name[2] == "compacted" && extension == "json":
		f.kind = compactedFile
		f.last, ok = parseDigits(name[1], versionDigits)
		ok = ok && f.last > version
	case name[1] != "checkpoint":
		ok = false
	case len(name) == 5 && extension == "parquet":
		part, isPart := parseDigits(name[2], partDigits)
		parts, isCount := parseDigits(name[3], partDigits)
		f.parts, ok = int(parts), isPart && isCount && part >= 1 && part <= parts
	default:
		ok = len(name) <= 4 && extension == "parquet" || len(name) == 4 && extension == "json"
	}
	return f, ok
}

// sameFile reports whether two looks at a name saw one file. A store may give
// whole seconds in one answer and fractions in another.
func sameFile(a, b store.Info) bool {
	coarse := a.Modified.Nanosecond() == 0 || b.Modified.Nanosecond() == 0
	return a.Location == b.Location && a.Size == b.Size &&
		(a.Modified.Equal(b.Modified) || coarse && a.Modified.Unix() == b.Modified.Unix())
}

// logFiles yields the files of a version and of all later ones, in order.
func (t *Table) logFiles(ctx context.Context, from int64) iter.Seq2[logFile, error] {
	return func(yield func(logFile, error) bool) {
		options := store.ListOptions{After: versionName(from)}
		for info, err := range t.store.List(ctx, store.Join(t.location, logFolder), options) {
			if err != nil {
				yield(logFile{}, err)
				return
			}
			if f, ok := classify(info); ok && !yield(f, nil) {
				return
			}
		}
	}
}

// listing is the log from some version on.
type listing struct {
	files   []logFile
	commits map[int64]logFile
	// compacted is by first version, with the shortest range first.
	compacted map[int64][]logFile
	// checkpoints holds the complete ones, oldest first.
	checkpoints []*checkpoint
	// newest is -1 in an empty listing.
	newest int64
}

func (t *Table) list(ctx context.Context, from int64) (*listing, error) {
	var files []logFile
	managed := t.managed()
	for f, err := range t.logFiles(ctx, from) {
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	if managed != nil {
		return t.ratifiedListing(managed, files, from), nil
	}
	return t.listingOf(files), nil
}

// overtaken reports whether a read has failed because another writer has cleaned up the
// log since these files were listed. A clean-up removes the oldest first.
func (t *Table) overtaken(ctx context.Context, listed []logFile, err error) bool {
	if !errors.Is(err, errMissing) || len(listed) == 0 {
		return false
	}
	for oldest, err := range t.logFiles(ctx, 0) {
		return err == nil && oldest.Location > listed[0].Location
	}
	return false
}

func (t *Table) listingOf(files []logFile) *listing {
	log := &listing{files: files, commits: map[int64]logFile{}, compacted: map[int64][]logFile{}, newest: -1}
	type attempt struct {
		version int64
		parts   int
	}
	partial := map[attempt][]logFile{}
	for _, f := range files {
		switch {
		case f.kind == commitFile:
			log.commits[f.version] = f
		case f.kind == compactedFile:
			log.compacted[f.version] = append(log.compacted[f.version], f)
		case f.kind == checkpointFile && f.Size > 0:
			key := attempt{f.version, f.parts}
			partial[key] = append(partial[key], f)
			if len(partial[key]) == f.parts {
				log.checkpoints = append(log.checkpoints, &checkpoint{table: t, version: f.version, parts: partial[key]})
				delete(partial, key)
			}
		default:
			continue
		}
		log.newest = max(log.newest, f.last)
	}
	return log
}

// checkpointFor returns the newest checkpoint at or before a version, or nil.
func (l *listing) checkpointFor(version int64) *checkpoint {
	for _, c := range slices.Backward(l.checkpoints) {
		if c.version <= version {
			return c
		}
	}
	return nil
}

func (l *listing) hasCheckpointAt(version int64) bool {
	return l.checkpointFor(version).after(version - 1)
}

func (l *listing) holds(file store.Info) bool {
	return slices.ContainsFunc(l.files, func(f logFile) bool { return sameFile(f.Info, file) })
}

// anchorOf returns the file that shows a version to be still in the log.
func (l *listing) anchorOf(version int64) store.Info {
	if commit, ok := l.commits[version]; ok {
		return commit.Info
	}
	for _, f := range l.files {
		if f.last == version && f.kind != checksumFile {
			return f.Info
		}
	}
	return store.Info{}
}

// cover returns the files that hold the commits from first to last. A compacted file
// serves only where a commit is gone, since some writers put its lines in a wrong order.
func (t *Table) cover(ctx context.Context, log *listing, first, last int64) ([]logFile, error) {
	var files []logFile
	for version := first; version <= last; {
		f, found := log.commits[version]
		for _, compacted := range log.compacted[version] {
			if compacted.last <= last && len(log.runTo(compacted.last)) <= int(compacted.last-version) {
				f, found = compacted, true
			}
		}
		if !found {
			var err error
			if f, err = t.findCommit(ctx, version); err != nil {
				return nil, err
			}
		}
		files, version = append(files, f), f.last+1
	}
	return files, nil
}

// findCommit looks for a commit by name. A listing that runs beside a writer can
// miss one and yet show the next.
func (t *Table) findCommit(ctx context.Context, version int64) (logFile, error) {
	info, err := t.store.Stat(ctx, t.commitPath(version))
	return logFile{Info: info, kind: commitFile, version: version, last: version}, missing(t.commitPath(version), err)
}

// missing rewords the error for a file that the log needs but lacks.
func missing(location string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s %w", location, errMissing)
	}
	return err
}
