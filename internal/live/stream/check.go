package stream

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/cast"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// asUpserts returns the events with each Patch spelled out.
func (sh *shape) asUpserts(events []Event) []Event {
	events = slices.Clone(events)
	for i := range events {
		e := &events[i]
		if e.Op != Patch {
			continue
		}
		e.Op = Upsert
		if e.Rows == nil {
			continue
		}
		var lacking []string
		for _, column := range sh.layout.Schema {
			given := func(f arrow.Field) bool { return sh.layout.Schema.Index(f.Name) == sh.layout.Schema.Index(column.Name) }
			mayLack := WhyNeeded(sh.layout, column.ID) == nil && sh.layout.Rows.Generated[column.ID] == ""
			if mayLack && !slices.ContainsFunc(e.Rows.Schema().Fields(), given) {
				lacking = append(lacking, column.Name)
			}
		}
		for row := range int(e.Rows.NumRows()) {
			e.Kept = append(e.Kept, Kept{Row: row, Columns: lacking, OrNew: true})
		}
	}
	return events
}

// check turns an event's rows into changes that the table can take. They refer to
// the event's memory, and the caller releases them.
func (sh *shape) check(e *Event) (*changes, error) {
	if e.Rows == nil {
		return nil, errors.New("it has no rows")
	}
	c := &changes{Deletes: make([]byte, e.Rows.NumRows())}
	if err := cmp.Or(sh.layout.CheckOrder(), sh.markDeletes(e, c.Deletes)); err != nil {
		return nil, err
	}
	var err error
	if c.Kept, err = sh.checkKept(e, c.Deletes); err != nil {
		return nil, err
	}
	given := source.Batch{Rows: e.Rows, Locate: e.Locate}
	switch countDeletes(c.Deletes) {
	case 0:
		c.rows, err = sh.checkAdded(given, c)
	case c.len():
		c.keys, err = sh.checkDeleted(given)
	default:
		err = sh.checkMixed(given, c)
	}
	if err == nil {
		err = sh.keepNumbers(c, given)
	}
	if err != nil {
		c.release()
	}
	return c, err
}

func (sh *shape) markDeletes(e *Event, deletes []byte) error {
	if e.Op == Mixed && len(e.Ops) != len(deletes) {
		return fmt.Errorf("it has %d rows, but %d operations", len(deletes), len(e.Ops))
	}
	op, allowed := e.Op, [Mixed]bool{}
	for i := range deletes {
		if e.Op == Mixed {
			op = e.Ops[i]
		}
		if op >= Mixed || !allowed[op] {
			if err := sh.allow(op); err != nil {
				return err
			}
			allowed[op] = true
		}
		if op == Delete || op == DeleteRow {
			deletes[i] = 1
		}
	}
	return nil
}

func (sh *shape) allow(op Op) error {
	switch {
	case op < Insert || op >= Mixed:
		return fmt.Errorf("operation %d is none for a row", op)
	case !sh.keyed() && (op == Upsert || op == Delete):
		return errors.New("the table has no key, so rows can only be inserted; give it a key to upsert and delete")
	case op == Insert && !sh.keyed():
		return nil
	default:
		return commit.AllowRemoval(sh.layout)
	}
}

func (sh *shape) checkKept(e *Event, deletes []byte) ([]kept, error) {
	var checked []kept
	for i, k := range e.Kept {
		switch {
		case !sh.keyed():
			return nil, errors.New("a row cannot keep old values in a table without a key")
		case k.Row < 0 || k.Row >= len(deletes) || deletes[k.Row] == 1 || i > 0 && k.Row <= e.Kept[i-1].Row:
			return nil, fmt.Errorf("row %d is to keep old values, but is no upsert, or is out of order", k.Row+1)
		case k.OrNew && slices.ContainsFunc(sh.ranked.Columns, func(f schema.Field) bool { return sh.layout.Rows.Generated[f.ID] != "" }):
			return nil, errors.New("a row cannot keep old values in a table whose key or order column is generated; send it whole")
		case k.Moved && (k.Row == 0 || deletes[k.Row-1] == 0):
			return nil, fmt.Errorf("row %d has a new key, but the row before it does not delete the old one", k.Row+1)
		}
		columns := make([]int, len(k.Columns))
		for j, name := range k.Columns {
			columns[j] = sh.layout.Schema.Index(name)
			if columns[j] < 0 || slices.Contains(sh.ranked.Positions, columns[j]) {
				return nil, fmt.Errorf("row %d is to keep %q, which is no column outside the key and its order", k.Row+1, name)
			}
		}
		checked = append(checked, kept{Change: k.Row, Columns: columns, Moved: k.Moved, OrNew: k.OrNew})
	}
	return checked, nil
}

