package parquet

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// How much of a file's end the first request takes. A file that is no longer
// needs no other request.
const (
	localTailBytes  = 32 << 10
	remoteTailBytes = 512 << 10
)

// File is a Parquet file whose footer has been read. It is safe for concurrent use.
type File struct {
	name   string
	from   io.ReaderAt
	size   int64
	remote bool

	footer *fileFooter
	fields []*fileField
	leaves []fileLeaf
	arrow  *arrow.Schema
	groups []RowGroup
	rows   int64
	// corrected is set once the old calendar has changed a value that was read.
	corrected     atomic.Bool
	sealedIndexes func() (func(extent) []byte, error)
}

// RowGroup describes a part of a file that can be read by itself.
type RowGroup struct {
	Rows     int64
	FirstRow int64 // counted from 0
	// Offset and Bytes enclose its pages in the file.
	Offset, Bytes int64
}

// Open reads the footer of f, which the caller closes after the last Read. The
// name is for messages; if it is a URL, reads are made as suits an object store.
func Open(f store.File, name string) (*File, error) {
	file := &File{name: name, from: f, size: f.Size(), remote: strings.Contains(name, "://")}
	file.sealedIndexes = sync.OnceValues(file.readColumnIndexes)
	if err := file.open(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return file, nil
}

func (f *File) open() error {
	guess := int64(localTailBytes)
	if f.remote {
		guess = remoteTailBytes
	}
	encoded, tail, err := readFooter(f.from, f.size, guess)
	if err != nil {
		return err
	}
	if int64(len(tail)) == f.size {
		f.from, f.remote = bytes.NewReader(tail), false
	} else if len(encoded) < len(tail)/2 {
		encoded = bytes.Clone(encoded)
	}
	if f.footer, err = parseFooter(encoded); err != nil {
		return err
	}
	if f.footer.encrypted {
		return errEncrypted
	}
	if f.fields, f.leaves, err = buildFields(f.footer.elements); err != nil {
		return err
	}
	f.followCalendar()
	f.arrow = arrow.NewSchema(arrowFieldsOf(f.fields), nil)
	for i := range f.footer.groups {
		if err := f.addGroup(&f.footer.groups[i]); err != nil {
			return fmt.Errorf("row group %d: %w", i, err)
		}
	}
	return nil
}

// addGroup checks that a row group is whole and lies within the file.
func (f *File) addGroup(g *footerGroup) error {
	switch {
	case g.rows < 0 || len(g.chunks) != len(f.leaves):
		return damaged("the footer does not match its schema")
	case g.rows > maxGroupRows:
		return overLimit("the number of rows", maxGroupRows)
	}
	group := RowGroup{Rows: g.rows, FirstRow: f.rows}
	for i, chunk := range g.chunks {
		switch leaf := &f.leaves[i]; {
		case g.rows == 0:
			continue
		case chunk.elsewhere:
			return fmt.Errorf("column %q is kept in another file; read that one instead", leaf.name)
		case chunk.size <= 0 || chunk.offset <= 0 || chunk.size > f.size-chunk.offset:
			return damaged("column %q lies outside the file", leaf.name)
		case chunk.values < g.rows || leaf.rep == 0 && chunk.values != g.rows:
			return damaged("column %q has %d values for %d rows", leaf.name, chunk.values, g.rows)
		}
		group.Offset = min(cmp.Or(group.Offset, chunk.offset), chunk.offset)
		group.Bytes += chunk.size
	}
	// The footer's own total is not used, since some writers leave it 0.
	f.groups, f.rows = append(f.groups, group), f.rows+g.rows
	return nil
}

// Arrow returns the file's columns, with their field ids at every depth. Each
// has the Arrow form of a table type, if there is one that holds its values.
func (f *File) Arrow() *arrow.Schema { return f.arrow }

// Rows returns the number of rows in the file.
func (f *File) Rows() int64 { return f.rows }

// RowGroups describes the row groups, in order. The caller must not change them.
func (f *File) RowGroups() []RowGroup { return f.groups }

// ReadOptions says what Read returns. The zero value reads everything.
type ReadOptions struct {
	// Columns lists positions in Arrow(), each at most once. Nil means all, while
	// an empty list gives batches that only count rows.
	Columns []int
	// Rows, unless it is nil, has the only rows that are read.
	Rows RowSet
	// BatchRows bounds a batch. BatchBytes does so roughly, and never below a row.
	BatchRows  int
	BatchBytes int64
	// Dictionaries lets a top-level primitive column stay dictionary-encoded. A
	// column's batches then share one dictionary, or are plain.
	Dictionaries bool
	// WindowBytes is about how much is requested ahead from an object store.
	WindowBytes int64
	// Room, if set, bounds the pages that several reads hold. Their emit must not wait for each other.
	Room *budget.Room
	// Copy, if set, is what the writer of the rows can copy. Targets has the field that each
	// of the columns goes to there, or nil. Nested fields are matched by position.
	Copy    *Copying
	Targets []*schema.Field

	from io.ReaderAt // in place of the file
}

// The defaults of ReadOptions.
const (
	defaultReadRows    = 8192
	defaultReadBytes   = 8 << 20
	defaultWindowBytes = 32 << 20
)

// Read lends the rows of one row group to emit, in order, and returns emit's
// first error as it is. It holds one page of each column at a time.
func (f *File) Read(ctx context.Context, rowGroup int, o ReadOptions, emit func(arrow.RecordBatch) error) error {
	if f.groups[rowGroup].Rows == 0 || o.Rows != nil && o.Rows.Len() == 0 {
		return ctx.Err()
	}
	if o.Copy != nil && o.Rows == nil {
		rows, err := f.readToCopy(ctx, rowGroup, o)
		if err != nil {
			return err
		}
		if rows != nil {
			defer rows.Release()
			return emit(rows)
		}
	}
	o.BatchRows = cmp.Or(o.BatchRows, defaultReadRows)
	o.BatchBytes = min(cmp.Or(o.BatchBytes, defaultReadBytes), maxRowBytes/4)
	r, err := newGroupReader(f, rowGroup, o)
	if err != nil {
		return err
	}
	defer r.close()
	if f.remote && o.from == nil {
		defer prefetch(ctx, f.from, r.streams(), cmp.Or(o.WindowBytes, defaultWindowBytes))()
	}
	for r.left > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		rows, err := r.next()
		if err != nil {
			return err
		}
		err = emit(rows)
		rows.Release()
		if err != nil {
			return err
		}
	}
	return nil
}
