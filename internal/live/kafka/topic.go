package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/file/message"
	"github.com/lakeweir/lakeweir/internal/live/follow"
	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// topic is one that is followed, and its table. It outlives connections.
type topic struct {
	*Follower
	name   string
	wanted Topic
	handle *table.Handle
	// stream is empty until there is a table.
	stream *follow.Slot
	sight  sight
	// at is how far the stream has the records. Without a table it has every share's start.
	at position
	// target has the offsets at which a single run ends.
	target map[int32]int64
	// copied is set once CopyAgain has been done, and told is the last position that the group got.
	copied bool
	told   string
	// evolved has the types of values that the table has been given the columns for.
	evolved map[*message.Type]bool
	// prepared is the time of the look with which this attempt began.
	prepared time.Time
	// sightings are of this attempt, since the next may read records again.
	sightings *sightings
	// runs is kept for its memory.
	runs   []*run
	result TableResult
}

func (f *Follower) topicNamed(ctx context.Context, name string) (t *topic, err error) {
	if t = f.topics[name]; t != nil {
		return t, nil
	}
	t = &topic{Follower: f, name: name, result: TableResult{Name: name}}
	t.wanted, _ = f.wants(name)
	if t.handle, err = f.root.Table(ctx, name); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for _, other := range f.topics {
		if other.handle.Name() == t.handle.Name() {
			return nil, option.Errorf("%s and %s would both be %s in the catalog; leave one out with {exclude-topics}", other.name, name, t.handle.Name())
		}
	}
	t.stream, f.topics[name] = f.Served.Add(name, name), t
	return t, nil
}

// partitions returns those of this process's share.
func (t *topic) partitions() (ours []int32) {
	for partition := range int32(len(t.sight.partitions)) {
		if shareOf(partition, t.Shares) == t.Share {
			ours = append(ours, partition)
		}
	}
	return ours
}

// prepare finds out where the table stands, and that the topic goes on from there.
func (t *topic) prepare(ctx context.Context, c *cluster) error {
	if t.stream.Load() != nil && !t.at.isOf(t.sight) {
		if err := t.stream.Close(ctx); err != nil {
			return err
		}
	}
	if t.stream.Load() == nil {
		if err := t.open(ctx, c); err != nil {
			return err
		}
	}
	checked, err := t.checkOffsets(t.at)
	if err != nil {
		return err
	}
	t.Served.Join(t.name)
	t.prepared, t.sightings = t.sight.time, nil
	return t.advance(ctx, checked)
}

func (t *topic) open(ctx context.Context, c *cluster) error {
	opened, err := t.handle.LatestOrNew(ctx, t.wanted.Format)
	if err != nil {
		return t.explain(err)
	}
	if !opened.Exists() {
		t.copied = true
		if t.at.Version == 0 || !t.at.isOf(t.sight) || t.evolved != nil {
			t.at, err = t.firstStart(ctx, c)
			t.evolved = nil
		}
		return cmp.Or(err, t.checkShared(t.wanted.Definition.Key))
	}
	if err := t.checkTable(ctx, opened); err != nil {
		return t.explain(err)
	}
	held, err := holdingOf(ctx, opened, t.Shares)
	if err != nil {
		return t.explain(err)
	}
	next, mode, err := t.decide(ctx, c, held)
	if err != nil {
		return err
	}
	if mode != "" {
		if err := t.settle(ctx, opened, held, txn.Options{Mode: mode, AllowEmpty: mode == format.Overwrite}, next); err != nil {
			return err
		}
	}
	return t.openStream(ctx, len(opened.Snapshot.Layout().Key) > 0)
}

// checkTable refuses options that the table does not agree with.
func (t *topic) checkTable(ctx context.Context, opened table.Opened) error {
	definition, layout := t.wanted.Definition, opened.Snapshot.Layout()
	for _, declared := range definition.Schema {
		if i := layout.Schema.Index(declared.Name); i >= 0 && !txn.StoredAs(declared, layout.Schema[i]) {
			return option.Errorf("its column %q is %s, not %s; change that with alter {retype-column}, or leave out {column-type}",
				declared.Name, layout.Schema[i].Type, declared.Type)
		}
	}
	definition.Schema = nil
	if _, err := txn.Begin(ctx, opened, txn.Options{Definition: definition, Mode: format.Append, KeysUnique: true}); err != nil {
		return err
	}
	return t.checkShared(keyOf(layout))
}

func (t *topic) checkShared(key []string) error {
	if t.Shares > 1 && len(key) > 0 {
		return option.Errorf("a table with a key needs one process; leave out {share}")
	}
	return nil
}

func keyOf(layout *format.Layout) []string { return lists.Map(layout.Key, layout.Schema.NameOf) }

