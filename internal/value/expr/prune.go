package expr

import (
	"math"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// verdict says whether a condition may be true for some of the rows, and
// whether it must be for all. Of no rows, both hold the other way.
type verdict struct{ may, must bool }

var (
	undecided = verdict{may: true}
	noRows    = verdict{must: true}
)

func certain(holds bool) verdict { return verdict{may: holds, must: holds} }

// besides judges the rows of v together with other rows.
func (v verdict) besides(other verdict) verdict {
	return verdict{may: v.may || other.may, must: v.must && other.must}
}

// sharpened combines two verdicts on the same rows.
func (v verdict) sharpened(other verdict) verdict {
	return verdict{may: v.may && other.may, must: v.must || other.must}
}

// evidence is what is known of some rows.
type evidence struct {
	spec       partition.Spec
	partitions []schema.Stats
	columns    map[int]schema.Stats
	mayHold    func(id int, values []schema.Value) bool // may be nil
}

func (j junction) judge(e *evidence) verdict {
	result := certain(j.all)
	for _, part := range j.parts {
		v := part.judge(e)
		if j.all {
			result = verdict{may: result.may && v.may, must: result.must && v.must}
		} else {
			result = verdict{may: result.may || v.may, must: result.must || v.must}
		}
	}
	return result
}

func (m member) judge(e *evidence) verdict {
	if m.subject.constant {
		return certain(m.of(m.subject.value) == yes)
	}
	c := m.subject.column
	if c == nil || !c.field.Type.Comparable() {
		// Writers disagree on what the null count of a list or a struct counts.
		return undecided
	}
	result := undecided
	if stats, ok := e.columns[c.field.ID]; ok {
		result = m.judgeStats(stats)
		if result.may && m.isRuledOut(e, stats) {
			result = m.judgeValues(stats, certain(false))
		}
	}
	for i, field := range e.spec.Fields {
		if field.Source == c.field.ID && i < len(e.partitions) {
			result = result.sharpened(m.judgePartition(field.Transform, e.partitions[i]))
		}
	}
	return result
}

// isRuledOut reports whether the rows are known to have none of the values of a list.
func (m member) isRuledOut(e *evidence, stats schema.Stats) bool {
	values, isList := m.set.(*list)
	if !isList || m.negated || e.mayHold == nil {
		return false
	}
	inBounds := values.between(stats.Min, stats.Max)
	return len(inBounds) > 0 && !e.mayHold(m.subject.column.field.ID, inBounds)
}

func (m member) judgeStats(stats schema.Stats) verdict {
	return m.judgeValues(stats, m.set.within(stats.Min, stats.Max))
}

// judgeValues adds nulls and NaNs to whether the other values are in the set.
func (m member) judgeValues(stats schema.Stats, inSet verdict) verdict {
	if !m.subject.typ.IsFloating() {
		stats.NaNs = 0
	}
	result := inSet
	if m.negated {
		result = verdict{may: !inSet.must, must: !inSet.may}
	}
	if stats.Values == max(stats.Nulls, 0)+max(stats.NaNs, 0) {
		// Every row is counted, so a count that is unknown is zero.
		result, stats.Nulls, stats.NaNs = noRows, max(stats.Nulls, 0), max(stats.NaNs, 0)
	}
	if stats.Nulls != 0 {
		result = result.besides(certain(m.onNull == yes))
	}
	if stats.NaNs != 0 {
		result = result.besides(certain(m.of(schema.FloatValue(math.NaN())) == yes))
	}
	return result
}

// judgePartition turns what is known of a partition value into bounds on its
// source. A partition value is null exactly where its source is.
func (m member) judgePartition(transform partition.Transform, stats schema.Stats) verdict {
	source := m.subject.typ
	switch {
	case transform.Function == partition.Identity:
	case transform.Function == partition.Bucket:
		return m.judgeValues(stats, m.inBuckets(transform, stats))
	case transform.Function == partition.Truncate && transform.N > 0:
		stats.Min, stats.Max = beforeTruncation(source, transform.N, stats.Min, stats.Max)
	case transform.OfTime():
		stats.Min, stats.Max = duringPeriods(source, transform.Function, stats.Min, stats.Max)
	default:
		return undecided
	}
	return m.judgeStats(stats)
}

func (m member) inBuckets(transform partition.Transform, stats schema.Stats) verdict {
	values, ok := m.set.(*list)
	if !ok {
		return undecided
	}
	buckets, ok := values.buckets.Load(transform.N)
	if !ok {
		numbers := make([]schema.Value, len(values.sorted))
		for i, v := range values.sorted {
			var err error
			if numbers[i], err = transform.Apply(m.subject.typ, v); err != nil {
				return undecided
			}
		}
		buckets, _ = values.buckets.LoadOrStore(transform.N, newList(numbers))
	}
	return verdict{may: buckets.(*list).within(stats.Min, stats.Max).may}
}

// beforeTruncation bounds the values that truncate to between low and high.
func beforeTruncation(source schema.Type, width int, low, high schema.Value) (least, greatest schema.Value) {
	spread := int64(width) - 1
	switch {
	case source.IsInteger():
		// Near the least integer, truncation wraps round to near the greatest.
		if _, most := integerRange(source); high.IsNull() || high.Int() > most-spread || high.Int()%int64(width) != 0 {
			return least, greatest
		}
		return low, schema.IntValue(high.Int() + spread)
	case high.IsNull():
		return low, high
	case source.Kind == schema.Decimal:
		return low, schema.DecimalValue(high.Decimal().Add(decimal128.FromI64(spread)))
	case source.Kind == schema.String && utf8.RuneCountInString(high.Bytes()) < width:
		return low, high
	case source.Kind == schema.String:
		return low, schema.BytesValue(high.Bytes() + "\xff") // above any UTF-8 that follows
	case source.Kind == schema.Binary:
		longer := schema.Stats{Max: schema.BytesValue(high.Bytes() + "\xff")}
		return low, longer.Truncated(source, len(high.Bytes())).Max
	default:
		return least, greatest
	}
}

// duringPeriods bounds the dates or timestamps in the periods from low to high.
func duringPeriods(source schema.Type, unit partition.Function, low, high schema.Value) (least, greatest schema.Value) {
	if !low.IsNull() {
		first := low.Int()
		if first <= 0 {
			first-- // early Iceberg writers put times before 1970 one period too late
		}
		least = periodStart(source, unit, first)
	}
	if next := periodStart(source, unit, high.Int()+1); !high.IsNull() && !next.IsNull() {
		greatest = schema.IntValue(next.Int() - 1)
	}
	return least, greatest
}

// periodStart returns null where the source's type cannot hold the answer.
func periodStart(source schema.Type, unit partition.Function, period int64) schema.Value {
	var seconds int64
	switch unit {
	case partition.Year:
		seconds = time.Date(1970+int(period), time.January, 1, 0, 0, 0, 0, time.UTC).Unix()
	case partition.Month:
		seconds = time.Date(1970, time.January+time.Month(period), 1, 0, 0, 0, 0, time.UTC).Unix()
	case partition.Day:
		seconds = period * secondsPerDay
	default:
		seconds = period * secondsPerHour
	}
	if source.Kind == schema.Date && unit != partition.Hour {
		return schema.IntValue(seconds / secondsPerDay)
	}
	ticks, ok := multiplyExact(seconds, int64(time.Second)/nanosPerTick(source))
	if !ok || !source.IsTimestamp() {
		return schema.Value{}
	}
	return schema.IntValue(ticks)
}
