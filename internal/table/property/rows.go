package property

import (
	"maps"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/table/format"
)

// DescribesRows reports whether a property speaks of a table's columns or is a promise about
// its rows. Those go back with a restore. The others say how the table is run, and stay.
func DescribesRows(key string) bool {
	return strings.HasPrefix(key, Constraint) || slices.Contains([]string{
		format.KeyProperty, format.OrderProperty, format.MissingProperty, format.GuessedProperty, format.BlankProperty,
	}, key)
}

// Reverted returns a table's properties, with those that go back as they were earlier.
func Reverted(now, earlier map[string]string, goesBack func(key string) bool) map[string]string {
	reverted := map[string]string{}
	maps.Copy(reverted, now)
	maps.DeleteFunc(reverted, func(key, _ string) bool { return goesBack(key) })
	for key, value := range earlier {
		if goesBack(key) {
			reverted[key] = value
		}
	}
	return reverted
}

// Difference returns what to set and what to remove, so that one set of properties becomes another.
func Difference(before, after map[string]string) (set map[string]string, removed []string) {
	set = map[string]string{}
	for key, value := range after {
		if old, had := before[key]; !had || old != value {
			set[key] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if _, kept := after[key]; !kept {
			removed = append(removed, key)
		}
	}
	return set, removed
}
