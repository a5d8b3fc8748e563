package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/live/postgres/pgrows"
	"github.com/lakeweir/lakeweir/internal/live/stream"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// apply makes a description that of the mirror, by its options. Those for columns
// hold from then on, whether or not they are given again.
func (m *mirror) apply(d *description) *description {
	hidden := m.follower.hide(d.OID, nil)
	excluded := slices.Concat(m.follower.ExcludeColumns, m.wanted.ExcludeColumns, m.binding.excluding(nil))
	denials := faults{d.denial}
	all := d.Columns
	d.Columns = nil
	for _, c := range all {
		if slices.Contains(hidden, c.Number) || slices.Contains(excluded, c.Name) {
			d.Hidden = append(d.Hidden, column{Number: c.Number, Name: c.Name})
			denials.when(slices.Contains(d.Key, c.Number), "column %q is part of the key of %s, and so cannot be excluded", c.Name, m.name)
			continue
		}
		var was column
		if m.binding != nil && m.binding.OID == d.OID {
			was, _ = m.binding.column(c.Number)
		}
		c.AsText = was.AsText || slices.Contains(m.wanted.TextColumns, c.Name) || c.Type.Dimensions > 0 && slices.Contains(d.Key, c.Number)
		d.Columns = append(d.Columns, c)
	}
	m.follower.hide(d.OID, d.Hidden)
	for _, c := range d.withheld {
		if !slices.Contains(hidden, c.Number) && !slices.Contains(excluded, c.Name) {
			denials = append(denials, option.Errorf("the server does not send the generated column %q of %s, so its mirror would lack it; "+
				"to go without, give {exclude-columns '%[2]s=%s'} to each run", c.Name, m.name, schema.QuoteName(c.Name)))
		}
	}
	denials.when(len(all) > 0 && len(d.Columns) == 0, "every column of %s is excluded", m.name)
	if d.Inherited && !m.follower.selection.alone[m.name] {
		denials = append(denials, option.Errorf("other tables inherit from %s, so its mirror would lack rows that SELECT gives; "+
			"follow those by their own names, and its own rows with {tables 'ONLY %[1]s'}", m.name))
	}
	denials.when(d.ours && d.Membership == 0 && m.binding != nil && m.binding.Narrowed && m.binding.OID == d.OID,
		"%s was published with a row filter or a column list; add it to the publication again as it should be, or remove its mirror", m.name)
	d.denial = errors.Join(denials...)
	return d
}

// hide notes excluded columns of a source table, and returns the numbers of all.
func (f *Follower) hide(oid uint32, columns []column) []int {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range columns {
		if !slices.Contains(f.hidden[oid], c.Number) {
			f.hidden[oid] = append(f.hidden[oid], c.Number)
		}
	}
	return f.hidden[oid]
}

// try finds out, without writing, whether the table can be as its source and its options
// say. If not, it sets unfit.
func (m *mirror) try(ctx context.Context, d *description) error {
	opened, err := m.handle.LatestOrNew(ctx, m.wanted.Format)
	if err != nil {
		return m.explain(err)
	}
	err = m.checkPlace(opened)
	if err == nil {
		options := txn.Options{Definition: m.wanted.Definition, Mode: format.Overwrite}
		if m.stale != "" {
			options = m.overwrite(opened, &binding{shape: d.shape})
		}
		options.Token = &format.Token{App: stream.TokenApp, N: math.MaxInt64}
		_, err = txn.Begin(ctx, opened, options)
	}
	if passing(err) || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	m.unfit = m.explain(err)
	if m.stale != "" {
		m.tried = d.signature()
	}
	return nil
}

// checkPlace refuses to replace a table that is not this one's mirror.
func (m *mirror) checkPlace(opened table.Opened) error {
	was, err := bindingOf(opened)
	if err != nil || was == nil {
		m.binding = nil
		return err
	}
	if m.binding == nil || m.stream.Load() == nil {
		m.binding = was
	}
	if other := opened.Snapshot.Layout().Properties[commit.MirrorProperty]; other != "" && other != mirrorOf(m.name) {
		return fmt.Errorf("%s is the mirror of the %s; move it away, or choose another place", opened.Name, other)
	}
	return nil
}

