// Package kafka follows Kafka topics into streams, one table for each.
//
// Kafka is the log. Each commit of a table stores the offsets up to which it holds the
// topic's records, and reading always begins there. No consumer group decides anything: one
// is told afterwards, for those who watch its lag. Offsets that the topic no longer has, or
// that are another topic's, stop the follower.
//
// Whatever a record's encoding, it becomes a row of JSON, and runs of those are parsed in
// parallel. A row that needs a new column or a wider one changes the table, and the runs
// are parsed again.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/file/message"
	"github.com/lakeweir/lakeweir/internal/live/follow"
	"github.com/lakeweir/lakeweir/internal/live/httpapi"
	"github.com/lakeweir/lakeweir/internal/live/kafka/registry"
	"github.com/lakeweir/lakeweir/internal/live/root"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Topic names some, and describes their tables.
type Topic struct {
	Name       string
	Format     string
	Definition format.Definition
}

func (t Topic) isPattern() bool { return strings.ContainsAny(t.Name, "*?[") }

// Options is explained by kafka.Options.
type Options struct {
	Env           table.Env
	Namespace     table.Namespace
	Topics        []Topic
	ExcludeTopics []string
	Security      Security

	ValueFormat, SchemaRegistry string
	Envelope, UnavailableValue  string
	EpochUnits, RecordColumns   []string
	NoEvolve                    bool

	Start                     string
	Group                     string
	Share, Shares             int
	Once, CopyAgain, SkipLost bool
	FlushEvery                time.Duration
	StateDir                  string
	Rejects                   io.Writer
	MaxRejects                int64
}

// TableResult is kafka.TableResult, which it converts to.
type TableResult struct {
	Name         string `json:"table"`
	Records      int64  `json:"records"`
	Changes      int64  `json:"changes"`
	RowsSkipped  int64  `json:"rows_skipped"`
	RowsRejected int64  `json:"rows_rejected"`
}

// Follower runs once.
type Follower struct {
	Options
	// Served has the streams, and how far each is behind.
	Served *follow.Tables

	client   []kgo.Opt
	registry *registry.Registry
	envelope *message.Envelope
	schemas  message.Schemas
	// since is the time to start at, if that is one.
	since   time.Time
	place   follow.Place
	root    *root.Root
	rejects follow.Rejects

	topics map[string]*topic
	// connected is set once the brokers have answered, and untold while the group cannot be told.
	connected, untold bool
}

// The starts that are no time.
const (
	beginning = "beginning"
	end       = "end"
)

// New checks the options. It reads certificates, and does no other I/O.
func New(url, folder string, o Options) (f *Follower, err error) {
	o.Group = cmp.Or(o.Group, "lakeweir")
	if o.Share == 0 && o.Shares == 0 {
		o.Share, o.Shares = 1, 1
	}
	f = &Follower{
		Options: o, Served: follow.NewTables(o.Env.Log), topics: map[string]*topic{},
		place:   follow.Place{Env: o.Env, Folder: folder, StateDir: o.StateDir, Namespace: o.Namespace},
		rejects: follow.Rejects{Budget: o.Env.Budget, Limit: o.MaxRejects},
	}
	if err := cmp.Or(o.check(), f.parseStart(), f.dial(url)); err != nil {
		return nil, err
	}
	if f.envelope, err = message.NewEnvelope(o.Envelope, o.UnavailableValue, o.EpochUnits); err != nil {
		return nil, err
	}
	if _, err := f.place.Check(); err != nil {
		return nil, err
	}
	return f, nil
}

// isTopicName is Kafka's own rule, and keeps a table within its root.
func isTopicName(name string) bool {
	return regexp.MustCompile(`^[\w.-]{1,249}$`).MatchString(name) && name != "." && name != ".." && name != table.OwnFolder
}

