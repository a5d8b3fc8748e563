package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/retry"
)

// cluster asks the brokers about topics. It is safe for concurrent use.
type cluster struct {
	client *kgo.Client
	admin  *kadm.Client
}

// sight is a topic as the brokers had it at a time.
type sight struct {
	time    time.Time
	cluster string
	id      kadm.TopicID
	// partitions is in the order of their numbers.
	partitions []extent
}

// extent is the offsets that a partition has. Those from stable on wait for a transaction to end.
type extent struct {
	leader             int32
	first, stable, end int64
}

// identity tells a topic from another of its name, as far as the brokers can.
func (s sight) identity() string { return identityOf(s.id) }

func identityOf(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return hex.EncodeToString(id[:])
}

// patience is how long the brokers may take to answer a question.
const patience = 20 * time.Second

// judge marks a failure as passing, unless the brokers refuse us.
func judge(err error) error {
	refusal, isRefusal := errors.AsType[*kerr.Error](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return option.Errorf("Kafka: %w; check {sasl}, KAFKA_USERNAME and KAFKA_PASSWORD", err)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return option.Errorf("Kafka: %w; give the authority's certificate with {kafka-ca FILE}", err)
	case isRefusal && !refusal.Retriable && !errors.Is(err, kerr.OffsetOutOfRange) && !errors.Is(err, kerr.UnknownServerError):
		return fmt.Errorf("Kafka: %w", err) //nolint:staticcheck // it is a name
	default:
		return retry.Passing(fmt.Errorf("Kafka: %w", err)) //nolint:staticcheck // it is a name
	}
}

// survey describes the topics that are wanted.
func (c *cluster) survey(ctx context.Context, o Options) (map[string]sight, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var asked []string
	if !slices.ContainsFunc(o.Topics, Topic.isPattern) {
		asked = lists.Map(o.Topics, func(t Topic) string { return t.Name })
	}
	began := time.Now()
	metadata, err := c.admin.Metadata(ctx, asked...)
	if err != nil {
		return nil, judge(err)
	}
	sights := map[string]sight{}
	for name, t := range metadata.Topics {
		if _, wanted := o.wants(name); !wanted || errors.Is(t.Err, kerr.UnknownTopicOrPartition) {
			continue
		}
		if t.Err != nil {
			return nil, judge(fmt.Errorf("%s: %w", name, t.Err))
		}
		s := sight{time: began, cluster: metadata.Cluster, id: t.ID}
		for _, p := range t.Partitions.Sorted() {
			s.partitions = append(s.partitions, extent{leader: p.Leader})
		}
		sights[name] = s
	}
	for _, t := range o.Topics {
		if _, found := sights[t.Name]; !found && !t.isPattern() {
			return nil, retry.Passing(option.Errorf("the brokers have no topic %s, or hide it from this user; check {topics}", t.Name))
		}
	}
	return sights, c.measure(ctx, sights)
}

func (c *cluster) measure(ctx context.Context, sights map[string]sight) error {
	if len(sights) == 0 {
		return nil
	}
	names := slices.Collect(maps.Keys(sights))
	first, firstErr := c.admin.ListStartOffsets(ctx, names...)
	stable, stableErr := c.admin.ListCommittedOffsets(ctx, names...)
	last, lastErr := c.admin.ListEndOffsets(ctx, names...)
	err := cmp.Or(firstErr, stableErr, lastErr)
	for name, s := range sights {
		for i := range s.partitions {
			p := &s.partitions[i]
			p.first, firstErr = offsetIn(first, name, i)
			p.stable, stableErr = offsetIn(stable, name, i)
			p.end, lastErr = offsetIn(last, name, i)
			err = cmp.Or(err, firstErr, stableErr, lastErr)
		}
	}
	return judge(err)
}

func offsetIn(listed kadm.ListedOffsets, topic string, partition int) (int64, error) {
	found, isListed := listed.Lookup(topic, int32(partition))
	if !isListed || found.Err != nil || found.Offset < 0 {
		return 0, fmt.Errorf("%s, partition %d: %w", topic, partition, cmp.Or(found.Err, error(kerr.OffsetNotAvailable)))
	}
	return found.Offset, nil
}

// offsetsAt returns each partition's first offset at or after a time, or else its end.
func (c *cluster) offsetsAt(ctx context.Context, topic string, s sight, at time.Time) ([]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	listed, err := c.admin.ListOffsetsAfterMilli(ctx, at.UnixMilli(), topic)
	offsets := make([]int64, len(s.partitions))
	for i := 0; i < len(offsets) && err == nil; i++ {
		offsets[i], err = offsetIn(listed, topic, i)
		// The library asks for the end afterwards, which may be past a record that has come since.
		offsets[i] = min(offsets[i], s.partitions[i].end)
	}
	return offsets, judge(err)
}

// skipEmpty returns the offset after those from one on that hold no record: they were
// compacted away, or aborted. The consumer passes them too, but does not say so.
func (c *cluster) skipEmpty(ctx context.Context, topic string, s sight, partition int32, from int64) (int64, error) {
	const most = 1 << 20
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = partition, from, most
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes, request.IsolationLevel = most, 1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: s.id, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	answer, err := request.RequestWith(ctx, c.client.Broker(int(s.partitions[partition].leader)))
	if err != nil || len(answer.Topics) != 1 || len(answer.Topics[0].Partitions) != 1 {
		return from, judge(err)
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted(), Topic: topic, Partition: partition}
	fetched, next := kgo.ProcessFetchPartition(options, &answer.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil || len(fetched.Records) > 0 {
		return from, judge(fetched.Err)
	}
	return max(from, next), nil
}

// tombstoneLife returns how long a compacted topic keeps tombstones. It is 0 for any other, and
// if this user may not know.
func (c *cluster) tombstoneLife(ctx context.Context, topic string) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	described, err := c.admin.DescribeTopicConfigs(ctx, topic)
	if errors.As(err, new(*kadm.AuthError)) {
		return 0, nil
	}
	settings := map[string]string{}
	for _, resource := range described {
		for _, setting := range resource.Configs {
			settings[setting.Key] = setting.MaybeValue()
		}
	}
	millis, parseErr := strconv.ParseInt(settings["delete.retention.ms"], 10, 64)
	if parseErr != nil || !strings.Contains(settings["cleanup.policy"], "compact") {
		return 0, judge(err)
	}
	return time.Duration(min(max(millis, 1), math.MaxInt64/int64(time.Millisecond))) * time.Millisecond, nil
}

// tell stores offsets as a consumer group's.
func (c *cluster) tell(ctx context.Context, group string, offsets kadm.Offsets) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return c.admin.CommitAllOffsets(ctx, group, offsets)
}
