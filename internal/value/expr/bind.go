package expr

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// binder turns syntax into terms.
type binder struct {
	schema  schema.Schema
	dialect dialect
	columns []*column
	// zone is that of Spark's session, or one that a predicate sets. usesZone is set once a term depends on it.
	zone     *time.Location
	usesZone bool
}

func (b *binder) bind(n *node) (*term, error) {
	args, err := lists.TryMap(n.args, b.bind)
	if err != nil {
		return nil, err
	}
	term := b.term
	if b.zone != nil {
		term = b.zoned
	}
	t, err := term(n, args)
	if err != nil {
		return nil, &failure{at: n.at, err: err}
	}
	return t.folded(args...), nil
}

func (b *binder) term(n *node, args []*term) (*term, error) {
	switch n.kind {
	case columnNode:
		return b.column(n.names)
	case numberNode:
		return numberLiteral(n.text)
	case stringNode:
		return constant(schema.Of(schema.String), schema.BytesValue(n.text)), nil
	case typedNode:
		return typedLiteral(n.names[0], n.text)
	case keywordNode:
		if n.text == "null" {
			return null(), nil
		}
		return constant(schema.Of(schema.Boolean), schema.BoolValue(n.text == "true")), nil
	case castNode:
		to, err := typeNamed(n.text)
		if err != nil {
			return nil, err
		}
		return explicitCast(args[0], to)
	default:
		return b.call(n.text, args)
	}
}

// isCurrent reports whether name is a function that needs no parentheses.
func isCurrent(name string) bool {
	return strings.EqualFold(name, "current_date") || strings.EqualFold(name, "current_timestamp")
}

func (b *binder) column(names []string) (*term, error) {
	dotted := strings.Join(names, ".")
	path, _ := b.schema.Lookup(names...)
	if path == nil {
		path, _ = b.schema.Lookup(dotted)
	}
	if path == nil && isCurrent(dotted) {
		return callFunction(strings.ToLower(dotted), nil)
	}
	if path == nil {
		_, _, err := b.schema.Resolve(schema.QuoteName(dotted))
		if err == nil {
			err = fmt.Errorf("there is no column %q", dotted)
		}
		return nil, fmt.Errorf("%w; text goes in single quotes", err)
	}
	c := columnAt(b.schema, path)
	if i := slices.IndexFunc(b.columns, func(known *column) bool { return slices.Equal(known.names, c.names) }); i >= 0 {
		return b.columns[i].term(), nil
	}
	b.columns = append(b.columns, c)
	return c.term(), nil
}

// call binds the tests, which become conditions, and leaves the rest to the functions.
func (b *binder) call(name string, args []*term) (*term, error) {
	one := len(args) == 1
	switch {
	case name == "and" || name == "or" || (name == "not" && one):
		return connect(name, args)
	case name == "isnull" && one:
		return conditional(isNull(args[0])), nil
	case name == "isnotnull" && one:
		return conditional(isNull(args[0]).negate()), nil
	case name == "isnan" && one:
		return b.isNaN(args[0])
	case name == "in" && len(args) > 1:
		return b.in(args[0], args[1:])
	case (name == "like" || name == "ilike") && len(args) > 1:
		return b.like(args, name == "ilike")
	case name == "<=>":
		return b.same(args[0], args[1])
	case name == "==":
		return b.compare(args[0], Equal, args[1])
	case name == "!=":
		return b.compare(args[0], NotEqual, args[1])
	case mirrored[Operator(name)] != "":
		return b.compare(args[0], Operator(name), args[1])
	default:
		return callFunction(name, args)
	}
}

func connect(connective string, args []*term) (*term, error) {
	joined := junction{all: connective == "and"}
	for _, arg := range args {
		test, err := boolean(arg)
		if err != nil {
			return nil, err
		}
		joined.parts = append(joined.parts, test.asCondition())
	}
	if connective == "not" {
		return conditional(joined.parts[0].negate()), nil
	}
	return conditional(joined), nil
}

func (b *binder) isNaN(subject *term) (*term, error) {
	test := member{subject: subject, set: newList(nil)}
	if b.dialect == spark {
		test.onNull = no
	}
	switch {
	case subject.typ.IsFloating():
		test.set = newList([]schema.Value{schema.FloatValue(math.NaN())})
	case !subject.typ.IsNumber():
		return nil, errors.New("isnan needs a number")
	}
	return conditional(test), nil
}
