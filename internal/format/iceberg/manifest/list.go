package manifest

import (
	"cmp"
	"strconv"

	"github.com/lakeweir/lakeweir/internal/format/iceberg/metadata"
	"github.com/lakeweir/lakeweir/internal/partition"
	"github.com/lakeweir/lakeweir/internal/schema"
)

// File is a manifest, as a manifest list describes it.
type File struct {
	Path   string `avro:"manifest_path"`
	Length int64  `avro:"manifest_length"`
	SpecID int    `avro:"partition_spec_id"`
	// Content is Data, or else the manifest lists delete files.
	Content     int   `avro:"content"`
	Sequence    int64 `avro:"sequence_number"`
	MinSequence int64 `avro:"min_sequence_number"`
	Snapshot    int64 `avro:"added_snapshot_id"`
	Counts
	Partitions  []Summary `avro:"partitions,omitzero"`
	KeyMetadata []byte    `avro:"key_metadata,omitzero"`
	FirstRowID  *int64    `avro:"first_row_id"`

	// Uncounted is set where version 1 left Counts out.
	Uncounted bool `avro:"-"`
}

// Counts sums up a manifest's entries by their status.
type Counts struct {
	AddedFiles    int64 `avro:"added_files_count"`
	ExistingFiles int64 `avro:"existing_files_count"`
	DeletedFiles  int64 `avro:"deleted_files_count"`
	AddedRows     int64 `avro:"added_rows_count"`
	ExistingRows  int64 `avro:"existing_rows_count"`
	DeletedRows   int64 `avro:"deleted_rows_count"`
}

// LiveFiles counts the files that are part of the snapshot.
func (c Counts) LiveFiles() int64 { return c.AddedFiles + c.ExistingFiles }

// LiveRows counts the rows of those files.
func (c Counts) LiveRows() int64 { return c.AddedRows + c.ExistingRows }

// Count sums up entries.
func Count(entries []Entry) Counts {
	var c Counts
	for i := range entries {
		switch rows := entries[i].Rows; entries[i].Status {
		case Added:
			c.AddedFiles, c.AddedRows = c.AddedFiles+1, c.AddedRows+rows
		case Existing:
			c.ExistingFiles, c.ExistingRows = c.ExistingFiles+1, c.ExistingRows+rows
		default:
			c.DeletedFiles, c.DeletedRows = c.DeletedFiles+1, c.DeletedRows+rows
		}
	}
	return c
}

// Summary describes the values of one partition field in a manifest.
type Summary struct {
	HasNull bool    `avro:"contains_null"`
	HasNaN  *bool   `avro:"contains_nan"`
	Lower   *[]byte `avro:"lower_bound"`
	Upper   *[]byte `avro:"upper_bound"`
}

func summarize(spec partition.Spec, entries []Entry) []Summary {
	summaries := make([]Summary, len(spec.Fields))
	for i, field := range spec.Fields {
		var lower, upper schema.Value
		summary := Summary{HasNaN: new(false)}
		for e := range entries {
			switch v := entries[e].Partition[i]; {
			case v.IsNull():
				summary.HasNull = true
			case v.IsNaN():
				*summary.HasNaN = true
			case lower.IsNull():
				lower, upper = v, v
			case v.Compare(lower) < 0:
				lower = v
			case v.Compare(upper) > 0:
				upper = v
			}
		}
		if !lower.IsNull() {
			summary.Lower, summary.Upper = new(EncodeBound(field.Type, lower)), new(EncodeBound(field.Type, upper))
		}
		summaries[i] = summary
	}
	return summaries
}

// PartitionStats returns what is known of each partition field's values, or nil.
func (f *File) PartitionStats(spec partition.Spec) []schema.Stats {
	if len(f.Partitions) != len(spec.Fields) {
		return nil
	}
	all := make([]schema.Stats, len(spec.Fields))
	for i, field := range spec.Fields {
		summary, stats := f.Partitions[i], schema.NoStats()
		if !summary.HasNull {
			stats.Nulls = 0
		}
		if !field.Type.IsFloating() || summary.HasNaN != nil && !*summary.HasNaN {
			stats.NaNs = 0
		}
		// Java orders the UUIDs of a summary as signed numbers.
		if summary.Lower != nil && summary.Upper != nil && field.Type.Kind != schema.UUID && metadata.Known(field.Transform) {
			stats = withBounds(stats, DecodeBound(field.Type, *summary.Lower), DecodeBound(field.Type, *summary.Upper))
		}
		all[i] = stats
	}
	return all
}

