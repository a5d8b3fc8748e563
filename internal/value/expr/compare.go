package expr

import (
	"errors"
	"fmt"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// mirrored gives the operator that means the same with its sides swapped.
var mirrored = map[Operator]Operator{
	Equal: Equal, NotEqual: NotEqual,
	Less: Greater, LessOrEqual: GreaterOrEqual, Greater: Less, GreaterOrEqual: LessOrEqual,
}

func (o Operator) accepts(order int) bool {
	switch o {
	case Equal:
		return order == 0
	case NotEqual:
		return order != 0
	case Less:
		return order < 0
	case LessOrEqual:
		return order <= 0
	case Greater:
		return order > 0
	default:
		return order >= 0
	}
}

// yields reports whether left, rather than right, should take the other's type.
func yields(left, right *term) bool { return left.constant && (!right.constant || left.isText()) }

func (b *binder) compare(left *term, operator Operator, right *term) (*term, error) {
	if yields(left, right) {
		left, operator, right = right, mirrored[operator], left
	}
	if left.isNull() || right.isNull() {
		return boolean(null())
	}
	if right.constant && !left.constant || right.isText() {
		at, err := b.place(right, left.typ, operator == Equal || operator == NotEqual)
		return conditional(compareWith(left, operator, at)), err
	}
	order, err := ordering(left.typ, right.typ)
	if err != nil {
		return nil, err
	}
	return apply(schema.Of(schema.Boolean), func(a, b, _ schema.Value) (schema.Value, error) {
		return schema.BoolValue(operator.accepts(order(a, b))), nil
	}, left, right), nil
}

func compareWith(subject *term, operator Operator, at point) condition {
	if at.value.IsNull() {
		return null().asCondition()
	}
	test := member{subject: subject, negated: operator == NotEqual || operator == Greater || operator == GreaterOrEqual}
	if operator == Equal || operator == NotEqual {
		test.set = newList(at.exactly())
		return test
	}
	inclusive := operator == LessOrEqual || operator == Greater
	test.set = below{limit: at.value, inclusive: at.side > 0 || (at.side == 0 && inclusive)}
	return test
}

// same is <=>, for which null equals null.
func (b *binder) same(left, right *term) (*term, error) {
	if yields(left, right) || left.isNull() {
		left, right = right, left
	}
	switch {
	case left.isNull():
		return conditional(isNull(right)), nil
	case right.isNull():
		return conditional(isNull(left)), nil
	case right.constant && !left.constant || right.isText():
		at, err := b.place(right, left.typ, true)
		return conditional(member{subject: left, set: newList(at.exactly()), onNull: no}), err
	}
	order, err := ordering(left.typ, right.typ)
	return nullSafeEqual(left, right, order), err
}

func nullSafeEqual(left, right *term, order func(a, b schema.Value) int) *term {
	return &term{typ: schema.Of(schema.Boolean), eval: func(f *frame, row int) (schema.Value, error) {
		a, leftErr := left.eval(f, row)
		b, rightErr := right.eval(f, row)
		if a.IsNull() || b.IsNull() {
			return schema.BoolValue(a == b), errors.Join(leftErr, rightErr)
		}
		return schema.BoolValue(order(a, b) == 0), nil
	}}
}

func (b *binder) in(subject *term, items []*term) (*term, error) {
	if subject.isNull() {
		return boolean(null())
	}
	var values []schema.Value
	for _, item := range items {
		if !item.constant {
			return nil, errors.New("expected a column before IN")
		}
		at, err := b.place(item, subject.typ, true)
		if err != nil {
			return nil, err
		}
		values = append(values, at.exactly()...)
	}
	return conditional(oneOf(subject, values)), nil
}

// ordering returns how values of one type compare with those of another.
func ordering(left, right schema.Type) (func(a, b schema.Value) int, error) {
	switch {
	case !left.Comparable() || !right.Comparable():
	case left.Equal(right), left.IsInteger() && right.IsInteger(), isBytes(left) && isBytes(right):
		return compareValues, nil
	case left.IsNumber() && right.IsNumber() && (left.IsFloating() || right.IsFloating()):
		return func(a, b schema.Value) int {
			return compareValues(schema.FloatValue(toDouble(left, a)), schema.FloatValue(toDouble(right, b)))
		}, nil
	case left.IsNumber() && right.IsNumber(), isMoment(left) && isMoment(right):
		return func(a, b schema.Value) int { return measure(left, a).Cmp(measure(right, b)) }, nil
	}
	return nil, incomparable(left, right)
}

func incomparable(left, right schema.Type) error {
	switch {
	case !left.Comparable():
		return fmt.Errorf("a %s can only be tested with IS NULL or IS NOT NULL", left.Kind)
	case right.IsNumber() && !left.IsNumber():
		return fmt.Errorf("cannot compare %s with a number; put dates and text in single quotes", left)
	default:
		return fmt.Errorf("cannot compare %s with %s", left, right)
	}
}
