package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/file/reject"
	"github.com/lakeweir/lakeweir/internal/live/follow"
	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// take gives the stream the records of one poll, all or none, with the position after them.
func (t *topic) take(ctx context.Context, brokers *cluster, partitions [][]*kgo.Record) error {
	runs := t.cut(partitions)
	defer func() {
		for _, r := range runs {
			r.end()
		}
	}()
	if t.stream.Load() == nil {
		if err := t.create(ctx, runs); err != nil {
			return err
		}
	}
	if s := t.stream.Load(); s != nil {
		if err := t.parse(ctx, s, runs); err != nil {
			return t.explain(err)
		}
	}
	if err := t.checkGaps(ctx, brokers, runs); err != nil {
		return err
	}
	if err := t.truncateAcross(ctx, brokers, runs); err != nil {
		return err
	}
	err := t.apply(ctx, runs)
	if s := t.stream.Load(); err != nil && s != nil {
		_, _ = s.Apply(context.WithoutCancel(ctx), stream.Event{Op: stream.Abort, Txn: openTxn}) // Only a stream that has stopped can fail.
	}
	return err
}

// parse changes the table for as long as that lets more of the runs fit.
func (t *topic) parse(ctx context.Context, s *stream.Stream, runs []*run) error {
	s.Freshen(ctx)
	for {
		layout := s.Layout()
		from := t.newReader(layout.Schema, keyOf(layout), orderOf(layout))
		err := parallel.Each(ctx, t.Env.Threads, runs, func(ctx context.Context, r *run) error {
			if err := r.read(ctx, from); err != nil {
				return err
			}
			t.build(r, layout)
			return nil
		})
		if err != nil {
			return err
		}
		again, err := t.learn(ctx, s, layout, runs)
		if err == nil && !again && len(from.key) > 0 {
			again, err = from.judgeKeys(ctx, someRows(runs))
		}
		if err != nil || !again {
			return err
		}
	}
}

func orderOf(layout *format.Layout) string {
	if layout.OrderColumn == 0 {
		return ""
	}
	return layout.Schema.NameOf(layout.OrderColumn)
}

func (t *topic) build(r *run, layout *format.Layout) {
	columns := slices.DeleteFunc(project.TakingOnlyNulls(layout.Schema), func(f schema.Field) bool { return layout.Rows.Generated[f.ID] != "" })
	r.build(project.WithDefaults(columns, layout.Rows), len(layout.Key) > 0, t.SkipLost)
}

func (t *topic) apply(ctx context.Context, runs []*run) error {
	pending, next := t.rejects.Begin(), t.at.clone()
	defer pending.Forget()
	result := t.result
	t.watchOrder()
	for _, r := range runs {
		if err := t.send(ctx, r); err != nil {
			return t.explain(err)
		}
		for i := range r.changes {
			switch c := &r.changes[i]; {
			case c.fault != nil:
				if err := t.reject(pending, c); err != nil {
					return err
				}
			case c.op == 0:
				result.RowsSkipped++
			default:
				if err := t.checkOrder(c); err != nil {
					return err
				}
				result.Changes++
			}
		}
		result.Records += int64(len(r.changes))
		last := r.records[len(r.records)-1]
		next.seek(last.Partition, last.Offset+1)
		if last.LeaderEpoch >= 0 {
			next.Epochs[last.Partition] = last.LeaderEpoch
		}
	}
	if t.hasAll(next) {
		next.Current = t.sight.time.UnixMilli()
	}
	if err := pending.Deliver(t.Rejects); err != nil {
		return err
	}
	if err := t.advance(ctx, next); err != nil {
		return err
	}
	t.result = result
	return nil
}

// send adds a run's events to the open transaction, without the rows that break the table's rules.
func (t *topic) send(ctx context.Context, r *run) error {
	for s := t.stream.Load(); len(r.events) > 0; t.build(r, s.Layout()) {
		_, err := s.Apply(ctx, r.events...)
		bad, isRow := errors.AsType[*source.RowError](err)
		if !isRow || !errors.Is(err, stream.ErrInvalid) || bad.Row < 1 {
			return err
		}
		c := &r.changes[r.origins[bad.Row-1]]
		if c.fault != nil {
			c.more = nil // Only the removal of what it replaces was left.
		}
		r.refuse(c, bad)
		if t.Rejects == nil {
			break
		}
	}
	return nil
}

// reject sets a bad record aside, or else returns the error that stops the follower.
func (t *topic) reject(pending *follow.Pending, c *change) error {
	record := c.record
	bad := &source.RowError{Place: source.Place{File: fmt.Sprintf("%s, partition %d", t.name, record.Partition), Row: record.Offset, Raw: string(record.Value)}}
	place := fmt.Sprintf("topic %s, offset %d", bad.File, record.Offset)
	if inner, isRow := errors.AsType[*source.RowError](c.fault); isRow {
		bad.Column = inner.Column
	}
	if t.Rejects != nil {
		bad.Err = &reject.Record{Err: rootOf(c.fault), Topic: t.name, Partition: record.Partition, Offset: record.Offset, Key: record.Key}
		if err := pending.Add(t.stream, bad); err != nil {
			return fmt.Errorf("%s: %w", place, err)
		}
		return nil
	}
	if bad.Column != "" {
		place += fmt.Sprintf(", column %q", bad.Column)
	}
	return option.Errorf("%s: %w; or set such records aside with {rejects FILE}", place, rootOf(c.fault))
}
