package format

import (
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// DataFile describes a Parquet file of rows.
type DataFile struct {
	// Path is the file's canonical location, where it is now.
	Path string `json:"path"`
	Size int64  `json:"size"`
	// Rows counts deleted rows too. It is schema.Unknown where the table has
	// not recorded it.
	Rows      int64           `json:"rows"`
	SpecID    int             `json:"spec_id,omitempty"`
	Partition partition.Tuple `json:"partition,omitempty"`
	// Stats is in the types of the layout's schema. The format shortens and drops
	// what the table does not want recorded.
	Stats schema.PackedStats `json:"stats,omitempty"`
	// OrderID is the Order that the whole file is in, or 0.
	OrderID int `json:"order_id,omitempty"`
	// RowGroups holds the offset of each row group, if known.
	RowGroups []int64 `json:"row_groups,omitempty"`
}

// PartitionStats returns the file's partition values as a Filter takes them.
func (f *DataFile) PartitionStats() []schema.Stats {
	return lists.Map(f.Partition, func(v schema.Value) schema.Stats { return schema.StatsOf(v, max(f.Rows, 1)) })
}

// LiveFile is a data file in a snapshot, with all that is needed to read it.
type LiveFile struct {
	DataFile
	// Recorded is the path as the table's metadata spells it.
	Recorded string `json:"recorded"`
	// Sequence is the version from which the file's rows count as present.
	Sequence int64 `json:"sequence"`
	// FirstRowID is schema.Unknown where rows have no ids.
	FirstRowID int64 `json:"first_row_id"`
	RowVersion int64 `json:"row_version,omitempty"`
	// Deletes are those that apply to this file.
	Deletes []DeleteFile `json:"deletes,omitempty"`
}

// Without returns the file as a scan would read it if more rows were deleted. The result is
// not for a Change.
func (f LiveFile) Without(rows *dv.Set) (LiveFile, error) {
	if rows == nil || rows.IsEmpty() {
		return f, nil
	}
	frame, err := dv.AppendFrame(nil, rows)
	if err != nil {
		return f, err
	}
	body := frame[dv.FrameOverhead/2 : len(frame)-dv.FrameOverhead/2]
	f.Deletes = append(slices.Clip(f.Deletes), DeleteFile{Kind: Vector, Inline: body})
	return f, nil
}

// DeleteKind says how a DeleteFile names rows.
type DeleteKind string

const (
	// Vector is a deletion vector: a frame within a file, or an inline body.
	Vector DeleteKind = "vector"
	// Positions is a Parquet file of file_path and pos. The rows that count are
	// those whose file_path is the data file's Recorded path.
	Positions DeleteKind = "positions"
	// Equality is a Parquet file of values. A row that equals one is deleted.
	Equality DeleteKind = "equality"
)

// DeleteFile marks rows of a data file as deleted.
type DeleteFile struct {
	Kind DeleteKind `json:"kind"`
	// Path is empty for an inline vector. Size is the whole file's, or Unknown.
	Path string `json:"path,omitempty"`
	Size int64  `json:"size"`
	// Offset and Length enclose a vector's whole frame.
	Offset int64  `json:"offset,omitempty"`
	Length int64  `json:"length,omitempty"`
	Inline []byte `json:"inline,omitempty"`
	// Rows counts the entries. They are all this data file's unless Shared is set.
	Rows   int64 `json:"rows"`
	Shared bool  `json:"shared,omitempty"`
	// Columns lists the fields that an equality delete compares.
	Columns  []int `json:"columns,omitempty"`
	Sequence int64 `json:"sequence,omitempty"`
}

// Paths returns the path of each file.
func Paths(files []DataFile) []string {
	return lists.Map(files, func(f DataFile) string { return f.Path })
}
