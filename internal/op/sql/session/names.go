//go:build cgo

package session

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/op/changes"
	"github.com/lakeweir/lakeweir/internal/op/sql/duck"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// origin is what a view reads: files, or a table. It outlasts the statement that named
// it, for the views and macros which that defines.
type origin struct {
	files  string
	handle *table.Handle
	// earlier is set for a table AT a version or a time.
	earlier *table.Opened
	// changes is set for a call of that function.
	changes *changes.Difference
}

// missingTable is a name that may yet turn out to be DuckDB's own, or a subquery's.
type missingTable struct {
	name syntax.Name
	err  error
}

func (m missingTable) explains(refusal *duck.Error, at int) bool {
	first, _, _ := strings.Cut(strings.ToLower(refusal.Message), "\n")
	return refusal.Kind == "Catalog" && strings.HasPrefix(first, "table with name") &&
		(at == m.name.At || at < 0 && strings.Contains(first, strings.ToLower(m.name.String())))
}

// declare makes the tables and files that the statement may read known to DuckDB, as
// views. DuckDB then resolves names itself, so that a WITH query can hide a table.
func (s *statement) declare(ctx context.Context) error {
	declared := map[string]bool{}
	for _, named := range s.Sources {
		name := strings.Join(named.View, ".")
		if declared[name] || isDuckDBs(named.Name) {
			continue
		}
		key, err := s.resolve(ctx, named)
		if err == nil {
			err = s.createView(ctx, named.View, key)
		}
		declared[name] = err == nil
		absent := key == "" || errors.Is(err, table.ErrNoTable) || named.File && (named.IsWord() || errors.Is(err, fs.ErrNotExist))
		switch {
		case err == nil:
		case absent && slices.Equal(named.View, named.Parts):
			s.missing = append(s.missing, missingTable{named.Name, at(named.At, err)})
		default:
			return at(named.At, err)
		}
	}
	return nil
}

func isDuckDBs(name syntax.Name) bool {
	return len(name.Parts) > 1 &&
		slices.Contains([]string{"information_schema", "pg_catalog", "system", "temp"}, strings.ToLower(name.Parts[0]))
}

// resolve notes a source's origin, and returns its key.
func (s *statement) resolve(ctx context.Context, named syntax.Source) (key string, err error) {
	key = "at " + strconv.Itoa(named.At)
	found, err := s.find(ctx, named.Name)
	switch {
	case err != nil:
		return key, err
	case found.files != "" && named.Point == nil && named.Changes == nil:
	case found.handle == nil && named.File && named.Point == nil:
		found.files = named.String()
	case found.handle == nil:
		return "", unnamed(named.Name)
	case named.Changes != nil:
		if found.changes, err = s.openChanges(ctx, found.handle, named.Changes); err == nil {
			found.changes.OneForEachKey = true
		}
	case named.Point != nil:
		found.earlier, err = s.travel(ctx, found.handle, named.Point)
	default:
		key = "table " + found.handle.Name()
	}
	s.origins[key] = found
	return key, err
}

// evaluatePoint returns a version, a time in microseconds, or else the name of a tag or a branch.
func (s *statement) evaluatePoint(ctx context.Context, handle *table.Handle, point *syntax.Point) (number int64, name string, _ error) {
	template := "SELECT (?)::VARCHAR"
	if point.IsTime {
		template = "SELECT epoch_us((?)::TIMESTAMPTZ)"
	}
	text := syntax.Fill(template, point.Value)
	value, err := s.db.Text(ctx, text.String())
	if err != nil {
		return 0, "", s.within(text, err)
	}
	number, err = strconv.ParseInt(value, 10, 64)
	switch {
	case err == nil && point.IsTime:
		return number, "", nil
	case err == nil:
		return number, "", refuseTwin(ctx, handle, value)
	case point.IsTime || value == "" || value == "NULL":
		return 0, "", syntax.Errorf(point.Value.Origin(0), "%s is no version; write a number that lakeweir history shows, or a tag", value)
	}
	return 0, value, nil
}

// refuseTwin is for a tag that another engine has named after a year, say.
func refuseTwin(ctx context.Context, handle *table.Handle, number string) error {
	opened, err := handle.Latest(ctx)
	if err != nil {
		return err
	}
	refs, err := opened.Table.Refs(ctx)
	for _, ref := range refs {
		if ref.Name == number {
			return fmt.Errorf("%s is both a version and a %s; write %d for the %[2]s, or '+%[1]s' for the version", number, ref.Kind, ref.SnapshotID)
		}
	}
	return err
}

// travel opens a table at a point of its history.
func (s *statement) travel(ctx context.Context, handle *table.Handle, point *syntax.Point) (*table.Opened, error) {
	number, name, err := s.evaluatePoint(ctx, handle, point)
	if err != nil {
		return nil, err
	}
	var opened table.Opened
	switch {
	case name != "":
		opened, err = handle.Named(ctx, name)
	case point.IsTime:
		opened, err = handle.AsOf(ctx, time.UnixMicro(number))
	default:
		opened, err = handle.At(ctx, number)
	}
	opened.Env.Budget, opened.Env.Threads = s.env.Budget, s.env.Threads
	return &opened, err
}

// relation returns what the current query reads under a key.
func (s *statement) relation(key string) (relation duck.Table, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.relations[key] != nil {
		return s.relations[key], nil
	}
	from := s.origins[key]
	switch {
	case from.changes != nil:
		relation = changed{from.changes, s}
	case from.earlier != nil:
		relation = s.newSnapshot(*from.earlier)
	case from.handle != nil:
		relation, err = s.snapshotOf(from.handle)
	case from.files != "":
		relation, err = s.openFiles(from.files)
	default:
		err = fmt.Errorf("%s is not for queries; name the table in its place", duck.ScanFunction)
	}
	if err != nil {
		return nil, err
	}
	s.relations[key] = relation
	return relation, nil
}

// forgetFilters makes the statement's next query read its tables afresh.
func (s *statement) forgetFilters() {
	for key, relation := range maps.Clone(s.relations) {
		if version, isTable := relation.(*snapshot); isTable {
			s.relations[key] = version.again()
		}
	}
}

// view is the name by which DuckDB knows a relation.
type view struct {
	name    syntax.Text
	key     string
	columns schema.Schema
}

func (s *statement) createView(ctx context.Context, parts []string, key string) error {
	relation, err := s.relation(key)
	if err != nil {
		return err
	}
	v := view{name: syntax.QuoteName(parts[0]), key: key, columns: relation.Columns()}
	for _, part := range parts[1:] {
		if err := s.db.Exec(ctx, syntax.Fill("CREATE SCHEMA IF NOT EXISTS ?", v.name).String()); err != nil {
			return err
		}
		v.name = syntax.Fill("?.?", v.name, syntax.QuoteName(part))
	}
	s.views = append(s.views, v)
	return s.defineViews(ctx, []view{v}, view.scan)
}

func (s *statement) defineViews(ctx context.Context, views []view, query func(view) syntax.Text) error {
	s.planning = true
	defer func() { s.planning = false }()
	for _, v := range views {
		if err := s.db.Exec(ctx, syntax.Fill("CREATE OR REPLACE VIEW ? AS ?", v.name, query(v)).String()); err != nil {
			return err
		}
	}
	return nil
}

func (v view) scan() syntax.Text { return syntax.Fill("FROM ?", scanOf(v.key)) }

func scanOf(key string) syntax.Text {
	return syntax.Fill(duck.ScanFunction+"(?)", syntax.QuoteString(key))
}
