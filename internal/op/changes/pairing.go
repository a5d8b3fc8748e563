package changes

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/engine/extsort"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// pairing is one split, which sorts the rows and then looks at neighbours.
type pairing struct {
	*Difference
	unsorted []source.Source
	columns  schema.Schema
	// identity and values are positions among those. Without an identity, the values are it.
	identity, values []int
}

// pairer looks at the rows of one range of keys.
type pairer struct {
	*pairing
	// held is a row that has gone, as often as count says, and whose successor may be next.
	held  arrow.RecordBatch
	count int
}

func (p *pairing) Describe() string { return "the changes of " + p.layout.Location }

func (p *pairing) Read(ctx context.Context, emit func(source.Batch) error) error {
	const leastRangeBytes = 1 << 20
	sorter := extsort.New(p.columns.Arrow(), p.env.Budget, p.env.Threads)
	defer sorter.Close()
	if err := p.feed(ctx, sorter); err != nil {
		return err
	}
	ranges, err := sorter.Finish(ctx, leastRangeBytes)
	if err != nil {
		return err
	}
	paired := scan.NewReaderWithin(ctx, &pairedRanges{p, sorter, ranges}, p.env.Threads, p.env.Budget.Limit())
	defer paired.Close()
	for {
		rows, err := paired.Next()
		if source.Ended(err) {
			return nil
		}
		if err == nil {
			err = emit(source.Batch{Rows: rows})
		}
		if err != nil {
			return err
		}
	}
}

// feed numbers the sides, so that of rows that tie those which have gone come first.
func (p *pairing) feed(ctx context.Context, sorter *extsort.Sorter) error {
	feeders, idle := make([]*extsort.Feeder, p.env.Threads), make(chan *extsort.Feeder, p.env.Threads)
	for i := range feeders {
		feeders[i] = sorter.NewFeeder()
		defer feeders[i].Close()
		feeders[i].Keys.FoldZero = p.identity != nil
		idle <- feeders[i]
	}
	for side, rows := range p.unsorted {
		err := scan.Unordered(ctx, rows, p.env.Threads, func(b source.Batch) error {
			feeder := <-idle
			defer func() { idle <- feeder }()
			return feeder.Add(b.Rows, extsort.Placement{Keys: keyColumns(p.columns, b.Rows, p.sortedBy()), Sequence: uint32(side)})
		})
		if err != nil {
			return err
		}
	}
	return parallel.All(len(feeders), feeders, (*extsort.Feeder).Flush)
}

// pairedRanges has a split for each range of the sorted rows.
type pairedRanges struct {
	*pairing
	sorter *extsort.Sorter
	ranges []extsort.Range
}

func (r *pairedRanges) Next(context.Context) (source.Split, error) {
	if len(r.ranges) == 0 {
		return nil, io.EOF
	}
	keys := r.ranges[0].WithWholeKeys()
	r.ranges = r.ranges[1:]
	return source.SplitFunc(func(ctx context.Context, emit func(source.Batch) error) error {
		p := &pairer{pairing: r.pairing}
		err := r.sorter.Read(ctx, keys, func(_ int32, rows arrow.RecordBatch) error { return p.pair(rows, emit) })
		if err != nil || p.held == nil {
			return err
		}
		defer p.held.Release()
		out := &output{pairing: r.pairing, from: p.held, emit: emit}
		out.add(0, update.Deleted, p.count)
		return out.flush()
	}), nil
}

func (p *pairing) sortedBy() []int {
	if p.identity == nil {
		return p.values
	}
	return p.identity
}

// pair takes the next sorted rows.
func (p *pairer) pair(rows arrow.RecordBatch, emit func(source.Batch) error) error {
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
	identities.Append(keyColumns(p.columns, rows, p.sortedBy())...)
	var values []func(a, b int) bool
	if p.identity != nil {
		values = lists.Map(keyColumns(p.columns, rows, p.values), batch.KeyColumn.Equality)
	}
	kinds, out := rows.Column(len(p.columns)-1).(*array.String), &output{pairing: p.pairing, from: rows, emit: emit}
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
func keyColumns(columns schema.Schema, rows arrow.RecordBatch, positions []int) []batch.KeyColumn {
	keys := make([]batch.KeyColumn, len(positions))
	for i, position := range positions {
		column, t := rows.Column(position), columns[position].Type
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
