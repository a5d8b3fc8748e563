package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakeweir/lakeweir"
	topics "github.com/lakeweir/lakeweir/internal/live/kafka"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/kafka"
	"github.com/lakeweir/lakeweir/postgres"
)

// kafkaFlags are those of follow that only topics have.
type kafkaFlags struct {
	options                                kafka.Options
	names, keys, orderColumns, columnTypes []string
	evolve                                 bool
}

func (f *kafkaFlags) add(command *cobra.Command) {
	flags, o := command.Flags(), &f.options
	flags.Var(names(&f.names), "topics", "the topics to follow, or patterns such as 'shop.*', which take up new ones")
	flags.Var(names(&o.ExcludeTopics), "exclude-topics", "topics or patterns that the patterns of --topics leave out")
	flags.StringArrayVar(&f.keys, "key", nil, "columns that identify a row of a topic; records then upsert, and tombstones delete: `[TOPIC=]a,b`; may be repeated")
	flags.StringArrayVar(&f.orderColumns, "order-column", nil, "of the rows of a key, keep that with the greatest value in a column: `[TOPIC=]column`; may be repeated")
	flags.StringArrayVar(&f.columnTypes, "column-type", nil, "a column and its type, which is then not guessed: `[TOPIC=]'zip string'`; may be repeated")
	flags.BoolVar(&f.evolve, "evolve", true, "add new columns and widen types; with --evolve=false a record that needs that is bad")
	addChoice(command, &o.ValueFormat, "value-format", "the only format that a topic's values may have (default: json, and with a registry any)", "json", "avro", "protobuf")
	flags.StringVar(&o.SchemaRegistry, "schema-registry", "", "`URL` of the registry that has the records' schemas")
	addEnvelopeFlags(command, &o.Envelope, &o.UnavailableValue, &o.EpochUnits)
	flags.Var(names(&o.RecordColumns), "record-columns", "keep any of topic, partition, offset, timestamp, key and headers, as _kafka_topic and so on")
	flags.StringVar(&o.Start, "start", "", "`where` a new table begins in its topic: beginning, end or a time (default beginning)")
	flags.BoolVar(&o.SkipLost, "skip-lost", false, "go on without the records that a topic no longer has")
	flags.StringVar(&o.Group, "group", "", "consumer `group` that is told the offsets, for monitoring (default lakeweir)")
	flags.Var(parsed{"I/N", f.parseShare}, "share", "be process I of N that divide the partitions of topics without a key")
	flags.BoolVar(&o.Security.TLS, "kafka-tls", false, "reach the brokers by TLS")
	flags.StringVar(&o.Security.CAFile, "kafka-ca", "", "PEM `FILE` with the authority of the brokers' and the registry's certificates")
	flags.StringVar(&o.Security.CertFile, "kafka-cert", "", "PEM `FILE` with a certificate to show to the brokers")
	flags.StringVar(&o.Security.KeyFile, "kafka-key", "", "PEM `FILE` with that certificate's key")
	addChoice(command, &o.Security.SASL, "sasl", "how to log in to the brokers, with $KAFKA_USERNAME and $KAFKA_PASSWORD",
		"plain", "scram-sha-256", "scram-sha-512", "oauth", "aws-iam")
}

// addEnvelopeFlags adds the options of Debezium's events.
func addEnvelopeFlags(command *cobra.Command, envelope, unavailable *string, units *[]string) {
	addChoice(command, envelope, "envelope", "apply events of change, in place of storing them", "debezium")
	command.Flags().StringVar(unavailable, "unavailable-value", "", "Debezium's `placeholder` for a value that it does not send, if it is not the usual one")
	command.Flags().StringArrayVar(units, "epoch-unit", nil, "unit of times in events without a schema: `[COLUMN=]s|ms|us|ns`; may be repeated")
}

func (f *kafkaFlags) parseShare(text string) error {
	o := &f.options
	if _, err := fmt.Sscanf(text+"\n", "%d/%d\n", &o.Share, &o.Shares); err != nil || o.Share < 1 {
		return errors.New("write this process's number and how many there are, such as 2/3")
	}
	return nil
}

// topicDefinition is a table's, as the flags have given it so far.
type topicDefinition struct {
	kafka.Topic
	columnTypes []string
}

