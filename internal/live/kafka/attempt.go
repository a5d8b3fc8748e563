package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/live/follow"
)

// attempt reads a fixed set of partitions, from where their tables stand. When the set
// changes, or a table goes back, the next one takes over.
type attempt struct {
	*Follower
	cluster  *cluster
	consumer *kgo.Client
	active   map[string]*topic

	// job is the look at the brokers that is under way, and sights what it has found.
	job      *follow.Job
	sights   map[string]sight
	looks    int
	nextLook time.Time
	// fetched is set if records have come since the last look.
	fetched map[string]bool
}

func (f *Follower) attempt(ctx context.Context) error {
	client, err := kgo.NewClient(f.client...)
	if err != nil {
		return err
	}
	defer client.Close()
	a := &attempt{Follower: f, cluster: &cluster{client, kadm.NewClient(client)}, active: map[string]*topic{}, fetched: map[string]bool{}}
	if err := a.prepare(ctx); err != nil {
		return err
	}
	if a.consumer, err = kgo.NewClient(a.consuming()...); err != nil {
		return err
	}
	err = a.consume(ctx)
	a.consumer.Close()
	a.stopLooking()
	if err != nil && (ctx.Err() == nil || !errors.Is(err, ctx.Err())) {
		return err
	}
	return cmp.Or(a.finish(context.WithoutCancel(ctx)), err)
}

func (a *attempt) prepare(ctx context.Context) error {
	sights, err := a.cluster.survey(ctx, a.Options)
	if !a.connected && errors.Is(err, io.EOF) {
		return option.Errorf("%w: the broker hung up, as one does that wants {kafka-tls}, {sasl} or another password", err)
	}
	if err != nil {
		return err
	}
	if len(sights) == 0 && a.Once && !a.connected {
		return option.Errorf("the brokers have no such topic, or hide it from this user; check {topics}")
	}
	for name, t := range a.topics {
		if _, stays := sights[name]; !stays {
			t.stream.Log.Warn("the topic is gone")
			a.Served.Forget(name)
		}
	}
	a.Served.Observe(follow.AllTables, time.Now(), 0)
	for name, s := range sights {
		if a.active[name], err = a.topicNamed(ctx, name); err != nil {
			return err
		}
		a.active[name].see(s)
	}
	a.connected, a.nextLook = true, time.Now().Add(follow.LookEvery)
	if err := a.eachTopic(func(t *topic) error { return t.prepare(ctx, a.cluster) }); err != nil {
		return err
	}
	a.Env.Log.Info("following", "topics", len(sights))
	return a.notePatterns(ctx)
}

func (a *attempt) eachTopic(work func(*topic) error) error {
	return follow.Each(slices.Collect(maps.Values(a.active)), work)
}

func (a *attempt) consuming() []kgo.Opt {
	offsets := map[string]map[int32]kgo.Offset{}
	for name, t := range a.active {
		for _, partition := range t.partitions() {
			offset := kgo.NewOffset().At(t.at.Next[partition])
			if epoch, known := t.at.Epochs[partition]; known {
				offset = offset.WithEpoch(epoch)
			}
			if offsets[name] == nil {
				offsets[name] = map[int32]kgo.Offset{}
			}
			offsets[name][partition] = offset
		}
	}
	// A fetch is outside the budget, and may be a tenth of its size until it is decompressed.
	fetchBytes := int32(min(a.Env.Budget.Limit()/256, 4<<20))
	return append(slices.Clip(a.client),
		kgo.ConsumePartitions(offsets), kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.WithPools(pools{}),
		// The marks that end transactions have offsets too, which the position must pass.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxPartitionBytes(fetchBytes/2),
		kgo.MaxConcurrentFetches(4), kgo.FetchMaxWait(250*time.Millisecond))
}

// wakeEvery is how soon an idle follower notices that a look has ended.
const wakeEvery = 100 * time.Millisecond

