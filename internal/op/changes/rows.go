package changes

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/extsort"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/cast"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// Rows returns the changes. Where rows have both gone and come, they are sorted by what
// identifies a row: the table's key, else its row ids, else all of its values. Two that
// are equal then cancel out, and two of one key or id are an update.
func (d *Difference) Rows() (source.Source, error) {
	bothWays := len(d.gone.files) > 0 && len(d.came.files) > 0
	lacksIDs := func(f format.LiveFile) bool { return f.FirstRowID == schema.Unknown }
	byID := bothWays && len(d.layout.Key) == 0 && d.layout.Lineage != nil && d.gone.layout == d.layout && d.came.layout == d.layout &&
		!slices.ContainsFunc(d.gone.files, lacksIDs) && !slices.ContainsFunc(d.came.files, lacksIDs)
	gone, columns, err := d.read(d.gone, update.Deleted, byID)
	if err != nil {
		return nil, err
	}
	came, _, err := d.read(d.came, update.Inserted, byID)
	if err != nil {
		return nil, err
	}
	if !bothWays {
		return source.Concat(gone, came), nil
	}
	p := &pairing{Difference: d, unsorted: source.Concat(gone, came), columns: columns}
	for i, column := range d.layout.Schema {
		p.values = append(p.values, i)
		if slices.Contains(d.layout.Key, column.ID) {
			p.identity = append(p.identity, i)
		}
	}
	if byID {
		p.identity = []int{len(d.layout.Schema)}
	}
	return p, nil
}

// read returns the rows of a side, with any lineage and then their type.
func (d *Difference) read(side rowsOf, kind string, lineage bool) (source.Source, schema.Schema, error) {
	options := scan.Options{Only: side.rows, Lineage: lineage, Dictionaries: true, Budget: d.env.Budget}
	scanner, err := scan.New(d.env.Store, side.layout, options)
	if err != nil {
		return nil, nil, err
	}
	rows, columns := scanner.Source(side.files), append(slices.Clone(scanner.Schema()), update.ChangeType)
	if side.layout != d.layout {
		rows, columns = source.Map(rows, d.convert(side.layout)), d.Columns()
	}
	like := columns.Arrow()
	return source.Map(rows, func(b source.Batch, emit func(source.Batch) error) error {
		typed := batch.Extend(like, b.Rows, batch.Repeat(update.ChangeType, schema.BytesValue(kind), int(b.Rows.NumRows())))
		defer typed.Release()
		b.Rows = batch.Plain(like, typed)
		defer b.Rows.Release()
		return emit(b)
	}), columns, nil
}

// convert gives the rows of an earlier layout the columns of the same names, exactly.
func (d *Difference) convert(was *format.Layout) source.Step {
	like := d.layout.Schema.Arrow()
	return func(b source.Batch, emit func(source.Batch) error) (err error) {
		columns, count := make([]arrow.Array, len(d.layout.Schema)), int(b.Rows.NumRows())
		for i, field := range d.layout.Schema {
			j := was.Schema.Index(field.Name)
			if j < 0 && was.Files.FieldIDs {
				j = slices.IndexFunc(was.Schema, func(old schema.Field) bool { return old.ID == field.ID })
			}
			if j < 0 {
				columns[i] = batch.Repeat(field, field.Initial, count)
			} else if columns[i], err = cast.Array(b.Rows.Column(j), field, cast.Options{Metadata: b.Rows.Schema().Field(j).Metadata}); err != nil {
				return fmt.Errorf("%w: column %q has been made anew, and cannot hold what it did: %w", ErrIncomparable, field.Name, err)
			}
		}
		b.Rows = batch.New(like, columns, count)
		defer b.Rows.Release()
		return emit(b)
	}
}

// pairing is a source of one split, which sorts the rows and then looks at neighbours.
type pairing struct {
	*Difference
	unsorted source.Source
	columns  schema.Schema
	// identity and values are positions among those. Without an identity, the values are it.
	identity, values []int
	handed           bool

	// held is a row that has gone, as often as count says, and whose successor may be next.
	held  arrow.RecordBatch
	count int
}

func (p *pairing) Describe() string { return "the changes of " + p.layout.Location }

func (p *pairing) Next(context.Context) (source.Split, error) {
	if p.handed {
		return nil, io.EOF
	}
	p.handed = true
	return source.SplitFunc(p.read), nil
}

func (p *pairing) read(ctx context.Context, emit func(source.Batch) error) error {
	sorter := extsort.New(p.columns.Arrow(), p.env.Budget, 1)
	defer sorter.Close()
	if err := p.feed(ctx, sorter); err != nil {
		return err
	}
	ranges, err := sorter.Finish(ctx, p.env.Budget.Limit())
	for i := 0; err == nil && i < len(ranges); i++ {
		err = sorter.Read(ctx, ranges[i], func(_ int32, rows arrow.RecordBatch) error { return p.pair(rows, emit) })
	}
	if err != nil || p.held == nil {
		return err
	}
	defer p.held.Release()
	out := &output{pairing: p, from: p.held, emit: emit}
	out.add(0, update.Deleted, p.count)
	return out.flush()
}

