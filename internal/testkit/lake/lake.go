// Package lake runs one test of the public API on every kind of table, in a store
// that can be made to fail.
package lake

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/store/storetest"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Location is where the table under test is.
const Location = "/lake/t"

// Kinds are the tables that behave differently enough to be tested each.
var Kinds = map[string]lakeweir.Definition{
	"iceberg-v2": {Format: lakeweir.Iceberg, FormatVersion: 2},
	"iceberg-v3": {Format: lakeweir.Iceberg, FormatVersion: 3},
	"delta":      {Format: lakeweir.Delta},
}

// Lake is a table under test. Its methods fail the test on any error, unless they
// return one.
type Lake struct {
	testing.TB
	Store *storetest.Memory
	// Kind holds the format of the table, and any properties that it must have.
	Kind lakeweir.Definition
	// Options are those of each Open.
	Options lakeweir.Options
	// restores makes GoBack use our own restore.
	restores bool
}

// Each runs a test, in parallel, on an empty place for each kind of table.
func Each(t *testing.T, test func(*Lake)) { each(t, Kinds, test) }

func each(t *testing.T, kinds map[string]lakeweir.Definition, test func(*Lake)) {
	t.Parallel()
	for name, kind := range kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(New(t, kind))
		})
	}
}

// New returns an empty place for a table.
func New(t testing.TB, kind lakeweir.Definition) *Lake {
	return &Lake{TB: t, Store: storetest.NewMemory(), Kind: kind, Options: lakeweir.Options{Logger: slog.New(slog.DiscardHandler)}}
}

// Clone returns a lake with a copy of the files.
func (l *Lake) Clone() *Lake {
	clone := *l
	clone.Store = l.Store.Clone()
	return &clone
}

// Check fails the test on an error.
func (l *Lake) Check(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

// Open returns the table as a new process would see it.
func (l *Lake) Open() *lakeweir.Table {
	handle, err := l.handle()
	l.Check(err)
	return (*lakeweir.Table)(handle)
}

// Define completes a definition with the lake's kind and, if given, columns. It
// leaves out the properties of the other format, so that a test can give both.
func (l *Lake) Define(columns string, d lakeweir.Definition) lakeweir.Definition {
	l.Helper()
	d.Format, d.FormatVersion = l.Kind.Format, l.Kind.FormatVersion
	properties := map[string]string{}
	maps.Copy(properties, l.Kind.Properties)
	maps.Copy(properties, d.Properties)
	maps.DeleteFunc(properties, func(key, _ string) bool {
		if l.Leader() == lakeweir.Delta {
			return strings.HasPrefix(key, "write.") || strings.HasPrefix(key, "commit.") || strings.HasPrefix(key, "history.")
		}
		return strings.HasPrefix(key, "delta.") && !strings.HasPrefix(key, "delta.constraints.")
	})
	delete(properties, ledByIceberg)
	d.Properties = properties
	if columns != "" {
		d.Schema = l.schema(columns)
	}
	return d
}

func (l *Lake) schema(columns string) *arrow.Schema {
	l.Helper()
	parsed, err := lakeweir.ParseSchema(columns)
	l.Check(err)
	return parsed
}

// Create makes the table.
func (l *Lake) Create(columns string, d lakeweir.Definition) {
	l.Helper()
	_, err := l.Open().Create(l.Context(), l.Define(columns, d))
	l.Check(err)
}

var inputs atomic.Int64

// File stores an input file, and returns its location.
func (l *Lake) File(extension, content string) string {
	l.Helper()
	location := fmt.Sprintf("/in/%d.%s", inputs.Add(1), extension)
	l.Check(l.Store.Put(l.Context(), location, []byte(content)))
	return location
}

// CSV stores an input file of the given lines, and returns its location.
func (l *Lake) CSV(lines ...string) string { return l.File("csv", strings.Join(lines, "\n")+"\n") }

// TryLoad loads files, making the table if need be.
func (l *Lake) TryLoad(options lakeweir.WriteOptions, files ...string) (lakeweir.Result, error) {
	options.Definition = l.Define("", options.Definition)
	return l.Open().Load(l.Context(), files, lakeweir.LoadOptions{WriteOptions: options})
}

// Load loads CSV lines, of which the first is the header.
func (l *Lake) Load(options lakeweir.WriteOptions, lines ...string) lakeweir.Result {
	l.Helper()
	result, err := l.TryLoad(options, l.CSV(lines...))
	l.Check(err)
	return result
}

// Append is Load with the default options.
func (l *Lake) Append(lines ...string) lakeweir.Result {
	l.Helper()
	return l.Load(lakeweir.WriteOptions{}, lines...)
}

// Batch makes rows from a JSON array of objects.
func (l *Lake) Batch(columns, rows string) arrow.RecordBatch {
	l.Helper()
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, l.schema(columns), strings.NewReader(rows))
	l.Check(err)
	return batch
}

