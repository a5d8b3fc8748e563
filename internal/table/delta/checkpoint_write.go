package delta

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const (
	checkpointBatchRows     = 4096
	checkpointRowGroupBytes = 32 << 20
)

// encodeCheckpoint returns the snapshot as one Parquet file, which every reader
// knows. Actions stream from the previous checkpoint into the compressed file,
// which is held in memory so that it can appear at once.
func (s *snapshot) encodeCheckpoint(ctx context.Context, tombstones func(location string) bool) ([]byte, lastCheckpoint, error) {
	var body bytes.Buffer
	w, err := newCheckpointWriter(&body, s.shape)
	if err != nil {
		return nil, lastCheckpoint{}, err
	}
	defer w.builder.Release()
	if err := s.writeActions(ctx, w, tombstones); err != nil {
		w.file.Abort()
		return nil, lastCheckpoint{}, err
	}
	summary, err := w.file.Close()
	if err != nil {
		return nil, lastCheckpoint{}, err
	}
	return body.Bytes(), lastCheckpoint{Version: s.version, Size: summary.Rows, SizeInBytes: summary.Size, NumOfAddFiles: w.adds}, nil
}

// writeCheckpoint leaves out the tombstones of the hidden files.
func (s *snapshot) writeCheckpoint(ctx context.Context, hidden map[string]bool) error {
	body, described, err := s.encodeCheckpoint(ctx, func(location string) bool { return !hidden[location] })
	if err != nil {
		return err
	}
	t := s.table
	err = t.store.PutIfAbsent(ctx, t.inLog(versionName(s.version)+".checkpoint.parquet"), body)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	// Only _last_checkpoint can go back, if two writers race here, and it is only a hint.
	if hinted, err := t.hintedVersion(ctx); err != nil || hinted > s.version {
		return err
	}
	hint, err := marshal(described)
	if err != nil {
		return err
	}
	return format.PutHint(ctx, t.store, t.inLog(hintName), hint)
}

func (s *snapshot) writeActions(ctx context.Context, w *checkpointWriter, withTombstone func(location string) bool) error {
	// In a row group of their own, these are read without a look at any file action.
	if err := errors.Join(visitAll(s.headActions(), w.write), w.flush(), w.file.FlushRowGroup()); err != nil {
		return err
	}
	expired := time.Now().Add(-s.shape.layout.Retention).UnixMilli()
	shortLived, err := s.shortLived(ctx)
	if err != nil {
		return err
	}
	tombstones := 0
	err = s.reconcile(ctx, (*checkpoint).streamed, func(f fileState) error {
		if f.add != nil && f.add.erased() {
			return s.errErased()
		}
		if f.add != nil {
			kept := *f.add
			kept.DataChange = false
			return w.write(action{Add: &kept})
		}
		if !withTombstone(f.location) || f.remove.DeletionTimestamp <= expired || tombstones >= manyTombstones && shortLived[f.key()] {
			return nil
		}
		tombstones++
		kept := *f.remove
		kept.DataChange = false
		return w.write(action{Remove: &kept})
	})
	if err != nil {
		return err
	}
	return w.flush()
}

func (s *snapshot) headActions() []action {
	actions := []action{{Protocol: s.protocol}, {Metadata: s.metadata}}
	if s.protocol.supports(v2Checkpoint) {
		actions = append(actions, action{CheckpointMetadata: &checkpointMetadata{Version: s.version}})
	}
	for _, app := range slices.Sorted(maps.Keys(s.txns)) {
		actions = append(actions, action{Txn: s.txns[app]})
	}
	for _, name := range slices.Sorted(maps.Keys(s.domains)) {
		actions = append(actions, action{Domain: s.domains[name]})
	}
	return actions
}

type checkpointWriter struct {
	shape   *shape
	file    *parquet.Writer
	builder *array.RecordBuilder
	encode  encoder
	// typed holds the children of add that repeat its statistics and partition values.
	typed         []typedColumn
	pending, adds int64
}

type typedColumn struct {
	schema.Field
	builder *array.StructBuilder
}

func newCheckpointWriter(body *bytes.Buffer, s *shape) (*checkpointWriter, error) {
	columns := s.checkpointColumns()
	file, err := parquet.NewWriter(body, columns, parquet.WriterOptions{Compression: s.layout.Files.Compression})
	if err != nil {
		return nil, fmt.Errorf("checkpoint: %w", err)
	}
	w := &checkpointWriter{shape: s, file: file, builder: array.NewRecordBuilder(memory.DefaultAllocator, columns.Arrow())}
	w.encode = fieldsEncoder(w.builder.Schema().Fields(), w.builder.Field, reflect.TypeFor[action]())
	adds := columns.Index("add")
	for i, f := range columns[adds].Type.Fields {
		if f.Name == typedStatsColumn || f.Name == typedPartitionColumn {
			builder := w.builder.Field(adds).(*array.StructBuilder).FieldBuilder(i)
			w.typed = append(w.typed, typedColumn{f, builder.(*array.StructBuilder)})
		}
	}
	return w, nil
}

