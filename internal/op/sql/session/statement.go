//go:build cgo

package session

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/sql/duck"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// statement is one run of a statement.
type statement struct {
	*round
	*syntax.Statement
	// running is for the scans that DuckDB starts.
	running context.Context
	// planning is set while DuckDB looks at tables only for their columns.
	planning bool
	// missing holds the names in the statement that stand for no table.
	missing []missingTable
	views   []view

	mu sync.Mutex
	// relations holds what the current query reads, by key.
	relations map[string]duck.Table
	// sets holds the ids that its queries choose rows by.
	sets []*dv.Set
}

// batchesOf starts reading rows for DuckDB.
func (s *statement) batchesOf(rows source.Source) duck.Batches {
	return scan.NewReaderWithin(s.running, rows, s.env.Threads, s.env.Budget.Limit())
}

// among returns a condition that a column has one of the ids.
func (s *statement) among(column string, ids *dv.Set) syntax.Text {
	s.sets = append(s.sets, ids)
	return syntax.Fill(duck.AmongFunction+"(?, ?)", number(len(s.sets)-1), syntax.QuoteName(column))
}

func (s *statement) set(key int64) (*dv.Set, error) {
	if key < 0 || key >= int64(len(s.sets)) {
		return nil, errors.New(duck.AmongFunction + " is for lakeweir's own queries")
	}
	return s.sets[key], nil
}

func (r *round) runStatement(ctx context.Context, parsed *syntax.Statement) error {
	s := &statement{round: r, Statement: parsed, running: ctx, relations: map[string]duck.Table{}}
	r.current = s
	defer s.closeFiles()
	// COPY may put its rows in the place of the file that it has read.
	if err := s.execute(ctx); err != nil || parsed.Copies {
		return err
	}
	return s.checkFilesUnchanged(ctx)
}

func (s *statement) execute(ctx context.Context) error {
	if err := cmp.Or(refusePipes(s.Files), s.refuseShadow(), s.db.UseThreads(ctx, s.db.Threads)); err != nil {
		return err
	}
	if s.Writes() {
		return s.write(ctx)
	}
	if err := s.declare(ctx); err != nil {
		return err
	}
	if s.Kind == syntax.Select {
		return s.query(ctx)
	}
	return s.within(s.Query, s.db.Exec(ctx, s.Query.String()))
}

// refusePipes stops a query from losing rows: a file may be read more than once, and a
// pipe gives its rows only once.
func refusePipes(files []syntax.Name) error {
	for _, file := range files {
		if info, err := os.Stat(file.String()); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
			return syntax.Errorf(file.At, "%s is a pipe or a device, which a query cannot read; use lakeweir load, or a file", file)
		}
	}
	return nil
}

// refuseShadow keeps one name from meaning two things: a later DELETE that is meant
// for a temporary table would empty ours.
func (s *statement) refuseShadow() error {
	name := s.Table
	if !s.Writes() && name.Parts != nil && s.named[strings.ToLower(name.Parts[len(name.Parts)-1])] != (origin{}) {
		return syntax.Errorf(name.At, "%s is the name of a table already; choose another", name)
	}
	return nil
}

// prepare is for a query that runs to its end before the next is prepared. Its filters
// then narrow its scans.
func (s *statement) prepare(ctx context.Context, text syntax.Text) (*duck.Query, error) {
	if err := s.learnFilters(ctx, text.String()); err != nil {
		return nil, err
	}
	query, err := s.db.Prepare(ctx, text.String())
	return query, s.within(text, err)
}

// within gives an error of DuckDB's its place in the script.
func (s *statement) within(text syntax.Text, err error) error {
	refusal, found := errors.AsType[*duck.Error](err)
	if !found {
		return err
	}
	at := -1
	if refusal.Offset >= 0 {
		at = text.Origin(refusal.Offset)
	}
	if i := slices.IndexFunc(s.missing, func(m missingTable) bool { return m.explains(refusal, at) }); i >= 0 {
		return s.missing[i].err
	}
	if at < 0 {
		return err
	}
	return &syntax.Error{At: at, Err: err}
}

func (s *statement) query(ctx context.Context) error {
	if s.Explain {
		return s.explainQuery(ctx)
	}
	text := s.Query
	query, err := s.prepare(ctx, text)
	if err != nil {
		return err
	}
	if len(query.Foreign) > 0 {
		query.Close()
		text = asText(text, query)
		if query, err = s.db.Prepare(ctx, text.String()); err != nil {
			return s.within(text, err)
		}
	}
	defer query.Close()
	return s.deliver(ctx, text, query)
}

func (s *statement) explainQuery(ctx context.Context) error {
	picture, err := s.db.Text(ctx, s.Query.String())
	s.stages = []pipeline.Stage{{Name: "Query", Detail: "on DuckDB\n" + picture}}
	return s.within(s.Query, err)
}

// asText returns a query that spells out the values that no table type
// holds, such as intervals.
func asText(text syntax.Text, query *duck.Query) syntax.Text {
	columns := make([]syntax.Text, len(query.Columns))
	for i, column := range query.Columns {
		template := "#? AS ?"
		if query.Foreign[i] != nil {
			template = "#?::VARCHAR AS ?"
		}
		columns[i] = syntax.Fill(template, syntax.Plain(strconv.Itoa(i+1)), syntax.QuoteName(column.Name))
	}
	return syntax.Fill("SELECT ? FROM (?)", syntax.List(columns), text)
}

func (s *statement) deliver(ctx context.Context, text syntax.Text, query *duck.Query) error {
	batches := scan.NewReader(ctx, query, s.env.Threads)
	defer batches.Close()
	// Most failures come before the first row, and then nothing is delivered.
	rows, err := batches.Next()
	failure := func() error {
		if source.Ended(err) {
			return nil
		}
		return s.within(text, err)
	}
	if failure() != nil {
		return failure()
	}
	reader := array.ReaderFromIter(query.Columns.Arrow(), func(yield func(arrow.RecordBatch, error) bool) {
		for ; err == nil; rows, err = batches.Next() {
			rows.Retain()
			if !yield(rows, nil) {
				return
			}
		}
		if failure() != nil {
			yield(nil, failure())
		}
	})
	defer reader.Release()
	s.shown = true
	return cmp.Or(s.each(Result{Rows: reader}), failure())
}
