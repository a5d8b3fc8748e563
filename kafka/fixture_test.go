package kafka_test

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/kafka"
)

// fixture has a cluster with the topic t, of three partitions, and a place for its table.
type fixture struct {
	*testing.T
	cluster  *kfake.Cluster
	producer *kgo.Client
	root     string
	options  kafka.Options
}

func newFixture(t *testing.T, kind lakeweir.Definition, options ...kfake.Opt) *fixture {
	f := &fixture{T: t, root: t.TempDir()}
	var err error
	f.cluster, err = kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(3, "t"))...)
	f.check(err)
	t.Cleanup(f.cluster.Close)
	f.producer = f.client()
	f.options = kafka.Options{Topics: []kafka.Topic{{Name: "t", Definition: kind}}, FlushEvery: 10 * time.Millisecond}
	f.options.Logger = slog.New(slog.DiscardHandler)
	return f
}

func eachKind(t *testing.T, test func(*fixture)) {
	kinds := maps.Clone(lake.Kinds)
	kinds["both"] = lakeweir.Definition{Format: lakeweir.Both}
	each(t, kinds, test)
}

// eachFormat is for a test that waits for the follower's looks at the brokers.
func eachFormat(t *testing.T, test func(*fixture)) {
	each(t, map[string]lakeweir.Definition{"iceberg": {}, "delta": {Format: lakeweir.Delta}}, test)
}

func each(t *testing.T, kinds map[string]lakeweir.Definition, test func(*fixture)) {
	t.Parallel()
	for name, kind := range kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, kind))
		})
	}
}

func oneKind(t *testing.T) *fixture {
	t.Parallel()
	return newFixture(t, lakeweir.Definition{})
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(f.cluster.ListenAddrs()...), kgo.DefaultProduceTopic("t"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond))...)
	f.check(err)
	f.Cleanup(client.Close)
	return client
}

func (f *fixture) definition() *lakeweir.Definition { return &f.options.Topics[0].Definition }

func (f *fixture) declare(columns string) {
	var err error
	f.definition().Schema, err = lakeweir.ParseSchema(columns)
	f.check(err)
}

// record makes one of KEY|VALUE or VALUE. One with nothing after its key is a tombstone.
func record(partition int32, text string) *kgo.Record {
	key, value, hasKey := strings.Cut(text, "|")
	switch {
	case !hasKey:
		return &kgo.Record{Partition: partition, Value: []byte(text)}
	case value == "":
		return &kgo.Record{Partition: partition, Key: []byte(key)}
	default:
		return &kgo.Record{Partition: partition, Key: []byte(key), Value: []byte(value)}
	}
}

func (f *fixture) produce(records ...*kgo.Record) {
	f.Helper()
	f.check(f.producer.ProduceSync(f.Context(), records...).FirstErr())
}

func (f *fixture) send(partition int32, texts ...string) {
	f.Helper()
	f.produce(lists.Map(texts, func(text string) *kgo.Record { return record(partition, text) })...)
}

func (f *fixture) follower(o kafka.Options) *kafka.Follower {
	f.Helper()
	follower, err := kafka.NewFollower("kafka://"+strings.Join(f.cluster.ListenAddrs(), ","), f.root, o)
	f.check(err)
	return follower
}

func (f *fixture) try() ([]kafka.TableResult, error) {
	f.Helper()
	o := f.options
	o.Once = true
	ctx, cancel := context.WithTimeout(f.Context(), 2*time.Minute)
	defer cancel()
	return f.follower(o).Run(ctx)
}

func (f *fixture) once() kafka.TableResult {
	f.Helper()
	results, err := f.try()
	f.check(err)
	return results[0]
}

func (f *fixture) refuses(phrases ...string) {
	f.Helper()
	_, err := f.try()
	f.wantError(err, phrases...)
}

func (f *fixture) wantError(err error, phrases ...string) {
	f.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			f.Fatalf("got %v, want an error with %s", err, phrase)
		}
	}
}

// running is a follower that goes on until it is stopped.
type running struct {
	*kafka.Follower
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func (f *fixture) start() *running {
	ctx, cancel := context.WithCancel(context.Background())
	r := &running{Follower: f.follower(f.options), cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		_, r.err = r.Run(ctx)
	}()
	f.Cleanup(func() { _ = r.stop() })
	return r
}

func (r *running) stop() error {
	r.cancel()
	<-r.done
	return r.err
}

func (r *running) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (r *running) get(path string) string {
	request, answer := httptest.NewRequestWithContext(context.Background(), http.MethodGet, "http://localhost"+path, nil), httptest.NewRecorder()
	request.RemoteAddr = "127.0.0.1:1"
	r.Handler("").ServeHTTP(answer, request)
	return answer.Body.String()
}

func (f *fixture) await(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("waited in vain for %s; the rows are %q", what, f.rows("t"))
		}
	}
}

func (f *fixture) table(topic string) *lakeweir.Table {
	table, err := lakeweir.Open(filepath.Join(f.root, topic), f.options.Options)
	f.check(err)
	return table
}

func (f *fixture) snapshot() *lakeweir.Snapshot {
	f.Helper()
	snapshot, err := f.table("t").Snapshot(f.Context())
	f.check(err)
	return snapshot
}

// rows returns none where there is no table.
func (f *fixture) rows(topic string) []string {
	snapshot, err := f.table(topic).Snapshot(f.Context())
	if errors.Is(err, lakeweir.ErrNoTable) {
		return nil
	}
	f.check(err)
	reader, err := snapshot.Scan(f.Context(), lakeweir.ScanOptions{})
	f.check(err)
	lines, err := lake.Lines(reader)
	f.check(err)
	slices.Sort(lines)
	return lines
}

func (f *fixture) has(rows ...string) bool {
	return slices.Equal(f.rows("t"), slices.Sorted(slices.Values(rows)))
}

func (f *fixture) want(rows ...string) {
	f.Helper()
	if !f.has(rows...) {
		f.Fatalf("the rows are\n%s\nwant\n%s", strings.Join(f.rows("t"), "\n"), strings.Join(rows, "\n"))
	}
}

func (f *fixture) awaitRows(rows ...string) {
	f.Helper()
	f.await(strings.Join(rows, " "), func() bool { return f.has(rows...) })
}

func (f *fixture) wantColumns(want string) {
	f.Helper()
	columns, err := schema.FromArrow(f.snapshot().Definition().Schema)
	f.check(err)
	if columns.String() != want {
		f.Fatalf("the columns are\n%s\nwant\n%s", columns, want)
	}
}