func (s *shape) checkpointColumns() schema.Schema {
	kinds := []string{"txn", "add", "remove", "metaData", "protocol", "domainMetadata"}
	if s.protocol.supports(v2Checkpoint) {
		kinds = append(kinds, "checkpointMetadata", "sidecar")
	}
	columns := schema.Schema(slices.DeleteFunc(columnType(reflect.TypeFor[action]()).Fields, func(f schema.Field) bool {
		return !slices.Contains(kinds, f.Name)
	}))
	adds := &columns[columns.Index("add")].Type
	if s.properties.off(propStatsAsJSON) {
		adds.Fields = slices.DeleteFunc(adds.Fields, func(f schema.Field) bool { return f.Name == "stats" })
	}
	if s.properties.on(propStatsAsStruct) {
		var partitions []schema.Field
		for i, f := range s.layout.Spec.Fields {
			partitions = append(partitions, schema.Field{Name: s.partitionKeys[i], Type: f.Type})
		}
		adds.Fields = appendStruct(appendStruct(adds.Fields, typedPartitionColumn, partitions), typedStatsColumn, s.typedStats())
	} else if s.properties.off(propStatsAsJSON) && s.protocol.supports(deletionVectors) {
		// A file with a deletion vector must not lose its count of rows.
		adds.Fields = appendStruct(adds.Fields, typedStatsColumn, countFields())
	}
	return columns
}

func appendStruct(fields []schema.Field, name string, members []schema.Field) []schema.Field {
	if len(members) == 0 {
		return fields
	}
	return append(fields, schema.Field{Name: name, Type: schema.StructOf(members...)})
}

func countFields() []schema.Field {
	return []schema.Field{{Name: statRows, Type: schema.Of(schema.Long)}, {Name: statTight, Type: schema.Of(schema.Boolean)}}
}

func (s *shape) typedStats() []schema.Field {
	optional := schema.Schema(s.statsFields()).Rewrite(func(f *schema.Field) { f.Required = false })
	bounded := keepLeaves(optional, func(f schema.Field) bool { return hasBounds(f.Type) })
	counts := optional.Rewrite(func(f *schema.Field) {
		if !f.Type.Nested() {
			f.Type = schema.Of(schema.Long)
		}
	})
	return appendStruct(appendStruct(appendStruct(countFields(), statMin, bounded), statMax, bounded), statNulls, counts)
}

func (w *checkpointWriter) write(a action) error {
	w.encode(reflect.ValueOf(a))
	if a.Add != nil {
		w.adds++
		if err := visitAll(w.typed, func(c typedColumn) error { return w.writeTyped(c, a.Add) }); err != nil {
			return err
		}
	}
	w.pending++
	if w.pending < checkpointBatchRows {
		return nil
	}
	return w.flush()
}

func (w *checkpointWriter) writeTyped(c typedColumn, a *add) error {
	if c.Name == typedStatsColumn {
		// Statistics that cannot be read are null.
		stats, _ := decodeObject(a.Stats)
		appendTyped(c.builder, c.Type, stats, 0)
		return nil
	}
	tuple, err := w.shape.readPartition(a.PartitionValues, w.shape.zone)
	if err != nil {
		return fmt.Errorf("the log's entry for %s: %w", a.Path, err)
	}
	c.builder.Append(true)
	for i, value := range tuple {
		schema.AppendValue(c.builder.FieldBuilder(i), value)
	}
	return nil
}

// appendTyped appends decoded statistics. side is as for parseBound, and 0 above them.
func appendTyped(builder array.Builder, t schema.Type, recorded any, side int) {
	if t.Kind != schema.Struct {
		schema.AppendValue(builder, parseBound(t, recorded, side))
		return
	}
	members, _ := recorded.(object)
	if members == nil {
		builder.AppendNull()
		return
	}
	parent := builder.(*array.StructBuilder)
	parent.Append(true)
	for i, f := range t.Fields {
		childSide := side
		if side == 0 {
			childSide = -1
			if f.Name == statMax {
				childSide = +1
			}
		}
		appendTyped(parent.FieldBuilder(i), f.Type, members[f.Name], childSide)
	}
}

func (w *checkpointWriter) flush() error {
	if w.pending == 0 {
		return nil
	}
	rows := w.builder.NewRecordBatch()
	defer rows.Release()
	w.pending = 0
	if err := w.file.Write(rows); err != nil || w.file.Buffered() < checkpointRowGroupBytes {
		return err
	}
	return w.file.FlushRowGroup()
}
