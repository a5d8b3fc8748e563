package expr

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// These are SQL's casts, which an expression asks for and which may round. What
// is written to a table goes through package cast.

var sparkTypeNames = map[string]string{
	"tinyint": "byte", "smallint": "short", "integer": "int", "bigint": "long", "real": "float",
	"timestamp": "timestamptz", "timestamp_ltz": "timestamptz", "timestamp_ntz": "timestamp",
	"decimal": "decimal(10,0)", "dec": "decimal(10,0)", "numeric": "decimal(10,0)",
}

func typeNamed(name string) (schema.Type, error) {
	ours := name
	base, parameters, _ := strings.Cut(name, "(")
	switch {
	case sparkTypeNames[name] != "":
		ours = sparkTypeNames[name]
	case base == "varchar" || base == "char":
		ours = "string"
	case strings.HasPrefix(sparkTypeNames[base], "decimal") && strings.Contains(parameters, ","):
		ours = "decimal(" + parameters
	case strings.HasPrefix(sparkTypeNames[base], "decimal"):
		ours = "decimal(" + strings.TrimSuffix(parameters, ")") + ",0)"
	}
	t, err := schema.ParseType(ours)
	if err != nil || !t.Comparable() {
		return t, fmt.Errorf("the type %s is %w", name, ErrUnsupported)
	}
	return t, nil
}

// implicitCast is the cast of an argument or a result, which keeps numbers, times and booleans apart.
func implicitCast(t *term, to schema.Type) (*term, error) {
	if !t.isNull() && t.typ.Kind != schema.String && to.Kind != schema.String && t.typ.IsNumber() != to.IsNumber() {
		return nil, fmt.Errorf("expected %s, found %s", to, t.typ)
	}
	return explicitCast(t, to)
}

func explicitCast(t *term, to schema.Type) (*term, error) {
	switch {
	case t.isNull():
		return constant(to, schema.Value{}), nil
	case !t.typ.Comparable() || !to.Comparable():
	case t.typ.Equal(to):
		return t, nil
	default:
		if op := conversion(t.typ, to); op != nil {
			return apply(to, op, t), nil
		}
	}
	return nil, fmt.Errorf("a cast from %s to %s is %w", t.typ, to, ErrUnsupported)
}

func conversion(from, to schema.Type) operation {
	switch {
	case from.Kind == schema.String:
		return func(v, _, _ schema.Value) (schema.Value, error) { return parseAs(to, v.Bytes()) }
	case to.Kind == schema.String:
		return func(v, _, _ schema.Value) (schema.Value, error) { return toText(from, v) }
	case from.IsNumber() && to.IsNumber():
		return numberConversion(from, to)
	case from.Kind == schema.Boolean && to.IsNumber():
		return numberConversion(schema.Of(schema.Byte), to)
	case from.IsNumber() && to.Kind == schema.Boolean:
		return func(v, _, _ schema.Value) (schema.Value, error) { return schema.BoolValue(toDouble(from, v) != 0), nil }
	case isMoment(from) && isMoment(to):
		return rescale(to, nanosPerTick(from), nanosPerTick(to))
	case from.IsInstant() && to.IsInteger():
		return rescale(to, nanosPerTick(from), int64(time.Second))
	case from.IsInteger() && to.IsInstant():
		return rescale(to, int64(time.Second), nanosPerTick(to))
	default:
		return nil
	}
}

// rescale counts in another unit, rounding down.
func rescale(result schema.Type, from, to int64) operation {
	multiplier, divisor := from/to, to/from
	return func(v, _, _ schema.Value) (schema.Value, error) {
		if divisor > 0 {
			return integer(result, schema.FloorDiv(v.Int(), divisor), true)
		}
		n, ok := multiplyExact(v.Int(), multiplier)
		return integer(result, n, ok)
	}
}

func numberConversion(from, to schema.Type) operation {
	return func(v, _, _ schema.Value) (schema.Value, error) {
		switch {
		case from.IsInteger() && to.IsInteger():
			return integer(to, v.Int(), true)
		case to.Kind == schema.Double, from.IsFloating() && to.IsFloating():
			return floating(to, toDouble(from, v)), nil
		case from.IsFloating() && to.IsInteger():
			return integer(to, int64(v.Float()), v.Float() >= math.MinInt64 && v.Float() < -math.MinInt64)
		case from.IsFloating() && !isFinite(v.Float()):
			return schema.Value{}, overflow(to)
		case from.IsFloating():
			return nearest(to, printed(v.Float()))
		default:
			return nearest(to, measure(from, v))
		}
	}
}

