package guess

import (
	"bytes"
	"cmp"
	"net/netip"

	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// tally counts what a column's scalar values could be.
type tally struct {
	values int64 // not counting nulls
	texts  int64 // values that can only be text

	booleans, yeses, noes int64

	point, comma numbers // under each decimal mark
	// Numbers that only one mark explains. Those like 1.234.567 are counted
	// apart, since they may be addresses or versions.
	onlyPoint, onlyComma, pointGrouped int64

	moments, clocks, zoned, tooFine int64
	onlyDayFirst, onlyMonthFirst    int64
	eitherOrder                     int64

	// The rest serves only to ask questions, and is not saved.
	integers, dayCounts      int64
	amounts                  int64  // texts such as $5, for as long as there are no others
	firstComma, firstUnusual string // quoted
}

func (t *tally) counts() []*int64 {
	return []*int64{
		&t.values, &t.texts, &t.booleans, &t.yeses, &t.noes, &t.onlyPoint, &t.onlyComma, &t.pointGrouped,
		&t.moments, &t.clocks, &t.zoned, &t.tooFine, &t.onlyDayFirst, &t.onlyMonthFirst, &t.eitherOrder,
	}
}

func (t *tally) merge(other *tally) {
	more := other.counts()
	for i, count := range t.counts() {
		*count += *more[i]
	}
	t.point.merge(other.point)
	t.comma.merge(other.comma)
	t.integers += other.integers
	t.dayCounts += other.dayCounts
	t.amounts += other.amounts
	t.firstComma = cmp.Or(t.firstComma, other.firstComma)
	t.firstUnusual = cmp.Or(t.firstUnusual, other.firstUnusual)
}

// observe counts a value, and reports whether it can only be text.
func (t *tally) observe(token Token, text []byte, given *Notation) (onlyText bool) {
	if token == Cell {
		text = Trim(text)
	}
	if token == Cell && given.MayBeNull(text) || given.IsNull(text) {
		return false
	}
	if token == String && (string(text) == "NaN" || string(bytes.TrimPrefix(text, []byte("-"))) == "Infinity") {
		token = Number // as standard JSON has to write them
	}
	t.values++
	switch token {
	case Boolean:
		t.booleans++
	case Number:
		s := describe(text, token)
		t.point.merge(s)
		t.comma.merge(s)
	case String:
		onlyText = !t.observeMoment(text, given, given.Order != "")
		if onlyText && given.Order == "" {
			t.observeWrittenDate(text, given) // for the order, if the column is declared a date
		}
	default:
		onlyText = !t.observeNumber(text, given) && !t.observeWord(text) && !t.observeMoment(text, given, true)
	}
	if onlyText && token == Cell && t.amounts == t.texts && amount().Match(text) {
		t.amounts++
	}
	if onlyText {
		t.texts++
	}
	return onlyText
}

// observeWord leaves out letters such as T and N, which are codes as often as not.
func (t *tally) observeWord(text []byte) bool {
	is := func(word string) bool { return len(text) == len(word) && bytes.EqualFold(text, []byte(word)) }
	switch {
	case is("true") || is("false"):
		t.booleans++
	case is("yes"):
		t.yeses++
	case is("no"):
		t.noes++
	default:
		return false
	}
	return true
}

func (t *tally) observeNumber(text []byte, given *Notation) bool {
	var point, comma numbers
	// The usual shapes are told apart first, since a survey sees every value.
	switch whole := literal.CountDigits(text); {
	case whole == len(text):
		point = describe(text, Cell)
		comma = point
		t.integers++
	case text[len(text)-1] != '-' && whole > 0 && text[whole] == '.' && literal.CountDigits(text[whole+1:]) != 3:
		point = describe(text, Cell)
	case whole > 0 && whole+1 < len(text) && (text[whole] == '-' || text[whole] == '/'):
	default:
		point, comma = given.describeCell(text, '.'), given.describeCell(text, ',')
		if comma.count > point.count && given.Decimal == 0 && isAddress(text) {
			comma.traits |= address
		}
		t.noteOddities(text, point, &comma)
	}
	if isDayCount(text) {
		t.dayCounts++
	}
	t.point.merge(point)
	t.comma.merge(comma)
	switch {
	case point.count > comma.count:
		t.onlyPoint++
	case comma.traits&address != 0:
	case comma.count > point.count && comma.traits&fractional == 0:
		t.pointGrouped++
	case comma.count > point.count:
		t.onlyComma++
	}
	return point.count+comma.count > 0
}

func (t *tally) noteOddities(text []byte, point numbers, comma *numbers) {
	if t.firstUnusual == "" && (point.traits|comma.traits)&unusual != 0 {
		t.firstUnusual = literal.Quote(text)
	}
	if comma.count <= point.count || comma.traits&fractional == 0 {
		return
	}
	if t.firstComma == "" {
		t.firstComma = literal.Quote(text)
	}
	before, after, _ := bytes.Cut(text, []byte(","))
	isItem := func(item []byte) bool {
		return len(item) > 0 && item[0] != '0' && literal.CountDigits(item) == len(item)
	}
	if !isItem(before) || !isItem(after) {
		comma.traits |= unlisted
	}
}

func isAddress(text []byte) bool {
	if bytes.Count(text, []byte(".")) != 3 {
		return false
	}
	_, err := netip.ParseAddr(string(text))
	return err == nil
}

func (n *Notation) describeCell(text []byte, decimal byte) numbers {
	if len(text) > longestNumber {
		return numbers{}
	}
	var scratch [64]byte
	plain, odd, ok := n.ungroup(scratch[:0], text, decimal)
	if !ok {
		return numbers{}
	}
	s := describe(plain, Cell)
	if odd && s.count > 0 {
		s.traits |= unusual
	}
	return s
}

func (t *tally) observeMoment(text []byte, given *Notation, anyForm bool) bool {
	moment, err := literal.ParseMoment(text)
	ok := err == nil && literal.CountDigits(text) == 4
	if !ok && anyForm {
		moment, ok = t.observeWrittenDate(text, given)
	}
	if !ok {
		return false
	}
	t.moments++
	if moment.HasClock {
		t.clocks++
	}
	if moment.HasZone {
		t.zoned++
	}
	if moment.Nanos%1000 != 0 {
		t.tooFine++
	}
	return true
}

func (t *tally) observeWrittenDate(text []byte, given *Notation) (literal.Moment, bool) {
	d, ok := splitDate(text)
	if !ok {
		return literal.Moment{}, false
	}
	if d.order() != "" || given.Order != "" {
		return d.read(given.orderOf(d), given.ShortYears)
	}
	dayFirst, dayOK := d.read(DayFirst, false)
	monthFirst, monthOK := d.read(MonthFirst, false)
	switch {
	case dayOK && (!monthOK || d.mark == '.'):
		t.onlyDayFirst++
	case dayOK && dayFirst != monthFirst:
		t.eitherOrder++
	case monthOK && !dayOK:
		t.onlyMonthFirst++
		return monthFirst, true
	}
	return dayFirst, dayOK
}

func (t *tally) numbers(n *Notation) numbers {
	if n.Decimal == ',' {
		return t.comma
	}
	return t.point
}

// narrowest returns the type that holds all the values.
func (t *tally) narrowest(n *Notation) schema.Type {
	switch {
	case t.values == 0 || n.MayBeList:
	// A column that only ever says NO may be about Norway.
	case t.booleans+t.yeses+t.noes == t.values && (t.yeses > 0) == (t.noes > 0):
		return schema.Of(schema.Boolean)
	// An address counts as a number only beside numbers that are grouped as it is.
	case t.numbers(n).traits&address != 0 && t.pointGrouped+t.onlyComma == 0:
	case t.numbers(n).count == t.values:
		return t.numbers(n).narrowest()
	// Not every table can hold nanoseconds, but every table can hold their text.
	case t.moments < t.values || t.tooFine > 0 || t.onlyDayFirst > 0 && t.onlyMonthFirst > 0:
	case t.clocks == 0:
		return schema.Of(schema.Date)
	case t.zoned == t.values || n.Zone != nil:
		return schema.Of(schema.TimestampTZ)
	case t.zoned == 0:
		return schema.Of(schema.Timestamp)
	}
	return schema.Of(schema.String)
}
