package partition

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// functionOfName also holds the plurals that Spark uses.
var functionOfName = map[string]Function{
	"identity": Identity, "bucket": Bucket, "truncate": Truncate, "void": Void,
	"year": Year, "years": Year, "month": Month, "months": Month,
	"day": Day, "days": Day, "date": Day, "hour": Hour, "hours": Hour,
}

// Parse reads a partitioning such as `month(at), region, bucket(16, id)`. The
// fields have names, but no ids yet.
func Parse(text string, s schema.Schema) ([]Field, error) {
	var fields []Field
	for _, term := range schema.SplitList(text) {
		source, transform, err := ParseTerm(term, s)
		if err != nil {
			return nil, fmt.Errorf("partition by %s: %w", term, err)
		}
		field := Field{Source: source.ID, Transform: transform, Type: transform.Result(source.Type)}
		for _, earlier := range fields {
			sameKind := earlier.Transform == transform || earlier.Transform.OfTime() && transform.OfTime()
			if earlier.Source == source.ID && sameKind && transform.Function != Void {
				return nil, fmt.Errorf("partition by %s: %s already divides that column; keep one of them",
					term, earlier.Transform.Term(earlier.Source, s))
			}
		}
		field.Name = freeName(field, fields, s)
		fields = append(fields, field)
	}
	return fields, nil
}

// freeName names a field as Iceberg does, clear of the columns and of the other fields.
func freeName(field Field, others []Field, s schema.Schema) string {
	name := s.NameOf(field.Source)
	switch field.Transform.Function {
	case Identity:
		return name
	case Truncate:
		name += "_trunc"
	case Void:
		name += "_null"
	default:
		name += "_" + string(field.Transform.Function)
	}
	taken := func(name string) bool {
		return s.Index(name) >= 0 || slices.ContainsFunc(others, func(f Field) bool { return f.Name == name })
	}
	free := name
	for n := 2; taken(free); n++ {
		free = name + "_" + strconv.Itoa(n)
	}
	return free
}

// ParseTerm reads a column, or a transform of one.
func ParseTerm(term string, s schema.Schema) (schema.Field, Transform, error) {
	transform, column := Transform{Function: Identity}, term
	if _, _, err := s.Resolve(term); err != nil && strings.HasSuffix(term, ")") {
		if transform, column, err = parseCall(term); err != nil {
			return schema.Field{}, transform, err
		}
	}
	_, source, err := s.Resolve(column)
	if err == nil && !transform.accepts(source.Type) {
		err = fmt.Errorf("column %q has type %s, to which %s does not apply", source.Name, source.Type, transform.Function)
	}
	return source, transform, err
}

func parseCall(term string) (transform Transform, column string, err error) {
	name, inside, _ := strings.Cut(strings.TrimSuffix(term, ")"), "(")
	function, known := functionOfName[strings.ToLower(strings.TrimSpace(name))]
	if !known {
		return transform, "", fmt.Errorf("unknown transform %q; use year, month, day, hour, bucket or truncate", name)
	}
	transform.Function = function
	args := schema.SplitList(inside)
	if function != Bucket && function != Truncate {
		if len(args) != 1 {
			return transform, "", fmt.Errorf("write %s(column)", function)
		}
		return transform, args[0], nil
	}
	// Engines differ on which argument comes first.
	for i := 0; len(args) == 2 && i < 2; i++ {
		if n, err := strconv.Atoi(args[i]); err == nil && n > 0 && n <= math.MaxInt32 {
			transform.N = n
			return transform, args[1-i], nil
		}
	}
	return transform, "", fmt.Errorf("write %s(N, column), with N above 0", function)
}

// OfTime reports whether t is year, month, day or hour.
func (t Transform) OfTime() bool {
	return t.Function == Year || t.Function == Month || t.Function == Day || t.Function == Hour
}

func (t Transform) accepts(source schema.Type) bool {
	switch {
	case !source.Comparable():
		return false
	case t.OfTime():
		return source.IsTimestamp() || source.Kind == schema.Date && t.Function != Hour
	case t.Function == Bucket:
		return !source.IsFloating() && source.Kind != schema.Boolean
	case t.Function == Truncate:
		return source.IsInteger() ||
			source.Kind == schema.Decimal || source.Kind == schema.String || source.Kind == schema.Binary
	default:
		return true
	}
}

// Term spells t of a source column as ParseTerm reads it.
func (t Transform) Term(source int, s schema.Schema) string {
	column := s.QuotedNameOf(source)
	switch {
	case t.Function == Identity:
		return column
	case t.N != 0:
		return fmt.Sprintf("%s(%d,%s)", t.Function, t.N, column)
	default:
		return fmt.Sprintf("%s(%s)", t.Function, column)
	}
}

// Text spells the spec as Parse reads it. Void fields divide nothing, and are left out.
func (s Spec) Text(columns schema.Schema) string {
	var terms []string
	for _, f := range s.Fields {
		if f.Transform.Function != Void {
			terms = append(terms, f.Transform.Term(f.Source, columns))
		}
	}
	return strings.Join(terms, ",")
}
