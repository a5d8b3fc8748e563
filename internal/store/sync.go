package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// concurrentSyncs is enough for a journal to serve many files with one flush.
const concurrentSyncs = 32

// foldersAbove returns each folder on the way to the locations, once. All of
// them need a sync: another process may just have made one and not synced it yet.
func foldersAbove(locations ...string) []string {
	var folders []string
	seen := map[string]bool{}
	for _, location := range locations {
		for folder, exists := parentFolder(location); exists && !seen[folder]; folder, exists = parentFolder(folder) {
			seen[folder] = true
			folders = append(folders, folder)
		}
	}
	return folders
}

func syncAll(ctx context.Context, files, folders []string) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(concurrentSyncs)
	start := func(locations []string, syncOne func(string) error) {
		for _, location := range locations {
			if running.Err() == nil {
				group.Go(func() error { return syncOne(location) })
			}
		}
	}
	start(files, syncFile)
	start(folders, syncFolder)
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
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
