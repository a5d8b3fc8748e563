// Package pushdown learns from DuckDB's optimized plan which rows of a table a query
// can do without.
//
// The plan gives the query's answer whatever the tables hold. If it passes every
// reading of a table straight through a filter, then rows that pass none of those
// filters cannot change the answer, under this plan or any other. So joins, subqueries
// and limits need no thought here: DuckDB has moved a filter down to a table only
// where that is right.
package pushdown

import (
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// StandIn is the table function that takes a table's place in the plan. Its arguments
// are a null for each column, and then the table's name.
const StandIn = "repeat_row"

// node is an operator or an expression, as json_serialize_plan spells it.
type node struct {
	Type     string `json:"type"`
	Children []node `json:"children"`
	Function struct {
		Path []string `json:"path"`
	} `json:"qname"`

	Expressions []node     `json:"expressions"`
	Parameters  []constant `json:"parameters"`
	Columns     []struct {
		Index uint64 `json:"index"`
		Type  string `json:"index_type"`
	} `json:"column_indexes"`
	Projection []int `json:"projection_ids"`

	Index int      `json:"index"`
	Value constant `json:"value"`
}

type constant struct {
	Type struct {
		ID   string `json:"id"`
		Info struct {
			Scale int `json:"scale"`
		} `json:"type_info"`
	} `json:"type"`
	IsNull bool            `json:"is_null"`
	Value  json.RawMessage `json:"value"`
}

// Filters returns a predicate for each table that the query needs only some rows of.
// There are none if the plan is not understood, or also reads tables by calling
// scanFunction.
func Filters(plan []byte, scanFunction string, tables map[string]schema.Schema) map[string]*expr.Predicate {
	var parsed struct {
		Plans []node `json:"plans"`
	}
	if json.Unmarshal(plan, &parsed) != nil || len(parsed.Plans) != 1 || parsed.Plans[0].reaches(scanFunction) {
		return nil
	}
	readings := map[string][]*expr.Predicate{}
	var visit func(operator node, filters []node)
	visit = func(operator node, filters []node) {
		if name, reads := operator.table(); reads && tables[name] != nil {
			readings[name] = append(readings[name], reading{operator, tables[name]}.all(filters))
		}
		filters = nil
		if operator.Type == "LOGICAL_FILTER" {
			filters = operator.Expressions
		}
		for _, child := range operator.Children {
			visit(child, filters)
		}
	}
	visit(parsed.Plans[0], nil)
	predicates := map[string]*expr.Predicate{}
	for name, filters := range readings {
		if !slices.Contains(filters, nil) {
			predicates[name] = expr.Or(filters...)
		}
	}
	return predicates
}

func (n node) calls(function string) bool {
	return n.Type == "LOGICAL_GET" && slices.Contains(n.Function.Path, function)
}

func (n node) reaches(function string) bool {
	return n.calls(function) || slices.ContainsFunc(n.Children, func(child node) bool { return child.reaches(function) })
}

func (n node) table() (name string, reads bool) {
	if !n.calls(StandIn) || len(n.Parameters) == 0 {
		return "", false
	}
	err := json.Unmarshal(n.Parameters[len(n.Parameters)-1].Value, &name)
	return name, err == nil
}

// reading translates conditions on one reading of a table. A translation selects at
// least the rows that the condition does. Nil selects all.
type reading struct {
	get    node
	schema schema.Schema
}

func (r reading) all(conditions []node) *expr.Predicate {
	var parts []*expr.Predicate
	for _, condition := range conditions {
		if part := r.translate(condition); part != nil {
			parts = append(parts, part)
		}
	}
	if parts == nil {
		return nil
	}
	return expr.And(parts...)
}

var operators = map[string]expr.Operator{
	"COMPARE_EQUAL": expr.Equal, "COMPARE_NOTEQUAL": expr.NotEqual,
	"COMPARE_LESSTHAN": expr.Less, "COMPARE_LESSTHANOREQUALTO": expr.LessOrEqual,
	"COMPARE_GREATERTHAN": expr.Greater, "COMPARE_GREATERTHANOREQUALTO": expr.GreaterOrEqual,
}

func (r reading) translate(condition node) *expr.Predicate {
	switch condition.Type {
	case "CONJUNCTION_AND":
		return r.all(condition.Children)
	case "CONJUNCTION_OR":
		parts := make([]*expr.Predicate, len(condition.Children))
		for i, child := range condition.Children {
			if parts[i] = r.translate(child); parts[i] == nil {
				return nil
			}
		}
		return expr.Or(parts...)
	}
	if field, isColumn := r.column(condition); isColumn && field.Type.Kind == schema.Boolean {
		return expr.Compare(r.schema, field.ID, expr.Equal, schema.BoolValue(true))
	}
	if len(condition.Children) == 0 {
		return nil
	}
	field, isColumn := r.column(condition.Children[0])
	if !isColumn {
		return nil
	}
	values := make([]schema.Value, len(condition.Children)-1)
	for i, child := range condition.Children[1:] {
		if values[i] = child.constant(field.Type); values[i].IsNull() {
			return nil
		}
	}
	return r.test(condition.Type, field.ID, values)
}

func (r reading) test(kind string, id int, values []schema.Value) *expr.Predicate {
	operator, compares := operators[kind]
	switch {
	case compares && len(values) == 1:
		return expr.Compare(r.schema, id, operator, values[0])
	case kind == "COMPARE_BETWEEN" && len(values) == 2:
		return expr.And(
			expr.Compare(r.schema, id, expr.GreaterOrEqual, values[0]), expr.Compare(r.schema, id, expr.LessOrEqual, values[1]))
	case kind == "COMPARE_IN":
		return expr.In(r.schema, id, values)
	case kind == "OPERATOR_IS_NULL":
		return expr.IsNull(r.schema, id)
	case kind == "OPERATOR_IS_NOT_NULL":
		return expr.Not(expr.IsNull(r.schema, id))
	default:
		return nil
	}
}

func (r reading) column(n node) (schema.Field, bool) {
	if n.Type != "BOUND_REF" || len(r.get.Projection) > 0 || n.Index < 0 || n.Index >= len(r.get.Columns) {
		return schema.Field{}, false
	}
	column := r.get.Columns[n.Index]
	if column.Type != "FULL_READ" || column.Index >= uint64(len(r.schema)) {
		return schema.Field{}, false
	}
	field := r.schema[column.Index]
	return field, field.Type.Comparable() && field.Type.Kind != schema.Void
}

// ordered holds the types whose values DuckDB orders as we do. Floats are left
// out for NaN and -0.
var ordered = map[string]schema.Kind{
	"BOOLEAN": schema.Boolean, "TINYINT": schema.Byte, "SMALLINT": schema.Short, "INTEGER": schema.Int,
	"BIGINT": schema.Long, "DECIMAL": schema.Decimal, "VARCHAR": schema.String, "DATE": schema.Date,
	"TIMESTAMP": schema.Timestamp, "TIMESTAMP WITH TIME ZONE": schema.TimestampTZ,
	"TIMESTAMP_NS": schema.TimestampNs, "TIMESTAMPTZ_NS": schema.TimestampTZNs,
}

// constant returns null unless n is a constant of exactly the type t.
func (n node) constant(t schema.Type) schema.Value {
	c := n.Value
	if n.Type != "VALUE_CONSTANT" || c.IsNull || ordered[c.Type.ID] != t.Kind || c.Type.Info.Scale != t.Scale {
		return schema.Value{}
	}
	switch t.Kind {
	case schema.Boolean:
		return decode(c.Value, schema.BoolValue)
	case schema.String:
		return decode(c.Value, schema.BytesValue)
	case schema.Decimal:
		return decode(c.Value, func(digits int64) schema.Value { return schema.DecimalValue(decimal128.FromI64(digits)) })
	default:
		return decode(c.Value, schema.IntValue)
	}
}

func decode[T any](raw json.RawMessage, value func(T) schema.Value) schema.Value {
	var decoded T
	if json.Unmarshal(raw, &decoded) != nil {
		return schema.Value{}
	}
	return value(decoded)
}
