package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/avro"

	"github.com/lakeweir/lakeweir/internal/format/iceberg/metadata"
	"github.com/lakeweir/lakeweir/internal/partition"
	"github.com/lakeweir/lakeweir/internal/schema"
)

var (
	// ErrDamaged is matched by every error of Read, ReadList and SpecOf.
	ErrDamaged = errors.New("the file is damaged")
	// ErrTruncated means that a file is well formed, but holds less than it should.
	ErrTruncated = fmt.Errorf("%w: it is cut short", ErrDamaged)
)

func damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

// stored is an entry as a manifest holds it.
type stored[F any] struct {
	Status       Status `avro:"status"`
	Snapshot     *int64 `avro:"snapshot_id"`
	Sequence     *int64 `avro:"sequence_number"`
	FileSequence *int64 `avro:"file_sequence_number"`
	File         F      `avro:"data_file"`
}

type briefFile struct {
	Description
	Partition map[string]any `avro:"partition"`
}

type wholeFile struct {
	Description
	Metrics
	Partition map[string]any `avro:"partition"`
	BlockSize int64          `avro:"block_size_in_bytes"`
}

// SpecOf returns the id of the partition spec that a manifest was written under.
func SpecOf(manifest []byte) (int, error) {
	reader, err := openAvro(manifest)
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	if id := reader.Metadata()["partition-spec-id"]; id != nil {
		spec, err := strconv.Atoi(string(id))
		return spec, damaged(err)
	}
	return 0, nil
}

// Read decodes the manifest that file describes, with its metrics if asked.
func Read(manifest []byte, file *File, spec partition.Spec, metrics bool) ([]Entry, error) {
	reader, err := openAvro(manifest)
	if err != nil {
		return nil, err
	}
	d := decoder{file: file, spec: spec, nextRowID: valueOr(file.FirstRowID, 0)}
	if d.names, err = partitionNames(reader.Schema().Root(), spec); err != nil {
		return nil, damaged(errors.Join(err, reader.Close()))
	}
	if metrics {
		err = eachRecord(reader, d.add)
	} else {
		err = eachRecord(reader, func(s *stored[briefFile]) error {
			whole := wholeFile{Description: s.File.Description, Partition: s.File.Partition}
			return d.add(&stored[wholeFile]{s.Status, s.Snapshot, s.Sequence, s.FileSequence, whole})
		})
	}
	if err != nil {
		return nil, err
	}
	// Avro has no end marker, and some writers record a wrong length.
	short := int64(len(manifest)) < file.Length
	if !file.Uncounted {
		short = int64(len(manifest)) != file.Length && int64(len(d.entries)) < file.LiveFiles()+file.DeletedFiles
	}
	if short {
		return nil, fmt.Errorf("%w: it has %d of %d bytes", ErrTruncated, len(manifest), file.Length)
	}
	return d.entries, nil
}

// partitionNames returns the name under which a manifest holds each field of spec.
func partitionNames(entry *avro.SchemaNode, spec partition.Spec) ([]string, error) {
	fields := child(child(entry.Fields, "data_file"), "partition")
	names := make([]string, len(spec.Fields))
	for i, wanted := range spec.Fields {
		at := slices.IndexFunc(fields, func(f avro.SchemaField) bool { return f.Props["field-id"] == int64(wanted.ID) })
		switch {
		case at >= 0:
			names[i] = fields[at].Name
		case len(fields) == len(spec.Fields):
			names[i] = fields[i].Name
		case wanted.Transform.Function != partition.Void:
			return nil, fmt.Errorf("it lacks the partition field %q", wanted.Name)
		}
	}
	return names, nil
}

func child(fields []avro.SchemaField, name string) []avro.SchemaField {
	for _, f := range fields {
		if f.Name == name {
			return f.Type.Fields
		}
	}
	return nil
}

type decoder struct {
	file      *File
	spec      partition.Spec
	names     []string
	nextRowID int64
	entries   []Entry
}

func (d *decoder) add(s *stored[wholeFile]) error {
	entry := Entry{
		Status: s.Status, Snapshot: valueOr(s.Snapshot, d.file.Snapshot), SpecID: d.spec.ID,
		Sequence: valueOr(s.Sequence, d.file.Sequence), FileSequence: s.FileSequence,
		Description: s.File.Description, Metrics: s.File.Metrics,
	}
	switch {
	case entry.Status < Existing || entry.Status > Deleted || entry.Path == "" || entry.Rows < 0:
		return fmt.Errorf("entry %d is not valid", len(d.entries)+1)
	case entry.Content < Data || entry.Content > EqualityDeletes || (entry.Content == Data) != (d.file.Content == Data):
		return fmt.Errorf("%s has content %d, which does not belong in this manifest", entry.Path, entry.Content)
	}
	if entry.FileSequence == nil && (entry.Status == Added || d.file.Sequence == 0) {
		entry.FileSequence = new(d.file.Sequence)
	}
	if entry.FirstRowID == nil && d.file.FirstRowID != nil && entry.Live() && entry.Content == Data {
		entry.FirstRowID = new(d.nextRowID)
		d.nextRowID += entry.Rows
	}
	for i, field := range d.spec.Fields {
		value, err := partitionValue(field, s.File.Partition[d.names[i]])
		if err != nil {
			return fmt.Errorf("%s: %w", entry.Path, err)
		}
		entry.Partition = append(entry.Partition, value)
	}
	d.entries = append(d.entries, entry)
	return nil
}

// partitionValue keeps the result of an unknown transform as text, which is
// enough to tell partitions apart.
func partitionValue(field partition.Field, raw any) (schema.Value, error) {
	if raw != nil && field.Type.Kind == schema.String && !metadata.Known(field.Transform) {
		return schema.BytesValue(fmt.Sprint(raw)), nil
	}
	return fromAvro(field.Type, raw)
}
