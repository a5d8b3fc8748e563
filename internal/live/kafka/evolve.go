package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/file/guess"
	"github.com/lakeweir/lakeweir/internal/file/json"
	"github.com/lakeweir/lakeweir/internal/file/message"
	"github.com/lakeweir/lakeweir/internal/live/follow"
	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// declared returns the columns whose types no record has a say in.
func (t *topic) declared() schema.Schema {
	columns := slices.Clone(t.wanted.Definition.Schema)
	for _, column := range recordColumns() {
		if t.isRecordColumn(column.Name) && columns.Index(column.Name) < 0 {
			columns = append(columns, column)
		}
	}
	return columns
}

// overlay returns the fields of one schema with the types of another, and then that one's others.
func overlay(under, over schema.Schema) schema.Schema {
	under = slices.Clone(under)
	for _, field := range over {
		i := under.Index(field.Name)
		switch {
		case i < 0:
			under = append(under, field)
		case field.Type.Kind == schema.Struct && under[i].Type.Kind == schema.Struct:
			under[i].Type.Fields = overlay(under[i].Type.Fields, field.Type.Fields)
		default:
			under[i] = field
		}
	}
	return under
}

// guessFrom returns the columns that some changes show.
func guessFrom(changes []*change) schema.Schema {
	evidence := guess.NewRow(guess.Notation{})
	for _, c := range changes {
		json.ObserveRow(c.row, evidence)
		if c.more != nil && c.more.replaced != nil {
			json.ObserveRow(c.more.replaced, evidence)
		}
		for i := 0; c.more != nil && i < len(c.more.kept); i++ {
			evidence.Field([]byte(c.more.kept[i]))
		}
	}
	return distinct(evidence.Schema())
}

// distinct keeps the first of the fields whose names differ only in their case.
func distinct(fields schema.Schema) (kept schema.Schema) {
	for _, field := range fields {
		if kept.Index(field.Name) < 0 {
			field.Type.Fields = distinct(field.Type.Fields)
			kept = append(kept, field)
		}
	}
	return kept
}

// sampled is how many records the first guesses are made from, at the least.
const sampled = 8192

// create makes the table from the first rows. It leaves none if the runs have no row.
func (t *topic) create(ctx context.Context, runs []*run) error {
	definition, declared := t.wanted.Definition, t.declared()
	key := lists.Map(definition.Key, func(name string) string { return strings.Join(schema.SplitName(name), ".") })
	from := t.newReader(declared, key, definition.Properties[format.OrderProperty])
	if len(key) == 0 && t.envelope != nil {
		from.key = from.sourceKey(ctx, runs)
		definition.Key = lists.Map(from.key, schema.QuoteName)
	}
	if err := parallel.Each(ctx, t.Env.Threads, runs, func(ctx context.Context, r *run) error { return r.read(ctx, from) }); err != nil {
		return err
	}
	var rows []*change
	var typed schema.Schema
	seen := map[*message.Type]bool{nil: true}
	for _, r := range runs {
		for i := range r.changes {
			if c := &r.changes[i]; c.fault == nil && c.op == stream.Insert && len(rows) < sampled {
				rows = append(rows, c)
				if !seen[c.of] {
					seen[c.of], typed = true, overlay(c.of.Columns(), typed)
				}
			}
		}
	}
	columns := overlay(guessFrom(rows), typed)
	if len(columns) == 0 {
		t.withoutTable(runs)
		return nil
	}
	definition.Schema, definition.PositionDeletes = nil, t.envelope != nil
	opened, err := t.handle.LatestOrNew(ctx, t.wanted.Format)
	if err != nil || opened.Exists() {
		return cmp.Or(t.explain(err), follow.ErrRestart)
	}
	held, err := holdingOf(ctx, opened, t.Shares)
	if err == nil {
		err = t.settle(ctx, opened, held, txn.Options{Definition: definition, Columns: overlay(columns, declared), Mode: format.Append}, t.at)
	}
	if err != nil {
		return err
	}
	start := t.at.part(t.Share)
	if err := t.openStream(ctx, len(definition.Key) > 0); err != nil || !maps.Equal(t.at.Next, start.Next) {
		return cmp.Or(err, follow.ErrRestart)
	}
	return nil
}

