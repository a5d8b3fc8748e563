package batch

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/lakeweir/lakeweir/internal/base/lists"
)

// Size returns the bytes that a copy of rows would hold, each dictionary whole.
func Size(rows arrow.RecordBatch) int64 {
	size := DeferredSize(rows)
	for _, column := range rows.Columns() {
		if _, deferred := column.(*Deferred); deferred {
			continue
		}
		data := column.Data()
		size += DataSize(data, 0, data.Len())
		if data.DataType().ID() == arrow.DICTIONARY {
			size += DataSize(data.Dictionary(), 0, data.Dictionary().Len())
		}
	}
	return size
}

// DataSize returns the bytes that the rows from start up to end of a column
// hold, without a dictionary's values.
func DataSize(data arrow.ArrayData, start, end int) int64 {
	n := end - start
	if n == 0 || data.DataType().ID() == arrow.NULL {
		return 0
	}
	var size int64
	if Validity(data) != nil {
		size = int64(bitmapBytes(n))
	}
	switch data.DataType().ID() {
	case arrow.BOOL:
		return size + int64(bitmapBytes(n))
	case arrow.STRING, arrow.BINARY:
		offsets := Offsets(data)
		return size + 4*int64(n) + int64(offsets[end]-offsets[start])
	case arrow.LIST, arrow.MAP:
		offsets := Offsets(data)
		return size + 4*int64(n) + DataSize(data.Children()[0], int(offsets[start]), int(offsets[end]))
	case arrow.STRUCT:
		for _, field := range data.Children() {
			size += DataSize(field, data.Offset()+start, data.Offset()+end)
		}
		return size
	default:
		return size + int64(n)*int64(Width(data.DataType()))
	}
}

// Fit returns how many rows, from start on, hold about limit bytes once their
// dictionaries are expanded. It errs towards too few, but returns at least one.
func Fit(rows arrow.RecordBatch, start int, limit int64) int {
	n := int(rows.NumRows()) - start
	for n > 1 {
		size := lists.Sum(rows.Columns(), func(column arrow.Array) int64 { return expandedBound(column.Data(), start, start+n) })
		if size <= limit {
			break
		}
		n = max(min(int(float64(n)*float64(limit)/float64(size)), n-n/8-1), 1)
	}
	return n
}

// ExpandedSize returns about how many bytes rows hold once their dictionaries are expanded.
func ExpandedSize(rows arrow.RecordBatch) int64 {
	return lists.Sum(rows.Columns(), func(column arrow.Array) int64 { return expandedBound(column.Data(), 0, column.Len()) })
}

// harmless is a size that a column may have without Fit noticing.
const harmless = 16 << 20

// expandedBound goes by the average entry of a small dictionary. Otherwise it
// looks at the entries or at the rows, whichever are fewer.
func expandedBound(data arrow.ArrayData, start, end int) int64 {
	t, encoded := data.DataType().(*arrow.DictionaryType)
	if !encoded {
		return DataSize(data, start, end)
	}
	n, dictionary := int64(end-start), data.Dictionary()
	if !isText(dictionary) {
		return n * int64(keyWidth(t.ValueType))
	}
	offsets := Offsets(dictionary)
	if all := int64(offsets[dictionary.Len()] - offsets[0]); n*all <= harmless {
		return n * (4 + all/int64(max(dictionary.Len(), 1)) + 1)
	}
	if dictionary.Len() < end-start {
		return n * int64(4+Longest(dictionary))
	}
	size, valid := 4*n, Validity(data)
	for i, index := range Values[int32](data)[start:end] {
		if valid == nil || bitutil.BitIsSet(valid, data.Offset()+start+i) {
			size += int64(offsets[index+1] - offsets[index])
		}
	}
	return size
}

// Longest returns the length of the longest value in a string or binary column.
func Longest(data arrow.ArrayData) int {
	offsets, most := Offsets(data), int32(0)
	for i, end := range offsets[1:] {
		most = max(most, end-offsets[i])
	}
	return int(most)
}
