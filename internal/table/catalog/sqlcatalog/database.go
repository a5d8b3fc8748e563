package sqlcatalog

import (
	"cmp"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // the driver called "sqlite"

	"github.com/lakeweir/lakeweir/internal/base/retry"
)

func newCatalog(db *sql.DB, label, columnsQuery string, options Options) *Catalog {
	far := &retry.Service{Name: "the catalog", Log: options.Log}
	return &Catalog{db: db, options: options, label: label, columnsQuery: columnsQuery, far: far}
}

// OpenSQLite uses a database file, whose path may be followed by SQLAlchemy's
// parameters. The default warehouse is a folder beside it.
func OpenSQLite(address string, options Options) (*Catalog, error) {
	path, query, _ := strings.Cut(address, "?")
	seconds, err := timeoutIn(query)
	if err != nil {
		return nil, err
	}
	if path == "" || path == ":memory:" {
		return nil, errors.New("a catalog in memory would be lost when the process ends; write sqlite:PATH")
	}
	if _, err := os.Stat(address); path != address && err == nil {
		return nil, fmt.Errorf("the catalog is %s, but there is a file called %s; rename it, or remove it if it holds no table that you need", path, address)
	}
	file, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// EXTRA also syncs the removal of the journal, which is what commits.
	source := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(file), "/"),
		RawQuery: fmt.Sprintf("_pragma=busy_timeout(%.0f)&_pragma=synchronous(EXTRA)", 1000*seconds),
	}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	options.Warehouse = cmp.Or(options.Warehouse, filepath.Join(filepath.Dir(file), "warehouse"))
	c := newCatalog(db, file, `SELECT name FROM pragma_table_info('iceberg_tables')`, options)
	c.file = file
	return c, nil
}

// timeoutIn returns how many seconds to wait for a database that is locked.
func timeoutIn(query string) (float64, error) {
	const day = 24 * 60 * 60
	parameters, err := url.ParseQuery(query)
	if err != nil {
		return 0, errors.New("what follows the ? in the catalog's URI is not valid; write sqlite:PATH?timeout=SECONDS")
	}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		// The others only concern Python's driver.
		if !slices.Contains([]string{"timeout", "check_same_thread", "cached_statements", "detect_types", "isolation_level"}, name) {
			return 0, fmt.Errorf("the parameter %q of a SQLite catalog is not supported; leave it out", name)
		}
	}
	seconds, err := strconv.ParseFloat(cmp.Or(parameters.Get("timeout"), "60"), 64)
	if within := seconds >= 0 && seconds <= day; err != nil || !within {
		return 0, errors.New("the timeout of a SQLite catalog is a number of seconds, up to a day")
	}
	return seconds, nil
}

// OpenPostgres uses the database at a postgres:// URL.
func OpenPostgres(address string, options Options) (*Catalog, error) {
	config, err := pgx.ParseConfig(address)
	// The library's error quotes the URL, and cannot always find the password in it.
	// An @ in the host or the database shows that a piece of the password was taken for it.
	if err != nil || strings.Contains(address, "@") && strings.Contains(config.Host+config.Database, "@") {
		return nil, errors.New("the catalog's URL is not valid; write postgres://USER:PASSWORD@HOST:PORT/DATABASE, " +
			"with %2F for a slash in the password and so on, or set PGPASSWORD")
	}
	const columns = `SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass('iceberg_tables') AND NOT attisdropped`
	label := fmt.Sprintf("%s:%d/%s", config.Host, config.Port, config.Database)
	return newCatalog(stdlib.OpenDB(*config), label, columns, options), nil
}

// isRefusal reports whether the database has answered that it did not run a statement.
func isRefusal(err error) bool {
	if _, unconnected := errors.AsType[*pgconn.ConnectError](err); unconnected {
		return true
	}
	var postgres interface{ SQLState() string }
	if errors.As(err, &postgres) {
		// Bad data, a read-only transaction, and missing rights or tables.
		class := postgres.SQLState()[:min(2, len(postgres.SQLState()))]
		return class == "22" || class == "25" || class == "42"
	}
	const busy, readOnly, primaryCode = 5, 8, 0xFF
	var sqlite interface{ Code() int }
	return errors.As(err, &sqlite) && (sqlite.Code()&primaryCode == busy || sqlite.Code()&primaryCode == readOnly)
}

// isAway reports whether PostgreSQL cannot be reached, is restarting or is full.
func isAway(err error) bool {
	if answer, answered := errors.AsType[*pgconn.PgError](err); answered {
		return strings.HasPrefix(answer.Code, "08") || strings.HasPrefix(answer.Code, "57P") || answer.Code == "53300"
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, driver.ErrBadConn)
}
