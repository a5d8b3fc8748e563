package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/live/follow"
	"github.com/lakeweir/lakeweir/internal/live/postgres/pgoutput"
	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/op/alter"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// session applies what arrives on one connection. It is a pgoutput.Handler.
type session struct {
	ctx      context.Context
	follower *Follower
	source   catalog
	mark     *bookmark
	// target, unless it is 0, is the position at which to stop.
	target pgoutput.LSN

	relays  map[uint32]*relay
	rejects *rejected
	// lostOne is set when a table leaves the session.
	lostOne bool
	// described is the relay whose relation was the latest message.
	described *relay
	// touched has the relays of the current transaction, and waiting those of the
	// transactions that have ended since the latest delivery.
	touched, waiting []*relay
	// commit is where the current transaction's commit record starts.
	commit pgoutput.LSN
	// received is the position up to which the relays have every transaction.
	received pgoutput.LSN
}

// newSession takes the mirrors that are not stale. Their streams must be open.
func newSession(ctx context.Context, f *Follower, source catalog, mark *bookmark) *session {
	s := &session{
		ctx: ctx, follower: f, source: source, mark: mark, received: mark.Confirmed,
		relays: map[uint32]*relay{}, rejects: f.rejects.begin(),
	}
	streams := map[Name]*stream.Stream{}
	for _, m := range f.mirrors {
		if m.stale == "" && s.relays[m.binding.OID] != nil {
			m.stale = "its source has had another name"
		}
		if m.stale == "" {
			s.relays[m.binding.OID] = &relay{mirror: m, to: m.stream.Load(), held: m.position(), rejects: s.rejects}
			streams[m.name] = m.stream.Load()
			f.Served.Join(m.name.folder())
		}
	}
	f.progress.restart(mark.Confirmed, streams)
	return s
}

func (s *session) close() {
	s.rejects.Forget()
	for _, f := range s.relays {
		f.abort(context.WithoutCancel(s.ctx))
	}
}

// relayFor returns nil for a table that is not in the session.
func (s *session) relayFor(m *mirror) *relay {
	if m.busy || m.binding == nil {
		return nil
	}
	if f := s.relays[m.binding.OID]; f != nil && f.mirror == m {
		return f
	}
	return nil
}

// settle takes a table out of the session if that is what an error of its relay asks for.
func (s *session) settle(f *relay, err error) error {
	if !errors.Is(err, errStale) {
		return err
	}
	f.abort(context.WithoutCancel(s.ctx))
	isGone := func(other *relay) bool { return other == f }
	s.touched, s.waiting = slices.DeleteFunc(s.touched, isGone), slices.DeleteFunc(s.waiting, isGone)
	delete(s.relays, f.binding.OID)
	s.described, s.lostOne = nil, true
	s.follower.Served.Pause(f.name.folder(), nil)
	if f.stale == "" {
		s.follower.progress.pause(f.name)
	} else {
		s.follower.progress.release(f.name)
	}
	return nil
}

func (s *session) Begin(commit pgoutput.LSN) { s.commit, s.described = commit, nil }

// Relation only takes note, since the table may hold the transaction already.
func (s *session) Relation(relation *pgoutput.Relation) {
	f, before := s.relays[relation.OID], s.described
	s.described = f
	if f != nil {
		f.relation, f.positions = relation, nil
	} else if before != nil && !before.binding.hasPart(before.binding.OID) && s.commit >= before.held {
		// After a partitioned table, the server names the partition that has changed.
		before.part = relation.OID
	}
}

// relayOf returns nil if a change is for no table, or for one that holds it already.
func (s *session) relayOf(oid uint32) *relay {
	f := s.relays[oid]
	s.described = nil
	if f == nil || s.commit < f.held {
		return nil
	}
	if !f.touched {
		f.touched, s.touched = true, append(s.touched, f)
	}
	return f
}

func (s *session) Change(c *pgoutput.Change) error {
	f := s.relayOf(c.OID)
	if f == nil {
		return nil
	}
	return s.settle(f, s.change(f, c))
}

func (s *session) change(f *relay, c *pgoutput.Change) error {
	if f.positions == nil {
		if err := s.match(f, false); err != nil {
			return err
		}
	}
	width := len(f.relation.Columns)
	if len(c.Old) != 0 && len(c.Old) != width || len(c.New) != 0 && len(c.New) != width {
		return fmt.Errorf("%s: %w (a row of another width than its table)", f.name, pgoutput.ErrProtocol)
	}
	if !f.knowsLabels(c.New) {
		if err := s.match(f, true); err != nil {
			return err
		}
		if !f.knowsLabels(c.New) {
			return f.goStale("a label of an enum was added, used and renamed")
		}
	}
	if err := f.change(c); err != nil || !f.builder.Full() {
		return err
	}
	return f.send(s.ctx)
}

