package stream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/live/keyindex"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/cast"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// shape is a table's definition at one time. Buffered changes keep the shape that
// they arrived in, and are brought up to date when they are read.
type shape struct {
	layout   *format.Layout
	identity keyindex.Identity
	// ranked is the identity, followed by any order column. It is what a delete gives.
	ranked keyindex.Identity
	// text is all of the layout that buffered changes depend on, as the log has it.
	text []byte

	rowSchema, keySchema *arrow.Schema
	// rows checks rows that are added, and keys the identity of those that are deleted.
	rows, keys *project.Projector
	// partial checks rows with placeholders, which cannot obey the table's rules until
	// they are completed. It is rows in a table without any.
	partial *project.Projector
}

type shapeText struct {
	Schema   schema.Schema   `json:"schema"`
	Key      []int           `json:"key,omitempty"`
	FieldIDs bool            `json:"field_ids,omitempty"`
	Rules    format.RowRules `json:"rules"`
	Order    int             `json:"order,omitempty"`
}

func textOf(layout *format.Layout) ([]byte, error) {
	return json.Marshal(shapeText{layout.Schema, layout.Key, layout.Files.IDsLast(), layout.Rows, layout.OrderColumn})
}

func parseShape(text []byte) (*shape, error) {
	var parsed shapeText
	if err := json.Unmarshal(text, &parsed); err != nil {
		return nil, err
	}
	return newShape(&format.Layout{
		Schema: parsed.Schema, Key: parsed.Key, Files: format.FileRules{FieldIDs: parsed.FieldIDs}, Rows: parsed.Rules,
		OrderColumn: parsed.Order,
	})
}

// arriving is for rows as they are accepted, when they are not yet numbered.
var arriving = project.Options{CheckUTF8: true, Numbering: project.Numbering{Fresh: true}}

func newShape(layout *format.Layout) (sh *shape, err error) {
	sh = &shape{layout: layout, identity: keyindex.IdentityOf(layout), rowSchema: layout.Schema.Arrow()}
	sh.ranked = sh.identity.Ranked(layout)
	sh.keySchema = sh.ranked.Columns.Arrow()
	if sh.text, err = textOf(layout); err != nil {
		return nil, err
	}
	if sh.rows, err = project.New(layout, arriving); err != nil {
		return nil, err
	}
	sh.keys, sh.partial = sh.rows, sh.rows
	if !sh.keyed() {
		return sh, nil
	}
	if sh.keys, err = project.New(&format.Layout{Schema: sh.ranked.Columns}, project.Options{CheckUTF8: true}); err != nil {
		return nil, err
	}
	loose, ruled := *layout, len(layout.Rows.Checks)+len(layout.Rows.Generated) > 0
	loose.Schema, loose.Rows.Checks = slices.Clone(layout.Schema), nil
	for i, column := range loose.Schema {
		if column.Required && !slices.Contains(sh.ranked.Positions, i) {
			loose.Schema[i].Required, ruled = false, true
		}
	}
	if ruled {
		sh.partial, err = project.New(&loose, arriving)
	}
	return sh, err
}

func (sh *shape) ordered() bool { return len(sh.ranked.Columns) > len(sh.identity.Columns) }

// sameOrder reports whether a delete of this shape has what a later one ranks rows by.
func (sh *shape) sameOrder(later *shape) bool {
	own, theirs := sh.ranked.Columns, later.ranked.Columns
	return !later.ordered() || sh.ordered() && len(own) == len(theirs) && sh.becomes(own[len(own)-1], later, theirs[len(theirs)-1])
}

func (sh *shape) projectorOf(c *changes) *project.Projector {
	if c.patches() {
		return sh.partial
	}
	return sh.rows
}

func (sh *shape) keyed() bool { return sh.identity.Unique }

func (sh *shape) same(other *shape) bool { return sh == other || bytes.Equal(sh.text, other.text) }

// find returns the place among later fields of what was field in this shape, or -1. If it is
// gone, a new one of its name takes its values, as after CREATE OR REPLACE or a restore.
func (sh *shape) find(field schema.Field, later schema.Schema) int {
	if i := slices.IndexFunc(later, func(f schema.Field) bool { return sh.isSame(field, f) }); i >= 0 {
		return i
	}
	i := later.Index(field.Name)
	if i < 0 {
		return -1
	}
	for _, own := range sh.layout.Schema.All() {
		if sh.isSame(own, later[i]) {
			return -1
		}
	}
	return i
}

func (sh *shape) isSame(own, later schema.Field) bool {
	if sh.layout.Files.IDsLast() {
		return cmp.Or(own.FirstID, own.ID) == cmp.Or(later.FirstID, later.ID)
	}
	return own.StoredName() == later.StoredName()
}

// becomes reports whether a column of this shape is one of a later shape.
func (sh *shape) becomes(column schema.Field, later *shape, now schema.Field) bool {
	i := sh.find(column, later.layout.Schema)
	return i >= 0 && later.layout.Schema[i].ID == now.ID
}

func (sh *shape) sameKey(later *shape) bool {
	if len(sh.layout.Key) != len(later.layout.Key) {
		return false
	}
	for i := range sh.layout.Key {
		if !sh.becomes(sh.identity.Columns[i], later, later.identity.Columns[i]) {
			return false
		}
	}
	return true
}

