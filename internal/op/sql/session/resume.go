//go:build cgo

package session

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// inputs is what the statements between two writes of a script have gone by. The second
// write commits it as its token's payload. A script that is resumed skips that write, but
// must run those statements again, and gives them the same inputs.
type inputs struct {
	Version int `json:"version"`
	// Time is what now() gives.
	Time time.Time `json:"time"`
	// Tables holds the version that was read of each table, by its id.
	Tables map[string]int64 `json:"tables,omitempty"`
	// Digest sums up the temporary tables and variables that came of them. It tells if
	// a file, or chance, has made them different the second time.
	Digest string `json:"digest,omitempty"`

	// lost is set in a resumed script that finds no record.
	lost error
	// defined is set once a statement has run that may have changed the Digest.
	defined bool
}

const (
	inputsVersion = 1
	// noRows stands for a first version without files, which Iceberg cannot go back to.
	noRows = -1
)

func newInputs() *inputs {
	return &inputs{Version: inputsVersion, Time: time.Now().UTC().Truncate(time.Microsecond), Tables: map[string]int64{}}
}

// recordedInputs returns the inputs of a write that is committed.
func recordedInputs(ctx context.Context, write *step) (*inputs, error) {
	opened, err := write.target.Latest(ctx)
	if err != nil {
		return nil, err
	}
	position, err := positionOf(ctx, opened, *write.token)
	if err != nil {
		return nil, err
	}
	found := newInputs()
	err = json.Unmarshal(position.Payload, found)
	if found.Version > inputsVersion {
		return nil, fmt.Errorf("the script's write to %s was committed by a later release of lakeweir; upgrade to resume it", write.target.Name())
	}
	if err != nil || found.Version != inputsVersion {
		found = newInputs()
		found.lost = cannotResume(write, "the table does not say what the statements before it read")
	}
	return found, nil
}

// positionOf returns a token as it was committed, or nothing if that is forgotten.
func positionOf(ctx context.Context, latest table.Opened, token format.Token) (format.Position, error) {
	position, err := latest.Snapshot.Position(ctx, token.App)
	if err != nil || position.N == token.N {
		return position, err
	}
	history, err := latest.Snapshot.History(ctx)
	i := slices.IndexFunc(history, func(c format.Commit) bool {
		return slices.ContainsFunc(c.Tokens, func(t format.Token) bool { return t.App == token.App && t.N == token.N })
	})
	if i < 0 {
		return format.Position{}, err
	}
	then, err := latest.Table.At(ctx, history[i].Version)
	if err != nil {
		return format.Position{}, err
	}
	return then.Position(ctx, token.App)
}

func cannotResume(write *step, why string) error {
	return option.Errorf("the script cannot be resumed: its write to %s is committed as %s:%d, and %s; "+
		"see the table's history for what is done, and run what is left as a script of its own, under a new {token}",
		write.target.Name(), write.token.App, write.token.N, why)
}

// version returns the version of a table that these statements see: the one that was
// latest when the first of them asked.
func (in *inputs) version(ctx context.Context, latest table.Opened) (format.Snapshot, error) {
	if in.lost != nil || !latest.Exists() {
		return latest.Snapshot, in.lost
	}
	ref := latest.Snapshot.Ref()
	version, known := in.Tables[ref.TableID]
	switch {
	case !known:
		return latest.Snapshot, in.pin(ctx, latest.Snapshot)
	case version == ref.Version:
		return latest.Snapshot, nil
	case version == noRows:
		return withoutRows{latest.Snapshot}, nil
	}
	earlier, err := latest.Table.At(ctx, version)
	if err != nil {
		return nil, option.Errorf("the script cannot be resumed: it read version %d of %s: %w; "+
			"run what is left as a script of its own, under a new {token}", version, latest.Name, err)
	}
	return earlier, nil
}

func (in *inputs) pin(ctx context.Context, read format.Snapshot) error {
	ref := read.Ref()
	in.Tables[ref.TableID] = ref.Version
	if ref.Version > 0 {
		return nil
	}
	files, err := read.Files(ctx, format.FileQuery{})
	if len(files) == 0 {
		in.Tables[ref.TableID] = noRows
	}
	return err
}

type withoutRows struct{ format.Snapshot }

func (withoutRows) Files(context.Context, format.FileQuery) ([]format.LiveFile, error) {
	return nil, nil
}

// clocks gives the type of each of DuckDB's functions that tell the time.
var clocks = map[string]string{
	"now": "TIMESTAMPTZ", "get_current_timestamp": "TIMESTAMPTZ", "transaction_timestamp": "TIMESTAMPTZ",
	"current_date": "DATE", "today": "DATE", "current_localtimestamp": "TIMESTAMP",
}

// stopClock hides those functions behind macros, until startClock.
func (s *session) stopClock(ctx context.Context, moment time.Time) error {
	script := ""
	for name, result := range clocks {
		script += fmt.Sprintf("CREATE TEMP MACRO %s() AS make_timestamptz(%d)::%s;", name, moment.UnixMicro(), result)
	}
	return s.db.Exec(ctx, script)
}

func (s *session) startClock(ctx context.Context) error {
	script := ""
	for name := range clocks {
		script += fmt.Sprintf("DROP MACRO temp.%s;", syntax.QuoteName(name))
	}
	return s.db.Exec(ctx, script)
}

// digestQuery makes the query that sums up all of DuckDB's own tables and variables. The
// last digits of a double depend on the order in which threads have added it up.
const digestQuery = `
WITH quoted AS (
	SELECT format('"{}"."{}"."{}"', database_name, schema_name, replace(table_name, '"', '""')) AS name, column_index,
		format(if(data_type = 'DOUBLE', 'TRY_CAST("{}" AS FLOAT)', '"{}"'), replace(column_name, '"', '""')) AS value
	FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)
), sums AS (
	SELECT name, format(', (SELECT sum(hash({})) FROM {})', string_agg(value, ',' ORDER BY column_index), name) AS query
	FROM quoted GROUP BY name
)
SELECT 'SELECT row((SELECT sum(hash(name, value)) FROM duckdb_variables())'
	|| coalesce(string_agg(query, '' ORDER BY name), '') || ')::VARCHAR' FROM sums`

func (s *session) digest(ctx context.Context) (string, error) {
	query, err := s.db.Text(ctx, digestQuery)
	if err != nil {
		return "", err
	}
	sums, err := s.db.Text(ctx, query)
	digest := sha256.Sum256([]byte(sums))
	return fmt.Sprintf("%x", digest[:8]), err
}
