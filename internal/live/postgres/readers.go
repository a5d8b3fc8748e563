package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/retry"
)

// readers are connections that see one snapshot, and read one table at a time.
type readers struct {
	db   *database
	from *snapshot
	idle chan *reader
	all  []*reader
	// table is the one that is being read, as the snapshot has it.
	name  Name
	table *description

	// yields lets the watch end the snapshot for someone who waits for that.
	yields   atomic.Bool
	stop     func()
	watching sync.WaitGroup
}

// reader is a connection, which the watch may cut at any moment.
type reader struct {
	conn *pgconn.PgConn
	// joined is set while it is in the table's transaction.
	joined bool

	mu sync.Mutex
	// pid is its process while that may hold a lock, and else empty.
	pid string
	cut bool
}

// maxReaders spares the source on a machine with many cores.
const maxReaders = 8

// newReaders takes the snapshot over. The context that it returns ends if that is given up.
func newReaders(ctx context.Context, db *database, from *snapshot, threads int) (*readers, context.Context) {
	r := &readers{db: db, from: from, idle: make(chan *reader, min(threads, maxReaders))}
	for range cap(r.idle) {
		r.all = append(r.all, &reader{})
	}
	copying, fail := context.WithCancelCause(ctx)
	r.stop = func() { fail(nil) }
	r.watching.Go(func() { fail(r.watch(copying)) })
	return r, copying
}

// begin returns the table as the snapshot has it, and the ranges of its rows.
func (r *readers) begin(ctx context.Context, name Name) (_ *description, ranges []string, err error) {
	r.name, r.table = name, nil
	err = r.useOne(ctx, r.all[0], func(conn *pgconn.PgConn) (err error) {
		ranges, err = r.ranges(ctx, conn)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	for _, one := range r.all[:min(len(ranges), len(r.all))] {
		r.idle <- one
	}
	// The caller may change its own.
	return new(*r.table), ranges, nil
}

// use runs work in the table's transaction. If that is cut, it runs it again in a new one.
func (r *readers) use(ctx context.Context, work func(*pgconn.PgConn) error) error {
	one := <-r.idle
	defer func() { r.idle <- one }()
	return r.useOne(ctx, one, work)
}

// errInTheWay means that the table was wanted by someone else.
var errInTheWay = fmt.Errorf("%w, or stays locked", errLater)

func (r *readers) useOne(ctx context.Context, one *reader, work func(*pgconn.PgConn) error) error {
	return retry.Do(ctx, retry.Brief, func(err error) bool { return errors.Is(err, errInTheWay) }, func() error {
		if one.wasCut() {
			one.close()
		}
		err := r.join(ctx, one)
		if err == nil {
			err = work(one.conn)
		}
		if err == nil {
			return nil
		}
		wasCut := one.wasCut()
		one.close()
		if wasCut || codeOf(err) == codeLockNotAvailable || codeOf(err) == codeDeadlock {
			return errInTheWay
		}
		return err
	})
}

// join puts a connection in a transaction that has locked the table.
func (r *readers) join(ctx context.Context, one *reader) (err error) {
	if one.joined {
		return nil
	}
	if one.conn == nil {
		if one.conn, err = pgconn.ConnectConfig(ctx, r.db.bulkConfig()); err != nil {
			return err
		}
	}
	row, err := execute(ctx, one.conn, fmt.Sprintf(
		"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT '%s'; %s; SELECT pg_backend_pid()",
		r.from.name, r.db.setSQL(true)))
	if err == nil {
		one.watchAs(string(row[0]))
		_, err = execute(ctx, one.conn, "SET LOCAL lock_timeout = '2s'; LOCK TABLE "+r.name.sql()+" IN ACCESS SHARE MODE")
	}
	const codeNoSnapshot = "22023"
	if slices.Contains([]string{codeNoTable, codeNoSchema, codeUndefined, codeNoSnapshot}, codeOf(err)) {
		return errLater
	}
	if err != nil {
		return err
	}
	one.joined = true
	return r.checkUnchanged(ctx, one.conn)
}

// checkUnchanged is needed because a snapshot does not keep a table from being altered,
// truncated or rewritten. From here on, the lock does.
func (r *readers) checkUnchanged(ctx context.Context, conn *pgconn.PgConn) (err error) {
	if r.table == nil {
		if r.table, err = only(r.db.describeOn(ctx, conn, r.name)); err != nil {
			return err
		}
	}
	// To cancel a statement closes its connection, and this one outlasts the table's copy.
	now, err := only(r.db.describe(context.WithoutCancel(ctx), r.name))
	if err == nil && !r.table.readsLike(now) {
		err = errLater
	}
	return err
}

// readsLike allows for partitions and columns that were added since.
func (d *description) readsLike(now *description) bool {
	details := lists.By(now.Details, func(p partDetails) uint32 { return p.OID })
	for _, p := range d.Details {
		if details[p.OID] != p {
			return false
		}
	}
	for _, c := range d.Columns {
		if later, _ := now.column(c.Number); later.Name != c.Name || later.TypeOID != c.TypeOID {
			return false
		}
	}
	return d.OID == now.OID && d.Membership != 0 && d.Membership == now.Membership
}

// rangePages is 32 MiB of the usual pages.
const rangePages = 4096

// pageRange returns what follows FROM in the query for a run of pages.
func pageRange(part string, first int64) string {
	return fmt.Sprintf("ONLY %s WHERE ctid >= '(%d,0)' AND ctid < '(%d,0)'", part, first, first+rangePages)
}

func (r *readers) ranges(ctx context.Context, conn *pgconn.PgConn) (ranges []string, err error) {
	filter, err := r.filter(ctx, conn)
	if err != nil {
		return nil, err
	}
	for _, p := range r.table.Details {
		size, err := only(query[struct{ Pages int64 }](ctx, conn,
			"SELECT pg_relation_size($1::oid) / current_setting('block_size')::int AS pages", strconv.FormatUint(uint64(p.OID), 10)))
		if err != nil {
			return nil, err
		}
		for first := int64(0); first < size.Pages; first += rangePages {
			ranges = append(ranges, pageRange(p.Name, first)+filter)
		}
	}
	return ranges, nil
}

// filter returns the publication's condition on rows. Spelling it takes the table's lock.
func (r *readers) filter(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	if !r.table.filtered {
		return "", nil
	}
	row, err := only(query[struct{ Condition string }](ctx, conn,
		"SELECT pg_get_expr(prqual, prrelid) AS condition FROM pg_publication_rel WHERE oid = $1::oid",
		strconv.FormatUint(uint64(r.table.Membership), 10)))
	return " AND (" + row.Condition + ")", err
}

// end lets go of the table.
func (r *readers) end(ctx context.Context) {
	for len(r.idle) > 0 {
		<-r.idle
	}
	for _, one := range r.all {
		if !one.joined {
			continue
		}
		one.joined = false
		one.watchAs("")
		if _, err := execute(ctx, one.conn, "COMMIT"); err != nil {
			one.close() // which ends the transaction as well
		}
	}
}

func (r *readers) close() {
	r.stop()
	r.watching.Wait()
	for _, one := range r.all {
		one.close()
	}
	r.from.close()
}

func (one *reader) close() {
	one.mu.Lock()
	conn := one.conn
	one.conn, one.joined, one.pid, one.cut = nil, false, "", false
	one.mu.Unlock()
	if conn != nil {
		hangUp(conn)
	}
}
