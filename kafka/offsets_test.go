package kafka_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/kafka"
)

// sendIDs sends a row for each, to the partitions in turn.
func (f *fixture) sendIDs(ids ...int) {
	f.Helper()
	f.produce(lists.Map(ids, func(id int) *kgo.Record { return record(int32(id%3), fmt.Sprintf(`{"id":%d}`, id)) })...)
}

func TestOnlyCommittedTransactionsAreReadAndTheGroupIsTold(t *testing.T) {
	f := oneKind(t)
	begin := func(name string, id int) *kgo.Client {
		client := f.client(kgo.TransactionalID(name))
		f.check(client.BeginTransaction())
		f.check(client.ProduceSync(f.Context(), record(0, fmt.Sprintf(`{"id":%d}`, id))).FirstErr())
		return client
	}
	f.check(begin("a", 1).EndTransaction(f.Context(), kgo.TryCommit))
	// The aborted record is the last that can be read, and its mark lies behind the open one.
	aborted, open := begin("b", 2), begin("c", 3)
	f.check(aborted.EndTransaction(f.Context(), kgo.TryAbort))
	f.options.Group = "watched"
	f.once()
	f.want("1")
	f.check(open.EndTransaction(f.Context(), kgo.TryCommit))
	f.once()
	f.want("1", "3")
	told, err := kadm.NewClient(f.producer).FetchOffsets(f.Context(), "watched")
	f.check(err)
	if offset, _ := told.Lookup("t", 0); offset.At != 6 {
		f.Fatalf("the group is at %d", offset.At)
	}
}

func (f *fixture) restore(to *lakeweir.Snapshot) {
	f.Helper()
	_, err := f.table("t").Restore(f.Context(), to, lakeweir.RestoreOptions{})
	f.check(err)
}

func TestARestoredTableGetsItsRecordsAgain(t *testing.T) {
	eachKind(t, func(f *fixture) {
		f.sendIDs(1, 2)
		f.once()
		earlier := f.snapshot()
		f.sendIDs(3, 4)
		f.once()
		f.restore(earlier)
		f.want("1", "2")
		follower := f.start()
		f.awaitRows("1", "2", "3", "4")
		f.restore(earlier) // under an idle follower
		f.awaitRows("1", "2", "3", "4")
		f.restore(earlier)
		f.sendIDs(5)
		f.awaitRows("1", "2", "3", "4", "5")
		f.check(follower.stop())
	})
}

func TestAFollowerNoticesThatARestoreIsUndone(t *testing.T) {
	eachFormat(t, func(f *fixture) {
		f.send(0, `{"id":1}`)
		f.once()
		earlier := f.snapshot()
		f.send(0, `{"id":2,"v":"b"}`)
		f.once()
		later := f.snapshot()
		f.restore(earlier)
		follower := f.start()
		f.awaitRows("1,null", "2,b")
		f.restore(later) // the same offsets, but v is another column
		f.send(0, `{"id":3,"v":"c"}`)
		f.awaitRows("1,null", "2,b", "3,c")
		f.check(follower.stop())
	})
}

func TestATableThatGoesBackToBeforeItWasFollowedIsRefused(t *testing.T) {
	eachKind(t, func(f *fixture) {
		f.declare("id long")
		_, err := f.table("t").Create(f.Context(), *f.definition())
		f.check(err)
		_, err = f.table("t").Load(f.Context(), []string{"-"}, lakeweir.LoadOptions{Input: lakeweir.InputOptions{Stdin: strings.NewReader("id\n0\n")}})
		f.check(err)
		unfollowed := f.snapshot()
		f.sendIDs(1)
		f.once()
		f.restore(unfollowed)
		f.refuses("whose offsets are not known", "--skip-lost")
		f.options.SkipLost = true
		f.once()
		f.want("0", "1")
	})
}

func TestOfTwoFollowersOneGivesWay(t *testing.T) {
	eachKind(t, func(f *fixture) {
		f.sendIDs(0)
		first := f.start()
		f.awaitRows("0")
		f.refuses("another stream has the table")
		f.options.StateDir = f.TempDir() // as on another machine
		second, want := f.start(), []string{"0"}
		f.await("one to stop", func() bool {
			f.sendIDs(len(want))
			want = append(want, fmt.Sprint(len(want)))
			return first.ended() || second.ended()
		})
		f.wantError(errors.Join(first.stop(), second.stop()), "another stream has the table")
		f.once()
		f.want(want...)
	})
}