func (a *attempt) consume(ctx context.Context) error {
	for !a.caughtUp() {
		waiting, cancel := context.WithTimeout(ctx, wakeEvery)
		fetches := a.consumer.PollFetches(waiting)
		cancel()
		err := cmp.Or(ctx.Err(), a.take(ctx, fetches))
		if err == nil {
			err = a.tend(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) caughtUp() bool {
	if !a.Once {
		return false
	}
	for _, t := range a.active {
		if !t.caughtUp() {
			return false
		}
	}
	return true
}

func (a *attempt) take(ctx context.Context, fetches kgo.Fetches) error {
	for _, failure := range fetches.Errors() {
		if t := a.active[failure.Topic]; t != nil {
			return t.fetchFailed(ctx, failure)
		}
		if !errors.Is(failure.Err, context.DeadlineExceeded) && !errors.Is(failure.Err, context.Canceled) {
			return judge(failure.Err)
		}
	}
	records := map[string][][]*kgo.Record{}
	for _, fetch := range fetches {
		for _, fetched := range fetch.Topics {
			if t := a.active[fetched.Topic]; t != nil && !t.at.isOf(sight{id: fetched.TopicID}) {
				return follow.ErrRestart
			}
			for _, partition := range fetched.Partitions {
				if len(partition.Records) > 0 {
					records[fetched.Topic] = append(records[fetched.Topic], partition.Records)
				}
			}
		}
	}
	for name, partitions := range records {
		a.fetched[name] = true
		if err := a.active[name].take(ctx, a.cluster, partitions); err != nil {
			return err
		}
	}
	fetches.EachRecord((*kgo.Record).Recycle)
	return nil
}

// fetchFailed leaves offsets that are out of range to the next attempt, which says why they are.
func (t *topic) fetchFailed(ctx context.Context, failure kgo.FetchError) error {
	loss, isLoss := errors.AsType[*kgo.ErrDataLoss](failure.Err)
	if !isLoss {
		return judge(fmt.Errorf("%s, partition %d: %w", t.name, failure.Partition, failure.Err))
	}
	err := t.lose("the brokers have lost or replaced offsets %d to %d of partition %d, which were read", loss.ResetTo, loss.ConsumedTo, loss.Partition)
	if err != nil {
		return err
	}
	next := t.at.clone()
	next.seek(loss.Partition, min(loss.ResetTo, next.Next[loss.Partition]))
	return cmp.Or(t.advance(ctx, next), follow.ErrRestart)
}

// tend starts a look when one is due, and acts on one that has ended.
func (a *attempt) tend(ctx context.Context) error {
	if a.job == nil && time.Now().After(a.nextLook) {
		flushed := a.untoldOffsets()
		a.job = follow.Start(ctx, func(ctx context.Context) (err error) {
			if a.sights, err = a.cluster.survey(ctx, a.Options); err == nil {
				a.tell(ctx, flushed)
			}
			return err
		})
	}
	if a.job == nil || !a.job.FinishesIn(0) {
		return nil
	}
	err := a.job.Wait()
	a.job, a.nextLook = nil, time.Now().Add(follow.LookEvery)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return a.adapt(ctx)
}

func (a *attempt) stopLooking() {
	if a.job != nil {
		a.job.Stop()
		_ = a.job.Wait() // The next attempt looks for itself.
	}
}

// adapt also asks one table, in turn, whether it has gone back.
func (a *attempt) adapt(ctx context.Context) error {
	if len(a.sights) != len(a.active) {
		return follow.ErrRestart
	}
	a.looks++
	for i, name := range slices.Sorted(maps.Keys(a.active)) {
		t, now := a.active[name], a.sights[name]
		if len(now.partitions) != len(t.sight.partitions) || !t.at.isOf(now) {
			return follow.ErrRestart
		}
		if t.stream.Load() != nil {
			if err := t.explain(t.stream.Check(ctx, i == a.looks%len(a.active))); err != nil {
				return err
			}
		}
		next := t.at.clone()
		for _, partition := range t.partitions() {
			// What the look before saw has had the time to come.
			if from := next.Next[partition]; !a.fetched[name] && from < t.sight.partitions[partition].stable {
				to, err := a.cluster.skipEmpty(ctx, name, now, partition, from)
				if err != nil {
					return err
				}
				if to > from {
					next.seek(partition, to)
				}
			}
		}
		t.see(now)
		if err := t.advance(ctx, next); err != nil {
			return err
		}
	}
	clear(a.fetched)
	return nil
}

// finish flushes, and tells the group.
func (a *attempt) finish(ctx context.Context) error {
	err := a.eachTopic(func(t *topic) error {
		s := t.stream.Load()
		if s == nil {
			return nil
		}
		return t.explain(cmp.Or(s.Flush(ctx), s.CheckPosition(ctx)))
	})
	if err == nil {
		a.tell(ctx, a.untoldOffsets())
	}
	return err
}

// untoldOffsets returns the flushed positions that the group has not been given.
func (a *attempt) untoldOffsets() map[*topic]string {
	untold := map[*topic]string{}
	for _, t := range a.active {
		if s := t.stream.Load(); s != nil && s.Status().FlushedPayload != t.told {
			untold[t] = s.Status().FlushedPayload
		}
	}
	return untold
}

func (a *attempt) tell(ctx context.Context, payloads map[*topic]string) {
	var offsets kadm.Offsets
	for t, payload := range payloads {
		flushed, _ := parsePosition([]byte(payload)) // The stream was opened with one, and given others.
		for partition, next := range flushed.Next {
			offsets.AddOffset(t.name, partition, next, -1)
		}
	}
	if len(offsets) == 0 {
		return
	}
	err := a.cluster.tell(ctx, a.Group, offsets)
	if err != nil && !a.untold && ctx.Err() == nil {
		a.Env.Log.Warn("the consumer group was not told the offsets, so only the lag that it shows is wrong", "group", a.Group, "error", err)
	}
	if a.untold = err != nil; err == nil {
		for t, payload := range payloads {
			t.told = payload
		}
	}
}
