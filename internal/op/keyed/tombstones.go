package keyed

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// A tombstone is the key and the order value of a delete. It stands in for the deleted
// row when a later write asks whether its own is late. Tombstones are in files that a
// token names, so they are committed with their deletes, and go back with the table.
const (
	// TombstoneApp is the application of that token.
	TombstoneApp     = "lakeweir.deleted-keys"
	tombstoneVersion = 1
	// Files of tombstones are merged while they span no more than this part of the retention.
	periodsPerRetention = 4
)

// tombstones is the token's payload.
type tombstones struct {
	Version int `json:"version"`
	// Columns spells the key and the order column. Under others the files mean nothing.
	Columns string `json:"columns"`
	// Files are oldest first.
	Files []tombstoneFile `json:"files"`

	last int64 // the token's number
	// outdated is set if the token names files that Files has lost.
	outdated bool
}

type tombstoneFile struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	Rows int64  `json:"rows"`
	// Oldest and Newest are when its deletes were committed, in Unix seconds.
	Oldest int64 `json:"oldest"`
	Newest int64 `json:"newest"`
}

func parseTombstones(payload []byte) (stored tombstones, _ error) {
	if err := json.Unmarshal(payload, &stored); err != nil || stored.Version != tombstoneVersion {
		return tombstones{}, fmt.Errorf("the table's record of deleted keys is %w by this release; upgrade lakeweir", format.ErrUnsupported)
	}
	return stored, nil
}

// tombstonesOf returns those that count for a write. base is the table that it builds on.
func tombstonesOf(ctx context.Context, q Question, base format.Snapshot) (tombstones, error) {
	t := tombstones{Version: tombstoneVersion}
	// An overwrite, which has no Snapshot, starts the table anew whatever its rules are.
	if q.Rules.Order == 0 && q.Snapshot != nil {
		return t, nil
	}
	for _, column := range q.Rules.Columns(q.Layout) {
		t.Columns += fmt.Sprintf("%d %s;", column.ID, column.Type)
	}
	if base == nil || base.Ref() == format.NoTable {
		return t, nil
	}
	position, err := base.Position(ctx, TombstoneApp)
	t.last = max(position.N, position.Undone, 0)
	if err != nil || len(position.Payload) == 0 {
		return t, err
	}
	stored, err := parseTombstones(position.Payload)
	if err != nil {
		return t, err
	}
	cutoff, fits := time.Now().Add(-q.Layout.Retention).Unix(), stored.readAs(q.Rules.Columns(q.Layout))
	for _, file := range stored.Files {
		if fits && file.Newest >= cutoff && q.Snapshot != nil {
			t.Files = append(t.Files, file)
		}
	}
	t.outdated = len(t.Files) < len(stored.Files)
	return t, nil
}

// readAs reports whether the files have these columns, or the same ones before they were widened.
func (t tombstones) readAs(columns schema.Schema) bool {
	spelled := strings.Split(strings.TrimSuffix(t.Columns, ";"), ";")
	return slices.EqualFunc(spelled, columns, func(text string, column schema.Field) bool {
		typeName, sameID := strings.CutPrefix(text, strconv.Itoa(column.ID)+" ")
		was, err := schema.ParseType(typeName)
		return sameID && (typeName == column.Type.String() || err == nil && schema.Widens(was, column.Type))
	})
}

// tombstoneLayout returns the layout of their files.
func (q Question) tombstoneLayout() *format.Layout {
	layout := Rules{Key: q.Rules.Key, Order: q.Rules.Order}.keyFiles(q.Layout)
	layout.Files.Folder, layout.Files.RandomPrefix = store.Join(layout.Location, format.PositionsFolder), false
	return layout
}

func (q Question) tombstoneFiles(described []tombstoneFile) []format.LiveFile {
	files := make([]format.LiveFile, len(described))
	for i, file := range described {
		path := store.Join(q.Layout.Location, format.PositionsFolder, file.Name)
		files[i] = update.Pending(format.DataFile{Path: path, Size: file.Size, Rows: file.Rows})
	}
	return files
}

// buried returns the incoming rows that are late for a delete. Where the table has
// a row of the key again, that decides.
func (r *Resolver) buried(ctx context.Context, q Question, live []format.LiveFile) (*dv.Set, error) {
	late, in := dv.Of(), r.incoming
	t, err := tombstonesOf(ctx, q, q.Snapshot)
	if err != nil || len(t.Files) == 0 || len(in.files) == 0 {
		return late, err
	}
	stones := reader{env: r.env, layout: q.tombstoneLayout(), rules: q.Rules}
	err = in.match(ctx, stones, q.tombstoneFiles(t.Files), in.prune, func(hits []hit) error {
		for _, h := range hits {
			if h.late {
				late.Add(h.incoming)
			}
		}
		return nil
	})
	for i := range live {
		late.AndNot(r.seen[live[i].Path].updating)
	}
	return late, err
}

