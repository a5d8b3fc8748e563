package kafka

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/message"
	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Upserts take for granted that a row's records are in one partition, and that their key is
// the row's. Where a topic breaks either it does so for many rows, so samples find that out.

// sightings has the latest record of some keys. Each place keeps the least hash that it
// has seen, so that a key stays in the sample however many others come.
type sightings [1 << 14]struct {
	key       uint64
	millis    int64
	partition int32
}

func addToHash(hash uint64, part []byte) uint64 { return hash*31 + xxh3.Hash(part) }

// recordPart returns what a column of the record's adds to a key. Of any but its own key, that is the partition.
func recordPart(record *kgo.Record, column string) []byte {
	if column == recordPrefix+"key" {
		return record.Key
	}
	return strconv.AppendInt(nil, int64(record.Partition), 10)
}

// watchOrder keeps sightings for a table in which the order of reading decides.
func (t *topic) watchOrder() {
	s := t.stream.Load()
	switch {
	case s == nil || len(s.Layout().Key) == 0 || s.Layout().OrderColumn != 0:
		t.sightings = nil
	case t.sightings == nil:
		t.sightings = &sightings{}
	}
}

// checkOrder refuses a change that would replace a later one from another partition.
func (t *topic) checkOrder(c *change) error {
	if t.sightings == nil || c.key == 0 {
		return nil
	}
	last, millis := &t.sightings[c.key%uint64(len(t.sightings))], c.record.Timestamp.UnixMilli()
	if last.key == c.key && last.partition != c.record.Partition && millis < last.millis {
		return option.Errorf("topic %s, partition %d, offset %d: partition %d has a later record of the same row, and Kafka does not order partitions; "+
			"follow the topic into another place with an {order-column}, such as {record-columns timestamp} {order-column _kafka_timestamp}",
			t.name, c.record.Partition, c.record.Offset, last.partition)
	}
	if last.key == 0 || c.key <= last.key {
		last.key, last.millis, last.partition = c.key, millis, c.record.Partition
	}
	return nil
}

// someRows returns the first few changes of each run that bring a row and have a key.
func someRows(runs []*run) (some []*change) {
	const perRun = 8
	for _, r := range runs {
		for i, enough := 0, len(some)+perRun; i < len(r.changes) && len(some) < enough; i++ {
			if c := &r.changes[i]; c.fault == nil && c.op == stream.Insert && c.record.Key != nil {
				some = append(some, c)
			}
		}
	}
	return some
}

// judgeKeys reports whether the records are to be read again, since their tombstones mean something else.
func (r *reader) judgeKeys(ctx context.Context, rows []*change) (again bool, err error) {
	if r.envelope != nil {
		return false, r.checkSourceKey(ctx, rows)
	}
	was := r.at.ForeignKeys
	r.at.ForeignKeys = r.hasForeignKeys(ctx, rows)
	return r.at.ForeignKeys != was, nil
}

var errForeignKey = option.Errorf("the keys of this topic's records are not those of their rows, so a tombstone does not say which row to delete; " +
	"follow it into another place with {record-columns key} {key _kafka_key}")

// hasForeignKeys reports whether most records have another key than their row. Without any, the last answer stands.
func (r *reader) hasForeignKeys(ctx context.Context, rows []*change) bool {
	balance := 0
	for _, c := range rows {
		for _, name := range r.key {
			kind := r.kindOf(name)
			given, err := r.findInKey(ctx, c.record, name)
			// Other types have several spellings.
			if err != nil || r.isRecordColumn(name) || kind != schema.String && kind != schema.Int && kind != schema.Long {
				continue
			}
			if spellingOf(given, kind) == spellingOf(message.Member(c.row, name), kind) {
				balance--
			} else {
				balance += len(r.key)
			}
		}
	}
	return balance > 0 || balance == 0 && r.at.ForeignKeys
}

func spellingOf(value []byte, kind schema.Kind) string {
	text := string(bytes.TrimSpace(value))
	if unquoted, err := strconv.Unquote(strings.ReplaceAll(text, `\/`, "/")); err == nil {
		text = unquoted
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && kind != schema.String {
		return strconv.FormatInt(n, 10)
	}
	return text
}

// checkSourceKey refuses Debezium's events once their key has gained a column: the table's would merge their rows.
func (r *reader) checkSourceKey(ctx context.Context, rows []*change) error {
	if len(r.wanted.Definition.Key) > 0 {
		return nil
	}
	for _, c := range rows {
		names, err := r.keyColumns(ctx, c.record)
		if err == nil && len(names) > len(r.key) && allAmong(r.key, names) {
			return option.Errorf("partition %d, offset %d: the record's key is %s, and the table's only %s; "+
				"change that with alter {key %[3]s}, or to keep it pass {key %[4]s}",
				c.record.Partition, c.record.Offset, strings.Join(names, ","), strings.Join(r.key, ","))
		}
	}
	return nil
}

func allAmong(columns, names []string) bool {
	return !slices.ContainsFunc(columns, func(column string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, column) })
	})
}