// sourceKey returns the columns of the first key that one of Debezium's changes has.
func (r *reader) sourceKey(ctx context.Context, runs []*run) []string {
	for _, run := range runs {
		for _, record := range run.records {
			if record.Attrs.IsControl() || record.Value == nil {
				continue
			}
			// A record that cannot be read is dealt with when it is read again.
			value, _ := r.decode(ctx, record.Value, header(record, valueSchemaHeader), r.ValueFormat)
			if event, err := message.ParseEvent(value); err == nil && !event.After.IsNull() {
				if key, err := r.keyColumns(ctx, record); err == nil {
					return key
				}
			}
		}
	}
	return nil
}

// withoutTable settles changes from which none can be made: there is no row to remove.
func (t *topic) withoutTable(runs []*run) {
	for _, r := range runs {
		for i := range r.changes {
			if c := &r.changes[i]; c.fault == nil && c.op == stream.Insert {
				c.fault = cmp.Or(json.Fault(c.row), errors.New("the row has no field to make a table from"))
			} else if c.op != stream.Truncate {
				c.op = 0
			}
		}
	}
}

// lesson is what some runs want of their table.
type lesson struct {
	// types has the first change of each type that is new.
	types []*change
	// unknown have a field that it lacks or, without a type yet, has only had nulls in.
	unknown []*change
	misfit  *change
	runs    map[*change]*run
}

func (t *topic) lessonOf(layout *format.Layout, runs []*run) (l lesson) {
	var last *message.Type
	untyped := project.HasUntyped(layout.Schema)
	l.runs = map[*change]*run{}
	for _, r := range runs {
		for i := range r.changes {
			c := &r.changes[i]
			if c.of != last && c.of != nil && !t.evolved[c.of] && !slices.ContainsFunc(l.types, func(other *change) bool { return other.of == c.of }) {
				l.types = append(l.types, c)
			}
			last = c.of
			if c.fault == nil || errors.As(c.fault, new(lasting)) {
				continue
			}
			switch l.runs[c] = r; {
			case errors.Is(c.fault, json.ErrUnknownField) && !t.NoEvolve, untyped && isInUntyped(layout.Schema, c.fault):
				l.unknown = append(l.unknown, c)
			case l.misfit == nil && !t.NoEvolve && errors.As(c.fault, new(*guess.Misfit)):
				l.misfit = c
			}
		}
	}
	return l
}

// isInUntyped takes a fault whose column is named as package json does, without lists and maps.
func isInUntyped(columns schema.Schema, fault error) bool {
	bad, isRow := errors.AsType[*source.RowError](fault)
	return isRow && hasUntypedAt(columns, bad.Column)
}

func hasUntypedAt(fields schema.Schema, path string) bool {
	return slices.ContainsFunc(fields, func(f schema.Field) bool {
		rest, within := strings.CutPrefix(path+".", f.Name+".")
		for f.Type.Kind == schema.List || f.Type.Kind == schema.Map {
			f = f.Type.Fields[len(f.Type.Fields)-1]
		}
		return within && (project.Untyped(f) || hasUntypedAt(f.Type.Fields, strings.TrimSuffix(rest, ".")))
	})
}

