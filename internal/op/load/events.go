package load

import (
	"errors"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/file/input"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// expectEvents tells an input of events, before it is opened, what the table is like.
func (l *loader) expectEvents(opened table.Opened) error {
	o := l.options.Txn
	if l.Options.Events == nil {
		return nil
	}
	events := input.Events{Envelope: l.Options.Events.Envelope, Columns: o.Definition.Schema, Order: o.OrderColumn}
	events.Key = lists.Map(o.Definition.Key, func(name string) string { return strings.Join(schema.SplitName(name), ".") })
	if layout := opened.Snapshot.Layout(); opened.Exists() {
		events.Columns = layout.Schema
		if layout.OrderColumn != 0 {
			events.Order = layout.Schema.NameOf(layout.OrderColumn)
		}
		if len(layout.Key) > 0 {
			events.Key = lists.Map(layout.Key, layout.Schema.NameOf)
		}
	}
	l.Options.Events = &events
	switch {
	case len(events.Key) == 0:
		return option.Errorf("events of change need the columns that identify a row; name them with {key}")
	case o.DeleteColumn != "" || o.Mode != "" && o.Mode != format.Upsert && o.Mode != format.Overwrite:
		return option.Errorf("events of change say themselves what becomes of a row; leave out {mode} and {delete-column}")
	case l.options.RunParts != nil:
		return errors.New("events of change are applied in their order, so a cluster cannot divide them; load them on one machine")
	default:
		return nil
	}
}

// applyEvents makes a write that of the rows which the input's events have become.
func (l *loader) applyEvents(o *txn.Options) error {
	if l.Options.Events == nil {
		return nil
	}
	changes := l.input.Changes()
	if l.input.Schema().Index(input.DeletedColumn) >= 0 {
		o.DeleteColumn = input.DeletedColumn
	}
	if changes.Truncates {
		o.Mode, o.AllowEmpty = format.Overwrite, true
	}
	switch {
	case !changes.Keeps:
	case o.Mode == format.Overwrite:
		return option.Errorf("an event lacks a value, which a load that replaces all rows cannot keep; " +
			"load the events up to the truncation by themselves, and the rest without {mode overwrite}")
	case o.MissingColumns == format.NullMissing:
		return option.Errorf("an event lacks a value that is to stay; leave out {missing-columns null}")
	default:
		o.Partial = o.MissingColumns == ""
	}
	return nil
}
