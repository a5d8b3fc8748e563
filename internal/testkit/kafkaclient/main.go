// Command kafkaclient is the other side of a real broker, for the interop tests and the benchmarks.
//
//	kafkaclient ADDRESS create TOPIC PARTITIONS
//	kafkaclient ADDRESS send TOPIC            lines of KEY, a tab and VALUE; or of commit or abort
//	kafkaclient ADDRESS fill TOPIC COUNT KEYS events of about 300 bytes, and prints what they add up to
//	kafkaclient ADDRESS drop TOPIC COUNT      reads committed records, and does nothing with them
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	address, verb, topic := os.Args[1], os.Args[2], os.Args[3]
	var numbers [2]int
	for i, text := range os.Args[4:] {
		numbers[i], _ = strconv.Atoi(text)
	}
	options := map[string][]kgo.Opt{
		"send": {kgo.TransactionalID(topic)},
		"drop": {kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted())},
	}[verb]
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(address), kgo.DefaultProduceTopic(topic))...)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	switch verb {
	case "create":
		_, err = kadm.NewClient(client).CreateTopic(ctx, int32(numbers[0]), 1, nil, topic)
	case "send":
		err = send(ctx, client)
	case "fill":
		err = fill(ctx, client, numbers[0], numbers[1])
	default:
		for seen := 0; seen < numbers[0] && err == nil; {
			fetches := client.PollFetches(ctx)
			seen, err = seen+fetches.NumRecords(), fetches.Err()
		}
	}
	if err != nil {
		log.Fatal(err)
	}
}

// send makes a tombstone of a line without a value.
func send(ctx context.Context, client *kgo.Client) error {
	var records []*kgo.Record
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		if key, value, isRecord := strings.Cut(lines.Text(), "\t"); isRecord {
			records = append(records, &kgo.Record{Key: []byte(key)})
			if value != "" {
				records[len(records)-1].Value = []byte(value)
			}
			continue
		}
		if err := client.BeginTransaction(); err != nil {
			return err
		}
		err := client.ProduceSync(ctx, records...).FirstErr()
		if err := errors.Join(err, client.EndTransaction(ctx, lines.Text() == "commit")); err != nil {
			return err
		}
		records = nil
	}
	return lines.Err()
}

// fill gives each event its own id if there are no keys. It prints the rows that a table then has, and the sum of their seq.
func fill(ctx context.Context, client *kgo.Client, count, keys int) error {
	chance, began := rand.New(rand.NewPCG(1, 1)), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	pick := func(words ...string) string { return words[chance.IntN(len(words))] }
	latest, sent := make([]int, max(keys, count)), kgo.AbortingFirstErrPromise(client)
	for seq := 1; seq <= count; seq++ {
		id := seq - 1
		if keys > 0 {
			id = chance.IntN(keys)
		}
		latest[id] = seq
		value := fmt.Appendf(nil, `{"id":%d,"seq":%d,"at":%q,"user":%d,"session":"%016x%016x","kind":%q,"country":%q,`+
			`"url":"https://shop.example/products/%d?from=%s","agent":"Mozilla/5.0 (%s) Gecko/20100101","amount":%.2f,"paid":%t}`,
			id, seq, began.Add(time.Duration(seq)*time.Millisecond).Format("2006-01-02T15:04:05.000Z"), chance.IntN(1_000_000), chance.Uint64(), chance.Uint64(),
			pick("view", "click", "cart", "order"), pick("NO", "DE", "US", "JP", "BR"), chance.IntN(100_000), pick("search", "mail", "home"),
			pick("X11; Linux x86_64", "Windows NT 10.0; Win64", "Macintosh; Intel"), float64(chance.IntN(100_000))/100, seq%3 == 0)
		client.Produce(ctx, &kgo.Record{Key: strconv.AppendInt(nil, int64(id), 10), Value: value}, sent.Promise())
	}
	rows, sum := 0, 0
	for _, seq := range latest {
		rows, sum = rows+min(seq, 1), sum+seq
	}
	fmt.Println(rows, sum)
	return errors.Join(client.Flush(ctx), sent.Err())
}
