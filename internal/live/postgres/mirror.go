package postgres

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/live/follow"
	"github.com/lakeweir/lakeweir/internal/live/postgres/pgoutput"
	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/table"
)

// errStale takes a table out of its session, until it has been copied or filled.
var errStale = errors.New("a table must be copied again")

// mirror is a table under the root. It outlives connections.
type mirror struct {
	follower *Follower
	name     Name
	wanted   Table
	handle   *table.Handle
	// named and described are as in the selection.
	named, described bool
	// selected is set while the table is to be followed, and counts if it ever was.
	selected, counts bool
	// fault is why it is left out, if it is.
	fault error
	// busy is set while a job has it. The fields from here on are then the job's.
	busy bool

	// binding is nil until the table exists.
	binding *binding
	// stream is empty until the table has been copied, and during a later copy.
	stream *follow.Slot
	// stale says why the table needs a copy, if it does. If it needs only a new column
	// filled, unfilled is its source.
	stale    string
	unfilled *description
	// latest is its source while it waits for a copy.
	latest *description
	// unfit is why no table can be made of the columns that tried stands for.
	unfit error
	tried string
	// yields counts the copies in a row that gave up their snapshot.
	yields int
	copied bool
	// at and needed are its position, and its token in the bookmark, as an attempt begins.
	at     pgoutput.LSN
	needed int64
	result TableResult
}

func (f *Follower) newMirror(name Name) *mirror {
	wanted, described := f.selection.wanted[name]
	if !described {
		wanted = f.selection.others
	}
	return &mirror{
		follower: f, name: name, wanted: wanted, described: described, stream: f.Served.Add(name.folder(), name.String()),
		named: slices.Contains(f.selection.named, name), result: TableResult{Name: name.String()},
	}
}

func namesOf(mirrors []*mirror) []Name {
	return lists.Map(mirrors, func(m *mirror) Name { return m.name })
}

func (m *mirror) log() *slog.Logger { return m.stream.Log }

// find locates the table, and learns what it has excluded.
func (m *mirror) find(ctx context.Context) (err error) {
	if m.handle, err = m.follower.root.Table(ctx, m.name.folder()); err != nil {
		return m.explain(err)
	}
	opened, err := m.handle.LatestOrNew(ctx, "")
	if err != nil {
		return m.explain(err)
	}
	// A table that is not ours is refused when it is tried.
	if m.binding, _ = bindingOf(opened); m.binding != nil {
		m.follower.hide(m.binding.OID, m.binding.Hidden)
	}
	return nil
}

// survey finds out whether the slot can bring the table up to date.
func (m *mirror) survey(ctx context.Context, mark *bookmark, afresh bool) error {
	needed, listed := mark.Tables[m.name.String()]
	m.unfilled, m.needed = nil, needed
	if afresh && m.binding != nil {
		m.stale = "the replication slot is new"
	}
	if m.stale != "" {
		return nil
	}
	if m.stream.Load() != nil {
		m.at = m.position()
		return nil
	}
	opened, err := m.handle.LatestOrNew(ctx, "")
	if err != nil {
		return m.explain(err)
	}
	if m.binding, _ = bindingOf(opened); m.binding == nil {
		m.stale = "it is new"
		return nil
	}
	held, err := opened.Snapshot.Position(ctx, stream.TokenApp)
	if err != nil {
		return m.explain(err)
	}
	if mark.Version == 1 {
		needed = max(held.N, held.Undone)
	}
	m.at, m.needed = m.binding.positionOf(held.N), held.N
	m.stale = mark.whyBehind(m.binding, held.N, needed, listed)
	if m.stale == "" {
		m.stale = m.binding.whyOpen(opened.Snapshot.Layout().Properties[commit.MirrorProperty])
	}
	return nil
}

func (m *mirror) open(ctx context.Context) error {
	if m.stream.Load() != nil {
		return nil
	}
	options := stream.Options{Mirrors: true, FlushEvery: m.follower.FlushEvery, StateDir: m.follower.root.StateDir(m.name.folder())}
	err := m.stream.Open(ctx, m.handle, options)
	// It may have gone back since the survey, which the stream cannot know.
	if err == nil && m.stream.Load().Status().Flushed < m.needed {
		err = stream.ErrWentBack
	}
	return m.explain(err)
}

func (m *mirror) close(ctx context.Context) error { return m.stream.Close(ctx) }

// position returns the source's position up to which the stream has its changes.
func (m *mirror) position() pgoutput.LSN {
	return m.binding.positionOf(m.stream.Load().Status().Committed)
}

func (m *mirror) goStale(reason string) error {
	m.stale = reason
	return errStale
}

// explain names the table in an error, and knows which of its stream's can be mended.
func (m *mirror) explain(err error) error {
	if errors.Is(err, stream.ErrNoPrevious) {
		return m.goStale("an update keeps a large value of a row that it does not have")
	}
	return m.stream.Explain(err)
}
