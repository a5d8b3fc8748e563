//go:build cgo

// Package duck runs queries on an embedded DuckDB, and moves rows between its
// vectors and Arrow batches.
//
// It uses DuckDB's C interface directly, because the database/sql driver holds a
// whole Arrow result in memory. A DB runs one query at a time. A value crosses in
// either direction unchanged, or not at all.
package duck

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/value/dv"
)

// Config says what DuckDB may use.
type Config struct {
	Threads  int
	Memory   int64
	SpillDir string
	// Tables finds the table for a call of ScanFunction.
	Tables func(key string) (Table, error)
	// Sets finds the ids for a call of AmongFunction.
	Sets func(key int64) (*dv.Set, error)
}

// DB is a database in memory, with one connection.
type DB struct {
	Config
	database     duckdb.Database
	connection   duckdb.Connection
	spill        spillFolder
	threadsInUse int
	watchesFiles bool
	// failure is the first error of a Table, of which DuckDB keeps only the words.
	failure atomic.Pointer[error]
}

// Open starts DuckDB, which will download and load nothing.
func Open(ctx context.Context, c Config) (*DB, error) {
	var config duckdb.Config
	if duckdb.CreateConfig(&config) != duckdb.StateSuccess {
		return nil, errors.New("DuckDB cannot be configured")
	}
	defer duckdb.DestroyConfig(&config)
	db := &DB{Config: c, spill: newSpillFolder(c.SpillDir), threadsInUse: c.Threads}
	for name, value := range map[string]string{
		"threads":                      strconv.Itoa(c.Threads),
		"memory_limit":                 fmt.Sprintf("%dB", c.Memory),
		"temp_directory":               db.spill.path,
		"autoinstall_known_extensions": "false",
		"autoload_known_extensions":    "false",
		"enable_external_file_cache":   "false",
	} {
		if duckdb.SetConfig(config, name, value) != duckdb.StateSuccess {
			db.spill.remove()
			return nil, fmt.Errorf("DuckDB does not take %s = %s", name, value)
		}
	}
	var refusal string
	if duckdb.OpenExt("", &db.database, config, &refusal) != duckdb.StateSuccess {
		db.spill.remove()
		return nil, fmt.Errorf("start DuckDB: %s", refusal)
	}
	err := errors.New("connect to DuckDB: failed")
	if duckdb.Connect(db.database, &db.connection) == duckdb.StateSuccess {
		err = errors.Join(db.registerScan(), db.registerAmong())
	}
	if err == nil {
		err = db.Exec(ctx, "SET errors_as_json = true; SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")
	}
	if err == nil {
		err = db.learnVariant(ctx)
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// Close stops DuckDB, and removes its spill files.
func (db *DB) Close() {
	duckdb.Disconnect(&db.connection)
	duckdb.Close(&db.database)
	db.spill.remove()
}

// UseThreads sets how many of its threads DuckDB has for the next queries.
func (db *DB) UseThreads(ctx context.Context, threads int) error {
	if threads == db.threadsInUse {
		return nil
	}
	db.threadsInUse = threads
	return db.Exec(ctx, "SET threads = "+strconv.Itoa(threads))
}

// Exec runs statements, and drops what they return.
func (db *DB) Exec(ctx context.Context, sql string) error {
	defer db.interruptOn(ctx)()
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	if duckdb.Query(db.connection, sql, &result) != duckdb.StateSuccess {
		return db.explain(ctx, duckdb.ResultError(&result))
	}
	return nil
}

const interruptEvery = 10 * time.Millisecond

// interruptOn ends the running query when ctx ends. It keeps trying, because DuckDB
// forgets an interruption when a query starts.
func (db *DB) interruptOn(ctx context.Context) (stop func()) {
	done, stopped := make(chan struct{}), make(chan struct{})
	unregister := context.AfterFunc(ctx, func() {
		defer close(stopped)
		for {
			duckdb.Interrupt(db.connection)
			select {
			case <-done:
				return
			case <-time.After(interruptEvery):
			}
		}
	})
	return func() {
		close(done)
		if !unregister() {
			<-stopped
		}
	}
}

// Error is DuckDB's refusal of a query.
type Error struct {
	// Kind is DuckDB's word, such as Parser, Binder or Catalog.
	Kind    string
	Message string
	// Offset is in the query's text, or -1.
	Offset int
}

func (e *Error) Error() string { return e.Message }

func (db *DB) fail(err error) string {
	db.failure.CompareAndSwap(nil, &err)
	return err.Error()
}

// explain returns the cause of a failure that DuckDB has reported.
func (db *DB) explain(ctx context.Context, report string) error {
	failure := db.failure.Swap(nil)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if failure != nil {
		return *failure
	}
	var fields struct {
		Kind     string `json:"exception_type"`
		Message  string `json:"exception_message"`
		Position string `json:"position"`
	}
	start := max(strings.IndexByte(report, '{'), 0)
	if json.Unmarshal([]byte(report[start:]), &fields) != nil || fields.Message == "" {
		return &Error{Message: report, Offset: -1}
	}
	// Advice that only DuckDB's own shell could follow is left out.
	first, _, _ := strings.Cut(strings.TrimSpace(fields.Message), "\n")
	first = strings.TrimSuffix(first, ".")
	e := &Error{Kind: fields.Kind, Message: strings.TrimSpace(fields.Message), Offset: -1}
	switch {
	case e.Kind == "Out of Memory" && db.spill.err != nil:
		return option.Errorf("the query ran out of memory, and cannot spill: %w; name a folder with {spill-dir}", db.spill.err)
	case e.Kind == "Out of Memory":
		return option.Errorf("the query ran out of memory: %s; raise {memory}, or lower {threads}; "+
			"for many files, write FROM 'glob' in place of read_json or read_csv", first)
	case strings.Contains(e.Message, "INSTALL "):
		e.Message = first + "; DuckDB's extensions are never downloaded; for a file in a bucket, or a workbook, write FROM 'name'"
	}
	if offset, err := strconv.Atoi(fields.Position); err == nil {
		e.Offset = offset
	}
	return e
}
