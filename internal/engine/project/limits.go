package project

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// maxRowBytes is half of the largest page that our reader takes.
const maxRowBytes = 256 << 20

var (
	errLargeRow = fmt.Errorf("the row is larger than the limit of %d MiB; store such values as files, and their paths in the table", maxRowBytes>>20)

	errEmptyPartition = errors.New(
		"the table is partitioned by this column, and would read an empty value back as null; make it null or give it a value")
	errPartitionYear = errors.New(
		"the table is partitioned by this column, and other engines read only the years 1 to 9999 there; correct the value, or make it null")
)

// ban selects the rows whose partition value the table cannot record.
type ban struct {
	rows   *expr.Predicate
	column string
	reason error
}

func partitionBans(layout *format.Layout) (bans []ban) {
	s := layout.Schema
	for _, field := range layout.Spec.Fields {
		if !layout.Rows.NoEmptyPartitionValue || field.Transform.Function != partition.Identity {
			continue
		}
		id := field.Source
		_, source := s.Find(id)
		if kind := source.Type.Kind; kind == schema.String || kind == schema.Binary {
			bans = append(bans, ban{expr.Compare(s, id, expr.Equal, schema.BytesValue("")), s.NameOf(id), errEmptyPartition})
		}
		if first, last, bounded := layout.Rows.PartitionRange(source.Type); bounded {
			outside := expr.Or(expr.Compare(s, id, expr.Less, schema.IntValue(first)), expr.Compare(s, id, expr.Greater, schema.IntValue(last)))
			bans = append(bans, ban{outside, s.NameOf(id), errPartitionYear})
		}
	}
	return bans
}

// checkLimits refuses the rows that could be written, but not read back.
func (w *work) checkLimits(rows arrow.RecordBatch) error {
	for _, b := range w.rules.bans {
		banned, err := b.rows.Eval(rows, w.columns)
		if err != nil {
			return err
		}
		for _, row := range banned {
			w.refuse(int(row), b.column, b.reason)
		}
	}
	w.checkSizes(rows, 0, w.rows)
	return nil
}

// checkSizes looks closer only at runs of rows that are too large together.
func (w *work) checkSizes(rows arrow.RecordBatch, start, end int) {
	var total, most int64
	largest := 0
	for i, column := range rows.Columns() {
		if _, deferred := column.(*batch.Deferred); deferred {
			continue // its reader has seen to that
		}
		size := weigh(column.Data(), start, end)
		total += size
		if size > most {
			most, largest = size, i
		}
	}
	switch {
	case total <= maxRowBytes || start == end:
	case end-start == 1:
		w.refuse(start, w.columns[largest].Name, errLargeRow)
	default:
		w.checkSizes(rows, start, (start+end)/2)
		w.checkSizes(rows, (start+end)/2, end)
	}
}

// weigh returns the bytes of a row of a column, or no fewer than any of several rows
// has. An element of a list takes some even if it is a bit or a null.
func weigh(data arrow.ArrayData, start, end int) (size int64) {
	const perElement = 4
	if start == end {
		return 0
	}
	switch data.DataType().ID() {
	case arrow.DICTIONARY:
		if end-start > 1 {
			return weigh(data.Dictionary(), 0, data.Dictionary().Len())
		}
		if valid := batch.Validity(data); valid != nil && !bitutil.BitIsSet(valid, data.Offset()+start) {
			return 0
		}
		index := int(batch.Values[int32](data)[start])
		return weigh(data.Dictionary(), index, index+1)
	case arrow.LIST, arrow.MAP:
		offsets := batch.Offsets(data)
		return weigh(data.Children()[0], int(offsets[start]), int(offsets[end]))
	case arrow.STRUCT:
		for _, field := range data.Children() {
			size += weigh(field, data.Offset()+start, data.Offset()+end)
		}
		return size
	default:
		return max(batch.DataSize(data, start, end), perElement*int64(end-start))
	}
}
