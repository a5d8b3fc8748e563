package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/parallel"
)

// concurrentSyncs is enough for a journal to serve many files with one flush.
const concurrentSyncs = 32

const (
	// timeGrain is more than the coarsest step in which a file system keeps times.
	timeGrain         = 3 * time.Second
	maxDurableFolders = 1024
)

// durableFolders remembers folders that this process has synced, so that each
// step of a commit need not sync them all again up to the root.
type durableFolders struct {
	mu     sync.Mutex
	synced map[string]fs.FileInfo // as each was just before its sync
}

// above returns the folders to sync for the locations, once each: their own, and
// any further up that may have changed. Another process may just have made a
// folder there and not synced it yet.
func (d *durableFolders) above(locations []string) []string {
	var folders []string
	seen := map[string]bool{}
	for _, location := range locations {
		if folder, exists := parentFolder(location); exists && !seen[folder] {
			seen[folder], folders = true, append(folders, folder)
		}
	}
	for _, own := range folders {
		for folder, exists := parentFolder(own); exists && !seen[folder]; folder, exists = parentFolder(folder) {
			seen[folder] = true
			if !d.unchanged(folder) {
				folders = append(folders, folder)
			}
		}
	}
	return folders
}

func (d *durableFolders) unchanged(folder string) bool {
	d.mu.Lock()
	then, known := d.synced[folder]
	d.mu.Unlock()
	if !known {
		return false
	}
	now, err := os.Stat(folder)
	return err == nil && os.SameFile(then, now) && now.ModTime().Equal(then.ModTime())
}

// syncOne remembers a folder only if its time is so old that any change will move it.
func (d *durableFolders) syncOne(folder string) error {
	settled := time.Now().Add(-timeGrain)
	before, statErr := os.Stat(folder)
	err := syncFolder(folder)
	if err == nil && statErr == nil && before.ModTime().Before(settled) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.synced == nil || len(d.synced) >= maxDurableFolders {
			d.synced = map[string]fs.FileInfo{}
		}
		d.synced[folder] = before
	}
	return err
}

// syncAll makes files durable, and the folder entries that lead to names.
func (d *durableFolders) syncAll(ctx context.Context, files, names []string) error {
	all := slices.Concat(files, d.above(names))
	return parallel.Times(ctx, concurrentSyncs, len(all), func(ctx context.Context, i int) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case i < len(files):
			return syncFile(all[i])
		default:
			return d.syncOne(all[i])
		}
	})
}

func syncFile(location string) error {
	file, err := os.OpenFile(location, syncOpenMode, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// syncFolder passes over a folder that is not ours to read, or whose file system
// has no such operation: nothing more can be done for those.
func syncFolder(folder string) error {
	if !foldersSync {
		return nil
	}
	err := syncFile(folder)
	for _, excuse := range []error{fs.ErrPermission, errors.ErrUnsupported, syscall.EINVAL, syscall.EROFS} {
		if errors.Is(err, excuse) {
			return nil
		}
	}
	return err
}
