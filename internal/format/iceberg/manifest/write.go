package manifest

import (
	"fmt"
	"strconv"

	"github.com/lakeweir/lakeweir/internal/format"
	"github.com/lakeweir/lakeweir/internal/format/iceberg/metadata"
	"github.com/lakeweir/lakeweir/internal/partition"
)

// blockSize fills a field that version 1 requires and nobody reads.
const blockSize = 64 << 20

// Write encodes entries of one spec, all data files or all delete files, as a
// manifest of a new snapshot. It returns all of the manifest's description but
// its path and first row id.
func Write(table *metadata.Table, snapshot *metadata.Snapshot, spec partition.Spec, entries []Entry) ([]byte, File, error) {
	if err := Writable(spec); err != nil {
		return nil, File{}, err
	}
	file := File{SpecID: spec.ID, Snapshot: int64(snapshot.ID), Sequence: snapshot.Sequence, MinSequence: snapshot.Sequence}
	for i := range entries {
		if len(entries[i].Partition) != len(spec.Fields) {
			return nil, File{}, fmt.Errorf("%s has %d partition values, but its spec has %d fields",
				entries[i].Path, len(entries[i].Partition), len(spec.Fields))
		}
		if entries[i].Status == Existing {
			file.MinSequence = min(file.MinSequence, entries[i].Sequence)
		}
	}
	header := map[string]string{
		"format-version":    strconv.Itoa(table.FormatVersion),
		"schema":            string(metadata.Marshal(table.Schema(table.SchemaID))),
		"schema-id":         strconv.Itoa(table.SchemaID),
		"partition-spec":    string(metadata.Marshal(table.Spec(spec.ID).Fields)),
		"partition-spec-id": strconv.Itoa(spec.ID),
		"content":           "data",
	}
	if entries[0].Content != Data {
		header["content"], file.Content = "deletes", PositionDeletes
	}
	names := avroNames(spec.Fields)
	manifest, err := encodeAvro(entrySchema(table.FormatVersion, spec, names), header, len(entries), func(i int) any {
		return store(&entries[i], spec, names)
	})
	file.Length, file.Counts, file.Partitions = int64(len(manifest)), Count(entries), summarize(spec, entries)
	return manifest, file, err
}

// Writable returns nil, or why no manifest can be written under a spec.
func Writable(spec partition.Spec) error {
	for _, f := range spec.Fields {
		if !metadata.Known(f.Transform) {
			return fmt.Errorf("the transform %s of partition field %q is %w",
				metadata.FormatTransform(f.Transform), f.Name, format.ErrUnsupported)
		}
	}
	return nil
}

func store(e *Entry, spec partition.Spec, names []string) *stored[wholeFile] {
	s := &stored[wholeFile]{Status: e.Status, Snapshot: &e.Snapshot, File: wholeFile{
		Description: e.Description, Metrics: e.Metrics, BlockSize: blockSize,
		Partition: make(map[string]any, len(names)),
	}}
	if e.Status != Added {
		s.Sequence, s.FileSequence = &e.Sequence, e.FileSequence
	}
	for i, field := range spec.Fields {
		s.File.Partition[names[i]] = toAvro(field.Type, e.Partition[i])
	}
	return s
}

func entrySchema(version int, spec partition.Spec, names []string) string {
	file := required(2, "data_file", fileSchema(version, spec, names))
	if version == 1 {
		return record("manifest_entry", required(0, "status", avroInt), required(1, "snapshot_id", avroLong), file)
	}
	return record("manifest_entry",
		required(0, "status", avroInt),
		optional(1, "snapshot_id", avroLong),
		optional(3, "sequence_number", avroLong),
		optional(4, "file_sequence_number", avroLong),
		file)
}

func fileSchema(version int, spec partition.Spec, names []string) string {
	var tuple, fields []string
	for i, f := range spec.Fields {
		tuple = append(tuple, optional(f.ID, names[i], partitionType(f)))
	}
	addIf := func(wanted bool, more ...string) {
		if wanted {
			fields = append(fields, more...)
		}
	}
	addIf(version >= 2, required(134, "content", avroInt))
	fields = append(fields,
		required(100, "file_path", avroString),
		required(101, "file_format", avroString),
		required(102, "partition", record("r102", tuple...)),
		required(103, "record_count", avroLong),
		required(104, "file_size_in_bytes", avroLong))
	addIf(version == 1, required(105, "block_size_in_bytes", avroLong))
	fields = append(fields,
		optional(108, "column_sizes", mapOf(117, avroLong)),
		optional(109, "value_counts", mapOf(119, avroLong)),
		optional(110, "null_value_counts", mapOf(121, avroLong)),
		optional(137, "nan_value_counts", mapOf(138, avroLong)),
		optional(125, "lower_bounds", mapOf(126, avroBytes)),
		optional(128, "upper_bounds", mapOf(129, avroBytes)),
		optional(131, "key_metadata", avroBytes),
		optional(132, "split_offsets", listOf(133, avroLong)))
	addIf(version >= 2, optional(135, "equality_ids", listOf(136, avroInt)))
	fields = append(fields, optional(140, "sort_order_id", avroInt))
	addIf(version >= 3, optional(142, "first_row_id", avroLong))
	addIf(version >= 2, optional(143, "referenced_data_file", avroString))
	addIf(version >= 3, optional(144, "content_offset", avroLong), optional(145, "content_size_in_bytes", avroLong))
	return record("r2", fields...)
}