// withBounds sets bounds, unless they show that their writer misordered values.
func withBounds(stats schema.Stats, lower, upper schema.Value) schema.Stats {
	if !lower.IsNaN() && !upper.IsNaN() && (upper.IsNull() || lower.Compare(upper) <= 0) {
		stats.Min, stats.Max = lower, upper
	}
	return stats
}

// listed is a File as any version may hold it. Its own fields hide the File's.
type listed struct {
	File
	Snapshot      *int64 `avro:"added_snapshot_id"`
	AddedFiles    *int64 `avro:"added_files_count"`
	ExistingFiles *int64 `avro:"existing_files_count"`
	DeletedFiles  *int64 `avro:"deleted_files_count"`
	AddedRows     *int64 `avro:"added_rows_count"`
	ExistingRows  *int64 `avro:"existing_rows_count"`
	DeletedRows   *int64 `avro:"deleted_rows_count"`
	// Java wrote the counts of files under these names until 1.4.
	OldAdded    *int64 `avro:"added_data_files_count"`
	OldExisting *int64 `avro:"existing_data_files_count"`
	OldDeleted  *int64 `avro:"deleted_data_files_count"`
}

// ReadList decodes a manifest list.
func ReadList(list []byte) ([]File, error) {
	reader, err := openAvro(list)
	if err != nil {
		return nil, err
	}
	var files []File
	err = eachRecord(reader, func(l *listed) error {
		file := l.File
		count := func(n *int64) int64 {
			file.Uncounted = file.Uncounted || n == nil
			return valueOr(n, 0)
		}
		file.Snapshot = valueOr(l.Snapshot, 0)
		file.Counts = Counts{
			AddedFiles: count(cmp.Or(l.AddedFiles, l.OldAdded)), AddedRows: count(l.AddedRows),
			ExistingFiles: count(cmp.Or(l.ExistingFiles, l.OldExisting)), ExistingRows: count(l.ExistingRows),
			DeletedFiles: count(cmp.Or(l.DeletedFiles, l.OldDeleted)), DeletedRows: count(l.DeletedRows),
		}
		files = append(files, file)
		return nil
	})
	return files, err
}

func valueOr[T any](pointer *T, absent T) T {
	if pointer == nil {
		return absent
	}
	return *pointer
}

// WriteList encodes the manifest list of a snapshot.
func WriteList(version int, snapshot *metadata.Snapshot, files []File) ([]byte, error) {
	header := map[string]string{
		"format-version":     strconv.Itoa(version),
		"snapshot-id":        string(metadata.Marshal(snapshot.ID)),
		"parent-snapshot-id": string(metadata.Marshal(snapshot.Parent)),
	}
	if version >= 2 {
		header["sequence-number"] = strconv.FormatInt(snapshot.Sequence, 10)
	}
	if version >= 3 {
		header["first-row-id"] = string(metadata.Marshal(snapshot.FirstRowID))
	}
	return encodeAvro(listSchema(version), header, len(files), func(i int) any { return &files[i] })
}

func listSchema(version int) string {
	fields := []string{
		required(500, "manifest_path", avroString),
		required(501, "manifest_length", avroLong),
		required(502, "partition_spec_id", avroInt),
	}
	count := optional
	if version >= 2 {
		count = required
		fields = append(fields,
			required(517, "content", avroInt),
			required(515, "sequence_number", avroLong),
			required(516, "min_sequence_number", avroLong))
	}
	fields = append(fields,
		required(503, "added_snapshot_id", avroLong),
		count(504, "added_files_count", avroInt),
		count(505, "existing_files_count", avroInt),
		count(506, "deleted_files_count", avroInt),
		count(512, "added_rows_count", avroLong),
		count(513, "existing_rows_count", avroLong),
		count(514, "deleted_rows_count", avroLong),
		optional(507, "partitions", listOf(508, record("r508",
			required(509, "contains_null", avroBoolean),
			optional(518, "contains_nan", avroBoolean),
			optional(510, "lower_bound", avroBytes),
			optional(511, "upper_bound", avroBytes)))),
		optional(519, "key_metadata", avroBytes))
	if version >= 3 {
		fields = append(fields, optional(520, "first_row_id", avroLong))
	}
	return record("manifest_file", fields...)
}
