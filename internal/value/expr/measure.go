package expr

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const (
	secondsPerHour = 60 * 60
	secondsPerDay  = 24 * secondsPerHour
)

func isMoment(t schema.Type) bool { return t.Kind == schema.Date || t.IsTimestamp() }

func isBytes(t schema.Type) bool {
	return t.Kind == schema.Binary || t.Kind == schema.Fixed || t.Kind == schema.UUID
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

func integerRange(t schema.Type) (least, most int64) {
	switch t.Kind {
	case schema.Byte:
		return math.MinInt8, math.MaxInt8
	case schema.Short:
		return math.MinInt16, math.MaxInt16
	case schema.Int, schema.Date:
		return math.MinInt32, math.MaxInt32
	default:
		return math.MinInt64, math.MaxInt64
	}
}

func overflow(t schema.Type) error { return fmt.Errorf("the result does not fit %s", t) }

// integer returns n as a value of t, unless it is outside t or has already overflowed.
func integer(t schema.Type, n int64, ok bool) (schema.Value, error) {
	if least, most := integerRange(t); !ok || n < least || n > most {
		return schema.Value{}, overflow(t)
	}
	return schema.IntValue(n), nil
}

func multiplyExact(a, b int64) (int64, bool) {
	product := a * b
	return product, a == 0 || (product/a == b && (a != -1 || b != math.MinInt64))
}

func nanosPerTick(t schema.Type) int64 {
	switch {
	case t.Kind == schema.Date:
		return secondsPerDay * int64(time.Second)
	case t.InNanos():
		return 1
	default:
		return int64(time.Microsecond)
	}
}

func powerOfTen(exponent int) *big.Int { return decimal128.GetScaleMultiplier(exponent).BigInt() }

// unitOf returns the measure of the step between neighbours in t.
func unitOf(t schema.Type) *big.Rat {
	if isMoment(t) {
		return big.NewRat(nanosPerTick(t), 1)
	}
	return new(big.Rat).SetFrac(big.NewInt(1), powerOfTen(t.Scale))
}

// measure returns a finite number exactly, or a moment's nanoseconds since 1970.
func measure(t schema.Type, v schema.Value) *big.Rat {
	switch {
	case t.IsFloating():
		return new(big.Rat).SetFloat64(v.Float())
	case t.Kind == schema.Decimal:
		return new(big.Rat).SetFrac(v.Decimal().BigInt(), powerOfTen(t.Scale))
	default:
		unit := unitOf(t)
		return unit.Mul(unit, big.NewRat(v.Int(), 1))
	}
}

// printed returns the number that a finite float's shortest digits spell.
func printed(f float64) *big.Rat {
	number, _ := new(big.Rat).SetString(strconv.FormatFloat(f, 'e', -1, 64))
	return number
}

func toDouble(t schema.Type, v schema.Value) float64 {
	switch {
	case t.IsFloating():
		return v.Float()
	case t.Kind == schema.Decimal:
		f, _ := measure(t, v).Float64()
		return f
	default:
		return float64(v.Int())
	}
}

func floor(r *big.Rat) *big.Int { return new(big.Int).Div(r.Num(), r.Denom()) }

func truncate(r *big.Rat) *big.Int { return new(big.Int).Quo(r.Num(), r.Denom()) }

// roundHalfUp rounds halves away from zero.
func roundHalfUp(r *big.Rat) *big.Int {
	return truncate(new(big.Rat).Add(r, big.NewRat(int64(r.Sign()), 2)))
}

// nearest returns the value of a numeric type that Spark makes of a number:
// rounded for a decimal, and cut toward zero for an integer.
func nearest(t schema.Type, number *big.Rat) (schema.Value, error) {
	switch t.Kind {
	case schema.Float:
		f, _ := number.Float32()
		return schema.FloatValue(float64(f)), nil
	case schema.Double:
		f, _ := number.Float64()
		return schema.FloatValue(f), nil
	case schema.Decimal:
		digits := roundHalfUp(new(big.Rat).Quo(number, unitOf(t)))
		if digits.CmpAbs(powerOfTen(t.Precision)) >= 0 {
			return schema.Value{}, overflow(t)
		}
		return schema.DecimalValue(decimal128.FromBigInt(digits)), nil
	default:
		n := truncate(number)
		return integer(t, n.Int64(), n.IsInt64())
	}
}
