package both

import (
	"context"

	"github.com/lakeweir/lakeweir/internal/table/format"
)

// New returns a table that does not exist yet, and its empty state, such that
// whatever defines it makes it of both formats.
func New(table *Table, empty format.Snapshot) (format.Table, format.Snapshot) {
	return founder{table}, vacancy{empty}
}

type founder struct{ *Table }

func (f founder) Latest(ctx context.Context) (format.Snapshot, error) {
	latest, err := f.Table.Latest(ctx)
	if err == nil && latest.Ref() == format.NoTable {
		latest = vacancy{latest}
	}
	return latest, err
}

func (f founder) Commit(ctx context.Context, base format.Snapshot, change *format.Change) (format.Commit, error) {
	if empty, creates := base.(vacancy); creates && change.Define != nil {
		founding := *change
		founding.Define = new(ofBoth(*change.Define))
		base, change = empty.Snapshot, &founding
	}
	return f.Table.Commit(ctx, base, change)
}

type vacancy struct{ format.Snapshot }

func (v vacancy) Propose(definition format.Definition) (*format.Layout, error) {
	return v.Snapshot.Propose(ofBoth(definition))
}

func ofBoth(definition format.Definition) format.Definition {
	definition.Format = format.Both
	return definition
}
