package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/live/postgres/pgoutput"
	"github.com/lakeweir/lakeweir/internal/live/postgres/pgrows"
)

// sessionSettings keep the server's defaults from cutting work short or hiding
// rows, and have it notice a follower that has vanished.
var sessionSettings = map[string]string{
	"statement_timeout": "0", "lock_timeout": "0", "idle_in_transaction_session_timeout": "0",
	"idle_session_timeout": "0", "transaction_timeout": "0", "wal_sender_timeout": "60s",
	"default_transaction_read_only": "off", "default_transaction_isolation": "read committed",
	"row_security": "off", "synchronous_commit": "local", "standard_conforming_strings": "on",
	"jit": "off", "max_parallel_workers_per_gather": "0", "synchronize_seqscans": "off", "enable_tidscan": "on",
	"tcp_keepalives_idle": "30", "tcp_keepalives_interval": "10", "tcp_keepalives_count": "3",
}

func parseURL(url string) (*pgconn.Config, error) {
	config, err := pgconn.ParseConfig(url)
	// The parser's message may quote a password, and one that holds a stray @ or /
	// would show as part of the host or the database.
	_, rest, isURL := strings.Cut(url, "://")
	if err != nil || isURL && strings.Contains(rest, "@") && strings.Contains(config.Host+config.Database, "@") {
		return nil, errors.New("the PostgreSQL URL cannot be read; write postgres://USER:PASSWORD@HOST:PORT/DATABASE, " +
			"with signs in the password percent-encoded, and check its parameters and the files that they name")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 30*time.Second)
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "lakeweir"
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	delete(config.RuntimeParams, "replication")
	return config, nil
}

// database is a connection for the catalog, and makes the others. It is safe for
// concurrent use.
//
// Behind a pooler, an ordinary connection is the application's between any two of our
// transactions. So nothing that we set or lock on one outlasts its transaction.
type database struct {
	config   *pgconn.Config
	settings map[string]string
	version  int
	// publication is the bookmark's, once that is known. It is ours unless it is given.
	publication string
	given       bool

	mu   sync.Mutex
	conn *pgconn.PgConn
}

func openDatabase(ctx context.Context, config *pgconn.Config) (*database, error) {
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	db := &database{config: config, conn: conn, settings: maps.Clone(sessionSettings)}
	_, _ = fmt.Sscanf(conn.ParameterStatus("server_version"), "%d", &db.version) // 0 is refused as too old.
	maps.Copy(db.settings, pgrows.Settings)
	if conn.ParameterStatus("server_encoding") == "SQL_ASCII" {
		// The server would fail at a byte that is not UTF-8, and name no row.
		db.settings["client_encoding"] = "SQL_ASCII"
	}
	// This one says what a stored amount means, so it is the database's on every connection.
	money, err := askOne[struct{ Locale string }](ctx, db, "SELECT current_setting('lc_monetary') AS locale")
	if err != nil {
		db.close()
		return nil, err
	}
	db.settings["lc_monetary"] = money.Locale
	return db, nil
}

// another returns a second connection, for work that must not wait for the first.
func (db *database) another(ctx context.Context) (*database, error) {
	conn, err := pgconn.ConnectConfig(ctx, db.config)
	return &database{
		config: db.config, settings: db.settings, version: db.version, publication: db.publication, given: db.given, conn: conn,
	}, err
}

func (db *database) close() { hangUp(db.conn) }

func (db *database) unchecked() bool { return db.settings["client_encoding"] == "SQL_ASCII" }

// setSQL applies the settings to a transaction, or else to a whole session.
func (db *database) setSQL(local bool) string {
	var rows []string
	for _, name := range slices.Sorted(maps.Keys(db.settings)) {
		rows = append(rows, fmt.Sprintf("('%s', %s)", name, literal(db.settings[name])))
	}
	return fmt.Sprintf("SELECT pg_catalog.set_config(name, value, %t) FROM (VALUES %s) AS wanted (name, value) "+
		"WHERE pg_catalog.current_setting(name, true) IS NOT NULL", local, strings.Join(rows, ", "))
}

// literal means the same whatever standard_conforming_strings is.
func literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}

