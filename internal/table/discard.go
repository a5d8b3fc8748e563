package table

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// deletesAtOnce hides the latency of an object store.
const deletesAtOnce = 32

// Discard removes files that no commit refers to, even after ctx has ended. What
// stays is vacuum's to find.
func (e Env) Discard(ctx context.Context, paths ...string) {
	if err := e.Delete(context.WithoutCancel(ctx), paths...); err != nil {
		e.Log.Warn("an unused file was left behind", "error", err)
	}
}

// Delete tries to remove each of the files, and returns the first error.
func (e Env) Delete(ctx context.Context, paths ...string) error {
	var group errgroup.Group
	group.SetLimit(deletesAtOnce)
	for _, path := range paths {
		group.Go(func() error { return e.Store.Delete(ctx, path) })
	}
	return group.Wait()
}
