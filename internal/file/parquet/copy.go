package parquet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/file/parquet/encode"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Copying describes the row groups that a writer would take as they are. Read lends such
// a one as a single batch, in which each column that needs no change is a batch.Deferred.
// Every page of those has been checked. Whatever is wrong or unusual turns copying off
// for its column, so that it is decoding that reports a fault.
type Copying struct {
	// Compression is the writer's, and Keys has the ids of the fields that get bloom filters.
	Compression string
	Keys        []int
	// A row group that has neither so many rows nor so many bytes is too small to read well.
	LeastRows, LeastBytes int64
	// MostBytes bounds a row group as it is stored, and MostDecoded once it is decoded.
	MostBytes, MostDecoded int64
	// RowBytes is what a decoded row takes at the least.
	RowBytes int64
	// Together, if set, reports whether a row group is likely to go to one file. It is given
	// the footer's word on the field with an id, if the file has that.
	Together func(statsOf func(id int) (schema.Stats, bool)) bool
	// Trusts lets the seals of our own writer speak for values, which are then not even decompressed.
	Trusts bool
}

// The limits of a copied row group: for the bytes of one row, and for the copied share of its bytes.
const mostCopiedRowBytes, leastCopiedShare = 128 << 20, 4

// Suits reports whether a row group is of a size to be copied.
func (c *Copying) Suits(g RowGroup) bool {
	return (g.Rows >= c.LeastRows || g.Bytes >= c.LeastBytes) && g.Bytes <= c.MostBytes && g.Rows*c.RowBytes <= c.MostDecoded
}

// Compression returns the name that a writer has for the codec of the first pages, or another.
func (f *File) Compression() string {
	if len(f.footer.groups) == 0 || len(f.leaves) == 0 {
		return ""
	}
	names := map[format.CompressionCodec]string{format.Uncompressed: "none", format.Snappy: "snappy", format.Zstd: "zstd"}
	return names[f.footer.groups[0].chunks[0].codec]
}

// readToCopy returns nil if the row group is better read in batches.
func (f *File) readToCopy(ctx context.Context, group int, o ReadOptions) (arrow.RecordBatch, error) {
	positions := o.Columns
	if positions == nil {
		positions = lists.Positions(len(f.fields))
	}
	if !o.Copy.Suits(f.groups[group]) || !f.staysTogether(group, positions, o) {
		return nil, nil
	}
	stored := f.copyableColumns(group, positions, o)
	columns := make([]arrow.Array, len(positions))
	defer func() {
		for i := range columns {
			if columns[i] != nil {
				columns[i].Release()
			} else if stored[i] != nil {
				stored[i].Free()
			}
		}
	}()
	if !f.worthCopying(group, positions, stored, o.Copy) {
		return nil, nil
	}
	if err := f.deferColumns(ctx, group, stored, columns, o.Copy); err != nil {
		return nil, err
	}
	var others []int // among positions
	for i := range columns {
		if columns[i] == nil {
			others = append(others, i)
		}
	}
	if len(others) == len(columns) {
		return nil, nil
	}
	o.Columns, o.Copy, o.BatchBytes = append([]int{}, lists.Pick(positions, others)...), nil, o.Copy.MostDecoded
	rest, err := f.readWhole(ctx, group, o)
	if err != nil || rest == nil {
		return nil, ctx.Err() // in batches, a fault is told with the rows that have it
	}
	defer rest.Release()
	all := slices.Clone(columns)
	for i, at := range others {
		all[at] = rest.Column(i)
	}
	fields := arrowFieldsOf(lists.Pick(f.fields, positions))
	for i, column := range all {
		fields[i].Type = column.DataType()
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), all, f.groups[group].Rows), nil
}

func (f *File) staysTogether(group int, positions []int, o ReadOptions) bool {
	return o.Copy.Together == nil || o.Copy.Together(func(id int) (schema.Stats, bool) {
		for i, target := range o.Targets {
			if target == nil {
				continue
			}
			if path, _ := (schema.Schema{*target}).Find(id); len(path) > 1 || len(path) == 1 && !f.sameShape(f.fields[positions[i]], *target) {
				return schema.NoStats(), true
			} else if len(path) == 1 {
				return f.Stats(group, schema.Path{positions[i]}), true
			}
		}
		return schema.Stats{}, false
	})
}

