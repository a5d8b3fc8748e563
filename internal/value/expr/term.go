package expr

import (
	"fmt"
	"math/big"
	"slices"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// term is an expression whose names and types are settled.
type term struct {
	typ  schema.Type
	eval func(f *frame, row int) (schema.Value, error)

	column    *column   // set if the term is just a column
	condition condition // set if it is a test that can do better than eval

	constant bool
	value    schema.Value
	// written and number are a literal number's text and its exact value.
	written string
	number  *big.Rat
}

func constant(t schema.Type, v schema.Value) *term {
	return &term{typ: t, constant: true, value: v, eval: func(*frame, int) (schema.Value, error) { return v, nil }}
}

func null() *term { return constant(schema.Of(schema.Void), schema.Value{}) }

func (t *term) isNull() bool { return t.typ.Kind == schema.Void || (t.constant && t.value.IsNull()) }

func (t *term) isText() bool { return t.constant && t.typ.Kind == schema.String }

func constantText(t *term, role string) (string, error) {
	if !t.isText() || t.isNull() {
		return "", fmt.Errorf("%s must be text in single quotes; anything else is %w", role, ErrUnsupported)
	}
	return t.value.Bytes(), nil
}

// folded computes t at once if it depends on constants alone. An error is left
// for the rows that reach it.
func (t *term) folded(args ...*term) *term {
	if slices.ContainsFunc(args, func(arg *term) bool { return !arg.constant }) {
		return t
	}
	if t.constant || len(args) == 0 {
		return t
	}
	if v, err := t.eval(nil, 0); err == nil {
		return constant(t.typ, v)
	}
	return t
}

// operation computes a value from up to three that are not null.
type operation func(a, b, c schema.Value) (schema.Value, error)

// apply returns the term that is null if any argument is, and otherwise the result of op.
func apply(result schema.Type, op operation, args ...*term) *term {
	t := &term{typ: result, eval: func(f *frame, row int) (schema.Value, error) {
		var values [3]schema.Value
		for i, arg := range args {
			var err error
			values[i], err = arg.eval(f, row)
			if err != nil || values[i].IsNull() {
				return schema.Value{}, err
			}
		}
		return op(values[0], values[1], values[2])
	}}
	return t.folded(args...)
}

func conditional(c condition) *term {
	return &term{typ: schema.Of(schema.Boolean), condition: c, eval: func(f *frame, row int) (schema.Value, error) {
		t, err := c.at(f, row)
		if err != nil || t == unknown {
			return schema.Value{}, err
		}
		return schema.BoolValue(t == yes), nil
	}}
}

// asCondition is for a boolean term.
func (t *term) asCondition() condition {
	if t.condition != nil {
		return t.condition
	}
	return member{subject: t, set: newList([]schema.Value{schema.BoolValue(true)})}
}

func boolean(t *term) (*term, error) {
	switch t.typ.Kind {
	case schema.Boolean:
		return t, nil
	case schema.Void:
		return constant(schema.Of(schema.Boolean), schema.Value{}), nil
	default:
		return nil, fmt.Errorf("expected a condition, such as a comparison, but found a value of type %s", t.typ)
	}
}
