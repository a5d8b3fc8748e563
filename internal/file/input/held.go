package input

import (
	"context"
	"io"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/store"
)

// heldFile stays open while a file is looked at again and again, and has its start in memory.
type heldFile struct {
	store.File
	start []byte
}

func (h *heldFile) Close() error { return nil }

func (h *heldFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset >= 0 && offset+int64(len(p)) <= int64(len(h.start)) {
		return copy(p, h.start[offset:]), nil
	}
	return h.File.ReadAt(p, offset)
}

// hold makes openStored give the same file until release is called.
func (in *Input) hold(ctx context.Context, f *file) (release func(), err error) {
	if f.spool != nil {
		return func() {}, nil
	}
	stored, err := in.openStored(ctx, f)
	if err != nil {
		return nil, err
	}
	held := &heldFile{File: stored, start: budget.Bytes(int(min(stored.Size(), leastSample)))}
	release = func() {
		f.held = nil
		budget.Free(held.start)
		_ = stored.Close() // it was only read
	}
	if _, err := io.ReadFull(io.NewSectionReader(stored, 0, stored.Size()), held.start); err != nil {
		release()
		return nil, notAnEnd(err)
	}
	f.held = held
	return release, nil
}

func (in *Input) openStored(ctx context.Context, f *file) (store.File, error) {
	if f.held != nil {
		return f.held, nil
	}
	stored, err := in.store.Open(ctx, f.path)
	if err != nil {
		f.storeFailed.Store(true)
		return nil, err
	}
	return watchedFile{stored, f}, nil
}