// copyableColumns goes by the footer. It has nil for the columns that must be decoded.
func (f *File) copyableColumns(group int, positions []int, o ReadOptions) []*storedColumn {
	stored := make([]*storedColumn, len(positions))
	for i, target := range o.Targets {
		field := f.fields[positions[i]]
		if target == nil || !f.sameShape(field, *target) {
			continue
		}
		// Upserts read a key again and again, and text in our own zstd frames takes half the time.
		isKey := slices.Contains(o.Copy.Keys, target.ID)
		if isKey && !o.Copy.Trusts && o.Copy.Compression == "zstd" && target.Type.Kind == schema.String {
			continue
		}
		copied, err := encode.NewCopy(*target, o.Copy.Compression, isKey)
		fits := err == nil && len(copied.Leaves) == field.endLeaf-field.firstLeaf
		for j := 0; fits && j < len(copied.Leaves); j++ {
			fits = f.storedAs(group, field.firstLeaf+j, copied.Leaves[j].Leaf())
		}
		if fits {
			stored[i] = &storedColumn{file: f, group: group, position: positions[i], target: *target, copied: copied}
		}
	}
	return stored
}

// sameShape reports whether a field of the file decodes to the target's values as they stand.
func (f *File) sameShape(field *fileField, target schema.Field) bool {
	containers := map[schema.Kind]arrow.Type{schema.Struct: arrow.STRUCT, schema.List: arrow.LIST, schema.Map: arrow.MAP}
	switch t := target.Type; {
	case t.Kind == schema.Void || t.Kind == schema.Variant || t.IsSpatial():
		return false
	case !t.Nested():
		return arrow.TypeEqual(field.arrow.Type, t.Arrow())
	default:
		return field.arrow.Type.ID() == containers[t.Kind] && slices.EqualFunc(field.children, t.Fields, func(child *fileField, to schema.Field) bool {
			return child.arrow.Nullable != to.Required && f.sameShape(child, to)
		}) && field.arrow.Nullable != target.Required
	}
}

// storedAs reports whether a chunk is stored as our writer would store it, which every reader knows.
func (f *File) storedAs(group, leafIndex int, want encode.Leaf) bool {
	const usual = 1<<format.Plain | 1<<oldDictionaryEncoding | 1<<format.RLE | 1<<format.BitPacked | 1<<format.RLEDictionary
	leaf, chunk := &f.leaves[leafIndex], &f.footer.groups[group].chunks[leafIndex]
	found := encode.Leaf{Physical: leaf.physical, Width: leaf.storedWidth, Def: leaf.def, Rep: leaf.rep, Codec: chunk.codec}
	if leaf.def == 0 && want.Def == 1 && want.Rep == 0 {
		found.Def = 1 // see AddLevels
	}
	return found == want && chunk.encodings&^usual == 0 && !leaf.unsigned && !leaf.millis && !f.footer.inOldCalendar(leaf)
}

// worthCopying reports whether enough of a row group can be copied, and all of it can be held.
func (f *File) worthCopying(group int, positions []int, stored []*storedColumn, c *Copying) bool {
	var copied, all, decoded int64
	for i, position := range positions {
		for leaf := f.fields[position].firstLeaf; leaf < f.fields[position].endLeaf; leaf++ {
			chunk := &f.footer.groups[group].chunks[leaf]
			all += chunk.size
			decoded += min(max(chunk.plainSize, min(chunk.values, c.MostDecoded)*int64(f.leaves[leaf].width)), c.MostDecoded+1)
			if stored[i] != nil {
				copied += chunk.size
			}
		}
	}
	// A group that is mostly left out would make a small one.
	kept := RowGroup{Rows: f.groups[group].Rows, Bytes: all}
	return copied > 0 && copied >= all/leastCopiedShare && decoded <= c.MostDecoded && c.Suits(kept)
}

