package glue

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const (
	typeParameter     = "table_type"
	fileParameter     = "metadata_location"
	previousParameter = "previous_metadata_location"
)

// The longest texts that Glue takes.
const maxName, maxComment, maxDescription, maxType = 255, 255, 2048, 131072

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
	LastAccessTime    json.RawMessage `json:",omitempty"`
	LastAnalyzedTime  json.RawMessage `json:",omitempty"`
	PartitionKeys     json.RawMessage `json:",omitempty"`
	// TargetTable is set for a resource link. An update goes to the target, and a deletion does not.
	TargetTable *struct{ DatabaseName, Name string } `json:",omitempty"`
}

// input returns the record as a request takes it.
func (r record) input() record {
	r.VersionID, r.TargetTable = "", nil
	if r.PartitionKeys == nil {
		r.PartitionKeys = json.RawMessage("[]") // Athena needs a list
	}
	return r
}

// home returns the canonical folder of an Iceberg or Delta table, and "" for any other.
func (r record) home() string {
	var folder string
	switch {
	case r.isDelta() && r.folder() != "":
		folder = r.folder()
	case r.isIceberg() && r.file() != "":
		folder = store.Dir(store.Dir(r.file()))
	default:
		return ""
	}
	canonical, _ := store.Canonical(folder) // it fails only without a working folder
	return canonical
}

func (r record) isIceberg() bool { return strings.EqualFold(r.Parameters[typeParameter], "iceberg") }

func (r record) file() string { return r.Parameters[fileParameter] }

// pointingTo returns the record for the table's next state.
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

	r.TableType, r.Parameters, r.StorageDescriptor = "EXTERNAL_TABLE", parameters, storage
	r.Description = cmp.Or(fitted(next.Properties["comment"], maxDescription), r.Description)
	return r
}

// column is for people and for Lake Formation's rights. Engines read the metadata file.
type column struct {
	Name, Type string
	Comment    string            `json:",omitempty"`
	Parameters map[string]string `json:",omitempty"`
}

func named(name string) func(column) bool {
	name = fitted(name, maxName)
	return func(c column) bool { return strings.EqualFold(c.Name, name) }
}

// fitted cuts a text to one line of a length that Glue takes. The table has it whole.
func fitted(text string, limit int) string {
	var line []rune
	for _, r := range text {
		limit -= utf16.RuneLen(r)
		if limit < 0 {
			break
		}
		if r < ' ' || r == '\uFFFE' || r == '\uFFFF' {
			r = ' '
		}
		line = append(line, r)
	}
	return string(line)
}

// columnOf keeps a comment and parameters that were made in Glue.
func columnOf(f schema.Field, before []column) column {
	c := column{Name: fitted(f.Name, maxName), Type: hiveType(f.Type), Comment: fitted(f.Doc, maxComment), Parameters: map[string]string{}}
	if len(c.Type) > maxType {
		c.Type = "string" // a type that is cut would be none
	}
	c.Type = fitted(c.Type, maxType)
	if at := slices.IndexFunc(before, named(f.Name)); at >= 0 {
		c.Comment = cmp.Or(c.Comment, before[at].Comment)
		maps.Copy(c.Parameters, before[at].Parameters)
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
			maps.Copy(c.Parameters, map[string]string{
				"iceberg.field.id":       strconv.Itoa(f.ID),
				"iceberg.field.optional": strconv.FormatBool(!f.Required),
				"iceberg.field.current":  strconv.FormatBool(s.ID == table.SchemaID),
			})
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
