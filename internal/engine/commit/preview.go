package commit

import (
	"context"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// preview has the layout and the files that a change would leave. All else is as before it.
type preview struct {
	format.Snapshot
	ref    format.Ref
	layout *format.Layout
	change *format.Change
}

func previewOf(ctx context.Context, table format.Table, base format.Snapshot, change *format.Change) (p *preview, err error) {
	p = &preview{Snapshot: base, layout: base.Layout(), change: change}
	p.ref = format.Ref{TableID: base.Ref().TableID, Version: base.Ref().Version + 1}
	switch {
	case change.Define != nil:
		p.layout, err = base.Propose(*change.Define)
	case change.Operation == format.Restore:
		p.layout, err = base.Revert(ctx, change.Takes.Ref)
	}
	if err == nil && change.Takes != nil {
		p.ref.Version = max(p.ref.Version, change.Takes.Version+1)
		p.Snapshot, err = table.At(ctx, change.Takes.Number())
	}
	return p, err
}

func (p *preview) Ref() format.Ref        { return p.ref }
func (p *preview) Layout() *format.Layout { return p.layout }

func (p *preview) Files(ctx context.Context, query format.FileQuery) (files []format.LiveFile, err error) {
	if p.change.Define != nil {
		query = format.FileQuery{} // The table's statistics may be in other terms.
	}
	if p.Snapshot.Ref() != format.NoTable {
		if files, err = p.Snapshot.Files(ctx, query); err != nil {
			return nil, err
		}
	}
	removed := lists.Set(p.change.Remove, func(f format.LiveFile) string { return f.Path })
	files = slices.DeleteFunc(slices.Clone(files), func(f format.LiveFile) bool { return removed[f.Path] })
	for _, added := range p.change.Add {
		files = append(files, format.LiveFile{DataFile: added, Sequence: p.ref.Version, FirstRowID: schema.Unknown})
	}
	marked := make(map[string]*dv.Set, len(p.change.Deletes))
	for _, deletes := range p.change.Deletes {
		marked[deletes.File.Path] = deletes.Rows
	}
	for i := range files {
		if files[i], err = files[i].Without(marked[files[i].Path]); err != nil {
			return nil, err
		}
	}
	return files, nil
}