// deferColumns reads and checks the stored columns, and puts those that pass among columns.
func (f *File) deferColumns(ctx context.Context, group int, stored []*storedColumn, columns []arrow.Array, c *Copying) error {
	if f.remote {
		err := parallel.Each(ctx, requestsAtOnce, stored, func(_ context.Context, s *storedColumn) error { return s.fetch() })
		if err != nil {
			return err
		}
	}
	var look survey
	defer look.free()
	for i, s := range stored {
		if err := cmp.Or(ctx.Err(), s.fetch()); err != nil {
			return err
		}
		if s != nil && s.check(ctx, &look, c.Trusts) && look.rowBytes <= mostCopiedRowBytes {
			columns[i] = batch.Defer(s, s.target, int(f.groups[group].Rows), int(s.copied.Nulls))
		}
	}
	return nil
}

var errTooLargeToHold = errors.New("the row group is too large to hold")

// readWhole returns a row group as one batch, or nil if that has more than o.BatchBytes.
func (f *File) readWhole(ctx context.Context, group int, o ReadOptions) (arrow.RecordBatch, error) {
	var parts []arrow.RecordBatch
	defer func() { batch.Release(parts) }()
	o.BatchRows = int(f.groups[group].Rows)
	left := o.BatchBytes
	err := f.Read(ctx, group, o, func(rows arrow.RecordBatch) error {
		// Parts that are joined lose their dictionaries.
		if int(rows.NumRows()) < o.BatchRows && o.from == nil {
			left -= batch.ExpandedSize(rows)
		}
		if left < 0 {
			return errTooLargeToHold
		}
		rows.Retain()
		parts = append(parts, rows)
		return nil
	})
	switch {
	case errors.Is(err, errTooLargeToHold):
		return nil, nil
	case err != nil:
		return nil, err
	case len(parts) == 1:
		parts[0].Retain()
		return parts[0], nil
	default:
		return batch.Concat(parts), nil
	}
}

// storedColumn is the chunks of a top-level column in memory. It outlives the file's handle.
type storedColumn struct {
	file            *File
	group, position int
	target          schema.Field
	chunks          []pooled
	copied          *encode.Copy
}

func (s *storedColumn) Copy() *encode.Copy { return s.copied }

func (s *storedColumn) Size() int64 {
	return lists.Sum(s.chunks, func(chunk pooled) int64 { return int64(len(chunk)) })
}

func (s *storedColumn) Free() {
	s.copied.Free()
	for i := range s.chunks {
		s.chunks[i].free()
	}
}

func (s *storedColumn) described() []footerChunk {
	field := s.file.fields[s.position]
	return s.file.footer.groups[s.group].chunks[field.firstLeaf:field.endLeaf]
}

// fetch reads the chunks, unless it has done so.
func (s *storedColumn) fetch() error {
	if s == nil || s.chunks != nil {
		return nil
	}
	s.chunks = make([]pooled, len(s.copied.Leaves))
	for i, chunk := range s.described() {
		if err := readFullAt(s.file.from, s.chunks[i].extend(int(chunk.size)), chunk.offset); err != nil {
			return fmt.Errorf("%s: column %q: %w", s.file.name, s.file.fields[s.position].arrow.Name, err)
		}
	}
	return nil
}

// ReadAt reads within one chunk, at an offset in the file.
func (s *storedColumn) ReadAt(p []byte, offset int64) (int, error) {
	for i, chunk := range s.described() {
		if at := offset - chunk.offset; at >= 0 && at+int64(len(p)) <= chunk.size {
			return copy(p, s.chunks[i][at:]), nil
		}
	}
	return 0, io.EOF
}

func (s *storedColumn) readOptions() ReadOptions {
	return ReadOptions{Columns: []int{s.position}, BatchBytes: maxRowBytes, from: s}
}

// Decode cannot fail, since check has seen all that it does.
func (s *storedColumn) Decode() arrow.Array {
	rows, err := s.file.readWhole(context.Background(), s.group, s.readOptions())
	if err != nil {
		panic(fmt.Errorf("a column that was checked cannot be decoded: %w", err))
	}
	defer rows.Release()
	return batch.Array(renamed(rows.Column(0).Data(), s.target.Type.Arrow()))
}

// renamed gives an array the type t, which differs from its own only in the names and ids of fields.
func renamed(data arrow.ArrayData, t arrow.DataType) arrow.ArrayData {
	children := make([]arrow.ArrayData, len(data.Children()))
	for i, child := range data.Children() {
		children[i] = renamed(child, t.(arrow.NestedType).Fields()[i].Type)
	}
	defer batch.Release(children)
	return array.NewData(t, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
}
