package kafka

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/live/follow"
	"github.com/lakeweir/lakeweir/internal/table"
)

func lost(cause string, args ...any) error {
	return option.Errorf("%w: %s; to keep the rows and go on with the records that are there, run once with {skip-lost}, "+
		"or to replace the rows with those records, with {copy-again}", follow.ErrLostPosition, fmt.Sprintf(cause, args...))
}

// positionAt returns the position of a topic in which each partition is at an offset.
func (t *topic) positionAt(offset func(partition int) int64) position {
	p := position{
		Version: positionVersion, Topic: t.name, Cluster: t.sight.cluster, ID: t.sight.identity(),
		Shares: t.Shares, Envelope: t.Envelope, Columns: t.RecordColumns, Current: t.sight.time.UnixMilli(),
	}.clone()
	for i := range t.sight.partitions {
		p.Next[int32(i)] = offset(i)
	}
	return p
}

func (t *topic) atBeginning() position {
	return t.positionAt(func(i int) int64 { return t.sight.partitions[i].first })
}

// atEnd is before any open transaction, whose records are yet to be committed.
func (t *topic) atEnd() position {
	p := t.positionAt(func(i int) int64 { return t.sight.partitions[i].stable })
	p.Began = t.sight.time.UnixMilli()
	return p
}

// startsBefore reports whether the options ask for records that a table has left out.
func (t *topic) startsBefore(p position) bool {
	return p.Began > 0 && t.Start != "" && t.Start != end && t.since.UnixMilli() < p.Began
}

// atStart returns where the options say to begin now.
func (t *topic) atStart(ctx context.Context, c *cluster) (position, error) {
	switch t.Start {
	case "", beginning:
		return t.atBeginning(), nil
	case end:
		return t.atEnd(), nil
	}
	offsets, err := c.offsetsAt(ctx, t.name, t.sight, t.since)
	if err != nil {
		return position{}, err
	}
	p := t.positionAt(func(i int) int64 { return offsets[i] })
	p.Began = t.since.UnixMilli()
	return p, nil
}

// A table is made from its first records. Until then the end that was asked for is kept
// in a file, or each run would skip what had come since the last. An empty file says that
// a pattern has been seen, so that the topics which it finds later are read whole.
func (f *Follower) startFile(name string) string {
	return store.Join(f.root.Folder, table.OwnFolder, "kafka", strings.ReplaceAll(url.QueryEscape(name), "%", "~")+".start")
}

// firstStart is atStart for a table that has never had a position.
func (t *topic) firstStart(ctx context.Context, c *cluster) (position, error) {
	if t.Start != end {
		return t.atStart(ctx, c)
	}
	if t.wanted.isPattern() {
		_, ownErr := t.Env.Store.ReadAll(ctx, t.startFile(t.name))
		_, err := t.Env.Store.ReadAll(ctx, t.startFile(t.wanted.Name))
		if errors.Is(ownErr, fs.ErrNotExist) && !errors.Is(err, fs.ErrNotExist) {
			return t.atBeginning(), err
		}
	}
	kept, err := t.keepStart(ctx)
	if err != nil {
		return position{}, fmt.Errorf("%s: %w", t.startFile(t.name), err)
	}
	if !kept.isOf(t.sight) {
		return t.atBeginning(), nil
	}
	p := t.positionAt(func(i int) int64 { return kept.Next[int32(i)] })
	p.Began = kept.Began
	return p, nil
}

func (t *topic) keepStart(ctx context.Context) (position, error) {
	text := []byte(t.atEnd().String())
	err := t.Env.Store.PutIfAbsent(ctx, t.startFile(t.name), text)
	if errors.Is(err, fs.ErrExist) {
		text, err = t.Env.Store.ReadAll(ctx, t.startFile(t.name))
	}
	if err != nil {
		return position{}, err
	}
	return parsePosition(text)
}

// notePatterns follows the first look at their topics.
func (f *Follower) notePatterns(ctx context.Context) error {
	for _, t := range f.Topics {
		if f.Start != end || !t.isPattern() {
			continue
		}
		if err := f.Env.Store.PutIfAbsent(ctx, f.startFile(t.Name), nil); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// checkOffsets makes sure that the topic has every record after the position, or with
// SkipLost returns one for which it has.
func (t *topic) checkOffsets(p position) (position, error) {
	p = p.clone()
	for _, partition := range t.partitions() {
		has, next := t.sight.partitions[partition], p.Next[partition]
		var err error
		switch {
		case next < has.first:
			err = t.lose("offsets %d to %d of partition %d were removed before they were read, as retention does", next, has.first-1, partition)
			p.seek(partition, has.first)
		case next > has.end:
			err = t.lose("partition %d ends at offset %d, but was read up to %d, as when a broker has lost records", partition, has.end, next)
			p.seek(partition, has.end)
		}
		if err != nil {
			return p, err
		}
	}
	return p, nil
}

// checkGaps looks for a gap that may have had a tombstone. Compaction removes those after a
// while, and a table that has been behind for longer would keep their rows for good.
func (t *topic) checkGaps(ctx context.Context, brokers *cluster, runs []*run) error {
	// A table that this attempt has begun, or has brought up to date, has missed nothing.
	if s := t.stream.Load(); s == nil || len(s.Layout().Key) == 0 || t.at.Current == 0 || t.at.Current >= t.prepared.UnixMilli() {
		return nil
	}
	for _, r := range runs {
		i := slices.IndexFunc(r.changes, func(c change) bool { return c.afterGap })
		if i < 0 {
			continue
		}
		life, err := brokers.tombstoneLife(ctx, t.name)
		if record := r.changes[i].record; life > 0 && min(time.Since(time.UnixMilli(t.at.Current)), time.Since(record.Timestamp)) > life {
			err = t.lose("compaction may have removed tombstones before offset %d of partition %d, "+
				"since the table has been behind for longer than delete.retention.ms", record.Offset, record.Partition)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hasAll reports whether a position is at the end that the topic had at the last look.
func (t *topic) hasAll(p position) bool {
	return !slices.ContainsFunc(t.partitions(), func(partition int32) bool { return p.Next[partition] < t.sight.partitions[partition].stable })
}

// lose returns nil if the loss is to be passed over.
func (t *topic) lose(cause string, args ...any) error {
	if !t.SkipLost {
		return lost("topic %s: %s", t.name, fmt.Sprintf(cause, args...))
	}
	t.stream.Log.Warn("going on without what is lost", "reason", fmt.Sprintf(cause, args...))
	return nil
}
