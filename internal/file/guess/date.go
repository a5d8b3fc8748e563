package guess

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/value/literal"
)

// datePart is a run of digits, or the name of a month.
type datePart struct {
	value, digits int
	named         bool
}

// writtenDate is a date that is not in ISO 8601, taken apart.
type writtenDate struct {
	parts [3]datePart
	mark  byte // after the first part
	rest  []byte
}

func splitDate(text []byte) (d writtenDate, ok bool) {
	var marks [2]byte
	for i := range d.parts {
		if d.parts[i], text, ok = cutDatePart(text); !ok {
			return d, false
		}
		if i == len(marks) {
			break
		}
		if len(text) == 0 || strings.IndexByte("/.-, ", text[0]) < 0 {
			return d, false
		}
		marks[i], text = text[0], bytes.TrimPrefix(text[1:], []byte(" "))
	}
	d.mark, d.rest = marks[0], bytes.TrimPrefix(text, []byte(","))
	named := d.parts[0].named || d.parts[1].named
	return d, !d.parts[2].named && (named || marks[0] == marks[1] && d.mark != ' ' && d.mark != ',')
}

func cutDatePart(text []byte) (part datePart, rest []byte, ok bool) {
	part.digits = literal.CountDigits(text)
	if part.digits > 0 {
		for _, c := range text[:min(part.digits, 4)] {
			part.value = part.value*10 + int(c-'0')
		}
		return part, text[part.digits:], part.digits <= 2 || part.digits == 4
	}
	end := 0
	for end < len(text) && text[end]|0x20-'a' <= 'z'-'a' {
		end++
	}
	for month := time.January; month <= time.December && end >= 3; month++ {
		name := month.String()
		abbreviated := end == 3 || end == 4 && month == time.September
		if (abbreviated || end == len(name)) && strings.EqualFold(name[:end], string(text[:end])) {
			return datePart{value: int(month), named: true}, text[end:], true
		}
	}
	return part, nil, false
}

// order returns the order that the date's own form shows, if it shows one.
func (d writtenDate) order() DateOrder {
	switch {
	case d.parts[0].digits == 4:
		return YearFirst
	case d.parts[0].named:
		return MonthFirst
	case d.parts[1].named && d.parts[2].digits == 4:
		return DayFirst
	default:
		return ""
	}
}

func (d writtenDate) read(order DateOrder, shortYears bool) (literal.Moment, bool) {
	day, month, year := d.parts[0], d.parts[1], d.parts[2]
	switch order {
	case MonthFirst:
		day, month = month, day
	case YearFirst:
		day, year = year, day
	}
	if day.named || year.named || day.digits > 2 || month.digits > 2 || year.digits != 4 && (year.digits != 2 || !shortYears) {
		return literal.Moment{}, false
	}
	if year.digits == 2 {
		const first = 1969
		year.value = first + (year.value+100-first%100)%100
	}
	days, exists := literal.Days(year.value, month.value, day.value)
	moment, err := literal.WithClock(days, d.rest)
	return moment, exists && err == nil
}

// Moment reads a date or a timestamp in ISO 8601, or written as 2024/01/31,
// 31.01.2024, 1/31/2024, 31 Jan 2024 or January 31, 2024.
func (n *Notation) Moment(text []byte) (literal.Moment, error) {
	moment, err := literal.ParseMoment(text)
	if err == nil {
		return moment, nil
	}
	d, ok := splitDate(text)
	if !ok {
		return moment, err
	}
	order := n.orderOf(d)
	if moment, ok := d.read(order, n.ShortYears); ok && order != "" {
		return moment, nil
	}
	dayFirst, dayOK := d.read(DayFirst, true)
	monthFirst, monthOK := d.read(MonthFirst, true)
	remedy := option.Errorf("pass {date-order dmy} or {date-order mdy}")
	switch {
	case !dayOK && !monthOK:
		return moment, err
	case d.parts[2].digits == 2 && !n.ShortYears:
		return moment, &Doubt{Ambiguous: true, Err: fmt.Errorf("%s has no century; %w to read it as 1969 to 2068", literal.Quote(text), remedy)}
	case order != "":
		return moment, &Doubt{Err: fmt.Errorf("%s is no date in the order %s; correct it, or %w", literal.Quote(text), order, remedy)}
	case dayOK && monthOK && dayFirst == monthFirst:
		return dayFirst, nil
	default:
		return moment, &Doubt{Ambiguous: true, Err: fmt.Errorf(
			"the column does not settle whether the day or the month comes first in %s; %w", literal.Quote(text), remedy)}
	}
}

func (n *Notation) orderOf(d writtenDate) DateOrder {
	switch {
	case d.order() != "":
		return d.order()
	case n.Order == "" && d.mark == '.': // nobody who writes points puts the month first
		return DayFirst
	default:
		return n.Order
	}
}

// InZone gives a moment that has no zone the offset that n.Zone had at the time.
func (n *Notation) InZone(m literal.Moment) (literal.Moment, error) {
	if m.HasZone || n.Zone == nil {
		return m, nil
	}
	const day = 24 * 60 * 60
	wall := m.Days*day + m.Nanos/int64(time.Second)
	offsetAt := func(seconds int64) int {
		_, offset := time.Unix(seconds, 0).In(n.Zone).Zone()
		return offset
	}
	before, after := offsetAt(wall-day), offsetAt(wall+day)
	fitsBefore, fitsAfter := offsetAt(wall-int64(before)) == before, offsetAt(wall-int64(after)) == after
	switch {
	case fitsBefore && (!fitsAfter || before == after):
		m.Offset = before
	case fitsAfter && !fitsBefore:
		m.Offset = after
	default:
		return m, fmt.Errorf("the clocks of %s skipped or repeated %s; add its offset, or load the column as timestamp",
			n.Zone, time.Unix(wall, 0).UTC().Format(time.DateTime))
	}
	return m, nil
}
