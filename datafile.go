package lakeweir

import (
	"context"
	"time"

	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// DataFile describes a Parquet file of a table. It is a copy: changing it changes
// nothing.
//
// Partition values and bounds are nil, bool, int64, float64, string, []byte,
// time.Time in UTC for a date or a timestamp, or time.Duration for a time of day.
// A decimal or a UUID is a string.
type DataFile struct {
	Path string
	// Content is always ContentData.
	Content Content
	Bytes   int64
	// Rows includes deleted rows. It is -1 if the table has not recorded it.
	Rows int64
	// SpecID tells apart the ways in which an Iceberg table has been partitioned.
	SpecID    int
	Partition []PartitionValue
	// Stats is by column name, with dots for a nested field. It may lack any.
	Stats map[string]ColumnStats
}

// Content says what a file holds.
type Content string

// The contents of a table's files.
const (
	ContentData            Content = "data"
	ContentPositionDeletes Content = "position-deletes"
	ContentEqualityDeletes Content = "equality-deletes"
	ContentDeletionVector  Content = "deletion-vector"
)

// PartitionValue is a file's value for one partition field.
type PartitionValue struct {
	Name  string
	Value any
	// Text is the value as people read it: "2026-03" for the month that is 674.
	Text string
}

// ColumnStats describes a column's values in one file. An unknown count is -1.
type ColumnStats struct {
	Nulls, NaNs int64
	// Min and Max enclose the values but null and NaN, or are nil if unknown.
	Min, Max any
}

func dataFileOf(file *format.DataFile, layout *format.Layout) DataFile {
	described := DataFile{Path: file.Path, Content: ContentData, Bytes: file.Size, Rows: file.Rows, SpecID: file.SpecID}
	for i, field := range layout.SpecByID(file.SpecID).Fields {
		if i < len(file.Partition) {
			v := file.Partition[i]
			described.Partition = append(described.Partition, PartitionValue{field.Name, goValue(field.Type, v), field.Text(v)})
		}
	}
	for id, stats := range file.Stats.All() {
		if path, field := layout.Schema.Find(id); path != nil {
			if described.Stats == nil {
				described.Stats = map[string]ColumnStats{}
			}
			described.Stats[layout.Schema.NameOf(id)] = ColumnStats{
				Nulls: stats.Nulls, NaNs: stats.NaNs, Min: goValue(field.Type, stats.Min), Max: goValue(field.Type, stats.Max),
			}
		}
	}
	return described
}

func goValue(t schema.Type, v schema.Value) any {
	switch {
	case v.IsNull():
		return nil
	case t.Kind == schema.Boolean:
		return v.Bool()
	case t.IsInteger():
		return v.Int()
	case t.IsFloating():
		return v.Float()
	case t.Kind == schema.Time:
		return time.Duration(v.Int()) * time.Microsecond
	case t.Kind == schema.Date || t.IsTimestamp():
		return t.Time(v)
	case t.Kind == schema.Binary || t.Kind == schema.Fixed:
		return []byte(v.Bytes())
	default:
		return t.Format(v)
	}
}

// LiveFile is a data file of a snapshot.
type LiveFile struct {
	DataFile
	// DeletedRows counts the file's rows that are marked as deleted.
	DeletedRows int64
}

// Files returns the snapshot's data files, oldest first. If where is not empty, it
// leaves out those whose partition or statistics show that no row matches.
func (s *Snapshot) Files(ctx context.Context, where string) ([]LiveFile, error) {
	files, _, err := s.filesWhere(ctx, where, true)
	if err != nil {
		return nil, err
	}
	layout := s.opened.Snapshot.Layout()
	counts, err := scan.CountEach(ctx, s.opened.Env.Store, layout, files)
	if err != nil {
		return nil, err
	}
	live := make([]LiveFile, len(files))
	for i := range files {
		live[i] = LiveFile{DataFile: dataFileOf(&files[i].DataFile, layout), DeletedRows: counts[i].Deleted}
		live[i].Rows = counts[i].Rows
	}
	return live, nil
}
