package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/manifest"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const (
	puffinMagic        = "PFA1"
	referencedProperty = "referenced-data-file"
	// puffinSize is the size at which the next vectors go into another file.
	puffinSize = 64 << 20
	// rowPositionColumn is the id of the metadata column that a vector describes.
	rowPositionColumn = 2147483645

	positionBatchRows = 1 << 16
	positionGroupRows = 1 << 22
)

// writeDeletes stores the change's deletes in the form that the table's version
// has, and returns their entries.
func (a *attempt) writeDeletes(ctx context.Context) ([]manifest.Entry, error) {
	deletes := a.change.Deletes
	entries := make([]manifest.Entry, len(deletes))
	for i := range deletes {
		file := &deletes[i].File
		entries[i] = a.newEntry(&file.DataFile, manifest.Description{
			Content: manifest.PositionDeletes, Rows: int64(deletes[i].Rows.GetCardinality()),
			Referenced: cmp.Or(file.Recorded, a.paths.record(file.Path)),
		})
		boundByPath(&entries[i])
	}
	if a.next.FormatVersion >= 3 {
		return entries, a.writeVectors(ctx, deletes, entries)
	}
	return entries, inParallel(ctx, len(deletes), func(i int) error {
		body, err := encodePositions(&entries[i], deletes[i].Rows, a.layout.Files)
		if err == nil {
			a.putDeletes(ctx, fmt.Sprintf("%05d-deletes.parquet", i), body, entries[i:i+1])
		}
		return err
	})
}

// boundByPath serves the readers that tell which file deletes are for only by bounds that are its whole path.
func boundByPath(e *manifest.Entry) {
	e.Add(manifest.PathColumn, schema.Of(schema.String), schema.StatsOf(schema.BytesValue(e.Referenced), e.Rows))
}

func (a *attempt) putDeletes(ctx context.Context, name string, body []byte, entries []manifest.Entry) {
	location := store.Join(a.layout.Files.Folder, a.files.id+"-"+name)
	for i := range entries {
		entries[i].Path, entries[i].Size = a.paths.record(location), int64(len(body))
	}
	a.files.put(ctx, location, body)
}

// encodePositions returns a position delete file, and completes its entry.
func encodePositions(entry *manifest.Entry, rows *dv.Set, rules format.FileRules) ([]byte, error) {
	columns := schema.Schema{
		{ID: manifest.PathColumn, Name: "file_path", Type: schema.Of(schema.String), Required: true},
		{ID: manifest.PositionColumn, Name: "pos", Type: schema.Of(schema.Long), Required: true},
	}
	var body bytes.Buffer
	writer, err := parquet.NewWriter(&body, columns, parquet.WriterOptions{
		FieldIDs: true, Compression: rules.Compression, Level: rules.CompressionLevel,
		Metadata: map[string]string{"delete-type": "position"},
	})
	if err != nil {
		return nil, err
	}
	positions, next := make([]uint64, min(entry.Rows, positionBatchRows)), rows.ManyIterator()
	for n := next.NextMany(positions); n > 0 && err == nil; n = next.NextMany(positions) {
		batch := positionBatch(columns, entry.Referenced, positions[:n])
		err = writer.Write(batch)
		if err == nil && writer.PendingRows() >= positionGroupRows {
			err = writer.FlushRowGroup()
		}
		batch.Release()
	}
	if err != nil {
		writer.Abort()
		return nil, err
	}
	if _, err := writer.Close(); err != nil {
		return nil, err
	}
	entry.Format = manifest.Parquet
	entry.Add(manifest.PositionColumn, columns[1].Type, schema.Stats{
		Values: entry.Rows, Bytes: schema.Unknown,
		Min: schema.IntValue(int64(rows.Minimum())), Max: schema.IntValue(int64(rows.Maximum())),
	})
	return body.Bytes(), nil
}

// positionBatch holds the path once, as a dictionary. Its memory is the collector's.
func positionBatch(columns schema.Schema, path string, positions []uint64) arrow.RecordBatch {
	wrap := func(t arrow.DataType, values []byte) arrow.Array {
		return array.MakeFromData(array.NewData(t, len(positions), []*memory.Buffer{nil, memory.NewBufferBytes(values)}, nil, 0, 0))
	}
	paths := array.NewStringBuilder(memory.NewGoAllocator())
	paths.Append(path)
	fields := columns.Arrow().Fields()
	fields[0].Type = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	indices := wrap(arrow.PrimitiveTypes.Int32, make([]byte, arrow.Int32SizeBytes*len(positions)))
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), []arrow.Array{
		array.NewDictionaryArray(fields[0].Type, indices, paths.NewArray()),
		wrap(arrow.PrimitiveTypes.Int64, arrow.Uint64Traits.CastToBytes(positions)),
	}, int64(len(positions)))
}

// writeVectors writes Puffin files, and completes the entries of their vectors.
func (a *attempt) writeVectors(ctx context.Context, deletes []format.Deletes, entries []manifest.Entry) error {
	body, first := []byte(puffinMagic), 0
	for i := range deletes {
		offset := len(body)
		var err error
		if body, err = dv.AppendFrame(body, deletes[i].Rows); err != nil {
			return err
		}
		entries[i].Format, entries[i].Offset, entries[i].Length = manifest.Puffin, int64(offset), int64(len(body)-offset)
		held := entries[first : i+1]
		if len(body) >= puffinSize || i == len(deletes)-1 {
			a.putDeletes(ctx, fmt.Sprintf("%05d-deletes.puffin", first), appendPuffinFooter(body, held), held)
			body, first = []byte(puffinMagic), i+1
		}
	}
	return nil
}

func appendPuffinFooter(body []byte, vectors []manifest.Entry) []byte {
	blobs := make([]map[string]any, len(vectors))
	for i := range vectors {
		v := &vectors[i]
		blobs[i] = map[string]any{
			"type": "deletion-vector-v1", "fields": []int{rowPositionColumn},
			"snapshot-id": -1, "sequence-number": -1, "offset": v.Offset, "length": v.Length,
			"properties": map[string]string{referencedProperty: v.Referenced, "cardinality": strconv.FormatInt(v.Rows, 10)},
		}
	}
	payload := metadata.Marshal(map[string]any{"blobs": blobs, "properties": map[string]string{"created-by": "lakeweir"}})
	return appendPuffinPayload(append(body, puffinMagic...), payload)
}

func appendPuffinPayload(body, payload []byte) []byte {
	body = append(body, payload...)
	const noFlags = 0
	body = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(body, uint32(len(payload))), noFlags)
	return append(body, puffinMagic...)
}
