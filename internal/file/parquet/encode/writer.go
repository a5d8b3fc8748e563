// Package encode is the writing half of package parquet.
//
// Every column takes one path. A run of rows is shredded into levels and a
// selection of values. The values are put in their plain encoding, and from
// there into a dictionary for as long as that pays. Pages are compressed as
// they fill, and wait in memory until their row group is flushed.
//
// A writer owns only what it has buffered. Scratch space and codec state are
// borrowed for the length of a call, so thousands of writers may be open.
// Like Arrow, the package assumes a little-endian machine.
package encode

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/variant"
)

// Options says how a file is written.
type Options struct {
	// FieldIDs stores each field's id in the file's schema.
	FieldIDs bool
	// Compression is "snappy" (also if empty), "zstd", "gzip" or "none".
	Compression string
	// Level is the codec's own level. Zero is the default.
	Level int
	// Sorting declares the order of the rows. It is not checked.
	Sorting []SortColumn
	// Keys lists the positions of the columns in which single values are looked for.
	// They get bloom filters.
	Keys []int
	// Metadata goes in the footer.
	Metadata map[string]string
	// TargetSize, if known, is the size at which the caller will close the
	// file. Size spends no time on being precise far below it.
	TargetSize int64
	// Sealed lets the file's chunks be copied later without a look at their values.
	Sealed bool
	// Experience, if set, is shared with other writers of the same columns.
	Experience *Experience
}

// SortColumn is one level of the order that a file declares.
type SortColumn struct {
	// Path leads to a primitive field, through structs only.
	Path       schema.Path
	Descending bool
	NullsFirst bool
}

// Summary describes a finished file.
type Summary struct {
	Rows, Size int64
	// Stats is by field id. A field inside a struct counts as null where the
	// struct is. A field inside a list or a map has only Bytes, and a nested
	// top-level column only Values and Nulls.
	Stats map[int]schema.Stats
	// RowGroups holds the offset at which each row group starts.
	RowGroups []int64
}

var errClosed = errors.New("the Parquet writer is closed")

// Writer writes one file. After an error, every call returns that error.
type Writer struct {
	out     output
	options Options
	codec   codec
	tree
	// withVariants is the file's columns, if a variant is among or within them.
	withVariants schema.Schema
	footer       footer
	checked      *arrow.Schema // of the last batch
	rows         int64
	pending      int64 // rows in the open row group
	err          error
}

// NewWriter returns a writer of batches whose columns are, by position, those of s.
func NewWriter(w io.Writer, s schema.Schema, o Options) (*Writer, error) {
	writer := &Writer{out: output{w: w}, options: o}
	var err error
	if writer.codec, err = codecOf(o.Compression, o.Level); err != nil {
		return nil, err
	}
	if writer.tree, err = newTree(s, writer.codec); err != nil {
		return nil, err
	}
	writer.wantFilters(o.Keys)
	cmp.Or(o.Experience, new(Experience)).advise(writer.columns)
	if variant.Holds(schema.StructOf(s...)) {
		writer.withVariants = s
	}
	if writer.footer.sorting, err = writer.sortingColumns(o.Sorting); err != nil {
		return nil, err
	}
	return writer, nil
}

// Write adds rows to the open row group. It keeps nothing of them but
// references to their dictionaries. Rows with columns that it can copy become a
// row group of their own.
func (w *Writer) Write(rows arrow.RecordBatch) error {
	if w.err != nil {
		return w.err
	}
	if w.withVariants != nil {
		rows = variant.AsStored.Batch(w.withVariants, rows)
		defer rows.Release()
	}
	if rows.Schema() != w.checked {
		if err := w.check(rows.Schema()); err != nil {
			return w.fail(err)
		}
		w.checked = rows.Schema()
	}
	if !slices.ContainsFunc(w.roots, func(root *node) bool { return root.copyOf(rows.Column(root.position)) != nil }) {
		return w.add(rows)
	}
	if err := w.endRowGroup(); err != nil {
		return w.fail(err)
	}
	if err := w.add(rows); err != nil {
		return err
	}
	return w.FlushRowGroup()
}

func (w *Writer) add(rows arrow.RecordBatch) error {
	count := int(rows.NumRows())
	s := borrowScratch()
	defer s.giveBack()
	for _, root := range w.roots {
		column := rows.Column(root.position)
		if copied := root.copyOf(column); copied != nil {
			root.adopt(copied)
		} else if err := root.write(s, column.Data(), count, w.rows); err != nil {
			return w.fail(err)
		}
	}
	w.rows += int64(count)
	w.pending += int64(count)
	return nil
}

// Rows returns the number of rows written.
func (w *Writer) Rows() int64 { return w.rows }

// PendingRows returns the number of rows in the open row group.
func (w *Writer) PendingRows() int64 { return w.pending }

// Buffered returns the bytes of memory that the writer holds. FlushRowGroup
// frees all but a few hundred for each column chunk.
func (w *Writer) Buffered() int64 {
	return int64(w.footer.held() + lists.Sum(w.columns, (*column).held))
}

