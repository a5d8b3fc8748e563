package expr

import (
	"errors"
	"fmt"
	"math"
	"math/big"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

var errDivisionByZero = errors.New("division by zero")

// arithmetic binds + - * / % div and pmod.
func arithmetic(operator string) function {
	return function{2, 2, func(args []*term) (*term, error) {
		left, right := args[0], args[1]
		switch {
		case left.isNull() || right.isNull():
			return null(), nil
		case left.typ.Kind == schema.Date && right.typ.IsInteger() && (operator == "+" || operator == "-"):
			return apply(left.typ, onIntegers(operator, left.typ), args...), nil
		case !left.typ.IsNumber() || !right.typ.IsNumber():
			return nil, fmt.Errorf("%s %s %s is %w", left.typ, operator, right.typ, ErrUnsupported)
		}
		result, err := commonType(left.typ, right.typ)
		if err != nil {
			return nil, err
		}
		switch {
		case result.Kind == schema.Decimal:
			result = decimalResult(operator, decimalOperand(left), decimalOperand(right))
			return apply(result, onDecimals(operator, left.typ, right.typ, result), args...), nil
		case operator == "div" && result.IsFloating():
			return nil, errors.New("DIV needs integers or decimals")
		case operator == "div":
			result = schema.Of(schema.Long)
		case operator == "/":
			result = schema.Of(schema.Double)
		}
		if result.IsInteger() {
			return apply(result, onIntegers(operator, result), args...), nil
		}
		return apply(result, onFloats(operator, left.typ, right.typ, result), args...), nil
	}}
}

func divides(operator string) bool { return operator != "+" && operator != "-" && operator != "*" }

func onIntegers(operator string, result schema.Type) operation {
	return func(left, right, _ schema.Value) (schema.Value, error) {
		a, b := left.Int(), right.Int()
		if b == 0 && divides(operator) {
			return schema.Value{}, errDivisionByZero
		}
		switch operator {
		case "+":
			return integer(result, a+b, (a+b > a) == (b > 0))
		case "-":
			return integer(result, a-b, (a-b < a) == (b > 0))
		case "*":
			product, ok := multiplyExact(a, b)
			return integer(result, product, ok)
		case "div":
			return integer(result, a/b, a != math.MinInt64 || b != -1)
		}
		rest := a % b
		if operator == "pmod" && rest < 0 {
			rest = (rest + b) % b
		}
		return schema.IntValue(rest), nil
	}
}

func onFloats(operator string, leftType, rightType, result schema.Type) operation {
	return func(left, right, _ schema.Value) (schema.Value, error) {
		a, b := toDouble(leftType, left), toDouble(rightType, right)
		if b == 0 && divides(operator) {
			return schema.Value{}, errDivisionByZero
		}
		switch operator {
		case "+":
			return floating(result, a+b), nil
		case "-":
			return floating(result, a-b), nil
		case "*":
			return floating(result, a*b), nil
		case "/":
			return floating(result, a/b), nil
		}
		rest := math.Mod(a, b)
		if operator == "pmod" && rest < 0 {
			rest = math.Mod(floating(result, rest+b).Float(), b)
		}
		return floating(result, rest), nil
	}
}

func onDecimals(operator string, leftType, rightType, result schema.Type) operation {
	return func(left, right, _ schema.Value) (schema.Value, error) {
		a, b := measure(leftType, left), measure(rightType, right)
		if b.Sign() == 0 && divides(operator) {
			return schema.Value{}, errDivisionByZero
		}
		switch operator {
		case "+":
			return nearest(result, a.Add(a, b))
		case "-":
			return nearest(result, a.Sub(a, b))
		case "*":
			return nearest(result, a.Mul(a, b))
		case "/", "div":
			return nearest(result, a.Quo(a, b))
		}
		rest := remainder(a, b)
		if operator == "pmod" && rest.Sign() < 0 {
			rest = remainder(rest.Add(rest, b), b)
		}
		return nearest(result, rest)
	}
}

func remainder(a, b *big.Rat) *big.Rat {
	whole := new(big.Rat).SetInt(truncate(new(big.Rat).Quo(a, b)))
	return whole.Sub(a, whole.Mul(whole, b))
}

// decimalOperand gives a literal integer only the digits that it has, as Spark does.
func decimalOperand(t *term) schema.Type {
	if t.number != nil && t.typ.IsInteger() {
		return schema.DecimalOf(len(new(big.Int).Abs(t.number.Num()).String()), 0)
	}
	return asDecimal(t.typ)
}

// decimalResult follows Spark, which gives up places before whole digits, down to six.
func decimalResult(operator string, a, b schema.Type) schema.Type {
	const keptPlaces = 6
	aWhole, bWhole := a.Precision-a.Scale, b.Precision-b.Scale
	whole, scale := min(aWhole, bWhole), max(a.Scale, b.Scale)
	switch operator {
	case "+", "-":
		whole = max(aWhole, bWhole) + 1
	case "*":
		whole, scale = aWhole+bWhole+1, a.Scale+b.Scale
	case "/":
		whole, scale = aWhole+b.Scale, max(keptPlaces, a.Scale+b.Precision+1)
	case "div":
		return schema.Of(schema.Long)
	}
	if whole+scale > schema.MaxPrecision {
		return schema.DecimalOf(schema.MaxPrecision, max(schema.MaxPrecision-whole, min(scale, keptPlaces)))
	}
	return schema.DecimalOf(whole+scale, scale)
}

// ofNumber binds a function of one number and perhaps a constant.
func ofNumber(most int, bind func(t schema.Type, args []*term) (*term, error)) function {
	return function{1, most, func(args []*term) (*term, error) {
		switch {
		case args[0].isNull():
			return null(), nil
		case !args[0].typ.IsNumber():
			return nil, fmt.Errorf("expected a number, found %s", args[0].typ)
		default:
			return bind(args[0].typ, args)
		}
	}}
}

// signChange binds negative, or abs if only negative numbers change.
func signChange(onlyNegative bool) function {
	return ofNumber(1, func(t schema.Type, args []*term) (*term, error) {
		return apply(t, func(v, _, _ schema.Value) (schema.Value, error) {
			switch {
			case onlyNegative && !math.Signbit(toDouble(t, v)):
				return v, nil
			case t.IsFloating():
				return schema.FloatValue(-v.Float()), nil
			case t.Kind == schema.Decimal:
				return schema.DecimalValue(v.Decimal().Negate()), nil
			default:
				return integer(t, -v.Int(), v.Int() != math.MinInt64)
			}
		}, args...), nil
	})
}

// toWhole binds floor, or ceil if up is set.
func toWhole(up bool) function {
	return ofNumber(1, func(t schema.Type, args []*term) (*term, error) {
		result, round := schema.Of(schema.Long), math.Floor
		if up {
			round = math.Ceil
		}
		if t.Kind == schema.Decimal {
			result = schema.DecimalOf(t.Precision-t.Scale+min(t.Scale, 1), 0)
		}
		toLong := numberConversion(t, result)
		return apply(result, func(v, unused, _ schema.Value) (schema.Value, error) {
			switch {
			case t.IsInteger():
				return v, nil
			case t.IsFloating():
				return toLong(schema.FloatValue(round(v.Float())), unused, unused)
			}
			number := measure(t, v)
			whole := floor(number)
			if up && !number.IsInt() {
				whole.Add(whole, big.NewInt(1))
			}
			return nearest(result, number.SetInt(whole))
		}, args...), nil
	})
}

func bindRound(t schema.Type, args []*term) (*term, error) {
	places := 0
	if len(args) > 1 {
		given := args[1]
		places = int(given.value.Int())
		if given.number == nil || !given.typ.IsInteger() ||
			places < -schema.MaxPrecision || places > schema.MaxPrecision {
			return nil, fmt.Errorf("rounding to other than a literal number of places is %w", ErrUnsupported)
		}
	}
	result, step := t, new(big.Rat).SetFrac(powerOfTen(max(-places, 0)), powerOfTen(max(places, 0)))
	if t.Kind == schema.Decimal {
		scale := max(0, min(t.Scale, places))
		result = schema.DecimalOf(min(max(t.Precision-t.Scale, -places)+1+scale, schema.MaxPrecision), scale)
	}
	return apply(result, func(v, _, _ schema.Value) (schema.Value, error) {
		var number *big.Rat
		switch {
		case !t.IsFloating():
			number = measure(t, v)
		case isFinite(v.Float()):
			number = printed(v.Float())
		default:
			return v, nil
		}
		number.SetInt(roundHalfUp(number.Quo(number, step)))
		return nearest(result, number.Mul(number, step))
	}, args[0]), nil
}
