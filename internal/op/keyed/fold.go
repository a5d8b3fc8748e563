package keyed

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// folder applies the rows of each key in turn, the stored one first, and emits what
// they come to. It copies no value until it knows which row that is taken from.
type folder struct {
	*patcher
	emit    func(source.Batch) error
	reducer reducer
	// outputs are the columns that are emitted, with their positions in the sorted rows.
	outputs []output
	fields  schema.Schema

	current keyState
	// done counts the rows in the outputs' spans.
	done int
}

// The sources of an output's values.
const (
	carriedOver = iota // the row so far of a key that began in an earlier batch
	thisBatch
)

type output struct {
	position int
	carried  arrow.ArrayData
	// value is where the current key's is, and spans where those of the finished keys are.
	value batch.Span
	spans []batch.Span
}

// keyState is what the rows of one key have come to so far.
type keyState struct {
	begun      bool
	key, order []byte
	// stored is the table's row, if hasStored is set.
	stored    scan.Origin
	hasStored bool
	// changed is set once an incoming row has applied. exists is false after a delete.
	changed, exists bool
	// incomplete spells the key while only partial rows have made its row.
	incomplete string
}

func newFolder(p *patcher, emit func(source.Batch) error) *folder {
	f := &folder{patcher: p, emit: emit}
	f.reducer.keyBytes.FoldZero, f.reducer.orderBytes.FoldZero = true, true
	add := func(position int, field schema.Field) {
		f.outputs, f.fields = append(f.outputs, output{position: position}), append(f.fields, field)
	}
	for i, column := range p.Layout.Schema {
		if p.Layout.Rows.Generated[column.ID] == "" {
			add(i, p.columns[i])
		}
	}
	if p.Layout.Lineage != nil {
		add(len(p.columns)-1, p.Layout.Lineage.RowID)
	}
	add(len(p.columns)-2, taskColumn)
	return f
}

func (f *folder) close() {
	for _, o := range f.outputs {
		if o.carried != nil {
			o.carried.Release()
		}
	}
}

// take is lent the next sorted rows.
func (f *folder) take(sorted arrow.RecordBatch) error {
	rows := batch.Plain(f.columns.Arrow(), sorted)
	defer rows.Release()
	f.reducer.reduce(f.Rules, rows, f.Rules.positions(f.Layout))
	staged := rows.Columns()[len(f.Layout.Schema):]
	ranks, tasks := batch.Values[scan.Origin](staged[0].Data()), batch.Values[int64](staged[3].Data())
	omitted, deletes := staged[1].(*array.Binary), staged[2].(*array.Boolean)
	for row := range int(rows.NumRows()) {
		key, order, k := f.reducer.keys.at(row), f.reducer.orders.at(row), &f.current
		if !k.begun || !bytes.Equal(key, k.key) {
			if err := f.endKey(); err != nil {
				return err
			}
			*k = keyState{begun: true, key: append(k.key[:0], key...), order: k.order[:0]}
			f.takeValues(row, len(f.columns), nil)
		}
		isDelete := deletes.IsValid(row) && deletes.Value(row)
		if tasks[row] > inTable && !isDelete {
			f.Superseded++ // endKey takes back the one that stands
		}
		isPartial := f.Rules.Partial && omitted.IsValid(row) && bitutil.BitIsSet(omitted.Value(row), len(f.Layout.Schema))
		switch {
		case tasks[row] == inTable && k.hasStored:
			return fmt.Errorf("%w: %s is in the table twice, so there is no telling which values to keep; delete one of its rows",
				ErrDuplicate, f.spell(rows, row))
		case tasks[row] == inTable:
			f.takeValues(row, len(f.columns), nil)
			k.stored, k.hasStored, k.exists = ranks[row], true, true
		case bytes.Compare(order, k.order) < 0:
			continue
		case tasks[row] == inTombstones:
		case isDelete:
			k.changed, k.exists = true, false
		case k.exists && omitted.IsValid(row):
			f.takeValues(row, len(f.Layout.Schema), omitted.Value(row))
			k.changed = true
		default:
			f.takeValues(row, len(f.Layout.Schema), nil)
			k.changed, k.exists = true, true
			if isPartial {
				k.incomplete = f.spell(rows, row)
			}
		}
		if !isPartial {
			k.incomplete = ""
		}
		k.order = append(k.order[:0], order...)
	}
	return f.flush(rows)
}

// takeValues makes a row the source of the columns before a position, but for those
// that it omits. The columns beyond the table's are the stored row's, or else the first's.
func (f *folder) takeValues(row, before int, omitted []byte) {
	for i := range f.outputs {
		o := &f.outputs[i]
		if o.position < before && (omitted == nil || !bitutil.BitIsSet(omitted, o.position)) {
			o.value = batch.Span{Source: thisBatch, Start: int32(row), End: int32(row) + 1}
		}
	}
}

func (f *folder) endKey() error {
	k := &f.current
	if k.incomplete != "" {
		return option.Errorf("an event for %s has a value that is unavailable, and the table has no such row to keep it from; "+
			"load the earlier events first, or to store null for it pass {missing-columns keep}", k.incomplete)
	}
	if k.changed && k.hasStored {
		f.replace(k.stored, k.exists)
	}
	if k.changed && k.exists {
		for i := range f.outputs {
			f.outputs[i].spans = batch.AppendSpan(f.outputs[i].spans, f.outputs[i].value)
		}
		f.done++
		f.Superseded--
	}
	return nil
}

// finish follows the last batch.
func (f *folder) finish() error {
	if !f.current.begun {
		return nil
	}
	if err := f.endKey(); err != nil {
		return err
	}
	return f.flush(nil)
}

// flush emits the finished keys, and carries the current one over. rows is nil at the end.
func (f *folder) flush(rows arrow.RecordBatch) error {
	columns := make([]arrow.Array, len(f.outputs))
	for i := range f.outputs {
		o, t := &f.outputs[i], f.fields[i].Type.Arrow()
		earlier, now := o.carried, o.carried
		if rows != nil {
			now = rows.Column(o.position).Data()
		}
		if earlier == nil {
			earlier = now
		}
		sources := []batch.Raw{carriedOver: batch.RawOf(earlier), thisBatch: batch.RawOf(now)}
		columns[i] = batch.Array(batch.Splice(t, sources, o.spans))
		carried := batch.Splice(t, sources, []batch.Span{o.value})
		if o.carried != nil {
			o.carried.Release()
		}
		o.carried, o.value, o.spans = carried, batch.Span{Source: carriedOver, End: 1}, o.spans[:0]
	}
	folded := batch.New(f.fields.Arrow(), columns, f.done)
	defer folded.Release()
	f.done = 0
	return f.emit(source.Batch{Rows: folded, Locate: func(row int) source.Place { return source.Place{Raw: f.spell(folded, row)} }})
}

// spell names a row by those of the key's columns that it has.
func (f *folder) spell(rows arrow.RecordBatch, row int) string {
	var key schema.Schema
	var columns []arrow.Array
	for _, field := range f.Rules.Columns(f.Layout)[:len(f.Rules.Key)] {
		if i := slices.Index(namesOf(rows), field.Name); i >= 0 {
			key, columns = append(key, field), append(columns, rows.Column(i))
		}
	}
	return spellKey(key, columns, row)
}
