package kafka

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/json"
	"github.com/lakeweir/lakeweir/internal/file/message"
	"github.com/lakeweir/lakeweir/internal/live/kafka/registry"
	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// change is what one record does to its table.
type change struct {
	record *kgo.Record
	// op is 0 for a record that does nothing.
	op  stream.Op
	row []byte
	// of is the row's type, if it came with one.
	of *message.Type
	// key is a hash of the row's, or 0.
	key uint64
	// afterGap is set if the record before this one is gone.
	afterGap bool
	// more is nil for most.
	more  *particulars
	fault error
}

// particulars are those of some of Debezium's events.
type particulars struct {
	// replaced is a row to remove first, and kept the columns whose values stay.
	replaced []byte
	kept     []string
	mark     message.Mark
}

// reader turns records into changes, for a table as it is at one time. It is safe for concurrent use.
type reader struct {
	*topic
	// columns are the table's or, before there is one, those that have been declared.
	columns schema.Schema
	key     []string
	order   string
	assumed *message.Type
}

func (t *topic) newReader(columns schema.Schema, key []string, order string) *reader {
	r := &reader{topic: t, columns: columns, key: key, order: order}
	if t.envelope != nil {
		r.assumed = t.envelope.Assume(columns)
	}
	return r
}

func header(record *kgo.Record, name string) []byte {
	for _, h := range slices.Backward(record.Headers) {
		if h.Key == name {
			return h.Value
		}
	}
	return nil
}

var errNoRegistry = option.Errorf("it starts as values do that have a schema in a registry; give {schema-registry URL}")

// decode takes a key or a value, and the header that may name its schema.
func (r *reader) decode(ctx context.Context, encoded, named []byte, format string) (message.Value, error) {
	switch framed := registry.Framed(encoded, named); {
	case framed && r.registry == nil:
		return message.Value{}, errNoRegistry
	case framed:
		return r.registry.Decode(ctx, encoded, named, format)
	case format != "" && format != "json":
		return message.Value{}, option.Errorf("it names no schema of the registry, as %s must; leave out {value-format} to read JSON too", format)
	default:
		return r.schemas.Unwrap(encoded)
	}
}

// read fills in a change that has only its record.
func (r *reader) read(ctx context.Context, c *change) error {
	var value message.Value
	var err error
	if c.record.Value != nil {
		value, err = r.decode(ctx, c.record.Value, header(c.record, valueSchemaHeader), r.ValueFormat)
	}
	switch {
	case err != nil:
		return err
	case c.record.Value != nil && len(value.JSON) == 0:
		return errors.New("the value is empty, which is neither a row nor a tombstone")
	case value.IsNull():
		return r.readTombstone(ctx, c)
	case r.envelope != nil:
		return r.readEvent(ctx, c, value)
	}
	c.op, c.of = stream.Insert, value.Type
	if c.row, err = value.Convert(); err != nil {
		return err
	}
	c.row, err = r.complete(ctx, c, c.row)
	return err
}

func (r *reader) readTombstone(ctx context.Context, c *change) (err error) {
	switch {
	case len(r.key) > 0 && r.at.ForeignKeys:
		return errForeignKey
	case len(r.key) > 0 && r.envelope != nil && r.needsDeleteEvent(ctx, c):
		// A table that this run has begun has no row from before the compaction.
		if c.afterGap && !r.SkipLost && !r.copied {
			return errDeleteCompacted
		}
	case len(r.key) > 0:
		c.op = stream.Delete
		c.row, err = r.identity(ctx, c, nil)
	case len(r.key) == 0 && r.envelope == nil && slices.Contains(r.at.Columns, "key"):
		c.op = stream.Insert
		c.row, err = r.complete(ctx, c, []byte("{}"))
	}
	return err
}

