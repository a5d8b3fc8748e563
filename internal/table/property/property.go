// Package property knows every table property that Iceberg and Delta define, so that
// none is accepted and then ignored.
//
// A property that is being set must be one that we honour, or one that only tunes
// other engines. What another engine has set stays, and stops us only where going on
// would break a promise of the table. docs/properties.md lists them for users.
package property

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Constraint starts the name of a predicate that each row must meet, in either format.
const Constraint = "delta.constraints."

// Rules are the properties of one format.
type Rules struct {
	format string
	// prefixes start the names that only this format can define.
	prefixes []string
	rules    []rule
}

// rule says what some properties may be set to.
type rule struct {
	// names has spaces between them. One that ends in * stands for all that start so.
	names string
	values
}

// matching returns the name of the rule that a key has, in whatever letter case.
func (r rule) matching(key string) (name string, found bool) {
	for name := range strings.FieldsSeq(r.names) {
		if prefix, open := strings.CutSuffix(name, "*"); open && len(key) > len(prefix) {
			name = prefix + key[len(prefix):]
		}
		if strings.EqualFold(name, key) {
			return name, true
		}
	}
	return "", false
}

func (r *Rules) find(key string) (found rule, name string) {
	for _, candidate := range slices.Concat(r.rules, shared) {
		if name, matches := candidate.matching(key); matches {
			return candidate, name
		}
	}
	return rule{}, ""
}

func (r *Rules) owns(key string) bool {
	return slices.ContainsFunc(r.prefixes, func(prefix string) bool { return strings.HasPrefix(strings.ToLower(key), prefix) })
}

// CheckChanges refuses a new or changed property that would not do what it says.
func (r *Rules) CheckChanges(before, after map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if value, had := before[key]; had && value == after[key] {
			continue
		}
		if err := r.check(key, after[key]); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rules) check(key, value string) error {
	found, name := r.find(key)
	switch {
	case name == "":
		return r.checkUnknown(key)
	case name != key:
		return fmt.Errorf("the property %s is spelled %s", key, name)
	case found.valid(value):
		return nil
	case found.wanted == "":
		return fmt.Errorf("setting %s is %w: %s; leave it out", key, format.ErrUnsupported, found.reason)
	case found.reason != "":
		return fmt.Errorf("setting %s to %q is %w: %s; give %s", key, value, format.ErrUnsupported, found.reason, found.wanted)
	}
	return fmt.Errorf("the property %s cannot be %q; give %s", key, value, found.wanted)
}

// checkUnknown lets a user's own property pass.
func (r *Rules) checkUnknown(key string) error {
	for _, owner := range []*Rules{Iceberg, Delta} {
		if _, name := owner.find(key); name != "" && owner.owns(key) {
			return fmt.Errorf("the property %s is %s's, and does nothing in %s; leave it out", key, owner.format, r.format)
		}
	}
	if _, known := ours.matching(key); !known && strings.HasPrefix(key, "lakeweir.") {
		return fmt.Errorf("lakeweir has no property %s; correct its name", key)
	}
	if Iceberg.owns(key) || Delta.owns(key) {
		return fmt.Errorf("%s has no property %s; correct its name, or set it with the engine that knows it", r.format, key)
	}
	return nil
}

// Obstacle returns why a table with these properties must not have its files changed, if there is a reason.
func (r *Rules) Obstacle(properties map[string]string) format.Obstacle {
	for _, rule := range r.rules {
		if !rule.binding {
			continue
		}
		for key := range strings.FieldsSeq(rule.names) {
			if value, set := properties[key]; set && !rule.valid(value) {
				return format.Obstacle{Property: key, Reason: rule.reason}
			}
		}
	}
	return format.Obstacle{}
}

// Constraints returns a table's constraints, in the order of their names.
func Constraints(properties map[string]string) (checks []format.Check) {
	for key, sql := range properties {
		if name, isConstraint := strings.CutPrefix(key, Constraint); isConstraint {
			checks = append(checks, format.Check{Name: name, SQL: sql})
		}
	}
	slices.SortFunc(checks, func(a, b format.Check) int { return strings.Compare(a.Name, b.Name) })
	return checks
}
