package expr

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// maxNumberSize bounds a literal's length and exponent, and so the work of reading it exactly.
const maxNumberSize = 2000

func exactNumber(text string) (*big.Rat, literal.Number, error) {
	parts, ok := literal.ScanNumber([]byte(text))
	if ok && len(text) <= maxNumberSize && max(parts.Exponent, -parts.Exponent) <= maxNumberSize {
		if number, ok := new(big.Rat).SetString(text); ok {
			return number, parts, nil
		}
	}
	return nil, parts, fmt.Errorf("%q is not a number", excerpt(text))
}

var kindOfSuffix = map[string]schema.Kind{
	"y": schema.Byte, "s": schema.Short, "l": schema.Long, "f": schema.Float, "d": schema.Double, "bd": schema.Decimal,
}

// numberLiteral gives a number the type that Spark does.
func numberLiteral(written string) (*term, error) {
	text := strings.TrimRight(written, "yslfdbYSLFDB")
	suffix := strings.ToLower(written[len(text):])
	number, parts, err := exactNumber(text)
	if err != nil || (suffix != "" && kindOfSuffix[suffix] == "") {
		return nil, fmt.Errorf("%q is not a number; a name that starts with a digit goes in quotes", excerpt(written))
	}
	t := schema.Of(kindOfSuffix[suffix])
	whole := suffix == "" && !parts.HasPoint && !parts.HasExponent && number.Num().IsInt64()
	switch {
	case whole && number.Num().Int64() == int64(int32(number.Num().Int64())):
		t = schema.Of(schema.Int)
	case whole:
		t = schema.Of(schema.Long)
	case suffix == "" && parts.HasExponent:
		t = schema.Of(schema.Double)
	case suffix == "" || t.Kind == schema.Decimal:
		scale := max(0, len(parts.Fraction)-parts.Exponent)
		digits := max(0, len(strings.TrimLeft(string(parts.Whole), "0"))+parts.Exponent)
		t = schema.DecimalOf(max(1, digits+scale), scale)
		if t.Precision > schema.MaxPrecision {
			t = schema.Of(schema.Double)
		}
	}
	v, err := literal.Parse(t, text)
	if err != nil && t.Kind == schema.Double {
		nearest, _ := number.Float64()
		v, err = schema.FloatValue(nearest), nil
	}
	c := constant(t, v)
	c.written, c.number = written, number
	return c, err
}

// typedLiteral reads DATE '2024-02-29' and the like.
func typedLiteral(name, text string) (*term, error) {
	if name == "x" {
		name = "binary"
	}
	t, err := typeNamed(name)
	if err != nil {
		return nil, fmt.Errorf("%s before a string is %w; is an operator missing?", strings.ToUpper(name), ErrUnsupported)
	}
	v, err := literal.Parse(t, text)
	if finer := schema.TimestampOf(t.IsInstant(), true); errors.Is(err, literal.ErrInexact) && t.IsTimestamp() {
		t = finer
		v, err = literal.Parse(t, text)
	}
	return constant(t, v), err
}

// point is where a literal stands among a type's values: at one, or beside it
// with no other in between. So 2.5 is just above the integer 2.
type point struct {
	value schema.Value
	side  int
}

// exactly returns the values that equal the literal: one or none.
func (p point) exactly() []schema.Value {
	if p.side != 0 {
		return nil
	}
	return []schema.Value{p.value}
}

// place finds a constant among the values of t.
func (b *binder) place(c *term, t schema.Type, equality bool) (point, error) {
	switch {
	case c.isNull():
		return point{}, nil
	case !t.Comparable():
	case c.isText():
		return b.placeText(c.value.Bytes(), t)
	case c.number != nil && t.IsNumber():
		return b.placeNumber(c.number, t), nil
	case c.number != nil && equality && b.dialect == standard && (t.Kind == schema.String || t.Kind == schema.Boolean):
		return b.placeText(c.written, t)
	case c.typ.Equal(t), c.typ.IsFloating() && t.IsFloating(), isBytes(c.typ) && isBytes(t):
		return point{value: c.value}, nil
	case c.typ.IsFloating() && t.IsNumber() && !isFinite(c.value.Float()):
		beyond := new(big.Rat).SetFloat64(math.Copysign(math.MaxFloat64, c.value.Float()))
		return placeMeasure(beyond, t), nil
	case c.typ.IsNumber() && t.IsNumber():
		return b.placeNumber(measure(c.typ, c.value), t), nil
	case isMoment(c.typ) && isMoment(t):
		return placeMeasure(measure(c.typ, c.value), t), nil
	}
	return point{}, incomparable(t, c.typ)
}

func (b *binder) placeText(text string, t schema.Type) (point, error) {
	switch {
	case t.Kind == schema.String, t.Kind == schema.Binary && b.dialect == spark:
		return point{value: schema.BytesValue(text)}, nil
	case t.Kind == schema.Fixed:
		t = schema.Of(schema.Binary)
	case t.IsNumber():
		if number, _, err := exactNumber(text); err == nil {
			return b.placeNumber(number, t), nil
		}
	case isMoment(t) && b.dialect == spark:
		v, err := parseAs(t, text)
		return point{value: v}, err
	case isMoment(t):
		if moment, err := literal.ParseMoment([]byte(text)); err == nil && (moment.Offset == 0 || t.IsInstant()) {
			nanos := new(big.Rat).SetInt64(moment.Nanos - int64(moment.Offset)*int64(time.Second))
			return placeMeasure(nanos.Add(nanos, measure(schema.Of(schema.Date), schema.IntValue(moment.Days))), t), nil
		}
	}
	v, err := literal.Parse(t, text)
	return point{value: v}, err
}

// placeNumber rounds to a float as loading the same text would, so that a float
// column's 0.1 equals 0.1. Spark compares floats with numbers as doubles.
func (b *binder) placeNumber(number *big.Rat, t schema.Type) point {
	if !t.IsFloating() {
		return placeMeasure(number, t)
	}
	nearest, _ := number.Float64()
	if t.Kind == schema.Float && b.dialect == standard {
		narrow, _ := number.Float32()
		nearest = float64(narrow)
	}
	at := point{value: schema.FloatValue(nearest)}
	switch {
	case math.IsInf(nearest, 0):
		at.side = -number.Sign()
	case nearest == 0:
		at.side = number.Sign()
	}
	return at
}

// placeMeasure is for the types that count whole units.
func placeMeasure(amount *big.Rat, t schema.Type) point {
	units := new(big.Rat).Quo(amount, unitOf(t))
	count, at := floor(units), point{}
	if !units.IsInt() {
		at.side = 1
	}
	lowest, highest := big.NewInt(math.MinInt64), big.NewInt(math.MaxInt64)
	if t.Kind == schema.Decimal {
		highest = powerOfTen(schema.MaxPrecision)
		lowest.Neg(highest)
	}
	switch {
	case count.Cmp(lowest) < 0:
		count, at.side = lowest, -1
	case count.Cmp(highest) > 0:
		count, at.side = highest, 1
	}
	at.value = schema.IntValue(count.Int64())
	if t.Kind == schema.Decimal {
		at.value = schema.DecimalValue(decimal128.FromBigInt(count))
	}
	return at
}
