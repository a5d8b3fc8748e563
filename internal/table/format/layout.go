package format

import (
	"cmp"
	"maps"
	"strconv"
	"time"

	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Layout is all that a worker needs in order to read or write a table's data
// files. It travels in transaction states and scan tasks.
type Layout struct {
	// Format and Protocol are for people: "delta", and "reader 1, writer 2".
	Format   string `json:"format"`
	Protocol string `json:"protocol"`
	// Leader is set where Format is Both, to the format that takes the commits.
	Leader string `json:"leader,omitempty"`
	// FormatVersion is the Definition's, or 0 where the format has none.
	FormatVersion int `json:"format_version,omitempty"`
	// Location is the table's folder.
	Location string `json:"location"`

	// Schema has an id on every field, at every depth.
	Schema schema.Schema `json:"schema"`
	// Spec is how new files are partitioned. OldSpecs are the others in use.
	Spec     partition.Spec   `json:"spec"`
	OldSpecs []partition.Spec `json:"old_specs,omitempty"`
	// Declared is Spec as it was asked for, where the format has put a generated
	// column in the place of a transform. Only sources and transforms are set.
	Declared []partition.Field `json:"-"`
	// Order is the order of rows in new files.
	Order Order `json:"order,omitzero"`
	// Clustering lists the columns by which a compaction should cluster rows.
	Clustering []int `json:"clustering,omitempty"`
	// Key lists the columns named by KeyProperty. They are unique.
	Key []int `json:"key,omitempty"`
	// OrderColumn is the column named by OrderProperty, or 0.
	OrderColumn int `json:"order_column,omitempty"`
	// Identifiers are columns that another writer declared to identify a row.
	// They need not be unique.
	Identifiers []int `json:"identifiers,omitempty"`
	// Dropped holds former columns that equality deletes may still name.
	Dropped    schema.Schema     `json:"dropped,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`

	Files FileRules `json:"files"`
	Rows  RowRules  `json:"rows"`
	Marks Marks     `json:"marks,omitempty"`

	// AppendOnly forbids removing or changing a row. Compaction is allowed.
	AppendOnly bool `json:"append_only,omitempty"`
	// PositionDeletes allows Change.Deletes. Without it files are rewritten.
	PositionDeletes bool `json:"position_deletes,omitempty"`
	// ChangeFeed is the folder for Change.Feed, if the table keeps a change feed.
	ChangeFeed string `json:"change_feed,omitempty"`
	// Lineage is set if rows that move to another file keep their identity.
	Lineage *Lineage `json:"lineage,omitempty"`
	// Retention is how long the table wants old versions to stay readable.
	Retention time.Duration `json:"retention"`
	// RetentionBinds says that other engines count on it, so that less needs force.
	RetentionBinds bool `json:"-"`
	// Assumed is set by Revert if the earlier version's key and constraints are not known, so
	// that these are the present ones, which its rows may break.
	Assumed bool `json:"-"`

	// Reservation is set where a catalog has placed the table, and may not do so alike again.
	Reservation *Reservation `json:"-"`
	// NoCompaction and NoVacuum are nil, or say that the catalog forbids that upkeep.
	NoCompaction error `json:"-"`
	NoVacuum     error `json:"-"`
}

// Reservation is the place that a catalog has given a table, and its terms.
type Reservation struct {
	ID       string `json:"id,omitempty"`
	Location string `json:"location"`
	// Properties are those that the table must have.
	Properties map[string]string `json:"properties,omitempty"`
}

// FileRules says how data files are written and read.
type FileRules struct {
	// Folder is where new files go, below a subfolder for each partition field.
	Folder string `json:"folder"`
	// RandomPrefix puts random folders before those, to spread an object store's load.
	// NoPartitionFolders then leaves the partition's out.
	RandomPrefix       bool `json:"random_prefix,omitempty"`
	NoPartitionFolders bool `json:"no_partition_folders,omitempty"`
	// Obstacle is set if files must be neither added nor removed, though the table may be altered.
	Obstacle Obstacle `json:"obstacle,omitzero"`
	// FieldIDs says that the schema's ids are the table's own, and last through
	// changes. Files are then written with them, and read by them where they
	// have them. Otherwise columns are found by their stored names.
	FieldIDs bool `json:"field_ids,omitempty"`
	// MatchByName says that columns are found by their stored names even so,
	// because older files may hold ids that mean something else.
	MatchByName bool `json:"match_by_name,omitempty"`
	// IDsShift says that an id is only a field's position, which another engine may change.
	IDsShift bool `json:"-"`
	// OnlyAliases says that in a file without ids a field is found by its Aliases
	// alone: its own name may there be that of a column which has been dropped.
	OnlyAliases bool `json:"only_aliases,omitempty"`
	// ForgottenFields says that files may hold dropped fields whose names the table no longer
	// knows. A reader that goes by names would take one for a new field of that name.
	ForgottenFields bool `json:"-"`
	// Widens says that a file may hold a field in a narrower type than the schema's.
	Widens bool `json:"-"`
	// PartitionsInMetadata says that identity partition values are read from
	// DataFile.Partition, whatever the file holds.
	PartitionsInMetadata bool `json:"partitions_in_metadata,omitempty"`
	// OmitPartitionColumns leaves those columns out of new files.
	OmitPartitionColumns bool `json:"omit_partition_columns,omitempty"`
	// ReadAsSpark says that other engines read the files as Spark does a plain Parquet
	// file: in the calendar and the unit of time that its footer names.
	ReadAsSpark bool `json:"read_as_spark,omitempty"`
	// Stats lists the fields whose statistics the table records.
	Stats []int `json:"stats,omitempty"`
	// Compression is zstd, snappy, gzip or none. Level 0 is the codec's default.
	Compression      string `json:"compression"`
	CompressionLevel int    `json:"compression_level,omitempty"`
	// TargetSize and RowGroupSize are in bytes, and 0 where the table has no wish.
	TargetSize   int64 `json:"target_size,omitempty"`
	RowGroupSize int64 `json:"row_group_size,omitempty"`
}

// RowRules are what each new row must obey, beyond its types and required fields.
type RowRules struct {
	// Checks must be true, not null, for each row.
	Checks []Check `json:"checks,omitempty"`
	// Generated gives the SQL expression that a column must equal, by its id.
	Generated map[int]string `json:"generated,omitempty"`
	// Identity says how the rows are numbered in a column, by its id.
	Identity map[int]schema.Identity `json:"identity,omitempty"`
	// Defaults gives the SQL expression for a column that the input omits.
	Defaults map[int]string `json:"defaults,omitempty"`
	// TimeZone is that of the session in which the expressions are evaluated, or "" for UTC.
	TimeZone string `json:"time_zone,omitempty"`
	// Lengths gives the most characters of a string within a list, a map or a struct, by its id.
	Lengths map[int]int `json:"lengths,omitempty"`
	// NoEmptyPartitionValue is set where an empty one would read back as null.
	NoEmptyPartitionValue bool `json:"no_empty_partition_value,omitempty"`
}

// Check is a named SQL predicate, in Spark's dialect.
type Check struct {
	Name string `json:"name"`
	SQL  string `json:"sql"`
}

// Lineage names the optional long columns in which a file holds the identity of
// rows that moved into it. Where they are null or absent, a row's id is
// LiveFile.FirstRowID plus its position, and its version is LiveFile.RowVersion.
type Lineage struct {
	RowID   schema.Field `json:"row_id"`
	Version schema.Field `json:"version"`
}

// Order is a sort order. One without keys is no order.
type Order struct {
	ID   int       `json:"id,omitempty"`
	Keys []SortKey `json:"keys,omitempty"`
}

// SortKey is one level of an Order.
type SortKey struct {
	Source     int                 `json:"source"`
	Transform  partition.Transform `json:"transform"`
	Descending bool                `json:"descending,omitempty"`
	NullsLast  bool                `json:"nulls_last,omitempty"`
}

// SpecByID returns the partition spec that a file was written under.
func (l *Layout) SpecByID(id int) partition.Spec {
	for _, spec := range l.OldSpecs {
		if spec.ID == id {
			return spec
		}
	}
	return l.Spec
}

// Definition is the whole of what a user wants a table to be.
type Definition struct {
	// Format is Both, or the leading format alone, or empty to keep the table's.
	Format string `json:"format,omitempty"`
	// FormatVersion is 0 to keep the table's, or to take the format's default.
	FormatVersion int `json:"format_version,omitempty"`
	// Schema keeps the ids of fields that the table has. New fields have id 0.
	Schema schema.Schema `json:"schema"`
	// PartitionBy and SortBy are spelled as on the command line, and name
	// columns of Schema, as Key does.
	PartitionBy string   `json:"partition_by,omitempty"`
	SortBy      string   `json:"sort_by,omitempty"`
	Key         []string `json:"key,omitempty"`
	// Properties replace the table's. The format adds those that it needs.
	Properties map[string]string `json:"properties,omitempty"`
	// Rewritten promises that the commit replaces every file with a value in a field
	// whose type changes, which may then be any change. A format may give such a field
	// a new id, under which the files that stay read as null.
	Rewritten bool `json:"rewritten,omitempty"`
	// Reservation, from the layout of an earlier proposal, gets a new table the same place.
	Reservation *Reservation `json:"reservation,omitempty"`
	// PositionDeletes asks that a new table allow them even without a key.
	PositionDeletes bool `json:"position_deletes,omitempty"`
}

// Impose adds the properties that a catalog asks for, if there is one, where they are not given.
func (d *Definition) Impose(r *Reservation) {
	if r == nil || len(r.Properties) == 0 {
		return
	}
	all := maps.Clone(r.Properties)
	maps.Copy(all, d.Properties)
	d.Properties = all
}

// IdentityOf returns what tells a column from others in all of the table's versions, whatever it is called.
func (l *Layout) IdentityOf(column schema.Field) string {
	if l.Lead() == Delta {
		return column.StoredName()
	}
	return strconv.Itoa(cmp.Or(column.FirstID, column.ID))
}

// IDsLast reports whether an id means the same field in every version of the table.
func (r *FileRules) IDsLast() bool { return r.FieldIDs && !r.IDsShift }