// Tombstones returns the files of the deletes that a table remembers, and their layout.
func Tombstones(ctx context.Context, snapshot format.Snapshot) (*format.Layout, []format.LiveFile, error) {
	q := StoredRules(snapshot.Layout(), snapshot)
	t, err := tombstonesOf(ctx, q, snapshot)
	layout := q.tombstoneLayout()
	layout.Key, layout.OrderColumn = q.Rules.Key, q.Rules.Order
	return layout, q.tombstoneFiles(t.Files), err
}

// StoredRules returns the question of a write that has no tasks, and no rules but the table's.
func StoredRules(layout *format.Layout, snapshot format.Snapshot) Question {
	return Question{Layout: layout, Rules: Rules{Key: layout.Key, Order: layout.OrderColumn}, Snapshot: snapshot}
}

// Buries reports whether a commit has changed the tombstones.
func Buries(c format.Commit) bool {
	return slices.ContainsFunc(c.Tokens, func(t format.Token) bool { return t.App == TombstoneApp })
}

// Deletes are the keys that a write deletes, with their order values.
type Deletes struct {
	Count int64
	Open  func() (source.Source, error)
}

// Bury is the function of that name, for the deletes of the tasks.
func (r *Resolver) Bury(ctx context.Context, q Question, base format.Snapshot, editor *update.Editor) ([]format.Token, error) {
	if q.Rules.Order == 0 {
		return Bury(ctx, r.env, q, base, Deletes{}, editor)
	}
	var keyFiles []format.LiveFile
	var deletes Deletes
	for _, task := range q.Tasks {
		deletes.Count -= task.Patches
		for _, file := range task.KeyFiles {
			keyFiles = append(keyFiles, update.Pending(file))
			deletes.Count += file.Rows
		}
	}
	deletes.Open = func() (source.Source, error) {
		from, options := q.Rules.keyFiles(q.Layout), scan.Options{Columns: q.Rules.columns(), Budget: r.env.Budget}
		if q.Rules.Patch {
			isDelete := from.Schema[len(from.Schema)-1]
			options.Filter = expr.In(from.Schema, isDelete.ID, []schema.Value{schema.BoolValue(true)})
		}
		scanner, err := scan.New(r.env.Store, from, options)
		if err != nil {
			return nil, err
		}
		return scanner.Source(keyFiles), nil
	}
	return Bury(ctx, r.env, q, base, deletes, editor)
}

// Bury returns the token that adds a write's deletes to the tombstones of base, or
// none if it would change nothing.
func Bury(ctx context.Context, env table.Env, q Question, base format.Snapshot, deletes Deletes, editor *update.Editor) ([]format.Token, error) {
	t, err := tombstonesOf(ctx, q, base)
	if err != nil {
		return nil, err
	}
	if deletes.Count == 0 && !t.outdated {
		return nil, nil
	}
	if deletes.Count > 0 {
		now := time.Now().Unix()
		merged := t.takeMergeable(deletes.Count, now-int64(q.Layout.Retention.Seconds())/periodsPerRetention)
		written, err := update.Make(editor, base.Ref(), q.Layout, merged, func() ([]format.DataFile, []format.DataFile, error) {
			files, err := writeTombstones(ctx, env, q, deletes, merged, editor)
			return files, files, err
		})
		if err != nil {
			return nil, err
		}
		oldest := now
		if len(merged) > 0 {
			oldest = merged[0].Oldest
		}
		for _, file := range written {
			t.Files = append(t.Files, tombstoneFile{Name: store.Base(file.Path), Size: file.Size, Rows: file.Rows, Oldest: oldest, Newest: now})
		}
	}
	token := format.Token{App: TombstoneApp, N: t.last + 1}
	for _, file := range t.Files {
		token.Files = append(token.Files, file.Name)
	}
	token.Payload, err = json.Marshal(t)
	return []format.Token{token}, err
}

// takeMergeable takes out the newest files, for as long as they are small beside the rows
// that they would join. So there are few files, and each tombstone is copied few times.
func (t *tombstones) takeMergeable(rows, since int64) []tombstoneFile {
	kept := len(t.Files)
	for kept > 0 && t.Files[kept-1].Rows <= 2*rows && t.Files[kept-1].Oldest >= since {
		kept--
		rows += t.Files[kept].Rows
	}
	taken := slices.Clone(t.Files[kept:])
	t.Files = t.Files[:kept]
	return taken
}

func writeTombstones(
	ctx context.Context, env table.Env, q Question, deletes Deletes, merged []tombstoneFile, editor *update.Editor,
) ([]format.DataFile, error) {
	layout := q.tombstoneLayout()
	earlier, err := scan.New(env.Store, layout, scan.Options{Columns: q.Rules.columns(), Budget: env.Budget})
	if err != nil {
		return nil, err
	}
	added, err := deletes.Open()
	if err != nil {
		return nil, err
	}
	ctx, closeFiles := context.WithCancel(ctx)
	defer closeFiles()
	job := editor.Job(layout, source.Concat(earlier.Source(q.tombstoneFiles(merged)), added))
	const whole = 1 << 40
	job.Threads, job.TargetSize = 1, whole
	written, err := pipeline.Run(ctx, job)
	return written.Files, err
}