// transact runs work in a transaction with our settings, and commits unless it fails.
func (db *database) transact(ctx context.Context, work func(*pgconn.PgConn) error) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	// A server that has vanished would otherwise be waited for as long as TCP does.
	_ = db.conn.Conn().SetDeadline(time.Now().Add(maxSilence)) // A closed connection fails below.
	_, err := execute(ctx, db.conn, "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE; "+db.setSQL(true))
	if err == nil {
		err = work(db.conn)
	}
	end := "COMMIT"
	if err != nil {
		end = "ROLLBACK"
	}
	_, endErr := execute(ctx, db.conn, end)
	return cmp.Or(err, endErr)
}

// run is execute in a transaction of its own.
func (db *database) run(ctx context.Context, sql string) (row [][]byte, err error) {
	err = db.transact(ctx, func(conn *pgconn.PgConn) (err error) {
		row, err = execute(ctx, conn, sql)
		return err
	})
	return row, err
}

// ask is query in a transaction of its own.
func ask[T any](ctx context.Context, db *database, sql string, args ...string) (rows []T, err error) {
	err = db.transact(ctx, func(conn *pgconn.PgConn) (err error) {
		rows, err = query[T](ctx, conn, sql, args...)
		return err
	})
	return rows, err
}

func askOne[T any](ctx context.Context, db *database, sql string, args ...string) (T, error) {
	return only(ask[T](ctx, db, sql, args...))
}

// bulkConfig describes a connection on which throughput matters more than a round trip.
func (db *database) bulkConfig() *pgconn.Config {
	config := db.config.Copy()
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := db.config.DialFunc(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return pgoutput.Gather(conn), nil
	}
	return config
}

func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // The server cleans up either way.
}

// execute runs statements, and returns the first row of the last, if it has one.
func execute(ctx context.Context, conn *pgconn.PgConn, sql string) ([][]byte, error) {
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil || len(results) == 0 || len(results[len(results)-1].Rows) == 0 {
		return nil, err
	}
	return results[len(results)-1].Rows[0], nil
}

// query reads the rows of a statement into a slice, by way of JSON.
func query[T any](ctx context.Context, conn *pgconn.PgConn, sql string, args ...string) ([]T, error) {
	values := lists.Map(args, func(arg string) []byte { return []byte(arg) })
	result := conn.ExecParams(ctx, "SELECT to_json(q) FROM ("+sql+") q", values, nil, nil, nil).Read()
	if result.Err != nil {
		return nil, result.Err
	}
	rows := make([]T, len(result.Rows))
	for i, row := range result.Rows {
		if err := json.Unmarshal(row[0], &rows[i]); err != nil {
			return nil, fmt.Errorf("read the server's answer: %v", err)
		}
	}
	return rows, nil
}

// only takes the answer to a statement that has exactly one row.
func only[T any](rows []T, err error) (row T, _ error) {
	if err == nil && len(rows) != 1 {
		err = fmt.Errorf("the server answered with %d rows, not one", len(rows))
	}
	if err != nil {
		return row, err
	}
	return rows[0], nil
}

// now returns a position after every commit so far, which the stream is sure to
// pass. The end of the log will not do: it may be unflushed, or lie past a page's
// header. So this commits a message of its own.
func (db *database) now(ctx context.Context) (pgoutput.LSN, error) {
	row, err := askOne[struct{ Position pgoutput.LSN }](ctx, db,
		`SELECT pg_logical_emit_message(true, 'lakeweir', '') - '0/0' AS position`)
	return row.Position, err
}

const (
	codeLockNotAvailable = "55P03"
	codeObjectInUse      = "55006"
	codeDeadlock         = "40P01"
	codeProtocol         = "08P01"
	codeSyntax           = "42601"
	codeUndefined        = "42704"
	codeNoTable          = "42P01"
	codeNoSchema         = "3F000"
)

func codeOf(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// passing reports whether a new connection may fare better.
func passing(err error) bool {
	if code := codeOf(err); len(code) == 5 {
		// The classes are connections, resources, and the operator's doing.
		return slices.Contains([]string{"08", "53", "57"}, code[:2]) ||
			code == codeLockNotAvailable || code == codeObjectInUse || code == codeDeadlock
	}
	return errors.As(err, new(*net.OpError)) || errors.As(err, new(*pgconn.ConnectError)) || pgconn.SafeToRetry(err) ||
		pgconn.Timeout(err) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, errBusy) || errors.Is(err, errSilent) || errors.Is(err, errStandby) || errors.Is(err, errReplaced)
}
