package delta

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// A stream leaves two tombstones or so with each flush, which every checkpoint of the
// next week would hold again. A tombstone's use is to keep its files from another
// engine's vacuum, and that also spares any file that is younger than the retention. So
// one adds next to nothing for a file that was written only minutes before.
const (
	// manyTombstones is how many a checkpoint holds before it leaves any out.
	manyTombstones = 1000
	shortLife      = 20 * time.Minute
	// Once a checkpoint is large, a stream writes fewer, unless the table says how many.
	largeCheckpoint          = 32 << 10
	streamCheckpointInterval = 100
)

func (e *entry) fleeting() bool { return e.info.Own != nil && e.info.Own.Fleeting }

// streaming reports whether a stream has made one of the last few commits. The others may be its compactions.
func (s *snapshot) streaming() bool {
	return len(s.tail) == 0 && s.streamed || slices.ContainsFunc(s.tail[max(len(s.tail)-3, 0):], (*entry).fleeting)
}

// logSince lists the log from the snapshot's version on. A disk cannot do that without
// reading the whole folder, so a stream, which mostly finds no commit or its own, asks by
// name. As Commit explains, no version can follow a missing one while the anchor stands.
func (s *snapshot) logSince(ctx context.Context) (*listing, error) {
	t := s.table
	if store.Scheme(t.location) != "" || t.managed() != nil || !s.streaming() || len(s.tail) > 2*streamCheckpointInterval {
		return t.list(ctx, s.version)
	}
	var files []logFile
	for version := s.version; version <= s.version+2; version++ {
		f, err := t.findCommit(ctx, version)
		if errors.Is(err, errMissing) && version > s.version {
			if stands, err := s.stands(ctx); stands || err != nil {
				return t.listingOf(files), err
			}
		}
		if err != nil {
			break
		}
		files = append(files, f)
	}
	return t.list(ctx, s.version)
}

// noteCheckpoint lets a stream go on from the checkpoint that it has written, without a listing.
func (t *Table) noteCheckpoint(ctx context.Context, s *snapshot) {
	if !s.streaming() {
		return
	}
	info, err := t.store.Stat(ctx, t.inLog(versionName(s.version)+".checkpoint.parquet"))
	if err != nil {
		return // a listing will find it
	}
	file, _ := classify(info)
	next := *s
	next.checkpoint = &checkpoint{table: t, version: s.version, parts: []logFile{file}}
	next.tail, next.streamed = nil, true
	t.newest.Store(&next)
}

// shortLived returns the files, each with a deletion vector, that a stream has both
// written and replaced since the last checkpoint.
func (s *snapshot) shortLived(ctx context.Context) (map[fileKey]bool, error) {
	if strings.EqualFold(s.shape.properties[format.ThinProperty], "false") {
		return nil, nil
	}
	// added is when a file got its vector, and written when the file itself was made.
	added, written, short := map[fileKey]int64{}, map[fileKey]int64{}, map[fileKey]bool{}
	streaming := false
	for _, e := range s.tail {
		if !e.fleeting() && (!streaming || e.info.Own == nil || e.info.Own.Operation != format.Compact) {
			continue
		}
		streaming = true
		states, err := s.table.statesOf(ctx, e)
		if err != nil {
			return nil, err
		}
		stays := map[string]bool{}
		for _, f := range states {
			if f.add != nil {
				added[f.key()], written[f.key()], stays[f.location] = e.millis(), f.add.ModificationTime, true
			}
		}
		recently := e.millis() - shortLife.Milliseconds()
		for _, f := range states {
			if key := f.key(); f.remove != nil && added[key] > recently && (stays[f.location] || written[key] > recently) {
				short[key] = true
			}
		}
	}
	return short, nil
}
