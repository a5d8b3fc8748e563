package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/lakeweir/lakeweir/internal/input/guess"
)

// relay runs tasks in parallel, and the last step of each in the order of their starts.
type relay struct {
	*errgroup.Group
	ctx      context.Context
	previous chan struct{}
}

func newRelay(ctx context.Context, threads int) *relay {
	r := &relay{previous: make(chan struct{})}
	r.Group, r.ctx = errgroup.WithContext(ctx)
	r.SetLimit(threads)
	close(r.previous)
	return r
}

func (r *relay) start(task func() (finish func(), err error)) {
	previous, done := r.previous, make(chan struct{})
	r.previous = done
	r.Go(func() error {
		defer close(done)
		finish, err := task()
		if <-previous; err == nil {
			finish()
		}
		return err
	})
}

// Survey reads all the text and settles every guess, after which no Source fails
// with ErrGuessedWrong. No Source may be in use meanwhile.
func (in *Input) Survey(ctx context.Context) error {
	if in.settled {
		return nil
	}
	all := guess.NewRow(in.csv.Notation)
	for _, f := range in.files {
		if f.encoding == nil || f.empty {
			continue
		}
		assumed := f.encoding
		evidence, err := in.surveyFile(ctx, f)
		if err == nil && f.encoding != assumed {
			evidence, err = in.surveyFile(ctx, f)
		}
		if err != nil {
			return err
		}
		all.MergeFile(evidence)
		f.seen = true
	}
	return in.settle(all)
}

func (in *Input) surveyFile(ctx context.Context, f *file) (*guess.Column, error) {
	o, reader, err := in.chunks(ctx, f, nil)
	if err != nil {
		return nil, f.fault(err)
	}
	defer o.leave()
	var encoded byteEvidence
	evidence, tasks := guess.NewRow(in.csv.Notation), newRelay(ctx, in.Threads)
	for err == nil && tasks.ctx.Err() == nil {
		pending, nextErr := reader.Next()
		if err = nextErr; err != nil {
			break
		}
		tasks.start(func() (func(), error) {
			c, err := pending.Wait()
			if err != nil {
				return nil, err
			}
			defer c.Release()
			var some byteEvidence
			if f.onlyASCII {
				some.observe(c.Data[:c.Size])
			}
			row := guess.NewRow(in.csv.Notation)
			f.observe(c, row)
			return func() {
				evidence.Merge(row)
				encoded.merge(some)
			}, nil
		})
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if err = cmp.Or(tasks.Wait(), err, ctx.Err()); err != nil {
		return nil, err
	}
	if f.onlyASCII {
		err = f.settleEncoding(encoded)
	}
	return evidence, f.fault(cmp.Or(err, f.absorb(evidence)))
}

// fault names the file in an error.
func (f *file) fault(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.name, err)
}
