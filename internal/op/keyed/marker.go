package keyed

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/cast"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

func (r Rules) markerField() schema.Field {
	if r.MarkerValue != "" {
		return schema.Field{Name: r.Marker, Type: schema.Of(schema.String)}
	}
	return schema.Field{Name: r.Marker, Type: schema.Of(schema.Boolean)}
}

// InputColumns returns the types into which an upsert's text is parsed. A row that
// is marked as a delete may lack any column but those of the key.
func (r Rules) InputColumns(layout *format.Layout) schema.Schema {
	if r.Marker == "" {
		return layout.Schema
	}
	columns := slices.Clone(layout.Schema)
	for i := range columns {
		columns[i].Required = false
	}
	if columns.Index(r.Marker) < 0 {
		columns = append(columns, r.markerField())
	}
	return columns
}

// NoMarker returns the error for an input that lacks the marker.
func NoMarker(name string) error {
	return fmt.Errorf("the input has no column %q, which is to mark deletes; add it, or name another", name)
}

// divide takes the deletes out of a ranked batch. The marker is dropped from the
// other rows, unless it is a column of the table.
func (in *Intake) divide(b source.Batch, emit func(source.Batch) error) error {
	marker := positionsIn(schema.Schema{in.rules.markerField()}, namesOf(b.Rows))[0]
	if marker < 0 {
		return b.Fault(NoMarker(in.rules.Marker))
	}
	upserts, deletes, err := in.readMarker(b, marker)
	if err == nil && len(deletes) > 0 {
		err = in.writeKeys(b, deletes)
	}
	if err != nil || len(upserts) == 0 {
		return err
	}
	columns := lists.Positions(int(b.Rows.NumCols()))
	if in.job.Layout.Schema.Index(in.rules.Marker) < 0 {
		columns = slices.Delete(columns, marker, marker+1)
	}
	if in.rules.Partial {
		omitted := map[string][]int32{in.rules.Marker: nullRows(b.Rows.Column(marker))}
		maps.Copy(omitted, b.Omitted)
		b.Omitted = omitted
	}
	rows := part(b, columns, upserts)
	defer rows.Rows.Release()
	return emit(rows)
}

// readMarker leaves out the rows that are rejected for their marker.
func (in *Intake) readMarker(b source.Batch, position int) (upserts, deletes []int32, err error) {
	marks, bad, err := cast.Sift(b.Rows.Column(position), in.rules.markerField(), cast.Options{})
	if err != nil {
		return nil, nil, b.Fault(err)
	}
	defer marks.Release()
	var marked func(row int) bool
	text, isText := marks.(*array.String)
	if isText {
		marked = func(row int) bool { return text.Value(row) == in.rules.MarkerValue }
	} else {
		marked = marks.(*array.Boolean).Value
	}
	for row := range int(b.Rows.NumRows()) {
		switch {
		case len(bad) > 0 && bad[0].Row == row:
			fault := &source.RowError{Place: locate(b, row), Column: bad[0].Path, Err: bad[0].Err}
			if err := in.job.Reject.Row(fault); err != nil {
				return nil, nil, err
			}
			bad = bad[1:]
		case marks.IsValid(row) && marked(row):
			deletes = append(deletes, int32(row))
		// A row that was meant as a delete has nulls, which must not replace its key's values.
		case isText && marks.IsValid(row) && isNearly(text.Value(row), in.rules.MarkerValue):
			fault := option.Errorf("%q is nearly %q, which marks a delete; correct it, or {delete-value}", text.Value(row), in.rules.MarkerValue)
			if err := in.job.Reject.Row(&source.RowError{Place: locate(b, row), Column: in.rules.Marker, Err: fault}); err != nil {
				return nil, nil, err
			}
		default:
			upserts = append(upserts, int32(row))
		}
	}
	return upserts, deletes, nil
}

// isNearly reports whether two marks differ only in case and spaces, or both say "delete".
func isNearly(a, b string) bool {
	a, b = strings.TrimSpace(a), strings.TrimSpace(b)
	return strings.EqualFold(a, b) || saysDelete(a) && saysDelete(b)
}

func saysDelete(mark string) bool {
	const word = "deleted"
	return mark != "" && len(mark) <= len(word) && strings.EqualFold(mark, word[:len(mark)])
}
