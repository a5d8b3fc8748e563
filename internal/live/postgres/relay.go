package postgres

import (
	"bytes"
	"context"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/live/postgres/pgoutput"
	"github.com/lakeweir/lakeweir/internal/live/postgres/pgrows"
	"github.com/lakeweir/lakeweir/internal/live/stream"
)

// openTxn is the name under which a relay's changes wait in the stream.
const openTxn = "source"

// relay turns one table's changes into events, for the life of a connection. Many
// source transactions become one of the stream's.
type relay struct {
	*mirror
	to      *stream.Stream
	rejects *rejected
	// held is where the table stood when the connection was made.
	held pgoutput.LSN

	// relation describes the changes that arrive, and positions finds the table's
	// columns in them. It is nil until the two have been matched.
	relation, matched *pgoutput.Relation
	positions         []int
	// part is the partition that the server named last.
	part      uint32
	inspected time.Time

	namer   rowNamer
	builder *pgrows.Builder
	texts   [][]byte
	// fillings are the texts of columns in changes that are older than they are.
	fillings [][]byte
	enums    []enumColumn
	ops      []stream.Op
	kept     []stream.Kept
	// begun is set while the stream has events that await their commit.
	begun bool
	// touched is set by a change in the current source transaction. last is the end
	// of the latest that had one, until the stream has committed it.
	touched bool
	last    pgoutput.LSN
}

// reshape makes the relay write the columns of the binding.
func (f *relay) reshape(checkUTF8 bool) error {
	columns, err := f.binding.columnsIn(f.to.Layout())
	if err != nil {
		return f.explain(err)
	}
	f.namer, f.builder = newRowNamer(f.name, &f.binding.shape), pgrows.NewBuilder(columns, checkUTF8)
	f.texts, f.positions = make([][]byte, len(columns)), nil
	f.fillings = lists.Map(f.binding.Columns, column.filling)
	return nil
}

// enumColumn is one of the binding's, with the labels that the catalog has shown for it.
type enumColumn struct {
	index  int
	labels map[string]bool
}

func (f *relay) learnLabels(now *description) {
	f.enums = f.enums[:0]
	for i, c := range f.binding.Columns {
		if labels, isEnum := now.Enums[c.Number]; isEnum {
			f.enums = append(f.enums, enumColumn{index: i, labels: lists.SetOf(labels)})
		}
	}
}

// knowsLabels is false for a row that spells an enum as the catalog does not.
func (f *relay) knowsLabels(row []pgoutput.Cell) bool {
	for _, enum := range f.enums {
		at := f.positions[enum.index]
		if at < 0 || len(row) == 0 || row[at].Text == nil {
			continue
		}
		known := func(label []byte) bool { return enum.labels[string(label)] }
		if !f.binding.Columns[enum.index].Type.EveryElement(row[at].Text, known) {
			return false
		}
	}
	return true
}

func (f *relay) change(c *pgoutput.Change) error {
	f.result.Changes++
	keyed := len(f.namer.key) > 0
	removes := len(c.Old) > 0 && (len(c.New) == 0 || !keyed || f.movesKey(c))
	moved := removes && f.remove(c.Old)
	if len(c.New) == 0 {
		return nil
	}
	kept := f.gather(c)
	if bad := f.builder.Append(f.texts); bad != nil {
		if err := f.rejects.value(f.mirror, f.namer, f.texts, bad); err != nil {
			return err
		}
		// An earlier version of the row must not stay as if it were current.
		if keyed && len(c.Old) > 0 && !removes {
			f.remove(c.Old)
		} else if keyed && !removes {
			f.remove(c.New)
		}
		return nil
	}
	if kept != nil {
		f.kept = append(f.kept, stream.Kept{Row: len(f.ops), Columns: kept, Moved: moved})
	}
	if keyed {
		f.ops = append(f.ops, stream.Upsert)
	} else {
		f.ops = append(f.ops, stream.Insert)
	}
	return nil
}

func (f *relay) movesKey(c *pgoutput.Change) bool {
	for _, i := range f.namer.key {
		if at := f.positions[i]; !c.New[at].Unchanged && !bytes.Equal(c.Old[at].Text, c.New[at].Text) {
			return true
		}
	}
	return false
}

// gather puts the new row in texts, and returns the columns whose values only the
// table has.
func (f *relay) gather(c *pgoutput.Change) (kept []string) {
	for i, at := range f.positions {
		switch {
		case at < 0:
			f.texts[i] = f.fillings[i]
		case !c.New[at].Unchanged:
			f.texts[i] = c.New[at].Text
		case len(c.Old) > 0 && c.Old[at].Text != nil:
			f.texts[i] = c.Old[at].Text
		default:
			f.texts[i], kept = nil, append(kept, f.namer.columns[i])
		}
	}
	return kept
}

// remove reports false for a row that the table cannot hold, and so never had.
func (f *relay) remove(row []pgoutput.Cell) bool {
	clear(f.texts)
	op := stream.Delete
	for _, i := range f.namer.key {
		f.texts[i] = row[f.positions[i]].Text
	}
	if len(f.namer.key) == 0 {
		op = stream.DeleteRow
		f.gather(&pgoutput.Change{New: row})
	}
	if f.builder.Append(f.texts) != nil {
		return false
	}
	f.ops = append(f.ops, op)
	return true
}

// send passes the gathered rows on, and then further events.
func (f *relay) send(ctx context.Context, then ...stream.Event) error {
	var events []stream.Event
	if len(f.ops) > 0 {
		rows := f.builder.Finish()
		defer rows.Release()
		events = append(events, stream.Event{
			Op: stream.Mixed, Txn: openTxn, Rows: rows, Ops: f.ops, Kept: f.kept, Locate: f.namer.locator(rows),
		})
		f.ops, f.kept = make([]stream.Op, 0, len(f.ops)), nil
	}
	events = append(events, then...)
	if len(events) == 0 {
		return nil
	}
	f.begun = true
	_, err := f.to.Apply(ctx, events...)
	return f.explain(err)
}

func (f *relay) hasChanges() bool { return f.begun || len(f.ops) > 0 }

func (f *relay) commit(ctx context.Context) error {
	err := f.send(ctx, stream.Event{Op: stream.Commit, Txn: openTxn, LSN: f.binding.tokenOf(f.last)})
	if err == nil {
		f.begun, f.last = false, 0
	}
	return err
}

// abort drops what has no commit. The server will send it again.
func (f *relay) abort(ctx context.Context) {
	if f.begun {
		_, _ = f.to.Apply(ctx, stream.Event{Op: stream.Abort, Txn: openTxn}) // Only a stream that has stopped can fail.
		f.begun = false
	}
}