// topicSetting is a flag whose values are for all topics, or for those that they name.
type topicSetting struct {
	flag   string
	values []string
	set    func(*topicDefinition, string)
}

func (f *kafkaFlags) settings(shared *tableFlags) []topicSetting {
	return []topicSetting{
		{"--partition-by", shared.partitionBy, func(t *topicDefinition, terms string) { t.Definition.PartitionBy = terms }},
		{"--sort-by", shared.sortBy, func(t *topicDefinition, terms string) { t.Definition.SortBy = terms }},
		{"--key", f.keys, func(t *topicDefinition, list string) { t.Definition.Key = schema.SplitList(list) }},
		{"--column-type", f.columnTypes, func(t *topicDefinition, text string) { t.columnTypes = append(slices.Clip(t.columnTypes), text) }},
		{"--order-column", f.orderColumns, func(t *topicDefinition, column string) {
			t.Definition.Properties = map[string]string{format.OrderProperty: column}
			maps.Copy(t.Definition.Properties, shared.definition.Properties)
		}},
	}
}

// resolve applies the values that are for all topics, and then those that name some.
func (f *kafkaFlags) resolve(shared *tableFlags) (all []*topicDefinition, err error) {
	each := topicDefinition{Topic: kafka.Topic{Definition: shared.definition}}
	for _, setting := range f.settings(shared) {
		for _, value := range setting.values {
			if _, _, named := cutTable(value); !named {
				setting.set(&each, value)
			}
		}
	}
	for _, name := range f.names {
		each.Name = name
		all = append(all, new(each))
	}
	for _, setting := range f.settings(shared) {
		for _, value := range setting.values {
			name, rest, named := cutTable(value)
			if !named {
				continue
			}
			i := slices.IndexFunc(all, func(t *topicDefinition) bool { return t.Name == name })
			if i < 0 {
				pattern := slices.IndexFunc(all, func(t *topicDefinition) bool { return name != "" && topics.Matches(t.Name, name) })
				if pattern < 0 {
					return nil, fmt.Errorf("%s names %s, which is not among --topics", setting.flag, name)
				}
				all = slices.Insert(all, 0, new(*all[pattern]))
				i, all[0].Name = 0, name
			}
			setting.set(all[i], rest)
		}
	}
	return all, nil
}

// follower takes the options that every source has from those of PostgreSQL.
func (f *kafkaFlags) follower(url, root string, shared *tableFlags, common postgres.Options) (*kafka.Follower, error) {
	described, err := f.resolve(shared)
	if err != nil {
		return nil, err
	}
	o := f.options
	for _, t := range described {
		if len(t.columnTypes) > 0 {
			if t.Definition.Schema, err = lakeweir.ParseSchema(strings.Join(t.columnTypes, ", ")); err != nil {
				return nil, fmt.Errorf("--column-type: %w", err)
			}
		}
		o.Topics = append(o.Topics, t.Topic)
	}
	o.Options, o.Namespace, o.NoEvolve = common.Options, common.Namespace, !f.evolve
	o.Once, o.CopyAgain, o.FlushEvery, o.StateDir = common.Once, common.CopyAgain, common.FlushEvery, common.StateDir
	o.Rejects, o.MaxRejects = common.Rejects, common.MaxRejects
	return kafka.NewFollower(url, root, o)
}

// refuseOtherSource refuses the flags of the kind of source that is not being followed.
func refuseOtherSource(command *cobra.Command, isKafka bool) error {
	others, source := flagsOf(new(kafkaFlags).add), "Kafka"
	if isKafka {
		others, source = []string{"tables", "schemas", "publication", "exclude-tables", "exclude-columns", "text-columns"}, "PostgreSQL"
	}
	if i := slices.IndexFunc(others, command.Flags().Changed); i >= 0 {
		return usagef("--%s is for %s; leave it out", others[i], source)
	}
	return nil
}

func describeTopic(r kafka.TableResult) string {
	line := fmt.Sprintf("%s: read %s, applied %s", r.Name, counted(r.Records, "record"), counted(r.Changes, "change"))
	if r.RowsSkipped > 0 {
		line += ", skipped " + counted(r.RowsSkipped, "record")
	}
	if r.RowsRejected > 0 {
		line += ", rejected " + counted(r.RowsRejected, "record")
	}
	return line
}
