package postgres

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/live/postgres/pgrows"
	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// copy replaces the table's rows and columns with the snapshot's, in one commit.
func (m *mirror) copy(ctx context.Context, r *readers, from origin) error {
	started := time.Now()
	m.log().Info("copying", "reason", m.stale)
	m.stream.Abandon(ctx)
	defer r.end(ctx)
	d, ranges, err := r.begin(ctx, m.name)
	if err != nil {
		return fmt.Errorf("copy %s: %w", m.name, err)
	}
	m.apply(d)
	if d.lapse != nil || d.denial != nil {
		return errLater
	}
	next := &binding{Version: bindingVersion, origin: from, Copied: r.from.position, shape: d.shape, Excluded: m.binding.excluding(d.Hidden)}
	transaction, err := m.beginCopy(ctx, next)
	if err != nil {
		return fmt.Errorf("copy %s: %w", m.name, err)
	}
	columns, err := next.columnsIn(transaction.State().Target.Layout)
	if err != nil {
		return err
	}
	rejects := m.follower.rejects.begin()
	defer rejects.Forget()
	rows := &copySource{rowNamer: newRowNamer(m.name, &next.shape), mirror: m, rejects: rejects, readers: r, columns: columns, ranges: ranges}
	message, err := transaction.State().Write(ctx, transaction.Env(), txn.Task{Source: rows, Reject: rejects.of(m)})
	if err != nil {
		return err
	}
	r.end(ctx)
	if err := rejects.deliver(); err != nil {
		message.Discard(ctx, transaction.Env())
		return err
	}
	if _, err := transaction.Commit(ctx, message); err != nil {
		return fmt.Errorf("copy %s: %w", m.name, err)
	}
	copied := lists.Sum(message.Files, func(f format.DataFile) int64 { return f.Rows })
	m.binding, m.stale, m.copied = next, "", true
	m.result.RowsCopied += copied
	m.log().Info("copied", "rows", copied, "took", time.Since(started).Round(time.Millisecond))
	return nil
}

// beginCopy also settles the binding's offset.
func (m *mirror) beginCopy(ctx context.Context, next *binding) (*txn.Txn, error) {
	opened, err := m.handle.LatestOrNew(ctx, m.wanted.Format)
	if err != nil {
		return nil, err
	}
	if err := m.checkPlace(opened); err != nil {
		return nil, err
	}
	if opened.Exists() {
		held, err := opened.Snapshot.Position(ctx, stream.TokenApp)
		if err != nil {
			return nil, err
		}
		next.Offset = max(0, max(held.N, held.Undone)+1-int64(next.Copied))
	}
	return txn.Begin(ctx, opened, m.overwrite(opened, next))
}

// copySource reads a table's ranges.
type copySource struct {
	rowNamer
	mirror  *mirror
	rejects *rejected
	readers *readers
	columns []pgrows.Column
	ranges  []string
}

func (s *copySource) Describe() string { return "PostgreSQL table " + s.table.String() }

func (s *copySource) Next(context.Context) (source.Split, error) {
	if len(s.ranges) == 0 {
		return nil, io.EOF
	}
	from := s.ranges[0]
	s.ranges = s.ranges[1:]
	return source.SplitFunc(func(ctx context.Context, emit func(source.Batch) error) error {
		r := &rangeReader{copySource: s, emit: emit, cells: make([][]byte, len(s.columns))}
		r.builder = pgrows.NewBuilder(s.columns, s.readers.db.unchecked())
		err := s.readers.use(ctx, func(conn *pgconn.PgConn) error { return r.read(ctx, conn, from) })
		if err := cmp.Or(r.failure, err); err != nil {
			return err
		}
		return r.hand()
	}), nil
}

// statement spells the other values with their types' own output functions, as the
// stream does. A cast to text would differ for some.
func (s *copySource) statement(from string, allText bool) string {
	terms := make([]string, len(s.columns))
	for i, c := range s.columns {
		terms[i] = quote(c.Name)
		if allText || !c.HasBinary() {
			terms[i] = fmt.Sprintf("CASE WHEN num_nulls(%s) = 0 THEN concat(%[1]s) END", terms[i])
		}
	}
	return fmt.Sprintf("COPY (SELECT %s FROM %s) TO STDOUT (FORMAT binary)", strings.Join(terms, ", "), from)
}

// rangeReader takes the rows of one range, each in a call of Write.
type rangeReader struct {
	*copySource
	emit    func(source.Batch) error
	builder *pgrows.Builder
	cells   [][]byte
	// seen counts this pass's rows, and taken those that are dealt with.
	seen, taken int64
	allText     bool
	// failure is ours, unlike a connection's. The range cannot be read again after it.
	failure error
}

// read goes on after the rows that are taken: one snapshot gives a range's in one order.
// It goes through them again, as text, from a row that binary could not take.
func (r *rangeReader) read(ctx context.Context, conn *pgconn.PgConn, from string) error {
	for r.failure == nil {
		r.seen = 0
		if _, err := conn.CopyTo(ctx, r, r.statement(from, r.allText)); err != nil || r.taken == r.seen {
			return err
		}
		if r.allText {
			return pgrows.ErrDamagedRow
		}
		r.allText = true
	}
	return r.failure
}

const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
)

func (r *rangeReader) Write(message []byte) (int, error) {
	row := message
	if r.seen == 0 {
		row = bytes.TrimPrefix(row, []byte(copyHeader))
	}
	if len(row) == 0 || string(row) == copyTrailer {
		return len(message), nil
	}
	r.seen++
	if r.seen != r.taken+1 {
		return len(message), nil
	}
	r.failure = r.take(row)
	return len(message), r.failure
}

func (r *rangeReader) take(row []byte) error {
	if r.allText {
		if err := r.takeText(row); err != nil {
			return err
		}
	} else if !r.builder.AppendCopied(row) {
		return nil
	}
	r.taken++
	if r.builder.Full() {
		return r.hand()
	}
	return nil
}

func (r *rangeReader) takeText(row []byte) error {
	if err := pgrows.SplitCopied(r.cells, row); err != nil {
		return err
	}
	if bad := r.builder.Append(r.cells); bad != nil {
		return r.rejects.value(r.mirror, r.rowNamer, r.cells, bad)
	}
	return nil
}

func (r *rangeReader) hand() error {
	if r.builder.Len() == 0 {
		return nil
	}
	rows := r.builder.Finish()
	defer rows.Release()
	return r.emit(source.Batch{Rows: rows, Locate: r.locator(rows)})
}