// learn changes the table for the runs, and reports whether they are to be parsed again.
// Each call that says so has changed it, or has refused a record for good.
func (t *topic) learn(ctx context.Context, s *stream.Stream, layout *format.Layout, runs []*run) (again bool, err error) {
	l := t.lessonOf(layout, runs)
	changed := func() bool { return !reflect.DeepEqual(s.Layout().Schema, layout.Schema) }
	if len(l.runs) > 0 {
		// Someone else may have made the change that a record needs.
		if _, err := s.Refresh(ctx); err != nil || changed() {
			return true, err
		}
	}
	if len(t.evolved) > maxEvolved {
		clear(t.evolved)
	}
	for _, c := range l.types {
		if err := t.takeSchema(ctx, s, c.of); err != nil {
			return false, fmt.Errorf("partition %d, offset %d: the table cannot take the record's schema: %w", c.record.Partition, c.record.Offset, err)
		}
		t.evolved[c.of] = true
	}
	if changed() {
		return true, nil
	}
	if len(l.unknown) > 0 {
		if err := t.evolve(ctx, s, guessFrom(l.unknown)); changed() || err != nil && !isRefusal(err) {
			return true, err
		}
		// One record may be what keeps the others out.
		for _, c := range l.unknown {
			err := t.evolve(ctx, s, guessFrom([]*change{c}))
			if changed() || err != nil && !isRefusal(err) {
				return true, err
			}
			l.runs[c].refuse(c, cmp.Or(err, c.fault))
		}
		return true, nil
	}
	if l.misfit == nil {
		return false, nil
	}
	bad, _ := errors.AsType[*source.RowError](l.misfit.fault)
	misfit, _ := errors.AsType[*guess.Misfit](l.misfit.fault)
	err = widen(ctx, s, bad.Column, misfit.Needs)
	if err != nil && !isRefusal(err) || changed() {
		return true, err
	}
	l.runs[l.misfit].refuse(l.misfit, &source.RowError{Column: bad.Column, Err: cmp.Or(err, bad.Err)})
	return true, nil
}

// takeSchema gives the table the columns of a record's type.
func (t *topic) takeSchema(ctx context.Context, s *stream.Stream, of *message.Type) error {
	undeclared := slices.DeleteFunc(slices.Clone(s.Layout().Schema), func(f schema.Field) bool { return t.wanted.Definition.Schema.Index(f.Name) >= 0 })
	if column, given := of.Respelled(undeclared); given != "" {
		return option.Errorf("it has %s for the column %q, which would change its values; give the column that type with alter {retype-column}, "+
			"or to convert them name its own with {column-type}", given, column)
	}
	err := t.evolve(ctx, s, of.Columns())
	if isRefusal(err) {
		return option.Errorf("%w; alter {retype-column} can rewrite the table for a new type", err)
	}
	return err
}

// widen gives a column the type that a value needs or, if that would change a stored one, the type that this one needs.
func widen(ctx context.Context, s *stream.Stream, column string, needs schema.Type) error {
	err := s.Evolve(ctx, nil, map[string]schema.Type{column: needs})
	if stored, isStored := errors.AsType[*update.StoredError](err); isStored {
		if misfit, isMisfit := errors.AsType[*guess.Misfit](stored.Row); isMisfit {
			return s.Evolve(ctx, nil, map[string]schema.Type{column: misfit.Needs})
		}
	}
	return err
}

// maxEvolved bounds the memory of a topic in which every value has its own schema.
const maxEvolved = 10_000

func isRefusal(err error) bool {
	return errors.Is(err, stream.ErrInvalid) || errors.Is(err, format.ErrUnsupported) || errors.As(err, new(*update.StoredError))
}

// evolve gives the table the fields of a record, but for those whose types have been declared.
func (t *topic) evolve(ctx context.Context, s *stream.Stream, columns schema.Schema) error {
	declared := t.wanted.Definition.Schema
	columns = slices.DeleteFunc(columns, func(f schema.Field) bool {
		i := declared.Index(f.Name)
		return i >= 0 && !declared[i].Type.Nested()
	})
	if err := s.FillBlanks(ctx, columns); err != nil || t.NoEvolve {
		return err
	}
	return s.Evolve(ctx, columns, nil)
}