// conform returns changes of this shape in a later one.
func (sh *shape) conform(c *changes, to *shape) (*changes, error) {
	if sh.same(to) {
		return c, nil
	}
	if !sh.sameKey(to) {
		return nil, unfit("the table's key was changed under buffered rows; change it back, and start the stream again")
	}
	if !sh.sameOrder(to) && (c.keys != nil || len(c.Kept) > 0) {
		return nil, unfit("the table's order column was changed under buffered deletes or patches; change it back, and start the stream again")
	}
	conformed := &changes{Deletes: c.Deletes, Kept: slices.Clone(c.Kept)}
	var rowsErr, keysErr error
	conformed.rows, rowsErr = sh.reshapeRows(c.rows, sh.layout.Schema, to.layout.Schema)
	conformed.keys, keysErr = sh.reshapeRows(c.keys, sh.ranked.Columns, to.ranked.Columns)
	if conformed.rows != nil {
		_, rowsErr = to.projectorOf(c).Apply(source.Batch{Rows: conformed.rows})
	}
	if err := errors.Join(rowsErr, keysErr); err != nil {
		return nil, unfit("the table was altered so that it cannot take buffered rows: %v; undo that, and start the stream again", err)
	}
	added := sh.addedIn(to)
	for i, k := range c.Kept {
		conformed.Kept[i].Columns = nil
		if k.OrNew {
			conformed.Kept[i].Columns = slices.Clip(added)
		}
		for _, column := range k.Columns {
			if now := sh.find(sh.layout.Schema[column], to.layout.Schema); now >= 0 {
				conformed.Kept[i].Columns = append(conformed.Kept[i].Columns, now)
			}
		}
	}
	return conformed, nil
}

// addedIn returns the positions of a later shape's new columns, which no patch of this one names.
func (sh *shape) addedIn(later *shape) (added []int) {
	for i, column := range later.layout.Schema {
		if later.find(column, sh.layout.Schema) < 0 && later.layout.Rows.Generated[column.ID] == "" {
			added = append(added, i)
		}
	}
	return added
}

// reshapeRows reads rows as a table reads a file that was written before its
// fields were added, dropped, renamed or retyped.
func (sh *shape) reshapeRows(rows arrow.RecordBatch, from, to schema.Schema) (arrow.RecordBatch, error) {
	if rows == nil {
		return nil, nil
	}
	given := lists.Map(rows.Columns(), arrow.Array.Data)
	reshaped, err := sh.reshapeFields(given, int(rows.NumRows()), from, to)
	if err != nil {
		return nil, err
	}
	return batch.New(to.Arrow(), lists.Map(reshaped, batch.Array), int(rows.NumRows())), nil
}

func (sh *shape) reshapeFields(given []arrow.ArrayData, rows int, from, to schema.Schema) (fields []arrow.ArrayData, err error) {
	if len(given) != len(from) {
		return nil, fmt.Errorf("there are %d fields, not %d", len(given), len(from))
	}
	fields = make([]arrow.ArrayData, len(to))
	for i, field := range from {
		if now := sh.find(field, to); now >= 0 {
			if fields[now], err = sh.reshape(given[i], field, to[now]); err != nil {
				return nil, err
			}
		}
	}
	for i, field := range to {
		if fields[i] == nil {
			fields[i] = batch.Repeat(field, field.Initial, rows).Data()
		}
	}
	return fields, nil
}

func (sh *shape) reshape(data arrow.ArrayData, from, to schema.Field) (arrow.ArrayData, error) {
	t := to.Type.Arrow()
	if project.HoldsNullWords(sh.layout, from.ID) && to.Type.Kind != schema.String {
		data = project.WithoutNullWords(array.MakeFromData(data)).Data()
	}
	if data.NullN() == data.Len() {
		return batch.Repeat(to, schema.Value{}, data.Len()).Data(), nil
	}
	if !to.Type.Nested() {
		to.Required = false // it is null wherever its parent is
		given := array.MakeFromData(data)
		if err := checkNoCodes(given, to); err != nil {
			return nil, err
		}
		column, err := cast.Array(given, to, cast.Options{Metadata: from.Arrow().Metadata})
		if err != nil {
			return nil, err
		}
		return column.Data(), nil
	}
	if data.DataType().ID() != t.ID() {
		return nil, fmt.Errorf("%q was %s, and is now %s", to.Name, from.Type, to.Type)
	}
	children, err := sh.reshapeChildren(data, from.Type, to.Type)
	if err != nil {
		return nil, err
	}
	return array.NewData(t, data.Len(), data.Buffers(), children, data.NullN(), data.Offset()), nil
}

// checkNoCodes keeps a text such as 007 from becoming a number with its column.
func checkNoCodes(given arrow.Array, to schema.Field) error {
	text, isText := given.(*array.String)
	for row := 0; isText && to.Type.IsNumber() && row < text.Len(); row++ {
		if misfit := new(guess.Notation).Misfit(to.Type, guess.String, []byte(text.Value(row))); misfit != nil && text.IsValid(row) {
			return fmt.Errorf("%q is now %s, which would not keep %s", to.Name, to.Type, misfit.Value)
		}
	}
	return nil
}

func (sh *shape) reshapeChildren(data arrow.ArrayData, from, to schema.Type) ([]arrow.ArrayData, error) {
	if to.Kind != schema.Map {
		return sh.reshapeFields(data.Children(), data.Offset()+data.Len(), from.Fields, to.Fields)
	}
	entries := func(t schema.Type) schema.Field { return schema.Field{Type: schema.StructOf(t.Fields...)} }
	reshaped, err := sh.reshape(data.Children()[0], entries(from), entries(to))
	return []arrow.ArrayData{reshaped}, err
}
