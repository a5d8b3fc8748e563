package parquet

import (
	"io"
	"maps"

	"github.com/lakeweir/lakeweir/internal/file/parquet/encode"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

type (
	// Writer writes one file.
	Writer = encode.Writer
	// WriterOptions says how a file is written.
	WriterOptions = encode.Options
	// SortColumn is one level of the order that a file declares.
	SortColumn = encode.SortColumn
	// Experience is what writers of the same columns learn from each other.
	Experience = encode.Experience
	// Summary describes a finished file.
	Summary = encode.Summary
)

// NewWriter returns a writer of batches whose columns are, by position, those
// of s. It writes nothing to w before the first row group is flushed.
func NewWriter(w io.Writer, s schema.Schema, o WriterOptions) (*Writer, error) {
	for _, f := range s.All() {
		if f.Type.Kind == schema.Date || f.Type.IsInstant() {
			// Without this key, a setting of Spark's session decides what old dates mean.
			keys := map[string]string{sparkVersionKey: gregorianSpark}
			maps.Copy(keys, o.Metadata)
			o.Metadata = keys
			break
		}
	}
	return encode.NewWriter(w, s, o)
}
