package keyed

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// Which row a new one replaces is known only at the commit, when it is written already. So
// where rows have ids, its file is written again, with a column of them. The rows keep
// their order, which lets the other columns be copied as they are.

// These stand in the place of a new row's id, and are above all real ones.
const (
	// inserted is a row that replaces none, and withoutID one that replaces a row that has no id yet.
	inserted  rowID = math.MaxUint64
	withoutID rowID = inserted - 1
)

// keepIDs gives the updated rows of an edit the ids of those that they replace, if rows have ids.
func keepIDs(ctx context.Context, env table.Env, base format.Snapshot, key []int, edit update.Edit, editor *update.Editor) (Settled, error) {
	s := Settled{Edit: edit}
	if edit.Layout.Lineage == nil || len(edit.Updated) == 0 {
		return s, nil
	}
	k := &idKeeper{
		reader: reader{env: env, layout: edit.Layout, rules: Rules{Key: key}},
		editor: editor, stored: edit.Updated.Among(edit.Live), replaced: edit.Updated, dead: update.Rows{},
	}
	var updating []format.DataFile
	s.Add, s.Deletes = nil, update.Rows{}
	s.Deletes.Merge(edit.Deletes)
	for _, file := range edit.Add {
		if edit.Updated[file.Path] == nil {
			s.Add = append(s.Add, file)
			continue
		}
		updating = append(updating, file)
		k.dead.Merge(update.Rows{file.Path: edit.Deletes[file.Path]})
	}
	s.spend(updating)
	firstIDs := lists.Map(k.stored, func(f format.LiveFile) int64 { return f.FirstRowID })
	made, err := update.Make(editor, base.Ref(), edit.Layout, []any{edit.Updated, k.dead, firstIDs}, func() (folded, []format.DataFile, error) {
		err := k.run(ctx, updating)
		return k.made, k.made.Files, err
	})
	s.Add = append(s.Add, made.Files...)
	s.Updated.Merge(made.Updated)
	return s, err
}

type idKeeper struct {
	reader
	editor *update.Editor
	// stored lists the files of the table that have some of the rows in replaced.
	stored   []format.LiveFile
	replaced update.Rows
	// dead has the new rows that are left out.
	dead update.Rows

	mu   sync.Mutex // guards made.Updated
	made folded
}

// stretch is consecutive rows of a new file, with an id for each.
type stretch struct {
	file  format.DataFile
	start int64
	ids   []rowID
}

// run takes as many rows at a time as there is memory for the ids of.
func (k *idKeeper) run(ctx context.Context, files []format.DataFile) error {
	const idBytes = 8
	k.made.Updated = update.Rows{}
	room := max(k.env.Budget.Reservable()/4/idBytes, 1)
	for start := int64(0); len(files) > 0; {
		var stretches []stretch
		var rows int64
		for len(files) > 0 && rows < room {
			count := min(files[0].Rows-start, room-rows)
			stretches = append(stretches, stretch{files[0], start, slices.Repeat([]rowID{inserted}, int(count))})
			rows, start = rows+count, start+count
			if start == files[0].Rows {
				files, start = files[1:], 0
			}
		}
		k.env.Budget.Reserve(rows * idBytes)
		err := k.rewrite(ctx, stretches)
		k.env.Budget.Release(rows * idBytes)
		if err != nil {
			k.env.Discard(ctx, format.Paths(k.made.Files)...)
			return err
		}
	}
	return nil
}

func (k *idKeeper) rewrite(ctx context.Context, stretches []stretch) error {
	files, err := k.findIDs(ctx, stretches)
	if err != nil {
		return err
	}
	job := k.editor.Job(k.layout, nil)
	job.Projected, job.Extra = true, schema.Schema{k.layout.Lineage.RowID}
	scanner, err := scan.New(k.env.Store, k.layout, scan.Options{
		Origin: true, Dictionaries: true, Copy: job.CopyingFrom(files...), Budget: k.env.Budget,
	})
	if err != nil {
		return err
	}
	job.Carried, job.Observe = scanner.OriginColumn(), func(path string, first int64, rows arrow.RecordBatch) error {
		k.noteUpdates(stretches, path, first, rows)
		return nil
	}
	like := slices.Concat(k.layout.Schema, job.Extra, job.Carried).Arrow()
	job.Source = source.Map(scanner.Source(files), func(b source.Batch, emit func(source.Batch) error) error {
		columns := slices.Clone(b.Rows.Columns())
		for _, column := range columns {
			column.Retain()
		}
		return b.EmitAs(batch.New(like, slices.Insert(columns, len(columns)-1, idsOf(stretches, b.Rows)), int(b.Rows.NumRows())), emit)
	})
	ctx, closeFiles := context.WithCancel(ctx)
	defer closeFiles()
	written, err := pipeline.Run(ctx, job)
	k.made.Files = append(k.made.Files, written.Files...)
	return err
}

// findIDs fills in the ids, and returns the files with only the live rows of the stretches.
func (k *idKeeper) findIDs(ctx context.Context, stretches []stretch) ([]format.LiveFile, error) {
	var task Task
	others := update.Rows{}
	for _, s := range stretches {
		task.Files = append(task.Files, s.file)
		others.Merge(update.Rows{s.file.Path: k.dead[s.file.Path]})
		others.Of(s.file.Path).AddRange(0, uint64(s.start))
		others.Of(s.file.Path).AddRange(uint64(s.start)+uint64(len(s.ids)), uint64(s.file.Rows))
	}
	in, err := newIncoming(k.reader, []Task{task}, others)
	if err != nil {
		return nil, err
	}
	defer in.close()
	if err := in.load(ctx); err != nil {
		return nil, err
	}
	old := k.reader
	old.only, old.byID = k.replaced, true
	return in.files, in.match(ctx, old, k.stored, nil, func(hits []hit) error {
		for _, h := range hits {
			// If the table has a key twice, the older id goes on.
			id := idAt(stretches, scan.Origin(h.incoming))
			*id = min(*id, h.old)
		}
		return nil
	})
}

func idAt(stretches []stretch, row scan.Origin) *rowID {
	s := &stretches[row.File()]
	return &s.ids[row.Position()-s.start]
}

// idsOf returns the ids of rows that end in their origins.
func idsOf(stretches []stretch, rows arrow.RecordBatch) arrow.Array {
	origins, release := scan.Origins(rows)
	defer release()
	ids := array.NewInt64Builder(memory.DefaultAllocator)
	defer ids.Release()
	ids.Reserve(len(origins))
	for _, origin := range origins {
		if id := *idAt(stretches, origin); id < withoutID {
			ids.UnsafeAppend(int64(id))
		} else {
			ids.UnsafeAppendBoolToBitmap(false)
		}
	}
	return ids.NewArray()
}

// noteUpdates tells the change feed where the updated rows have gone.
func (k *idKeeper) noteUpdates(stretches []stretch, path string, first int64, rows arrow.RecordBatch) {
	if k.layout.ChangeFeed == "" {
		return
	}
	origins, release := scan.Origins(rows)
	defer release()
	k.mu.Lock()
	defer k.mu.Unlock()
	for i, origin := range origins {
		if *idAt(stretches, origin) != inserted {
			k.made.Updated.Of(path).Add(uint64(first) + uint64(i))
		}
	}
}
