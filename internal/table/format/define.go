package format

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Resolved is a Definition whose names have been looked up.
type Resolved struct {
	Partitioning []partition.Field
	Order        []SortKey
	Key          []int
	OrderColumn  int
	// Properties is a copy of the definition's, with our own brought up to date.
	Properties map[string]string
}

// Resolve checks what every format asks of a definition. columns is d.Schema in
// the format's own types, with an id on every field.
func (d Definition) Resolve(columns schema.Schema) (Resolved, error) {
	r := Resolved{Properties: map[string]string{}}
	maps.Copy(r.Properties, d.Properties)
	err := checkNames(columns, "the table")
	if err != nil {
		return r, err
	}
	if r.Partitioning, err = partition.Parse(d.PartitionBy, columns); err != nil {
		return r, err
	}
	if r.Order, err = ParseOrder(d.SortBy, columns); err != nil {
		return r, err
	}
	key := d.Key
	if len(key) == 0 {
		key = schema.SplitList(d.Properties[KeyProperty])
	}
	if r.Key, err = ResolveKey(columns, key); err != nil {
		return r, err
	}
	if len(r.Key) > 0 {
		r.Properties[KeyProperty] = strings.Join(quotedNames(columns, r.Key), ",")
	}
	recordGuesses(d.Schema, r.Properties)
	if err := r.resolveOrderColumn(columns); err != nil {
		return r, err
	}
	return r, Missing(r.Properties[MissingProperty]).Check()
}

func (r *Resolved) resolveOrderColumn(columns schema.Schema) (err error) {
	name := r.Properties[OrderProperty]
	r.OrderColumn, err = ResolveOrder(columns, name)
	switch {
	case err != nil:
		return option.Errorf("%w; name another with {order-column}", err)
	case r.OrderColumn == 0:
		delete(r.Properties, OrderProperty)
	case len(r.Key) == 0:
		return option.Errorf("the order column %s needs a key; give one with {key}, or remove it with {order-column ''}", name)
	case slices.Contains(r.Key, r.OrderColumn):
		return fmt.Errorf("the order column %s is part of the key, so it orders nothing; name another", name)
	default:
		r.Properties[OrderProperty] = columns.QuotedNameOf(r.OrderColumn)
	}
	return nil
}

func checkNames(fields []schema.Field, owner string) error {
	if len(fields) == 0 {
		return fmt.Errorf("%s has no columns; give it at least one", owner)
	}
	seen := map[string]bool{}
	for _, f := range fields {
		if f.Name == "" {
			return fmt.Errorf("%s has a column without a name", owner)
		}
		if seen[f.Name] {
			return fmt.Errorf("%s has two columns named %q; rename one", owner, f.Name)
		}
		seen[f.Name] = true
		if f.Type.Opaque() && (!f.Default.IsNull() || !f.Initial.IsNull()) {
			return fmt.Errorf("column %q is a %s, which cannot have a default", f.Name, f.Type.Kind)
		}
		if f.Type.Kind == schema.Map && f.Type.Fields[0].Type.Kind == schema.Variant {
			return fmt.Errorf("the keys of the map %q cannot be variants; make them strings", f.Name)
		}
		if f.Type.Nested() {
			if err := checkNames(f.Type.Fields, fmt.Sprintf("column %q", f.Name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// KeyOf returns the ids of the columns that a table's KeyProperty names.
func KeyOf(columns schema.Schema, properties map[string]string) ([]int, error) {
	key, err := ResolveKey(columns, schema.SplitList(properties[KeyProperty]))
	if err != nil {
		return nil, fmt.Errorf("table property %s: %w", KeyProperty, err)
	}
	return key, nil
}

// ResolveKey returns the ids of a key's columns.
func ResolveKey(columns schema.Schema, names []string) ([]int, error) {
	var key []int
	for _, name := range names {
		path, field, err := columns.Resolve(name)
		switch {
		case err != nil:
			return nil, fmt.Errorf("key: %w", err)
		case len(path) > 1 || field.Type.Nested():
			return nil, fmt.Errorf("key: %q is nested; a key is made of top-level columns of primitive types", name)
		case field.Type.Opaque():
			return nil, fmt.Errorf("key: %q is a %s, and such values cannot be compared; use another column", name, field.Type.Kind)
		case slices.Contains(key, field.ID):
			return nil, fmt.Errorf("key: %q is named twice", name)
		}
		key = append(key, field.ID)
	}
	return key, nil
}

func quotedNames(columns schema.Schema, ids []int) []string {
	var names []string
	for _, id := range ids {
		names = append(names, columns.QuotedNameOf(id))
	}
	return names
}

// ParseOrder reads a sort order such as `a, day(at) desc nulls first`. As in
// Spark, nulls are least unless it says otherwise.
func ParseOrder(text string, columns schema.Schema) ([]SortKey, error) {
	var keys []SortKey
	for _, item := range schema.SplitList(text) {
		term, nulls := cutEnding(item, "nulls first", "nulls last")
		term, direction := cutEnding(term, "asc", "desc")
		source, transform, err := partition.ParseTerm(term, columns)
		if err == nil && transform.Function == partition.Void {
			err = errors.New("void orders nothing")
		}
		if err != nil {
			return nil, fmt.Errorf("sort by %s: %w", item, err)
		}
		keys = append(keys, SortKey{
			Source: source.ID, Transform: transform, Descending: direction == "desc",
			NullsLast: nulls == "nulls last" || nulls == "" && direction == "desc",
		})
	}
	return keys, nil
}

func cutEnding(text string, endings ...string) (rest, found string) {
	for _, ending := range endings {
		if start := len(text) - len(ending) - 1; start > 0 && strings.EqualFold(text[start:], " "+ending) {
			return strings.TrimSpace(text[:start]), ending
		}
	}
	return text, ""
}

// Text spells the order as ParseOrder reads it.
func (o Order) Text(columns schema.Schema) string {
	terms := make([]string, len(o.Keys))
	for i, key := range o.Keys {
		terms[i] = key.Transform.Term(key.Source, columns)
		if key.Descending {
			terms[i] += " desc"
		}
		if key.NullsLast && !key.Descending {
			terms[i] += " nulls last"
		} else if !key.NullsLast && key.Descending {
			terms[i] += " nulls first"
		}
	}
	return strings.Join(terms, ",")
}

// Definition returns the definition that leaves the table as it is.
func (l *Layout) Definition() Definition {
	properties := maps.Clone(l.Properties)
	if len(l.Key) > 0 {
		delete(properties, KeyProperty)
	}
	if l.OrderColumn != 0 {
		properties[OrderProperty] = l.Schema.QuotedNameOf(l.OrderColumn)
	}
	spec := l.Spec
	if l.Declared != nil {
		spec.Fields = l.Declared
	}
	return Definition{
		FormatVersion: l.FormatVersion,
		Schema:        l.Schema,
		PartitionBy:   spec.Text(l.Schema),
		SortBy:        l.Order.Text(l.Schema),
		Key:           quotedNames(l.Schema, l.Key),
		Properties:    properties,
	}
}