// decide returns the position that the table must be given before it is followed, and by
// what kind of write. The mode is empty if it has the right one.
func (t *topic) decide(ctx context.Context, c *cluster, held holding) (next position, mode format.Operation, err error) {
	was := held.whole
	switch {
	case was.Version > 0 && was.Topic != t.name:
		err = fmt.Errorf("%s has the records of the topic %s, and cannot take those of %s; choose another place", t.handle.Name(), was.Topic, t.name)
	case t.CopyAgain && !t.copied:
		next, err = t.atStart(ctx, c)
		return next, format.Overwrite, err
	case held.forgotten():
		if err = t.lose("its table has gone back to a version whose offsets are not known"); err == nil {
			next, err = t.atStart(ctx, c)
		}
	case was.Version == 0:
		next, err = t.firstStart(ctx, c)
	case was.Envelope != t.Envelope && was.Envelope == "":
		err = option.Errorf("%s has been followed without an envelope; leave out {envelope}, or choose another place", t.name)
	case was.Envelope != t.Envelope:
		err = option.Errorf("%s has been followed with {envelope %s}; give that, or choose another place", t.name, was.Envelope)
	case !was.isOf(t.sight):
		next, err = t.atBeginning(), t.lose("it was made anew, or this is another cluster (check the URL)")
		next.Columns = was.Columns
	case t.startsBefore(was):
		err = option.Errorf("the table of %s began at %s, and lacks earlier records; to read from {start %s} run once with {copy-again}, or else leave it out",
			t.name, time.UnixMilli(was.Began).UTC().Format(time.RFC3339), t.Start)
	case was.Shares != t.Shares:
		next, next.Shares = was, t.Shares
	default:
		return was, "", nil
	}
	return next, format.Append, err
}

// settle commits a position that has every partition.
func (t *topic) settle(ctx context.Context, opened table.Opened, held holding, o txn.Options, whole position) error {
	if err := held.replace(ctx, opened, o, whole); err != nil {
		return t.explain(err)
	}
	t.copied = true
	t.Env.Discard(ctx, t.startFile(t.name))
	return nil
}

func (t *topic) openStream(ctx context.Context, keyed bool) error {
	state := t.root.StateDir(t.name)
	if t.Share > 1 {
		state = store.Join(state, fmt.Sprint("share-", t.Share))
	}
	options := stream.Options{App: appOf(t.Share), FlushEvery: t.FlushEvery, StateDir: state, Behind: t.hasBacklog}
	if keyed {
		// A row that a later one replaces within its flush is never written, indexed or deleted,
		// which is worth a backlog's waiting on disk.
		options.FlushBytes = min(t.Env.Budget.Limit(), 1<<30)
	}
	err := t.stream.Open(ctx, t.handle, options)
	if err != nil {
		return t.explain(err)
	}
	// The table may have moved since it was looked at, and only the stream's own view is fenced.
	t.at, err = parsePosition([]byte(t.stream.Load().Status().FlushedPayload))
	if err != nil || t.at.Shares != t.Shares || !t.at.isOf(t.sight) {
		t.stream.Abandon(ctx)
		return follow.ErrRestart
	}
	for _, name := range t.RecordColumns {
		if !slices.Contains(t.at.Columns, name) {
			t.at.Columns = append(t.at.Columns, name)
		}
	}
	t.evolved = map[*message.Type]bool{}
	if err := t.stream.Load().Evolve(ctx, t.declared(), nil); err != nil {
		t.stream.Abandon(ctx)
		return t.explain(err)
	}
	return nil
}

// openTxn is the name under which a poll's changes wait in the stream.
const openTxn = "poll"

// advance commits the open transaction, after some last events, if the position is a new one.
func (t *topic) advance(ctx context.Context, next position, events ...stream.Event) error {
	if s, payload := t.stream.Load(), next.String(); s != nil && payload != t.at.String() {
		commit := stream.Event{Op: stream.Commit, LSN: s.Status().Committed + 1, Payload: payload}
		if _, isOpen := s.Status().Open[openTxn]; isOpen || len(events) > 0 {
			commit.Txn = openTxn
		}
		if _, err := s.Apply(ctx, append(events, commit)...); err != nil {
			return t.explain(err)
		}
	}
	t.at = next
	var reached int64
	for _, partition := range t.partitions() {
		reached += next.Next[partition]
	}
	t.Served.Reach(t.name, reached)
	return nil
}

// see notes how far the topic has come.
func (t *topic) see(s sight) {
	t.sight = s
	var total int64
	first := t.target == nil
	if first {
		t.target = map[int32]int64{}
	}
	for _, partition := range t.partitions() {
		total += s.partitions[partition].stable
		if first {
			t.target[partition] = s.partitions[partition].stable
		}
	}
	t.Served.Observe(t.name, s.time, total)
}

// hasBacklog is true of a single run to its end, which would cut the upkeep short. Any goroutine may call it.
func (t *topic) hasBacklog() bool {
	const many = 100_000
	unread := t.Served.Status().Tables[t.name].Records
	return t.Once || unread != nil && *unread > many
}

func (t *topic) caughtUp() bool {
	for partition, offset := range t.target {
		// A topic that was made anew may never come so far.
		if int(partition) < len(t.sight.partitions) && t.at.Next[partition] < min(offset, t.sight.partitions[partition].end) {
			return false
		}
	}
	return true
}

// explain names the table in an error, and the way out of those of its stream.
func (t *topic) explain(err error) error {
	switch {
	case errors.Is(err, stream.ErrNoPrevious):
		cause, _, _ := strings.Cut(err.Error(), "; copy the table again")
		return option.Errorf("%s: %s, and Debezium has not sent the value; to store null for it, run once with {skip-lost}", t.name, cause)
	case errors.Is(err, stream.ErrFenced):
		return fmt.Errorf("%s: %w; a topic and its table take one follower, or one for each share", t.name, err)
	default:
		return t.stream.Explain(err)
	}
}
