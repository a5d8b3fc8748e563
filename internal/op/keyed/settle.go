package keyed

import (
	"context"

	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
)

// Settled is an edit that leaves one row of each key.
type Settled struct {
	update.Edit
	// Spent lists the tasks' files whose rows Add has in others.
	Spent []string
	// Merged counts the rows of those files, and the patches, that Add has no row for.
	Merged int64
}

// Settle is Resolve, and then writes what the tasks could not: the whole rows that their
// patches come to, and, where rows have ids, updated rows under the ids that they had.
func (r *Resolver) Settle(ctx context.Context, q Question, editor *update.Editor) (Settled, error) {
	if q.Rules.Patch {
		return r.settlePatches(ctx, q, editor)
	}
	answer, err := r.Resolve(ctx, q)
	if err != nil {
		return Settled{}, err
	}
	edit := update.Edit{Layout: q.Layout, Deletes: answer.Deletes, Updated: answer.Updated, Live: answer.Live}
	for _, task := range q.Tasks {
		edit.Add = append(edit.Add, task.Files...)
	}
	// A write that deletes rows by their positions may add their new versions.
	if q.Refuse && len(q.Deleted) > 0 && ShowsUpdates(q.Layout) && q.Snapshot != nil && q.Snapshot.Ref() != format.NoTable {
		if edit.Live, err = q.Snapshot.Files(ctx, format.FileQuery{}); err != nil {
			return Settled{}, err
		}
		return AsUpdates(ctx, r.env, q.Snapshot, edit, editor)
	}
	return keepIDs(ctx, r.env, q.Snapshot, q.Rules.Key, edit, editor)
}

// AsUpdates makes an update of each row that an edit deletes, and adds again under the
// same key. The edit has its Layout set, and builds on base.
func AsUpdates(ctx context.Context, env table.Env, base format.Snapshot, edit update.Edit, editor *update.Editor) (_ Settled, err error) {
	if !ShowsUpdates(edit.Layout) || len(edit.Layout.Key) == 0 || len(edit.Add) == 0 {
		return Settled{Edit: edit}, nil
	}
	if edit.Updated, err = pair(ctx, env, edit); err != nil {
		return Settled{}, err
	}
	return keepIDs(ctx, env, base, edit.Layout.Key, edit, editor)
}

// ShowsUpdates reports whether readers of a table can tell an update from a delete and an insert.
func ShowsUpdates(layout *format.Layout) bool {
	return layout.ChangeFeed != "" || layout.Lineage != nil
}

// pair returns the Updated of an edit whose Layout has a key: each deleted row whose key an
// added row has, and that row. Of the table it reads only the keys of the deleted rows.
func pair(ctx context.Context, env table.Env, edit update.Edit) (update.Rows, error) {
	keys := reader{env: env, layout: edit.Layout, rules: Rules{Key: edit.Layout.Key}}
	in, err := newIncoming(keys, []Task{{Files: edit.Add}}, edit.Deletes)
	if err != nil {
		return nil, err
	}
	defer in.close()
	if err := in.load(ctx); err != nil {
		return nil, err
	}
	keys.only = edit.Deletes
	files, updated, updating := edit.Deletes.Among(edit.Live), update.Rows{}, dv.Of()
	err = in.match(ctx, keys, files, nil, func(hits []hit) error {
		for _, h := range hits {
			updated.Of(files[fileOf(h.old)].Path).Add(positionOf(h.old))
			updating.Add(h.incoming)
		}
		return nil
	})
	byPath(updating, in.path, updated)
	return updated, err
}

func (r *Resolver) settlePatches(ctx context.Context, q Question, editor *update.Editor) (Settled, error) {
	byKey := q
	byKey.Rules.Order = 0
	answer, err := r.Resolve(ctx, byKey)
	if err != nil {
		return Settled{}, err
	}
	stored := update.Rows{}
	for i := range answer.Live {
		path := answer.Live[i].Path
		stored.Merge(update.Rows{path: r.seen[path].replaced})
	}
	s := Settled{Edit: update.Edit{Deletes: update.Rows{}, Updated: update.Rows{}, Live: answer.Live}}
	s.Deletes.Merge(q.Deleted)
	err = s.fold(ctx, r.env, q, stored, editor)
	return s, err
}

// fold sorts the tasks' rows together with the stored rows of their keys, and puts what
// each key comes to in the place of the tasks' files.
func (s *Settled) fold(ctx context.Context, env table.Env, q Question, stored update.Rows, editor *update.Editor) error {
	t, err := tombstonesOf(ctx, q, q.Snapshot)
	if err != nil {
		return err
	}
	inputs := []any{stored, q.Deleted, t.Files}
	made, err := update.Make(editor, q.Snapshot.Ref(), q.Layout, inputs, func() (folded, []format.DataFile, error) {
		p := newPatcher(env, q, stored.Among(s.Live))
		defer p.close()
		err := p.run(ctx, stored, q.tombstoneFiles(t.Files), editor.Job(q.Layout, nil))
		return p.folded, p.Files, err
	})
	if err != nil {
		return err
	}
	s.Add, s.Merged = append(s.Add, made.Files...), made.Superseded
	s.Deletes.Merge(made.Deletes)
	s.Updated.Merge(made.Updated)
	for _, task := range q.Tasks {
		s.spend(task.Files)
	}
	return nil
}

// spend notes that the live rows of some files are written again.
func (s *Settled) spend(files []format.DataFile) {
	for _, path := range format.Paths(files) {
		if lost := s.Deletes[path]; lost != nil {
			s.Merged += int64(lost.GetCardinality())
		}
		delete(s.Deletes, path)
		s.Spent = append(s.Spent, path)
	}
}
