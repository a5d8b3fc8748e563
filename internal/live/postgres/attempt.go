package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/live/follow"
	"github.com/lakeweir/lakeweir/internal/live/postgres/pgoutput"
)

// attempt lasts as long as its connections do, or until a table is ready to rejoin.
type attempt struct {
	*Follower
	db     *database
	sender *sender
	mark   *bookmark
}

func (f *Follower) attempt(ctx context.Context) error {
	db, err := openDatabase(ctx, f.config)
	if err != nil {
		return err
	}
	a := &attempt{Follower: f, db: db}
	defer a.close()
	if err := a.prepare(ctx); err != nil {
		return err
	}
	if a.mark.Confirmed == 0 {
		return a.copyFirst(ctx)
	}
	return a.stream(ctx)
}

func (a *attempt) close() {
	a.db.close()
	if a.sender != nil {
		a.sender.close()
	}
}

// copyFirst makes the slot, and copies the tables from its own snapshot.
func (a *attempt) copyFirst(ctx context.Context) error {
	waiting, err := a.waiting(ctx)
	if err != nil {
		return err
	}
	j := a.startJob(ctx, waiting)
	for err == nil && !j.FinishesIn(follow.LookEvery) {
		_, _, err = a.observe(ctx)
	}
	if err != nil {
		j.Stop()
		_ = j.end() // It can only report that it was stopped.
		return err
	}
	if err := j.end(); err != nil {
		return err
	}
	return errRestart
}

func (a *attempt) stream(ctx context.Context) error {
	current := slices.DeleteFunc(slices.Clone(a.mirrors), func(m *mirror) bool { return m.stale != "" })
	if err := follow.Each(current, func(m *mirror) error { return m.open(ctx) }); err != nil {
		return err
	}
	s := newSession(ctx, a.Follower, a.db, a.mark)
	defer s.close()
	if a.Once {
		var err error
		if s.target, err = a.db.now(ctx); err != nil {
			return err
		}
	}
	l := &lookout{attempt: a, session: s}
	defer l.close()
	// This look comes after the target, so it sees every alteration before that.
	if err := l.look(ctx); err != nil {
		return err
	}
	link, err := pgoutput.Start(ctx, a.sender.PgConn, a.mark.Slot, a.db.publication, a.mark.Confirmed)
	if err != nil {
		return err
	}
	defer link.Close()
	a.Env.Log.Info("following", "slot", a.mark.Slot, "from", a.mark.Confirmed.String())
	return s.run(link, l)
}

// observe makes sure that the server can still be followed, and notes how far it has come.
func (a *attempt) observe(ctx context.Context) (server, slots, error) {
	asked := time.Now()
	source, err := a.db.server(ctx)
	if err != nil {
		return source, nil, err
	}
	all, err := a.db.slots(ctx)
	if err != nil {
		return source, nil, err
	}
	a.Served.Observe(follow.AllTables, asked, int64(source.Durable))
	a.Served.Hold(all.named(a.mark.Slot).HeldBytes)
	return source, all, source.check(false)
}

func (f *Follower) hasCopied() bool {
	return slices.ContainsFunc(f.mirrors, func(m *mirror) bool { return m.copied })
}

// withdraw drops the slot of a first run that has failed. Nobody may ever come back for it.
func (f *Follower) withdraw(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, follow.Steady)
	defer cancel()
	mark, err := readBookmark(ctx, f.Env.Store, f.root.Folder)
	if err != nil || !mark.saved {
		return err
	}
	if err := f.dropUnproven(ctx, mark); err != nil {
		return option.Errorf("the slot %s could not be dropped, and keeps the server's log until a later run "+
			"or unfollow {slot %[1]s}: %w", mark.Slot, err)
	}
	f.Env.Log.Info("dropped the slot, since its first run did not finish", "slot", mark.Slot)
	return nil
}

func (f *Follower) dropUnproven(ctx context.Context, mark *bookmark) error {
	db, err := openDatabase(ctx, f.config)
	if err != nil {
		return err
	}
	defer db.close()
	s, err := db.connectSender(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.lock(ctx, mark.Slot); err != nil {
		return err
	}
	if err := mark.save(ctx, 0, nil); err != nil {
		return err
	}
	// A publication that was there before may have been given filters.
	if !f.madePublication && mark.Publication == "" {
		return s.dropSlot(ctx, mark.Slot)
	}
	if err := db.dropSlot(ctx, s, mark.Slot); err != nil {
		return err
	}
	return f.Env.Store.Delete(ctx, mark.location)
}

// faultsOfWanted returns why tables are left out that were asked for by name, or are still there.
func (f *Follower) faultsOfWanted() error {
	var all []error
	for _, m := range f.mirrors {
		switch {
		case m.fault == nil:
		case m.named:
			all = append(all, fmt.Errorf("%s is left out: %w", m.name, m.fault))
		case !m.selected || errors.Is(m.fault, errGone):
		case m.binding == nil:
			all = append(all, option.Errorf("%s is left out, and has no mirror: %w; "+
				"to go without the table, add it to {exclude-tables}", m.name, m.fault))
		default:
			all = append(all, option.Errorf("%s is left out, and its mirror falls behind: %w; "+
				"to give the table up, add it to {exclude-tables}", m.name, m.fault))
		}
	}
	return errors.Join(all...)
}