// Size estimates the size of the file if it were closed now.
func (w *Writer) Size() int64 {
	const leastDoubt = 4 << 10
	size, doubt := w.estimate()
	if w.err != nil || doubt <= max(leastDoubt, size/16, w.options.TargetSize/16) {
		return size
	}
	s := borrowScratch()
	defer s.giveBack()
	for _, c := range w.columns {
		c.measure(s)
	}
	size, _ = w.estimate()
	return size
}

// estimate returns the file's likely size, and how many raw bytes in it are of
// unknown compressibility.
func (w *Writer) estimate() (size, doubt int64) {
	if w.err != nil {
		return w.out.offset, 0
	}
	size = w.out.offset + int64(w.footer.size()+w.schemaBytes)
	if w.pending == 0 {
		return size, 0
	}
	for _, c := range w.columns {
		likely, unsure := c.estimate()
		size, doubt = size+int64(likely), doubt+int64(unsure)
	}
	return size, doubt
}

// FlushRowGroup ends the open row group, if it has rows, and writes it out.
func (w *Writer) FlushRowGroup() error {
	if w.err != nil {
		return w.err
	}
	if err := w.endRowGroup(); err != nil {
		return w.fail(err)
	}
	return w.fail(w.out.flush())
}

func (w *Writer) endRowGroup() error {
	if w.pending == 0 {
		return nil
	}
	s := borrowScratch()
	defer s.giveBack()
	w.out.begin()
	group := rowGroup{rows: w.pending, offset: w.out.offset, chunks: make([]chunkPlace, 0, len(w.columns))}
	for _, c := range w.columns {
		if err := c.finish(s); err != nil {
			return err
		}
		c.finishFilter()
		group.compressed += c.chunk.stats.Bytes
	}
	// The filters follow the last chunk.
	filterAt := group.offset + group.compressed
	for _, c := range w.columns {
		w.footer.addChunk(&group, c, w.out.offset, filterAt)
		if w.options.Sealed {
			w.footer.addSeal(c)
		}
		filterAt += int64(c.filter.storedSize())
		c.drain(&w.out)
	}
	for _, c := range w.columns {
		c.filter.drain(&w.out)
	}
	w.footer.groups = append(w.footer.groups, group)
	w.pending = 0
	return w.out.err
}

// Close writes the last row group and the footer. It does not close the
// underlying writer.
func (w *Writer) Close() (Summary, error) {
	if w.err != nil {
		return Summary{}, w.err
	}
	if err := w.endRowGroup(); err != nil {
		return Summary{}, w.fail(err)
	}
	w.out.begin()
	if err := w.writeFooter(); err != nil {
		return Summary{}, w.fail(err)
	}
	summary := w.summary()
	w.Abort()
	return summary, nil
}

func (w *Writer) summary() Summary {
	summary := Summary{Rows: w.rows, Size: w.out.offset, Stats: make(map[int]schema.Stats, len(w.columns))}
	for _, group := range w.footer.groups {
		summary.RowGroups = append(summary.RowGroups, group.offset)
	}
	for _, c := range w.columns {
		stats := c.total.Truncated(c.field.Type, summaryBoundWidth)
		if c.maxRep > 0 {
			stats = schema.NoStats()
			stats.Bytes = c.total.Bytes
		}
		summary.Stats[c.field.ID] = stats
	}
	for _, root := range w.roots {
		if root.column == nil {
			stats := schema.NoStats()
			stats.Values, stats.Nulls = w.rows, root.nulls
			summary.Stats[root.field.ID] = stats
		}
	}
	delete(summary.Stats, 0)
	return summary
}

// Abort frees the writer's memory and leaves the file unfinished. It does
// nothing after Close.
func (w *Writer) Abort() {
	if w.err == nil {
		w.err = errClosed
	}
	for _, c := range w.columns {
		c.free()
		c.filter.free()
	}
	w.footer.free()
	w.out.staged.free()
}

// fail ends the writer, unless err is nil.
func (w *Writer) fail(err error) error {
	if err != nil {
		w.err = err
		w.Abort()
	}
	return err
}

// output counts bytes, gathers small writes and remembers the first error.
type output struct {
	w      io.Writer
	offset int64
	staged buffer
	err    error
}

const (
	magic       = "PAR1"
	stagedBytes = 256 << 10
)

func (o *output) begin() {
	if o.offset == 0 {
		o.write([]byte(magic))
	}
}

func (o *output) write(b []byte) {
	o.offset += int64(len(b))
	direct := len(b) >= stagedBytes/2
	if direct || len(o.staged)+len(b) > stagedBytes {
		o.send(o.staged)
		o.staged = o.staged[:0]
	}
	if direct {
		o.send(b)
		return
	}
	if o.staged == nil {
		o.staged.reserve(stagedBytes - slack)
	}
	o.staged.add(b)
}

func (o *output) send(b []byte) {
	if o.err != nil || len(b) == 0 {
		return
	}
	if _, err := o.w.Write(b); err != nil {
		o.err = fmt.Errorf("write Parquet file: %w", err)
	}
}

func (o *output) flush() error {
	o.send(o.staged)
	o.staged.free()
	return o.err
}
