package objects

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"sync"
	"sync/atomic"

	"github.com/lakeweir/lakeweir/internal/store"
)

const useAnother = "use a service that supports conditional writes"

// Doubt returns a bucket that tries a conditional write out before it relies on one.
// Some services that imitate S3 ignore the condition, so that racing commits would
// replace each other.
func Doubt(b Bucket) Bucket { return &doubted{Bucket: b} }

type doubted struct {
	Bucket
	proven atomic.Bool
}

func (d *doubted) Put(ctx context.Context, key string, body *io.SectionReader, ifAbsent bool) error {
	if ifAbsent && !d.proven.Load() {
		folder, _ := path.Split(key)
		trial := folder + store.TemporaryName()
		defer func() { _ = d.Delete(ctx, trial) }() // what stays is litter, which vacuum removes
		if err := d.prove(ctx, trial); err != nil {
			return err
		}
		d.proven.Store(true)
	}
	return d.Bucket.Put(ctx, key, body, ifAbsent)
}

// prove creates a new key until that is refused. The first two requests go at once,
// which mostly saves a round trip.
func (d *doubted) prove(ctx context.Context, key string) error {
	create := func() error { return d.Bucket.Put(ctx, key, section([]byte("trial")), true) }
	refused := func(err error) bool { return hasStatus(err, http.StatusPreconditionFailed) }

	var first error
	var running sync.WaitGroup
	running.Go(func() { first = create() })
	second := create()
	running.Wait()
	switch {
	case refused(first) || refused(second):
		return nil
	case first != nil && second != nil:
		return first
	}
	switch err := create(); {
	case refused(err):
		return nil
	case err != nil:
		return err
	}
	return fmt.Errorf("%w: the service ignores If-None-Match; %s", store.ErrNoConditionalWrite, useAnother)
}