// overwrite returns the options of a copy that gives the table a new binding.
func (m *mirror) overwrite(opened table.Opened, next *binding) txn.Options {
	definition := format.Definition{PositionDeletes: true}
	layout := opened.Snapshot.Layout()
	if layout != nil {
		definition = layout.Definition()
	}
	wanted, properties := m.wanted.Definition, map[string]string{}
	maps.Copy(properties, definition.Properties)
	maps.Copy(properties, wanted.Properties)
	maps.Copy(properties, next.properties(m.name))
	definition.Properties, definition.Rewritten = properties, true
	definition.FormatVersion = cmp.Or(wanted.FormatVersion, definition.FormatVersion)
	definition.PartitionBy = cmp.Or(wanted.PartitionBy, definition.PartitionBy)
	definition.SortBy = cmp.Or(wanted.SortBy, definition.SortBy)
	definition.Schema, definition.Key = m.fields(layout, next), nil
	for _, number := range next.Key {
		c, _ := next.column(number)
		definition.Key = append(definition.Key, schema.QuoteName(c.Name))
	}
	return replacing(definition, next, "copy")
}

// replacing returns the options of a write of all rows, at a binding's position.
func replacing(definition format.Definition, next *binding, label string) txn.Options {
	return txn.Options{
		Definition: definition, Redefine: true, Mode: format.Overwrite, KeysUnique: true, Label: label,
		Token: &format.Token{App: stream.TokenApp, N: next.tokenOf(next.Copied)},
	}
}

// fields returns the table's for a binding.
// Only a new table's key is required, since no field can become so.
func (m *mirror) fields(layout *format.Layout, next *binding) schema.Schema {
	var fields schema.Schema
	for _, c := range next.Columns {
		inKey := slices.Contains(next.Key, c.Number)
		field := schema.Field{Name: c.Name, Type: c.target(), Required: inKey && layout == nil}
		if layout != nil {
			field = m.continuing(layout, field)
			field.Required = field.Required && inKey
		}
		fields = append(fields, field)
	}
	if layout != nil {
		for _, field := range layout.Schema {
			if layout.Rows.Generated[field.ID] != "" {
				fields = append(fields, field)
			}
		}
	}
	return fields
}

// continuing returns the table's field in place of a new one, where it can stand for that.
func (m *mirror) continuing(layout *format.Layout, field schema.Field) schema.Field {
	at := layout.Schema.Index(field.Name)
	was := slices.IndexFunc(m.binding.Columns, func(c column) bool { return c.Name == field.Name })
	if at < 0 || was < 0 {
		return field
	}
	stored := layout.Schema[at]
	switch {
	case m.binding.Columns[was].target().Equal(field.Type):
		return stored
	case !layout.Files.FieldIDs && !stored.Type.Nested() && !field.Type.Nested():
		// To drop it and add another would take column mapping, which some readers lack.
		stored.Type = field.Type
		return stored
	default:
		return field
	}
}

// columnsIn returns the source's columns with the types that the table stores them as.
func (s *shape) columnsIn(layout *format.Layout) ([]pgrows.Column, error) {
	columns := make([]pgrows.Column, len(s.Columns))
	for i, c := range s.Columns {
		at := layout.Schema.Index(c.Name)
		if at < 0 {
			return nil, option.Errorf("column %q was removed from the table at %s; run once with {copy-again}", c.Name, layout.Location)
		}
		field := layout.Schema[at]
		partitions := func(p partition.Field) bool { return p.Source == field.ID }
		columns[i] = pgrows.Column{
			Name: c.Name, Source: c.Type, Target: storedAs(c.target(), field.Type),
			NotEmpty: layout.Rows.NoEmptyPartitionValue && slices.ContainsFunc(layout.Spec.Fields, partitions),
		}
	}
	return columns, nil
}

// storedAs follows a format that has a string in place of a type. Any other
// difference, such as a column that a user has widened, is left to the cast.
func storedAs(natural, stored schema.Type) schema.Type {
	switch {
	case stored.Kind == schema.String:
		return stored
	case natural.Kind == schema.List && stored.Kind == schema.List:
		return schema.ListOf(schema.Field{Type: storedAs(natural.Fields[0].Type, stored.Fields[0].Type)})
	default:
		return natural
	}
}
