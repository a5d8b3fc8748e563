// Package store is the only way to a table's files, on local disk or in a bucket.
//
// A location is a clean absolute path or a URL such as s3://bucket/key, in which
// nothing is percent-encoded. A missing file is an error that matches
// fs.ErrNotExist. Every Store is safe for concurrent use.
package store

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"
)

// ErrNoConditionalWrite means that a store cannot create a file only if it is
// absent, and has created nothing.
var ErrNoConditionalWrite = errors.New("commits are not safe here")

// ErrLocked means that someone else holds a lock.
var ErrLocked = errors.New("locked by another process")

// Store reads and writes files by location. Folders come into being as needed.
type Store interface {
	// Open opens a file for ranged reads, which last as long as ctx does.
	Open(ctx context.Context, location string) (File, error)
	// ReadAll returns a whole file, in one request.
	ReadAll(ctx context.Context, location string) ([]byte, error)
	// Stat describes a file.
	Stat(ctx context.Context, location string) (Info, error)
	// List yields the files of a folder in the order of their locations. A
	// missing folder is empty.
	List(ctx context.Context, folder string, options ListOptions) iter.Seq2[Info, error]

	// Create starts a file under a name that nobody else uses. The file is not
	// durable until it has been closed and given to Sync.
	Create(ctx context.Context, location string) (Writer, error)
	// Sync makes closed files durable, together with the folder entries that
	// lead to them. Many files in one call cost far less than a call for each.
	Sync(ctx context.Context, locations ...string) error
	// Put replaces a file atomically and durably.
	Put(ctx context.Context, location string, body []byte) error
	// PutIfAbsent creates a file atomically and durably. If the name is taken it
	// returns an error that matches fs.ErrExist; a request that was repeated can
	// get that answer for its own file. After any other error but
	// ErrNoConditionalWrite the file may exist, or appear later.
	PutIfAbsent(ctx context.Context, location string, body []byte) error
	// Delete removes a file. A missing file is no error.
	Delete(ctx context.Context, location string) error

	// Lock takes the lock of a file, which it makes if need be, or returns ErrLocked.
	// The lock lasts until unlock is called or the process ends. Buckets have none.
	Lock(location string) (unlock func(), err error)
	// With returns a store that takes its credentials and settings from a catalog. It
	// has connections of its own, so keep it.
	With(vendor Vendor) Store
	// Grant returns what the store's vendor has for a location, or nil.
	Grant(ctx context.Context, location string) *Grant
	// Unfinished returns the files below a folder that were begun and neither closed
	// nor aborted, where a listing does not show them and they would stay for ever.
	Unfinished(ctx context.Context, folder string) ([]Unfinished, error)
}

// File is an open file. ReadAt may be called concurrently.
type File interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// Writer is a file being written.
type Writer interface {
	io.WriteCloser
	// Sync makes what has been written so far durable, but not the file's name. A
	// bucket cannot do that.
	Sync() error
	// Abort discards a file that has not been closed, or whose Close failed.
	Abort()
}

// Info describes a file.
type Info struct {
	Location string
	Size     int64
	Modified time.Time
}

// Unfinished is an upload. Modified is when it began, and its size is not known.
type Unfinished struct {
	Info
	Abort func(context.Context) error
}

// ListOptions narrows or widens a listing.
type ListOptions struct {
	// Recursive includes the files of subfolders.
	Recursive bool
	// After skips files whose name within the folder is not greater.
	After string
	// FolderLink, if set, is told of each symbolic link to a folder, which a listing
	// never follows. Its error ends the listing.
	FolderLink func(location string) error
}

// WriteFile creates a file with what fill writes, and discards it after an error.
func WriteFile(ctx context.Context, st Store, location string, fill func(io.Writer) error) error {
	out, err := st.Create(ctx, location)
	if err != nil {
		return err
	}
	if err = fill(out); err == nil {
		err = out.Close()
	}
	if err != nil {
		out.Abort()
	}
	return err
}

// ListAll returns the files of a folder and of its subfolders.
func ListAll(ctx context.Context, st Store, folder string) (files []Info, err error) {
	for info, err := range st.List(ctx, folder, ListOptions{Recursive: true}) {
		if err != nil {
			return nil, err
		}
		files = append(files, info)
	}
	return files, nil
}
