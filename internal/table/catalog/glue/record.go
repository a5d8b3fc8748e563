package glue

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const (
	typeParameter     = "table_type"
	fileParameter     = "metadata_location"
	previousParameter = "previous_metadata_location"
	maxComment        = 255
)

// record is Glue's table, with the members that an update would otherwise erase.
type record struct {
	Name              string
	VersionID         string `json:"VersionId,omitempty"`
	TableType         string
	Parameters        map[string]string
	StorageDescriptor map[string]json.RawMessage
	Description       string          `json:",omitempty"`
	Owner             string          `json:",omitempty"`
	Retention         int             `json:",omitempty"`
	PartitionKeys     json.RawMessage `json:",omitempty"`
}

func (r record) isIceberg() bool { return strings.EqualFold(r.Parameters[typeParameter], "iceberg") }

func (r record) file() string { return r.Parameters[fileParameter] }

// pointingTo returns the record as Glue takes it for the table's next state.
func (r record) pointingTo(next *iceberg.State) record {
	parameters := map[string]string{}
	maps.Copy(parameters, r.Parameters)
	if previous := r.file(); previous != "" {
		parameters[previousParameter] = previous
	}
	parameters[typeParameter], parameters[fileParameter] = "ICEBERG", next.File

	var before []column
	_ = json.Unmarshal(r.StorageDescriptor["Columns"], &before) // a new table has none
	storage := map[string]json.RawMessage{}
	maps.Copy(storage, r.StorageDescriptor)
	storage["Location"], storage["Columns"] = metadata.Marshal(next.Location), metadata.Marshal(columnsOf(next.Table, before))

	r.VersionID, r.TableType, r.Parameters, r.StorageDescriptor = "", "EXTERNAL_TABLE", parameters, storage
	return r
}

// column is for people and for Lake Formation's rights. Engines read the metadata file.
type column struct {
	Name, Type string
	Comment    string            `json:",omitempty"`
	Parameters map[string]string `json:",omitempty"`
}

func named(name string) func(column) bool {
	return func(c column) bool { return strings.EqualFold(c.Name, name) }
}

// columnOf keeps a comment that was made in Glue.
func columnOf(f schema.Field, before []column) column {
	comment := []rune(strings.Join(strings.Fields(f.Doc), " "))
	c := column{Name: f.Name, Type: hiveType(f.Type), Comment: string(comment[:min(len(comment), maxComment)])}
	if at := slices.IndexFunc(before, named(f.Name)); at >= 0 {
		c.Comment = cmp.Or(c.Comment, before[at].Comment)
	}
	return c
}

// columnsOf lists the current columns and then former ones, on which rights may have
// been granted.
func columnsOf(table *metadata.Table, before []column) []column {
	var columns []column
	add := func(s *metadata.Schema) {
		for _, f := range s.Readable() {
			if slices.ContainsFunc(columns, named(f.Name)) {
				continue
			}
			c := columnOf(f, before)
			c.Parameters = map[string]string{
				"iceberg.field.id":       strconv.Itoa(f.ID),
				"iceberg.field.optional": strconv.FormatBool(!f.Required),
				"iceberg.field.current":  strconv.FormatBool(s.ID == table.SchemaID),
			}
			columns = append(columns, c)
		}
	}
	add(table.Schema(table.SchemaID))
	for i := range table.Schemas {
		add(&table.Schemas[i])
	}
	return columns
}

func hiveType(t schema.Type) string {
	switch t.Kind {
	case schema.Byte:
		return "tinyint"
	case schema.Short:
		return "smallint"
	case schema.Long:
		return "bigint"
	case schema.Time, schema.UUID, schema.Void:
		return "string"
	case schema.TimestampTZ, schema.TimestampNs, schema.TimestampTZNs:
		return "timestamp"
	case schema.Fixed, schema.Geometry, schema.Geography:
		return "binary"
	case schema.Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case schema.List:
		return "array<" + hiveType(t.Fields[0].Type) + ">"
	case schema.Map:
		return "map<" + hiveType(t.Fields[0].Type) + "," + hiveType(t.Fields[1].Type) + ">"
	case schema.Struct:
		fields := lists.Map(t.Fields, func(f schema.Field) string { return f.Name + ":" + hiveType(f.Type) })
		return "struct<" + strings.Join(fields, ",") + ">"
	default:
		return string(t.Kind)
	}
}
