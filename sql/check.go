package sql

import (
	"context"
	"errors"
	"fmt"
	"maps"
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
	if err := checkIsQuery(query, options); err != nil {
		return nil, err
	}
	return func(ctx context.Context, this *lakeweir.Snapshot) error {
		o := options
		o.Tables = map[string]*lakeweir.Table{checkedName: (*lakeweir.Table)(bridge.Opened(this).Handle())}
		maps.Copy(o.Tables, options.Tables)
		var found string
		err := Run(ctx, query, o, func(result Result) (err error) {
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

func checkIsQuery(query string, options Options) error {
	if !available {
		return ErrUnavailable
	}
	if options.Tables[checkedName] != nil {
		return errors.New("in a check, this is the table that is written; give the other table another name")
	}
	statements, err := syntax.Parse(query, options.Params)
	if err != nil {
		return located(query, err)
	}
	if len(statements) != 1 || statements[0].Kind != syntax.Select || statements[0].Explain {
		return errors.New("a check is one query that returns the bad rows, such as FROM this WHERE price < 0")
	}
	return nil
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
