package lakeweir

import (
	"cmp"
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/base/envelope"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// ScanTask is one data file of a snapshot, with the deletes that apply to it. It
// can be read in any process, with no catalog.
type ScanTask struct {
	task scanTask
	env  table.Env
}

// scanTask is what a ScanTask serializes.
type scanTask struct {
	Layout  *format.Layout  `json:"layout"`
	File    format.LiveFile `json:"file"`
	Columns []string        `json:"columns,omitempty"`
	Where   string          `json:"where,omitempty"`
	Limit   int64           `json:"limit,omitempty"`
}

const scanTaskKind = "scan-task"

// PlanScan divides a scan into tasks. A limit applies to each of them.
func (s *Snapshot) PlanScan(ctx context.Context, options ScanOptions) ([]*ScanTask, error) {
	layout := s.opened.Snapshot.Layout()
	if _, err := scan.ColumnIDs(layout.Schema, options.Columns); err != nil {
		return nil, err
	}
	files, _, err := s.filesWhere(ctx, options.Where, true)
	if err != nil {
		return nil, err
	}
	return scanTasksOf(s.opened.Env, layout, files, options), nil
}

func scanTasksOf(env table.Env, layout *format.Layout, files []format.LiveFile, o ScanOptions) []*ScanTask {
	return lists.Map(files, func(file format.LiveFile) *ScanTask {
		return &ScanTask{env: env, task: scanTask{layout, file, o.Columns, o.Where, o.Limit}}
	})
}

// MarshalBinary encodes the task as one line of ASCII that starts with a format
// version. Every later release can decode it.
func (t *ScanTask) MarshalBinary() ([]byte, error) { return envelope.Seal(scanTaskKind, t.task) }

// UnmarshalBinary decodes a task. It is read with the default [Options]; see With.
func (t *ScanTask) UnmarshalBinary(data []byte) error {
	var task scanTask
	if err := envelope.Open(scanTaskKind, data, &task); err != nil {
		return err
	}
	if task.Layout == nil {
		return errors.New("the scan task is incomplete")
	}
	*t = ScanTask{task: task, env: Options{}.env()}
	return nil
}

// With returns the same task, to be read with the given memory, threads and clouds.
func (t *ScanTask) With(options Options) *ScanTask {
	return &ScanTask{task: t.task, env: options.env()}
}

// File describes the task's data file.
func (t *ScanTask) File() DataFile { return dataFileOf(&t.task.File.DataFile, t.task.Layout) }

// Sequence returns the version from which the file's rows count as present:
// Iceberg's data sequence number, or the Delta version that added the file.
func (t *ScanTask) Sequence() int64 { return t.task.File.Sequence }

// DeleteFile describes deletes that apply to a data file.
type DeleteFile struct {
	Content Content
	// Path is empty for a deletion vector that is held in the table's log.
	Path string
	// Offset and Length enclose a deletion vector within its file.
	Offset, Length int64
	// Rows counts the entries, which may be of other data files too.
	Rows     int64
	Sequence int64
	// Columns are those that equality deletes compare.
	Columns []string
}

var contentOf = map[format.DeleteKind]Content{
	format.Vector: ContentDeletionVector, format.Positions: ContentPositionDeletes, format.Equality: ContentEqualityDeletes,
}

// Deletes describes the deletes that Read applies.
func (t *ScanTask) Deletes() []DeleteFile {
	var described []DeleteFile
	layout := t.task.Layout
	for _, d := range t.task.File.Deletes {
		file := DeleteFile{Content: contentOf[d.Kind], Path: d.Path, Offset: d.Offset, Length: d.Length, Rows: d.Rows, Sequence: d.Sequence}
		for _, id := range d.Columns {
			file.Columns = append(file.Columns, cmp.Or(layout.Schema.NameOf(id), layout.Dropped.NameOf(id)))
		}
		described = append(described, file)
	}
	return described
}

// Read returns the file's live rows that the scan selects, as [Snapshot.Scan] does.
func (t *ScanTask) Read(ctx context.Context) (array.RecordReader, error) {
	filter, err := parseWhere(t.task.Where, t.task.Layout)
	if err != nil {
		return nil, err
	}
	options := ScanOptions{Columns: t.task.Columns, Limit: t.task.Limit}
	return readFiles(ctx, t.env, t.task.Layout, []format.LiveFile{t.task.File}, filter, options)
}
