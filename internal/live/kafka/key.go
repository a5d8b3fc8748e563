package kafka

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/json"
	"github.com/lakeweir/lakeweir/internal/file/message"
	"github.com/lakeweir/lakeweir/internal/live/kafka/registry"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// These headers name a schema that does not come before its key or value.
const (
	keySchemaHeader   = "__key_schema_id"
	valueSchemaHeader = "__value_schema_id"
)

// decodeKey returns a key that has a schema as JSON, and any other as it is.
func (r *reader) decodeKey(ctx context.Context, record *kgo.Record) ([]byte, error) {
	key, err := r.decode(ctx, record.Key, header(record, keySchemaHeader), "")
	if err != nil {
		return nil, fmt.Errorf("the record's key: %w", err)
	}
	key.Type = cmp.Or(key.Type, r.assumed)
	return key.Convert()
}

// keyValue returns the JSON that a record's key has for a column of the table's.
func (r *reader) keyValue(ctx context.Context, record *kgo.Record, column string) ([]byte, error) {
	value, err := r.findInKey(ctx, record, column)
	if err != nil {
		return nil, &source.RowError{Column: column, Err: err}
	}
	return value, nil
}

func (r *reader) findInKey(ctx context.Context, record *kgo.Record, column string) ([]byte, error) {
	if record.Key == nil {
		return nil, errors.New("it is needed to identify a row, but is not in the value, and the record has no key")
	}
	kind, alone := r.kindOf(column), len(r.key) == 1
	hasSchema := r.registry != nil && registry.Framed(record.Key, header(record, keySchemaHeader))
	// No schema has the id 0, which is how a small number of eight bytes starts.
	hasSchema = hasSchema && !bytes.HasPrefix(record.Key, make([]byte, 5))
	if alone && !hasSchema {
		if kind == schema.Binary {
			return appendHex(nil, record.Key), nil
		}
		if n, isNumber := bigEndian(record.Key); isNumber && (kind == schema.Int || kind == schema.Long) {
			return strconv.AppendInt(nil, n, 10), nil
		}
	}
	key, err := r.decodeKey(ctx, record)
	if err != nil {
		return nil, err
	}
	if value := message.Member(key, column); value != nil {
		return value, nil
	}
	isJSON := stdjson.Valid(key)
	switch {
	case !alone || isJSON && bytes.HasPrefix(bytes.TrimSpace(key), []byte("{")) || !hasSchema && !isText(key):
		return nil, fmt.Errorf("it is needed to identify a row, but is neither in the value nor in the record's key %s", literal.Quote(key))
	case isJSON && (hasSchema || key[0] == '"' || kind != schema.String):
		return key, nil
	default:
		return json.AppendQuoted(nil, key), nil
	}
}

func isText(key []byte) bool { return utf8.Valid(key) && !bytes.ContainsFunc(key, unicode.IsControl) }

// bigEndian reads what Kafka's own serializers make of an int or a long, unless that may be text.
func bigEndian(key []byte) (n int64, isNumber bool) {
	switch {
	case isText(key):
		return 0, false
	case len(key) == 4:
		return int64(int32(binary.BigEndian.Uint32(key))), true
	case len(key) == 8:
		return int64(binary.BigEndian.Uint64(key)), true
	default:
		return 0, false
	}
}

// keyColumns returns the names in the key of one of Debezium's records, which are its table's key.
func (r *reader) keyColumns(ctx context.Context, record *kgo.Record) (names []string, err error) {
	if record.Key == nil {
		return nil, nil
	}
	key, err := r.decodeKey(ctx, record)
	if err != nil || string(key) == "null" {
		return nil, err
	}
	err = json.Members(key, func(name, _ []byte) bool {
		names = append(names, string(name))
		return true
	})
	if err != nil {
		return nil, option.Errorf("the record's key does not name its columns (%w); give them with {key}", err)
	}
	return names, nil
}
