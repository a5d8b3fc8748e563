package iceberg

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/manifest"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// moveDeletes returns the entries that stand for one of deletes by position.
func (r *relocation) moveDeletes(ctx context.Context, e manifest.Entry) ([]manifest.Entry, error) {
	if err := readable(&e); err != nil {
		return nil, err
	}
	location := r.paths.resolve(e.Path)
	if _, known := r.deletes[location]; !known {
		var err error
		rewrite := r.movePositions
		if e.IsVector() {
			rewrite = r.moveVectors
		}
		if r.deletes[location], err = rewrite(ctx, location); err != nil {
			return nil, fmt.Errorf("%s: %w", location, err)
		}
		r.replaced = append(r.replaced, location)
	}
	return lists.Map(r.deletes[location], func(file manifest.Entry) manifest.Entry {
		moved := e
		moved.Path, moved.Size = file.Path, file.Size
		if e.IsVector() {
			moved.Referenced, moved.Metrics = r.move(e.Referenced), manifest.Metrics{}
			boundByPath(&moved)
		} else {
			moved.Description, moved.Metrics = file.Description, file.Metrics
		}
		return moved
	}), nil
}

// putDeletes goes to the table's own data folder, whatever its properties say.
func (r *relocation) putDeletes(ctx context.Context, extension string, body []byte) (location string, size int64) {
	return r.put(ctx, r.paths.folder+"/data", "%s-%05d-deletes"+extension, body), int64(len(body))
}

// movePositions makes a file for each data file.
func (r *relocation) movePositions(ctx context.Context, location string) (moved []manifest.Entry, err error) {
	byFile, err := format.ReadPositions(ctx, r.table.Store(), location)
	if err != nil {
		return nil, err
	}
	for _, recorded := range slices.Sorted(maps.Keys(byFile)) {
		e := manifest.Entry{Description: manifest.Description{
			Content: manifest.PositionDeletes, Rows: int64(byFile[recorded].GetCardinality()), Referenced: r.move(recorded),
		}}
		boundByPath(&e)
		body, err := encodePositions(&e, byFile[recorded], r.layout.Files)
		if err != nil {
			return nil, err
		}
		e.Path, e.Size = r.putDeletes(ctx, ".parquet", body)
		moved = append(moved, e)
	}
	return moved, nil
}

// moveVectors changes only the footer, so the vectors keep their offsets.
func (r *relocation) moveVectors(ctx context.Context, location string) ([]manifest.Entry, error) {
	const trailerSize = 12
	body, err := r.table.Store().ReadAll(ctx, location)
	if err != nil {
		return nil, err
	}
	start, end := -1, len(body)-trailerSize
	if end >= 0 {
		start = end - int(binary.LittleEndian.Uint32(body[end:]))
	}
	var footer struct {
		Blobs []map[string]json.RawMessage `json:"blobs"`
	}
	if start < 0 || json.Unmarshal(body[start:end], &footer) != nil {
		return nil, fmt.Errorf("a Puffin footer that is compressed or damaged is %w", format.ErrUnsupported)
	}
	for _, blob := range footer.Blobs {
		var properties map[string]string
		if json.Unmarshal(blob["properties"], &properties) == nil && properties[referencedProperty] != "" {
			properties[referencedProperty] = r.move(properties[referencedProperty])
			blob["properties"] = metadata.Marshal(properties)
		}
	}
	var e manifest.Entry
	e.Path, e.Size = r.putDeletes(ctx, ".puffin", appendPuffinPayload(body[:start:start], metadata.Marshal(footer)))
	return []manifest.Entry{e}, nil
}
