package follow

import (
	"context"
	"time"
)

// Job is work beside the goroutine that applies changes, which asks after it between them.
type Job struct {
	stop context.CancelFunc
	done chan struct{}
	err  error
}

// Start begins a job.
func Start(ctx context.Context, work func(context.Context) error) *Job {
	ctx, stop := context.WithCancel(ctx)
	j := &Job{stop: stop, done: make(chan struct{})}
	go func() {
		defer close(j.done)
		j.err = work(ctx)
	}()
	return j
}

// FinishesIn reports whether the job is done, or is so within a time.
func (j *Job) FinishesIn(patience time.Duration) bool {
	select {
	case <-j.done:
		return true
	default:
	}
	select {
	case <-j.done:
		return true
	case <-time.After(patience):
		return false
	}
}

// Stop asks the job to end.
func (j *Job) Stop() { j.stop() }

// Wait returns the job's error, once it has ended.
func (j *Job) Wait() error {
	<-j.done
	j.stop()
	return j.err
}
