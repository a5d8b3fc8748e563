package update

import (
	"context"
	"slices"

	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// ChangeType follows the table's columns, and has one of the types of change.
var ChangeType = schema.Field{Name: "_change_type", Type: schema.Of(schema.String)}

// The types of change.
const (
	Inserted  = "insert"
	Deleted   = "delete"
	Preimage  = "update_preimage"
	Postimage = "update_postimage"
)

// feed holds, for each type of change, files in which just its rows are live.
type feed map[string][]format.LiveFile

// needsFeed is false where readers can tell the changes from whole files.
func (d *draft) needsFeed() bool {
	if d.Layout.ChangeFeed == "" || d.options.SameData {
		return false
	}
	return len(d.change.Deletes) > 0 || slices.ContainsFunc(d.cuts, func(c *cut) bool {
		return !c.added && c.lost() > 0 && (c.left() > 0 || d.Updated[c.file.Path] != nil)
	})
}

func (d *draft) writeFeed(ctx context.Context) error {
	if !d.needsFeed() {
		return nil
	}
	changes := feed{Deleted: slices.Clone(d.Remove)}
	for _, c := range d.cuts {
		if err := changes.add(c, d.Updated[c.file.Path]); err != nil {
			return err
		}
	}
	made, err := d.made.obtain(d.Layout, changes, func(p *product) (err error) {
		p.files, err = d.copyChanges(ctx, changes)
		return err
	})
	if err == nil {
		d.change.Feed = made.files
	}
	return err
}

func (f feed) add(c *cut, updated *dv.Set) error {
	changed, plainType, updateType := dv.Of(), Deleted, Preimage
	if c.deleted != nil {
		changed.Or(c.deleted)
	}
	if c.added {
		changed.Flip(0, uint64(c.before.Rows))
		plainType, updateType = Inserted, Postimage
	}
	if updated != nil {
		updated = updated.Clone()
		updated.And(changed)
		changed.AndNot(updated)
		if err := f.addRows(updateType, c, updated); err != nil {
			return err
		}
	}
	return f.addRows(plainType, c, changed)
}

// addRows takes over a set of live rows.
func (f feed) addRows(kind string, c *cut, rows *dv.Set) error {
	if rows.IsEmpty() {
		return nil
	}
	file := c.file
	file.Deletes, file.Stats = nil, ""
	rows.Flip(0, uint64(c.before.Rows))
	file, err := Without(file, rows)
	f[kind] = append(f[kind], file)
	return err
}

func (d *draft) copyChanges(ctx context.Context, changes feed) ([]format.DataFile, error) {
	scanner, err := scan.New(d.env.Store, d.Layout, scan.Options{Dictionaries: true, Budget: d.env.Budget})
	if err != nil {
		return nil, err
	}
	columns := append(slices.Clone(d.Layout.Schema), ChangeType).Arrow()
	var sources []source.Source
	for _, kind := range []string{Deleted, Preimage, Postimage, Inserted} {
		label := func(b source.Batch, emit func(source.Batch) error) error {
			return b.EmitAs(batch.Extend(columns, b.Rows, batch.Repeat(ChangeType, schema.BytesValue(kind), int(b.Rows.NumRows()))), emit)
		}
		sources = append(sources, source.Map(scanner.Source(changes[kind]), label))
	}
	ctx, closeFiles := context.WithCancel(ctx)
	defer closeFiles()
	job := d.job(source.Concat(sources...))
	job.Folder, job.Extra, job.Order = d.Layout.ChangeFeed, schema.Schema{ChangeType}, &format.Order{}
	written, err := pipeline.Run(ctx, job)
	return written.Files, err
}
