package input

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/chunk"
	"github.com/lakeweir/lakeweir/internal/file/json"
	"github.com/lakeweir/lakeweir/internal/file/message"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// DeletedColumn is true in the rows that events of deletion become, and null in those that lack an unavailable value.
const DeletedColumn = "__lakeweir_deleted"

// Events says that the files hold events of change, in the order of their names.
type Events struct {
	Envelope *message.Envelope
	// Columns, Key and Order are the table's, as far as they are known.
	Columns schema.Schema
	Key     []string
	Order   string
}

// Changes is what the events have turned out to need of a write.
type Changes struct {
	// Truncates is set if the rows are all that the table is to have, and Keeps if one
	// of them leaves out a value that is to stay.
	Truncates, Keeps bool
	// columns are those whose types the events' schemas give.
	columns schema.Schema
}

// Changes is zero unless the input has Events.
func (in *Input) Changes() Changes { return in.changes }

// leftEvents are a file's events that have become no row.
type leftEvents struct {
	skipped int64
	bad     []*source.RowError
}

// convertEvents replaces each file with its rows as JSON Lines, each on the line of its event.
// It goes backwards, so that a truncation is known before the files that it undoes.
func (in *Input) convertEvents(ctx context.Context) error {
	if in.Events == nil {
		return nil
	}
	c := &converter{Input: in, assumed: in.Events.Envelope.Assume(slices.Concat(in.Events.Columns, in.declared)), seen: map[*message.Type]bool{}}
	for _, f := range slices.Backward(in.files) {
		if err := c.convert(ctx, f); err != nil {
			return f.fault(err)
		}
	}
	return nil
}

type converter struct {
	*Input
	assumed *message.Type
	schemas message.Schemas
	seen    map[*message.Type]bool

	// out has a file's rows up to a line, and rows counts those since any truncation.
	out         *bufio.Writer
	size, line  int64
	rows        int64
	keeps       bool
	from, above int64 // the size and the lines of what a truncation has undone
}

func (c *converter) convert(ctx context.Context, f *file) error {
	if _, err := c.inspect(ctx, f); err != nil || f.empty {
		return err
	}
	if f.format != formatJSON && f.format != formatJSONLines {
		return option.Errorf("the file is %s, and {envelope} is for JSON", f.format)
	}
	spill, err := c.Budget.Spill()
	if err != nil {
		return err
	}
	defer spill.Close()
	undone := c.changes.Truncates
	c.out, c.size, c.line, c.rows, c.keeps, c.from, c.above = bufio.NewWriter(spill), 0, 1, 0, false, 0, 0
	if err := c.convertChunks(ctx, f); err != nil {
		return err
	}
	if undone {
		c.truncate(f)
	}
	c.MayBeEmpty, c.changes.Keeps = true, c.changes.Keeps || c.keeps
	f.text, f.columns = text{}, nil
	// The mark says that this is UTF-8, whatever the file's encoding was said to be.
	rows := io.MultiReader(strings.NewReader("\ufeff"), strings.NewReader(strings.Repeat("\n", int(c.above))), io.NewSectionReader(spill, c.from, c.size-c.from))
	return cmp.Or(c.out.Flush(), c.replace(f, rows))
}

func (c *converter) convertChunks(ctx context.Context, f *file) error {
	o, reader, err := c.chunks(ctx, f, nil)
	if err != nil {
		return err
	}
	defer o.leave()
	for ctx.Err() == nil {
		pending, err := reader.Next()
		if source.Ended(err) {
			return nil
		}
		var events *chunk.Chunk
		if err == nil {
			events, err = pending.Wait()
		}
		if err != nil {
			return err
		}
		c.convertChunk(f, events)
		events.Release()
	}
	return ctx.Err()
}

func (c *converter) convertChunk(f *file, events *chunk.Chunk) {
	var line int64
	for i := range events.Rows {
		if i == 0 {
			line = events.Place(0).Line
		} else {
			line += int64(chunk.CountLines(events.Data[events.Rows[i-1].Start:events.Rows[i].Start]))
		}
		if err := c.convertEvent(f, events.Row(i), line); err != nil {
			bad := &source.RowError{Place: events.Place(i), Err: err}
			if inner, isRow := errors.AsType[*source.RowError](err); isRow {
				bad.Column, bad.Err = inner.Column, inner.Err
			}
			f.left.bad = append(f.left.bad, bad)
		}
	}
}

func (c *converter) convertEvent(f *file, text []byte, line int64) error {
	value, err := c.schemas.Unwrap(text)
	event := message.Event{Op: message.Note} // A tombstone follows its delete, and a file lacks its key.
	if err == nil && !value.IsNull() {
		event, err = message.ParseEvent(value)
	}
	if err != nil {
		return err
	}
	if event.Op == message.Note || event.Op == message.Truncate {
		f.left.skipped++
		if event.Op == message.Truncate {
			c.truncate(f)
		}
		return nil
	}
	rows, err := c.Events.Envelope.Rows(event, c.assumed)
	err = cmp.Or(err, event.CheckBefore(c.Events.Key, c.Events.Order))
	moves := rows.After != nil && rows.MovesKey(c.Events.Key)
	switch {
	case err != nil:
		return err
	case event.Op == message.Delete && rows.Before == nil:
		return errors.New(`the event has no row "before", which says what to delete`)
	case len(rows.Unavailable) > 0 && (moves || event.Op == message.Create):
		return &source.RowError{Column: rows.Unavailable[0], Err: message.ErrNewRowLacksValue}
	}
	c.noteType(cmp.Or(event.After.Type, event.Before.Type))
	if moves || event.Op == message.Delete {
		c.write(rows.Before, "true", line)
	}
	switch {
	case event.Op == message.Delete:
	case len(rows.Unavailable) > 0:
		c.keeps = true
		c.write(rows.After, "null", line)
	default:
		c.write(rows.After, "false", line)
	}
	return nil
}

func (c *converter) noteType(row *message.Type) {
	if c.seen[row] {
		return
	}
	c.seen[row] = true
	// Where two schemas differ in a type, the wider serves both.
	for _, column := range row.Columns() {
		if i := c.changes.columns.Index(column.Name); i < 0 {
			c.changes.columns = append(c.changes.columns, column)
		} else if schema.Widens(c.changes.columns[i].Type, column.Type) {
			c.changes.columns[i] = column
		}
	}
}

// write leaves errors to the flush.
func (c *converter) write(row []byte, deleted string, line int64) {
	// Outside strings these are only space, and within them they are escaped.
	row = bytes.ReplaceAll(bytes.ReplaceAll(row, []byte("\n"), nil), []byte("\r"), nil)
	row = append(append(json.AppendName(row[:len(row)-1], DeletedColumn), deleted...), "}\n"...)
	blank := max(line-c.line, 0)
	_, _ = c.out.WriteString(strings.Repeat("\n", int(blank)))
	_, _ = c.out.Write(row)
	c.size, c.line, c.rows = c.size+blank+int64(len(row)), c.line+blank+1, c.rows+1
}

func (c *converter) truncate(f *file) {
	f.left.skipped += c.rows
	c.changes.Truncates, c.from, c.above, c.rows, c.keeps = true, c.size, c.line-1, 0, false
}

// accountForEvents counts and rejects those of a file that have become no row.
func (r *reading) accountForEvents(f *file) error {
	r.Tally.Read.Add(f.left.skipped + int64(len(f.left.bad)))
	r.Tally.Skipped.Add(f.left.skipped)
	for _, bad := range f.left.bad {
		if err := r.Reject.Row(bad); err != nil {
			return err
		}
	}
	return nil
}
