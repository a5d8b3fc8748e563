// Package manifest reads and writes Iceberg's manifests and manifest lists.
//
// It does no I/O. Entries that it returns have inherited their snapshot,
// sequence numbers and first row id, so they can be written to another manifest.
package manifest

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/lakeweir/lakeweir/internal/partition"
	"github.com/lakeweir/lakeweir/internal/schema"
)

// compressFrom is the number of records from which compression is worth setting up.
const compressFrom = 128

// parseOptions has values decoded as they are stored, and takes the names that
// some writers leave unescaped.
func parseOptions() []avro.SchemaOpt {
	options := []avro.SchemaOpt{avro.WithLaxNames(nil)}
	for _, logical := range []string{"date", "time-micros", "timestamp-micros", "timestamp-nanos", "decimal", "uuid"} {
		options = append(options, avro.CustomType{LogicalType: logical})
	}
	return options
}

func openAvro(file []byte) (*ocf.Reader, error) {
	reader, err := ocf.NewReader(bytes.NewReader(file), ocf.WithSchemaOpts(parseOptions()...), ocf.WithDecodeOpts(avro.SkipUnknown()))
	return reader, damaged(err)
}

// eachRecord decodes the rest of a file, and closes the reader.
func eachRecord[T any](reader *ocf.Reader, visit func(*T) error) error {
	defer reader.Close()
	for {
		var record T
		if err := reader.Decode(&record); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return damaged(err)
		}
		if err := visit(&record); err != nil {
			return damaged(err)
		}
	}
}

func encodeAvro(schemaText string, header map[string]string, count int, record func(i int) any) ([]byte, error) {
	parsed, err := avro.Parse(schemaText, parseOptions()...)
	if err != nil {
		return nil, err
	}
	metadata := make(map[string][]byte, len(header))
	for key, value := range header {
		metadata[key] = []byte(value)
	}
	options := []ocf.WriterOpt{ocf.WithSchema(schemaText), ocf.WithMetadata(metadata)}
	if count >= compressFrom {
		options = append(options, ocf.WithCodec(ocf.DeflateCodec(flate.BestSpeed)))
	}
	var file bytes.Buffer
	writer, err := ocf.NewWriter(&file, parsed, options...)
	if err != nil {
		return nil, err
	}
	for i := 0; i < count && err == nil; i++ {
		err = writer.Encode(record(i))
	}
	err = errors.Join(err, writer.Close())
	return file.Bytes(), err
}

// The Avro types that fields are made of.
const (
	avroBoolean = `"boolean"`
	avroInt     = `"int"`
	avroLong    = `"long"`
	avroString  = `"string"`
	avroBytes   = `"bytes"`
)

func required(id int, name, avroType string) string {
	return fmt.Sprintf(`{"name":%q,"type":%s,"field-id":%d}`, name, avroType, id)
}

func optional(id int, name, avroType string) string {
	return fmt.Sprintf(`{"name":%q,"type":["null",%s],"default":null,"field-id":%d}`, name, avroType, id)
}

func record(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func listOf(elementID int, avroType string) string {
	return fmt.Sprintf(`{"type":"array","items":%s,"element-id":%d}`, avroType, elementID)
}

// mapOf returns a map from field ids, whose values have the id after its keys'.
func mapOf(keyID int, valueType string) string {
	pair := record(fmt.Sprintf("k%d_v%d", keyID, keyID+1), required(keyID, "key", avroInt), required(keyID+1, "value", valueType))
	return fmt.Sprintf(`{"type":"array","items":%s,"logicalType":"map"}`, pair)
}

func partitionType(f partition.Field) string {
	fixed := func(size int, logical string) string {
		return fmt.Sprintf(`{"type":"fixed","name":"fixed_%d","size":%d%s}`, f.ID, size, logical)
	}
	switch t := f.Type; t.Kind {
	case schema.Date:
		return `{"type":"int","logicalType":"date"}`
	case schema.Time:
		return `{"type":"long","logicalType":"time-micros"}`
	case schema.Timestamp, schema.TimestampTZ:
		return fmt.Sprintf(`{"type":"long","logicalType":"timestamp-micros","adjust-to-utc":%t}`, t.IsInstant())
	case schema.TimestampNs, schema.TimestampTZNs:
		return fmt.Sprintf(`{"type":"long","logicalType":"timestamp-nanos","adjust-to-utc":%t}`, t.IsInstant())
	case schema.Decimal:
		return fixed(decimalSize(t.Precision), fmt.Sprintf(`,"logicalType":"decimal","precision":%d,"scale":%d`, t.Precision, t.Scale))
	case schema.UUID:
		return fixed(16, `,"logicalType":"uuid"`)
	case schema.Fixed:
		return fixed(t.Length, "")
	case schema.Binary:
		return avroBytes
	case schema.Void:
		return avroInt
	default:
		return `"` + string(t.Kind) + `"`
	}
}

// avroNames returns the names of partition fields, escaped as Java escapes them
// and kept apart. Readers find the fields by id.
func avroNames(fields []partition.Field) []string {
	names, taken := make([]string, len(fields)), map[string]bool{}
	for i, f := range fields {
		var name strings.Builder
		for at, r := range f.Name {
			switch digit := r >= '0' && r <= '9'; {
			case digit && at == 0:
				name.WriteString("_" + string(r))
			case digit || r == '_' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z':
				name.WriteRune(r)
			default:
				fmt.Fprintf(&name, "_x%X", r)
			}
		}
		for taken[name.String()] {
			name.WriteByte('_')
		}
		names[i], taken[name.String()] = name.String(), true
	}
	return names
}
