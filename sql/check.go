package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/file/output"
	"github.com/lakeweir/lakeweir/internal/op/sql/bridge"
	"github.com/lakeweir/lakeweir/internal/op/sql/syntax"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const (
	checkedName = "this"
	shownRows   = 5
	shownWidth  = 120
)

// Check returns a check that passes only if a query returns no row. In the query, this is the
// table as the commit would leave it. The error of a failed check shows some of the rows.
func Check(query string, options Options) (lakeweir.Check, error) {
	statement, err := parseCheck(query, options)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, this *lakeweir.Snapshot) error {
		o, err := withThis(options, statement, (*lakeweir.Table)(bridge.Opened(this).Handle()))
		if err != nil {
			return err
		}
		var found string
		err = Run(ctx, query, o, func(result Result) (err error) {
			found, err = firstRows(result.Rows)
			return err
		})
		switch {
		case err != nil:
			// Only quoted: the write must not take a fault in the check's files for one in its own.
			return fmt.Errorf("its query cannot be run: %s", err.Error())
		case found != "":
			return fmt.Errorf("%s\n%s", strings.TrimSpace(query), found)
		}
		return nil
	}, nil
}

// withThis names the written table this, and refuses its other names. By them a check would see
// the rows from before the write, and pass whatever that brings.
func withThis(options Options, query *syntax.Statement, this *lakeweir.Table) (Options, error) {
	refusal := func(name string) error {
		return fmt.Errorf("%s is the table that is written; in a check, say this for it as the commit would leave it, "+
			"or this AT (VERSION => 'main') for it as it is", name)
	}
	o := options
	o.Tables = map[string]*lakeweir.Table{checkedName: this}
	for name, table := range options.Tables {
		switch {
		case table.Name() != this.Name():
			o.Tables[name] = table
		case slices.ContainsFunc(query.Sources, func(source syntax.Source) bool { return strings.EqualFold(source.String(), name) }):
			return o, refusal(name)
		}
	}
	if options.Catalog != nil {
		o.Catalog = func(ctx context.Context, name string) (*lakeweir.Table, error) {
			table, err := options.Catalog(ctx, name)
			if err == nil && table != nil && table.Name() == this.Name() {
				return nil, refusal(name)
			}
			return table, err
		}
	}
	return o, nil
}

func parseCheck(query string, options Options) (*syntax.Statement, error) {
	if !available {
		return nil, ErrUnavailable
	}
	if options.Tables[checkedName] != nil {
		return nil, errors.New("in a check, this is the table that is written; give the other table another name")
	}
	statements, err := syntax.Parse(query, options.Params)
	if err != nil {
		return nil, located(query, err)
	}
	if len(statements) != 1 || statements[0].Kind != syntax.Select || statements[0].Explain {
		return nil, errors.New("a check is one query that returns the bad rows, such as FROM this WHERE price < 0")
	}
	return statements[0], nil
}

// firstRows returns a grid of some rows, or "" if there is none.
func firstRows(rows array.RecordReader) (string, error) {
	columns, err := schema.FromArrow(rows.Schema())
	if err != nil {
		return "", err
	}
	var text strings.Builder
	grid, err := output.New(&text, output.Grid, columns, output.Options{Width: shownWidth})
	var count int64
	for err == nil && count <= shownRows && rows.Next() {
		batch := rows.RecordBatch()
		some := batch.NewSlice(0, min(batch.NumRows(), shownRows-count))
		err, count = grid.Write(some), count+batch.NumRows()
		some.Release()
	}
	if err != nil || count == 0 {
		return "", errors.Join(err, rows.Err())
	}
	err = grid.Close()
	if count > shownRows {
		text.WriteString("and more rows")
	}
	return strings.TrimRight(text.String(), "\n"), err
}

// located gives an error of a statement its place in the script.
func located(script string, err error) error {
	if at, found := errors.AsType[*syntax.Error](err); found {
		place := syntax.Locate(script, at.At)
		return &Error{Line: place.Line, Column: place.Column, cause: bridge.Error(at.Err), excerpt: place.Excerpt}
	}
	return err
}
