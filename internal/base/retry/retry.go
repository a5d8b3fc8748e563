// Package retry is the one policy for trying again. Callers say only what is
// worth it.
//
// Pauses are random, so that many clients do not come back at once, and double
// from 50 ms to about 5 s.
package retry

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// How long to go on after the first failure.
const (
	// Brief is for when giving up loses no work.
	Brief = 15 * time.Second
	// Patient is for when it does.
	Patient = 10 * time.Minute
)

const (
	firstPause   = 50 * time.Millisecond
	longestPause = 5 * time.Second
	// longestAsked bounds the pause that a server can ask for.
	longestAsked = 30 * time.Second
	longestYield = 2 * time.Second
)

// Do calls attempt until it succeeds, fails in a way that is not worth another try,
// or has failed for as long as patience. It returns the last error, or that of ctx.
func Do(ctx context.Context, patience time.Duration, worth func(error) bool, attempt func() error) error {
	var pauses Pauses
	for ctx.Err() == nil {
		err := attempt()
		if err == nil || !worth(err) || pauses.Elapsed() >= patience {
			return err
		}
		pauses.Wait(ctx, err)
	}
	return ctx.Err()
}

// Asker is an error by which a server asks for a pause.
type Asker interface {
	error
	RetryAfter() time.Duration
}

// Pauses spaces the attempts of a loop that Do does not fit, such as one that never
// gives up. The zero value is ready for use.
type Pauses struct {
	backoff *backoff.ExponentialBackOff
	began   time.Time
}

// Wait pauses after a failure, or until ctx ends.
func (p *Pauses) Wait(ctx context.Context, cause error) {
	if p.backoff == nil {
		p.began = time.Now()
		p.backoff = &backoff.ExponentialBackOff{
			InitialInterval: firstPause, MaxInterval: longestPause, Multiplier: 2, RandomizationFactor: 0.5,
		}
	}
	pause := p.backoff.NextBackOff()
	if asker, asks := errors.AsType[Asker](cause); asks {
		pause = max(pause, min(asker.RetryAfter(), longestAsked))
	}
	Sleep(ctx, pause)
}

// Elapsed returns the time since the first failure in a row.
func (p *Pauses) Elapsed() time.Duration {
	if p.backoff == nil {
		return 0
	}
	return time.Since(p.began)
}

// Reset follows a success: the next pause is the shortest again.
func (p *Pauses) Reset() { *p = Pauses{} }

// Yield pauses after lost races, for a random multiple of what an attempt took. That
// spreads racing writers out on a fast disk and a slow store alike.
func Yield(ctx context.Context, took time.Duration, lostBefore int) {
	limit := max(took, time.Millisecond) << min(lostBefore, 4)
	Sleep(ctx, rand.N(min(limit, longestYield)))
}

// Sleep pauses, and reports false if ctx has ended first.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
