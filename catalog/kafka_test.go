package catalog_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/glueserver"
	"github.com/lakeweir/lakeweir/kafka"
)

func TestATopicIsFollowedIntoACatalog(t *testing.T) {
	eachCatalog(t, func(p place) {
		cluster := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t")))
		defer cluster.Close()
		producer := must(kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("t")))
		defer producer.Close()
		follow := func(records ...*kgo.Record) {
			p.check(producer.ProduceSync(p.Context(), records...).FirstErr())
			follower := must(kafka.NewFollower("kafka://"+cluster.ListenAddrs()[0], "", kafka.Options{
				Options: options, Namespace: p.connect().Namespace(p.prefix + "a"), StateDir: p.TempDir(), Once: true,
				Topics: []kafka.Topic{{Name: "t", Definition: lakeweir.Definition{Format: p.format, Key: []string{"id"}}}},
			}))
			results, err := follower.Run(p.Context())
			p.check(err)
			if got := results[0].Records; got != int64(len(records)) {
				p.Errorf("read %d records of %d", got, len(records))
			}
		}
		follow(kgo.StringRecord(`{"id":1}`), kgo.StringRecord(`{"id":2}`))
		follow(kgo.StringRecord(`{"id":1,"v":"a"}`), &kgo.Record{Key: []byte("2")})
		follow()
		p.want(p.open(), "1,a")
	})
}

func TestTwoTopicsDoNotShareATable(t *testing.T) {
	p := glueWith(t, glueserver.New())
	cluster := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t", "T")))
	defer cluster.Close()
	follow := func(excluded ...string) error {
		_, err := must(kafka.NewFollower("kafka://"+cluster.ListenAddrs()[0], "", kafka.Options{
			Options: options, Namespace: p.connect().Namespace("a"), StateDir: p.TempDir(), Once: true,
			Topics: []kafka.Topic{{Name: "*"}}, ExcludeTopics: excluded,
		})).Run(p.Context())
		return err
	}
	p.wantError(follow(), "would both be a.t in the catalog; leave one out with --exclude-topics")
	p.check(follow("T"))
}