func (o Options) check() error {
	switch {
	case len(o.Topics) == 0:
		return option.Errorf("there is no topic to follow; name some with {topics}")
	case !slices.Contains([]string{"", "json", "avro", "protobuf"}, o.ValueFormat):
		return option.Errorf("{value-format} %q is not json, avro or protobuf", o.ValueFormat)
	case o.SchemaRegistry == "" && o.ValueFormat != "" && o.ValueFormat != "json":
		return option.Errorf("values in %s need the schemas of a registry; give {schema-registry URL}", o.ValueFormat)
	case o.Share < 1 || o.Share > o.Shares || o.Shares > maxShares:
		return option.Errorf("{share} is %d of %d; they count from 1, and there are at most %d", o.Share, o.Shares, maxShares)
	case o.Shares > 1 && o.Envelope != "":
		return option.Errorf("changes to rows need one process; leave out {share}, or {envelope}")
	case o.CopyAgain && o.SkipLost:
		return option.Errorf("give {copy-again} or {skip-lost}, not both")
	case o.MaxRejects < 0:
		return errors.New("the number of rows that may be rejected is negative")
	}
	for _, name := range o.RecordColumns {
		if recordColumns().Index(recordPrefix+name) < 0 || name != strings.ToLower(name) {
			return option.Errorf("{record-columns} has %q, which is not topic, partition, offset, timestamp, key or headers", name)
		}
	}
	names := slices.Clone(o.ExcludeTopics)
	for i, t := range o.Topics {
		if slices.ContainsFunc(o.Topics[:i], func(other Topic) bool { return other.Name == t.Name }) {
			return fmt.Errorf("%s is named twice", t.Name)
		}
		if !t.isPattern() && o.excludes(t.Name) {
			return fmt.Errorf("%s is both wanted and excluded", t.Name)
		}
		names = append(names, t.Name)
	}
	for _, name := range names {
		if _, err := path.Match(name, ""); err != nil || !isTopicName(name) && !(Topic{Name: name}).isPattern() {
			return fmt.Errorf("%q is neither a topic's name nor a pattern such as shop.*", name)
		}
	}
	return nil
}

func (f *Follower) parseStart() error {
	if f.Start == "" || f.Start == beginning || f.Start == end {
		return nil
	}
	moment, err := literal.ParseMoment([]byte(f.Start))
	var micros int64
	if err == nil {
		micros, err = moment.As(schema.Of(schema.TimestampTZ))
	}
	f.since = time.UnixMicro(micros)
	if err != nil || micros < 0 || f.since.After(time.Now()) {
		return option.Errorf("{start} %q is not beginning, end, or a past time such as 2026-01-31T09:00:00Z", f.Start)
	}
	return nil
}

// Matches reports whether a name or a pattern stands for a topic. A name that starts with
// an underscore is that of Kafka's or a registry's own, which no wildcard stands for.
func Matches(pattern, name string) bool {
	matches, _ := path.Match(pattern, name) // A bad one is refused with the options.
	return matches && (name[0] != '_' || pattern[0] == '_')
}

func (o Options) excludes(name string) bool {
	return slices.ContainsFunc(o.ExcludeTopics, func(pattern string) bool { return Matches(pattern, name) })
}

// wants returns the description of a topic, by its name or else the first pattern for it.
func (o Options) wants(name string) (_ Topic, wanted bool) {
	i := slices.IndexFunc(o.Topics, func(t Topic) bool { return t.Name == name })
	if i < 0 && isTopicName(name) && !o.excludes(name) {
		i = slices.IndexFunc(o.Topics, func(t Topic) bool { return Matches(t.Name, name) })
	}
	if i < 0 {
		return Topic{}, false
	}
	return o.Topics[i], true
}

// Run follows until ctx ends or, with Once, until it has caught up. It flushes before it returns.
func (f *Follower) Run(ctx context.Context) (results []TableResult, err error) {
	if f.root, err = f.place.Find(ctx); err != nil {
		return nil, err
	}
	_, err = follow.Attempts{
		Try: f.attempt, Passing: retry.IsPassing, Connected: func() bool { return f.connected },
		Once: f.Once, Health: f.Served.Health, Log: f.Env.Log,
	}.Run(ctx)
	err = cmp.Or(err, f.Served.Close(ctx))
	for _, name := range slices.Sorted(maps.Keys(f.topics)) {
		t := f.topics[name]
		t.result.RowsRejected = f.rejects.Of(t.stream)
		results = append(results, t.result)
	}
	return results, err
}

// Status makes a Follower an httpapi.Source.
func (f *Follower) Status() httpapi.SourceStatus { return f.Served.Status() }

// Wait waits for a position of a table's stream, which counts its commits.
func (f *Follower) Wait(ctx context.Context, name string, lsn int64) error {
	s, err := f.Served.Stream(ctx, name)
	if err != nil {
		return err
	}
	return s.Wait(ctx, lsn)
}