// recently spares the catalog a query for each partition of a table.
const recently = 100 * time.Millisecond

func (s *session) match(f *relay, doubtful bool) error {
	if f.relation == nil {
		return fmt.Errorf("%s: %w (a row before its table's description)", f.name, pgoutput.ErrProtocol)
	}
	knownPart := func() bool { return f.part == 0 || f.binding.hasPart(f.part) }
	repeated := f.matched != nil && slices.Equal(f.matched.Columns, f.relation.Columns)
	// Where the whole row identifies it, the relation does not show that the key was gone.
	mayLackKey := f.part == 0 && len(f.binding.Key) > 0 && !slices.ContainsFunc(f.relation.Columns, func(c pgoutput.Column) bool { return !c.Identifies })
	if doubtful || mayLackKey || !repeated || !knownPart() || time.Since(f.inspected) > recently {
		if err := s.inspect(f); err != nil {
			return err
		}
	}
	positions, ok := f.binding.match(f.relation)
	if !ok || !knownPart() {
		return f.goStale("it was altered more than once in quick succession")
	}
	f.positions, f.matched = positions, f.relation
	return nil
}

func (s *session) Truncate(oid uint32) error {
	f := s.relayOf(oid)
	if f == nil {
		return nil
	}
	f.result.Changes++
	return s.settle(f, f.send(s.ctx, stream.Event{Op: stream.Truncate, Txn: openTxn}))
}

func (s *session) Commit(end pgoutput.LSN) error {
	for _, f := range s.touched {
		if f.last == 0 {
			s.waiting = append(s.waiting, f)
		}
		f.touched, f.last = false, end
	}
	s.touched, s.received = s.touched[:0], max(s.received, end)
	return nil
}

// deliver commits the transactions that have ended. None may be under way.
func (s *session) deliver() error {
	if err := s.rejects.deliver(); err != nil {
		return err
	}
	waiting := s.waiting
	s.waiting = nil
	for _, f := range waiting {
		if !f.hasChanges() {
			f.last = 0
			continue
		}
		s.follower.progress.hold(f.name, f.binding.tokenOf(f.last))
		if err := s.settle(f, f.commit(s.ctx)); err != nil {
			return err
		}
	}
	s.follower.progress.advance(s.received)
	s.follower.Served.Reach(follow.AllTables, int64(s.received))
	return nil
}

func (s *session) inspect(f *relay) error {
	now, err := only(s.source.describe(s.ctx, f.name))
	if err != nil {
		return err
	}
	return s.adapt(f, f.apply(now))
}

// adapt brings a table in line with the source's catalog. The catalog may be ahead
// of the stream: a column then comes, goes or is renamed a little early.
func (s *session) adapt(f *relay, now *description) error {
	if f.faultOf(now) != nil {
		return f.goStale("it was left out for a while")
	}
	reason, err := f.binding.whyStale(s.ctx, s.source, now)
	if err != nil {
		return err
	}
	if reason = cmp.Or(reason, f.binding.whyOpen(f.to.Layout().Properties[commit.MirrorProperty])); reason != "" {
		return f.goStale(reason)
	}
	if f.binding.needsFilling(&now.shape) {
		f.unfilled = now
		return errStale
	}
	next, edits := f.binding.evolve(f.name, now.shape)
	if edits != nil {
		if err := s.alter(f, *edits); err != nil {
			return err
		}
	}
	f.binding, f.inspected = next, time.Now()
	f.learnLabels(now)
	if edits == nil && f.builder != nil {
		return nil
	}
	return f.reshape(s.source.unchecked())
}

func (s *session) alter(f *relay, edits alter.Edits) error {
	if err := f.send(s.ctx); err != nil {
		return err
	}
	err := f.to.Alter(s.ctx, edits)
	if errors.Is(err, stream.ErrInvalid) || errors.Is(err, format.ErrUnsupported) {
		return f.goStale(fmt.Sprintf("it could not be altered as its source was (%v)", err))
	}
	if err != nil {
		return f.explain(fmt.Errorf("alter the table as its source was: %w", err))
	}
	if len(edits.AddColumns)+len(edits.DropColumns)+len(edits.RenameColumns) > 0 {
		f.log().Info("altered", "added", edits.AddColumns, "dropped", edits.DropColumns, "renamed", edits.RenameColumns)
	}
	return nil
}
