package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// fakeKafka returns the address of a cluster with topics of one partition, and their records as KEY|VALUE.
func fakeKafka(t *testing.T, topics map[string][]string) string {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, slices.Collect(maps.Keys(topics))...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for topic, lines := range topics {
		for _, line := range lines {
			key, value, _ := strings.Cut(strings.TrimSpace(line), "|")
			record := &kgo.Record{Topic: topic, Key: []byte(key)}
			if value != "" {
				record.Value = []byte(value)
			}
			if err := client.ProduceSync(t.Context(), record).FirstErr(); err != nil {
				t.Fatal(err)
			}
		}
	}
	return cluster.ListenAddrs()[0]
}

// exampleKafka has a topic for each file of examples/kafka.
func exampleKafka(t *testing.T) string {
	files, _ := filepath.Glob(repository + "/examples/kafka/*.txt")
	topics := map[string][]string{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		topics[strings.TrimSuffix(filepath.Base(file), ".txt")] = slices.Collect(strings.Lines(string(text)))
	}
	return fakeKafka(t, topics)
}

func TestTheFlagsOfFollowDescribeEachTopic(t *testing.T) {
	t.Parallel()
	rows := []string{`1|{"id":1,"n":2,"zip":10}`, `1|{"id":1,"n":1,"zip":20}`}
	address := fakeKafka(t, map[string][]string{"a.plain": rows, "a.keyed": rows, "a.hidden": rows})
	ran := shell(t, t.TempDir(), fmt.Sprintf(`
		lakeweir follow kafka://%s lake --once --topics 'a.*' --exclude-topics a.hidden --key a.keyed=id --order-column a.keyed=n \
			--column-type 'zip string' --sort-by 'a.plain=n' --record-columns offset --value-format json --evolve=false \
			--start beginning --group watchers --share 1/1 --skip-lost --format delta 2> /dev/null
		ls lake
		lakeweir scan lake/a.plain --output-format jsonl
		lakeweir scan lake/a.keyed --output-format jsonl`, address))
	const want = `a.keyed: read 2 records, applied 2 changes
a.plain: read 2 records, applied 2 changes
a.keyed
a.plain
{"id":1,"n":1,"zip":"20","_kafka_offset":1}
{"id":1,"n":2,"zip":"10","_kafka_offset":0}
{"id":1,"n":2,"zip":"10","_kafka_offset":0}
`
	if ran.printed != want {
		t.Errorf("got\n%s", ran.printed)
	}
	for flags, want := range map[string]string{
		"--tables t": "--tables is for PostgreSQL", "--key b=id": "not among --topics", "--share 1": "such as 2/3",
		"--kafka-ca none": "none", "--kafka-cert none --kafka-key none": "none", "--sasl plain": "KAFKA_USERNAME", "--kafka-tls": "Kafka: ",
		"--schema-registry none": "no URL", "--envelope debezium": "no event of Debezium's",
		"--epoch-unit ms": "need --envelope", "--unavailable-value x": "need --envelope",
	} {
		ran := shell(t, t.TempDir(), fmt.Sprintf("lakeweir follow kafka://%s lake --once --topics a.plain %s", address, flags))
		if !ran.failed || !strings.Contains(ran.printed, want) {
			t.Errorf("%s: got %s, want %s", flags, ran.printed, want)
		}
	}
}
