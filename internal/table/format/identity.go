package format

import (
	"slices"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Marks holds the high-water mark of each identity column that has had a value, by its
// id. No value that the table has given lies beyond it.
type Marks map[int]int64

// Has reports whether a column has a mark.
func (m Marks) Has(id int) bool {
	_, has := m[id]
	return has
}

// Raise moves a column's mark to the last value of its sequence that is not past a value,
// unless it is further already.
func (m Marks) Raise(id int, identity schema.Identity, value int64) {
	steps, reached := identity.StepsTo(value)
	if to := identity.At(steps); reached && (!m.Has(id) || (to > m[id]) == (identity.Step > 0)) {
		m[id] = to
	}
}

// Fills reports whether the table gives a column its value, so that no input need.
func (r RowRules) Fills(id int) bool { return r.Generated[id] != "" || r.Numbers(id) }

// Numbers reports whether a column is an identity column.
func (r RowRules) Numbers(id int) bool {
	_, numbered := r.Identity[id]
	return numbered
}

// NumbersKey reports whether an identity column is part of a key.
func (r RowRules) NumbersKey(key []int) bool { return slices.ContainsFunc(key, r.Numbers) }

// DeclaredSchema returns the columns as a definition would give them.
func (l *Layout) DeclaredSchema() schema.Schema {
	columns := slices.Clone(l.Schema)
	for i, column := range columns {
		if identity, numbered := l.Rows.Identity[column.ID]; numbered {
			columns[i].Identity = &identity
		}
	}
	return columns
}
