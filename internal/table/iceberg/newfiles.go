package iceberg

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/lakeweir/lakeweir/internal/base/store"
)

// newFiles writes the files of one attempt, all at once and in the background.
type newFiles struct {
	store store.Store
	// id makes the names of the files unique.
	id      string
	uploads errgroup.Group

	mu        sync.Mutex
	locations []string
}

func newFilesIn(st store.Store) *newFiles {
	files := &newFiles{store: st, id: uuid.NewString()}
	files.uploads.SetLimit(concurrency)
	return files
}

// put starts to write a file. A failure is reported by sync.
func (f *newFiles) put(ctx context.Context, location string, body []byte) {
	f.mu.Lock()
	f.locations = append(f.locations, location)
	f.mu.Unlock()
	f.uploads.Go(func() error {
		if err := writeFile(ctx, f.store, location, body); err != nil {
			return fmt.Errorf("write %s: %w", location, err)
		}
		return nil
	})
}

func writeFile(ctx context.Context, st store.Store, location string, body []byte) error {
	return store.WriteFile(ctx, st, location, func(out io.Writer) error {
		_, err := out.Write(body)
		return err
	})
}

// sync waits for the files, and makes them durable.
func (f *newFiles) sync(ctx context.Context) error {
	if err := f.uploads.Wait(); err != nil {
		return err
	}
	return f.store.Sync(ctx, f.locations...)
}

// discard removes the files. Any that it fails to remove are orphans for vacuum.
func (f *newFiles) discard(ctx context.Context) {
	_ = f.uploads.Wait()
	ctx = context.WithoutCancel(ctx)
	_ = inParallel(ctx, len(f.locations), func(i int) error {
		_ = f.store.Delete(ctx, f.locations[i])
		return nil
	})
}
