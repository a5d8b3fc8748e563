package guess

import (
	"regexp"
	"strings"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/value/literal"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// units leaves out most single letters, which are parts of codes as often as not.
const units = `\p{Sc}|%|‰|°[CF]?|℃|[kmµ]g|[kcmµn]m|[kc]?m[23²³]|k?m/[sh]|[md][lL]|[mµn]s|min|kWh?|[hk]?Pa|[kMG]?Hz|[kKMGT]B|lbs?|oz|ft|pcs|USD|EUR|GBP|CHF|JPY`

var (
	unit = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\s*(` + units + `|[gmshlLtKVAW]|\[.*\]|\(.*\))\s*$`)
	})
	// amount matches a number with its currency or unit.
	amount = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[-(]?(\p{Sc}\p{Zs}?-?\d[\d.,]*|\d[\d.,]*\p{Zs}?(` + units + `))\)?$`)
	})
	// cellError matches, in quotes, what a spreadsheet shows for a formula that failed.
	cellError = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|##+)"$`)
	})
	dateName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(^|[\W_])(date|day|datum|fecha|timestamp|datetime|at)$|^date[\W_]|(?-i:[a-z]Date$)`)
	})
)

// IsUnit reports whether a cell holds only a unit, such as kg or [m/s].
func IsUnit(cell string) bool { return unit().MatchString(cell) }

// isDayCount reports whether a number is what a spreadsheet counts for a day from 1982 to 2036.
func isDayCount(text []byte) bool {
	return literal.CountDigits(text) == 5 && (text[0] == '3' || text[0] == '4')
}

// Question returns what only the user can say about a settled column, whose guessed
// type would keep the values as they are written but not as they are meant.
func (c *Column) Question() error {
	t, kind, name := &c.scalars, c.Type().Kind, schema.QuoteName(c.Name)
	numbers := t.numbers(&c.Notation)
	switch {
	case t.values == 0 || c.objects+c.arrays > 0:
		return nil
	case c.Notation.MayBeList:
		return option.Errorf("column %q has values such as %s, which may be numbers or lists; "+
			"pass {decimal ,} to read numbers, or {column-type} '%s string' to keep the text", c.Name, t.firstComma, name)
	case t.texts < t.values && c.firstText == literal.Quote([]byte(c.Name)):
		return option.Errorf("column %q has its own name among values that are not text, as if the header were repeated; "+
			"remove those rows, or pass {column-type} '%s string' to keep them", c.Name, name)
	case numbers.count+t.moments > 0 && t.texts+numbers.count+t.moments == t.values && cellError().MatchString(c.firstText):
		return option.Errorf("column %q has the spreadsheet's error %s among values that are not text; "+
			"correct it, or pass {null} '%s' to read it as null, or {column-type} '%s string' to keep the text", c.Name, c.firstText, strings.Trim(c.firstText, `"`), name)
	case t.amounts > 0 && t.amounts == t.texts && t.amounts+numbers.count == t.values:
		return option.Errorf("column %q has numbers with a currency or unit, such as %s; "+
			"remove those, or pass {column-type} '%s string' to keep the text", c.Name, c.firstText, name)
	case kind == schema.String && numbers.count == t.values && numbers.traits&unusual != 0 && t.integers > 0:
		return option.Errorf("column %q has whole numbers beside values such as %s, which may be numbers or codes; "+
			"pass {column-type} '%s long' to read numbers, or {column-type} '%s string' to keep the text", c.Name, t.firstUnusual, name, name)
	case kind != schema.String && t.dayCounts == t.values && dateName().MatchString(c.Name):
		return option.Errorf("column %q holds what look like a spreadsheet's counts of days; "+
			"format it as dates and save again, or pass {column-type} '%s %s' to keep the numbers", c.Name, name, c.Type())
	default:
		return nil
	}
}