func (sh *shape) checkAdded(given source.Batch, c *changes) (arrow.RecordBatch, error) {
	if given.Rows.NumRows() == 0 {
		return nil, nil
	}
	if sh.keyed() {
		_, err := sh.identityIn(given.Rows)
		if err != nil && sh.layout.Rows.NumbersKey(sh.layout.Key) {
			err = fmt.Errorf("%w; %w", err, errUnnumberedKey)
		}
		if err != nil {
			return nil, err
		}
	}
	rows, err := sh.projectorOf(c).Apply(given)
	if err != nil || !c.patches() {
		return rows, err
	}
	defer rows.Release()
	return array.NewRecordBatch(sh.rowSchema, rows.Columns(), rows.NumRows()), nil
}

func (sh *shape) checkDeleted(given source.Batch) (arrow.RecordBatch, error) {
	positions, err := sh.identityIn(given.Rows)
	if err != nil {
		return nil, err
	}
	given.Rows = batch.Select(given.Rows, positions)
	defer given.Rows.Release()
	keys, err := sh.keys.Apply(given)
	if err != nil || !sh.ordered() {
		return keys, err
	}
	last := len(sh.ranked.Columns) - 1
	orders := batch.Array(batch.Expand(keys.Column(last).Data()))
	defer orders.Release()
	for row := range orders.Len() {
		if orders.IsNull(row) {
			keys.Release()
			return nil, &source.RowError{Place: placeOf(given, row), Column: sh.ranked.Columns[last].Name, Err: errNullOrder}
		}
	}
	return keys, nil
}

// identityIn finds the columns that identify and order a row. Only generated ones may be left out.
func (sh *shape) identityIn(rows arrow.RecordBatch) (positions []int, err error) {
	found := make([]bool, len(sh.layout.Schema))
	for i := range int(rows.NumCols()) {
		if column := sh.layout.Schema.Index(rows.ColumnName(i)); slices.Contains(sh.ranked.Positions, column) {
			found[column], positions = true, append(positions, i)
		}
	}
	for i, column := range sh.ranked.Columns {
		if !found[sh.ranked.Positions[i]] && sh.layout.Rows.Generated[column.ID] == "" {
			return nil, fmt.Errorf("column %q: %w", column.Name, cmp.Or(WhyNeeded(sh.layout, column.ID), ErrNoKey))
		}
	}
	return positions, nil
}

func placeOf(given source.Batch, row int) (place source.Place) {
	if given.Locate != nil {
		place = given.Locate(row)
	}
	if place.Row == 0 && place.Line == 0 {
		place.Row = int64(row) + 1
	}
	return place
}

func (sh *shape) checkMixed(given source.Batch, c *changes) error {
	rows, err := sh.castLoosely(given)
	if err != nil {
		return err
	}
	defer rows.Release()
	var places [2][]int32
	for i, kind := range c.Deletes {
		places[kind] = append(places[kind], int32(i))
	}
	subset := func(places []int32, check func(source.Batch) (arrow.RecordBatch, error)) (arrow.RecordBatch, error) {
		part := batch.Subset(rows, places)
		defer part.Release()
		return check(source.Batch{Rows: part, Locate: func(row int) source.Place { return placeOf(given, int(places[row])) }})
	}
	checkAdded := func(added source.Batch) (arrow.RecordBatch, error) { return sh.checkAdded(added, c) }
	if c.rows, err = subset(places[0], checkAdded); err == nil {
		c.keys, err = subset(places[1], sh.checkDeleted)
	}
	return err
}

// castLoosely gives columns the table's types, so that rows can be picked from
// them, and lets any be null.
func (sh *shape) castLoosely(given source.Batch) (arrow.RecordBatch, error) {
	var fields schema.Schema
	var columns []arrow.Array
	for i, column := range given.Rows.Columns() {
		from := given.Rows.Schema().Field(i)
		position := sh.layout.Schema.Index(from.Name)
		if position < 0 {
			return nil, option.Errorf("the table has no column %q; add it with {evolve}, or leave it out", from.Name)
		}
		field := sh.layout.Schema[position]
		field.Required = false
		converted, err := cast.Array(column, field, cast.Options{KeepDictionary: true, Metadata: from.Metadata})
		if bad, isValue := errors.AsType[*cast.Error](err); isValue {
			err = &source.RowError{Place: placeOf(given, bad.Row), Column: bad.Path, Err: bad.Err}
		}
		if err != nil {
			return nil, err
		}
		fields, columns = append(fields, field), append(columns, converted)
	}
	return batch.New(fields.Arrow(), columns, int(given.Rows.NumRows())), nil
}
