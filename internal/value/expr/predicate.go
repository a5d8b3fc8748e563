package expr

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Predicate selects the rows for which it is true, not false or null.
type Predicate struct {
	condition condition
	columns   []*column
	text      func() string // lazy, since a list of keys may be long
}

// ParsePredicate reads a predicate over the columns of s. It may start as InZone has it.
func ParsePredicate(text string, s schema.Schema) (*Predicate, error) {
	zone, predicate, err := cutZone(text)
	if err != nil {
		return nil, err
	}
	b := &binder{schema: s, dialect: standard, zone: zone}
	root, syntax, err := b.compile(predicate, boolean)
	if err == nil && b.usesZone {
		err = checkClocks(syntax, zone)
	}
	if err != nil {
		return nil, err
	}
	return &Predicate{condition: root.asCondition(), columns: b.columns, text: func() string { return text }}, nil
}

// String spells p as ParsePredicate reads it.
func (p *Predicate) String() string { return p.text() }

// Columns returns the ids of the top-level columns that p reads.
func (p *Predicate) Columns() []int { return topLevelIDs(p.columns) }

// Pinned returns the value that a field has in every row that p selects, if p
// plainly says so.
func (p *Predicate) Pinned(id int) (v schema.Value, pinned bool) { return pinnedBy(p.condition, id) }

func pinnedBy(test condition, id int) (v schema.Value, pinned bool) {
	switch test := test.(type) {
	case junction:
		for i := 0; (test.all || len(test.parts) == 1) && i < len(test.parts) && !pinned; i++ {
			v, pinned = pinnedBy(test.parts[i], id)
		}
	case member:
		values, isList := test.set.(*list)
		if column := test.subject.column; isList && len(values.sorted) == 1 && !test.negated && test.onNull != yes &&
			column != nil && column.field.ID == id {
			return values.sorted[0], true
		}
	}
	return v, pinned
}

// MayMatch is false only if p selects no row. partitions has an entry for each
// field of spec, or is nil. columns is by field id, and may lack any.
func (p *Predicate) MayMatch(spec partition.Spec, partitions []schema.Stats, columns map[int]schema.Stats) bool {
	return p.condition.judge(&evidence{spec: spec, partitions: partitions, columns: columns}).may
}

// MayMatchAmong is MayMatch for rows of which mayHold knows more. It is given values that
// p lists for a field, and is false only if no row has one of them there.
func (p *Predicate) MayMatchAmong(columns map[int]schema.Stats, mayHold func(id int, values []schema.Value) bool) bool {
	return p.condition.judge(&evidence{columns: columns, mayHold: mayHold}).may
}

// MustMatch is true only if p selects every row.
func (p *Predicate) MustMatch(spec partition.Spec, partitions []schema.Stats, columns map[int]schema.Stats) bool {
	return p.condition.judge(&evidence{spec: spec, partitions: partitions, columns: columns}).must
}

// Eval returns the positions of the rows that p selects, in order. The rows have
// the columns of the given schema, which include those that p reads.
func (p *Predicate) Eval(rows arrow.RecordBatch, of schema.Schema) ([]int32, error) {
	f, err := newFrame(rows, of, p.columns)
	if err != nil {
		return nil, err
	}
	selected := positionsOf(f.where(p.condition))
	if len(f.faults) > 0 {
		return nil, fmt.Errorf("in %q: %w", excerpt(p.String()), f.faults[0].Err)
	}
	return selected, nil
}

// positionsOf returns where the flags are set. It passes over eight at a time where none is.
func positionsOf(flags []bool) []int32 {
	positions, count := make([]int32, bytes.Count(bytesOf(flags), []byte{1})+1), 0
	for start := 0; start < len(flags); start += 8 {
		if start+8 <= len(flags) && [8]bool(flags[start:]) == [8]bool{} {
			continue
		}
		for row := start; row < min(start+8, len(flags)); row++ {
			positions[count] = int32(row)
			count += int(bit(flags[row]))
		}
	}
	return positions[:count]
}

// Operator compares a column with a value.
type Operator string

// The operators.
const (
	Equal          Operator = "="
	NotEqual       Operator = "<>"
	Less           Operator = "<"
	LessOrEqual    Operator = "<="
	Greater        Operator = ">"
	GreaterOrEqual Operator = ">="
)

// Compare compares the field of s that has the id with a value of its type.
func Compare(s schema.Schema, id int, operator Operator, v schema.Value) *Predicate {
	c := columnByID(s, id)
	return c.predicate(compareWith(c.term(), operator, point{value: v}), func() string {
		return string(operator) + " " + spellLiteral(c.field.Type, v)
	})
}

// In selects the rows whose field equals one of the values. As in SQL, null
// equals nothing: see IsNull.
func In(s schema.Schema, id int, values []schema.Value) *Predicate {
	if len(values) == 0 {
		return Or()
	}
	c, own := columnByID(s, id), slices.Clone(values)
	return c.predicate(oneOf(c.term(), values), func() string {
		items := lists.Map(own, func(v schema.Value) string { return spellLiteral(c.field.Type, v) })
		return "IN (" + strings.Join(items, ", ") + ")"
	})
}

// IsNull selects the rows whose field is null.
func IsNull(s schema.Schema, id int) *Predicate {
	c := columnByID(s, id)
	return c.predicate(isNull(c.term()), func() string { return "IS NULL" })
}

func (c *column) predicate(test condition, text func() string) *Predicate {
	return &Predicate{condition: test, columns: []*column{c}, text: func() string {
		names := lists.Map(c.names, func(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` })
		return strings.Join(names, ".") + " " + text()
	}}
}

func spellLiteral(t schema.Type, v schema.Value) string {
	if v.IsNull() || t.IsInteger() || t.Kind == schema.Decimal || t.Kind == schema.Boolean {
		return t.Format(v)
	}
	return "'" + strings.ReplaceAll(t.Format(v), "'", "''") + "'"
}

// Not selects the rows for which p is false.
func Not(p *Predicate) *Predicate {
	return &Predicate{condition: p.condition.negate(), columns: p.columns, text: func() string {
		return "NOT (" + p.String() + ")"
	}}
}

// And selects the rows that all of the parts select. Without parts that is every row.
func And(parts ...*Predicate) *Predicate { return join(true, ") AND (", parts) }

// Or selects the rows that any of the parts selects.
func Or(parts ...*Predicate) *Predicate { return join(false, ") OR (", parts) }

func join(all bool, separator string, parts []*Predicate) *Predicate {
	if len(parts) == 1 {
		return parts[0]
	}
	parts = slices.Clone(parts)
	joined, columns := junction{all: all}, []*column(nil)
	for _, part := range parts {
		joined.parts, columns = append(joined.parts, part.condition), append(columns, part.columns...)
	}
	return &Predicate{condition: joined, columns: columns, text: func() string {
		if len(parts) == 0 {
			return strconv.FormatBool(all)
		}
		return "(" + strings.Join(lists.Map(parts, (*Predicate).String), separator) + ")"
	}}
}
