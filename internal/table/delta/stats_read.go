package delta

import (
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// The members of an add action's statistics.
const (
	statRows  = "numRecords"
	statMin   = "minValues"
	statMax   = "maxValues"
	statNulls = "nullCount"
	statTight = "tightBounds"
)

const microsPerMilli = 1000

// numRecords returns the rows of a file by its statistics, or schema.Unknown.
func numRecords(stats string) int64 {
	if rest, comesFirst := strings.CutPrefix(stats, `{"`+statRows+`":`); comesFirst {
		if n, err := strconv.ParseUint(rest[:max(strings.IndexAny(rest, ",}"), 0)], 10, 63); err == nil {
			return int64(n)
		}
	}
	var decoded struct {
		NumRecords *int64 `json:"numRecords"`
	}
	if stats == "" || json.Unmarshal([]byte(stats), &decoded) != nil || decoded.NumRecords == nil {
		return schema.Unknown
	}
	return max(*decoded.NumRecords, schema.Unknown)
}

// statsReader turns what any writer recorded for one file into what is sure to be true.
type statsReader struct {
	shape *shape
	rows  int64
	// loose is set if the counts of nulls may leave out deleted rows, or include them.
	loose bool
	stats map[int]schema.Stats
}

func (s *shape) readStats(a *add) map[int]schema.Stats {
	recorded, err := decodeObject(a.Stats)
	if err != nil {
		return nil
	}
	r := statsReader{
		shape: s, rows: numRecords(a.Stats), stats: make(map[int]schema.Stats, len(member[object](recorded, statNulls))),
		loose: a.Vector != nil || recorded[statTight] == false,
	}
	r.read(s.fields, member[object](recorded, statMin), member[object](recorded, statMax), member[object](recorded, statNulls))
	return r.stats
}

func (r *statsReader) read(fields []schema.Field, lows, highs, nulls object) {
	for _, f := range fields {
		name := f.StoredName()
		low, high, null := lows[name], highs[name], nulls[name]
		switch {
		case low == nil && high == nil && null == nil:
		case f.Type.Kind == schema.Struct:
			r.read(f.Type.Fields, member[object](lows, name), member[object](highs, name), member[object](nulls, name))
		case !f.Type.Nested() && !r.shape.partitionedBy(f.ID):
			r.stats[f.ID] = r.column(f, low, high, null)
		}
	}
}

func (r *statsReader) column(f schema.Field, low, high, nulls any) schema.Stats {
	stats := schema.NoStats()
	stats.Values = r.rows
	if !f.Type.IsFloating() {
		stats.NaNs = 0
	}
	if n, ok := wholeNumber(nulls); ok && (n == 0 || n == r.rows || n > 0 && !r.loose) {
		stats.Nulls = n
	}
	stats.Min, stats.Max = parseBound(f.Type, low, -1), parseBound(f.Type, high, +1)
	switch {
	case f.Type.IsFloating():
		stats.Min, stats.Max = r.floatBound(f, stats.Min, -1), r.floatBound(f, stats.Max, +1)
	case stats.Max.IsNull():
	case f.Type.IsTimestamp():
		// Writers drop the microseconds, also of the upper bound.
		stats.Max = schema.IntValue(min(stats.Max.Int(), math.MaxInt64-microsPerMilli) + microsPerMilli - 1)
	case f.Type.Kind == schema.String:
		stats.Max = r.stringCeiling(stats.Max.Bytes())
	}
	if !stats.Max.IsNull() && stats.Min.Compare(stats.Max) > 0 {
		stats.Min, stats.Max = schema.Value{}, schema.Value{}
	}
	return stats
}

// floatBound lets a zero stand for both zeros, and allows for the digits that a
// float gains when it is read as a double.
func (r *statsReader) floatBound(f schema.Field, bound schema.Value, side int) schema.Value {
	switch {
	case bound.IsNull():
		return bound
	case bound.Float() == 0:
		return schema.FloatValue(math.Copysign(0, float64(side)))
	case r.shape.onceFloat[f.ID]:
		asFloat := float64(float32(bound.Float()))
		if side < 0 {
			return schema.FloatValue(min(asFloat, bound.Float()))
		}
		return schema.FloatValue(max(asFloat, bound.Float()))
	default:
		return bound
	}
}

// stringCeiling returns an upper bound for a maximum that may have been cut short.
func (r *statsReader) stringCeiling(recorded string) schema.Value {
	length := utf8.RuneCountInString(recorded)
	if length < min(r.shape.statsPrefix(), defaultStatsPrefix) {
		return schema.BytesValue(recorded)
	}
	// Spark marks the cut with a character that it takes to be the greatest.
	if last, _ := utf8.DecodeLastRuneInString(recorded); last == unicode.MaxASCII || last == unicode.ReplacementChar {
		length--
	}
	longer := schema.Stats{Max: schema.BytesValue(recorded + " ")}
	return longer.Truncated(schema.Of(schema.String), length).Max
}

func (s *shape) statsPrefix() int {
	return int(min(max(s.properties.number(propStatsPrefix, defaultStatsPrefix), 1), math.MaxInt32))
}

// parseBound reads a lower (side -1) or an upper (+1) bound. It returns null for
// what it cannot read.
func parseBound(t schema.Type, recorded any, side int) schema.Value {
	var text string
	switch recorded := recorded.(type) {
	case string:
		text = recorded
	case json.Number:
		text = string(recorded)
	case bool:
		text = strconv.FormatBool(recorded)
	default:
		return schema.Value{}
	}
	switch _, quoted := recorded.(string); {
	case t.Kind == schema.Decimal:
		return decimalBound(t, text, side)
	case t.Kind == schema.Binary || t.Opaque() || t.Kind == schema.Void || t.Kind == schema.String && !quoted:
		return schema.Value{}
	}
	value, err := literal.Parse(t, text)
	if err != nil || value.IsNaN() {
		return schema.Value{}
	}
	// Until 1972 some zones were seconds off a whole minute, which Spark leaves out.
	const wholeMinutesFrom, minute = 64_000_000_000_000, 60_000_000
	if t.IsInstant() && !strings.HasSuffix(text, "Z") && value.Int() < wholeMinutesFrom {
		return schema.IntValue(max(value.Int(), math.MinInt64+minute) + int64(side)*minute)
	}
	return value
}

// decimalBound allows for writers that pass decimals through a double. Such a
// number is right to 15 digits, and is never written with more than 17.
func decimalBound(t schema.Type, text string, side int) schema.Value {
	const rightDigits, mostDigits = 15, 17
	number, ok := literal.ScanNumber([]byte(text))
	if !ok {
		return schema.Value{}
	}
	head, tail, power := number.Significant()
	digits := len(head) + len(tail)
	small := digits == 0 || digits+power+t.Scale <= rightDigits
	if exact, err := literal.Parse(t, text); err == nil && (small || digits > mostDigits) {
		return exact
	}
	approximate, err := strconv.ParseFloat(text, 64)
	if err != nil || math.Abs(approximate) > math.Pow10(t.Precision-t.Scale) {
		return schema.Value{}
	}
	scaled := approximate * math.Pow10(t.Scale)
	if !small {
		scaled += float64(side) * (math.Abs(scaled)*math.Pow10(1-rightDigits) + 1)
	}
	unscaled, _ := big.NewFloat(math.Round(scaled)).Int(nil)
	if bound := decimal128.FromBigInt(unscaled); bound.FitsInPrecision(int32(t.Precision)) {
		return schema.DecimalValue(bound)
	}
	return schema.Value{}
}
