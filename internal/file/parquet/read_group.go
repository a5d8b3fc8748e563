package parquet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/value/batch"
)

var errMidRow = damaged("the column starts in the middle of a row")

// groupReader cuts the columns of a row group into batches.
type groupReader struct {
	file   *File
	fields []*fileField
	leaves []int // those that are read
	assembly
	scratch readScratch
	schema  *arrow.Schema // of the last batch

	chosen          RowSet
	first           int64 // the group's first row in the file
	done, left      int64 // of the rows that are read
	target, maxRows int   // for the next batch, and for any
}

func newGroupReader(f *File, group int, o ReadOptions) (*groupReader, error) {
	r := &groupReader{
		file: f, fields: f.fields, first: f.groups[group].FirstRow, left: f.groups[group].Rows,
		assembly: assembly{readers: make([]*leafReader, len(f.leaves)), rows: make([]leafRows, len(f.leaves))},
	}
	if o.Columns != nil {
		r.fields = lists.Pick(f.fields, o.Columns)
	}
	chunks := f.footer.groups[group].chunks
	for _, field := range r.fields {
		for i := field.firstLeaf; i < field.endLeaf; i++ {
			leaf, chunk := &f.leaves[i], &chunks[i]
			if leaf.unreadable {
				return nil, fmt.Errorf("%s: column %q: no table type holds %s; convert or leave out the column",
					f.name, leaf.name, leaf.arrow)
			}
			r.leaves = append(r.leaves, i)
			r.readers[i] = &leafReader{
				fileLeaf: leaf, unread: chunk.values,
				keepIndices: o.Dictionaries && len(field.children) == 0 && leaf.arrow.ID() != arrow.NULL,
				pages: pageStream{
					from: cmp.Or(o.from, f.from), offset: chunk.offset, end: chunk.offset + chunk.size, codec: chunk.codec, scratch: &r.scratch,
				},
			}
		}
	}
	r.scratch.occupant = o.Room.Enter()
	r.shareBytes(chunks, o)
	if o.Rows != nil {
		r.choose(o.Rows)
	}
	return r, nil
}

func (r *groupReader) choose(rows RowSet) {
	r.chosen, r.left = rows, int64(rows.Len())
	for _, i := range r.leaves {
		r.readers[i].choice = &choice{rows: rows, end: rows.end()}
	}
}

// shareBytes sizes batches by the average row. Since rows may be far from it,
// each leaf whose rows vary in size also gets a limit of its own.
func (r *groupReader) shareBytes(chunks []footerChunk, o ReadOptions) {
	perRow := func(i int) float64 {
		decoded := float64(chunks[i].values) * float64(max(r.readers[i].width, 4))
		return max(decoded, float64(chunks[i].plainSize)) / float64(r.left)
	}
	varies := func(i int) bool { return r.readers[i].width == 0 || r.readers[i].rep > 0 }
	total, varying := 1.0, int64(0)
	for _, i := range r.leaves {
		total += perRow(i)
		if varies(i) {
			varying++
		}
	}
	r.maxRows = int(max(1, min(float64(o.BatchRows), float64(o.BatchBytes)/total)))
	r.target = r.maxRows
	for _, i := range r.leaves {
		r.readers[i].byteLimit = maxRowBytes
		r.readers[i].longestKept = int(max(o.BatchBytes, defaultReadBytes)) / r.maxRows
		if varies(i) {
			expected := min(1.5*perRow(i)*float64(r.maxRows), float64(o.BatchBytes))
			r.readers[i].byteLimit = int(max(o.BatchBytes/varying, int64(expected)))
		}
	}
}

func (r *groupReader) streams() []*pageStream {
	return lists.Map(r.leaves, func(i int) *pageStream { return &r.readers[i].pages })
}

func (r *groupReader) next() (arrow.RecordBatch, error) {
	rows := int(min(int64(r.target), r.left))
	for _, i := range r.leaves {
		ready, err := r.readers[i].fill(rows)
		if err != nil {
			return nil, r.fault(r.readers[i].name, rows, err)
		}
		rows = ready
	}
	defer r.freeRows()
	for _, i := range r.leaves {
		leaf := r.readers[i]
		if leaf.rep > 0 && leaf.ahead.reps[0] != 0 {
			return nil, r.fault(leaf.name, rows, errMidRow)
		}
		r.rows[i] = leaf.take(rows)
		if int64(rows) == r.left && (leaf.unread > 0 || leaf.rowStarts > 0) {
			return nil, r.fault(leaf.name, rows, damaged("the column has more rows than its row group"))
		}
	}
	batch, err := r.buildBatch(rows)
	r.done, r.left = r.done+int64(rows), r.left-int64(rows)
	// After a short batch the other leaves should not decode far ahead again.
	r.target = min(r.maxRows, 4*rows)
	return batch, err
}

func (r *groupReader) buildBatch(rows int) (arrow.RecordBatch, error) {
	columns := make([]arrow.Array, 0, len(r.fields))
	defer func() { batch.Release(columns) }()
	for _, field := range r.fields {
		data, err := r.build(field, rows)
		if err != nil {
			return nil, r.fault(field.arrow.Name, rows, err)
		}
		columns = append(columns, array.MakeFromData(data))
		data.Release()
	}
	sameForm := func(f arrow.Field, column arrow.Array) bool { return f.Type.ID() == column.DataType().ID() }
	if r.schema == nil || !slices.EqualFunc(r.schema.Fields(), columns, sameForm) {
		fields := arrowFieldsOf(r.fields)
		for i, column := range columns {
			fields[i].Type = column.DataType()
		}
		r.schema = arrow.NewSchema(fields, nil)
	}
	return array.NewRecordBatch(r.schema, columns, int64(rows)), nil
}

func (r *groupReader) fault(column string, rows int, err error) error {
	start, end := r.done, r.done+int64(rows)
	if r.chosen != nil {
		places := r.chosen.AppendNext(nil, 0, int(end))
		start, end = int64(places[start]), int64(places[end-1])+1
	}
	return fmt.Errorf("%s: column %q, in or near rows %d to %d: %w", r.file.name, column, r.first+start+1, r.first+end, err)
}

func (r *groupReader) freeRows() {
	for _, i := range r.leaves {
		r.rows[i].free()
	}
}

func (r *groupReader) close() {
	for _, i := range r.leaves {
		r.readers[i].close()
	}
	r.scratch.stored.free()
	r.scratch.storedAhead.free()
	r.scratch.occupant.Leave()
}
