package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/input"
	"github.com/lakeweir/lakeweir/internal/file/json"
	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/op/keyed"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// formatOfType leaves any other body, such as one that curl calls a form, to detection.
var formatOfType = map[string]string{
	"text/csv": "csv", "text/tab-separated-values": "tsv", jsonLinesType: "jsonl", "application/jsonl": "jsonl",
	"application/json": "json", arrowType: "arrow", "application/vnd.apache.arrow.file": "arrow",
}

// upload is a body of rows, which becomes one transaction at a position of the stream's choosing.
type upload struct {
	stream   *stream.Stream
	options  input.Options
	missing  string
	noHeader bool
	key      string
	in       *input.Input
}

// parameters returns where each of the route's parameters goes. They are named as the flags of load are.
func (u *upload) parameters() map[string]any {
	o := &u.options
	return map[string]any{
		"missing_columns": &u.missing, "input_format": &o.Format, "encoding": &o.Encoding, "sheet": &o.Sheet,
		"delimiter": &o.Delimiter, "quote": &o.Quote, "backslash_escapes": &o.Backslash, "skip_spaces": &o.SkipSpaces,
		"header": &o.Header, "skip_rows": &o.SkipRows, "skip_after_header": &o.SkipAfterHeader, "skip_footer": &o.SkipFooter,
		"null": &o.Nulls, "decimal": &o.Decimal, "thousands": &o.Thousands, "date_order": &o.DateOrder, "time_zone": &o.TimeZone,
		"column_type": &o.ColumnTypes, "unterminated": &o.Unterminated, "no_header": &u.noHeader, "keep_blank_rows": &o.KeepBlankRows,
	}
}

func (u *upload) readParameters(r *http.Request) error {
	targets := u.parameters()
	query, err := parameters(r, slices.Sorted(maps.Keys(targets))...)
	if err != nil {
		return err
	}
	for name := range query {
		text := query.Get(name)
		switch target := targets[name].(type) {
		case *string:
			*target = text
		case *[]string:
			*target = []string{text}
		case *bool:
			*target, err = strconv.ParseBool(cmp.Or(text, "true"))
		case **bool:
			*target = new(bool)
			**target, err = strconv.ParseBool(cmp.Or(text, "true"))
		case **int:
			*target = new(int)
			**target, err = strconv.Atoi(text)
		}
		if err != nil {
			return Invalid(fmt.Errorf("the parameter %s cannot be %q", name, text))
		}
	}
	if u.noHeader && u.options.Header != nil {
		return Invalid(errors.New("give header or no_header, not both"))
	}
	if u.noHeader {
		u.options.Header = new(false)
	}
	if u.missing != "" && len(u.stream.Layout().Key) == 0 {
		return Invalid(option.Errorf("{missing-columns} is for a table with a key"))
	}
	if err := format.Missing(u.missing).Check(); err != nil {
		return Invalid(err)
	}
	return nil
}

func (a *api) postRows(w http.ResponseWriter, r *http.Request, s *stream.Stream) error {
	ctx := r.Context()
	mediaType, details, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	u := &upload{stream: s, key: r.Header.Get("Idempotency-Key"), options: input.Options{
		Format: formatOfType[mediaType], Encoding: details["charset"], Stdin: r.Body, StdinName: "the body",
		Budget: a.Env.Budget, Threads: 1,
	}}
	s.Freshen(ctx)
	if err := u.readParameters(r); err != nil {
		return err
	}
	if _, repeated := s.Remembered(u.key); repeated {
		// The rows count as written only while the table has them.
		s, err := a.current(r, s)
		if err != nil {
			return err
		}
		if lsn, repeated := s.Remembered(u.key); repeated {
			return answer(w, http.StatusOK, receipt{CommittedLSN: lsn, Skipped: 1})
		}
		u.stream = s
	}
	err := paceOf(r).reserve(r)
	if err != nil {
		return err
	}
	if u.in, err = input.Open(ctx, a.Env.Store, []string{"-"}, u.options); err != nil {
		return Invalid(err)
	}
	defer u.in.Close()
	done, err := u.run(ctx)
	if err != nil {
		return err
	}
	return answer(w, http.StatusOK, receipt{CommittedLSN: done.LSN, Skipped: done.Skipped})
}

// run starts over when the rows turn out to need other types, or more columns, than their first ones.
func (u *upload) run(ctx context.Context) (done stream.Receipt, err error) {
	if len(unknownTo(u.stream.Layout(), u.in.Schema())) > 0 || evolves(u.stream.Layout()) {
		if _, err := u.stream.Refresh(ctx); err != nil {
			return done, err
		}
	}
	if err := u.fillBlanks(ctx); err != nil {
		return done, err
	}
	for surveyed := false; ; {
		evolving := evolves(u.stream.Layout())
		if evolving {
			if err := evolve(ctx, u.stream, u.in); err != nil {
				return done, err
			}
		}
		done, err = u.apply(ctx)
		if !surveyed && (errors.Is(err, input.ErrGuessedWrong) || evolving && errors.Is(err, json.ErrUnknownField) || errors.Is(err, errNotBlank)) {
			if err := u.in.Survey(ctx); err != nil {
				return done, Invalid(err)
			}
			surveyed = true
			continue
		}
		if err == nil || !evolving || !u.in.IsText() {
			return done, err
		}
		if widened, refitErr := refit(ctx, u.stream, err); refitErr != nil || !widened {
			return done, cmp.Or(refitErr, err)
		}
	}
}

