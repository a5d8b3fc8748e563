package parquet

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/variant"
)

// Storage names a way of storing values that Arrow's type for them hides, and
// that other readers may treat differently.
type Storage string

// The ways. Usual is that of the table type itself.
const (
	Usual       Storage = ""
	Int96       Storage = "INT96"
	Unsigned    Storage = "unsigned integers"
	Float16     Storage = "16-bit floats"
	OtherClocks Storage = "times that are not in microseconds"
	Millis      Storage = "timestamps in milliseconds"
	SplitBytes  Storage = "BYTE_STREAM_SPLIT pages"
	BooleanRuns Storage = "booleans in the RLE encoding"
	RareCodec   Storage = "pages that are compressed with Brotli or LZO"
	Shredded    Storage = "a shredded variant"
)

// ReadBySpark reports whether Spark reads values that are stored so. It has a reader of
// its own, and for Iceberg tables another.
func (s Storage) ReadBySpark(asIceberg bool) bool {
	switch s {
	case Millis, BooleanRuns:
		return !asIceberg
	case SplitBytes:
		return asIceberg
	default:
		return s == Usual
	}
}

// Storage says how the primitive field or the variant at a path, as Stats takes it, is stored.
func (f *File) Storage(path schema.Path) Storage {
	field := &fileField{children: f.fields}
	for _, i := range path {
		field = field.children[i]
	}
	leaf := &f.leaves[field.firstLeaf]
	clock, isTime := leaf.arrow.(*arrow.Time64Type)
	anyChunk := func(is func(footerChunk) bool) bool {
		return slices.ContainsFunc(f.footer.groups, func(g footerGroup) bool { return is(g.chunks[field.firstLeaf]) })
	}
	splitsBytes := anyChunk(func(c footerChunk) bool { return c.uses(format.ByteStreamSplit) })
	switch {
	case anyChunk(func(c footerChunk) bool { return c.codec == format.Brotli || c.codec == format.LZO }):
		return RareCodec
	case slices.ContainsFunc(field.children, func(part *fileField) bool { return part.arrow.Name == variant.TypedName }):
		return Shredded
	case leaf.physical == format.Int96:
		return Int96
	case leaf.unsigned:
		return Unsigned
	case leaf.arrow.ID() == arrow.FLOAT32 && leaf.physical != format.Float:
		return Float16
	case isTime && (leaf.physical == format.Int32 || clock.Unit != arrow.Microsecond):
		return OtherClocks
	case leaf.millis && splitsBytes:
		return Millis + " in " + SplitBytes
	case leaf.millis:
		return Millis
	case splitsBytes:
		return SplitBytes
	case leaf.physical == format.Boolean && anyChunk(func(c footerChunk) bool { return c.values > 0 && !c.uses(format.Plain) }):
		return BooleanRuns
	default:
		return Usual
	}
}
