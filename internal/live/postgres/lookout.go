package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/live/follow"
)

// lookout watches the catalog between a session's transactions, and has the tables
// that cannot go on copied beside it.
type lookout struct {
	*attempt
	session *session
	job     *job
	next    time.Time
	looks   int
}

// tend does what is due, and reports whether any table has yet to rejoin.
func (l *lookout) tend(ctx context.Context) (pending bool, err error) {
	if l.job != nil && l.job.FinishesIn(0) {
		j := l.job
		l.job = nil
		if err := j.end(); err != nil {
			return false, err
		}
		if j.changed {
			return false, errRestart
		}
		l.progress.unpin()
	}
	if l.session.lostOne && l.job == nil || !time.Now().Before(l.next) {
		if err := l.look(ctx); err != nil {
			return false, err
		}
	}
	return l.job != nil || slices.ContainsFunc(l.mirrors, (*mirror).waits), nil
}

func (m *mirror) waits() bool { return m.fault == nil && (m.stale != "" || m.unfilled != nil) }

func (l *lookout) close() {
	if l.job != nil {
		l.job.Stop()
		_ = l.job.end() // The next attempt does what it has not.
	}
}

func (l *lookout) look(ctx context.Context) error {
	started := time.Now()
	source, all, err := l.observe(ctx)
	if err != nil {
		return err
	}
	p, err := l.db.currentPublication(ctx)
	if err != nil {
		return err
	}
	if err := l.mark.checkPublication(p); err != nil {
		return err
	}
	tables, err := l.review(ctx)
	if err != nil {
		return err
	}
	// With very many tables, looking must not take the time that applying needs.
	l.next = time.Now().Add(max(follow.LookEvery, min(20*time.Since(started), time.Minute)))
	if err := l.adapt(ctx, tables); err != nil {
		return err
	}
	if err := l.db.unpublish(ctx, p, l.published(tables)); err != nil {
		return err
	}
	if !l.selection.finds() && !slices.ContainsFunc(l.mirrors, func(m *mirror) bool { return m.fault == nil }) {
		return l.faultsOfWanted()
	}
	if l.job != nil {
		return nil
	}
	return l.schedule(ctx, source, all)
}

// adapt brings each table that is in the session in line with its source, or takes it out.
func (l *lookout) adapt(ctx context.Context, tables []*description) error {
	if err := l.checkStreams(ctx); err != nil {
		return err
	}
	for i, m := range l.mirrors {
		if f := l.session.relayFor(m); f != nil {
			if err := l.session.settle(f, l.session.adapt(f, tables[i])); err != nil {
				return err
			}
		}
	}
	l.judge(ctx, tables)
	return nil
}

// checkStreams also asks one table, in turn, whether it has gone back. An idle stream would never find out.
func (l *lookout) checkStreams(ctx context.Context) error {
	l.looks++
	for i, m := range l.mirrors {
		f := l.session.relayFor(m)
		if f == nil {
			continue
		}
		err := m.stream.Check(ctx, l.looks > 1 && i == l.looks%len(l.mirrors))
		if err := l.session.settle(f, f.explain(err)); err != nil {
			return err
		}
	}
	return nil
}

// published returns the OIDs of the tables that belong in our publication.
func (l *lookout) published(tables []*description) map[uint32]bool {
	kept := map[uint32]bool{}
	for i, m := range l.mirrors {
		if m.selected && tables[i].lapse == nil && m.fault == nil {
			kept[tables[i].OID] = true
		}
	}
	return kept
}

func (l *lookout) schedule(ctx context.Context, source server, all slots) error {
	l.session.lostOne = false
	waiting, err := l.waiting(ctx)
	if err != nil {
		return err
	}
	if len(waiting) == 0 {
		l.unproven = false
		return nil
	}
	// Filling is soon done, and does not wait for the source.
	unfilled := slices.DeleteFunc(slices.Clone(waiting), func(m *mirror) bool { return m.stale != "" })
	if len(unfilled) > 0 {
		waiting = unfilled
	} else if source.FreeSlots <= 0 {
		return fmt.Errorf("%s needs a copy, since %s, but %w", waiting[0].name, waiting[0].stale, noSlot(all, l.mark.Slot))
	}
	l.progress.pin()
	l.job = l.startJob(ctx, waiting)
	return nil
}

// judge leaves out the tables that cannot be followed, and lets those back in that can.
// None that has a fault may be in a session.
func (a *attempt) judge(ctx context.Context, tables []*description) {
	for i, m := range a.mirrors {
		if m.busy {
			continue
		}
		m.latest = tables[i]
		if m.binding == nil {
			m.stale = "it is new"
		}
		if m.tried != m.latest.signature() {
			m.unfit = nil
		}
		if fault := m.faultOf(m.latest); fault != nil {
			a.leaveOut(ctx, m, fault)
			continue
		}
		m.fault = nil
		if m.stream.Load() == nil && m.stale == "" && m.unfilled == nil {
			m.stale = "it was not followed for a while"
		}
		if m.waits() {
			a.Served.Pause(m.name.folder(), nil)
		}
	}
}

var errUnselected = errors.New("it is no longer among the tables to follow")

func (m *mirror) faultOf(d *description) error {
	if !m.selected && d.lapse == nil {
		return errUnselected
	}
	return errors.Join(d.lapse, d.denial, m.unfit)
}

func (a *attempt) leaveOut(ctx context.Context, m *mirror, fault error) {
	m.counts = m.counts || m.binding != nil && m.latest.lapse != nil
	if m.counts && (m.fault == nil || m.fault.Error() != fault.Error()) {
		m.log().Warn("the table is left out", "reason", fault)
	}
	m.fault, m.unfilled = fault, nil
	if m.binding != nil {
		m.stale = "it was left out for a while"
	}
	a.progress.release(m.name)
	m.stream.Abandon(ctx)
	if m.selected {
		a.Served.Pause(m.name.folder(), fault)
	} else {
		a.Served.Forget(m.name.folder())
	}
}

// waiting returns the tables that need a job, and leaves out those whose copy could not be stored.
func (a *attempt) waiting(ctx context.Context) ([]*mirror, error) {
	waiting := slices.DeleteFunc(slices.Clone(a.mirrors), func(m *mirror) bool { return !m.waits() })
	err := follow.Each(waiting, func(m *mirror) error {
		if m.stale == "" || m.tried == m.latest.signature() {
			return nil
		}
		return m.try(ctx, m.latest)
	})
	for _, m := range waiting {
		if m.unfit != nil {
			a.leaveOut(ctx, m, m.unfit)
		}
	}
	return slices.DeleteFunc(waiting, func(m *mirror) bool { return m.fault != nil }), err
}
