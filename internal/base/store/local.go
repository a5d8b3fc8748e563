package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/gofrs/flock"
)

// Local returns the store of this machine's file system.
//
// As in a bucket, only files exist: a folder's location is a missing file.
func Local() Store { return &localDisk }

var localDisk local

type local struct {
	folders folders
	durable durableFolders
	written atomic.Int64 // bytes, through Create
}

type localFile struct {
	*os.File
	size int64
}

func (f localFile) Size() int64 { return f.size }

func (l *local) Open(ctx context.Context, location string) (File, error) {
	// Looking first keeps a named pipe from blocking the open.
	if _, err := l.Stat(ctx, location); err != nil {
		return nil, err
	}
	file, err := os.Open(location)
	if err != nil {
		return nil, err
	}
	// The name may have been given to another file since.
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return localFile{file, info.Size()}, nil
}

func (l *local) ReadAll(ctx context.Context, location string) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	body, err := os.ReadFile(location)
	if isMissing(err) {
		return nil, missing("read", location)
	}
	return body, err
}

func (l *local) Stat(ctx context.Context, location string) (Info, error) {
	if err := ctx.Err(); err != nil {
		return Info{}, err
	}
	info, err := os.Stat(location)
	switch {
	case isMissing(err), err == nil && info.IsDir():
		return Info{}, missing("open", location)
	case err != nil:
		return Info{}, err
	case !info.Mode().IsRegular():
		return Info{}, fmt.Errorf("%s is a pipe or a device, not a file", location)
	}
	return Info{location, info.Size(), info.ModTime()}, nil
}

func (l *local) List(ctx context.Context, folder string, options ListOptions) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		if _, err := walk(ctx, Join(folder), "", options, yield); err != nil {
			yield(Info{}, err)
		}
	}
}

// walk yields the files of root+subfolder, and reports whether to go on. It
// follows links to files but not to folders, which may lead out of a table.
func walk(ctx context.Context, root, subfolder string, options ListOptions, yield func(Info, error) bool) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	names, err := sortedNames(root+subfolder, subfolder, options)
	if err != nil {
		return false, err
	}
	var ahead []statted
	for i, name := range names {
		if len(ahead) == 0 {
			ahead = statAll(root, names[i:min(i+statsAtOnce, len(names))])
		}
		info, err := ahead[0].info, ahead[0].err
		ahead = ahead[1:]
		if strings.HasSuffix(name, "/") {
			if more, err := walk(ctx, root, name, options, yield); !more {
				return false, err
			}
			continue
		}
		if err == nil && info.IsDir() && options.FolderLink != nil {
			err = options.FolderLink(root + name)
		}
		if isMissing(err) || err == nil && !info.Mode().IsRegular() {
			continue
		}
		if err != nil || !yield(Info{root + name, info.Size(), info.ModTime()}, nil) {
			return false, err
		}
	}
	return true, nil
}

// A listing asks about so many files ahead of their turn, and a thread about so many of those.
const statsAtOnce, statsPerThread = 2048, 128

type statted struct {
	info fs.FileInfo
	err  error
}

// statAll shares the system calls, which are most of a listing's time, among the cores. It passes over folders.
func statAll(root string, names []string) []statted {
	results := make([]statted, len(names))
	var threads sync.WaitGroup
	for start := 0; start < len(names); start += statsPerThread {
		threads.Go(func() {
			for i := start; i < min(start+statsPerThread, len(names)); i++ {
				if !strings.HasSuffix(names[i], "/") {
					results[i].info, results[i].err = os.Stat(root + names[i])
				}
			}
		})
	}
	threads.Wait()
	return results
}

// sortedNames returns the entries of a folder that a listing needs, each after
// prefix. A subfolder's name ends in a slash, which also sorts it as its files.
func sortedNames(folder, prefix string, options ListOptions) ([]string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil && !isMissing(err) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		name := prefix + entry.Name()
		if !entry.IsDir() {
			if name > options.After {
				names = append(names, name)
			}
			continue
		}
		name += "/"
		if options.Recursive && (name > options.After || strings.HasPrefix(options.After, name)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

func (l *local) Create(ctx context.Context, location string) (Writer, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	file, err := l.folders.createFile(location)
	if err != nil {
		return nil, err
	}
	return &localWriter{file: file, disk: l}, nil
}

func (l *local) Put(ctx context.Context, location string, body []byte) error {
	return l.publish(ctx, location, body, os.Rename)
}

func (l *local) PutIfAbsent(ctx context.Context, location string, body []byte) error {
	return l.publish(ctx, location, body, func(temporary, final string) error {
		err := os.Link(temporary, final)
		if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EPERM) {
			return fmt.Errorf("%w: %w; keep the table on a file system that has hard links", ErrNoConditionalWrite, err)
		}
		return err
	})
}

// publish makes body durable under a hidden name, and only then gives it its own.
func (l *local) publish(ctx context.Context, location string, body []byte, name func(temporary, final string) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	temporary := Join(Dir(location), TemporaryName())
	file, err := l.folders.createFile(temporary)
	if err != nil {
		return err
	}
	_, err = file.Write(body)
	if err == nil {
		err = file.Sync()
	}
	err = errors.Join(err, file.Close())
	if err == nil {
		err = name(temporary, location)
	}
	if err != nil {
		_ = l.folders.removeFile(temporary) // the first error is the one that matters
		return err
	}
	_ = os.Remove(temporary) // gone after a rename, and otherwise only litter
	// The file is visible now, so cancelling must not leave it less than durable.
	return l.durable.syncAll(context.WithoutCancel(ctx), nil, []string{location})
}

func (l *local) Sync(ctx context.Context, locations ...string) error {
	return l.durable.syncAll(ctx, locations, locations)
}

func (l *local) Delete(ctx context.Context, location string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return l.folders.removeFile(location)
}

func (l *local) Lock(location string) (unlock func(), err error) {
	if err := l.folders.make(Dir(location)); err != nil {
		return nil, err
	}
	lock := flock.New(location, flock.SetPermissions(0o666))
	taken, err := lock.TryLock()
	if err == nil && !taken {
		err = ErrLocked
	}
	if err != nil {
		return nil, &fs.PathError{Op: "lock", Path: location, Err: err}
	}
	return func() { _ = lock.Unlock() }, nil
}

// A disk has no settings, and lists a file from its first byte.
func (l *local) With(Vendor) Store                                        { return l }
func (l *local) Grant(context.Context, string) *Grant                     { return nil }
func (l *local) Unfinished(context.Context, string) ([]Unfinished, error) { return nil, nil }

// isMissing also holds for a folder read as a file, and a file taken for a folder.
func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR)
}

func missing(operation, location string) error {
	return &fs.PathError{Op: operation, Path: location, Err: fs.ErrNotExist}
}
