package input

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// samplePages describes the largest row group of a Parquet file, which stands for the others.
type samplePages struct {
	compression string
	group       parquet.RowGroup
}

func samplePagesOf(reader *parquet.File) samplePages {
	if reader.Rows() == 0 {
		return samplePages{}
	}
	largest := slices.MaxFunc(reader.RowGroups(), func(a, b parquet.RowGroup) int { return cmp.Compare(a.Bytes, b.Bytes) })
	return samplePages{reader.Compression(), largest}
}

// samplePages is for a file that somebody else has inspected.
func (in *Input) samplePages(ctx context.Context, f *file) error {
	o, err := in.open(ctx, f, seeking, nil)
	if err != nil {
		return err
	}
	defer o.leave()
	reader, err := o.parquet(f)
	if err == nil {
		f.pages = samplePagesOf(reader)
	}
	return err
}

// Copyable returns about how many of the input's bytes are in row groups that could be copied.
func (in *Input) Copyable(c *parquet.Copying) (bytes int64) {
	for _, f := range in.files {
		if c != nil && f.pages.compression == c.Compression && c.Suits(f.pages.group) {
			bytes += f.size
		}
	}
	return bytes
}

// targetsOf returns the field of the target that each column of a file goes to, or nil.
func (r *reading) targetsOf(columns *arrow.Schema) []*schema.Field {
	targets := make([]*schema.Field, columns.NumFields())
	for i, column := range columns.Fields() {
		if at := r.target.Index(column.Name); at >= 0 && sameNames(column.Type, r.target[at].Type) {
			targets[i] = &r.target[at]
		}
	}
	return targets
}

// sameNames reports whether the fields of structs match by position as they do by name.
func sameNames(stored arrow.DataType, t schema.Type) bool {
	var fields []arrow.Field
	switch stored := stored.(type) {
	case *arrow.MapType:
		fields = []arrow.Field{stored.KeyField(), stored.ItemField()}
	case arrow.NestedType:
		fields = stored.Fields()
	}
	return slices.EqualFunc(fields, t.Fields, func(f arrow.Field, to schema.Field) bool {
		return (t.Kind != schema.Struct || f.Name == to.Name) && sameNames(f.Type, to.Type)
	})
}
