package objects

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"sync/atomic"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/base/store"
)

const useAnother = "use a service that supports conditional writes"

// Doubt returns a bucket that tries a conditional write out before it relies on one.
// Some services that imitate S3 ignore the condition, so that racing commits would
// replace each other.
func Doubt(b Bucket) Bucket { return &doubted{Bucket: b} }

type doubted struct {
	Bucket
	proven atomic.Bool
	// repeat is closed when the trial with a data file has ended, and nil before it begins.
	repeat atomic.Pointer[chan struct{}]
}

func (d *doubted) Put(ctx context.Context, key string, body *io.SectionReader, ifAbsent bool) error {
	if !ifAbsent {
		err := d.Bucket.Put(ctx, key, body, false)
		if err == nil {
			d.proveEarly(ctx, key, body)
		}
		return err
	}
	d.awaitRepeat()
	if !d.proven.Load() {
		folder, _ := path.Split(key)
		trial := folder + store.TemporaryName()
		defer d.remove(ctx, trial)
		if err := d.prove(ctx, trial); err != nil {
			return err
		}
		d.proven.Store(true)
	}
	return d.Bucket.Put(ctx, key, body, true)
}

// proveEarly sends the first small data file again, on condition, while the job goes on.
// Such a file never changes, so a service that ignores the condition does it no harm.
func (d *doubted) proveEarly(ctx context.Context, key string, body *io.SectionReader) {
	const small, patience = 256 << 10, 2 * time.Second
	ended := make(chan struct{})
	if path.Ext(key) != ".parquet" || body.Size() > small || d.proven.Load() || !d.repeat.CompareAndSwap(nil, &ended) {
		return
	}
	content, err := io.ReadAll(io.NewSectionReader(body, 0, body.Size()))
	go func() {
		defer close(ended)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		if err == nil && hasStatus(d.Bucket.Put(ctx, key, section(content), true), http.StatusPreconditionFailed) {
			d.proven.Store(true)
		}
	}()
}

func (d *doubted) awaitRepeat() {
	if ended := d.repeat.Load(); ended != nil {
		<-*ended
	}
}

// Delete waits, or the trial could bring its file back.
func (d *doubted) Delete(ctx context.Context, key string) error {
	d.awaitRepeat()
	return d.Bucket.Delete(ctx, key)
}

// remove asks twice at most, since it runs within each attempt at the real write.
func (d *doubted) remove(ctx context.Context, key string) {
	if retry.IsPassing(judged(d.Delete(ctx, key))) {
		_ = d.Delete(ctx, key) // what stays is litter, which vacuum removes
	}
}

// prove creates a new key twice, in turn: at once, some services make one request
// wait for seconds.
func (d *doubted) prove(ctx context.Context, key string) error {
	for range 2 {
		if err := d.Bucket.Put(ctx, key, section([]byte("trial")), true); hasStatus(err, http.StatusPreconditionFailed) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: the service ignores If-None-Match; %s", store.ErrNoConditionalWrite, useAnother)
}
