// Package kafka follows Kafka topics into Iceberg or Delta tables, one for each.
//
// A [Follower] commits a topic's offsets together with its rows. It may be stopped or
// killed at any moment, and its tables may be restored to earlier versions: it goes on
// where they stand, and no record is lost or applied twice.
package kafka

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/live/follow"
	"github.com/lakeweir/lakeweir/internal/live/httpapi"
	"github.com/lakeweir/lakeweir/internal/live/kafka"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// ErrLostPosition means that a topic no longer has the records that its table needs, or
// is another topic. [Options.SkipLost] and [Options.CopyAgain] go on.
var ErrLostPosition = follow.ErrLostPosition

// Topic is one to follow, or a pattern for many.
type Topic struct {
	// Name may have the wildcards of [path.Match]. A topic that several fit is described by
	// the one of its own name, or else by the first.
	Name string
	// Definition describes the table. Its Schema has the columns whose types are not to
	// be guessed; the records bring the others. With a Key, records upsert and tombstones delete.
	Definition lakeweir.Definition
}

// Security says how the brokers are reached.
type Security struct {
	// TLS is implied by the files, which are in PEM. They are for the schema registry too.
	TLS                       bool
	CAFile, CertFile, KeyFile string
	// SASL is plain, scram-sha-256, scram-sha-512, oauth or aws-iam.
	SASL string
	// Username and Password are $KAFKA_USERNAME and $KAFKA_PASSWORD by default.
	Username, Password string
}

// Options describes a follower. It needs Topics.
type Options struct {
	// Options holds the memory that all tables share, and the logger.
	lakeweir.Options
	Topics []Topic
	// ExcludeTopics are names or patterns that no pattern of Topics stands for.
	ExcludeTopics []string
	Security      Security
	// Namespace, if set, holds the tables that the root does not: shop.orders is shop_orders there.
	Namespace lakeweir.Namespace

	// SchemaRegistry is the URL of one that speaks Confluent's protocol.
	SchemaRegistry string
	// ValueFormat, if set, is the only one that values may have: json, avro or protobuf.
	ValueFormat string
	// Envelope is "debezium" for values that are its events of change. The key of a new
	// table is then that of the records, unless one is given.
	Envelope string
	// UnavailableValue is the connector's unavailable.value.placeholder, if that is not the usual one.
	UnavailableValue string
	// EpochUnits are those of times in events without a schema: s, ms, us or ns, each alone or after COLUMN=.
	EpochUnits []string
	// RecordColumns keeps any of topic, partition, offset, timestamp, key and headers, each
	// in a column such as _kafka_topic, from then on.
	RecordColumns []string
	// NoEvolve makes a record bad that would add a column to a table, or widen one.
	NoEvolve bool

	// Start is where a table without offsets begins: beginning, which is the default, end, or a time in ISO 8601.
	Start string
	// Group is told the offsets, for those who watch its lag. The default is lakeweir.
	Group string
	// Share, from 1 to Shares, makes this one of several processes that divide the partitions
	// of topics without a key.
	Share, Shares int
	// Once stops when the tables hold all that was committed at the start.
	Once bool
	// CopyAgain empties each table, and reads its topic from Start.
	CopyAgain bool
	// SkipLost goes on without the records, and the values, that are no longer to be had.
	SkipLost bool
	// FlushEvery is how long a record may wait before it is in its table. The default is 10s.
	FlushEvery time.Duration
	// StateDir is a local folder for the tables' key indexes. By default they are
	// below the root, so a root in a bucket needs one.
	StateDir string
	// Rejects receives bad records, as JSON Lines, before their offsets are committed. Without
	// it such a record stops the follower. After a crash a record may be reported again.
	Rejects io.Writer
	// MaxRejects, unless it is 0, bounds the records that one run sets aside.
	MaxRejects int64
}

// TableResult is what a run did to one table.
type TableResult struct {
	// Name is the topic's.
	Name string `json:"table"`
	// Records counts those that were read. Each is a change, or skipped, or rejected.
	Records      int64 `json:"records"`
	Changes      int64 `json:"changes"`
	RowsSkipped  int64 `json:"rows_skipped"`
	RowsRejected int64 `json:"rows_rejected"`
}

// Follower follows topics of one cluster into the subfolders of one root, or into a catalog.
type Follower struct{ inner *kafka.Follower }

// NewFollower checks the options, and reaches no broker. url is kafka://HOST:PORT, with
// commas between brokers. The root may be empty with a Namespace of a SQL catalog, or with
// one and a StateDir.
func NewFollower(url, root string, o Options) (*Follower, error) {
	topics, err := lists.TryMap(o.Topics, Topic.internal)
	if err != nil {
		return nil, err
	}
	follower, err := kafka.New(url, root, kafka.Options{
		Env: table.NewEnv(table.Options(o.Options)), Namespace: o.Namespace,
		Topics: topics, ExcludeTopics: o.ExcludeTopics, Security: kafka.Security(o.Security),
		SchemaRegistry: o.SchemaRegistry, ValueFormat: o.ValueFormat, RecordColumns: o.RecordColumns, NoEvolve: o.NoEvolve,
		Envelope: o.Envelope, UnavailableValue: o.UnavailableValue, EpochUnits: o.EpochUnits,
		Start: o.Start, Group: o.Group, Share: o.Share, Shares: o.Shares, Once: o.Once, CopyAgain: o.CopyAgain, SkipLost: o.SkipLost,
		FlushEvery: o.FlushEvery, StateDir: o.StateDir, Rejects: o.Rejects, MaxRejects: o.MaxRejects,
	})
	if err != nil {
		return nil, err
	}
	return &Follower{inner: follower}, nil
}

func (t Topic) internal() (inner kafka.Topic, err error) {
	d := t.Definition
	inner = kafka.Topic{Name: t.Name, Format: string(d.Format), Definition: format.Definition{
		FormatVersion: d.FormatVersion, PartitionBy: d.PartitionBy, SortBy: d.SortBy, Key: d.Key, Properties: d.Properties,
	}}
	if d.Schema != nil {
		inner.Definition.Schema, err = schema.FromArrow(d.Schema)
	}
	return inner, err
}

// Run follows until ctx ends, which is no error unless [Options.Once] is set. It connects
// again when a connection fails, and flushes before it returns. Call it once.
func (f *Follower) Run(ctx context.Context) ([]TableResult, error) {
	done, err := f.inner.Run(ctx)
	return lists.Map(done, func(r kafka.TableResult) TableResult { return TableResult(r) }), err
}

// Handler serves, while Run lasts, the routes of package server that do not write.
// Its reads include records that are not yet flushed. Without a bearer token, only
// requests from this machine are answered.
func (f *Follower) Handler(token string) http.Handler {
	return httpapi.New(httpapi.Options{Env: f.inner.Env, Tables: f.inner.Served, Token: token, Source: f.inner})
}
