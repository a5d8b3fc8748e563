package project

import (
	"fmt"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// checkLengths refuses the rows with too long a string within a nested column.
func (w *work) checkLengths(rows arrow.RecordBatch) {
	if len(w.rules.lengths) == 0 {
		return
	}
	for i, column := range w.columns {
		for row := 0; row < w.rows && column.Type.Nested(); row++ {
			if err := w.checkLength(column, batch.Decoded(rows.Column(i)), row); err != nil {
				w.refuse(row, column.Name, err)
			}
		}
	}
}

func (w *work) checkLength(f schema.Field, values arrow.Array, at int) error {
	if values.IsNull(at) {
		return nil
	}
	var children []arrow.Array
	start, end := int64(at), int64(at+1)
	switch values := values.(type) {
	case *array.Struct:
		for i := range values.NumField() {
			children = append(children, values.Field(i))
		}
	case *array.Map:
		children = []arrow.Array{values.Keys(), values.Items()}
		start, end = values.ValueOffsets(at)
	case *array.List:
		children = []arrow.Array{values.ListValues()}
		start, end = values.ValueOffsets(at)
	case *array.String:
		if most, limited := w.rules.lengths[f.ID]; limited && utf8.RuneCountInString(values.Value(at)) > most {
			return fmt.Errorf("%.40q is longer than the %d characters that %s takes; shorten it", values.Value(at), most, w.columns.NameOf(f.ID))
		}
	}
	for i, child := range children {
		for slot := start; slot < end; slot++ {
			if err := w.checkLength(f.Type.Fields[i], child, int(slot)); err != nil {
				return err
			}
		}
	}
	return nil
}
