// Package expr evaluates SQL expressions on batches, and judges predicates by
// what is known of a file.
//
// It reads two dialects: the predicates that people write, and Spark's, in which
// Delta tables state constraints, generated columns and defaults. Functions give
// Spark's results in ANSI mode, in the zone of a session. Logic has three values.
// NaN equals itself and is greater than every number, and -0 equals +0.
//
// A column's comparison with literals runs as a typed loop. All else is computed
// a row at a time. Predicates and expressions are safe for concurrent use.
package expr

import (
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// ErrUnsupported means that an expression lies outside our language.
var ErrUnsupported = errors.New("not supported")

// Expr is an expression in Spark's dialect.
type Expr struct {
	term     *term
	columns  []*column
	periodic *periodic // set if the term has such a part
	usesZone bool
}

// Fault is a row for which an expression has no value, as after a division by zero.
type Fault struct {
	Row int
	Err error
}

// ParseSpark reads an expression over the columns of s, whose value is cast to
// result, as a session in a zone would. Every error wraps ErrUnsupported, since Spark took the text.
func ParseSpark(text string, s schema.Schema, result schema.Type, zone *time.Location) (*Expr, error) {
	b := &binder{schema: s, dialect: spark, zone: zone}
	root, syntax, err := b.compile(text, func(root *term) (*term, error) {
		if result.Kind == schema.Boolean && root.typ.Kind != schema.String {
			return boolean(root)
		}
		if result.IsInstant() {
			root = b.toInstant(root, root)
		} else if !result.IsNumber() {
			root = b.toClock(root)
		}
		return implicitCast(root, result)
	})
	if err != nil && !errors.Is(err, ErrUnsupported) {
		err = fmt.Errorf("%w; the expression is %w", err, ErrUnsupported)
	}
	if err != nil {
		return nil, err
	}
	e := &Expr{term: root, columns: b.columns, usesZone: b.usesZone}
	if zone == time.UTC || !b.usesZone {
		e.periodic = asPeriodic(root, syntax, b.columns)
	}
	if e.periodic != nil {
		e.term = &term{typ: root.typ, eval: e.periodic.eval}
	}
	return e, nil
}

func (b *binder) compile(text string, finish func(*term) (*term, error)) (*term, *node, error) {
	var root *term
	syntax, err := parse(text, b.dialect)
	if err == nil {
		root, err = b.bind(syntax)
	}
	if err == nil {
		root, err = finish(root)
	}
	var placed *failure
	switch {
	case errors.As(err, &placed):
		err = fmt.Errorf("in %q at character %d: %w", excerpt(text), utf8.RuneCountInString(text[:placed.at])+1, err)
	case err != nil:
		err = fmt.Errorf("in %q: %w", excerpt(text), err)
	}
	return root, syntax, err
}

func excerpt(text string) string {
	const shown = 120
	if utf8.RuneCountInString(text) <= shown {
		return text
	}
	return fmt.Sprintf("%.*s…", shown, text)
}

// Columns returns the ids of the top-level columns that e reads.
func (e *Expr) Columns() []int { return topLevelIDs(e.columns) }

// UsesZone reports whether e would give other values in another zone.
func (e *Expr) UsesZone() bool { return e.usesZone }

// Matches returns the condition that a column of e's type equals e, where null equals null.
func (e *Expr) Matches(s schema.Schema, id int) *Expr {
	c := columnByID(s, id)
	test := nullSafeEqual(c.term(), e.term, compareValues)
	return &Expr{term: test, columns: append([]*column{c}, e.columns...), periodic: e.periodic}
}

// evaluate calls compute with a frame for the rows, and returns its faults.
func (e *Expr) evaluate(rows arrow.RecordBatch, of schema.Schema, compute func(*frame)) ([]Fault, error) {
	f, err := newFrame(rows, of, e.columns)
	if err != nil {
		return nil, err
	}
	if e.periodic != nil {
		f.periods = e.periodic.known.Get().(*periods)
		defer e.periodic.known.Put(f.periods)
	}
	compute(f)
	return f.faults, nil
}

// Eval returns e's value for each row, and null where there is a fault. Only the
// columns that e reads need be among the rows. The caller releases the array.
func (e *Expr) Eval(rows arrow.RecordBatch, of schema.Schema) (values arrow.Array, faults []Fault, err error) {
	faults, err = e.evaluate(rows, of, func(f *frame) {
		if e.periodic != nil && e.term.typ.Equal(e.periodic.term.typ) {
			values = e.periodic.dense(f)
			if values != nil {
				return
			}
		}
		builder := array.NewBuilder(memory.DefaultAllocator, e.term.typ.Arrow())
		defer builder.Release()
		builder.Reserve(f.rows)
		for row := range f.rows {
			schema.AppendValue(builder, f.value(e.term, row))
		}
		values = builder.NewArray()
	})
	return values, faults, err
}

// Holds reports for each row whether e, a boolean, is true.
func (e *Expr) Holds(rows arrow.RecordBatch, of schema.Schema) (holds []bool, faults []Fault, err error) {
	faults, err = e.evaluate(rows, of, func(f *frame) { holds = f.where(e.term.asCondition()) })
	return holds, faults, err
}
