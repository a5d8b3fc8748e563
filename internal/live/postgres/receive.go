package postgres

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lakeweir/lakeweir/internal/live/follow"
	"github.com/lakeweir/lakeweir/internal/live/postgres/pgoutput"
)

const (
	// deliverEvery gathers transactions into batches. It is what a read lags by.
	deliverEvery = 5 * time.Millisecond
	// wakeEvery is how soon an idle session notices that it should stop.
	wakeEvery = 100 * time.Millisecond
	// maxSilence is well above the time in which a server answers a report.
	maxSilence = 3 * time.Minute
)

var errSilent = errors.New("the server has stopped answering")

// run applies the link's transactions. When it stops for good, it flushes and
// confirms what it has committed.
func (s *session) run(link *pgoutput.Link, l *lookout) error {
	r := newReporter(s.follower, s.mark, link)
	reporting, stop := context.WithCancel(context.WithoutCancel(s.ctx))
	var reports sync.WaitGroup
	reports.Go(func() { r.run(reporting) })
	defer reports.Wait()
	defer stop()

	decoder := pgoutput.NewDecoder(s, s.follower.Env.Budget)
	defer decoder.Close()
	err := (&receiver{session: s, link: link, decoder: decoder, reporter: r, lookout: l}).run()
	restarts := errors.Is(err, errRestart)
	if err != nil && !restarts && (s.ctx.Err() == nil || !errors.Is(err, s.ctx.Err())) {
		return err
	}
	s.close()
	if !restarts {
		err = cmp.Or(s.flush(reporting), err)
	}
	stop()
	reports.Wait()
	r.report(context.WithoutCancel(s.ctx), true)
	return err
}

func (s *session) flush(ctx context.Context) error {
	var mirrors []*mirror
	for _, f := range s.relays {
		mirrors = append(mirrors, f.mirror)
	}
	return follow.Each(mirrors, func(m *mirror) error {
		err := m.explain(m.stream.Load().Flush(ctx))
		if errors.Is(err, errStale) {
			m.stream.Abandon(ctx)
			return errRestart
		}
		return err
	})
}

type receiver struct {
	*session
	link     *pgoutput.Link
	decoder  *pgoutput.Decoder
	reporter *reporter
	lookout  *lookout
	// due asks for a pause at the next end of a transaction.
	due       bool
	delivered time.Time
	silence   time.Duration
}

func (r *receiver) run() error {
	for {
		if r.due && r.decoder.Between() {
			if done, err := r.pause(); err != nil || done {
				return err
			}
		}
		packet, arrived, err := r.link.Next()
		switch {
		case err != nil:
		case !arrived:
			err = r.wait()
		case packet.Message != nil:
			err = r.decoder.Decode(packet.Message)
		default:
			if r.decoder.Between() {
				r.received = max(r.received, packet.Sent)
			}
			if packet.WantsReply {
				r.reporter.nudge()
			}
		}
		if err != nil {
			return err
		}
	}
}

// pause does what must wait for the end of a transaction, and reports whether every
// table has reached the target.
func (r *receiver) pause() (done bool, err error) {
	r.due = false
	if len(r.waiting) > 0 {
		r.delivered = time.Now()
	}
	if err := r.deliver(); err != nil {
		return false, err
	}
	pending, err := r.lookout.tend(r.ctx)
	return !pending && r.target != 0 && r.received >= r.target, err
}

func (r *receiver) wait() error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	patience := wakeEvery
	if r.received > r.follower.progress.position() && r.decoder.Between() {
		patience = deliverEvery - time.Since(r.delivered)
		if patience <= 0 {
			r.due = true
			return nil
		}
	}
	arrived, err := r.link.Wait(patience)
	r.silence += patience
	if arrived {
		r.silence = 0
	} else if err == nil && r.silence > maxSilence {
		err = errSilent
	}
	r.due = r.due || time.Since(r.delivered) >= deliverEvery
	return err
}