// Snapshot returns the current version.
func (l *Lake) Snapshot() *lakeweir.Snapshot {
	l.Helper()
	snapshot, err := l.Open().Snapshot(l.Context())
	l.Check(err)
	return snapshot
}

// Files returns the live files.
func (l *Lake) Files() []lakeweir.LiveFile {
	l.Helper()
	files, err := l.Snapshot().Files(l.Context(), "")
	l.Check(err)
	return files
}

// Stored returns the locations of the table's files whose names end in suffix, live or not.
func (l *Lake) Stored(suffix string) []string {
	return slices.DeleteFunc(l.Store.Locations(), func(location string) bool {
		return !strings.HasPrefix(location, Location+"/") || !strings.HasSuffix(location, suffix)
	})
}

// Rows returns the current rows that match where, as Lines spells them, sorted.
func (l *Lake) Rows(where string) []string {
	l.Helper()
	var derived []string
	if l.Kind.Format == lakeweir.Both {
		derived = l.DerivedRows(where)
	}
	reader, err := l.Snapshot().Scan(l.Context(), lakeweir.ScanOptions{Where: where})
	l.Check(err)
	lines, err := Lines(reader)
	l.Check(err)
	slices.Sort(lines)
	if l.Kind.Format == lakeweir.Both && !slices.Equal(derived, lines) {
		l.Errorf("rows %s:\nderived %q\nleading %q", where, derived, lines)
	}
	return lines
}

// Lines reads and releases a reader. It spells each row as values between commas,
// with null as "null" and nested values as JSON.
func Lines(reader array.RecordReader) ([]string, error) {
	defer reader.Release()
	columns, err := schema.FromArrow(reader.Schema())
	var lines []string
	for err == nil && reader.Next() {
		batch := reader.RecordBatch()
		cells := make([]string, len(columns))
		for row := range int(batch.NumRows()) {
			for i, column := range batch.Columns() {
				cells[i] = spell(columns[i].Type, column, row)
			}
			lines = append(lines, strings.Clone(strings.Join(cells, ",")))
		}
	}
	if err != nil {
		return nil, err
	}
	return lines, reader.Err()
}

func spell(t schema.Type, column arrow.Array, row int) string {
	value := schema.ValueAt(column, row)
	switch {
	case t.Nested() && column.IsValid(row):
		return column.ValueStr(row)
	case t.Kind == schema.Variant && !value.IsNull():
		text, err := lakeweir.VariantJSON([]byte(value.Bytes()))
		if err != nil {
			return err.Error()
		}
		return string(text)
	default:
		return t.Format(value)
	}
}

// Want checks the table's rows, in any order.
func (l *Lake) Want(rows ...string) {
	l.Helper()
	l.WantWhere("", rows...)
}

// WantWhere checks the rows that match where, in any order.
func (l *Lake) WantWhere(where string, rows ...string) {
	l.Helper()
	if got, want := l.Rows(where), slices.Sorted(slices.Values(rows)); !slices.Equal(got, want) {
		l.Errorf("rows %s:\n got %q\nwant %q", where, got, want)
	}
}

// WantError checks that err mentions each of the phrases.
func (l *Lake) WantError(err error, phrases ...string) {
	l.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			l.Errorf("got the error %v, want one with %q", err, phrase)
		}
	}
}

// WantSound checks the table's metadata against every row of its files.
func (l *Lake) WantSound() {
	l.Helper()
	if found, err := l.Snapshot().Verify(l.Context(), lakeweir.VerifyOptions{Deep: true}); err != nil || len(found.Faults) > 0 {
		l.Errorf("verify: %q, %v", found.Faults, err)
	}
}
