package project

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Untyped reports whether a field is text only until its first value.
func Untyped(f schema.Field) bool { return f.Guess == schema.Blank && f.Type.Kind == schema.String }

// HasUntyped reports whether a field at any depth is Untyped.
func HasUntyped(columns schema.Schema) bool { return columns.Any(Untyped) }

// TakingOnlyNulls makes any value a fault in the fields that wait for their type.
func TakingOnlyNulls(columns schema.Schema) schema.Schema {
	return columns.RewriteLeaves(func(_ string, f *schema.Field) {
		if Untyped(*f) {
			f.Type = schema.Of(schema.Void)
		}
	})
}

// HoldsNullWords reports whether NA and its kin are still undecided in a field: text if it
// stays text, and null if it gets another type. A key's values must stay apart.
func HoldsNullWords(layout *format.Layout, id int) bool {
	path, field := layout.Schema.Find(id)
	return len(path) == 1 && Untyped(field) && !slices.Contains(layout.Key, id)
}

// WithoutNullWords makes nulls of NA and its kin in a column of text. What it returns is
// left to the collector.
func WithoutNullWords(column arrow.Array) arrow.Array {
	text, isText := array.MakeFromData(batch.Expand(column.Data())).(array.StringLike)
	if !isText || column.NullN() == column.Len() {
		return array.MakeFromData(column.Data())
	}
	values := array.NewStringBuilder(memory.DefaultAllocator)
	defer values.Release()
	for row := range text.Len() {
		if text.IsNull(row) || plain.MayBeNull(guess.Trim([]byte(text.Value(row)))) {
			values.AppendNull()
		} else {
			values.Append(text.Value(row))
		}
	}
	return values.NewArray()
}

// HasValue reports whether a column of any type has more than nulls.
func HasValue(column arrow.Array) bool { return column.NullN() < column.Len() }
