package load

import (
	"cmp"
	"context"

	"github.com/lakeweir/lakeweir/internal/file/input"
	"github.com/lakeweir/lakeweir/internal/op/loaded"
	"github.com/lakeweir/lakeweir/internal/op/txn"
	"github.com/lakeweir/lakeweir/internal/table"
)

// Mark puts files in the table's list without loading them, and starts the list if need be.
func Mark(ctx context.Context, handle *table.Handle, o Options, n NewFiles) (Summary, error) {
	if err := n.check(o); err != nil {
		return Summary{}, err
	}
	opened, err := handle.Latest(ctx)
	if err != nil {
		return Summary{}, err
	}
	st := handle.Env().Store
	found, err := input.Find(ctx, st, o.Names, o.Options.Choice)
	if err != nil {
		return Summary{}, err
	}
	list, err := loaded.Read(ctx, opened.Env.Store, opened.Snapshot, nil)
	if err != nil {
		return Summary{}, err
	}
	s := sifter{NewFiles: NewFiles{Changed: LoadChanged, MinAge: n.MinAge}, store: st, list: list, marks: true}
	unmarked, err := s.sift(ctx, candidatesOf(found))
	if err != nil {
		return Summary{}, err
	}
	for _, c := range unmarked.fresh {
		c.entry.Fate = loaded.Marked
	}
	entries, err := entriesOf(ctx, st, unmarked.fresh, loaded.Whole)
	if err != nil {
		return Summary{}, err
	}
	options := txn.Options{Definition: o.Txn.Definition, Mode: o.Txn.Mode, Engine: o.Txn.Engine, Label: cmp.Or(o.Txn.Label, "mark-loaded")}
	result, err := note(ctx, opened, options, &loaded.Record{Entries: entries, MakesWhole: true})
	return Summary{
		Report: result.Report(), Commits: 1, BadFiles: []string{},
		FilesLoaded: int64(len(entries)), FilesSkipped: int64(len(found) - len(entries)),
	}, err
}