// feed relies on the sort to keep rows that tie in order, so that those which have gone come first.
func (p *pairing) feed(ctx context.Context, sorter *extsort.Sorter) error {
	feeder := sorter.NewFeeder()
	defer feeder.Close()
	feeder.Keys.FoldZero = p.identity != nil
	err := scan.Ordered(ctx, p.unsorted, p.env.Threads, func(rows arrow.RecordBatch) error {
		return feeder.Add(rows, extsort.Placement{Keys: p.keyColumns(rows, p.sortedBy())})
	})
	if err != nil {
		return err
	}
	return feeder.Flush()
}

func (p *pairing) sortedBy() []int {
	if p.identity == nil {
		return p.values
	}
	return p.identity
}

// pair takes the next sorted rows.
func (p *pairing) pair(rows arrow.RecordBatch, emit func(source.Batch) error) error {
	rows = batch.Plain(p.columns.Arrow(), rows)
	defer rows.Release()
	held, next := -1, 0
	if p.held != nil {
		rows = batch.Concat([]arrow.RecordBatch{p.held, rows})
		defer rows.Release()
		p.held.Release()
		p.held, held, next = nil, 0, 1
	}
	identities := &batch.Keys{FoldZero: p.identity != nil}
	identities.Append(p.keyColumns(rows, p.sortedBy())...)
	var values []func(a, b int) bool
	if p.identity != nil {
		values = lists.Map(p.keyColumns(rows, p.values), batch.KeyColumn.Equality)
	}
	kinds, out := rows.Column(len(p.columns)-1).(*array.String), &output{pairing: p, from: rows, emit: emit}
	for row := next; row < int(rows.NumRows()); row++ {
		hasGone := kinds.Value(row) == update.Deleted
		related := held >= 0 && bytes.Equal(identities.At(held), identities.At(row))
		equal := related && !slices.ContainsFunc(values, func(same func(a, b int) bool) bool { return !same(held, row) })
		switch {
		case hasGone && equal:
			p.count++
		case hasGone:
			out.add(held, update.Deleted, p.count)
			held, p.count = row, 1
		case equal:
			p.count--
		case related:
			out.update(held, row)
			p.count--
		default:
			out.add(held, update.Deleted, p.count)
			out.add(row, update.Inserted, 1)
			p.count = 0
		}
		if p.count == 0 {
			held = -1
		}
	}
	if held >= 0 {
		p.held = batch.Take(rows, []int32{int32(held)})
	}
	return out.flush()
}

// keyColumns spells nested values as bytes, which a key can hold.
func (p *pairing) keyColumns(rows arrow.RecordBatch, positions []int) []batch.KeyColumn {
	keys := make([]batch.KeyColumn, len(positions))
	for i, position := range positions {
		column, t := rows.Column(position), p.columns[position].Type
		keys[i].Values = column
		if !t.Nested() {
			continue
		}
		builder := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
		var spelled []byte
		for row := range column.Len() {
			spelled = spell(spelled[:0], t, column, row)
			builder.Append(spelled)
		}
		keys[i].Values = builder.NewArray()
	}
	return keys
}

// spell appends bytes that are the same only for equal values.
func spell(to []byte, t schema.Type, column arrow.Array, row int) []byte {
	if t.Kind == schema.Void || column.IsNull(row) {
		return append(to, 0)
	}
	to = append(to, 1)
	switch column := column.(type) {
	case *array.Struct:
		for i, field := range t.Fields {
			to = spell(to, field.Type, column.Field(i), row)
		}
	case array.ListLike:
		element := t.Fields[0].Type
		if t.Kind == schema.Map {
			element = schema.StructOf(t.Fields...)
		}
		start, end := column.ValueOffsets(row)
		to = binary.AppendVarint(to, end-start)
		for i := start; i < end; i++ {
			to = spell(to, element, column.ListValues(), int(i))
		}
	default:
		text := t.Format(schema.ValueAt(column, row))
		to = append(binary.AppendVarint(to, int64(len(text))), text...)
	}
	return to
}

// output gathers changes from the rows of one batch.
type output struct {
	*pairing
	from  arrow.RecordBatch
	emit  func(source.Batch) error
	rows  []int32
	kinds []string
	err   error
}

func (o *output) update(old, updated int) {
	if !o.OneForEachKey || len(o.layout.Key) == 0 {
		o.add(old, update.Preimage, 1)
	}
	o.add(updated, update.Postimage, 1)
}

func (o *output) add(row int, kind string, times int) {
	for range times {
		o.rows, o.kinds = append(o.rows, int32(row)), append(o.kinds, kind)
		// Many copies of a row may go, and a batch is to stay as large as the sort made it.
		if len(o.rows) > max(int(o.from.NumRows()), 256) {
			o.err = o.flush()
		}
	}
}

func (o *output) flush() error {
	rows, kinds := o.rows, o.kinds
	o.rows, o.kinds = nil, nil
	if o.err != nil || len(rows) == 0 {
		return o.err
	}
	columns := make([]arrow.Array, len(o.values), len(o.values)+1)
	for i := range columns {
		columns[i] = batch.TakeArray(o.from.Column(i), rows)
	}
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	builder.AppendValues(kinds, nil)
	changed := batch.New(o.Columns().Arrow(), append(columns, builder.NewArray()), len(rows))
	defer changed.Release()
	return o.emit(source.Batch{Rows: changed})
}