// complete adds to a row the columns of the key that only its record's key has, and those of the record.
func (r *reader) complete(ctx context.Context, c *change, row []byte) ([]byte, error) {
	record := c.record
	// open is the row without its closing brace, once it needs more.
	var open []byte
	extend := func() bool {
		if trimmed := bytes.TrimSpace(row); open == nil && bytes.HasPrefix(trimmed, []byte("{")) && bytes.HasSuffix(trimmed, []byte("}")) {
			open = append(make([]byte, 0, len(row)+128), bytes.TrimSpace(trimmed[:len(trimmed)-1])...)
		}
		return open != nil
	}
	identified, hash := len(r.key) == 0, uint64(0)
	for _, name := range r.key {
		value := message.Member(row, name)
		if value == nil && r.isRecordColumn(name) {
			identified, hash = true, addToHash(hash, recordPart(record, name))
			continue
		}
		if value == nil {
			if err := json.Members(row, func(_, _ []byte) bool { return true }); err != nil || !extend() {
				return nil, err
			}
			var err error
			if value, err = r.keyValue(ctx, record, name); err != nil {
				return nil, err
			}
			open = append(json.AppendName(open, name), value...)
		}
		identified, hash = identified || string(value) != "null", addToHash(hash, bytes.Trim(value, `"`))
	}
	c.key = hash
	if !identified {
		return nil, &source.RowError{Column: r.key[0], Err: errors.New("it is null, and is needed to identify a row")}
	}
	if len(r.at.Columns) > 0 && extend() {
		var err error
		if open, err = r.appendRecordColumns(ctx, open, record); err != nil {
			return nil, err
		}
	}
	if open == nil {
		return row, nil
	}
	return append(open, '}'), nil
}

func (t *topic) isRecordColumn(column string) bool {
	name, isOurs := strings.CutPrefix(column, recordPrefix)
	return isOurs && slices.Contains(t.at.Columns, name)
}

// identity returns what a delete needs: the key and the order column. before may be nil.
func (r *reader) identity(ctx context.Context, c *change, before []byte) ([]byte, error) {
	row := []byte{'{'}
	for _, name := range append(slices.Clip(r.key), r.order) {
		if value := (message.Value{JSON: message.Member(before, name)}); name != "" && !value.IsNull() {
			row = append(json.AppendName(row, name), value.JSON...)
		}
	}
	return r.complete(ctx, c, append(row, '}'))
}

const recordPrefix = "_kafka_"

// recordColumns returns those that a record can fill beside its value. A header's name may repeat.
func recordColumns() schema.Schema {
	columns, _ := schema.Parse("_kafka_topic string, _kafka_partition int, _kafka_offset long, _kafka_timestamp timestamptz, " +
		"_kafka_key string, _kafka_headers list<struct<key string, value binary>>") // It is constant.
	return columns
}

func (r *reader) appendRecordColumns(ctx context.Context, to []byte, record *kgo.Record) (_ []byte, err error) {
	for _, name := range r.at.Columns {
		to = append(append(append(json.AppendComma(to), `"`+recordPrefix...), name...), `":`...)
		switch name {
		case "topic":
			to = json.AppendQuoted(to, record.Topic)
		case "partition":
			to = strconv.AppendInt(to, int64(record.Partition), 10)
		case "offset":
			to = strconv.AppendInt(to, record.Offset, 10)
		case "timestamp":
			if record.Timestamp.UnixMilli() < 0 { // as a record without one has
				to = append(to, "null"...)
			} else {
				to = message.AppendTime(to, record.Timestamp, schema.TimestampTZ)
			}
		case "key":
			if to, err = r.appendKey(ctx, to, record); err != nil {
				return nil, &source.RowError{Column: recordPrefix + "key", Err: err}
			}
		case "headers":
			to = append(to, '[')
			for _, h := range record.Headers {
				to = json.AppendQuoted(append(json.AppendComma(to), `{"key":`...), h.Key)
				to = append(appendHex(append(to, `,"value":`...), h.Value), '}')
			}
			to = append(to, ']')
		}
	}
	return to, nil
}

func appendHex(to, raw []byte) []byte {
	if raw == nil {
		return append(to, "null"...)
	}
	return append(hex.AppendEncode(append(to, '"'), raw), '"')
}

// appendKey keeps text as it is, and gives a key that has a schema in the registry as JSON.
func (r *reader) appendKey(ctx context.Context, to []byte, record *kgo.Record) ([]byte, error) {
	switch {
	case record.Key == nil || r.kindOf(recordPrefix+"key") == schema.Binary:
		return appendHex(to, record.Key), nil
	case r.registry != nil && registry.Framed(record.Key, header(record, keySchemaHeader)):
		decoded, err := r.decodeKey(ctx, record)
		return append(to, decoded...), err
	case !utf8.Valid(record.Key):
		return nil, option.Errorf("the record's key is not text; to keep its bytes, make the table with {column-type '_kafka_key binary'}")
	default:
		return json.AppendQuoted(to, record.Key), nil
	}
}

func (r *reader) kindOf(column string) schema.Kind {
	if i := r.columns.Index(column); i >= 0 {
		return r.columns[i].Type.Kind
	}
	return ""
}