var errNotBlank = errors.New("a column that began with nulls has values")

func (u *upload) apply(ctx context.Context) (done stream.Receipt, err error) {
	s, layout := u.stream, u.stream.Layout()
	missing := cmp.Or(format.Missing(u.missing), layout.Missing())
	target := layout.Schema
	if evolves(layout) {
		target = append(slices.Clip(target), unknownTo(layout, u.in.Schema())...)
	}
	name, sent, named := s.Private(), false, map[int]bool{}
	var applyErr error
	rows := u.in.Source(target, input.SourceOptions{Omissions: len(layout.Key) > 0})
	err = source.Each(ctx, rows, func(b source.Batch) error {
		if evolves(layout) {
			if b.Rows, applyErr = withoutBlanks(b, layout); applyErr != nil {
				return applyErr
			}
			defer b.Rows.Release()
		}
		event := stream.Event{Op: stream.Insert, Txn: name, Rows: b.Rows, Locate: b.Locate}
		event.Kept, applyErr = omissionsIn(b, layout, named, missing == format.KeepMissing)
		applyErr = cmp.Or(applyErr, requireKey(b, layout))
		if applyErr == nil {
			_, applyErr = s.Apply(ctx, event)
		}
		sent = sent || applyErr == nil
		return applyErr
	})
	if err != nil && applyErr == nil {
		err = Invalid(err)
	}
	if err == nil && len(named) > 0 && missing == "" {
		err = checkNamed(layout, named)
	}
	if !sent {
		name = ""
		if unknown := unknownTo(layout, u.in.Schema()); err == nil && len(unknown) > 0 {
			err = Invalid(fmt.Errorf("the body has no row, and the table no column %q; send its line ends too, as with curl --data-binary", unknown[0].Name))
		}
	}
	commits := err == nil
	if commits {
		done, err = s.Apply(ctx, stream.Event{Op: stream.Commit, Txn: name, Assign: true, Key: u.key})
	}
	if !commits || u.key != "" {
		err = repeatable(err)
	}
	if err != nil && sent {
		_, _ = s.Apply(context.WithoutCancel(ctx), stream.Event{Op: stream.Abort, Txn: name}) // A restart drops it too.
	}
	return done, err
}

// requireKey refuses a row whose key is all null, as a load does.
func requireKey(b source.Batch, layout *format.Layout) error {
	if len(layout.Key) == 0 {
		return nil
	}
	check := keyed.Rules{Key: layout.Key}.RequireKey(layout, nil)
	if err := check(b, func(source.Batch) error { return nil }); err != nil {
		return Invalid(err)
	}
	return nil
}

// withoutBlanks drops the columns that an evolving table has not been given, for lack of a value.
func withoutBlanks(b source.Batch, layout *format.Layout) (arrow.RecordBatch, error) {
	var known []int
	for i, column := range b.Rows.Columns() {
		switch {
		case layout.Schema.Index(b.Rows.ColumnName(i)) >= 0:
			known = append(known, i)
		case column.NullN() < column.Len():
			return nil, Invalid(errNotBlank)
		}
	}
	return batch.Select(b.Rows, known), nil
}

// omissionsIn adds to named the ids of the columns that any row of a keyed table names.
// With keep it also returns the columns that each row leaves as they are.
func omissionsIn(b source.Batch, layout *format.Layout, named map[int]bool, keep bool) ([]stream.Kept, error) {
	count := int(b.Rows.NumRows())
	if len(layout.Key) == 0 || count == 0 {
		return nil, nil
	}
	given := map[int]string{}
	for _, field := range b.Rows.Schema().Fields() {
		if i := layout.Schema.Index(field.Name); i >= 0 {
			given[layout.Schema[i].ID] = field.Name
		}
	}
	var absent []string
	omittedBy := map[int][]string{}
	for _, column := range layout.Schema {
		name, isGiven := given[column.ID]
		omitting := b.Omitted[name]
		named[column.ID] = named[column.ID] || isGiven && len(omitting) < count
		fault := stream.WhyNeeded(layout, column.ID)
		switch {
		case fault != nil && len(omitting) > 0:
			return nil, Invalid(&source.RowError{Place: b.Locate(int(omitting[0])), Column: column.Name, Err: fault})
		case !keep || fault != nil || layout.Rows.Generated[column.ID] != "":
		case !isGiven:
			absent = append(absent, column.Name)
		default:
			for _, row := range omitting {
				omittedBy[int(row)] = append(omittedBy[int(row)], column.Name)
			}
		}
	}
	// A whole row must still keep a column that another request adds meanwhile.
	every := keep && evolves(layout)
	var kept []stream.Kept
	for row := 0; row < count && (every || len(absent)+len(omittedBy) > 0); row++ {
		if columns := append(slices.Clip(absent), omittedBy[row]...); every || len(columns) > 0 {
			kept = append(kept, stream.Kept{Row: row, Columns: columns, OrNew: true})
		}
	}
	return kept, nil
}

// checkNamed goes by the names alone: what the table stores is known only at the flush,
// long after the answer.
func checkNamed(layout *format.Layout, named map[int]bool) error {
	i := slices.IndexFunc(layout.Schema, func(f schema.Field) bool { return !named[f.ID] && !layout.Rows.Fills(f.ID) })
	if i < 0 {
		return nil
	}
	return Invalid(option.Errorf("the rows lack the column %q, and would erase the values that their keys have there; "+
		"keep those with {missing-columns keep}, or erase them with {missing-columns null}", layout.Schema[i].Name))
}
