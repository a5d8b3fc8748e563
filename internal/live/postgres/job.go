package postgres

import (
	"context"
	"errors"

	"github.com/lakeweir/lakeweir/internal/live/follow"
)

// job copies or fills some tables, beside the goroutine that starts it.
type job struct {
	*follow.Job
	mirrors []*mirror
	// changed is set once a table is ready to rejoin.
	changed bool
}

// errLater leaves a table to another job: it was altered or locked under this one.
var errLater = errors.New("the table is being altered")

// startJob makes the slot too, if the bookmark has no position.
func (a *attempt) startJob(ctx context.Context, mirrors []*mirror) *job {
	j := &job{mirrors: mirrors}
	for _, m := range mirrors {
		m.busy = true
	}
	c := &copier{attempt: a, job: j, origin: a.mark.origin, first: a.mark.Confirmed == 0}
	work := c.copyAll
	if len(mirrors) > 0 && mirrors[0].stale == "" {
		work = c.fillAll
	}
	j.Job = follow.Start(ctx, work)
	return j
}

// end waits for the job, and takes its tables back.
func (j *job) end() error {
	err := j.Wait()
	for _, m := range j.mirrors {
		m.busy = false
	}
	return err
}

// copier is the inside of a job.
type copier struct {
	attempt *attempt
	*job
	origin origin
	first  bool
}

func (c *copier) fillAll(ctx context.Context) error {
	// Even one that fails has closed its stream.
	c.changed = true
	for _, m := range c.mirrors {
		if err := m.fill(ctx, c.origin); err != nil {
			return err
		}
	}
	return nil
}

// copyAll copies from one snapshot.
func (c *copier) copyAll(ctx context.Context) error {
	db, err := c.attempt.db.another(ctx)
	if err != nil {
		return err
	}
	defer db.close()
	published, err := c.publish(ctx, db)
	if err != nil || len(published) == 0 && !c.first {
		return err
	}
	from, err := c.takeSnapshot(ctx, db)
	if err != nil {
		return err
	}
	readers, ctx := newReaders(ctx, db, from, c.attempt.Env.Threads)
	defer readers.close()
	for _, m := range published {
		readers.yields.Store(m.yields < maxYields)
		err := m.copy(ctx, readers, c.origin)
		switch {
		case err == nil:
			c.changed, m.yields = true, 0
		case errors.Is(context.Cause(ctx), errGaveWay):
			m.yields++
			m.log().Info("the copy will begin again, since a statement waited for its snapshot to end")
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, errLater):
			m.log().Info("the copy will begin again, since the table was altered or locked")
		default:
			return err
		}
	}
	return nil
}

// maxYields lets a copy end that takes longer than the time between two index builds.
const maxYields = 3

// publish returns the tables whose changes are sent from now on.
func (c *copier) publish(ctx context.Context, db *database) (published []*mirror, err error) {
	tables, err := db.describe(ctx, namesOf(c.mirrors)...)
	if err != nil {
		return nil, err
	}
	for i, m := range c.mirrors {
		var err error
		if tables[i].Membership == 0 && !db.given {
			err = db.publish(ctx, m.name)
		}
		if err == nil {
			published = append(published, m)
		} else if !errors.Is(err, errLater) {
			return nil, m.explain(err)
		}
	}
	return published, nil
}

func (c *copier) takeSnapshot(ctx context.Context, db *database) (*snapshot, error) {
	c.attempt.Env.Log.Info("taking a snapshot, once the source's open transactions have ended")
	if c.first {
		from, err := c.attempt.sender.createSlot(ctx, c.origin.Slot, false)
		if err != nil {
			return nil, err
		}
		return from, c.attempt.mark.save(ctx, from.position, nil)
	}
	s, err := db.connectSender(ctx)
	if err != nil {
		return nil, err
	}
	if s.timeline != c.origin.Timeline.ID {
		s.close()
		return nil, errReplaced
	}
	from, err := s.createSlot(ctx, newSlotName(), true)
	if err != nil {
		s.close()
	}
	return from, err
}
