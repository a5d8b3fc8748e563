package keyed

import (
	"context"
	"reflect"

	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
)

// filesAtOnce hides the latency of an object store.
const filesAtOnce = 16

// matches is what the live rows of one of the table's files have in common with
// the incoming rows.
type matches struct {
	// file has the deletes that it had when these were true.
	file format.LiveFile
	// These are positions in the file: the rows that go, those of them that
	// another takes the place of, and the rows that stay because they are newer.
	replaced, updated, newer *dv.Set
	// These are incoming rows: the counterparts of updated and of newer.
	updating, late *dv.Set
}

func newMatches(file format.LiveFile) *matches {
	return &matches{file: file, replaced: dv.Of(), updated: dv.Of(), newer: dv.Of(), updating: dv.Of(), late: dv.Of()}
}

func (in *incoming) record(hits []hit, files []*matches) {
	for _, h := range hits {
		m, position := files[fileOf(h.old)], positionOf(h.old)
		if h.late {
			m.newer.Add(position)
			m.late.Add(h.incoming)
			continue
		}
		m.replaced.Add(position)
		if in.notesUpdates && !in.isKeyFile[fileOf(h.incoming)] {
			m.updated.Add(position)
			m.updating.Add(h.incoming)
		}
	}
}

// unseen returns the files that must be read. The matches of the others are
// brought up to date.
func (r *Resolver) unseen(ctx context.Context, layout *format.Layout, live []format.LiveFile) ([]format.LiveFile, error) {
	scanner, err := scan.New(r.env.Store, layout, scan.Options{Budget: r.env.Budget})
	if err != nil {
		return nil, err
	}
	known, err := parallel.Map(ctx, filesAtOnce, live, func(ctx context.Context, file format.LiveFile) (bool, error) {
		if m := r.seen[file.Path]; m != nil {
			return m.catchUp(ctx, scanner, file)
		}
		return false, nil
	})
	if err != nil {
		return nil, err
	}
	var unseen []format.LiveFile
	for i := range live {
		if !known[i] {
			unseen = append(unseen, live[i])
		}
	}
	return unseen, nil
}

// catchUp takes in what others have deleted from the file, and reports whether the
// matches still hold. They do not if rows came back, as after a restore, or if the
// fate of an incoming row hung on a row that went.
func (m *matches) catchUp(ctx context.Context, scanner *scan.Scanner, now format.LiveFile) (bool, error) {
	if reflect.DeepEqual(m.file.Deletes, now.Deletes) {
		return true, nil
	}
	if !reflect.DeepEqual(equalityDeletes(m.file), equalityDeletes(now)) {
		return false, nil
	}
	before, err := scanner.Deleted(ctx, m.file)
	if err != nil {
		return false, nil //nolint:nilerr // a vacuum may have taken the old deletes, and reading the file needs none
	}
	deleted, err := scanner.Deleted(ctx, now)
	if err != nil {
		return false, err
	}
	if before.AndCardinality(deleted) < before.GetCardinality() || deleted.Intersects(m.newer) || deleted.Intersects(m.updated) {
		return false, nil
	}
	m.replaced.AndNot(deleted)
	m.file = now
	return true, nil
}

func equalityDeletes(file format.LiveFile) (deletes []format.DeleteFile) {
	for _, d := range file.Deletes {
		if d.Kind == format.Equality {
			deletes = append(deletes, d)
		}
	}
	return deletes
}
