package compact

import (
	"cmp"
	"context"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/write"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// PurgeMark is in the names of the files that a Purge writes.
const PurgeMark = "-purged-"

// Purge rewrites files without some rows, in one commit of the operation Erase, which it
// makes even without files. Like a compaction it carries over what others delete meanwhile.
// It writes no change feed, since that would hold the rows.
type Purge struct {
	Files []format.LiveFile
	Rows  update.Rows
	// Tokens returns those for an attempt at the commit.
	Tokens func(context.Context, format.Snapshot, *update.Editor) ([]format.Token, error)
}

// Run leaves alone a file that another writer has replaced meanwhile.
func (p *Purge) Run(ctx context.Context, opened table.Opened) (Committed, error) {
	layout := opened.Snapshot.Layout()
	groups := make([]*Group, len(p.Files))
	for i, file := range p.Files {
		survivors, err := update.Without(file, p.Rows[file.Path])
		if err := cmp.Or(err, commit.AllowRemoval(layout)); err != nil {
			return Committed{}, err
		}
		groups[i] = &Group{
			ID: uuid.NewString(), Mark: PurgeMark[1 : len(PurgeMark)-1], Layout: layout, Files: []format.LiveFile{survivors},
			TargetSize: cmp.Or(layout.Files.TargetSize, write.DefaultTargetSize),
		}
	}
	c := &compaction{opened: opened}
	results, err := c.runHere(ctx, groups, nil)
	if err != nil {
		return Committed{}, err
	}
	for i, result := range results {
		result.Inputs[0].Deletes, result.withheld = p.Files[i].Deletes, p.Rows[p.Files[i].Path]
	}
	return c.commitPart(ctx, results, p)
}

// liveRows counts the rows that some of the files lose, and had not lost before.
func (p *Purge) liveRows(ctx context.Context, env table.Env, layout *format.Layout, files []format.LiveFile) (count int64, err error) {
	reader, err := update.NewGoneReader(env, layout)
	if err != nil {
		return 0, err
	}
	for _, file := range files {
		gone, err := reader.Read(ctx, file)
		if err != nil {
			return 0, err
		}
		rows := p.Rows[file.Path].Clone()
		rows.AndNot(gone.All)
		count += int64(rows.GetCardinality())
	}
	return count, nil
}
