package format

import (
	"fmt"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// The table properties in which we keep what neither format has a place for.
const (
	// KeyProperty names the key's columns.
	KeyProperty = "lakeweir.key"
	// OrderProperty names the column whose greatest value wins among the rows of a key.
	OrderProperty = "lakeweir.order-column"
	// MissingProperty holds a Missing.
	MissingProperty = "lakeweir.missing-columns"
	// GuessedProperty names the fields that are schema.Guessed. Every table that we
	// make has it, if only empty. The first release did not write it, so in a table
	// that lacks it the key's columns count as guessed.
	GuessedProperty = "lakeweir.guessed-columns"
	// BlankProperty names the fields that are schema.Blank.
	BlankProperty = "lakeweir.blank-columns"
)

// Missing says what an upsert does with a column that its input lacks. If it is
// empty the upsert is refused wherever it would erase a value.
type Missing string

const (
	// KeepMissing leaves the stored value as it is.
	KeepMissing Missing = "keep"
	// NullMissing replaces it with null, or with the column's default.
	NullMissing Missing = "null"
)

// Check refuses any other word.
func (m Missing) Check() error {
	if m != "" && m != KeepMissing && m != NullMissing {
		return option.Errorf("{missing-columns} is keep or null, not %q", string(m))
	}
	return nil
}

// Missing returns the table's own choice, or "".
func (l *Layout) Missing() Missing { return Missing(l.Properties[MissingProperty]) }

// CheckOrder returns an error if the table has lost its order column, as when
// another engine has dropped it. Without it an old row would replace a newer one.
func (l *Layout) CheckOrder() error {
	if name := l.Properties[OrderProperty]; name != "" && l.OrderColumn == 0 {
		return option.Errorf("the table's order column, %s, is gone; name another, or '', with alter {order-column}", name)
	}
	return nil
}

// ReadSettings completes a layout that has its schema, key and properties. formerly
// holds columns under the names that they had when the properties were written.
func (l *Layout) ReadSettings(formerly schema.Schema) {
	for _, columns := range []schema.Schema{formerly, l.Schema} {
		if l.OrderColumn == 0 {
			l.OrderColumn, _ = ResolveOrder(columns, l.Properties[OrderProperty])
		}
	}
	if _, recorded := l.Properties[GuessedProperty]; recorded {
		l.Schema = MarkGuesses(l.Schema, l.Properties)
	} else if len(l.Key) > 0 {
		l.Schema = MarkGuesses(l.Schema, map[string]string{GuessedProperty: strings.Join(quotedNames(l.Schema, l.Key), ",")})
	}
}

// ResolveOrder returns the id of an order column, or 0 if the name is empty.
func ResolveOrder(columns schema.Schema, name string) (int, error) {
	if name == "" {
		return 0, nil
	}
	path, field, err := columns.Resolve(name)
	if err != nil {
		return 0, fmt.Errorf("order column: %w", err)
	}
	if field.Type.Opaque() {
		return 0, fmt.Errorf("order column: %q is a %s, which has no order; use another column", name, field.Type.Kind)
	}
	if len(path) > 1 || field.Type.Nested() {
		return 0, fmt.Errorf("order column: %q is nested; use a top-level column of a primitive type", name)
	}
	return field.ID, nil
}

// MarkGuesses returns the columns with the guesses that the properties record.
func MarkGuesses(columns schema.Schema, properties map[string]string) schema.Schema {
	guesses := map[string]schema.Guess{}
	for _, name := range schema.SplitList(properties[GuessedProperty]) {
		guesses[name] = schema.Guessed
	}
	for _, name := range schema.SplitList(properties[BlankProperty]) {
		guesses[name] = schema.Blank
	}
	return columns.RewriteLeaves(func(name string, f *schema.Field) {
		f.Guess = guesses[name]
		// Text holds any value, so such a guess has nothing left to learn.
		if f.Guess == schema.Guessed && f.Type.Kind == schema.String {
			f.Guess = schema.Declared
		}
	})
}

// recordGuesses brings the properties up to date with the columns.
func recordGuesses(columns schema.Schema, properties map[string]string) {
	var guessed, blank []string
	columns.RewriteLeaves(func(name string, f *schema.Field) {
		switch {
		case f.Guess == schema.Blank:
			blank = append(blank, name)
		case f.Guess == schema.Guessed && f.Type.Kind != schema.String:
			guessed = append(guessed, name)
		}
	})
	_, recorded := properties[GuessedProperty]
	if recorded || len(guessed)+len(blank) > 0 || properties[KeyProperty] != "" {
		properties[GuessedProperty] = strings.Join(guessed, ",")
	}
	delete(properties, BlankProperty)
	if len(blank) > 0 {
		properties[BlankProperty] = strings.Join(blank, ",")
	}
}

// CheckLetterCase refuses sibling fields whose names differ only in letter case.
// SQL engines take them for one name, and then cannot read the table.
func CheckLetterCase(fields []schema.Field) error {
	seen := make(map[string]string, len(fields))
	for _, f := range fields {
		lower := strings.ToLower(f.Name)
		if twin, taken := seen[lower]; taken && twin != f.Name {
			return fmt.Errorf("the columns %q and %q differ only in letter case, which is %w, since SQL cannot tell them apart; rename one",
				twin, f.Name, ErrUnsupported)
		}
		seen[lower] = f.Name
		if err := CheckLetterCase(f.Type.Fields); err != nil {
			return err
		}
	}
	return nil
}
