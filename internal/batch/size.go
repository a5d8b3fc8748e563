package batch

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// Size returns the bytes that a copy of rows would hold, each dictionary whole.
func Size(rows arrow.RecordBatch) int64 {
	var size int64
	for _, column := range rows.Columns() {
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
		offsets := offsetsOf(data)
		return size + 4*int64(n) + int64(offsets[end]-offsets[start])
	case arrow.LIST, arrow.MAP:
		offsets := offsetsOf(data)
		return size + 4*int64(n) + DataSize(data.Children()[0], int(offsets[start]), int(offsets[end]))
	case arrow.STRUCT:
		for _, field := range data.Children() {
			size += DataSize(field, data.Offset()+start, data.Offset()+end)
		}
		return size
	default:
		return size + int64(n)*int64(widthOf(data.DataType()))
	}
}

// ExpandedSize returns about the bytes of a column after Expand. It may look at
// every row.
func ExpandedSize(data arrow.ArrayData) int64 {
	t, encoded := data.DataType().(*arrow.DictionaryType)
	if !encoded {
		return DataSize(data, 0, data.Len())
	}
	if _, fixed := t.ValueType.(arrow.FixedWidthDataType); fixed {
		return int64(data.Len()) * int64(max(widthOf(t.ValueType), 1))
	}
	offsets, valid, offset := offsetsOf(data.Dictionary()), Validity(data), data.Offset()
	size := 4 * int64(data.Len())
	for i, index := range Values[int32](data) {
		if valid == nil || bitutil.BitIsSet(valid, offset+i) {
			size += int64(offsets[index+1] - offsets[index])
		}
	}
	return size
}
