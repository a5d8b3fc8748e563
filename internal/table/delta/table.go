// Package delta reads and writes the log of a Delta Lake table.
//
// A snapshot is a checkpoint and the commits after it. Loading one decodes only
// the protocol, the metadata, the tokens and the domains; file actions wait
// until somebody asks for files, which a plain append never does. A log that is
// damaged or has a gap is an error that names the file, never a smaller table.
//
// A commit is one new file in the log, created only if its name is free, or
// ratified by the catalog that manages the table.
package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Table is a folder that holds a Delta table, or can.
type Table struct {
	store    store.Store
	location string
	// zone is nil unless ReadIn has given one.
	zone *time.Location
	// newest is the snapshot that Latest last returned, from which it goes on.
	newest atomic.Pointer[snapshot]
	// traced has a tracedPosition for each application that was asked about.
	traced sync.Map
	// record is nil unless a catalog has named the table.
	record atomic.Pointer[Record]
	// undescribed is the table as its catalog lists it, if we have changed that.
	undescribed atomic.Pointer[Description]
}

var _ format.Table = (*Table)(nil)

// Open returns the table in a folder, given by its canonical location.
func Open(st store.Store, location string) *Table { return &Table{store: st, location: location} }

// Exists reports whether a folder holds a Delta log.
func Exists(ctx context.Context, st store.Store, location string) (bool, error) {
	for _, err := range Open(st, location).logFiles(ctx, 0) {
		return err == nil, err
	}
	return false, nil
}

// FolderOf returns the folder of the table in whose log a file is, if it is in one.
func FolderOf(location string) (folder string, found bool) {
	folder, _, found = strings.Cut(location, "/"+logFolder+"/")
	return folder, found
}

// Location implements format.Table.
func (t *Table) Location() string { return t.location }

// Store implements format.Table.
func (t *Table) Store() store.Store { return t.store }

// Latest implements format.Table.
func (t *Table) Latest(ctx context.Context) (format.Snapshot, error) {
	s, err := t.latest(ctx)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (t *Table) latest(ctx context.Context) (*snapshot, error) {
	known := t.newest.Load()
	s, err := t.loadLatest(ctx, known)
	if errors.Is(err, errMissing) || err == nil && known != nil && s.followsErasure() {
		// A clean-up of the log may have overtaken the listing, or the checkpoint that we knew.
		s, err = t.loadLatest(ctx, nil)
	}
	if err != nil {
		return nil, err
	}
	t.newest.Store(s)
	return s, nil
}

func (t *Table) loadLatest(ctx context.Context, known *snapshot) (*snapshot, error) {
	if known != nil && known.exists() {
		log, err := known.logSince(ctx)
		if err != nil {
			return nil, err
		}
		if log.checkpointFor(log.newest).after(known.version) {
			return t.load(ctx, log, log.newest)
		}
		// Publishing moves a managed table's commits, whose catalog vouches for them.
		if log.holds(known.anchor) || t.managed() != nil {
			return known.advance(ctx, log)
		}
	}
	log, err := t.listFromLastCheckpoint(ctx)
	if err != nil {
		return nil, err
	}
	if log.newest < 0 {
		return t.noTable(), nil
	}
	return t.load(ctx, log, log.newest)
}

// lastCheckpoint is the content of _last_checkpoint.
type lastCheckpoint struct {
	Version       int64 `json:"version"`
	Size          int64 `json:"size"`
	SizeInBytes   int64 `json:"sizeInBytes"`
	NumOfAddFiles int64 `json:"numOfAddFiles"`
}

// hintedVersion returns the version that _last_checkpoint names, or 0.
func (t *Table) hintedVersion(ctx context.Context) (int64, error) {
	body, err := t.store.ReadAll(ctx, t.inLog(hintName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	var hint lastCheckpoint
	// Some writers replace the file in place, so that it may be seen half written.
	_ = json.Unmarshal(body, &hint)
	return max(hint.Version, 0), nil
}

func (t *Table) listFromLastCheckpoint(ctx context.Context) (*listing, error) {
	hinted, err := t.hintedVersion(ctx)
	if err != nil {
		return nil, err
	}
	if m := t.managed(); m != nil && hinted > m.Latest {
		hinted = 0
	}
	log, err := t.list(ctx, hinted)
	if err != nil || hinted == 0 || log.checkpointFor(log.newest) != nil {
		return log, err
	}
	log, err = t.list(ctx, 0)
	if err == nil && log.newest < hinted {
		return nil, fmt.Errorf("%s names version %d, but %s %w; restore the log, or remove %s",
			t.inLog(hintName), hinted, t.commitPath(log.newest+1), errMissing, hintName)
	}
	return log, err
}

// At implements format.Table.
func (t *Table) At(ctx context.Context, version int64) (format.Snapshot, error) {
	s, err := t.at(ctx, version)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (t *Table) at(ctx context.Context, version int64) (*snapshot, error) {
	if s := t.newest.Load(); s != nil && s.exists() && s.version == version {
		return s, nil
	}
	log, err := t.list(ctx, 0)
	if err != nil {
		return nil, err
	}
	if version < 0 || version > log.newest {
		return nil, fmt.Errorf("%s has no version %d; its newest is %d", t.location, version, log.newest)
	}
	s, err := t.load(ctx, log, version)
	if errors.Is(err, errMissing) && log.checkpointFor(log.newest).after(version) {
		if kept, tagErr := t.tagged(ctx, version); kept != nil || tagErr != nil {
			return kept, tagErr
		}
		return nil, fmt.Errorf("version %d: %w: %w", version, format.ErrHistoryGone, err)
	}
	return s, err
}

// Confirm implements format.Table.
func (t *Table) Confirm(ctx context.Context, commit format.Ref) error {
	err := t.store.Sync(ctx, t.commitPath(commit.Version))
	if errors.Is(err, fs.ErrNotExist) {
		// Only a commit that a checkpoint has absorbed is ever removed.
		return nil
	}
	return err
}
