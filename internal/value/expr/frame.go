package expr

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// column is a field that an expression reads, at the top or within structs.
type column struct {
	field schema.Field
	names []string
	top   int // the id of its top-level column
}

func columnAt(s schema.Schema, path schema.Path) *column {
	c := &column{field: schema.Field{Type: schema.StructOf(s...)}, top: s[path[0]].ID}
	for _, i := range path {
		c.field = c.field.Type.Fields[i]
		c.names = append(c.names, c.field.Name)
	}
	return c
}

func columnByID(s schema.Schema, id int) *column {
	path, _ := s.Find(id)
	if path == nil {
		panic(fmt.Sprintf("expr: the schema has no field %d", id))
	}
	return columnAt(s, path)
}

func topLevelIDs(columns []*column) []int {
	ids := lists.Map(columns, func(c *column) int { return c.top })
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (c *column) term() *term {
	return &term{typ: c.field.Type, column: c, eval: func(f *frame, row int) (schema.Value, error) {
		v := f.vector(c)
		switch {
		case v.isNull(row):
			return schema.Value{}, nil
		case !c.field.Type.Comparable():
			return schema.BoolValue(true), nil // all that can be asked is whether it is null
		default:
			return schema.ValueAt(v.values, row), nil
		}
	}}
}

// vector is a column's values in one batch.
type vector struct {
	column   *column
	values   arrow.Array
	nullable []arrow.Array // those that have nulls, of the values and the structs above them
}

func (v *vector) isNull(row int) bool {
	for _, a := range v.nullable {
		if a.IsNull(row) {
			return true
		}
	}
	return v.column.field.Type.Kind == schema.Void
}

// frame is one evaluation on one batch.
type frame struct {
	rows    int
	vectors map[*column]*vector
	latest  *vector // spares a lookup where one column is read row after row
	now     time.Time
	faults  []Fault
	periods *periods
}

func newFrame(rows arrow.RecordBatch, of schema.Schema, columns []*column) (*frame, error) {
	f := &frame{rows: int(rows.NumRows()), vectors: make(map[*column]*vector, len(columns)), now: time.Now()}
	for _, c := range columns {
		path, field := of.Find(c.field.ID)
		if c.field.ID == 0 {
			path, field = of.Lookup(c.names...)
		}
		v := &vector{column: c}
		if path == nil || !v.descend(rows, path) || field.Type.Kind != c.field.Type.Kind || field.Type.Scale != c.field.Type.Scale {
			return nil, fmt.Errorf("the rows have no column %q of type %s", strings.Join(c.names, "."), c.field.Type)
		}
		f.vectors[c] = v
	}
	return f, nil
}

func (v *vector) descend(rows arrow.RecordBatch, path schema.Path) bool {
	for depth, i := range path {
		if depth == 0 {
			v.values = batch.Decoded(rows.Column(i))
		} else if parent, ok := v.values.(*array.Struct); ok {
			v.values = parent.Field(i)
		} else {
			return false
		}
		if v.values.NullN() > 0 {
			v.nullable = append(v.nullable, v.values)
		}
	}
	return true
}

func (f *frame) vector(c *column) *vector {
	if f.latest == nil || f.latest.column != c {
		f.latest = f.vectors[c]
	}
	return f.latest
}

// value evaluates t, and records a fault in place of an error.
func (f *frame) value(t *term, row int) schema.Value {
	v, err := t.eval(f, row)
	if err != nil {
		f.faults = append(f.faults, Fault{Row: row, Err: err})
		return schema.Value{}
	}
	return v
}

// where reports for each row whether c is true.
func (f *frame) where(c condition) []bool {
	keep := slices.Repeat([]bool{true}, f.rows)
	c.narrow(f, keep)
	for _, fault := range f.faults {
		keep[fault.Row] = false
	}
	return keep
}