func TestProcessesShareATopicAndTheirNumberCanChange(t *testing.T) {
	eachFormat(t, func(f *fixture) {
		f.sendIDs(0, 1, 2)
		f.options.Share, f.options.Shares = 2, 2
		second := f.start()
		f.options.Share = 1
		first := f.start()
		f.sendIDs(3, 4, 5)
		f.awaitRows("0", "1", "2", "3", "4", "5")
		f.check(first.stop())
		f.options.Share, f.options.Shares = 3, 3
		f.once()
		f.sendIDs(6, 7, 8)
		f.await("the old share to stop", second.ended)
		f.once()
		f.want("0", "1", "2", "3", "4", "5", "8")
		f.options.Share, f.options.Shares = 0, 0
		f.once()
		f.want("0", "1", "2", "3", "4", "5", "6", "7", "8")
		f.options.Share, f.options.Shares, f.definition().Key, f.root = 1, 2, []string{"id"}, f.TempDir()
		f.refuses("--share")
	})
}

func TestRecordsThatAreGoneStopTheFollowerWithAWayOut(t *testing.T) {
	eachFormat(t, func(f *fixture) {
		f.sendIDs(0)
		f.once()
		f.sendIDs(3, 6)
		f.check(f.cluster.DeleteRecords("t", 0, 2))
		f.refuses("offsets 1 to 1 of partition 0", "--skip-lost", "--copy-again")
		if _, err := f.try(); !errors.Is(err, kafka.ErrLostPosition) {
			f.Fatalf("%v is of another kind", err)
		}
		f.options.SkipLost = true
		f.once()
		f.options.SkipLost = false
		f.once()
		f.want("0", "6")

		follower := f.start()
		f.sendIDs(1)
		f.awaitRows("0", "1", "6")
		f.check(f.cluster.DeleteTopic("t"))
		f.check(f.cluster.CreateTopic("t", 3, nil))
		f.producer = f.client()
		f.sendIDs(9, 12, 15, 18)
		f.await("the follower to stop", follower.ended)
		f.wantError(follower.err, "made anew")
		f.refuses("made anew")
		f.want("0", "1", "6")
		f.options.CopyAgain = true
		f.once()
		f.want("9", "12", "15", "18")
	})
}

func TestNewPartitionsAndTopicsAreTakenUpAndLagIsShown(t *testing.T) {
	f := oneKind(t)
	f.options.Topics[0].Name, f.options.ExcludeTopics, f.options.Start = "t*", []string{"*x"}, "end"
	f.sendIDs(0)
	follower := f.start()
	f.await("the metrics", func() bool { return strings.Contains(follower.get("/metrics"), `lakeweir_lag_records{table="t"} 0`) })
	f.sendIDs(1)
	f.awaitRows("1")
	_, err := kadm.NewClient(f.producer).CreatePartitions(f.Context(), 1, "t")
	f.check(err)
	f.producer = f.client()
	f.send(3, `{"id":2}`)
	for _, topic := range []string{"tx", "t2"} {
		f.check(f.cluster.CreateTopic(topic, 1, nil))
		f.produce(&kgo.Record{Topic: topic, Value: []byte(`{"a":1}`)})
	}
	f.awaitRows("1", "2")
	f.await("the new topic", func() bool { return len(f.rows("t2")) == 1 })
	if got := follower.get("/v1/tables/t2/rows"); got != "{\"a\":1}\n" || f.rows("tx") != nil {
		f.Fatalf("got %s and %q", got, f.rows("tx"))
	}
	f.check(follower.stop())
}

func TestAStartHoldsFromTheFirstRun(t *testing.T) {
	f := oneKind(t)
	old := record(0, `{"id":1}`)
	old.Timestamp = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	f.produce(old)
	f.sendIDs(3)
	f.options.Start = "end"
	f.once()
	f.sendIDs(6)
	f.once()
	f.sendIDs(9)
	f.once()
	f.want("6", "9")
	f.options.Start, f.root = "2021-01-01", t.TempDir()
	f.once()
	f.want("3", "6", "9")
	f.options.Topics[0].Name = "u"
	f.refuses("no topic u")
}

func TestStoredOffsetsOpen(t *testing.T) {
	f := oneKind(t)
	f.sendIDs(0, 1, 3)
	f.options.Start = "end"
	golden, err := os.ReadFile("../testdata/stored/kafka-1/offsets.json")
	f.check(err)
	f.check(os.MkdirAll(f.root+"/_lakeweir/kafka", 0o777))
	later := strings.Replace(string(golden), `"version":1`, `"version":99`, 1)
	f.check(os.WriteFile(f.root+"/_lakeweir/kafka/t.start", []byte(later), 0o666))
	f.refuses("later release", "upgrade")
	f.check(os.WriteFile(f.root+"/_lakeweir/kafka/t.start", golden, 0o666))
	f.once()
	f.want("1", "3")
}