func floating(t schema.Type, f float64) schema.Value {
	if t.Kind == schema.Float {
		f = float64(float32(f))
	}
	return schema.FloatValue(f)
}

func parseAs(t schema.Type, text string) (schema.Value, error) {
	if t.Kind == schema.Binary {
		return schema.BytesValue(text), nil
	}
	text = strings.TrimSpace(text)
	if t.Kind == schema.Decimal {
		number, _, err := exactNumber(text)
		if err != nil {
			return schema.Value{}, err
		}
		return nearest(t, number)
	}
	if moment, err := literal.ParseMoment([]byte(text)); isMoment(t) && err == nil {
		// Spark drops what the type has no room for.
		moment.Nanos -= moment.Nanos % nanosPerTick(t)
		if !t.IsInstant() {
			moment.Offset = 0
		}
		n, err := moment.As(t)
		return integer(t, n, err == nil)
	}
	return literal.Parse(t, text)
}

func toText(t schema.Type, v schema.Value) (schema.Value, error) {
	switch {
	case t.Kind == schema.Binary && !utf8.ValidString(v.Bytes()):
		return schema.Value{}, errors.New("the bytes are not valid UTF-8")
	case t.Kind == schema.Binary:
		return v, nil
	case t.IsTimestamp():
		return schema.BytesValue(t.Time(v).Format("2006-01-02 15:04:05.999999999")), nil
	case t.IsFloating() && isFinite(v.Float()) && v.Float() != 0 && (math.Abs(v.Float()) < 1e-3 || math.Abs(v.Float()) >= 1e7):
		return schema.BytesValue(scientific(t, v.Float())), nil
	default:
		return schema.BytesValue(t.Format(v)), nil
	}
}

// scientific writes a float as Java does: 1.0E10.
func scientific(t schema.Type, f float64) string {
	width := 64
	if t.Kind == schema.Float {
		width = 32
	}
	digits, power, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, width), "e")
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	exponent, _ := strconv.Atoi(power)
	return digits + "E" + strconv.Itoa(exponent)
}

// commonType returns the type in which Spark brings values of two types together.
func commonType(a, b schema.Type) (schema.Type, error) {
	switch {
	case !a.Comparable() || !b.Comparable():
	case a.Equal(b) || b.Kind == schema.Void:
		return a, nil
	case a.Kind == schema.Void:
		return b, nil
	case a.IsInteger() && b.IsInteger():
		if asDecimal(a).Precision > asDecimal(b).Precision {
			return a, nil
		}
		return b, nil
	case a.IsNumber() && b.IsNumber() && (a.IsFloating() || b.IsFloating()):
		return schema.Of(schema.Double), nil
	case a.IsNumber() && b.IsNumber():
		a, b = asDecimal(a), asDecimal(b)
		whole := max(a.Precision-a.Scale, b.Precision-b.Scale)
		scale := min(max(a.Scale, b.Scale), schema.MaxPrecision-whole)
		return schema.DecimalOf(whole+scale, scale), nil
	case isMoment(a) && isMoment(b):
		return schema.TimestampOf(a.IsInstant() || b.IsInstant(), a.InNanos() || b.InNanos()), nil
	case isMoment(a) && b.Kind == schema.String:
		return a, nil
	case a.Kind == schema.String && isMoment(b):
		return b, nil
	}
	return a, fmt.Errorf("mixing %s with %s is %w", a, b, ErrUnsupported)
}

var digitsOfInteger = map[schema.Kind]int{schema.Byte: 3, schema.Short: 5, schema.Int: 10, schema.Long: 20}

func asDecimal(t schema.Type) schema.Type {
	if t.IsInteger() {
		return schema.DecimalOf(digitsOfInteger[t.Kind], 0)
	}
	return t
}

// unify casts terms to their common type.
func unify(terms []*term) ([]*term, schema.Type, error) {
	common, unified := schema.Of(schema.Void), make([]*term, len(terms))
	var err error
	for _, t := range terms {
		if common, err = commonType(common, t.typ); err != nil {
			return nil, common, err
		}
	}
	for i, t := range terms {
		if unified[i], err = explicitCast(t, common); err != nil {
			return nil, common, err
		}
	}
	return unified, common, nil
}
